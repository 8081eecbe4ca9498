"""Shapes in space: plain records, their extent and their inside."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from pinnc.formula import Formula, evaluate
from pinnc.geometry.mesh import Mesh

Point: TypeAlias = tuple[float, ...]

MANY = 16  # boxes, beyond which it pays to sort the points that may lie in them


class _Solid:
    def contains(self, *coordinates: Any) -> np.ndarray:
        """How a formula's `("inside", shape, x, y)` is evaluated."""
        return inside(self, np.stack(np.broadcast_arrays(*coordinates), axis=-1).astype(float))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Box(_Solid):
    lower: Point
    upper: Point


@dataclass(frozen=True)
class Ball(_Solid):
    centre: Point
    radius: float


class _Large(_Solid):
    """A shape is the key of many caches, and may have thousands of parts."""

    @functools.cached_property
    def _hash(self) -> int:
        return hash(tuple(getattr(self, name) for name in self.__match_args__))  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Polygon(_Large):
    """A simple polygon, with its vertices in either order."""

    vertices: tuple[Point, ...]

    def __hash__(self) -> int:
        return self._hash

    @functools.cached_property
    def mesh(self) -> Mesh:
        corners = np.array(self.vertices, float)
        corners = corners[(corners != np.roll(corners, 1, axis=0)).any(axis=1)]
        (x, y), index = (corners - corners[0]).T, np.arange(len(corners))
        edges = np.column_stack([index, np.roll(index, -1)])
        return Mesh(corners, edges if x @ np.roll(y, -1) > y @ np.roll(x, -1) else edges[:, ::-1])


@dataclass(frozen=True)
class Implicit(_Solid):
    """Where a formula of the coordinates is negative, within a box that is larger than the shape which it cuts."""

    level: Formula
    box: Box

    def values(self, at: np.ndarray) -> np.ndarray:
        """A point at which the formula has no value is outside."""
        with np.errstate(all="ignore"):
            found = np.broadcast_to(evaluate(self.level, np.moveaxis(at, -1, 0), {}), at.shape[:-1])
        return np.where(np.isnan(found), np.inf, found)


@dataclass(frozen=True)
class Extrusion(_Solid):
    """A shape in the first axes, times a box in the others."""

    base: "Shape"
    box: Box


@dataclass(frozen=True)
class Mapped(_Solid):
    """The image of a shape under `x -> matrix @ x + shift`. `transforms.mapped` builds one, if no simpler shape is."""

    shape: "Ball | Box | Implicit | Extrusion"
    matrix: tuple[Point, ...]
    shift: Point


@dataclass(frozen=True)
class Union(_Large):
    parts: tuple["Shape", ...]

    def __hash__(self) -> int:
        return self._hash


@dataclass(frozen=True)
class Intersection(_Solid):
    parts: tuple["Shape", ...]


@dataclass(frozen=True)
class Difference(_Solid):
    kept: "Shape"
    removed: "Shape"


Primitive: TypeAlias = Box | Ball | Polygon | Implicit | Extrusion | Mapped | Mesh
Shape: TypeAlias = Primitive | Union | Intersection | Difference


def operands(shape: Shape) -> tuple[Shape, ...]:
    """The shapes that it combines. A primitive has none."""
    match shape:
        case Union(parts) | Intersection(parts):
            return parts
        case Difference(kept, removed):
            return kept, removed
    return ()


def primitives(shape: Shape) -> list[Primitive]:
    if isinstance(shape, Primitive):
        return [shape]
    return [primitive for part in operands(shape) for primitive in primitives(part)]


def leaves(shape: Shape) -> Iterator[Box | Ball | Polygon | Implicit | Mesh]:
    """The primitives, with each extruded or mapped one replaced by what it is made from."""
    for part in primitives(shape):
        if isinstance(part, Extrusion | Mapped):
            yield from leaves(part.base if isinstance(part, Extrusion) else part.shape)
        else:
            yield part


def with_primitives(shape: Shape, changed: Callable[[Primitive], Shape]) -> Shape:
    if isinstance(shape, Primitive):
        return changed(shape)
    if isinstance(shape, Difference):
        return Difference(with_primitives(shape.kept, changed), with_primitives(shape.removed, changed))
    return type(shape)(tuple(with_primitives(part, changed) for part in shape.parts))


