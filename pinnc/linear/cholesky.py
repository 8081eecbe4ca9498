"""The Cholesky factor of a block-sparse matrix, in dense panels.

A panel takes its updates from the earlier ones by products straight into its own memory, always in the same order.
So threads can finish panels side by side, and their number changes no digit.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from scipy.linalg import blas

from pinnc.linear.division import SHARED
from pinnc.linear.inplace import add_product, add_square, divide, root
from pinnc.linear.panels import Panels, Update
from pinnc.linear.threads import Wait, in_pipeline
from pinnc.networks.team import ALONE, Team

Fill: TypeAlias = Callable[[int, Callable[[int], np.ndarray]], None]


class Indefinite(ArithmeticError):
    """Rounding has left a pivot that is not positive."""


class Cholesky:
    """`R'R`. In a team, each process eliminates its own panels, and all then finish the sum of the shared ones."""

    def __init__(self, layout: Panels, fill: Fill, keepers: Sequence[int] = (), team: Team = ALONE) -> None:
        """`fill(block, beside)` adds a block's row, from the diagonal on, to the matrices `beside(other block)`."""
        self.layout, self.team, keepers = layout, team, keepers or [0] * len(layout.fronts)
        self._own, self._shared = ([i for i in layout.order if keepers[i] == one] for one in (team.rank, SHARED))
        own, shared = self._zeros(self._own), self._zeros(self._shared)
        self._panels, failed = own | shared, np.zeros(1)

        def begin(index: int, wait: Wait) -> None:
            panel, columns = self._panels[index], layout.columns[index]
            for block in layout.fronts[index].own:
                fill(block, lambda other, rows=panel[columns[block]]: rows[:, columns[other]])  # type: ignore[misc]
            self._update(index, own, wait)
            if index in own:
                eliminate(panel)

        def finish(index: int, wait: Wait) -> None:
            self._update(index, shared, wait)
            eliminate(shared[index])

        for task, indices, summed in ((begin, self._panels, shared.values()), (finish, shared, ())):
            try:
                in_pipeline(task, list(indices), layout.work)
            except Indefinite:
                failed[:] = 1.0
            team.add_up([failed, *(panel.T for panel in summed)])
            if failed.any():
                raise Indefinite

    def _zeros(self, indices: Sequence[int]) -> dict[int, np.ndarray]:
        """In one piece, which the system can give in large pages."""
        shapes = [self.layout.shapes[index] for index in indices]
        ends = np.cumsum([0, *(rows * columns for rows, columns in shapes)])
        parts = zip(indices, np.split(np.zeros(ends[-1]), ends[1:]), shapes, strict=False)
        return {index: part.reshape(shape, order="F") for index, part, shape in parts}

    def _update(self, index: int, sources: dict[int, np.ndarray], wait: Wait) -> None:
        for update in self.layout.updates[index]:
            if update.source in sources:
                wait(update.source)
                subtract(self._panels[index], sources[update.source], update)

    def solve(self, right: np.ndarray) -> np.ndarray:
        """For a vector, or for each column of a matrix."""
        found = np.zeros(right.shape)
        for index in self._panels if self.team.rank == 0 else self._own:
            own = self.layout.indices[index][0]
            found[own] = right[own]
        self._forward(self._own, found)
        if self._shared:
            top = np.concatenate([self.layout.indices[index][0] for index in self._shared])
            self.team.add_up([summed := found[top]])
            found[top] = summed
            self._forward(self._shared, found)
            self._backward(self._shared, found)
        self._backward(self._own, found)
        if self._shared and self.team.rank:
            found[top] = 0.0
        self.team.add_up([found])
        return found

    def _forward(self, indices: Sequence[int], found: np.ndarray) -> None:
        for index in indices:
            panel, (own, rest) = self._panels[index], self.layout.indices[index]
            found[own] = solved = divided(panel[:, : len(own)], found[own], transposed=True)
            found[rest] -= panel[:, len(own) :].T @ solved

    def _backward(self, indices: Sequence[int], found: np.ndarray) -> None:
        for index in reversed(indices):
            panel, (own, rest) = self._panels[index], self.layout.indices[index]
            found[own] = divided(panel[:, : len(own)], found[own] - panel[:, len(own) :] @ found[rest])


def subtract(panel: np.ndarray, source: np.ndarray, update: Update) -> None:
    for taken, given in update.rows:
        left, rows = source[:, taken], panel[given]
        add_square(rows[:, given], left, -1.0)
        for read, into in update.columns:
            if read.stop > taken.stop:
                past = max(taken.stop - read.start, 0)
                add_product(
                    rows[:, into.start + past : into.stop], left.T, source[:, read.start + past : read.stop], -1.0
                )


def eliminate(panel: np.ndarray) -> None:
    """Of a panel that has taken all its updates."""
    own = len(panel)
    if not root(panel[:, :own]):
        raise Indefinite
    divide(panel[:, :own], panel[:, own:], transposed=True)


def divided(triangle: np.ndarray, right: np.ndarray, transposed: bool = False) -> np.ndarray:
    if right.ndim == 1:
        return blas.dtrsv(triangle, right, trans=transposed)
    return blas.dtrsm(1.0, triangle, right.T, side=1, trans_a=not transposed).T
