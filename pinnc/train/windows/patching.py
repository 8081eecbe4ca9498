"""The patches of a march, which are split ahead of a front and merged behind it."""

import math

import numpy as np

from pinnc import policy
from pinnc.collocation.patch_slabs import PatchSlab, stacked
from pinnc.collocation.slabs import TINY, Slab
from pinnc.collocation.tiles import Residuals, refined, thin_axes
from pinnc.geometry import Region
from pinnc.geometry.tiling import Tiling
from pinnc.train.newton import Newton
from pinnc.train.windows.course import Accuracy, Course, Stalled


class Patching:
    """`slab` has the equations that hold at `time`, on the `tiling`. With no space, that is a single point."""

    def __init__(self, course: Course, accuracy: Accuracy, newton: Newton, time: float) -> None:
        self.course, self.accuracy, self.newton, self.time = course, accuracy, newton, time
        self._lay(course.roots)

    def _lay(self, tiling: Tiling) -> None:
        self.tiling, self.slab = tiling, self.course.slab(self.time, tiling, self.accuracy)

    def enter(self, time: float) -> tuple[Region | None, ...]:
        """The regions of the equations at that time."""
        before, self.time = self.course.regions(self.time), time
        if (regions := self.course.regions(time)) != before:
            self._lay(self.tiling)
        return tuple(regions)

    def carried(self, slab: Slab, weights: np.ndarray) -> np.ndarray:
        """From an earlier slab to this one."""
        if isinstance(slab, PatchSlab) and isinstance(self.slab, PatchSlab) and slab is not self.slab:
            return slab.carried(weights, self.slab)
        return weights

    def fitted(self, values: np.ndarray, allowed: float) -> np.ndarray | None:
        """The weights for these values; or None, once the patches that miss them are split."""
        slab, weights = self.slab, self.slab.fitted(values)
        if not isinstance(slab, PatchSlab):
            return weights
        sizes = np.array([slab.sizes(own[None]) for own in values]) + TINY
        misfit = np.linalg.norm((slab.values(weights) - values) / sizes[..., None], axis=(0, 1))
        residuals = slab.by_patch(misfit * policy.START_FIT / allowed)
        if np.linalg.norm(residuals.norms) < 1:
            return weights
        self.split(weights, sizes.ravel(), residuals)
        return None

    def split(self, weights: np.ndarray, sizes: np.ndarray, residuals: Residuals) -> None:
        """The patches with the largest residuals, until the rest are well within what is allowed, which is 1."""
        slab, ordered, columns = self.slab, np.sort(residuals.norms), stacked(weights)
        assert isinstance(slab, PatchSlab)
        least = ordered[min(int(np.searchsorted(np.cumsum(ordered**2), policy.AIMED_DEFECT**2)), len(ordered) - 1)]
        marked = residuals.norms >= max(least, policy.FAR_BELOW * ordered[-1])
        along = thin_axes(slab.rows, columns, np.broadcast_to(sizes, columns.shape[:2]), residuals)
        tiling = refined(self.course.pieces, self.tiling, along, 1 * marked, residuals.centres)
        if len(tiling) == len(self.tiling):
            raise Stalled
        self.newton.afford(slab.rows, len(tiling) / len(self.tiling))
        self._lay(tiling.only(self.course.pieces.filled(tiling)))

    def merge(self, weights: np.ndarray, sizes: np.ndarray, residuals: Residuals, allowed: float) -> None:
        slab, idle = self.slab, residuals.norms < policy.IDLE_DEFECT / math.sqrt(len(self.tiling))
        assert isinstance(slab, PatchSlab)
        coarser = slab.coarser(self.course.roots, weights, sizes, idle, allowed * policy.MERGED_FIT)
        if len(coarser) < policy.WORTH_MERGING * len(self.tiling):
            self._lay(coarser)
