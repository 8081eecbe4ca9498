"""The networks of one window of time."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from pinnc.collocation.time_nodes import TimeNodes


@dataclass(frozen=True, eq=False)
class Window:
    """`start` has the weights of each derivative in time below the highest, and `rises` their change to each node.

    Each derivative starts from its own value in `start`, so an equation of higher order is one of first order in them.
    """

    nodes: TimeNodes
    time: float
    end: float
    start: np.ndarray  # (orders, patches, functions, units)
    rises: np.ndarray  # (nodes, patches, functions, units)

    @staticmethod
    def resting(nodes: TimeNodes, time: float, end: float, start: np.ndarray) -> "Window":
        return Window(nodes, time, end, start, np.zeros((nodes.count, *start.shape[1:])))

    @property
    def width(self) -> float:
        """Negative if time runs backward."""
        return self.end - self.time

    @functools.cached_property
    def jets(self) -> np.ndarray:
        """At the nodes."""
        found, rises = [self.start[0] + self.rises], self.rises
        for following in (*self.start[1:], 0.0):
            found.append(_mixed(self.nodes.derivative / self.width, rises))
            rises = found[-1] - following
        return np.array(found)

    def jets_at(self, interpolating: np.ndarray, differentiating: np.ndarray) -> np.ndarray:
        rises = [self.rises, *(self.jets[1:-1] - self.start[1:, None])]
        slopes = (_mixed(differentiating / self.width, own) for own in rises)
        return np.array([self.start[0] + _mixed(interpolating, self.rises), *slopes])

    @property
    def final(self) -> np.ndarray:
        """The start of the next window."""
        return self.jets[:-1, -1].copy()

    def settled(self, free: np.ndarray) -> "Window":
        """With a start that suits the nodes, for the functions that have no derivative in time."""
        change, start = _mixed(self.nodes.extrapolating[None], self.rises)[0] * free[:, None], self.start.copy()
        start[0] += change
        return replace(self, start=start, rises=self.rises - change)

    def shortened(self, end: float) -> "Window":
        shares = self.nodes.nodes * (end - self.time) / self.width
        return replace(self, end=end, rises=_mixed(self.nodes.interpolating(shares), self.rises))

    def weights(self, strengths: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """As a `Patchwork` has them, (functions, patches, units): every unit in space under each frequency in time.

        The arguments are the singular values and the right singular vectors of the units in space.
        """
        found = self.nodes.weights(self.rises @ shapes.T, self.width > 0, strengths) @ shapes
        found[0] += self.start[0]
        pairs = found[..., ::2] + 1j * found[..., 1::2] if found.shape[-1] > 1 else found
        return np.ascontiguousarray(pairs.transpose(2, 1, 0, 3)).reshape(pairs.shape[2], pairs.shape[1], -1).view(float)


def _mixed(matrix: np.ndarray, by_instant: np.ndarray) -> np.ndarray:
    return (matrix @ by_instant.reshape(len(by_instant), -1)).reshape(-1, *by_instant.shape[1:])
