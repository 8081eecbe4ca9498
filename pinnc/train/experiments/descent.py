"""Levenberg-Marquardt in the unknowns alone: at each trial, every experiment's equations are solved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pinnc import policy
from pinnc.linear.bordered import Bordered, reduced
from pinnc.train.experiments.experiment import Experiment, Response

TINY = 1e-100  # a damping or a size for what the data do not feel at all


@dataclass(frozen=True, eq=False)
class Unknowns:
    """Each array has a row for each experiment: its `own` unknowns, and then the shared ones."""

    own: int
    first: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    least: np.ndarray  # the sizes of the weights of laws, whose values may be anything down to 0; and 0 for the others
    prior: np.ndarray  # by which each is drawn toward 0, in one more row of the first experiment

    def pooled(self, squares: np.ndarray) -> np.ndarray:
        """The root of an own unknown's entry, and of a shared one's sum over the experiments."""
        squares = np.broadcast_to(squares, self.first.shape)
        return np.sqrt(np.where(np.arange(squares.shape[1]) < self.own, squares, squares.sum(axis=0)))


@dataclass(frozen=True, eq=False)
class Iterate:
    """Values of the unknowns, with every experiment solved at them."""

    unknowns: Unknowns
    values: np.ndarray
    responses: Sequence[Response]

    @cached_property
    def jacobians(self) -> list[np.ndarray]:
        first, *others = (one.jacobian for one in self.responses)
        return [np.vstack([first, np.diag(self.unknowns.prior)]), *others]

    @cached_property
    def residuals(self) -> list[np.ndarray]:
        first, *others = (one.residual for one in self.responses)
        return [np.r_[first, self.unknowns.prior * self.values[0]], *others]

    @cached_property
    def costs(self) -> np.ndarray:
        return np.array([one @ one for one in self.residuals])

    @cached_property
    def triangles(self) -> np.ndarray:
        return reduced(self.jacobians, self.residuals)

    @cached_property
    def felt(self) -> np.ndarray:
        """The norm of each unknown's column."""
        return self.unknowns.pooled(np.square(self.triangles[..., :-1]).sum(axis=1)) + TINY

    def _size(self, squares: np.ndarray) -> np.ndarray:
        """The change that would move the model so far, but no more than the first guess."""
        first, moving = np.abs(self.unknowns.first), self.unknowns.pooled(squares[:, None]) / self.felt
        return np.minimum(moving, np.where(first > 0, first, np.where(self.felt > 2 * TINY, np.inf, 1.0))) + TINY

    @cached_property
    def typical(self) -> np.ndarray:
        """The size against which an unknown that vanishes is measured."""
        return self._size(np.array([len(one.model) and len(one.model) * one.model.var() for one in self.responses]))

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.where(
            self.unknowns.least > 0, 1.0, np.maximum(np.abs(self.values), policy.NEGLIGIBLE_NUMBER * self.typical)
        )

    def factor(self, triangles: np.ndarray | None = None) -> Bordered:
        """With only the damping that keeps it finite."""
        chosen = self.triangles if triangles is None else triangles
        return Bordered.of(chosen, self.unknowns.own, policy.ROUNDING * self.felt)

    def step(self, damping: np.ndarray | float = 0.0, triangles: np.ndarray | None = None) -> np.ndarray:
        """Within the bounds. A damping of 1 lets each unknown change by about half of its size.

        An unknown that lies on a bound and pushes against it is held, and the others are found again.
        """
        unknowns, values, triangles = self.unknowns, self.values, self.triangles if triangles is None else triangles
        reach = np.maximum(np.abs(values), np.where(unknowns.least > 0, unknowns.least, self._size(self.costs)))
        weights = np.sqrt(damping) * unknowns.pooled(self.costs[:, None]) / reach + self.felt / policy.COLLINEAR**1.5
        held = np.full(values.shape, False)
        while True:
            free = triangles * np.pad(~held, [(0, 0), (0, 1)], constant_values=True)[:, None]
            step = Bordered.of(free, unknowns.own, weights).step * ~held
            if not (more := np.where(step > 0, values >= unknowns.upper, values <= unknowns.lower) & (step != 0)).any():
                return np.clip(step, unknowns.lower - values, unknowns.upper - values)
            held |= more

    @cached_property
    def newton(self) -> np.ndarray:
        """The step to the best fit, if the model were linear."""
        return self.step()

    def predicted(self, step: np.ndarray) -> np.ndarray:
        """Each experiment's cost after a step, to first order."""
        return np.square(np.einsum("bij,bj->bi", self.triangles[..., :-1], step) + self.triangles[..., -1]).sum(axis=1)


