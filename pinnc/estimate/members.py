"""Judges the members of a family one by one, each against its own size."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from pinnc.collocation.sizes import term_sizes
from pinnc.collocation.task import Task
from pinnc.estimate.gaps import Gap, function_gap
from pinnc.geometry import Points
from pinnc.geometry.cubes import scattered
from pinnc.geometry.ranges import spread
from pinnc.networks.approximation import Approximation
from pinnc.spec import Term

INNER = 20  # members, beside those at the ends
MOST_CORNERS = 16
POINTS = 64  # of a member, for each of its axes
NEIGHBOUR = 1e-2  # of the range
VANISHING = 0.1  # a member that is zero is measured against this share of its neighbour


class Members:
    def __init__(self, task: Task, outputs: Mapping[str, Term], approximation: Approximation) -> None:
        ranges = task.domain.ranges
        corners = itertools.islice(itertools.product((0.0, 1.0), repeat=len(ranges)), MOST_CORNERS)
        shares = np.vstack([list(corners), scattered(INNER * min(len(ranges), 2), len(ranges), task.rng)])
        members = spread(ranges, np.vstack([shares, shares + np.where(shares < 0.9, NEIGHBOUR, -NEIGHBOUR)]))

        def in_each(points: Points) -> Points:
            at = np.tile(points.at, (len(members), 1))
            at[:, -len(ranges) :] = np.repeat(members, len(points.at), axis=0)
            return Points(at, np.tile(points.normal, (len(members), 1)), np.tile(points.weight, len(members)))

        count = POINTS * min(task.domain.axes - len(ranges), 4)
        self.names, self.count = list(outputs), len(shares)
        self.batch = task.batch(((t, in_each(task.sample(t.region, count))) for t in outputs.values()), approximation)
        self.typical = term_sizes(self.batch, approximation, task.number_sizes)

    def gaps(self, judged: Approximation, better: Approximation) -> Iterator[tuple[str, Gap]]:
        values = self.batch.evaluate(better).values
        errors = self.batch.evaluate(judged).values - values
        for name, placed in zip(self.names, self.batch.placed, strict=True):
            arrays = values[placed.rows], errors[placed.rows], placed.points.weight, self.typical[placed.rows]
            gaps = [
                function_gap(own, error, weights, float(np.median(typical)), trained=True)
                for own, error, weights, typical in zip(*(np.split(one, 2 * self.count) for one in arrays), strict=True)
            ]
            # Only a function that vanishes in every member may be measured against its typical size.
            negligible = 0.0 if any(gap.is_resolved for gap in gaps) else gaps[0].negligible
            members = [
                replace(gap, size=max(gap.size, VANISHING * neighbour.size), negligible=negligible)
                for gap, neighbour in zip(gaps, gaps[self.count :], strict=False)
            ]
            yield f"the worst member of {name}", max(members, key=lambda gap: gap.relative)
