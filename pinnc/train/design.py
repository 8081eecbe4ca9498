"""A rough minimum of the cost over its bounded numbers, each trial being a solve with them held.

Newton's method on the optimality system goes to any stationary point, and nowhere if the cost is linear in a number.
"""

import contextlib
from collections.abc import Callable, Mapping

import numpy as np
import scipy

from pinnc.collocation.task import Task
from pinnc.estimate.norms import stated_integrals
from pinnc.linear.cholesky import Indefinite
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import anywhere, evaluate
from pinnc.train.continuation import Stuck

FIRST_MOVE = 0.3  # of a number's size
FLAT = 3e-3  # of the first slope
NEAR_ZERO = 1e-2  # of the guess: as near as a trial comes to a bound of 0, where a size or a coefficient degenerates
MOST_TRIALS = 20


def best_design(
    task: Task, start: Approximation, solve: Callable[[Mapping[str, float]], Approximation]
) -> Approximation:
    """From the solution under the guesses. A trial that fails ends the descent."""
    system = task.system
    assert system.cost
    unknowns = [number for number in system.numbers if number.is_trained]
    names, sizes = [one.name for one in unknowns], np.array([task.number_sizes[one.name] for one in unknowns])
    terms = [system.cost, *(one.slope for name in names for one in system.projections if one.number == name)]
    guess, tried = np.array([start.numbers[name] for name in names]) / sizes, list[tuple[float, Approximation]]()

    def judged(solution: Approximation) -> tuple[float, np.ndarray]:
        settled = task.with_totals(stated_integrals(system), solution).settled(solution)
        cost, *slopes = values = [float(evaluate(term, anywhere(task.domain), settled)[0]) for term in terms]
        if not np.isfinite(values).all():
            raise FloatingPointError
        tried.append((cost, solution))
        return cost, sizes * slopes

    def in_units(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        numbers = dict(zip(names, (scaled * sizes).tolist(), strict=True))
        cost, slopes = first if (scaled == guess).all() else judged(solve(numbers))
        return (cost - first[0]) / unit, slopes / unit

    bounds = np.array([(one.lower, one.upper) for one in unknowns]) / sizes[:, None]
    bounds = np.where(bounds == 0, NEAR_ZERO * guess[:, None], bounds)
    options = {"maxfun": MOST_TRIALS, "maxls": 6, "gtol": FLAT * FIRST_MOVE, "ftol": 1e-6}
    with contextlib.suppress(Stuck, Indefinite, FloatingPointError, np.linalg.LinAlgError):
        first = judged(start)
        if unit := np.abs(first[1]).max() / FIRST_MOVE:
            scipy.optimize.minimize(in_units, guess, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return min(tried, key=lambda trial: trial[0])[1] if tried else start
