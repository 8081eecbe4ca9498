"""The change in the solution that the equations notice least. It shows whether the solution is isolated."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pinnc import policy
from pinnc.collocation.rows import in_parts
from pinnc.estimate.correction import ROWS_AT_ONCE, Correction
from pinnc.estimate.norms import Norms
from pinnc.networks.batch import Values

TINY = 1e-8


@dataclass(frozen=True, eq=False)
class Mode:
    """`amplification` is the relative size of the change over that of the residuals it causes, at fresh points."""

    amplification: float
    step: np.ndarray  # in the correction's space
    change: np.ndarray  # in the rows of `Norms.jacobian`
    defect: float  # of the approximation at which the problem was linearized
    poorer: float = math.nan  # the amplification on the rung before
    fall: float = 1.0  # of the defect since then

    @property
    def is_null(self) -> bool:
        """Whether only rounding holds it back, on two rungs."""
        return self.amplification > policy.SINGULAR and self.poorer > policy.SINGULAR / 1000


def weakest_mode(correction: Correction, norms: Norms, poorer: Mode | None, spikes: float = 0.01) -> Mode:
    """Maximizes `|V d|/|J d|` by power iteration, where V is the Jacobian of the norms and `J = Q R`.

    A few fresh points may see a spike that the step hid between its own, on top of a true null mode. The share `spikes`
    of them is left out.
    """
    approximation, space, check = correction.before.approximation, correction.space, correction.check
    seen, triangle, task = norms.jacobian(approximation, space), correction.linearized, check.task
    change = np.asarray(task.rng.normal(size=seen.shape[1]))
    for _ in range(6):
        step = triangle.solve(triangle.solve(seen @ change, transposed=True))
        change = step @ seen
        size = np.linalg.norm(change) or 1.0
        step, change = step / size, change / size
    caused = float(np.linalg.norm(triangle.matrix @ step))
    if caused < 1 / policy.PLAINLY_STABLE:
        caused = residuals_caused(correction, step, spikes)
    mode = Mode(float(np.linalg.norm(change) / (caused + 1e-300)), step, change, check.defect(correction.before))
    if poorer is None:
        return mode
    return replace(mode, poorer=poorer.amplification, fall=poorer.defect / (mode.defect + 1e-300))


def residuals_caused(correction: Correction, step: np.ndarray, spikes: float) -> float:
    """The size of `J step` at fresh points, as if data counted as much as the equations."""
    approximation, space, task = correction.before.approximation, correction.space, correction.check.task
    squares, gradients = 0.0, task.gradients(approximation, space)
    for rows in in_parts(task, correction.check.blocks, approximation, ROWS_AT_ONCE):
        caused = step @ rows.jacobian(rows.residual(approximation), space, gradients)
        for block, part in zip(rows.blocks, rows.by_block(np.square(caused)), strict=True):
            if block.role in ("residual", "penalty"):
                squares += np.sort(part)[: len(part) - int(len(part) * spikes)].sum()
            else:
                squares += part.sum() / task.objective_weight**2
    return math.sqrt(squares)


def is_steep(correction: Correction, mode: Mode) -> bool:
    """Whether a tiny change moves the residuals far more than their slopes say, as under a root at zero.

    The linearized equations then show nothing, and solutions may branch.
    """
    tiny = max(TINY, 10 * mode.defect)  # well above the rounding in a correction
    if not tiny < policy.LINEAR**2:
        return False
    moved = correction.check.residual(correction.space.corrected(correction.before.approximation, tiny * mode.step))
    response = np.linalg.norm((moved.scaled - correction.before.scaled)[correction.check.vanishing]) / tiny
    return bool(response > policy.PLAINLY_STABLE * max(1.0, 1 / (mode.amplification + 1e-300)))


def is_isolated(mode: Mode, defect: float) -> bool:
    """A true null mode is amplified ever more as the space grows and the defect falls, and a merely weak one settles.

    Along a curve of solutions of a nonlinear problem the amplification goes with 1/defect, so where the defect is
    large enough to explain it, it must have grown by clearly less than the defect fell.
    """
    if mode.amplification < policy.PLAINLY_STABLE:
        return True
    linear = mode.amplification * mode.defect < policy.LINEAR
    most = policy.SETTLED if linear else np.clip(math.sqrt(mode.fall), 1.25, policy.SETTLED)
    settled = 1 / policy.SETTLED < mode.amplification / mode.poorer < most
    return bool(settled and mode.amplification < policy.SINGULAR and mode.amplification * defect < 1)


def is_linear(judge: Correction, elsewhere: Values) -> bool:
    """Whether the equations have the same slopes in their reads under another approximation."""
    triples = zip(judge.check.blocks, judge.before.values.in_reads, elsewhere.in_reads, strict=True)
    return all(
        np.allclose(here, there, rtol=1e-11, atol=0)
        for block, here, there in triples
        if block.role in ("residual", "penalty")
    )
