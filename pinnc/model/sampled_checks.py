"""Checks, on sample points, that tables are read between their points and functions where they live."""

import contextlib
import itertools
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import sympy
from sympy.core.function import AppliedUndef

from pinnc.diagnostics import SourceSpan, error
from pinnc.formula import evaluate
from pinnc.geometry import Region, Whole
from pinnc.model import bodies
from pinnc.model.asymptotics import Unsettled
from pinnc.model.data import ROUNDING, outside, wrapped
from pinnc.model.faults import Fault
from pinnc.model.formulas import to_formula
from pinnc.model.nodes import Along, At, Over, Table, at, walk
from pinnc.model.problem import Unknown
from pinnc.model.scattered import Scatter
from pinnc.model.scope import Scope
from pinnc.model.tensors import Tensor

SAMPLES = 256
FAR = 1e30  # stands for an infinite bound
Cloud: TypeAlias = Mapping[sympy.Symbol, np.ndarray]  # the value of each variable at each point


def check_places(scope: Scope, value: Tensor, region: Region | None) -> None:
    whole = sympy.Tuple(*value.flat)
    if scope.bodies:
        whole = bodies.as_cases(scope, whole).replace(
            lambda node: isinstance(node, Along) and node.variable in scope.frame.space, _with_own_variable
        )
    if scope.files or whole.has(At):
        with contextlib.suppress(Unsettled):  # the final map of a line decides that
            whole = scope.written_out(scope.frame.mapped(whole))
            _SampledCheck(scope).visit(whole, _cloud(scope, region or Whole()))


def _with_own_variable(integral: Along) -> sympy.Expr:
    """An integral along a coordinate, as one that reads its functions elsewhere."""
    variable = sympy.Symbol(f"along {integral.variable}", real=True)
    return Along(at(integral.integrand, {integral.variable: variable}), variable, *integral.args[2:])


def check_order(scope: Scope, lower: sympy.Expr, upper: sympy.Expr, region: Region, span: SourceSpan) -> None:
    """Refuses bounds that cross somewhere in the region."""
    if lower != -sympy.oo and upper != sympy.oo:
        cloud = _cloud(scope, region)
        low, high = (_values(scope, scope.frame.mapped(end), cloud) for end in (lower, upper))
        if low is not None and high is not None and (low - high > 1e-12 * np.max(abs(high))).any():
            where = ", ".join(_named(scope, x, cloud[x][np.argmax(low - high)]) for x in scope.frame.free(lower, upper))
            message = "these bounds are reversed" + f" at {where}" * bool(where)
            raise error(message, span, "keep the lower below the upper everywhere")


def check_tables(scope: Scope, expression: sympy.Basic, region: Region | None, sizes: Sequence[Unknown]) -> None:
    """On the fixed domain, a table must serve for every size that the bounds of the unknown ones allow."""
    if not expression.has(Table) or scope.frame.chart is None:
        return
    moving = [size for size in scope.frame.chart.sizes if isinstance(size, AppliedUndef)]
    for table in expression.atoms(Table):
        if sympy.Tuple(*table.arguments).has(*moving):
            message = f"the table `{table.grid.path}` may be read outside its points as the end moves"
            raise Fault(message, "give a formula in its place, or a table in time alone")
    for ends in itertools.product(*((max(one.lower, -FAR), min(one.upper, FAR)) for one in sizes)):
        values = {one.symbol: sympy.Float(end) for one, end in zip(sizes, ends, strict=True)}
        try:
            _SampledCheck(scope, values).visit(scope.written_out(expression), _cloud(scope, region or Whole()))
        except Fault:
            names = ", ".join(f"`{one.symbol}`" for one in sizes)
            hint = f"bound it so that the table covers the domain, as in `unknown {sizes[0].symbol} = 1 in [0.5, 2]`"
            raise Fault(f"a table is read outside its points for some values of {names}", hint) from None


def is_positive(scope: Scope, size: sympy.Expr) -> bool:
    """On the fixed domain, as far as samples show."""
    values = _values(scope, size, _cloud(scope, Whole()))
    return values is None or bool((values > 0).all())


def _named(scope: Scope, coordinate: sympy.Symbol, value: float) -> str:
    return f"{coordinate} = {scope.frame.spelled(scope.frame.coordinates.index(coordinate), value)}"


