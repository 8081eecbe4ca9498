"""Whether a trivial solution of a nonlinear steady problem is stable.

Each equation is read as the rest state of a flow in which its highest derivative damps: `M u_t = -F(u)`. A change that
grows in that flow is a solution of `J v = rate*M v` with a negative rate.
"""

from dataclasses import dataclass

import numpy as np

from pinnc.collocation.points import draw, is_interior
from pinnc.collocation.rows import Residual, Rows
from pinnc.collocation.space import Space, random_spans
from pinnc.collocation.task import Task
from pinnc.estimate.findings import Finding, quoted
from pinnc.estimate.isolation import is_linear
from pinnc.estimate.ladder import Judgement
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import evaluate
from pinnc.spec import Read

MODES = 24  # the slowest, among which any that grow are expected
RANK = 1e-8
MISFIT = 0.05  # of an eigenpair; a larger one is an artefact of least squares


@dataclass(frozen=True, eq=False)
class Stability:
    """`step` is the change that grows fastest, or else the weakest. `stable` is None if no derivative damps."""

    stable: bool | None
    rows: Rows
    residual: Residual
    space: Space
    step: np.ndarray
    response: np.ndarray  # `J step`


def trivial_functions(judgement: Judgement) -> list[str]:
    """The constant functions of a nonlinear steady problem, unless a constant `guess` asked for one of them."""
    task, judge = judgement.norms.task, judgement.judge
    system, solution = task.system, judgement.approximation
    if task.domain.time or task.has_objectives or any(output.role != "field" for output in system.outputs.values()):
        return []
    names = [name for name in system.functions if not judgement.gaps[name].is_resolved]
    guesses = [system.guesses[name] for name in names if name in system.guesses]
    if not names or any(not np.ptp(evaluate(one, task.sample(one.region, 64), solution)) for one in guesses):
        return []
    # The scale of a trivial function means nothing, so the probe may have to be huge.
    probes = (judge.space.corrected(solution, size * judgement.mode.step) for size in (1.0, 1e10, 1e40))
    return [] if all(is_linear(judge, judge.check.residual(probe).values) for probe in probes) else names


def unstable(names: list[str]) -> Finding:
    message = f"the solution with a constant {quoted(names)} is unstable, and no stable one was found"
    return Finding("unstable", message, f"give a `guess` near another solution, or a constant one to keep `{names[0]}`")


def stability(task: Task, approximation: Approximation) -> Stability:
    space = task.space(random_spans(approximation, task.rng))
    rows = Rows(task, draw(task, 2 * space.size), approximation)
    residual = rows.residual(approximation)
    jacobian = rows.jacobian(residual, space, task.gradients(residual.approximation, space)).T
    inertia, damps = _inertia(rows, residual, space)
    left, sizes, right = np.linalg.svd(np.nan_to_num(np.vstack([jacobian, inertia])), full_matrices=False)
    kept = sizes > RANK * sizes[0]
    a, b = np.split(left[:, kept], 2)
    if damps:
        times, modes = np.linalg.eig(np.linalg.lstsq(a, b)[0])  # a time is the inverse of a rate
        slowest = np.argsort(-np.abs(times))[:MODES]
        times, modes = times[slowest], modes[:, slowest]
        true = np.linalg.norm(a @ modes * times - b @ modes, axis=0) < MISFIT * np.linalg.norm(b @ modes, axis=0)
        growing = np.flatnonzero(true & (times.real < 0) & (np.abs(times.imag) < MISFIT * np.abs(times)))
        mode = modes[:, growing[-1] if len(growing) else 0].real
    else:
        growing, mode = np.empty(0, int), np.linalg.svd(a, full_matrices=False)[2][-1]
    step = (mode / sizes[kept]) @ right[kept]
    return Stability(not len(growing) if damps else None, rows, residual, space, step, jacobian @ step)


def _inertia(rows: Rows, residual: Residual, space: Space) -> tuple[np.ndarray, bool]:
    """The Jacobian of `M`, as (rows, columns), and whether any equation has a derivative that damps.

    If none has, each equation's first function stands in, which still tells smooth changes from rough ones.
    """
    task, at = rows.task, residual.approximation
    inertia, lengths = np.zeros((rows.batch.size, space.size)), task.domain.upper - task.domain.lower
    equations = [
        (placed, slopes, _damping(placed.term.reads))
        for block, placed, slopes in zip(rows.blocks, rows.batch.placed, residual.values.in_reads, strict=True)
        if is_interior(block) and placed.readings
    ]
    damps = any(found for _, _, found in equations)
    for placed, slopes, found in equations:
        if found or not damps:
            index, axes, factor = found or (0, *placed.readings[0].derivative[0])
            reading = placed.readings[index]
            weights = (-1) ** (len(axes) // 2) * factor * slopes[reading.rows.start] / lengths[list(axes)].prod()
            batch = task.batch([(task.system.outputs[reading.function].term, placed.points)], at)
            factors = weights * rows.factors[placed.rows]
            inertia[placed.rows] = space.jacobian(batch, at, batch.evaluate(at), factors, {}).T
    return inertia, damps


def _damping(reads: tuple[Read, ...]) -> tuple[int, tuple[int, ...], float] | None:
    """The read with the highest even derivative along one axis, with that derivative and its factor."""
    pure = [
        (index, axes, factor)
        for index, read in enumerate(reads)
        for axes, factor in read.derivative
        if read.site is None and len(set(axes)) == 1
    ]
    highest = max(pure, key=lambda found: len(found[1]), default=None)
    return highest if highest and len(highest[1]) % 2 == 0 else None
