"""A shape as a solid with flat facets: by Shapely in the plane, and by Manifold in space.

Each `fineness` has facets of half the width of the one before, so a curved wall is followed four times as closely.
"""

import functools
import math
from typing import Any

import numpy as np

from pinnc.geometry.facets.creases import edges_of, graded_to_creases
from pinnc.geometry.facets.snapping import snapped
from pinnc.geometry.mesh import Mesh
from pinnc.geometry.shapes import (
    Ball,
    Box,
    Difference,
    Extrusion,
    Implicit,
    Mapped,
    Polygon,
    Shape,
    Union,
    dimension,
    hull,
    leaves,
    operands,
)
from pinnc.geometry.simplices import area_vectors, measures, unit
from pinnc.geometry.surfaces import Frame, Surface
from pinnc.geometry.transforms import corners_of
from pinnc.geometry.walls import Freeform, Wall, outline

SEGMENTS = 32  # of a circle, at fineness 0
GRID = {2: 256, 3: 24}  # cells along each axis, in which the zeros of a formula are looked for
FACETS = {2: 2**15, 3: 2**15}  # beyond which curved walls are not made finer than they must be
FINEST = {2: 8, 3: 3}


def curved_facets(shape: Shape, fineness: int) -> int:
    """About how many facets stand in for curved walls."""

    def count(leaf: Shape) -> int:
        rank = dimension(leaf) - 1
        if isinstance(leaf, Mesh):
            return 0 if leaf.curves is None else len(leaf.facets) * 2 ** (rank * fineness)
        if isinstance(leaf, Ball) or (isinstance(leaf, Implicit) and _half_space(leaf) is None):
            side = SEGMENTS if isinstance(leaf, Ball) else 2 * GRID[rank + 1]
            return (side * 2**fineness) ** rank // max(rank, 1) * (1 if rank + 1 == dimension(shape) else 4)
        return 0

    return sum(map(count, set(leaves(shape))))


@functools.lru_cache(maxsize=256)
def fineness_for(shape: Shape) -> int:
    space = dimension(shape)
    if not curved_facets(shape, 0):
        return 0
    return next((one for one in range(FINEST[space], 1, -1) if curved_facets(shape, one) <= FACETS[space]), 1)


@functools.lru_cache(maxsize=64)
def shell(shape: Shape, fineness: int, graded: bool = False) -> np.ndarray:
    """The facets of the boundary, turned outward: (facets, space, space). `graded` ones are finer at inner edges."""
    if dimension(shape) == 2 and not isinstance(shape, Mesh | Polygon):
        found = np.concatenate([np.empty((0, 2, 2)), *(np.stack([r[:-1], r[1:]], 1) for r in _rings(shape, fineness))])
        return found[measures(found) > 0]
    vertices, facets = _indexed(shape, fineness)
    if graded and fineness and dimension(shape) == 3 and len(facets):
        vertices, facets = graded_to_creases(vertices, facets, outline(shape, Frame(*hull(shape))), fineness)
    return (found := vertices[facets])[measures(found) > 0]


def _indexed(shape: Shape, fineness: int) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(shape, Mesh | Polygon):
        return (shape if isinstance(shape, Mesh) else shape.mesh).divided(2**fineness)
    mesh = solid(shape, fineness).to_mesh64()
    return np.asarray(mesh.vert_properties)[:, :3], np.asarray(mesh.tri_verts, int)


@functools.lru_cache(maxsize=64)
def inner_edges(shape: Shape) -> np.ndarray:
    """The segments along which the walls of a solid turn inward: (edges, 2, 3)."""
    vertices, facets = _indexed(shape, fineness_for(shape))
    vectors = area_vectors(vertices[facets])
    _, sides, ends, creases = edges_of(vertices, facets, unit(vectors))
    sizes = np.linalg.norm(vectors, axis=1)
    return vertices[ends[creases & (sizes[sides].min(axis=1) > 1e-12 * sizes.sum())]]


def _rings(shape: Shape, fineness: int) -> list[np.ndarray]:
    import shapely  # slow to import

    parts = shapely.get_parts(shapely.orient_polygons(solid(shape, fineness)))
    return [shapely.get_coordinates(ring) for ring in shapely.get_rings(parts)]


