"""The first tiling of a domain, and the splitting that follows the residual."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pinnc import policy
from pinnc.collocation.patch_rows import PatchRows
from pinnc.collocation.sides import Side
from pinnc.geometry import Both, Focus, Slice
from pinnc.geometry.pieces import Pieces
from pinnc.geometry.tiling import Tiling
from pinnc.networks.jets import partial

GRADED = 4.0  # the side of a patch at a focus, in widths of it
MOST_BOXES = 20000
THIN = 0.2  # a patch is split along the axes on which its finest detail is at least this share of the largest
OFF_CENTRE = 0.45  # of the way to a face: where the residual of a singular patch is centred
UNEVEN = 0.35  # of that, along the axes that it is split on
DETAIL = 4  # the order of the derivative that measures it


def graded(pieces: Pieces, tiling: Tiling, foci: Sequence[Focus], earlier: Tiling | None = None) -> Tiling:
    """Split at walls that the boxes do not follow, toward the foci, and to be half as fine as an earlier tiling."""
    walls = pieces.walls

    def wanted(tiling: Tiling) -> np.ndarray:
        longest = np.full(tiling.lower.shape, np.inf)
        for wall in walls:
            longest[pieces.bending(tiling, wall)] = 0.0
        for focus in foci:
            slices = focus.region.parts if isinstance(focus.region, Both) else (focus.region,)
            places = {one.axis: one.value for one in slices if isinstance(one, Slice)}
            if focus.width and places:
                axes = list(places)
                apart = np.abs(tiling.middle[:, axes] - list(places.values())) - tiling.half[:, axes]
                side = GRADED * np.maximum(focus.width, apart.max(axis=1, keepdims=True))
                longest[:, axes] = np.minimum(longest[:, axes], side)
        if earlier:
            np.minimum.at(longest, tiling.owners(earlier.middle), 4.1 * earlier.half)
        return 2 * tiling.half > longest

    while len(tiling) < MOST_BOXES and (along := wanted(tiling)).any():
        tiling = tiling.split(along)[0]
    return tiling.only(pieces.filled(tiling))


class Residuals(NamedTuple):
    """For each patch, the norm of the rows that touch it, and the centre of their squares in coordinates of [-1, 1]."""

    norms: np.ndarray
    centres: np.ndarray

    @staticmethod
    def of(tiling: Tiling, squared: Iterable[tuple[Side, np.ndarray]]) -> "Residuals":
        """From the squares at the points of some sides."""
        squares, moments = np.zeros(len(tiling)), np.zeros(tiling.lower.shape)
        for side, pointwise in squared:
            squares += np.bincount(side.owners, pointwise, len(tiling))
            for axis, column in enumerate(((side.at - tiling.middle[side.owners]) / tiling.half[side.owners]).T):
                moments[:, axis] += np.bincount(side.owners, pointwise * column, len(tiling))
        return Residuals(np.sqrt(squares), moments / (squares[:, None] + 1e-300))

    @property
    def singular(self) -> np.ndarray:
        """Where the residual sits at one face, edge or corner of the patch, as it does not for a smooth solution."""
        return np.abs(self.centres).max(axis=1) > OFF_CENTRE

    def marked(self, most: float = 1.0) -> np.ndarray:
        """The patches with a large residual, but no more than this share of a fair number of patches."""
        least = np.sort(self.norms)[-min(math.ceil(most * max(len(self.norms), 32)), len(self.norms))]
        return (self.norms >= least) & (self.norms > policy.MARKED * self.norms.max())


def beyond(errors: np.ndarray, allowed: float) -> np.ndarray:
    """The largest errors, without which the norm of the others is what is allowed."""
    order = np.argsort(errors)
    return np.sqrt(np.cumsum(errors[order] ** 2))[np.argsort(order)] > allowed


def by_patch(rows: PatchRows, scaled: Sequence[np.ndarray]) -> Residuals:
    pairs = zip(rows.bundles, scaled, strict=True)
    squares = ((side, np.square(own).sum(axis=1) / len(bundle.sides)) for bundle, own in pairs for side in bundle.sides)
    return Residuals.of(rows.tiling, squares)


def strains(rows: PatchRows, residuals: Residuals) -> np.ndarray:
    """The residual without the patch's weight, on each patch that holds a condition far thinner than a wall.

    If such a pin contradicts the rest, ever smaller patches meet it with a spike, which no norm over the domain sees.
    """
    pinned, axes = np.zeros(len(rows.tiling)), rows.system.domain.axes
    for bundle in rows.bundles:
        for side in bundle.sides if bundle.kind == "condition" and bundle.dimension < axes - 1 else ():
            pinned[side.owners] = 1
    return pinned * residuals.norms / rows.patch_weights


def thin_axes(rows: PatchRows, weights: np.ndarray, scales: np.ndarray, residuals: Residuals) -> np.ndarray:
    """For each patch, the axes along which the solution has its finest detail, and its residual is not even.

    An inner edge that runs through a patch decides them, since the residual is then centred anywhere.
    """
    axes, functions = rows.tiling.lower.shape[1], weights.shape[1]
    wanted = [(f, partial((axis,) * min(DETAIL, rows.degree - 1))) for axis in range(axes) for f in range(functions)]
    interior, detail = rows.interior, np.zeros((len(rows.tiling), axes, functions))
    squares = rows.read(interior.side, weights, wanted).reshape(axes, functions, -1) ** 2 * interior.mask(functions)
    np.add.at(detail, interior.rule.hosts, interior.summed((squares * interior.shares).transpose(2, 0, 1)))
    detail = np.sqrt((detail / scales[:, None] ** 2).sum(axis=2)) * _depths(rows) ** min(DETAIL, rows.degree - 1)
    uneven = np.abs(residuals.centres) > UNEVEN * np.abs(residuals.centres).max(axis=1, keepdims=True)
    # A residual at one face may also come from what varies along that face: a finer neighbour, or a condition.
    finest = (detail == detail.max(axis=1, keepdims=True)) & (uneven.sum(axis=1, keepdims=True) == 1)
    detail *= uneven | finest | ~residuals.singular[:, None]
    along, slanted = detail >= THIN * detail.max(axis=1, keepdims=True), _slanted(rows)
    lengths = rows.tiling.half * slanted
    longest = slanted & (lengths > 0.49 * lengths.max(axis=1, keepdims=True))
    along = np.where((along & slanted).any(axis=1, keepdims=True), along & ~slanted | longest, along)
    return np.where(rows.across_edges.any(axis=1, keepdims=True), rows.across_edges, along)


def _depths(rows: PatchRows) -> np.ndarray:
    """Half of the sides of each patch, or less in a sliver at a wall, across which derivatives mean little."""
    interior, found = rows.interior, np.zeros(rows.tiling.half.shape)
    at, shares = interior.rule.points.at, interior.shares[:, None]
    offsets = at - interior.spread(interior.summed(at * shares))
    np.maximum.at(found, interior.rule.hosts, np.sqrt(3 * interior.summed(offsets**2 * shares)))
    return found


def _slanted(rows: PatchRows) -> np.ndarray:
    """For each patch, the axes to which its walls are slanted. Halving just one of those would leave slivers."""
    found = np.zeros(rows.tiling.lower.shape, bool)
    for bundle in rows.bundles:
        parts = abs(bundle.rule.points.normal)
        for side in bundle.sides if bundle.kind == "condition" and parts.shape[1] > 1 else ():
            points, axes = np.nonzero((parts > 0.2) & (parts.max(axis=1, keepdims=True) < 0.98))
            found[side.owners[points], axes] = True
    return found


def finest(pieces: Pieces) -> np.ndarray:
    """Half the sides of a patch that rounding keeps from being split."""
    return 1e-9 * pieces.domain.frame.size + 1e5 * pieces.domain.frame.margin(0.0)


def refined(pieces: Pieces, tiling: Tiling, along: np.ndarray, times: np.ndarray, centres: np.ndarray) -> Tiling:
    """Each box split so many times along its axes, toward its centre of residual."""
    parents, toward = np.arange(len(tiling)), tiling.middle + np.copysign(0.99, centres) * tiling.half
    for done in range(times.max(initial=0)):
        holds = (np.abs(toward[parents] - tiling.middle) <= tiling.half).all(axis=1)
        chosen = (times[parents] > done) & (holds | (not done))
        tiling, halved = tiling.split(along[parents] & chosen[:, None] & (tiling.half > finest(pieces)))
        parents = parents[halved]
    return tiling
