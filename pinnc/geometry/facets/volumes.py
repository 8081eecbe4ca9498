"""Rules on the pieces into which boxes cut a solid, from its facets alone.

By the divergence theorem, each facet above a piece adds or takes away the column under it. That gives the piece's
moments. Its points lie on lines along the last axis, and their weights are fitted to those moments.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legint

from pinnc.geometry.cubes import gauss, product, tensor
from pinnc.geometry.facets.moments import fitted, legendre, powers, products, summed, twice
from pinnc.geometry.simplices import (
    BoxIndex,
    area_vectors,
    bounds,
    clipped,
    gauss_points,
    heights_over,
    measures,
    section,
    sides_of,
)
from pinnc.geometry.transforms import corners_of

EMPTY = 1e-8  # of a box: a piece that fills less is rounding
DENSITIES = (1.0, 1.5, 2.5, 5.0, 10.0)  # of the lines along each axis, which are tried in turn
FITTED = 1e-5  # of the volume, by which a rule may miss a moment
ASIDE = 1e-8 * np.array([1.0, 0.6180339887])  # of a piece: by which a line is moved, so that it misses edges


class Shell(NamedTuple):
    """Facets, and for each whether it faces up the last axis (1), down it (-1) or neither."""

    facets: np.ndarray
    signs: np.ndarray
    tolerance: float

    @staticmethod
    def of(facets: np.ndarray, tolerance: float) -> "Shell":
        vectors = area_vectors(facets)
        level = abs(vectors[:, -1]) > 1e-13 * np.linalg.norm(vectors, axis=1)
        return Shell(facets, np.sign(vectors[:, -1]) * level, tolerance)

    def section(self, axis: int, level: float) -> "Shell":
        """Of the part of a plane with the solid on both sides. Its axes are those after `axis`, then those before."""
        space, heights = self.facets.shape[2], heights_over(self.facets, axis, level, self.tolerance)
        rows = (heights >= 0).any(axis=1) & (heights <= 0).any(axis=1)
        facets, heights, kept = self.facets[rows], heights[rows], (axis + np.arange(1, space)) % space
        vectors = area_vectors(facets)
        lids = facets[~heights.any(axis=1) & (vectors[:, axis] > 0)]
        if space == 3:
            return Shell.of(
                np.concatenate([section(facets, heights), sides_of(lids)[0][:, ::-1]])[..., kept], self.tolerance
            )
        signs = np.r_[np.sign(vectors[(heights < 0).any(axis=1), kept[0]]), np.tile([1, -1], len(lids))]
        ends = np.concatenate([section(facets, heights)[..., kept], np.sort(lids[..., kept], axis=1).reshape(-1, 1, 1)])
        return Shell(ends, signs, self.tolerance)


class Columns(NamedTuple):
    """For each box, the parts of facets that lie in it or above it, the latter brought down to its top."""

    facets: np.ndarray
    signs: np.ndarray
    within: np.ndarray
    starts: np.ndarray
    volumes: np.ndarray


def columns(shell: Shell, index: BoxIndex, lower: np.ndarray, upper: np.ndarray) -> Columns:
    last, tall = lower.shape[1] - 1, upper.copy()
    tall[:, last] = np.maximum(upper[:, last], index.upper[:, last].max(initial=-np.inf))
    boxes, own = index.pairs(lower, tall)
    needed = (shell.signs[own] != 0) | (index.lower[own, last] < upper[boxes, last])
    boxes, signs, facets = boxes[needed], shell.signs[own[needed]], shell.facets[own[needed]]
    for axis, way in [(axis, way) for axis in range(last) for way in (-1, 1)] + [(last, -1)]:
        heights = way * heights_over(facets, axis, (lower if way < 0 else upper)[boxes, axis], shell.tolerance)
        facets, rows = clipped(facets, np.where(heights.any(axis=1, keepdims=True), heights, 1.0))
        boxes, signs = boxes[rows], signs[rows]
    heights = heights_over(facets, last, upper[boxes, last], shell.tolerance)
    below, first = clipped(facets, np.where(heights.any(axis=1, keepdims=True), heights, 1.0))
    above, second = clipped(facets, -heights)
    above[..., last] = upper[boxes[second], last, None]
    rows, within = np.r_[first, second], np.arange(len(first) + len(second)) < len(first)
    order = np.argsort(boxes[rows], kind="stable")
    facets, boxes, signs = np.concatenate([below, above])[order], boxes[rows][order], signs[rows][order]
    volumes = np.bincount(
        boxes, signs * _shadows(facets) * (facets[..., last].mean(1) - lower[boxes, last]), len(lower)
    )
    volumes = np.where(volumes > EMPTY * (upper - lower).prod(axis=1), volumes, 0.0)
    return Columns(facets, signs, within[order], np.searchsorted(boxes, np.arange(len(lower) + 1)), volumes)


def _shadows(facets: np.ndarray) -> np.ndarray:
    return abs(area_vectors(facets)[:, -1]) if facets.shape[1] > 1 else measures(facets)


def rules(found: Columns, lower: np.ndarray, upper: np.ndarray, order: int) -> list[tuple[int, np.ndarray, np.ndarray]]:
    """For each box that holds some of the solid: its index, its points and their two `fitted` weights."""
    space, rules = lower.shape[1], []
    for box in np.flatnonzero(found.volumes).tolist():
        rows, size = slice(*found.starts[box : box + 2]), upper[box] - lower[box]
        if found.volumes[box] > (1 - 1e-11) * size.prod():
            nodes, weights = tensor((order,) * space)
            rules.append((box, lower[box] + nodes * size, twice(weights * found.volumes[box])))
        else:
            piece = _Piece(found.facets[rows], found.signs[rows], found.within[rows], lower[box], upper[box])
            rules += [(box, *one) for one in [piece.rule(found.volumes[box], order)] if len(one[1])]
    return rules


class _Piece:
    def __init__(
        self, facets: np.ndarray, signs: np.ndarray, within: np.ndarray, lower: np.ndarray, upper: np.ndarray
    ) -> None:
        self.facets, self.signs = facets[signs != 0], signs[signs != 0]
        self.box: tuple[np.ndarray, np.ndarray] = lower, upper
        # The barycentric coordinates of a point in each facet's shadow.
        self.scaled = (self.facets[..., :-1] - lower[:-1]) / (upper - lower)[:-1]
        frames = np.concatenate([self.scaled, np.ones((*self.facets.shape[:2], 1))], axis=2)
        seen = abs(np.linalg.det(frames)) > 1e-14
        self.facets, self.signs, self.inverses = self.facets[seen], self.signs[seen], np.linalg.inv(frames[seen])
        inset = 1e-6 * (upper - lower)[:-1]
        feet = corners_of(lower[:-1] + inset, upper[:-1] - inset)
        lines, bottoms, tops = self.chords(feet)
        feet = corners_of(lower[:-1], upper[:-1])[lines]
        ends = np.vstack([facets[within].reshape(-1, len(lower)), np.c_[feet, bottoms], np.c_[feet, tops]])
        tight: tuple[np.ndarray, np.ndarray] = (ends.min(axis=0), ends.max(axis=0)) if len(ends) else self.box
        self.lower, self.upper = tight

    def chords(self, feet: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The stretches in which lines along the last axis run through the piece: the line, the bottom and the top."""
        lower, upper = self.box
        scaled = (feet - lower[:-1]) / (upper - lower)[:-1] + ASIDE[: feet.shape[1]]
        places = np.c_[scaled, np.ones(len(feet))] @ self.inverses
        facets, lines = np.nonzero((places >= 0).all(axis=2))
        heights = np.vecdot(places[facets, lines], self.facets[facets, :, -1])
        order = np.lexsort((-heights, lines))
        lines, heights, windings = lines[order], heights[order], np.cumsum(self.signs[facets[order]])
        first = np.searchsorted(lines, lines)
        windings -= np.r_[0, windings][first]
        bottoms = np.where(np.diff(lines, append=-1) == 0, np.roll(heights, -1), lower[-1])
        kept = (windings > 0) & (heights - bottoms > 1e-7 * (upper - lower)[-1])
        return lines[kept], bottoms[kept], heights[kept]

    def rule(self, volume: float, order: int) -> tuple[np.ndarray, np.ndarray]:
        size = self.upper - self.lower
        counts = np.ceil(order * np.sqrt(np.minimum(size / np.subtract(*self.box[::-1]) + 0.1, 1))).astype(int)
        if abs(size.prod() - volume) < 1e-11 * volume:
            nodes, weights = tensor(tuple(counts.tolist()))
            return self.lower + nodes * size, twice(weights * volume)
        degrees = powers(tuple((counts - 1).tolist()), order - 1)
        moments, found = self._moments(degrees, order), (np.empty((0, len(size))), np.empty((0, 2)))
        for density in DENSITIES:  # a thin piece, or one in several parts, is met by too few of the first lines
            nodes, shares = product([gauss(math.ceil(density * count)) for count in counts[:-1]])
            lines, bottoms, tops = self.chords(feet := self.lower[:-1] + nodes * size[:-1])
            along = np.ceil(counts[-1] * np.sqrt(np.minimum((tops - bottoms) / size[-1] + 0.1, 1))).astype(int)
            if not len(along) or (along.sum() < 0.7 * counts.prod() and density < DENSITIES[-1] and len(size) > 1):
                continue
            heights, weights, chords = gauss_points(np.stack([bottoms, tops], axis=1)[..., None], along)
            at, weights = (
                np.hstack([feet[lines[chords]], heights]),
                weights * ((tops - bottoms) * shares[lines])[chords],
            )
            if len(size) == 1:
                return at, twice(weights)
            basis = products(legendre(at, self.lower, self.upper, order - 1), degrees)
            found = at, fitted(weights, basis, moments)
            if abs(found[1][:, 1] @ basis - moments).max() < FITTED * volume or len(at) > 2 * counts.prod():
                break
        return found

    def _moments(self, degrees: np.ndarray, order: int) -> np.ndarray:
        size = self.upper - self.lower
        widths = (np.subtract(*bounds(self.facets)[::-1]) / size).max(axis=1)
        orders = np.ceil((order + 1) / 2 * np.clip(2 * widths, 1e-9, 1) ** 0.3).astype(int)
        at, shares, facets = gauss_points(self.facets, orders)
        # Facets that cancel may reach beyond the piece, where polynomials are large and the piece adds nothing.
        at[:, -1] = np.clip(at[:, -1], self.lower[-1], self.upper[-1])
        tables = legendre(at, self.lower, self.upper, order)
        tables[-1, :, :-1] = tables[-1] @ _antiderivatives(order) * (size[-1] / 2)
        return summed(tables[..., :-1], shares * (self.signs * _shadows(self.facets))[facets], degrees)


@functools.cache
def _antiderivatives(count: int) -> np.ndarray:
    return legint(np.eye(count), lbnd=-1)
