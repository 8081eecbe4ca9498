"""Half the second variation of the Lagrangian, by which a minimum is told from a saddle."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np
import sympy
from sympy import Expr

from pinnc.derive.algebra import collected, combined, shortest, summed
from pinnc.derive.calculus import holds, is_data, partials, variation, vary
from pinnc.derive.interfaces import dirac_parts, with_interfaces
from pinnc.derive.lagrangian import Lagrangian, primals, symbol
from pinnc.derive.rows import Share
from pinnc.derive.sampling import TrialFunctions, nodes
from pinnc.derive.sites import integrate
from pinnc.geometry import Region, Whole
from pinnc.model.nodes import Along, Over, substitute
from pinnc.model.problem import ScalarObjective, ScalarProblem


def curvature(
    problem: ScalarProblem, lagrangian: Lagrangian, shares: Iterable[Share], system: ScalarProblem
) -> tuple[ScalarObjective, ...]:
    """In the variations of the system's own functions and numbers. Empty if the problem is evidently convex."""
    targets, span = primals(problem), lagrangian.terms[0].span
    directions = {variation(target) for target in targets}

    def second(expression: Expr) -> Expr:
        return vary(vary(expression, targets), targets) / 2

    total = [second(term.expression) for term in lagrangian.terms]
    forward = with_interfaces(problem)
    for label, dual in lagrangian.multipliers.items():
        total += map(second, dirac_parts(forward, label, -problem.girth * symbol(dual)))
    conditions = {equation.label: (second(equation.residual), equation.region) for equation, _ in lagrangian.conditions}
    for share in shares:
        if isinstance(share.source, str) and conditions[share.source][0] != 0:
            bent = share.cell.facing(*conditions[share.source])
            integrand = -share.weight * share.cell.frame.apply(share.trace, bent)
            total.append(integrate(problem, integrand, share.cell.site, share.cell.place.axes, span))
    parts = summed(_integrands(sympy.Add(*total), directions))
    prices = {price.symbol: sympy.S.One for price in lagrangian.prices}  # a price is never negative
    prices |= {pressure.applied: sympy.S.One for pressure in lagrangian.pressures}
    if all(_convex(problem, part.xreplace(prices), region, directions) for region, part in parts.items()):
        return ()

    solved = primals(system)
    values = {control.applied: value for control, value in system.eliminated}
    values |= {variation(u): vary(value, solved) for u, value in values.items()}
    return tuple(
        ScalarObjective(f"curvature {number}", substitute(part, values), region, span)
        for number, (region, part) in enumerate(parts.items(), 1)
    )


def _integrands(total: Expr, directions: Collection[Expr]) -> Iterator[tuple[Region | None, Expr]]:
    def leads(node: Expr) -> bool:
        return holds(node, directions)

    for key, factor in collected(total, leads).items():
        region, integrand = (key.region, key.integrand) if isinstance(key, Over) else (None, key)
        yield region, combined({term: shortest(factor * rate) for term, rate in collected(integrand, leads).items()})


def _convex(problem: ScalarProblem, form: Expr, region: Region | None, directions: Collection[Expr]) -> bool:
    """Whether a quadratic form has known coefficients, and is nowhere negative."""
    squares = []
    for key, factor in collected(form, lambda node: holds(node, directions)).items():
        if not isinstance(key, Along):
            squares.append(factor * key)
        elif key.variable not in problem.coordinates or not _convex(
            problem, factor * key.integrand, region, directions
        ):
            return False
    slopes = partials(sympy.Add(*squares), directions)
    index = {carrier: number for number, carrier in enumerate(slopes)}
    sampler, points = TrialFunctions(problem), nodes(problem, region or Whole())
    hessian = np.zeros((len(points.weight), len(index), len(index)))
    for row, slope in slopes.items():
        for column, entry in partials(slope, directions).items():
            if not is_data(problem, entry):
                return False
            hessian[:, index[row], index[column]] = sampler.on(entry, points)
    return bool(
        np.isfinite(hessian).all() and np.all(np.linalg.eigvalsh(hessian) >= -1e-12 * abs(hessian).max(initial=0))
    )
