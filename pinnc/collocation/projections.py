"""The steps of projected gradient equations, which decide between a bound and a vanishing slope in any units."""

import math

import numpy as np

from pinnc.collocation.scales import with_number_sizes
from pinnc.collocation.sizes import term_sizes
from pinnc.collocation.task import Task
from pinnc.networks.approximation import Approximation


def projection_steps(task: Task, approximation: Approximation) -> dict[str, float]:
    """Those under which a typical slope moves its value by a typical change. They do not change the solution."""
    if not task.system.projections:
        return {}
    task, steps = with_number_sizes(task.sized_for(approximation), approximation), {}
    for one in task.system.projections:
        batch = task.batch(((term, task.sample(term.region, 256)) for term in (one.slope, one.value)), approximation)
        sizes = term_sizes(batch, approximation, task.number_sizes)
        slope, value = (float(np.median(sizes[placed.rows])) for placed in batch.placed)
        if 0 < slope / value < math.inf:
            steps[one.step] = slope / value
    return steps
