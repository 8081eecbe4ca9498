"""Networks on the two-scale inputs `eps^gamma*(x - center)` and `eps^gamma`, which grow without bound as `eps` falls.

Half of the first units are *inner*: each reads one stretched coordinate, and narrows with the layer. Every other
weight on these inputs matters only as a product with `eps^gamma`, and is kept and trained as that.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pinnc.formula import Formula, axes_of, evaluate
from pinnc.networks.approximation import Approximation
from pinnc.networks.architectures import ARCHITECTURES, Layout, initial_weights
from pinnc.spec import Network

RATE = 0.3  # of a layer along its stretched coordinate, as for the input that the planner would give it
LEAST_SLOPE = 0.2  # of an inner unit along its stretched coordinate, at the start; the greatest is 1


class TwoScale(NamedTuple):
    """Of a network: its input `eps^gamma`, and the places of that and of the stretched inputs among its features."""

    factor: Formula
    constant: int
    stretched: list[int]

    def value(self, numbers: Mapping[str, float]) -> float:
        return float(evaluate(self.factor, (), numbers))


def two_scale_of(network: Network) -> TwoScale | None:
    features = [one if isinstance(one, tuple) else () for one in network.features]
    for constant, factor in enumerate(features):
        if factor[:1] == ("pow",) and not axes_of(factor):
            return TwoScale(factor, constant, [i for i, one in enumerate(features) if one[:2] == ("mul", factor)])
    return None


def _first_layers(network: Network, weights: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    return Layout.of(network).layers(weights)[: ARCHITECTURES[network.architecture].first_layers]


def _inner(network: Network, inputs: TwoScale) -> tuple[np.ndarray, np.ndarray]:
    """Every other unit, with the stretched inputs in turn."""
    units = np.arange(1, network.width if inputs.stretched else 0, 2)
    return units, np.resize(np.array(inputs.stretched, int), len(units))


def first_weights(network: Network, rng: np.random.Generator) -> np.ndarray:
    """As `initial_weights`, with the inner units across their layers at the centre."""
    weights = initial_weights(network, rng)
    if inputs := two_scale_of(network):
        units, columns = _inner(network, inputs)
        for matrix, _ in _first_layers(network, weights):
            matrix[units] = 0.0
            signs = rng.choice((-1, 1), len(units))
            matrix[units, columns] = signs * LEAST_SLOPE ** (1 - rng.random(len(units)))
    return weights


def leverage(network: Network, numbers: Mapping[str, float]) -> np.ndarray:
    """For each weight, the size of what it multiplies: `eps^gamma`, or 1."""
    sizes = np.ones(Layout.of(network).size)
    if inputs := two_scale_of(network):
        for matrix, _ in _first_layers(network, sizes):
            matrix[:, [*inputs.stretched, inputs.constant]] = inputs.value(numbers)
            matrix[_inner(network, inputs)] = 1.0
    return sizes


def continued(approximation: Approximation, parameters: Mapping[str, float]) -> Approximation:
    """Under other parameters, with the same functions but for the width of their layers."""
    moved, functions = approximation.with_numbers(parameters), {}
    for name, fitted in approximation.functions.items():
        ratios = leverage(fitted.network, approximation.numbers) / leverage(fitted.network, moved.numbers)
        functions[name] = fitted if (ratios == 1).all() else replace(fitted, weights=fitted.weights * ratios)
    return replace(moved, functions=functions)


def inner_rates(network: Network, where: np.ndarray, numbers: Mapping[str, float]) -> np.ndarray:
    """How fast the inner units can vary at these points, which is less the more they are saturated: (axes, points)."""
    rates = np.zeros(where.T.shape)
    if inputs := two_scale_of(network):
        for feature in (network.features[index] for index in inputs.stretched):
            (axis,) = axes_of(feature)
            rates[axis] = RATE * inputs.value(numbers) / (1 + RATE * abs(evaluate(feature, where.T, numbers))) ** 2
    return rates
