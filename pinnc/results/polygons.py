"""Triangles that fill a plane shape, or a section of a solid: those of a grid, and at the walls parts of its cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from pinnc.geometry import Shape
from pinnc.geometry.facets.solids import solid
from pinnc.geometry.shapes import dimension, hull
from pinnc.geometry.simplices import area_vectors
from pinnc.results.shells import runs

NEAR = 1e-7  # of the size: a corner so near a line of the grid lies on it. Manifold rounds a section to 1e-8.


def polygon(shape: Shape, fineness: int, axes: Sequence[int], through: Sequence[float]) -> Any:
    """The closed shape in the plane of two axes, as a geometry of Shapely."""
    if dimension(shape) == 2:
        return shapely.transform(solid(shape, fineness), lambda at: at[:, list(axes)])
    (lower, upper), order = hull(shape), [*axes, 3 - sum(axes)]
    origin, size = lower[order], (upper - lower)[order]
    cube = solid(shape, fineness).transform(np.column_stack([np.eye(3)[order], -origin]) / size[:, None])
    height, sides = (through[order[2]] - origin[2]) / size[2], []
    for step in (-NEAR / 10, NEAR / 10):  # the plane may hold a face
        rings = [shapely.linearrings(ring) for ring in cube.slice(height + step).to_polygons() if len(ring) > 2]
        sides.append(shapely.build_area(shapely.union_all(rings)) if rings else shapely.Polygon())
    nearly_same = shapely.symmetric_difference(*sides).area < 100 * NEAR
    found = sides[1] if nearly_same else shapely.union_all(sides, grid_size=NEAR / 10)
    return shapely.transform(found, lambda at: origin[:2] + size[:2] * at)


def triangulated(area: Any, ticks: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Points, and anticlockwise triangles that meet side to side. The ticks must span the area."""
    if area.is_empty:
        return np.empty((0, 2)), np.empty((0, 3), int)
    (x, y), size = ticks, np.array([one[-1] - one[0] for one in ticks])
    area = shapely.transform(
        area, lambda at: np.column_stack([_snapped(*pair) for pair in zip(at.T, ticks, strict=True)])
    )
    pieces = np.array([shapely.make_valid(area, method="structure", keep_collapsed=False)])
    blocks, filled, cut = np.array([[0, 0, len(x) - 1, len(y) - 1]]), [], []
    while len(blocks):  # blocks of cells are halved, so that each corner of a long outline is clipped only a few times
        boxes = shapely.box(x[blocks[:, 0]], y[blocks[:, 1]], x[blocks[:, 2]], y[blocks[:, 3]])
        pieces = shapely.intersection(pieces, boxes)
        shares, counts = shapely.area(pieces) / shapely.area(boxes), blocks[:, 2:] - blocks[:, :2]
        full = (shares > 1 - 1e-11) & (shapely.get_num_geometries(pieces) == 1)
        partly, single = (shares > 1e-13) & ~full, (counts == 1).all(axis=1)
        filled.append(blocks[full])
        cut.append(pieces[partly & single])
        blocks, pieces, counts = (one[partly & ~single] for one in (blocks, pieces, counts))
        rows, axis = np.arange(len(blocks)), counts.argmax(axis=1)
        below, above = blocks.copy(), blocks.copy()
        below[rows, axis + 2] = above[rows, axis] = blocks[rows, axis] + counts[rows, axis] // 2
        blocks, pieces = np.vstack([below, above]), np.tile(_areas(pieces), 2)
    blocks = np.vstack(filled)
    counts = blocks[:, 2:] - blocks[:, :2]
    block, number = runs(counts.prod(axis=1))
    cells = blocks[block, :2] + np.column_stack(np.divmod(number, counts[block, 1]))
    nodes = cells[:, None, None] + [[(0, 0), (1, 0), (1, 1)], [(0, 0), (1, 1), (0, 1)]]
    parts = shapely.get_parts(shapely.constrained_delaunay_triangles(_areas(np.concatenate(cut))))
    corners = shapely.get_coordinates(parts).reshape(-1, 4, 2)[:, :3]
    clockwise = area_vectors(np.pad(corners, [(0, 0), (0, 0), (0, 1)]))[:, 2] < 0
    corners[clockwise] = corners[clockwise, ::-1]
    corners = np.vstack(
        [np.stack([x[nodes[..., 0]], y[nodes[..., 1]]], axis=-1).reshape(-1, 2), *corners.reshape(1, -1, 2)]
    )
    names = np.rint((corners - (x[0], y[0])) / size * 1e9 + 0.123).astype(int) @ (2**31, 1)
    _, first, index = np.unique(names, return_index=True, return_inverse=True)
    cells = index.reshape(-1, 3)
    return corners[first], cells[(cells != np.roll(cells, 1, axis=1)).all(axis=1)]


def _snapped(values: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    nearest = ticks[np.searchsorted((ticks[1:] + ticks[:-1]) / 2, values)]
    return np.where(abs(values - nearest) < NEAR * (ticks[-1] - ticks[0]), nearest, values)


def _areas(pieces: np.ndarray) -> np.ndarray:
    """Without the lines and points in which a shape only touches a box."""
    mixed = np.flatnonzero(shapely.get_type_id(pieces) == shapely.GeometryType.GEOMETRYCOLLECTION)
    parts, owners = shapely.get_parts(pieces[mixed], return_index=True)
    kept, pieces = shapely.get_dimensions(parts) == 2, pieces.copy()
    if len(mixed):
        pieces[mixed] = shapely.multipolygons(parts[kept], indices=owners[kept])
    return pieces
