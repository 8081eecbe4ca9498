"""The loss and its gradient as one compiled function, for optimizers that take many cheap steps."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from pinnc.collocation.rows import Rows
from pinnc.geometry import Points
from pinnc.networks.approximation import Approximation
from pinnc.networks.architectures import Layout
from pinnc.networks.batch import bases_for, input_jets
from pinnc.networks.chunking import chunks
from pinnc.networks.features import traced_jets
from pinnc.networks.hardware import hardware
from pinnc.networks.jets import Basis
from pinnc.networks.kernels import forward
from pinnc.networks.places import movers, site_at, sites
from pinnc.spec import Network, Number, Term

COMPONENTS = 8  # of the jets in a chunk of the usual size; one with fewer holds more points

Variables: TypeAlias = dict[str, jax.Array]  # each function's weights, and each unknown in units of its size


class Chunks(NamedTuple):
    """A term's points in chunks, along the first axis of each array. Padding has factor 0."""

    places: Any
    inputs: list[Any]  # None for a place that moves with the unknowns or the totals
    factors: Any
    targets: Any
    emphasis: Any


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

    def value_and_gradient(self, variables: Variables, arguments: Arguments) -> tuple[jax.Array, Variables, list[Any]]:
        """Also each term's residuals. Each chunk is differentiated at once, while its jets are still in cache."""
        numbers, numbers_back = jax.vjp(lambda varied: self._numbers(varied, arguments), variables)
        total, found = jax.tree.map(jnp.zeros_like, (numbers.sum(), (variables, numbers))), []
        for term, parts in zip(self.terms, arguments.residuals, strict=True):

            def loss(varied: Variables, numbers: jax.Array, part: Chunks, term: Term = term) -> tuple[Any, Any]:
                residuals = part.factors * (self._values(term, varied, numbers, part, arguments) - part.targets)
                return jnp.sum(part.emphasis * residuals**2), residuals

            def add(total: Any, part: Chunks, loss: Callable[..., Any] = loss) -> tuple[Any, Any]:
                (value, residuals), gradients = jax.value_and_grad(loss, (0, 1), has_aux=True)(variables, numbers, part)
                return jax.tree.map(jnp.add, total, (value, gradients)), residuals

            total, residuals = jax.lax.scan(add, total, parts)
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

            numbers = numbers.at[index].set(jax.lax.map(share, parts).sum())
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


def _chunked(
    term: Term,
    points: Points,
    approximation: Approximation,
    varied: Collection[int],
    columns: Sequence[np.ndarray],
    turns: int = 1,
) -> Chunks:
    count = len(points.at)
    inputs: list[np.ndarray | None] = []
    bases = bases_for([term])
    longest = COMPONENTS * hardware().chunk // max([4, *(len(basis.components) for basis in bases.values())])
    size = count // turns if turns > 1 else 8 * math.ceil(count / math.ceil(count / longest) / 8)  # little padding
    for name, site in _probes(term):
        if not movers(site, points, len(approximation.numbers)).isdisjoint(varied):
            inputs.append(None)
            continue
        where = sites(site, points, approximation.vector)
        network = approximation.functions[name].network
        jets = input_jets(network, where.reshape(-1, where.shape[-1]), approximation.numbers, bases[name])
        inputs.append(chunks(jets.reshape(*jets.shape[:2], *where.shape[:-1]), size))
    factors, targets, emphasis = (chunks(column, size) for column in columns)
    factors.reshape(-1)[count:] = 0.0
    return Chunks(chunks(np.hstack([points.at, points.normal]).T, size), inputs, factors, targets, emphasis)


def compiled_form(rows: Rows, approximation: Approximation) -> tuple[Loss, Variables, Arguments]:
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
            block.turns,
        )
        for block, factors, targets in zip(
            rows.blocks, rows.by_block(rows.factors), rows.by_block(rows.targets), strict=True
        )
    ]
    integrands = [
        _chunked(t.integral.integrand, t.points, approximation, varied, [t.points.weight] * 3) for t in task.totals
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
    variables, arguments = jax.tree.map(lambda leaf: jnp.asarray(leaf, rows.batch.precision), (variables, arguments))
    return loss, variables, arguments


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
