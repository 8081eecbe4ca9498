"""Judges each solution on patches by the next, which is both wider and split further."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter

import numpy as np

from pinnc import policy
from pinnc.collocation.levels import Level, Linearization
from pinnc.collocation.patch_rows import PatchRows
from pinnc.collocation.scales import with_number_sizes
from pinnc.collocation.task import Task
from pinnc.estimate.assessment import Assessment
from pinnc.estimate.final import report_quadrature
from pinnc.estimate.fit_factors import SparseFit
from pinnc.estimate.gaps import Gap
from pinnc.estimate.norms import Norms
from pinnc.estimate.patch_modes import WeakestMode, weakest_mode
from pinnc.geometry import Points, Region
from pinnc.networks.approximation import Approximation

SAMPLES = 8192
MOST_POINTS = 40_000  # of the patches, on which integrals over the domain are taken too
_PROGRESS = attrgetter("gap"), attrgetter("bound")


@dataclass(frozen=True, eq=False)
class Rung:
    """A solution, with its gaps to the one before. `change` is the largest of those in a function.

    `left` is an error that no gap shows: the length of the Newton step that was not taken, or the strain at a pin.
    """

    approximation: Approximation
    defect: float
    left: float
    mode: WeakestMode
    gaps: Mapping[str, Gap] = field(default_factory=dict)
    change: float = math.inf

    @property
    def gap(self) -> float:
        return max([self.left, *(gap.relative for gap in self.gaps.values())]) if self.gaps else math.inf

    @property
    def bound(self) -> float:
        """On the error, if all of the defect were amplified. Unlike the defect, it does not fall by splitting alone."""
        return max(self.mode.as_weighed, 1.0) * self.defect


@dataclass
class PatchLadder:
    task: Task
    rungs: list[Rung] = field(default_factory=list)

    @property
    def expected(self) -> float:
        """The error of the last solution, if it has fallen as the defect did."""
        *_, before, last = [self.rungs[0], *self.rungs]
        return last.gap * float(np.clip(last.defect / (before.defect + 1e-300), policy.LEAST_FALL, 1.0))

    @property
    def has_stalled(self) -> bool:
        recent, earlier = self.rungs[-policy.STALLED_RUNGS :], self.rungs[1 : -policy.STALLED_RUNGS]
        gaps, bounds = ([min(map(key, some), default=math.inf) for some in (recent, earlier)] for key in _PROGRESS)
        return bool(earlier) and not (gaps[0] < gaps[1] / 2 or bounds[0] < bounds[1] / 8)

    @property
    def is_at_rounding(self) -> bool:
        """On the first rung to get there, the estimate still holds the error of those before."""
        return all(rung.defect < policy.ROUNDING for rung in self.rungs[-2:])

    @property
    def is_singular(self) -> bool:
        """A null mode causes residuals of about the defect, so it is amplified ever more as that falls."""
        first, *_, last = recent = [self.rungs[0], *self.rungs][-3:]
        bounds = [rung.bound for rung in recent]
        steady = policy.ROUGH < min(bounds) > max(bounds) / 2 and all(rung.change < policy.LINEAR for rung in recent)
        falls = last.defect < first.defect / policy.SETTLED
        return last.mode.amplification > policy.SINGULAR_PATCHES or (steady and falls)

    def add(self, approximation: Approximation, defect: float, left: float, linearization: Linearization) -> None:
        self._fit(approximation)
        rung = Rung(approximation, defect, left, weakest_mode(linearization))
        if self.rungs:
            norms = self.norms(approximation, linearization.level.rows)
            gaps = norms.gaps(self.rungs[-1].approximation, approximation)
            rung = replace(rung, gaps=gaps, change=max(gaps[name].relative for name in norms.outputs))
        self.rungs.append(rung)

    def follows(self, gaps: Mapping[str, Gap]) -> None:
        """Gives the first rung its gaps to a rougher solution that is no rung."""
        change = max((gap.relative for name, gap in gaps.items() if name in self.task.system.outputs), default=math.inf)
        self.rungs[0] = replace(self.rungs[0], gaps=gaps, change=change)

    def _fit(self, approximation: Approximation) -> None:
        # The same points on every rung, so that the gaps compare.
        self.task = replace(self.task, rng=np.random.default_rng(self.task.settings.seed)).sized_for(approximation)
        if self.task.space([]).unknowns:
            self.task = with_number_sizes(self.task, approximation)

    def norms(self, approximation: Approximation, rows: PatchRows) -> Norms:
        """What a smoothing has sharpened is too narrow for any points but the patches' own."""
        if not self.rungs:
            self._fit(approximation)
        sample = rows.points_on if self.task.system.smoothings else partial(self.task.sample, count=SAMPLES)

        def on_patches(region: Region) -> Points | None:
            """A singular integrand has much of its integral in the smallest ones, which a fixed rule misses."""
            domain = self.task.domain
            is_cheap = domain.dimension(region) < domain.axes or rows.interior.count < MOST_POINTS
            return rows.points_on(region) if is_cheap and domain.dimension(region) > 0 and domain.axes < 3 else None

        return Norms(replace(self.task, nodes=SAMPLES), approximation, sample, on_patches)

    def _rate(self, measure: str) -> float:
        """By which a measure falls from rung to rung, over the last one or the last two."""
        *earlier, last = (getattr(rung, measure) for rung in self.rungs[-3:])
        known = ((steps, value) for steps, value in enumerate(reversed(earlier), 1) if value < math.inf)
        return min(((last / (value + 1e-300)) ** (1 / steps) for steps, value in known), default=math.inf)

    def assessed(self, level: Level) -> Assessment:
        """The gaps bound the error of the last solution too, which is the one that is kept."""
        *_, before, last = self.rungs
        rate, fall, weakest = (
            self._rate("change"),
            max(self._rate("defect"), self._rate("bound")),
            last.mode.amplification,
        )
        contracts = max(rate, fall) < policy.CONTRACTION
        # Without a series to sum, only the pessimistic bound is left.
        bound, tail = last.bound, 1.0
        if contracts:
            bound, tail = 0.0, max(rate / (1 - rate), float(np.clip(fall / (1 - fall), policy.LEAST_TAIL, 1.0)))
        gaps, share = {}, min(last.defect / (before.defect + 1e-300), 1.0)
        for name, gap in last.gaps.items():  # two errors in one number may agree by chance
            predicted = before.gaps[name].error * share**2 if name in before.gaps else 0.0
            series = gap.error * (tail if name in self.task.system.outputs else max(tail, 1.0))
            error = max(series, predicted, bound * gap.typical, last.left * gap.size)
            # What two rungs agree on is not zero.
            gaps[name] = replace(gap, error=error, negligible=0.0 if gap.is_resolved else gap.negligible)
        return Assessment(
            gaps,
            confirmed=bool(
                last.mode.resolved and max(last.change, last.bound) < policy.ROUGH and bound < policy.LINEAR
            ),
            isolated=bool(weakest < max(policy.PLAINLY_STABLE, policy.SETTLED * before.mode.amplification)),
            amplification=weakest,
            at_rounding=last.change < policy.ERROR_AT_ROUNDING,
            further_errors=(report_quadrature(self.task, last.approximation),),
            factored=partial(SparseFit.of, level) if self.task.system.observations else None,
            compared=before.approximation,
        )
