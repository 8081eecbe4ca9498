"""An error beside the size of what it is an error in."""

import math
from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace

import numpy as np

from pinnc import policy
from pinnc.collocation.scales import mean_and_variation
from pinnc.components import other_part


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

    def joined(self, other: "Gap") -> "Gap":
        """That of a complex quantity, from those of its parts."""
        error, size, typical = map(math.hypot, astuple(self)[:3], astuple(other)[:3])
        return Gap(error, size, typical, min(self.negligible, other.negligible))

    def at_least(self, error: float) -> "Gap":
        return replace(self, error=max(self.error, error))

    def plus(self, error: float) -> "Gap":
        return replace(self, error=self.error + error)


def as_wholes(gaps: Mapping[str, Gap]) -> dict[str, Gap]:
    """Both parts of a complex quantity get the gap of the whole. A name may go on, as in `re(u) in the layer ...`."""
    words = ((name, *name.partition(" ")) for name in gaps)
    others = {name: gaps.get((other_part(first) or "") + space + rest) for name, first, space, rest in words}
    return {name: gap.joined(other) if (other := others[name]) else gap for name, gap in gaps.items()}


def function_gap(values: np.ndarray, errors: np.ndarray, weights: np.ndarray, typical: float, trained: bool) -> Gap:
    """The L2 norm of the errors, beside that of the variation about the mean."""
    error = math.sqrt(np.average(errors**2, weights=weights))
    negligible = policy.NEGLIGIBLE_NETWORK if trained else policy.NEGLIGIBLE_EXPRESSION
    return Gap(error, mean_and_variation(values, weights)[1], typical, negligible)
