"""The strategy for a control in time and several dimensions: sweeps on ever finer windows and patches."""

import logging
import math
from dataclasses import replace
from functools import partial

import numpy as np

from pinnc import policy
from pinnc.collocation.patch_slabs import PatchSlab
from pinnc.collocation.task import Task
from pinnc.collocation.tiles import Residuals, beyond, refined
from pinnc.collocation.time_nodes import TimeNodes
from pinnc.collocation.two_way import TwoWay
from pinnc.diagnose.evidence import UNTESTED
from pinnc.diagnose.outcome import Outcome
from pinnc.estimate.assessment import Assessment
from pinnc.estimate.findings import Finding, attempted
from pinnc.estimate.patch_modes import DIRECTIONS, Change, curves_down, weakest_mode
from pinnc.estimate.window_ladder import WindowLadder
from pinnc.geometry import Points
from pinnc.geometry.elimination import TooIntricate
from pinnc.geometry.tiling import Tiling
from pinnc.linear.cholesky import Indefinite
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import evaluate, unweighted
from pinnc.runtime.monitor import Monitor, OutOfTime
from pinnc.spec import Plan, System, Tiles, Windows
from pinnc.train.newton import Newton, TooLarge, memory
from pinnc.train.patches import BROKE_DOWN, NULL_MODE, SADDLE, blank_functions
from pinnc.train.windows.course import Accuracy, Course
from pinnc.train.windows.sweeps import MEMORY, Sweeps
from pinnc.train.windows.trail import Trail

log = logging.getLogger(__name__)
STUCK = Finding("stuck", "training failed: the sweeps through time do not settle", "give a `guess`")


