"""The joint fit: descend on rough patches, judge every experiment by its own ladder, and refine those that need it."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinnc import policy
from pinnc.collocation.task import Task
from pinnc.diagnose.outcome import Outcome
from pinnc.estimate.assessment import FurtherError
from pinnc.estimate.findings import Finding, attempted
from pinnc.estimate.gaps import Gap
from pinnc.networks.approximation import Approximation
from pinnc.runtime.monitor import Monitor, OutOfTime
from pinnc.spec import Experiments
from pinnc.train.conclusion import conclude, exact_errors
from pinnc.train.experiments.descent import Iterate, Unknowns, descended
from pinnc.train.experiments.errors import Spread, spread
from pinnc.train.experiments.experiment import Experiment, Job, Judged, Response
from pinnc.train.newton import TooLarge
from pinnc.train.patches import NULL_MODE
from pinnc.train.uncertainty import with_deviations
from pinnc.verdict import Verdict

CARRIED = Finding(
    "unknowns",
    "the solution is so sensitive to the unknowns that their error limits it",
    "raise `tol`, or measure more",
)
OPEN = replace(NULL_MODE, hint="state all of an experiment's conditions; an `unknown` of its own may stand for a value")


@dataclass(frozen=True, eq=False)
class Errors:
    """The numerical error of each unknown, and each experiment's part in the largest that it causes."""

    unknowns: np.ndarray
    parts: np.ndarray
    undetermined: np.ndarray
    to_rougher: np.ndarray  # the step to the best fit on the rungs below


def _errors(here: Iterate, judged: Sequence[Judged]) -> Errors:
    """How far the best fit moves if model and slopes are those of the rung below, with no error cancelling another."""
    factor, shared = here.factor(), np.arange(here.values.shape[1]) >= here.unknowns.own
    doubts = [one.doubt + own.left * np.abs(own.model) for one, own in zip(judged, here.responses, strict=True)]
    alone, moved = factor.bounds([one.jacobian for one in here.responses], doubts)
    slopes = [
        replace(own, jacobian=own.jacobian + one.slope_gap) for own, one in zip(here.responses, judged, strict=True)
    ]
    both = [replace(own, residual=own.residual + one.gap) for own, one in zip(slopes, judged, strict=True)]
    rougher = replace(here, responses=slopes).triangles
    tilted = np.abs(here.step(triangles=rougher) - here.newton)
    errors = moved + tilted + np.abs(here.newton) / (1 - policy.CONTRACTION)
    # What only the networks' error lets the data feel, another rung feels differently.
    unsettled = np.abs(np.log(here.factor(rougher).deviations / factor.deviations)) > math.log(policy.SETTLED)
    undetermined = (unsettled | ~(factor.deviations * here.felt < policy.COLLINEAR)) & (here.unknowns.least == 0)
    parts = (alone * np.where(shared, len(judged), 1) + tilted) / here.sizes
    to_rougher = here.step(triangles=replace(here, responses=both).triangles) - here.newton
    return Errors(np.where(undetermined, np.inf, errors), parts.max(axis=1), undetermined, to_rougher)


