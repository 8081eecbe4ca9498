"""Where a vector that depends on the ranged parameters comes nearest to zero, along a line through one range."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pinnc.geometry.bisection import bisected
from pinnc.geometry.ranges import Ranges, along, is_logarithmic, spread

Vectors: TypeAlias = Callable[[np.ndarray], np.ndarray]  # from (members, ranges) to (members, entries)

SCAN = 257
AROUND = 4  # steps of the scan, within which a dip at least halves the norm
ZOOMS, ZOOMED = 17, 33  # each gains a digit
MOST_DIPS = 8
ULPS = 16 * np.finfo(float).eps  # what rounding may do to a parameter in a few operations


@dataclass(frozen=True, eq=False)
class Dip:
    """The members `low` and `high` are one, unless the vector is zero over the stretch between them."""

    ranges: Ranges
    axis: int
    low: np.ndarray
    high: np.ndarray

    @property
    def is_stretch(self) -> bool:
        return bool(self.low[self.axis] < self.high[self.axis])

    @property
    def unit(self) -> float:
        """The length of the range, or in a logarithmic one the distance from zero."""
        ends = self.ranges[self.axis]
        return float(abs(self.low[self.axis]) if is_logarithmic(ends) else ends[1] - ends[0])

    @property
    def rounding(self) -> float:
        """Of the parameter, in that unit."""
        return float(ULPS * max(1.0, abs(self.low[self.axis]) / self.unit))

    def beside(self, distances: np.ndarray) -> np.ndarray:
        """The members at these signed distances, in that unit, as far as they are in the range."""
        members = np.where(distances[:, None] < 0, self.low, self.high)
        members[:, self.axis] += self.unit * distances
        lower, upper = self.ranges[self.axis]
        return members[(lower <= members[:, self.axis]) & (members[:, self.axis] <= upper)]


def least_between(vectors: np.ndarray) -> np.ndarray:
    """The least norm on the segment from each row to the next, so that a change of sign shows wherever it falls."""
    first, change = vectors[:-1], np.diff(vectors, axis=0)
    with np.errstate(all="ignore"):
        shares = np.clip(np.nan_to_num(-(first * change).sum(axis=1) / np.square(change).sum(axis=1)), 0, 1)
        return np.nan_to_num(np.linalg.norm(first + shares[:, None] * change, axis=1), nan=np.inf, posinf=np.inf)


def minima(values: np.ndarray) -> np.ndarray:
    """The indices of the local minima, the least first."""
    padded = np.r_[np.inf, values, np.inf]
    found = np.flatnonzero((values < padded[:-2]) & (values <= padded[2:]))
    return found[np.argsort(values[found], kind="stable")]


def dips(vectors: Vectors, ranges: Ranges, shares: np.ndarray, axis: int) -> Iterator[Dip]:
    """Those on the line through the member at these shares, each located to rounding."""
    line = spread(ranges, along(shares, axis, SCAN))
    found = vectors(line)
    least, norms = least_between(found), np.linalg.norm(found, axis=1)
    if (zero := norms == 0).all():
        return
    for index in minima(least)[:MOST_DIPS]:
        first = index + int(not zero[index])
        if (last := first + int(np.argmin(np.r_[zero[first:], False])) - 1) > first:
            outside = line[np.clip([first - 1, last + 1], 0, SCAN - 1)]
            edges = bisected(line[[first, last]], outside, lambda members: abs(vectors(members)).max(axis=1) == 0, 64)[
                0
            ]
            edges[np.abs(edges) < ULPS**1.25 * np.ptp(line, axis=0)] = 0.0
            yield Dip(ranges, axis, *edges)
        elif least[index] < norms[max(index - AROUND, 0) : index + AROUND + 2].max() / 2:
            member = _roundest(vectors, _zoomed(vectors, line, index), axis, ranges[axis])
            yield Dip(ranges, axis, member, member)


def _zoomed(vectors: Vectors, line: np.ndarray, index: int) -> np.ndarray:
    for _ in range(ZOOMS):
        line = np.linspace(line[max(index - 1, 0)], line[min(index + 2, len(line) - 1)], ZOOMED)
        index = int(np.argmin(least_between(found := vectors(line))))
    return line[np.argmin(np.linalg.norm(found, axis=1))]


def _roundest(vectors: Vectors, member: np.ndarray, axis: int, ends: tuple[float, float]) -> np.ndarray:
    """A zero that the text spells has few digits, and rounding may leave a flat stretch around it."""
    members = np.tile(member, (ZOOMED, 1))
    members[:-1, axis] = np.clip([round(float(member[axis]), digits) for digits in range(ZOOMED - 1)], *ends)
    norms = np.linalg.norm(vectors(members), axis=1)
    near = np.abs(members[:, axis] - member[axis]) < (ends[1] - ends[0]) / SCAN**2
    return members[np.argmax(near & ~(norms > norms[-1]))]
