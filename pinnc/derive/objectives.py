"""Costs that the trainer minimizes directly: beside measurements, or with the equations as penalties."""

import math
from collections.abc import Iterator
from dataclasses import replace

import sympy
from sympy import Expr

from pinnc.derive.algebra import collected, summed
from pinnc.derive.calculus import holds, is_data
from pinnc.derive.controls import is_bounded
from pinnc.derive.interfaces import exposed, with_interfaces
from pinnc.derive.lagrangian import confined, primals
from pinnc.derive.sampling import TrialFunctions, nodes
from pinnc.derive.sites import exact, extent
from pinnc.derive.walls import is_body
from pinnc.diagnostics import SourceSpan, error
from pinnc.geometry import Region, Whole
from pinnc.model.nodes import Along, Maximum, Over
from pinnc.model.problem import ScalarObjective, ScalarProblem


def fitted(stated: ScalarProblem) -> ScalarProblem:
    """Under `observe` the equations hold, and the cost joins the misfit."""
    for bound in stated.bounds:
        hint = "add a term to the cost that prices the excess"
        raise error("a bound on an integral cannot be combined with `observe`", bound.span, hint)
    for limit in stated.limits:
        hint = "add a term to the cost that prices the excess"
        raise error("a pointwise bound cannot be combined with `observe`", limit.span, hint)
    for control in stated.functions:
        if is_bounded(control):
            hint = "fit a function without bounds, and use one that cannot leave them, such as its `exp`"
            raise error(f"the bounds of `{control.name}` cannot be combined with `observe`", control.span, hint)
    return _with_cost(stated)


def penalized(stated: ScalarProblem, pde: float = 1e3, boundary: float = 1e4) -> ScalarProblem:
    """The cost, plus pde/2*int(residual^2) for each equation inside, and boundary/2 times the same for all else."""
    hint = "remove `formulation` from the solver settings"
    if stated.observations:
        message = "under `observe` the equations hold exactly, so they cannot be penalties"
        raise error(message, stated.observations[0].span, hint)
    if stated.minimize is None:
        raise error("the penalty formulation needs a `minimize`", stated.equations[0].span, hint)
    problem = _with_cost(stated)
    weights = {True: sympy.sqrt(exact(pde) / 2), False: sympy.sqrt(exact(boundary) / 2)}
    penalties = tuple(replace(part, integrand=weights[inside] * part.integrand) for part, inside in violations(problem))
    return replace(problem, equations=(), bounds=(), limits=(), objectives=problem.objectives + penalties)


def violations(problem: ScalarProblem) -> Iterator[tuple[ScalarObjective, bool]]:
    """By how much each equation and each bound is missed, and whether it is an equation in the interior."""

    def penalty(label: str, miss: Expr, region: Region | None, span: SourceSpan) -> ScalarObjective:
        root = sympy.S.One if region is None else sympy.sqrt(problem.girth)
        return ScalarObjective(label, root * miss, region, span, squared=True, penalty=True)

    for equation in problem.equations:
        part = penalty(equation.label, equation.residual, equation.region, equation.span)
        yield replace(part, kind=equation.kind), is_body(problem, equation.region)
    for label, excess, region, span in _excesses(problem):
        yield replace(penalty(label, Maximum(excess, 0), region, span), kind="slackness"), False


def _excesses(problem: ScalarProblem) -> Iterator[tuple[str, Expr, Region | None, SourceSpan]]:
    """All that must be at most 0."""
    for number, bound in enumerate(problem.bounds, 1):
        yield f"bound {number}", bound.expression, None, bound.span
    for number, limit in enumerate(problem.limits, 1):
        yield f"limit {number}", limit.expression, limit.region, limit.span
    for f in problem.functions:
        if f.lower != -sympy.oo:
            yield f"lower {f.name}", f.lower - f.applied, f.region, f.span
        if f.upper != sympy.oo:
            yield f"upper {f.name}", f.applied - f.upper, f.region, f.span


def _with_cost(stated: ScalarProblem) -> ScalarProblem:
    problem = confined(exposed(stated))
    problem = with_interfaces(replace(problem, minimize=None, cost=problem.minimize))
    assert problem.cost
    parts = list(_parts(problem, problem.cost.expression, None))
    squares = [(region, root, True) for region, root, squared in parts if squared]
    others = summed((region, term) for region, term, squared in parts if not squared)
    objectives = (
        ScalarObjective(f"cost {number}", integrand, region, problem.cost.span, squared)
        for number, (region, integrand, squared) in enumerate(
            [*squares, *((*item, False) for item in others.items())], 1
        )
    )
    return replace(problem, objectives=tuple(objectives))


def _parts(
    problem: ScalarProblem, expression: Expr, region: Region | None
) -> Iterator[tuple[Region | None, Expr, bool]]:
    """The terms of a cost, each with its region: as its root if it is a square with a known weight."""
    targets = primals(problem)
    for key, weight in collected(expression, lambda node: holds(node, targets)).items():
        if region is None and isinstance(key, Over):
            yield from _parts(problem, weight * key.integrand, key.region)
        elif region is None and (spread := _spread(problem, key)) is not None:
            yield from _parts(problem, weight * spread, Whole())
        elif _is_square(key) and is_data(problem, weight) and _least(problem, weight, region) >= 0:
            roots = (power.base ** (power.exp // 2) for power in sympy.Mul.make_args(key))
            yield region, sympy.sqrt(weight) * sympy.Mul(*roots), True
        else:
            yield region, weight * key, False


def _spread(problem: ScalarProblem, integral: Expr) -> Expr | None:
    """For an integral over whole axes such as `int(u^2, t)`, what has the same integral over the whole domain."""
    lengths: list[float] = []
    while isinstance(integral, Along) and integral.variable in problem.coordinates:
        lower, upper = extent(problem, problem.coordinates.index(integral.variable))
        limits = [problem.written_out(limit).xreplace(problem.parameters) for limit in integral.args[2:]]
        if not all(limit.is_number for limit in limits) or tuple(map(float, limits)) != (lower, upper):
            return None
        integral, lengths = integral.integrand, [*lengths, upper - lower]
    return integral * exact(float(f"{math.prod(lengths) / problem.domain.measure(Whole()):.15g}")) if lengths else None


def _is_square(product: Expr) -> bool:
    return all(power.is_Pow and power.exp.is_even and power.exp > 0 for power in sympy.Mul.make_args(product))


def _least(problem: ScalarProblem, data: Expr, region: Region | None) -> float:
    return float(TrialFunctions(problem).on(data, nodes(problem, region or Whole())).min())
