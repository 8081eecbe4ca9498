"""Facets that follow a curved wall ever more closely toward its inner edges.

A solution is singular there, so its residuals are large. What they leak through the slivers between flat facets and the
true wall is in no balance, and would spoil the whole solution.
"""

from collections.abc import Sequence

import numpy as np

from pinnc.geometry.facets.snapping import on_walls, sources
from pinnc.geometry.simplices import area_vectors, unit
from pinnc.geometry.walls import Wall

CREASE = 0.9  # the cosine between the normals on the two sides of an edge, below which it is one
CLOSEST = 3e-6  # of the size: the sag of the facets at an inner edge
REACH = 0.01  # of the size: the distance from it at which the sag may be four times that
MOST_FACETS = 100_000  # that are added


def graded_to_creases(
    vertices: np.ndarray, facets: np.ndarray, walls: Sequence[Wall], fineness: int
) -> tuple[np.ndarray, np.ndarray]:
    """Edges that sag too far are halved, at a point of the true walls."""
    from scipy.spatial import KDTree  # slow to import

    normals, size = unit(area_vectors(vertices[facets])), np.linalg.norm(np.ptp(vertices, axis=0))
    own, tested, most = sources(vertices[facets], normals, walls, fineness), 0, len(facets) + MOST_FACETS
    while len(facets) < most and own.any():
        names, sides, ends, creases = edges_of(vertices, facets, normals)
        curved = own.astype(bool)[sides].any(axis=1)
        names, sides, ends, creases = (column[curved] for column in (names, sides, ends, creases))
        if not creases.any():
            break
        middles = vertices[ends].mean(axis=1)
        distances = KDTree(middles[creases]).query(middles, distance_upper_bound=15 * REACH * size)[0]
        rows = np.flatnonzero(np.isfinite(distances) & (ends.max(axis=1) >= tested))
        moves = _moves(middles[rows], normals[sides[rows]], own[sides[rows]], fineness)
        sags, lengths = (np.linalg.norm(one, axis=1) for one in (moves, np.diff(vertices[ends[rows]], axis=1)[:, 0]))
        areas = np.linalg.norm(area_vectors(vertices[facets]), axis=1)[sides[rows]].min(axis=1)
        allowed = CLOSEST * size * (1 + distances[rows] / (REACH * size)) ** 2
        if not (halved := (sags > allowed) & (sags * lengths < areas)).any():  # a sliver must not turn over
            break
        tested, vertices = len(vertices), np.vstack([vertices, (middles[rows] + moves)[halved]])
        facets, parents = _halved(vertices, facets, names[rows[halved]], tested)
        normals, own = normals[parents], own[parents]
    return vertices, facets


def edges_of(vertices: np.ndarray, facets: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each edge: its name, which rises; its two facets; its ends; and whether the walls turn inward there."""
    names = _edge_names(facets).ravel()
    order = np.argsort(names, kind="stable")
    twins = np.flatnonzero(names[order[1:]] == names[order[:-1]])
    names, sides = names[order[twins]], np.column_stack([order[twins], order[twins + 1]]) // 3
    ends, (first, second) = np.column_stack(np.divmod(names, 2**31)), normals[sides].swapaxes(0, 1)
    inward = np.vecdot(vertices[facets[sides[:, 1]]].mean(axis=1) - vertices[ends[:, 0]], first) > 0
    return names, sides, ends, inward & (np.vecdot(first, second) < CREASE)


def _edge_names(facets: np.ndarray) -> np.ndarray:
    following = np.roll(facets, -1, axis=1)
    return np.minimum(facets, following).astype(np.int64) * 2**31 + np.maximum(facets, following)


def _moves(at: np.ndarray, normals: np.ndarray, walls: np.ndarray, fineness: int) -> np.ndarray:
    """From the middles of edges to where the walls of both their facets meet, or to their one wall."""
    feet, directions = on_walls(at, normals[:, 0], walls[:, 0], fineness)
    moves, rows = (
        feet - at,
        np.flatnonzero((np.vecdot(*normals.swapaxes(0, 1)) < CREASE) | (walls[:, 0] != walls[:, 1])),
    )
    others, across = on_walls(at[rows], normals[rows, 1], walls[rows, 1], fineness)
    planes = np.stack([directions[rows], across], axis=1)
    heights = np.vecdot(planes, np.stack([feet[rows], others], axis=1) - at[rows, None])
    moves[rows] = (np.linalg.pinv(planes, 0.05) @ heights[..., None])[..., 0]
    for side in range(2):  # a flat facet stays exactly in its plane
        flat = normals[:, side] * ~walls[:, side, None].astype(bool)
        moves -= flat * np.vecdot(flat, moves)[:, None]
    return moves


def _halved(vertices: np.ndarray, facets: np.ndarray, names: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
    """The named edges, which rise, have their middles from the vertex `first` on. Also gives each facet's parent."""
    parents = np.arange(len(facets))
    for _ in range(3):
        own = _edge_names(facets)
        places = np.minimum(np.searchsorted(names, own), len(names) - 1)
        rows = np.flatnonzero((marked := names[places] == own).any(axis=1))
        corners = vertices[facets[rows]]
        start = (np.linalg.norm(np.roll(corners, -1, axis=1) - corners, axis=2) * marked[rows]).argmax(axis=1)
        a, b, c = facets[rows[:, None], (start[:, None] + np.arange(3)) % 3].T
        middles = first + places[rows, start]
        facets, parents = np.vstack([facets, np.column_stack([middles, b, c])]), np.r_[parents, parents[rows]]
        facets[rows] = np.column_stack([a, middles, c])
    return facets, parents
