"""Cells: pieces of a region that are smooth images of a unit cube."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pinnc.geometry.elimination import silhouette
from pinnc.geometry.surfaces import EPSILON, Frame, Surface


class Sheet(NamedTuple):
    """A surface as a function of the axes before its last. `branch` is -1 or 1 for the two sheets of a quadric."""

    surface: Surface
    branch: int

    def height(self, at: np.ndarray) -> np.ndarray | float:
        if self.surface.level is not None:
            return self.surface.level
        middle, spread = self.surface.crossings(at, self.surface.axes[-1])
        return middle if spread is None else middle + self.branch * np.sqrt(np.maximum(spread, 0))


@dataclass(frozen=True, eq=False)
class Cell:
    """Along each axis in turn, a cell lies on one sheet or runs between two. `carrier` holds the surfaces it is on."""

    limits: tuple[tuple[Sheet, ...], ...]
    carrier: tuple[Surface, ...]
    centre: np.ndarray
    frame: Frame

    @functools.cached_property
    def axes(self) -> list[int]:
        """The axes along which the cell runs, which are those of its cube."""
        return [axis for axis, sheets in enumerate(self.limits) if len(sheets) == 2]

    @functools.cached_property
    def straight(self) -> bool:
        """Whether the cell is a box."""
        return all(sheet.surface.level is not None for sheets in self.limits for sheet in sheets)

    def place(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The images of points of the cube, and the cell's measure per measure of the cube there."""
        at, density = np.tile(self.centre, (len(unit), 1)), np.ones(len(unit))
        columns = iter(unit.T)
        for axis in self._moving:
            heights = [sheet.height(at) for sheet in self.limits[axis]]
            if len(heights) == 1:
                at[:, axis] = heights[0]
                continue
            lower, upper = heights[0], np.maximum(heights[0], heights[1])
            if axis in self.rims:
                at[:, axis], stretch = _by_angle(next(columns), lower, upper, *self.rims[axis])
            else:
                share, stretch = next(columns), upper - lower
                at[:, axis] = np.where(share < 0.5, lower + share * stretch, upper - (1 - share) * stretch)
            density *= stretch
        return at, density * self._tilt(at)

    @functools.cached_property
    def rims(self) -> dict[int, tuple[float, float]]:
        """The axes along which a later sheet ends like a square root, and where. An angle makes such a sheet smooth.

        A rim whose place is not one number is given as infinite, and is taken to be at the end of the cell.
        """
        curved = [(axis, sheet.surface) for axis, sheets in enumerate(self.limits) for sheet in sheets]
        curved = [(axis, surface) for axis, surface in curved if surface.matrix[axis, axis]]
        found = {}
        for axis in self.axes:
            later = [(own, surface) for own, surface in curved if own > axis and axis in surface.axes]
            if not later:
                continue
            places = [-np.inf, np.inf]
            if all(set(surface.axes) & set(self._moving) == {axis, own} for own, surface in later):
                for edge in (edge for own, surface in later for edge in silhouette(surface, own)):
                    middle, spread = edge.crossings(self.centre, axis)
                    half = 0.0 if spread is None else np.sqrt(spread) if spread > 0 else np.nan
                    places += [float(middle - half), float(middle + half)]
            centre = self.centre[axis]
            found[axis] = max(p for p in places if p < centre), min(p for p in places if p > centre)
        return found

    @functools.cached_property
    def _moving(self) -> list[int]:
        """The axes whose coordinate is not the same all over the cell."""
        moving: list[int] = []
        for axis, sheets in enumerate(self.limits):
            if len(sheets) == 2 or set(sheets[0].surface.axes) & set(moving):
                moving.append(axis)
        return moving

    def _tilt(self, at: np.ndarray) -> np.ndarray | float:
        """Measure on the sheets per measure of their shadow: sqrt(det(G G')) / prod(G[i, i]) for their gradients G."""
        rows = []
        for axis in self._moving:
            if axis not in self.axes:
                surface = self.limits[axis][0].surface
                gradient = surface.value_and_gradient(at)[1]
                # At a rim the slope is the root of a rounding error, and must not be taken for zero.
                noise = EPSILON * abs(self.centre[surface.axes]).max() + EPSILON * surface.extent.size[axis]
                least = 2 * abs(surface.matrix[axis, axis]) * np.sqrt(noise * surface.extent.size[axis])
                gradient[:, axis] = np.copysign(np.maximum(abs(gradient[:, axis]), least), gradient[:, axis])
                rows.append(gradient[:, self._moving] / gradient[:, [axis]])
        if len(rows) < 2:
            return np.linalg.norm(rows[0], axis=1) if rows else 1.0
        return np.linalg.svdvals(np.stack(rows, axis=1)).prod(axis=1)


def _by_angle(
    share: np.ndarray, lower: np.ndarray | float, upper: np.ndarray, before: float, after: float
) -> tuple[np.ndarray, np.ndarray]:
    """Points from `lower` to `upper`, even in the angle of `start + (end - start)*sin(angle)^2`, and their slope."""
    snap = 1e-9 * (upper - lower)  # the angle at a rim is the root of the distance from it
    start = np.where(np.isfinite(before) & (before < lower - snap), before, lower)
    end = np.where(np.isfinite(after) & (after > upper + snap), after, upper)
    first, last = (np.arctan2(np.sqrt(limit - start), np.sqrt(end - limit)) for limit in (lower, upper))
    angle = first + share * (last - first)
    at = start + (end - start) * np.sin(angle) ** 2
    return np.clip(at, lower, upper), (end - start) * np.sin(2 * angle) * (last - first)
