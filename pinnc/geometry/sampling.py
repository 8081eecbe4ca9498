"""Randomized low-discrepancy points of a region, with importance weights."""

from __future__ import annotations

import functools
import itertools
from collections import Counter

import numpy as np

from pinnc.geometry.body import Body
from pinnc.geometry.cells import Cell
from pinnc.geometry.cubes import MOST_GAUSS_AXES, gauss, product, scattered
from pinnc.geometry.grading import Pull, crowding, graded, stretched
from pinnc.geometry.partition import Partition, partition
from pinnc.geometry.points import Points, joined, picked
from pinnc.geometry.regions import Focus, Region

GRADED = 0.5  # of all points, if there are foci
CORNERS = 0.2  # of the graded points, if foci meet
PER_FACE = 0.2  # of the even points, dealt equally to the faces whatever their size
PER_CELL = 0.02  # likewise to the cells
ENDS = 0.25  # of the even points along an axis, which crowd toward its ends as Chebyshev's do
BINS = 64
EDGES = np.linspace(0, 1, BINS + 1)
MEASURING = 2**17  # points that measure what Gauss rules cannot
MOST_DRAWN = 2**20


class Sampler:
    """A mixture of densities on each cell's cube: an even one, and one for each pull and each pair of pulls."""

    def __init__(self, parts: Partition, pulls: list[list[Pull]]) -> None:
        self.parts = parts
        self.profiles = [_profile(cell) for cell in parts.cells]
        self.mixtures = [[(), *((pull,) for pull in own), *_corners(own)] for own in pulls]
        self.starts = np.cumsum([0, *map(len, self.mixtures)])
        components = [component for mixture in self.mixtures for component in mixture]
        kinds = np.array([len(component) for component in components])
        self.shares = np.array([np.prod([pull.share for pull in component]) for component in components])
        self.shares[kinds == 0] = _even_shares(parts)
        corners = CORNERS * (kinds == 2).any()
        for kind, share in enumerate((1 - GRADED, GRADED * (1 - corners), GRADED * corners)):
            self.shares[kinds == kind] *= share / (self.shares[kinds == kind].sum() or 1)
        self.shares /= self.shares.sum()

    def draw(self, count: int, rng: np.random.Generator) -> Points:
        """Points whose weighted sums are unbiased. There are fewer than `count` if the cells only cover the region."""
        expected = count * self.shares
        marks = np.minimum(np.floor(np.cumsum(expected) + rng.random()), count).astype(int)
        marks[-1] = count
        counts = np.diff(marks, prepend=0)
        found = []
        for index, (start, end) in enumerate(itertools.pairwise(self.starts)):
            if counts[start:end].any():
                # Weights from the counts drawn vary less, but are unbiased only if even points are certain.
                amounts = counts if expected[start] >= 1 else expected
                found.append(self._draw_cell(index, counts[start:end], amounts[start:end], rng))
        points = joined(found)
        return points if self.parts.exact else picked(points, self.parts.holds(self.parts.region, points.at))

    def _draw_cell(self, index: int, counts: np.ndarray, amounts: np.ndarray, rng: np.random.Generator) -> Points:
        mixture, profile, rank = self.mixtures[index], self.profiles[index], self.parts.rank
        blocks = []
        for component, count in zip(mixture, counts.tolist(), strict=True):
            if count:
                even = scattered(count, rank, rng)
                unit = np.column_stack([np.interp(even[:, axis], profile[axis], EDGES) for axis in range(rank)])
                for pull in component:
                    unit[:, pull.axes] = _pulled(even[:, pull.axes], pull)
                blocks.append(unit)
        unit = np.concatenate(blocks)
        base = BINS * np.diff(profile)[np.arange(rank), np.minimum((unit * BINS).astype(int), BINS - 1)]
        pulls = [component[0] for component in mixture if len(component) == 1]
        gains = {pull: _pull_density(unit[:, pull.axes], pull) / base[:, pull.axes].prod(axis=1) for pull in pulls}
        density = sum(
            functools.reduce(np.multiply, [gains[pull] for pull in component], amount)
            for component, amount in zip(mixture, amounts, strict=True)
            if amount
        )
        return self.parts.points(index, unit, 1 / (density * base.prod(axis=1)))


@functools.lru_cache(maxsize=256)
def sampler(domain: Body, region: Region, foci: tuple[Focus, ...]) -> Sampler:
    return Sampler(*graded(domain, region, foci))


