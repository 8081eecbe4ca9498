"""Where in each cell points must crowd, to resolve the foci."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace

import numpy as np

from pinnc.geometry.body import Body
from pinnc.geometry.cells import Cell
from pinnc.geometry.partition import Partition, partition
from pinnc.geometry.regions import Focus, Region, Slice
from pinnc.geometry.surfaces import Surface

LADDER = 2.0 ** -np.arange(0, 46, 0.5)
MILDEST = 0.3  # a pull of a larger scale is no different from none
REACH = 3.0  # times a cell's radius: from further off, the distance to a focus changes too little in it


@dataclass(frozen=True)
class Pull:
    """A side, edge or corner of a cell's cube, near which the density should go like 1/(distance + scale).

    `share` is this cell's claim on the points, next to the claims of other pulls.
    """

    axes: tuple[int, ...]
    ends: tuple[int, ...]
    scales: tuple[float, ...]
    share: float


@functools.lru_cache(maxsize=256)
def graded(domain: Body, region: Region, foci: tuple[Focus, ...]) -> tuple[Partition, list[list[Pull]]]:
    """Cells that have the foci only on their sides, and the pulls in each."""
    targets = [
        (focus, carrier)
        for focus in foci
        if focus.width > 0
        for carrier in dict.fromkeys(cell.carrier for cell in partition(domain, focus.region).cells)
        if carrier
    ]
    # Planes through a sphere's centre put the points where other cells touch it at their corners.
    spheres = [surface for _, carrier in targets for surface in carrier if not surface.flat]
    halves = [Slice(axis, float(sphere.origin[axis])) for sphere in spheres for axis in sphere.axes[1:3]]
    parts = partition(domain, region, tuple(dict.fromkeys([*(focus.region for focus in foci), *halves])))
    if not parts.cells:
        raise ValueError(f"{region} is empty")
    pulls: list[list[Pull]] = [[] for _ in parts.cells]
    if not (targets and parts.rank):
        return parts, pulls
    star = 0.5 + np.vstack([np.zeros(parts.rank), np.eye(parts.rank), -np.eye(parts.rank)]) / 2
    places = np.array([cell.place(star)[0] for cell in parts.cells])
    radii = np.linalg.norm(places - places[:, :1], axis=(1, 2)) / np.sqrt(2)
    for focus, carrier in targets:
        near = np.flatnonzero(~(_distance(carrier, places[:, 0]) > REACH * radii)).tolist()
        found = {index: pull for index in near if (pull := _pull(parts, parts.cells[index], focus, carrier))}
        if found:  # each face gets points in proportion to the decades that it must resolve
            decades = np.log1p(1 / min(min(pull.scales) for pull in found.values()))
            total = sum(pull.share for pull in found.values())
            for index, pull in found.items():
                pulls[index].append(replace(pull, share=decades * pull.share / total))
    return parts, pulls


def _pull(parts: Partition, cell: Cell, focus: Focus, carrier: tuple[Surface, ...]) -> Pull | None:
    def lengths(unit: np.ndarray) -> np.ndarray:
        return np.nan_to_num(_distance(carrier, cell.place(unit)[0]), nan=np.inf) + focus.width / 2

    def along(axis: int, shares: np.ndarray) -> np.ndarray:
        unit = np.tile(nearest, (len(shares), 1))
        unit[:, axis] = shares
        return lengths(unit)

    nearest = np.full(parts.rank, 0.5)
    centre, density = cell.place(nearest[None])
    central = float(_distance(carrier, centre)[0])
    for axis in reversed(range(parts.rank)):
        low, high, middle = along(axis, np.array([0, 1, 0.5]))
        if min(low, high) < 0.99 * middle and middle - focus.width / 2 > 1e-7 * central:
            nearest[axis] = high < low
    least = lengths(nearest[None])[0]
    scales = {}
    for axis in np.flatnonzero(nearest != 0.5).tolist():
        close = along(axis, abs(nearest[axis] - LADDER)) <= 2 * least
        if close.any() and (scale := float(LADDER[close.argmax()])) < MILDEST:
            scales[axis] = scale
    if not scales:
        return None
    at = cell.place(nearest[None])[0]
    margin = cell.frame.tolerance
    if all(surface.touches(at, margin)[0] for surface in carrier) and not parts.holds(focus.region, at)[0]:
        return None  # the focus is another part of these surfaces
    # The integral over the cell of a density that falls with the power of distance that fits the focus.
    decades = np.log1p(1 / min(scales.values())) if len(scales) <= len(carrier) else 1.0
    share = decades * density[0] / (central + focus.width / 2) ** len(carrier)
    return Pull(tuple(scales), tuple(int(nearest[axis]) for axis in scales), tuple(scales.values()), float(share))


def _distance(carrier: tuple[Surface, ...], at: np.ndarray) -> np.ndarray:
    """About the distance from the place where the planes and spheres meet."""
    squares = np.zeros(len(at))
    for surface in carrier:
        value, gradient = surface.value_and_gradient(at)
        slope = np.linalg.norm(gradient, axis=1)
        if not surface.flat:  # |x| - r = (|x|^2 - r^2)/(|x| + r)
            slope = slope / 2 + np.sqrt(-surface.matrix[-1, -1])
        beyond = at - np.clip(at, surface.extent.lower, surface.extent.upper)
        squares += np.maximum((value / slope) ** 2, (beyond**2).sum(axis=1))
    return np.sqrt(squares)


def stretched(share: np.ndarray, scale: float) -> np.ndarray:
    """Maps even points of [0, 1] to points with the density `crowding`."""
    return scale * np.expm1(share * np.log1p(1 / scale))


def crowding(distance: np.ndarray, scale: float) -> np.ndarray:
    return 1 / ((distance + scale) * np.log1p(1 / scale))
