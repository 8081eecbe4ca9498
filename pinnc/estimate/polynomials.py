"""A second opinion on stability, from a basis that knows nothing of the solution.

A network has detail only where its solution does. Where a solution has decayed to nothing and should grow back, no
tangent can follow the growth, so the ladder sees neither the error nor the mode that carries it. Polynomials do.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from pinnc import policy
from pinnc.collocation.linearized import triangle
from pinnc.collocation.points import draw
from pinnc.collocation.rows import in_parts
from pinnc.collocation.task import Task
from pinnc.estimate.correction import LEAST_DAMPING, ROWS_AT_ONCE, Correction
from pinnc.estimate.isolation import Mode, weakest_mode
from pinnc.estimate.norms import Norms
from pinnc.linear.dense import Triangle
from pinnc.networks.polynomials import Factors, Polynomials

COLUMNS = 600
MOST_DEGREE = 160
TIME = 4  # times the degree of another axis, since growth is most often in time
MORE_ROWS = 12000
POORER = 0.6  # of the degree


@dataclass(frozen=True, eq=False)
class PolynomialMode:
    mode: Mode
    settled: bool  # whether lower degrees give about the same amplification

    def contradicts(self, mode: Mode) -> bool:
        """Whether the ladder, whose weakest mode this is, has missed a far weaker one and could pass as isolated."""
        missed = self.mode.amplification > max(policy.SETTLED * mode.amplification, policy.HARMLESS)
        return missed and mode.amplification < policy.SINGULAR


def polynomial_mode(judge: Correction, norms: Norms) -> PolynomialMode | None:
    task, approximation = judge.check.task, judge.before.approximation
    if task.domain.axes > policy.FEW_AXES:
        return None

    def weakest(share: float, rows: int) -> Mode:
        parts = in_parts(task, draw(task, rows), approximation, ROWS_AT_ONCE)
        space = task.space(_polynomials(task, name, share) for name in approximation.functions)
        linearized = triangle(parts, approximation, space, Triangle.damping(LEAST_DAMPING, space.size))
        return weakest_mode(replace(judge, space=space, linearized=linearized), norms, None, spikes=0.0)

    first = PolynomialMode(weakest(1.0, policy.LEAST_ROWS), settled=True)
    if first.mode.amplification < policy.HARMLESS:
        return first
    mode = weakest(1.0, MORE_ROWS)  # a polynomial may have hidden its residual between the points
    poorer = weakest(POORER, MORE_ROWS)
    return PolynomialMode(mode, mode.amplification < max(policy.HARMLESS, policy.SETTLED * poorer.amplification))


def _polynomials(task: Task, name: str, share: float) -> Polynomials:
    domain, columns = task.domain, COLUMNS / len(task.system.functions)
    weights = {axis: TIME if domain.time and axis == domain.space else 1 for axis in task.system.outputs[name].axes}
    unit = (columns / math.prod(weights.values())) ** (1 / len(weights))
    factors, lengths = {}, np.subtract(domain.upper, domain.lower)
    for axis, weight in weights.items():
        count = math.ceil(share * np.clip(unit * weight, 3, MOST_DEGREE))
        # A pole is no wall: polynomials that crowd there would find the solutions that are singular on it.
        beyond = lengths[axis] if domain.pole and axis == domain.pole.axis else 0.0
        factors[axis] = Factors(count, domain.lower[axis] - beyond, lengths[axis] + beyond, axis in domain.periodic)
    return Polynomials(name, np.zeros(math.prod(one.count for one in factors.values())), factors=factors)
