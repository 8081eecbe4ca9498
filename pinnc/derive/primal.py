"""A `minimize` as it was stated, in the form in which the trainer descends on its cost."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import sympy
from sympy import Expr

from pinnc.derive.calculus import holds
from pinnc.derive.interfaces import with_interfaces
from pinnc.derive.lagrangian import symbol
from pinnc.derive.optimality import Optimality
from pinnc.derive.smoothing import centre
from pinnc.geometry import Region
from pinnc.model.nodes import Abs, substitute
from pinnc.model.problem import Equation, ScalarProblem
from pinnc.spec import Constraint

ROUNDING = sympy.Rational(1, 50)  # of a control's range: the width over which the kink of its cost is rounded


def primal(found: Optimality, system: ScalarProblem) -> tuple[ScalarProblem, Mapping[str, Constraint]]:
    """Each bound, price and the cost is one more equation, which its `Constraint` tells from the stated ones."""
    stated = found.stated
    assert stated.minimize
    partners = {label: symbol(dual).name for label, dual in found.lagrangian.multipliers.items()}
    constraints = {label: Constraint("equation", partner) for label, partner in partners.items()}
    added = []
    for number, (constraint, expression, region) in enumerate(_further(found, system), 1):
        constraints[label := f"{constraint.role} {number} of the primal"] = constraint
        added.append(Equation(label, expression, sympy.S.Zero, region, stated.minimize.span))
    problem = replace(stated, equations=(*stated.equations, *added), minimize=None, bounds=(), limits=())
    return with_interfaces(replace(problem, reports={}, exact={})), constraints


def _further(found: Optimality, system: ScalarProblem) -> Iterator[tuple[Constraint, Expr, Region | None]]:
    stated = found.stated
    assert stated.minimize
    cost, conditions = stated.minimize.expression, {one.value.name: one for one in found.projections}
    for condition in (one for one in found.projections if one.weight != 0 and (one.upper - one.lower).is_finite):
        width = ROUNDING * (condition.upper - condition.lower)
        kinks = (kink for kink in cost.atoms(Abs) if holds(kink, [condition.value]))
        cost = substitute(cost, {kink: sympy.sqrt(kink.args[0] ** 2 + width**2) for kink in kinks})
    yield Constraint("cost"), cost, None
    for price, bound in zip(found.lagrangian.prices, stated.bounds, strict=True):
        yield Constraint("excess", price.symbol.name), bound.expression, None
    for function in stated.functions:
        excesses = (
            (function.lower, function.lower - function.applied),
            (function.upper, function.applied - function.upper),
        )
        yield from ((Constraint("excess"), excess, function.region) for end, excess in excesses if not end.is_infinite)
    for one in system.smoothings:
        role, value = "limit", one.excess
        if one.control:
            role, value = "price", conditions[one.control].value - centre(conditions[one.control])
        yield Constraint(role, one.number.name), value, one.region  # type: ignore[arg-type]
