"""Judges a solution by its distance from a reference: another solve of the same problem, whose own error is known.

The two need share nothing but the stated problem, so one may be penalized and the other solve the optimality system.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pinnc.collocation.task import Task
from pinnc.estimate.assessment import Assessment
from pinnc.estimate.gaps import Gap, as_wholes
from pinnc.estimate.norms import COST, gaps_with_layers, stated_integrals, stated_numbers
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import anywhere, evaluate, integrated
from pinnc.verdict import Verdict

SAMPLES = 2**15  # many, as a network's error gathers in fronts that no plan foresees


@dataclass(frozen=True, eq=False)
class Reference:
    """A solve that has converged."""

    task: Task
    approximation: Approximation
    assessment: Assessment
    verdict: Verdict

    def assessed(self, task: Task, judged: Approximation) -> Assessment:
        """An error is at most the distance from the reference plus the error of that."""
        gaps = {}
        found = as_wholes(dict(self._function_gaps(task, judged))) | dict(self._number_gaps(task, judged))
        for name, measured in found.items():
            own, estimate = self.assessment.gaps.get(name), self.verdict.estimates.get(name, self.verdict.estimate)
            gaps[name] = measured.plus(max(own.error if own else 0.0, estimate * measured.size))
        return replace(self.assessment, gaps=gaps, at_rounding=False, further_errors=())

    def _function_gaps(self, task: Task, judged: Approximation) -> Iterator[tuple[str, Gap]]:
        for name, output in self.task.system.outputs.items():
            if not output.is_judged:
                continue
            points, own = self.task.sample(output.term.region, SAMPLES), self.assessment.gaps[name]
            values = evaluate(output.term, points, self.approximation, self.task.bases)
            errors = evaluate(task.system.outputs[name].term, points, judged, task.bases) - values
            yield from gaps_with_layers(self.task, name, values, errors, points, self.approximation, own.typical)

    def _number_gaps(self, task: Task, judged: Approximation) -> Iterator[tuple[str, Gap]]:
        system, verdict, foci = task.system, self.verdict, self.task.stage.foci
        rtol = self.task.settings.tol / 100
        judged, _ = integrated(stated_integrals(system), judged, system.domain, foci, rtol, task.bases)
        numbers = {name: judged.numbers[name] for name in verdict.unknowns}
        for name, term in stated_numbers(system).items():
            numbers[name] = float(evaluate(term, anywhere(system.domain), judged, task.bases)[0])
        known = {**verdict.unknowns, **verdict.reports, COST: verdict.cost or 0.0}
        for name, value in numbers.items():
            own = self.assessment.gaps[name]
            hidden = 0.0 if known[name] else own.size  # what cannot be told from zero is given as 0
            yield name, replace(own, error=float(np.abs(value - known[name])) + hidden)
