"""The scale on which a ranged parameter is spread: logarithmic if it spans a decade on one side of zero."""

import math
from typing import TypeAlias

import numpy as np

from pinnc.formula import Formula
from pinnc.geometry.points import Points

Ranges: TypeAlias = tuple[tuple[float, float], ...]

DECADE = 8.0


def is_logarithmic(ends: tuple[float, float]) -> bool:
    near, far = sorted(map(abs, ends))
    return ends[0] * ends[1] > 0 and far >= DECADE * near


def spread(ranges: Ranges, shares: np.ndarray) -> np.ndarray:
    """The members at these shares of each range, on its own scale: (members, ranges)."""
    columns = [
        np.clip(low * (high / low) ** own if is_logarithmic((low, high)) else low + (high - low) * own, low, high)
        for (low, high), own in zip(ranges, shares.T, strict=True)
    ]
    return np.column_stack(columns)


def along(shares: np.ndarray, axis: int, count: int) -> np.ndarray:
    """The shares of so many members on a line through one range."""
    return np.where(np.arange(len(shares)) == axis, np.linspace(0, 1, count)[:, None], shares)


def in_each(points: Points, members: np.ndarray) -> Points:
    """The same points in one member after another."""
    at = np.tile(points.at, (len(members), 1))
    at[:, -members.shape[1] :] = np.repeat(members, len(points.at), axis=0)
    return Points(at, np.tile(points.normal, (len(members), 1)), np.tile(points.weight, len(members)))


def scaled(axis: int, ends: tuple[float, float], logarithmic: bool = True) -> Formula:
    """The parameter, or its logarithm, mapped to [-1, 1]."""
    (low, high), own = ends, ("coordinate", axis)
    if logarithmic:
        return ("add", -1.0, ("mul", 2 / math.log(high / low), ("log", ("mul", 1 / low, own))))
    return ("mul", 2 / (high - low), ("add", own, -(low + high) / 2))
