"""A region as a list of cells."""

from __future__ import annotations

import functools
import itertools
from dataclasses import dataclass, replace

import numpy as np

from pinnc.geometry.body import Body
from pinnc.geometry.cells import Cell
from pinnc.geometry.conditions import borders, shapes_in
from pinnc.geometry.decomposition import Arrangement, decompose
from pinnc.geometry.elimination import TooIntricate
from pinnc.geometry.membership import contains, normals
from pinnc.geometry.points import Points
from pinnc.geometry.regions import Both, Boundary, Either, Except, Interface, Region, Slice, Where, Whole, parts_in
from pinnc.geometry.shapes import Shape
from pinnc.geometry.surfaces import RESOLUTION, Surface, axis_plane, sides
from pinnc.geometry.walls import outline, vertex_marks

CELL_SLACK = 4 * RESOLUTION
TRIALS = 2**16  # points that look for a region in cells that it only partly fills


@dataclass(frozen=True, eq=False)
class Partition:
    """The cells of the region's highest dimension.

    If a border is too intricate to follow, the partition is not `exact`: its cells only cover the region.
    `sample_points` are points of the region: one for each cell if it is exact, and else many.
    """

    domain: Body
    region: Region
    cells: tuple[Cell, ...]
    exact: bool
    sample_points: np.ndarray
    intricate: bool = False  # whether the surfaces cross in ways that cells cannot follow

    @property
    def rank(self) -> int:
        """The dimension of the cells' cubes, which counts ranged parameters."""
        return len(self.cells[0].axes) if self.cells else -1

    def holds(self, region: Region, at: np.ndarray) -> np.ndarray:
        return contains(self.domain, region, at, self.domain.frame.margin(CELL_SLACK))

    def points(self, index: int, unit: np.ndarray, weight: np.ndarray) -> Points:
        """The image in one cell of a rule on the unit cube."""
        cell, domain = self.cells[index], self.domain
        at, density = cell.place(unit)
        ranged = [axis for axis in cell.axes if axis >= domain.axes - len(domain.ranges)]
        return Points(at, self.normal(index, at), weight * density / domain.frame.size[ranged].prod())

    def normal(self, index: int, at: np.ndarray) -> np.ndarray:
        cell, space = self.cells[index], self.domain.space
        if not self.exact:
            return normals(self.domain, self.region, at, self.domain.frame.margin(CELL_SLACK))
        central = self._central_normals[index]
        for surface in cell.carrier:
            if not surface.flat and abs(side := surface.normal(cell.centre)[:space] @ central) > 1 - 1e-9:
                return np.sign(side) * surface.normal(at)[:, :space]
        return np.tile(central, (len(at), 1))

    @functools.cached_property
    def _central_normals(self) -> np.ndarray:
        return normals(self.domain, self.region, self.sample_points, self.domain.frame.margin(CELL_SLACK))


@functools.lru_cache(maxsize=512)
def partition(domain: Body, region: Region, others: tuple[Region, ...] = ()) -> Partition:
    """The region's cells, none of which is crossed by a border of the other regions."""
    frame = domain.frame
    ends = sides(frame, range(domain.space, domain.axes))
    surfaces, exact = borders_of(domain, (Boundary(domain.shape), region, *others))
    carriers = carriers_of(domain, region)
    intricate = False
    try:
        cuts = Arrangement([*ends, *surfaces], frame)
        cells = [cell for carrier in carriers for cell in decompose(carrier, cuts)]
    except TooIntricate:
        box, bare = Arrangement(sides(frame, range(domain.axes)), frame), Arrangement(ends, frame)
        exact, intricate = False, True
        cells = [cell for on in carriers for cell in decompose(on, box if all(s.flat for s in on) else bare)]
    found = replace(_select(domain, region, cells, exact), intricate=intricate)
    if not found.cells and _only_slices(region) and domain.shape is not None:  # a slice may just touch the domain
        return replace(partition(domain, Both((region, Boundary())), others), region=region)
    return found


def _select(domain: Body, region: Region, cells: list[Cell], exact: bool) -> Partition:
    """The cells of the highest dimension that lie in the region, with each place covered once."""
    margin = domain.frame.margin(CELL_SLACK)
    if exact:
        trials = [cell.centre[None] for cell in cells]
    else:
        rng, each = np.random.default_rng(0), max(TRIALS // max(len(cells), 1), 64)
        trials = [cell.place(rng.random((each, len(cell.axes))))[0] for cell in cells]
    at = np.concatenate([np.empty((0, domain.axes)), *trials])
    owners = np.repeat(np.arange(len(cells)), [len(points) for points in trials])
    wanted = contains(domain, region, at, margin)
    ranks = np.array([len(cell.axes) for cell in cells], int)[owners]
    wanted &= ranks == ranks[wanted].max(initial=0)
    for carrier, group in itertools.groupby(range(len(cells)), lambda index: cells[index].carrier):
        own = list(group)
        start, end = np.searchsorted(owners, [own[0], own[-1] + 1])
        if wanted[start:end].any():
            wanted[end:] &= ~np.all([surface.touches(at[end:], margin) for surface in carrier], axis=0)
    return Partition(domain, region, tuple(cells[index] for index in np.unique(owners[wanted])), exact, at[wanted])


def carriers_of(domain: Body, region: Region) -> list[tuple[Surface, ...]]:
    """Sets of surfaces. Each point of the region lies on all the surfaces of one set."""
    frame = domain.frame
    match region:
        case Whole():
            return [()]
        case Boundary(shape) | Interface(shape):
            shape = shape or domain.shape
            return [(surface,) for surface in _quadrics(domain, shape)] if shape else []
        case Slice(axis, value):
            return [(axis_plane(axis, value, frame),)]
        case Except(within, _) | Where(within, _):
            return carriers_of(domain, within)
        case Either(parts):
            return list(dict.fromkeys(carrier for part in parts for carrier in carriers_of(domain, part)))
    found: list[tuple[Surface, ...]] = [()]
    for part in region.parts:
        pairs = itertools.product(found, carriers_of(domain, part))
        near = [a + b for a, b in pairs if all(s.extent.meets(t.extent, frame.tolerance) for s in a for t in b)]
        found = list({frozenset(carrier): tuple(dict.fromkeys(carrier)) for carrier in near}.values())
    return found


def borders_of(domain: Body, regions: tuple[Region, ...]) -> tuple[list[Surface], bool]:
    """Surfaces on which membership of the regions may change, and whether it changes nowhere else."""
    frame, complete = domain.frame, True
    found: list[Surface] = []
    for part in dict.fromkeys(itertools.chain(*map(parts_in, regions))):
        match part:
            case Boundary(shape) | Interface(shape) if shape is not None:
                found += _quadrics(domain, shape) + vertex_marks(shape, frame)
            case Slice(axis, value):
                found.append(axis_plane(axis, value, frame))
            case Where(_, condition):
                surfaces, known = borders(condition, frame)
                found += [*surfaces, *borders_of(domain, tuple(map(Interface, shapes_in(condition))))[0]]
                complete &= known
    return found, complete


def _quadrics(domain: Body, shape: Shape) -> tuple[Surface, ...]:
    return tuple(wall for wall in outline(shape, domain.frame) if isinstance(wall, Surface))


def _only_slices(region: Region) -> bool:
    return all(isinstance(part, Slice | Both | Either) for part in parts_in(region))
