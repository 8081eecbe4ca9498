"""What a switch on the solution may do to a number: two solutions can agree on it, and both lie on the wrong side."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pinnc import policy
from pinnc.networks.approximation import Approximation
from pinnc.networks.batch import Batch, Placed
from pinnc.spec import VALUE


@dataclass(frozen=True, eq=False)
class Compared:
    """A batch of one term, with its reads under two solutions."""

    placed: Placed
    judged: Approximation
    better: Approximation
    rough: np.ndarray
    fine: np.ndarray

    @staticmethod
    def of(batch: Batch, judged: Approximation, better: Approximation) -> "Compared":
        (placed,), (rough,), (fine,) = batch.placed, batch.reads(judged), batch.reads(better)
        return Compared(placed, judged, better, rough, fine)


def jump(term: Compared, errors: Mapping[str, float]) -> np.ndarray:
    """At each point of one term, what its slopes do not explain of its change as each input moves across its error.

    `errors` are those of whole functions, and the jumps of totals, which are passed on.
    """
    placed, judged, better, rough, reads = term.placed, term.judged, term.better, term.rough, term.fine
    numbers, slopes = better.vector, np.nan_to_num(placed.compute(reads, better.vector)[1:])
    jumps = np.array([errors.get(name, 0.0) for name in better.numbers])
    moves = [(0 * reads, move) for move in np.diag(policy.RESOLVED * np.abs(judged.vector - numbers) + jumps)]
    for reading in placed.readings:
        move, rows = np.zeros_like(reads), reading.rows
        least = errors.get(reading.function, 0.0) * (reading.derivative == VALUE)
        move[rows] = policy.RESOLVED * np.maximum(np.abs(rough[rows] - reads[rows]), least)
        moves.append((move, 0 * numbers))
    found = jumps @ np.abs(slopes[len(reads) :])
    for move, shift in moves:
        if move.any() or shift.any():
            up, down = (placed.compute(reads + side * move, numbers + side * shift)[0] for side in (1, -1))
            linear = (slopes[: len(reads)] * move).sum(axis=0) + shift @ slopes[len(reads) :]
            found += np.nan_to_num(np.abs((up - down) / 2 - linear))
    return found
