"""The functions of the language whose arguments are not plain values: cases, sums, integrals, tables and the like."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from dataclasses import replace

import sympy

from pinnc.components import stem
from pinnc.diagnostics import error
from pinnc.geometry import Whole
from pinnc.model import bodies, calculus, data, regions, shapes
from pinnc.model.constants import product, shortened
from pinnc.model.extents import varies
from pinnc.model.extremes import extreme
from pinnc.model.faults import Fault, quoted
from pinnc.model.inside import inside
from pinnc.model.limits import MAX_ORDER, MAX_TERMS, too_many_terms
from pinnc.model.names import named_argument
from pinnc.model.nodes import Abs, Along, Clip, Delta, Maximum, Minimum, Over, Table, differentiate
from pinnc.model.operands import Operands
from pinnc.model.scope import Binding
from pinnc.model.tensors import Tensor, common_shape, each, tensor
from pinnc.syntax import tree


def fresh_variable(lowering: Operands, name: str) -> sympy.Symbol:
    """A symbol that nothing within reach uses already."""
    values = sympy.Tuple(*(entry for binding in lowering.local.values() for entry in binding.value.flat))
    taken = {symbol.name for symbol in values.atoms(sympy.Symbol)}
    while name in taken or name in lowering.scope.names.declared:
        name += "0"
    return sympy.Symbol(name, real=True)


def _variable(call: tree.Call) -> str:
    if not isinstance(name := call.arguments[1], tree.Name):
        raise error(f"{quoted(name)} is not a name", name.span, "the second argument names the variable, such as `k`")
    return name.text


def _with(lowering: Operands, name: str, value: sympy.Expr, repeats: int = 1) -> Operands:
    local = {**lowering.local, name: Binding(tensor(value))}
    return replace(lowering, local=local, repeats=lowering.repeats * repeats)


def _cases(lowering: Operands, call: tree.Call) -> Tensor:
    test, *branches = lowering.arguments(call, 3, usage="if(CONDITION, a, b)")
    condition = lowering.condition(test)
    if condition in (sympy.true, sympy.false):  # the other branch may divide by zero, or index out of range
        return lowering.value(branches[0] if condition else branches[1])
    met, unmet = lowering.fitted(branches, "the two cases")
    return each(lambda a, b: sympy.Piecewise((a, condition), (b, True)), met, unmet)


def _terms(lowering: Operands, call: tree.Call) -> list[Tensor]:
    usage = f"{quoted(call.function)[1:-1]}(EXPR, k, 1, 5)"
    body, _, *ends = lowering.arguments(call, 4, usage=usage)
    name, (first, last) = _variable(call), map(lowering.integer, ends)
    count = last - first + 1
    if count * lowering.repeats > MAX_TERMS:
        raise too_many_terms()
    return [_with(lowering, name, sympy.Integer(index), count).value(body) for index in range(first, last + 1)]


def _sum(lowering: Operands, call: tree.Call) -> Tensor:
    terms = _terms(lowering, call) or [tensor(sympy.S.Zero)]
    common_shape("the terms of this sum", terms)

    def total(*row: sympy.Expr) -> sympy.Expr:
        numbers = functools.reduce(
            lambda a, b: shortened(a + b), (term for term in row if term.is_Rational), sympy.S.Zero
        )
        return shortened(sympy.Add(numbers, *(term for term in row if not term.is_Rational)))

    return each(total, *terms)


def _prod(lowering: Operands, call: tree.Call) -> Tensor:
    factors = _terms(lowering, call)
    if any(factor.ndim for factor in factors):
        raise Fault("the factors of `prod` must be scalars", "take a component such as `v[1]`")
    return tensor(product(factor.item() for factor in factors))


def _integral(lowering: Operands, call: tree.Call) -> Tensor:
    frame = lowering.scope.frame
    body, *rest = lowering.arguments(call, 1, 2, 4, usage="int(EXPR)`, `int(EXPR, x)` or `int(EXPR, s, a, b)")
    if not rest:
        whole = body if isinstance(body, tree.Restricted) else tree.Restricted(body, None, None)
        region, value = regions.placed(lowering, whole.region, whole.condition), lowering.value(whole.body)
        region = bodies.confined(lowering.scope, sympy.Tuple(*value.flat), region)
        regions.check_normal(frame, value, region, body.span)
        if frame.basis and frame.domain.on_pole(region):
            hint = f"take the value there, as in `u({frame.basis.radius} = 0)`"
            raise error("the axis has no extent around it, so this integral would be 0", body.span, hint)
        return each(lambda entry: Over(frame.girth * entry, region, frame.space_time), value)
    if len(rest) == 1:
        variables = lowering.coordinates(rest[0], "name a coordinate, or give limits as in `int(EXPR, s, 0, 1)`")
        return _over_coordinates(lowering, lowering.value(body), list(dict.fromkeys(variables.flat)))
    name, (lower, upper) = (
        _variable(call),
        map(lowering.bound if frame.chart and frame.chart.lines else lowering.scalar, rest[1:]),
    )
    variable = sympy.Symbol(name, real=True)
    if variable not in frame.coordinates or name in lowering.local:
        variable = fresh_variable(lowering, name)
    return each(lambda entry: Along(entry, variable, lower, upper), _with(lowering, name, variable).value(body))


def _over_coordinates(lowering: Operands, value: Tensor, variables: list[sympy.Symbol]) -> Tensor:
    frame = lowering.scope.frame
    if frame.basis and frame.basis.radius in variables:
        value = each(lambda entry: frame.girth * entry, value)
    if set(variables) == set(frame.space_time):
        region = bodies.confined(lowering.scope, sympy.Tuple(*value.flat), Whole())
        return each(lambda entry: Over(entry, region, frame.space_time), value)
    whole = sympy.Tuple(*value.flat)
    extents = {x: bodies.extent(lowering.scope, whole, frame.coordinates.index(x)) for x in variables}
    for variable in (
        sorted(variables, key=frame.coordinates.index) if frame.chart else variables
    ):  # limits hold later ones
        axis = frame.coordinates.index(variable)
        if variable in frame.space and not shapes.is_straight(frame.domain, axis):
            message = f"an integral over `{variable}` alone needs a domain whose extent in `{variable}` does not vary"
            raise Fault(message, f"give the limits, as in `int(EXPR, {variable}, a, b)`")
        lower, upper = map(shapes.rational, extents[variable])
        if frame.chart:
            lower, upper = (frame.chart.position(variable, end) for end in (lower, upper))
        value = each(functools.partial(Along, variable=variable, lower=lower, upper=upper), value)
    return value


def _diff(lowering: Operands, call: tree.Call) -> Tensor:
    body, name, *rest = lowering.arguments(call, 2, 3, usage="diff(EXPR, x)` or `diff(EXPR, x, 4)")
    order, variable = lowering.integer(rest[0]) if rest else 1, lowering.scalar(name, "name one, such as `x[1]`")
    if not variable.is_Symbol or not (variable in lowering.scope.frame.coordinates or _is_dummy(lowering, variable)):
        raise error(f"{quoted(name)} is not a coordinate", name.span, "`diff` differentiates along a coordinate")
    if order < 0:
        raise error("the order of a derivative cannot be negative", rest[0].span, "for an integral, use `int`")
    return calculus.derivative(lowering.scope, lowering.value(body), [variable] * min(order, MAX_ORDER + 1))


def _is_dummy(lowering: Operands, symbol: sympy.Symbol) -> bool:
    name = stem(symbol.name)
    return name not in lowering.scope.names.declared and name != "normal"


def _delta(lowering: Operands, call: tree.Call) -> Tensor:
    scope = lowering.scope
    argument = scope.written_out(lowering.scalar(lowering.arguments(call, 1, usage="delta(x - a)")[0]))
    frame = scope.frame
    free = frame.free(argument)
    if frame.stretched(*free[:1]):  # the others may be those of its size
        free = free[:1]
    if len(free) == 1 and free[0] in frame.space_time:
        slope, offset = differentiate(argument, free[0]), argument.xreplace({free[0]: sympy.S.Zero})
        if argument.is_polynomial(free[0]) and scope.constants.number(slope):
            position = scope.constants.number(frame.fixed(free[0], -offset / slope))
            lower, upper = frame.bounds[axis := frame.coordinates.index(free[0])]
            timed = free[0] not in frame.space
            if position is not None and not (lower < position < upper or (timed and position == lower)):
                message = (
                    f"this `delta` sits at {free[0]} = {frame.spelled(axis, position)}, which is not inside the domain"
                )
                hint = "move it inside; a load on the boundary is a condition on the flux"
                raise Fault(message, "leave it out, or widen the interval of time past it" if timed else hint)
            if position is not None:
                return tensor(Delta(free[0], -offset / slope) / Abs(slope))
            if frame.stretched(*free):
                raise regions.drifting(frame, free[0], "this `delta`")
    raise Fault("a `delta` must sit at a constant value of one coordinate", "write `delta(x - a)`, with `a` a constant")


def _table(lowering: Operands, call: tree.Call) -> Tensor:
    usage = 'table("file.csv", "column")'
    plain = replace(call, arguments=tuple(itertools.takewhile(lambda node: not named_argument(node), call.arguments)))
    texts = [node for node in lowering.arguments(plain, 1, 2, usage=usage) if isinstance(node, tree.String)]
    if len(texts) != len(plain.arguments):
        hint = f"write `{usage}`, or `{usage[:-1]}, Temp = T)` to read it at a value"
        raise Fault("the arguments of `table` are text in quotes", hint)
    values: dict[str, sympy.Expr] = {}
    for node in call.arguments[len(texts) :]:
        column, value = named_argument(node) or (node, node)
        if value is node or not isinstance(column, tree.Name):
            raise error("this does not name a column", node.span, "write the column and its value, as in `Temp = T`")
        if column.text in values:
            raise error(f"`{column.text}` is given twice", column.span, "give each column one value")
        values[column.text] = lowering.scalar(value)
    grid = data.read_grid(lowering.scope, texts[0], next(iter(texts[1:]), None), tuple(values))
    return tensor(Table(grid, *(values.get(name, sympy.Symbol(name, real=True)) for name in grid.coordinates)))


def _inside(lowering: Operands, call: tree.Call) -> Tensor:
    space = lowering.space("inside")
    (node,), frame = lowering.arguments(call, 1, usage="inside(SHAPE)"), lowering.scope.frame
    if varies(shape := shapes.lower_shape(lowering, node, len(space))):
        shape, space = shapes.in_fixed_domain(shape, node, space, frame.chart), tuple(map(frame.fixed, space))
    return tensor(inside(shape, space))


def _extreme(kind: type[sympy.Function], lowering: Operands, call: tree.Call) -> Tensor:
    if not call.arguments:
        raise Fault(f"{quoted(call.function)} needs an argument", "give one for a region, or more to compare them")
    if len(call.arguments) == 1:
        return tensor(extreme(lowering, call.arguments[0], 1 if kind is Maximum else -1))
    values = [lowering.bound(argument) for argument in call.arguments]
    while len(values) > 1:  # in pairs, to keep the expression shallow
        values = [functools.reduce(kind, values[i : i + 2]) for i in range(0, len(values), 2)]
    return tensor(values[0])


def _clip(lowering: Operands, call: tree.Call) -> Tensor:
    value, *ends = lowering.arguments(call, 3, usage="clip(z, lo, hi)")
    return tensor(Clip(lowering.scalar(value), *shapes.ordered_bounds(lowering, *ends)))


FORMS: dict[str, Callable[[Operands, tree.Call], Tensor]] = {
    "if": _cases,
    "sum": _sum,
    "prod": _prod,
    "int": _integral,
    "diff": _diff,
    "delta": _delta,
    "table": _table,
    "inside": _inside,
    "min": functools.partial(_extreme, Minimum),
    "max": functools.partial(_extreme, Maximum),
    "clip": _clip,
}
