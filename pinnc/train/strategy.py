"""What to do next: train, judge, widen or stop."""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from pinnc import policy
from pinnc.collocation.penalties import is_minimized
from pinnc.collocation.points import draw, is_interior
from pinnc.collocation.rows import Residual, Rows
from pinnc.diagnose.evidence import Evidence
from pinnc.diagnose.outcome import Outcome
from pinnc.estimate.correction import correction_work
from pinnc.estimate.final import assessed
from pinnc.estimate.findings import Hopeless, worst_equation
from pinnc.estimate.ladder import Judgement, climb, first_rungs_work, is_spanned, rung_work
from pinnc.estimate.smoothing import with_smoothing
from pinnc.estimate.stability import may_branch, stability, trivial_members, unstable
from pinnc.networks.architectures import Layout
from pinnc.networks.hardware import hardware
from pinnc.runtime.monitor import OutOfTime
from pinnc.spec import Choice, Plan, Stage
from pinnc.train.branches import other_branch
from pinnc.train.optimizers.gauss_newton import GaussNewton, step_work
from pinnc.train.optimizers.named import optimizer_for
from pinnc.train.rounds import Training
from pinnc.train.start import begin_again


def is_affordable(weights: int) -> bool:
    """Whether the ladder has room for three copies of so large a model."""
    return is_spanned(weights / 0.8)