def _cloud(scope: Scope, region: Region) -> Cloud:
    """Points of the region, with copies moved to both ends of each axis where the region reaches them."""
    frame = scope.frame
    points = frame.domain.sample(region, SAMPLES, np.random.default_rng(0)).at
    ends = itertools.product(range(min(len(frame.coordinates), 4)), (0, 1))
    for axis, end in ends:
        moved = points[:: max(1, len(points) // 32)].copy()
        moved[:, -1 - axis] = frame.bounds[-1 - axis][end]
        points = np.vstack([points, moved[frame.domain.contains(region, moved)]])
    return dict(zip(frame.coordinates, points.T, strict=True))


def _values(scope: Scope, expression: sympy.Basic, cloud: Cloud) -> np.ndarray | None:
    """The values at the points, unless they depend on the solution."""
    expression = scope.closed_form(expression)
    try:
        formula = to_formula(expression, list(cloud))
    except ValueError:
        return None
    if not expression.free_symbols <= cloud.keys():
        return None
    columns = list(cloud.values())
    with np.errstate(all="ignore"):
        return np.broadcast_to(evaluate(formula, columns, {}), columns[0].shape)


class _SampledCheck:
    def __init__(self, scope: Scope, sizes: Mapping[sympy.Symbol, sympy.Expr] | None = None) -> None:
        """With values for unknown `sizes`, only tables are checked."""
        self.scope, self.sizes = scope, sizes or {}

    def _values(self, expression: sympy.Basic, cloud: Cloud) -> np.ndarray | None:
        return _values(self.scope, expression.xreplace(self.sizes), cloud)

    def visit(self, expression: sympy.Basic, cloud: Cloud) -> None:
        for node in walk(expression, closed=(Over, Along, At, sympy.Piecewise)):
            match node:
                case Table():
                    self._table(node, cloud)
                case Over() if node.has(At, Table):
                    self.visit(node.integrand, _cloud(self.scope, node.region))
                case Along():
                    self._along(node, cloud)
                case At() if not self.sizes:
                    self._elsewhere(node, cloud)
                case sympy.Piecewise() if node.has(At, Table):
                    self._cases(node, cloud)

    def _table(self, node: Table, cloud: Cloud) -> None:
        grid = node.grid
        if isinstance(grid, Scatter):
            self._scattered(grid, [self._values(argument, cloud) for argument in node.arguments])
            return
        for name, knots, argument in zip(grid.coordinates, grid.knots, node.arguments, strict=True):
            values, slack = self._values(argument, cloud), ROUNDING * (knots[-1] - knots[0])
            if values is not None and (beyond := np.maximum(knots[0] - values, values - knots[-1])).max() > slack:
                message = f"the table `{grid.path}` is read at {name} = {values[beyond.argmax()]:g}, outside its points"
                raise Fault(message, f"they run from {knots[0]:g} to {knots[-1]:g}; add rows, or shorten the domain")

    def _scattered(self, table: Scatter, where: list[np.ndarray | None]) -> None:
        if len(known := [values for values in where if values is not None]) < len(where):
            return  # it is checked on the solution
        points, (lower, upper) = np.column_stack(known), np.transpose(table.knots)
        excess = np.where(((points < lower) | (points > upper)).any(axis=1), 1.0, 0.0) + table.excess.at(*known)
        if (excess >= 1).any():
            point = points[np.nanargmax(excess)]
            place = ", ".join(f"{name} = {z:g}" for name, z in zip(table.coordinates, point, strict=True))
            hint = "scattered points serve within their hull, and a little beyond; add rows, or shrink the domain"
            raise Fault(f"the table `{table.path}` is read at {place}, outside its points", hint)

    def _along(self, node: Along, cloud: Cloud) -> None:
        lower, upper = (self._values(end, cloud) for end in (node.lower, node.upper))
        self.visit(sympy.Tuple(node.lower, node.upper), cloud)
        if lower is None or upper is None or not all(np.isfinite(end).all() for end in (lower, upper)):
            return
        rows = np.arange(max(len(lower), SAMPLES)) % len(lower)
        fractions = np.clip(np.random.default_rng(len(cloud)).uniform(-0.5, 1.5, len(rows)), 0, 1)  # the ends too
        inner = {name: values[rows] for name, values in cloud.items()}
        self.visit(node.integrand, inner | {node.variable: lower[rows] + fractions * (upper - lower)[rows]})

    def _cases(self, node: sympy.Piecewise, cloud: Cloud) -> None:
        for value, condition in node.args:
            self.visit(condition, cloud)
            if (met := self._values(condition, cloud)) is None:
                return  # the solution decides which branch is read
            if met.any():
                self.visit(value, {name: values[met] for name, values in cloud.items()})
            if met.all():
                return
            cloud = {name: values[~met] for name, values in cloud.items()}

    def _elsewhere(self, node: At, cloud: Cloud) -> None:
        frame, place = self.scope.frame, node.place
        self.visit(node.args[2], cloud)
        moved = {name: _values(self.scope, value, cloud) for name, value in place.items() if name in frame.coordinates}
        columns = [values for name in frame.coordinates if (values := moved.get(name, cloud[name])) is not None]
        if len(columns) < len(frame.coordinates):
            return
        points = np.column_stack(columns)
        points = wrapped(self.scope, points[np.isfinite(points).all(axis=1)])
        whole_point = set(frame.space) <= node.body.free_symbols
        if (missed := outside(self.scope, points, whole_point)).any():
            beyond = abs(points - np.clip(points, frame.domain.lower, frame.domain.upper)).sum(axis=1)
            point = dict(zip(frame.coordinates, points[missed][beyond[missed].argmax()], strict=True))
            where = ", ".join(_named(self.scope, name, point[name]) for name in frame.free(node.body))
            hint = "keep the place inside, or give the value outside with `if(CONDITION, a, b)`"
            raise Fault(f"a function is read at {where}, outside the domain", hint)
        points = np.clip(points, frame.domain.lower, frame.domain.upper)
        for function in node.body.atoms(AppliedUndef) & self.scope.bodies.keys() if whole_point else ():
            if (missed := ~frame.domain.contains(home := self.scope.bodies[function], points, ROUNDING)).any():
                point = dict(zip(frame.coordinates, points[missed][0], strict=True))
                where = ", ".join(_named(self.scope, name, point[name]) for name in frame.space)
                message = f"`{function.name}` is read at {where}, outside {bodies.described(home)}, on which it lives"
                raise Fault(message, "keep the place inside, or read the function that lives there")
