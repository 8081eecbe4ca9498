"""Lowers intervals and shapes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy
from sympy.core.function import AppliedUndef

from pinnc.diagnostics import error, suggest
from pinnc.geometry import (
    Ball,
    Box,
    Difference,
    Domain,
    Extrusion,
    Intersection,
    Mapped,
    Polygon,
    Shape,
    Slice,
    Union,
    Whole,
    shape_fault,
)
from pinnc.geometry.body import SLACK
from pinnc.geometry.faults import part_fault
from pinnc.geometry.shapes import dimension, operands, primitives
from pinnc.geometry.transforms import rotation
from pinnc.model import cuts, sized
from pinnc.model.chart import Chart
from pinnc.model.extents import ADRIFT, fixed_shape
from pinnc.model.faults import Fault, located, quoted
from pinnc.model.functions import STAIRS
from pinnc.model.limits import MAX_CORNERS, MAX_DIMENSION, MAX_PARTS
from pinnc.model.nodes import Along, At, Delta, Over, Table, walk
from pinnc.model.operands import Operands
from pinnc.model.outlines import read_body, read_outline
from pinnc.model.sized import made_from, varies
from pinnc.model.tensors import Tensor, tensor
from pinnc.syntax import tree

_FAULT_HINT = "check its sizes, the order of its corners, and which shape is taken from which"
_SHAPE_HINT = "write `[a, b]^n`, `box(...)`, `disk(...)`, `ball(...)` or `polygon(...)`, joined by `|`, `&` or `-`"
FACE_POINTS = 512  # at which two periodic faces are compared
_NO_SIZE = (sympy.Derivative, sympy.Piecewise, sympy.sign, *STAIRS, At, Over, Along, Table, Delta)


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


def lower_shape(lowering: Operands, node: tree.Expression, needed: int | None = None) -> Shape:
    """A shape in the `needed` number of dimensions. Its lengths may vary; if they do not, it is not empty."""
    return _checked(_Shapes(lowering).lowered(node, needed), node)


def lower_extent(lowering: Operands, extent: tree.Extent) -> Shape:
    """The shape of one part of a `domain`."""
    return lower_shape(lowering, extent.shape, len(extent.names) if extent.names[1:] else None)


def _checked(shape: Shape, node: tree.Expression) -> Shape:
    _require_few(shape, node)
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


@np.errstate(all="ignore")
def _sound(shape: Shape, node: tree.Expression) -> Shape:
    if fault := shape_fault(shape):
        raise error(fault, node.span, _FAULT_HINT)
    return shape


def _require_few(shape: Shape, node: tree.Expression) -> None:
    """Counts no further than the limit, since named shapes can double at each line."""
    parts, corners, pending = 0, 0, [shape]
    while pending and parts <= MAX_PARTS and corners <= MAX_CORNERS:
        shape = pending.pop()
        pending += (inner := made_from(shape))
        parts += not inner
        corners += len(shape.vertices) if isinstance(shape, Polygon) else 0
    if parts > MAX_PARTS or corners > MAX_CORNERS:
        many = f"{MAX_PARTS:,} parts" if parts > MAX_PARTS else f"{MAX_CORNERS:,} corners"
        raise error(f"this shape has more than {many}", node.span, "simplify it")


@dataclass(frozen=True)
class _Shapes:
    lowering: Operands
    extruding: bool = False

    def lowered(self, node: tree.Expression, needed: int | None = None) -> Shape:
        shape = self._shape(node, needed)
        if needed == 3 and dimension(shape) == 2:
            shape = self._through_domain(shape)
        if needed not in (None, dimension(shape)):
            message = f"this shape has dimension {dimension(shape)}, where dimension {needed} is needed"
            hint = "a shape has one dimension for each space coordinate"
            if (needed, dimension(shape)) == (3, 2):
                hint += "; give a plane shape a height with `extrude(SHAPE, z0, z1)`"
            raise error(message, node.span, "only a plane shape can be extruded" if self.extruding else hint)
        return shape

    def _through_domain(self, plane: Shape) -> Shape:
        """In a domain that is extruded, a plane shape stands for its prism, whose ends lie beyond the domain's."""
        frame = self.lowering.scope.known_frame
        if frame is None or len(frame.space) != 3:
            return plane
        pair = cuts.coordinates_of(self.lowering, 2)
        if not (isinstance(frame.domain.shape, Extrusion) or cuts.names_a_plane(self.lowering)):
            return plane
        axis = next(axis for axis, x in enumerate(frame.space) if x not in pair)
        low, high = frame.bounds[axis]
        ends = [2 * low - high, 2 * high - low]
        if frame.chart and frame.stretched(frame.space[axis]):
            ends = [frame.chart.position(frame.space[axis], rational(end)) for end in ends]
        return sized.product(plane, Box((ends[0],), (ends[1],)), interval_first=axis == 0)

    def _shape(self, node: tree.Expression, needed: int | None) -> Shape:
        lowering, names = self.lowering, self.lowering.scope.names
        match node:
            case tree.Interval() | tree.Vector((_, _)):
                return Box(*zip(sized_interval(lowering, node), strict=True))
            case tree.Power(tree.Interval() | tree.Vector() as side, exponent):
                (low, high), count = sized_interval(lowering, side), lowering.integer(exponent)
                if not 1 <= count <= MAX_DIMENSION:
                    raise error(f"a shape has 1 to {MAX_DIMENSION} dimensions", exponent.span, "change the exponent")
                return Box((low,) * count, (high,) * count)
            case tree.Name(text) if text in names.of_kind("shape"):
                return lowering.meaning(node)
            case tree.Name(text) if text not in names.declared:
                hint = suggest(text, names.of_kind("shape")) or f"declare it with `shape {text} = ...`"
                raise error(f"`{text}` is not defined", node.span, hint)
            case tree.Call(tree.Name(text)) if text in FORMS:
                with located(node.span), np.errstate(all="ignore"):  # a size out of range is refused below
                    return FORMS[text](self, node)
            case tree.Chain(parts, operators) if set(operators) <= {"|", "&", "-"}:
                return self._chain(parts, operators, needed)
            case tree.Restricted(body, None, condition) if condition:
                return self._cut(self._operand(body), condition)
            case tree.Call(tree.Name(text)):
                raise error(f"`{text}` is not a shape", node.span, suggest(text, FORMS) or _SHAPE_HINT)
            case tree.String(text):
                raise error("text is not a shape", node.span, f'to read a file, write `geometry("{text}")`')
        raise error(f"{quoted(node)} is not a shape", node.span, _SHAPE_HINT)

    def _chain(self, parts: Sequence[tree.Expression], operators: Sequence[str], needed: int | None) -> Shape:
        """Runs of one operator stay flat, so that a plate with a thousand holes is not a thousand levels deep."""
        shape = self.lowered(parts[0], needed)
        for operator, run in itertools.groupby(zip(operators, parts[1:], strict=True), key=lambda pair: pair[0]):
            size = dimension(shape)
            others = [self.lowered(part, size) for _, part in run]
            if operator != "-":
                shape = _joined(Union if operator == "|" else Intersection, [shape, *others])
            elif isinstance(shape, Difference):
                shape = Difference(shape.kept, _joined(Union, [shape.removed, *others]))
            else:
                shape = Difference(shape, _joined(Union, others))
        return shape

    def _operand(self, node: tree.Expression, needed: int | None = None) -> Shape:
        """A shape that another is made from. Its own faults would not show once it is turned or mirrored."""
        shape = self.lowered(node, needed)
        _require_few(shape, node)
        if not varies(shape) and (fault := next(filter(None, map(part_fault, primitives(shape))), None)):
            raise error(fault, node.span, _FAULT_HINT)
        return shape

    def _cut(self, shape: Shape, node: tree.Expression) -> Shape:
        size = dimension(shape)
        space = cuts.coordinates_of(self.lowering, size, first=self.extruding)
        if len(space) < size:
            message = f"this shape has dimension {size}, and the domain has too few coordinates to cut it"
            raise error(message, node.span, "a shape has one dimension for each space coordinate")
        condition = cuts.lower_condition(self.lowering, node, space, lambda inner: self._operand(inner, size))
        return cuts.cut_shape(shape, condition, node)

    def _point(self, node: tree.Expression, size: int | None = None) -> tuple[Any, ...]:
        if (plain := _plain_point(node)) and len(plain) == size:
            return plain
        value = self.lowering.real(node)
        if value.ndim > 1 or value.size > MAX_DIMENSION or size not in (None, value.size):
            message = f"{quoted(node)} is not a point" + (f" with {size} coordinates" if size else "")
            raise error(message, node.span, f"write a point as `{(0, 1, 2) if size == 3 else (0, 1)}`")
        return tuple(_lengths(self.lowering, node, value))

    def _radius(self, node: tree.Expression) -> Any:
        if not isinstance(radius := _length(self.lowering, node), sympy.Expr) and radius <= 0:
            raise error(f"the shape is empty: this radius is {radius:g}", node.span, "a radius must be positive")
        return radius

    def box(self, call: tree.Call) -> Shape:
        first, second = self.lowering.arguments(call, 2, usage="box((x0, y0), (x1, y1))")
        lower = self._point(first)
        return Box(lower, self._point(second, len(lower)))

    def disk(self, call: tree.Call) -> Shape:
        centre, size = self.lowering.arguments(call, 2, usage="disk((cx, cy), r)")
        return Ball(self._point(centre, 2), _length(self.lowering, size))

    def ball(self, call: tree.Call) -> Shape:
        centre, size = self.lowering.arguments(call, 2, usage="ball((cx, cy), r)")
        return Ball(self._point(centre), _length(self.lowering, size))

    def polygon(self, call: tree.Call) -> Shape:
        match call.arguments:
            case (tree.String() as path,):
                corners = read_outline(self.lowering.scope, path)
            case (_, _, _, *_):
                corners = [self._point(corner, 2) for corner in call.arguments]
            case _:
                hint = 'write `polygon((0, 0), (1, 0), (0, 1))`, or `polygon("outline.csv")`'
                raise Fault("a polygon needs 3 or more corners", hint)
        return Polygon(tuple(corners[:-1] if corners[0] == corners[-1] and len(corners) > 3 else corners))

    def ellipse(self, call: tree.Call) -> Shape:
        centre, *radii = self.lowering.arguments(call, 3, usage="ellipse((cx, cy), a, b)")
        return sized.stretched(Ball((0.0, 0.0), 1.0), list(map(self._radius, radii)), self._point(centre, 2))

    def cylinder(self, call: tree.Call) -> Shape:
        start, end, radius = self.lowering.arguments(call, 3, usage="cylinder((x0, y0, z0), (x1, y1, z1), r)")
        return sized.cylinder(self._point(start, 3), self._point(end, 3), self._radius(radius))

    def extrude(self, call: tree.Call) -> Shape:
        base, low, high = self.lowering.arguments(call, 3, usage="extrude(SHAPE, z0, z1)")
        plane = replace(self, extruding=True)._operand(base, 2)
        bottom, top = sized_interval(self.lowering, tree.Interval(low, high, span=call.span))
        return sized.product(plane, Box((bottom,), (top,)))

    def geometry(self, call: tree.Call) -> Shape:
        usage = 'geometry("part.step")` or `geometry("model.msh", "steel")'
        texts = [one for one in self.lowering.arguments(call, 1, 2, usage=usage) if isinstance(one, tree.String)]
        if len(texts) < len(call.arguments):
            raise Fault("the names of a file and of its body stand in quotes", f"write `{usage}`")
        return read_body(self.lowering.scope, *texts)

    def translate(self, call: tree.Call) -> Shape:
        inner, shift = self.lowering.arguments(call, 2, usage="translate(SHAPE, (dx, dy))")
        size = dimension(shape := self._operand(inner))
        return sized.stretched(shape, [1.0] * size, self._point(shift, size))

    def scale(self, call: tree.Call) -> Shape:
        inner, node = self.lowering.arguments(call, 2, usage="scale(SHAPE, f)")
        size, value = dimension(shape := self._operand(inner)), self.lowering.real(node)
        if value.shape not in ((), (size,)):
            raise error(f"{quoted(node)} is not a factor", node.span, f"give one number, or {size}: one for each axis")
        if 0 in (factors := _lengths(self.lowering, node, value)):
            raise error("a shape cannot be scaled by 0", node.span, "nothing would be left of it; change the factor")
        return sized.stretched(shape, factors * (size // len(factors)), [0.0] * size)

    def rotate(self, call: tree.Call) -> Shape:
        usage = "rotate(SHAPE, angle)` in the plane, or `rotate(SHAPE, angle, (0, 0, 1))"
        inner, angle, *about = self.lowering.arguments(call, 2, 3, usage=usage)
        size = dimension(shape := self._operand(inner))
        if size not in (2, 3):
            raise Fault(f"a shape of dimension {size} cannot be turned", "`rotate` needs 2 or 3 dimensions")
        if about and size == 2:
            raise error("a plane shape turns about the origin, with no axis", about[0].span, "remove the axis")
        axis = self.lowering.numbers(about[0]) if about else [0.0, 0.0, 1.0]
        if len(axis) != 3 or not any(axis):
            message = f"{quoted(about[0])} is not the direction of an axis"
            raise error(message, about[0].span, "give 3 numbers that are not all 0, such as `(0, 0, 1)`")
        direction = np.divide(axis, max(map(abs, axis))).tolist()
        return sized.turned(shape, rotation(self.lowering.number(angle), direction)[:size, :size])


FORMS: dict[str, Callable[[_Shapes, tree.Call], Shape]] = {
    form.__name__: form
    for form in (
        *(_Shapes.box, _Shapes.disk, _Shapes.ball, _Shapes.polygon, _Shapes.ellipse, _Shapes.cylinder),
        *(_Shapes.extrude, _Shapes.geometry, _Shapes.translate, _Shapes.scale, _Shapes.rotate),
    )
}


def _joined(kind: type[Union | Intersection], parts: Sequence[Shape]) -> Shape:
    first, *others = parts
    return kind((*first.parts, *others) if isinstance(first, kind) else (first, *others)) if others else first


def _plain_point(node: tree.Expression) -> tuple[float, ...]:
    """A point of plain numbers, read without SymPy since an outline may have very many. Any other gives nothing."""
    found = []
    for item in node.items if isinstance(node, tree.Vector) else ():
        number = item.operand if isinstance(item, tree.Negate) else item
        if not isinstance(number, tree.Number) or number.is_imaginary:
            return ()
        if not (number.text == "0" or 1e-100 < float(number.text) < 1e100):
            return ()
        found.append(float(number.text) if number is item else 0.0 - float(number.text))
    return tuple(found)


def is_straight(domain: Domain, axis: int) -> bool:
    """Whether every line along a space axis that meets the domain runs through it from end to end."""
    lower, upper = domain.lower[axis], domain.upper[axis]

    def straight(shape: Shape, axis: int, lower: float, upper: float) -> bool:
        match shape:
            case Box():
                slack = SLACK * (upper - lower)
                return shape.lower[axis] <= lower + slack and upper - slack <= shape.upper[axis]
            case Extrusion(base, box):
                first = dimension(base)
                return straight(base, axis, lower, upper) if axis < first else straight(box, axis - first, lower, upper)
            case Mapped(own, matrix, shift) if np.count_nonzero(along := np.linalg.inv(matrix)[:, axis]) == 1:
                inner = int(abs(along).argmax())
                ends = sorted((end - shift[axis]) * along[inner] for end in (lower, upper))
                return np.count_nonzero(matrix[axis]) == 1 and straight(own, inner, *ends)
        parts = operands(shape)
        return bool(parts) and all(straight(part, axis, lower, upper) for part in parts)

    return domain.shape is not None and straight(domain.shape, axis, lower, upper)


def has_faces(domain: Domain, axis: int) -> bool:
    """Whether the domain ends in flat faces of one size at both ends of a space axis."""
    faces = [Slice(axis, float(end[axis])) for end in (domain.lower, domain.upper)]
    flat = all(domain.dimension(face) == domain.dimension(Whole()) - 1 for face in faces)
    return flat and math.isclose(*map(domain.measure, faces), rel_tol=1e-3)


def faces_match(domain: Domain, axis: int) -> bool:
    """Whether the point across from each point of the first face lies in the last one."""
    if isinstance(domain.shape, Box):
        return True
    at = domain.sample(Slice(axis, float(domain.lower[axis])), FACE_POINTS, np.random.default_rng(0)).at.copy()
    at[:, axis] = domain.upper[axis]
    return bool(domain.contains(Whole(), at).mean() > 0.99)
