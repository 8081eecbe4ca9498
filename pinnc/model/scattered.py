"""Tables of scattered points: linear on their Delaunay triangulation, and continued a little beyond their hull.

Samples seldom reach the corners of a domain, and the nodes of a mesh cut across its curves. So a layer of simplices
joins the hull to a copy of twice the size, whose values continue the slopes at the hull's vertices.
"""

import functools
import hashlib
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from pinnc.model.opaque import Grid

MOST_POINTS = {2: 200_000, 3: 50_000, 4: 5_000}  # by the number of coordinates: each takes a few seconds
# How far outside its hull, and its bounding box, a table may be read: in mean spacings, and at most in parts of the
# box. Uniform random points miss a corner of a square by three spacings about once in a thousand times.
HULL_REACH, BOX_REACH = (3, 0.25), (1, 0.1)
FLAT = 1e-11  # of a simplex: its volume, over the product of its edges from one vertex
SLACK = 1e-10  # of a barycentric coordinate
MOST_STEPS = 2000  # of a walk, which goes round in no circle unless by rounding


class Triangulation(NamedTuple):
    """`neighbours[s, i]` lies across from vertex `i`, or is -1. A walk starts at the seed of its cell in the `box`."""

    points: np.ndarray
    simplices: np.ndarray
    neighbours: np.ndarray
    box: np.ndarray
    seeds: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Scatter(Grid):
    """`values` stand at the first points of the `mesh`, and `continued` at the others. `knots` has only the ends.

    `beyond` is each of the others' distance from the hull, in units of how far from it the table may be read.
    """

    mesh: Triangulation = field(kw_only=True)
    continued: np.ndarray = field(kw_only=True)
    beyond: np.ndarray = field(kw_only=True)

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.mesh.points.tobytes() + self.everywhere.tobytes()).hexdigest()[:16]

    @property
    def everywhere(self) -> np.ndarray:
        return np.concatenate([self.values, self.continued])

    @property
    def excess(self) -> "Scatter":
        """A table that is 0 in the hull, and passes 1 where this one may no longer be read."""
        return replace(self, column="excess", values=np.zeros_like(self.values), continued=self.beyond, slopes=())

    def spacings(self, index: int) -> list[float]:
        """How far the nearest other point is from one, in the unit of each axis."""
        size = self.mesh.box[1] - self.mesh.box[0]
        distances = np.linalg.norm((self.mesh.points - self.mesh.points[index]) / size, axis=1)
        return (size * distances[distances > 0].min()).tolist()

    def at(self, *where: Any) -> np.ndarray:
        """Its values, or its slopes, at coordinates that broadcast together."""
        mesh, places = self.mesh, np.stack(np.broadcast_arrays(*where), axis=-1)
        flat = places.reshape(-1, len(where))
        cells = np.nan_to_num((flat - mesh.box[0]) / (mesh.box[1] - mesh.box[0])).clip(0, 1) * (len(mesh.seeds) - 1)
        found, walking = mesh.seeds[tuple(np.rint(cells).astype(int).T)], np.arange(len(flat))
        for _ in range(MOST_STEPS):
            across = mesh.neighbours[found[walking]]
            shares = np.where(across < 0, 0, _shares(mesh.points[mesh.simplices[found[walking]]], flat[walking]))
            onward = shares.min(axis=1) < -SLACK
            if not len(walking := walking[onward]):
                break
            found[walking] = across[onward, shares[onward].argmin(axis=1)]
        corners, values = mesh.points[mesh.simplices[found]], self.everywhere[mesh.simplices[found]]
        if not self.slopes:
            return (_shares(corners, flat) * values).sum(axis=1).reshape(places.shape[:-1])
        gradients = np.linalg.solve(corners[:, 1:] - corners[:, :1], (values[:, 1:] - values[:, :1])[..., None])
        return gradients[:, self.slopes[0], 0].reshape(places.shape[:-1]) * (len(self.slopes) == 1)


