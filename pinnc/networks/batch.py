"""Terms at fixed points: their values under any approximation, and their derivatives in its weights."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pinnc.geometry import Points
from pinnc.networks import kernels
from pinnc.networks.approximation import Approximation, Fitted, Span
from pinnc.networks.hardware import hardware
from pinnc.networks.jets import Basis, formula_jets
from pinnc.networks.polynomials import Polynomials
from pinnc.networks.pullback import Pullback, Run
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
    return formula_jets((*network.features, *network.pieces), points, parameters, basis)


def chunks(array: np.ndarray, size: int | None = None) -> np.ndarray:
    """The last axis cut into equal chunks, along a new first axis. Copies of the last entry fill the last chunk."""
    (*leading, count), size = array.shape, size or hardware().chunk
    cut = np.empty((-(-count // size), *leading, size), array.dtype)
    cut[-1:] = array[..., -1:]
    for chunk, start in zip(cut, range(0, count, size), strict=True):
        chunk[..., : count - start] = array[..., start : start + size]
    return cut


def _joined(results: Sequence[Any], count: int) -> np.ndarray:
    return np.concatenate([np.asarray(result) for result in results], axis=-1, dtype=float)[..., :count]


@kernels.compiled(static_argnums=(0, 1))
def _site(site: Callable[..., Any], axes: int, places: jax.Array, numbers: jax.Array) -> jax.Array:
    return jax.vmap(lambda place: site(place[:axes], place[axes:], numbers), 1, -1)(places)


def sites(site: Callable[..., Any] | None, points: Points, numbers: np.ndarray) -> np.ndarray:
    """Where a read is taken, with shape (points, axes), or (nodes, points, axes) under an inner quadrature."""
    if site is None:
        return points.at
    with jax.enable_x64():
        places = chunks(np.hstack([points.at, points.normal]).T)
        found = _joined([_site(site, points.at.shape[1], chunk, numbers) for chunk in places], len(points.at))
    return np.swapaxes(found, -1, -2)


@kernels.compiled(static_argnums=(0, 1, 2))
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

    def compute(self, reads: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """Rows of the value, its derivatives in the reads, and its derivatives in the numbers."""
        fixed = self.term.compute, self.points.at.shape[1], self.shapes
        with jax.enable_x64():
            pairs = zip(self.places, chunks(reads), strict=True)
            return _joined([_term(*fixed, places, numbers, chunk) for places, chunk in pairs], self.count)


@dataclass(frozen=True, eq=False)
class Values:
    """A batch under one approximation: `values` for each row, and their derivatives."""

    values: np.ndarray
    in_reads: list[np.ndarray]  # for each term, (reads, its points)
    in_numbers: np.ndarray  # (numbers, rows)


class Batch:
    """One row for each point of each term. All reads of one function go through its network together.

    The approximation gives the features and the parameters; later ones may differ from it in weights and unknowns.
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
        self._where: dict[str, list[np.ndarray]] = {name: [] for name in self.bases}
        self._runs: dict[str, list[Run]] = {name: [] for name in self.bases}
        self.placed = [self._place(term, points, approximation.vector) for term, points in terms]
        self.inputs = {}
        for name, basis in self.bases.items():
            network, where = approximation.functions[name].network, np.concatenate(self._where[name])
            jets = input_jets(network, where, approximation.numbers, basis)
            self.inputs[name] = chunks(jets.astype(precision, copy=False))

    def _place(self, term: Term, points: Points, numbers: np.ndarray) -> Placed:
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
                self._where[name].append(flat)
                self._runs[name] += [Run(first, self.size, count) for first in range(start, self.counts[name], count)]
            row = readings[-1].rows.stop if readings else 0
            rows = slice(row, row + len(flat) // count)
            select = self.bases[name].select(read.derivative)
            readings.append(Reading(name, read.derivative, select, rows, columns[name, read.site]))
        self.size += count
        shapes = tuple(where[read.site].shape[:-2] for read in term.reads)
        places = chunks(np.hstack([points.at, points.normal]).T)
        return Placed(term, points, slice(self.size - count, self.size), tuple(readings), shapes, places)

    def jets(self, name: str, fitted: Fitted) -> np.ndarray:
        """The function's jet at each of its points, (components, points)."""
        fixed, inputs = (fitted.layout, self.bases[name]), self.inputs[name]
        with jax.enable_x64():
            weights = fitted.weights.astype(self.precision)
            jets = _joined([kernels.output(*fixed, weights, chunk) for chunk in inputs], self.counts[name])
            for tangent in fitted.tangents:
                moved = tangent.anchor.astype(self.precision), tangent.direction.astype(self.precision)
                jets += _joined([kernels.tangent(*fixed, *moved, chunk) for chunk in inputs], self.counts[name])
        jets *= fitted.scale
        jets[0] += fitted.offset
        return jets

    def reads(self, approximation: Approximation) -> list[np.ndarray]:
        """For each term, (reads, its points)."""
        jets, found = {name: self.jets(name, approximation.functions[name]) for name in self.bases}, []
        for placed in self.placed:
            reads = np.empty((placed.reads, placed.count))
            for reading in placed.readings:
                taken = np.einsum("c,cn->n", reading.select, jets[reading.function][:, reading.columns])
                reads[reading.rows] = taken.reshape(-1, placed.count)
            found.append(reads)
        return found

    def evaluate(self, approximation: Approximation) -> Values:
        numbers, reads = approximation.vector, self.reads(approximation)
        results = [placed.compute(taken, numbers) for placed, taken in zip(self.placed, reads, strict=True)]
        pairs = list(zip(self.placed, results, strict=True))
        return Values(
            np.concatenate([result[0] for result in results]),
            [result[1 : 1 + placed.reads] for placed, result in pairs],
            np.concatenate([result[1 + placed.reads :] for placed, result in pairs], axis=1),
        )

    def rates(self, name: str, network: Network) -> np.ndarray:
        """How fast the features vary along each axis that is differentiated: (axes, the function's points)."""
        spread, rates = np.array(network.spread), np.zeros((self._axes, self.counts[name]))
        for index, ((axes, _), *others) in enumerate(self.bases[name].components):
            if len(axes) == 1 and not others:
                slopes = self.inputs[name][:, index, : len(spread)] * spread[:, None]
                rates[axes] = np.linalg.norm(slopes, axis=1).ravel()[: self.counts[name]]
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
            rows, inputs = functools.partial(span.rows, self.bases[name]), chunks(np.concatenate(self._where[name]).T)
        else:
            fixed = fitted.layout, self.bases[name], span.anchor.astype(self.precision)
            rows, inputs = functools.partial(kernels.rows, *fixed), self.inputs[name]
        pairs = zip(inputs, chunks(cotangents.astype(self.precision)), strict=True)
        passes = [functools.partial(rows, *pair) for pair in pairs]
        return Pullback(span, passes, self._runs[name], self.size)