@functools.lru_cache(maxsize=64)
def solid(shape: Shape, fineness: int) -> Any:
    """Corners are rounded to a fine decimal grid, so that sides which differ only by rounding are one."""
    lower, upper = hull(shape)
    grid = 10.0 ** math.ceil(math.log10(max(1e-14 * (upper - lower).max(), 1e-15 * abs(np.r_[lower, upper]).max())))
    return _solid(shape, fineness, grid)


def solid_holds(shape: Shape, fineness: int, at: np.ndarray) -> np.ndarray:
    """Which points lie inside the facets."""
    if dimension(shape) == 3:
        return np.array(solid(shape, fineness).winding_number(np.ascontiguousarray(at))) > 0
    import shapely

    return shapely.contains_xy(solid(shape, fineness), *at.T)


def _solid(shape: Shape, fineness: int, grid: float) -> Any:
    plane = dimension(shape) == 2
    if not (parts := [_solid(part, fineness, grid) for part in operands(shape)]):
        found = _primitive(shape, fineness)
        if not plane:
            return found.warp_batch(lambda at: np.rint(at / grid) * grid)
        import shapely

        return shapely.transform(found, lambda at: np.rint(at / grid) * grid)
    operation = 0 if isinstance(shape, Union) else 1 if isinstance(shape, Difference) else 2
    if not plane:
        from manifold3d import Manifold, OpType

        return Manifold.batch_boolean(parts, (OpType.Add, OpType.Subtract, OpType.Intersect)[operation])
    import shapely

    found = (shapely.union_all, lambda pair: shapely.difference(*pair), shapely.intersection_all)[operation](parts)
    pieces = shapely.get_parts(found)  # shapes that only touch meet in lines
    return shapely.MultiPolygon(list(pieces[(shapely.get_dimensions(pieces) == 2) & ~shapely.is_empty(pieces)]))


def _primitive(shape: Shape, fineness: int) -> Any:
    import shapely
    from manifold3d import Manifold

    plane, segments = dimension(shape) == 2, SEGMENTS * 2**fineness
    match shape:
        case Box(lower, upper):
            corners = corners_of(np.array(lower), np.array(upper))
            return shapely.box(*lower, *upper) if plane else Manifold.hull_points(corners)
        case Ball(centre, radius) if plane:
            angles = np.linspace(0, 2 * np.pi, segments, endpoint=False)
            return shapely.polygons(centre + radius * np.column_stack([np.cos(angles), np.sin(angles)]))
        case Ball(centre, radius):
            return Manifold.sphere(radius, segments).translate(centre)
        case Polygon(vertices):
            return shapely.polygons(np.array(vertices, float))
        case Mesh():
            return shape.solid(2**fineness)
        case Extrusion(base, Box(lower, upper)) if dimension(base) == 2:
            return _prism([ring[:-1] for ring in _rings(base, fineness)], lower[0], upper[0])
        case Mapped(own, matrix, shift) if plane:
            return shapely.transform(solid(own, fineness), lambda at: at @ np.transpose(matrix) + shift)
        case Mapped(own, matrix, shift):
            return solid(own, fineness).transform(np.column_stack([matrix, shift]))
    assert isinstance(shape, Implicit)
    if wall := _half_space(shape):
        return _below(wall, shape.box)
    return _contoured(shape, fineness) if plane else _marched(shape, fineness)


def _prism(rings: list[np.ndarray], bottom: float, top: float) -> Any:
    """Manifold's own extrusion would round the rings to eight decimals."""
    from manifold3d import Manifold, triangulate

    if not rings:
        return Manifold()
    corners, lid = np.concatenate(rings), np.asarray(triangulate(rings), int)
    count, starts = len(corners), np.cumsum([0, *map(len, rings)])
    here, following = np.arange(count), np.arange(1, count + 1)
    following[starts[1:] - 1] = starts[:-1]
    walls = [(here, following, following + count), (here, following + count, here + count)]
    vertices = np.column_stack([np.tile(corners, (2, 1)), np.repeat([bottom, top], count)])
    return Mesh(vertices, np.vstack([lid[:, ::-1], lid + count, *map(np.column_stack, walls)])).solid(1)


