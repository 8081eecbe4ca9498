"""Tells a number that vanishes, as by symmetry, from one that is only too small beside its field to be computed.

Both are lost in their error. But around the places where the first is read the functions vary by far more than their
errors, so it is a true cancellation. Around those of the second, the functions are lost in their errors too.
"""

from collections.abc import Set

import numpy as np

from pinnc import policy
from pinnc.collocation.task import Task
from pinnc.networks.approximation import Approximation
from pinnc.networks.batch import Batch, sites
from pinnc.networks.evaluation import evaluate, unweighted

AROUND = 0.02  # of the domain
CLEAR = 100.0  # the variation around a place, over the error there
PLACES = 128


def cancels(task: Task, batch: Batch, judged: Approximation, better: Approximation, constant: Set[str]) -> bool:
    """Whether each function that the terms read is resolved around where they feel it, or is `constant` all over."""
    domain, rng = task.domain, np.random.default_rng(0)
    longest = float(np.max(domain.upper - domain.lower))
    around = min([AROUND, *(4 * layer.focus.width / longest for layer in task.stage.layers)])
    for placed, slopes in zip(batch.placed, batch.evaluate(better).in_reads, strict=True):
        for read, reading in zip(placed.term.reads, placed.readings, strict=True):
            felt = np.abs(slopes[reading.rows] * placed.points.weight).ravel()
            if read.function in constant:
                continue
            if not felt.sum() > 0:  # a read in a switch has no slope, and may matter anywhere
                felt = np.ones(len(felt))
            term, fitted = task.system.outputs[read.function].term, better.functions[read.function]
            assert term.region is not None
            places = sites(read.site, placed.points, better.vector).reshape(-1, domain.axes)
            places = np.clip(places[rng.choice(len(felt), PLACES, p=felt / felt.sum())], domain.lower, domain.upper)
            near = places + around * (domain.sample(term.region, PLACES, rng).at - places)
            inside = domain.contains(term.region, near)
            both = unweighted(domain, np.vstack([places[inside], near[inside]]))
            (here, there), (_, rough) = (np.split(evaluate(term, both, one, task.bases), 2) for one in (better, judged))
            errors = np.abs(rough - there) + policy.ROUNDING * (abs(fitted.offset) + fitted.scale)
            if not np.abs(there - here).sum() > CLEAR * errors.sum():
                return False
    return True
