"""An error beside the size of what it is an error in."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pinnc import policy
from pinnc.collocation.scales import mean_and_variation


@dataclass(frozen=True)
class Gap:
    """`typical` is the change that a typical change in the solution would make.

    What cannot be told from zero, or from a constant, is measured against the share `negligible` of that. Without such
    a share it may be merely small, and has no digit that is known.
    """

    error: float
    size: float
    typical: float
    negligible: float = 0.0

    @property
    def is_resolved(self) -> bool:
        return self.size > policy.RESOLVED * self.error

    @property
    def relative(self) -> float:
        if not math.isfinite(self.error + self.size):
            return math.inf
        if self.is_resolved or not self.error:
            return self.error and self.error / self.size
        floor = self.negligible * self.typical
        return self.error / floor if floor > self.size else max(1.0, self.error / (self.size or self.error))

    @property
    def bound(self) -> float:
        """On the size of a number that is not resolved."""
        return self.size + policy.RESOLVED * self.error

    def at_least(self, error: float) -> "Gap":
        return replace(self, error=max(self.error, error))

    def plus(self, error: float) -> "Gap":
        return replace(self, error=self.error + error)


def function_gap(values: np.ndarray, errors: np.ndarray, weights: np.ndarray, typical: float, trained: bool) -> Gap:
    """The L2 norm of the errors, beside that of the variation about the mean."""
    error = math.sqrt(np.average(errors**2, weights=weights))
    negligible = policy.NEGLIGIBLE_NETWORK if trained else policy.NEGLIGIBLE_EXPRESSION
    return Gap(error, mean_and_variation(values, weights)[1], typical, negligible)
