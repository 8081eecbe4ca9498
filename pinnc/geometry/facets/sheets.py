"""Rules on the pieces into which boxes cut facets."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pinnc.geometry.facets.cutting import Facets
from pinnc.geometry.facets.moments import fitted, legendre, powers, products, summed, twice
from pinnc.geometry.points import Points
from pinnc.geometry.simplices import BoxIndex, bounds, clipped, gauss_points, heights_over, measures, unit

FACE = 0.75  # the cosine between normals, above which facets in one box are one piece
CROWDED = 2.5  # times the points that a piece needs, beyond which they are thinned out
CREASED = 16.0  # the same with creases, at which the normal jumps: only the mean of very many normals is smooth


class Piece(NamedTuple):
    """Its weights have two columns: positive ones, and more accurate ones of which a few may be negative."""

    host: int
    points: Points
    creased: bool = False  # whether its normal jumps from facet to facet


def in_boxes(
    facets: Facets, lower: np.ndarray, upper: np.ndarray, tolerance: float, way: int = 1
) -> tuple[Facets, np.ndarray, np.ndarray]:
    """The parts of facets within each box, that box, and the facet. One in a face of a box is in the box behind it."""
    rows, boxes = BoxIndex(lower - tolerance, upper + tolerance).pairs(*bounds(facets.corners))
    corners = facets.corners[rows]
    for axis in range(lower.shape[1]):
        for side, levels in ((-1, lower), (1, upper)):
            heights = side * heights_over(corners, axis, levels[boxes, axis], tolerance)
            if corners.shape[1] == lower.shape[1]:
                heights[~heights.any(axis=1) & (way * side * facets.normals[rows, axis] < 0)] = 1.0
            corners, kept = clipped(corners, heights)
            rows, boxes = rows[kept], boxes[kept]
    if corners.shape[1] < lower.shape[1]:  # an edge may lie in the faces of several boxes
        once = np.unique(np.c_[rows, np.rint(corners.mean(axis=1) / tolerance / 100)], axis=0, return_index=True)[1]
        corners, rows, boxes = corners[once], rows[once], boxes[once]
    widths = np.max((upper - lower)[boxes], axis=1) ** (corners.shape[1] - 1)
    kept = np.flatnonzero(measures(corners) > 1e-10 * widths)
    return replace(facets.only(rows[kept]), corners=corners[kept]), boxes[kept], rows[kept]


def rules(
    facets: Facets, lower: np.ndarray, upper: np.ndarray, order: int, dense: bool, tolerance: float
) -> list[Piece]:
    """Each piece with its box. An inner one also has only one box in front of it. `dense` ones are for integrals."""
    facets, boxes, _ = in_boxes(facets, lower, upper, tolerance)
    fronts = np.zeros(len(boxes), int)
    if (inner := ~facets.outer).any() and facets.corners.shape[1] == lower.shape[1]:
        again, ahead, rows = in_boxes(facets.only(inner), lower, upper, tolerance, way=-1)
        lost = ~inner | ~np.isin(np.cumsum(inner) - 1, rows)
        facets, boxes = Facets.joined([facets.only(lost), again]), np.r_[boxes[lost], boxes[inner][rows]]
        fronts = np.r_[fronts[lost], ahead + 1]
    sizes, sides, rank = measures(facets.corners), (upper - lower)[boxes], facets.corners.shape[1] - 1
    widths = (np.subtract(*bounds(facets.corners)[::-1]) / sides).max(axis=1)
    by_box = np.lexsort((fronts, boxes))
    groups = np.split(by_box, np.flatnonzero(np.diff(boxes[by_box]) | np.diff(fronts[by_box])) + 1)
    found = []
    faces = (own[face] for own in groups if len(own) for face in _faces(facets.normals[own], sizes[own]))
    for rows in (own for face in faces for own in _apart(face, *bounds(facets.corners[face]), 10 * tolerance)):
        extent = np.ptp(facets.corners[rows].reshape(-1, lower.shape[1]), axis=0) / sides[rows[0]]
        full = order * (1.0 if dense or rank < 2 else 0.7)  # a square is two triangles
        orders = np.ceil(full * np.minimum(widths[rows] / extent.max().clip(1e-300), 1) ** 0.6).astype(int)
        at, shares, own = gauss_points(facets.corners[rows], np.maximum(orders, 1))
        own, weights = rows[own], shares * sizes[rows][own]
        normals, flat = facets.normals[own], facets.normals[rows[~facets.curved[rows]]]
        creased = len(flat) > 1 and np.ptp(flat, axis=0).max() > 1e-5
        axes = np.argsort(abs(sizes[rows] @ facets.normals[rows]) if rank + 1 == len(extent) else -extent)[:rank]
        counts = order * np.sqrt(np.minimum(extent[axes] + 0.1, 1))
        counts = np.ceil(counts * (1.1 + dense / 2)).astype(int)
        if len(at) > (CREASED if creased else CROWDED) * counts.prod():
            kept, weights, means = _thinned(at[:, axes], weights, normals, counts, order)
            at, own, normals = at[kept], own[kept], unit(means) if creased else normals[kept]
        found.append(
            (int(boxes[rows[0]]), bool(creased), at, twice(weights) if weights.ndim == 1 else weights, own, normals)
        )
    if not found:
        return []
    hosts, creases, *columns = zip(*found, strict=True)
    at, weights, own, normals = map(np.concatenate, columns)
    at, true = facets.true(at, own)
    normals = np.where(facets.curved[own, None], true, normals)
    ends = np.cumsum([len(one) for one in columns[1]])[:-1]
    pieces = map(Points, *(np.split(column, ends) for column in (at, normals, weights)))
    return list(map(Piece, hosts, pieces, creases))


def _faces(normals: np.ndarray, sizes: np.ndarray) -> Iterator[np.ndarray]:
    """Groups of facets that face about the same way, the largest first."""
    left = np.arange(len(normals))
    while len(left):
        alike = normals[left] @ normals[left[sizes[left].argmax()]] > FACE
        wider = normals[left] @ unit(sizes[left[alike]] @ normals[left[alike]]) > FACE
        yield left[alike | wider]
        left = left[~(alike | wider)]


def _apart(rows: np.ndarray, lower: np.ndarray, upper: np.ndarray, tolerance: float) -> list[np.ndarray]:
    """Groups of facets that have a gap between them along some axis."""
    for axis in range(lower.shape[1]) if len(rows) > 1 else ():
        order = np.argsort(lower[:, axis])
        gaps = np.flatnonzero(np.maximum.accumulate(upper[order, axis])[:-1] + tolerance < lower[order[1:], axis])
        if len(gaps):
            return [
                one for own in np.split(order, gaps + 1) for one in _apart(rows[own], lower[own], upper[own], tolerance)
            ]
    return [rows]


def _thinned(
    at: np.ndarray, weights: np.ndarray, normals: np.ndarray, counts: np.ndarray, order: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One point from each bin of a Chebyshev grid: which, its fitted weight, and the sum of the bin's normals."""
    lower, upper = at.min(axis=0), at.max(axis=0)
    places = np.arccos(np.clip(1 - 2 * (at - lower) / (upper - lower + 1e-300), -1, 1)) / np.pi * counts
    steps = np.minimum(places.astype(int), counts - 1)
    bins = np.ravel_multi_index(tuple(steps.T), tuple(counts))
    by_bin = np.lexsort((np.square(places - steps - 0.5).sum(axis=1), bins))
    starts = np.flatnonzero(np.diff(bins[by_bin], prepend=-1))
    kept, sums = by_bin[starts], np.add.reduceat((np.c_[np.ones(len(at)), normals] * weights[:, None])[by_bin], starts)
    tables, degrees = legendre(at, lower, upper, order), powers(tuple((counts - 1).clip(max=order).tolist()), order)
    return (
        kept,
        fitted(sums[:, 0], products(tables[:, kept], degrees), summed(tables, weights, degrees)),
        sums[:, 1:],
    )
