"""The equations as the planner sees them: for each, the coefficient of every derivative, as a closed form."""

import functools
import math
from collections import ChainMap, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import sympy
from sympy.core.function import AppliedUndef

from pinnc.formula import Formula, evaluate
from pinnc.geometry import Region, Where
from pinnc.geometry.bisection import bisected
from pinnc.model.formulas import to_formula
from pinnc.model.nodes import NUDGE, Along, At, Clip, FromPotential, LawAt, Over, Table, differentiate, is_normal, walk
from pinnc.model.problem import Partial, ScalarProblem

OPAQUE = (sympy.Derivative, AppliedUndef, At, Over, Along, Table, LawAt, FromPotential)


@dataclass(frozen=True, eq=False)
class Operator:
    """One equation. In its formulas a read is a parameter, and what is not local counts as 0."""

    region: Region
    expression: sympy.Expr  # written out
    residual: Formula
    coefficients: Mapping[Partial, Formula]
    interior: bool
    slopes: Mapping[Partial, sympy.Expr]  # the coefficients, before they became formulas

    @property
    def order(self) -> int:
        return max((len(read.axes) for read in self.coefficients), default=0)


def boundaries(kinds: Callable[[np.ndarray], np.ndarray], line: np.ndarray) -> np.ndarray:
    """The places, between consecutive points of a line, at which the rows that `kinds` gives change: by bisection."""
    known = kinds(line).reshape(len(line), -1)
    changes = np.flatnonzero((known[1:] != known[:-1]).any(axis=1))

    def same(middle: np.ndarray) -> np.ndarray:
        return (kinds(middle).reshape(len(middle), -1) == known[changes]).all(axis=1)

    return bisected(line[changes], line[changes + 1], same)[1]


def _surface(region: Region) -> Region:
    """The conditions on a slice through several materials are stated for each part of it."""
    return _surface(region.region) if isinstance(region, Where) else region


def _name(read: Partial) -> str:
    return f"{read.function} {read.axes}"


