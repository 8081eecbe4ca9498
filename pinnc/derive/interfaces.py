"""Dirac terms, from point loads and from fluxes that jump, as conditions on the two sides of an interface."""

import functools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import sympy
from sympy import Add, Expr

from pinnc.derive.algebra import collected
from pinnc.derive.balances import Balance, position
from pinnc.derive.calculus import ELSEWHERE
from pinnc.derive.contacts import Tie
from pinnc.derive.impulses import Couplings, require_summable
from pinnc.derive.lagrangian import substituted
from pinnc.derive.materials import materials
from pinnc.derive.sampling import TrialFunctions, nodes
from pinnc.derive.sites import restricted, sifted
from pinnc.derive.surfaces import InnerSurface, breaks, is_inner, surfaces
from pinnc.derive.walls import may_reach, runs_through
from pinnc.diagnostics import PinncError, SourceSpan, error
from pinnc.geometry import Slice, Whole
from pinnc.model.nodes import Delta, Flux, differentiate, substitute, unfold_fluxes, walk
from pinnc.model.problem import Equation, ScalarProblem, Stated
from pinnc.model.regions import is_interior

ZERO = sympy.S.Zero


def exposed(problem: ScalarProblem) -> ScalarProblem:
    """The problem in which no abbreviation hides a `Delta` or a `Flux`."""
    hidden: dict[Expr, Expr] = {}
    for name, value in problem.abbreviations.items():
        if (shown := substitute(value, hidden) if hidden else value).has(Delta, Flux):
            hidden[name] = shown
    smooth = {name: _smooth(value) for name, value in hidden.items()}
    return (
        replace(substituted(problem, hidden), abbreviations={**problem.abbreviations, **smooth}) if hidden else problem
    )


def with_interfaces(stated: ScalarProblem) -> ScalarProblem:
    """The problem with equations labelled `jump ...` in place of every `Delta` and `Flux`."""
    problem = exposed(stated)
    problem = replace(problem, materials=materials(problem))
    inside = [
        replace(e, lhs=sifted(problem, e.lhs, e.span), rhs=sifted(problem, e.rhs, e.span)) for e in problem.equations
    ]
    interfaces = list(_interfaces(problem, inside))
    conditions = [
        replace(condition, label=condition.label + (f" across {number}" if len(interfaces) > 1 else ""))
        for number, interface in enumerate(interfaces, 1)
        for condition in interface.conditions()
    ]
    require_summable(problem, [one for one in conditions if one.kind == "impulse"])

    def regular(statement: Stated) -> Stated:
        expression = sifted(problem, statement.expression, statement.span)
        if any(_singular(problem, expression, statement.span)):
            raise _misplaced(statement.span)
        return replace(statement, expression=_smooth(expression))

    return replace(
        problem,
        equations=(*map(_between, inside), *conditions),
        cost=problem.cost and regular(problem.cost),
        bounds=tuple(map(regular, problem.bounds)),
        reports={name: regular(report) for name, report in problem.reports.items()},
        guesses={name: _away(guess) for name, guess in problem.guesses.items()},
        exact={name: _away(known) if isinstance(known, Stated) else known for name, known in problem.exact.items()},
        observations=tuple(replace(data, expression=_smooth(data.expression)) for data in problem.observations),
        eliminated=tuple((f, regular(Stated(value, f.span)).expression) for f, value in problem.eliminated),
        curvature=tuple(replace(part, integrand=_smooth(part.integrand)) for part in problem.curvature),
    )


