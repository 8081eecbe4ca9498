"""A second opinion on stability, from a basis that knows nothing of the solution.

A network has detail only where its solution does. Where a solution has decayed to nothing and should grow back, no
tangent can follow the growth, so the ladder sees neither the error nor the mode that carries it. Polynomials do.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinnc import policy
from pinnc.collocation.linearized import triangle
from pinnc.collocation.points import draw
from pinnc.collocation.rows import Rows, in_parts
from pinnc.collocation.space import Space
from pinnc.collocation.task import Task
from pinnc.estimate.correction import LEAST_DAMPING, ROWS_AT_ONCE, Correction
from pinnc.estimate.isolation import Mode, residuals_caused, weakest_mode
from pinnc.estimate.norms import Norms
from pinnc.linear.dense import Triangle
from pinnc.networks.polynomials import Factors, Polynomials, Product

COLUMNS = 600
MOST_DEGREE = 160
TIME = 4  # times the degree of another axis, since growth is most often in time
MORE_ROWS = 12000
POORER = 0.6  # of the degree
PRODUCT_DEGREE = 11  # so that even the poorer one holds half a wave to four digits
PRODUCT_DAMPING = 1e-8  # since moving a factor from one series to another changes nothing
STARTS = (1.0,), (1.0, 0.0, -1.0)  # of a product, along an axis: a constant, and an arch that is zero on the walls
TURNS = 8
LEAST_GAIN = 1.05
LEAST_CARRIERS = 10


@dataclass(frozen=True, eq=False)
class PolynomialMode:
    mode: Mode
    settled: bool  # whether lower degrees give about the same amplification

    def contradicts(self, mode: Mode) -> bool:
        """Whether the ladder, whose weakest mode this is, has missed a far weaker one and could pass as isolated."""
        missed = self.mode.amplification > max(policy.SETTLED * mode.amplification, policy.HARMLESS)
        return missed and mode.amplification < policy.SINGULAR


def polynomial_mode(judge: Correction, norms: Norms) -> PolynomialMode:
    task, approximation = judge.check.task, judge.before.approximation
    if task.domain.axes > policy.FEW_AXES:
        return _product_mode(judge, norms)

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


def _product_mode(judge: Correction, norms: Norms) -> PolynomialMode:
    """In many dimensions there are too many polynomials, but a mode is often near a product of one from each axis."""
    found = [(_weakest_product(judge, norms, start, 1.0), start) for start in STARTS]
    mode, start = max(found, key=lambda pair: pair[0].amplification)
    if mode.amplification < policy.HARMLESS:
        return PolynomialMode(mode, settled=True)
    poorer = _weakest_product(judge, norms, start, POORER)
    return PolynomialMode(mode, mode.amplification < policy.SETTLED * poorer.amplification)


def _weakest_product(judge: Correction, norms: Norms, start: Sequence[float], share: float) -> Mode:
    """Again and again, each function's product moves toward the weakest mode among its own tangents."""
    task, approximation = judge.check.task, judge.before.approximation
    products = [_product(task, name, start, share) for name in approximation.functions]
    found: list[tuple[Mode, Space]] = []
    for _ in range(TURNS):
        space = task.space(products)
        linearized = triangle([judge.check], approximation, space, Triangle.damping(PRODUCT_DAMPING, space.size))
        mode = weakest_mode(replace(judge, space=space, linearized=linearized), norms, None, spikes=0.0)
        settled = bool(found) and mode.amplification < LEAST_GAIN * found[-1][0].amplification
        found.append((replace(mode, amplification=0.0) if _is_spike(mode.change, norms) else mode, space))
        if settled or _is_spike(mode.change, norms):
            break
        products = [one.toward(mode.step[own]) for one, (_, own) in zip(products, space.columns(), strict=True)]
    mode, space = max(found, key=lambda pair: pair[0].amplification)
    if mode.amplification < policy.HARMLESS:
        return mode
    # The search may have fitted its points, so both the change and the residuals that it causes are taken at others.
    change = mode.step @ Norms(task, approximation).jacobian(approximation, space)
    check = Rows(task, draw(task, policy.LEAST_ROWS), approximation)
    caused = residuals_caused(replace(judge, space=space, check=check), mode.step, spikes=0.0)
    return replace(
        mode, amplification=0.0 if _is_spike(change, norms) else float(np.linalg.norm(change) / (caused + 1e-300))
    )


def _is_spike(change: np.ndarray, norms: Norms) -> bool:
    """Whether too few points carry the norm of the functions to measure it."""
    squares = change[: norms.functions.size] ** 2
    return not squares.sum() ** 2 > LEAST_CARRIERS * squares @ squares


def _product(task: Task, name: str, start: Sequence[float], share: float) -> Product:
    """With these first coefficients along each axis that has walls, and constant along the others."""
    axes, domain = task.system.outputs[name].axes, task.domain
    count = share * np.clip(COLUMNS / len(task.system.functions) / len(axes), 5, PRODUCT_DEGREE)
    factors = _factors(task, {axis: count * (2 if domain.time and axis == domain.space else 1) for axis in axes})
    series = []
    for axis, one in factors.items():
        first = start if axis < domain.space and not one.periodic else (1.0,)
        series.append(np.pad(first, (0, one.count - len(first))) / np.linalg.norm(first))
    return Product(name, np.concatenate(series), factors=factors)


def _polynomials(task: Task, name: str, share: float) -> Polynomials:
    domain, columns = task.domain, COLUMNS / len(task.system.functions)
    weights = {axis: TIME if domain.time and axis == domain.space else 1 for axis in task.system.outputs[name].axes}
    unit = (columns / math.prod(weights.values())) ** (1 / len(weights))
    factors = _factors(task, {axis: share * np.clip(unit * weight, 3, MOST_DEGREE) for axis, weight in weights.items()})
    return Polynomials(name, np.zeros(math.prod(one.count for one in factors.values())), factors=factors)


def _factors(task: Task, counts: Mapping[int, float]) -> dict[int, Factors]:
    domain = task.domain
    factors, lengths = {}, np.subtract(domain.upper, domain.lower)
    for axis, count in counts.items():
        # A pole is no wall: polynomials that crowd there would find the solutions that are singular on it.
        beyond = lengths[axis] if domain.pole and axis == domain.pole.axis else 0.0
        factors[axis] = Factors(
            math.ceil(count), domain.lower[axis] - beyond, lengths[axis] + beyond, axis in domain.periodic
        )
    return factors
