"""The size of each member of a family, as a closed form by which its network is multiplied.

A rough solve of a few members gives their sizes. Their logarithm is fitted by a polynomial, beside a power of the
distance from each zero. Then every member is of order 1 to the network, and to the loss.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction

import numpy as np

from pinnc.collocation.task import Task
from pinnc.formula import Formula, evaluate
from pinnc.geometry.cubes import scattered
from pinnc.geometry.ranges import Ranges, in_each, is_logarithmic, scaled, spread
from pinnc.networks import evaluation
from pinnc.networks.approximation import Approximation
from pinnc.train.loads import NearZero, Zero, zeros
from pinnc.train.pilot import piloted

ALIKE = 30.0  # members whose sizes differ by less need no envelope
ALONG = (0.0, 0.23, 0.59, 0.81, 1.0)  # the shares of a range at which members are tried
HOME = (0.43, 0.69, 0.13, 0.91)  # unlike, since members vanish where two parameters are equal
STEP = 1e-2  # of the range: the members one and two such steps from a zero give its power
VANISHED = 1e-3  # of the size of the first of those
MOST_RANGES = 4
CHANCE = 0.2  # the share of the members that may do so


class Pilots:
    """Each function's values in single members, at the same points."""

    def __init__(self, task: Task, start: Approximation, given: set[str]) -> None:
        self.task, self.start, self.given = task, start, given
        terms = {name: task.system.outputs[name].term for name in start.functions if name not in given}
        self.points = {name: (term, task.sample(term.region, 512)) for name, term in terms.items()}
        self.solved: dict[tuple[float, ...], dict[str, np.ndarray]] = {}

    def __call__(self, member: np.ndarray, levels: Mapping[str, float] | None = None) -> Mapping[str, np.ndarray]:
        """A pilot that starts from the right `levels` finds the least rise above them."""
        if (key := tuple(member)) not in self.solved or levels:
            functions = dict(self.start.functions)
            functions |= {name: replace(functions[name], offset=(levels or {}).get(name, 0.0)) for name in self.points}
            pilot = piloted(replace(self.task, member=key), replace(self.start, functions=functions), self.given)[1]
            self.solved[key] = {
                name: evaluation.evaluate(term, in_each(points, member[None]), pilot, self.task.bases)
                for name, (term, points) in self.points.items()
            }
        return self.solved[key]


def with_envelopes(task: Task, start: Approximation, given: set[str], has_time: Callable[[], bool]) -> Approximation:
    """`start` with an envelope for each function, but the `given` ones, whose members differ widely in size."""
    ranges, first = task.domain.ranges, task.domain.axes - len(task.domain.ranges)
    if not 0 < len(ranges) <= MOST_RANGES or task.has_objectives:
        return start
    home, pilots = np.array(HOME[: len(ranges)]), Pilots(task, start, given)
    shares = [home, *(np.where(axis, share, home) for axis in np.eye(len(ranges), dtype=bool) for share in ALONG)]
    shares += list(scattered(len(ranges) ** 2 + 1, len(ranges), task.rng)) if len(ranges) > 1 else []
    members = spread(ranges, np.array(shares))
    if not all(has_time() and pilots(member) for member in members):
        return start
    factors: dict[str, list[Formula]] = {name: [] for name in pilots.points}
    levels: dict[str, float] = {}
    for zero in zeros(task, start, home, {name: float(own.mean()) for name, own in pilots(members[0]).items()}):
        for name, factor, level in _factors(zero, pilots) if has_time() else ():
            factors[name].append(factor)
            levels.setdefault(name, level)
    functions, at = dict(start.functions), np.pad(list(pilots.solved), [(0, 0), (first, 0)]).T
    for name, own in factors.items():
        values = np.array([member[name] for member in pilots.solved.values()])
        variations = np.abs(values.mean(axis=1)) if _is_flat(values) else values.std(axis=1)
        # With several ranges a member may lie near a zero by chance, which no smooth envelope can follow.
        least = np.quantile(variations, 0.0 if len(ranges) == 1 else CHANCE)
        if not (np.isfinite(values).all() and (own or variations.max() > ALIKE * least)):
            continue
        level = levels.get(name, _rounded(values[np.argmin(variations)].mean(), 10 * variations.min()))
        product = np.broadcast_to(np.abs(evaluate(("mul", 1.0, *own), at, {})), len(values))
        sizes = np.sqrt(np.mean((values - level) ** 2, axis=1))
        if (kept := (product > 0) & (sizes > 0)).any():
            smooth, scale = _fitted(np.log(sizes[kept] / product[kept]), at[:, kept], first, ranges)
            network = replace(functions[name].network, envelope=("mul", smooth, *own))
            functions[name] = replace(functions[name], network=network, offset=level, scale=scale)
    return replace(start, functions=functions)


def _is_flat(values: np.ndarray) -> bool:
    """Whether every member is a constant, whose size is then its value."""
    return bool(values.std(axis=1).max() < 1e-6 * np.abs(values).max())


def _rounded(value: float, slack: float) -> float:
    """The roundest number within the slack, as the level of members that vanish is most often 0 or typed."""
    return next(
        (near for digits in range(-30, 30) if abs((near := round(float(value), digits)) - value) <= slack), value
    )


def _factors(zero: Zero | NearZero, pilots: Pilots) -> Iterator[tuple[str, Formula, float]]:
    """Each function that follows the loads into a dip, with the factor by which it does and its level there."""
    pairs = ((side, zero.dip.beside(side * STEP * np.array([1, 2]))) for side in (-1, 1))
    sides = {side: [pilots(member, zero.levels) for member in own] for side, own in pairs if len(own) == 2}
    for name, there in pilots(zero.dip.low, zero.levels).items() if sides else ():
        level = zero.levels.get(name, 0.0)
        rises = {side: (near[name] - level, far[name] - level) for side, (near, far) in sides.items()}
        left = np.linalg.norm(there - level) / min(np.linalg.norm(near) for near, _ in rises.values())
        if isinstance(zero, NearZero) and left < 1:
            yield name, zero.factor, _rounded(there.mean(), 10 * np.abs(there - level).max())
        elif isinstance(zero, Zero) and left < VANISHED:
            powers = {side: _power(math.sqrt(far @ far / (near @ near))) for side, (near, far) in rises.items()}
            sign = float(np.sign(rises[-1][0] @ rises[1][0])) if len(rises) == 2 else None
            yield name, _vanishing(zero, powers, sign), level


def _power(doubling: float) -> float:
    """Of the distance, that grows by about this factor as the distance doubles."""
    power = max(math.log2(doubling), 0.0)
    return float(round(power) if abs(power - round(power)) < 0.25 < power else Fraction(power).limit_denominator(3))


def _vanishing(zero: Zero, powers: Mapping[int, float], sign: float | None) -> Formula:
    """The power of the distance on each side that lies in the range. `sign` is that below, where both do."""
    power, *others = set(powers.values())
    if power and power.is_integer() and not (others or zero.dip.is_stretch) and sign in (None, (-1) ** power):
        return ("pow", zero.above, power)
    below, above = (
        ("pow", ("abs", distance), powers[side]) if side in powers else 0.0
        for side, distance in ((-1, zero.below), (1, zero.above))
    )
    return ("if", ("less", zero.below, 0.0), ("mul", sign or 1.0, below), ("if", ("less", 0.0, zero.above), above, 0.0))


def _fitted(logarithms: np.ndarray, at: np.ndarray, first: int, ranges: Ranges) -> tuple[Formula, float]:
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
