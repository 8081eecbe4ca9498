"""The state just after an instant: from the starting conditions, from a jump, or from a solve that was cut short."""

import numpy as np

from pinnc.collocation.instants import Group
from pinnc.collocation.slabs import TINY, NotCausal, Slab
from pinnc.geometry import Points, Whole
from pinnc.geometry.instants import at_instant, without_time
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import evaluate
from pinnc.networks.jets import partial
from pinnc.networks.places import sites
from pinnc.train.windows.course import Course

MOST_STEPS = 30
MET = 1e-9  # the share of a value by which Newton's method last moves it
RANK = 1e-10


def placed(course: Course, slab: Slab, time: float) -> Points:
    space = course.system.domain.space
    return Points(np.insert(slab.points.at, space, time, axis=1), slab.points.normal[:, :space], slab.points.weight)


def guessed(course: Course, slab: Slab, blank: Approximation) -> np.ndarray:
    """Values (orders, functions, points) from which Newton's method looks for the start."""
    system, points = course.system, placed(course, slab, course.first)
    values = np.zeros((course.orders.max(), len(system.functions), len(points.at)))
    for own, name in zip(values[0], system.functions, strict=True):
        if name in system.guesses:
            own[:] = np.nan_to_num(evaluate(system.guesses[name], points, blank), posinf=0.0, neginf=0.0)
    return values


def continued(course: Course, slab: Slab, earlier: Approximation, time: float) -> np.ndarray:
    derivatives = [partial((course.system.domain.space,) * order) for order in range(course.orders.max())]
    at, functions = placed(course, slab, time).at, (earlier.functions[name] for name in course.system.functions)
    return np.stack([one.scale * one.patches.jets(derivatives, at) for one in functions if one.patches], axis=1)


def conditioned(course: Course, slab: Slab, time: float, before: np.ndarray) -> np.ndarray:
    """The values nearest to those `before` that meet the conditions at that time, by Newton's method at each point.

    Raises `NotCausal` if there are none, or if the starting conditions leave some open.
    """
    conditions, values = _Conditions(course, slab, time, before), before.copy()
    stated = np.arange(len(values))[:, None] < course.orders
    stated[0] |= course.overstated & (time == course.first)
    for _ in range(MOST_STEPS):
        misses, jacobian = conditions.linearized(values)
        if not np.isfinite(misses.sum() + jacobian.sum()):
            break
        norms = np.linalg.norm(matrices := jacobian[..., stated], axis=2, keepdims=True) + TINY
        inverses = np.linalg.pinv(matrices / norms, RANK)
        values[stated] -= (step := (inverses @ (misses[..., None] / norms))[..., 0].T)
        sizes = np.maximum(np.abs(values), np.abs(before))[stated].max(axis=1, keepdims=True)
        if (np.abs(step) <= MET * sizes).all():
            ranks, needed = np.einsum("pij,pji->p", inverses, matrices / norms), stated.sum(axis=0) @ slab.lives
            met = (np.abs(misses[..., None]) <= 100 * MET * np.abs(matrices) @ sizes).all()
            if met and (time != course.first or (ranks > needed - 0.5).all()):
                return values * slab.lives
            break
    raise NotCausal


class _Conditions:
    """Those of one instant. A read on its earlier side is one of the values `before`."""

    def __init__(self, course: Course, slab: Slab, time: float, before: np.ndarray) -> None:
        terms, domain, at = course.conditions[time], course.system.domain, slab.points.at
        self.slab, self.before, self.group = slab, before, Group(course.system, terms)
        self.places, self.applies = (
            self.group.places(np.array([time]), slab.points),
            np.full((len(terms), len(at)), True),
        )
        for own, term in zip(self.applies, terms, strict=True):
            if term.region and (region := at_instant(domain, term.region, time)) and region != Whole():
                own[:] = region in course.pieces.bodies or without_time(domain).contains(region, at)
        for part in self.group.parts:
            self.applies[part.term] &= slab.lives[part.function]
        first = Points(*(one[:1] for one in placed(course, slab, time)))
        when = (sites(part.site, first, self.group.numbers)[0, domain.space] for part in self.group.parts)
        self.earlier = [(own - time) * course.sense < 0 for own in when]

    def linearized(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The misses, (points, terms), and their slopes in the values. A derivative in space is that of a fit."""
        slab, parts, taken = self.slab, self.group.parts, []
        for part, earlier in zip(parts, self.earlier, strict=True):
            own, ((axes, factor), *_) = self.before if earlier else values, part.derivative
            taken.append(
                slab.read(slab.fitted(own)[:, None], [part])[0] if axes else factor * own[part.order, part.function]
            )
        misses, slopes = self.group.compute(self.places, np.array(taken))
        jacobian = np.zeros((*misses.T.shape, *values.shape[:2]))
        for part, slope, earlier in zip(parts, slopes, self.earlier, strict=True):
            if not (earlier or part.derivative[0][0]):
                jacobian[:, part.term, part.order, part.function] += (
                    np.where(self.applies[part.term], slope, 0.0) * part.derivative[0][1]
                )
        return np.where(self.applies, misses, 0.0).T, jacobian
