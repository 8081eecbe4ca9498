"""Composite Gauss rules on [0, 1]."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import roots_legendre


@dataclass(frozen=True)
class Rule:
    edges: np.ndarray
    order: int

    @property
    def nodes(self) -> np.ndarray:
        return self._panels(self.edges[:-1], self.edges[1:])[0].ravel()

    @property
    def weights(self) -> np.ndarray:
        return self._panels(self.edges[:-1], self.edges[1:])[1].ravel()

    def integral(self, function: Callable):
        return function(self.nodes) @ self.weights

    def antiderivative(self, function: Callable) -> Callable:
        """The integral from 0, as a function of its upper limit."""

        def over(low, high):
            nodes, weights = self._panels(low, high)
            return np.sum(function(nodes) * weights, axis=-1)

        before = np.append(0, np.cumsum(over(self.edges[:-1], self.edges[1:])))

        def integral(limit):
            panel = np.maximum(np.searchsorted(self.edges, limit, "right") - 1, 0)
            return before[panel] + over(self.edges[panel], limit)

        return integral

    def _panels(self, low, high):
        nodes, weights = roots_legendre(self.order)
        half = np.asarray(high - low)[..., None] / 2
        return np.asarray(low)[..., None] + half * (nodes + 1), half * weights


def even(panels: int, order: int) -> Rule:
    return Rule(np.linspace(0, 1, panels + 1), order)


def graded(centres, width: float, *, order: int = 10, split: int = 8, growth: float = 1.5, panels: int = 32) -> Rule:
    """Panels of `width/split` within two widths of each centre, which grow geometrically beyond."""
    far = 2 * width * growth ** np.arange(np.ceil(-np.log(width) / np.log(growth)))
    steps = np.append(width * np.arange(2 * split) / split, far)
    edges = np.append(np.add.outer(centres, np.append(-steps, steps)), even(panels, order).edges)
    return Rule(np.unique(edges.clip(0, 1)), order)


def coarse(centres, width: float) -> Rule:
    """For one of several axes. It serves a norm, which needs only a digit or two."""
    return graded(centres, width, order=2, split=1, growth=3, panels=8)
