"""The values at which a solution reads its tables and its laws, and whether those reach so far."""

import math
from collections.abc import Iterable

import numpy as np

from pinnc import policy
from pinnc.collocation.task import Task
from pinnc.estimate.findings import Finding
from pinnc.geometry import Points
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import anywhere, boxes_of, evaluate
from pinnc.networks.extremes import summit
from pinnc.spec import Term, Visit

RTOL = 1e-7  # under the least slack of a table


def visited(task: Task, visits: Iterable[Visit], solution: Approximation) -> tuple[float, float]:
    """The lowest and the highest value of some arguments; `inf` and `-inf` if none is ever read."""
    domain, stage, terms = task.domain, task.stage, [visit.argument for visit in visits]
    boxes = boxes_of(solution, domain)

    def largest(way: int) -> Iterable[float]:
        for term in terms:

            def height(points: Points, term: Term = term) -> np.ndarray:
                values = way * evaluate(term, points, solution, task.bases)
                return np.where(np.isnan(values), -np.inf, values)

            if term.region is None:
                yield float(height(anywhere(domain))[0])
            else:
                yield summit(height, domain, term.region, stage.foci, boxes, stage.details, RTOL).value

    return -max(largest(-1), default=-math.inf), max(largest(1), default=-math.inf)


def out_of_range(task: Task, solution: Approximation) -> Finding | None:
    """A condition may hold the solution at the last point of a table, which it then misses by its own error."""
    for visit in task.system.visits:
        if (value := _beyond(task, visit, solution, np.clip(task.settings.tol, *policy.TABLE_SLACKS))) is not None:
            message = f"line {visit.argument.line} reads the table `{visit.subject}` at {visit.variable} = {value:.6g}"
            hint = f"they run from {visit.lower:g} to {visit.upper:g}; add rows, or `clip` what it is read at"
            return Finding("outside", f"{message}, outside its points", hint)
    for visit in (visit for law in task.system.laws for visit in law.visits):
        if (value := _beyond(task, visit, solution, policy.LAW_SLACK)) is not None:
            message = f"line {visit.argument.line} reads the law `{visit.subject}` at {visit.variable} = {value:.6g}"
            hint = f"it is declared from {visit.lower:g} to {visit.upper:g}; widen that, or check the units"
            return Finding("outside", f"{message}, outside its range", hint)
    return None


def _beyond(task: Task, visit: Visit, solution: Approximation, share: float) -> float | None:
    low, high = visited(task, [visit], solution)
    excess, value = max((visit.lower - low, low), (high - visit.upper, high))
    return value if excess > share * (visit.upper - visit.lower) else None
