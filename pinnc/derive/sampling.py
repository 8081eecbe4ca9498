"""Values of expressions in NumPy, with a random smooth function or number for each unknown one."""

import functools
import itertools
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import sympy
from sympy import Expr
from sympy.core.function import AppliedUndef

from pinnc.derive.calculus import jet
from pinnc.formula import NUMPY, evaluate
from pinnc.functions import FUNCTIONS
from pinnc.geometry import Both, Boundary, Focus, Points, Region, Slice, Where
from pinnc.geometry.conditions import shapes_in
from pinnc.model.nodes import NUDGE, Along, At, Delta, Flux, Inside, LawAt, Over, Table, normal, unfold_fluxes
from pinnc.model.problem import ScalarProblem
from pinnc.model.scattered import Scatter

Substitution = Mapping[sympy.Symbol, Any]

PROBES = 60  # nodes at which a coefficient is looked at
NODES_PER_AXIS = 14  # for an integral, at the first level
MOST_NODES = 20_000
WAVES = 3
STEP_SIZE = 1e-30  # of a complex step


def _larger(a: Any, b: Any) -> Any:
    """At a tie the derivative is the mean of both, as it is with sign(0) = 0."""
    return np.where(a.real == b.real, (a + b) / 2, np.where(a.real > b.real, a, b))


def _smaller(a: Any, b: Any) -> Any:
    return -_larger(-a, -b)


def _stepped(name: str, *operands: Any) -> Any:
    """A function of the table. SciPy's would lose a tiny imaginary part, so the slopes carry it."""
    entry, real = FUNCTIONS[name], [np.real(operand) for operand in operands]
    if entry.domain[0] > -np.inf and not (entry.scipy or entry.defined):  # so that it has a value beyond its domain
        return NUMPY[name](*operands)
    value = evaluate(entry.defined, real, {}) if entry.defined else NUMPY[name](*real)
    for slope, operand in zip(entry.slopes, operands, strict=True):
        if slope and np.iscomplexobj(operand):
            value = value + 1j * np.where(operand.imag, operand.imag * evaluate(slope, real, {"f": value.real}), 0.0)
    return value


# Each is analytic between its kinks, so that a tiny imaginary part carries a derivative.
OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: functools.partial(_stepped, name) for name in FUNCTIONS},
    **{name: NUMPY[name.lower()] for name in ("Add", "Mul", "And", "Or", "Not")},
    "Pow": np.power,
    "ITE": np.where,
    "Tuple": lambda *parts: parts,
    "cot": lambda z: 1 / np.tan(z),
    "coth": lambda z: 1 / np.tanh(z),
    "Abs": lambda z: z * np.sign(z.real),
    "Maximum": _larger,
    "Minimum": _smaller,
    "Clip": lambda z, lower, upper: _smaller(_larger(z, lower), upper),
    "StrictLessThan": lambda a, b: a.real < b.real,
    "LessThan": lambda a, b: a.real <= b.real,
    "StrictGreaterThan": lambda a, b: a.real > b.real,
    "GreaterThan": lambda a, b: a.real >= b.real,
    "Equality": np.equal,
    "Unequality": np.not_equal,
}


def nodes(problem: ScalarProblem, region: Region, foci: Iterable[Focus] = ()) -> Points:
    return problem.domain.quadrature(region, PROBES, foci)


