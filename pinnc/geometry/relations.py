"""How regions lie to one another."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pinnc.geometry.body import Body
from pinnc.geometry.partition import partition
from pinnc.geometry.regions import Both, Boundary, Either, Except, Region


def on_boundary(domain: Body, region: Region) -> bool:
    parts = partition(domain, region)
    return bool(parts.cells) and bool(parts.holds(Boundary(), parts.sample_points).all())


def overlap(domain: Body, first: Region, second: Region) -> bool:
    if partition(domain, first).rank != partition(domain, second).rank:
        return False
    parts = partition(domain, first, (second,))
    return bool(parts.holds(second, parts.sample_points).any())


def split(domain: Body, regions: Sequence[Region]) -> list[tuple[Region, tuple[int, ...]]]:
    parts = partition(domain, Boundary(), tuple(regions))
    covers = np.array([parts.holds(region, parts.sample_points) for region in regions], bool)
    covers = covers.reshape(len(regions), len(parts.sample_points))
    patterns = sorted({tuple(np.flatnonzero(column).tolist()) for column in covers.T}, key=lambda p: (not p, p))
    return [(_spelled(domain, regions, covers, pattern), pattern) for pattern in patterns]


def _spelled(domain: Body, regions: Sequence[Region], covers: np.ndarray, pattern: tuple[int, ...]) -> Region:
    """The part of the boundary in just these regions, written with few of them. `covers` is (regions, points)."""
    left = np.ones(covers.shape[1], bool)
    kept: list[Region] = []
    for index in sorted(pattern, key=lambda index: (covers[index].sum(), regions[index] == Boundary())):
        if not kept or (left & ~covers[index]).any():
            kept.append(regions[index])
            left &= covers[index]
    if not any(on_boundary(domain, region) for region in kept):
        kept.insert(0, Boundary())
    removed: list[Region] = []
    for index in sorted(set(range(len(regions))) - set(pattern), key=lambda index: (-covers[index].sum(), index)):
        if (left & covers[index]).any():
            removed.append(regions[index])
            left &= ~covers[index]
    part = kept[0] if len(kept) == 1 else Both(tuple(kept))
    return Except(part, removed[0] if len(removed) == 1 else Either(tuple(removed))) if removed else part
