"""A function that only data determine is the smoothest that fits: a spline, with a weight that follows the noise."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pinnc import policy
from pinnc.collocation.linearized import triangle
from pinnc.collocation.points import Peaks, draw
from pinnc.collocation.rows import Rows
from pinnc.collocation.task import Task
from pinnc.estimate.correction import Correction, correct, persevered
from pinnc.estimate.norms import Norms
from pinnc.networks.approximation import Approximation, Span

PASSES = 3
NOISY = 1e-4  # of the data's typical size


class Smoothing(NamedTuple):
    weight: float
    noise: float  # as stated, or else the scatter about the fit; over the typical size of the data


def with_smoothing(task: Task, approximation: Approximation, has_time: Callable[[float], bool], near: Peaks) -> Task:
    """The task with the weight that suits its data, chosen anew after each Newton step until it stays."""
    spans = [Span(name, fitted.weights) for name, fitted in approximation.functions.items()]
    for _ in range(PASSES if task.bendings else 0):
        strict = replace(task, strict=True, objective_weight=min(task.objective_weight, policy.LEAST_OBJECTIVE_WEIGHT))
        chosen = _chosen(strict, approximation, spans).weight
        if chosen == task.smoothing:
            break
        task = replace(task, smoothing=chosen)
        step = persevered(correct(task, approximation, task.space(spans), has_time, near), has_time)
        approximation = step.after.approximation if step.after.loss < step.before.loss else approximation
    return task


def smoothing_errors(judge: Correction, norms: Norms) -> dict[str, float]:
    """What the smoothing decides rather than the data: every rung shares it, so a spline of higher order must show it.

    Where the data are noisy, that is a statistical error, and no part of the distance from the best fit.
    """
    task, solution = judge.check.task, judge.after.approximation
    if not task.bendings:
        return {}
    rival = replace(task, bending=task.bending + 1, objective_weight=policy.LEAST_OBJECTIVE_WEIGHT)
    spans = judge.space.spans[: 3 * len(solution.functions)]
    own, other = (_chosen(one, solution, spans) for one in (task, rival))
    if other.noise > max(NOISY, own.noise / 2):  # a scatter that a better spline removes is no noise
        return {}
    rival = replace(rival, smoothing=other.weight)
    first = correct(rival, solution, rival.space(spans), lambda work: True, judge.peaks)
    refitted = persevered(first, lambda work: True)
    return {name: 1.5 * gap.error for name, gap in norms.gaps(solution, refitted.undamped).items()}


def _chosen(task: Task, approximation: Approximation, spans: Sequence[Span]) -> Smoothing:
    """The discrepancy principle where the noise is stated, and generalized cross-validation where it is not."""
    space, blocks = task.space(spans), draw(replace(task, smoothing=1.0), 1500, all_data=True)
    terms = [data.term for data in task.system.observations]
    data = Rows(task, [block for block in blocks if block.term in terms], approximation)
    bending = Rows(replace(task, smoothing=1.0), [block for block in blocks if block.role == "smooth"], approximation)
    rest = Rows(task, [block for block in blocks if block.role != "smooth"], approximation)
    fit, smooth = triangle([rest], approximation, space).damped(1e-13), triangle([bending], approximation, space)
    residual, count = data.residual(approximation), data.batch.size
    jacobian = data.jacobian(residual, space, task.gradients(approximation, space))
    misfits, degrees, weights = [], [], 10 ** np.arange(-2 - 2 * task.bending, 0.1, 0.25)
    for weight in weights:
        both = fit.with_rows(np.asfortranarray(weight * smooth.matrix), weight * smooth.right, triangular=True)
        squares = np.sum((residual.scaled + both.step @ jacobian) ** 2)
        misfits.append(squares * (task.objective_size / task.objective_weight) ** 2)
        degrees.append(count - np.sum(both.solve(jacobian, transposed=True) ** 2))
    if not np.isfinite(misfits).all():
        return Smoothing(task.smoothing, 0.0)
    if all(one.noise is not None for one in task.system.observations):
        allowed = max(count, 1.05 * min(misfits))
        return Smoothing(float(weights[np.less_equal(misfits, allowed)].max()), math.sqrt(count) / task.objective_size)
    # Near interpolation the score is 0/0.
    scores = np.where(np.greater(degrees, 0.1 * count), misfits / np.square(degrees), np.inf)
    best = int(np.argmin(scores))
    return Smoothing(
        float(weights[best]), math.sqrt(count * misfits[best] / max(degrees[best], 0.1)) / task.objective_size
    )
