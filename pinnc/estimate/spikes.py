"""What a rung leaves of an integral whose integrand spikes, as the square of a flux does at an inner edge."""

import numpy as np

from pinnc.estimate.jumps import Compared

UNSETTLED = 0.05  # of the integrand's slope in its reads
# With r^(-2/3) on a wall, each halving of the patches at the edge gains only 0.8 times what the last one did.
TAIL = 0.8 / (1 - 0.8)


def spike_error(integrand: Compared) -> float:
    """The later gaps, from the points where the slope is still changing. A linear integrand has none."""
    placed = integrand.placed
    before = placed.compute(integrand.rough, integrand.judged.vector)[: 1 + placed.reads]
    after = placed.compute(integrand.fine, integrand.better.vector)[: 1 + placed.reads]
    unsettled = np.linalg.norm((after - before)[1:], axis=0) > UNSETTLED * np.linalg.norm(after[1:], axis=0)
    return TAIL * abs(float(placed.points.weight[unsettled] @ (after[0] - before[0])[unsettled]))
