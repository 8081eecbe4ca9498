"""What to do next: train, judge, widen or stop."""

import contextlib
import math
from collections.abc import Sequence

from pinnc.diagnose.evidence import Evidence
from pinnc.estimate.correction import ROUNDING, correct, correction_work
from pinnc.estimate.findings import Hopeless
from pinnc.estimate.ladder import Judgement, climb, first_rungs_work, is_spanned
from pinnc.estimate.smoothing import with_smoothing
from pinnc.networks.approximation import Span
from pinnc.networks.architectures import Layout
from pinnc.networks.hardware import hardware
from pinnc.runtime.monitor import OutOfTime
from pinnc.spec import Choice, Plan, Stage
from pinnc.train.branches import other_branch, stability, trivial_functions, unstable
from pinnc.train.optimizers.gauss_newton import GaussNewton
from pinnc.train.optimizers.named import optimizer_for
from pinnc.train.rounds import Training
from pinnc.train.start import begin_again

NEAR = 2e-2  # a defect from which Newton's method usually converges
HELD = 1e-5
WIDEN = 1.35
CHEAP = correction_work(2000)


def is_affordable(weights: int) -> bool:
    """Whether the ladder has room for three copies of so large a model."""
    return is_spanned(weights / 0.8)


class Strategy:
    """`done` means that the best judgement is confirmed, isolated and within the tolerance, be it a saddle or not."""

    def __init__(self, training: Training, plan: Plan, stages: Sequence[Stage], guided: bool) -> None:
        self.training, self.plan, self.stages = training, plan, stages
        self.guided = guided  # by a guess or an earlier solution, whose branch must be kept
        self.monitor, self.settings = training.monitor, plan.settings
        self.best: Judgement | None = None
        self.latest: Judgement | None = None
        self.done = False
        self.evidence = Evidence(training.task.system, training.approximation)
        last = self.settings.optimizer[-1]
        self.open_ended = last.name in ("auto", "gauss_newton") and last.arguments.get("steps") is None

    def run(self) -> None:
        with contextlib.suppress(OutOfTime, Hopeless):
            choices = self.settings.optimizer
            if self.open_ended:
                self._sequence(choices[:-1])
                with contextlib.suppress(Hopeless):  # a saddle may be trivial too
                    self._until_converged(self.stages if len(choices) == 1 else self.stages[-1:])
                if self._leaves_trivial(search=True):
                    self._until_converged(self.stages[-1:])
                    self._leaves_trivial(search=False)
            else:
                self._sequence(choices)
                self._judge(corrected=choices[-1].name == "gauss_newton")
                self._leaves_trivial(search=False)

    def _leaves_trivial(self, search: bool) -> bool:
        """Starts again on another branch, if the solution is trivial and not stable. An unstable one is never kept."""
        best, training = self.best, self.training
        if not (best and self.done and (names := trivial_functions(best))):
            return False
        trivial = stability(training.task, best.approximation)
        if search and not trivial.stable and (found := other_branch(trivial, self._has_time)):
            training.task, training.approximation = found
            self.best = self.latest = training.kept = self.monitor.estimate = None
            self.done, self.guided, self.evidence = False, True, Evidence(training.task.system, training.approximation)
            return True
        if trivial.stable is False and not self.evidence.hopeless:
            self.evidence.end(unstable(names))
        return False

    def _has_time(self) -> bool:
        return self.monitor.can_train(self._reserve())

    def _reserve(self) -> float:
        return 1.5 * first_rungs_work(self.training.approximation)

    def _label(self, stage: Stage, doing: str) -> str:
        if stage is self.plan.stages[-1]:
            return doing
        values = [f"{name} = {value:.3g}" for name, value in stage.parameters.items()]
        return f"{doing}, {f'{100 * stage.horizon:.3g}% of the time' if stage.horizon < 1 else ', '.join(values)}"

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
            training.widen(math.sqrt(hardware().room))
        for stage in stages:
            training.enter(stage)
            self._train(optimizer, stage, least=1, most=6 if stage is not stages[-1] else 20, goal=NEAR)
            if stage.horizon < 1:
                self._hold(optimizer, stage)
        rounds, idle, may_restart = 4, 0, not (training.anchors or training.task.has_objectives or self.guided)
        while True:
            before = math.inf if self.best is None else self.best.rank
            self._judge(corrected=True)
            idle = 0 if self.best and self.best.rank < before / 1.2 else idle + 1
            spent = idle >= 5 or (idle and self.latest and self.latest.mode.defect < ROUNDING)
            if self.done or not self._has_time() or (spent and self.settings.tol > 0):
                return
            if may_restart and self._is_stuck():
                may_restart = False
                if found := begin_again(training.task, training.approximation, self._has_time):
                    (training.task, training.approximation), optimizer = found, GaussNewton()
                    training.enter(stages[-1])
                    self._train(optimizer, stages[-1], least=1, most=20, goal=NEAR)
                    continue
            if training.anchors and self.best and self.best.trusted:
                training.anchor(self.best.approximation)
            self._widen(rounds)
            self._train(optimizer, stages[-1], least=rounds, most=rounds, goal=0.0)
            rounds = min(rounds + 3, 16)

    def _is_stuck(self) -> bool:
        """Whether the equations are far from holding, and yet a Newton step helps little."""
        return self.latest is not None and not (self.latest.judge.ratio < 0.5 or self.latest.mode.defect < 5 * NEAR)

    def _hold(self, optimizer: GaussNewton, stage: Stage) -> None:
        """Solves the time so far accurately, widening if it must, and pins the next stage to that."""
        training, solved = self.training, self.training.approximation
        for _ in range(3):
            if not self._has_time():
                break
            task, solved = training.task, training.approximation
            space = task.space(Span(name, fitted.weights) for name, fitted in solved.functions.items())
            for _ in range(3):
                step = correct(task, solved, space, self.monitor.has_time)
                solved = step.after.approximation if step.ratio < 1 else solved
                if step.defect < HELD or not step.ratio < 0.7:
                    break
            if step.defect < 100 * HELD:
                break
            self.evidence.rule_out_blow_up()
            self._widen(4)
            self._train(optimizer, stage, least=4, most=4, goal=0.0)
        training.anchor(solved)

    def _train(self, optimizer: GaussNewton, stage: Stage, least: int, most: int, goal: float) -> None:
        training = self.training
        for done in range(most):
            near = done > least and (training.defects[-1] < goal or training.has_stalled(4, 1.3))
            if near or not self._has_time():
                return
            training.round(optimizer, optimizer.round_steps, self._label(stage, "training"), self._reserve())

    def _widen(self, rounds: int) -> None:
        """Width buys digits, once more steps no longer do, and if there is time to train and judge the wider net."""
        training = self.training
        wider = round(training.weights * WIDEN**2)
        work = 20 * rounds * wider**3 + sum(correction_work(copies * wider) for copies in (1, 2, 3))
        ripe = len(training.defects) >= 10 or training.has_stalled(3, 1.5)
        if ripe and is_affordable(wider) and self.monitor.has_time(1.5 * work):
            training.widen(WIDEN)

    def _judge(self, corrected: bool) -> None:
        """Climbs while each rung pays better than as much training would."""
        training, monitor, tol = self.training, self.monitor, self.settings.tol
        if training.task.stage is not self.plan.stages[-1]:
            training.enter(self.plan.stages[-1])
        corrected &= self.settings.correction.name == "auto"
        trained_work = monitor.work
        training.task = with_smoothing(training.task, training.approximation, monitor.has_time)
        for judgement in climb(training.task, training.approximation, monitor, corrected):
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
            work = correction_work(round(1.4 * judge.space.size))
            pays = work < 2 * trained_work or judge.ratio < 0.15
            if self.done:  # a number that seems to vanish may yet show itself
                if not (corrected and pays and work < CHEAP and judgement.has_loose_bound):
                    return
            elif (
                (judgement.mode.defect < ROUNDING and judgement.isolated)
                or not judgement.trusted
                or (not corrected and judgement.gap > tol and judgement.confirmed)
            ):
                return
            else:
                within_reach = min(judgement.estimate, judgement.gap) * judge.ratio**2 < tol
                last_chance = not monitor.has_time(3 * work + trained_work)
                if not (within_reach or last_chance or pays):
                    return

    def _is_best(self, judgement: Judgement) -> bool:
        """A higher rung that finds a larger error than a lower one did refutes it."""
        best = self.best
        refutes = best and judgement.trusted and judgement.gauge is best.gauge
        return best is None or bool(refutes and judgement.gap > best.estimate) or judgement.rank < best.rank
