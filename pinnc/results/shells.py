"""The facets that stand in for a shape in pictures and meshes, and the places on its true walls that they stand for."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pinnc.geometry import Mesh, Shape
from pinnc.geometry.bisection import bisected
from pinnc.geometry.facets.snapping import SAG
from pinnc.geometry.facets.solids import curved_facets
from pinnc.geometry.shapes import hull, inside
from pinnc.geometry.simplices import area_vectors, unit

SHARP = 0.9  # the cosine between the normals of two facets, below which their edge is one of the shape's
HAIR = 2e-8  # of a shape's size: so far inside its wall, every test puts a point inside
FRAGMENTS = 2**20  # pairs of a triangle and a node that are held at once


def fineness_within(shape: Shape, facets: int, finest: int) -> int:
    """The largest at which the curved walls have about so many facets at most."""
    return next((one for one in range(finest, 0, -1) if 0 < curved_facets(shape, one) <= facets), 0)


@dataclass(frozen=True, eq=False)
class Shell:
    """A closed surface of triangles, turned outward."""

    vertices: np.ndarray
    facets: np.ndarray

    @staticmethod
    def of(solid: Any) -> "Shell":
        """From one of Manifold's. Facets with no area would have no normal, so they are merged away."""
        size = float(np.linalg.norm(np.ptp(np.reshape(solid.bounding_box(), (2, 3)), axis=0)))
        mesh = (solid if solid.is_empty() else solid.as_original().simplify(1e-9 * size)).to_mesh64()
        return Shell(np.array(mesh.vert_properties)[:, :3], np.array(mesh.tri_verts, int))

    @functools.cached_property
    def corners(self) -> np.ndarray:
        return self.vertices[self.facets]

    @functools.cached_property
    def normals(self) -> np.ndarray:
        return unit(area_vectors(self.corners))

    @functools.cached_property
    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        """The two vertices and the two facets of each."""
        ends = np.sort(np.stack([self.facets, np.roll(self.facets, -1, axis=1)], axis=2).reshape(-1, 2), axis=1)
        pairs = np.argsort(ends[:, 0] * len(self.vertices) + ends[:, 1], kind="stable").reshape(-1, 2)
        return ends[pairs[:, 0]], pairs // 3

    @functools.cached_property
    def bends(self) -> np.ndarray:
        """For each edge, the cosine between the normals on its two sides."""
        return np.vecdot(*self.normals[self.edges[1].T])

    def filled(self) -> Any:
        """As a solid of Manifold's, without its cavities."""
        from scipy.sparse import coo_array, csgraph  # slow to import

        pairs, count = self.edges[1], len(self.facets)
        sheets = csgraph.connected_components(coo_array((np.ones(len(pairs)), tuple(pairs.T)), (count, count)))[1]
        volumes = np.bincount(sheets, np.vecdot(area_vectors(self.corners), self.corners[:, 0] - self.vertices[0]))
        return Mesh(self.vertices, self.facets[volumes[sheets] > 0]).solid(1)


def inward(points: np.ndarray, walls: np.ndarray) -> np.ndarray:
    """For each point, the direction away from the outward segments or triangles that meet in it; else zero."""
    total, corners = np.zeros(points.shape), points[walls]
    angles = np.ones(walls.shape)
    if walls.shape[1] == 3:  # so that many narrow facets count as the one face that they make
        sides = (unit(np.roll(corners, way, axis=1) - corners) for way in (1, -1))
        angles = np.arccos(np.clip(np.vecdot(*sides), -1, 1))
    np.add.at(total, walls, angles[..., None] * unit(area_vectors(corners))[:, None])
    return -unit(total)


def just_inside(shape: Shape, fineness: int, at: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Points of facets, moved along their directions to a hair inside the true wall, where the body has its values."""
    size = float(np.linalg.norm(np.subtract(*hull(shape))))
    moved, rows = at + HAIR * size * directions, np.flatnonzero(directions.any(axis=1))
    if not curved_facets(shape, 0):
        return moved
    within = inside(shape, moved[rows])
    astray = ~within | inside(shape, at[rows] - HAIR * size * directions[rows])
    rows, within = rows[astray], within[astray, None]
    for reach in SAG * size / 4**fineness / np.array([64, 8, 1]):  # the least first, since a wall may be thin
        far = at[rows] + np.where(within, -reach, reach) * directions[rows]
        found = inside(shape, far) != within[:, 0]
        ends = np.where(within, [moved[rows], far], [far, moved[rows]])[:, found]
        halvings = int(np.log2(reach / (HAIR * size))) - 2
        wall = bisected(ends[0], ends[1], functools.partial(inside, shape), halvings)[0]
        moved[rows[found]] = wall + HAIR * size * directions[rows[found]]
        rows, within = rows[~found], within[~found]
    return moved


def runs(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each index as often as its count says, and the number of each repeat."""
    index = np.repeat(np.arange(len(counts)), counts)
    return index, np.arange(len(index)) - (np.cumsum(counts) - counts)[index]


def covered(triangles: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The whole-numbered nodes (i, j) that plane triangles cover, each with its triangle, in batches."""
    x, y = triangles[..., 0], triangles[..., 1]
    first = np.ceil(y.min(axis=1) - 1e-9).astype(int)
    counts = np.floor(y.max(axis=1) + 1e-9).astype(int) - first + 1
    for some in _batches(counts):
        own, steps = runs(counts[some])
        own = some[own]
        j, left, right = first[own] + steps, np.full(len(own), np.inf), np.full(len(own), -np.inf)
        for a, b in ((0, 1), (1, 2), (2, 0)):
            share = (j - y[own, a]) / np.where(y[:, a] == y[:, b], np.nan, y[:, b] - y[:, a])[own]
            across = np.where(abs(share - 0.5) <= 0.5 + 1e-9, x[own, a] + share * (x[:, b] - x[:, a])[own], np.nan)
            left, right = np.fmin(left, across), np.fmax(right, across)
        own, j, left, right = (one[left <= right] for one in (own, j, left, right))
        start = np.ceil(left - 1e-9).astype(int)
        lengths = np.floor(right + 1e-9).astype(int) - start + 1
        for rows in _batches(lengths):
            line, steps = runs(lengths[rows])
            yield own[rows][line], start[rows][line] + steps, j[rows][line]


def _batches(counts: np.ndarray) -> list[np.ndarray]:
    return np.split(np.arange(len(counts)), np.flatnonzero(np.diff(np.cumsum(counts) // FRAGMENTS)) + 1)


def slopes(triangles: np.ndarray) -> np.ndarray:
    """Of the last coordinate along the other two, on each triangle. They are NaN if it stands on edge."""
    vectors = area_vectors(triangles)
    return -vectors[:, :2] / np.where(abs(unit(vectors)[:, 2:]) > 1e-7, vectors[:, 2:], np.nan)
