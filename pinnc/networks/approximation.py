"""A candidate solution: each function's trained network with its corrections, and the numbers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from pinnc.formula import evaluate
from pinnc.networks.architectures import Layout
from pinnc.networks.patches import Patchwork
from pinnc.spec import Network, Number


@dataclass(frozen=True, eq=False)
class Tangent:
    """The derivative of a network in its weights, at `anchor`, along `direction`. It is never added to the weights."""

    anchor: np.ndarray
    direction: np.ndarray


@dataclass(frozen=True, eq=False)
class Span:
    """The tangents of one function's network at an anchor: along the `chosen` weights, or along all."""

    function: str
    anchor: np.ndarray
    chosen: np.ndarray | None = None

    @property
    def size(self) -> int:
        return len(self.anchor if self.chosen is None else self.chosen)

    def direction(self, coefficients: np.ndarray) -> np.ndarray:
        direction = np.zeros_like(self.anchor)
        direction[slice(None) if self.chosen is None else self.chosen] = coefficients
        return direction


@dataclass(frozen=True, eq=False)
class Fitted:
    """The function `offset + scale*(network(weights) + the sum of the tangents + patches)`.

    With patches the network's last layer is zero. Its tangents then only serve as smooth changes to test with.
    """

    network: Network
    weights: np.ndarray
    offset: float = 0.0
    scale: float = 1.0
    tangents: tuple[Tangent, ...] = ()
    patches: Patchwork | None = None

    @property
    def layout(self) -> Layout:
        return Layout.of(self.network)

    def envelope(self, at: np.ndarray) -> np.ndarray:
        """The size of the member or the window at each point, in units of `scale`. It stays far above rounding."""
        if self.patches and self.patches.sizes is not None:
            return self.patches.sizes[self.patches.tiling.owners(at)]
        if self.network.envelope is None:
            return np.ones(len(at))
        least = 1e-7 * abs(self.offset) / self.scale + 1e-30
        return np.maximum(np.abs(evaluate(self.network.envelope, at.T, {})), least)

    def rescaled(self, offset: float, scale: float) -> "Fitted":
        """The same function, with another offset and scale."""
        ratio, shift = self.scale / scale, (self.offset - offset) / scale
        weights, patches = self.weights.copy(), self.patches
        if patches:
            patches = replace(patches, weights=patches.weights * ratio + shift * np.eye(1, patches.weights.shape[1]))
        else:
            weights[self.layout.last] *= ratio
            weights[-1] += shift
        tangents = tuple(Tangent(tangent.anchor, tangent.direction * ratio) for tangent in self.tangents)
        return Fitted(self.network, weights, offset, scale, tangents, patches)


@dataclass(frozen=True, eq=False)
class Approximation:
    """`numbers` holds parameters, unknowns and totals by name, in the order in which terms expect them."""

    functions: Mapping[str, Fitted]
    numbers: Mapping[str, float]
    window_tolerance: float = 0.0  # if it was solved in windows of time, the error that each was allowed

    @property
    def vector(self) -> np.ndarray:
        return np.fromiter(self.numbers.values(), float)

    def with_numbers(self, changed: Mapping[str, float]) -> "Approximation":
        return replace(self, numbers={**self.numbers, **changed})

    def ordered(self, numbers: Iterable[Number]) -> "Approximation":
        """The same, for terms that expect these numbers."""
        return replace(self, numbers={number.name: self.numbers.get(number.name, number.value) for number in numbers})
