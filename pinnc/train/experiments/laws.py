"""Laws that the experiments share. Their weights are shared unknowns, and their roughness adds rows to the fit."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinnc import policy
from pinnc.collocation.task import Task
from pinnc.estimate.assessment import FurtherError
from pinnc.estimate.findings import Finding, attempted
from pinnc.estimate.gaps import Gap
from pinnc.estimate.likelihood import Affine
from pinnc.estimate.visits import visited
from pinnc.linear.bordered import bordering, reduced
from pinnc.networks.approximation import Approximation
from pinnc.spec import LawNumbers
from pinnc.train.experiments.descent import Iterate, descended
from pinnc.train.experiments.fit import JointFit
from pinnc.train.laws.basis import BENDING, WAVES, relaid
from pinnc.train.laws.choice import Choice, choice_for
from pinnc.train.laws.passes import UNSETTLED, first_numbers
from pinnc.train.laws.reduced import Reduced
from pinnc.train.laws.verdict import with_visited
from pinnc.verdict import Deviations, Verdict


@dataclass(frozen=True, eq=False)
class Changes(Reduced):
    """One experiment under changes in all of its unknowns."""

    here: Iterate
    index: int

    def _deviations(self, changes: np.ndarray) -> Deviations:
        return self.here.responses[self.index].deviations(changes.T)


@dataclass(frozen=True, eq=False)
class Border(Reduced):
    """The modes are those of the shared unknowns. The own ones follow a change to their best."""

    fit: "LawFit"
    here: Iterate

    @functools.cached_property
    def _eliminated(self) -> tuple[np.ndarray, np.ndarray]:
        """The data's rows in the modes; and the change in all unknowns of each experiment along each mode."""
        here, own = self.here, self.here.unknowns.own
        triangles = reduced([one.jacobian for one in here.responses], [one.residual for one in here.responses])
        damping = policy.ROUNDING * here.felt * (np.arange(here.felt.shape[1]) < own)
        upper, units = bordering(triangles, own, damping), here.factor().root[:, :, own:]
        return np.column_stack([upper[0, own:, own:-1] @ units[0, own:], upper[0, own:, -1]]), units

    @functools.cached_property
    def _unit(self) -> Deviations:
        return self.here.responses[0].deviations(self._eliminated[1][0])

    @property
    def count(self) -> int:
        return sum(len(one.model) - self.here.unknowns.own for one in self.here.responses)

    @property
    def has_stated_noise(self) -> bool:
        return all(data.noise is not None for one in self.fit.experiments for data in one.system.observations)

    @functools.cached_property
    def _measured(self) -> Affine:
        """With no more rows than there are data, since the others hold only rounding."""
        rows = self._eliminated[0]
        rows = np.linalg.svd(rows, full_matrices=False)[0][:, : max(self.count, 1)].T @ rows
        return Affine(rows[:, :-1], rows[:, -1])

    @functools.cached_property
    def _others(self) -> Affine:
        return Affine(self._measured.matrix[:0], np.empty(0))

    def errors(self, changes: Sequence[np.ndarray]) -> dict[str, float]:
        """By the names of the summary."""
        found = dict[str, float]()
        for index, units in enumerate(self._eliminated[1]):
            own = self.fit.effects(index, [units @ change for change in changes])
            found |= {self.fit.sheet.titled(name, index): error for name, error in own.items()}
        return found


