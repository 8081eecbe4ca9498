"""Where the functions live on a tiling: each one's patches, the patch that a point is read in, and interior points."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pinnc.collocation.sides import Side
from pinnc.geometry import Points, Region
from pinnc.geometry.pieces import Pieces, Rule
from pinnc.geometry.points import joined
from pinnc.geometry.tiling import Tiling
from pinnc.networks.patches import Patchwork

ASIDE = 1e-9  # of the domain: how far from a wall its two sides are told apart
RETREAT = 2e-12  # of the domain, by which a box gives way to a wall in its face; more than a wall's rounding


@dataclass(frozen=True, eq=False)
class Pieced:
    """Points in pieces."""

    rule: Rule

    @property
    def count(self) -> int:
        return len(self.rule.points.at)

    @functools.cached_property
    def pieces(self) -> list[slice]:
        return list(itertools.starmap(slice, itertools.pairwise(self.rule.starts.tolist())))

    @functools.cached_property
    def shares(self) -> np.ndarray:
        """Each point's share of the measure of its piece."""
        weight = self.rule.points.weight
        return weight / self.spread(self.summed(weight))

    def summed(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.rule.starts[:-1], axis=0)

    def spread(self, by_piece: np.ndarray) -> np.ndarray:
        return np.repeat(by_piece, np.diff(self.rule.starts), axis=0)


@dataclass(frozen=True, eq=False)
class Interior(Pieced):
    """The points inside each body, one body after another. `lives` tells which are each function's own."""

    side: Side
    lives: np.ndarray  # (functions, points)

    def mask(self, count: int) -> np.ndarray:
        """`lives`, for so many rows that run through the functions again and again."""
        return np.tile(self.lives, (count // len(self.lives), 1))

    @functools.cached_property
    def measures(self) -> np.ndarray:
        """For each function, weights that sum to 1 over its own body."""
        weights = self.lives * self.rule.points.weight
        return weights / weights.sum(axis=1, keepdims=True)


class Bodies:
    """`regions` has the body of each function, and `live` the patches that hold some of it: (patches, functions)."""

    def __init__(self, regions: Sequence[Region], pieces: Pieces, local: Patchwork) -> None:
        self.regions, self.local, self.domain, tiling = regions, local, pieces.domain, local.tiling
        self._boxes = {
            body: np.arange(len(tiling)) if set(regions) == {body} else pieces.filled(tiling, body)
            for body in dict.fromkeys(regions)
        }
        self.live = np.column_stack([np.isin(np.arange(len(tiling)), self._boxes[body]) for body in regions])
        self._retreats = {body: np.zeros((2, *tiling.lower.shape)) for body in self._boxes}

    def side(self, at: np.ndarray, owners: np.ndarray) -> Side:
        return Side.of(self.local, at, owners)

    def owners(self, body: Region, at: np.ndarray) -> np.ndarray:
        """For each point, a patch of the body that holds it, if there is one."""
        tiling, boxes = self.local.tiling, self._boxes[body]
        owners = tiling.owners(at)
        if len(rows := np.flatnonzero(~np.isin(owners, boxes))):
            own = boxes[tiling.only(boxes).owners(at[rows])]
            near = (abs(at[rows] - tiling.middle[own]) - tiling.half[own] < ASIDE * tiling.size).all(axis=1)
            owners[rows[near]] = own[near]
        return owners

    def owners_beside(self, body: Region, points: Points) -> np.ndarray:
        """The same for points with normals. On a wall in the face of two patches, it is the one with the body."""
        step, tiling = np.zeros(points.at.shape), self.local.tiling
        step[:, : self.domain.space] = points.normal * (abs(points.normal) > 1 - ASIDE)
        step *= np.minimum(self.domain.frame.margin(ASIDE), tiling.half.min(axis=0) / 4)
        owners, ahead = self.owners(body, points.at - step), self.owners(body, points.at + step)
        if len(rows := np.flatnonzero(owners != ahead)):
            behind, before = (
                self.domain.contains(body, points.at[rows] + way * step[rows], ASIDE / 1e3) for way in (-1, 1)
            )
            owners[rows], ahead[rows] = np.where(before, [ahead[rows], owners[rows]], [owners[rows], ahead[rows]])
            rows, outward = rows[behind != before], np.where(before, -1, 1)[behind != before, None]
            row, axis = np.nonzero(step[rows])
            self._retreats[body][((outward * step[rows])[row, axis] < 0) * 1, ahead[rows][row], axis] = 1
        return owners

    def tiling_of(self, function: int) -> tuple[np.ndarray, Tiling]:
        """Its patches, and their boxes. One that has another's wall in its face ends just short of that."""
        body, tiling = self.regions[function], self.local.tiling
        boxes, (lower, upper) = self._boxes[body], self._retreats[body] * self.domain.frame.margin(RETREAT)
        if len(boxes) == len(tiling) and not self._retreats[body].any():
            return boxes, tiling
        return boxes, Tiling(tiling.lower + lower, tiling.upper - upper).only(boxes)

    def interior(self, rules: dict[Region, tuple[Rule, Side]]) -> Interior:
        """From the rule of each body, and its side."""
        (first, side), *others = rules.values()
        counts = [len(rule.points.at) for rule, _ in rules.values()]
        lives = np.repeat([[own == body for body in rules] for own in self.regions], counts, axis=1)
        if not others:
            return Interior(first, side, lives)
        own, sides = zip(*rules.values(), strict=True)
        starts = np.cumsum([0, *np.concatenate([np.diff(rule.starts) for rule in own])])
        rule = Rule(joined([rule.points for rule in own]), starts, np.concatenate([rule.hosts for rule in own]))
        return Interior(rule, self.side(rule.points.at, np.concatenate([one.owners for one in sides])), lives)
