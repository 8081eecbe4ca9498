"""The change in the solution that the equations notice least. It shows whether the solution is isolated."""

from dataclasses import dataclass

import numpy as np

from pinnc.train.correction import ROWS_AT_ONCE, Correction
from pinnc.train.gauge import Gauge
from pinnc.train.rows import in_parts

PLAINLY_STABLE = 100.0
SINGULAR = 1e9


@dataclass(frozen=True, eq=False)
class Mode:
    """`amplification` is the relative size of the change over that of the residuals it causes, at fresh points."""

    amplification: float
    step: np.ndarray  # in the correction's space
    change: np.ndarray  # in the gauge's rows


def weakest_mode(correction: Correction, gauge: Gauge) -> Mode:
    """Maximizes `|V d|/|J d|` by power iteration, where V is the gauge's Jacobian and `J = Q R`."""
    approximation, space, check = correction.after.approximation, correction.space, correction.check
    seen, triangle, task = gauge.jacobian(approximation, space), correction.linearized, check.task
    change = task.rng.normal(size=seen.shape[1])
    for _ in range(6):
        step = triangle.solve(triangle.solve(seen @ change, transposed=True))
        change = step @ seen
        size = np.linalg.norm(change) or 1.0
        step, change = step / size, change / size
    if (fitted := float(np.linalg.norm(change) / np.linalg.norm(triangle.matrix @ step))) < PLAINLY_STABLE:
        return Mode(fitted, step, change)
    squares, gradients = 0.0, task.gradients(approximation, space)
    for rows in in_parts(task, check.blocks, approximation, ROWS_AT_ONCE):
        caused = step @ rows.jacobian(rows.residual(approximation), space, gradients)
        for part in rows.by_block(np.square(np.where(rows.vanishing, caused, caused / task.trust))):
            # A few points may see a spike that the step hid between its own points, on top of a true null mode.
            squares += np.sort(part)[: len(part) - len(part) // 100].sum()
    return Mode(float(np.linalg.norm(change) / (np.sqrt(squares) + 1e-300)), step, change)


def is_isolated(mode: Mode, poorer: Mode | None, defect: float) -> bool:
    """A true null mode is amplified ever more as the space grows, and a merely weak one settles."""
    settled = poorer is not None and mode.amplification < min(3 * poorer.amplification, SINGULAR)
    return mode.amplification < PLAINLY_STABLE or (settled and mode.amplification * defect < 1)
