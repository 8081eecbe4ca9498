"""Shapes made from others: moved, turned, stretched or extruded."""

import itertools
from collections.abc import Sequence

import numpy as np

from pinnc.formula import Formula
from pinnc.geometry.mesh import Mesh
from pinnc.geometry.shapes import (
    Ball,
    Box,
    Extrusion,
    Mapped,
    Point,
    Polygon,
    Primitive,
    Shape,
    dimension,
    with_primitives,
)


def _point(values: np.ndarray) -> Point:
    return tuple((values + 0.0).tolist())


def mapped(shape: Shape, matrix: np.ndarray, shift: np.ndarray) -> Shape:
    """The image under `x -> matrix @ x + shift`, as the plainest shapes that it can be."""
    matrix = np.where(abs(matrix) < 1e-15 * abs(matrix).max(axis=0), 0.0, matrix)  # as in a quarter turn
    shift, squares = np.asarray(shift, float), matrix.T @ matrix
    square_to_axes = (np.count_nonzero(matrix, axis=0) == 1).all()
    similar = np.allclose(squares / squares[0, 0], np.eye(len(shift)), rtol=0, atol=1e-15)

    def image(part: Primitive) -> Shape:
        match part:
            case Box(lower, upper) if square_to_axes:
                return Box(*map(_point, np.sort(np.array([lower, upper]) @ matrix.T + shift, axis=0)))
            case Box((left, bottom), (right, top)):
                return image(Polygon(((left, bottom), (right, bottom), (right, top), (left, top))))
            case Ball(centre, radius) if similar:
                return Ball(_point(matrix @ centre + shift), radius * float(np.linalg.norm(matrix[:, 0])))
            case Polygon(vertices):
                return Polygon(tuple(map(_point, np.array(vertices) @ matrix.T + shift)))
            case Mesh():
                return part.mapped(matrix, shift)
            case Mapped(own, first, offset):
                return mapped(own, matrix @ first, matrix @ offset + shift)
            case Extrusion(base, box) if len(box.lower) == 1 and not (matrix[-1, :-1].any() or matrix[:-1, -1].any()):
                ends = mapped(box, matrix[-1:, -1:], shift[-1:])
                assert isinstance(ends, Box)
                return extruded(mapped(base, matrix[:-1, :-1], shift[:-1]), ends)
        return Mapped(part, tuple(map(_point, matrix)), _point(shift))

    return shape if np.array_equal(matrix, np.eye(len(shift))) and not shift.any() else with_primitives(shape, image)


def reordered(shape: Shape, order: Sequence[int]) -> Shape:
    """The same shape, whose axis `i` is the old axis `order[i]`."""
    return mapped(shape, np.eye(len(order))[list(order)], np.zeros(len(order)))


def rotation(angle: float, axis: Sequence[float] | None = None) -> np.ndarray:
    """The matrix of an anticlockwise turn: in the plane, or by Rodrigues' formula about an axis."""
    if axis is None:
        return rotation(angle, (0, 0, 1))[:2, :2]
    along = np.divide(axis, np.linalg.norm(axis))
    across = np.eye(3) - np.outer(along, along)
    return np.outer(along, along) + np.cos(angle) * across + np.sin(angle) * np.cross(np.eye(3), along)


def extruded(base: Shape, box: Box) -> Shape:
    if isinstance(base, Box):
        return Box(base.lower + box.lower, base.upper + box.upper)
    return Extrusion(base, box)


def ellipse(centre: Point, radii: Sequence[float]) -> Shape:
    return mapped(Ball((0.0,) * len(centre), 1.0), np.diag(np.array(radii, float)), np.array(centre))


def cylinder(start: Point, end: Point, radius: float) -> Shape:
    length = float(np.linalg.norm(np.subtract(end, start)))
    along = np.subtract(end, start) / length
    first = np.cross(np.eye(3)[(abs(along).argmax() + 2) % 3], along)
    first /= np.linalg.norm(first)
    upright = Extrusion(Ball((0.0, 0.0), radius), Box((0.0,), (length,)))
    return mapped(upright, np.column_stack([first, np.cross(along, first), along]), np.array(start))


def corners_of(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    return np.array(list(itertools.product(*zip(lower, upper, strict=True))), float)


def within(shape: Shape) -> Formula:
    """The condition that a point lies in the closed shape."""
    return ("inside", shape, *(("coordinate", axis) for axis in range(dimension(shape))))
