"""The loss and its gradient as one compiled function, for optimizers that take many cheap steps."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from pinnc.collocation.rows import Block, Rows
from pinnc.geometry import Points
from pinnc.networks.approximation import Approximation
from pinnc.networks.architectures import Layout
from pinnc.networks.batch import bases_for, input_jets
from pinnc.networks.features import traced_jets
from pinnc.networks.hardware import hardware
from pinnc.networks.jets import Basis
from pinnc.networks.kernels import forward
from pinnc.networks.places import movers, site_at, sites
from pinnc.spec import Network, Number, Term

COMPONENTS = 8  # of the jets in a chunk of the usual size; one with fewer holds more points
CACHED = 750_000  # components of the jets of all units, at all points of a chunk

Variables: TypeAlias = dict[str, jax.Array]  # each function's weights, and each unknown in units of its size


class Chunks(NamedTuple):
    """A term's points in sets of chunks, along the first two axes of each array. Padding has factor 0."""

    rows: Any  # each point's place in its block; padding is past the end
    places: Any
    inputs: list[Any]  # None for a place that moves with the unknowns or the totals
    factors: Any
    targets: Any
    emphasis: Any

    def whole(self) -> "Chunks":
        """The chunks of all sets, along one axis."""
        return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), self)

    def in_turn(self, turn: Any) -> "Chunks":
        """One set, weighted to stand for all."""
        part = jax.tree.map(lambda leaf: leaf[turn % len(leaf)][None], self)
        return part._replace(factors=part.factors * len(self.rows) ** 0.5)


class Arguments(NamedTuple):
    """All that may change from one round to the next without compiling again."""

    residuals: list[Chunks]
    integrands: list[Chunks]
    numbers: Any
    units: dict[str, Any]  # each function's offset and scale, and each unknown's size


@dataclass(frozen=True)
class Loss:
    terms: tuple[Term, ...]
    integrands: tuple[tuple[int, Term], ...]  # with the place of the total among the numbers
    unknowns: tuple[tuple[int, Number], ...]
    networks: tuple[tuple[str, Network], ...]
    axes: int
    parameters: tuple[tuple[str, float], ...]  # for features at places that move; else none, so stages share the code
    power: int = 2  # of the residuals

    def value_and_gradient(self, variables: Variables, arguments: Arguments) -> tuple[jax.Array, Variables, list[Any]]:
        """Also each term's residuals. Each chunk is differentiated at once, while its jets are still in cache."""
        numbers, numbers_back = jax.vjp(lambda varied: self._numbers(varied, arguments), variables)
        total, found = jax.tree.map(jnp.zeros_like, (numbers.sum(), (variables, numbers))), []
        for term, parts in zip(self.terms, arguments.residuals, strict=True):

            def loss(varied: Variables, numbers: jax.Array, part: Chunks, term: Term = term) -> tuple[Any, Any]:
                residuals = part.factors * (self._values(term, varied, numbers, part, arguments) - part.targets)
                return jnp.sum(part.emphasis * residuals**self.power), residuals

            def add(total: Any, part: Chunks, loss: Callable[..., Any] = loss) -> tuple[Any, Any]:
                (value, residuals), gradients = jax.value_and_grad(loss, (0, 1), has_aux=True)(variables, numbers, part)
                return jax.tree.map(jnp.add, total, (value, gradients)), residuals

            total, residuals = jax.lax.scan(add, total, parts.whole())
            found.append(residuals)
        value, (direct, through_numbers) = total
        return value, jax.tree.map(jnp.add, direct, numbers_back(through_numbers)[0]), found

    def projected(self, variables: Variables, arguments: Arguments) -> Variables:
        """The unknowns put back within their bounds."""
        sizes = arguments.units
        return variables | {
            unknown.name: jnp.clip(
                variables[unknown.name], *(np.array([unknown.lower, unknown.upper]) / sizes[unknown.name])
            ).astype(arguments.numbers.dtype)
            for _, unknown in self.unknowns
        }

    def _numbers(self, variables: Variables, arguments: Arguments) -> jax.Array:
        numbers, bounded = jnp.asarray(arguments.numbers), self.projected(variables, arguments)
        for index, unknown in self.unknowns:
            numbers = numbers.at[index].set(bounded[unknown.name] * arguments.units[unknown.name])
        for (index, term), parts in zip(self.integrands, arguments.integrands, strict=True):

            def share(part: Chunks, term: Term = term, numbers: jax.Array = numbers) -> jax.Array:
                return part.factors @ self._values(term, variables, numbers, part, arguments)

            numbers = numbers.at[index].set(jax.lax.map(share, parts.whole()).sum())
        return numbers

    def _values(self, term: Term, variables: Variables, numbers: Any, part: Chunks, arguments: Arguments) -> jax.Array:
        jets, networks, bases = {}, dict(self.networks), bases_for([term])
        for (name, site), inputs in zip(_probes(term), part.inputs, strict=True):
            offset, scale = arguments.units[name]
            if inputs is None:
                columns = jnp.moveaxis(site_at(site, self.axes, part.places, numbers), -2, 0)
                inputs = traced_jets(networks[name], self.parameters, bases[name], columns.astype(numbers.dtype))
            jet = forward(
                Layout.of(networks[name]), bases[name], variables[name], inputs.reshape(*inputs.shape[:2], -1)
            )
            jets[name, site] = (scale * jet).at[0].add(offset).reshape(len(jet), *inputs.shape[2:])
        reads = tuple(_selected(bases[r.function], r.derivative, jets[r.function, r.site]) for r in term.reads)

        def value(place: jax.Array, reads: tuple[jax.Array, ...]) -> jax.Array:
            return jnp.asarray(term.compute(place[: self.axes], place[self.axes :], numbers, reads), place.dtype)

        return jax.vmap(value, -1)(part.places, reads)


