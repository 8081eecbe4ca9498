"""Functions that live on a part of the domain: whatever reads them holds only where they all live."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence

import sympy
from sympy.core.function import AppliedUndef

from pinnc.components import stem
from pinnc.formula import Formula
from pinnc.geometry import Box, Domain, Except, Interface, Region, Shape, Slice, Where, Whole
from pinnc.geometry.conditions import shapes_in
from pinnc.geometry.regions import parts_in
from pinnc.geometry.transforms import within
from pinnc.model.faults import Fault
from pinnc.model.formulas import to_formula
from pinnc.model.nodes import Along, At, Flux, Over, rebuilt, switches, walk
from pinnc.model.scope import Scope


def body(scope: Scope, shape: Shape, name: str) -> Region:
    """The region of the functions on a shape. Shapes that fill the same part of the domain share one record."""
    domain, region = scope.frame.domain, Where(Whole(), within(shape), f"inside({name})" if name else "")
    if domain.dimension(region) < domain.dimension(Whole()):
        raise Fault("this shape fills no part of the domain", "check its place and its size")
    for axis in (axis for axis in domain.periodic if axis < domain.space):
        ends = [Where(Slice(axis, end), region.condition) for end in scope.frame.bounds[axis]]
        sizes = (domain.measure(end) if domain.dimension(end) == domain.dimension(end.region) else 0 for end in ends)
        if not math.isclose(*sizes, rel_tol=1e-3):
            x = scope.frame.coordinates[axis]
            hint = f"shift the interval of `{x}`, so that both of its ends lie in one body"
            raise Fault(f"this shape ends at the seam of the periodic `{x}`", hint)
    known: list[Region] = [Whole(), *dict.fromkeys(scope.bodies.values())]
    return next((other for other in known if coincide(domain, region, other)), region)


def lies_in(domain: Domain, region: Region, other: Region) -> bool:
    """But for a part of lower dimension."""
    return other in (region, Whole()) or domain.dimension(Except(region, other)) < domain.dimension(region)


def coincide(domain: Domain, first: Region, second: Region) -> bool:
    return lies_in(domain, first, second) and lies_in(domain, second, first)


def confined(scope: Scope, expression: sympy.Basic, region: Region) -> Region:
    """The part of a region in which all the functions of an expression live. It has the region's dimension."""
    domain, kept = scope.frame.domain, region
    needed = unguarded(scope, expression, region)
    for home in needed:
        if not lies_in(domain, kept, home):
            kept = Where(kept, home.condition, home.text)
            if domain.dimension(kept) < domain.dimension(region):
                raise _apart(domain, region, needed)
    whole = (home for home in needed if domain.dimension(home) == domain.dimension(kept))
    return next((home for home in whole if lies_in(domain, home, kept)), kept)


def extent(scope: Scope, expression: sympy.Basic, axis: int) -> tuple[float, float]:
    """The part of an axis on which all the functions of an expression live."""
    (lower, upper), x = scope.frame.bounds[axis], scope.frame.coordinates[axis]
    for home, name in unguarded(scope, expression, Whole()).items() if x in scope.frame.space else ():
        if not isinstance(shape := shape_of(home), Box):
            hint = f"guard it, as in `int(if(inside(SHAPE), {name}, 0), {x})`"
            raise Fault(f"an integral over `{x}` alone needs a box, and `{name}` lives on another shape", hint)
        lower, upper = max(lower, shape.lower[axis]), min(upper, shape.upper[axis])
    confined(scope, expression, Whole())
    return lower, upper


def unguarded(scope: Scope, expression: sympy.Basic, region: Region) -> dict[Where, str]:
    """The bodies whose functions an expression reads on the spot, each with the name of one of them.

    A function under an `if` that keeps the region within its body does not count.
    """
    found: dict[Where, str] = {}
    for function, guard in _reads(scope, expression, sympy.true) if scope.bodies else ():
        home, domain = scope.bodies[function], scope.frame.domain
        if guard != sympy.true:
            beyond = Except(Where(region, to_formula(guard, scope.frame.coordinates)), home)
            if domain.dimension(beyond) < domain.dimension(region):
                continue
        found.setdefault(home, stem(function.name))
    return found


def _reads(scope: Scope, expression: sympy.Basic, guard: sympy.Basic) -> Iterator[tuple[sympy.Expr, sympy.Basic]]:
    """Each function on a body that is read at the point of space itself, with a condition that holds where it is."""
    space = set(scope.frame.space)
    for node in walk(as_cases(scope, expression), closed=(Over, Along, At, AppliedUndef, sympy.Piecewise)):
        match node:
            case AppliedUndef() if node in scope.bodies:
                yield node, guard
            case At():
                yield from _reads(scope, node.args[2], guard)
                yield from _reads(scope, node.body, guard) if space.isdisjoint(node.place) else ()
            case Along():
                yield from _reads(scope, sympy.Tuple(*node.args[node.variable in space :]), guard)
            case sympy.Piecewise() if node.has(*scope.bodies):
                left = guard
                for value, condition in node.args:
                    yield from _reads(scope, condition, _outside_of(scope, left, condition))
                    yield from _reads(scope, value, sympy.And(left, _implied(scope, condition)))
                    left = sympy.And(left, _implied(scope, sympy.Not(condition)))


