"""Where tables and laws are read, at values that only the solution may tell."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import sympy

from pinnc.diagnostics import SourceSpan
from pinnc.geometry import Region, Whole
from pinnc.model.faults import Faults
from pinnc.model.nodes import Along, LawAt, Over, Table, at, unfold_fluxes, walk
from pinnc.model.problem import ScalarProblem
from pinnc.model.scattered import Scatter

STATIONS = 8  # the stretches of an integral along one variable, at whose ends an argument is taken

Statement = tuple[sympy.Expr, Region | None, SourceSpan]


class Visit(NamedTuple):
    """An argument all over a region. It has no value where its case is not taken."""

    subject: str  # the path of the table, or the name of the law
    variable: str
    lower: float
    upper: float
    argument: sympy.Expr
    region: Region | None
    of_law: bool = False


def trained_visits(problem: ScalarProblem) -> dict[Visit, SourceSpan]:
    """Those of the equations, the cost and the data, each with the first statement that makes it."""
    statements: list[Statement] = [(one.residual, one.region, one.span) for one in problem.equations]
    statements += [(one.integrand, one.region, one.span) for one in problem.objectives]
    return _visits(problem, statements + [(one.expression, Whole(), one.span) for one in problem.observations])


def reported_visits(problem: ScalarProblem) -> dict[Visit, SourceSpan]:
    statements: list[Statement] = [(value, one.region, one.span) for one, value in problem.eliminated]
    numbers = filter(None, (*problem.reports.values(), problem.cost))
    return _visits(problem, statements + [(one.expression, None, one.span) for one in numbers])


def check_controlled_tables(problem: ScalarProblem, faults: Faults) -> None:
    """The adjoint equation would hold the table's slope, which jumps at places that the solution decides."""
    if problem.minimize and not problem.observations:
        stated = [(one.residual, one.span) for one in problem.equations]
        stated += [(one.expression, one.span) for one in (problem.minimize, *problem.bounds, *problem.limits)]
        for span in dict.fromkeys(span for part, span in stated if any(map(problem.reads, part.atoms(Table)))):
            faults.add("under `minimize`, a table cannot be read at the solution", span, "give a smooth formula")


def _visits(problem: ScalarProblem, statements: Iterable[Statement]) -> dict[Visit, SourceSpan]:
    found: dict[Visit, SourceSpan] = {}
    hidden = any(one.has(Table) for one in problem.abbreviations.values()) if problem.files else False
    for expression, region, span in statements if problem.files else ():
        if hidden or expression.has(Table, LawAt):
            for visit in _within(problem, unfold_fluxes(problem.written_out(expression)), region, sympy.true):
                found.setdefault(visit, span)
    return found


def _within(problem: ScalarProblem, part: sympy.Basic, region: Region | None, taken: sympy.Basic) -> Iterator[Visit]:
    laws = {law.symbol: law for law in problem.laws}
    sought = {*laws, *(unknown.symbol for unknown in problem.unknowns)}

    def is_sought(*arguments: sympy.Expr) -> bool:
        return bool(problem.reads(whole := sympy.Tuple(*arguments, taken)) or whole.free_symbols & sought)

    def placed(argument: sympy.Expr) -> tuple[sympy.Expr, Region | None]:
        argument = sympy.Piecewise((argument, taken))
        return argument, (region or Whole()) if argument.free_symbols & set(problem.coordinates) else None

    for node in walk(part, closed=(Over, Along, sympy.Piecewise)):
        match node:
            case LawAt():
                law = laws[node.symbol]
                yield Visit(law.name, law.variable, law.lower, law.upper, *placed(node.argument), True)
            case Table():  # the text alone has shown whether any other argument stays within the points
                grid, arguments = node.grid, node.arguments
                for name, knots, argument in zip(grid.coordinates, grid.knots, arguments, strict=True):
                    if is_sought(argument):
                        yield Visit(grid.path, name, float(knots[0]), float(knots[-1]), *placed(argument))
                if isinstance(grid, Scatter) and is_sought(*arguments):
                    yield Visit(grid.path, "distance from the hull", 0, 1, *placed(Table(grid.excess, *arguments)))
            case Over() if node.has(Table, LawAt):
                yield from _within(problem, node.integrand, node.region, sympy.true)
            case Along() if node.has(Table, LawAt):
                places = (node.lower + (node.upper - node.lower) * index / STATIONS for index in range(STATIONS + 1))
                inner = (at(node.integrand, {node.variable: place}) for place in places)
                yield from _within(problem, sympy.Tuple(node.lower, node.upper, *inner), region, taken)
            case sympy.Piecewise() if node.has(Table, LawAt):
                open_ = taken
                for value, condition in node.args:
                    yield from _within(problem, condition, region, open_)
                    yield from _within(problem, value, region, open_ & condition)
                    open_ &= ~condition
