"""The hidden layer along time in one window: a constant and a few slow sines, and the nodes at which they are trained.

A network is held as its rises from the window's start to each node, which are far better conditioned than its weights.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np

AFTER_START = 1e-4  # of the window; a switch that comes sooner hardly matters, or was there at the start
FAINTEST = 3e-16


@dataclass(frozen=True)
class TimeNodes:
    """The sines are so slow that they follow a straight line to `accuracy`. Slower ones would need larger weights."""

    count: int  # even
    accuracy: float

    @functools.cached_property
    def nodes(self) -> np.ndarray:
        """Radau's, as shares of the window. The last is its end, which damps whatever is too fast to be followed."""
        radau = np.polynomial.Legendre.basis(self.count) - np.polynomial.Legendre.basis(self.count - 1)
        return np.r_[(np.asarray(radau.roots(), float)[:-1] + 1) / 2, 1.0]

    @functools.cached_property
    def tests(self) -> np.ndarray:
        """Where the residual is largest, and is not trained."""
        return np.array([AFTER_START, self.nodes[self.count // 2 - 1 :][:2].mean()])

    @functools.cached_property
    def frequencies(self) -> np.ndarray:
        """Zero first, in a time from -1 to 1. A line's error is `(half!*rate^half)^2/(count + 1)!/2^count`."""
        half = self.count // 2
        rate = 2 * (self.accuracy * math.factorial(self.count + 1) / math.factorial(half) ** 2) ** (1 / self.count)
        return rate * np.array(sorted(range(-half, half + 1), key=abs))

    def interpolating(self, shares: np.ndarray) -> np.ndarray:
        """From the rises at the nodes to those at some shares of the window, by Gauss's formula for sines."""
        return self._cardinal(np.r_[0.0, self.nodes], shares)[:, 1:]

    def differentiating(self, shares: np.ndarray) -> np.ndarray:
        return self.interpolating(shares + 1e-30j).imag * 1e30

    def _cardinal(self, knots: np.ndarray, shares: np.ndarray) -> np.ndarray:
        rate, own = abs(self.frequencies[1]), np.eye(len(knots), dtype=bool)
        above, below = np.sin(rate * (shares[:, None, None] - knots)), np.sin(rate * (knots[:, None] - knots))
        return np.where(own, 1.0, above / (below + own)).prod(axis=2)

    @functools.cached_property
    def derivative(self) -> np.ndarray:
        return self.differentiating(self.nodes)

    @functools.cached_property
    def at_tests(self) -> tuple[np.ndarray, np.ndarray]:
        return self.interpolating(self.tests), self.differentiating(self.tests)

    @functools.cached_property
    def extrapolating(self) -> np.ndarray:
        """From the values at the nodes to that at the start, for a function whose start nothing gives."""
        found = self._cardinal(self.nodes, np.zeros(1))[0]
        return found / found.sum()

    @functools.cached_property
    def rate(self) -> float:
        """The typical size of `derivative`: the geometric mean of its eigenvalues."""
        return float(np.linalg.det(self.derivative) ** (1 / self.count))

    def weights(self, rises: np.ndarray, forward: bool, strengths: np.ndarray) -> np.ndarray:
        """The complex c of `sum(c*exp(-i*frequency*time))`, along the first axis.

        The last axis has shapes in space, which a weight of 1 gives with these `strengths`. What is so faint both in
        time and in space that rounding would make more of it than it is, is left out.
        """
        times = (2 * np.r_[0.0, self.nodes] - 1) * (1 if forward else -1)
        left, singular, right = np.linalg.svd(np.exp(-1j * np.outer(times, self.frequencies)))
        kept = np.outer(singular / singular[0], strengths) > FAINTEST
        parts = np.tensordot(left[1:].conj().T / singular[:, None], rises, 1) * kept[:, None, None]
        return np.tensordot(right.conj().T, parts, 1)
