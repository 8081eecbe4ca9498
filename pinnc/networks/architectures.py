"""The architectures, each written once over jets, and the flat vector that holds a network's weights."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from pinnc.networks.jets import Jet
from pinnc.spec import Network

NextLayer: TypeAlias = Callable[[Jet], Jet]  # each call is the next affine map and its activation


def _sigmoid(z: Jet) -> Jet:
    return ((z * 0.5).apply("tanh") + 1.0) * 0.5


ACTIVATIONS: Mapping[str, NextLayer] = {
    "tanh": lambda z: z.apply("tanh"),
    "sin": lambda z: z.apply("sin"),
    "softplus": lambda z: z.apply("softplus"),
    "sigmoid": _sigmoid,
    "swish": lambda z: z * _sigmoid(z),
    "gelu": lambda z: z * (((z * math.sqrt(0.5)).apply("erf") + 1.0) * 0.5),
}


def _mlp(layer: NextLayer, h: Jet, depth: int) -> Jet:
    for _ in range(depth):
        h = layer(h)
    return h


def _modified_mlp(layer: NextLayer, features: Jet, depth: int) -> Jet:
    """Each layer after the first is a gate between two encodings of the input."""
    u, v, h = layer(features), layer(features), layer(features)
    for _ in range(depth):
        h = u + layer(h) * (v - u)
    return h


def _resmnet(layer: NextLayer, features: Jet, depth: int) -> Jet:
    """The modified MLP, with a residual block of two layers for each gate."""
    u, v, h = layer(features), layer(features), layer(features)
    for _ in range(depth):
        h = u + (h + layer(layer(h))) * 0.5 * (v - u)
    return h


@dataclass(frozen=True)
class Architecture:
    hidden: Callable[[NextLayer, Jet, int], Jet]
    first_layers: int  # those that read the features
    inner_layers: Callable[[int], int]  # by depth


ARCHITECTURES = {
    "mlp": Architecture(_mlp, 1, lambda depth: depth - 1),
    "modified_mlp": Architecture(_modified_mlp, 3, lambda depth: depth),
    "resmnet": Architecture(_resmnet, 3, lambda depth: 2 * depth),
}


@dataclass(frozen=True)
class Layout:
    """The shape of a network. Its weights are one vector: each layer's matrix, row by row, then that layer's biases.

    The last layer reads the closed-form pieces, then the last hidden layer.
    """

    architecture: str
    activation: str
    width: int
    depth: int
    features: int
    pieces: int
    enveloped: bool = False

    @staticmethod
    def of(network: Network) -> "Layout":
        counts = len(network.features), len(network.pieces), network.envelope is not None
        return Layout(network.architecture, network.activation, network.width, network.depth, *counts)

    @property
    def matrices(self) -> list[tuple[int, int]]:
        architecture = ARCHITECTURES[self.architecture]
        return [
            *[(self.width, self.features)] * architecture.first_layers,
            *[(self.width, self.width)] * architecture.inner_layers(self.depth),
            (1, self.pieces + self.width),
        ]

    @property
    def size(self) -> int:
        return sum(outputs * (inputs + 1) for outputs, inputs in self.matrices)

    @property
    def last(self) -> slice:
        """The weights in which the output is linear."""
        return slice(self.size - self.pieces - self.width - 1, self.size)

    def layers(self, weights: Any) -> list[tuple[Any, Any]]:
        """Views of each layer's matrix and biases."""
        starts = itertools.accumulate((rows * (columns + 1) for rows, columns in self.matrices), initial=0)
        return [
            (weights[start : (end := start + rows * columns)].reshape(rows, columns), weights[end : end + rows])
            for start, (rows, columns) in zip(starts, self.matrices, strict=False)
        ]


def initial_weights(network: Network, rng: np.random.Generator) -> np.ndarray:
    """Weights that keep every layer's values of order 1, and an output that starts at 0."""
    layout = Layout.of(network)
    weights = np.zeros(layout.size)
    first_layers = ARCHITECTURES[network.architecture].first_layers
    for index, (matrix, biases) in enumerate(layout.layers(weights)[:-1]):
        spread = np.array(network.spread) if index < first_layers else np.ones(1)
        matrix[:] = rng.normal(size=matrix.shape) * spread / math.sqrt(matrix.shape[1])
        biases[:] = rng.uniform(-0.5, 0.5, biases.shape) * math.sqrt(np.mean(spread**2))
    return weights


def widened(weights: np.ndarray, narrow: Network, wide: Network, rng: np.random.Generator) -> np.ndarray:
    """Weights for a wider network that computes the same function: no old unit reads a new one yet."""
    grown = initial_weights(wide, rng)
    layers = zip(Layout.of(narrow).layers(weights), Layout.of(wide).layers(grown), strict=True)
    for (matrix, biases), (new_matrix, new_biases) in layers:
        rows, columns = matrix.shape
        new_matrix[:rows] = 0.0
        new_matrix[:rows, :columns], new_biases[:rows] = matrix, biases
    return grown
