"""Keeps a solve safe while it runs: the history, checkpoints, and where it starts from."""

import contextlib
import logging
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from pinnc.diagnostics import PinncError, error
from pinnc.model.experiments import statement_in
from pinnc.model.problem import ScalarProblem
from pinnc.networks.approximation import Approximation
from pinnc.networks.experiments import MARK
from pinnc.results.definitions import Definitions
from pinnc.results.folder import Folder
from pinnc.results.interruptions import Interrupted
from pinnc.results.opening import kind_of, open_run, restored
from pinnc.results.placement import Placement
from pinnc.results.reach import continued, reach_of
from pinnc.results.saving import Saver
from pinnc.results.series import Series
from pinnc.results.sizes import restretched, unless_collapsed
from pinnc.results.snapshot import CHECKPOINT, RESULT, Snapshot
from pinnc.results.solution import Solution
from pinnc.results.statement import Statement
from pinnc.results.tails import along_lines
from pinnc.runtime.timekeeper import TimedOut, Timekeeper
from pinnc.spec import Plan, Settings
from pinnc.verdict import Progress, Verdict

CHECKPOINT_SECONDS = 3.0

log = logging.getLogger("pinnc")


@dataclass
class Recording:
    """Takes the trainer's reports and checkpoints. Steps and seconds go on from those of an `earlier` solve."""

    statement: Statement
    definitions: Definitions
    problem: ScalarProblem
    plan: Plan
    folder: Folder | None
    earlier: Solution | None
    listener: Callable[[Progress], None] | None
    keeper: Timekeeper = field(default_factory=Timekeeper)

    def __post_init__(self) -> None:
        self._saver = Saver(self.folder, self.statement, bool(self.earlier)) if self.folder else None
        self._history = list(self.earlier.history if self.earlier else ())
        self._before = self._history[-1] if self._history else Progress(0, 0.0, "", {})
        self._warned, self._saved = False, -math.inf
        self._latest: tuple[Approximation, Progress] | None = None

    def report(self, progress: Progress) -> None:
        progress = replace(progress, step=self._before.step + progress.step)
        self._history.append(replace(progress, seconds=self._before.seconds + progress.seconds))
        if self.listener:
            self.listener(progress)

    def keep(self, approximation: Approximation, progress: Progress) -> None:
        """Takes the best solution so far, and now and then saves it."""
        self._latest = approximation, progress
        if self.keeper.seconds > self._saved + CHECKPOINT_SECONDS:
            self.checkpoint(approximation, progress)
            self._saved = self.keeper.seconds

    def cut_short(self, blank: Callable[[], Approximation]) -> tuple[Approximation, Verdict]:
        """What a solve had reached when it was abandoned. With no verdict of its own, it has not converged."""
        fault = self.keeper.timed_out().diagnostics[0]
        message, seconds, reports = fault.message, self.keeper.seconds, self.problem.reports
        hint = "continue it with `--resume`" + ", or give it more `--time`" * (not self.keeper.signalled)
        if not self._latest and self.earlier:
            ended = replace(self.earlier.verdict, converged=False, message=message, hint=hint, steps=0, seconds=seconds)
            return self.earlier.approximation, replace(ended, switches={})  # which `finish` would place again
        if not self._latest:
            message, hint = f"{message}; nothing was trained yet", fault.hint
        approximation, progress = self._latest or (blank(), Progress(0, seconds, "", {}))
        estimate = math.inf if progress.estimate is None else progress.estimate
        verdict = Verdict(False, estimate, {}, message, hint, progress.step, seconds)
        if self.statement.has_experiments:
            return approximation, verdict
        guesses = {one.symbol.name: one.guess for one in self.problem.unknowns if one.role == "unknown"}
        numbers = approximation.numbers
        if spectrum := self.problem.spectrum:
            guesses = {entry.name: math.nan for entry in spectrum.entries}
            numbers = {name.partition(MARK)[0]: value for name, value in numbers.items()}
        unknowns = {name: numbers.get(name, guess) for name, guess in guesses.items()}
        return approximation, replace(verdict, unknowns=unknowns, reports=dict.fromkeys(reports, math.nan))

    def checkpoint(self, approximation: Approximation, progress: Progress) -> None:
        """A failure does not stop the training: the disk may have room again by the end."""
        if not self._saver:
            return
        estimate = math.inf if progress.estimate is None else progress.estimate
        steps, message = self._before.step + progress.step, "the solve has not ended"
        verdict = Verdict(False, estimate, {}, message, "continue it with `--resume`", steps, progress.seconds)
        history, reach = (
            tuple(self._history),
            None if self.statement.is_series else reach_of(self.problem, approximation),
        )
        state = Snapshot(self.statement, self.definitions, self.plan, approximation, verdict, history, reach=reach)
        try:
            self._saver.checkpoint(state)
        except PinncError as fault:
            if not self._warned:
                log.warning("warning: no checkpoint was saved: %s", fault.diagnostics[0].message)
            self._warned = True

    def finish(self, approximation: Approximation, verdict: Verdict, interrupted: bool) -> Solution:
        """Saves the solution. That of an interrupted solve is only a checkpoint, and replaces no earlier result."""
        verdict = replace(verdict, steps=self._before.step + verdict.steps)
        if not self.statement.is_series:
            verdict = placed(self.problem, approximation, verdict, self.plan.settings.tol)
        # As in a run that is opened, equations and observations are in terms of whole functions.
        problem = self.definitions.as_trained(self.problem.unsplit or self.problem)
        solution = kind_of(self.statement)(
            self.statement, self.definitions, problem, self.plan, approximation, verdict, tuple(self._history)
        )
        if self.folder and self._saver:
            state = solution.snapshot(probed=False)
            with contextlib.suppress(TimedOut):
                state = self.keeper.run(solution.snapshot)
            (self._saver.checkpoint if interrupted else self._saver.result)(state)
            if interrupted and self.folder.has(RESULT):
                log.warning("%s keeps its earlier result until a solve there ends by itself", self.folder.path)
            if not interrupted:
                self._illustrate(solution, self.folder)
        if interrupted:
            raise Interrupted(solution)
        return solution

    def _illustrate(self, solution: Solution, folder: Folder) -> None:
        try:
            self.keeper.run(lambda: solution.illustrate(folder))
        except TimedOut:
            log.warning("no time was left for all the pictures; `pinnc plot` draws them")


