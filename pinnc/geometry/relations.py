"""How regions lie to one another."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pinnc.geometry.body import Body
from pinnc.geometry.layouts import layout
from pinnc.geometry.regions import Both, Boundary, Either, Except, Region, Whole


def on_boundary(domain: Body, region: Region) -> bool:
    parts = layout(domain, region)
    return parts.rank >= 0 and bool(parts.members(Boundary()).all())


def overlap(domain: Body, first: Region, second: Region) -> bool:
    if layout(domain, first).rank != layout(domain, second).rank:
        return False
    return bool(layout(domain, first, (second,)).members(second).any())


def split(domain: Body, regions: Sequence[Region]) -> list[tuple[Region, tuple[int, ...]]]:
    parts = layout(domain, Boundary(), tuple(regions))
    covers = np.array([parts.members(region) for region in (*regions, Whole())], bool)[:-1]
    patterns = sorted(
        {tuple(np.flatnonzero(column).tolist()) for column in np.unique(covers, axis=1).T}, key=lambda p: (not p, p)
    )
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
