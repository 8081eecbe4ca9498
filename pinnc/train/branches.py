"""The search for another branch of solutions, from one that is not known to be stable."""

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


def other_branch(base: Stability, thorough: bool, has_time: Callable[[], bool]) -> tuple[Task, Approximation] | None:
    """The first solution that is not unstable, by Newton's method from bold starts along the mode.

    Unless it is `thorough`, the search ends at once if the mode balances at no amplitude.
    """
    for amplitude in _amplitudes(base, thorough):
        if not has_time():
            break
        moved = base.space.corrected(base.residual.approximation, amplitude * base.step)
        task, start = rescaled(base.rows, moved)
        task, pilot, defect = piloted(task, start, set(start.functions), bold=0.7)
        before, after = _departures(base, start), _departures(base, pilot)
        if base.stable is None and (after < 1e-2 * before).any():  # it fell back
            continue
        # The scale of a constant collapses, so its defect is taken beside the distance that it has come.
        defect *= max(np.array([found.scale for found in pilot.functions.values()]) / after)
        if defect < policy.ROUGHLY_SOLVED and stability(task, pilot).stable is not False:
            return adopted(task, pilot, start)
    return None


def _departures(base: Stability, moved: Approximation) -> np.ndarray:
    """How far each function is from a constant at its old level."""
    old = base.residual.approximation.functions
    return np.array([math.hypot(one.offset - old[name].offset, one.scale) for name, one in moved.functions.items()])


def _amplitudes(base: Stability, thorough: bool) -> Iterator[float]:
    """Around the amplitudes, of either sign, at which the residual has no part along the mode's own response."""

    @functools.cache
    def response(amplitude: float) -> np.ndarray:
        moved = base.space.corrected(base.residual.approximation, amplitude * base.step)
        return (base.rows.residual(moved).scaled - base.residual.scaled) / amplitude

    linear, size = base.response, np.linalg.norm(base.response)
    sizes = (4.0**power for power in range(-10, 500))  # the scale of a constant may have collapsed
    bent = next((a for a in sizes if not np.linalg.norm(response(a) - linear) < 0.3 * size), math.inf)
    scans = np.outer([1, -1], bent * np.geomspace(0.25, 200, 32)) if math.isfinite(bent) else ()
    balanced = [next((a for a in scan if response(a) @ linear < 0), None) for scan in scans]
    amplitudes = [a for a in balanced if a] or [scan[12] for scan in scans if thorough]
    return (overshoot * a for overshoot in OVERSHOOTS for a in amplitudes)
