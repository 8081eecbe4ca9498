"""How far a function lies from its surroundings, where a wall only lets a flux through in proportion to that.

A foil that conducts well is nearly uniform, at 20 K above the air. Its mean is then known as well as that rise is.
"""

import math

import numpy as np

from pinnc.collocation.task import Task
from pinnc.networks.approximation import Approximation
from pinnc.spec import VALUE


def rises(task: Task, approximation: Approximation) -> dict[str, float]:
    """The least over all conditions that read a function's value. One that gives the value itself leaves no rise."""
    found, rng = dict[str, float](), np.random.default_rng(0)
    if any(term.kind == "initial" for term in task.system.residuals):
        return found
    for term in task.system.residuals:
        if term.kind == "interior" or not (names := {read.function for read in term.reads if read.derivative == VALUE}):
            continue
        rise, is_value = 0.0, np.array([read.derivative == VALUE for read in term.reads])
        if term.region and not is_value.all() and all(read.function in names and not read.site for read in term.reads):
            batch = task.batch([(term, task.domain.sample(term.region, 64, rng))], approximation)
            (reads,), (slopes,) = batch.reads(approximation), batch.evaluate(approximation).in_reads
            flux, conductance = (slopes * reads)[~is_value].sum(axis=0), slopes[is_value].sum(axis=0)
            rise = float(np.linalg.norm(flux) / np.linalg.norm(conductance)) * (len(names) == 1)
        found |= {name: min(rise, found.get(name, math.inf)) for name in names}
    return {name: rise for name, rise in found.items() if 0 < rise < math.inf}
