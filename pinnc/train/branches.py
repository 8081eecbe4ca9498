"""The search for another branch of solutions, from one that is trivial and not stable."""

import functools
import math
from collections.abc import Callable, Iterator

import numpy as np

from pinnc import policy
from pinnc.collocation.scales import rescaled
from pinnc.collocation.task import Task
from pinnc.estimate.stability import Stability, stability
from pinnc.networks.approximation import Approximation
from pinnc.train.pilot import piloted
from pinnc.train.start import adopted

OVERSHOOTS = (1.1, 0.7, 1.6)  # of the amplitude at which a mode balances


def other_branch(trivial: Stability, has_time: Callable[[], bool]) -> tuple[Task, Approximation] | None:
    """The first solution that is not unstable, by Newton's method from bold starts along the mode."""
    for amplitude in _amplitudes(trivial):
        if not has_time():
            break
        moved = trivial.space.corrected(trivial.residual.approximation, amplitude * trivial.step)
        task, start = rescaled(trivial.rows, moved)
        task, pilot, defect = piloted(task, start, set(start.functions), bold=0.7)
        fell_back = any(pilot.functions[name].scale < 1e-2 * one.scale for name, one in start.functions.items())
        if defect < policy.ROUGHLY_SOLVED and not fell_back and stability(task, pilot).stable is not False:
            return adopted(task, pilot, start)
    return None


def _amplitudes(trivial: Stability) -> Iterator[float]:
    """Around the amplitudes, of either sign, at which the residual has no part along the mode's own response."""

    @functools.cache
    def response(amplitude: float) -> np.ndarray:
        moved = trivial.space.corrected(trivial.residual.approximation, amplitude * trivial.step)
        return (trivial.rows.residual(moved).scaled - trivial.residual.scaled) / amplitude

    linear, size = trivial.response, np.linalg.norm(trivial.response)
    sizes = (4.0**power for power in range(-10, 100))
    bent = next((a for a in sizes if not np.linalg.norm(response(a) - linear) < 0.3 * size), math.inf)
    scans = np.outer([1, -1], bent * np.geomspace(0.25, 200, 32)) if math.isfinite(bent) else ()
    balanced = [next((a for a in scan if response(a) @ linear < 0), None) for scan in scans]
    amplitudes = [a for a in balanced if a] or [scan[12] for scan in scans]
    return (overshoot * a for overshoot in OVERSHOOTS for a in amplitudes)
