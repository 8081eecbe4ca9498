"""Judges the members of a family one by one, each against its own size, however small that is.

Beside a sample, they are the members that are smallest beside their envelope, and ever closer ones to each of its dips.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pinnc import formula, policy
from pinnc.collocation.sizes import term_sizes
from pinnc.collocation.task import Task
from pinnc.components import other_part
from pinnc.estimate.findings import place
from pinnc.estimate.gaps import Gap, function_gap
from pinnc.geometry.cubes import scattered
from pinnc.geometry.dips import ULPS, Dip, dips, least_between, minima
from pinnc.geometry.ranges import along, in_each, spread
from pinnc.networks.approximation import Approximation, Fitted
from pinnc.networks.evaluation import evaluate
from pinnc.spec import Term

INNER = 20  # members, beside those at the ends
MOST_CORNERS = 16
POINTS = 64  # of a member, for each of its axes
SCAN = 48  # members along each range, from which the smallest are sought
STARTS = 3  # of that search, on each range and in the sample
DESCENTS = 12  # Gauss-Newton steps, at most
STRIDES = np.array([0.0, 0.3, 1.0, 2.0, 3.0])  # times such a step: a zero of order n is n steps away
NUDGE = 1e-7  # of a range, for the slopes of that step
SEEN = 1e-2  # of a range: a distance from a dip at which training has rows


def corners(ranges: int) -> np.ndarray:
    return np.array(list(itertools.islice(itertools.product((0.0, 1.0), repeat=ranges), MOST_CORNERS)))


class MemberSize(NamedTuple):
    """A member's size is its variation, with the `share` of its mean's distance from the `level`.

    Toward a zero the variation may fall faster than that distance, as it does under `u' = -u^2`.
    """

    level: float
    share: float = 0.0
    rounding: float = 0.0  # of the mean: no smaller size can be told to the tolerance
    usual: float = 0.0  # variation; a member that is nearly constant, but not small, is measured against a share of it


class Members:
    def __init__(self, task: Task, outputs: Mapping[str, Term], approximation: Approximation) -> None:
        self.task, self.outputs, self.ranges = task, outputs, task.domain.ranges
        count, self.first = len(self.ranges), task.domain.axes - len(self.ranges)
        self.points = {
            term: task.with_details(term.region, task.sample(term.region, POINTS * min(self.first, 4)))
            for term in (*outputs.values(), *task.system.residuals)
            if term.region
        }
        self.sample = np.vstack([corners(count), scattered(INNER * min(count, 2), count, task.rng)])
        self.through = scattered(2 * count - 1, count, task.rng)  # the shares through which lines pass
        # Rounding of a member's parameters or of its level changes it by `tol` once it is this share of them away.
        self.resolution = 1 / float(np.clip(task.settings.tol, 1e-10, 1e-2))
        self.approaches = {name: list(self._approaches(one)) for name, one in approximation.functions.items()}

    def gaps(self, judged: Approximation, better: Approximation) -> Iterator[tuple[str, Gap]]:
        for name in self.outputs:
            members, approaches = spread(self.ranges, self.sample), self.approaches.get(name, [])
            level = better.functions[name].offset if name in better.functions else 0.0
            size = MemberSize(level, policy.NEGLIGIBLE_NETWORK if approaches else 0.0)
            # Only a function that is constant in every member is measured by its value, or else by its typical size.
            gaps = self._gaps(name, members, judged, better, MemberSize(level))
            usual = float(np.median([gap.size for gap in gaps])) * (len(self.ranges) > 1 and not approaches)
            if not any(gap.is_resolved for gap in gaps):
                gaps = self._gaps(name, members, judged, better, size := MemberSize(0.0, 1.0))
                if not any(gap.is_resolved for gap in gaps):
                    yield f"the worst member of {name}", max(gaps, key=lambda gap: gap.relative)
                    continue
            members = np.vstack([*approaches, members, self._smallest(name, better, size)])
            size = size._replace(rounding=ULPS * self.resolution, usual=usual)
            gaps = [replace(gap, negligible=0.0) for gap in self._gaps(name, members, judged, better, size)]
            for index, drift in enumerate(self._drifts(name, approaches, better) if approaches else ()):
                gaps[index] = gaps[index].plus(drift * (gaps[index].size or gaps[index].typical))
            worst = max(range(len(gaps)), key=lambda index: gaps[index].relative)
            if gaps[worst].is_resolved or not gaps[worst].error:
                yield f"the worst member of {name}", gaps[worst]
            else:
                at, axes = self._at(members)[worst], range(self.first, self.task.domain.axes)
                yield f"the member of {name} at {place(self.task.system, at, axes)}", gaps[worst]

    def _at(self, members: np.ndarray) -> np.ndarray:
        return np.pad(members, [(0, 0), (self.first, 0)])

    def _envelope(self, fitted: Fitted | None, members: np.ndarray) -> np.ndarray:
        """With its sign and its zeros: (members, 1)."""
        envelope = (fitted and fitted.network.envelope) or 1.0
        return np.broadcast_to(formula.evaluate(envelope, self._at(members).T, {}), len(members))[:, None]

    def _rises(self, name: str, members: np.ndarray, solution: Approximation, level: float) -> np.ndarray:
        """The values less a level, without the rounding of that: (members, points)."""
        term, functions = self.outputs[name], dict(solution.functions)
        if name in functions:
            functions[name] = replace(functions[name], offset=functions[name].offset - level)
        points = in_each(self.points[term], members)
        return evaluate(term, points, replace(solution, functions=functions), self.task.bases).reshape(len(members), -1)

    def _gaps(
        self, name: str, members: np.ndarray, judged: Approximation, better: Approximation, size: MemberSize
    ) -> list[Gap]:
        """Of a complex function, those of the whole."""
        gaps = self._own_gaps(name, members, judged, better, size)
        if not (other := other_part(name)):
            return gaps
        level = better.functions[other].offset if other in better.functions and size.share < 1 else 0.0
        return list(map(Gap.joined, gaps, self._own_gaps(other, members, judged, better, size._replace(level=level))))

    def _own_gaps(
        self, name: str, members: np.ndarray, judged: Approximation, better: Approximation, size: MemberSize
    ) -> list[Gap]:
        term, fitted = self.outputs[name], better.functions.get(name)
        values = self._rises(name, members, better, size.level)
        errors = self._rises(name, members, judged, size.level) - values
        batch = self.task.batch([(term, in_each(self.points[term], members))], better)
        typical = np.median(term_sizes(batch, better, self.task.number_sizes).reshape(values.shape), axis=1)
        if fitted:  # training's sizes stay above rounding
            typical *= np.abs(self._envelope(fitted, members)[:, 0]) / fitted.envelope(self._at(members))
        gaps = []
        for own, error, usual in zip(values, errors, typical.tolist(), strict=True):
            gap, mean = function_gap(own, error, self.points[term].weight, usual, trained=True), float(own.mean())
            value = abs(size.level + mean)
            least = max(size.rounding * value, policy.NEGLIGIBLE_NETWORK * min(value, size.usual))
            gaps.append(replace(gap, size=max(math.hypot(gap.size, size.share * mean), least)))
        return gaps

    def _smallest(self, name: str, solution: Approximation, size: MemberSize) -> np.ndarray:
        """Local minima of the size over the envelope. At a zero that the envelope lacks, no digit is left."""
        fitted, count = solution.functions.get(name), len(self.ranges)

        def vectors(shares: np.ndarray) -> np.ndarray:
            members = spread(self.ranges, shares.reshape(-1, count))
            values = self._rises(name, members, solution, size.level)
            with np.errstate(all="ignore"):
                found = (values - (1 - size.share) * values.mean(axis=1, keepdims=True)) / self._envelope(
                    fitted, members
                )
            return np.where(np.isfinite(found), found, 1e100).reshape(*shares.shape[:-1], -1)

        starts = [self.sample[np.argsort(np.linalg.norm(vectors(self.sample), axis=1))[:STARTS]]] if count > 1 else []
        for axis in range(count):
            line = along(self.through[0], axis, SCAN)
            starts.append(((line[:-1] + line[1:]) / 2)[minima(least_between(vectors(line)))[:STARTS]])
        shares = np.vstack(starts)
        for _ in range(DESCENTS):
            nudges = np.where(shares < 0.5, NUDGE, -NUDGE)
            found = vectors(shares[:, None] + nudges[:, None] * np.eye(count + 1, count, -1))
            steps = -nudges * (found[:, :1] @ np.linalg.pinv(found[:, 1:] - found[:, :1]))[:, 0]
            trials = np.clip(shares[:, None] + STRIDES[:, None] * steps[:, None], 0, 1)
            norms = np.linalg.norm(vectors(trials), axis=2)
            shares = trials[np.arange(len(shares)), norms.argmin(axis=1)]
            if (norms.min(axis=1) >= 0.9 * norms[:, 0]).all():
                break
        return spread(self.ranges, shares)

    def _approaches(self, fitted: Fitted) -> Iterator[np.ndarray]:
        """From either side of each dip of the envelope, members ever closer to it, as far as rounding allows."""
        envelope = functools.partial(self._envelope, fitted)
        for shares, axis in itertools.product(self.through, range(len(self.ranges))):
            for dip in dips(envelope, self.ranges, shares, axis):
                if abs(envelope(dip.low[None])) > abs(envelope(dip.beside(np.array([-SEEN, SEEN])))).max(initial=0) / 2:
                    continue
                distances = np.geomspace(SEEN, min(dip.rounding * self.resolution, SEEN), 12)
                ends = [Dip(self.ranges, axis, end, end) for end in (dip.low, dip.high)[: 1 + dip.is_stretch]]
                yield from (found for end in ends for side in (-1, 1) if len(found := end.beside(side * distances)))

    def _drifts(self, name: str, approaches: list[np.ndarray], solution: Approximation) -> np.ndarray:
        """The error that all rungs share if the envelope misses the true zero, as no row is close enough to feel it.

        Under the right envelope the scaled residuals hardly change on the way in. Their change is set against the load.
        """
        members, fitted = np.vstack(approaches), solution.functions[name]
        terms = [(term, in_each(self.points[term], members)) for term in self.task.system.residuals if term.region]
        batch = self.task.batch(terms, solution)
        sizes = term_sizes(batch, solution, self.task.number_sizes)

        def scaled(approximation: Approximation) -> np.ndarray:
            rows = batch.evaluate(approximation).values / sizes
            parts = (rows[placed.rows].reshape(len(members), -1) for placed in batch.placed)
            return np.hstack([part / np.sqrt(part.shape[1]) for part in parts])

        constant = replace(solution, functions={**solution.functions, name: replace(fitted, scale=0.0)})
        counts, residuals = list(map(len, approaches)), scaled(solution)
        farthest = np.repeat(np.cumsum([0, *counts[:-1]]), counts)
        load = min(np.linalg.norm(scaled(constant)[farthest], axis=1).max(), 1.0) or 1.0
        envelope = np.abs(self._envelope(fitted, members)[:, 0])
        felt = (envelope == 0) | (envelope == fitted.envelope(self._at(members)))  # others are lost beside their level
        return felt * np.linalg.norm(residuals - residuals[farthest], axis=1) / load