class LawFit(JointFit):
    """Passes from a heavy smoothing to the likeliest, by the rule for one experiment. Only the last ones are judged."""

    further: Sequence[tuple[Finding, Mapping[str, float]]] = ()

    def _started(self) -> Iterate | None:
        first = self.experiments[0]
        data = tuple(data for one in self.experiments for data in one.system.observations)
        self._lay(first_numbers(replace(first.system, observations=data), first.plan, first.start))
        return super()._started()

    def _lay(self, numbers: Mapping[str, float]) -> None:
        """Gives the laws new weights, intervals, scales or smoothings."""
        self.values, prior = self.values.copy(), self.unknowns.prior.copy()
        if (first := self.experiments[0]).ties.terms:
            stated = {one.name: one.value for one in first.system.numbers}
            weights, tied = first.ties.met(self._task(0), stated | first.numbers(self.values[0]) | dict(numbers))
            numbers = {**numbers, **weights}
            for experiment in self.experiments:
                experiment.tied = tied
        for column, name in enumerate(self.names):
            self.values[:, column] = numbers.get(name, self.values[:, column])
        for names in (LawNumbers.of(law.name) for law in self.experiments[0].system.laws):
            cosines = list(map(self.names.index, itertools.compress(names.weights, WAVES)))
            prior[cosines] = numbers[names.smoothing] * WAVES[WAVES > 0] ** BENDING
        for experiment in self.experiments:
            experiment.fixed |= {name: value for name, value in numbers.items() if name not in self.names}
        self.unknowns = replace(self.unknowns, prior=prior)

    def _task(self, index: int) -> Task:
        experiment = self.experiments[index]
        task = experiment.strategy.ladder.task
        system = replace(task.system, laws=experiment.system.laws)
        return replace(task, system=system, settings=experiment.plan.settings).sized_for(self._solution(index))

    def effects(self, index: int, changes: Sequence[np.ndarray]) -> dict[str, float]:
        """What changes in its unknowns do to all that is judged of an experiment."""
        assert self.here
        return Changes(self._task(index), self._solution(index), None, self.here, index).errors(changes)

    def _fitted(self, here: Iterate) -> None:
        here, judging = self._descended(here), False
        for _ in range(policy.MOST_LAW_PASSES + 1):
            if judging:
                self._refined(here)
                if not self.errors:
                    return
            moved, choice = self._followed(), attempted(self._chosen, None)
            if not choice:
                break
            is_last = choice.settled and not (moved or choice.blurred)
            if is_last and judging:
                self.further = [(one.finding, one.measure()) for one in choice.errors]
                return
            self.errors = None  # they are those of a fit under another smoothing than the rule's
            self.aim /= policy.CLEARER if choice.blurred else 1.0
            judging |= choice.settled and not moved
            if not (found := self._restated(moved, choice)):
                break
            goal = policy.FIT_ACCURACY * (self.tol if judging else policy.LINEAR)
            here = descended(self.experiments, found, goal, policy.LATER_FIT_DAMPING, self._reached)
        self.errors, self.finding = None, UNSETTLED

    def _followed(self) -> dict[str, float]:
        """Notes the values that all experiments visit, and gives the numbers of the laws that must be laid anew."""
        members = [(self._task(index), self._solution(index)) for index in range(len(self.experiments))]
        moved, ranges = dict[str, float](), {}
        for place, law in enumerate(members[0][0].system.laws):
            ends = np.array(
                [
                    [
                        visited(task, (v for v in task.system.laws[place].visits if v.trained == kind), solution)
                        for kind in (True, False)
                    ]
                    for task, solution in members
                ]
            )
            ranges[law.name] = float(ends[:, 0, 0].min()), float(ends[:, 0, 1].max())
            moved |= relaid(members[0][0], law, members[0][1], (float(ends[..., 0].min()), float(ends[..., 1].max())))
        for experiment in self.experiments:
            laws = (
                replace(law, visited=ranges[law.name]) if np.isfinite(ranges[law.name]).all() else law
                for law in experiment.system.laws
            )
            experiment.system = replace(experiment.system, laws=tuple(laws))
        return moved

    def _chosen(self) -> Choice:
        assert self.here
        gaps, blur = dict[str, Gap](), 0.0
        for index, judged in self.judged.items() if self.errors else ():
            gaps |= {self.sheet.titled(name, index): gap for name, gap in self._gaps(index).items()}
            blur = math.hypot(blur, float(np.linalg.norm(judged.doubt)))
        variation = math.sqrt(sum(one.variation for one in self.experiments)) or 1.0
        return choice_for(
            Border(self._task(0), self._solution(0), None, self, self.here), gaps, variation, lambda: blur
        )

    def _restated(self, moved: Mapping[str, float], choice: Choice) -> Iterate | None:
        """The same solutions, under the next pass's numbers."""
        assert self.here
        before, numbers = self.experiments[0].fixed, dict(moved)
        for law, smoothing in zip(self.experiments[0].system.laws, choice.smoothings.tolist(), strict=True):
            name = LawNumbers.of(law.name).smoothing
            numbers[name] = smoothing * moved.get(name, before[name]) / before[name]
        self._lay(numbers)
        responses = list(self.here.responses)
        for index, experiment in enumerate(self.experiments):
            if not (found := experiment.moved(responses[index], self.values[index], predicted=False)):
                return None
            responses[index] = found
        if moved:
            self.judged.clear()
        self._reached(here := Iterate(self.unknowns, self.values, responses), "smoothing")
        return here

    def _carried(self, index: int, errors: np.ndarray) -> dict[str, float]:
        """The errors of single weights cancel in their law. So it is moved as the rung below would move it."""
        assert self.here and self.errors
        found = self.effects(index, [self.errors.to_rougher[index], self.here.newton[index] / (1 - policy.CONTRACTION)])
        left, assessment = self.here.responses[index].left, self.judged[index].outcome.assessment
        return (
            {name: found.get(name, 0.0) + left * gap.size for name, gap in assessment.gaps.items()}
            if assessment
            else {}
        )

    def _further_errors(self, index: int) -> list[FurtherError]:
        def own(errors: Mapping[str, float]) -> dict[str, float]:
            return {
                name: errors.get(self.sheet.titled(name, index), 0.0) for name in (*self.carried[index], *self.declared)
            }

        shares = (FurtherError(finding, functools.partial(own, errors)) for finding, errors in self.further)
        return [*super()._further_errors(index), *shares]

    def _with_errors(self, index: int, verdict: Verdict, task: Task, solution: Approximation) -> Verdict:
        task = replace(task, system=replace(task.system, laws=self.experiments[index].system.laws))
        return with_visited(super()._with_errors(index, verdict, task, solution), task, solution, known=True)
