"""The outline of cells in the plane."""

from dataclasses import replace

import numpy as np

from pinnc.geometry.mesh import Mesh
from pinnc.geometry.simplices import BoxIndex, area_vectors, bounds, unit
from pinnc.shapefiles.contents import SHARE, Refusal, near
from pinnc.shapefiles.facets import compact, taken, uncancelled


def outline(mesh: Mesh, tolerance: float) -> Mesh:
    """Of segments with their cells on the left. Where cells meet without sharing nodes, the seam is taken away."""
    mesh = taken(mesh, uncancelled(mesh.facets))
    if len(mesh.facets) and mesh.curves is None:
        mesh = _split_at_vertices(mesh, tolerance)
        mesh = taken(mesh, uncancelled(mesh.facets))
    if not len(mesh.facets):
        raise Refusal("encloses no area", "export it again")
    _check_simple(compact(mesh), tolerance)
    return mesh


def _hanging(mesh: Mesh, tolerance: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The segments that have a vertex on them, those vertices, and how far along they are."""
    ends, used = mesh.vertices[mesh.facets], np.unique(mesh.facets)
    own, rows = BoxIndex(*bounds(ends)).pairs(mesh.vertices[used] - tolerance, mesh.vertices[used] + tolerance)
    edges, offsets = ends[rows, 1] - ends[rows, 0], mesh.vertices[used[own]] - ends[rows, 0]
    shares = np.vecdot(edges, offsets) / (np.vecdot(edges, edges) + 1e-300)
    on = (np.linalg.norm(offsets - shares[:, None] * edges, axis=1) <= tolerance) & (abs(shares - 0.5) < 0.5 - 1e-12)
    return rows[on], used[own[on]], shares[on]


def _split_at_vertices(mesh: Mesh, tolerance: float) -> Mesh:
    rows, vertices, shares = _hanging(mesh, tolerance)
    count = len(mesh.facets)
    rows, tails = np.r_[np.arange(count), rows], np.r_[mesh.facets[:, 0], vertices]
    order = np.lexsort((np.r_[np.zeros(count), shares], rows))
    rows, tails = rows[order], tails[order]
    heads = np.where(np.diff(rows, append=count) > 0, mesh.facets[rows, 1], np.roll(tails, -1))
    return replace(taken(mesh, rows), facets=np.column_stack([tails, heads]))


def _check_simple(mesh: Mesh, tolerance: float) -> None:
    """Just to the right of each segment there must be nothing."""
    import shapely  # slow to import

    vertices, facets = mesh.divided(mesh.order)
    ends = vertices[facets]
    lines = shapely.linestrings(ends)
    tree = shapely.STRtree(lines)
    wrong = np.r_[tree.query(lines, "crosses")[0], _hanging(Mesh(vertices, facets), tolerance)[0]]
    if not len(wrong):
        shape, normals = shapely.build_area(shapely.multilinestrings(lines)), area_vectors(ends)
        shapely.prepare(shape)
        steps = unit(normals) * np.minimum(1e-3 * np.linalg.norm(normals, axis=1, keepdims=True), tolerance)
        left, right = (shapely.contains_xy(shape, *(ends.mean(axis=1) + side * steps).T) for side in (-1, 1))
        wrong = np.flatnonzero(right | ~left)
    if len(wrong):
        place = near(ends[wrong[0]].mean(axis=0))
        raise Refusal(f"has cells that overlap, or that touch without sharing nodes, {place}", SHARE)
