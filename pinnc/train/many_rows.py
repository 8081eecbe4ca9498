"""A fit to very many rows is solved on a few that stand for them, and then checked against them all."""

import gc
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinnc import policy
from pinnc.collocation.condensing import Condensed, condensed, variation
from pinnc.diagnose.outcome import Outcome
from pinnc.estimate.assessment import FurtherError
from pinnc.estimate.findings import Finding
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import BLOCK, evaluate, unweighted
from pinnc.runtime.monitor import Monitor
from pinnc.spec import Samples, System

COARSE = Finding(
    "condensed",
    "the points that stand for the many rows of data limit the accuracy",
    "continue with `--resume`, or give it more `--time`",
)


@dataclass(frozen=True, eq=False)
class Check:
    """Condensed data under a solution, whose values at all the rows are `model`."""

    cells: Condensed
    model: np.ndarray
    errors: Sequence[float]
    size: float

    @staticmethod
    def of(cells: Condensed, outcome: Outcome) -> "Check":
        data, domain, parts = cells.data, outcome.task.domain, []
        for start in range(0, len(data.values), BLOCK):
            parts.append(
                evaluate(data.term, unweighted(domain, data.points[start : start + BLOCK]), outcome.approximation)
            )
            gc.collect(0)  # each block leaves its arrays in cycles, which the command collects only seldom
        model = np.concatenate(parts)
        least = policy.NEGLIGIBLE_EXPRESSION**2 * float(data.weights @ model**2)  # for a constant
        return Check(cells, model, cells.errors(model), max(variation(data, model), least, 1e-300))

    @property
    def error(self) -> float:
        """The share of the model's variation that the nodes miss. It moves the fit by less, in second order."""
        return math.sqrt(sum(self.errors) / self.size)

    def samples(self, cells: Condensed) -> Samples:
        """Under these cells, with the misfit that all the rows have."""
        data, few = cells.data, cells.samples(0.0)
        squares = data.weights @ (self.model - data.values) ** 2
        return cells.samples(float(squares - few.weights @ (self.model[cells.rows] - few.values) ** 2))


def with_few_rows(
    system: System, tol: float, monitor: Monitor, solve: Callable[[System, Approximation | None], Outcome]
) -> Outcome:
    """`solve` takes the system, and the solution under coarser cells if there is one."""
    samples, cells, aim = list(system.observations), {}, policy.CONDENSED_ERROR * tol
    for index, data in enumerate(samples):
        if len(data.values) > policy.MANY_ROWS:
            cells[index], left = condensed(data, aim / policy.FINER_CELLS)
            samples[index] = cells[index].samples(left)
    if not cells:
        return solve(system, None)
    earlier = None
    for again in reversed(range(policy.MOST_CONDENSINGS)):
        outcome = solve(_observing(system, samples), earlier)
        checks = {index: Check.of(own, outcome) for index, own in cells.items()}
        known = outcome.assessment and outcome.assessment.confirmed and outcome.assessment.estimate < policy.LINEAR
        # No cells follow the solution's own error, which is rough.
        allowed = max(aim, outcome.assessment.estimate / policy.FINER_CELLS if outcome.assessment and known else 0.0)
        coarse = [index for index, check in checks.items() if check.error > allowed > 0]
        refines = bool(coarse and again and monitor.has_time())
        for index, check in checks.items():
            if refines and index in coarse:
                most = (allowed / policy.FINER_CELLS) ** 2 * check.size
                cells[index] = check.cells.refined(check.model, check.errors, most)
            samples[index] = check.samples(cells[index])
        if not refines:
            break
        earlier = outcome.approximation
    outcome = replace(
        outcome, task=replace(outcome.task, system=replace(outcome.task.system, observations=tuple(samples)))
    )
    if (assessment := outcome.assessment) is None:
        return outcome
    share = float(np.nan_to_num(np.max([check.error for check in checks.values()]), nan=math.inf))
    further = FurtherError(COARSE, lambda: {name: share * gap.size for name, gap in assessment.gaps.items()})
    return replace(outcome, assessment=replace(assessment, further_errors=(*assessment.further_errors, further)))


def _observing(system: System, samples: Sequence[Samples]) -> System:
    pairs, finer = zip(samples, system.observations, strict=True), system.finer
    observations, given = tuple(replace(own, term=data.term) for own, data in pairs), tuple(samples)
    return replace(system, observations=observations, finer=finer and (lambda: _observing(finer(), given)))
