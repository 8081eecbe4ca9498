"""The values of an unknown law, and the gap between two of them over the arguments that the solution visits."""

import math

import numpy as np

from pinnc.collocation.task import Task
from pinnc.estimate.gaps import Gap
from pinnc.geometry import Domain, Points
from pinnc.networks.approximation import Approximation
from pinnc.networks.batch import Batch
from pinnc.networks.evaluation import unweighted
from pinnc.spec import Law

NODES = 256  # four for each weight


def along(domain: Domain, ends: tuple[float, float]) -> Points:
    """Even values of the argument, as the terms of a law take them."""
    return unweighted(domain, np.linspace(np.full(domain.axes, ends[0]), ends[1], NODES))


def over_visited(task: Task, law: Law, approximation: Approximation) -> Batch:
    return task.batch([(law.value, along(task.domain, law.visited))], approximation)


def size_of(values: np.ndarray) -> float:
    return math.sqrt(np.mean(np.square(values)))


def law_gap(batch: Batch, judged: Approximation, better: Approximation) -> Gap:
    """A law may well be constant, so its error is relative to its size, and not to its variation."""
    rough, values = (batch.evaluate(one).values for one in (judged, better))
    return Gap(size_of(rough - values), size_of(values), size_of(values))
