"""The walls of a shape's primitives. Those that are no planes or quadrics answer the same questions as a `Surface`."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from pinnc.geometry.conditions import borders
from pinnc.geometry.mesh import Mesh
from pinnc.geometry.shapes import Ball, Box, Extrusion, Implicit, Mapped, Polygon, Shape, dimension, hull, primitives
from pinnc.geometry.simplices import unit
from pinnc.geometry.surfaces import Frame, Surface, axis_plane, plane, sides

MOST_EDGES = 48  # of a polygon, that are walls of their own
STEP = 1e-5  # of a formula's box, for its slope: rounding and curvature then leave 1e-10 each


@dataclass(frozen=True, eq=False)
class Freeform:
    """The boundary of a mesh or the zeros of a formula, whose own coordinates are `matrix @ x + shift`."""

    source: Mesh | Implicit
    matrix: np.ndarray
    shift: np.ndarray
    extent: Frame

    @property
    def flat(self) -> bool:
        """Whether it is flat wherever it is smooth."""
        return isinstance(self.source, Mesh) and not self.source.sags.any()

    def value_and_gradient(
        self, at: np.ndarray, reach: float = 0.0, along: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """A mesh has an infinite value beyond its own reach and the given one, or with no normal `along` there."""
        own = at @ self.matrix.T + self.shift
        if isinstance(self.source, Mesh):
            along = None if along is None else unit(along @ np.linalg.pinv(self.matrix))
            value, gradient = self.source.nearest(own, reach * float(np.linalg.norm(self.matrix, 2)), along)
            return value, gradient @ self.matrix
        value, steps = self.source.values(own), STEP * np.subtract(self.source.box.upper, self.source.box.lower)
        with np.errstate(invalid="ignore"):
            slopes = [
                (self.source.values(own[:, None] + way * np.diag(steps)) - value[:, None]) * way for way in (1, -1)
            ]
            known = np.isfinite(slopes)  # at the end of a square root, only one side has a value
            gradient = np.where(known, slopes, 0.0).sum(axis=0) / np.maximum(known.sum(axis=0), 1) / steps
        return value, gradient @ self.matrix

    def touching(self, at: np.ndarray, margin: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = np.flatnonzero(self.extent.holds(at, margin))
        value, gradient = self.value_and_gradient(at[rows], float(np.linalg.norm(margin[self.matrix.any(axis=0)])))
        near = (abs(value) <= np.linalg.norm(gradient * margin, axis=-1)) & gradient.any(axis=-1)
        return rows[near], value[near], gradient[near]


Wall: TypeAlias = Surface | Freeform


@functools.lru_cache(maxsize=256)
def outline(shape: Shape, frame: Frame) -> tuple[Wall, ...]:
    """The sides of the shape's primitives that come within the frame. The shape's boundary is a part of them."""
    found = (wall for primitive in dict.fromkeys(primitives(shape)) for wall in _walls(primitive, frame))
    return tuple(wall for wall in found if wall.extent.meets(frame, frame.tolerance))


def _walls(primitive: Shape, frame: Frame) -> Iterator[Wall]:
    own, space = frame.narrowed(*hull(primitive)), dimension(primitive)
    match primitive:
        case Box() | Ball((_,), _):  # a ball in one dimension is an interval
            yield from sides(own, range(space))
        case Ball(centre, radius):
            diagonal = np.append(np.arange(len(frame.lower)) < space, -(radius**2))
            yield Surface(np.append(centre, frame.lower[space:]), np.diag(diagonal), own)
        case Polygon(vertices) if len(vertices) <= MOST_EDGES:
            corners = np.array(vertices, float)
            ends = zip(corners, np.roll(corners, -1, axis=0), strict=True)
            yield from (_edge(start, end, frame) for start, end in ends if (start != end).any())
        case Polygon():
            yield from _walls(primitive.mesh, frame)
        case Implicit(level, _) if (planes := _planes(level, own)) is not None:
            yield from planes
        case Mesh() | Implicit():
            yield Freeform(primitive, np.eye(space, len(frame.lower)), np.zeros(space), own)
        case Extrusion(base, _):
            yield from outline(base, own)
            yield from sides(own, range(dimension(base), space))
        case Mapped(shape, matrix, shift):
            forward, offset = np.eye(len(frame.lower)), np.append(shift, np.zeros(len(frame.lower) - space))
            forward[:space, :space] = matrix
            yield from (_mapped(wall, forward, offset, own) for wall in outline(shape, frame.narrowed(*hull(shape))))


def _planes(level: tuple | float, frame: Frame) -> tuple[Surface, ...] | None:
    surfaces, complete = borders(("less", level, 0.0), frame)
    return surfaces if complete and all(surface.flat for surface in surfaces) else None


def _mapped(wall: Wall, matrix: np.ndarray, shift: np.ndarray, within: Frame) -> Wall:
    middle, half = matrix @ (wall.extent.lower + wall.extent.upper) / 2 + shift, abs(matrix) @ wall.extent.size / 2
    extent, back = within.common(Frame(middle - half, middle + half)), np.linalg.inv(matrix)
    if isinstance(wall, Freeform):
        return Freeform(wall.source, wall.matrix @ back, wall.shift - wall.matrix @ back @ shift, extent)
    change = np.eye(len(wall.matrix))
    change[:-1, :-1] = back
    form = change.T @ wall.matrix @ change
    form = np.where(abs(form) <= 1e-14 * (abs(change.T) @ abs(wall.matrix) @ abs(change)), 0.0, form)
    scale = np.linalg.norm(2 * form[-1, :-1]) if wall.flat else np.linalg.eigvalsh(form[:-1, :-1])[-1]
    found = Surface(matrix @ wall.origin + shift, form / scale, extent)
    return found if found.level is None else axis_plane(found.axes[0], found.level, extent)


@functools.lru_cache(maxsize=256)
def vertex_marks(shape: Shape, frame: Frame) -> tuple[Surface, ...]:
    """Planes no larger than a vertex, which end a polygon's edge even where the next edge goes straight on."""
    found: list[Surface] = []
    for part in primitives(shape):
        if isinstance(part, Extrusion):
            found += vertex_marks(part.base, frame.narrowed(*hull(part)))
        elif isinstance(part, Polygon):
            corners = np.array(part.vertices)
            found += [axis_plane(axis, v[axis], frame.narrowed(v, v)) for v in corners for axis in (0, 1)]
    return tuple(found)


def _edge(start: np.ndarray, end: np.ndarray, frame: Frame) -> Surface:
    extent = frame.narrowed(np.minimum(start, end), np.maximum(start, end))
    for axis in (0, 1):
        if extent.size[axis] <= frame.tolerance[axis]:
            return replace(axis_plane(axis, start[axis], extent), extent=extent)
    normal = np.zeros_like(frame.lower)
    normal[:2] = end[1] - start[1], start[0] - end[0]
    return plane(np.append(start, frame.lower[2:]), normal / np.linalg.norm(normal), extent)
