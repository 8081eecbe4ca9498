"""Facets that know the curved walls they stand for, and their cutting at the borders of regions."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinnc.geometry.facets.snapping import offsets_from, on_walls, reach_of
from pinnc.geometry.simplices import BoxIndex, area_vectors, batched, bounds, clipped, diameters, halved, unit
from pinnc.geometry.surfaces import Surface
from pinnc.geometry.walls import Wall

FOLLOWED = {2: 1e-7, 3: 1 / 32}  # of a curved border's size: that of the facets along it, by their corners
BEHIND = 1e-6  # of a wall's size: how far behind a facet that lies in the wall its other branches are looked for
SAME_WALL = 0.98  # the cosine between the normals of two facets that may stand for one curved wall


@dataclass(frozen=True, eq=False)
class Facets:
    """`outer` marks those on the domain's boundary. `walls` has the curved wall that each stands for, or None."""

    corners: np.ndarray
    normals: np.ndarray
    outer: np.ndarray
    walls: np.ndarray
    fineness: int

    def __bool__(self) -> bool:
        return bool(len(self.corners))

    @staticmethod
    def joined(parts: Sequence["Facets"]) -> "Facets":
        columns = zip(*((one.corners, one.normals, one.outer, one.walls) for one in parts), strict=True)
        corners, normals, outer, walls = map(np.concatenate, columns)
        return Facets(corners, normals, outer, walls, parts[0].fineness)

    def only(self, rows: np.ndarray) -> "Facets":
        found = Facets(self.corners[rows], self.normals[rows], self.outer[rows], self.walls[rows], self.fineness)
        if "centres" in vars(self):
            vars(found)["centres"] = self.centres[rows]
        return found

    @functools.cached_property
    def curved(self) -> np.ndarray:
        return self.walls.astype(bool)

    @functools.cached_property
    def centres(self) -> np.ndarray:
        return self.true(self.corners.mean(axis=1), np.arange(len(self.corners)))[0]

    def true(self, at: np.ndarray, facets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points of these facets, moved onto the true walls; and the normals there."""
        return on_walls(at, self.normals[facets], self.walls[facets], self.fineness)


def cut_at(facets: Facets, wall: Wall, fineness: int) -> Facets:
    """Facets that a plane, a quadric or a formula's zeros do not cross. Near a curved one they are first made small."""
    margin, size = 1e3 * wall.extent.tolerance, float(np.linalg.norm(wall.extent.size))

    def meets(facets: Facets) -> np.ndarray:
        lower, upper = bounds(facets.corners)
        return ((lower <= wall.extent.upper + margin) & (wall.extent.lower - margin <= upper)).all(axis=1)

    def offsets(at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, directions = offsets_from(wall, at.reshape(-1, len(margin)))
        return _beyond(values.clip(-1e100, 1e100), margin.max()).reshape(at.shape[:2]), directions.reshape(at.shape)

    def probed(facets: Facets) -> tuple[np.ndarray, np.ndarray]:
        """The offsets at the corners and, last, at the middle; and the wall's normal there."""
        at = np.concatenate([facets.corners, facets.corners.mean(axis=1, keepdims=True)], axis=1)
        values, directions = offsets(at)
        if not wall.flat and (lying := ~values.any(axis=1)).any():
            values[lying], directions[lying] = offsets(at[lying] - BEHIND * size * facets.normals[lying, None])
        return values, directions[:, -1]

    near = meets(facets)
    if not wall.flat and (rows := np.flatnonzero(near & facets.curved)).size:
        near[rows] = abs(offsets_from(wall, facets.only(rows).centres)[0]) > 1e-9 * size  # they may stand for it too
    done, facets = [facets.only(~near)], facets.only(near)
    smallest = size * FOLLOWED[facets.corners.shape[1]] / 2**fineness
    if facets and isinstance(wall, Surface) and wall.flat:
        return Facets.joined([*done, _split(facets, offsets(facets.corners)[0])[0]])
    while facets:
        widths, (values, directions) = diameters(facets.corners), probed(facets)
        large = meets(facets) & (widths > smallest)
        large &= _may_cross(values, directions, facets.normals, widths) | (widths > size / 16)
        done.append(_split(facets.only(~large), values[~large, :-1])[0])
        facets = _halves(facets.only(large))
    return Facets.joined(done)


def _may_cross(values: np.ndarray, directions: np.ndarray, normals: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Whether a wall is near, and comes nearer along the facet. One that runs beside it would halve it without end."""
    slopes = np.linalg.norm(directions - np.vecdot(directions, normals)[:, None] * normals, axis=1)
    middle, spread = abs(values[:, -1]), np.ptp(values, axis=1)
    return np.asarray((middle < widths) & (spread > 0) & (middle < 2 * np.maximum(slopes * widths, spread)))


def cut_by(facets: Facets, others: np.ndarray, margin: float) -> Facets:
    """Facets that none of the other segments or triangles passes through or stands on."""
    if not (facets and len(others)):
        return facets
    index, planes = BoxIndex(*bounds(others)), unit(area_vectors(others))
    batches = (facets.only(rows) for rows in batched(len(facets.corners)))
    return Facets.joined([_cut_in_rounds(batch, others, index, planes, margin) for batch in batches])


def _cut_in_rounds(facets: Facets, others: np.ndarray, index: BoxIndex, planes: np.ndarray, margin: float) -> Facets:
    """In each round a facet is split by the plane of one that still reaches it, and its parts inherit the rest."""
    reaches = {wall: reach_of(wall, facets.fineness) for wall in set(facets.walls[facets.curved])}
    reach = margin + np.array([reaches.get(wall, 0.0) for wall in facets.walls])
    lower, upper = bounds(facets.corners)
    own, other = index.pairs(lower - reach[:, None], upper + reach[:, None])
    done, rng = [], np.random.default_rng(0)
    # Two sets of facets for one curved wall cross each other everywhere, and mark no border.
    apart = ~facets.curved[own] | (abs(np.vecdot(facets.normals[own], planes[other])) < SAME_WALL)
    own, other = own[apart], other[apart]
    while facets:
        heights = _beyond(np.vecdot(facets.corners[own] - others[other, :1], planes[other, None]), margin)
        rows = np.flatnonzero(_straddles(heights))
        rows = rows[_reaching(facets.only(own[rows]), heights[rows], others[other[rows]], reach[own[rows]], margin)]
        rows = rng.permutation(rows)  # in a fixed order, the rounds would be as many as the facets of a rim
        own, other, values = own[rows], other[rows], np.zeros(facets.corners.shape[:2])
        values[own] = heights[rows]
        crossed = _straddles(values)
        done.append(facets.only(~crossed))
        facets, parents = _split(facets.only(crossed), values[crossed])
        parents, order = np.flatnonzero(crossed)[parents], np.argsort(own, kind="stable")
        starts, ends = (np.searchsorted(own[order], parents, side) for side in ("left", "right"))
        own, reach = np.repeat(np.arange(len(parents)), ends - starts), reach[parents]
        other = other[order[np.arange(len(own)) + (ends - np.cumsum(ends - starts))[own]]]
    return Facets.joined([*done, facets])


def _reaching(facets: Facets, heights: np.ndarray, others: np.ndarray, reach: np.ndarray, margin: float) -> np.ndarray:
    """For pairs in which the other's plane crosses the facet, at these `heights`: whether the other itself does."""
    levels = _beyond(np.vecdot(others - facets.corners[:, :1], facets.normals[:, None]), reach[:, None])
    if others.shape[1] == 2:
        return (levels.min(axis=1) <= 0) & (levels.max(axis=1) >= 0)
    along = unit(np.cross(facets.normals, area_vectors(others)))[:, None]
    first, last = _stretch(np.vecdot(facets.corners, along), heights)
    start, end = _stretch(np.vecdot(others, along), levels)
    return np.minimum(last, end) > np.maximum(first, start) + margin


def _stretch(places: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and the largest place at which each triangle has the height 0."""
    following, ahead = np.roll(heights, -1, axis=1), np.roll(places, -1, axis=1)
    passing = heights * following < 0
    zeros = places + (ahead - places) * passing * heights / np.where(passing, heights - following, 1.0)
    found = passing | (heights == 0)
    return zeros.min(axis=1, where=found, initial=np.inf), zeros.max(axis=1, where=found, initial=-np.inf)


def _beyond(values: np.ndarray, margin: np.ndarray | float) -> np.ndarray:
    return np.where(abs(values) <= margin, 0.0, values)


def _straddles(values: np.ndarray) -> np.ndarray:
    return np.asarray((values > 0).any(axis=1) & (values < 0).any(axis=1))


def _split(facets: Facets, values: np.ndarray) -> tuple[Facets, np.ndarray]:
    """At the zeros of a linear function with these values at the corners; and the parent of each part."""
    crossed = _straddles(values)
    parts = [clipped(facets.corners[crossed], way * values[crossed]) for way in (1, -1)]
    parents = [np.flatnonzero(crossed)[rows] for _, rows in parts]
    own = (replace(facets.only(rows), corners=corners) for (corners, _), rows in zip(parts, parents, strict=True))
    return Facets.joined([facets.only(~crossed), *own]), np.concatenate([np.flatnonzero(~crossed), *parents])


def _halves(facets: Facets) -> Facets:
    return replace(facets.only(np.tile(np.arange(len(facets.corners)), 2)), corners=halved(facets.corners))
