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
from pinnc.estimate.edges import held_beyond, steps_beside_edges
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
    doubts: Mapping[str, float] = field(default_factory=dict)  # errors that no step shows, of controls and reports
    lasting: tuple[str, ...] = ()  # those of them that do not fall with the smoothings
    breakers: Mapping[str, int] = field(default_factory=dict)  # for a bound, the line of a condition that breaks it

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
        gaps |= {name: gaps[name].at_least(self.doubts[name]) for name in self.lasting}
        return replace(assessment, gaps=gaps, confirmed=assessment.confirmed and self.known)

    def unkept(self, system: System) -> list[Smoothing]:
        """The bounds whose excess stays as their penalty grows."""
        return [one for one in system.smoothings if self.powers.get(one.number, 1.0) < policy.LEAST_POWER / 4]

    def finding(self, system: System) -> Finding | None:
        for one in self.unkept(system):
            if line := self.breakers.get(one.number):
                message = f"the bound on line {one.excess.line} is not kept: the condition on line {line} breaks it"
                return Finding("infeasible", message, "change the condition, or let the bound hold only away from it")
            message = f"the bound on line {one.excess.line} is not kept: as its excess grows dearer, it does not fall"
            hint = "see that the conditions and the other bounds allow it; if they do, give a `guess` that keeps it"
            return Finding("infeasible", message, hint)
        for name in self.lasting:
            if name in system.reports:
                message = f"`{name}` reads the boundary where a bound meets a condition, and the value there jumps"
                return Finding("jump", message, "read it a little inside")
            if name in system.outputs:
                message = f"the cost may not determine `{name}`: off its bounds, it has no slope"
                return Finding("null mode", message, f"add a price, such as a small multiple of `int({name}^2)`")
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
    powers, shares, unseen = {}, {}, policy.UNSEEN_EXCESS * task.settings.tol
    breakers: dict[str, int] = {}
    slack = {one.number: policy.OFF for one in task.system.smoothings if not one.control}
    for one in (one for one in task.system.smoothings if solution.numbers[one.number]):
        points, number = sample(one.excess.region), solution.numbers[one.number]
        batch, pair = task.batch([(one.excess, points)], solution), (task.settled(own) for own in (solution, earlier))
        here, there = (
            np.maximum(batch.evaluate(own.with_numbers(slack) if one.control else own).values, 0) for own in pair
        )
        if one.control:  # its slope is no more than the price makes it, or falls with that
            shares[one.control] = float(np.average(here < np.maximum(number, there / fall**0.5), weights=points.weight))
            continue
        size, ratio = float(np.median(term_sizes(batch, solution, {}))) or 1.0, earlier.numbers[one.number] / number
        slow = ratio ** (policy.LEAST_POWER / 4)
        if lines := list(held_beyond(task, one.excess, (earlier, solution), task.settings.tol * size, slow)):
            powers[one.number], breakers[one.number] = 0.0, lines[0]
        elif here.max() > unseen * size:
            shrunk = math.sqrt((points.weight @ there**2) / (points.weight @ here**2))
            if here.max() > policy.LINEAR * size and there.max() < here.max() * slow:
                shrunk = 1.0  # it is held up at some place, and only its layer thins
            powers[one.number] = math.log(max(shrunk, 1.0)) / math.log(ratio) if 1 < ratio < policy.OFF**0.5 else 0.0
    if not (before and on and 1 < fall < policy.OFF**0.5):
        return Bias(known=not (on or powers))
    steps, errors, rates = norms.gaps(earlier, solution), {}, {}
    for name, gap in steps.items():
        step, rates[name] = _fallen(gap.error, before[1].steps.get(name), before[1].fall, fall)
        power = max(rates[name], (rates[name] + before[1].rates.get(name, 0.0)) / 2)
        errors[name] = replace(gap, error=step / max(fall ** min([power, *powers.values()]) - 1, 1e-30))
    doubts = {name: math.sqrt(share) * max(steps[name].size, steps[name].typical) for name, share in shares.items()}
    doubts |= steps_beside_edges(norms, earlier, solution)
    floors = {name: before[1].doubts.get(name, 0.0) / fall**policy.DOUBTFUL_POWER for name in doubts}
    lasting = (name for name in doubts if doubts[name] > max(floors[name], task.settings.tol * steps[name].size))
    return Bias(errors, steps, fall, powers, True, rates, doubts, tuple(lasting), breakers)


def _fallen(step: float, earlier: Gap | None, earlier_fall: float, fall: float) -> tuple[float, float]:
    """The step, which may not be small by chance; and the largest power that it bears out."""
    if earlier is None:
        return step, policy.LEAST_POWER
    expected = earlier.error * (1 - fall**-POWERS) / (earlier_fall**POWERS - 1)
    return max(step, float(expected[-1])), float(POWERS[expected >= step].max(initial=policy.LEAST_POWER))
