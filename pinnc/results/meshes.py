"""Meshes that follow the true shape of a section: segments, triangles and hexahedra."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pinnc.geometry.bisection import bisected
from pinnc.results.sections import Section

Inside: TypeAlias = Callable[[np.ndarray], np.ndarray]

BISECTIONS = 22  # within a millionth of the domain, which counts as on its boundary
# The corners of a cell, in VTK's order. A square has the first four, and a segment the first two.
CORNERS = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)])


@dataclass(frozen=True, eq=False)
class Mesh:
    """`at` has every axis, and `cells` holds rows of indices into it."""

    at: np.ndarray
    cells: np.ndarray

    @functools.cached_property
    def outline(self) -> np.ndarray:
        """The edges that belong to one triangle only, as pairs of indices."""
        ends = self.cells, np.roll(self.cells, 1, axis=1)
        edges, uses = np.unique(np.minimum(*ends) * len(self.at) + np.maximum(*ends), return_counts=True)
        return np.column_stack(np.divmod(edges[uses == 1], max(len(self.at), 1)))


def boxes(section: Section, count: int) -> Mesh:
    """The cells of a grid whose centres are inside. A corner outside moves in, through space, to the boundary."""
    at, cells = _grid(section, count)
    centres = (at[cells[:, 0]] + at[cells.max(axis=1)]) / 2
    kept = section.contains(centres)
    mesh, space = _compact(at, cells[kept]), section.domain.space
    inner = mesh.at.copy()
    inner[mesh.cells, :space] = centres[kept, None, :space]
    outside = ~section.contains(mesh.at)
    mesh.at[outside] = _crossings(inner[outside], mesh.at[outside], section.contains)
    return mesh


def triangles(section: Section, count: int, inside: Inside | None = None) -> Mesh:
    """A grid of counter-clockwise triangles, each cut where it crosses the boundary."""
    inside = inside or section.contains
    at, squares = _grid(section, count)
    cells, within = np.concatenate([squares[:, :3], squares[:, [0, 2, 3]]]), inside(at)
    if within.all():
        return Mesh(at, cells)
    counts = within[cells].sum(axis=1)
    cut, single = cells[counts % 3 > 0], counts[counts % 3 > 0] == 1
    # Turn each cut triangle so that `a` is alone on its side of the boundary.
    first = np.argmax(within[cut] == single[:, None], axis=1)
    a, b, c = np.take_along_axis(cut, (first[:, None] + np.arange(3)) % 3, axis=1).T
    ends = np.r_[a, a], np.r_[b, c]
    pairs = np.where(within[ends[0]], ends, ends[::-1])  # the inner end first
    (inner, outer), which = np.unique(pairs, axis=1, return_inverse=True)
    crossings = _crossings(at[inner], at[outer], inside)
    sizes = (section.domain.upper - section.domain.lower) * 1e-5
    unmoved = (abs(crossings - at[inner]) <= sizes).all(axis=1)  # the inner end is on the boundary itself
    ab, ac = np.where(unmoved, inner, len(at) + np.arange(len(inner)))[which.ravel()].reshape(2, -1)
    pieces = np.c_[a, ab, ac][single], np.c_[ab, b, c][~single], np.c_[ab, c, ac][~single]
    at, cells = np.concatenate([at, crossings]), np.concatenate([cells[counts == 3], *pieces])
    cells = cells[(cells != np.roll(cells, 1, axis=1)).all(axis=1)]
    # At an inner corner, three points of the boundary may span a triangle outside. Along an arc, they span a sliver.
    whole = (cells < len(within)).all(axis=1)
    return _compact(at, cells[~whole | inside(at[cells].mean(axis=1))])


def _grid(section: Section, count: int) -> tuple[np.ndarray, np.ndarray]:
    ticks = [section.ticks(axis, count) for axis in section.axes]
    at, shape = section.grid(ticks), tuple(map(len, ticks))
    origins = np.arange(len(at)).reshape(shape)[(slice(-1),) * len(shape)].ravel()
    steps = np.ravel_multi_index(tuple(CORNERS[: 2 ** len(shape), : len(shape)].T), shape)
    return at, origins[:, None] + steps


def _crossings(inner: np.ndarray, outer: np.ndarray, inside: Inside) -> np.ndarray:
    """On each segment, the last point that is inside."""
    return bisected(inner, outer, inside, BISECTIONS)[0]


def _compact(at: np.ndarray, cells: np.ndarray) -> Mesh:
    used = np.bincount(cells.ravel(), minlength=len(at)) > 0
    return Mesh(at[used], (np.cumsum(used) - 1)[cells])
