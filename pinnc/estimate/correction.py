"""The tangent correction: one Newton step in function space, on fresh points and with almost no damping."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from pinnc import policy
from pinnc.collocation.linearized import triangle, within_bounds
from pinnc.collocation.points import NO_PEAKS, Peaks, draw_refined, is_refinable, more_like, where_large
from pinnc.collocation.rows import Block, Residual, Rows, in_parts
from pinnc.collocation.space import Space
from pinnc.collocation.task import Task
from pinnc.linear.dense import Triangle
from pinnc.networks.approximation import Approximation
from pinnc.runtime.monitor import OutOfTime

Spikes: TypeAlias = Sequence[Peaks]

ADDED = 0.08  # of the rows, in each pass that looks for spikes
PASSES = 3
ROWS_AT_ONCE = 3000
LEAST_DAMPING = 1e-13


@dataclass(frozen=True, eq=False)
class Correction:
    """`before` and `after` are taken on `check`, a further set of fresh points that the step has not seen."""

    space: Space
    linearized: Triangle
    check: Rows
    before: Residual
    after: Residual
    undamped: Approximation  # where the full step leads
    spikes: Spikes
    peaks: Peaks  # near which the next correction should look
    damping: float = 0.0  # beyond the least
    settled: bool = True  # whether it has reached the minimum in its space, if it sought one

    @property
    def defect(self) -> float:
        return self.check.defect(self.after)

    @property
    def ratio(self) -> float:
        """The share of the defect that the step leaves."""
        before = self.check.defect(self.before)
        return self.defect / before if before > policy.ROUNDING else 0.0


def rows_for(columns: int) -> int:
    return max(round(policy.ROWS_PER_COLUMN * columns), policy.LEAST_ROWS)


def correction_work(columns: int) -> float:
    return 2.5 * max(policy.ROWS_PER_COLUMN * columns, policy.LEAST_ROWS) * columns * (columns + 400)


def correct(
    task: Task,
    approximation: Approximation,
    space: Space,
    has_time: Callable[[float], bool],
    near: Peaks = NO_PEAKS,
    earlier: Spikes = (),
) -> Correction:
    rows = rows_for(space.size)

    def parts(blocks: Sequence[Block]) -> Iterator[Rows]:
        for some in in_parts(task, blocks, approximation, ROWS_AT_ONCE):
            if not has_time(2.0 * some.batch.size * space.size**2):
                raise OutOfTime
            yield some

    blocks, near = draw_refined(task, approximation, rows, near, all_data=True)
    spikes = [spike for points in earlier for spike in more_like(blocks, points)]
    fresh, near = draw_refined(task, approximation, policy.LEAST_ROWS, near, all_data=True)
    check = Rows(task, fresh, approximation)
    before = check.residual(approximation)
    damping = min(max(1e-9 * check.defect(before), LEAST_DAMPING), 1e-10)
    start = Triangle.damping(damping, space.size)
    damped, found = triangle(parts([*blocks, *spikes]), approximation, space, start), list(earlier)
    # A step may hide spikes between its points. Rows are added where it does, and the solve is repeated.
    wanted = {block.term: math.ceil(block.count * ADDED) for block in blocks if is_refinable(block)}
    for _ in range(PASSES if wanted else 0):
        if not has_time(0.25 * correction_work(space.size)):
            break
        stepped = space.corrected(approximation, damped.step)
        pool = int(np.clip(space.size / 100, 8, 8 if task.is_vast else 40))
        near = where_large(task, stepped, wanted, near, pool, power=2)
        added = Rows(task, more_like(blocks, near), approximation)
        seen = added.defect(added.residual(stepped))
        if not seen > policy.OVERFIT * damped.left:
            break
        damped = triangle([added], approximation, space, damped)
        found.append(near)
    free, damped = damped, within_bounds(damped, space, approximation)
    full = check.residual(space.corrected(approximation, damped.step))
    best = Correction(space, free, check, before, full, full.approximation, found[-PASSES:], near)
    # More damping helps only where the step overshoots, through a nonlinearity.
    for heavier in () if best.ratio < policy.GOOD_RATIO else (1e-7, 1e-5, 1e-3):
        after = check.residual(space.corrected(approximation, damped.damped(heavier).step))
        if not after.loss < best.after.loss and math.isfinite(best.after.loss) and best.ratio < 1:
            break
        best = min(best, replace(best, after=after, damping=heavier), key=lambda correction: correction.after.loss)
    return best


def persevered(first: Correction, has_time: Callable[[float], bool]) -> Correction:
    """A full step toward the data breaks the equations in second order, and the next full steps mend that."""
    latest = first
    for _ in range(PASSES + 1):
        if not latest.damping and latest.after.loss < latest.before.loss:
            break
        if not math.isfinite(latest.check.residual(latest.undamped).loss):
            return first
        latest = correct(first.check.task, latest.undamped, first.space, has_time, latest.peaks)
    return latest if latest.after.loss < first.after.loss else first
