"""Judges each march through time by the next, which has shorter windows, smaller patches and wider networks.

Each carries its own solution from the start, so a gap includes all that earlier windows have passed on.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pinnc import policy
from pinnc.collocation.task import Task
from pinnc.estimate.assessment import Assessment
from pinnc.estimate.final import report_quadrature
from pinnc.estimate.gaps import Gap
from pinnc.estimate.norms import Norms
from pinnc.geometry import Points, Region, Whole
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import time_cuts

SAMPLES = 8192
MOST_VALUES = 2**17  # of all functions together
STRETCHES = 64  # of time, in which the gap is also taken apart


@dataclass(frozen=True, eq=False)
class Pass:
    """A solution, with its gaps to the one before. `change` is the largest of those in a function.

    `profile` has the largest relative gap up to the end of each stretch of time, in the order of the march.
    """

    approximation: Approximation
    ends: Sequence[float]  # of its windows
    gaps: Mapping[str, Gap] = field(default_factory=dict)
    change: float = math.inf
    profile: np.ndarray = field(default_factory=lambda: np.full(STRETCHES, math.inf))

    @property
    def gap(self) -> float:
        return max((gap.relative for gap in self.gaps.values()), default=math.inf)


@dataclass
class WindowLadder:
    task: Task
    first: float
    last: float
    passes: list[Pass] = field(default_factory=list)

    def add(self, approximation: Approximation, ends: Sequence[float]) -> None:
        self.task = replace(self.task, rng=np.random.default_rng(self.task.settings.seed)).sized_for(approximation)
        found = Pass(approximation, ends)
        if self.passes:
            count = int(np.clip(MOST_VALUES // len(approximation.functions), 4 * len(ends), SAMPLES))
            points = self._in_every_window(count, np.sort(ends))

            def sample(region: Region | None) -> Points:
                return points if region == Whole() else self.task.sample(region, count)

            norms, judged = (
                Norms(
                    replace(
                        self.task,
                        nodes=SAMPLES,
                        stage=replace(
                            self.task.stage, foci=(*self.task.stage.foci, *time_cuts(self.task.domain, approximation))
                        ),
                    ),
                    approximation,
                    sample,
                ),
                self.passes[-1].approximation,
            )
            gaps = norms.gaps(judged, approximation)
            change = max(gaps[name].relative for name in norms.outputs)
            found = Pass(approximation, ends, gaps, change, self._profile(norms, judged, approximation))
        self.passes.append(found)

    def _in_every_window(self, count: int, ends: np.ndarray) -> Points:
        """Half of the points are spread evenly over time, and half over the windows."""
        points, axis = self.task.sample(Whole(), count), self.task.domain.space
        even = (ends + np.linspace(ends[0], ends[-1], len(ends))) / 2
        at, window = points.at.copy(), np.clip(np.searchsorted(even, points.at[:, axis]), 1, len(ends) - 1) - 1
        at[:, axis] = np.interp(at[:, axis], even, ends)
        return Points(at, points.normal, points.weight * (np.diff(ends) / np.diff(even))[window])

    def _profile(self, norms: Norms, judged: Approximation, better: Approximation) -> np.ndarray:
        """Each stretch is measured against the variation so far, since what comes later may be all error."""
        values, found = norms.functions.evaluate(better).values, []
        errors = norms.functions.evaluate(judged).values - values
        for placed in norms.functions.placed:
            shares = (placed.points.at[:, self.task.domain.space] - self.first) / (self.last - self.first)
            stretch, own = np.clip(shares * STRETCHES, 0, STRETCHES - 1).astype(int), values[placed.rows]
            own = own - own[np.argmin(shares)]
            parts = (1.0, own, own**2, errors[placed.rows] ** 2)
            *moments, squares = (np.bincount(stretch, placed.points.weight * part, STRETCHES) for part in parts)
            measure, mean, square = np.cumsum(moments, axis=1)
            variance = (
                square / measure
                - (mean / measure) ** 2
                + (policy.NOISY_DEFECT * values[placed.rows][np.argmin(shares)]) ** 2
            )
            found.append(np.nan_to_num(np.sqrt(squares / moments[0] / variance), posinf=math.inf))
        return np.maximum.accumulate(np.max(found, axis=0))

    @property
    def expected(self) -> float:
        """The error of the last solution, if it has fallen as the tolerance did."""
        *_, before, last = [self.passes[0], *self.passes]
        return last.gap * last.approximation.window_tolerance / before.approximation.window_tolerance

    @property
    def has_stalled(self) -> bool:
        """Whether the last three passes have neither halved the gap nor held for longer."""
        earlier, recent = self.passes[1:-3], self.passes[-3:]
        gaps, reaches = (
            [min(map(key, some), default=math.inf) for some in (earlier, recent)]
            for key in (lambda one: one.gap, lambda one: (one.profile > policy.LINEAR).sum())
        )
        return bool(earlier) and not (gaps[1] < gaps[0] / 2 or reaches[1] < reaches[0])

    def holds_until(self) -> float | None:
        """The time up to which the gap is far below the tolerance, if they are far off after it."""
        last = self.passes[-1]
        agrees = last.profile < self.task.settings.tol / policy.AGREEMENT
        count = int(np.argmin(np.r_[agrees, False]))
        grows = (
            count > 0
            and last.profile[-1] > max(policy.CHAOTIC * last.profile[0], self.task.settings.tol)
            and len(self.passes) > 2
        )
        return self.first + (self.last - self.first) * count / STRETCHES if grows and count < STRETCHES else None

    def assessed(self) -> Assessment | None:
        """The gaps bound the error of the last solution too, which is the one that is kept."""
        if len(self.passes) < 3:
            return None
        *_, first, before, last = self.passes
        loose, middle, tight = (one.approximation.window_tolerance for one in (first, before, last))
        rate, tol = last.change / (before.change + 1e-300), self.task.settings.tol
        contracts = rate < policy.CONTRACTION and last.change < policy.ROUGH / 3
        # Three solutions that agree far more closely than is asked have no trend to show.
        agree = max(last.change, before.change) < max(
            min(tol, policy.LINEAR) / policy.AGREEMENT, policy.ERROR_AT_ROUNDING
        )
        tail, gaps = max(rate / (1 - rate), 1.0) if contracts else policy.RESOLVED, {}
        # Two errors may agree by chance, and those of rounding need not fall at all.
        share = max(min(rate, 1.0) ** 2, policy.SWIFT * middle / loose, (tight < policy.ROUNDING) / policy.RESOLVED)
        for name, gap in last.gaps.items():
            predicted = before.gaps[name].error * share if name in before.gaps else 0.0
            error = max(gap.error * tail, predicted)
            gaps[name] = replace(gap, error=error, negligible=0.0 if gap.is_resolved else gap.negligible)
        further = (report_quadrature(self.task, last.approximation),)
        return Assessment(
            gaps,
            contracts or agree,
            isolated=True,
            further_errors=further,
            at_rounding=last.change < policy.ERROR_AT_ROUNDING,
        )
