"""Builds shapes from others, where a length may be a SymPy expression. No such shape leaves the model.

A `Mapped` that varies has one entry in each row of its matrix: it either stretches a fixed shape along the axes, or
reorders the axes of one that varies.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sympy import Expr

from pinnc.geometry import Ball, Box, Extrusion, Mapped, Polygon, Shape, transforms
from pinnc.geometry.shapes import operands, with_primitives
from pinnc.model.faults import Fault
from pinnc.model.formulas import from_formula


def made_from(shape: Shape) -> tuple[Shape, ...]:
    match shape:
        case Extrusion(inner, _) | Mapped(inner, _, _):
            return (inner,)
    return operands(shape)


def _any_varies(*points: Sequence[Any]) -> bool:
    return not all(type(length) is float or not isinstance(length, Expr) for point in points for length in point)


def varies(shape: Shape) -> bool:
    """Whether some of its lengths are SymPy expressions."""
    match shape:
        case Box(lower, upper) | Extrusion(_, Box(lower, upper)):
            points: Sequence[Sequence[Any]] = (lower, upper)
        case Ball(centre, radius):
            points = (centre, [radius])
        case Polygon(vertices):
            points = vertices
        case Mapped(_, matrix, shift):
            points = (*matrix, shift)
        case _:
            points = ()
    return _any_varies(*points) or any(map(varies, made_from(shape)))


def exact(length: Any) -> Expr:
    return length if isinstance(length, Expr) else from_formula(length, ())


def _plain(length: Expr) -> Any:
    return float(length) if length.is_number else length


def pairing(matrix: Sequence[Sequence[Any]]) -> list[tuple[int, int]]:
    """The row and the column of each entry that is not zero."""
    return [(i, j) for i, row in enumerate(matrix) for j, entry in enumerate(row) if entry != 0]


def stretched(shape: Shape, factors: Sequence[Any], shift: Sequence[Any]) -> Shape:
    """The image under `x[i] -> factors[i] * x[i] + shift[i]`."""
    if not (_any_varies(factors, shift) or varies(shape)):
        return transforms.mapped(shape, np.diag(factors), np.array(shift))
    if any(exact(factor).is_negative for factor in factors):
        raise Fault("a shape whose size varies cannot be mirrored", "mirror a shape of fixed size, and then scale it")

    def point(lengths: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(_plain(exact(f) * exact(x) + exact(s)) for f, x, s in zip(factors, lengths, shift, strict=True))

    def image(part: Shape) -> Shape:
        match part:
            case Box(lower, upper):
                return Box(point(lower), point(upper))
            case Ball(centre, radius) if len(set(factors)) == 1:
                return Ball(point(centre), _plain(exact(factors[0]) * exact(radius)))
            case Ball(centre, radius) if varies(part):
                unit = Ball((0.0,) * len(centre), 1.0)
                return stretched(unit, [_plain(exact(f) * exact(radius)) for f in factors], point(centre))
            case Polygon(vertices) if varies(part):
                return Polygon(tuple(map(point, vertices)))
            case Extrusion(base, box):
                return _prism(stretched(base, factors[:2], shift[:2]), stretched(box, factors[2:], shift[2:]))
            case Mapped(own, matrix, _) if varies(own):
                order = [i for i, _ in sorted(pairing(matrix), key=lambda entry: entry[1])]
                moved: Any = stretched(own, [factors[i] for i in order], [shift[i] for i in order])
                return Mapped(moved, matrix, part.shift)
            case Mapped(own, matrix, offset) if varies(part):
                return stretched(
                    own, [_plain(exact(f) * exact(matrix[i][i])) for i, f in enumerate(factors)], point(offset)
                )
        if not _any_varies(factors, shift):
            return stretched(part, factors, shift)
        diagonal = tuple(tuple(f if i == j else 0.0 for j in range(len(shift))) for i, f in enumerate(factors))
        return Mapped(part, diagonal, tuple(shift))  # type: ignore[arg-type]

    return with_primitives(shape, image)


def turned(shape: Shape, matrix: np.ndarray) -> Shape:
    if varies(shape):
        hint = "turn a shape of fixed size and then scale it, as in `scale(rotate(SHAPE, angle), L)`"
        raise Fault("a shape whose size varies cannot be turned", hint)
    return transforms.mapped(shape, matrix, np.zeros(len(matrix)))


def _prism(plane: Shape, interval: Shape) -> Shape:
    assert isinstance(interval, Box)
    return transforms.extruded(plane, interval)


def _along(axis: int, plane: Shape, interval: Box) -> Shape:
    """The prism along an axis, whose plane has the two other axes in their order."""
    order, prism = [*range(axis), 2, *range(axis, 2)], transforms.extruded(plane, interval)
    if axis == 2 or not varies(prism):
        return transforms.reordered(prism, order) if axis != 2 else prism
    return Mapped(prism, tuple(map(tuple, np.eye(3)[order].tolist())), (0.0,) * 3)  # type: ignore[arg-type]


def product(plane: Shape, interval: Box, interval_first: bool = False) -> Shape:
    return _along(0 if interval_first else 2, plane, interval)


def cylinder(start: tuple[Any, ...], end: tuple[Any, ...], radius: Any) -> Shape:
    if not (along := [axis for axis in range(3) if start[axis] != end[axis]]):
        raise Fault("the cylinder is empty: its two ends are the same point", "give the centre of each end")
    if not _any_varies(start, end, [radius]):
        return transforms.cylinder(start, end, radius)
    axis, *others = along
    if others:
        hint = "lay it along an axis, or scale one of fixed size with `scale(SHAPE, L)`"
        raise Fault("a slanted cylinder cannot have a size that varies", hint)
    low, high = start[axis], end[axis]
    if (exact(high) - exact(low)).as_coeff_Mul()[0] < 0:
        low, high = high, low
    return _along(axis, Ball(start[:axis] + start[axis + 1 :], radius), Box((low,), (high,)))
