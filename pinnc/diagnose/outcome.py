"""How a solve ended: all that a strategy hands over for the verdict and its message."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from pinnc.collocation.task import Task
from pinnc.estimate.assessment import Assessment
from pinnc.estimate.findings import Finding
from pinnc.networks.approximation import Approximation


@dataclass(frozen=True, eq=False)
class Outcome:
    """The callables are used only if the solve has not converged, and may break down."""

    task: Task
    approximation: Approximation  # the one that is kept
    assessment: Assessment | None = None  # None if it was never judged
    done: bool = False  # whether the assessment is confirmed, isolated and within the tolerance
    hopeless: bool = False  # whether `cause` bars convergence even so, as at a saddle
    cause: Callable[[], Finding | None] = lambda: None  # what is wrong with the problem, if anything is known to be
    worst_equation: Callable[[], str] = lambda: ""  # as `findings.worst_equation` words it
    unseen: tuple[str, ...] = ()  # `Plan.unseen`
    fixed_steps: bool = False  # whether the user set how many steps are taken
    collocation: tuple[np.ndarray, np.ndarray] | None = None  # `Verdict.collocation`
    exhausted: bool = False  # whether it was on its way, and stopped only for want of time or memory
    final: bool = False  # whether one network need not, or must not, have a try
    switches: Mapping[str, tuple[float, ...]] = field(default_factory=dict)  # `Verdict.switches`

    @property
    def converges(self) -> bool:
        return self.done and not self.hopeless

    @property
    def rank(self) -> tuple[bool, float, bool]:
        """Of two outcomes, the one that is lower in this is kept."""
        known = self.assessment and self.assessment.confirmed and self.assessment.isolated
        estimate = self.assessment.estimate if self.assessment and known and not self.hopeless else math.inf
        return not self.converges, estimate, not self.exhausted
