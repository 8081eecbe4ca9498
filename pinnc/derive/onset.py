"""Impulses at the first instant. They act just after the initial conditions, and so become a part of those.

The functions that are solved for start from their values after the impulse. A condition that reads `u` at the first
instant means the value before it, which is `u` less its jump.
"""

import functools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import sympy
from sympy import Expr

from pinnc.derive.algebra import shortest
from pinnc.derive.calculus import jet, partials
from pinnc.derive.distributions import regular
from pinnc.derive.impulses import Couplings, Impulse, ambiguous, unbalanced
from pinnc.derive.interfaces import exposed, position
from pinnc.derive.sites import exact, extent
from pinnc.diagnostics import error
from pinnc.geometry import Both, Region, Slice, Where, Whole
from pinnc.model.nodes import At, Delta, Over, at, differentiate, rebuilt, substitute
from pinnc.model.problem import Equation, ScalarProblem
from pinnc.model.regions import parts_of

STRENGTH = sympy.Symbol("impulse strength", real=True)


def first_instant(problem: ScalarProblem) -> Slice:
    return Slice(problem.domain.space, extent(problem, problem.domain.space)[0])


def first_impulses(problem: ScalarProblem, expression: Expr) -> list[Delta]:
    timed = (delta for delta in expression.atoms(Delta) if delta.coordinate == problem.time)
    return [delta for delta in timed if position(problem, delta) == first_instant(problem)]


def with_onset(stated: ScalarProblem) -> ScalarProblem:
    """The problem with no `Delta` at the first instant."""
    problem = exposed(stated)
    found = {e.label: deltas for e in problem.equations if (deltas := first_impulses(problem, e.residual))}
    if not found:
        return stated
    loaded = [equation for equation in problem.equations if equation.label in found]
    for equation in loaded:
        if equation.region != Whole() or problem.domain.space in problem.domain.periodic:
            hint = "let its equation hold in the whole interior; in a periodic time, shift the interval"
            raise error("this impulse at the first instant cannot be kept", equation.span, hint)
    smooth = {e.label: replace(e, lhs=regular(e.residual), rhs=sympy.S.Zero) for e in problem.equations}
    impulse = Couplings(problem, smooth.values()).spread(tuple(found))
    loads = {
        e.label: regular(differentiate(substitute(e.residual, dict.fromkeys(found[e.label], STRENGTH)), STRENGTH))
        for e in loaded
    }
    jumps, read = _jumps(problem, impulse, loads, smooth), set[Expr]()
    gone = {delta: sympy.S.Zero for deltas in found.values() for delta in deltas}
    equations = tuple(
        _before(problem, impulse, jumps, read, replace(e, lhs=substitute(e.lhs, gone), rhs=substitute(e.rhs, gone)))
        for e in problem.equations
    )
    for rate in (rate for rate in jumps if rate not in read):
        message = (
            f"this impulse acts just after a condition on `{jet(rate)[0].name}` at the first instant, and there is none"
        )
        raise error(message, loaded[0].span, "state that condition, or let the interval of time begin earlier")
    return replace(problem, equations=equations, onset=tuple(jumps.items()))


def _jumps(
    problem: ScalarProblem, impulse: Impulse, loads: Mapping[str, Expr], equations: Mapping[str, Equation]
) -> dict[Expr, Expr]:
    """The jump of each function, or of its derivative below the top one. The equations are linear in those."""
    time, functions = (
        problem.coordinates[impulse.axis],
        {f.applied: impulse.orders.get(f.name, 0) for f in problem.functions},
    )
    sizes, rows = dict[Expr, Expr](), []
    for label, leading in impulse.leading.items():
        load, terms = loads.get(label, sympy.S.Zero), []
        for carrier, rate in partials(leading, functions).items():
            function, along = jet(carrier)
            if function in functions and 0 < functions[function] == along.count(time):
                below = functools.reduce(differentiate, along[1:], function)
                terms.append((rate, sizes.setdefault(below, sympy.Dummy(real=True))))
        if not all(map(impulse.is_continuous, problem.reads(sympy.Tuple(load, *(rate for rate, _ in terms))))):
            raise ambiguous(equations[label].span)
        rows.append(sympy.Add(load, *(rate * size for rate, size in terms)))
    solved = next(iter(sympy.linsolve(rows, list(sizes.values()))), None)
    if solved is None or solved.has(*sizes.values()):
        raise unbalanced(equations[next(iter(loads))].span)
    return {below: shortest(size) for below, size in zip(sizes, solved, strict=True) if size != 0}


