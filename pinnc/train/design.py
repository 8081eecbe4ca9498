"""A rough minimum of the cost over its bounded numbers, each trial being a solve with them held.

Newton's method on the optimality system goes to any stationary point, and nowhere if the cost is linear in a number.
"""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.optimize import minimize

from pinnc.collocation.task import Task
from pinnc.estimate.norms import stated_integrals
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import anywhere, evaluate

FIRST_MOVE = 0.3  # of a number's size
FLAT = 3e-3  # of the first slope
MOST_TRIALS = 20


def descend(task: Task, start: Approximation, solve: Callable[[Mapping[str, float]], Approximation]) -> None:
    """From the solution under the guesses. The last `solve` is at the best numbers."""
    system, latest = task.system, [start]
    assert system.cost
    unknowns = [number for number in system.numbers if number.is_trained]
    names, sizes = [one.name for one in unknowns], np.array([task.number_sizes[one.name] for one in unknowns])
    terms = [system.cost, *(one.slope for name in names for one in system.projections if one.number == name)]

    def cost_and_slopes(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        numbers = dict(zip(names, (scaled * sizes).tolist(), strict=True))
        if not np.allclose([latest[0].numbers[name] for name in names] / sizes, scaled, rtol=1e-12, atol=0):
            latest[0] = solve(numbers)
        solution = task.with_totals(stated_integrals(system), latest[0]).settled(latest[0])
        value, *slopes = (evaluate(term, anywhere(task.domain), solution)[0] for term in terms)
        return float(value), sizes * slopes

    guess = np.array([start.numbers[name] for name in names]) / sizes
    level, slopes = cost_and_slopes(guess)
    if not 0 < (unit := np.abs(slopes).max() / FIRST_MOVE) < np.inf:
        return

    def in_units(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        value, slopes = cost_and_slopes(scaled)
        return (value - level) / unit, slopes / unit

    bounds = [(one.lower / size, one.upper / size) for one, size in zip(unknowns, sizes, strict=True)]
    options = {"maxfun": MOST_TRIALS, "maxls": 6, "gtol": FLAT * FIRST_MOVE, "ftol": 1e-6}
    cost_and_slopes(minimize(in_units, guess, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)
