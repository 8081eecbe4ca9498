"""Judges the members of a family one by one, each against its own size."""

import functools
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from pinnc import policy
from pinnc.collocation.sizes import term_sizes
from pinnc.collocation.task import Task
from pinnc.estimate.gaps import Gap, function_gap
from pinnc.geometry import Points
from pinnc.geometry.cubes import scattered
from pinnc.geometry.ranges import spread
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import evaluate
from pinnc.spec import Term

INNER = 20  # members, beside those at the ends
MOST_CORNERS = 16
POINTS = 64  # of a member, for each of its axes
NEIGHBOUR = 1e-2  # of the range
VANISHING = 0.1  # a member that is zero is measured against this share of its neighbour
SCAN = 64  # members along each range, among which the smallest are sought
MOST_DIPS = 4  # of one function along one range


def corners(ranges: int) -> np.ndarray:
    return np.array(list(itertools.islice(itertools.product((0.0, 1.0), repeat=ranges), MOST_CORNERS)))


class Members:
    def __init__(self, task: Task, outputs: Mapping[str, Term], approximation: Approximation) -> None:
        self.task, self.names, ranges = task, list(outputs), len(task.domain.ranges)
        count = POINTS * min(task.domain.axes - ranges, 4)
        points = {term: task.sample(term.region, count) for term in outputs.values()}
        dips = [dip for term, own in points.items() for dip in self._dips(term, own, approximation)]
        shares = np.vstack([corners(ranges), scattered(INNER * min(ranges, 2), ranges, task.rng), *dips])
        self.shares = np.vstack([shares, shares + np.where(shares < 0.9, NEIGHBOUR, -NEIGHBOUR)])
        self.batch = task.batch(((t, self._in_each(points[t], self.shares)) for t in outputs.values()), approximation)
        self.typical = term_sizes(self.batch, approximation, task.number_sizes)

    def _in_each(self, points: Points, shares: np.ndarray) -> Points:
        at = np.tile(points.at, (len(shares), 1))
        at[:, -shares.shape[1] :] = np.repeat(spread(self.task.domain.ranges, shares), len(points.at), axis=0)
        return Points(at, np.tile(points.normal, (len(shares), 1)), np.tile(points.weight, len(shares)))

    def _dips(self, term: Term, points: Points, approximation: Approximation) -> Iterator[np.ndarray]:
        """The members that are smaller than those on either side, along a line through each range."""

        def sizes(shares: np.ndarray) -> np.ndarray:
            values = evaluate(term, self._in_each(points, shares), approximation, self.task.bases)
            return values.reshape(len(shares), -1).std(axis=1)

        for axis in np.eye(len(self.task.domain.ranges)):
            line = np.where(axis, np.linspace(0, 1, SCAN)[:, None], 0.43)
            found = sizes(line)
            dips = 1 + np.flatnonzero((found[1:-1] < found[:-2]) & (found[1:-1] <= found[2:]))
            for dip in dips[np.argsort(found[dips])][:MOST_DIPS]:
                if found[dip] < VANISHING * found.max():
                    closer = np.linspace(line[dip - 1], line[dip + 1], SCAN // 4)
                    yield closer[np.argmin(sizes(closer))]

    def gaps(self, judged: Approximation, better: Approximation) -> Iterator[tuple[str, Gap]]:
        values, count = self.batch.evaluate(better).values, len(self.shares) // 2
        errors = self.batch.evaluate(judged).values - values
        outputs = dict(zip(self.names, self.batch.placed, strict=True))

        @functools.cache
        def is_constant(index: int) -> bool:
            """Whether round constants solve the equations exactly, as they do not for a member that is merely small."""
            functions = {name: replace(fitted, offset=0.0, scale=0.0) for name, fitted in better.functions.items()}
            for name in functions.keys() & outputs.keys():
                own, error = (np.split(one[outputs[name].rows], 2 * count)[index] for one in (values, errors))
                if abs(own.mean()) > policy.PLAINLY_STABLE * np.abs(error).max():
                    functions[name] = replace(functions[name], offset=float(f"{own.mean():.3g}"))
            constants = replace(better, functions=functions)
            return not any(
                evaluate(term, self._in_each(points, self.shares[[index]]), constants, self.task.bases).any()
                for term in self.task.system.residuals
                for points in [self.task.sample(term.region, POINTS)]
            )

        for name, placed in outputs.items():
            arrays = values[placed.rows], errors[placed.rows], placed.points.weight, self.typical[placed.rows]
            gaps = [
                function_gap(own, error, weights, float(np.median(typical)), trained=True)
                for own, error, weights, typical in zip(*(np.split(one, 2 * count) for one in arrays), strict=True)
            ]
            # Only a function that vanishes in every member may be measured against its typical size.
            negligible = 0.0 if any(gap.is_resolved for gap in gaps) else gaps[0].negligible
            members, largest = [], max(gap.size for gap in gaps)
            for index, (gap, neighbour) in enumerate(zip(gaps[:count], gaps[count:], strict=True)):
                zero = not negligible and gap.size < policy.LINEAR * largest and is_constant(index)
                size = max(gap.size, VANISHING * (largest if zero else neighbour.size))
                members.append(replace(gap, size=size, negligible=negligible))
            yield f"the worst member of {name}", max(members, key=lambda gap: gap.relative)
