"""The values at which a solution reads its tables, and whether those have points there."""

import numpy as np

from pinnc import policy
from pinnc.collocation.task import Task
from pinnc.estimate.findings import Finding
from pinnc.geometry import Points
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import anywhere, boxes_of, evaluate
from pinnc.networks.extremes import summit
from pinnc.spec import Visit


def visited(task: Task, visit: Visit, solution: Approximation) -> tuple[float, float]:
    """The lowest and the highest value of an argument; `inf` and `-inf` if it is never read."""
    term, domain, stage = visit.argument, task.domain, task.stage

    def extreme(way: int) -> float:
        def height(points: Points) -> np.ndarray:
            values = way * evaluate(term, points, solution, task.bases)
            return np.where(np.isnan(values), -np.inf, values)

        if term.region is None:
            return way * float(height(anywhere(domain))[0])
        return way * summit(height, domain, term.region, stage.foci, boxes_of(solution, domain), stage.details).value

    return extreme(-1), extreme(1)


def beyond_a_table(task: Task, solution: Approximation) -> Finding | None:
    """A condition may hold the solution at the last point, which it then misses by its own error."""
    for visit in task.system.visits:
        low, high = visited(task, visit, solution)
        slack = np.clip(task.settings.tol, *policy.TABLE_SLACKS) * (visit.upper - visit.lower)
        if max(visit.lower - low, high - visit.upper) > slack:
            value = low if visit.lower - low > high - visit.upper else high
            message = f"line {visit.argument.line} reads the table `{visit.subject}` at {visit.variable} = {value:.6g}"
            hint = f"they run from {visit.lower:g} to {visit.upper:g}; add rows, or `clip` what it is read at"
            return Finding("outside", f"{message}, outside its points", hint)
    return None
