"""The mixed form, for a table of scattered points that stands under a derivative.

In `div(k*grad(u))` the slope of `k` jumps across each edge of its triangulation, which no rule of quadrature follows.
The flux `k*grad(u)` is continuous, so it gets networks of its own, and then no equation reads a slope.
"""

from dataclasses import replace

import sympy
from sympy.core.function import AppliedUndef

from pinnc.geometry import Whole
from pinnc.model.fluxes import flux_function
from pinnc.model.nodes import Table, differentiate, walk
from pinnc.model.problem import Equation, ScalarProblem
from pinnc.model.scattered import Scatter


def with_fluxes(problem: ScalarProblem) -> ScalarProblem:
    if not problem.files or problem.materials or problem.curvature or problem.smoothings or problem.domain.symmetry:
        return problem
    if any(one.penalty for one in problem.objectives) or all(one.region != Whole() for one in problem.functions):
        return problem
    for equation in (one for one in problem.equations if one.region == Whole()):
        residual = problem.written_out(equation.residual)
        for slope in (node for node in walk(residual) if isinstance(node, Table) and node.grid.slopes):
            table = Table(replace(slope.grid, slopes=()), *slope.arguments)
            if isinstance(slope.grid, Scatter) and (found := _mixed(problem, equation, residual, table)):
                return with_fluxes(found)
    return problem


def _mixed(problem: ScalarProblem, equation: Equation, residual: sympy.Expr, table: Table) -> ScalarProblem | None:
    """None unless the table is read at coordinates, and its slopes all come from the divergence of a flux."""
    if not set(table.arguments) <= set(problem.coordinates):
        return None
    slopes = {x: slope for x in table.arguments if residual.has(slope := differentiate(table, x))}
    fluxes = {x: _flux(residual, table, slope) for x, slope in slopes.items()}
    if not fluxes or not all(flux is not None and problem.reads(flux) for flux in fluxes.values()):
        return None
    divergence = sympy.Add(*(differentiate(flux, x) for x, flux in fluxes.items()))
    rest = sympy.expand(residual - divergence, power_base=False, power_exp=False, log=False)
    if rest.has(*slopes.values()):
        return None
    functions = {x: flux_function(problem, len(problem.functions) + i, equation.span) for i, x in enumerate(fluxes)}
    balance = rest + sympy.Add(*(differentiate(one.applied, x) for x, one in functions.items()))
    definitions = (
        Equation(f"{equation.label} ({one.name})", one.applied, fluxes[x], Whole(), equation.span)
        for x, one in functions.items()
    )
    balanced = replace(equation, lhs=balance, rhs=sympy.S.Zero, singular=None)
    return replace(
        problem,
        functions=(*problem.functions, *functions.values()),
        equations=(*(balanced if one is equation else one for one in problem.equations), *definitions),
        unsplit=problem.unsplit or problem,
    )


def _flux(residual: sympy.Expr, table: Table, slope: sympy.Expr) -> sympy.Expr | None:
    """By the chain rule, the factor of the slope is the flux's derivative by the table's value."""
    factor = differentiate(residual.xreplace({slope: (mask := sympy.Dummy(real=True))}), mask)
    if factor.has(mask) or any(one.grid.slopes for one in factor.atoms(Table)):
        return None
    masks = {one: sympy.Dummy() for one in factor.atoms(Table, sympy.Derivative, AppliedUndef)}
    value = masks.setdefault(table, sympy.Dummy())
    constant, varying = sympy.factor_terms(factor.xreplace(masks)).as_independent(value, as_Add=False)
    flux = constant * sympy.integrate(varying, value, conds="none", meijerg=False, heurisch=False)
    return None if flux.has(sympy.Integral) else flux.xreplace({mask: one for one, mask in masks.items()})
