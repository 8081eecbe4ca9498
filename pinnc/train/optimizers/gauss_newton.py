"""Levenberg-Marquardt with geodesic acceleration."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from pinnc.networks.approximation import Approximation
from pinnc.train.rows import Residual, Rows
from pinnc.train.space import Space, span_at

MOST_COLUMNS = 4000  # a larger model moves in a random subspace at each step
PROBE = 0.1  # of a step, for the second derivative along it
TRIES = 10


@dataclass
class GaussNewton:
    damping: float = 1e-2
    round_steps: int = 10
    reweights: bool = False
    taken: int = 0

    def run(self, rows: Rows, approximation: Approximation, steps: int, stop: Callable[[], bool]) -> Approximation:
        residual, task = rows.residual(approximation), rows.task
        self.damping = float(np.clip(self.damping, 1e-15, 1.0))
        jacobian = np.empty(0)
        for self.taken in range(1, steps + 1):
            functions = residual.approximation.functions
            most = MOST_COLUMNS // len(functions)
            space = task.space(span_at(name, f, f.weights, most, task.rng) for name, f in functions.items())
            jacobian = jacobian if jacobian.size else np.empty((space.size, rows.batch.size))
            jacobian.fill(0.0)
            rows.jacobian(residual, space, task.gradients(residual.approximation, space), jacobian)
            better = self._step(rows, residual, space, jacobian)
            residual = better or residual
            if better is None or stop():
                break
        return residual.approximation

    def _step(self, rows: Rows, residual: Residual, space: Space, jacobian: np.ndarray) -> Residual | None:
        approximation, transposed = residual.approximation, jacobian.T  # in the order that BLAS reads without a copy
        gradient = blas.dgemv(1.0, transposed, residual.scaled, trans=1)
        for column in space.blocked(approximation, -gradient):
            jacobian[column] = gradient[column] = 0.0
        gram = blas.dsyrk(1.0, transposed, trans=1, lower=1)
        for _ in range(TRIES):
            damped = gram.copy(order="F")
            damped[np.diag_indices_from(damped)] += self.damping
            factor, failed = lapack.dpotrf(damped, lower=1, clean=0, overwrite_a=1)
            if not failed:
                velocity = -lapack.dpotrs(factor, gradient, lower=1)[0]
                probed = rows.residual(space.moved(approximation, PROBE * velocity)).scaled
                with np.errstate(all="ignore"):
                    bend = 2 / PROBE * ((probed - residual.scaled) / PROBE - blas.dgemv(1.0, transposed, velocity))
                acceleration = -lapack.dpotrs(factor, blas.dgemv(1.0, transposed, bend, trans=1), lower=1)[0]
                if not blas.dnrm2(acceleration) < 2 * blas.dnrm2(velocity):
                    acceleration[:] = 0.0
                trial = rows.residual(space.moved(approximation, velocity + acceleration / 2))
                if trial.loss < residual.loss:
                    self.damping /= 3
                    return trial
            self.damping *= 4
        return None
