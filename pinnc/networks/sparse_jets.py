"""The passes through a network of many coordinates, in NumPy.

In d dimensions a jet has about d components, and a network some d inputs. But an input that follows one coordinate has
only a few derivatives that are not zero, so only those are kept. The components of a hidden layer's jet are one array,
(components, units, points), and nothing is compiled: `kernels` would unroll them all.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from pinnc import policy
from pinnc.formula import NUMPY, Formula, axes_of
from pinnc.networks.architectures import Layout
from pinnc.networks.jets import Axes, Basis, Jet, Products, along_one_axis, jets_of, partial
from pinnc.spec import Network

FEW_PARTS = 100  # of the jets of all inputs at one point
STEP = 1e-30  # imaginary, so that the derivative along it has no cancellation


class Entries(NamedTuple):
    """For some inputs, each derivative that is not zero: it is `factor` times the row `slot` of the kept jets."""

    component: np.ndarray
    input: np.ndarray
    slot: np.ndarray
    factor: np.ndarray


class ProductTable(NamedTuple):
    """Sums of products: component `target[i]` gains `factor[i]` times the product of the components `parts[:, i]`."""

    target: np.ndarray
    parts: np.ndarray
    factor: np.ndarray


def _rule(rules: Sequence[Products], length: int) -> ProductTable:
    terms = [(c, *parts, factor) for c, rule in enumerate(rules) for parts, factor in rule if len(parts) == length]
    table = np.reshape(terms, (-1, length + 2)).T
    return ProductTable(table[0].astype(int), table[1:-1].astype(int), table[-1])


def _summed(targets: np.ndarray, factors: np.ndarray, terms: np.ndarray, count: int) -> np.ndarray:
    """Along the first axis, each term times its factor is added to its target."""
    matrix = csr_array((factors, (targets, np.arange(len(terms)))), (count, len(terms)))
    return (matrix @ terms.reshape(len(terms), math.prod(terms.shape[1:]))).reshape(count, *terms.shape[1:])


class Group(NamedTuple):
    """Closed forms that are inputs for each column of `axes`, which has a row for each of their own coordinates."""

    forms: Sequence[Formula]
    axes: np.ndarray
    basis: Basis  # in the forms' own coordinates


@dataclass(frozen=True, eq=False)
class SparseJets:
    """The kept jets are (slots, points): by group, form, component of its basis, and column of its axes."""

    basis: Basis
    groups: Sequence[Group]
    features: Entries
    pieces: Entries
    envelope: Entries

    def inputs(self, points: np.ndarray, parameters: Mapping[str, float]) -> np.ndarray:
        columns, kept = np.ascontiguousarray(points.T), []
        with np.errstate(all="ignore"):  # as in `formula_jets`
            for forms, axes, basis in self.groups:
                for jet in jets_of(forms, columns[axes], parameters, basis, NUMPY):
                    kept += [np.broadcast_to(part, (axes.shape[1], len(points))) for part in jet.parts]
        jets = np.concatenate(kept)
        jets[~np.isfinite(jets)] = 0.0
        return jets

    def rates(self, spread: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The norm of each component over the features, which are weighted by `spread`: (components, points)."""
        component, feature, slot, factor = self.features
        return np.sqrt(_summed(component, (factor * spread[feature]) ** 2, inputs[slot] ** 2, self._count))

    def output(self, layout: Layout, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """As `kernels.forward`."""
        *_, (_, hidden) = self._layers(layout, weights, inputs)
        last, bias = layout.layers(weights)[-1]
        total = (self._mapped(self.pieces, last, inputs) + last[:, layout.pieces :] @ hidden)[:, 0]
        total[0] += bias
        if layout.enveloped:
            envelope = Jet(self.basis, tuple(self._mapped(self.envelope, np.ones((1, 1)), inputs)[:, 0]), NUMPY)
            total = np.array((envelope * envelope.like(total)).parts)
        return total

    def tangent(self, layout: Layout, weights: np.ndarray, direction: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """As `kernels.tangent`."""
        return self.output(layout, weights + 1j * STEP * direction.astype(float), inputs).imag / STEP

    def rows(self, layout: Layout, weights: np.ndarray, inputs: np.ndarray, cotangents: np.ndarray) -> list[np.ndarray]:
        """As `kernels.rows`."""
        *matrices, last = (matrix for matrix, _ in layout.layers(weights))
        mapped, hidden = zip(*self._layers(layout, weights, inputs), strict=True)
        pulled = cotangents[:, None]
        if layout.enveloped:
            pulled = self._pulled_back(self._mapped(self.envelope, np.ones((1, 1)), inputs), pulled)
        pieces = self._gradient(self.pieces, layout.pieces, pulled, inputs)
        blocks = [pieces, np.einsum("cn,ckn->kn", pulled[:, 0], hidden[-1]), pulled[0]]
        pulled = last[:, layout.pieces :].T * pulled
        for index in reversed(range(layout.depth)):
            pulled = self._pulled_back(self._activated(mapped[index], 1), pulled)
            if index:
                blocks[:0] = np.einsum("cjn,ckn->jkn", pulled, hidden[index - 1]), pulled[0]
                pulled = matrices[index].T @ pulled
        blocks[:0] = self._gradient(self.features, layout.features, pulled, inputs), pulled[0]
        return [block.reshape(-1, inputs.shape[1]) for block in blocks]

    @property
    def _count(self) -> int:
        return len(self.basis.components)

    @functools.cached_property
    def _chain_rule(self) -> list[ProductTable]:
        return [_rule(self.basis.chain_rule, length) for length in range(2, self.basis.order + 1)]

    @functools.cached_property
    def _product_rule(self) -> ProductTable:
        return _rule(self.basis.product_rule, 2)

    def _layers(self, layout: Layout, weights: np.ndarray, inputs: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """The jets of each hidden layer, before and after its activation."""
        hidden = None
        for matrix, biases in layout.layers(weights)[:-1]:
            mapped = self._mapped(self.features, matrix, inputs) if hidden is None else matrix @ hidden
            mapped[0] += biases[:, None]
            yield mapped, (hidden := self._activated(mapped, 0))

    def _mapped(self, entries: Entries, matrix: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The jets of a matrix times some inputs."""
        units = np.arange(len(matrix))[:, None]
        rows, slots = np.broadcast_arrays(entries.component * len(matrix) + units, entries.slot)
        data = (matrix[:, entries.input] * entries.factor).ravel()
        whole = csr_array((data, (rows.ravel(), slots.ravel())), (self._count * len(matrix), len(inputs)))
        mapped = whole.real @ inputs + 1j * (whole.imag @ inputs) if np.iscomplexobj(data) else whole @ inputs
        return mapped.reshape(self._count, len(matrix), -1)

    def _gradient(self, entries: Entries, count: int, pulled: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Of `pulled` times `_mapped`, in the matrix: (units, inputs, points)."""
        given = inputs[entries.slot]
        by_unit = (own[entries.component] * given for own in pulled.swapaxes(0, 1))
        return np.array([_summed(entries.input, entries.factor, terms, count) for terms in by_unit])

    def _activated(self, z: np.ndarray, order: int) -> np.ndarray:
        """The jet of a derivative of `tanh(z)`, by Faà di Bruno's formula."""
        highest = self.basis.order + order
        line = Jet(along_one_axis(highest), (z[0], 1.0, *[0.0] * highest)[: highest + 1], NUMPY)
        value, *slopes = line.apply("tanh").parts[order:]
        jet = z * slopes[0] if slopes else np.empty_like(z)
        jet[0] = value
        for slope, (target, parts, factor) in zip(slopes[1:], self._chain_rule, strict=True):
            targets, index = np.unique(target, return_inverse=True)
            jet[targets] += slope * _summed(index, factor, functools.reduce(np.multiply, z[parts]), len(targets))
        return jet

    def _pulled_back(self, known: np.ndarray, cotangents: np.ndarray) -> np.ndarray:
        """The cotangents of one factor, from those of its product with a known one, by Leibniz's rule."""
        target, (own, other), factor = self._product_rule
        pulled = _summed(other, factor, known[own] * cotangents[target], self._count) + known[0] * cotangents
        pulled[0] += np.einsum("cjn,cjn->jn", known[1:], cotangents[1:])
        return pulled


@functools.lru_cache(maxsize=64)
def sparse_jets(network: Network, basis: Basis) -> SparseJets | None:
    """None for a network that the compiled kernels serve better."""
    if (network.architecture, network.activation) != ("mlp", "tanh"):
        return None
    axes = [tuple(sorted(axes_of(formula))) for formula in network.inputs]
    if len(set().union(*axes)) <= policy.FEW_AXES or len(axes) * len(basis.components) <= FEW_PARTS:
        return None
    terms = [(c, *term) for c, derivative in enumerate(basis.components) for term in derivative]

    @functools.cache
    def felt(own: Axes) -> list[tuple[int, Axes, float]]:
        """The terms of the components that an input of these axes has, along its own coordinates."""
        return [(c, tuple(map(own.index, along)), factor) for c, along, factor in terms if set(along) <= set(own)]

    inputs = [(_renumbered(formula, own), own or (0,)) for formula, own in zip(network.inputs, axes, strict=True)]
    groups = _grouped(inputs, lambda own: Basis.spanning(partial(along) for _, along, _ in felt(own)))
    kept = (
        (form, tuple(own), along)
        for group in groups
        for form, ((along, _),), own in itertools.product(group.forms, group.basis.components, group.axes.T.tolist())
    )
    slots = {key: slot for slot, key in enumerate(kept)}
    found = [(c, i, slots[form, own, along], n) for i, (form, own) in enumerate(inputs) for c, along, n in felt(own)]

    def entries(start: int, count: int) -> Entries:
        table = np.reshape([entry for entry in found if start <= entry[1] < start + count], (-1, 4)).T
        return Entries(table[0].astype(int), table[1].astype(int) - start, table[2].astype(int), table[3])

    features, pieces = len(network.features), len(network.pieces)
    return SparseJets(basis, groups, entries(0, features), entries(features, pieces), entries(features + pieces, 1))


def _grouped(inputs: Sequence[tuple[Formula, Axes]], basis_for: Callable[[Axes], Basis]) -> list[Group]:
    """A form is computed for all its axes at once, and forms with the same axes share their common parts."""
    columns: dict[tuple[Formula, Basis], list[Axes]] = {}
    for form, own in dict.fromkeys(inputs):
        columns.setdefault((form, basis_for(own)), []).append(own)
    forms: dict[tuple[tuple[Axes, ...], Basis], list[Formula]] = {}
    for (form, basis), axes in columns.items():
        forms.setdefault((tuple(axes), basis), []).append(form)
    return [Group(own, np.array(axes).T, basis) for (axes, basis), own in forms.items()]


def _renumbered(formula: Formula, axes: Axes) -> Formula:
    """With these axes as its first, second and further coordinates."""
    if not isinstance(formula, tuple) or formula[0] == "parameter":
        return formula
    if formula[0] == "coordinate":
        return "coordinate", axes.index(formula[1])
    return formula[0], *(_renumbered(operand, axes) for operand in formula[1:])