def sample(domain: Body, region: Region, count: int, rng: np.random.Generator, foci: tuple[Focus, ...]) -> Points:
    foci = tuple(focus for focus in foci if focus.width > 0)
    parts = graded(domain, region, foci)[0]
    if parts.rank == 0:
        return isolated(parts)
    if count == 0:
        return parts.points(0, np.empty((0, parts.rank)), np.empty(0))
    source = sampler(domain, region, foci)
    points, drawn = source.draw(count, rng), count
    while len(points.at) < count:  # some fell outside the region
        more = min(int(1.1 * drawn * count / (len(points.at) + 1)) + 16, MOST_DRAWN)
        fresh = source.draw(more, rng)
        points, drawn = (fresh, more) if more < MOST_DRAWN else (joined([points, fresh]), drawn + more)
    if len(points.at) > count:
        points = picked(points, np.sort(rng.choice(len(points.at), count, replace=False)))
    return Points(points.at, points.normal, points.weight * (measure(domain, region) / points.weight.sum()))


def isolated(parts: Partition) -> Points:
    """The points of a finite region."""
    return joined([parts.points(index, np.empty((1, 0)), np.ones(1)) for index in range(len(parts.cells))])


@functools.lru_cache(maxsize=256)
def measure(domain: Body, region: Region) -> float:
    parts = partition(domain, region)
    if parts.rank <= 0:
        return float(len(parts.cells))
    if parts.exact and (parts.rank <= MOST_GAUSS_AXES or all(cell.straight for cell in parts.cells)):
        return float(_cell_measures(parts).sum())
    return float(sampler(domain, region, ()).draw(MEASURING, np.random.default_rng(0)).weight.sum())


@functools.lru_cache(maxsize=256)
def _cell_measures(parts: Partition) -> np.ndarray:
    """To rounding in a few dimensions, and roughly for curved cells in many."""
    measures = []
    for index, cell in enumerate(parts.cells):
        if cell.straight or parts.rank <= MOST_GAUSS_AXES:
            surfaces = [sheet.surface for sheets in cell.limits for sheet in sheets]
            shaping = {axis for surface in surfaces for axis in surface.axes[:-1]}
            order = 2 if all(surface.flat for surface in surfaces) else 32 if len(shaping) < 3 else 20
            rule = product([gauss(order if axis in shaping else 1) for axis in cell.axes])
        else:
            rule = np.random.default_rng(0).random((4096, parts.rank)), np.full(4096, 1 / 4096)
        measures.append(parts.points(index, *rule).weight.sum())
    return np.array(measures)


def _even_shares(parts: Partition) -> np.ndarray:
    measures = _cell_measures(parts)
    faces: Counter = Counter()
    for cell, size in zip(parts.cells, measures, strict=True):
        faces[cell.carrier] += size
    of_face = measures / [faces[cell.carrier] for cell in parts.cells]
    by_measure = (1 - PER_FACE - PER_CELL) * measures / measures.sum()
    return by_measure + PER_FACE * of_face / len(faces) + PER_CELL / len(measures)


def _profile(cell: Cell) -> np.ndarray:
    """For each axis of the cube, the distribution function at `EDGES` that spreads points evenly over the cell."""
    rank = len(cell.axes)
    profile = np.tile(EDGES, (rank, 1))
    for axis in () if cell.straight else range(rank):
        unit = np.full((BINS, rank), 0.5)
        unit[:, axis] = (EDGES[1:] + EDGES[:-1]) / 2
        density = cell.place(unit)[1]
        total = np.cumsum(density + 0.01 * density.mean())  # the middle line may be thin where others are not
        profile[axis, 1:] = total / total[-1]
    if rank > MOST_GAUSS_AXES:  # nearly every point is near some end already
        return profile
    return (1 - ENDS) * profile + ENDS * np.arcsin(np.sqrt(profile)) / (np.pi / 2)


def _corners(pulls: list[Pull]) -> list[tuple[Pull, Pull]]:
    return [(a, b) for a, b in itertools.combinations(pulls, 2) if not set(a.axes) & set(b.axes)]


def _pulled(even: np.ndarray, pull: Pull) -> np.ndarray:
    """Moves points along rays, so that their largest distance from the pull's ends has the density `crowding`."""
    radius = np.maximum(even.max(axis=1, keepdims=True), 1e-300)
    return abs(np.array(pull.ends) - even / radius * stretched(radius ** len(pull.axes), min(pull.scales)))


def _pull_density(unit: np.ndarray, pull: Pull) -> np.ndarray:
    radius, axes = np.maximum(abs(unit - pull.ends).max(axis=1), 1e-17), len(pull.axes)
    return crowding(radius, min(pull.scales)) / (axes * radius ** (axes - 1))
