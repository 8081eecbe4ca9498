"""The error that smoothings leave, from the gaps between solutions as they fall.

An error that goes with the power q of the smoothings, which have just fallen by the factor f, is `gap/(f^q - 1)`.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from pinnc import policy
from pinnc.collocation.sizes import term_sizes
from pinnc.estimate.assessment import Assessment
from pinnc.estimate.findings import Finding
from pinnc.estimate.gaps import Gap
from pinnc.estimate.norms import Norms
from pinnc.geometry import Points, Region
from pinnc.networks.approximation import Approximation
from pinnc.spec import Smoothing, System

POWERS = np.linspace(policy.LEAST_POWER, 1.0, 33)


@dataclass(frozen=True)
class Bias:
    """`steps` are the gaps to the solution before, whose smoothings were larger by the factor `fall`.

    `powers` has the power with which the excess over each bound has fallen. It is small while the penalty is too weak
    to matter, or if the bound cannot be kept, and absent where the bound holds.
    """

    errors: Mapping[str, Gap] = field(default_factory=dict)
    steps: Mapping[str, Gap] = field(default_factory=dict)
    fall: float = 1.0
    powers: Mapping[str, float] = field(default_factory=dict)
    known: bool = True
    rates: Mapping[str, float] = field(default_factory=dict)  # the power that each step bears out

    @property
    def relative(self) -> float:
        return max((gap.relative for gap in self.errors.values()), default=0.0) if self.known else math.inf

    @property
    def power(self) -> float:
        """Of the smoothings, with which the largest error is taken to go."""
        if not (self.steps and self.known):
            return policy.LEAST_POWER
        worst = max(self.errors, key=lambda name: self.errors[name].relative)
        return math.log1p(self.steps[worst].error / (self.errors[worst].error + 1e-300)) / math.log(self.fall)

    def added_to(self, assessment: Assessment) -> Assessment:
        gaps = {
            name: gap.plus(self.errors[name].error) if self.errors else gap for name, gap in assessment.gaps.items()
        }
        return replace(assessment, gaps=gaps, confirmed=assessment.confirmed and self.known)

    def finding(self, system: System) -> Finding | None:
        """A bound whose excess stays as its penalty grows."""
        for one in system.smoothings:
            if self.powers.get(one.number, 1.0) < policy.LEAST_POWER / 4:
                message = (
                    f"the bound on line {one.excess.line} cannot be kept: however dear the excess, it does not fall"
                )
                return Finding("infeasible", message, "see that the conditions and the bounds of the controls allow it")
        return None


def is_on(smoothing: Smoothing, numbers: Mapping[str, float]) -> bool:
    return 0 < numbers[smoothing.number] < policy.OFF


def bias(
    norms: Norms,
    sample: Callable[[Region | None], Points],
    solution: Approximation,
    before: tuple[Approximation, Bias] | None,
) -> Bias:
    task, earlier = norms.task, before[0] if before else solution
    on = [one for one in task.system.smoothings if is_on(one, solution.numbers)]
    fall = min((earlier.numbers[one.number] / solution.numbers[one.number] for one in on), default=1.0)
    powers, floors = {}, {}
    for one in (one for one in task.system.smoothings if solution.numbers[one.number]):
        points = sample(one.excess.region)
        batch = task.batch([(one.excess, points)], solution)
        here, there = (np.maximum(batch.evaluate(task.settled(own)).values, 0) for own in (solution, earlier))
        if one.control:
            floors[one.control] = _undecided(here, there, solution.numbers[one.number], fall, points)
        elif here.max() > policy.UNSEEN_EXCESS * task.settings.tol * np.median(term_sizes(batch, solution, {})):
            ratio = earlier.numbers[one.number] / solution.numbers[one.number]
            shrunk = math.sqrt((points.weight @ there**2) / (points.weight @ here**2))
            powers[one.number] = math.log(max(shrunk, 1.0)) / math.log(ratio) if 1 < ratio < policy.OFF**0.5 else 0.0
    if not (before and on and 1 < fall < policy.OFF**0.5):
        return Bias(known=not (on or powers))
    steps, errors, rates = norms.gaps(earlier, solution), {}, {}
    for name, gap in steps.items():
        step, rates[name] = _fallen(gap.error, before[1].steps.get(name), before[1].fall, fall)
        power = max(rates[name], (rates[name] + before[1].rates.get(name, 0.0)) / 2)
        error = step / max(fall ** min([power, *powers.values()]) - 1, 1e-30)
        errors[name] = replace(gap, error=max(error, floors.get(name, 0.0) * gap.size))
    return Bias(errors, steps, fall, powers, True, rates)


def _fallen(step: float, earlier: Gap | None, earlier_fall: float, fall: float) -> tuple[float, float]:
    """The step, which may not be small by chance; and the largest power that it bears out."""
    if earlier is None:
        return step, policy.LEAST_POWER
    expected = earlier.error * (1 - fall**-POWERS) / (earlier_fall**POWERS - 1)
    return max(step, float(expected[-1])), float(POWERS[expected >= step].max(initial=policy.LEAST_POWER))


def _undecided(here: np.ndarray, there: np.ndarray, price: float, fall: float, points: Points) -> float:
    """The root of the share where only the price keeps a control off its bounds: its slope there does not fall."""
    stays = (here < price) & (np.abs(here - there) < (fall**policy.LEAST_POWER - 1) * here)
    return math.sqrt(np.average(stays, weights=points.weight))