def _interfaces(problem: ScalarProblem, equations: list[Equation]) -> Iterator[Balance]:
    """Each sees only its own loads, so that the work for all of them is linear in their number."""
    loads: dict[InnerSurface, dict[str, list[Expr]]] = defaultdict(lambda: defaultdict(list))
    unloaded = {}
    for equation in equations:
        tied = bool(problem.materials) and is_interior(equation.region)
        found = dict.fromkeys(_singular(problem, equation.residual, equation.span, tied))
        for surface, local in found:
            if not local or not runs_through(problem, surface, equation.region):
                raise _misplaced(equation.span)
            loads[surface][equation.label] = []
        terms = collected(equation.residual, lambda node: node.has(Delta))
        for key, factor in terms.items():
            for surface in {position(problem, delta) for delta in key.atoms(Delta)} & loads.keys():
                loads[surface][equation.label].append(key * factor)
        unloaded[equation.label] = replace(equation, lhs=terms.get(sympy.S.One, ZERO), rhs=ZERO)
    interior = {label: e.lhs for label, e in unloaded.items() if e.region == Whole() or restricted(e.region)}
    couplings = functools.cache(lambda: Couplings(problem, unloaded.values()))
    for contact in problem.materials.contacts if problem.materials else ():
        if any(problem.domain.overlap(surface, contact.region) for surface in loads):
            loaded = next(one for one in equations if one.residual.has(Delta))
            hint = "give each body a field of its own, and state the load `on interface(A, B)`"
            raise error("this `delta` lies on the border of two materials", loaded.span, hint)
        yield Tie(problem, contact, [unloaded[label] for label in interior])
    for surface, own in loads.items():
        impulse = couplings().of_values(tuple(own)) if _is_instant(problem, surface) else None
        near = {label: part for label, part in interior.items() if may_reach(problem, surface, unloaded[label].region)}
        parts = impulse.leading if impulse else near
        seen = {label: replace(unloaded[label], lhs=Add(part, *own.get(label, ()))) for label, part in parts.items()}
        yield Balance(problem, surface, list(seen.values()), [seen[label] for label in own], impulse)


def _is_instant(problem: ScalarProblem, surface: InnerSurface) -> bool:
    return isinstance(surface, Slice) and problem.coordinates[surface.axis] == problem.time


def dirac_parts(problem: ScalarProblem, label: str, test: Expr) -> Iterator[Expr]:
    """What the interfaces add to the integral of `test` times the residual of the equation with that label."""
    for equation in problem.equations:
        surface = equation.region if equation.balances == label else None
        if equation.kind == "flux" and surface:
            yield problem.over(test * equation.residual, surface)
        elif equation.kind == "moment" and isinstance(surface, Slice):
            yield problem.over(-differentiate(test, problem.coordinates[surface.axis]) * equation.residual, surface)


def _smooth(expression: Expr) -> Expr:
    """The expression away from every interface."""
    if not expression.has(Delta, Flux):
        return expression
    return unfold_fluxes(substitute(expression, dict.fromkeys(expression.atoms(Delta), ZERO)))


def _between(equation: Equation) -> Equation:
    singular = (equation.lhs, equation.rhs) if equation.residual.has(Delta, Flux) else None
    return replace(equation, lhs=_smooth(equation.lhs), rhs=_smooth(equation.rhs), singular=singular)


def _away(statement: Stated) -> Stated:
    return replace(statement, expression=_smooth(statement.expression))


def _misplaced(span: SourceSpan) -> PinncError:
    hint = "use `delta`, and derivatives of what jumps, only as terms of an equation that holds in the whole interior"
    return error("this holds a Dirac term that cannot be kept", span, hint)


def _singular(
    problem: ScalarProblem, expression: Expr, span: SourceSpan, tied: bool = False
) -> Iterator[tuple[InnerSurface, bool]]:
    """Each surface that carries a Dirac term, and whether that term is outside every integral."""
    if not expression.has(Delta, Flux):
        return
    local = set(walk(expression, closed=ELSEWHERE))
    for node in walk(expression):
        if isinstance(node, Delta):
            surface = position(problem, node)
            if not is_inner(problem, surface):
                hint = "on the boundary, state the flux as a condition"
                raise error("a point load, or a value in a cost, must lie inside the domain", span, hint)
            yield surface, node in local
        elif isinstance(node, sympy.Derivative) and isinstance(node.expr, Flux):
            body = unfold_fluxes(node.expr)
            for coordinate in node.variables:
                axis = problem.coordinates.index(coordinate)
                if axis in problem.domain.periodic and not TrialFunctions(problem).periodic(
                    body, axis, nodes(problem, Whole(), breaks(problem, body))
                ):
                    hint = f"shift the interval of `{coordinate}`, so that both of its ends lie in one material"
                    raise error("this differentiates a jump at the periodic seam", span, hint)
                found = surfaces(problem, body, coordinate, span, tied and node in local)
                yield from ((surface, node in local) for surface in found)
                body = differentiate(body, coordinate)
