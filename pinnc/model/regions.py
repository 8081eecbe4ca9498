"""Lowers the `on` and `where` clauses of equations, integrals and controls."""

from __future__ import annotations

from collections.abc import Iterator

import sympy

from pinnc.diagnostics import SourceSpan, error, suggest
from pinnc.geometry import Both, Boundary, Domain, Either, Except, Interface, Region, Shape, Slice, Where, Whole
from pinnc.geometry.faults import condition_fault
from pinnc.geometry.transforms import within
from pinnc.model import bodies
from pinnc.model.calculus import check_interface, holds_normal
from pinnc.model.faults import Fault, located, quoted
from pinnc.model.formulas import to_formula
from pinnc.model.names import named_argument
from pinnc.model.operands import Operands
from pinnc.model.scope import CoordinateFrame, Scope
from pinnc.model.shapes import in_fixed_domain, lower_shape
from pinnc.model.stairs import stepped
from pinnc.model.tensors import Tensor
from pinnc.syntax import tree, unparse

_REGION_HINT = "write `boundary`, `interface(A, B)` or a slice such as `x = 0`, joined by `and`, `or` or `except`"


def placed(lowering: Operands, on: tree.Expression | None, where: tree.Expression | None) -> Region:
    """The region of `on REGION where CONDITION`, which is not empty. Without either clause it is the interior."""
    region = Whole() if on is None else _region(lowering, on)
    if where is not None:
        region = _restricted(lowering, region, where)
    return _not_empty(lowering, region, last) if (last := where or on) else region


def parts_of(region: Region | None) -> Iterator[Region]:
    """The region and those that it is made from, except what it leaves out."""
    if region is not None:
        yield region
    match region:
        case Both(parts) | Either(parts):
            for part in parts:
                yield from parts_of(part)
        case Except(part, _) | Where(part, _):
            yield from parts_of(part)


def is_interior(region: Region | None) -> bool:
    """Whether a region has the full dimension of space and time."""
    return region is not None and not any(isinstance(part, Boundary | Interface | Slice) for part in parts_of(region))


def has_normal(domain: Domain, region: Region) -> bool:
    """Whether a region lies in the boundary and in the interfaces that it names."""
    named = [part for part in parts_of(region) if isinstance(part, Interface)]
    if not named:
        return domain.on_boundary(region)
    return bodies.lies_in(domain, region, Either((Boundary(), *named)))


def body(lowering: Operands, node: tree.Expression) -> Region:
    """The region of `field u on SHAPE`."""
    if not _is_shape(lowering, node):
        hint = "name a shape of the domain's dimension, as in `on box((0, 0), (1, 1))` or `on (SHAPE where x < 1)`"
        raise error(f"a field lives on a shape, and {quoted(node)} is none", node.span, hint)
    with located(node.span):
        return bodies.body(lowering.scope, _fixed_shape(lowering, node, "on"), _text(lowering, node))


def acting(lowering: Operands, on: tree.Expression | None, where: tree.Expression | None) -> Region:
    """The region of a control, which may be a shape too."""
    undefined = isinstance(on, tree.Name) and on.text not in lowering.scope.names.declared
    if on is None or undefined or not _is_shape(lowering, on):
        return placed(lowering, on, where)
    region = body(lowering, on)
    return _not_empty(lowering, _restricted(lowering, region, where), where) if where else region


def _is_shape(lowering: Operands, node: tree.Expression) -> bool:
    """Whether it is meant as one, rather than as a region."""
    match node:
        case tree.Name(text):
            return text not in ("boundary", *lowering.scope.names.of_kind("region", "let"))
        case tree.Call(tree.Name(text)):
            return text not in ("boundary", "interface", "inside")
        case tree.Restricted(part):
            return _is_shape(lowering, part)
    return not isinstance(node, tree.Compare | tree.And | tree.Or | tree.Not | tree.Except)


def check_normal(frame: CoordinateFrame, value: Tensor, region: Region | None, span: SourceSpan) -> None:
    if any(map(holds_normal, value.flat)) and (region is None or not has_normal(frame.domain, region)):
        if region is not None and frame.domain.on_pole(region):
            raise error("the axis is no boundary, so it has no `normal` or `dn`", span, "it needs no condition")
        message = "`normal` and `dn` exist only on the boundary, and this is taken in the interior"
        if region is not None and not is_interior(region):
            hint = "write the derivative out as in `u_x`; between two shapes, write `on interface(A, B)`"
            raise error(message, span, hint)
        raise error(message, span, "add a region such as `on boundary`, or write the derivative out as in `u_x`")


