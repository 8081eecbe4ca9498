"""Very many measurements as a few weighted ones, with the same misfit for any model that is a polynomial in each cell.

In a cell the measurements `y` are their least-squares polynomial `p` plus a rest that no polynomial feels. So for a
polynomial `f`, the sum of `w*(f - y)^2` is that of `w*(f - p)^2` plus a constant, and a rule on a few of the points
takes that sum exactly.
"""

import functools
import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy
from numpy.polynomial.chebyshev import chebvander

from pinnc.spec import Samples

DEGREES = {0: 0, 1: 7, 2: 6, 3: 5, 4: 3, 5: 2, 6: 2}  # by the number of axes, so that a cell has under 300 nodes
FIRST_NODES = 1200  # about as many rows as the equations of a small problem have
MOST_FIRST_CELLS = 4  # times as many, where the data show detail; beyond, only the solution's own detail splits them
SIGNIFICANT = 4.0  # times what noise alone would gain from a split
RANK = 1e-12  # of a polynomial's squared size: under this it vanishes at the points, as between sensors
POOLS = (5, 20)  # candidates for each node, in a first try and a second
EXACT = 1e-9  # the error of a rule that needs no second try


def _degree(axes: int) -> int:
    return DEGREES.get(axes, 1)


def _nodes(axes: int) -> int:
    """The dimension of the products of two polynomials, which is the most points that a rule needs."""
    return math.comb(2 * _degree(axes) + axes, axes)


@dataclass(frozen=True, eq=False)
class Nodes:
    rows: np.ndarray
    weights: np.ndarray
    values: np.ndarray
    error: float  # of the rule, relative, in the square of a polynomial


@dataclass(frozen=True, eq=False)
class Cell:
    data: Samples
    rows: np.ndarray

    @functools.cached_property
    def box(self) -> tuple[np.ndarray, np.ndarray]:
        along = [self.data.points[self.rows, axis] for axis in range(self.data.points.shape[1])]
        return np.array([own.min() for own in along]), np.array([own.max() for own in along])

    @property
    def axes(self) -> list[int]:
        return np.flatnonzero(self.box[1] > self.box[0]).tolist()

    @property
    def is_small(self) -> bool:
        """Whether it keeps its own rows."""
        return len(self.rows) <= 2 * _nodes(len(self.axes))

    def _basis(self) -> np.ndarray:
        """Chebyshev polynomials at the rows, times the root of their weights: (polynomials, rows)."""
        (lower, upper), degree = self.box, _degree(len(self.axes))
        found = [(0, np.sqrt(self.data.weights[self.rows]))]
        for axis in self.axes:
            unit = 2 * (self.data.points[self.rows, axis] - lower[axis]) / (upper[axis] - lower[axis]) - 1
            along = chebvander(unit, degree).T
            found = [(had + k, own * along[k] if k else own) for had, own in found for k in range(degree + 1 - had)]
        return np.array([own for _, own in found])

    def _orthonormal(self) -> tuple[np.ndarray, np.ndarray]:
        """The basis, and the combinations of it that are orthonormal."""
        basis = self._basis()
        sizes, directions = np.linalg.eigh(basis @ basis.T)
        kept = sizes > RANK * sizes[-1]
        return basis, (directions[:, kept] / np.sqrt(sizes[kept])).T

    def rest(self, values: np.ndarray) -> float:
        """The weighted squares that a polynomial leaves of some values, which are given at all rows of the data."""
        if self.is_small:
            return 0.0
        basis, combined = self._orthonormal()
        rest = values[self.rows] * basis[0]
        for _ in range(2):  # the second takes off the rounding of the first
            rest = rest - combined @ (basis @ rest) @ combined @ basis
        return float(rest @ rest)

    def halves(self, axis: int) -> list["Cell"]:
        """Cut at the mean, which follows the density of the points and never runs through a sensor."""
        along = self.data.points[self.rows, axis]
        below = along < np.clip(along.mean(), np.nextafter(self.box[0][axis], np.inf), self.box[1][axis])
        return [Cell(self.data, self.rows[own]) for own in (below, ~below)]

    @functools.cached_property
    def nodes(self) -> Nodes:
        values, weights = self.data.values[self.rows], self.data.weights[self.rows]
        if self.is_small:
            return Nodes(self.rows, weights, values, 0.0)
        basis, combined = self._orthonormal()
        units, rng = combined @ basis, np.random.default_rng(0)
        fitted = units @ (values * basis[0])
        fitted += units @ (values * basis[0] - fitted @ units)
        for pool in POOLS:
            chosen, shares, error = _rule(units, _nodes(len(self.axes)), pool, rng)
            if error < EXACT:
                break
        return Nodes(self.rows[chosen], shares * weights[chosen], fitted @ units[:, chosen] / basis[0, chosen], error)


