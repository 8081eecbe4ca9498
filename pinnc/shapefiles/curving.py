"""From Netgen's facets of a high order to the curves of a `Mesh`, with plane faces exactly plane, and their error."""

import functools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pinnc.geometry.cubes import gauss, product
from pinnc.geometry.mesh import Mesh, lattice
from pinnc.geometry.simplices import area_vectors, from_cube, measures, sides_of, unit
from pinnc.shapefiles.decimals import DOUBLE, tidied
from pinnc.shapefiles.facets import distinct, groups

REFERENCE = 10  # the order that stands for the true surface: on a cylinder it is within 1e-11 of the radius
ORDERS = 6, 8
GOOD = 1e-5  # an error for which no higher order is tried
PLANE = 1e-8  # of the size: a face that bends less is plane
BATCH = 8192  # facets


class Faces(NamedTuple):
    """What `mesher.py` saves. Pieces are the solids after gluing, or the faces if they lie in the `plane` z = 0."""

    points: np.ndarray
    facets: np.ndarray
    curves: np.ndarray  # at the lattice of the order REFERENCE
    faces: np.ndarray  # of each facet
    face_names: np.ndarray
    areas: np.ndarray  # of each face, by OpenCASCADE
    caps: np.ndarray  # whether each face stands for one of the `tips` of cones
    tips: np.ndarray
    sides: np.ndarray  # the pieces behind each face and before it, or -1
    segments: np.ndarray  # of the edges between faces
    edges: np.ndarray  # of each segment
    edge_names: np.ndarray
    body_names: np.ndarray  # a name is listed once for each of its pieces
    body_pieces: np.ndarray
    solids: np.ndarray
    plane: np.ndarray


def _interpolation(places: np.ndarray, order: int) -> np.ndarray:
    """From the nodes of a lattice to other places, by Bernstein's polynomials, which lose few digits."""
    nodes = lattice(places.shape[1] - 1, order)
    powers = np.rint(nodes * order).astype(int)
    factors = [math.factorial(order) / math.prod(map(math.factorial, own)) for own in powers.tolist()]
    at_places, at_nodes = (factors * (at[:, None] ** powers).prod(axis=2) for at in (places, nodes))
    return at_places @ np.linalg.inv(at_nodes)


def _at(curves: np.ndarray, order: int, places: np.ndarray) -> np.ndarray:
    return curves[:, :1] + _interpolation(places, order) @ (curves - curves[:, :1])


@functools.cache
def _rule(rank: int) -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = product([gauss(7)] * rank)
    return from_cube(nodes), weights


def _area_vectors(curves: np.ndarray, order: int, rank: int) -> np.ndarray:
    """At the places of the `_rule`. A complex step gives the tangents."""
    steps = np.eye(rank + 1)[1:] - np.eye(rank + 1)[0]
    slopes = (_interpolation(_rule(rank)[0] + 1e-30j * step, order).imag * 1e30 for step in steps)
    first, *second = (slope @ (curves - curves[:, :1]) for slope in slopes)
    return np.cross(first, *second) / 2 if second else first[..., ::-1] * (1, -1)


def follows_faces(found: Faces) -> np.ndarray:
    """Whether the facets of each face have its area, and none is folded by a curved edge that bulges across it."""
    areas, folded = np.zeros((2, len(found.areas)))
    for rows in _batches(len(found.faces)):
        vectors, flat = _area_vectors(found.curves[rows], REFERENCE, 2), area_vectors(found.points[found.facets[rows]])
        np.add.at(areas, found.faces[rows], np.linalg.norm(vectors, axis=2) @ _rule(2)[1])
        np.add.at(folded, found.faces[rows], (np.vecdot(vectors, flat[:, None]) < 0).any(axis=1))
    return found.caps | ((abs(areas - found.areas) <= 0.02 * found.areas) & (folded == 0))


def _batches(count: int) -> list[slice]:
    return [slice(start, start + BATCH) for start in range(0, count, BATCH)]


