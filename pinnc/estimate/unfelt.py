"""The changes that keep the equations and that the data do not feel, such as a ripple that has decayed before them.

A network follows such a change only with some residual. Beside nearly exact data, smoothing is so light that this
residual holds the change back, and the fit's own factor takes it for determined. So a heavier one finds them.
"""

import math

import numpy as np
from scipy.linalg import eigh

from pinnc.estimate.correction import Correction
from pinnc.estimate.norms import Norms
from pinnc.estimate.smoothing import evened, first_copies, in_its_parts, smoothings_of
from pinnc.linear.dense import Triangle

PROBE = 1e-5  # times the even smoothing: a change whose residual is under that share of its roughness counts as free
KEPT = 2e-3  # of a change, the residual under which it keeps the equations; a cruder one may be felt once it is exact
SILENT = 1e-2  # of that residual, what the data may feel; they feel a short wave in a source faintly, but do feel it
CHEAPER = 10.0  # by which the same change has less residual if the data may feel it, which shows that they do
ALIKE = 1 / 3  # of its square, from which a change counts as the same
LEAST_ROUGHNESS = 1.0  # that of a typical function, so that a fit which happens to be plain rules out no more


def unfelt_steps(judge: Correction, norms: Norms) -> np.ndarray:
    """Steps in `first_copies`, as rows. Each has the size that the prior gives it, and the factor lacks them all."""
    task, solution, space = judge.check.task, judge.after.approximation, first_copies(judge)
    none = np.empty((0, space.size))
    if not task.smoothed:
        return none
    even = evened(task, solution)
    own = task.objective_weight * smoothings_of(task, even, solution)
    if own.min() > PROBE:
        return none
    parts = in_its_parts(task, even, solution, space, judge.peaks)
    whole, equations = parts.whole(1 / SILENT, np.full(len(own), SILENT * PROBE)), parts.equations.matrix
    steps = whole.solve(_below(whole.solve(equations.T, transposed=True).T, 0.5))
    seen, broken = parts.data.matrix @ steps / SILENT, equations @ steps
    excesses, directions = eigh(seen.T @ seen - broken.T @ broken)
    felt = SILENT * np.linalg.norm(seen @ directions, axis=0) > np.linalg.norm(broken @ directions, axis=0)
    degrees = max(felt.sum(), 1)  # among which the roughness of the fit is shared
    steps, values = steps @ directions[:, excesses < 0], norms.jacobian(solution, space).T
    steps = _orthonormal(steps, np.vstack([values @ steps, equations @ steps]))
    steps = steps @ _below(equations @ steps, KEPT**2)
    if not steps.size:
        return none
    steps = steps[:, ~_silenced(steps, np.asarray(np.linalg.qr(values, mode="r")), parts.equations)]
    spreads = [max(math.hypot(*one.right, one.left) / math.sqrt(degrees), LEAST_ROUGHNESS) for one in parts.roughnesses]
    bends = [one.matrix @ steps for one in parts.roughnesses]
    held = np.vstack([equations @ steps, *(weight * bend for weight, bend in zip(own, bends, strict=True))])
    mixed = _orthonormal(np.eye(steps.shape[1]), held)
    mixed = mixed @ _below((held @ mixed)[len(equations) :], 0.5)  # the others are in the factor
    prior = np.vstack([bend @ mixed / spread for bend, spread in zip(bends, spreads, strict=True)])
    return _orthonormal(steps @ mixed, prior).T


def in_factor(steps: np.ndarray, judge: Correction) -> np.ndarray:
    """The same steps as those of a `DenseFit`: in the judge's whole space, and times its factor."""
    size = steps.shape[1]
    added = [size - len(judge.space.unknowns)] * (judge.space.size - size)
    return np.insert(steps, added, 0.0, axis=1) @ judge.linearized.matrix.T


def _silenced(steps: np.ndarray, values: np.ndarray, equations: Triangle) -> np.ndarray:
    """Which changes the data do feel, if faintly, so that they had to break the equations to hide from them."""
    shapes, amplifications, _ = np.linalg.svd(equations.solve(values.T, transposed=True).T, full_matrices=False)
    squares = (shapes.T @ values @ steps) ** 2
    own = np.sqrt(squares.sum(axis=0)) / np.linalg.norm(equations.matrix @ steps, axis=0)
    return (squares * (amplifications[:, None] > CHEAPER * own)).sum(axis=0) > ALIKE * squares.sum(axis=0)


def _below(rows: np.ndarray, share: float) -> np.ndarray:
    """The directions in which the squares of the rows sum to less than that."""
    shares, directions = eigh(rows.T @ rows, driver="evd", check_finite=False)
    return directions[:, shares < share]


def _orthonormal(steps: np.ndarray, images: np.ndarray) -> np.ndarray:
    """The mixtures of the columns of `steps` whose images are orthonormal."""
    _, lengths, directions = np.linalg.svd(images, full_matrices=False)
    return steps @ directions.T / lengths
