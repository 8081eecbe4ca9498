"""Lays the cosines of a law over the values that a solution visits, and fits their weights to a function."""

import numpy as np

from pinnc import policy
from pinnc.collocation.task import Task
from pinnc.estimate.laws import along, size_of
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import evaluate
from pinnc.spec import LAW_WEIGHTS, Law, LawNumbers, Term

WAVES = np.arange(-2.0, LAW_WEIGHTS - 2).clip(0)  # the half periods of each unit: none for the quadratic
BENDING = 3  # the order of the derivative that is smoothed; 2 would straighten a law toward the ends of the data
RIDGE = 1e-7  # on the roughness of a function that is carried over, which keeps its margins from growing


def laid(task: Task, law: Law, source: Term, earlier: Approximation, ends: tuple[float, float]) -> dict[str, float]:
    """The numbers under which the law is the `source` between these ends."""
    names, points = LawNumbers.of(law.name), along(task.domain, ends)
    values = np.nan_to_num(evaluate(source, points, earlier), posinf=0.0, neginf=0.0)
    numbers = {names.lower: ends[0], names.upper: ends[1], names.scale: size_of(values) or 1.0}
    blank = earlier.with_numbers(numbers)
    slopes = task.batch([(law.value, points)], blank).evaluate(blank).in_numbers
    units = slopes[[list(blank.numbers).index(name) for name in names.weights]].T
    rows = np.vstack([units / numbers[names.scale], np.diag(RIDGE * WAVES**BENDING)])
    weights = np.linalg.lstsq(rows, np.r_[values / numbers[names.scale], 0 * WAVES])[0]
    return numbers | dict(zip(names.weights, weights.tolist(), strict=True))


def relaid(task: Task, law: Law, solution: Approximation, read: tuple[float, float]) -> dict[str, float]:
    """New numbers for the same law under the same smoothing; none if the old ones suit the values that are `read`."""
    names, numbers, declared = LawNumbers.of(law.name), solution.numbers, law.visits[0]
    old, least = (numbers[names.lower], numbers[names.upper]), policy.LEAST_VISITED * (declared.upper - declared.lower)
    if not (np.isfinite(read).all() and read[0] <= read[1]):
        return {}
    margin = max(least - (read[1] - read[0]), 0.0) / 2
    ends = read[0] - margin, read[1] + margin
    found = laid(task, law, law.value, solution, ends)
    larger, wider = found[names.scale] / numbers[names.scale], (ends[1] - ends[0]) / (old[1] - old[0])
    if np.abs(np.subtract(ends, old)).max() < policy.LAW_DRIFT * (ends[1] - ends[0]) and 1 / 3 < larger < 3:
        return {}
    return found | {names.smoothing: numbers[names.smoothing] * larger * wider ** (0.5 - BENDING)}
