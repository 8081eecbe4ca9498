"""What is known of a solution's error, whichever way it was found."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pinnc import policy
from pinnc.estimate.findings import Finding
from pinnc.estimate.fit_modes import Factored
from pinnc.estimate.gaps import Gap
from pinnc.networks.approximation import Approximation
from pinnc.spec import System

QUADRATURE = Finding(
    "quadrature",
    "an integral limits the accuracy",
    "split it where its integrand jumps, or substitute where that is singular",
)
GEOMETRY = Finding(
    "geometry",
    "the facets that stand in for the curved walls limit the accuracy",
    "raise `tol`, or state the shape by cylinders, balls and boxes",
)
UNDETERMINED = Finding(
    "undetermined",
    "the data do not determine the solution that closely, as another one fits them just as well",
    "measure at more places or with more digits, or state a condition; if the data have noise, state it with `noise`",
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
    factored: Callable[[], Factored] | None = None  # of a fit, for its standard errors
    compared: Approximation | None = None  # the solution to which the gaps were measured
    unfelt: Callable[[], np.ndarray] | None = None  # further steps of a standard error, which `factored` lacks

    def geometry_error(self, system: System) -> FurtherError:
        """A wall that is off by some share acts like a residual of that size, as does an equation's integral."""

        def measure() -> dict[str, float]:
            terms = [one.integrand for one in system.integrals if one.trained] + [one.term for one in system.objectives]
            share = system.domain.stand_in_error(term.region for term in terms if term.region)
            share *= min(max(self.amplification, 1.0), policy.HARMLESS)
            return {name: share * gap.size for name, gap in self.gaps.items()}

        return FurtherError(GEOMETRY, measure)

    @property
    def estimate(self) -> float:
        return max(gap.relative for gap in self.gaps.values())
