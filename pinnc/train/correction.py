"""The tangent correction: one Newton step in function space, on fresh points and with almost no damping."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pinnc.networks.approximation import Approximation
from pinnc.train.collocation import draw_refined
from pinnc.train.linear import Triangle, triangle
from pinnc.train.monitor import OutOfTime
from pinnc.train.rows import Residual, Rows, in_parts
from pinnc.train.space import Space
from pinnc.train.task import Task

ROWS_PER_COLUMN = 3.5
LEAST_ROWS = 2500
ROWS_AT_ONCE = 4096
LEAST_DAMPING = 1e-13
ROUNDING = 1e-12  # a defect that no step can be expected to lower


@dataclass(frozen=True, eq=False)
class Correction:
    """`before` and `after` are taken on `check`, a further set of fresh points that the step has not seen."""

    space: Space
    linearized: Triangle
    check: Rows
    before: Residual
    after: Residual
    damping: float

    @property
    def defect(self) -> float:
        return self.check.defect(self.after)

    @property
    def ratio(self) -> float:
        """The share of the defect that the step leaves."""
        before = self.check.defect(self.before)
        return self.defect / before if before > ROUNDING else 0.0


def correction_work(columns: int) -> float:
    return 2.5 * max(ROWS_PER_COLUMN * columns, LEAST_ROWS) * columns * (columns + 400)


def correct(task: Task, approximation: Approximation, space: Space, has_time: Callable[[], bool]) -> Correction:
    rows = max(round(ROWS_PER_COLUMN * space.size), LEAST_ROWS)
    blocks = draw_refined(task, approximation, rows, all_data=True)

    def parts() -> Iterator[Rows]:
        for some in in_parts(task, blocks, approximation, ROWS_AT_ONCE):
            if not has_time():
                raise OutOfTime
            yield some

    undamped = triangle(parts(), approximation, space)
    check = Rows(task, draw_refined(task, approximation, LEAST_ROWS, all_data=True), approximation)
    before = check.residual(approximation)
    damping = min(max(1e-7 * check.defect(before), LEAST_DAMPING), 1e-10)
    best, lightest = None, None
    # Damping helps only where the step overshoots: between the points, or through a nonlinearity.
    for _ in range(4):
        damped = undamped.damped(damping)
        lightest = lightest or damped
        after = check.residual(space.corrected(approximation, damped.step))
        if best is None or after.loss < best.after.loss:
            best = Correction(space, lightest, check, before, after, damping)
        if best.ratio < 0.5 or (math.isfinite(after.loss) and after.loss > 1.5 * best.after.loss):
            break
        damping *= 100
    assert best is not None
    return best
