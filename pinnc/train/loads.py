"""The members of a family that may vanish, from its *loads*: what constants leave of the residuals.

A member is constant only if its loads are zero. They cost no solve, so their roots can be found to rounding.
"""

import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from pinnc import policy
from pinnc.collocation.task import Task
from pinnc.formula import Formula, evaluate
from pinnc.geometry import Points
from pinnc.geometry.cubes import scattered
from pinnc.geometry.dips import ULPS, Dip, dips
from pinnc.geometry.ranges import in_each, scaled, spread
from pinnc.networks.approximation import Approximation
from pinnc.spec import Term

POINTS = 8  # of each term, beside those in narrow features
NEWTON_STEPS = 4
LINES = 4  # for each range, that show whether a zero depends on the other parameters, and how
NARROW = 2e-2  # of the range; a wider dip needs no factor of its own


@dataclass(frozen=True, eq=False)
class Loads:
    """The functions in `levels` are those constants, the `generic` ones are anything, and the others are zero."""

    task: Task
    start: Approximation
    points: Mapping[Term, Points]
    levels: Mapping[str, float]
    generic: Collection[str] = ()
    steps: int = NEWTON_STEPS  # that move the levels, to make each member's loads least

    def __call__(self, members: np.ndarray) -> np.ndarray:
        return self._least(members)[0]

    def at_levels_of(self, dip: Dip) -> "Loads":
        """One function has one offset, so a root counts only as far as it keeps its levels."""
        pairs = zip(self.levels.items(), self._least(dip.low[None])[1][0].tolist(), strict=True)
        levels = {name: level if abs(level) > policy.ROUNDING * abs(first) else 0.0 for (name, first), level in pairs}
        return replace(self, levels=levels, steps=0)

    def _least(self, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each member, the loads and the levels at which they are least."""
        batch = self.task.batch(((term, in_each(own, members)) for term, own in self.points.items()), self.start)
        names, count = list(self.levels), len(members)

        def linearized(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            found = []
            for placed in batch.placed:
                reads, shares = np.zeros((placed.reads, placed.count)), np.zeros((len(names), placed.reads))
                for reading in placed.readings:
                    if reading.function in names:
                        shares[names.index(reading.function), reading.rows] = reading.select[0]
                    elif reading.function in self.generic:
                        reads[reading.rows] = np.sin(1.0 + reading.rows.start)
                reads += np.repeat(levels @ shares, placed.count // count, axis=0).T
                value, *slopes = np.nan_to_num(placed.compute(reads, self.start.vector), posinf=0.0, neginf=0.0)
                in_levels = shares @ np.reshape(slopes[: placed.reads], reads.shape)
                found.append(np.vstack([value, in_levels]).reshape(1 + len(names), count, -1))
            joined = np.concatenate(found, axis=2)
            return joined[0], joined[1:].transpose(1, 2, 0)

        levels = np.tile(list(self.levels.values()), (count, 1))
        loads, slopes = linearized(levels)
        for _ in range(self.steps if names else 0):
            levels = levels - np.vecdot(np.linalg.pinv(slopes), loads[:, None])
            loads, slopes = linearized(levels)
        return np.where(np.abs(loads) > ULPS * np.vecdot(np.abs(slopes), np.abs(levels[:, None])), loads, 0.0), levels


@dataclass(frozen=True, eq=False)
class Zero:
    """A root of the loads, with the constants there and the signed distances from its two ends as closed forms."""

    dip: Dip
    levels: Mapping[str, float]
    below: Formula
    above: Formula


@dataclass(frozen=True, eq=False)
class NearZero:
    """A dip that stops short of zero, with the factor that the roots just outside the range make."""

    dip: Dip
    levels: Mapping[str, float]
    factor: Formula


def zeros(task: Task, start: Approximation, home: np.ndarray, levels: Mapping[str, float]) -> list[Zero | NearZero]:
    """Those that lines through the member at the shares `home` meet. `levels` are the means of that member."""
    regions = ((term, term.region) for term in task.system.residuals if term.region)
    points = {term: task.with_details(region, task.sample(region, POINTS)) for term, region in regions}
    tried = [Loads(task, start, points, {}), Loads(task, start, points, levels)]
    reads = {term: {read.function for read in term.reads} for term in points}
    for term, names in reads.items():  # one function may vanish while those that it is coupled to do not
        for name in sorted(names) if len(names) > 1 else ():
            own = {other: points[other] for other in points if other is term or reads[other] == {name}}
            tried.append(Loads(task, start, own, {name: 0.0}, names - {name}))
    found: list[Zero | NearZero] = []
    for zero in sorted((one for loads in tried for one in _zeros(loads, home)), key=lambda one: type(one) is NearZero):
        dip = zero.dip
        if not any(one.dip.axis == dip.axis and abs(one.dip.low - dip.low).max() < 1e-3 * dip.unit for one in found):
            found.append(zero)
    return found


def _zeros(free: Loads, home: np.ndarray) -> Iterator[Zero | NearZero]:
    domain, curved = free.task.domain, False
    first = domain.axes - len(home)
    for axis in range(len(home)):
        for dip in dips(free, domain.ranges, home, axis):
            if not _is_root(loads := free.at_levels_of(dip), dip):
                yield from _near_zero(loads, dip, first)
            elif _is_flat(loads, dip):
                yield Zero(dip, loads.levels, *(_distance(dip, first, end[axis]) for end in (dip.low, dip.high)))
            elif not (curved or dip.is_stretch) and (quadric := _quadric(loads, dip, first)):
                curved = True
                yield Zero(dip, loads.levels, quadric, quadric)


def _is_root(loads: Loads, dip: Dip) -> bool:
    here, *beside = np.linalg.norm(loads(np.vstack([dip.low, dip.beside(dip.rounding * np.array([-1, 1]))])), axis=1)
    return bool(here <= max(beside, default=0.0) / 2)


def _is_flat(loads: Loads, dip: Dip) -> bool:
    """Whether it is a root whatever the other parameters are."""
    others = spread(dip.ranges, scattered(LINES, len(dip.ranges), loads.task.rng))
    moved = (np.where(np.arange(len(end)) == dip.axis, end, one) for end in (dip.low, dip.high) for one in others)
    return all(_is_root(loads, Dip(dip.ranges, dip.axis, member, member)) for member in moved)


def _distance(dip: Dip, first: int, place: float) -> Formula:
    return ("mul", 1 / dip.unit, ("add", ("coordinate", first + dip.axis), -float(place)))


def _near_zero(loads: Loads, dip: Dip, first: int) -> Iterator[NearZero]:
    """From the nearest root of a polynomial that follows the loads until they have doubled."""
    place, least = dip.low[dip.axis], loads(dip.low[None])[0]
    distances = NARROW * 0.5 ** np.arange(48)
    around = dip.beside(np.r_[distances, -distances])
    doubled = np.linalg.norm(loads(around), axis=1) > 2 * np.linalg.norm(least)
    if not doubled.any():
        return
    width = np.abs(around[doubled, dip.axis] - place).min() / dip.unit
    around = dip.beside(width * np.linspace(-1, 1, 17))
    offsets = (around[:, dip.axis] - place) / (width * dip.unit)
    root = width * min(np.roots(np.polyfit(offsets, loads(around) @ least, 4)), key=abs, default=np.inf)
    distance = _distance(dip, first, place + dip.unit * root.real)
    if abs(root) < 1.5 * width and (root.imag or not len(dip.beside(np.array([root.real])))):
        factor = ("add", ("pow", distance, 2.0), float(root.imag**2)) if root.imag else distance
        yield NearZero(dip, loads.levels, factor)


def _quadric(loads: Loads, dip: Dip, first: int) -> Formula | None:
    """A polynomial of degree 1 or 2 with the roots that move with the other parameters. It rises through the dip."""
    ranges = dip.ranges
    lines = itertools.product(scattered(LINES * len(ranges) ** 2, len(ranges), loads.task.rng), range(len(ranges)))
    found = [one for line in lines for one in dips(loads, ranges, *line) if not one.is_stretch]
    roots = [dip.low, *(one.low for one in found if _is_root(loads, one) and not _is_flat(loads, one))]
    at = np.pad(np.vstack([*roots, dip.beside(np.array([-NARROW, NARROW]) / 4)]), [(0, 0), (first, 0)]).T
    own = [scaled(axis, ends, logarithmic=False) for axis, ends in enumerate(ranges, first)]
    for degree in (1, 2):
        terms = [("mul", 1.0, *some) for some in itertools.combinations_with_replacement([1.0, *own], degree)]
        basis = np.column_stack([np.broadcast_to(evaluate(term, at, {}), at.shape[1]) for term in terms])
        _, sizes, directions = np.linalg.svd(basis[: len(roots)])
        if len(roots) > len(terms) and sizes[-1] < ULPS * sizes[0]:
            factors = directions[-1] * np.sign(basis[-1] @ directions[-1] * (at[first:, -1] - dip.low).sum())
            return ("add", *(("mul", *pair) for pair in zip(factors.tolist(), terms, strict=True)))
    return None
