"""The strategy for a causal problem: march through time again and again, ever more finely, until the gaps are small."""

import logging
from dataclasses import replace

import numpy as np

from pinnc import policy
from pinnc.collocation.instants import Group
from pinnc.collocation.slabs import TINY, NotCausal
from pinnc.collocation.task import Task
from pinnc.diagnose.blowup import blow_up
from pinnc.diagnose.outcome import Outcome
from pinnc.estimate.assessment import QUADRATURE, Assessment
from pinnc.estimate.findings import Finding
from pinnc.estimate.window_ladder import WindowLadder
from pinnc.geometry.elimination import TooIntricate
from pinnc.linear.cholesky import Indefinite
from pinnc.networks.approximation import Approximation
from pinnc.runtime.monitor import Monitor, OutOfTime
from pinnc.spec import Plan, System, Tiles, Windows
from pinnc.train.newton import Newton, TooLarge
from pinnc.train.patches import BROKE_DOWN, NULL_MODE, blank_functions
from pinnc.train.windows.accuracies import accuracy_after, degree_of, first_degree
from pinnc.train.windows.course import Accuracy, Course, Stalled
from pinnc.train.windows.isolation import is_isolated
from pinnc.train.windows.march import March
from pinnc.train.windows.trail import Trail

TELLING = {False: 500, True: 15}  # steps between two reports at first, by whether there are patches
STEPPED_OVER = 1e-3  # a share of the past that the nodes of an inner integral may step over in every pass
MOST_DOUBLINGS = 4  # of the nodes of an inner integral
RESUME = "continue with `--resume`, or give it more `--time`"
UNDECIDED = Finding("undecided", "the conditions at an instant do not decide the solution after it", "check them")
OPEN = replace(NULL_MODE, hint="look for a wall without its condition, or one that lacks it for a part of the time")
ALIASED = replace(
    QUADRATURE,
    message="an integral over the past steps over a brief event in it",
    hint="state the integral as a field with an ODE",
)

log = logging.getLogger("pinnc.windows")


