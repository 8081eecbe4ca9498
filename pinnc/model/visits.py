"""Where a table is read at values that only the solution tells."""

from collections.abc import Iterator
from typing import NamedTuple

import sympy

from pinnc.diagnostics import SourceSpan
from pinnc.geometry import Region, Whole
from pinnc.model.nodes import Along, Over, Table, at, unfold_fluxes, walk
from pinnc.model.problem import ScalarProblem
from pinnc.model.scattered import Scatter

STATIONS = 8  # the stretches of an integral along one variable, at whose ends an argument is taken


class Visit(NamedTuple):
    """An argument all over a region. It has no value where its case is not taken."""

    subject: str  # the path of the table
    variable: str
    lower: float
    upper: float
    argument: sympy.Expr
    region: Region | None


def visits(problem: ScalarProblem) -> dict[Visit, SourceSpan]:
    """Each with the first statement that makes it."""
    found: dict[Visit, SourceSpan] = {}
    for expression, region, span in _statements(problem) if problem.files else ():
        if expression.has(Table) or any(one.has(Table) for one in problem.abbreviations.values()):
            for visit in _within(problem, unfold_fluxes(problem.written_out(expression)), region, sympy.true):
                found.setdefault(visit, span)
    return found


def _statements(problem: ScalarProblem) -> Iterator[tuple[sympy.Expr, Region | None, SourceSpan]]:
    yield from ((one.residual, one.region, one.span) for one in problem.equations)
    yield from ((one.integrand, one.region, one.span) for one in problem.objectives)
    yield from ((value, function.region, function.span) for function, value in problem.eliminated)
    yield from ((one.expression, Whole(), one.span) for one in problem.observations)
    yield from ((one.expression, None, one.span) for one in (*problem.reports.values(), problem.cost) if one)


def _within(problem: ScalarProblem, part: sympy.Basic, region: Region | None, taken: sympy.Basic) -> Iterator[Visit]:
    unknowns = {unknown.symbol for unknown in problem.unknowns}

    def visit(subject: str, variable: str, lower: float, upper: float, argument: sympy.Expr) -> Visit:
        argument = sympy.Piecewise((argument, taken))
        varies = argument.free_symbols & set(problem.coordinates)
        return Visit(subject, variable, float(lower), float(upper), argument, (region or Whole()) if varies else None)

    for node in walk(part, closed=(Over, Along, sympy.Piecewise)):
        match node:
            case Table():
                for name, ends, argument in zip(node.grid.coordinates, node.grid.knots, node.arguments, strict=True):
                    if problem.reads(both := sympy.Tuple(argument, taken)) or both.free_symbols & unknowns:
                        yield visit(node.grid.path, name, ends[0], ends[-1], argument)
                both = sympy.Tuple(*node.arguments, taken)
                if isinstance(node.grid, Scatter) and (problem.reads(both) or both.free_symbols & unknowns):
                    yield visit(
                        node.grid.path, "distance from the hull", 0, 1, Table(node.grid.excess, *node.arguments)
                    )
            case Over() if node.has(Table):
                yield from _within(problem, node.integrand, node.region, sympy.true)
            case Along() if node.has(Table):
                places = (node.lower + (node.upper - node.lower) * index / STATIONS for index in range(STATIONS + 1))
                inner = (at(node.integrand, {node.variable: place}) for place in places)
                yield from _within(problem, sympy.Tuple(node.lower, node.upper, *inner), region, taken)
            case sympy.Piecewise() if node.has(Table):
                open_ = taken
                for value, condition in node.args:
                    yield from _within(problem, condition, region, open_)
                    yield from _within(problem, value, region, open_ & condition)
                    open_ &= ~condition
