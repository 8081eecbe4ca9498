"""Shocks: in first-order equations whose speeds depend on the solution, characteristics run into each other."""

import math

import numpy as np

from pinnc.estimate.findings import Finding, place
from pinnc.estimate.ladder import Judgement
from pinnc.geometry import Points, Whole
from pinnc.networks.batch import Placed
from pinnc.spec import VALUE, Read, Term

UNRESOLVED = 1e-3  # a defect
CRUSHED = 4.0  # the logarithm of the factor by which characteristics have closed in
EVEN = 4000  # points
SLABS = 12
NUDGE = 1e-7  # of the domain


def shock(judgement: Judgement) -> Finding | None:
    task, approximation = judgement.norms.task, judgement.judge.before.approximation
    system, domain = task.system, task.domain
    terms = [term for term in system.residuals if term.kind == "interior" and _is_first_order(term)]
    names = sorted({read.function for term in terms for read in term.reads if read.derivative != VALUE})
    if domain.time is None or not (domain.space and terms and len(names) == len(terms)):
        return None
    crowded = [block.points for block in judgement.judge.check.blocks if block.term in terms]
    if not (crowded and judgement.mode.defect > UNRESOLVED):
        return None
    points = Points(*map(np.concatenate, zip(task.sample(Whole(), EVEN), *crowded, strict=True)))
    rates = np.zeros(len(points.at))
    batch = task.batch(((term, points) for term in terms), approximation)
    reads = batch.reads(approximation)
    for axis in range(domain.space):
        # Only the values move, so that speeds which vary by themselves, or with a slope as at a kink, do not count.
        step = NUDGE * (domain.upper - domain.lower)[axis]
        ahead = points._replace(at=points.at + step * np.eye(domain.axes)[axis])
        later = task.batch(((term, ahead) for term in terms), approximation).reads(approximation)
        nudged = [
            np.where([[read.derivative == VALUE] for read in term.reads], moved, here)
            for term, here, moved in zip(terms, reads, later, strict=True)
        ]
        here, there = (_speeds(batch.placed, taken, approximation.vector, names, axis) for taken in (reads, nudged))
        rates = np.maximum(rates, ((here - there) / step).max(axis=1))
    (start, end), times = domain.time, points.at[:, domain.space]
    slabs = ((times - start) / (end - start) * SLABS).astype(int)
    closing = np.array([rates[slabs == slab].max(initial=0.0) for slab in range(SLABS)]) * (end - start) / SLABS
    # Characteristics that close in at the rate r meet after a time 1/r. The start is the part to believe most.
    meetings = (times + 1 / rates)[:EVEN]
    early = np.quantile(meetings[slabs[:EVEN] == 0], 0.04, method="lower")
    breaking = early if early < end else np.quantile(meetings, 0.004, method="lower")
    if not (closing.sum() > CRUSHED and breaking < end):
        return None
    worst, name, clock = points.at[np.argmax(rates)], names[0], system.coordinates[domain.space]
    viscosity = f"{name}_{system.coordinates[0] * 2}" if domain.space == 1 else f"lap({name})"
    message = (
        f"a shock forms near {system.labels[domain.space]} = {breaking:.2g}: characteristics cross, and `{name}` "
        f"has no continuous solution after that; it is steepest near {place(system, worst)}"
    )
    hint = f"add a small viscosity, such as `nu*{viscosity}` beside `{name}_{clock} =`, or end the time sooner"
    # A front that is steep from the start may be held open by a source, and only need more training.
    return Finding("shock", message, hint, patience=2 if closing.max() > 3 * closing[0] else math.inf)


def _is_first_order(term: Term) -> bool:
    return not any(read.site or len(axes) > 1 for read in term.reads for axes, _ in read.derivative)


def _speeds(
    placed: list[Placed], reads: list[np.ndarray], numbers: np.ndarray, names: list[str], axis: int
) -> np.ndarray:
    """For `A u_t + B u_x = f`, the eigenvalues of `B/A` at each point, in order."""
    time = placed[0].points.normal.shape[1]
    matrices = np.zeros((2, placed[0].count, len(names), len(names)))
    for row, (one, taken) in enumerate(zip(placed, reads, strict=True)):
        for read, slope in zip(one.term.reads, one.compute(taken, numbers)[1:], strict=False):
            if read.function in names:
                matrices[:, :, row, names.index(read.function)] += np.outer(_factors(read, time, axis), slope)
    ahead, across = np.nan_to_num(matrices, posinf=0.0, neginf=0.0)
    return np.sort(np.linalg.eigvals(np.linalg.pinv(ahead) @ across).real, axis=1)


def _factors(read: Read, *axes: int) -> list[float]:
    return [dict(read.derivative).get((axis,), 0.0) for axis in axes]
