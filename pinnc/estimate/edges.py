"""A condition can pin a smoothing's layer to the boundary. A value there is then wrong, and the same at each step."""

from collections import Counter
from typing import Any

import numpy as np

from pinnc import policy
from pinnc.collocation.task import Task
from pinnc.estimate.norms import Norms
from pinnc.geometry import Whole
from pinnc.networks.approximation import Approximation
from pinnc.networks.batch import Batch, Reading
from pinnc.networks.evaluation import evaluate, unweighted
from pinnc.spec import Read, System, Term

DEPTHS = policy.NEAR * 4.0 ** -np.arange(12)  # as shares of the domain's size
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


def is_held_beyond(task: Task, excess: Term, earlier: Approximation, solution: Approximation, least: float) -> bool:
    """Whether a condition at an end of the only axis holds the excess above `least`, whatever the smoothing.

    With more axes, a network's own misfit along a wall would pass for that.
    """
    domain, ends = task.domain, np.array([task.domain.lower, task.domain.upper])
    if domain.axes > 1 or not len(at := ends[domain.contains(excess.region or Whole(), ends)]):
        return False
    there, here = (evaluate(excess, unweighted(domain, at), task.settled(one)) for one in (earlier, solution))
    return bool(((here > least) & (np.abs(here - there) < policy.LINEAR * here)).any())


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