class TrialFunctions:
    """Each function is a constant plus a few waves, times its entry in `sizes`; a number is that constant.

    With a `spread`, each also has a random sign and is up to 10^spread times larger or smaller. Integrals are split at
    the `breaks`, and each `level` has more nodes. The `nudge` is a share of the domain's size.
    """

    def __init__(
        self,
        problem: ScalarProblem,
        seed: int = 0,
        sizes: Mapping[str, complex] = {},
        spread: float = 0.0,
        level: int = 1,
        breaks: Iterable[Focus] = (),
        nudge: float = 1e-12,
    ) -> None:
        self.problem, self.seed, self.sizes, self.spread, self.level = problem, seed, sizes, spread, level
        self.lower, self.lengths = problem.domain.lower, problem.domain.upper - problem.domain.lower
        ranged = range(problem.domain.axes - len(problem.domain.ranges), problem.domain.axes)
        self.constants = {problem.coordinates[axis]: self.lower[axis] + 0.4 * self.lengths[axis] for axis in ranged}
        self.constants[NUDGE] = nudge * self.lengths.min()
        self.breaks = tuple(breaks)
        self._waves = functools.cache(self._drawn)
        self._rule = functools.cache(self._quadrature)

    def on(self, expression: Expr, points: Points) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.broadcast_to(self._value(expression, self._bound(points)), points.weight.shape)

    def stacked(self, expressions: sympy.Tuple, points: Points, given: Substitution) -> np.ndarray:
        """Of shape (expressions, cases, points). Each `given` value may have a first axis of cases."""
        with np.errstate(all="ignore"):
            values = self._value(expressions, {**self._bound(points), **given})
        return np.stack(np.broadcast_arrays(points.weight[None], *values))[1:]

    def number(self, expression: Expr) -> complex:
        with np.errstate(all="ignore"):
            return complex(self._value(expression, {}))

    def periodic(self, expression: Expr, axis: int, points: Points) -> bool:
        """Whether an expression is the same at both ends of an axis."""
        values = []
        for fraction in (1e-13, 1 - 1e-13, 0.3):
            at = points.at.copy()
            at[:, axis] = self.lower[axis] + fraction * self.lengths[axis]
            values.append(self.on(expression, points._replace(at=at)))
        return not np.any(abs(values[0] - values[1]) > 1e-8 * np.abs(values).max())

    def _bound(self, points: Points) -> dict[sympy.Symbol, Any]:
        coordinates = dict(zip(self.problem.coordinates, points.at.T, strict=True))
        return coordinates | {normal(axis): column for axis, column in enumerate(points.normal.T)}

    def _drawn(self, name: str) -> tuple[complex, np.ndarray, np.ndarray]:
        """A size, and the phases and wave numbers of the waves."""
        rng = np.random.default_rng([self.seed, zlib.crc32(name.encode())])
        scale = rng.choice([-1, 1]) * 10 ** rng.uniform(-self.spread, self.spread) if self.spread else 1.0
        numbers = rng.uniform(0.5, 2.0, (WAVES, len(self.lengths))) * rng.choice([-1, 1], (WAVES, len(self.lengths)))
        numbers[:, self.problem.domain.periodic] = 2 * np.pi * np.sign(numbers[:, self.problem.domain.periodic])
        return (
            self.sizes.get(name, rng.uniform(0.8, 1.2)) * scale,
            rng.uniform(0, 2 * np.pi, WAVES),
            numbers / self.lengths,
        )

    def _function(self, node: Expr, values: Substitution) -> Any:
        function, along = jet(node)
        size, phases, numbers = self._waves(function.name)
        index = self.problem.coordinates.index
        total = 0.0 if along else 1.0
        for phase, wave in zip(phases, numbers, strict=True):
            angle = phase + sum(wave[index(x)] * (values[x] - self.lower[index(x)]) for x in function.args)
            total = total + np.prod(wave[list(map(index, along))]) * np.sin(angle + len(along) * np.pi / 2) / (
                WAVES + 1
            )
        return size * total

    def _value(self, expression: Expr, bound: Substitution) -> Any:
        values = {**bound, **self.constants}

        @functools.cache
        def visit(node: sympy.Basic) -> Any:
            match node:
                case _ if node in values:
                    return np.asarray(values[node])
                case sympy.Add() | sympy.Mul() | sympy.Pow():  # most nodes, which need no further look
                    pass
                case _ if jet(node)[0] in self.problem.abbreviations:
                    return visit(self.problem.written_out(node))
                case _ if isinstance(jet(node)[0], Flux):
                    return visit(unfold_fluxes(node))
                case sympy.Symbol():
                    return (
                        visit(self.problem.parameters[node])
                        if node in self.problem.parameters
                        else np.asarray(self._waves(node.name)[0])
                    )
                case sympy.Number() | sympy.NumberSymbol():
                    return np.float64(node)
                case sympy.zoo:
                    return np.float64(np.nan)
                case sympy.true | sympy.false:
                    return np.bool_(bool(node))
                case AppliedUndef() | sympy.Derivative():
                    return np.asarray(self._function(node, values))
                case sympy.Piecewise():
                    return np.select([visit(case.cond) for case in node.args], [visit(case.expr) for case in node.args])
                case Delta():
                    return np.float64(1.0)  # it stands for its own coefficient
                case Inside():
                    return node.holds(*(visit(x).real for x in node.place))
                case Table():
                    return _interpolated(node, [visit(argument).real for argument in node.arguments])
                case LawAt():  # any smooth law will do
                    return 2 * (node.order == 0) + np.sin(visit(node.argument) + int(node.order) * np.pi / 2)
                case At():
                    return self._value(node.body, values | {x: visit(value).real for x, value in node.place.items()})
                case Along():
                    return self._along(node, visit(node.lower), visit(node.upper), values)
                case Over():
                    return self._over(node, values)
            return OPERATIONS[type(node).__name__](*map(visit, node.args))

        return visit(expression)

    def _along(self, integral: Along, lower: Any, upper: Any, values: Substitution) -> Any:
        values = {s: value for s, value in values.items() if s in integral.free_symbols}
        cuts = [focus.region for focus in self.breaks if isinstance(focus.region, Slice)]
        knots = sorted(cut.value for cut in cuts if self.problem.coordinates[cut.axis] == integral.variable)
        unit, weights = (
            _leading(column, values) for column in np.polynomial.legendre.leggauss(2 * NODES_PER_AXIS * self.level)
        )
        ends, total = [lower, *(np.clip(knot, lower, upper) for knot in knots), upper], 0.0
        for start, end in itertools.pairwise(ends):
            inner = self._value(
                integral.integrand, values | {integral.variable: start + (end - start) * (unit + 1) / 2}
            )
            total = total + (end - start) / 2 * (weights * inner).sum(axis=0)
        return total

    def _over(self, integral: Over, values: Substitution) -> Any:
        values = {s: value for s, value in values.items() if s in integral.free_symbols}
        region = integral.region
        if self.problem.time is not None and self.problem.time not in integral.variables:
            region = Both((region, Slice(self.problem.domain.space, self.lower[self.problem.domain.space])))
        points = self._rule(region)
        inner = {s: _leading(column, values) for s, column in self._bound(points).items() if s not in values}
        return (_leading(points.weight, values) * self._value(integral.integrand, values | inner)).sum(axis=0)

    def _quadrature(self, region: Region) -> Points:
        """A part takes the nodes of its whole, so that the integrals over parts add up to rounding, kinks or not."""
        domain = self.problem.domain
        whole = region.region if isinstance(region, Where) and not shapes_in(region.condition) else region
        if domain.on_boundary(region):
            whole = Boundary() if domain.dimension(region) == domain.dimension(Boundary()) else region
        if whole != region:
            points = self._rule(whole)
            return points._replace(weight=points.weight * domain.contains(region, points.at, 1e-12))
        pieces = (1 + len(self.breaks)) * (len(domain.faces()) if domain.on_boundary(region) else 1)
        count = min(pieces * NODES_PER_AXIS ** max(domain.dimension(region), 0), MOST_NODES) * 3 ** (self.level - 1)
        return domain.quadrature(region, count, self.breaks)


def _leading(column: np.ndarray, values: Substitution) -> np.ndarray:
    """The nodes of an integral along a new first axis, ahead of those of the free variables."""
    return column.reshape(-1, *[1] * max(map(np.ndim, values.values()), default=0))


def _interpolated(table: Table, arguments: list[Any]) -> Any:
    if isinstance(table.grid, Scatter):
        return table.grid.at(*arguments)
    corners: list[tuple[tuple[Any, ...], Any]] = [((), 1.0)]
    for axis, (knots, x) in enumerate(zip(table.grid.knots, arguments, strict=True)):
        left = np.clip(np.searchsorted(knots, x) - 1, 0, len(knots) - 2)
        width = knots[left + 1] - knots[left]
        shares = (
            (-1 / width, 1 / width)
            if axis in table.grid.slopes
            else ((knots[left + 1] - x) / width, (x - knots[left]) / width)
        )
        corners = [((*index, left + step), weight * shares[step]) for index, weight in corners for step in (0, 1)]
    return sum(weight * table.grid.values[index] for index, weight in corners)
