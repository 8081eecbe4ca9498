"""Levenberg-Marquardt with geodesic acceleration."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pinnc import policy
from pinnc.collocation.rows import Residual, Rows
from pinnc.collocation.space import Space, span_at
from pinnc.networks.approximation import Approximation
from pinnc.networks.hardware import hardware
from pinnc.train.optimizers import Optimizer
from pinnc.train.optimizers.normal import Normal, normal_equations

PROBE = 0.1  # of a step, for the second derivative along it
TRIES = 10


def step_work(rows: int, weights: int) -> float:
    columns = min(weights, most_columns())
    return rows * columns * (columns + 1000)


@dataclass
class GaussNewton(Optimizer):
    damping: float = 1e-2
    round_steps: int = 10
    reweights: bool = False
    adapts: bool = True
    taken: int = 0

    def rows_for(self, weights: int) -> int:
        return int(np.clip(policy.ROWS_PER_WEIGHT * weights, 600, policy.ROWS_PER_WEIGHT * most_columns()))

    def work(self, rows: int, weights: int) -> float:
        return self.taken * step_work(rows, weights)

    def run(self, rows: Rows, approximation: Approximation, steps: int, stop: Callable[[], bool]) -> Approximation:
        residual, task, normal = rows.residual(approximation), rows.task, normal_equations(rows)
        self.damping = float(np.clip(self.damping, 1e-15, 1.0))
        for self.taken in range(1, steps + 1):
            functions = residual.approximation.functions
            most = most_columns() // len(functions)
            space = task.space(span_at(name, f, f.weights, most, task.rng) for name, f in functions.items())
            normal.linearize(residual, space, task.gradients(residual.approximation, space))
            better = self._step(rows, residual, space, normal)
            residual = better or residual
            if better is None or stop():
                break
        return residual.approximation

    def _step(self, rows: Rows, residual: Residual, space: Space, normal: Normal) -> Residual | None:
        approximation, gradient = residual.approximation, normal.backward(residual.scaled)
        active = space.blocked(approximation, -gradient)
        gradient[active] = 0.0
        normal.square(active)
        metric = space.leverages(approximation) ** 2
        for _ in range(TRIES):
            if solve := normal.solver(self.damping * metric):
                velocity = -solve(gradient)
                probed = rows.residual(space.moved(approximation, PROBE * velocity)).scaled
                with np.errstate(all="ignore"):
                    bend = 2 / PROBE * ((probed - residual.scaled) / PROBE - normal.forward(velocity))
                acceleration = -solve(normal.backward(bend))
                if not metric @ acceleration**2 < 4 * metric @ velocity**2:
                    acceleration[:] = 0.0
                trial = rows.residual(space.moved(approximation, velocity + acceleration / 2))
                if trial.loss < residual.loss:
                    self.damping /= 3
                    return trial
            self.damping *= 4
        return None


def most_columns() -> int:
    """A larger model moves in a random subspace at each step."""
    return round(policy.MOST_TRAINED_COLUMNS * hardware().room)
