"""Whether a solution of a nonlinear steady problem is stable.

Each equation is read as the rest state of a flow in which its highest derivative damps: `M u_t = -F(u)`. A change that
grows in that flow is a solution of `J v = rate*M v` with a negative rate.

A system of first order has no such flow. There `M` is the part of `J` without derivatives, and a rate between 0 and 1
means that a shorter domain would be at a point of branching: Jacobi's test.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from pinnc.collocation.points import draw, is_interior
from pinnc.collocation.rows import Residual, Rows
from pinnc.collocation.space import Space, random_spans
from pinnc.collocation.task import Task
from pinnc.estimate.findings import Finding, place, quoted
from pinnc.estimate.gaps import Gap
from pinnc.estimate.members import corners
from pinnc.geometry.ranges import spread
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import evaluate
from pinnc.spec import Read

MODES = 24  # the slowest, among which any that grow are expected
RANK = 1e-8
MISFIT = 0.05  # of an eigenpair; a larger one is an artefact of least squares


@dataclass(frozen=True, eq=False)
class Stability:
    """`step` is the change that grows fastest, or else the weakest. `stable` is None if no test decides."""

    stable: bool | None
    rows: Rows
    residual: Residual
    space: Space
    step: np.ndarray
    response: np.ndarray  # `J step`


def may_branch(task: Task) -> bool:
    """Whether it is a nonlinear steady problem without a cost."""
    fields = all(output.role == "field" for output in task.system.outputs.values())
    return fields and not (task.system.linear or task.domain.time or task.has_objectives)


def trivial_members(task: Task, solution: Approximation, gaps: Mapping[str, Gap]) -> Iterator[tuple[Task, list[str]]]:
    """The problem, or some members of a family, with its constant functions; unless a constant `guess` asks for one."""
    system, ranges = task.system, task.domain.ranges
    shares = np.vstack([corners(len(ranges)), np.outer([0.25, 0.5, 0.75], np.ones(len(ranges)))])
    for member in spread(ranges, shares) if ranges else [()]:
        own = replace(task, member=tuple(member))
        wholes = {name: system.outputs[name].whole or name for name in system.functions}
        names = [name for name, whole in wholes.items() if _is_constant(own, solution, whole, gaps[whole])]
        guesses = [system.guesses[name] for name in names if name in system.guesses]
        if names and all(np.ptp(evaluate(one, own.sample(one.region, 64), solution)) for one in guesses):
            yield own, names


def _is_constant(task: Task, solution: Approximation, name: str, gap: Gap) -> bool:
    if not (task.member and gap.is_resolved):
        return not gap.is_resolved
    term = task.system.outputs[name].term
    values = evaluate(term, task.sample(term.region, 64), solution, task.bases)
    return not replace(gap, size=float(values.std())).is_resolved


def unstable(task: Task, names: list[str]) -> Finding:
    message = f"the solution with a constant {quoted(names)} is unstable"
    hint = f"give a `guess` near another solution, or a constant one to keep `{names[0]}`"
    if not task.member:
        return Finding("unstable", f"{message}, and no stable one was found", hint)
    axes = range(task.domain.axes - len(task.member), task.domain.axes)
    return Finding(
        "unstable", f"{message} at {place(task.system, np.r_[np.zeros(axes.start), task.member], axes)}", hint
    )


def stability(task: Task, approximation: Approximation) -> Stability:
    space = task.space(random_spans(approximation, task.rng))
    rows = Rows(task, draw(task, 2 * space.size), approximation)
    residual = rows.residual(approximation)
    jacobian = rows.jacobian(residual, space, task.gradients(residual.approximation, space)).T
    inertia, damps = _inertia(rows, residual, space)
    left, sizes, right = np.linalg.svd(np.nan_to_num(np.vstack([jacobian, inertia])), full_matrices=False)
    kept = sizes > RANK * sizes[0]
    a, b = np.split(left[:, kept], 2)
    times, modes = np.linalg.eig(np.linalg.lstsq(a, b)[0])  # a time is the inverse of a rate
    slowest = np.argsort(-np.abs(times))[:MODES]
    times, modes = times[slowest], modes[:, slowest]
    true = np.linalg.norm(a @ modes * times - b @ modes, axis=0) < MISFIT * np.linalg.norm(b @ modes, axis=0)
    grows = times.real < 0 if damps else times.real > 1 + MISFIT
    growing = np.flatnonzero(true & grows & (np.abs(times.imag) < MISFIT * np.abs(times)))
    mode = modes[:, growing[-1]].real if len(growing) else np.linalg.svd(a, full_matrices=False)[2][-1]
    step = (mode / sizes[kept]) @ right[kept]
    return Stability(False if len(growing) else damps or None, rows, residual, space, step, jacobian @ step)


def _inertia(rows: Rows, residual: Residual, space: Space) -> tuple[np.ndarray, bool]:
    """The Jacobian of `M`, as (rows, columns), and whether any equation has a derivative that damps."""
    task, at = rows.task, residual.approximation
    inertia, lengths = np.zeros((rows.batch.size, space.size)), task.domain.upper - task.domain.lower
    triples = zip(rows.blocks, rows.batch.placed, residual.values.in_reads, strict=True)
    equations = [(placed, slopes) for block, placed, slopes in triples if is_interior(block)]
    damps = any(_damping(placed.term.reads) for placed, _ in equations)
    for placed, slopes in equations:
        reads = placed.term.reads
        for index, axes, factor in _damping(reads) if damps else (one for one in _local(reads) if not one[1]):
            reading = placed.readings[index]
            weights = (-1) ** (len(axes) // 2) * factor * slopes[reading.rows.start] / lengths[list(axes)].prod()
            batch = task.batch([(task.system.outputs[reading.function].term, placed.points)], at)
            factors = weights * rows.factors[placed.rows]
            inertia[placed.rows] += space.jacobian(batch, at, batch.evaluate(at), factors, {}).T
    return inertia, damps


def _local(reads: tuple[Read, ...]) -> list[tuple[int, tuple[int, ...], float]]:
    """Each derivative at the term's own point: the index of its read, its axes and its factor."""
    return [(index, *part) for index, read in enumerate(reads) if read.site is None for part in read.derivative]


def _damping(reads: tuple[Read, ...]) -> list[tuple[int, tuple[int, ...], float]]:
    """The highest derivative along one axis, if its order is even."""
    pure = sorted((one for one in _local(reads) if len(set(one[1])) == 1), key=lambda one: -len(one[1]))
    return [one for one in pure[:1] if len(one[1]) % 2 == 0]
