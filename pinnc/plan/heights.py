"""For each way in which an expression's data may be narrow, a closed form whose valley lies just there.

A height is within 1 of its minimum where a case holds, a bell is not small, or a step is on its way. Factors that
multiply add their heights, so that a spot that is narrow in several coordinates is found as a whole.
"""

import functools
import itertools
from collections.abc import Iterator

import numpy as np
import sympy
from scipy.interpolate import RegularGridInterpolator

from pinnc.formula import Formula
from pinnc.model.nodes import Along, Clip, Maximum, Minimum, Over, Table, at, walk
from pinnc.plan.enrichments import add, mul, power
from pinnc.plan.operators import Operators

UNMET = 1e100  # the height of missing a condition by 1
HIGH_POWER = 8
MOST_PRODUCTS = 256
COARSE = 256  # the cells of a table that even samples would see
MOST_KNOTS = 300


def heights(operators: Operators, expression: sympy.Expr, samples: np.ndarray, cases: bool = True) -> list[Formula]:
    """`samples` are even points of the term's region. Without `cases`, switches and knots are left out."""
    levels: dict[sympy.Expr, None] = {}

    def below(level: sympy.Expr) -> list[Formula]:
        if not (cases and operators.is_known(level)):
            return []
        levels[level] = None
        return [_unmet(operators.formula(level))]

    def holding(condition: sympy.Basic) -> list[Formula]:
        """One height for each alternative. What depends on the solution is taken to hold."""
        if isinstance(condition, sympy.Or):
            return [height for part in sympy.ordered(condition.args) for height in holding(part)]
        if isinstance(condition, sympy.And):
            choices = itertools.product(*filter(None, map(holding, sympy.ordered(condition.args))))
            return [add(*choice) for choice in itertools.islice(choices, MOST_PRODUCTS) if choice]
        return below(condition.lts - condition.gts) if isinstance(condition, sympy.Rel) else []

    def own(node: sympy.Basic) -> Iterator[Formula]:
        match node:
            case sympy.Abs() | sympy.sign():
                yield from (*below(node.args[0]), *below(-node.args[0]))
            case Minimum() | Maximum() | Clip():
                for other in node.args[1:]:
                    yield from (*below(node.args[0] - other), *below(other - node.args[0]))
            case Table() if cases:
                yield from _odd_knots(operators, node)
            case sympy.Function() | sympy.Pow() if operators.is_known(node.args[0]):
                yield from _smooth(operators, node, samples)

    @functools.cache
    def visit(node: sympy.Basic) -> list[Formula]:
        match node:
            case Over():
                return []
            case Along():
                return visit(at(node.integrand, {node.variable: (node.lower + node.upper) / 2}))
            case sympy.Mul():
                return functools.reduce(_together, map(visit, node.args))
            case sympy.Piecewise():
                found = []
                for value, condition in node.args[:-1]:
                    met, unmet = (holding(sympy.to_nnf(side, simplify=False)) for side in (condition, ~condition))
                    found += [*_together(met, visit(value)), *_together(unmet, visit(node.args[-1].expr))]
                return [*found, *(height for _, condition in node.args for height in visit(condition))]
        return list(dict.fromkeys([*own(node), *(height for part in node.args for height in visit(part))]))

    found = visit(expression)
    return list(dict.fromkeys([*found, *_slivers(operators, list(map(operators.formula, levels)), samples)]))


def inner_integrals(expression: sympy.Expr) -> list[Along]:
    return [node for node in walk(expression) if isinstance(node, Along)]


def _unmet(level: Formula) -> Formula:
    return mul(UNMET, ("max", level, 0.0))


def _together(first: list[Formula], second: list[Formula]) -> list[Formula]:
    pairs = itertools.islice(itertools.product(first, second), MOST_PRODUCTS)
    return [*first, *second, *itertools.starmap(add, pairs)]


def _smooth(operators: Operators, node: sympy.Basic, samples: np.ndarray) -> Iterator[Formula]:
    argument = operators.formula(node.args[0])
    match node:
        case sympy.tanh() | sympy.atan() | sympy.erf() | sympy.erfc() | sympy.sech() | sympy.cosh():
            yield power(argument, 2)
        case sympy.exp():
            yield mul(-1.0, argument)
            if np.ptp(np.sign(operators.at(argument, samples))) == 2:  # as in a logistic step
                yield power(argument, 2)
        case sympy.Pow() if not node.exp.free_symbols - set(operators.problem.parameters):
            exponent = float(node.exp.xreplace(operators.problem.parameters))
            if not 0 <= exponent < HIGH_POWER:
                yield mul(-exponent, ("log", ("abs", argument)))


def _slivers(operators: Operators, levels: list[Formula], samples: np.ndarray) -> Iterator[Formula]:
    """Two switches that the samples hardly tell apart may enclose a pulse: each is paired with its nearest."""
    values = np.reshape([operators.at(level, samples[:256]) for level in levels], (len(levels), len(samples[:256])))
    values /= np.linalg.norm(values, axis=1, keepdims=True) + 1e-300
    for index, row in enumerate(values):
        signs = np.sign(values @ row)
        distances = np.linalg.norm(values * signs[:, None] - row, axis=1)
        nearest = int(np.argmin(np.where(distances > 1e-14, distances, np.inf)))
        if 1e-14 < distances[nearest] < 0.1:
            yield add(_unmet(levels[index]), _unmet(mul(-float(signs[nearest]), levels[nearest])))


def _odd_knots(operators: Operators, table: Table) -> Iterator[Formula]:
    """The neighbourhood of each knot whose value stands out from what a coarse reading of the table expects."""
    knots, values = table.grid.knots, table.grid.values
    if not all(map(operators.is_known, table.arguments)):
        return
    coarse = [np.linspace(axis[0], axis[-1], round(COARSE ** (1 / len(knots))) + 1) for axis in knots]

    def mesh(axes: list[np.ndarray] | tuple[np.ndarray, ...]) -> np.ndarray:
        return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)

    # Each coarse reading is taken twice, half a cell apart, so that a spike cannot hide by being read.
    exact, between = RegularGridInterpolator(knots, values), [(axis[1:] + axis[:-1]) / 2 for axis in coarse]
    first, second = (
        RegularGridInterpolator(axes, exact(mesh(axes)), bounds_error=False, fill_value=None)
        for axes in (coarse, between)
    )
    surprise = np.maximum(*(np.abs(values - reading(mesh(knots))) for reading in (first, second)))
    usual = np.quantile(np.abs(exact(mesh(between)) - first(mesh(between))), 0.9)
    odd = np.flatnonzero(surprise > 10 * usual + 1e-9 * np.ptp(values))
    arguments = list(map(operators.formula, table.arguments))
    for index in odd[np.argsort(-surprise.ravel()[odd], kind="stable")][:MOST_KNOTS]:
        sides = []
        for argument, axis, place in zip(arguments, knots, np.unravel_index(index, values.shape), strict=True):
            near = float(np.diff(axis[max(place - 1, 0) : place + 2]).min())
            sides.append(power(mul(1 / near, add(argument, -float(axis[place]))), 2))
        yield add(*sides)
