"""Points of a region, with their normals and weights."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class Points(NamedTuple):
    """The weights sum to the region's measure over space and time. Ranged parameters are averaged over."""

    at: np.ndarray  # (count, axes)
    normal: np.ndarray  # (count, space)
    weight: np.ndarray  # (count,)


Integrand = Callable[[Points], Any]


def joined(parts: Sequence[Points]) -> Points:
    return Points(*map(np.concatenate, zip(*parts, strict=True)))


def picked(points: Points, rows: np.ndarray) -> Points:
    return Points(*(column[rows] for column in points))
