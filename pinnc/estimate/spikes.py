"""What a rung leaves of an integral whose integrand spikes, as the square of a flux does at an inner edge."""

import numpy as np

from pinnc.collocation.task import Total
from pinnc.networks.approximation import Approximation

UNSETTLED = 0.05  # of the integrand's slope in its reads
# With r^(-2/3) on a wall, each halving of the patches at the edge gains only 0.8 times what the last one did.
TAIL = 0.8 / (1 - 0.8)


def spike_error(total: Total, judged: Approximation, better: Approximation) -> float:
    """The later gaps, from the points where the slope is still changing. A linear integrand has none."""
    rough, fine = (total.batch.evaluate(one) for one in (judged, better))
    (before,), (after,) = rough.in_reads, fine.in_reads
    unsettled = np.linalg.norm(after - before, axis=0) > UNSETTLED * np.linalg.norm(after, axis=0)
    return TAIL * abs(float(total.points.weight[unsettled] @ (fine.values - rough.values)[unsettled]))