def drifting(frame: CoordinateFrame, coordinate: sympy.Symbol, what: str) -> Fault:
    axis = frame.coordinates.index(coordinate)
    middle = frame.spelled(axis, sum(frame.bounds[axis]) / 2 or frame.bounds[axis][1] / 2)
    hint = f"put it at an end or at a fixed share of the way, such as `{coordinate} = {middle}`"
    return Fault(f"{what} does not keep its place in the domain as the size changes", hint)


def _not_empty(lowering: Operands, region: Region, node: tree.Expression) -> Region:
    frame = lowering.scope.frame
    if not frame.domain.is_empty(region):
        return region
    hint = "no point of the domain meets it"
    if isinstance(region, Slice):
        lower, upper = (frame.spelled(region.axis, end) for end in frame.bounds[region.axis])
        hint = f"`{frame.coordinates[region.axis]}` runs from {lower} to {upper}"
    elif isinstance(region, Boundary) and not frame.space:
        hint = f"only space has a boundary; for an instant write `at {frame.coordinates[0]} = 0`"
    elif isinstance(region, Boundary):
        hint = (
            "no part of the domain's boundary lies on that shape's; inside the domain, write `interface(A, B)`"
            if region.shape
            else "periodic faces are no boundary"
        )
    raise error(f"the region {quoted(node)} is empty", node.span, hint)


def _is_condition(lowering: Operands, node: tree.Expression) -> bool:
    match node:
        case tree.And(operands) | tree.Or(operands):
            return all(_is_condition(lowering, operand) for operand in operands)
        case tree.Name(text):
            return text in lowering.scope.names.of_kind("let")
        case tree.Compare(_, operators):
            return "=" not in operators
    return isinstance(node, tree.Not) or (isinstance(node, tree.Call) and node.function == tree.Name("inside"))


def _region(lowering: Operands, node: tree.Expression) -> Region:
    names = lowering.scope.names
    if _is_condition(lowering, node):
        return _restricted(lowering, Whole(), node)
    match node:
        case tree.Name("boundary"):
            return Boundary(text="boundary")
        case tree.Call(tree.Name("boundary")):
            (shape,) = lowering.arguments(node, 1, usage="boundary(SHAPE)")
            if isinstance(shape, tree.String):
                return _named_boundary(lowering.scope, shape)
            return Boundary(_fixed_shape(lowering, shape, "boundary"), _text(lowering, node))
        case tree.Call(tree.Name("interface")):
            return _interface(lowering, node)
        case tree.Name(text) if text in names.of_kind("region"):
            return lowering.meaning(node)
        case tree.Name(text) if text in names.of_kind("shape"):
            hint = f"write `on boundary({text})` for its edge, or `where inside({text})` for its interior"
            raise error(f"`{text}` is a shape, where a region is needed", node.span, hint)
        case tree.Name(text) if text not in names.declared:
            hint = suggest(text, ["boundary", *names.of_kind("region")]) or f"declare it with `region {text} = ...`"
            raise error(f"`{text}` is not defined", node.span, hint)
        case tree.Compare() if sides := named_argument(node):
            return _slice(lowering, *sides)
        case tree.And(operands):
            parts = [placed(lowering, operand, None) for operand in operands if not _is_condition(lowering, operand)]
            parts.sort(key=lambda part: not any(isinstance(one, Interface) for one in parts_of(part)))  # for its normal
            region: Region = Both(tuple(parts)) if len(parts) > 1 else parts[0]
            for condition in (operand for operand in operands if _is_condition(lowering, operand)):
                region = _restricted(lowering, region, condition)
            return region
        case tree.Or(operands):
            region = _either(lowering, operands)
            if isinstance(region, Either) and len(set(map(lowering.scope.frame.domain.dimension, region.parts))) > 1:
                hint = "write one equation or integral for each part"
                raise error("the parts of this region differ in dimension", node.span, hint)
            return region
        case tree.Except((kept, *removed)):
            return Except(placed(lowering, kept, None), _either(lowering, tuple(removed)))
        case tree.Restricted(body, None, condition):
            return placed(lowering, body, condition)
        case tree.Call(tree.Name(text)) if close := suggest(text, ["boundary", "interface", "inside"]):
            raise error(f"{quoted(node)} is not a region", node.span, close)
    raise error(f"{quoted(node)} is not a region", node.span, _REGION_HINT)


def _fixed_shape(lowering: Operands, node: tree.Expression, user: str) -> Shape:
    space = lowering.space(user)
    return in_fixed_domain(lower_shape(lowering, node, len(space)), node, space, lowering.scope.frame.chart)


