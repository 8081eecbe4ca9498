"""Bisection of many segments at once."""

from collections.abc import Callable

import numpy as np


def bisected(
    inner: np.ndarray, outer: np.ndarray, inside: Callable[[np.ndarray], np.ndarray], halvings: int = 48
) -> tuple[np.ndarray, np.ndarray]:
    """Closes in on where `inside` stops holding, from ends that are numbers or points, one for each row."""
    for _ in range(halvings if len(inner) else 0):
        middle = (inner + outer) / 2
        within = inside(middle).reshape(-1, *[1] * (middle.ndim - 1))
        inner, outer = np.where(within, middle, inner), np.where(within, outer, middle)
    return inner, outer
