"""Trains all windows of an optimality system at once, by alternating between space and time.

With `d/dt` replaced by a shift, of the sign of each function's own direction, the system is a steady one. A step solves
that for every node under one factor, and then sweeps `2*shift/(shift + d/dt)` through time. This is Peaceman and
Rachford's splitting, and Anderson's method combines its steps.
"""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinnc import policy
from pinnc.collocation.instants import Group
from pinnc.collocation.levels import Linearization
from pinnc.collocation.patch_slabs import PatchSlab, PatchSolver
from pinnc.collocation.slabs import TINY, Computed
from pinnc.collocation.time_nodes import TimeNodes
from pinnc.collocation.two_way import TwoWay
from pinnc.runtime.monitor import Monitor, OutOfTime
from pinnc.train.windows.course import Course
from pinnc.train.windows.iteration import Anderson

MEMORY = 30  # steps that are combined
PROBE = 3e-3  # of the sizes: a change that is still linear
WATCHED = 3  # one in so many points measures a step

log = logging.getLogger("pinnc.windows")


@dataclass
class Sweeps:
    """`weights` are the best so far, and `left` is how far they may still move, over the `sizes` of the functions."""

    course: Course
    slab: PatchSlab
    time: TwoWay
    monitor: Monitor
    weights: np.ndarray
    sizes: np.ndarray
    left: float = math.inf
    loads: Sequence[np.ndarray] = ()

    def starts(self, weights: np.ndarray) -> np.ndarray:
        """Each function where it enters the time: what its condition asks for, given the others there."""
        course, slab, ends = self.course, self.slab, self.time.at_ends(weights)
        found = np.where(self.time.senses[:, None] > 0, *ends)
        values = slab.values(found[None])
        for instant, terms in course.conditions.items():
            group = Group(course.system, terms)
            taken = slab.read(ends[None, [int(instant == course.last)]], group.parts)
            misses, slopes = group.compute(group.places(np.array([instant]), slab.points), taken)
            for part, slope in zip(group.parts, slopes, strict=True):
                if (self.time.senses[part.function] > 0) == (instant == course.first):
                    values[0, part.function] -= misses[part.term] / slope
        return slab.fitted(values)[0]

    def computed(self, weights: np.ndarray) -> Computed:
        jets = np.array([weights, self.time.rates(weights, self.starts(weights))])
        found = self.slab.computed(self.time.times, jets.reshape(2, -1, *self.slab.shape))
        return found._replace(misses=list(map(np.add, found.misses, self.loads))) if self.loads else found

    def solver(self, computed: Computed, shift: float) -> PatchSolver:
        level = self.slab.level(computed, shift * self.time.senses, self.sizes)
        return PatchSolver(self.slab, Linearization.of(level), TimeNodes(self.time.count, 1.0), shift, True)

    def slowest(self, computed: Computed) -> float:
        """About the least rate at which the coupled functions change by themselves, by inverse iteration."""
        solver = self.solver(computed, shift := np.pi / self.course.span)
        level, gains = solver.linearization.level, []
        change = self.slab.fitted(np.ones((1, 1, len(self.slab.points.at))) * level.sizes[:, None])
        for _ in range(5):
            gains.append(np.linalg.norm(self.slab.values(change) / level.sizes[:, None]))
            change = solver.response(self.slab.inertia(level.evaluated, change[None]))
        return shift * max(math.sqrt(gains[-3] / (gains[-1] + TINY)), 1.0)

    def responses(self, slowest: float, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """The changes that small, smooth loads on the derived equations cause."""
        solver, _ = self.trained(slowest, PROBE**2)
        rows, domain = self.slab.rows, self.course.system.domain
        for index in range(count):
            loads = []
            for bundle, factors in zip(rows.bundles, solver.linearization.weighing.factors, strict=True):
                loaded = [bool(one.term and not one.term.constrains) for one in bundle.equations]
                *rates, pace = (
                    rng.normal(size=(domain.axes, len(loaded)))
                    * (1 + 2 * index)
                    / (domain.upper - domain.lower)[:, None]
                )
                phases = (
                    bundle.rule.points.at @ rates + self.time.times[:, None, None] * pace + rng.uniform(0, 2 * np.pi)
                )
                loads.append(np.cos(phases) * loaded * np.median(np.sqrt(bundle.shares)[:, None] / factors, axis=0))
            effect = self.slab.values(solver.response(loads)) / self.sizes[:, None]
            share = PROBE / (np.sqrt(np.square(effect).mean()) or 1.0)
            loaded_sweeps = replace(self, loads=[share * load for load in loads], left=math.inf)
            loaded_sweeps._iterated(solver, loaded_sweeps.computed(self.weights), 3 * PROBE**2)
            yield loaded_sweeps.weights - self.weights

    def trained(self, slowest: float, goal: float) -> tuple[PatchSolver, Computed]:
        """With new factors, for as long as each takes the steps much further toward the goal."""
        widths, computed = np.diff(self.time.ends), self.computed(self.weights)
        fastest = self.time.rate / math.sqrt(widths.min() * np.median(widths))
        shift = math.sqrt(max(fastest, slowest) * slowest)
        for _ in range(policy.MOST_FACTORS):
            solver, before = self.solver(computed, shift), self.left
            computed = self._iterated(solver, computed, goal / (slowness := max(shift / slowest, policy.RESOLVED)))
            self.left *= slowness  # the slowest changes take the shortest steps
            if self.left < goal or before * policy.CONTRACTION < self.left < math.inf:
                break
        return solver, computed

    def _iterated(self, solver: PatchSolver, computed: Computed, goal: float) -> Computed:
        slab, weights, anderson, lengths, best = self.slab, self.weights, Anderson(MEMORY), list[float](), computed
        roots = np.sqrt(np.outer(self.time.shares, slab.points.weight[::WATCHED] * WATCHED))[:, None]
        sizes = solver.linearization.level.sizes
        while not (len(lengths) > MEMORY // 2 and min(lengths[-MEMORY // 2 :]) > lengths[-1 - MEMORY // 2] / 2):
            if not self.monitor.has_time():
                raise OutOfTime
            self.monitor.steps += 1
            step = self.time.smoothed(solver.response(computed.misses).reshape(weights.shape), solver.shift)
            if not np.isfinite(step).all():
                break
            moves = slab.values(step.reshape(-1, *slab.shape))[..., ::WATCHED] * roots
            if not (lengths or self.sizes.all()):  # at rest, only the ratios of the sizes are known
                sizes = sizes * (np.linalg.norm(moves / sizes[:, None]) or 1.0)
            change = (moves / sizes[:, None]).ravel()
            lengths.append(math.sqrt(change @ change))
            if lengths[-1] <= min(lengths):
                self.weights, self.left, best = weights, lengths[-1], computed
            if lengths[-1] < (goal if self.sizes.all() else policy.NEAR):
                break
            computed = self.computed(weights := anderson.next(weights + step, change))
        log.debug("shift %.3g: steps of %s", solver.shift, " ".join(f"{length:.0e}" for length in lengths))
        self.left = self.left if self.sizes.all() else math.inf
        found = slab.sizes(slab.values(self.weights.reshape(-1, *slab.shape)))
        self.sizes = np.maximum(np.maximum(found, solver.floors * self.sizes.all()), TINY)
        return best
