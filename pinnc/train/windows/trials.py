"""Trains a window of a given width, and measures its errors."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pinnc import policy
from pinnc.collocation.patch_slabs import PatchSlab, PatchSolver
from pinnc.collocation.slabs import TINY, Computed, Slab, Solver
from pinnc.collocation.tiles import Residuals
from pinnc.collocation.window import Window
from pinnc.estimate.growth import longest_window
from pinnc.linear.cholesky import Indefinite
from pinnc.runtime.monitor import OutOfTime
from pinnc.train.newton import Newton
from pinnc.train.windows.course import Course, Stalled
from pinnc.train.windows.iteration import Iterated, iterated

Compute = Callable[[Window, bool], Computed]  # at the nodes, or else at the tests


class Trial(NamedTuple):
    """A trained window, with its errors as shares of the `sizes` of the functions."""

    window: Window
    sizes: np.ndarray
    in_time: float
    in_space: Residuals | None
    longest: float  # the width that growing modes allow

    @property
    def defect(self) -> float:
        return float(np.linalg.norm(self.in_space.norms)) if self.in_space else 0.0


class Trials:
    """It keeps the last factor for as long as that serves, which in a linear problem may be all the time."""

    def __init__(self, course: Course, newton: Newton, compute: Compute) -> None:
        self.course, self.newton, self.compute = course, newton, compute
        self.solver: Solver | None = None
        self.sizes = np.zeros(len(course.orders))
        self._growth: tuple[np.ndarray, float] = np.empty(0), math.inf

    def __call__(self, slab: Slab, window: Window, floors: np.ndarray, allowed: float) -> Trial | None:
        """None if training fails."""
        if not self.newton.monitor.has_time():
            raise OutOfTime
        if self.solver and not self.solver.serves(slab, window.width, self.sizes):
            self.solver = None
        try:
            found = self._trained(slab, window, floors, max(policy.STEP_SHARE * allowed, policy.LEAST_STEP))
            trial = found and self._measured(slab, found, floors)
        except Indefinite:
            trial = None
        if trial and math.isfinite(trial.in_time + trial.defect):
            self.sizes = trial.sizes
            return trial
        self.solver = None
        return None

    def _trained(self, slab: Slab, window: Window, floors: np.ndarray, goal: float) -> Iterated | None:
        pace, computed, left = policy.PACES[isinstance(slab, PatchSlab)], self.compute(window, True), math.inf
        sizes = np.maximum(slab.sizes(slab.values(window.start[:1])), self.sizes * (self.sizes > TINY))
        for _ in range(pace.factors):
            renewed = self.solver is None
            solver = self.solver = self.solver or self._linearized(slab, window, computed, sizes)
            least = np.maximum(floors, solver.floors)
            found = iterated(slab, solver, lambda own: self.compute(own, True), window, computed, least, goal, pace)
            self.newton.monitor.steps += found.steps
            if found.left < goal or (
                renewed and left / 2 < found.left < min(policy.NOISY_STEP * goal, policy.NOISY_DEFECT)
            ):
                return found
            # Shapes that the networks barely hold settle slowly, but matter no more than those that they lack.
            if isinstance(solver, PatchSolver) and found.left < policy.LINEAR:
                defect = np.linalg.norm(solver.remainder(found.computed, found.sizes).norms)
                if found.left < policy.SWIFT * defect or found.left < min(
                    policy.NOISY_STEP * goal, defect / policy.SWIFT
                ):
                    return found
            if not found.left < (pace.rise * left if renewed else math.inf):
                break
            window, computed, left, self.solver = found.window, found.computed, found.left, None
            sizes = found.sizes * (found.sizes > TINY)
        return None

    def _linearized(self, slab: Slab, window: Window, computed: Computed, sizes: np.ndarray) -> Solver:
        if not all(np.isfinite(one).all() for one in computed.slopes):
            raise Indefinite
        if isinstance(slab, PatchSlab):
            self.newton.afford(slab.rows)
        since, solver = self.newton.monitor.seconds, slab.solver(computed, window.nodes, window.width, sizes)
        if isinstance(slab, PatchSlab):
            self.newton.monitor.spent(slab.rows.pattern.work, since)
        return solver

    def _measured(self, slab: Slab, found: Iterated, floors: np.ndarray) -> Trial:
        course, solver, window = self.course, self.solver, found.window.settled(self.course.orders == 0)
        assert solver
        values, tests = slab.values(np.vstack([window.start[:1], window.jets[0]])), self.compute(window, False)
        sizes = np.maximum.reduce([slab.sizes(values), floors, solver.floors])
        if (resting := (slab.sizes(values) == 0) & (floors <= TINY)).any() and self._is_steep(slab, window, resting):
            raise Stalled
        errors = slab.values(solver.response(tests.misses)) / sizes[:, None]
        if not np.array_equal(slopes := _inner_slopes(slab, tests), self._growth[0]):
            longest = longest_window(slab, tests, window.nodes.count, window.width, course.lengths, course.span)
            self._growth = slopes, longest
        in_space = solver.remainder(found.computed, sizes) if isinstance(solver, PatchSolver) else None
        in_time = max(math.sqrt(np.max(errors**2 @ slab.points.weight)), self._slip(window, tests, sizes) ** 2)
        return Trial(window, sizes, in_time, in_space, self._growth[1])

    def _slip(self, window: Window, tests: Computed, sizes: np.ndarray) -> float:
        """By what share an ODE's derivatives leave their starts at once, as when a singular point forbids those."""
        course, orders = self.course, np.arange(1, len(window.start))[:, None]
        if course.axes or window.time != course.first:
            return 0.0
        own = np.maximum(np.abs(window.jets[1:-1]).max(axis=(1, 2, 4)), sizes / course.span**orders)
        slips = np.abs(tests.jets[1:-1, 0] - window.start[1:])[:, 0, :, 0] / own
        return float(slips[orders < course.orders].max(initial=0.0)) / policy.AGREEMENT

    def _is_steep(self, slab: Slab, window: Window, resting: np.ndarray) -> bool:
        """Whether a slope is infinite where functions rest at zero, as a root's is. Other solutions may branch off."""
        slopes = []
        for tiny in (1e-50, 1e-100):
            start = window.start.copy()
            start[0, :, resting, 0] += tiny
            slopes.append(np.abs(_inner_slopes(slab, self.compute(replace(window, start=start), False))))
        return bool((slopes[1] > policy.PLAINLY_STABLE * slopes[0]).any())


def _inner_slopes(slab: Slab, computed: Computed) -> np.ndarray:
    return np.concatenate([[], *(computed.slopes[body.bundle].ravel() for body in slab.interiors)])
