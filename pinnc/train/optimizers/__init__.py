"""The optimizers. Each takes steps on fixed rows, and keeps its own state from one round to the next."""

from collections.abc import Callable
from typing import Protocol

from pinnc.collocation.rows import Rows
from pinnc.networks.approximation import Approximation


class Optimizer(Protocol):
    round_steps: int
    reweights: bool  # whether it moves the cSA weights itself, at every step
    taken: int  # the steps of the last run

    def run(self, rows: Rows, approximation: Approximation, steps: int, stop: Callable[[], bool]) -> Approximation:
        """Takes the steps, or fewer if it is told to stop or if none helps."""
