"""Tetrahedra that fill a solid: Delaunay's, of points on its edges, on its faces and inside it.

Where they miss an edge or a face, more points are put on that, and they are found again.
"""

import logging
from typing import Any

import numpy as np
from scipy.spatial import Delaunay, KDTree

from pinnc.geometry import Mesh
from pinnc.geometry.simplices import area_vectors, measures
from pinnc.geometry.transforms import corners_of
from pinnc.results.shells import SHARP, Shell, covered, runs, slopes

ROUNDS, WORK = 20, 300_000  # at most; and the points of all rounds, after which no other is begun
CLEAR = 0.55  # of the spacing: the least distance of a point of a face from the edges, and of an inner one from both
FINEST = 0.03  # of the spacing: no point is added nearer than that to another
ASTRAY = 0.01  # of the spacing: by which the outside of the tetrahedra may miss the facets
CLOSE, ROUGH = 5e-5, 3e-3  # shares of the volume and the area: that may be missed, and that is worth a warning
UNEVEN = 0.01  # of the spacing, since the four corners of a rectangle would make a cell with no volume
MOST_FACETS, COARSER = 60_000, 1e-4  # of the size: by which more facets than these may be moved, to merge them
# The faces of a tetrahedron, turned outward.
FACES = np.array([(0, 2, 1), (0, 1, 3), (1, 2, 3), (0, 3, 2)])


