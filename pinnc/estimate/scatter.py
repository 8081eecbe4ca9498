"""How far each observation scatters about a fit, in units of its noise, and whether a stated noise explains that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

CHANCE = 1e-3  # that data which have only their noise fail a test here
FAR_ABOVE = 1.2  # times the noise; with very many data, chance alone would fault a noise that is stated to one digit
LEAST_DEGREES = 0.5  # of freedom, from which a scatter is taken


@dataclass(frozen=True, eq=False)
class Scatter:
    """For each observation: its squared misfits over their noise, summed; and the degrees of freedom that are left.

    Where no noise is `stated`, 1 stands for it. `numerical` bounds the same sum for the solution's own error.
    """

    squares: np.ndarray
    degrees: np.ndarray
    stated: np.ndarray
    numerical: np.ndarray

    def of(self, chosen: np.ndarray | Sequence[int]) -> float:
        """The scatter of some observations together; NaN if the fit can pass through them all."""
        degrees = self.degrees[chosen].sum()
        return math.sqrt(self.squares[chosen].sum() / degrees) if degrees > LEAST_DEGREES else math.nan

    @property
    def testable(self) -> list[list[int]]:
        """Those with a stated noise: all together, then each alone, so that many good data hide no bad ones."""
        own = np.flatnonzero(self.stated).tolist()
        sets = [own, *([index] for index in own if len(own) > 1)]
        return [chosen for chosen in sets if self.degrees[chosen].sum() > LEAST_DEGREES]

    @property
    def unexplained(self) -> list[int] | None:
        """The worst set whose chi-square is far above its degrees of freedom, beyond chance and numerical error."""
        sets, failed = self.testable, []
        for chosen in sets:
            degrees = self.degrees[chosen].sum()
            least = max(math.sqrt(self.squares[chosen].sum()) - 2 * math.sqrt(self.numerical[chosen].sum()), 0.0) ** 2
            if least > FAR_ABOVE**2 * degrees and scipy.special.chdtrc(degrees, least) < CHANCE / len(sets):
                failed.append(chosen)
        return max(failed, key=self.of, default=None)

    @property
    def factors(self) -> np.ndarray:
        """By which each noise is multiplied, for the standard errors.

        A stated noise stands, unless the model does not fit. Those that are not stated share one scatter, as the fit
        weighs them alike, unless an F-test tells theirs apart.
        """
        own = np.array([self.of([index]) for index in range(len(self.squares))])
        widened = np.fmax(np.where(np.isnan(own), self.of(self.stated), own), 1.0) if self.unexplained else 1.0
        known, unstated = np.flatnonzero(~self.stated & ~np.isnan(own)), np.full(len(own), self.of(~self.stated))
        if len(known) > 1:
            most, least = known[own[known].argmax()], known[own[known].argmin()]
            ratio = (own[most] / (own[least] + 1e-300)) ** 2
            if scipy.special.fdtrc(self.degrees[most], self.degrees[least], ratio) < CHANCE / (
                len(known) * (len(known) - 1)
            ):
                unstated[known] = own[known]
        return np.where(self.stated, widened, unstated)

    @property
    def pooled(self) -> float:
        """The one factor that does for all."""
        weights = self.degrees.clip(LEAST_DEGREES)
        return math.sqrt(weights @ self.factors**2 / weights.sum())
