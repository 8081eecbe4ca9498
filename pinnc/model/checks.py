"""What makes a well-formed problem unsound: unused unknowns, missing conditions in time, misplaced point values."""

from collections.abc import Iterator, Sequence

import numpy as np
import sympy

from pinnc.geometry import Region, Slice, Where
from pinnc.geometry.regions import sliced_axes
from pinnc.model.calculus import holds_function
from pinnc.model.coverage import check_coverage
from pinnc.model.extremes import check_extremes
from pinnc.model.faults import Fault, Faults
from pinnc.model.laws import check_laws
from pinnc.model.nodes import At, Delta, Over, walk
from pinnc.model.problem import Equation, ScalarProblem
from pinnc.model.regions import is_interior, parts_of
from pinnc.model.scope import Scope
from pinnc.model.tensors import Tensor
from pinnc.model.visits import check_controlled_tables

_SOURCE_HINT = "a `delta` is a source term of an interior equation, as in `-u'' = delta(x - 0.5)`"


def no_delta(value: Tensor) -> None:
    if any(entry.has(Delta) for entry in value.flat):
        raise Fault("a `delta` cannot stand here", _SOURCE_HINT)


def deltas_are_sources(sides: Tensor, region: Region | None) -> None:
    """An interior equation may be linear in deltas."""
    if not is_interior(region):
        no_delta(sides)
    whole = sympy.Tuple(*sides.flat)
    for node in walk(whole) if whole.has(Delta) else ():
        holders = sum(part.has(Delta) for part in node.args)
        if holders and (node.is_Pow or (node.is_Mul and holders > 1)):
            raise Fault("a product of deltas has no finite solution", "spread the load over a small patch instead")
        if holders and not isinstance(node, sympy.Tuple | sympy.Add | sympy.Mul | sympy.Piecewise | sympy.Derivative):
            raise Fault("a `delta` cannot stand inside a function or an integral", _SOURCE_HINT)


def no_point_value(scope: Scope, cost: sympy.Expr) -> None:
    """In two or more dimensions a point value makes the adjoint's source a delta, and the adjoint unbounded."""
    frame = scope.frame
    if len(frame.space) < 2:
        return

    def fixed(expression: sympy.Basic, known: frozenset[sympy.Symbol]) -> Iterator[frozenset[sympy.Symbol]]:
        for node in walk(expression, closed=(Over, At)):
            if isinstance(node, Over):
                for axes in sliced_axes(node.region):
                    yield from fixed(node.integrand, frozenset(frame.coordinates[axis] for axis in axes))
            elif isinstance(node, At) and holds_function(scope, node.body):
                constant = {name for name, value in node.place.items() if value.free_symbols <= steady | known}
                yield ((known - node.place.keys()) | constant) & node.body.free_symbols
            elif node.is_Function and node not in scope.abbreviations and holds_function(scope, node):
                yield known & node.free_symbols

    steady = {*scope.constants.values, *frame.coordinates[len(frame.space) :]}
    steady |= frame.chart.sizes if frame.chart else set()
    if any(len(names & set(frame.space)) == len(frame.space) for names in fixed(cost, frozenset())):
        message = "a cost cannot hold a point value in two or more space dimensions: its adjoint would be unbounded"
        raise Fault(message, "average over a small patch, as in `int(y where inside(disk(CENTRE, r)))`")


def check_problem(problem: ScalarProblem, faults: Faults, observed: Sequence[sympy.Expr]) -> None:
    """What is `observed` may have been measured only in other experiments."""
    if not problem.functions:
        raise Fault("there is nothing to solve for", "declare an unknown function, as in `field u`")
    _check_used(problem, faults, sympy.Tuple(*observed))
    check_extremes(problem, faults)
    check_laws(problem, faults)
    check_controlled_tables(problem, faults)
    if not faults.found:
        check_coverage(problem, faults)
    if not faults.found and problem.time is not None:
        check_conditions_in_time(problem, faults)