class JointFit:
    """`tell` takes the name of a stage, the losses and every experiment's solution."""

    def __init__(
        self,
        jobs: Sequence[Job],
        sheet: Experiments,
        monitor: Monitor,
        tell: Callable[[str, Mapping[str, float], Sequence[Approximation | None]], None],
    ) -> None:
        systems = [job.system for job in jobs]
        names = [one.name for one in systems[0].numbers if one.role == "unknown"]
        weights = [one.name for one in systems[0].numbers if one.role == "weight" and one.name not in jobs[0].ties.tied]
        self.declared, self.names = names, [*sorted(names, key=sheet.shared.__contains__), *weights]
        self.sheet, self.monitor, self.tell, self.tol = sheet, monitor, tell, jobs[0].plan.settings.tol
        self.aim = self.tol  # to which the experiments are judged at first
        self.quiet = replace(monitor, report=lambda _: None, checkpoint=lambda *_: None, errors=lambda _: {})
        self.experiments = [Experiment(job, self.names, self.quiet) for job in jobs]
        numbers = [
            [next(one for one in system.numbers if one.name == name) for name in self.names] for system in systems
        ]
        first, lower, upper = np.transpose([[(n.value, n.lower, n.upper) for n in own] for own in numbers], (2, 0, 1))
        self.values, own = np.array([one.first_guess for one in self.experiments]), len(set(names) - sheet.shared)
        first[:, own:], self.values[:, own:] = first[0, own:], self.values[0, own:]
        lower[:, own:], upper[:, own:] = lower[:, own:].max(axis=0), upper[:, own:].min(axis=0)
        least = np.array([one.least_size for one in numbers[0]])
        self.unknowns, self.values = (
            Unknowns(own, first, lower, upper, least, 0 * least),
            np.clip(self.values, lower, upper),
        )
        self.here: Iterate | None = None
        self.judged: dict[int, Judged] = {}
        self.errors: Errors | None = None
        self.carried: list[dict[str, float]] = []  # the errors that those of the unknowns cause in each experiment
        self.failed: tuple[int, Outcome] | None = None
        self.finding: Finding | None = None

    def run(self) -> list[tuple[Approximation, Verdict]]:
        try:
            if here := self._started():
                self._fitted(here)
        except OutOfTime:
            pass
        except TooLarge as fault:
            self.finding = fault.finding
        return list(map(self._concluded, range(len(self.experiments))))

    def _fitted(self, here: Iterate) -> None:
        self._refined(self._descended(here))

    def _reached(self, here: Iterate, stage: str = "fitting") -> None:
        self.here, self.values, self.errors = here, here.values, None
        self.monitor.steps += 1
        losses = {"data": float(here.costs.sum()), "equations": max(one.bound for one in here.responses) ** 2}
        self.tell(stage, losses, list(map(self._solution, range(len(self.experiments)))))

    def _solution(self, index: int) -> Approximation:
        strategy = self.experiments[index].strategy
        return strategy.shown(self.here.responses[index].level) if self.here else strategy.blank

    def _started(self) -> Iterate | None:
        responses = []
        for index, (experiment, values) in enumerate(zip(self.experiments, self.values, strict=True)):
            if not (found := experiment.begun(values) or self._judged(index, None, self.tol)):
                return None
            responses.append(found)
        self.judged.clear()
        self._reached(here := Iterate(self.unknowns, self.values, responses))
        return here

    def _descended(self, first: Iterate) -> Iterate:
        """A fit that stays poor may be a whole period off. It is tried again, through ever more of the time."""
        goal = max(policy.FIT_ACCURACY * self.tol, min(max(one.bound for one in first.responses), policy.LINEAR))
        best = descended(self.experiments, first, goal, policy.FIRST_FIT_DAMPING, self._reached)
        variation = sum(one.variation for one in self.experiments)
        if not (self.experiments[0].system.domain.time and best.costs.sum() > policy.ROUGH**2 * variation):
            return best
        here = first
        for share in policy.HORIZONS:
            pairs = zip(self.experiments, here.responses, strict=True)
            here = replace(here, responses=[experiment.up_to(share, one) or one for experiment, one in pairs])
            aim = goal if share == 1 else policy.LINEAR
            here = descended(self.experiments, here, aim, policy.FIRST_FIT_DAMPING, lambda _: None)
        self._reached(best := min(best, here, key=lambda one: one.costs.sum()))
        return best

    def _judged(self, index: int, response: Response | None, tol: float) -> Response | None:
        """From the rung below the last judge, if there was one, so that judging again does not only grow."""
        experiment, before = self.experiments[index], self.judged.get(index)
        level = response.level if response else None
        if level and before and before.strategy.below and not self._has_moved(index):
            level = before.strategy.below
        elif level:
            level = experiment.strategy.coarsened(level)
        found, judged = experiment.judged(level, self.values[index], tol)
        assessment = judged.outcome.assessment
        if found and assessment and assessment.confirmed and assessment.isolated and not judged.outcome.hopeless:
            self.judged[index] = judged
            return found
        if before and not self._has_moved(index):  # the earlier judgement stands
            return response
        self.failed = index, judged.outcome
        return None

    def _has_moved(self, index: int) -> bool:
        """Whether the unknowns are no longer near those at which an experiment was judged."""
        assert self.here
        moves = np.abs(self.values[index] - self.judged[index].unknowns)
        return bool(
            (moves > policy.STILL_JUDGED * np.maximum(self.here.sizes, policy.ROUGH * self.here.typical)[index]).any()
        )

    def _refined(self, here: Iterate) -> None:
        count, best, idle = len(self.experiments), math.inf, 0
        tols, marked = np.full(count, self.aim), np.full(count, True)
        for _ in range(policy.MOST_FIT_ROUNDS):
            responses, self.errors = list(here.responses), None
            for index in np.flatnonzero(marked).tolist():
                if not (found := self._judged(index, responses[index], tols[index])):
                    return
                responses[index] = found
            self._reached(here := Iterate(self.unknowns, here.values, responses), "judging")
            here = descended(
                self.experiments, here, policy.FIT_ACCURACY * self.tol, policy.LATER_FIT_DAMPING, self._reached
            )
            if (marked := np.array(list(map(self._has_moved, range(count))))).any():
                continue
            self.errors = errors = _errors(here, [self.judged[index] for index in range(count)])
            self.carried = [self._carried(index, errors.unknowns[index]) for index in range(count)]
            gaps = [self._gaps(index) for index in range(count)]
            own = np.array([max(gap.relative for gap in one.values()) for one in gaps])
            worst = max([own.max(), *(gap.relative for i in range(count) for gap in self._unknown_gaps(i).values())])
            self.monitor.estimate = worst
            best, idle = min(best, worst), 0 if worst < policy.CONTRACTION * best else idle + 1
            if worst < self.tol or idle > 1 or not self.tol:
                return
            marked = (errors.parts >= policy.MARKED * min(errors.parts.max(), self.tol)) | (own >= self.tol)
            reached = [self.judged[index].outcome.rank[1] for index in range(count)]
            fall = np.clip(self.tol / worst / policy.JUDGING, policy.LEAST_FALL, policy.SMOOTH_FALL)
            tols = np.where(marked, np.maximum(fall * np.minimum(tols, reached), policy.ERROR_AT_ROUNDING), tols)

    def _carried(self, index: int, errors: np.ndarray) -> dict[str, float]:
        """For the signs under which the errors move the data most, so that they hardly cancel."""
        assert self.here
        experiment, response = self.experiments[index], self.here.responses[index]
        if not np.isfinite(errors).all():
            return {}
        signs = np.copysign(1.0, np.linalg.svd(self.here.triangles[index, :, :-1] * errors)[2][0])
        solution, level = self._solution(index), response.level
        shifted = experiment.on(level, response.predicted(signs * errors)).ordered(experiment.system.numbers)
        gaps = self.judged[index].strategy.ladder.norms(solution, level.rows).gaps(shifted, solution)
        return {name: gap.error + response.left * gap.size for name, gap in gaps.items()}

    def _gaps(self, index: int) -> dict[str, Gap]:
        assessment = self.judged[index].outcome.assessment
        assert assessment
        return {name: gap.plus(self.carried[index].get(name, 0.0)) for name, gap in assessment.gaps.items()}

    def _unknown_gaps(self, index: int) -> dict[str, Gap]:
        assert self.here and self.errors
        rows = (array[index].tolist() for array in (self.errors.unknowns, np.abs(self.values), self.here.typical))
        gaps = zip(self.names, map(functools.partial(Gap, negligible=policy.NEGLIGIBLE_NUMBER), *rows), strict=True)
        return {name: gap for name, gap in gaps if name in self.declared}

    def _further_errors(self, index: int) -> list[FurtherError]:
        return [FurtherError(CARRIED, lambda: self.carried[index])]

    def _outcome(self, index: int) -> Outcome:
        experiment, solution = self.experiments[index], self._solution(index)
        task = experiment.strategy.ladder.task
        task = replace(task, settings=experiment.plan.settings).sized_for(solution)
        if self.failed and self.failed[0] == index:
            failed = replace(self.failed[1], task=task, approximation=solution, assessment=None, done=False)
            return replace(failed, cause=lambda: OPEN) if failed.cause() is NULL_MODE else failed
        if not (self.errors and (assessment := self.judged[index].outcome.assessment)):
            return Outcome(task, solution, cause=lambda: self.finding, exhausted=not self.quiet.has_time())
        further = (*assessment.further_errors, *self._further_errors(index))
        assessment, done = replace(assessment, further_errors=further), assessment.estimate < self.tol
        return replace(self.judged[index].outcome, task=task, approximation=solution, assessment=assessment, done=done)

    def _concluded(self, index: int) -> tuple[Approximation, Verdict]:
        """An experiment's own verdict, with its unknowns. Only one that is to blame for a failure has a message."""
        outcome = self._outcome(index)
        monitor = replace(self.quiet, errors=lambda shown: exact_errors(outcome.task, shown, outcome.task.stage.foci))
        solution, verdict = conclude(outcome, monitor)
        gaps = self._unknown_gaps(index) if self.errors else {}
        for further in (
            self._further_errors(index)[1:] if gaps else ()
        ):  # the first is what the unknowns themselves cause
            gaps = {name: gap.plus(further.measure()[name]) for name, gap in gaps.items()}
        bounds = {name: gap.bound for name, gap in gaps.items() if not gap.is_resolved and gap.relative < self.tol}
        values = dict(zip(self.names, self.values[index].tolist(), strict=True)) | dict.fromkeys(bounds, 0.0)
        estimates = {**verdict.estimates, **{name: gap.relative for name, gap in gaps.items()}}
        estimate = max(estimates.values()) if verdict.estimates else math.inf
        if self.failed and self.failed[0] != index:
            verdict = replace(verdict, message="")
        elif gaps and (finding := self._unsure(index, gaps)):
            verdict = replace(verdict, converged=False, message=finding.message, hint=finding.hint)
        verdict = replace(
            verdict,
            estimate=estimate,
            estimates=estimates,
            unknowns={name: values[name] for name in self.declared},
            zero_within={**verdict.zero_within, **bounds},
            misfit=self.here.responses[index].cost / 2 if self.here else None,
        )
        return solution, self._with_errors(index, verdict, outcome.task, solution)

    def _unsure(self, index: int, gaps: Mapping[str, Gap]) -> Finding | None:
        assert self.errors
        if names := [
            f"`{name}`" for name, free in zip(self.names, self.errors.undetermined[index], strict=True) if free
        ]:
            hint = "fix one as a `param`, share it, or measure what tells them apart; or give a closer first guess"
            return Finding("undetermined", f"the data do not determine {', '.join(names)}", hint)
        name, gap = max(gaps.items(), key=lambda pair: pair[1].relative)
        message = f"the fit made no more progress: the error in {name} is about {gap.relative:.1e}"
        return None if gap.relative < self.tol else Finding("fit", message, "give a closer first guess, or raise `tol`")

    @functools.cached_property
    def _spread(self) -> Spread | None:
        if not (self.here and self.errors):
            return None
        here, doubts = self.here, [self.judged[index].doubt for index in range(len(self.experiments))]
        return attempted(lambda: spread(here, self.experiments, doubts, self.sheet), None)

    def _with_errors(self, index: int, verdict: Verdict, task: Task, solution: Approximation) -> Verdict:
        if not (self.here and self.errors and (found := self._spread)):
            return verdict
        degrees = float(found.degrees_of_freedom[index])
        verdict = replace(verdict, degrees_of_freedom=degrees, model_fits=found.model_fits, remarks=found.remarks)
        if found.roots is None or self.errors.undetermined[index].any():
            return verdict
        experiment = self.experiments[index]
        changes = self.here.responses[index].deviations(found.roots[index])
        return with_deviations(verdict, replace(task, system=experiment.system), solution, changes)
