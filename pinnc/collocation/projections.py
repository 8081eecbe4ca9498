"""The steps of projected gradient equations, which decide between a bound and a vanishing slope in any units."""

import math
from dataclasses import replace

import numpy as np

from pinnc.collocation.scales import with_number_sizes
from pinnc.collocation.sizes import term_sizes
from pinnc.collocation.task import Task
from pinnc.networks.approximation import Approximation

PRESSING = 1e-6  # of the typical slope in a number
AT_BOUND = 1e-8  # of the number's size


def with_price_sizes(task: Task, start: Approximation) -> Task:
    """Before there are steps. A price that is 0 is sized by the functions' equations, since its own holds a step."""
    local = replace(task.system, residuals=tuple(term for term in task.system.residuals if term.region is not None))
    sized = with_number_sizes(replace(task, system=local).sized_for(start), start)
    kept = {one.name: task.number_sizes[one.name] for one in task.system.numbers if one.role == "unknown"}
    return replace(sized, system=task.system, number_sizes={**sized.number_sizes, **kept})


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


def pinned_numbers(task: Task, approximation: Approximation) -> set[str]:
    """Those at a bound. One that the cost does not press there is free, as one of the two ways leads inside."""
    values, sizes = approximation.numbers, task.number_sizes
    reach = {k.name: AT_BOUND for k in task.space([]).unknowns}
    for one in (one for one in task.system.projections if one.number):
        batch = task.batch([(one.slope, task.sample(None, 1))], settled := task.settled(approximation))
        pressure = abs(batch.evaluate(settled).values[0]) / term_sizes(batch, settled, sizes)[0]
        reach[one.number] = pressure if pressure > PRESSING else -math.inf
    distances = {k.name: min(values[k.name] - k.lower, k.upper - values[k.name]) for k in task.space([]).unknowns}
    return {name for name, distance in distances.items() if distance < reach[name] * sizes[name]}
