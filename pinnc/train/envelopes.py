"""The size of each member of a family, as a closed form by which its network is multiplied.

A rough solve of a few members gives their sizes. Their logarithm is fitted by a polynomial, beside a power of the
distance from a value at which the members vanish. Then every member is of order 1 to the network, and to the loss.
"""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from pinnc.collocation.scales import mean_and_variation
from pinnc.collocation.task import Task
from pinnc.formula import Formula, evaluate
from pinnc.geometry.cubes import scattered
from pinnc.geometry.ranges import is_logarithmic, scaled, spread
from pinnc.networks import evaluation
from pinnc.networks.approximation import Approximation
from pinnc.train.pilot import piloted

ALIKE = 30.0  # members whose sizes differ by less need no envelope
ALONG = (0.0, 0.23, 0.59, 0.81, 1.0)  # the shares of a range at which members are tried
HOME = 0.43
VANISHED = 1e-4  # of the next member's size
MOST_RANGES = 4


def with_envelopes(task: Task, start: Approximation, given: set[str], has_time: Callable[[], bool]) -> Approximation:
    """`start` with an envelope for each function, but the `given` ones, whose members differ widely in size."""
    ranges, first = task.domain.ranges, task.domain.axes - len(task.domain.ranges)
    if not 0 < len(ranges) <= MOST_RANGES or task.has_objectives:
        return start
    home = np.full(len(ranges), HOME)
    shares = [np.where(axis, share, home) for axis in np.eye(len(ranges), dtype=bool) for share in ALONG]
    shares += list(scattered(len(ranges) ** 2 + 1, len(ranges), task.rng)) if len(ranges) > 1 else []
    members = spread(ranges, np.array([home, *shares]))
    # The ends and zero are where members vanish. Two more members beside each such place give the power.
    zeros = [
        np.where(np.arange(len(ranges)) == axis, 0.0, members[0]) for axis, ends in enumerate(ranges) if _spans(ends)
    ]
    members, moments = np.vstack([members, *zeros]), {}

    def measured(member: np.ndarray) -> Mapping[str, tuple[float, float]]:
        if (key := tuple(member)) not in moments:
            moments[key] = _moments(replace(task, member=key), start, given)
        return moments[key]

    if not all(has_time() and measured(member) for member in members):
        return start
    functions = dict(start.functions)
    for name in functions.keys() - given:
        means, variations = np.transpose([measured(member)[name] for member in members])
        if not (np.isfinite(means + variations).all() and variations.max() > ALIKE * variations.min()):
            continue
        if variations.max() < 1e-6 * np.abs(means).max():  # constant in every member
            continue
        level, factors, kept = means[np.argmin(variations)], [], np.full(len(members), True)
        for index, member in enumerate(members):
            axes = np.flatnonzero(member != members[0])
            if len(axes) == 1 and variations[index] < 0.1 * variations.max() and _may_vanish(member, axes[0], ranges):
                step = 0.01 * np.ptp(ranges[axes[0]]) * np.sign(members[0] - member)
                near, far = (measured(member + steps * step)[name][1] for steps in (1, 2))
                if variations[index] < VANISHED * near and far > near and abs(means[index] - level) < near:
                    factors.append(_zero(first + axes[0], member[axes[0]], np.ptp(ranges[axes[0]]), far / near))
                    kept[index] = False
        at = np.pad(members[kept], [(0, 0), (first, 0)]).T
        sizes = np.hypot(means - level, variations)[kept] / np.abs(evaluate(("mul", 1.0, *factors), at, {}))
        if np.isfinite(np.log(sizes)).all():
            smooth, scale = _fitted(np.log(sizes), at, first, ranges)
            network = replace(functions[name].network, envelope=("mul", smooth, *factors))
            functions[name] = replace(functions[name], network=network, offset=float(level), scale=scale)
    return replace(start, functions=functions)


def _spans(ends: tuple[float, float]) -> bool:
    return ends[0] < 0 < ends[1]


def _may_vanish(member: np.ndarray, axis: int, ranges: tuple[tuple[float, float], ...]) -> bool:
    return member[axis] in (0.0, *ranges[axis]) and not is_logarithmic(ranges[axis])


def _moments(task: Task, start: Approximation, given: set[str]) -> dict[str, tuple[float, float]]:
    """The mean and the variation of each function, in the task's one member."""
    pilot, found = piloted(task, start, given)[1], {}
    for name in start.functions:
        term = task.system.outputs[name].term
        points = task.sample(term.region, 512)
        found[name] = mean_and_variation(evaluation.evaluate(term, points, pilot, task.bases), np.ones(len(points.at)))
    return found


def _zero(axis: int, place: float, length: float, doubling: float) -> Formula:
    """The power of the distance that grows by this factor as the distance doubles."""
    distance: Formula = ("mul", 1 / float(length), ("add", ("coordinate", int(axis)), -float(place)))
    power = math.log2(doubling)
    if abs(power - round(power)) < 0.25 < power:
        return ("pow", distance, float(round(power)))
    return ("pow", ("abs", distance), round(2 * power) / 2 or power)


def _fitted(
    logarithms: np.ndarray, at: np.ndarray, first: int, ranges: tuple[tuple[float, float], ...]
) -> tuple[Formula, float]:
    """A positive closed form that follows the sizes, and the factor that it leaves out."""
    own: list[Formula] = []
    further: list[Formula] = []
    for axis, ends in enumerate(ranges, first):
        own.append(scaled(axis, ends, is_logarithmic(ends)))
        further.append(scaled(axis, ends, logarithmic=False) if is_logarithmic(ends) else ("pow", own[-1], 3.0))
    terms = [*own, *further, *(("mul", *pair) for pair in itertools.combinations_with_replacement(own, 2))]
    basis = np.column_stack([np.ones(len(logarithms)), *(evaluate(term, at, {}) for term in terms)])
    constant, *factors = np.linalg.lstsq(basis, logarithms)[0].tolist()
    return ("exp", ("add", *(("mul", *pair) for pair in zip(factors, terms, strict=True)))), math.exp(constant)