class Operators:
    """A problem's equations, and the means to take their coefficients at points."""

    def __init__(self, problem: ScalarProblem) -> None:
        self.problem, self.domain = problem, problem.domain
        self.rng = np.random.default_rng(0)  # the plan does not depend on the seed
        self.lengths = np.asarray(self.domain.upper) - np.asarray(self.domain.lower)
        self.numbers = {symbol.name: float(value) for symbol, value in problem.parameters.items()}
        self.numbers |= {unknown.symbol.name: unknown.guess for unknown in problem.unknowns}
        stated = [(equation.region, equation.residual) for equation in problem.equations]
        stated += [(one.region, one.integrand) for one in problem.objectives if one.penalty and one.kind != "slackness"]
        self.all = [self._operator(region, residual) for region, residual in stated if region is not None]
        self.interior = [operator for operator in self.all if operator.interior]
        self.conditions = [op for op in self.all if not op.interior and not op.expression.has(NUDGE)]
        self.interfaces = tuple(dict.fromkeys(_surface(op.region) for op in self.all if op.expression.has(NUDGE)))
        costs = [problem.written_out(o.integrand) for o in problem.objectives if not o.penalty or o.kind == "slackness"]
        self.expressions = [operator.expression for operator in self.all] + costs
        self._within: dict[Region, dict[bytes, bool]] = defaultdict(dict)
        # Each function of a system asks about the same corners.
        self._holding_at, self._prescribed = functools.cache(self._find_holding), functools.cache(self._find_prescribed)

    def _operator(self, region: Region, residual: sympy.Expr) -> Operator:
        problem = self.problem
        expression = problem.written_out(residual)
        reads: dict[Partial, sympy.Symbol] = {}
        stand_ins: dict[sympy.Basic, sympy.Basic] = {}
        rough = expression.replace(lambda node: isinstance(node, Table | LawAt | FromPotential), self._roughly)
        for node in walk(rough, closed=OPAQUE):
            if isinstance(node, sympy.Derivative | AppliedUndef):
                (read,) = problem.reads(node)
                stand_ins[node] = reads[read] = sympy.Symbol(_name(read), real=True)
            elif isinstance(node, OPAQUE):
                stand_ins[node] = sympy.Symbol(f"elsewhere {len(stand_ins)}", real=True)
        local = rough.xreplace(stand_ins)
        slopes = {read: differentiate(local, symbol) for read, symbol in reads.items()}
        coefficients = {read: self.formula(slope) for read, slope in slopes.items()}
        interior = self.domain.dimension(region) == self.domain.axes - len(self.domain.ranges)
        return Operator(region, expression, self.formula(local), coefficients, interior, slopes)

    def _roughly(self, node: Table | LawAt | FromPotential) -> sympy.Expr:
        """A table counts as its mean size, and a law as its guess. Each varies a little, so that its reads stay."""
        if isinstance(node, FromPotential):
            return node.potential
        if isinstance(node, LawAt):
            (law,) = (one for one in self.problem.laws if one.symbol == node.symbol)
            size, ranges = law.level / (law.upper - law.lower) ** node.order, [(node.argument, law.lower, law.upper)]
        else:
            pairs = zip(node.arguments, node.grid.knots, strict=True)
            size, ranges = np.abs(node.grid.values).mean(), [(z, knots.min(), knots.max()) for z, knots in pairs]
        read = ((z, sympy.Float(low), sympy.Float(high)) for z, low, high in ranges if self.problem.reads(z))
        shares = ((Clip(z, low, high) - low) / (high - low) for z, low, high in read)
        return sympy.Float(size) * (1 + sympy.Add(*shares) / 10)

    def formula(self, expression: sympy.Basic) -> Formula:
        return to_formula(expression, self.problem.coordinates)

    def is_known(self, expression: sympy.Basic) -> bool:
        """Whether it is a closed form in the coordinates and parameters, with at least one coordinate."""
        symbols, coordinates = expression.free_symbols, set(self.problem.coordinates)
        closed = not expression.has(*OPAQUE) and not any(map(is_normal, symbols))
        return closed and bool(symbols & coordinates) and symbols <= coordinates | set(self.problem.parameters)

    def at(self, formula: Formula, points: np.ndarray, given: Mapping[str, float] | None = None) -> np.ndarray:
        """A formula at points of shape (count, axes). Reads that are not `given` are 0, as is what is not finite."""
        if isinstance(formula, float) and math.isfinite(formula):
            return np.full(len(points), formula)
        numbers = ChainMap(given or {}, self.numbers, defaultdict(float))  # type: ignore[arg-type]
        with np.errstate(all="ignore"):
            values = np.broadcast_to(evaluate(formula, points.T, numbers), len(points))
        return np.nan_to_num(np.real(values).astype(float), posinf=0.0, neginf=0.0)

    def sample(self, region: Region, count: int) -> np.ndarray:
        return self.domain.sample(region, count, self.rng).at

    def is_left_to_data(self, point: np.ndarray) -> bool:
        """Whether data stand in for a condition at this point of a wall. The fit is then smooth up to it."""
        return bool(self.problem.observations) and not self.holding_at(point)

    def locate(self, points: np.ndarray) -> None:
        """Prepares `holds` for many points, which cost a shape hardly more than one does."""
        for region in dict.fromkeys(operator.region for operator in self.all):
            self._locate(region, points)

    def _locate(self, region: Region, points: np.ndarray) -> list[bool]:
        keys, known = [point.tobytes() for point in points], self._within[region]
        if not all(key in known for key in keys):
            known |= zip(keys, self.domain.contains(region, points).tolist(), strict=True)
        return [known[key] for key in keys]

    def holds(self, operator: Operator, point: np.ndarray) -> bool:
        return self._locate(operator.region, point[None])[0]

    def holding_at(self, point: np.ndarray) -> list[Operator]:
        return self._holding_at(tuple(point))

    def _find_holding(self, point: tuple[float, ...]) -> list[Operator]:
        return [op for op in self.conditions if self.holds(op, np.array(point))]

    def prescribed(self, point: np.ndarray) -> dict[str, float]:
        """The values that conditions give to functions at a point, as `at` takes them."""
        return self._prescribed(tuple(point))

    def _find_prescribed(self, place: tuple[float, ...]) -> dict[str, float]:
        values, point = {}, np.array(place)
        for operator in self.holding_at(point):
            if operator.order == 0 and len(operator.coefficients) == 1:
                ((read, coefficient),) = operator.coefficients.items()
                if slope := self.at(coefficient, point[None])[0]:
                    values[_name(read)] = -self.at(operator.residual, point[None])[0] / slope
        return values

    def drifted(self, point: np.ndarray, state: Mapping[str, float], elapsed: float) -> dict[str, float]:
        """A state of first-order ordinary differential equations, moved along its slopes."""
        moved = dict(state)
        for operator in self.interior:
            if len(slopes := [read for read in operator.coefficients if read.axes]) == 1 == operator.order:
                rate, rest = (
                    self.at(f, point[None], state)[0] for f in (operator.coefficients[slopes[0]], operator.residual)
                )
                name = _name(Partial(slopes[0].function, ()))
                moved[name] = state.get(name, 0.0) - (elapsed * rest / rate if rate else 0.0)
        return moved

    @functools.cached_property
    def reads(self) -> set[Partial]:
        return {read for operator in self.interior for read in operator.coefficients}

    def order(self, function: str, axes: set[int]) -> int:
        """The most derivatives along these axes that an interior equation takes of a function."""
        counts = (sum(axis in axes for axis in read.axes) for read in self.reads if read.function == function)
        return max(counts, default=0)
