"""Whether a march stalled because its solution becomes infinite."""

from collections.abc import Sequence

import numpy as np

from pinnc.estimate.findings import Finding
from pinnc.spec import System

UNBOUNDED = 1e4  # times the usual size
USUAL = 0.9  # of the time so far


def blow_up(system: System, ends: Sequence[float], sizes: Sequence[np.ndarray], last: float) -> Finding | None:
    """From the end of each window, and the size of each derivative of each function in it: (orders, functions)."""
    shares = (np.array(ends[-len(sizes) - 1 : -1]) - ends[0]) / (ends[-1] - ends[0])
    usual = np.array(sizes)[shares <= max(USUAL, shares[0])].max(axis=0)
    if not len(grown := np.argwhere(sizes[-1] > UNBOUNDED * usual)):
        return None
    (order, function), clock = grown[0], system.labels[system.domain.space]
    what = system.functions[function] + "'" * order
    message = f"`{what}` blows up: it becomes infinite near {clock} = {ends[-1]:.4g}, before the final time {last:g}"
    return Finding("blow-up", message, f"end the time before {ends[-1]:.4g}, or add a term that limits the growth")