def tetrahedra(solid: Any, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """Points, and cells of positive volume that meet face to face."""
    lower, upper = np.reshape(solid.bounding_box(), (2, 3))
    if solid.num_tri() > MOST_FACETS:
        solid = solid.as_original().simplify(COARSER * float(np.linalg.norm(upper - lower)))
    shell, rng = Shell.of(solid), np.random.default_rng(0)
    points, sharp = _on_edges(shell, spacing, rng)
    for found in (_on_faces(shell, lower, spacing, rng), _within(solid, lower, upper, spacing, rng)):
        clear = np.isinf(KDTree(points).query(found, distance_upper_bound=CLEAR * spacing)[0])
        points = np.vstack([points, found[clear]])
    walls, work = Mesh(shell.vertices, shell.facets), 0
    for turn in range(ROUNDS):
        cells = _delaunay(solid, points, rng)
        pairs = np.sort(cells[:, np.transpose(np.triu_indices(4, 1))], axis=2) @ (len(points), 1)
        missed = ~np.isin(np.sort(sharp, axis=1) @ (len(points), 1), pairs)
        missed &= np.linalg.norm(points[sharp[:, 0]] - points[sharp[:, 1]], axis=1) > 2 * FINEST * spacing
        faces = outside_of(cells)
        fault = _fault(shell, points[faces])
        feet = _feet(walls, points, faces, spacing) if fault > CLOSE else np.empty((0, 3))
        if turn == ROUNDS - 1 or (work := work + len(points)) > WORK or not (missed.any() or len(feet)):
            break
        middles = len(points) + np.arange(missed.sum())
        points = np.vstack([points, points[sharp[missed]].mean(axis=1), feet])
        sharp = np.vstack([sharp[~missed], *(np.column_stack([ends, middles]) for ends in sharp[missed].T)])
    if fault > ROUGH:
        message = (
            "warning: the cells miss a body's volume or area by %.1f%%; a larger `--grid` follows thin walls better"
        )
        logging.getLogger("pinnc").warning(message, 100 * fault)
    return points, cells


def _fault(shell: Shell, faces: np.ndarray) -> float:
    """The larger of the shares by which some faces miss the area and the volume of the facets."""
    sizes = [
        (measures(one).sum(), np.vecdot(area_vectors(one), one[:, 0] - shell.vertices[0]).sum())
        for one in (faces, shell.corners)
    ]
    return float(abs(np.divide(sizes[0], sizes[1]) - 1).max())


def _feet(walls: Mesh, points: np.ndarray, faces: np.ndarray, spacing: float) -> np.ndarray:
    """For faces that stray from the walls, the nearest places on these, but for any that would crowd other points."""
    centres = points[faces].mean(axis=1)
    centres = centres[np.isinf(walls.nearest(centres, ASTRAY * spacing).distance)]
    distance, normal = walls.nearest(centres, spacing)
    feet = (centres - np.nan_to_num(distance, posinf=0.0)[:, None] * normal)[np.isfinite(distance)]
    feet = feet[abs(walls.nearest(feet).distance) < walls.reach]  # or else the nearest place is on an edge
    feet = feet[KDTree(points).query(feet)[0] > FINEST * spacing]
    return np.delete(feet, KDTree(feet).query_pairs(FINEST * spacing, output_type="ndarray")[:, 1], axis=0)


def outside_of(cells: np.ndarray) -> np.ndarray:
    """The faces that belong to one tetrahedron only, turned outward."""
    faces = cells[:, FACES].reshape(-1, 3)
    names = np.sort(faces, axis=1)
    order = np.lexsort((names[:, 2], names[:, 0] * (cells.max(initial=0) + 1) + names[:, 1]))
    same = (names[order[1:]] == names[order[:-1]]).all(axis=1)
    return faces[order[~(np.r_[False, same] | np.r_[same, False])[: len(order)]]]


def _on_edges(shell: Shell, spacing: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The vertices, with points between them wherever the surface bends; and the neighbours along sharp edges."""
    bent = shell.bends < 1 - 1e-10
    ends, count = shell.edges[0][bent], len(shell.vertices)
    start, along = shell.vertices[ends[:, 0]], np.diff(shell.vertices[ends], axis=1)[:, 0]
    parts = np.ceil(np.linalg.norm(along, axis=1) / spacing).astype(int).clip(1)
    edge, step = runs(parts)
    inner = step > 0
    shares = (step + UNEVEN * rng.uniform(-1, 1, len(step))) / parts[edge]
    first = np.where(inner, count + np.cumsum(inner) - 1, ends[edge, 0])
    second = np.where(step == parts[edge] - 1, ends[edge, 1], np.roll(first, -1))
    points = np.vstack([shell.vertices, (start[edge] + shares[:, None] * along[edge])[inner]])
    return points, np.column_stack([first, second])[shell.bends[bent][edge] < SHARP]


def _on_faces(shell: Shell, origin: np.ndarray, spacing: float, rng: np.random.Generator) -> np.ndarray:
    """Where lines along the axes meet the facets. Opposite sides of a thin wall thus have their points opposite."""
    found, facing = [np.empty((0, 3))], abs(shell.normals).argmax(axis=1)
    for axis in range(3):
        order = np.roll(range(3), -axis - 1)
        skew = np.array([[1, 0, 0], [0.5, 0.866, 0], [0, 0, 1]]) * spacing  # a lattice of triangles
        triangles = (shell.corners[facing == axis] - origin)[..., order] @ np.linalg.inv(skew)
        rates = slopes(triangles)
        for own, i, j in covered(triangles):
            nodes = np.column_stack([i, j]) + UNEVEN * rng.uniform(-1, 1, (len(i), 2))
            heights = triangles[own, 0, 2] + np.vecdot(rates[own], nodes - triangles[own, 0, :2])
            found.append(
                origin + (np.column_stack([nodes, heights]) @ skew)[np.isfinite(heights)][:, np.argsort(order)]
            )
    at = np.vstack(found)
    close = KDTree(at).query_pairs(CLEAR * spacing, output_type="ndarray")
    normals = Mesh(shell.vertices, shell.facets).nearest(at[close.ravel()]).normal.reshape(-1, 2, 3)
    return np.delete(at, close[np.vecdot(normals[:, 0], normals[:, 1]) > 0, 1], axis=0)


def _within(solid: Any, lower: np.ndarray, upper: np.ndarray, spacing: float, rng: np.random.Generator) -> np.ndarray:
    """The corners and centres of cubes, which give the best cells."""
    side = 1.4 * spacing
    ticks = (np.arange(low, high, side) for low, high in zip(lower, upper, strict=True))
    corners = np.stack(np.meshgrid(*ticks), axis=-1).reshape(-1, 3)
    at = np.vstack([corners, corners + side / 2]) + spacing * rng.uniform(0.2, 0.25, (2 * len(corners), 3))
    return at[np.array(solid.winding_number(at)) > 0]


def _delaunay(solid: Any, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The cells inside. Far corners and a shake keep Qhull from many points in one plane, or on one sphere."""
    middle, size = points.mean(axis=0), np.ptp(points, axis=0).max()
    shaken = (points - middle) / size + 1e-7 * rng.uniform(-1, 1, points.shape)
    cells = Delaunay(np.vstack([shaken, corners_of(np.full(3, -4.0), np.full(3, 4.0))])).simplices.astype(int)
    cells = cells[(cells < len(points)).all(axis=1)]
    sides = (points[cells[:, 1:]] - points[cells[:, :1]]) / size
    volumes = np.vecdot(np.cross(sides[:, 0], sides[:, 1]), sides[:, 2])
    cells[volumes < 0] = cells[volumes < 0][:, [1, 0, 2, 3]]
    cells = cells[abs(volumes) > 1e-11 * abs(sides).max(axis=(1, 2)) ** 2]
    return cells[np.array(solid.winding_number(points[cells].mean(axis=1))) > 0]
