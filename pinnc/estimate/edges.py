"""A condition can pin a smoothing's layer to the boundary. A value there is then wrong, and the same at each step."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from pinnc import policy
from pinnc.collocation.task import Task
from pinnc.estimate.norms import Norms
from pinnc.geometry import Slice, Whole
from pinnc.geometry.meetings import meetings
from pinnc.linear.pointwise import Conditions
from pinnc.networks.approximation import Approximation
from pinnc.networks.batch import Batch, Reading
from pinnc.networks.evaluation import evaluate, unweighted
from pinnc.spec import Read, System, Term

DEPTHS = policy.NEAR * 4.0 ** -np.arange(12)  # as shares of the domain's size
SAMPLES = 512  # of a condition
PLACES = 32  # of a wall, at most


def steps_beside_edges(norms: Norms, earlier: Approximation, solution: Approximation) -> dict[str, float]:
    """For each report, by how much its step would differ if what it reads on the boundary were read just inside."""
    task, names = norms.task, list(solution.numbers)
    earlier, solution, moves = task.settled(earlier), task.settled(solution), np.zeros(len(names))

    def moved(batch: Batch) -> float:
        (placed,), values = batch.placed, batch.evaluate(solution)
        found = float(np.abs(values.in_numbers).mean(axis=1) @ moves)
        for reading in (one for one in placed.readings if one.site or placed.term.region != Whole()):
            if _is_continuous(task.system, reading):
                continue
            where, slopes = values.inputs[reading.function].where[reading.columns], values.in_reads[0][reading.rows]
            found += np.abs(slopes).sum(axis=0).mean() * _beside(norms, reading, where, earlier, solution)
        return float(np.nan_to_num(found))

    for total in task.totals:
        moves[names.index(total.integral.total)] = moved(total.batch) * total.points.weight.sum()
    return {name: moved(batch) for name, batch in norms.numbers.items()}


def held_beyond(
    task: Task, excess: Term, pair: tuple[Approximation, Approximation], least: float, slow: float
) -> Iterator[int]:
    """The line of each condition that holds the excess above `least` from one smoothing to the next.

    A Newton step on the values at each point meets the conditions, so the networks' own misfit has no part in this.
    It may fall by the factor `slow`. Where they only tie it to other values, it may rise no more: that would be noise.
    The ends of an only axis are tested in any case, as line 0, since a number's equation may hold them.
    """
    domain, (conditions, columns) = task.domain, _linked(task.system, excess)
    ends = [Slice(0, float(end[0])) for end in (domain.lower, domain.upper) if domain.axes == 1]
    if not (regions := (*(one.region or Whole() for one in conditions), *ends)):
        return
    points, holding, bounded = meetings(domain, regions, excess.region or Whole(), SAMPLES)
    batch, found = task.batch(((one, points) for one in (excess, *conditions)), pair[1]), []
    for solution in pair:
        own = batch.evaluate(task.settled(solution))
        misses = own.values.reshape(-1, len(bounded)).T
        slopes = np.zeros((*misses.shape, len(columns)))
        for row, (placed, rates) in enumerate(zip(batch.placed, own.in_reads, strict=True)):
            for read, reading in zip(placed.term.reads, placed.readings, strict=True):
                if not read.site:
                    slopes[:, row, columns.index(read)] = rates[reading.rows.start]
        solved = Conditions(slopes[:, 1:], misses[:, 1:], holding[: len(conditions)].T)
        found.append(misses[:, 0] + (slopes[:, 0] * solved.values).sum(axis=1))
    there, here = np.where(bounded & np.isfinite(found).all(axis=0), found, 0.0)
    stays = (there <= slow * here) & (solved.fix(slopes[:, 0]) | (here <= slow * there))
    for line, holds in zip([*(one.line for one in conditions), 0, 0], holding, strict=False):
        worst = np.argmax(holds * here)
        if holds[worst] and here[worst] > least and stays[worst]:
            yield line


def _linked(system: System, excess: Term) -> tuple[list[Term], list[Read]]:
    """The stated conditions that share a value with the excess, or with one that does; and all their values."""
    left = [one for one in system.residuals if one.constrains and one.kind in ("boundary", "initial")]
    conditions, values = [], [read for read in excess.reads if not read.site]
    while near := [one for one in left if one not in conditions and set(one.reads) & set(values)]:
        conditions += near
        values += dict.fromkeys(read for one in near for read in one.reads if not read.site and read not in values)
    return conditions, values


def _is_continuous(system: System, reading: Reading) -> bool:
    """The equations hold a higher derivative of it. An adjoint jumps all the same under a point mass."""
    reads = (read for term in system.residuals for read in term.reads if read.function == reading.function)
    held = [Counter(along) for read in reads for along, _ in read.derivative]
    below = all(any(Counter(along) < other for other in held) for along, _ in reading.derivative)
    return below and system.outputs[reading.function].role != "adjoint"


def _beside(
    norms: Norms, reading: Reading, where: np.ndarray, earlier: Approximation, solution: Approximation
) -> float:
    domain, where = norms.task.domain, where[:: 1 + len(where) // PLACES]
    along = np.kron(np.r_[DEPTHS, -DEPTHS][:, None], np.diag(domain.upper - domain.lower))
    at = (where + np.vstack([0 * along[0], along])[:, None]).reshape(-1, domain.axes)
    inside = domain.contains(Whole(), at, 0.0).reshape(-1, len(where))
    if not (on_edge := ~inside[1:].all(axis=0)).any():
        return 0.0
    term = Term("", _read, (Read(reading.function, reading.derivative),), Whole(), "interior")
    rough, fine = (evaluate(term, unweighted(domain, at), one).reshape(inside.shape) for one in (earlier, solution))
    return float(np.mean(on_edge * np.where(inside, np.abs(rough - fine - (rough - fine)[0]), 0).max(axis=0)))


def _read(point: Any, normal: Any, numbers: Any, reads: tuple[Any, ...]) -> Any:
    return reads[0]