def edges_of(curves: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The points at these shares of each edge, in the order of `sides_of`."""
    along = np.column_stack([1 - shares, shares, 0 * shares])
    return np.concatenate([_at(curves, REFERENCE, np.roll(along, first, axis=1)) for first in range(3)])


def pointed(found: Faces) -> Faces:
    """Each cap gives way to a fan of facets from its rim to the tip of its cone."""
    if not (capping := found.caps[found.faces]).any():
        return found
    edges, parents = sides_of(found.facets)
    kinds = distinct(np.sort(edges, axis=1))[1]
    rim = np.flatnonzero(np.isin(kinds, kinds[capping[parents]]) & ~capping[parents])
    tips = np.linalg.norm(found.points[edges[rim, :1]] - found.tips, axis=2).argmin(axis=1)
    nodes, at = lattice(2, REFERENCE), found.tips[tips, None]
    reach = 1 - nodes[:, 2]
    arcs = edges_of(found.curves[parents[rim]], nodes[:, 0] / np.maximum(reach, 1e-9))
    arcs = arcs[rim // len(found.facets) * len(rim) + np.arange(len(rim))]
    return found._replace(
        points=np.vstack([found.points, found.tips]),
        facets=np.vstack([found.facets[~capping], np.column_stack([edges[rim, ::-1], len(found.points) + tips])]),
        curves=np.vstack([found.curves[~capping], at + reach[:, None] * (arcs - at)]),
        faces=np.r_[found.faces[~capping], found.faces[parents[rim]]],
    )


def curved(points: np.ndarray, facets: np.ndarray, reference: np.ndarray, faces: np.ndarray) -> Mesh:
    """`reference` has the curves of the order REFERENCE, and `faces` the face, or in the plane the edge, of each."""
    for order in ORDERS:
        mesh = _planed(Mesh(points, facets, _at(reference, REFERENCE, lattice(facets.shape[1] - 1, order))), faces)
        if (error := _error(mesh, reference, faces)) <= GOOD:
            break
    return replace(mesh, error=error)


def _planed(mesh: Mesh, faces: np.ndarray) -> Mesh:
    """Neighbours get the same nodes, and those of a plane face are moved into it: last those square to an axis."""
    assert mesh.curves is not None
    steps = np.rint(lattice(mesh.space - 1, mesh.order) * mesh.order).astype(int)
    names = np.sort(np.where(steps > 0, mesh.facets[:, None] * (mesh.order + 1) + steps, 0), axis=2)
    first, index = distinct(names.reshape(-1, mesh.space))
    nodes, index = mesh.curves.reshape(-1, mesh.space)[first], index.reshape(len(faces), -1)
    corners, largest = index[:, steps.argmax(axis=0)], abs(nodes).max()
    nodes[corners] = mesh.vertices[mesh.facets]
    nodes, slanted, square = tidied(nodes, DOUBLE * largest), [], []
    for rows in groups(faces).values():
        at = nodes[own := np.unique(index[rows])]
        normal = np.linalg.svd(at - at.mean(axis=0), full_matrices=False)[2][-1]
        axis, tolerance = abs(normal).argmax(), min(PLANE * mesh.size, 1e-5 * np.ptp(at, axis=0).max())
        if np.ptp(at[:, axis]) <= tolerance:
            square.append((own, axis, tidied(np.median(at[:, axis]), 1e-11 * largest)))
        elif np.ptp(at @ normal) <= tolerance:
            slanted.append((own, normal, np.median(at @ normal)))
    for _ in range(8):  # a node may lie in several
        for own, normal, level in slanted:
            nodes[own] -= np.outer(nodes[own] @ normal - level, normal)
        for own, axis, level in square:
            nodes[own, axis] = level
    vertices = mesh.vertices.copy()
    vertices[mesh.facets] = nodes[corners]
    return Mesh(vertices, mesh.facets, nodes[index])


def _error(mesh: Mesh, reference: np.ndarray, faces: np.ndarray) -> float:
    """The largest distance, as a share of the size, or the mean angle between the normals on the worst face."""
    assert mesh.curves is not None
    rank, distance, angles = mesh.space - 1, 0.0, []
    places, weights = _rule(rank)
    for rows in _batches(len(faces)):
        own, true = mesh.curves[rows], reference[rows]
        normals = unit(_area_vectors(true, REFERENCE, rank))
        offsets = _at(own, mesh.order, places) - _at(true, REFERENCE, places)
        distance = max(distance, abs(np.vecdot(offsets, normals)).max() / mesh.size)
        angles.append(np.linalg.norm(unit(_area_vectors(own, mesh.order, rank)) - normals, axis=2) @ weights)
    areas = measures(mesh.vertices[mesh.facets])
    means = np.bincount(faces, np.concatenate(angles) * areas) / np.maximum(np.bincount(faces, areas), 1e-300)
    return float(max(distance, means.max()))
