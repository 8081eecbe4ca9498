"""Derivatives and values elsewhere, with the checks that keep them sound and small."""

import functools
from collections.abc import Callable, Mapping, Sequence

import sympy
from sympy.core.function import AppliedUndef

from pinnc.components import whole_name
from pinnc.geometry import Box, Mesh, Polygon, Shape, Slice
from pinnc.geometry.shapes import leaves
from pinnc.model.constants import Constants
from pinnc.model.faults import Fault
from pinnc.model.limits import MAX_NODES, MAX_ORDER, too_large
from pinnc.model.lines import End, Far
from pinnc.model.nodes import Delta, Flux, Over, Pair, at, differentiate, is_normal, normal, switches, walk
from pinnc.model.pairs import paired, parts, partwise
from pinnc.model.pole import limit_on_pole
from pinnc.model.scope import Scope
from pinnc.model.tensors import Tensor, build, described, each, tensor


def holds_function(scope: Scope, expression: sympy.Basic) -> bool:
    return any(isinstance(node, AppliedUndef) and node not in scope.abbreviations for node in walk(expression))


def holds_unknown(scope: Scope, expression: sympy.Basic) -> bool:
    """Whether it holds an unknown function, law or number."""
    numbers = scope.names.of_kind("unknown", "law")
    return holds_function(scope, expression) or any(
        whole_name(symbol.name) in numbers for symbol in expression.free_symbols
    )


def holds_normal(expression: sympy.Basic) -> bool:
    return any(map(is_normal, walk(expression, closed=(Over,))))


def raise_order(scope: Scope, value: Tensor, along: Sequence[sympy.Symbol], order: int) -> None:
    """Checks a derivative of this order along some of these coordinates, before it is taken."""
    scope.order += order
    if scope.order > MAX_ORDER:
        raise Fault(f"a derivative may have at most order {MAX_ORDER}", "name a lower derivative as a field of its own")
    whole = sympy.Tuple(*value.flat)
    if whole.free_symbols.isdisjoint(along) and holds_function(scope, whole):
        lacking, has = (", ".join(f"`{name}`" for name in names) for names in (along, scope.frame.free(whole)))
        hint = f"it is a function of {has} alone; see its declaration" if has else "it has no free coordinate"
        raise Fault(f"this does not depend on {lacking}, so it has no such derivative", hint)


def _is_flat(shape: Shape) -> bool:
    """The facets of a file may stand for a curved wall, whose curvature they would drop."""
    return all(isinstance(part, Box | Polygon) for part in leaves(shape))


def _curved_normal(where: str) -> Fault:
    message = f"a derivative of `normal` or `dn` is not supported {where}"
    return Fault(message, "differentiate first, as in `dot(dot(hess(u), normal), normal)`, or write the normal out")


def check_flat(scope: Scope, value: Tensor) -> None:
    """The normal counts as constant, which is right along itself and on a flat face."""
    if (shape := scope.frame.domain.shape) and any(map(holds_normal, value.flat)):
        scope.differentiates_normal = True
        if not _is_flat(shape):
            faceted = any(isinstance(part, Mesh) for part in leaves(shape))
            raise _curved_normal("on a shape from a file" if faceted else "on a domain with curved sides")
        if scope.has_curved_interface:
            raise _curved_normal("in a problem with a curved interface")


def check_interface(scope: Scope, *sides: Shape) -> None:
    """Its normal must be as plain as the other formulas take it to be. Either of the shapes has it as a wall."""
    scope.has_curved_interface |= not any(map(_is_flat, sides))
    if scope.has_curved_interface and scope.differentiates_normal:
        raise _curved_normal("in a problem with a curved interface")
    if (change := scope.frame.change) and not any(map(change.maps_normals_of, sides)):
        hint = "give the domain one size for all axes, or lay the interface along the axes"
        raise Fault("a slanted or curved interface cannot be stretched along only some axes of a box", hint)


def partial(scope: Scope, expression: sympy.Expr, along: sympy.Symbol) -> sympy.Expr:
    """One derivative. If the expression may jump that way, it is left standing over a `Flux`."""
    if scope.has_pairs and isinstance(pair := paired(expression), Pair):
        return partwise(lambda part: partial(scope, part, along), pair)
    written = scope.written_out(expression)
    if scope.constants.facts(written).nodes > MAX_NODES:
        raise too_large()
    if any(isinstance(node, Delta) and node.coordinate == along for node in walk(written)):
        raise Fault("the derivative of a `delta` is not supported", "state the jump with conditions on the slice")
    if isinstance(expression, sympy.Derivative) and isinstance(expression.expr, Flux):
        return differentiate(expression, along)
    if any(along in switch.free_symbols for switch in switches(written)):
        return sympy.Derivative(Flux(expression), along)
    if scope.constants.facts(differentiate(written, along)).nodes > MAX_NODES:
        raise too_large()
    return differentiate(expression, along)


def derivative(scope: Scope, value: Tensor, along: Sequence[sympy.Symbol]) -> Tensor:
    """`u_xxt`, where `along` is `x`, `x`, `t`."""
    if not set(along).isdisjoint(scope.frame.space):
        check_flat(scope, value)
    for coordinate in dict.fromkeys(along):
        raise_order(scope, value, [coordinate], along.count(coordinate))
    return each(lambda entry: functools.reduce(functools.partial(partial, scope), along, entry), value)


