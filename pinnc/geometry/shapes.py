"""Shapes in space: plain records, their extent and their inside."""

import functools
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

Point: TypeAlias = tuple[float, ...]


@dataclass(frozen=True)
class Box:
    lower: Point
    upper: Point


@dataclass(frozen=True)
class Ball:
    centre: Point
    radius: float


@dataclass(frozen=True)
class Polygon:
    """A simple polygon, with its vertices in either order."""

    vertices: tuple[Point, ...]


@dataclass(frozen=True)
class Union:
    parts: tuple["Shape", ...]


@dataclass(frozen=True)
class Intersection:
    parts: tuple["Shape", ...]


@dataclass(frozen=True)
class Difference:
    kept: "Shape"
    removed: "Shape"


Shape: TypeAlias = Box | Ball | Polygon | Union | Intersection | Difference


def operands(shape: Shape) -> tuple[Shape, ...]:
    """The shapes that it combines. A primitive has none."""
    match shape:
        case Union(parts) | Intersection(parts):
            return parts
        case Difference(kept, removed):
            return kept, removed
    return ()


def primitives(shape: Shape) -> list[Box | Ball | Polygon]:
    if isinstance(shape, Box | Ball | Polygon):
        return [shape]
    return [primitive for part in operands(shape) for primitive in primitives(part)]


def hull(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a box around the shape. An intersection or a difference may not reach its sides."""
    match shape:
        case Box(lower, upper):
            return np.array(lower, float), np.array(upper, float)
        case Ball(centre, radius):
            return np.array(centre, float) - radius, np.array(centre, float) + radius
        case Polygon(vertices):
            return np.min(vertices, axis=0).astype(float), np.max(vertices, axis=0).astype(float)
        case Difference(kept, _):
            return hull(kept)
    lowers, uppers = np.stack([hull(part) for part in shape.parts], axis=1)
    if isinstance(shape, Union):
        return lowers.min(axis=0), uppers.max(axis=0)
    return lowers.max(axis=0), uppers.min(axis=0)


def inside(shape: Shape, at: np.ndarray) -> np.ndarray:
    """Which points of shape (..., space) are inside. On the outline of any primitive, the answer is arbitrary."""
    match shape:
        case Box(lower, upper):
            return np.asarray(((at > lower) & (at < upper)).all(axis=-1))
        case Ball(centre, radius):
            return np.linalg.norm(at - centre, axis=-1) < radius
        case Polygon(vertices):
            import shapely  # slow to import, and only polygons need it

            return shapely.contains_xy(shapely.Polygon(vertices), at[..., 0], at[..., 1])
        case Difference(kept, removed):
            return inside(kept, at) & ~inside(removed, at)
    combine = np.logical_or if isinstance(shape, Union) else np.logical_and
    return functools.reduce(combine, [inside(part, at) for part in shape.parts])


def reordered(shape: Shape, order: list[int]) -> Shape:
    """The same shape with its axes in another order."""

    def moved(point: Point) -> Point:
        return tuple(point[axis] for axis in order)

    match shape:
        case Box(lower, upper):
            return Box(moved(lower), moved(upper))
        case Ball(centre, radius):
            return Ball(moved(centre), radius)
        case Polygon(vertices):
            return Polygon(tuple(map(moved, vertices)))
        case Difference(kept, removed):
            return Difference(reordered(kept, order), reordered(removed, order))
    return type(shape)(tuple(reordered(part, order) for part in shape.parts))