def _wall(shape: Implicit) -> tuple[Wall, ...]:
    return outline(shape, Frame(*hull(shape)))


@functools.lru_cache(maxsize=256)
def _half_space(shape: Implicit) -> Surface | None:
    """The plane, with its normal outward, if the formula changes sign across that alone."""
    walls, corners = _wall(shape), corners_of(*hull(shape))
    if len(walls) == 1 and isinstance(wall := walls[0], Surface):
        signs = np.sign(wall.value_and_gradient(corners)[0]) * np.sign(shape.values(corners))
        if abs(signs.sum()) == len(corners):
            return Surface(wall.origin, wall.matrix * signs[0], wall.extent)
    return None


def _below(wall: Surface, box: Box) -> Any:
    """The hull of the box's corners below a plane, and of the points in which its edges cross that."""
    import shapely
    from manifold3d import Manifold

    corners = corners_of(np.array(box.lower), np.array(box.upper))
    values = wall.value_and_gradient(corners)[0]
    low, high = np.nonzero((values[:, None] < 0) & (values > 0) & ((corners[:, None] != corners).sum(axis=2) == 1))
    crossings = corners[low] + (values[low] / (values[low] - values[high]))[:, None] * (corners[high] - corners[low])
    if wall.level is not None:
        crossings[:, wall.axes[0]] = wall.level
    points = np.vstack([corners[values <= 0], crossings])
    return shapely.multipoints(points).convex_hull if len(box.lower) == 2 else Manifold.hull_points(points)


def _onto(shape: Implicit, at: np.ndarray) -> np.ndarray:
    """Points near the zeros of a formula, moved onto them. Those at the sides of its box stay."""
    frame, space = Frame(*hull(shape)), at.shape[1]
    cell = frame.size / GRID[space]
    moved = snapped(Freeform(shape, np.eye(space), np.zeros(space), frame), at)[0]
    near = frame.holds(at, -0.01 * frame.size) & (np.linalg.norm((moved - at) / cell, axis=1) < 1)
    return np.where(near[:, None], moved, at)


def _finite(values: np.ndarray) -> np.ndarray:
    largest = abs(values[np.isfinite(values)]).max(initial=0.0) or 1.0
    return np.clip(values, -largest, largest)


def _contoured(shape: Implicit, fineness: int) -> Any:
    import shapely
    from contourpy import contour_generator

    x, y = np.meshgrid(*np.linspace(*hull(shape), GRID[2] + 1).T)
    values = _finite(shape.values(np.stack([x, y], axis=-1)))
    found = []
    for points, starts in zip(*contour_generator(x, y, values).filled(-np.inf, 0.0), strict=True):
        rings = [_onto(shape, ring) for ring in np.split(points, starts[1:-1])]
        for _ in range(fineness):
            rings = [np.insert(r, np.arange(1, len(r)), _onto(shape, (r[1:] + r[:-1]) / 2), axis=0) for r in rings]
        found.append(shapely.make_valid(shapely.Polygon(rings[0], rings[1:]), method="structure", keep_collapsed=False))
    return shapely.union_all(found)


def _marched(shape: Implicit, fineness: int) -> Any:
    """Manifold asks for one value at a time, so a first pass only gathers the points. They are in the unit cube."""
    from manifold3d import Manifold

    if fineness:
        return solid(shape, fineness - 1).refine(2).warp_batch(lambda at: _onto(shape, np.array(at)))
    (lower, upper), cube = hull(shape), ([0.0] * 3 + [1.0] * 3, 1 / GRID[3])
    asked: dict[tuple[float, ...], float] = {}
    Manifold.level_set(lambda *point: asked.setdefault(point, -1.0), *cube).is_empty()
    values = -_finite(shape.values(lower + (upper - lower) * np.array(list(asked))))
    asked = dict(zip(asked, values.tolist(), strict=True))
    found = Manifold.level_set(lambda *point: asked[point], *cube)
    return found.warp_batch(lambda at: _onto(shape, lower + (upper - lower) * at))
