"""For each way in which an expression's data may be narrow, a closed form whose valley lies just there.

A height is within 1 of its minimum where a case holds, a bell is not small, or a step is on its way. Factors that
multiply add their heights, so that a spot that is narrow in several coordinates is found as a whole.
"""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy
import sympy

from pinnc.formula import Formula, axes_of, evaluate
from pinnc.geometry import Box, Difference, Shape, Union
from pinnc.geometry.shapes import hull
from pinnc.geometry.valleys import low_share
from pinnc.model.formulas import to_formula
from pinnc.model.functions import STAIRS, TURNING, Listed
from pinnc.model.inside import inside
from pinnc.model.nodes import Along, Clip, Inside, Maximum, Minimum, Over, Table, at, differentiate, switches, walk
from pinnc.model.scattered import Scatter
from pinnc.plan.enrichments import add, mul, power
from pinnc.plan.operators import OPAQUE

UNMET = 1e100  # the height of missing a condition by 1
HIGH_POWER = 8
MOST_PRODUCTS = 256
FEW_PRODUCTS = 16
WIDE = 0.4  # the share of a region from which a factor does not make a product narrow
PARTNERS = 3  # of a switch, with which it may enclose a pulse
COARSE = 256  # the cells of a table that even samples would see
MOST_KNOTS = 300


@dataclass(frozen=True, eq=False)
class Data:
    """What counts as data: closed forms in the `coordinates`, in fixed `numbers`, and in symbols that are `open`.

    The values of those are known only after the solve. `samples` are even points of the term's region.
    """

    coordinates: tuple[sympy.Symbol, ...]
    numbers: Mapping[str, float]
    samples: np.ndarray
    open: frozenset[sympy.Symbol] = frozenset()

    def is_known(self, expression: sympy.Basic) -> bool:
        varying = {symbol for symbol in expression.free_symbols if symbol.name not in self.numbers}
        return bool(varying) and varying <= {*self.coordinates, *self.open} and not expression.has(*OPAQUE)

    def formula(self, expression: sympy.Basic) -> Formula:
        return to_formula(expression, self.coordinates)

    def at(self, formula: Formula, points: np.ndarray) -> np.ndarray:
        numbers = {name: np.float64(value) for name, value in self.numbers.items()}
        return np.broadcast_to(evaluate(formula, points.T, numbers), len(points))

    def share(self, height: Formula) -> float:
        return 0.0 if self.open else low_share(self.at(height, self.samples))


