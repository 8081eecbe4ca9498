"""Closed shells to one solid: a shell within another is a cavity, and those that touch or overlap are united."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pinnc.geometry.mesh import Mesh
from pinnc.geometry.simplices import BoxIndex, area_vectors, bounds, unit
from pinnc.shapefiles.contents import SHARE, Refusal, check_count, near
from pinnc.shapefiles.facets import distinct, groups, taken, turned
from pinnc.shapefiles.shells import MEND, Shells

MAX_SHELLS = 20_000
CLEAR = 1e-6  # of the size: a shell that is nearer to another touches it


def enclosed(shells: Shells, bodies: np.ndarray | None = None, *, of_cells: bool = False) -> Mesh:
    """`bodies` has a label for each facet: a shell is a cavity only in its own body.

    Shells `of_cells` are turned as they should be, and may touch but not overlap.
    """
    mesh, labels = shells
    check_count(labels.max() + 1, MAX_SHELLS, "separate shells", "unite them, or export fewer")
    corners, parts = mesh.vertices[mesh.facets], list(groups(labels).values())
    origins, areas = corners[[rows[0] for rows in parts], 0], area_vectors(corners)
    volumes = np.bincount(labels, np.vecdot(corners[:, 0] - origins[labels], areas)) / 3
    full = abs(volumes) > 1e-12 * mesh.size * np.bincount(labels, np.linalg.norm(areas, axis=1))
    if not full.any():
        raise Refusal("encloses no volume", "export a solid; a plane shape must lie in z = 0")
    mesh = turned(mesh, volumes[labels] < 0)
    parts, volumes = [rows for rows, kept in zip(parts, full, strict=True) if kept], volumes[full]
    if len(parts) == 1:
        return mesh if full.all() else taken(mesh, parts[0])
    lower, upper = bounds(corners)
    lower, upper = np.array([lower[rows].min(0) for rows in parts]), np.array([upper[rows].max(0) for rows in parts])
    margin = CLEAR * mesh.size
    outer, inner = BoxIndex(lower, upper).pairs(lower - margin, upper + margin)
    if (outer == inner).all():
        return taken(mesh, np.sort(np.concatenate(parts)))
    owners = np.array([0 if bodies is None else bodies[rows[0]] for rows in parts])
    fits = ((lower[inner] >= lower[outer] - margin) & (upper[inner] <= upper[outer] + margin)).all(axis=1)
    fits &= (abs(volumes[inner]) < abs(volumes[outer]) * (1 - 1e-9)) & (owners[inner] == owners[outer])
    solids = [_manifold(mesh, rows) for rows in parts]
    parents = _parents(mesh, parts, solids, volumes, outer[fits], inner[fits])
    twins = distinct(np.column_stack([lower, upper, parents]))[1]
    filled = (np.bincount(twins, volumes > 0) * np.bincount(twins, volumes < 0))[twins] > 0  # a cavity with its filling
    cavities = _cavities(parents, np.argsort(-abs(volumes)), (filled | of_cells) & (volumes * volumes[parents] > 0))
    rows, labels = np.concatenate(parts), np.repeat(np.arange(len(parts)), list(map(len, parts)))
    apart, area = turned(taken(mesh, rows), cavities[labels]), np.linalg.norm(areas[rows], axis=1).sum()
    pushes = _across_cracks(apart, labels, BoxIndex(lower - margin, upper + margin))
    for shell, own in groups(labels).items():
        if pushes[own].any():
            solids[shell] = _manifold(mesh, parts[shell], pushes[own])
    united = _united(solids, parents, cavities)
    if of_cells and abs(united.volume() - volumes.sum()) > 2 * margin * area:
        raise Refusal("has volumes that overlap, or that touch without sharing nodes", SHARE)
    if united.surface_area() >= (1 - 1e-10) * sum(one.surface_area() for one in solids):
        return apart
    if mesh.curves is not None:
        raise Refusal("has curved bodies that touch without sharing nodes", SHARE)
    found = united.to_mesh64()
    named = taken(mesh, np.asarray(found.face_id, int))
    return replace(named, vertices=np.array(found.vert_properties) + 0.0, facets=np.array(found.tri_verts, int))


def _manifold(mesh: Mesh, rows: np.ndarray, pushes: np.ndarray | None = None) -> Any:
    """The corners of each facet are moved a little the way that it `pushes`."""
    from manifold3d import Manifold, ManifoldError, Mesh64

    used, facets = np.unique(mesh.facets[rows], return_inverse=True)
    facets, moves = facets.reshape(-1, 3), np.zeros((len(used), 3))
    if pushes is not None:
        np.add.at(moves, facets, pushes[:, None])
    vertices = mesh.vertices[used] + CLEAR * mesh.size * unit(moves)
    try:
        return Manifold(Mesh64(vertices, facets.astype(np.uint64), face_id=rows.astype(np.uint64)))
    except ManifoldError:
        raise Refusal(f"has a surface that is not that of a solid, {near(vertices[0])}", MEND) from None


def _parents(
    mesh: Mesh,
    parts: Sequence[np.ndarray],
    solids: Sequence[Any],
    volumes: np.ndarray,
    outer: np.ndarray,
    inner: np.ndarray,
) -> np.ndarray:
    """The smallest shell around each, or -1. One that is turned as its host is must keep clear of it."""
    parents = np.full(len(parts), -1)
    for host, pairs in sorted(groups(outer).items(), key=lambda item: -abs(volumes[item[0]])):
        guests = inner[pairs]
        owner = np.repeat(guests, [len(parts[guest]) for guest in guests])
        corners = mesh.vertices[mesh.facets[np.concatenate([parts[guest] for guest in guests])]]
        steps = (CLEAR * mesh.size * np.sign(volumes[owner] * volumes[host]))[:, None] * unit(area_vectors(corners))
        probes = 0.97 * corners + 0.03 * corners.mean(axis=1, keepdims=True) + steps[:, None]
        outside = np.array(solids[host].winding_number(probes.reshape(-1, 3))).reshape(-1, 3).min(axis=1) <= 0
        parents[np.setdiff1d(guests, owner[outside])] = host
    return parents


def _cavities(parents: np.ndarray, order: np.ndarray, fillings: np.ndarray) -> np.ndarray:
    """`order` has each shell after its parent. What lies in a cavity is solid again."""
    found = np.zeros(len(parents), bool)
    for shell in order.tolist():
        found[shell] = parents[shell] >= 0 and not found[parents[shell]] and not fillings[shell]
    return found


def _across_cracks(mesh: Mesh, labels: np.ndarray, boxes: BoxIndex) -> np.ndarray:
    """Rounding leaves a crack between slanted faces that touch. The normals of their facets, and 0 for the others."""
    corners, gap = mesh.vertices[mesh.facets], CLEAR * mesh.size
    (lower, upper), kinds = bounds(corners), distinct(np.sort(mesh.facets, axis=1))[1]
    rows = np.flatnonzero((lower < upper).all(axis=1) & (np.bincount(kinds)[kinds] == 1))
    given, shells = boxes.pairs(lower[rows], upper[rows])
    rows = np.unique(rows[given[shells != labels[rows[given]]]])
    normals = unit(area_vectors(corners))
    first, second = rows[np.array(BoxIndex(lower[rows], upper[rows]).pairs(lower[rows] - gap, upper[rows] + gap))]
    facing = (labels[first] != labels[second]) & (np.vecdot(normals[first], normals[second]) < -1 + 1e-6)
    first, second = first[facing], second[facing]
    heights = np.vecdot(corners[first] - corners[second, :1], normals[second, None])
    touching = np.r_[first, second][np.tile(abs(heights).max(axis=1) < gap, 2)]
    return normals * (np.bincount(touching, minlength=len(normals)) > 0)[:, None]


def _united(solids: Sequence[Any], parents: np.ndarray, cavities: np.ndarray) -> Any:
    from manifold3d import Manifold, OpType

    bodies = {shell: [solids[shell]] for shell in np.flatnonzero(~cavities).tolist()}
    for shell in np.flatnonzero(cavities).tolist():
        bodies[parents[shell]].append(solids[shell])
    return Manifold.batch_boolean([Manifold.batch_boolean(own, OpType.Subtract) for own in bodies.values()], OpType.Add)
