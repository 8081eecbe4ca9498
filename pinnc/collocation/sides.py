"""Points with the patches that they are read in. Whole boxes have the same points, and so share their units."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pinnc.networks.patches import Patchwork

ALIKE = 1e-13  # of half a patch: points that differ by no more than rounding


class Kind(NamedTuple):
    """Stretches of points that lie alike in their patches: (stretches, points); and their real units."""

    rows: np.ndarray
    patches: np.ndarray
    units: np.ndarray


@dataclass(frozen=True, eq=False)
class Side:
    """The points at which a bundle reads the functions, and the patch that each is read in.

    `table` has the units of each kind of stretch once, and `entries` each point's row in it.
    """

    at: np.ndarray
    owners: np.ndarray
    table: np.ndarray
    entries: np.ndarray

    @staticmethod
    def of(local: Patchwork, at: np.ndarray, owners: np.ndarray) -> "Side":
        scaled, stretches = (at - local.tiling.middle[owners]) / local.tiling.half[owners], list(runs(owners))
        keys, seen = np.rint(scaled * 2**30) + 0.0, dict[bytes, int]()
        shifts = [seen.setdefault(keys[rows].tobytes(), rows.start) - rows.start for rows in stretches]
        counts, index = [rows.stop - rows.start for rows in stretches], np.arange(len(at))
        like = index + np.repeat(np.array(shifts, int), counts)
        stretch = np.repeat(np.arange(len(counts)), counts)
        apart = stretch[~(np.abs(scaled - scaled[like]) <= ALIKE).all(axis=1)]
        like = np.where(np.isin(stretch, apart), index, like)
        first = like == index
        return Side(at, owners, local.units(owners[first], at[first]), (np.cumsum(first) - 1)[like])

    def units(self, rows: slice) -> np.ndarray:
        """At some points of one stretch, as `cos + i*sin`: (points, pairs)."""
        start = self.entries[rows.start]
        return self.table[start : start + rows.stop - rows.start]

    @functools.cached_property
    def kinds(self) -> list[Kind]:
        found: dict[tuple[int, int], list[int]] = {}
        for rows in runs(self.owners):
            found.setdefault((int(self.entries[rows.start]), rows.stop - rows.start), []).append(rows.start)
        return [
            Kind(np.add.outer(starts, np.arange(count)), self.owners[starts], self.table[first:][:count].view(float))
            for (first, count), starts in found.items()
        ]

    def read(self, weights: np.ndarray) -> np.ndarray:
        """From complex weights, (patches, networks, pairs), to values, (networks, points)."""
        found, real = np.empty((len(self.at), weights.shape[1])), weights.view(float)
        for rows, patches, units in self.kinds:
            if len(patches) == 1:
                np.dot(units, real[patches[0]].T, out=found[rows[0, 0] :][: len(units)])
            else:
                values = real[patches].reshape(-1, real.shape[2]) @ units.T
                found[rows] = values.reshape(len(patches), -1, len(units)).transpose(0, 2, 1)
        return found.T

    def pulled(self, cotangents: np.ndarray, patches: int) -> np.ndarray:
        """The transpose of `read`, to real weights."""
        found = np.zeros((patches, len(cotangents), 2 * self.table.shape[1]))
        for rows, own, units in self.kinds:
            np.add.at(found, own, (cotangents[:, rows] @ units).transpose(1, 0, 2))
        return found


def runs(owners: np.ndarray) -> Iterator[slice]:
    """The stretches of points that lie in one patch."""
    ends = [0, *(np.flatnonzero(owners[1:] != owners[:-1]) + 1).tolist(), len(owners)]
    return itertools.starmap(slice, itertools.pairwise(ends if len(owners) else ()))
