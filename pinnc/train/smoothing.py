"""A function that only data determine is the smoothest that fits: a spline, with a weight that follows the noise."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pinnc.networks.approximation import Approximation, Span
from pinnc.train.collocation import draw
from pinnc.train.correction import correct, persevered
from pinnc.train.linear import triangle
from pinnc.train.rows import Rows
from pinnc.train.task import Task

WEIGHTS = 10 ** np.arange(-8, 0.1, 0.25)
PASSES = 3


def with_smoothing(task: Task, approximation: Approximation, has_time: Callable[[float], bool]) -> Task:
    """The task with the weight that suits its data, chosen anew after each Newton step until it stays."""
    spans = [Span(name, fitted.weights) for name, fitted in approximation.functions.items()]
    for _ in range(PASSES if task.bendings else 0):
        chosen = _chosen(replace(task, strict=True, trust=min(task.trust, 1e-3)), approximation, spans)
        if chosen == task.smoothing:
            break
        task = replace(task, smoothing=chosen)
        step = persevered(correct(task, approximation, task.space(spans), has_time), has_time)
        approximation = step.after.approximation if step.after.loss < step.before.loss else approximation
    return task


def _chosen(task: Task, approximation: Approximation, spans: list[Span]) -> float:
    """The discrepancy principle where the noise is stated, and generalized cross-validation where it is not."""
    space, blocks = task.space(spans), draw(replace(task, smoothing=1.0), 1500, all_data=True)
    terms = [data.term for data in task.system.observations]
    data = Rows(task, [block for block in blocks if block.term in terms], approximation)
    bending = Rows(replace(task, smoothing=1.0), [block for block in blocks if block.role == "smooth"], approximation)
    rest = Rows(task, [block for block in blocks if block.role != "smooth"], approximation)
    fit, smooth = triangle([rest], approximation, space).damped(1e-13), triangle([bending], approximation, space)
    residual, count = data.residual(approximation), data.batch.size
    jacobian = data.jacobian(residual, space, task.gradients(approximation, space))
    misfits, freedoms = [], []
    for weight in WEIGHTS:
        both = fit.with_rows(np.asfortranarray(weight * smooth.matrix), weight * smooth.right, triangular=True)
        misfits.append(np.sum((residual.scaled + both.step @ jacobian) ** 2) * (task.objective_size / task.trust) ** 2)
        freedoms.append(count - np.sum(both.solve(jacobian, transposed=True) ** 2))
    if not np.isfinite(misfits).all():
        return task.smoothing
    if all(one.noise is not None for one in task.system.observations):
        allowed = max(count, 1.05 * min(misfits))
        return float(WEIGHTS[np.less_equal(misfits, allowed)].max())
    # Near interpolation the score is 0/0.
    scores = np.where(np.greater(freedoms, 0.1 * count), misfits / np.square(freedoms), np.inf)
    return float(WEIGHTS[np.argmin(scores)])
