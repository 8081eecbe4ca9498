"""Cylindrical decomposition: cells that no surface of a given set passes through.

The last axis is eliminated first. Its surfaces cast shadows, of their silhouettes and crossings, that become surfaces
of the axes before it. Between those shadows its sheets keep their order, so cells are built up from the first axis.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from pinnc.geometry.cells import Cell, Sheet
from pinnc.geometry.elimination import TooIntricate, crossing, silhouette
from pinnc.geometry.surfaces import Frame, Surface

SPARE_SHADOWS = 300  # for each axis, beyond a few for each given surface
SPARE_CELLS = 2000


class Arrangement:
    """Surfaces, with their extents stacked so that those near a place are found at once."""

    def __init__(self, surfaces: Iterable[Surface], frame: Frame) -> None:
        self.surfaces, self.frame = list({_identity(surface): surface for surface in surfaces}.values()), frame
        shape = len(self.surfaces), len(frame.lower)
        self.lower = np.reshape([surface.extent.lower for surface in self.surfaces], shape) - frame.tolerance
        self.upper = np.reshape([surface.extent.upper for surface in self.surfaces], shape) + frame.tolerance

    def meeting(self, lower: np.ndarray, upper: np.ndarray, start: int = 0) -> list[Surface]:
        """The surfaces from `start` on whose extent meets a box, which may lack the last axes."""
        axes = len(lower)
        near = ((self.lower[start:, :axes] <= upper) & (self.upper[start:, :axes] >= lower)).all(axis=1)
        return [self.surfaces[start + index] for index in np.flatnonzero(near)]


def decompose(carrier: tuple[Surface, ...], cuts: Arrangement) -> list[Cell]:
    """The bounded cells of the set on which all the carrier's surfaces meet."""
    frame = cuts.frame
    extent = Frame(frame.lower - np.inf, frame.upper + np.inf)
    for surface in carrier:
        extent = extent.common(surface.extent)
    surfaces = cuts.meeting(extent.lower, extent.upper)
    levels = _project(carrier, surfaces, frame)
    towers: list[tuple[tuple[tuple[Sheet, ...], ...], np.ndarray]] = [((), frame.lower)]
    for axis, (bound, level) in enumerate(levels):
        lowest, highest = extent.lower[axis] - frame.tolerance[axis], extent.upper[axis] + frame.tolerance[axis]
        grown = []
        for limits, base in towers:
            for sheets, height in _storeys(level, base, axis, bound):
                if lowest <= height <= highest:
                    grown.append(((*limits, sheets), np.concatenate([base[:axis], [height], base[axis + 1 :]])))
            if len(grown) > SPARE_CELLS + 30 * len(surfaces):
                raise TooIntricate
        towers = grown
    return [Cell(limits, carrier, centre, frame) for limits, centre in towers]


def _project(carrier: Sequence[Surface], surfaces: Sequence[Surface], frame: Frame) -> list[tuple[bool, Arrangement]]:
    """For each axis, whether cells are bound to a surface, and that surface or else all that cut the axis."""
    axes = range(len(frame.lower))
    binding: list[list[Surface]] = [[] for _ in axes]
    cutting: list[list[Surface]] = [[] for _ in axes]

    def file(found: Iterable[Surface], shelves: list[list[Surface]]) -> None:
        for surface in found:
            shelf = shelves[surface.axes[-1]]
            shelf.append(surface)
            if len(shelf) > SPARE_SHADOWS + 30 * len(surfaces):
                raise TooIntricate

    file(carrier, binding)
    file(surfaces, cutting)
    levels = []
    for axis in reversed(axes):
        level = Arrangement(cutting[axis], frame)
        seen = slice(axis + 1)  # shadows cross even if their surfaces lie apart along an axis that is gone
        if binding[axis]:
            first, *others = sorted(binding[axis], key=_roughness)
            for other in others:
                file(crossing(first, other, axis), binding)
            for other in level.meeting(first.extent.lower[seen], first.extent.upper[seen]):
                file(crossing(first, other, axis), cutting)
            level = Arrangement([first], frame)
        for index, surface in enumerate(level.surfaces if axis else ()):
            file(silhouette(surface, axis), cutting)
            for other in level.meeting(surface.extent.lower[seen], surface.extent.upper[seen], index + 1):
                file(crossing(surface, other, axis), cutting)
        levels.append((bool(binding[axis]), level))
    return levels[::-1]


def _storeys(level: Arrangement, base: np.ndarray, axis: int, bound: bool) -> list[tuple[tuple[Sheet, ...], float]]:
    """The sheets above a point if cells are bound to them, or else the gaps between them. Each has a height within."""
    tolerance = level.frame.tolerance[axis]
    crossed = [found for s in level.meeting(base[:axis], base[:axis]) for found in _sheets(s, base, axis, tolerance)]
    distinct: list[tuple[float, Sheet]] = []
    for height, sheet in sorted(crossed, key=lambda found: found[0]):
        if not distinct or height - distinct[-1][0] > tolerance:
            distinct.append((height, sheet))
        elif _roughness(sheet.surface) < _roughness(distinct[-1][1].surface):
            distinct[-1] = height, sheet
    if bound:
        return [((sheet,), height) for height, sheet in distinct]
    gaps = itertools.pairwise(distinct)
    return [((below, above), (low + high) / 2) for (low, below), (high, above) in gaps]


def _sheets(surface: Surface, base: np.ndarray, axis: int, tolerance: float) -> Iterator[tuple[float, Sheet]]:
    middle, spread = (surface.level, None) if surface.level is not None else surface.crossings(base, axis)
    if spread is None or abs(spread) <= tolerance * surface.extent.size[axis]:  # so shallow a chord is a tangent
        heights = {0: float(middle)}
    else:
        heights = {branch: float(middle + branch * np.sqrt(spread)) for branch in (-1, 1) if spread > 0}
    for branch, height in heights.items():
        if surface.extent.lower[axis] - tolerance <= height <= surface.extent.upper[axis] + tolerance:
            yield height, Sheet(surface, branch)


def _roughness(surface: Surface) -> tuple[bool, int, bool]:
    """Of surfaces that coincide, the one that is least in this order gives the most exact heights."""
    return not surface.flat, len(surface.axes), bool(surface.matrix[-1, -1])


def _identity(surface: Surface) -> tuple[bytes, ...]:
    parts = surface.origin, surface.matrix[surface.axes], surface.matrix[-1], surface.extent.lower, surface.extent.upper
    return tuple(part.tobytes() for part in parts)
