"""The scale on which a ranged parameter is spread: logarithmic if it spans a decade on one side of zero."""

import math

import numpy as np

from pinnc.formula import Formula

DECADE = 8.0


def is_logarithmic(ends: tuple[float, float]) -> bool:
    near, far = sorted(map(abs, ends))
    return ends[0] * ends[1] > 0 and far >= DECADE * near


def spread(ranges: tuple[tuple[float, float], ...], shares: np.ndarray) -> np.ndarray:
    """The members at these shares of each range, on its own scale: (members, ranges)."""
    columns = [
        np.clip(low * (high / low) ** own if is_logarithmic((low, high)) else low + (high - low) * own, low, high)
        for (low, high), own in zip(ranges, shares.T, strict=True)
    ]
    return np.column_stack(columns)


def scaled(axis: int, ends: tuple[float, float], logarithmic: bool = True) -> Formula:
    """The parameter, or its logarithm, mapped to [-1, 1]."""
    (low, high), own = ends, ("coordinate", axis)
    if logarithmic:
        return ("add", -1.0, ("mul", 2 / math.log(high / low), ("log", ("mul", 1 / low, own))))
    return ("mul", 2 / (high - low), ("add", own, -(low + high) / 2))
