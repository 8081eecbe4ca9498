"""The rules for integrals that differ from point to point, and so are summed inside a term."""

from collections.abc import Iterator, Set

import numpy as np
import sympy

from pinnc.codegen.printer import NotComputable
from pinnc.formula import Formula
from pinnc.geometry import Both, Domain, Either, Except, Region, Slice, Where
from pinnc.model.nodes import Abs, Along, At, Clip, Maximum, Minimum, Over, Table, at, differentiate, walk
from pinnc.model.problem import ScalarProblem

MOST_PANELS = 64


def fixed_rule(integral: Over, domain: Domain, fineness: int = 1) -> np.ndarray:
    """A row for each of the integral's variables, then for each component of the normal, then for the weights."""
    bound = len(integral.variables)
    if any(axis >= bound for axis in _axes(integral.region)):
        raise NotComputable(
            "the region of this integral changes with a coordinate that is not integrated over",
            "integrate over a fixed region, with `if(CONDITION, ..., 0)` in the integrand",
        )
    own = Domain(domain.shape, domain.time if bound > domain.space else None, (), domain.periodic)
    rule = own.quadrature(integral.region, 8 * (8 * fineness) ** min(own.dimension(integral.region), 3))
    return np.column_stack(rule).T


def _axes(part: Region | Formula) -> Iterator[int]:
    match part:
        case Slice(axis) | ("coordinate", int(axis)):
            yield axis
        case Where(first, second) | Except(first, second):
            yield from (*_axes(first), *_axes(second))
        case Both(parts) | Either(parts) | (tuple() as parts):
            yield from (axis for inner in parts for axis in _axes(inner))


def kinks(integral: Along, problem: ScalarProblem) -> list[sympy.Expr]:
    """The values of the variable at which a switch that is linear in it, and free of unknown functions, turns.

    Gauss's rule keeps its order only between them, and only a rule that ends at a jump feels it move.
    """
    variable, found = integral.variable, []
    numbers = {*problem.parameters, *(unknown.symbol for unknown in problem.unknowns)}
    for node in walk(problem.written_out(integral.integrand), closed=(Along, At, Over)):
        for switch in _switches(node):
            slope = differentiate(switch, variable)
            if slope == 0 or slope.free_symbols - numbers:
                continue
            kink = -at(switch, {variable: 0}) / slope
            if slope.free_symbols <= set(problem.parameters) and not problem.reads(switch):
                found.append(kink)
            # A table has no jumps, and may have more knots than a rule has panels.
            elif not isinstance(node, Table) and not problem.reads(switch.xreplace(_totals(switch, problem, numbers))):
                found.append(sympy.Piecewise((kink, Abs(slope) > 0), (integral.lower, True)))
    return [kink for kink in dict.fromkeys(found) if kink not in (integral.lower, integral.upper)]


def _totals(switch: sympy.Expr, problem: ScalarProblem, numbers: Set[sympy.Symbol]) -> dict[sympy.Expr, sympy.Symbol]:
    """A symbol for each integral that is one number for the whole problem."""
    bound = len(problem.coordinates) - len(problem.domain.ranges)
    integrals = switch.atoms(Over)
    return {one: sympy.Dummy() for one in integrals if len(one.variables) == bound and one.free_symbols <= numbers}


def _switches(node: sympy.Basic) -> Iterator[sympy.Expr]:
    match node:
        case sympy.Rel() | Minimum() | Maximum() | Clip():
            yield from (node.args[0] - other for other in node.args[1:])
        case sympy.Abs() | sympy.sign():
            yield node.args[0]
        case Table():
            # More knots than these are refused all the same.
            for argument, knots in zip(node.arguments, node.grid.knots, strict=True):
                yield from (argument - sympy.Rational(knot) for knot in knots[1:-1][: 2 * MOST_PANELS].tolist())
