"""A region of a domain with facets: its measure, samples and quadrature."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pinnc.geometry.body import SLACK, Body
from pinnc.geometry.cubes import scattered
from pinnc.geometry.facets import pieces
from pinnc.geometry.facets.cutting import Facets, cut_at
from pinnc.geometry.facets.solids import shell
from pinnc.geometry.facets.strata import Strata, Stratum, members, strata, volume
from pinnc.geometry.membership import contains
from pinnc.geometry.points import Integrand, Points, joined, picked
from pinnc.geometry.regions import Both, Focus, Interface, Region, Slice, Where, parts_in
from pinnc.geometry.shapes import Shape, inside
from pinnc.geometry.simplices import bounds, closest, from_cube, measures
from pinnc.geometry.surfaces import Frame, axis_plane
from pinnc.geometry.tiling import Tiling, grid
from pinnc.geometry.transforms import within

PER_FACET = 0.3  # of the points, dealt equally to the facets, which are small where a part has detail
TRIALS = 2**13  # points that look for a region whose border moves
NEAR = 0.01  # of the size
MOST_DRAWN = 2**19
MOST_BOXES = 4096
ORDERS = {1: (6, 9), 2: (6, 9), 3: (4, 6), 4: (3, 4)}  # of two rules that judge each other, by their dimension


@dataclass(frozen=True, eq=False)
class FacetLayout:
    domain: Body
    region: Region
    others: tuple[Region, ...] = ()

    @functools.cached_property
    def strata(self) -> Strata:
        return strata(self.domain, self.region, self.others)

    @functools.cached_property
    def rank(self) -> int:
        found = self.strata.parts and (self.strata.exact or len(self._draw(TRIALS, np.random.default_rng(0)).at))
        return self.strata.parts[0].rank(self.domain.space) if found else -1

    @property
    def dimension(self) -> int:
        ranged = self.strata.parts[0].span.size[::-1][: len(self.domain.ranges)] if self.rank >= 0 else np.empty(0)
        return self.rank - int(np.count_nonzero(ranged))

    def members(self, region: Region) -> np.ndarray:
        if self.rank < 0:
            return np.zeros(0, bool)
        if self.strata.exact and all(isinstance(one.part, Facets) for one in self.strata.parts):
            return np.concatenate([members(self.domain, region, one) for one in self.strata.parts])
        return contains(self.domain, region, self._witnesses, self.domain.frame.margin(SLACK))

    @functools.cached_property
    def _witnesses(self) -> np.ndarray:
        own = (FacetLayout(self.domain, Both((self.region, other))) for other in self.others)
        rng, count = np.random.default_rng(0), 4 if self.strata.exact else 256
        return np.vstack([one.sample(count, rng, ()).at for one in (self, *own) if one.rank == self.rank])

    def _measures(self, found: Strata) -> np.ndarray:
        def of(part: Shape | Facets) -> float:
            return float(measures(part.corners).sum()) if isinstance(part, Facets) else volume(part, found.fineness)

        ranges = math.prod(high - low for low, high in self.domain.ranges)
        return np.array([of(part) * span.size[span.size > 0].prod() / ranges for part, span in found.parts])

    @functools.cached_property
    def is_curved(self) -> bool:
        """Whether its facets only stand in for walls or borders."""
        return bool(self.strata.fineness)

    def measure(self) -> float:
        """Extrapolated to facets of no size, since their error goes with the square of that."""
        if not self.strata.exact:
            return float(self._draw(16 * TRIALS, np.random.default_rng(0)).weight.sum())
        fine = float(self._measures(self.strata).sum())
        return fine + self.stand_in_error * fine

    @functools.cached_property
    def stand_in_error(self) -> float:
        """The share of the measure that the facets miss."""
        if not self.is_curved or self.rank <= 0:
            return 0.0
        fine, coarse = (self._measures(one).sum() for one in (self.strata, strata(self.domain, self.region, (), -1)))
        return float((fine - coarse) / 3 / fine)

    def sample(self, count: int, rng: np.random.Generator, foci: tuple[Focus, ...]) -> Points:
        if self.rank < 0:
            raise ValueError(f"{self.region} is empty")
        if self.rank == 0:
            return joined([_isolated(one) for one in self.strata.parts])
        foci = tuple(focus for focus in foci if focus.width > 0)
        points, drawn = self._draw(max(count, 1), rng, foci), max(count, 1)
        while len(points.at) < count:
            more = min(int(1.2 * drawn * count / (len(points.at) + 1)) + 16, MOST_DRAWN)
            fresh = self._draw(more, rng, foci)
            points, drawn = (fresh, more) if more < MOST_DRAWN else (joined([points, fresh]), drawn + more)
        total = self._measures(self.strata).sum() if self.strata.exact else self.measure()
        points = picked(points, np.sort(rng.choice(len(points.at), count, replace=False)))
        return points._replace(weight=points.weight * (total / (points.weight.sum() or 1.0)))

    def _draw(self, count: int, rng: np.random.Generator, foci: tuple[Focus, ...] = ()) -> Points:
        """Points whose weighted sums are unbiased. Those that fall outside the region are left out."""
        sizes, space, found = self._measures(self.strata), self.domain.space, []
        marks = np.floor(np.cumsum(count * sizes / sizes.sum()) + rng.random()).astype(int)
        for stratum, size, own in zip(self.strata.parts, sizes, np.diff(marks, prepend=0).tolist(), strict=True):
            part, span, own = stratum.part, stratum.span, max(own, 1)
            first = part.corners.shape[1] if isinstance(part, Facets) else space
            cube = scattered(own, first + len(span.lower), rng)
            later, shares = _graded(cube[:, first:], span, foci, space)
            if isinstance(part, Facets):
                points = _on_facets(_cut_toward(part, foci), cube[:, :first])
                points = points._replace(weight=points.weight * size / measures(part.corners).sum())
            else:
                box = _tight(part, self.strata.fineness)
                at, weights = _graded(cube[:, :first], box, foci, 0)
                weights *= inside(part, at) * box.size.prod() * size / volume(part, self.strata.fineness) / own
                points = Points(at, np.zeros(at.shape), weights)
            found.append(Points(np.hstack([points.at, later]), points.normal, points.weight * shares))
        points = joined(found)
        points = picked(points, points.weight > 0)
        if self.strata.exact:
            return points
        return picked(points, contains(self.domain, self.region, points.at, self.domain.frame.margin(SLACK)))

    def nearest(self, at: np.ndarray) -> np.ndarray:
        """Points that are near a region of facets, moved onto it."""
        facets, space, found = self.strata.parts[0].part, self.domain.space, at.copy()
        if isinstance(facets, Facets) and facets.corners.shape[1] > 1:
            reach, (lower, upper) = NEAR * np.linalg.norm(self.domain.frame.size[:space]), bounds(facets.corners)
            near = ((lower < at[:, :space].max(axis=0) + reach) & (upper > at[:, :space].min(axis=0) - reach)).all(1)
            for point in found[:, :space] if len(rows := np.flatnonzero(near)) else ():
                corners = facets.corners[rows]
                feet = np.einsum("pc,pca->pa", closest(corners, np.tile(point, (len(rows), 1))), corners)
                best = np.linalg.norm(feet - point, axis=1).argmin(keepdims=True)
                point[:] = facets.true(feet[best], rows[best])[0][0]
        return found

    def _boxes(self, count: float, foci: Sequence[Focus]) -> Tiling:
        """About so many that meet the region, and more at the foci."""
        ends = [np.r_[_tight(one.part, self.strata.fineness).lower, one.span.lower] for one in self.strata.parts]
        ends += [np.r_[_tight(one.part, self.strata.fineness).upper, one.span.upper] for one in self.strata.parts]
        frame, space = self.domain.frame, self.domain.space
        lower, upper = np.min(ends, axis=0), np.max(ends, axis=0)
        room = 1e3 * frame.tolerance * (np.arange(len(lower)) < space)
        lower, upper = lower - room * (lower + room > upper), upper + room * (lower + room > upper)
        shares = (upper - lower) / np.r_[np.full(space, (upper - lower)[:space].max()), frame.size[space:]]
        side = (np.sort(shares)[-self.rank :].prod() / count) ** (1 / self.rank)
        edges = []
        for axis, (low, high) in enumerate(zip(lower, upper, strict=True)):
            even = np.linspace(low, high, max(round(shares[axis] / side), 1) + 1)
            edges.append(np.union1d(even, _marks(foci, axis, low, high)) if low < high else even)
        return grid(*edges) if math.prod(map(len, edges)) <= 4 * MOST_BOXES or not foci else self._boxes(count, ())

    def _parts(self, foci: Sequence[Focus]) -> list["FacetLayout"]:
        """On each side of the interfaces at which an integrand may break."""
        found = [self]
        for shape in list(dict.fromkeys(one.region.shape for one in foci if isinstance(one.region, Interface)))[:4]:
            sides = (Where(one.region, side) for one in found for side in (within(shape), ("not", within(shape))))
            found = [one for one in (FacetLayout(self.domain, side) for side in sides) if one.rank == self.rank]
        return found

    def quadrature(self, count: int, foci: tuple[Focus, ...]) -> Points:
        if self.rank <= 0 or self.rank > max(ORDERS) or not self.strata.exact:
            return self.sample(count, np.random.default_rng(0), foci)
        order, parts = min(ORDERS[self.rank][1], max(round(count ** (1 / self.rank) / 2), 2)), self._parts(foci)
        boxes = self._boxes(max(count / order**self.rank, 1.0), foci)
        found = joined(
            [own.points for one in parts for own in pieces.in_boxes(one.strata, boxes.lower, boxes.upper, order)]
        )
        return found._replace(weight=found.weight[:, 0])

    def integrate(
        self, integrand: Integrand, rtol: float, foci: tuple[Focus, ...], limit: int, boxes: Tiling | None
    ) -> tuple[Any, Any]:
        if self.rank <= 0 or self.rank > max(ORDERS) or not self.strata.exact:
            draws = [self.sample(limit // 16, np.random.default_rng(seed), foci) for seed in range(8)]
            sums = np.array([np.tensordot(one.weight, _values(integrand, one), 1) for one in draws])
            return sums.mean(axis=0), 3 * sums.std(axis=0, ddof=1) / np.sqrt(len(sums))
        found = [one._adapted(integrand, rtol, limit, boxes or one._boxes(16, foci)) for one in self._parts(foci)]
        return sum(value for value, _ in found), sum(error for _, error in found)

    def _adapted(self, integrand: Integrand, rtol: float, limit: int, boxes: Tiling) -> tuple[Any, Any]:
        """Halves the boxes that hold most of the error. Then coarser facets show the error that the facets cause."""
        (low, high), spent, shape = ORDERS[self.rank], 0, tuple[int, ...]()

        def sums(found: Strata, boxes: Tiling, order: int) -> np.ndarray:
            """For each box: the integral of each component, and of its size."""
            nonlocal spent, shape
            if not (own := pieces.in_boxes(found, boxes.lower, boxes.upper, order, dense=True)):
                return np.zeros((len(boxes), 2, math.prod(shape)))
            hosts, parts, _ = zip(*own, strict=True)
            at, normals, (_, weights) = (points := joined(parts)).at, points.normal, points.weight.T
            values = _values(integrand, Points(at, normals, weights))
            spent, shape, terms = (
                spent + len(values),
                values.shape[1:],
                values.reshape(len(values), -1) * weights[:, None],
            )
            totals = np.zeros((len(boxes), 2, terms.shape[1]))
            np.add.at(totals, np.repeat(hosts, [len(one.at) for one in parts]), np.stack([terms, abs(terms)], axis=1))
            return totals

        fine, rough = sums(self.strata, boxes, high), sums(self.strata, boxes, low)
        while True:
            errors, allowed = abs(fine - rough)[:, 0], max(rtol, 1e-13) * fine[:, 1].sum(axis=0) + 1e-300
            urgency = np.nan_to_num(errors / allowed).max(axis=1)
            worst = np.argsort(-urgency)[: (limit - spent) // (2**self.rank * (low**self.rank + high**self.rank))]
            if urgency.sum() < 1 or spent >= limit or not len(worst) or not np.isfinite(errors).all():
                break
            worst = worst[: np.searchsorted(np.cumsum(urgency[worst]), 0.8 * urgency.sum()) + 1]
            halves = boxes.only(worst).split(boxes.half[worst] > 1e4 * self.domain.frame.tolerance)[0]
            left = np.delete(np.arange(len(boxes)), worst)
            boxes = Tiling(np.vstack([boxes.lower[left], halves.lower]), np.vstack([boxes.upper[left], halves.upper]))
            fine, rough = (
                np.vstack([old[left], sums(self.strata, halves, n)]) for old, n in ((fine, high), (rough, low))
            )
        values, error = [fine[:, 0].sum(axis=0)], errors.sum(axis=0)
        if self.is_curved:
            values.append(sums(strata(self.domain, self.region, (), -1), boxes, high)[:, 0].sum(axis=0))
            doubt = abs(correction := (values[0] - values[1]) / 3)
            if (doubt > np.maximum(allowed, error)).any() and self.strata.fineness > 1:
                coarsest = sums(strata(self.domain, self.region, (), -2), boxes, high)[:, 0].sum(axis=0)
                doubt = np.minimum(doubt, abs(correction - (values[1] - coarsest) / 12) + doubt / 30)
            values[0], error = values[0] + correction, error + doubt
        return values[0].reshape(shape)[()], error.reshape(shape)[()]


def _values(integrand: Integrand, points: Points) -> np.ndarray:
    values = np.asarray(integrand(points), float)
    return np.broadcast_to(values, (len(points.at), *values.shape[1:]))


def _isolated(stratum: Stratum) -> Points:
    facets = stratum.facets
    return Points(stratum.in_span(facets.centres), facets.normals, np.ones(len(facets.corners)))


@functools.lru_cache(maxsize=64)
def _tight(part: Shape | Facets, fineness: int) -> Frame:
    lower, upper = bounds(part.corners if isinstance(part, Facets) else shell(part, fineness))
    return Frame(lower.min(axis=0), upper.max(axis=0))


def _marks(foci: Sequence[Focus], axis: int, low: float, high: float) -> np.ndarray:
    """The places of the foci along an axis, and others at distances that grow fourfold from their widths."""
    found = [np.array([low, high])]
    for focus in foci:
        for one in (one for one in parts_in(focus.region) if isinstance(one, Slice) and one.axis == axis):
            steps = focus.width * 4.0 ** np.arange(24)
            steps = steps[steps < (high - low) / 4]
            found.append(one.value + np.r_[0.0, steps, -steps])
    marks = np.unique(np.clip(np.concatenate(found), low, high))
    return marks[np.r_[True, np.diff(marks) > 1e-11 * (high - low)]]


def _graded(cube: np.ndarray, box: Frame, foci: Sequence[Focus], first: int) -> tuple[np.ndarray, np.ndarray]:
    """Points of a box, half of them dealt equally between the marks; and how much sparser than even they are."""
    at, weights = box.lower + cube * box.size, np.ones(len(cube))
    for axis in np.flatnonzero(box.size).tolist():
        marks = _marks(foci, first + axis, box.lower[axis], box.upper[axis])
        lengths = np.diff(marks) / box.size[axis]
        shares = (lengths + 1 / len(lengths)) / 2
        at[:, axis] = np.interp(cube[:, axis], ends := np.r_[0, np.cumsum(shares)], marks)
        weights *= (lengths / shares)[np.searchsorted(ends[1:-1], cube[:, axis])]
    return at, weights


@functools.lru_cache(maxsize=64)
def _cut_toward(facets: Facets, foci: tuple[Focus, ...]) -> Facets:
    box = _tight(facets, 0)
    for axis in range(len(box.lower)) if foci else ():
        for mark in _marks(foci, axis, box.lower[axis], box.upper[axis])[1:-1]:
            facets = cut_at(facets, axis_plane(axis, mark, box), 0)
    return facets


def _on_facets(facets: Facets, cube: np.ndarray) -> Points:
    sizes = measures(facets.corners)
    shares = (1 - PER_FACET) * sizes / sizes.sum() + PER_FACET / len(sizes)
    own = np.searchsorted(np.cumsum(shares)[:-1], cube[:, 0])
    at, normals = facets.true(np.einsum("pc,pca->pa", from_cube(cube[:, 1:]), facets.corners[own]), own)
    return Points(at, normals, sizes[own] / shares[own] / len(own))
