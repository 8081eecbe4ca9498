"""Meshes that follow the true shape of a section, body by body: segments, triangles, and cells in three dimensions.

A section through a plane shape or a solid is meshed from its facets. One along a line, or of a size that varies, is a
grid that is cut where it leaves the domain.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from pinnc.geometry import Box, Shape
from pinnc.geometry.bisection import bisected
from pinnc.geometry.shapes import primitives
from pinnc.geometry.simplices import unit
from pinnc.results.sections import Section

Inside: TypeAlias = Callable[[np.ndarray], np.ndarray]

BISECTIONS = 22  # within a millionth of the domain, which counts as on its boundary
# The corners of a cell, in VTK's order. A square has the first four, and a segment the first two.
CORNERS = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)])


@dataclass(frozen=True, eq=False)
class Mesh:
    """`at` has every axis, and `cells` holds rows of indices into it.

    `settled` gives the points moved a hair into the true body, where a function has the values of that side of a wall.
    """

    at: np.ndarray
    cells: np.ndarray
    settled: Callable[[], np.ndarray] | None = None

    @functools.cached_property
    def probes(self) -> np.ndarray:
        return self.settled() if self.settled and len(self.at) else self.at

    @functools.cached_property
    def outline(self) -> np.ndarray:
        """The edges that belong to one triangle only, as pairs of indices, with the triangle on their left."""
        ends = self.cells.ravel(), np.roll(self.cells, -1, axis=1).ravel()
        names = np.minimum(*ends) * len(self.at) + np.maximum(*ends)
        _, first, uses = np.unique(names, return_index=True, return_counts=True)
        return np.column_stack(ends)[first[uses == 1]]

    @staticmethod
    def joined(parts: Sequence["Mesh"]) -> "Mesh":
        """No points are merged, so the outline runs along the interfaces too."""
        starts = np.cumsum([0, *(len(one.at) for one in parts)])
        cells = np.concatenate([one.cells + start for one, start in zip(parts, starts, strict=False)])
        return Mesh(np.concatenate([one.at for one in parts]), cells, lambda: np.vstack([one.probes for one in parts]))


def meshed(section: Section, count: int, facets: int = 4096) -> list[Mesh]:
    """A mesh for each of the section's bodies, or one if it has none.

    There are about `count` points along each axis of the whole, and at most about so many curved `facets`.
    """
    shapes = [body.shape for body in section.bodies] or list(filter(None, [section.domain.shape]))
    if section.is_in_space:
        plain = all(isinstance(one, Box) for shape in shapes for one in primitives(shape))
        if len(section.axes) == 2 and not (plain and len(shapes) == 1 and isinstance(shapes[0], Box)):
            return [_in_plane(section, shape, count, facets) for shape in shapes]
        if len(section.axes) == 3 and not (plain and section.has_all_corners):
            mesher = _in_space if section.axes[2] < section.domain.space else _swept
            return [mesher(section, shape, count, facets) for shape in shapes]
    gridded = _triangles if len(section.axes) == 2 else _boxes
    if len(shapes) < 2:
        return [gridded(section, count)]
    return [_drawn_in(gridded(replace(section, within=shape), count), section.domain.space) for shape in shapes]


def _in_plane(section: Section, shape: Shape, count: int, facets: int) -> Mesh:
    from pinnc.results import polygons, shells  # slow to import

    axes, space = list(section.axes), section.domain.space
    fineness = shells.fineness_within(section.solid, facets, 6 if space == 2 else 4)
    ticks = [section.ticks(axis, count, corners=False) for axis in axes]
    points, cells = polygons.triangulated(polygons.polygon(shape, fineness, axes, section.through), ticks)
    at = np.tile(section.through, (len(points), 1))
    at[:, axes] = points

    def settled() -> np.ndarray:
        directions = np.zeros((len(at), space))
        directions[:, axes] = shells.inward(points, mesh.outline)
        return np.hstack([shells.just_inside(shape, fineness, at[:, :space], directions), at[:, space:]])

    return (mesh := Mesh(at, cells, settled))


def _swept(section: Section, shape: Shape, count: int, facets: int) -> Mesh:
    """Wedges: the triangles of a plane, along time or a ranged parameter."""
    plane = _in_plane(replace(section, axes=section.axes[:2]), shape, count, facets // 32)
    ticks = section.ticks(section.axes[2], count)

    def stacked(at: np.ndarray) -> np.ndarray:
        found = np.tile(at, (len(ticks), 1))
        found[:, section.axes[2]] = np.repeat(ticks, len(at))
        return found

    first = np.hstack([plane.cells, plane.cells + len(plane.at)])
    cells = (first + len(plane.at) * np.arange(len(ticks) - 1)[:, None, None]).reshape(-1, 6)
    return Mesh(stacked(plane.at), cells, lambda: stacked(plane.probes))


def _in_space(section: Section, shape: Shape, count: int, facets: int) -> Mesh:
    from pinnc.geometry.facets.solids import solid  # slow to import
    from pinnc.results import shells, tetrahedra

    size = (section.domain.upper - section.domain.lower)[:3]
    spacing = max(np.cbrt(size.prod()), size.max() / 4) / (count - 1)
    fineness = shells.fineness_within(section.solid, facets, 2)
    points, cells = tetrahedra.tetrahedra(solid(shape, fineness), spacing)
    mesh = _compact(np.hstack([points, np.tile(section.through[3:], (len(points), 1))]), cells)

    def settled() -> np.ndarray:
        directions = shells.inward(mesh.at[:, :3], tetrahedra.outside_of(mesh.cells))
        return np.hstack([shells.just_inside(shape, fineness, mesh.at[:, :3], directions), mesh.at[:, 3:]])

    return replace(mesh, settled=settled)


def _drawn_in(mesh: Mesh, space: int) -> Mesh:
    """With each point settled toward the centre of one of its cells."""
    probes, size = mesh.at.copy(), np.linalg.norm(np.ptp(mesh.at[:, :space], axis=0)) if len(mesh.at) else 0.0
    corners = mesh.at[mesh.cells][..., :space]
    probes[mesh.cells, :space] = corners + 1e-7 * size * unit(corners.mean(axis=1, keepdims=True) - corners)
    return replace(mesh, settled=lambda: probes)


def _boxes(section: Section, count: int) -> Mesh:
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


def _triangles(section: Section, count: int) -> Mesh:
    """A grid of counter-clockwise triangles, each cut where it crosses the boundary."""
    at, squares = _grid(section, count)
    return trimmed(Mesh(at, np.concatenate([squares[:, :3], squares[:, [0, 2, 3]]])), section, section.contains)


def trimmed(mesh: Mesh, section: Section, inside: Inside) -> Mesh:
    """The parts of a section's triangles that are inside."""
    at, cells, within = mesh.probes, mesh.cells, inside(mesh.probes)
    if within.all():
        return mesh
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
