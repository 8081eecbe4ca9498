"""Searches a region for the narrow valleys of a function: places where it is within 1 of a local minimum.

The search runs in the cubes of the region's cells, so it stays on a curved wall and finds a valley of any width.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from pinnc.geometry.cubes import MOST_GAUSS_AXES, scattered
from pinnc.geometry.domain import Domain
from pinnc.geometry.partition import partition
from pinnc.geometry.regions import Region

Height: TypeAlias = Callable[[np.ndarray], np.ndarray]

UNREACHED = 1e50  # a height from which no valley was found
STEPS = np.outer([1, -1], 2.0 ** -np.arange(8)).ravel()  # of a walker's radius
DEPTH = 30.0  # a valley so far above the lowest is the foot of a bell, where nothing is left of it
FLAT = 1e-3
NARROWEST = 1e-12  # of a cell; a narrower valley is a singular point, or rounding
POINTS = 32
SEEDS, TANGENTS = 2048, 12  # on facets: the points that are looked at, and the lowest of them that are searched from


class Valley(NamedTuple):
    """`radii` is half the extent along each axis, `share` that of the region, and `points` begin with the middle.

    `thickness` is the least share of a cell that it spans. A long and curved valley may cover that much in all.
    """

    radii: np.ndarray
    share: float
    points: np.ndarray
    thickness: float


@dataclass(frozen=True)
class _Terrain:
    """Each of the `cells` maps points of the unit cube to points of the domain, and their densities."""

    cells: Sequence[Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]]
    axes: int
    height: Height

    def placed(self, cells: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For places of shape (walkers, ..., rank) in each walker's own cell."""
        at, density = np.empty((*unit.shape[:-1], self.axes)), np.empty(unit.shape[:-1])
        for index in np.unique(cells):
            own = unit[cells == index]
            points, densities = self.cells[index](own.reshape(-1, unit.shape[-1]))
            at[cells == index] = points.reshape(*own.shape[:-1], -1)
            density[cells == index] = densities.reshape(own.shape[:-1])
        return at, density

    def heights(self, cells: np.ndarray, unit: np.ndarray) -> np.ndarray:
        at = self.placed(cells, np.clip(unit, 0, 1))[0]
        return np.nan_to_num(self.height(at.reshape(-1, at.shape[-1])), nan=np.inf).reshape(at.shape[:-1])


def low_share(heights: np.ndarray) -> float:
    """The share of even samples that lie in the lowest valleys."""
    heights = np.nan_to_num(heights, nan=np.inf)
    return float(np.mean(heights < min(heights.min() + 1, UNREACHED)))


def valleys(domain: Domain, region: Region, height: Height, walkers: int, most_share: float) -> list[Valley]:
    """The valley that each walker ends in, if it covers less than that share of the region."""
    if domain.has_facets(region):
        return _on_facets(domain, region, height, walkers, most_share)
    parts = partition(domain, region)
    terrain = _Terrain([cell.place for cell in parts.cells], domain.axes, height)
    found = _search(terrain, parts.rank, walkers, most_share)
    middles = np.reshape([valley.points[0] for valley in found], (-1, domain.axes))
    return list(itertools.compress(found, parts.holds(region, middles)))


def _on_facets(domain: Domain, region: Region, height: Height, walkers: int, most_share: float) -> list[Valley]:
    """Facets are too small to walk in. A solid is searched in its box, and a wall in its tangents at low points."""
    from pinnc.geometry.facets.layout import FacetLayout  # slow to import

    own, size = FacetLayout(domain, region), domain.upper - domain.lower
    if own.rank < 1:
        return []
    points = own.sample(SEEDS, np.random.default_rng(0), ())
    heights, bins = np.nan_to_num(height(points.at), nan=np.inf), np.floor(3.99 * (points.at - domain.lower) / size)
    lowest = np.argsort(heights)
    lowest = lowest[np.sort(np.unique(bins[lowest], axis=0, return_index=True)[1])[:TANGENTS]]
    varied, charts = np.flatnonzero(np.ptp(points.at, axis=0) > 1e-9 * size), []
    for at, normal in zip(points.at[lowest], points.normal[lowest], strict=True):
        along, across, free = np.diag(size), np.r_[normal, np.zeros(domain.axes - domain.space)], varied
        if len(varied) > own.rank:  # the tangent is a graph over the other axes
            last = varied[abs(across[varied]).argmax()]
            along[:, last], free = -size * across / (across[last] or 1.0), varied[varied != last]
        charts.append(functools.partial(_affine, at - ((at - domain.lower) / size)[free] @ along[free], along[free]))
    terrain = _Terrain(charts if len(free) < len(varied) else charts[:1], domain.axes, height)
    found = []
    for valley in _search(terrain, len(free), walkers, most_share):
        at = own.nearest(valley.points)
        at = at[domain.contains(region, at) & (height(at) < height(valley.points[:1]) + DEPTH)]
        if len(at):
            at = np.resize(at[np.argsort(height(at), kind="stable")], valley.points.shape)
            found.append(valley._replace(points=at, share=valley.share * len(terrain.cells)))
    return [valley for valley in found if valley.share < most_share]