def _selected(basis: Basis, derivative: Any, jet: jax.Array) -> Any:
    return sum(float(factor) * jet[index] for index, factor in enumerate(basis.select(derivative)) if factor)


def _probes(term: Term) -> list[tuple[str, Any]]:
    return list(dict.fromkeys((read.function, read.site) for read in term.reads))


def _sets(block: Block, batch: int | None) -> np.ndarray:
    """The block's rows, (sets, rows of a set). Points are drawn in order of place, so batches are dealt like cards."""
    if block.turns > 1 or not batch:
        return np.arange(block.count).reshape(block.turns, -1)
    sets = math.ceil(block.count / batch)
    return np.arange(sets * math.ceil(block.count / sets)).reshape(-1, sets).T


def _chunked(
    term: Term,
    points: Points,
    approximation: Approximation,
    varied: Collection[int],
    columns: Sequence[np.ndarray],
    sets: np.ndarray,
) -> Chunks:
    count, each, bases = len(points.at), sets.shape[1], bases_for([term])
    pieces = math.ceil(each / _longest_chunk(bases, approximation))
    size = 16 * math.ceil(each / pieces / 16)  # little padding
    rows = np.pad(sets, [(0, 0), (0, pieces * size - each)], constant_values=count).reshape(len(sets), pieces, size)

    def cut(array: np.ndarray) -> np.ndarray:
        return np.moveaxis(array.take(rows, axis=-1, mode="clip"), (-3, -2), (0, 1))

    inputs: list[np.ndarray | None] = []
    for name, site in _probes(term):
        if not movers(site, points, len(approximation.numbers)).isdisjoint(varied):
            inputs.append(None)
            continue
        where = sites(site, points, approximation.vector)
        network = approximation.functions[name].network
        jets = input_jets(network, where.reshape(-1, where.shape[-1]), approximation.numbers, bases[name])
        inputs.append(cut(jets.reshape(*jets.shape[:2], *where.shape[:-1])))
    factors, targets, emphasis = map(cut, columns)
    places = cut(np.hstack([points.at, points.normal]).T)
    return Chunks(rows, places, inputs, np.where(rows < count, factors, 0.0), targets, emphasis)


def _longest_chunk(bases: Mapping[str, Basis], approximation: Approximation) -> int:
    """The backward pass reads the jets of every unit, which on a CPU should all still be in cache."""
    longest = COMPONENTS * hardware().chunk // max([4, *(len(basis.components) for basis in bases.values())])
    held = sum(
        len(basis.components) * units
        for name, basis in bases.items()
        for units, _ in approximation.functions[name].layout.matrices
    )
    return longest if hardware().accelerated else int(np.clip(CACHED // max(held, 1), min(64, longest), longest))


def compiled_form(
    rows: Rows, approximation: Approximation, batch: int | None = None
) -> tuple[Loss, Variables, Arguments]:
    """No set has more points than `batch`, unless its block comes in sets."""
    task, names = rows.task, list(approximation.numbers)
    sizes: Mapping[Number, float] = task.space([]).unknowns
    parameters = {n.name: approximation.numbers[n.name] for n in task.system.numbers if n.role == "param"}
    varied = [index for index, name in enumerate(names) if name not in parameters]
    variables: dict[str, Any] = {name: fitted.weights for name, fitted in approximation.functions.items()}
    variables |= {unknown.name: approximation.numbers[unknown.name] / size for unknown, size in sizes.items()}
    residuals = [
        _chunked(
            block.term,
            block.points,
            approximation,
            varied,
            [factors / np.sqrt(block.emphasis), targets, block.emphasis],
            _sets(block, batch),
        )
        for block, factors, targets in zip(
            rows.blocks, rows.by_block(rows.factors), rows.by_block(rows.targets), strict=True
        )
    ]
    integrands = [
        _chunked(
            total.integral.integrand, total.points, approximation, varied, [weight] * 3, np.arange(len(weight))[None]
        )
        for total in task.totals
        for weight in [total.points.weight]
    ]
    moving = any(inputs is None for part in (*residuals, *integrands) for inputs in part.inputs)
    loss = Loss(
        tuple(block.term for block in rows.blocks),
        tuple((names.index(total.integral.total), total.integral.integrand) for total in task.totals),
        tuple((names.index(unknown.name), unknown) for unknown in sizes),
        tuple((name, fitted.network) for name, fitted in approximation.functions.items()),
        task.domain.axes,
        tuple(parameters.items()) if moving else (),
    )
    units: dict[str, Any] = {name: (fitted.offset, fitted.scale) for name, fitted in approximation.functions.items()}
    units |= {unknown.name: size for unknown, size in sizes.items()}
    arguments = Arguments(residuals, integrands, approximation.vector, units)

    def on_device(leaf: Any) -> jax.Array:
        return jnp.asarray(
            leaf, "int32" if isinstance(leaf, np.ndarray) and leaf.dtype == int else rows.batch.precision
        )

    return loss, jax.tree.map(on_device, variables), jax.tree.map(on_device, arguments)


def with_variables(rows: Rows, approximation: Approximation, variables: Variables) -> Approximation:
    functions = {
        name: replace(fitted, weights=np.array(variables[name], float))
        for name, fitted in approximation.functions.items()
    }
    unknowns = {
        unknown.name: float(np.clip(float(variables[unknown.name]) * size, unknown.lower, unknown.upper))
        for unknown, size in rows.task.space([]).unknowns.items()
    }
    return replace(approximation, functions=functions).with_numbers(unknowns)