def as_vector(scope: Scope, value: Tensor) -> Tensor:
    """Where the radius is all of space, a scalar that is known may stand for a radial vector."""
    radial = scope.frame.basis and len(scope.frame.space) == 1
    return value.reshape(1) if radial and not value.ndim and not holds_function(scope, value.item()) else value


def note_odd(scope: Scope, value: Tensor, around: bool = False) -> None:
    """Notes the function that is a vector's radial component, or a scalar that points `around` the axis."""
    if (basis := scope.frame.basis) and value.shape == (() if around else (len(basis.space),)):
        scope.odd.update(parts(value if around else value[basis.radial, ...]))


def _grad(scope: Scope, value: Tensor) -> Tensor:
    if basis := scope.frame.basis:
        return basis.grad(value, functools.partial(partial, scope))
    space = scope.frame.space
    return build((*value.shape, len(space)), lambda *i: partial(scope, value[i[:-1]], space[i[-1]]))


def _div(scope: Scope, value: Tensor) -> Tensor:
    if basis := scope.frame.basis:
        return basis.div(as_vector(scope, value), functools.partial(partial, scope))
    space = scope.frame.space
    if len(space) == 1:
        return _grad(scope, value)
    if value.shape[-1:] != (len(space),):
        hint = f"it needs a vector of {len(space)} components, or a matrix of such rows"
        raise Fault(f"`div` cannot take {described(value.shape)}", hint)
    return build(value.shape[:-1], lambda *i: sympy.Add(*map(functools.partial(partial, scope), value[i], space)))


def _lap(scope: Scope, value: Tensor) -> Tensor:
    if scope.frame.basis:
        return _div(scope, _grad(scope, value))
    space = scope.frame.space
    return each(lambda entry: sympy.Add(*(partial(scope, partial(scope, entry, x), x) for x in space)), value)


def _curl(scope: Scope, value: Tensor) -> Tensor:
    kind = (len(scope.frame.space), value.shape)
    if kind not in ((2, ()), (2, (2,)), (3, (3,))):
        hint = "it needs a vector of 3 in three dimensions, or a scalar or a vector of 2 in two"
        raise Fault(f"`curl` cannot take {described(value.shape)} in {kind[0]}-dimensional space", hint)
    if basis := scope.frame.basis:
        return basis.curl(value, functools.partial(partial, scope))
    slope = _grad(scope, value)
    if kind[0] == 3:
        return build((3,), lambda i: slope[i - 1, i - 2] - slope[i - 2, i - 1])
    return tensor(slope[1, 0] - slope[0, 1] if value.ndim else [slope[1], -slope[0]])


def _dn(scope: Scope, value: Tensor) -> Tensor:
    space = list(enumerate(scope.frame.space))
    return each(lambda entry: sympy.Add(*(normal(axis) * partial(scope, entry, x) for axis, x in space)), value)


# Each operator over space, with its order.
OPERATORS: dict[str, tuple[int, Callable[[Scope, Tensor], Tensor]]] = {
    "grad": (1, _grad),
    "div": (1, _div),
    "curl": (1, _curl),
    "dn": (1, _dn),
    "lap": (2, _lap),
    "hess": (2, lambda scope, value: _grad(scope, _grad(scope, value))),
}


def elsewhere(scope: Scope, expression: sympy.Expr, place: Mapping[sympy.Symbol, sympy.Expr]) -> sympy.Expr:
    """The value with some coordinates replaced. On a face, the normal is that face's."""
    for x, value in place.items():
        if value.is_infinite and (change := scope.frame.change):
            end = End(x, int(sympy.sign(value)))
            limit = Far(change.ends.facing(expression, end), change.ends.face(end), [x])
            return elsewhere(scope, limit, {other: place[other] for other in place if other != x})
    if isinstance(expression, Pair):
        return partwise(lambda part: elsewhere(scope, part, place), expression)
    fixed = {name: value for name, value in place.items() if scope.constants.exact(value) is not None}
    if (basis := scope.frame.basis) and basis.radius in fixed and scope.constants.exact(fixed[basis.radius]) == 0:
        expression = limit_on_pole(scope, expression)
    if fixed:
        Constants(scope.constants.values | fixed).facts(scope.written_out(expression))
    space, domain, bounds = scope.frame.space, scope.frame.domain, scope.frame.bounds
    if not place.keys().isdisjoint(space) and holds_normal(expression):
        moved = [(i, scope.constants.number(scope.frame.fixed(x, place[x]))) for i, x in enumerate(space) if x in place]
        faces = [(axis, to) for axis, to in moved if to in bounds[axis] and domain.on_boundary(Slice(axis, to))]
        if len(faces) != 1:
            raise Fault("this place is not on one face, so it has no `normal`", "write the derivative out, as in `u_x`")
        axis, side = faces[0]
        outward = 1 if side == bounds[axis][1] else -1
        place = {**place, **{normal(other): sympy.Integer(outward * (other == axis)) for other in range(len(space))}}
    return at(expression, place)
