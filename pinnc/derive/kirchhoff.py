"""Kirchhoff's transform, for a table that is read at a field and stands under a derivative.

In `div(k(T)*grad(T))` the slope of `k` jumps wherever `T` crosses a point of the table. No rule of quadrature follows
those places, so flux leaks there. With `W' = k(T)` the term is `lap(W)`, and `W` is smooth.
"""

from dataclasses import replace

import numpy as np
import sympy

from pinnc.model.nodes import Table, differentiate, substitute, walk
from pinnc.model.potentials import Potential, defined, in_potentials, potential_of
from pinnc.model.problem import Equation, Function, ScalarProblem

MASK = sympy.Symbol("masked node", real=True)


def with_potentials(problem: ScalarProblem) -> ScalarProblem:
    """Each field whose potential takes the slope of a table out of the equations is defined by that potential."""
    if problem.curvature or problem.smoothings or any(one.penalty for one in problem.objectives):
        return problem
    whole = sympy.Tuple(*(one.residual for one in problem.equations)) if problem.files else sympy.Tuple()
    for slope in (node for node in walk(whole) if isinstance(node, Table) and node.grid.slopes):
        read = [one for one in problem.functions if slope.has(one.applied)]
        if len(read) == 1 == len(slope.arguments) and (found := _transformed(problem, read[0], slope)):
            return with_potentials(found)
    return problem


def _transformed(problem: ScalarProblem, function: Function, slope: Table) -> ScalarProblem | None:
    """None unless the table keeps its sign, is read at `a*T + b`, and leaves no slope behind."""
    grid, field = slope.grid, function.applied
    argument = problem.written_out(slope.arguments[0]).xreplace(problem.parameters).xreplace({field: MASK})
    rate, offset = differentiate(argument, MASK), argument.xreplace({MASK: sympy.S.Zero})
    if not (rate.is_number and offset.is_number and rate != 0) or np.ptp(np.sign(grid.values)) or not grid.values[0]:
        return None
    knots, order = (grid.knots[0] - float(offset)) / float(rate), slice(None, None, 1 if rate > 0 else -1)
    mean = sympy.Rational(float(np.trapezoid(grid.values, knots) / (knots[-1] - knots[0])))
    potential = Potential(tuple(knots[order].tolist()), tuple((grid.values[order] / float(mean)).tolist()))
    own, definition = potential.grid(function.name), defined(function, potential)
    jumping = Table(replace(own, slopes=(0,)), definition)
    values = {
        Table(replace(grid, slopes=()), *slope.arguments): mean * Table(own, definition),
        slope: mean / rate * jumping,
        field: definition,
    }

    def changed(equation: Equation) -> Equation | None:
        lhs, rhs = (substitute(side, values) for side in (equation.lhs, equation.rhs))
        left = differentiate((lhs - rhs).xreplace({jumping: MASK}), MASK)
        if sympy.expand(left, power_base=False, power_exp=False, log=False) == 0:
            lhs, rhs = (side.xreplace({jumping: sympy.S.Zero}) for side in (lhs, rhs))
        elif equation.residual.has(slope):
            return None
        return replace(equation, lhs=lhs, rhs=rhs)

    equations = list(map(changed, problem.equations))
    if None in equations:
        return None
    # The potential is near the field itself, so the same guess serves.
    guesses = {
        potential_of(function).name if name == function.name else name: one for name, one in problem.guesses.items()
    }
    return replace(
        in_potentials(problem, {function.name: potential}),
        equations=tuple(filter(None, equations)),
        guesses=guesses,
        unsplit=problem.unsplit or problem,
    )
