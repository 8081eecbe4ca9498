"""Many points, segments or triangles at once, as an array of shape (count, corners, space)."""

import functools
import itertools
from typing import Any

import numpy as np

from pinnc.geometry.cubes import CubeRule, gauss, product

BATCH = 2048  # boxes, whose pairs with all others are in memory at once


def area_vectors(simplices: np.ndarray) -> np.ndarray:
    """Normal times measure. A segment has the solid on its left, and a triangle is anticlockwise from outside."""
    edges = simplices[:, 1:] - simplices[:, :1]
    return edges[:, 0, ::-1] * (1, -1) if simplices.shape[2] == 2 else np.cross(edges[:, 0], edges[:, 1]) / 2


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-300)


def measures(simplices: np.ndarray) -> np.ndarray:
    if simplices.shape[1] == 1:
        return np.ones(len(simplices))
    vectors = area_vectors(simplices) if simplices.shape[1] == 3 else simplices[:, 1] - simplices[:, 0]
    return np.linalg.norm(vectors, axis=1)


def bounds(simplices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a box around each."""
    corners = simplices.swapaxes(0, 1)
    return functools.reduce(np.minimum, corners), functools.reduce(np.maximum, corners)


def diameters(simplices: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.subtract(*bounds(simplices)), axis=1)


def clipped(simplices: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The parts on which a linear function with these values at the corners is at most 0, and the parent of each."""
    above, below = (values > 0).sum(axis=1), (values < 0).any(axis=1)
    parts = [(simplices[above == 0], np.flatnonzero(above == 0))]
    if simplices.shape[1] == 2:
        rows = np.flatnonzero((above == 1) & below)
        ends, heights = simplices[rows], values[rows]
        crossing = _crossing(ends, heights, 1)
        parts.append((np.where(heights[..., None] > 0, crossing[:, None], ends), rows))
    for count in (1, 2) if simplices.shape[1] == 3 else ():
        rows = np.flatnonzero((above == count) & below)
        lone = ((values[rows] > 0) == (count == 1)).argmax(axis=1)
        order = rows[:, None], (lone[:, None] + np.arange(3)) % 3
        corners, heights = simplices[order], values[order]
        (a, b, c), ab, ac = corners.swapaxes(0, 1), _crossing(corners, heights, 1), _crossing(corners, heights, 2)
        parts += [
            (np.stack(one, axis=1), rows) for one in (((ab, b, c), (ab, c, ac)) if count == 1 else ((a, ab, ac),))
        ]
    return np.concatenate([part for part, _ in parts]), np.concatenate([rows for _, rows in parts])


def _crossing(corners: np.ndarray, heights: np.ndarray, other: int) -> np.ndarray:
    share = heights[:, :1] / (heights[:, :1] - heights[:, [other]])
    return corners[:, 0] + share * (corners[:, other] - corners[:, 0])


def heights_over(simplices: np.ndarray, axis: int, level: np.ndarray | float, tolerance: float) -> np.ndarray:
    """Of the corners over a plane. What is only rounding is 0."""
    heights = simplices[..., axis] - np.reshape(level, (-1, 1))
    return np.where(abs(heights) <= tolerance, 0.0, heights)


def section(simplices: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Where segments or triangles pass from below 0 to at least 0. The solid is on the left of a section."""
    high = heights >= 0
    rows = high.any(axis=1) & ~high.all(axis=1)
    corners, heights, high = simplices[rows], heights[rows], high[rows]
    if simplices.shape[1] == 2:
        return _crossing(corners, heights, 1)[:, None]
    following, ends = np.roll(high, -1, axis=1), []
    for edges in (high & ~following, ~high & following):
        order = np.arange(len(corners))[:, None], (edges.argmax(axis=1)[:, None] + np.arange(2)) % 3
        ends.append(_crossing(corners[order], heights[order], 1))
    return np.stack(ends, axis=1)


def halved(simplices: np.ndarray) -> np.ndarray:
    """Across the longest edge: all the first halves, then all the second."""
    count = simplices.shape[1]
    start = np.linalg.norm(np.roll(simplices, -1, axis=1) - simplices, axis=2).argmax(axis=1) * (count > 2)
    corners = simplices[np.arange(len(simplices))[:, None], (start[:, None] + np.arange(count)) % count]
    first, second = corners.copy(), corners.copy()
    first[:, 1] = second[:, 0] = corners[:, :2].mean(axis=1)
    return np.concatenate([first, second])


def sides_of(simplices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edges of triangles in their own direction, or the ends of segments; and the parent of each."""
    count = simplices.shape[1]
    sides = [np.roll(simplices, -first, axis=1)[:, :-1] for first in range(count)]
    return np.concatenate(sides), np.tile(np.arange(len(simplices)), count)


def from_cube(cube: np.ndarray) -> np.ndarray:
    """Barycentric coordinates, by a map of the unit cube that keeps points even."""
    if cube.shape[1] < 2:
        return np.column_stack([1 - cube.sum(axis=1), cube])
    root = np.sqrt(cube[:, 0])
    return np.column_stack([1 - root, root * (1 - cube[:, 1]), root * cube[:, 1]])


@functools.cache
def simplex_rule(rank: int, order: int) -> CubeRule:
    """Barycentric nodes, and weights that sum to 1. They are exact below the degree `2*order`."""
    nodes, weights = product([gauss(order)] * rank)
    if rank == 2:
        from scipy.special import roots_jacobi  # slow to import

        radii, shares = roots_jacobi(order, 0, 1)
        nodes, weights = product([(((radii + 1) / 2) ** 2, shares / 2), gauss(order)])
    return from_cube(nodes), weights


def gauss_points(simplices: np.ndarray, orders: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A rule of its own order on each: the points, their shares of their simplex, and that simplex."""
    found = [(np.empty((0, simplices.shape[2])), np.empty(0), np.empty(0, int))]
    for order in np.unique(orders).tolist():
        rows, (nodes, weights) = np.flatnonzero(orders == order), simplex_rule(simplices.shape[1] - 1, order)
        at = (nodes @ simplices[rows]).reshape(-1, simplices.shape[2])
        found.append((at, np.tile(weights, len(rows)), np.repeat(rows, len(weights))))
    at, shares, parents = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(parents, kind="stable")
    return at[order], shares[order], parents[order]


def closest(simplices: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The barycentric coordinates of the point of each simplex that is nearest to its own point."""
    count, edges = simplices.shape[1], simplices[:, 1:] - simplices[:, :1]
    offsets = at - simplices[:, 0]
    if count == 2:
        along = np.vecdot(edges, offsets[:, None]) / (np.vecdot(edges, edges) + 1e-300)
    else:
        across = np.cross(edges[:, 0], edges[:, 1])
        duals = np.stack([np.cross(edges[:, 1], across), np.cross(across, edges[:, 0])], axis=1)
        along = np.vecdot(duals, offsets[:, None]) / (np.vecdot(across, across)[:, None] + 1e-300)
    found = np.column_stack([1 - along.sum(axis=1), along])
    rows = np.flatnonzero((found < 0).any(axis=1))
    best = np.full(len(rows), np.inf)
    for first, second in itertools.combinations(range(count), 2):
        edge, offset = simplices[rows, second] - simplices[rows, first], at[rows] - simplices[rows, first]
        share = np.clip(np.vecdot(edge, offset) / (np.vecdot(edge, edge) + 1e-300), 0, 1)[:, None]
        distance = np.linalg.norm(offset - share * edge, axis=1)
        nearer, best = distance < best, np.minimum(best, distance)
        found[rows[nearer]] = ((1 - share) * np.eye(count)[first] + share * np.eye(count)[second])[nearer]
    return found


def batched(count: int) -> list[np.ndarray]:
    """The rows to look up at once. In a fan of thin facets, as CAD programs make, each box meets most others."""
    return np.split(np.arange(count), range(BATCH, count, BATCH))


class BoxIndex:
    """Finds which of many boxes meet others: by an R-tree on the first two axes, and by comparing the rest."""

    def __init__(self, lower: np.ndarray, upper: np.ndarray) -> None:
        import shapely  # slow to import

        self.lower, self.upper, self._tree = lower, upper, shapely.STRtree(_diagonals(lower, upper))

    def pairs(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the given boxes, which rise, and those of its own."""
        found = []
        for rows in batched(len(lower)):
            given, own = self._tree.query(_diagonals(lower[rows], upper[rows]))
            given = rows[given]
            meet = ((self.lower[own, 2:] <= upper[given, 2:]) & (lower[given, 2:] <= self.upper[own, 2:])).all(axis=1)
            found.append((given[meet], own[meet]))
        given, own = map(np.concatenate, zip(*found, strict=True))
        return given, own


def _diagonals(lower: np.ndarray, upper: np.ndarray) -> Any:
    import shapely

    ends = np.zeros((len(lower), 2, 2))
    ends[:, 0, : lower.shape[1]], ends[:, 1, : lower.shape[1]] = lower[:, :2], upper[:, :2]
    return shapely.linestrings(ends)
