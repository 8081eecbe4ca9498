"""All windows of time at once, for functions that start from opposite ends of it, as a state and its adjoint do.

Each function is held by its weights at Gauss's nodes of each window. It may jump where it enters a window, and that
jump counts in its rate there. So what is too fast to be followed is damped, whichever way it runs.
"""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from pinnc.collocation.time_nodes import TimeNodes
from pinnc.collocation.window import Window
from pinnc.geometry.cubes import gauss


@dataclass(frozen=True, eq=False)
class TwoWay:
    """Weights are (windows, nodes, patches, functions, units). `senses` is 1 or -1 for each function."""

    ends: np.ndarray
    count: int
    senses: np.ndarray

    @property
    def times(self) -> np.ndarray:
        return (self.ends[:-1, None] + np.diff(self.ends)[:, None] * gauss(self.count)[0]).ravel()

    @property
    def shares(self) -> np.ndarray:
        return np.outer(np.diff(self.ends) / np.ptp(self.ends), gauss(self.count)[1]).ravel()

    @functools.cached_property
    def _modes(self) -> np.ndarray:
        """From the nodes to Legendre's coefficients."""
        return np.linalg.inv(legendre.legvander(2 * gauss(self.count)[0] - 1, self.count - 1))

    def _at(self, shares: np.ndarray | float) -> np.ndarray:
        return legendre.legvander(2 * np.atleast_1d(shares) - 1, self.count - 1) @ self._modes

    @functools.cached_property
    def derivative(self) -> np.ndarray:
        """From the rises above the value that enters a window of width 1, to the rates at its nodes."""
        nodes, weights = gauss(self.count)
        slopes = 2 * legendre.legvander(2 * nodes - 1, self.count - 2) @ legendre.legder(self._modes)
        return slopes + np.outer(self._at(0.0)[0] / weights, self._at(0.0)[0])

    @property
    def rate(self) -> float:
        """The geometric mean of the eigenvalues of `derivative`."""
        return float(np.linalg.det(self.derivative) ** (1 / self.count))

    def _along(self, weights: np.ndarray, function: int) -> tuple[np.ndarray, np.ndarray]:
        """A view of one function, and the widths of the windows, in the order in which it runs."""
        sense = int(self.senses[function])
        return weights[::sense, ::sense, :, function], np.diff(self.ends)[::sense]

    def _entering(self, own: np.ndarray, start: np.ndarray) -> np.ndarray:
        return np.concatenate([start[None], np.tensordot(self._at(1.0)[0], own[:-1], (0, 1))])

    def rates(self, weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """`starts` has each function at its own end of the time."""
        found = np.empty_like(weights)
        for function, sense in enumerate(self.senses):
            own, widths = self._along(weights, function)
            rises = (own - self._entering(own, starts[:, function])[:, None]).reshape(*own.shape[:2], -1)
            self._along(found, function)[0][:] = (sense / widths[:, None, None] * self.derivative @ rises).reshape(
                own.shape
            )
        return found

    def smoothed(self, steps: np.ndarray, shift: float) -> np.ndarray:
        """`2*shift/(shift + d/dt)` times the steps, with each function's time running its own way."""
        found = np.empty_like(steps)
        for function in range(len(self.senses)):
            (own, widths), into = self._along(steps, function), self._along(found, function)[0]
            entering = np.zeros(own[0, 0].size)
            for step, width, window in zip(own, widths, into, strict=True):
                load = 2 * shift * width * step.reshape(self.count, -1) + np.outer(
                    self.derivative.sum(axis=1), entering
                )
                solved = np.linalg.inv(self.derivative + shift * width * np.eye(self.count)) @ load
                window[:], entering = solved.reshape(step.shape), self._at(1.0)[0] @ solved
        return found

    def at_ends(self, weights: np.ndarray) -> np.ndarray:
        """At the first instant and at the last."""
        return np.array([np.tensordot(self._at(end)[0], weights[-end], 1) for end in (0, 1)])

    def tails(self, weights: np.ndarray) -> np.ndarray:
        """In each window, the part of the highest degree in time."""
        return np.tensordot(self._modes[-1] / np.sqrt(2 * self.count - 1), weights, (0, 1))

    def carried(self, weights: np.ndarray, other: "TwoWay") -> np.ndarray:
        owners = np.clip(np.searchsorted(self.ends, other.times) - 1, 0, len(self.ends) - 2)
        rows = self._at((other.times - self.ends[owners]) / np.diff(self.ends)[owners])
        found = [np.tensordot(row, weights[owner], 1) for row, owner in zip(rows, owners, strict=True)]
        return np.reshape(found, (-1, other.count, *weights.shape[2:]))

    def windows(self, weights: np.ndarray, starts: np.ndarray, nodes: TimeNodes) -> list[Window]:
        """Without jumps: from the value that enters, through those at Radau's nodes, which are the most accurate."""
        jets = np.empty((len(weights), 1 + nodes.count, *weights.shape[2:]))
        radau, knots = np.r_[0.0, TimeNodes(self.count, 1.0).nodes], np.r_[0.0, nodes.nodes]
        for function, sense in enumerate(self.senses):
            own = self._along(weights, function)[0]
            known = np.concatenate(
                [
                    self._entering(own, starts[:, function])[:, None],
                    np.einsum("ij,wj...->wi...", self._at(radau[1:]), own),
                ],
                1,
            )
            to, on = (legendre.legvander(2 * at - 1, self.count) for at in (knots if sense > 0 else 1 - knots, radau))
            jets[:, :, :, function] = np.einsum("ij,wj...->wi...", to @ np.linalg.inv(on), known)[:: int(sense)]
        spans = zip(self.ends[:-1].tolist(), self.ends[1:].tolist(), jets, strict=True)
        return [Window(nodes, time, end, own[:1], own[1:] - own[0]) for time, end, own in spans]
