"""Terms at fixed points: their values under any approximation, and their derivatives in weights and numbers."""

import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from pinnc.geometry import Points
from pinnc.networks import kernels
from pinnc.networks.approximation import Approximation, Fitted, Span
from pinnc.networks.chunking import chunks, joined
from pinnc.networks.jets import Basis, formula_jets, raised
from pinnc.networks.places import Locator, movers, sites, velocities
from pinnc.networks.polynomials import Polynomials
from pinnc.networks.pullback import Pullback, Run
from pinnc.networks.sparse_jets import SparseJets, sparse_jets
from pinnc.spec import Derivative, Network, Term


def bases_for(terms: Iterable[Term], compiled: Mapping[str, Basis] | None = None) -> dict[str, Basis]:
    """For each function, a basis that holds what the terms read: the one in `compiled`, if that will do."""
    reads = [read for term in terms for read in term.reads]
    bases = {}
    for name in dict.fromkeys(read.function for read in reads):
        derivatives = {read.derivative for read in reads if read.function == name}
        known = (compiled or {}).get(name)
        bases[name] = known if known and all(map(known.holds, derivatives)) else Basis.spanning(derivatives)
    return bases


def input_jets(network: Network, points: np.ndarray, parameters: Mapping[str, float], basis: Basis) -> np.ndarray:
    return formula_jets(network.inputs, points, parameters, basis)


@functools.partial(kernels.prompt, static=3)
def _term(
    compute: Callable[..., Any],
    axes: int,
    shapes: tuple[tuple[int, ...], ...],
    places: jax.Array,
    numbers: jax.Array,
    reads: jax.Array,
) -> jax.Array:
    """For each point: the value, then its derivatives in the reads, then in the numbers."""
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes], dtype=int)

    def value(reads: jax.Array, numbers: jax.Array, place: jax.Array) -> jax.Array:
        parts = tuple(part.reshape(shape) for part, shape in zip(jnp.split(reads, ends), shapes, strict=False))
        return jnp.asarray(compute(place[:axes], place[axes:], numbers, parts), place.dtype)

    def packed(reads: jax.Array, place: jax.Array) -> jax.Array:
        result, slopes = jax.value_and_grad(value, (0, 1))(reads, numbers, place)
        return jnp.concatenate([result[None], *slopes])

    return jax.vmap(packed, 1, 1)(reads, places)


@dataclass(frozen=True, eq=False)
class Reading:
    """One read of a placed term: its `rows` among the term's reads, and its `columns` among the function's points."""

    function: str
    derivative: Derivative
    site: Locator | None
    select: np.ndarray
    rows: slice
    columns: slice