class WindowStrategy:
    def __init__(
        self,
        system: System,
        plan: Plan,
        tiles: Tiles,
        windows: Windows,
        resumed: Approximation | None,
        monitor: Monitor,
    ) -> None:
        self.course, self.monitor, self.tol = Course(system, plan, tiles, windows), monitor, plan.settings.tol
        self.resumed = resumed if resumed and resumed.window_tolerance else None
        rng, self.rungs = np.random.default_rng(plan.settings.seed), policy.WINDOWS[self.course.axes]
        self.blank = Approximation(blank_functions(plan, rng), self.course.numbers)
        task = Task(system, plan.settings, plan.stages[-1], rng, {})
        self.ladder = WindowLadder(task, self.course.first, self.course.last)
        self.march: March | None = None
        self.assessment: Assessment | None = None
        self.done, self._due = False, 0

    def run(self) -> Outcome:
        finding, cut_short = None, False
        try:
            finding = self._climb()
        except OutOfTime:
            cut_short = True
        except TooLarge as fault:
            finding, cut_short = fault.finding, True
        except NotCausal:
            finding = UNDECIDED
        except (Indefinite, TooIntricate, np.linalg.LinAlgError):
            finding = BROKE_DOWN
        hopeless = bool(finding and finding.cause == "blow-up")
        finding = finding or (None if self.done else self._shortfall(cut_short))
        sensitive = bool(finding and finding.cause == "sensitive")
        at_limit = bool(self.assessment and not self.course.axes)  # of doubles, since nothing else stops such passes
        kept = self._kept(latest=hopeless)
        return Outcome(
            self.ladder.task.sized_for(kept),
            kept,
            None if hopeless else self.assessment,
            self.done,
            hopeless,
            lambda: finding,
            unseen=self.course.plan.unseen,
            exhausted=cut_short,
            final=hopeless or finding is OPEN or sensitive or at_limit or self.course.windows.jumps,
        )

    def _kept(self, latest: bool = False) -> Approximation:
        """The last whole solution, or else as much as there is."""
        march, passes = self.march, self.ladder.passes
        if self.resumed:
            return self.resumed
        if march and len(march.trail.ends) > 1 and (latest or not passes):
            return march.trail.approximation(march.accuracy.tolerance)
        return passes[-1].approximation if passes else self.blank

    def _climb(self) -> Finding | None:
        ladder, rungs, degree, stalls = self.ladder, self.rungs, first_degree(self.course), 0
        tolerance = float(np.clip(rungs.first * self.tol, rungs.least / rungs.fall**3, policy.LOOSEST))
        while True:
            # A fine solution that is resumed comes second, so that it needs only one that is finer still.
            if self.resumed and (ladder.passes or self.resumed.window_tolerance > tolerance / 3):
                tolerance, degree = self.resumed.window_tolerance, degree_of(self.course, self.resumed, degree)
            try:
                march = self._marched(accuracy_after(self.course, ladder.passes, tolerance, degree))
            except Stalled:
                # With no space a second try is cheap, and shows whether a loose march had only strayed.
                if self.course.axes or (stalls := stalls + 1) > 1:
                    return None if self.assessment else self._stalled()
                tolerance, self.resumed = max(tolerance * rungs.fall, rungs.least), None
                continue
            ladder.add(march.trail.approximation(tolerance), march.trail.ends)
            if len(ladder.passes) == 1 and self._aliases():
                return ALIASED
            self.assessment = assessment = ladder.assessed()
            log.debug("pass at %.1e, degree %d: gap %.1e", tolerance, degree, ladder.passes[-1].gap)
            if assessment and assessment.confirmed:
                self.monitor.estimate = assessment.estimate
                self._tell()
                if assessment.estimate < self.tol:
                    self.done = is_isolated(march)
                    self.assessment = replace(assessment, isolated=self.done)
                    return None if self.done else OPEN
            if len(ladder.passes) == 2 and ladder.passes[-1].change > self.tol and not is_isolated(march):
                return OPEN
            if ladder.has_stalled or tolerance < 1.5 * rungs.least or not self._refines_integrals():
                return None
            needed = self.tol / (2 * ladder.expected + TINY) if ladder.passes[-1].change < policy.ROUGH else 0.0
            fall = float(np.clip(needed, rungs.steepest, rungs.fall)) if len(ladder.passes) > 1 else rungs.fall
            if self.course.axes and ladder.passes[-1].gap < self.tol / 2:
                fall = policy.CONFIRMING
            tolerance = max(tolerance * fall, rungs.least)
            if degrees := policy.DEGREES.get(self.course.axes):
                # Networks that can grow no wider must still differ, or their error would not show.
                degree = min(degree + degrees.step, degrees.most) if degree < degrees.most else degrees.most - 1

    def _aliases(self) -> bool:
        """Whether an integral over the past may step over a window, as that is brief beside the time before it."""
        course = self.course
        if not (course.recalls and any(count > 1 for count in Group(course.system, list(course.terms.values())).nodes)):
            return False
        ends = np.abs(np.array(self.ladder.passes[-1].ends) - course.first)
        return bool((np.diff(ends) < STEPPED_OVER * ends[1:]).any())

    def _refines_integrals(self) -> bool:
        """Each march doubles the nodes of an integral over the past, so that the gaps show its error too."""
        course = self.course
        if not (course.system.finer and course.recalls):
            return True
        self.course = Course(course.system.finer(), course.plan, course.tiles, course.windows)
        return len(self.ladder.passes) <= MOST_DOUBLINGS

    def _marched(self, accuracy: Accuracy) -> March:
        in_space = self.course.frequencies(accuracy.degree, accuracy.tolerance)
        trail = Trail(self.course, self.blank, accuracy.nodes, in_space)
        march = March(self.course, accuracy, Newton(self.monitor, (0.0, 0.0)), trail)
        if self.resumed and self.resumed.window_tolerance == accuracy.tolerance:
            trail.resume(self.resumed)
            self.resumed = None
        self.march = march
        march.run(self._tell)
        return march

    def _tell(self) -> None:
        march, monitor = self.march, self.monitor
        assert march and march.last
        if monitor.steps >= self._due or march.trail.time == self.course.last:
            shown = march.trail.approximation(march.accuracy.tolerance)
            self._due = monitor.steps + max(TELLING[self.course.axes > 0], monitor.steps // 20)
            stage = f"pass {len(self.ladder.passes) + 1}, {self._clock(march.trail.time)}"
            monitor.tell(stage, {"between the nodes in time": march.last.in_time**2}, shown, self._kept())

    def _clock(self, time: float) -> str:
        return f"{self.course.system.labels[self.course.system.domain.space]} = {time:.4g}"

    def _stalled(self) -> Finding:
        assert self.march
        trail, course = self.march.trail, self.course
        if trail.magnitudes and (found := blow_up(course.system, trail.ends, trail.magnitudes, course.last)):
            return found
        message = f"training failed: no window of time could go on from {self._clock(trail.time)}"
        return Finding("stalled", message, "look there for a shock, a switch that chatters, or a value out of range")

    def _shortfall(self, cut_short: bool) -> Finding | None:
        """How far the answer goes, if that is not to the end."""
        if not self.ladder.passes:
            where = f" at {self._clock(self.march.trail.time)}" if self.march else ""
            return Finding("cut short", f"the time ran out{where}, before the error could be estimated", RESUME)
        if (until := self.ladder.holds_until()) is None:
            if self.assessment or not (cut_short and self.march):
                return None
            where = f"at {self._clock(self.march.trail.time)} in pass {len(self.ladder.passes) + 1}"
            hint = "give it more `--time`; `--resume` keeps the last whole pass"
            return Finding("cut short", f"the time ran out {where}, before the error could be estimated", hint)
        message = (
            f"the answer holds only up to {self._clock(until)}: errors grow with time, as in chaos or an instability"
        )
        hint = "give it more `--time`" if cut_short else "double precision cannot give more"
        return Finding("sensitive", message, f"{hint}; or end the time sooner")
