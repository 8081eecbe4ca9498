"""Whether equations are linear, as their text shows."""

import functools

import sympy
from sympy.functions.elementary.piecewise import ExprCondPair

from pinnc.model.nodes import Along, At, Flux, Over
from pinnc.model.problem import ScalarProblem


def is_linear(problem: ScalarProblem) -> bool:
    """In the functions and the unknowns together, through integrals and the places of reads too."""
    sought = {*(one.applied for one in problem.functions), *(one.symbol for one in problem.unknowns)}
    sought |= {law.symbol for law in problem.laws}
    sought |= {function.applied for function, _ in problem.eliminated}

    @functools.cache
    def degree(node: sympy.Basic) -> int:
        """0, 1, or more for anything else."""
        if node in sought:
            return 1
        parts = list(map(degree, node.args))
        match node:
            case sympy.Add() | sympy.Piecewise():
                return max(parts)
            case sympy.Mul():
                return sum(parts)
            case sympy.Derivative() | At() | Over() | Along() | Flux() | ExprCondPair():
                return parts[0] + 2 * any(parts[1:])
        return 2 * any(parts)

    return all(degree(equation.residual) < 2 for equation in problem.equations)
