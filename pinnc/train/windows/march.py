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
        self.since = self.stop = self._foreseen_until = course.first
        self._peaks = self._least = self._foreseen = np.zeros(len(course.orders))
        self._failures = 0  # of training, in the last windows
        self._noise = 0.0  # the error in space that the start of a window holds
        self.samples: dict[tuple, tuple[Slab, Trial]] = {}  # the first window of each set of equations, and a few more
        self.last: Trial | None = None

    def run(self, tell: Callable[[], None]) -> None:
        course, patching, before = self.course, self.patching, None
        for self.since, self.stop in itertools.pairwise(course.windows.stops):
            if (self.stop - self.trail.time) * course.sense <= 0:
                continue
            regions, start = patching.enter((self.since + self.stop) / 2), self._start(before)
            while self.trail.time != self.stop:
                self.last = trial = self._accepted(start, before)
                part = int(policy.ISOLATIONS * abs(trial.window.end - course.first) / course.span)
                self.samples.setdefault((regions, part), (patching.slab, trial))
                self.trail.add(trial.window, patching.tiling, trial.sizes)
                self._peaks, slab = np.maximum(self._peaks, trial.sizes), patching.slab
                if trial.in_space and trial.window.end != course.last:
                    patching.merge(trial.window.jets[0, -1:], trial.sizes, trial.in_space, self._allowed(self.width))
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
            if (start := patching.fitted(values, self._allowed(self.width))) is not None:
                return start
        raise Stalled

    def _allowed(self, width: float) -> float:
        """Just after a stop a field may be singular, but those instants are brief, and diffusion forgets them."""
        elapsed, tolerance = abs(self.trail.time - self.since) + abs(width), self.accuracy.tolerance
        brevity = math.sqrt(policy.BRIEF * self.course.span / elapsed) if len(self.course.lengths) else 1.0
        return min(tolerance * max(brevity, 1.0), math.sqrt(tolerance)) * self.accuracy.loosening(self.trail.time)

    def _end(self) -> float:
        """The rest of the stretch is divided evenly. Equal windows would make equal errors, which no gap shows."""
        time, ends, sense = self.trail.time, self.accuracy.earlier, self.course.sense
        index, left = bisect.bisect(ends, sense * time, key=lambda end: sense * end), abs(self.stop - time)
        if (
            width := min(self.width, self.longest, self.course.windows.widest * self.course.span)
        ) < policy.SHORTEST * abs(time) + TINY**0.5:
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

    def _limits(self, trial: Trial, allowed: float) -> tuple[float, float]:
        """The errors that are allowed in time and in space."""
        self._noise = max(self._noise / 2, trial.defect)
        in_time = max(allowed * self.accuracy.in_time / self.accuracy.tolerance, policy.ABOVE_NOISE * self._noise)
        # What is left of a field that has faded may be only its earlier errors, which are not worth more patches.
        return in_time, allowed * max(1.0, policy.FADING * float(np.min(self._peaks / trial.sizes)))

    def _floors(self) -> np.ndarray:
        ahead = (self._foreseen_until - self.trail.time) * self.course.sense > 0
        brief, faded = policy.EXTINCT  # a function that dies out in a finite time would need ever shorter windows
        faded = faded if self.width < brief * abs(self.trail.time - self.since) else policy.FADED
        self._least = np.maximum(self._least, faded * self._peaks)
        return np.maximum(self._foreseen * ahead, self._least) + TINY

    def _foresee(self, trial: Trial) -> None:
        """What starts from rest has no size of its own yet. It gets the one that the first trial shows."""
        slab, window = self.patching.slab, trial.window
        waking = slab.sizes(slab.values(window.start[:1])) < policy.WAKING * trial.sizes
        if waking.any() and (self._foreseen_until - window.time) * self.course.sense <= 0:
            self._foreseen, self._foreseen_until = trial.sizes * waking, window.end

    def _require_start(self, start: np.ndarray, trial: Trial, allowed: float) -> None:
        """A start that was given where none is needed must be the one that the equations have."""
        course, slab = self.course, self.patching.slab
        if trial.window.time == course.first and course.overstated.any():
            misses = np.sqrt(slab.values(start[:1] - trial.window.start[:1])[0] ** 2 @ slab.points.weight)
            if (misses > policy.AGREEMENT * allowed * trial.sizes)[course.overstated].any():
                raise NotCausal

    def _accepted(self, start: np.ndarray, before: tuple[Slab, np.ndarray] | None) -> Trial:
        """Shortens the window and splits its patches, until both of its errors are allowed."""
        time, nodes, patching = self.trail.time, self.accuracy.nodes, self.patching
        window, defects, fresh = Window.resting(nodes, time, self._end(), start), list[float](), time == self.since
        for attempt in range(policy.MOST_TRIALS):
            slab, allowed, width = patching.slab, self._allowed(window.width), abs(window.width)
            self.trail.recalled_span = 0
            if (trial := self.trials(slab, window, self._floors(), allowed)) is None:
                log.debug("window at %.6g of %.2g: training failed", time, width)
                self.width, self._failures = width * policy.AFTER_FAILURE, self._failures + 1
                window = Window.resting(nodes, time, self._end(), window.start)
                continue
            window, self.longest, (most, unit) = trial.window, trial.longest, self._limits(trial, allowed)
            in_time, in_space, too_long = (
                trial.in_time / most,
                trial.defect / unit,
                width > policy.OVERSHOOT * self.longest,
            )
            residuals = trial.in_space and trial.in_space._replace(norms=trial.in_space.norms / unit)
            log.debug("window at %.6g of %.2g, %d patches: %.2g, %.2g", time, width, slab.shape[0], in_time, in_space)
            if not too_long:
                self._foresee(trial)
            stretch = np.clip((policy.AIMED_ERROR / (in_time + TINY)) ** (1 / (nodes.count + 1)), *policy.STRETCHES)
            if self.trail.recalled_span > policy.MOST_RECALLED:
                too_long, stretch = True, min(stretch, 0.5)
            if too_long or in_time > max(1.0, in_space):
                # A singular start gains little from each cut, so the cuts deepen.
                self.width = width * min(float(stretch), 0.8) / (1 + fresh * attempt / 2)
                window, defects = window.shortened(self._end()), []
            elif residuals and in_space > 1:
                defects.append(in_space)
                if in_space > policy.FALL * min(defects[: -policy.STALLED_RUNGS], default=math.inf):
                    break
                patching.split(window.jets[0, -1:], trial.sizes, residuals)
                self._noise = 2 * trial.defect * (not fresh)
                start = self._start(before) if fresh else patching.carried(slab, window.start)
                window = replace(window, start=start, rises=patching.carried(slab, window.rises))
            elif (end := passed_over(self.course, slab, window)) and abs(end - time) > policy.SHORTEST * abs(time):
                window = window.shortened(end)
            else:
                self._require_start(start, trial, allowed)
                self.width = max(width * float(stretch), self.width * (window.end == self.stop and stretch > 1))
                return trial._replace(in_space=residuals)
        raise Stalled