def dimension(shape: Shape) -> int:
    match shape:
        case Box(point, _) | Ball(point, _) | Polygon((point, *_)) | Implicit(_, Box(point, _)) | Mapped(_, _, point):
            return len(point)
        case Extrusion(base, box):
            return dimension(base) + dimension(box)
        case Mesh():
            return shape.space
    return dimension(operands(shape)[0])


def hull(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a box around the shape, which may not reach its sides."""
    lower, upper = _hull(shape)
    return lower.copy(), upper.copy()


@functools.lru_cache(maxsize=2**15)
def _hull(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    match shape:
        case Box(lower, upper) | Implicit(_, Box(lower, upper)):
            return np.array(lower, float), np.array(upper, float)
        case Ball(centre, radius):
            return np.array(centre, float) - radius, np.array(centre, float) + radius
        case Polygon(vertices):
            return np.min(vertices, axis=0).astype(float), np.max(vertices, axis=0).astype(float)
        case Mesh():
            return shape.hull
        case Extrusion(base, box):
            return np.append(_hull(base)[0], box.lower), np.append(_hull(base)[1], box.upper)
        case Mapped(own, matrix, shift):
            return shift - _support(own, -np.array(matrix)), shift + _support(own, np.array(matrix))
        case Difference(kept, _):
            return _hull(kept)
    lowers, uppers = np.stack([_hull(part) for part in operands(shape)], axis=1)
    if isinstance(shape, Union):
        return lowers.min(axis=0), uppers.max(axis=0)
    return lowers.max(axis=0), uppers.min(axis=0)


def _support(shape: Shape, directions: np.ndarray) -> np.ndarray:
    """For each direction, a bound on its product with the shape's points."""
    match shape:
        case Ball(centre, radius):
            return directions @ centre + radius * np.linalg.norm(directions, axis=1)
        case Extrusion(base, box):
            first = dimension(base)
            return _support(base, directions[:, :first]) + _support(box, directions[:, first:])
        case Mapped(own, matrix, shift):
            return directions @ shift + _support(own, directions @ matrix)
    lower, upper = _hull(shape)
    return np.maximum(directions * lower, directions * upper).sum(axis=1)


def candidates(boxes: Sequence[tuple[np.ndarray, np.ndarray]], at: np.ndarray) -> Iterator[Any]:
    """For each box, an index of the points that includes all those within it."""
    if len(boxes) <= MANY:
        return iter([slice(None)] * len(boxes))
    order = np.argsort(at[:, 0])
    starts = np.searchsorted(at[order, 0], [lower[0] for lower, _ in boxes])
    ends = np.searchsorted(at[order, 0], [upper[0] for _, upper in boxes], side="right")
    strips = (order[start:end] for start, end in zip(starts, ends, strict=True))
    return (
        rows[((at[rows] >= lower) & (at[rows] <= upper)).all(axis=1)] if len(rows) else rows
        for rows, (lower, upper) in zip(strips, boxes, strict=True)
    )


def inside(shape: Shape, at: np.ndarray) -> np.ndarray:
    """Which points of shape (..., space) are inside. On the outline of any primitive, the answer is arbitrary."""
    if at.ndim != 2:
        return inside(shape, at.reshape(-1, at.shape[-1])).reshape(at.shape[:-1])
    match shape:
        case Box(lower, upper):
            return np.asarray(((at > lower) & (at < upper)).all(axis=-1))
        case Ball(centre, radius):
            return np.linalg.norm(at - centre, axis=-1) < radius
        case Polygon():
            return shape.mesh.inside(at)
        case Mesh():
            return shape.inside(at)
        case Implicit(_, box):
            return inside(box, at) & (shape.values(at) < 0)
        case Extrusion(base, box):
            return inside(base, at[:, : dimension(base)]) & inside(box, at[:, dimension(base) :])
        case Mapped(own, matrix, shift):
            return inside(own, (at - shift) @ np.linalg.inv(matrix).T)
        case Difference(kept, removed):
            return inside(kept, at) & ~inside(removed, at)
        case Intersection(parts):
            return functools.reduce(np.logical_and, [inside(part, at) for part in parts])
    found = np.zeros(len(at), bool)
    for part, rows in zip(shape.parts, candidates([_hull(part) for part in shape.parts], at), strict=True):
        if len(near := at[rows]):
            found[rows] |= inside(part, near)
    return found
