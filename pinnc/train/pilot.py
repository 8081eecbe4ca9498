"""Newton's method in a random network's tangent space. It is rough, but blind to units, as training is not."""

import math
from collections.abc import Set
from dataclasses import replace

from pinnc import policy
from pinnc.collocation.linearized import triangle
from pinnc.collocation.points import draw
from pinnc.collocation.rows import Rows
from pinnc.collocation.scales import balanced, rescaled
from pinnc.collocation.space import RANDOM_COLUMNS, random_spans
from pinnc.collocation.task import Task
from pinnc.collocation.two_scale import first_weights
from pinnc.networks.approximation import Approximation, Fitted
from pinnc.spec import Settings

STEPS = 8


def piloted(task: Task, start: Approximation, given: Set[str], bold: float = 0.0) -> tuple[Task, Approximation, float]:
    """A rough solution with its defect. The `given` functions are kept as they start.

    A cautious pilot takes only steps that help, and stops once the sizes settle. A `bold` one takes that share of
    every Newton step, which can cross a ridge of the loss, and stops once the equations hold.
    """
    stand_ins = {name: _small(f, task) for name, f in start.functions.items() if name not in given}
    pilot, settings, defect = replace(start, functions={**start.functions, **stand_ins}), task.settings, math.inf
    spans = random_spans(pilot, task.rng)
    task = replace(task, settings=replace(settings, balance=Settings().balance)).sized_for(pilot)
    if len(stand_ins) > 1:
        pilot = balanced(Rows(task, draw(task, 500), pilot), pilot, list(stand_ins))
        task = task.sized_for(pilot)
    for _ in range(2 * STEPS if bold else STEPS):
        space = task.space(spans)
        rows = Rows(task, draw(task, 2 * space.size), pilot)
        rows.batch.compile_ahead(pilot)
        residual = rows.residual(pilot)
        if (defect := rows.defect(residual)) < policy.ROUGHLY_SOLVED and bold:
            break
        if not math.isfinite(residual.loss):
            pilot = _raised(pilot, given)
            continue
        linearized = triangle([rows], pilot, space)
        steps = ((bold or 1.0) * linearized.damped(damping).step for damping in (1e-4, 1e-2, 1.0))
        trials = (space.corrected(pilot, step) for step in steps)
        most = math.inf if bold else residual.loss
        pilot = next((trial for trial in trials if rows.residual(trial).loss < most), pilot)
        task, pilot = rescaled(rows, pilot)
        if task is rows.task and not bold:
            break
    return replace(task, settings=settings), pilot, defect


def _small(fitted: Fitted, task: Task) -> Fitted:
    if fitted.layout.size <= 4 * RANDOM_COLUMNS:
        return fitted
    network = replace(fitted.network, architecture="mlp", width=min(fitted.network.width, 24), depth=2)
    return Fitted(network, first_weights(network, task.rng), fitted.offset, fitted.scale)


def _raised(approximation: Approximation, given: Set[str]) -> Approximation:
    """Zero is a poor start for an equation with `log(u)` or `1/u`."""
    functions = {
        name: fitted
        if name in given or fitted.network.envelope
        else replace(fitted, offset=10 * fitted.offset or 1.0, tangents=())
        for name, fitted in approximation.functions.items()
    }
    return replace(approximation, functions=functions)
