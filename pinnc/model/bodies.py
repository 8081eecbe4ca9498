"""Functions that live on a part of the domain: whatever reads them holds only where they all live."""

import functools
from collections.abc import Iterator

import sympy
from sympy.core.function import AppliedUndef

from pinnc.geometry import Domain, Except, Interface, Region, Shape, Where, Whole
from pinnc.geometry.regions import parts_in
from pinnc.geometry.transforms import within
from pinnc.model.faults import Fault
from pinnc.model.formulas import to_formula
from pinnc.model.nodes import Along, At, Over, walk
from pinnc.model.scope import Scope


def body(scope: Scope, shape: Shape, name: str) -> Region:
    """The region of the functions on a shape. Shapes that fill the same part of the domain share one record."""
    domain, region = scope.frame.domain, Where(Whole(), within(shape), f"inside({name})" if name else "")
    if domain.dimension(region) < domain.dimension(Whole()):
        raise Fault("this shape fills no part of the domain", "check its place and its size")
    known = dict.fromkeys((Whole(), *scope.bodies.values()))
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
        found.setdefault(home, function.name.partition("[")[0])
    return found


def _reads(scope: Scope, expression: sympy.Basic, guard: sympy.Basic) -> Iterator[tuple[sympy.Expr, sympy.Basic]]:
    """Each function on a body that is read at the point of space itself, with a condition that holds where it is."""
    space = set(scope.frame.space)
    for node in walk(expression, closed=(Over, Along, At, AppliedUndef, sympy.Piecewise)):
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


def _outside_of(scope: Scope, guard: sympy.Basic, condition: sympy.Basic) -> sympy.Basic:
    """Where the functions in a condition matter: in `inside(fluid) and p > 0`, only in the fluid."""
    return sympy.And(guard, _implied(scope, condition)) if isinstance(condition, sympy.And) else guard


def _implied(scope: Scope, condition: sympy.Basic) -> sympy.Basic:
    """What a condition says about the coordinates alone."""

    @functools.cache
    def is_closed(part: sympy.Basic) -> bool:
        try:
            to_formula(part, scope.frame.coordinates)
        except ValueError:
            return False
        return part.free_symbols <= set(scope.frame.coordinates)

    fixed = scope.closed_form(scope.frame.mapped(condition))
    return sympy.And(*filter(is_closed, sympy.And.make_args(fixed)))


def described(home: Region) -> str:
    """A body, for messages."""
    text = home.text.removeprefix("inside(")[:-1] if isinstance(home, Where) else ""
    return f"`{text}`" if 0 < len(text) <= 40 else "its shape"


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