def _pins(region: Region | None, instant: Slice) -> bool:
    """Whether all of a region lies at the instant."""
    if isinstance(region, Both):
        return any(_pins(part, instant) for part in region.parts)
    return _pins(region.region, instant) if isinstance(region, Where) else region == instant


def _before(
    problem: ScalarProblem, impulse: Impulse, jumps: Mapping[Expr, Expr], read: set[Expr], equation: Equation
) -> Equation:
    """A condition in terms of the values after the impulse. What it reads of `jumps` is added to `read`."""
    instant = first_instant(problem)
    time = problem.coordinates[instant.axis]

    def refusal() -> Exception:
        hint = "state the initial condition on the function itself, and at that instant alone"
        return error("this condition reads what the impulse at the first instant changes", equation.span, hint)

    def visit(node: sympy.Basic, first: bool) -> sympy.Basic:
        if isinstance(node, At):
            there = problem.written_out(node.place.get(time, time)).xreplace(problem.parameters)
            first = first if there == time else there.is_number and float(there) == instant.value
            return at(visit(node.body, first), node.place)
        if isinstance(node, Over) and time in node.variables:
            first = _pins(node.region, instant)
        function, along = jet(node)
        if function not in applied:
            return rebuilt(node, lambda part: visit(part, first))
        if not first or impulse.is_continuous(*problem.reads(node)):
            return node
        below = functools.reduce(differentiate, [x for x in along if x == time], function)
        if along.count(time) != impulse.orders[function.name] - 1:
            raise refusal()
        read.add(below)
        return node - functools.reduce(differentiate, [x for x in along if x != time], jumps.get(below, sympy.S.Zero))

    applied, first = {f.applied for f in problem.functions}, _pins(equation.region, instant)
    if not first and time in equation.residual.free_symbols:
        if instant in parts_of(equation.region) and not all(
            map(impulse.is_continuous, problem.reads(equation.residual))
        ):
            raise refusal()
        return equation
    return replace(equation, lhs=visit(equation.lhs, first), rhs=visit(equation.rhs, first))


def claims(stated: ScalarProblem, begun: ScalarProblem) -> Iterator[tuple[str, Expr, Expr, Region | None]]:
    """For verification, pairs of expressions that must agree on a region.

    Adding jump*s^k/k! to a function, with s the time since the start, changes only its derivative of order k there. One
    order higher, it stands for the Dirac term, and must cancel the load.
    """
    instant = first_instant(stated)
    time = stated.coordinates[instant.axis]
    since = time - exact(instant.value)

    def raised(expression: Expr, extra: int, mask: Expr) -> Expr:
        orders = ((*jet(below), jump) for below, jump in begun.onset)
        steps = {
            f: f + mask * jump * since ** (len(k) + extra) / math.factorial(len(k) + extra) for f, k, jump in orders
        }
        return substitute(regular(expression), steps)

    for before, after in zip(exposed(stated).equations, begun.equations, strict=True):
        if time in before.residual.free_symbols and before.region == Whole():
            loaded = substitute(before.residual, dict.fromkeys(first_impulses(stated, before.residual), sympy.S.One))
            subject = f"`{before.label}` holds across the first instant"
            yield subject, raised(loaded, 1, sympy.S.One), regular(before.residual), instant
            yield f"`{before.label}` holds after it", regular(after.residual), regular(before.residual), Whole()
        elif _pins(before.region, instant) or time not in before.residual.free_symbols:
            restored = raised(after.residual, 0, sympy.Piecewise((1, since <= 0), (0, True)))
            yield f"`{before.label}` holds before the impulse", restored, before.residual, before.region