def placed(problem: ScalarProblem, approximation: Approximation, verdict: Verdict, tol: float) -> Verdict:
    """The verdict in the user's coordinates, where a size varies."""
    verdict = unless_collapsed(verdict, placement := Placement.of(problem, approximation))
    if not placement:
        return verdict
    verdict = along_lines(verdict, problem, approximation, tol)
    moved = ((name, placement.user(np.c_[list(times)])) for name, times in verdict.switches.items() if times)
    return replace(verdict, switches={**verdict.switches, **{name: tuple(at[:, 0].tolist()) for name, at in moved}})


def resumed(folder: Folder, statement: Statement, problem: ScalarProblem, settings: Settings) -> Solution | None:
    """The folder's latest state, unless nothing was trained. Only solver settings and comments may differ."""
    earlier = restored(folder, CHECKPOINT, RESULT)
    flags = " ".join(f"--set {name}={value}" for name, value in earlier.statement.overrides.items())
    sameness = {
        "its statements differ": earlier.statement.mathematics == statement.mathematics,
        f"the run had {flags or 'no --set'}": dict(earlier.problem.parameters) == dict(problem.parameters)
        and (not statement_in(statement.program) or earlier.statement.overrides == statement.overrides),
        "its data files differ": earlier.statement.data == statement.data,
        "its formulation differs": earlier.plan.settings.formulation.name == settings.formulation.name,
    }
    if cause := next((cause for cause, same in sameness.items() if not same), None):
        hint = "to start a changed problem from this solution, use `--from` in place of `--resume`"
        raise folder.fault(f"cannot resume, because the problem has changed: {cause}", hint)
    return None if _is_blank(earlier.approximation) and not earlier.history else earlier


def _is_blank(approximation: Approximation) -> bool:
    return not any(one.patches or one.weights[one.layout.last].any() for one in approximation.functions.values())


def opened(start: Solution | str | os.PathLike[str]) -> Solution:
    return start if isinstance(start, Solution) else open_run(start)


def experiment_of(earlier: Solution, label: str) -> Solution | None:
    """Its experiment with this label, if that was solved. A solution with none serves for any."""
    if not isinstance(earlier, Series):
        return earlier
    index = earlier.labels.find(label)
    return earlier.member(index) if index is not None and earlier.parts[index] else None


def starting_point(earlier: Solution, problem: ScalarProblem) -> Approximation:
    """Another solution as a first guess. It must have the same coordinates, and some of the same functions."""
    place, hint = "--from", "start from a solution of a similar problem, or from none"
    if isinstance(earlier, Series):
        earlier = earlier.member(earlier.solved[0])
    if earlier.problem.coordinates != problem.coordinates:
        names = ", ".join(coordinate.name for coordinate in earlier.problem.coordinates)
        raise error(f"the earlier solution has other coordinates: {names}", place, hint)
    # A piece may start from the function that was whole, and a function and its potential from each other.
    known = {(one.name, one.applied.args): one.name for one in earlier.problem.functions}
    known |= {
        (f.whole, f.applied.args): f.name
        for f in earlier.problem.functions
        if f.whole in earlier.definitions.potentials
    }
    shared = {
        one.name: known[name, one.applied.args]
        for one in problem.functions
        for name in (one.whole, one.name)
        if (name, one.applied.args) in known
    }
    if not shared and earlier.definitions.pieces:
        raise error("the earlier solution is in several materials, and this problem is not", place, hint)
    if not shared:
        raise error("the earlier solution has none of this problem's functions", place, hint)
    functions = {name: earlier.approximation.functions[source] for name, source in shared.items()}
    charts = (one.chart.stretches for one in (earlier.problem, problem) if one.chart)
    stretched = {problem.coordinates.index(x) for stretches in charts for x in stretches}
    kept = replace(earlier.approximation, functions=functions)
    return continued(problem, restretched(kept, earlier.problem.domain, problem.domain, stretched))
