"""The optimizers. Each takes steps on fixed rows, and keeps its own state from one round to the next."""

from collections.abc import Callable
from typing import Protocol

from pinnc.collocation.rows import Rows
from pinnc.networks.approximation import Approximation


class Optimizer(Protocol):
    """The defaults are those of a first-order method."""

    round_steps: int
    reweights: bool  # whether it moves the cSA weights itself, at every step
    adapts: bool = False  # whether its state outlasts new points and scales, so that each round may have them
    taken: int  # the steps of the last run

    def rows_for(self, weights: int) -> int:
        """How many rows it wants for a model of so many weights."""
        return 4096

    def work(self, rows: int, weights: int) -> float:
        """Of the last run, as the monitor counts it; 0 if it is not counted."""
        return 0.0

    def run(self, rows: Rows, approximation: Approximation, steps: int, stop: Callable[[], bool]) -> Approximation:
        """Takes the steps, or fewer if it is told to stop or if none helps."""