def _affine(origin: np.ndarray, edges: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return origin + unit @ edges, np.ones(len(unit))


def _search(terrain: _Terrain, rank: int, walkers: int, most_share: float) -> list[Valley]:
    rng, count = np.random.default_rng(0), len(terrain.cells)
    if rank < 1:
        return []
    each = -(-walkers // count)
    cells, unit = np.repeat(range(count), each), np.vstack([scattered(each, rank, rng) for _ in range(count)])
    size = terrain.placed(cells, unit)[1].sum() / each
    if rank > MOST_GAUSS_AXES:  # a step costs too much for many walkers
        lowest = np.argsort(terrain.heights(cells, unit))[:4]
        cells, unit = cells[lowest], unit[lowest]
    unit, level = _descend(terrain, cells, unit, each ** (-1 / rank))
    reached = np.abs(level) < UNREACHED
    deep = reached & (level < level[reached].min(initial=np.inf) + DEPTH)
    cells, unit, level = (array[deep] for array in (cells, unit, level))
    if not len(cells):
        return []
    for axis in range(rank):  # from the rim of a flat valley to its middle
        unit[:, axis] = _chords(terrain, cells, unit, level, axis).mean(axis=1)
    chords = np.stack([_chords(terrain, cells, unit, level, axis) for axis in range(rank)], axis=1)
    widths, (middles, density) = np.diff(chords)[..., 0], terrain.placed(cells, unit)
    shares = np.where(widths < 0.5, widths, 1.0).prod(axis=1) * density / size
    narrow = (shares < most_share) & (widths.min(axis=1) < 0.5) & (widths.min(axis=1) > NARROWEST)
    ends = unit[:, None, None] + (chords - unit[..., None])[..., None] * np.eye(rank)[:, None]
    radii = np.abs(terrain.placed(cells, ends)[0] - middles[:, None, None]).max(axis=(1, 2))
    around = unit[:, None] + 1.5 * widths[:, None] * rng.uniform(-0.5, 0.5, (len(unit), POINTS, rank))
    around[:, 0] = unit
    points = terrain.placed(cells, 1 - np.abs(1 - np.abs(around)))[0]  # mirrored at the sides of the cube
    return [Valley(radii[i], float(shares[i]), points[i], float(widths[i].min())) for i in np.flatnonzero(narrow)]


def _descend(terrain: _Terrain, cells: np.ndarray, unit: np.ndarray, first: float) -> tuple[np.ndarray, np.ndarray]:
    """Compass search. Each walker tries steps of many lengths along each axis, and then the best ones all at once."""
    rank, unit = unit.shape[1], unit.copy()
    level, radius = terrain.heights(cells, unit), np.full(len(unit), first)
    moves, active = np.eye(rank)[:, None] * STEPS[:, None], np.arange(len(unit))
    for _ in range(80):
        own, here = cells[active], unit[active]
        tried = terrain.heights(own, here[:, None, None] + radius[active, None, None, None] * moves)
        gains = level[active, None] - tried.min(axis=2)
        steps = np.where(gains > 0, radius[active, None] * STEPS[tried.argmin(axis=2)], 0.0)
        options = np.stack([steps, steps * np.eye(rank)[np.nan_to_num(gains).argmax(axis=1)]], axis=1)
        reached = terrain.heights(own, here[:, None] + options)
        taken = options[np.arange(len(active)), reached.argmin(axis=1)]
        flat = (np.abs(tried[..., [7, 15]] - level[active, None, None]) < FLAT).any(axis=2).all(axis=1)
        settled = flat & ~(gains > FLAT).any(axis=1)
        unit[active], level[active] = np.clip(here + taken, 0, 1), reached.min(axis=1)
        radius[active] = np.where(taken.any(axis=1), np.minimum(4 * np.abs(steps).max(axis=1), 1), radius[active] / 256)
        if not len(active := active[~settled & (radius[active] > 1e-15)]):
            break
    return unit, level


def _chords(terrain: _Terrain, cells: np.ndarray, unit: np.ndarray, level: np.ndarray, axis: int) -> np.ndarray:
    """Where each valley ends along an axis, before and after the walker: (walkers, 2)."""

    def first_outside(distances: np.ndarray) -> np.ndarray:
        moves = (distances * [[-1], [1]])[..., None] * np.eye(unit.shape[1])[axis]
        outside = terrain.heights(cells, unit[:, None, None] + moves) > level[:, None, None] + 1
        return np.where(outside, distances, 1.0).min(axis=2, keepdims=True)

    rough = first_outside(np.broadcast_to(4.0 ** -np.arange(24), (len(unit), 2, 24)))
    return np.clip(unit[:, [axis]] + first_outside(rough * np.linspace(0.25, 1, 13))[..., 0] * [-1, 1], 0, 1)