class ControlStrategy:
    def __init__(
        self, system: System, plan: Plan, tiles: Tiles, windows: Windows, start: Approximation | None, monitor: Monitor
    ) -> None:
        self.course, self.start, self.monitor, self.tol = (
            Course(system, plan, tiles, windows),
            start,
            monitor,
            plan.settings.tol,
        )
        rng = np.random.default_rng(plan.settings.seed)
        self.blank = Approximation(blank_functions(plan, rng), self.course.numbers)
        self.ladder = WindowLadder(
            Task(system, plan.settings, plan.stages[-1], rng, {}), self.course.first, self.course.last
        )
        self.senses = np.array([-1 if system.outputs[name].role == "adjoint" else 1 for name in system.functions])
        self.assessment: Assessment | None = None
        self.done = False

    def run(self) -> Outcome:
        finding, exhausted = None, False
        try:
            finding = self._climb()
        except OutOfTime:
            exhausted = True
        except TooLarge as fault:
            finding, exhausted = fault.finding, True
        except (Indefinite, TooIntricate, np.linalg.LinAlgError):
            finding = BROKE_DOWN
        kept = self.ladder.passes[-1].approximation if self.ladder.passes else self.start or self.blank
        task, unseen = self.ladder.task.sized_for(kept), self.course.plan.unseen
        hopeless = bool(finding and self.done)
        return Outcome(
            task, kept, self.assessment, self.done, hopeless, lambda: finding, unseen=unseen, exhausted=exhausted
        )

    def _climb(self) -> Finding | None:
        """Only a pass that is wider both in space and in time can judge the one before."""
        degrees, ladder, tol = policy.DEGREES[self.course.axes], self.ladder, max(self.tol, policy.NOISY_DEFECT)
        sweeps, goal, widened, amplification = self._first(degrees.first + degrees.step), policy.LINEAR, False, math.inf
        coarse, slowest = sweeps, sweeps.slowest(sweeps.computed(sweeps.weights))
        errors, gain = (0.0, 0.0), 1.0
        while True:
            solver, computed = sweeps.trained(slowest, goal)
            if not sweeps.left < max(policy.SWEPT * goal, tol):
                return STUCK
            in_space, in_time = solver.remainder(computed, sweeps.sizes), self._tails(sweeps)
            mode, before = weakest_mode(solver.linearization), amplification
            amplification = mode.amplification
            del solver, computed
            ladder.add(self._approximation(sweeps, sweeps.weights, goal), sweeps.time.ends.tolist())
            if len(ladder.passes) > 2:  # the gap shows what error the last residuals stood for
                gain = max(ladder.passes[-1].gap / max(errors), 1.0)
            errors = float(np.linalg.norm(in_space.norms)), float(np.linalg.norm(in_time))
            log.debug("%s: %.1e in space, %.1e in time, gap %.1e", sweeps.weights.shape, *errors, ladder.passes[-1].gap)
            if widened and (assessment := ladder.assessed()):
                isolated = mode.resolved and amplification < max(policy.PLAINLY_STABLE, policy.SETTLED * before)
                gaps = {name: gap.at_least(sweeps.left * gap.size) for name, gap in assessment.gaps.items()}
                self.assessment = assessment = replace(assessment, gaps=gaps, isolated=isolated)
                self.monitor.estimate = assessment.estimate if assessment.confirmed else None
                self.done = assessment.confirmed and isolated and assessment.estimate < self.tol
            shown, stage = (
                ladder.passes[-1].approximation,
                f"sweeping, {len(in_time)} windows of {len(in_space.norms)} patches",
            )
            self.monitor.tell(stage, dict(zip(("in space", "in time"), np.square(errors), strict=True)), shown, shown)
            if self.done:
                return attempted(partial(self._second_order, coarse, sweeps, slowest), UNTESTED)
            if not mode.resolved:
                return NULL_MODE
            if ladder.has_stalled:
                return None
            allowed = max(tol / gain, max(errors) * policy.FAR_BELOW)
            widened = gain * max(errors) < policy.JUDGING * tol or len(ladder.passes) % 2 == 1
            sweeps, goal = (
                self._finer(sweeps, in_space, in_time, allowed, widened),
                min(goal / 2, gain * allowed / policy.SWEPT),
            )

    def _accuracy(self, degree: int, count: int) -> Accuracy:
        tolerance = max(self.tol, policy.NOISY_DEFECT) / 10
        return Accuracy(tolerance, tolerance, TimeNodes(count, tolerance / policy.LINE_MARGIN), degree, (), 0.0, abs)

    def _slab(self, tiling: Tiling, degree: int) -> PatchSlab:
        slab = self.course.slab(sum(self.course.windows.stops[:2]) / 2, tiling, self._accuracy(degree, 2))
        assert isinstance(slab, PatchSlab)
        Newton(self.monitor, (0.0, 0.0)).afford(slab.rows)
        return slab

    def _first(self, degree: int) -> Sweeps:
        """At the earlier solution or the guess, for each function that has one."""
        course, system = self.course, self.course.system
        stops, slab = course.windows.stops, self._slab(course.roots, degree)
        counts = np.ceil(np.diff(stops) / min(2 * policy.FIRST_WINDOW, 4 * course.windows.widest) / course.span - 1e-9)
        ends = np.interp(np.arange(counts.sum() + 1), np.r_[0, np.cumsum(counts)], stops)
        time = TwoWay(ends, policy.WINDOWS[course.axes].nodes, self.senses)
        values = np.zeros((len(time.times), len(self.senses), len(slab.points.at)))
        points = unweighted(system.domain, _in_time(slab.points, time.times))
        for index, name in enumerate(system.functions):
            if self.start and name in self.start.functions:
                found = evaluate(system.outputs[name].term, points, self.start.ordered(system.numbers))
            elif name in system.guesses:
                found = evaluate(system.guesses[name], points, self.blank)
            else:
                continue
            values[:, index] = np.nan_to_num(found, posinf=0.0, neginf=0.0).reshape(len(values), -1)
        weights = slab.fitted(values).reshape(-1, time.count, *slab.shape)
        return Sweeps(course, slab, time, self.monitor, weights, np.zeros(len(self.senses)))

    def _tails(self, sweeps: Sweeps) -> np.ndarray:
        """For each window, its share of the error in time, as the highest degree and the lower ones foretell it."""
        slab, widths = sweeps.slab, np.diff(sweeps.time.ends) / self.course.span
        tails = slab.values(sweeps.time.tails(sweeps.weights)) / sweeps.sizes[:, None]
        return policy.NEXT_DEGREE * np.sqrt(np.square(tails).sum(axis=1) @ slab.points.weight * widths)

    def _finer(self, old: Sweeps, in_space: Residuals, in_time: np.ndarray, allowed: float, widened: bool) -> Sweeps:
        course, rows, degrees = self.course, old.slab.rows, policy.DEGREES[self.course.axes]
        degree = min(rows.degree + degrees.step * widened, degrees.most)
        count = min(old.time.count + 2 * widened, policy.MOST_NODES)
        gain = policy.WIDENING if widened else 1.0
        # What can grow no wider is split all over, or its error would not show.
        patches = _worst(in_space.norms / gain, allowed) | (widened and degree == rows.degree)
        windows = _worst(in_time / gain, allowed) | (widened and count == old.time.count)
        tiling = refined(
            course.pieces, rows.tiling, np.full(rows.tiling.lower.shape, True), 1 * patches, in_space.centres
        )
        slab, ends = self._slab(tiling.only(course.pieces.filled(tiling)), degree), old.time.ends
        time = TwoWay(np.union1d(ends, ((ends[1:] + ends[:-1]) / 2)[windows]), count, self.senses)
        size = len(time.times) * math.prod(slab.shape)
        if (needed := 8.0 * size * (2 * MEMORY + 40)) > memory():
            raise TooLarge(size, needed)
        moved = old.slab.carried(old.weights.reshape(-1, *old.slab.shape), slab)
        weights = old.time.carried(moved.reshape(-1, old.time.count, *slab.shape), time)
        return Sweeps(course, slab, time, self.monitor, weights, old.sizes)

    def _approximation(
        self, sweeps: Sweeps, weights: np.ndarray, tolerance: float, starts: np.ndarray | None = None
    ) -> Approximation:
        rows = sweeps.slab.rows
        nodes = self._accuracy(rows.degree, sweeps.time.count).nodes
        trail = Trail(self.course, self.blank, nodes, rows.local.frequencies)
        for window in sweeps.time.windows(weights, sweeps.starts(weights) if starts is None else starts, nodes):
            trail.add(window.settled(self.course.orders == 0), sweeps.slab, sweeps.sizes)
        return trail.approximation(tolerance)

    def _second_order(self, coarse: Sweeps, fine: Sweeps, slowest: float) -> Finding | None:
        """Smooth loads on the adjoints' equations cause changes that keep the stated ones. Coarse patches will do."""
        if not self.course.system.curvature:
            return None
        moved = fine.slab.carried(fine.weights.reshape(-1, *fine.slab.shape), coarse.slab)
        weights = fine.time.carried(moved.reshape(-1, fine.time.count, *coarse.slab.shape), coarse.time)
        sweeps, changes = replace(coarse, weights=weights, sizes=fine.sizes), list[Change]()
        for change in sweeps.responses(slowest, DIRECTIONS // 2, self.ladder.task.rng):
            starts = sweeps.starts(sweeps.weights + change) - sweeps.starts(sweeps.weights)
            changes.append((self._approximation(sweeps, change, 1.0, starts).functions, {}))
        return SADDLE if curves_down(self.ladder.task, self.ladder.passes[-1].approximation, changes) else None


def _worst(errors: np.ndarray, allowed: float) -> np.ndarray:
    worst = beyond(errors, allowed / 2) & (errors > policy.FAR_BELOW * errors.max())
    return worst & (np.linalg.norm(errors) > allowed)


def _in_time(points: Points, times: np.ndarray) -> np.ndarray:
    return np.column_stack([np.tile(points.at, (len(times), 1)), np.repeat(times, len(points.at))])
