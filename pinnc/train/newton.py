"""Newton's method on one tiling. A step counts as good if the next one, under the same factor, is much shorter."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pinnc import policy
from pinnc.collocation.levels import Level, Linearization
from pinnc.collocation.patch_rows import Evaluated, PatchRows
from pinnc.estimate.findings import Finding
from pinnc.runtime.monitor import Monitor, OutOfTime


class TooLarge(Exception):
    """The next factor would not fit in memory."""

    def __init__(self, weights: float, needed: float) -> None:
        message = f"the problem does not fit in memory: {weights:,.0f} weights would need {needed / 1e9:.2g} GB"
        self.finding = Finding("memory", message, "use a symmetry, a smaller domain or a machine with more memory")


def memory() -> float:
    """The bytes that a factor may take."""
    return policy.MEMORY_SHARE * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _work(rows: PatchRows, growth: float = 1.0, widening: float = 1.0) -> float:
    return rows.pattern.work * growth**1.3 * widening**2.5 + policy.PATCH_WORK * len(rows.tiling) * growth


class Stride(NamedTuple):
    """Where some steps led; the length of the first, the share of it that the second was, and that of the next."""

    level: Level
    length: float
    contraction: float
    left: float


@dataclass(frozen=True)
class Newton:
    monitor: Monitor
    csa: tuple[float, float]

    def afford(self, rows: PatchRows, growth: float = 1.0, widening: float = 1.0) -> None:
        """Raises unless there is time and room for a factor on so many times the patches, and the units in each."""
        if (needed := rows.bytes * growth**1.15 * widening**2) > memory():
            raise TooLarge(rows.count * growth * widening, needed)
        if not self.monitor.has_time(_work(rows, growth, widening)):
            raise OutOfTime

    def linearized(self, level: Level) -> Linearization:
        self.afford(level.rows)
        since = self.monitor.seconds
        linearization = Linearization.of(level, self.csa)
        self.monitor.spent(_work(level.rows), since)
        self.monitor.steps += 1
        return linearization

    def solved(self, level: Level, goal: float) -> tuple[Level, Linearization, float]:
        """The solution, the last linearization, and the length of the step that would be next."""
        if (system := level.rows.system).smoothings or system.primal or system.projects_numbers:
            return self._across_kinks(level, goal)
        left = math.inf
        for _ in range(policy.MOST_FACTORS):
            linearization, before, share = self.linearized(level), left, 1.0
            while (taken := stride(linearization, [(1 - share) * miss for miss in level.misses], goal)).contraction > 1:
                if (share := share / 2) < policy.LEAST_SHARE:
                    return level, linearization, taken.length
            level, left = taken.level, taken.left if share == 1 else math.inf
            if left < goal or policy.CONTRACTION * before < left < math.inf:
                break
            linearization = None  # type: ignore[assignment]  # two factors need not fit at once
        return level, linearization or self.linearized(level), left

    def _across_kinks(self, level: Level, goal: float) -> tuple[Level, Linearization, float]:
        """Where a kink moves, the old factor misjudges the next step. So steps are taken whole, and the best kept."""
        best: tuple[float, Level] = math.inf, level
        idle = 0
        for _ in range(policy.KINKED_FACTORS[level.rows.system.domain.axes > 1]):
            linearization, share = self.linearized(level), 1.0
            taken = stride(linearization, [0 * miss for miss in level.misses], goal)
            if taken.left < goal and taken.contraction < policy.CHORD_RATE:
                return taken.level, linearization, taken.left
            if taken.length < goal and taken.left < math.inf:
                return taken.level, linearization, min(taken.length, taken.left)
            idle = 0 if taken.length < policy.CONTRACTION * best[0] else idle + 1
            best = min(best, (taken.length, level), key=lambda pair: pair[0])
            if idle > policy.KINKED_FACTORS[level.rows.system.domain.axes > 1] // 4:
                break
            if not taken.left < math.inf or (taken.length > policy.ROUGH and taken.contraction > 1):
                share = min(policy.ROUGH / taken.length, 0.5)
            share = min(share, 0.5) if idle > 1 else share
            while policy.LEAST_SHARE**2 < share < 1:
                taken = stride(linearization, [(1 - share) * miss for miss in level.misses], math.inf)
                share = 1.0 if taken.left < math.inf else share / 3
            if not taken.left < math.inf:
                break
            level = taken.level
            del linearization
        return best[1], self.linearized(best[1]), best[0]


def stride(linearization: Linearization, targets: Sequence[np.ndarray], goal: float) -> Stride:
    """Steps toward where the equations miss by `targets`, until one is shorter than `goal` or they slow down."""
    level, weighing = linearization.level, linearization.weighing
    rows, rates = level.rows, list[float]()

    def step_at(evaluated: Evaluated) -> np.ndarray:
        misses = [miss - target for miss, target in zip(rows.misses(evaluated), targets, strict=True)]
        return linearization.factor.step(rows.residual(misses, weighing), accuracy=1e-2)

    here, step = level.evaluated, step_at(level.evaluated)
    units = np.maximum(lengths := linearization.lengths(step), 1.0)  # a function that was at rest has no size yet
    first = length = float(np.linalg.norm(lengths / units))
    while len(rates) < policy.MOST_CHORDS:
        trial = rows.evaluate(rows.moved(here.state, step, weighing))
        following = step_at(trial)
        left = float(np.nan_to_num(np.linalg.norm(linearization.lengths(following) / units), nan=math.inf))
        rates.append(0.0 if left <= goal / 10 else float(np.nan_to_num(left / np.float64(length), nan=math.inf)))
        if len(rates) > 1 and not rates[-1] < 1:
            break
        here, step, length = trial, following, left
        if left < goal or not rates[-1] < (policy.CHORD_RATE if len(rates) > 1 else policy.TAME):
            break
    return Stride(level.at(here), first, rates[0], length)
