"""Lowers intervals and shapes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import sympy
from sympy.core.function import AppliedUndef

from pinnc.diagnostics import error, suggest
from pinnc.geometry import Ball, Box, Difference, Domain, Intersection, Polygon, Shape, Slice, Union, Whole, shape_fault
from pinnc.geometry.shapes import operands, primitives
from pinnc.model.chart import Chart
from pinnc.model.extents import ADRIFT, fixed_shape, varies
from pinnc.model.faults import located, quoted
from pinnc.model.limits import MAX_DIMENSION
from pinnc.model.nodes import Along, At, Delta, Over, Table, walk
from pinnc.model.operands import Operands
from pinnc.model.tensors import Tensor, tensor
from pinnc.syntax import tree

_FORMS = ("box", "disk", "ball", "polygon")
_SHAPE_HINT = "write `[a, b]^n`, `box(...)`, `disk(...)`, `ball(...)` or `polygon(...)`, joined by `|`, `&` or `-`"
_NO_SIZE = (sympy.Derivative, sympy.Piecewise, sympy.sign, At, Over, Along, Table, Delta)
MAX_PARTS = 2_000  # boxes, balls and corners in one shape


def rational(number: float) -> sympy.Rational:
    return sympy.Rational(repr(float(number)))


def ends(node: tree.Expression) -> tuple[tree.Expression, tree.Expression]:
    """The two ends of `[a, b]` or `(a, b)`."""
    match node:
        case tree.Interval(low, high) | tree.Vector((low, high)):
            return low, high
    raise error(f"{quoted(node)} is not an interval", node.span, "write its two ends, as in `[0, 1]`")


def lower_interval(lowering: Operands, node: tree.Expression) -> tuple[float, float]:
    low, high = map(lowering.number, ends(node))
    if not low < high:
        raise error(f"this interval is empty: it runs from {low:g} to {high:g}", node.span, "put the smaller end first")
    return low, high


def _lengths(lowering: Operands, node: tree.Expression, value: Tensor) -> list[Any]:
    """The components of a point or a length: numbers, or closed forms in the sizes that vary."""
    scope, lengths = lowering.scope, []
    for entry in value.flat:
        number = scope.constants.number(entry)
        lengths.append(scope.closed_form(entry) if number is None else number)
    allowed = {*scope.names.of_kind("unknown", "ranged param"), *scope.names.times}
    for length in (length for length in lengths if isinstance(length, sympy.Expr)):
        nodes = walk(length, closed=(AppliedUndef,))
        if any(isinstance(part, _NO_SIZE) for part in nodes) or any(x.name not in allowed for x in length.free_symbols):
            hint = "a length is a smooth formula in numbers, `param`s, `unknown`s, time and fields of time alone"
            raise error(f"{quoted(node)} cannot be a length", node.span, hint)
    return lengths


def _length(lowering: Operands, node: tree.Expression) -> Any:
    return _lengths(lowering, node, tensor(lowering.scalar(node)))[0]


def sized_interval(lowering: Operands, node: tree.Expression) -> tuple[Any, Any]:
    """An interval whose ends may vary."""
    low, high = (_length(lowering, end) for end in ends(node))
    return (low, high) if varies(Box((low,), (high,))) else lower_interval(lowering, node)


def ordered_bounds(lowering: Operands, low: tree.Expression, high: tree.Expression) -> tuple[sympy.Expr, sympy.Expr]:
    """Bounds, which may be infinite and need not be constant."""
    lower, upper = lowering.bound(low), lowering.bound(high)
    finite = lower != -sympy.oo and upper != sympy.oo
    if (
        lower == sympy.oo
        or upper == -sympy.oo
        or (finite and (lowering.scope.constants.number(lower - upper) or 0) > 0)
    ):
        raise error(
            f"these bounds are reversed: {quoted(low)} is above {quoted(high)}", low.span, "put the lower first"
        )
    return lower, upper


def dimension(shape: Shape) -> int:
    part = primitives(shape)[0]
    return len(part.lower if isinstance(part, Box) else part.centre if isinstance(part, Ball) else part.vertices[0])


def lower_shape(lowering: Operands, node: tree.Expression, needed: int | None = None) -> Shape:
    """A shape in the `needed` number of dimensions. Its lengths may vary; if they do not, it is not empty."""
    shape = _shape(lowering, node, needed)
    if _parts(shape) > MAX_PARTS:
        raise error(f"this shape has more than {MAX_PARTS:,} parts and corners", node.span, "simplify it")
    return shape if varies(shape) else _sound(shape, node)


def in_fixed_domain(
    shape: Shape,
    node: tree.Expression,
    space: Sequence[sympy.Symbol],
    chart: Chart | None,
    fault: tuple[str, str] = ADRIFT,
) -> Shape:
    """A lowered shape in the coordinates of the fixed domain."""
    with located(node.span):
        fixed = fixed_shape(shape, space, chart, fault)
    return shape if fixed is shape else _sound(fixed, node)


def _sound(shape: Shape, node: tree.Expression) -> Shape:
    if fault := shape_fault(shape):
        raise error(fault, node.span, "check its sizes, the order of its corners, and which shape is taken from which")
    return shape


def _parts(shape: Shape) -> int:
    count, pending = 0, [shape]
    while pending and count <= MAX_PARTS:
        pending += (parts := operands(shape := pending.pop()))
        count += len(shape.vertices) if isinstance(shape, Polygon) else not parts
    return count


def _shape(lowering: Operands, node: tree.Expression, needed: int | None) -> Shape:
    shape: Shape
    match node:
        case tree.Interval() | tree.Vector((_, _)):
            shape = Box(*zip(sized_interval(lowering, node), strict=True))
        case tree.Power(tree.Interval() | tree.Vector() as side, exponent):
            (low, high), count = sized_interval(lowering, side), lowering.integer(exponent)
            if not 1 <= count <= MAX_DIMENSION:
                raise error(f"a shape has 1 to {MAX_DIMENSION} dimensions", exponent.span, "change the exponent")
            shape = Box((low,) * count, (high,) * count)
        case tree.Name(text) if text in lowering.scope.names.of_kind("shape"):
            shape = lowering.meaning(node)
        case tree.Name(text) if text not in lowering.scope.names.declared:
            hint = suggest(text, lowering.scope.names.of_kind("shape")) or f"declare it with `shape {text} = ...`"
            raise error(f"`{text}` is not defined", node.span, hint)
        case tree.Call(tree.Name(text)) if text in _FORMS:
            shape = _primitive(lowering, text, node)
        case tree.Chain(parts, operators) if set(operators) <= {"|", "&", "-"}:
            shape = _shape(lowering, parts[0], needed)
            needed = dimension(shape)
            for operator, operand in zip(operators, parts[1:], strict=True):
                shape = _combined(shape, operator, _shape(lowering, operand, needed))
        case tree.Call(tree.Name(text)):
            raise error(f"`{text}` is not a shape", node.span, suggest(text, _FORMS) or _SHAPE_HINT)
        case _:
            raise error(f"{quoted(node)} is not a shape", node.span, _SHAPE_HINT)
    if needed not in (None, dimension(shape)):
        message = f"this shape has dimension {dimension(shape)}, where dimension {needed} is needed"
        raise error(message, node.span, "a shape has one dimension for each space coordinate")
    return shape


def _combined(left: Shape, operator: str, right: Shape) -> Shape:
    """Runs of one operator stay flat, so that a plate with a thousand holes is not a thousand levels deep."""
    if operator == "-":
        if isinstance(left, Difference):
            return Difference(left.kept, _combined(left.removed, "|", right))
        return Difference(left, right)
    kind = Union if operator == "|" else Intersection
    return kind((*left.parts, right) if isinstance(left, kind) else (left, right))


def _point(lowering: Operands, node: tree.Expression, size: int | None = None) -> tuple[float, ...]:
    value = lowering.value(node)
    if value.ndim > 1 or value.size > MAX_DIMENSION or size not in (None, value.size):
        message = f"{quoted(node)} is not a point" + (f" with {size} coordinates" if size else "")
        raise error(message, node.span, "write a point as `(0, 1)`")
    return tuple(_lengths(lowering, node, value))


def _primitive(lowering: Operands, name: str, call: tree.Call) -> Shape:
    if name == "polygon":
        if len(call.arguments) < 3:
            raise error("a polygon needs 3 or more corners", call.span, "write `polygon((0, 0), (1, 0), (0, 1))`")
        corners = [_point(lowering, corner, 2) for corner in call.arguments]
        return Polygon(tuple(corners[:-1] if corners[0] == corners[-1] and len(corners) > 3 else corners))
    if name == "box":
        first, second = lowering.arguments(call, 2, usage="box((x0, y0), (x1, y1))")
        lower = _point(lowering, first)
        return Box(lower, _point(lowering, second, len(lower)))
    centre, size = lowering.arguments(call, 2, usage=f"{name}((cx, cy), r)")
    return Ball(_point(lowering, centre, 2 if name == "disk" else None), _length(lowering, size))


def is_straight(domain: Domain, axis: int) -> bool:
    """Whether every line along a space axis that meets the domain runs through it from end to end."""
    lower, upper = domain.lower[axis], domain.upper[axis]
    return domain.shape is not None and all(
        isinstance(part, Box) and part.lower[axis] <= lower and upper <= part.upper[axis]
        for part in primitives(domain.shape)
    )


def has_faces(domain: Domain, axis: int) -> bool:
    """Whether the domain ends in flat faces of one size at both ends of a space axis."""
    faces = [Slice(axis, float(end[axis])) for end in (domain.lower, domain.upper)]
    flat = all(domain.dimension(face) == domain.dimension(Whole()) - 1 for face in faces)
    return flat and math.isclose(*map(domain.measure, faces), rel_tol=1e-3)
