"""What is known of a solution's error, whichever way it was found."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from pinnc.estimate.findings import Finding
from pinnc.estimate.gaps import Gap

QUADRATURE = Finding(
    "quadrature",
    "an integral limits the accuracy",
    "split it where its integrand jumps, or substitute where that is singular",
)
UNDETERMINED = Finding(
    "undetermined",
    "the data do not determine the solution that closely, as another smoothing of them shows",
    "measure at more points or with more digits; if the data have noise, state it with `noise`",
)


@dataclass(frozen=True)
class FurtherError:
    """An error that the gaps cannot show, as the richer solution shares it. It is measured once, at the end."""

    finding: Finding  # what to say if it takes the estimate past the tolerance
    measure: Callable[[], Mapping[str, float]]  # absolute errors, by the names of the gaps


@dataclass(frozen=True, eq=False)
class Assessment:
    """The `gaps` to a richer solution count as estimates only if they are `confirmed`."""

    gaps: Mapping[str, Gap]
    confirmed: bool
    isolated: bool
    amplification: float = 1.0  # of residuals, by the weakest mode
    at_rounding: bool = False  # whether the richer solution differs only by rounding
    penalty_bias: bool = False  # whether the gaps are those from a penalized solution to the optimum
    further_errors: Sequence[FurtherError] = ()
    # Of each unknown, given the scatter of the data in units of their stated noise, or of 1 where none is stated
    standard_errors: Callable[[float], Mapping[str, float]] = lambda scatter: {}

    @property
    def estimate(self) -> float:
        return max(gap.relative for gap in self.gaps.values())