def _shares(corners: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Barycentric coordinates."""
    edges = np.swapaxes(corners[:, 1:] - corners[:, :1], 1, 2)
    others = np.linalg.solve(edges, (places - corners[:, 0])[..., None])[..., 0]
    return np.column_stack([1 - others.sum(axis=1), others])


def scatter(points: np.ndarray, values: np.ndarray, spatial: np.ndarray, **names: Any) -> Scatter | None:
    """None if the points, which are distinct, lie in a plane. Only the `spatial` axes share a unit."""
    from scipy.spatial import Delaunay, KDTree, QhullError  # slow to import

    (count, axes), lower, size = points.shape, points.min(axis=0), np.ptp(points, axis=0)
    scaled = (points - lower) / np.where(spatial, size[spatial].max(initial=0), size)
    try:
        delaunay = Delaunay(scaled)
    except QhullError:
        return None
    solid = _is_solid(scaled[delaunay.simplices])
    if not solid.any():
        return None
    faces = np.sort(delaunay.convex_hull, axis=1)
    rim, copies = np.unique(faces, return_inverse=True)
    outward, unit = points[rim] - points.mean(axis=0), (points - lower) / size
    near = KDTree(unit).query(unit[rim], min(count, 4 * 2**axes))[1]
    slopes = np.linalg.pinv(unit[near] - unit[rim, None], 1e-6) @ (values[near] - values[rim, None])[..., None]
    # Prisms that are cut in the order of their vertices' numbers fit together.
    layer = np.vstack([np.hstack([faces[:, : i + 1], count + copies[:, i:]]) for i in range(axes)])
    nodes = np.vstack([points, points[rim] + outward])
    simplices = np.vstack([delaunay.simplices[solid], layer[_is_solid(((nodes - lower) / size)[layer])]])
    unit = (nodes - lower) / size
    ticks = [np.linspace(0, 1, int(count ** (1 / axes)) + 1)] * axes
    middles = KDTree(unit[simplices].mean(axis=1))
    seeds = middles.query(np.stack(np.meshgrid(*ticks, indexing="ij"), axis=-1))[1]
    mesh = Triangulation(nodes, simplices, _neighbours(unit, simplices, count), np.array([lower, lower + size]), seeds)
    hull_reach, box_reach = (min(spacings / count ** (1 / axes), most) for spacings, most in (HULL_REACH, BOX_REACH))
    return Scatter(
        knots=tuple(np.column_stack([lower - box_reach * size, lower + (1 + box_reach) * size])),
        values=values,
        mesh=mesh,
        continued=values[rim] + (slopes[..., 0] * outward / size).sum(axis=1),
        beyond=np.linalg.norm(outward / size, axis=1) / hull_reach,
        **names,
    )


def _is_solid(corners: np.ndarray) -> np.ndarray:
    edges = corners[:, 1:] - corners[:, :1]
    return abs(np.linalg.det(edges)) > FLAT * np.linalg.norm(edges, axis=2).prod(axis=1)


def _neighbours(points: np.ndarray, simplices: np.ndarray, given: int) -> np.ndarray:
    """Where a flat simplex was left out, faces do not match; each then leads to what lies behind its middle."""
    from scipy.spatial import KDTree

    corners = simplices.shape[1]
    faces = np.sort(np.stack([np.delete(simplices, i, axis=1) for i in range(corners)], axis=1)).reshape(
        -1, corners - 1
    )
    order = np.lexsort(faces.T)
    twins = np.flatnonzero((faces[order[1:]] == faces[order[:-1]]).all(axis=1))
    across = np.full(len(faces), -1)
    across[order[twins]], across[order[twins + 1]] = order[twins + 1] // corners, order[twins] // corners
    if len(loose := np.flatnonzero((across < 0) & (faces[:, 0] < given))):
        middles = points[faces[loose]].mean(axis=1)
        behind = middles + 1e-6 * (middles - points[simplices.ravel()[loose]])
        rivals = loose[KDTree(middles).query(middles, range(1, min(len(loose), 16) + 1))[1]] // corners
        depths = np.column_stack([_shares(points[simplices[rival]], behind).min(axis=1) for rival in rivals.T])
        depths[rivals == loose[:, None] // corners] = -np.inf
        across[loose] = rivals[np.arange(len(loose)), depths.argmax(axis=1)]
    return across.reshape(simplices.shape)
