"""From one rung on patches to the next: which patches to split, and which networks to widen."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pinnc import policy
from pinnc.collocation.patch_rows import PatchRows
from pinnc.collocation.tiles import Residuals
from pinnc.estimate.patch_ladder import PatchLadder
from pinnc.geometry.tiling import Tiling


class Step(NamedTuple):
    """How many times to split each patch, by how many degrees to widen, and which patches' halves stay narrow."""

    times: np.ndarray
    widening: int = 0
    narrow: np.ndarray | bool = False

    def degrees(self, rows: PatchRows, tiling: Tiling) -> np.ndarray:
        """Of the new patches. None falls more than one degree behind."""
        parents, halved = _descent(rows.tiling, tiling)
        kept = halved & np.broadcast_to(self.narrow, len(rows.tiling))[parents]
        return np.maximum(rows.degrees[parents] + self.widening * ~kept, rows.degree + self.widening - 1)


def _descent(before: Tiling, after: Tiling) -> tuple[np.ndarray, np.ndarray]:
    """The parent of each new box, and whether it is smaller than that."""
    parents = before.owners(after.middle)
    return parents, (after.half < 0.9 * before.half[parents]).any(axis=1)


@dataclass
class Refinement:
    """`smooth` is the most that each patch's residual should be, if the solution is smooth there."""

    ladder: PatchLadder
    degrees: policy.Degrees
    least_degree: int
    graded: bool  # whether the second rung gets patches toward corners in any case
    sharpens: bool
    smooth: np.ndarray | float = np.inf
    widened: bool = False

    def step(self, rows: PatchRows, residuals: Residuals) -> Step:
        norms, degree, rungs, degrees = residuals.norms, rows.degree, self.ladder.rungs, self.degrees
        tol, large, few = self.ladder.task.settings.tol, *map(residuals.marked, (policy.MOST_MARKED, policy.FEW_MARKED))
        shares, on_edge, solid = norms / (norms.max() or 1.0), rows.across_edges.any(axis=1), rows.is_solid
        # Where a wider network or a smaller patch did little good, the solution is not smooth.
        rough = (norms > self.smooth) & (shares > policy.MARKED / 4)
        mostly = np.linalg.norm(norms[~rough]) > policy.SMOOTH_SHARE * np.linalg.norm(norms)
        smooth = mostly or large.mean() > policy.SPREAD
        if solid:  # width costs so much there that it waits until splitting has shown the solution to be smooth
            smooth = mostly and (len(rungs) > 1 or rungs[0].bound < policy.FAR_FROM_JUDGING * tol)
        pays = not (self.widened and rungs[-1].defect > self._fall(rows) * rungs[-2].defect)
        near = policy.JUDGING_AT_EDGES if on_edge.any() else policy.JUDGING
        judging = self.ladder.expected < near * tol or (self.sharpens and len(rungs) == 1)
        widen = judging or degree < self.least_degree or (smooth and pays)
        widen = widen and degree < degrees.most + judging * degrees.step
        marked = few | (rough & large) if widen else large
        if not (widen or solid) and (every := residuals.marked()).mean() > policy.MOST_MARKED:
            marked = every  # a patch that is left for later would keep the error of the whole as it is
        if on_edge.any():  # their neighbours share their joints' residuals, but need no splitting for that
            marked = np.where(on_edge, shares > policy.MARKED / 4, marked & (shares > 2 * policy.MARKED))
        elif len(rungs) == 1 and self.graded:
            return Step(1 * (few & ~residuals.singular), degrees.step * (degree < self.least_degree))
        elif len(rungs) == 1:
            marked |= large & residuals.singular & (large.mean() < policy.SPREAD)
        singular = rough & residuals.singular
        times = marked * (1 + (singular & ~on_edge & (shares > 1 / 2)))
        # Along an edge there are very many patches, and width does them little good.
        return Step(times, degrees.step * bool(widen), (singular | on_edge) & solid)

    def _fall(self, rows: PatchRows) -> float:
        return policy.SMOOTH_FALL_IN_SOLIDS if rows.is_solid else policy.SMOOTH_FALL

    def taken(self, before: PatchRows, residuals: Residuals, after: PatchRows) -> None:
        parents, halved = _descent(before.tiling, after.tiling)
        split = policy.SMOOTH_FALL / np.sqrt(1 + before.is_solid)  # a patch on an edge shares its residual with a twin
        earlier, self.widened = np.broadcast_to(self.smooth, len(before.tiling))[parents], after.degree > before.degree
        self.smooth = residuals.norms[parents] * np.where(halved, split, self._fall(before))
        if not self.widened:  # a patch that was left alone has shown nothing
            self.smooth = np.where(halved, self.smooth, earlier)