def _rule(units: np.ndarray, nodes: int, pool: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, float]:
    """A few columns, with positive weights under which the rows stay orthonormal; and by how much they miss that.

    Random products of two rows span all products, and a nonnegative solution needs no more columns than their rank.
    """
    leverages = np.einsum("ij,ij->j", units, units)
    tried = np.unique(rng.choice(len(leverages), pool * nodes, p=leverages / leverages.sum()))
    first, second = rng.normal(size=(2, nodes + nodes // 4 + 2, len(units)))
    products = (first @ units[:, tried]) * (second @ units[:, tried]) / leverages[tried]
    shares = scipy.optimize.nnls(products, (first * second).sum(axis=1), maxiter=50 * nodes)[0] / leverages[tried]
    chosen, shares = tried[shares > 0], shares[shares > 0]
    return chosen, shares, float(np.linalg.norm(units[:, chosen] * shares @ units[:, chosen].T - np.eye(len(units)), 2))


@dataclass(frozen=True, eq=False)
class Condensed:
    data: Samples
    cells: Sequence[Cell]

    @functools.cached_property
    def rows(self) -> np.ndarray:
        return np.concatenate([cell.nodes.rows for cell in self.cells])

    def samples(self, left: float) -> Samples:
        """`left` is the constant by which the weighted squares of all the rows exceed those of these."""
        data, rows = self.data, self.rows
        weights, values = np.hstack([(cell.nodes.weights, cell.nodes.values) for cell in self.cells])
        noise = None if data.noise is None else data.noise[rows]
        repeats = weights / data.weights[rows]
        return replace(
            data, points=data.points[rows], values=values, noise=noise, repeats=repeats, rest=(data.count, left)
        )

    def errors(self, model: np.ndarray) -> list[float]:
        """For each cell, the weighted squares of what the nodes miss of a model, which is given at all rows."""
        rules = (cell.nodes for cell in self.cells)
        inexact = (own.error**2 * own.weights @ (model[own.rows] - own.values) ** 2 for own in rules)
        return [cell.rest(model) + float(more) for cell, more in zip(self.cells, inexact, strict=True)]

    def refined(self, model: np.ndarray, errors: Sequence[float], allowed: float) -> "Condensed":
        """Splits the worst cell, along the axis that helps most, until the errors add up to no more than is allowed."""
        order = itertools.count()
        heap = sorted((-error, next(order), cell) for error, cell in zip(errors, self.cells, strict=True))
        total = sum(errors)
        while total > allowed and heap[0][0] and heap[0][2].axes:
            error, _, cell = heapq.heappop(heap)
            trials = ([(half.rest(model), half) for half in cell.halves(axis)] for axis in cell.axes)
            for own, half in min(trials, key=lambda halves: sum(own for own, _ in halves)):
                heapq.heappush(heap, (-own, next(order), half))
                total += own
            total += error
        return Condensed(self.data, [cell for *_, cell in heap])


def variation(data: Samples, values: np.ndarray) -> float:
    """The weighted squares of some values about their mean."""
    return float(data.weights @ (values - np.average(values, weights=data.weights)) ** 2)


def condensed(data: Samples, accuracy: float) -> tuple[Condensed, float]:
    """Even cells, split where the data have detail above both their noise and the accuracy; and the squares left."""
    whole = Cell(data, np.arange(len(data.values)))
    lengths, most = whole.box[1] - whole.box[0] + 1e-300, FIRST_NODES / _nodes(len(whole.axes))

    def halves(cell: Cell) -> list[Cell]:
        return [cell] if cell.is_small or not cell.axes else cell.halves(int(np.argmax(np.ptp(cell.box, 0) / lengths)))

    def with_gains(cells: Sequence[tuple[Cell, float]]) -> Iterator[tuple[float, int, float, Cell, list]]:
        for cell, rest in cells:
            parts = [(half, half.rest(data.values)) for half in halves(cell)]
            after, terms = (
                sum(own for _, own in parts),
                math.comb(_degree(len(cell.axes)) + len(cell.axes), len(cell.axes)),
            )
            shown = rest - after > max(SIGNIFICANT * terms * after / len(cell.rows), negligible)
            yield (after - rest) * shown, next(order), rest, cell, parts

    cells, order, negligible = [whole], itertools.count(), accuracy**2 * variation(data, data.values) / most
    for _ in range(math.ceil(math.log2(most))):
        cells = [half for cell in cells for half in halves(cell)]
    heap = sorted(with_gains([(cell, cell.rest(data.values)) for cell in cells]))
    while heap[0][0] < 0 and len(heap) < MOST_FIRST_CELLS * most:
        for part in with_gains(heapq.heappop(heap)[-1]):
            heapq.heappush(heap, part)
    return Condensed(data, [entry[3] for entry in heap]), sum(entry[2] for entry in heap)