@dataclass(frozen=True, eq=False)
class Placed:
    """A term at its points, which are the `rows` of the batch."""

    term: Term
    points: Points
    rows: slice
    readings: tuple[Reading, ...]
    shapes: tuple[tuple[int, ...], ...]
    places: np.ndarray

    @property
    def count(self) -> int:
        return len(self.points.at)

    @property
    def reads(self) -> int:
        return self.readings[-1].rows.stop if self.readings else 0

    def moved_by(self, indices: Collection[int], numbers: np.ndarray) -> Iterator[tuple[Reading, list[int]]]:
        """Each read whose place uses some of the numbers at these indices, and those that it uses."""
        for reading in self.readings if indices else ():
            if used := movers(reading.site, self.points, len(numbers)).intersection(indices):
                yield reading, sorted(used)

    def motions(self, indices: Collection[int], numbers: np.ndarray) -> Iterator[tuple[Reading, list[int], np.ndarray]]:
        """The same, with the derivative of the place in each: (the numbers used, nodes, points, axes)."""
        for reading, used in self.moved_by(indices, numbers):
            assert reading.site is not None
            found = np.array([velocities(reading.site, self.points, numbers, index) for index in used])
            found[~np.isfinite(found)] = 0.0  # in a branch that is not taken, a place need not even be a number
            yield reading, used, found.reshape(len(used), -1, *self.points.at.shape)

    def compute(self, reads: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """Rows of the value, its derivatives in the reads, and its derivatives in the numbers."""
        fixed = self.term.compute, self.points.at.shape[1], self.shapes
        with jax.enable_x64():
            pairs = zip(self.places, chunks(reads), strict=True)
            return joined([_term(*fixed, places, numbers, chunk) for places, chunk in pairs], self.count)


class Inputs(NamedTuple):
    """Where one function is read, (points, axes), and the jets of its features there, in chunks."""

    where: np.ndarray
    jets: np.ndarray
    sparse: SparseJets | None  # if it holds the jets, and so makes the passes through the network

    def kernel(self, name: Literal["output", "tangent", "rows"], fitted: Fitted, basis: Basis) -> Callable[..., Any]:
        if self.sparse:
            return functools.partial(getattr(self.sparse, name), fitted.layout)
        return kernels.kernel(name, fitted.layout, basis)


@dataclass(frozen=True, eq=False)
class Values:
    """A batch under one approximation: `values` for each row, and their derivatives."""

    values: np.ndarray
    in_reads: list[np.ndarray]  # for each term, (reads, its points)
    inputs: Mapping[str, Inputs]
    # (numbers, rows), right for the numbers at these indices. Where they move a read, this costs a pass of its own.
    in_some_numbers: Callable[[Collection[int]], np.ndarray]

    @functools.cached_property
    def in_numbers(self) -> np.ndarray:
        return self.in_some_numbers(range(len(self.in_some_numbers(()))))


class Batch:
    """One row for each point of each term. All reads of one function go through its network together.

    The approximation gives the features and their parameters; later ones may differ from it in weights, unknowns and
    totals. The places of reads follow the numbers of whichever approximation is evaluated.
    """

    def __init__(
        self,
        terms: Sequence[tuple[Term, Points]],
        approximation: Approximation,
        compiled: Mapping[str, Basis] | None = None,
        precision: str = "float64",
    ) -> None:
        self.bases = bases_for((term for term, _ in terms), compiled)
        self.precision = precision
        self.size = 0
        self._axes = terms[0][1].at.shape[1]
        self.counts = dict.fromkeys(self.bases, 0)
        self._networks = {name: approximation.functions[name].network for name in self.bases}
        self._parameters = approximation.numbers
        where: dict[str, list[np.ndarray]] = {name: [] for name in self.bases}
        self._runs: dict[str, list[Run]] = {name: [] for name in self.bases}
        self.placed = [self._place(term, points, approximation.vector, where) for term, points in terms]
        inputs = {name: self._inputs(name, np.concatenate(where[name]), self.bases[name]) for name in self.bases}
        self._latest = approximation.vector, inputs

    def _place(self, term: Term, points: Points, numbers: np.ndarray, gathered: dict[str, list[np.ndarray]]) -> Placed:
        count = len(points.at)
        where = {site: sites(site, points, numbers) for site in dict.fromkeys(read.site for read in term.reads)}
        columns: dict[tuple[str, Any], slice] = {}
        readings: list[Reading] = []
        for read in term.reads:
            name, flat = read.function, where[read.site].reshape(-1, points.at.shape[1])
            if (name, read.site) not in columns:
                start = self.counts[name]
                self.counts[name] += len(flat)
                columns[name, read.site] = slice(start, self.counts[name])
                gathered[name].append(flat)
                self._runs[name] += [Run(first, self.size, count) for first in range(start, self.counts[name], count)]
            row = readings[-1].rows.stop if readings else 0
            rows = slice(row, row + len(flat) // count)
            select = self.bases[name].select(read.derivative)
            readings.append(Reading(name, read.derivative, read.site, select, rows, columns[name, read.site]))
        self.size += count
        shapes = tuple(where[read.site].shape[:-2] for read in term.reads)
        places = chunks(np.hstack([points.at, points.normal]).T)
        return Placed(term, points, slice(self.size - count, self.size), tuple(readings), shapes, places)

    def _inputs(self, name: str, where: np.ndarray, basis: Basis) -> Inputs:
        network, parameters = self._networks[name], self._parameters
        if sparse := sparse_jets(network, basis):
            jets = np.array([sparse.inputs(chunk.T, parameters) for chunk in chunks(where.T)], self.precision)
        else:
            jets = chunks(input_jets(network, where, parameters, basis).astype(self.precision, copy=False))
        return Inputs(where, jets, sparse)

    def compile_ahead(self, approximation: Approximation) -> None:
        """For a caller that will take derivatives in the weights, and add tangents."""
        for name, inputs in self._latest[1].items():
            if self.bases[name].order and not inputs.sparse:
                layout = approximation.functions[name].layout
                kernels.compile_ahead(layout, self.bases[name], inputs.jets.shape[1:], self.precision)

    def inputs(self, numbers: np.ndarray) -> Mapping[str, Inputs]:
        """For each function, with every read at the place that these numbers give it."""
        before, inputs = self._latest
        changed, where = np.flatnonzero(numbers != before).tolist(), {}
        for placed in self.placed:
            for reading, _ in placed.moved_by(changed, numbers):
                if (name := reading.function) not in where:
                    where[name] = inputs[name].where.copy()
                where[name][reading.columns] = sites(reading.site, placed.points, numbers).reshape(-1, self._axes)
        inputs = inputs | {name: self._inputs(name, points, self.bases[name]) for name, points in where.items()}
        self._latest = numbers, inputs
        return inputs

    def _jets(self, fitted: Fitted, basis: Basis, inputs: Inputs) -> np.ndarray:
        """The function's jet at each point, (components, points)."""
        count = len(inputs.where)
        with jax.enable_x64():
            weights = fitted.weights.astype(self.precision)
            if fitted.patches:
                jets = fitted.patches.jets(basis.components, inputs.where)
            else:
                jets = joined([inputs.kernel("output", fitted, basis)(weights, chunk) for chunk in inputs.jets], count)
            for tangent in fitted.tangents:
                moved = tangent.anchor.astype(self.precision), tangent.direction.astype(self.precision)
                jets += joined([inputs.kernel("tangent", fitted, basis)(*moved, chunk) for chunk in inputs.jets], count)
        jets *= fitted.scale
        jets[0] += fitted.offset
        return jets

    def reads(self, approximation: Approximation) -> list[np.ndarray]:
        """For each term, (reads, its points)."""
        return self._reads(approximation, self.inputs(approximation.vector))

    def _reads(self, approximation: Approximation, inputs: Mapping[str, Inputs]) -> list[np.ndarray]:
        jets = {name: self._jets(approximation.functions[name], self.bases[name], inputs[name]) for name in self.bases}
        found = []
        for placed in self.placed:
            reads = np.empty((placed.reads, placed.count))
            for reading in placed.readings:
                taken = np.einsum("c,cn->n", reading.select, jets[reading.function][:, reading.columns])
                reads[reading.rows] = taken.reshape(-1, placed.count)
            found.append(reads)
        return found

    def evaluate(self, approximation: Approximation) -> Values:
        numbers = approximation.vector
        inputs = self.inputs(numbers)
        reads = self._reads(approximation, inputs)
        results = [placed.compute(taken, numbers) for placed, taken in zip(self.placed, reads, strict=True)]
        pairs = list(zip(self.placed, results, strict=True))
        in_reads = [result[1 : 1 + placed.reads] for placed, result in pairs]
        direct = np.concatenate([result[1 + placed.reads :] for placed, result in pairs], axis=1)
        in_numbers = functools.partial(self._in_numbers, approximation, inputs, in_reads, direct)
        return Values(np.concatenate([result[0] for result in results]), in_reads, inputs, in_numbers)

    def _in_numbers(
        self,
        approximation: Approximation,
        inputs: Mapping[str, Inputs],
        in_reads: Sequence[np.ndarray],
        direct: np.ndarray,
        indices: Collection[int],
    ) -> np.ndarray:
        """The chain rule: a read changes by its gradient times the velocity of its place."""
        slopes = direct.copy()
        for placed, in_read in zip(self.placed, in_reads, strict=True):
            for reading, used, motion in placed.motions(indices, approximation.vector):
                name, felt = reading.function, in_read[reading.rows]
                if axes := np.flatnonzero(motion.any(axis=(0, 1, 2))).tolist():
                    where = inputs[name].where[reading.columns]
                    gradient = self._gradient(reading, approximation.functions[name], where, axes)
                    change = np.einsum("np,anp,inpa->ip", felt, gradient.reshape(-1, *felt.shape), motion[..., axes])
                    slopes[used, placed.rows] += change
        return slopes

    def _gradient(self, reading: Reading, fitted: Fitted, where: np.ndarray, axes: Sequence[int]) -> np.ndarray:
        """The derivatives of a read along some axes, (axes, points)."""
        wanted, known = [raised(reading.derivative, axis) for axis in axes], self.bases[reading.function]
        basis = known if all(map(known.holds, wanted)) else Basis.spanning(wanted)
        jets = self._jets(fitted, basis, self._inputs(reading.function, where, basis))
        return np.array(list(map(basis.select, wanted))) @ jets

    def rates(self, name: str, network: Network) -> np.ndarray:
        """How fast the features vary along each axis that is differentiated: (axes, the function's points)."""
        spread, rates = np.array(network.spread), np.zeros((self._axes, self.counts[name]))
        _, jets, sparse = self._latest[1][name]
        norms = joined(
            [
                sparse.rates(spread, chunk)
                if sparse
                else np.linalg.norm(chunk[:, : len(spread)] * spread[:, None], axis=1)
                for chunk in jets
            ],
            self.counts[name],
        )
        for ((axes, _), *others), norm in zip(self.bases[name].components, norms, strict=True):
            if len(axes) == 1 and not others:
                rates[axes] = norm
        return rates

    def pullback(self, span: Span, fitted: Fitted, values: Values, factors: np.ndarray) -> Pullback:
        """The derivative of `factors*values` along each of the span's tangents, yet to be computed."""
        if (name := span.function) not in self.bases:
            return Pullback(span, [], [], self.size)
        cotangents = np.zeros((len(self.bases[name].components), self.counts[name]))
        for placed, slopes in zip(self.placed, values.in_reads, strict=True):
            for reading in placed.readings:
                if reading.function == name:
                    weighted = slopes[reading.rows] * (factors[placed.rows] * fitted.scale)
                    cotangents[:, reading.columns] += np.outer(reading.select, weighted)
        if isinstance(span, Polynomials):
            rows, inputs = functools.partial(span.rows, self.bases[name]), chunks(values.inputs[name].where.T)
        else:
            kernel = values.inputs[name].kernel("rows", fitted, self.bases[name])
            rows, inputs = functools.partial(kernel, span.anchor.astype(self.precision)), values.inputs[name].jets
        pairs = zip(inputs, chunks(cotangents.astype(self.precision)), strict=True)
        passes = [functools.partial(rows, *pair) for pair in pairs]
        return Pullback(span, passes, self._runs[name], self.size)
