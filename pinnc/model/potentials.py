"""A function that is defined by its Kirchhoff potential: the integral of a table that is read at it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import sympy

from pinnc.model.nodes import FromPotential
from pinnc.model.opaque import Grid
from pinnc.model.problem import Function, ScalarProblem


@dataclass(frozen=True)
class Potential:
    """Its slope at some values of the function. It has the mean slope 1, and starts at the first of those values."""

    knots: tuple[float, ...]
    slopes: tuple[float, ...]

    def grid(self, function: str) -> Grid:
        """It stays level beyond its ends, so that the potential rises everywhere."""
        first, last = self.knots[0], self.knots[-1]
        knots = np.array([2 * first - last, *self.knots, 2 * last - first])
        return Grid("a potential", f"slope for {function}", (function,), (knots,), np.pad(self.slopes, 1, "edge"))


def potential_of(function: Function) -> Function:
    name = f"potential of {function.name}"  # no user's name holds a space
    applied = sympy.Function(name, real=True)(*function.applied.args)
    return replace(function, name=name, applied=applied, whole=function.whole or function.name)


def defined(function: Function, potential: Potential) -> sympy.Expr:
    return FromPotential(potential.grid(function.name), potential_of(function).applied)


def in_potentials(problem: ScalarProblem, potentials: Mapping[str, Potential]) -> ScalarProblem:
    """The problem in which the named functions are eliminated, and their potentials get the networks."""
    chosen = [one for one in problem.functions if one.name in potentials]
    return replace(
        problem,
        functions=tuple(potential_of(one) if one in chosen else one for one in problem.functions),
        eliminated=(*((one, defined(one, potentials[one.name])) for one in chosen), *problem.eliminated),
    )


def potentials_of(problem: ScalarProblem) -> dict[str, Potential]:
    grids = {one.name: value.grid for one, value in problem.eliminated if isinstance(value, FromPotential)}
    return {
        name: Potential(tuple(grid.knots[0][1:-1].tolist()), tuple(grid.values[1:-1].tolist()))
        for name, grid in grids.items()
    }