def heights(data: Data, expression: sympy.Expr, cases: bool = True) -> list[Formula]:
    """Without `cases`, switches and knots are left out."""
    levels: dict[sympy.Expr, None] = {}

    def below(level: sympy.Expr) -> list[Formula]:
        if not (cases and data.is_known(level)):
            return []
        levels[level] = None
        return [_unmet(data.formula(level))]

    def holding(condition: sympy.Basic) -> list[Formula]:
        """One height for each alternative. What depends on the solution is taken to hold."""
        if isinstance(condition, sympy.Or):
            return [height for part in sympy.ordered(condition.args) for height in holding(part)]
        if isinstance(condition, sympy.And):
            choices = itertools.product(*filter(None, map(holding, sympy.ordered(condition.args))))
            return [add(*choice) for choice in itertools.islice(choices, MOST_PRODUCTS) if choice]
        if isinstance(condition, Inside):
            return [height for shape in _parts(condition.shape) for height in holding(_boxed(shape, condition.place))]
        if isinstance(condition, sympy.Not) and isinstance(
            shape := getattr(condition.args[0], "shape", None), Difference
        ):
            return holding(Inside(shape.removed, *condition.args[0].place))
        return below(condition.lts - condition.gts) if isinstance(condition, sympy.Rel) else []

    def own(node: sympy.Basic) -> Iterator[Formula]:
        match node:
            case sympy.Abs() | sympy.sign():
                yield from (*below(node.args[0]), *below(-node.args[0]))
            case Listed() if node.entry.steps:
                (level, *_) = switches(node)
                yield from (*below(level), *below(-level))
            case Minimum() | Maximum() | Clip():
                for other in node.args[1:]:
                    yield from (*below(node.args[0] - other), *below(other - node.args[0]))
            case sympy.atan2() if data.is_known(node):
                for first, second in itertools.permutations(node.args):
                    yield from (*below(first), *below(-first), power(data.formula(first / second), 2))
            case sympy.Pow() if data.is_known(node.exp) and data.is_known(node):
                yield from _exponential(data, mul(data.formula(node.exp), ("log", ("abs", data.formula(node.base)))))
            case Table() if cases:
                yield from _odd_knots(data, node)
            case sympy.Function() | sympy.Pow() if data.is_known(_argument(node)):
                yield from _smooth(data, node)

    @functools.cache
    def wide_axes(height: Formula) -> tuple[bool, set[int]]:
        return data.share(height) > WIDE, axes_of(height)

    def adds_nothing(pair: tuple[Formula, Formula]) -> bool:
        (wide, axes), (other_wide, other_axes) = map(wide_axes, pair)
        return (wide or other_wide) and not axes & other_axes

    def together(first: list[Formula], second: list[Formula]) -> list[Formula]:
        pairs: Iterator[tuple[Formula, Formula]] = itertools.product(first, second)
        if len(first) * len(second) > FEW_PRODUCTS:
            pairs = itertools.filterfalse(adds_nothing, pairs)
        return [*first, *second, *itertools.starmap(add, itertools.islice(pairs, MOST_PRODUCTS))]

    @functools.cache
    def visit(node: sympy.Basic) -> list[Formula]:
        match node:
            case Over():
                return []
            case Along():
                return visit(at(node.integrand, {node.variable: (node.lower + node.upper) / 2}))
            case sympy.Mul():
                return functools.reduce(together, map(visit, node.args))
            case sympy.Piecewise():
                found = []
                for value, condition in node.args[:-1]:
                    met, unmet = (holding(sympy.to_nnf(side, simplify=False)) for side in (condition, ~condition))
                    found += [*together(met, visit(value)), *together(unmet, visit(node.args[-1].expr))]
                return [*found, *(height for _, condition in node.args for height in visit(condition))]
        return list(dict.fromkeys([*own(node), *(height for part in node.args for height in visit(part))]))

    found = visit(expression)
    return list(dict.fromkeys([*found, *_slivers(data, list(levels))]))


def has_curved_switch(data: Data, expression: sympy.Expr) -> bool:
    """Whether a switch or a table is not linear in the one coordinate, so that no rule is cut where it turns."""
    (variable,), kinds = data.coordinates, (sympy.Rel, sympy.Abs, sympy.sign, Minimum, Maximum, Clip, Table)
    sides = (side for node in walk(expression) if isinstance(node, kinds) for side in node.args)
    shaped = any(variable in node.free_symbols for node in expression.atoms(Inside))
    shaped |= any(isinstance(one.grid, Scatter) and variable in one.free_symbols for one in expression.atoms(Table))
    shaped |= any(variable in node.free_symbols for node in expression.atoms(*STAIRS))
    return shaped or any(data.is_known(side) and differentiate(side, variable).has(variable) for side in sides)


def _parts(shape: Shape) -> list[Shape]:
    return [one for part in shape.parts for one in _parts(part)] if isinstance(shape, Union) else [shape]


def _boxed(shape: Shape, place: Sequence[sympy.Expr]) -> sympy.Basic:
    """That a point is in the box around a shape. A height is saved with the plan, and so holds no shape."""
    return inside(Box(*(tuple(corner.tolist()) for corner in hull(shape))), place)


def _unmet(level: Formula) -> Formula:
    return mul(UNMET, ("max", level, 0.0))


def _argument(node: sympy.Basic) -> sympy.Expr:
    return node.args[isinstance(node, Listed) and node.entry.has_order]


def _smooth(data: Data, node: sympy.Basic) -> Iterator[Formula]:
    argument = data.formula(_argument(node))
    match node:
        case _ if isinstance(node, (*TURNING, sympy.cosh)):
            yield power(argument, 2)
        case sympy.exp():
            yield from _exponential(data, argument)
        case sympy.log():
            yield ("log", ("abs", argument))
        case Listed():  # it may grow without bound at an end of its domain, or grow and fade as an exponential does
            yield from (("log", ("abs", add(argument, -end))) for end in node.entry.domain if np.isfinite(end))
            if node.entry.has_order:
                yield mul(-1.0, ("log", ("abs", data.formula(node))))
        case sympy.Pow() if all(symbol.name in data.numbers for symbol in node.exp.free_symbols):
            exponent = 1.0 if node.exp.has(*OPAQUE) else float(data.at(data.formula(node.exp), data.samples[:1])[0])
            if not 0 <= exponent < HIGH_POWER:
                yield mul(-exponent, ("log", ("abs", argument)))
            elif exponent % 1:  # a root bends sharply where its argument nearly vanishes
                yield ("log", ("abs", argument))