def _short_of_bounds(here: Iterate, step: np.ndarray) -> np.ndarray:
    """A rate that jumps to 0 hides all that follows from it. So a bound is met only from close by."""
    below, above = here.unknowns.lower - here.values, here.unknowns.upper - here.values
    near = policy.NEAR * np.maximum(here.typical, np.abs(here.values))
    ends = (np.where(np.abs(room) < near, room, policy.TOWARD_BOUND * room) for room in (below, above))
    return np.clip(step, *ends)


def descended(
    experiments: Sequence[Experiment],
    here: Iterate,
    goal: np.ndarray | float,
    damping: float,
    tell: Callable[[Iterate], None],
) -> Iterate:
    """Until the step that is left is under the share `goal` of each unknown, or none helps.

    Own unknowns have a damping for each experiment, so that one which is hard to fit holds back no other.
    """
    own, dampings = here.unknowns.own, np.full(here.values.shape, damping)

    def length(step: np.ndarray) -> float:
        return float((np.abs(step) / (here.sizes * goal)).max())

    for _ in range(policy.MOST_FIT_STEPS):
        if length(here.newton) < 1:
            break
        step = _short_of_bounds(here, here.step(dampings))
        trial, shares = _tried(experiments, here, step)
        gain, slips = -np.inf, np.ones(len(experiments))
        if trial:
            expected = here.predicted(trial.values - here.values)
            gain = (here.costs - trial.costs).sum() / (abs((here.costs - expected).sum()) + TINY)
            slips = (trial.costs - expected) / (np.abs(here.costs - expected) + policy.LINEAR * here.costs + TINY)
            # Near the best fit, the error of the networks hides the gain. The steps still shrink.
            level = trial.costs.sum() < (1 + policy.LINEAR) * here.costs.sum()
            gain = max(gain, 1.0) if level and length(trial.newton) < policy.CONTRACTION * length(here.newton) else gain
        dampings[:, :own] *= _changed(np.where(shares < 1, 0.0, 1 - slips) if trial else shares - 1)[:, None]
        dampings[:, own:] *= _changed(np.array(gain))
        if trial and gain > 0:
            tell(here := trial)
        elif length(step) < 1:
            break
        else:  # a small damping does nothing, however much it grows
            dampings = np.maximum(dampings * policy.FIT_DAMPING_RISE, _effective(here, step))
    return here


def _changed(gain: np.ndarray) -> np.ndarray:
    """The factor on a damping, by the share of the expected gain that a step brought."""
    return np.select([gain > 3 / 4, gain > 1 / 4], [1 / policy.FIT_DAMPING_FALL, 1.0], policy.FIT_DAMPING_RISE)


def _effective(here: Iterate, step: np.ndarray) -> float:
    """The damping under which the step would cost about as much as it gains."""
    gain = abs((here.costs - here.predicted(step)).sum()) / here.costs.sum()
    return float(gain / (np.square(step / np.maximum(here.sizes, here.typical)).max() + TINY)) / policy.FIT_DAMPING_FALL


def _tried(experiments: Sequence[Experiment], here: Iterate, step: np.ndarray) -> tuple[Iterate | None, np.ndarray]:
    """The iterate after a step, if there is one, and the share of its own step that each experiment has taken.

    That is cut where it leads to no solution, or to a fit that is clearly worse than both the last and the expected.
    """
    unknowns, own = here.unknowns, here.unknowns.own
    values, shares, responses = here.values.copy(), np.ones(len(experiments)), []
    allowed = (1 + policy.ROUGH) * np.maximum(here.costs, here.predicted(step))
    for index, (experiment, before) in enumerate(zip(experiments, here.responses, strict=True)):
        tried = []
        for share in policy.OWN_SHARES if own else (1.0,):
            moved = here.values[index] + step[index] * np.where(np.arange(step.shape[1]) < own, share, 1.0)
            moved = np.clip(moved, unknowns.lower[index], unknowns.upper[index])
            if found := experiment.moved(before, moved):
                tried.append((found.cost, share, moved, found))
                if found.cost <= allowed[index] or (len(tried) > 1 and found.cost >= tried[-2][0]):
                    break
        if not tried:
            shares[index] = 0.0
            return None, shares
        _, shares[index], values[index], best = min(tried, key=lambda one: one[0])
        responses.append(best)
    return Iterate(unknowns, values, responses), shares