class Strategy:
    """`done` means that the best judgement is confirmed, isolated and within the tolerance, be it a saddle or not."""

    def __init__(
        self, training: Training, plan: Plan, stages: Sequence[Stage], guided: bool, rival: Callable[[int], bool]
    ) -> None:
        self.rival = rival  # told how many judgements have confirmed no progress, it says whether it has the solution
        self.training, self.plan, self.stages = training, plan, stages
        self.guided = guided  # by a guess or an earlier solution, whose branch must be kept
        self.monitor, self.settings = training.monitor, plan.settings
        self.best: Judgement | None = None
        self.latest: Judgement | None = None
        self.done = False
        self.evidence = Evidence(training.task.system)
        last = self.settings.optimizer[-1]
        self.open_ended = last.name in ("auto", "gauss_newton") and last.arguments.get("steps") is None

    def run(self) -> Outcome:
        with contextlib.suppress(OutOfTime, Hopeless):
            choices = self.settings.optimizer
            if self.open_ended:
                self._sequence(choices[:-1])
                with contextlib.suppress(Hopeless):  # a saddle may be trivial too
                    self._until_converged(self.stages if len(choices) == 1 else self.stages[-1:])
                if self._changes_branch(search=True):
                    self._until_converged(self.stages[-1:])
                    self._changes_branch(search=False)
            else:
                self._sequence(choices)
                self._judge(corrected=choices[-1].name == "gauss_newton")
                self._changes_branch(search=False)
        return self._outcome()

    def _outcome(self) -> Outcome:
        best, task, trained, evidence = self.best, self.training.task, self.training.approximation, self.evidence
        interior = next(filter(is_interior, self.training.blocks), None)

        @functools.cache
        def checked() -> tuple[Rows, Residual]:
            if best:
                return best.judge.check, best.judge.before
            rows = Rows(task, draw(task, 1000), trained)
            return rows, rows.residual(trained)

        if best and task.smoothed:  # the weights under which it was found
            task = replace(task, smoothing=best.judge.check.task.smoothing)
        return Outcome(
            task,
            best.approximation if best else trained,
            assessed(best) if best else None,
            self.done,
            evidence.hopeless,
            cause=lambda: evidence.cause(best, checked()[0].batch, checked()[1].approximation),
            worst_equation=lambda: worst_equation(*checked()),
            unseen=self.plan.unseen,
            fixed_steps=not self.open_ended,
            collocation=None if interior is None else (interior.points.at, interior.emphasis),
        )

    def _changes_branch(self, search: bool) -> bool:
        """Starts again on a stable branch, if one is found. A solution that is constant and unstable is never kept."""
        best, training, task = self.best, self.training, self.training.task
        if not (best and self.done and may_branch(task)):
            return False
        doubtful = list(trivial_members(task, best.approximation, best.gaps))
        # Any other is tested only where a search is cheap, and no `guess` or unknown has a say in the branch.
        if search and task.domain.axes == 1 == len(task.system.functions) and not (self.guided or best.norms.unknowns):
            doubtful = doubtful or [(task, [])]
        for own, constant in doubtful:
            base = stability(own, best.approximation)
            wanted = search and not own.member and (base.stable is False or (constant and base.stable is None))
            if wanted and (found := other_branch(base, bool(constant), self._has_time)):
                training.task, training.approximation = found
                self.best = self.latest = training.kept = self.monitor.estimate = None
                self.done, self.guided, self.evidence = False, True, Evidence(task.system)
                return True
            if constant and base.stable is False and not self.evidence.hopeless:
                self.evidence.end(unstable(own, constant))
        return False

    def _has_time(self) -> bool:
        return self.monitor.can_train(self._reserve())

    def _reserve(self) -> float:
        return policy.WORK_MARGIN * first_rungs_work(self.training.approximation)

    def _label(self, stage: Stage, doing: str) -> str:
        if stage is self.plan.stages[-1]:
            return doing
        values = [f"{name} = {value:.3g}" for name, value in stage.parameters.items()]
        return f"{doing}, {', '.join(values)}"

    def _sequence(self, choices: Sequence[Choice]) -> None:
        """The user's optimizers, for their numbers of steps, at each stage."""
        for stage in self.stages if choices else ():
            self.training.enter(stage)
            for choice in choices:
                optimizer, left = optimizer_for(choice, self.settings), choice.arguments.get("steps") or 100
                every = self.settings.refine.arguments.get("every", left)
                while left > 0 and self._has_time():
                    steps = min(optimizer.round_steps, left, every)
                    self.training.round(optimizer, steps, self._label(stage, choice.name), self._reserve())
                    left -= steps

    def _until_converged(self, stages: Sequence[Stage]) -> None:
        training, optimizer = self.training, GaussNewton()
        if hardware().accelerated and training.weights <= sum(Layout.of(n).size for n in self.plan.networks.values()):
            training.widen(math.sqrt(max(hardware().room, 1.0)))
        for stage in stages:
            training.enter(stage)
            most = policy.FIRST_ROUNDS if stage is stages[-1] else policy.STAGE_ROUNDS
            # Any control can make the equations hold, so a minimizer's defect does not show that it is near.
            least = policy.LEAST_ROUNDS if stage is stages[-1] and is_minimized(training.task.system) else 1
            self._train(optimizer, stage, least=least, most=most, goal=policy.NEAR)
        rounds, idle, failed = policy.LEAST_ROUNDS, 0, 0
        may_restart = not (training.task.has_objectives or self.guided)
        while True:
            before = math.inf if self.best is None else self.best.rank
            self._judge(corrected=True)
            idle = 0 if self.best and self.best.rank < before / policy.PROGRESS else idle + 1
            spent = idle >= policy.MOST_IDLE or (idle and self.latest and self.latest.mode.defect < policy.ROUNDING)
            failed += bool(idle or not (self.best and self.best.confirmed))
            rivalled = not (self.done or training.task.smoothed) and self.rival(failed)  # only one network is smoothed
            if self.done or rivalled or not self._has_time() or (spent and self.settings.tol > 0):
                return
            if may_restart and self._is_stuck():
                may_restart = False
                if found := begin_again(training.task, training.approximation, self._has_time):
                    (training.task, training.approximation), optimizer = found, GaussNewton()
                    training.enter(stages[-1])
                    self._train(optimizer, stages[-1], least=1, most=policy.FIRST_ROUNDS, goal=policy.NEAR)
                    continue
            self._widen(rounds)
            self._train(optimizer, stages[-1], least=rounds, most=rounds, goal=0.0)
            rounds = min(rounds + policy.MORE_ROUNDS, policy.MOST_ROUNDS)

    def _is_stuck(self) -> bool:
        """Whether the equations are far from holding, and yet a Newton step helps little."""
        if (latest := self.latest) is None:
            return False
        return not (latest.judge.ratio < policy.STUCK_RATIO or latest.mode.defect < policy.STUCK_DEFECT)

    def _train(self, optimizer: GaussNewton, stage: Stage, least: int, most: int, goal: float) -> None:
        training = self.training
        for done in range(most):
            near = done > least and (training.defects[-1] < goal or training.has_stalled(*policy.STALL))
            if (near and not training.tightening) or not self._has_time():
                return
            training.round(optimizer, optimizer.round_steps, self._label(stage, "training"), self._reserve())

    def _widen(self, rounds: int) -> None:
        """Width buys digits, once more steps no longer do, and if there is time to train and judge the wider net."""
        training = self.training
        wider = round(training.weights * policy.WIDEN**2)
        work = rounds * GaussNewton.round_steps * step_work(round(policy.ROWS_PER_WEIGHT * wider), wider)
        work += sum(rung_work(training.task, copies * wider) for copies in (1, 2, 3))
        ripe = len(training.defects) >= policy.ROUNDS_TO_WIDEN or training.has_stalled(*policy.STALL_TO_WIDEN)
        if ripe and is_affordable(wider) and self.monitor.has_time(policy.WORK_MARGIN * work):
            training.widen(policy.WIDEN)

    def _judge(self, corrected: bool) -> None:
        """Climbs while each rung pays better than as much training would."""
        training, monitor, tol = self.training, self.monitor, self.settings.tol
        if training.task.stage is not self.plan.stages[-1]:
            training.enter(self.plan.stages[-1])
        corrected &= self.settings.correction.name == "auto"
        trained_work, direct, last_gap = monitor.work, is_minimized(training.task.system), math.inf
        task, fitted = with_smoothing(training.task, training.approximation, monitor.has_time, training.peaks)
        training.task = replace(training.task, smoothed=task.smoothed, smoothing=task.smoothing)
        for judgement in climb(
            task, fitted if corrected else training.approximation, monitor, corrected, training.peaks
        ):
            self.latest, judge = judgement, judgement.judge
            if self.done and not judgement.confirmed:
                return
            self.done = judgement.confirmed and judgement.isolated and judgement.estimate < tol
            if self.done or self._is_best(judgement):
                self.best, training.kept = judgement, judgement.approximation
                monitor.estimate = judgement.estimate if judgement.confirmed else None
            assert self.best
            label = f"judging, {judge.space.size} tangents"
            monitor.tell(label, judge.check.losses(judge.before), judgement.approximation, self.best.approximation)
            self.evidence.weigh(judgement, self.done)
            work = rung_work(training.task, round(1.4 * judge.space.size))
            pays = work < policy.PAYING_WORK * trained_work or judge.ratio < policy.PAYING_RATIO
            # A minimizer trains slowly, as its loss hardly falls. Rungs are better for as long as they gain.
            pays, last_gap = pays or (direct and judgement.gap < last_gap), judgement.gap
            if self.done:  # a number that seems to vanish may yet show itself
                cheap = work < correction_work(policy.CHEAP_COLUMNS)
                if not (corrected and pays and cheap and judgement.has_loose_bound):
                    return
            elif (
                (judgement.mode.defect < policy.ROUNDING and judgement.isolated and not direct)
                or not judgement.reliable
                or (not corrected and judgement.gap > tol and judgement.confirmed)
            ):
                return
            else:
                within_tolerance = min(judgement.estimate, judgement.gap) * judge.ratio**2 < tol
                last_chance = not monitor.has_time(3 * work + trained_work)
                if not (within_tolerance or last_chance or pays):
                    return

    def _is_best(self, judgement: Judgement) -> bool:
        """A higher rung that finds a larger error than a lower one did refutes it."""
        best = self.best
        refutes = best and judgement.reliable and judgement.norms is best.norms
        return best is None or bool(refutes and judgement.gap > best.estimate) or judgement.rank < best.rank
