"""The clock, the count of steps and of work, and what is told to the caller as training goes."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from pinnc import policy
from pinnc.networks.approximation import Approximation
from pinnc.runtime.processes import everywhere
from pinnc.verdict import Progress


class OutOfTime(Exception):
    """Abandons a computation that cannot end before the time does, or that was interrupted."""


@dataclass
class Monitor:
    """Choices follow `work`, a count of operations, so that a solve repeats. Only stopping follows the clock."""

    started: float
    limit: float
    report: Callable[[Progress], None]
    checkpoint: Callable[[Approximation, Progress], None]
    interrupted: Callable[[], bool]
    errors: Callable[[Approximation], Mapping[str, float]]
    steps: int = 0
    work: float = 0.0
    rate: float = 2e10  # of work, a second
    estimate: float | None = None
    _kept: Approximation | None = field(default=None, init=False)
    _held: tuple[Approximation, float] | None = field(default=None, init=False)  # with its estimate

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    def has_time(self, work: float = 0.0) -> bool:
        return not self.interrupted() and everywhere(self.seconds + work / self.rate < self.limit, self.work)

    def can_train(self, reserve: float) -> bool:
        """Whether there is time left beyond that for the work in reserve, which gets only a share of all."""
        return self.has_time(min(reserve, self.rate * self.limit * policy.MOST_RESERVE))

    def spent(self, work: float, since: float) -> None:
        self.work += work
        self.rate = max(self.rate / 1.5, work / (self.seconds - since))  # compiling makes one span slow, not the next

    def tell(self, stage: str, losses: Mapping[str, float], shown: Approximation, kept: Approximation) -> None:
        """Reports on one approximation, and hands over the one that is worth keeping."""
        everywhere(True, (self.steps, *losses))
        progress = Progress(self.steps, self.seconds, stage, losses, self.estimate, self.errors(shown))
        self.report(progress)
        self._kept = kept
        best, estimate = self._best() or (kept, None)
        self.checkpoint(best, replace(progress, estimate=estimate))

    def hand_over(self) -> None:
        """From one strategy to another on the same equations. The best so far is kept until the next has beaten it."""
        self._held, self._kept, self.estimate = self._best(), None, None

    def release(self) -> None:
        """Before other equations are solved, for which the best so far is no answer."""
        self._held = self._kept = None

    def settle(self, kept: Approximation, estimate: float | None) -> None:
        """Hands over the solution that training has ended with, in case the time runs out in its verdict."""
        self.checkpoint(kept, Progress(self.steps, self.seconds, "", {}, estimate))

    def _best(self) -> tuple[Approximation, float] | None:
        own = (self._kept, self.estimate) if self._kept and self.estimate is not None else None
        return min(filter(None, (own, self._held)), key=lambda judged: judged[1], default=None)
