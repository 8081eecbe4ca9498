"""A problem with time at one instant: a steady one, in which each derivative in time is a further read."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.sparse import csr_array

from pinnc.geometry import Points
from pinnc.geometry.instants import at_instant, without_time
from pinnc.networks import kernels
from pinnc.networks.chunking import chunks, joined
from pinnc.networks.places import Locator
from pinnc.spec import Derivative, Read, System, Term

CHUNKS = {False: 2048, True: 16}  # points in one call, by whether time is the only axis


class Part(NamedTuple):
    """The part of a term's read that has so many derivatives in time. Its own `derivative` is along the other axes."""

    term: int
    row: int  # of the read, among those of all the terms
    function: int
    order: int
    derivative: Derivative
    site: Locator | None


def parts(system: System, terms: Sequence[Term]) -> Iterator[Part]:
    time, index = system.domain.space, {name: index for index, name in enumerate(system.functions)}
    reads = ((own, read) for own, term in enumerate(terms) for read in term.reads)
    for row, (own, read) in enumerate(reads):
        for order in sorted({axes.count(time) for axes, _ in read.derivative}):
            rest = tuple(
                (tuple(axis - (axis > time) for axis in axes if axis != time), factor)
                for axes, factor in read.derivative
                if axes.count(time) == order
            )
            yield Part(own, row, index[read.function], order, rest, read.site)


def time_orders(system: System, terms: Sequence[Term]) -> np.ndarray:
    """The highest derivative in time that the terms take of each function."""
    orders = np.zeros(len(system.functions), int)
    for part in parts(system, terms):
        orders[part.function] = max(orders[part.function], part.order)
    return orders


def steady(system: System, terms: Sequence[Term], pins: Sequence[str], time: float) -> System:
    """The terms that hold at that time, with a read for each of their `parts`. They are not to be computed."""
    found = []
    for term in terms:
        assert term.region is not None
        if (region := at_instant(system.domain, term.region, time)) is not None:
            reads = tuple(
                Read(system.functions[part.function], part.derivative, part.site and _in_space(part.site))
                for part in parts(system, [term])
            )
            own = replace(term, reads=reads, region=region)
            found.append(replace(own, region=None, kind="single") if term.label in pins else own)
    outputs = {
        name: replace(own, term=replace(own.term, region=at_instant(system.domain, body, time)))
        for name, body in zip(system.functions, system.bodies, strict=True)
        for own in [system.outputs[name]]
    }
    return System(without_time(system.domain), (), system.functions, system.numbers, tuple(found), outputs)


@functools.lru_cache(maxsize=4096)
def _in_space(site: Locator) -> Locator:
    """For a read that keeps its time, and whose place does not depend on it."""
    return lambda point, normal, numbers: site(jnp.append(point, 0.0), normal, numbers)[:-1]


@functools.partial(kernels.prompt, static=3)
def _terms(
    computes: tuple[Callable[..., Any], ...],
    axes: int,
    shapes: tuple[tuple[tuple[int, ...], ...], ...],
    numbers: jax.Array,
    given: jax.Array,
) -> jax.Array:
    """For each point, from its reads and its place: the value of each term, then the slope in each read."""
    counts = [int(np.prod(shape)) for own in shapes for shape in own]

    def total(reads: list[jax.Array], place: jax.Array) -> tuple[jax.Array, list[jax.Array]]:
        left = iter(reads)
        taken = [tuple(next(left).reshape(shape) for shape in own) for own in shapes]
        pairs = zip(computes, taken, strict=True)
        values = [jnp.asarray(compute(place[:axes], place[axes:], numbers, own), place.dtype) for compute, own in pairs]
        return sum(values, jnp.zeros((), place.dtype)), values

    def packed(column: jax.Array) -> jax.Array:
        *reads, place = jnp.split(column, np.cumsum(counts, dtype=int))
        slopes, values = jax.grad(total, has_aux=True)(reads, place)
        return jnp.concatenate([*(value[None] for value in values), *slopes])

    return jax.vmap(packed, 1, 1)(given)


class Group:
    """Terms that share their points, under one compiled call. `nodes` counts those of each read's inner quadrature."""

    def __init__(self, system: System, terms: Sequence[Term]) -> None:
        self.terms, self.parts, self.time = terms, list(parts(system, terms)), system.domain.space
        self.chunk = CHUNKS[system.domain.axes == 1]
        self.numbers = np.array([number.value for number in system.numbers], float)
        lengths = system.domain.axes, system.domain.space, len(self.numbers)
        shapes = tuple(tuple(_shape(read.site, *lengths) if read.site else () for read in term.reads) for term in terms)
        self.fixed = tuple(term.compute for term in terms), system.domain.axes, shapes
        counts = [int(np.prod(shape)) for own in shapes for shape in own]
        starts = list(itertools.accumulate(counts, initial=0))
        self.nodes = [counts[part.row] for part in self.parts]
        rows = np.concatenate([[], *(starts[part.row] + np.arange(counts[part.row]) for part in self.parts)])
        self._rows = rows.astype(int)
        self._summed = csr_array((np.ones(len(rows)), (self._rows, np.arange(len(rows)))), (starts[-1], len(rows)))

    def places(self, times: np.ndarray, points: Points) -> np.ndarray:
        """The coordinates and normals of each point at each time: (columns, times*points)."""
        at = np.insert(np.tile(points.at.T, len(times)), self.time, np.repeat(times, len(points.at)), axis=0)
        return np.vstack([at, np.tile(points.normal.T[: self.time], len(times))])

    def compute(self, places: np.ndarray, taken: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From a row for each node of each part: the value of each term, and the slope in each of those rows."""
        given = chunks(np.vstack([self._summed @ taken, places]), self.chunk)
        with jax.enable_x64():
            found = joined([_terms(*self.fixed, self.numbers, chunk) for chunk in given], places.shape[1])
        return found[: len(self.terms)], found[len(self.terms) + self._rows]


@functools.lru_cache(maxsize=4096)
def _shape(site: Locator, *lengths: int) -> tuple[int, ...]:
    with jax.enable_x64():
        return tuple(jax.eval_shape(site, *map(np.zeros, lengths)).shape[:-1])