def _check_used(problem: ScalarProblem, faults: Faults, observed: sympy.Tuple) -> None:
    equations = sympy.Tuple(*(equation.residual for equation in problem.equations))
    cost = sympy.Tuple(
        *(stated.expression for stated in (problem.minimize, *problem.bounds, *problem.limits) if stated)
    )
    in_equations, in_cost = set(walk(equations)), set(walk(cost))
    variational = not any(is_interior(equation.region) for equation in problem.equations)
    for function in problem.functions:
        name, used = function.name, function.applied in in_equations
        if function.role == "control" and not problem.minimize:
            hint = "add a `minimize`; a function that data determine is a `field`"
            faults.add(f"nothing chooses the control `{function.group}`: there is no cost", function.span, hint)
        elif function.role == "control" and not used and function.applied not in in_cost:
            faults.add(f"the control `{name}` is not used", function.span, "put it in an equation, or remove it")
        elif function.role == "field" and not used and not (variational and function.applied in in_cost):
            faults.add(f"the field `{name}` is in no equation", function.span, "add an equation for it, or remove it")
    for unknown in () if problem.spectrum else problem.unknowns:
        if unknown.symbol not in in_equations | in_cost and not observed.has(unknown.symbol):
            faults.add(
                f"the unknown `{unknown.symbol}` is not used", unknown.span, "put it in an equation, or remove it"
            )
    sought = [*(function.applied for function in problem.functions), *(unknown.symbol for unknown in problem.unknowns)]
    sought += [law.symbol for law in problem.laws]
    if problem.minimize and not problem.minimize.expression.has(*sought):
        faults.add("the cost depends on nothing unknown", problem.minimize.span, "put a field or a control in it")


def _conditions(problem: ScalarProblem, equation: Equation) -> int:
    """How many conditions in time an equation can supply: one for each instant, or one if it ties instants together."""
    axis, residual = problem.domain.space, equation.residual
    if instants := {part for part in parts_of(equation.region) if isinstance(part, Slice) and part.axis == axis}:
        return len(instants)
    return int(problem.time not in residual.free_symbols)


def check_conditions_in_time(problem: ScalarProblem, faults: Faults) -> None:
    """Counts conditions against the orders in time. Data, a period or an equation for a past may stand in for them."""
    axis = problem.domain.space
    interior = [e for e in problem.equations if is_interior(e.region) and not _conditions(problem, e)]
    in_phases = any(isinstance(p, Where) and _mentions(p.condition, axis) for e in interior for p in parts_of(e.region))
    chosen = problem.minimize and not problem.unknowns and all(f.role == "field" for f in problem.functions)
    if problem.observations or axis in problem.domain.periodic or in_phases or chosen or not interior:
        return
    fields = [function for function in problem.functions if function.role == "field"]
    column = {function.name: index for index, function in enumerate(fields)}
    orders = np.full((len(interior), len(fields)), -1000)  # where a field is absent from an equation
    for row, equation in zip(orders, interior, strict=True):
        for read in problem.reads(equation.residual):
            if read.function in column:
                row[column[read.function]] = max(row[column[read.function]], read.axes.count(axis))
    given = sum(_conditions(problem, equation) for equation in problem.equations)
    if given >= orders.max(axis=0, initial=0).sum():
        return
    from scipy.optimize import linear_sum_assignment  # slow to import

    # Pryce's structural analysis: the free constants number the most that pairing equations with fields can give.
    rows, columns = linear_sum_assignment(orders, maximize=True)
    if given < (needed := orders[rows, columns].sum()):
        stated = {read for e in problem.equations if _conditions(problem, e) for read in problem.reads(e.residual)}
        wanted = [(i, fields[j].name, k) for i, j in zip(rows, columns, strict=True) for k in range(orders[i, j])]
        row, name, order = next((w for w in wanted if (w[1], (axis,) * w[2]) not in stated), wanted[0])
        missing = f"{name}_{str(problem.time) * order}" if order else name
        hint = (
            f"add one such as `{missing} = ... at {problem.time} = {problem.spelled(axis, problem.domain.lower[axis])}`"
        )
        message = f"too few conditions in time: the equations need {needed}, and the file gives {given}"
        faults.add(message, interior[row].span, hint)


def _mentions(formula: object, axis: int) -> bool:
    return isinstance(formula, tuple) and (formula == ("coordinate", axis) or any(_mentions(f, axis) for f in formula))