def _named_boundary(scope: Scope, name: tree.String) -> Region:
    domain = scope.frame.domain
    if name.text not in (known := domain.boundaries):
        listed = ", ".join(f'"{one}"' for one in list(known)[:12]) + ", ..." * (len(known) > 12)
        hint = f"the names are {listed}" if known else "only a `geometry` file names boundaries; give a shape"
        if close := suggest(name.text[:100], known):
            hint = f"{close} {hint}"
        elif any(len(file.bodies) > 1 for file in scope.geometries.values()):
            hint += "; a surface between two bodies is `interface(A, B)`"
        raise error(f"the domain has no boundary named {quoted(name)}", name.span, hint)
    if domain.dimension(known[name.text]) < domain.dimension(Whole()) - 1:
        hint = "if it runs inside, between two bodies, write `interface(A, B)` with their shapes"
        raise error(f"{quoted(name)} is no part of the domain's boundary", name.span, hint)
    return known[name.text]


def _interface(lowering: Operands, call: tree.Call) -> Region:
    nodes, domain = lowering.arguments(call, 2, usage="interface(A, B)"), lowering.scope.frame.domain
    first, second = (_fixed_shape(lowering, node, "interface") for node in nodes)
    both, full = " and ".join(map(quoted, nodes)), domain.dimension(Whole())
    if domain.dimension(Where(Where(Whole(), within(first)), within(second))) == full:
        raise error(f"{both} overlap, so they share no border", call.span, "take one from the other, as in `B - A`")
    region = Where(Interface(first), within(second), _text(lowering, call))
    if domain.dimension(region) < full - 1:
        hint = "they must touch along a surface inside the domain; check their places and sizes"
        raise error(f"{both} share no border", call.span, hint)
    with located(call.span):
        check_interface(lowering.scope, first, second)
    return region


def _text(lowering: Operands, node: tree.Expression) -> str:
    """The user's spelling, unless it may hold names that mean nothing outside a sum or a `let`."""
    return "" if lowering.local else unparse(node)


def _either(lowering: Operands, operands: tuple[tree.Expression, ...]) -> Region:
    parts = tuple(dict.fromkeys(placed(lowering, operand, None) for operand in operands))
    return Either(parts) if len(parts) > 1 else parts[0]


def _slice(lowering: Operands, left: tree.Expression, right: tree.Expression) -> Region:
    place = lowering.place(left, right, "a slice gives a coordinate a value, as in `x = 0`")
    parts, frame = [], lowering.scope.frame
    for coordinate, value in place.items():
        axis = frame.coordinates.index(coordinate)
        if (number := lowering.scope.constants.number(frame.fixed(coordinate, value))) is None:
            if frame.stretched(coordinate):
                fault = drifting(frame, coordinate, "this slice")
                raise error(fault.message, right.span, fault.hint)
            hint = "a slice gives a coordinate a constant value; for a slanted edge write `boundary where CONDITION`"
            raise error(f"{quoted(right)} is not a constant", right.span, hint)
        written = unparse(right) if len(place) == 1 and not lowering.local else None
        text = f"{coordinate} = {written or number}" if written or not frame.stretched(coordinate) else ""
        parts.append(Slice(axis, number, text))
    return Both(tuple(parts)) if len(parts) > 1 else parts[0]


def _restricted(lowering: Operands, region: Region, node: tree.Expression) -> Region:
    scope = lowering.scope
    condition = stepped(scope, scope.closed_form(scope.frame.mapped(lowering.condition(node))), not is_interior(region))
    if condition == sympy.true:
        return region
    try:
        if not condition.free_symbols <= set(scope.frame.coordinates):
            raise ValueError
        formula = to_formula(condition, scope.frame.coordinates)
    except ValueError:
        if moved := [x for x in scope.frame.free(condition) if scope.frame.stretched(x)]:
            fault = drifting(scope.frame, moved[0], "the edge of this region")
            raise error(fault.message, node.span, f"{fault.hint}; or write `if(CONDITION, a, b)`") from None
        hint = "use only coordinates and `param`s; for a condition on anything else write `if(CONDITION, a, b)`"
        raise error("a region's condition must be a formula in the coordinates", node.span, hint) from None
    if missed := condition_fault(scope.frame.domain, restricted := Where(region, formula, _text(lowering, node))):
        raise error(missed[0], node.span, "write `if(CONDITION, a, b)`, or give the region as a shape with `inside`")
    return restricted
