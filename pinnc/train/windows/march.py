"""One pass through time, in windows that size themselves."""

import bisect
import itertools
import logging
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pinnc import policy
from pinnc.collocation.slabs import TINY, Computed, NotCausal, Slab
from pinnc.collocation.window import Window
from pinnc.train.newton import Newton
from pinnc.train.windows.allowance import Allowance
from pinnc.train.windows.course import Accuracy, Course, Stalled
from pinnc.train.windows.lookout import passed_over
from pinnc.train.windows.patching import Patching
from pinnc.train.windows.starts import conditioned, continued, guessed
from pinnc.train.windows.trail import Trail
from pinnc.train.windows.trials import Trial, Trials

log = logging.getLogger("pinnc.windows")


class March:
    """It goes on from the end of its `trail`. The windows between two stops lie in the stretch `since` to `stop`."""

    def __init__(self, course: Course, accuracy: Accuracy, newton: Newton, trail: Trail) -> None:
        self.course, self.accuracy, self.trail = course, accuracy, trail
        self.patching = Patching(course, accuracy, newton, sum(course.windows.stops[:2]) / 2)
        self.trials = Trials(course, newton, self._computed)
        self.width, self.longest = policy.FIRST_WINDOW * course.span, math.inf
        self.since = self.stop = course.first
        self.allowance = Allowance(course, accuracy)
        self._failures = 0  # of training, in the last windows
        self.samples: dict[tuple, tuple[Slab, Trial]] = {}  # the first window of each set of equations, and a few more
        self.last: Trial | None = None

    def run(self, tell: Callable[[], None]) -> None:
        course, patching, allowance, before = self.course, self.patching, self.allowance, None
        for self.since, self.stop in itertools.pairwise(course.windows.stops):
            if (self.stop - self.trail.time) * course.sense <= 0:
                continue
            allowance.time, allowance.since = self.trail.time, self.since
            regions, start = patching.enter((self.since + self.stop) / 2), self._start(before)
            while self.trail.time != self.stop:
                self.last = trial = self._accepted(start, before)
                part = int(policy.ISOLATIONS * abs(trial.window.end - course.first) / course.span)
                self.samples.setdefault((regions, part), (patching.slab, trial))
                self.trail.add(trial.window, patching.slab, trial.sizes)
                allowance.time, allowance.peaks = self.trail.time, np.maximum(allowance.peaks, trial.sizes)
                slab = patching.slab
                if trial.in_space and trial.window.end != course.last:
                    patching.merge(trial.window.jets[0, -1:], trial.sizes, trial.in_space, allowance.error(self.width))
                start = patching.carried(slab, trial.window.final)
                tell()
                self._require_progress()
            before = patching.slab, start

    def _require_progress(self) -> None:
        """A switch that chatters shows in short windows of which every other trial fails. Brief bursts rarely do."""
        (count, share), ends = policy.CRAWL, self.trail.ends
        if len(ends) % count == 0:
            failures, self._failures = self._failures, 0
            if failures > count / 3 and abs(ends[-1] - ends[-count]) < share * self.course.span:
                raise Stalled

    def _start(self, before: tuple[Slab, np.ndarray] | None) -> np.ndarray:
        """The weights just after the last stop, on patches that are fine enough for them."""
        course, patching, time = self.course, self.patching, self.trail.time
        if before and time not in course.conditions:
            return patching.carried(*before)
        for _ in range(policy.MOST_TRIALS):
            slab = patching.slab
            if before:
                values = slab.values(patching.carried(*before))
            elif self.trail.earlier:
                values = continued(course, slab, self.trail.earlier, time)
            else:
                values = guessed(course, slab, self.trail.blank)
            values = conditioned(course, slab, time, values) if time in course.conditions else values
            # Each march rounds its start differently, so that none rests on an unstable equilibrium by luck.
            values = values * (1 + self.accuracy.rounding * np.cos(np.arange(values.shape[1]))[:, None])
            if (start := patching.fitted(values, self.allowance.error(self.width))) is not None:
                return start
        raise Stalled

    def _end(self) -> float:
        """The rest of the stretch is divided evenly. Equal windows would make equal errors, which no gap shows."""
        time, ends, sense = self.trail.time, self.accuracy.earlier, self.course.sense
        index, left = bisect.bisect(ends, sense * time, key=lambda end: sense * end), abs(self.stop - time)
        width = min(self.width, self.longest, self.course.windows.widest * self.course.span)
        if width < policy.SHORTEST * abs(time) + TINY**0.5:
            raise Stalled
        count, earlier = max(math.ceil(left / width - 0.1), 1), abs(ends[index] - ends[index - 1])
        if policy.UNLIKE < left / count / earlier < 1 / policy.UNLIKE:
            count = math.ceil(left / (policy.UNLIKE * earlier))
        return self.stop if count == 1 else time + (self.stop - time) / count

    def _computed(self, window: Window, at_nodes: bool) -> Computed:
        """Data that switch at a stop are read on this side of it."""
        jets = window.jets if at_nodes else window.jets_at(*window.nodes.at_tests)
        times = window.time + window.width * (window.nodes.nodes if at_nodes else window.nodes.tests)
        low, high = sorted((self.since, self.stop))
        times = np.clip(times, low + policy.BESIDE * abs(low), high - policy.BESIDE * abs(high) - TINY)
        return self.patching.slab.computed(times, jets, lambda *read: self.trail.recalled(window, *read))

    def _require_start(self, start: np.ndarray, trial: Trial, allowed: float) -> None:
        """A start that was given where none is needed must be the one that the equations have."""
        course, slab = self.course, self.patching.slab
        if trial.window.time == course.first and course.overstated.any():
            misses = np.sqrt(slab.values(start[:1] - trial.window.start[:1])[0] ** 2 @ slab.points.weight)
            if (misses > policy.AGREEMENT * allowed * trial.sizes)[course.overstated].any():
                raise NotCausal

    def _accepted(self, start: np.ndarray, before: tuple[Slab, np.ndarray] | None) -> Trial:
        """Shortens the window and splits its patches, until both of its errors are allowed."""
        time, nodes, patching, allowance = self.trail.time, self.accuracy.nodes, self.patching, self.allowance
        window, defects, fresh = Window.resting(nodes, time, self._end(), start), list[float](), time == self.since
        for attempt in range(policy.MOST_TRIALS):
            slab, width, self.trail.recalled_span = patching.slab, abs(window.width), 0
            if (trial := self.trials(slab, window, allowance.floors(self.width), allowance.error(width))) is None:
                log.debug("window at %.6g of %.2g: training failed", time, width)
                self.width, self._failures = width * policy.AFTER_FAILURE, self._failures + 1
                window = Window.resting(nodes, time, self._end(), window.start)
                continue
            window, self.longest, (most, unit) = trial.window, trial.longest, allowance.limits(trial)
            in_time, in_space = trial.in_time / most, trial.defect / unit
            too_long = width > policy.OVERSHOOT * self.longest
            residuals = trial.in_space and trial.in_space._replace(norms=trial.in_space.norms / unit)
            log.debug("window at %.6g of %.2g, %d patches: %.2g, %.2g", time, width, slab.shape[0], in_time, in_space)
            if not too_long:
                allowance.foresee(slab, trial)
            factor = np.clip((policy.AIMED_ERROR / (in_time + TINY)) ** (1 / (nodes.count + 1)), *policy.RESIZING)
            if self.trail.recalled_span > policy.MOST_RECALLED:
                too_long, factor = True, min(factor, 0.5)
            if too_long or in_time > max(1.0, in_space):
                # A singular start gains little from each cut, so the cuts deepen.
                self.width = width * min(float(factor), 0.8) / (1 + fresh * attempt / 2)
                window, defects = window.shortened(self._end()), []
            elif residuals and in_space > 1:
                defects.append(in_space)
                if in_space > policy.FALL * min(defects[: -policy.STALLED_RUNGS], default=math.inf):
                    break
                patching.split(window.jets[0, -1:], trial.sizes, residuals)
                allowance.noise = 2 * trial.defect * (not fresh)
                start = self._start(before) if fresh else patching.carried(slab, window.start)
                window = replace(window, start=start, rises=patching.carried(slab, window.rises))
            elif (end := passed_over(self.course, slab, window)) and abs(end - time) > policy.SHORTEST * abs(time):
                window = window.shortened(end)
            else:
                self._require_start(start, trial, allowance.error(width))
                self.width = max(width * float(factor), self.width * (window.end == self.stop and factor > 1))
                return trial._replace(in_space=residuals)
        raise Stalled
