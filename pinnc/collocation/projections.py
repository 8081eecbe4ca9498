"""The steps of projected gradient equations, which decide between a bound and a vanishing slope in any units."""

import math
from dataclasses import replace

import numpy as np

from pinnc.collocation.scales import with_number_sizes
from pinnc.collocation.sizes import term_sizes
from pinnc.collocation.task import Task
from pinnc.networks.approximation import Approximation


def with_price_sizes(task: Task, start: Approximation) -> Task:
    """Before there are steps. A price that is 0 is sized by the functions' equations, since its own holds a step."""
    local = replace(task.system, residuals=tuple(term for term in task.system.residuals if term.region is not None))
    return replace(with_number_sizes(replace(task, system=local).sized_for(start), start), system=task.system)


def projection_steps(task: Task, approximation: Approximation) -> dict[str, float]:
    """Those under which a typical slope moves its value by a typical change. They do not change the solution."""
    steps = {}
    for one in task.system.projections:
        batch = task.batch(((term, task.sample(term.region, 256)) for term in (one.slope, one.value)), approximation)
        sizes = term_sizes(batch, approximation, task.number_sizes)
        slope, value = (float(np.median(sizes[placed.rows])) for placed in batch.placed)
        if 0 < slope / value < math.inf:
            steps[one.step] = slope / value
    return steps
