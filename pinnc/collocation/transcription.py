"""A `minimize` on the patches of one axis, with the first and second derivatives of its rows in all the weights.

The equations hold at just as many points as fix the states, so that a control is left free to lower the cost.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pinnc.collocation.bodies import Bodies
from pinnc.collocation.bundles import Bundle, LocalEquation, bundles
from pinnc.geometry import Region, Whole
from pinnc.geometry.cubes import gauss
from pinnc.geometry.pieces import Pieces
from pinnc.geometry.tiling import Tiling
from pinnc.networks.patches import Patchwork, frequencies
from pinnc.spec import VALUE, Constraint, Derivative, Primal, Term

DEGREE = 4
SLOW = 0.04  # for each degree, of the usual frequencies: with no points to spare, the sines must follow a line closely
NUDGE = 1e-6  # of an argument's size, over which its slopes are differenced
EQUATION = Constraint("equation")


@dataclass(frozen=True, eq=False)
class Group:
    """The `rows` of one equation. Its `arguments` are the entries that it reads, (reads and numbers, points)."""

    bundle: Bundle
    equation: LocalEquation
    constraint: Constraint
    rows: slice
    arguments: np.ndarray

    @property
    def measure(self) -> np.ndarray:
        return self.bundle.rule.points.weight


class Point(NamedTuple):
    """The variables; all reads and numbers under them; and for each group its values and their slopes."""

    variables: np.ndarray
    arguments: np.ndarray
    computed: list[np.ndarray]

    @property
    def values(self) -> np.ndarray:
        return np.concatenate([own[0] for own in self.computed])


def _order(term: Term) -> int:
    return max((len(axes) for read in term.reads for axes, _ in read.derivative), default=0)


class Transcription:
    """The variables are each patch's orthonormal coefficients, function by function, and then the unknown numbers."""

    def __init__(self, primal: Primal, pieces: Pieces, tiling: Tiling, interfaces: Sequence[Region]) -> None:
        self.system = system = primal.system
        orders = [_order(term) for term in system.residuals if term.kind == "interior" and _order(term)] or [1]
        degree = DEGREE + 2 * (max(orders) > 2)
        rates = frequencies(1, degree) * SLOW * degree
        self.local = Patchwork(tiling, rates, np.zeros((len(tiling), 2 * rates.shape[1])))
        self.shape = len(tiling), len(system.functions), degree + 1
        self.weights = int(np.prod(self.shape))
        self.unknowns = [number for number in system.numbers if number.role == "unknown"]
        self.count = self.weights + len(self.unknowns)
        nodes, shares = gauss(3 * degree)
        self.nodes, self.shares = (tiling.lower + 2 * tiling.half * nodes).reshape(-1, 1), shares
        units = self.local.units(0, self.nodes[: len(nodes)]).view(float)
        _, lengths, turns = np.linalg.svd(units * np.sqrt(shares)[:, None], full_matrices=False)
        self._basis = (turns.T / np.maximum(lengths, 1e-300))[:, : degree + 1]
        self._numbers = np.array([number.value for number in system.numbers])
        self._varied = [index for index, one in enumerate(system.numbers) if one.role in ("unknown", "total")]
        bodies = Bodies([Whole()] * len(system.functions), pieces, self.local)
        found = bundles(system, pieces, bodies, degree + 1 - min(orders), self._numbers, interfaces)[0]
        pairs = [(bundle, one) for bundle in found for one in bundle.equations]
        readers = [
            self.reader(bundle.sides[side].at, bundle.sides[side].owners, function, derivative)
            for bundle, one in pairs
            for side, function, derivative in one.reads
        ]
        self._reader = sparse.vstack(readers, format="csr")
        self.groups = list(self._grouped(pairs, primal.constraints))
        self.totals = {self.index(one.equation.term.label): one for one in self.groups if self._is_total(one)}  # type: ignore[union-attr]
        self._unknown_at = [self.index(number.name) for number in self.unknowns]

    def _is_total(self, group: Group) -> bool:
        return group.bundle.kind == "total"

    def index(self, number: str) -> int:
        """Of a number among the arguments."""
        return self._reader.shape[0] + [one.name for one in self.system.numbers].index(number)

    def _grouped(
        self, pairs: Sequence[tuple[Bundle, LocalEquation]], constraints: Mapping[str, Constraint]
    ) -> Iterator[Group]:
        row, argument, numbers = 0, 0, self._reader.shape[0] + np.arange(len(self._numbers))
        for bundle, one in pairs:
            reads = argument + np.arange(len(one.reads) * bundle.count).reshape(-1, bundle.count)
            arguments = np.vstack([reads, np.repeat(numbers[:, None], bundle.count, axis=1)])
            constraint = constraints.get(one.term.label, EQUATION) if one.term else EQUATION
            yield Group(bundle, one, constraint, slice(row, row + bundle.count), arguments)
            row, argument = row + bundle.count, argument + reads.size

    def reader(self, at: np.ndarray, owners: np.ndarray, function: int, derivative: Derivative) -> sparse.csr_array:
        """From the variables to a derivative of one function at some points."""
        entries = (self.local.units(owners, at) * self.local.symbols([derivative])[owners, 0]).view(float) @ self._basis
        columns = (owners * self.shape[1] + function)[:, None] * self.shape[2] + np.arange(self.shape[2])
        starts = self.shape[2] * np.arange(len(at) + 1)
        return sparse.csr_array((entries.ravel(), columns.ravel(), starts), shape=(len(at), self.count))

    def on_nodes(self, function: int, derivative: Derivative = VALUE) -> sparse.csr_array:
        return self.reader(self.nodes, self.local.tiling.owners(self.nodes), function, derivative)

    def patchwork(self, at: np.ndarray, values: np.ndarray) -> Patchwork:
        """The smoothest networks that come closest to values at some points."""
        return Patchwork(self.local.tiling, self.local.frequencies, self.fitted(at, values) @ self._basis.T)

    def fitted(self, at: np.ndarray, values: np.ndarray) -> np.ndarray:
        owners, found = self.local.tiling.owners(at), np.zeros(self.shape[::2])
        for patch in np.unique(owners):
            units = self.local.units(patch, at[owners == patch]).view(float) @ self._basis
            found[patch] = np.linalg.lstsq(units, values[owners == patch])[0]
        return found

    def at(self, variables: np.ndarray) -> Point:
        arguments, computed, totals = np.r_[self._reader @ variables, self._numbers], [], iter(self.totals)
        arguments[self._unknown_at] = variables[self.weights :]
        for group in self.groups:
            computed.append(self._computed(group, arguments[group.arguments]))
            if self._is_total(group):
                arguments[next(totals)] = group.measure @ computed[-1][0]
        return Point(variables, arguments, computed)

    def _computed(self, group: Group, own: np.ndarray) -> np.ndarray:
        reads = len(group.equation.reads)
        return group.equation.compute(own[:reads], own[reads:, 0])

    def _slopes(self, point: Point) -> sparse.csr_array:
        """Of the rows in the arguments."""
        rows = [np.broadcast_to(np.arange(g.rows.start, g.rows.stop), g.arguments.shape).ravel() for g in self.groups]
        columns = np.concatenate([group.arguments.ravel() for group in self.groups])
        entries = np.nan_to_num(np.concatenate([own[1:].ravel() for own in point.computed]), posinf=0.0, neginf=0.0)
        return sparse.csr_array((entries, (np.concatenate(rows), columns)), (self.groups[-1].rows.stop, len(point[1])))

    def linearized(self, point: Point) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The derivatives in the variables: of the rows, and of the arguments."""
        slopes, first = self._slopes(point), self._reader.shape[0]
        slopes.eliminate_zeros()
        numbers = np.zeros((len(self._numbers), self.count))
        numbers[np.array(self._unknown_at, int) - first, self.weights + np.arange(len(self.unknowns))] = 1.0
        for index, group in self.totals.items():
            felt = group.measure @ slopes[group.rows]
            numbers[index - first] = felt[:first] @ self._reader + felt[first:] @ numbers
        chain = sparse.vstack([self._reader, sparse.csr_array(numbers)], format="csr")
        return slopes @ chain, chain

    def curvature(self, point: Point, forces: np.ndarray, sizes: np.ndarray) -> sparse.csr_array:
        """The second derivatives in the arguments of the rows' sum with these factors, through the totals too."""
        forces, pulls, parts = forces.copy(), np.zeros(len(point.arguments)), []
        totals = {group: index for index, group in self.totals.items()}
        for group, computed in zip(reversed(self.groups), reversed(point.computed), strict=True):
            own = pulls[totals[group]] * group.measure if group in totals else forces[group.rows]
            np.add.at(pulls, group.arguments, np.nan_to_num(own * computed[1:]))
            reads, arguments = len(group.equation.reads), point.arguments[group.arguments]
            felt = (reads + index for index in self._varied if computed[1 + reads + index].any())
            for index in (*range(reads), *felt) if group.equation.term and own.any() else ():
                nudged, nudge = arguments.copy(), NUDGE * sizes[group.arguments[index, 0]]
                nudged[index] += nudge
                change = own * (self._computed(group, nudged)[1:] - computed[1:]) / nudge
                kept = np.isfinite(change) & (change != 0)
                columns = np.broadcast_to(group.arguments[index], change.shape)
                parts.append((change[kept], group.arguments[kept], columns[kept]))
        entries, rows, columns = (np.concatenate(own) for own in zip(*parts, strict=True))
        found = sparse.csr_array((entries, (rows, columns)), (len(pulls),) * 2)
        return (found + found.T) / 2