def _exponential(data: Data, exponent: Formula) -> Iterator[Formula]:
    yield mul(-1.0, exponent)
    if data.open or np.ptp(np.sign(np.nan_to_num(data.at(exponent, data.samples)))) == 2:  # as in a logistic step
        yield power(exponent, 2)


def _slivers(data: Data, levels: list[sympy.Expr]) -> Iterator[Formula]:
    """Two switches that turn between nearly the same samples may enclose a pulse. Open ones may come to do so."""
    formulas, samples = list(map(data.formula, levels)), np.random.default_rng(0).permutation(data.samples)[:256]
    if data.open:
        pairs = (pair for pair in itertools.combinations(levels, 2) if sum(pair) != 0)
        for pair in itertools.islice(pairs, MOST_PRODUCTS):
            yield add(*(_unmet(data.formula(level)) for level in pair))
        return
    values = np.nan_to_num(np.reshape([data.at(level, samples) for level in formulas], (len(levels), len(samples))))
    signs = np.sign(values)
    values /= np.linalg.norm(values, axis=1, keepdims=True) + 1e-300
    above, below = np.packbits(signs > 0, axis=1), np.packbits(signs < 0, axis=1)
    for index, pattern in enumerate(signs):
        shares = np.bitwise_count((above ^ below[index]) | (below ^ above[index])).sum(axis=1) / len(samples)
        near = np.flatnonzero(shares <= 0.03)
        distances = np.linalg.norm(values[near] + values[index], axis=1)
        mismatch = np.where(distances > 1e-14, shares[near], 1.0)
        for other in np.lexsort([distances, mismatch])[:PARTNERS]:
            if mismatch[other] <= min(mismatch.min(), 0.03) and (np.ptp(pattern) or distances[other] < 0.1):
                yield add(*(_unmet(formulas[one]) for one in sorted([index, near[other]])))


def _odd_knots(data: Data, table: Table) -> Iterator[Formula]:
    """The neighbourhood of each knot whose value stands out from what a coarse reading of the table expects."""
    grid = table.grid
    knots, values = grid.knots, grid.values
    if not all(map(data.is_known, table.arguments)):
        return
    coarse = [np.linspace(axis[0], axis[-1], round(COARSE ** (1 / len(knots))) + 1) for axis in knots]

    def mesh(axes: list[np.ndarray] | tuple[np.ndarray, ...]) -> np.ndarray:
        return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)

    def exact(at: np.ndarray) -> np.ndarray:
        return (
            grid.at(*np.moveaxis(at, -1, 0))
            if isinstance(grid, Scatter)
            else scipy.interpolate.RegularGridInterpolator(knots, values)(at)
        )

    def spacings(index: int) -> list[float]:
        if isinstance(grid, Scatter):
            return grid.spacings(index)
        places = zip(knots, np.unravel_index(index, values.shape), strict=True)
        return [float(np.diff(axis[max(place - 1, 0) : place + 2]).min()) for axis, place in places]

    # Each coarse reading is taken twice, half a cell apart, so that a spike cannot hide by being read.
    points = grid.mesh.points[: len(values)] if isinstance(grid, Scatter) else mesh(knots).reshape(-1, len(knots))
    between = [(axis[1:] + axis[:-1]) / 2 for axis in coarse]
    first, second = (
        scipy.interpolate.RegularGridInterpolator(axes, exact(mesh(axes)), bounds_error=False, fill_value=None)
        for axes in (coarse, between)
    )
    surprise = np.maximum(*(np.abs(values.ravel() - reading(points)) for reading in (first, second)))
    usual = np.quantile(np.abs(exact(mesh(between)) - first(mesh(between))), 0.9)
    odd = np.flatnonzero(surprise > 10 * usual + 1e-9 * np.ptp(values))
    arguments = list(map(data.formula, table.arguments))
    for index in odd[np.argsort(-surprise.ravel()[odd], kind="stable")][:MOST_KNOTS]:
        places = zip(arguments, points[index].tolist(), spacings(index), strict=True)
        sides = (power(mul(1 / near, add(argument, -place)), 2) for argument, place, near in places)
        yield add(*sides)