def as_cases(scope: Scope, expression: sympy.Basic) -> sympy.Basic:
    """With `if(c, a*f, 0)` for each `if(c, a, 0)*f` that holds a function on a body, since both guard it."""

    @functools.cache
    def visit(node: sympy.Basic) -> sympy.Basic:
        if isinstance(node, sympy.Derivative) or not node.has(*scope.bodies):
            return node
        for index, factor in enumerate(node.args) if node.is_Mul else ():
            if isinstance(shown := scope.written_out(factor), sympy.Piecewise) and any(a == 0 for a, _ in shown.args):
                rest = sympy.Mul(*node.args[:index], *node.args[index + 1 :])
                return sympy.Piecewise(*((visit(value * rest), test) for value, test in shown.args))
        return rebuilt(node, visit)

    return visit(expression)


def _outside_of(scope: Scope, guard: sympy.Basic, condition: sympy.Basic) -> sympy.Basic:
    """Where the functions in a condition matter: in `inside(fluid) and p > 0`, only in the fluid."""
    return sympy.And(guard, _implied(scope, condition)) if isinstance(condition, sympy.And) else guard


def _implied(scope: Scope, condition: sympy.Basic) -> sympy.Basic:
    """What a condition says about the coordinates alone."""
    fixed = scope.closed_form(scope.frame.mapped(condition))
    return sympy.And(*(part for part in sympy.And.make_args(fixed) if _formula(part, scope.frame.coordinates)))


def resolved(
    expression: sympy.Expr,
    domain: Domain,
    coordinates: Sequence[sympy.Symbol],
    home: Region,
    written_out: Callable[[sympy.Basic], sympy.Basic],
    closed_form: Callable[[sympy.Basic], sympy.Basic],
) -> sympy.Expr:
    """An expression on a body, without the cases that do not arise there, and so without their jumps on its edge."""

    def truth(condition: sympy.Basic) -> sympy.Basic:
        if (formula := _formula(closed_form(written_out(condition)), coordinates)) is None:
            junction = isinstance(condition, sympy.And | sympy.Or | sympy.Not)
            return condition.func(*map(truth, condition.args)) if junction else condition
        met, full = Where(home, formula), domain.dimension(home)
        return sympy.false if domain.dimension(met) < full else sympy.true if lies_in(domain, home, met) else condition

    @functools.cache
    def visit(node: sympy.Basic) -> sympy.Basic:
        match node:
            case At() | Over() | Along():
                return node
            case AppliedUndef():
                shown = written_out(node)
                return node if shown == node or visit(shown) == shown else visit(shown)
            case sympy.Piecewise():
                return sympy.Piecewise(
                    *((visit(value), test if test == sympy.true else truth(test)) for value, test in node.args)
                )
            case Flux() if not switches(written_out(visit(node.body))):
                return visit(node.body)
        return rebuilt(node, visit)

    return expression if home == Whole() else visit(expression)


def on_its_body(scope: Scope, expression: sympy.Expr, region: Region | None) -> sympy.Expr:
    """See `resolved`. On any other region the expression stays as it is."""
    if region is None or region not in scope.bodies.values():
        return expression
    frame = scope.frame
    return resolved(
        expression,
        frame.domain,
        frame.coordinates,
        region,
        scope.written_out,
        lambda c: scope.closed_form(frame.mapped(c)),
    )


def _formula(condition: sympy.Basic, coordinates: Sequence[sympy.Symbol]) -> Formula | None:
    """Of a condition on the coordinates alone."""
    try:
        return to_formula(condition, coordinates) if condition.free_symbols <= set(coordinates) else None
    except ValueError:
        return None


def shape_of(home: Where) -> Shape:
    return shapes_in(home.condition)[0]


def shape_name(home: Where) -> str:
    """As the user wrote it, if that is known."""
    return home.text.removeprefix("inside(")[:-1]


def described(home: Where) -> str:
    """A body, for messages."""
    return f"`{shape_name(home)}`" if 0 < len(shape_name(home)) <= 40 else "its shape"


def _apart(domain: Domain, region: Region, needed: dict[Where, str]) -> Fault:
    for home, name in needed.items():
        if domain.dimension(Where(region, home.condition)) < domain.dimension(region):
            hint = "choose a region on that shape"
            if not any(isinstance(part, Interface) for part in parts_in(region)) and domain.on_boundary(region):
                hint = "`boundary` is that of the whole domain; where two shapes meet, write `on interface(A, B)`"
            return Fault(f"`{name}` lives on {described(home)}, which this region does not reach", hint)
    names = " and ".join(f"`{name}`" for name in needed.values())
    hint = "write one for each body, and tie them `on interface(A, B)`; or guard a term with `if(inside(A), ..., 0)`"
    return Fault(f"{names} live on shapes that share no part of this region", hint)
