"""A shape given by its boundary: segments in the plane, or triangles in space, which may be curved."""

import atexit
import functools
import hashlib
import itertools
import math
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from pinnc.geometry.simplices import BoxIndex, area_vectors, batched, bounds, closest, unit

FLAT = 1e-11  # of the size: a facet that bends less is flat
REACH = 1e-7  # of the size, at least: within it of the boundary, the nearest facet tells the side
ALIGNED = 0.8  # the cosine between the normals of a flat facet and of the wall that it stands for, at least
SEARCHED = 2  # parts into which each edge of a curved facet is cut, to find the nearest one

# A mesh may outlive the interpreter's last collection, and Manifold then prints a warning about a solid that it holds.
_solids: "weakref.WeakKeyDictionary[Mesh, Any]" = weakref.WeakKeyDictionary()
atexit.register(_solids.clear)


@functools.cache
def lattice(rank: int, order: int) -> np.ndarray:
    """The nodes of a curved facet of this order, in barycentric coordinates: (nodes, rank + 1)."""
    steps = [one for one in itertools.product(range(order + 1), repeat=rank) if sum(one) <= order]
    return np.array([(order - sum(one), *one) for one in steps]) / order


class Nearest(NamedTuple):
    """For each point, the distance from the boundary, which is negative inside and infinite if out of reach."""

    distance: np.ndarray
    normal: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Mesh:
    """Each row of `facets` has the indices of its `vertices`, in the order that `area_vectors` takes as outward.

    `curves` has the points at the `lattice` of each facet, (facets, nodes, space). `error` is by how much they may miss
    the true boundary: the larger of a distance, as a share of the size, and an angle of the normal.
    `boundaries` has the facets of each named part. Such a part by itself is a mesh that is not `closed`.
    `text` is the call that read it, and `placement` the affine map since, as a matrix with a last column of shifts.
    """

    vertices: np.ndarray
    facets: np.ndarray
    curves: np.ndarray | None = None
    error: float = 0.0
    boundaries: Mapping[str, np.ndarray] = field(default_factory=dict)
    closed: bool = True
    text: str = ""
    placement: np.ndarray | None = None

    @functools.cached_property
    def _key(self) -> str:
        named = repr((self.error, [(name, len(rows)) for name, rows in self.boundaries.items()])).encode()
        arrays = (self.vertices, self.facets, self.curves, *self.boundaries.values())
        return hashlib.sha256(named + b"".join(one.tobytes() for one in arrays if one is not None)).hexdigest()[:24]

    def __repr__(self) -> str:
        return f"Mesh({self._key}, {self.closed})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mesh) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def space(self) -> int:
        return self.vertices.shape[1]

    @functools.cached_property
    def hull(self) -> tuple[np.ndarray, np.ndarray]:
        """A curved side may pass its nodes, so the box leaves it room."""
        at = self.vertices if self.curves is None else self.curves.reshape(-1, self.space)
        return at.min(axis=0) - self._bulge, at.max(axis=0) + self._bulge

    @functools.cached_property
    def size(self) -> float:
        return float(np.linalg.norm(np.ptp(self.vertices, axis=0)))

    def boundary(self, name: str) -> "Mesh":
        rows = self.boundaries[name]
        used, facets = np.unique(self.facets[rows], return_inverse=True)
        curves = None if self.curves is None else self.curves[rows]
        text = f'boundary("{name}")'
        return Mesh(self.vertices[used], facets.reshape(-1, self.space), curves, self.error, closed=False, text=text)

    def mapped(self, matrix: np.ndarray, shift: np.ndarray) -> "Mesh":
        """A mirror image needs its first two corners swapped, to keep its facets outward."""
        facets, curves, step = self.facets, self.curves, np.column_stack([matrix, shift])
        if np.linalg.det(matrix) < 0:
            order = [1, 0, 2][: self.space]
            facets = facets[:, order]
            curves = None if curves is None else self.on_curves(lattice(self.space - 1, self.order)[:, order])
        before = np.eye(self.space, self.space + 1) if self.placement is None else self.placement
        return replace(
            self,
            vertices=self.vertices @ matrix.T + shift,
            facets=facets,
            curves=None if curves is None else curves @ matrix.T + shift,
            placement=step @ np.vstack([before, np.eye(self.space + 1)[-1]]),
        )

    @property
    def order(self) -> int:
        nodes, rank = self.space if self.curves is None else self.curves.shape[1], self.space - 1
        return next(order for order in itertools.count(1) if math.comb(order + rank, rank) == nodes)

    def on_curves(self, barycentric: np.ndarray) -> np.ndarray:
        """The same places on every facet: (facets, places, space)."""
        return _monomials(barycentric[:, 1:], self.order)[0] @ self._coefficients

    @functools.cached_property
    def _coefficients(self) -> np.ndarray:
        assert self.curves is not None
        vandermonde = _monomials(lattice(self.space - 1, self.order)[:, 1:], self.order)[0]
        found = np.linalg.inv(vandermonde) @ (self.curves - self.curves[:, :1])
        found[:, 0] += self.curves[:, 0]
        return found

    @functools.cached_property
    def sags(self) -> np.ndarray:
        """How far each facet strays from the plane of its corners."""
        if self.curves is None:
            return np.zeros(len(self.facets))
        corners = self.vertices[self.facets]
        found = abs(np.vecdot(self.curves - corners[:, :1], unit(area_vectors(corners))[:, None])).max(axis=1)
        return np.where(found > FLAT * self.size, found, 0.0)

    @functools.cached_property
    def _bulge(self) -> float:
        return 2 * float(self.sags.max()) / self.order**2

    @functools.cached_property
    def reach(self) -> float:
        """The distance within which the boundary is looked for, unless a larger one is given."""
        return max(REACH * self.size, 2 * float(self.sags.max()) / SEARCHED**2)

    def divided(self, parts: int) -> tuple[np.ndarray, np.ndarray]:
        """Vertices and flat facets, with each edge of a curved mesh in so many parts. A facet's own stay together."""
        if self.curves is None or parts == 1:
            return self.vertices, self.facets
        nodes, children = _children(self.space - 1, parts)
        # A node is named by the vertices that it lies between, and its steps from them, so that neighbours share it.
        steps = np.rint(nodes * parts).astype(int)
        names = np.sort(np.where(steps > 0, self.facets[:, None] * (parts + 1) + steps, 0), axis=2)
        names = np.ascontiguousarray(names.reshape(-1, self.space)).view(f"V{8 * self.space}")[:, 0]
        _, first, index = np.unique(names, return_index=True, return_inverse=True)
        facets = index.reshape(len(self.facets), -1)[:, children].reshape(-1, self.space)
        return self.on_curves(nodes).reshape(-1, self.space)[first], facets

    def solid(self, parts: int) -> Any:
        """As a geometry of Shapely in the plane, and of Manifold in space."""
        vertices, facets = self.divided(parts)
        if self.space == 2:
            import shapely  # slow to import

            return shapely.build_area(shapely.multilinestrings(vertices[facets]))
        import manifold3d

        faces = np.zeros(len(self.facets), np.uint64)  # or it would merge facets across the rim of a named boundary
        for rows in self.boundaries.values():
            faces[rows] = faces.max() + 1 + np.unique(faces[rows], return_inverse=True)[1].astype(np.uint64)
        faces = np.repeat(faces, len(facets) // len(faces))
        return manifold3d.Manifold(
            manifold3d.Mesh64(np.ascontiguousarray(vertices), facets.astype(np.uint64), face_id=faces)
        )

    @property
    def _solid(self) -> Any:
        if self not in _solids:
            _solids[self] = self.solid(SEARCHED)
        return _solids[self]

    def contains(self, *coordinates: Any) -> np.ndarray:
        at = np.stack(np.broadcast_arrays(*coordinates), axis=-1).astype(float)
        return self.inside(at.reshape(-1, self.space)).reshape(at.shape[:-1])

    def inside(self, at: np.ndarray) -> np.ndarray:
        found = np.zeros(len(at), bool)
        rows = np.flatnonzero(((at >= self.hull[0]) & (at <= self.hull[1])).all(axis=1) & self.closed)
        if len(rows) and self.space == 2:
            import shapely

            found[rows] = shapely.contains_xy(self._solid, at[rows, 0], at[rows, 1])
        elif len(rows):
            found[rows] = np.array(self._solid.winding_number(np.ascontiguousarray(at[rows]))) > 0
        if len(rows) and self.curves is not None:
            distance = self.nearest(at[rows]).distance
            found[rows] = np.where(np.isfinite(distance), distance < 0, found[rows])
        return found

    @functools.cached_property
    def _searched(self) -> tuple[np.ndarray, BoxIndex]:
        vertices, facets = self.divided(SEARCHED)
        return vertices[facets], BoxIndex(*bounds(vertices[facets]))

    def nearest(self, at: np.ndarray, reach: float = 0.0, along: np.ndarray | None = None) -> Nearest:
        """If each point has a direction, only facets whose normal is `along` that count."""
        parts = [self._nearest(at[rows], reach, None if along is None else along[rows]) for rows in batched(len(at))]
        return Nearest(*map(np.concatenate, zip(*parts, strict=True)))

    def _nearest(self, at: np.ndarray, reach: float, along: np.ndarray | None) -> Nearest:
        reach, (corners, index) = max(reach, self.reach), self._searched
        found = Nearest(np.full(len(at), np.inf), np.zeros(at.shape))
        points, facets = index.pairs(at - reach, at + reach)
        normals = unit(area_vectors(corners[facets]))
        near = abs(np.vecdot(at[points] - corners[facets, 0], normals)) <= reach
        near &= True if along is None else abs(np.vecdot(along[points], normals)) > ALIGNED
        points, facets, normals = points[near], facets[near], normals[near]
        places = closest(corners[facets], at[points])
        offsets = at[points] - np.einsum("pc,pca->pa", places, corners[facets])
        near = (np.linalg.norm(offsets, axis=1) <= reach) & normals.any(axis=1)
        points, facets, normals, places, offsets = (one[near] for one in (points, facets, normals, places, offsets))
        if self.curves is not None and len(points):
            nodes, children = _children(self.space - 1, SEARCHED)
            parents, own = np.divmod(facets, len(children))
            places = np.einsum("pc,pcb->pb", places, nodes[children[own]])
            offsets, normals = self._on_curve(parents, places[:, 1:], at[points])
        distances, heights = np.linalg.norm(offsets, axis=1), np.vecdot(offsets, normals)
        np.minimum.at(found.distance, points, distances)
        # On an edge several facets are nearest. The sum of their normals, each counted once, points outward there.
        tied = np.flatnonzero(distances <= found.distance[points] * (1 + 1e-9) + 1e-13 * self.size)
        names = np.column_stack([points[tied], np.rint(normals[tied] * 1e3)])
        tied = tied[np.unique(names @ np.pi ** -np.arange(names.shape[1]) / 2, return_index=True)[1]]
        np.add.at(found.normal, points[tied], normals[tied])
        sides = np.bincount(points[tied], heights[tied], len(at))
        return Nearest(np.where(sides < 0, -found.distance, found.distance), unit(found.normal))

    def _on_curve(self, facets: np.ndarray, places: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By Gauss-Newton steps within each facet: the offset of its point from its nearest place, and the normal."""
        offsets, normals, rows = np.zeros(at.shape), np.zeros(at.shape), np.arange(len(at))
        for _ in range(6):
            jets = (
                np.ascontiguousarray(_monomials(places, self.order).swapaxes(0, 1)) @ self._coefficients[facets[rows]]
            )
            origin = jets[:, :1] - np.einsum("pr,pra->pa", places, tangents := jets[:, 1:])[:, None]
            corners = np.concatenate([origin, origin + tangents], axis=1)
            normals[rows], moved = unit(area_vectors(corners)), closest(corners, at[rows])
            offsets[rows] = at[rows] - np.einsum("pc,pca->pa", moved, corners)
            going = abs(moved[:, 1:] - places).max(axis=1) > 3e-7  # what is left goes with the square
            if not len(rows := rows[going]):
                break
            places = moved[going, 1:]
        return offsets, normals


def _monomials(places: np.ndarray, order: int) -> np.ndarray:
    """Their values, then their slopes along each axis: (1 + rank, places, monomials). The first is the constant."""
    rank = places.shape[1]
    powers = np.rint(lattice(rank, order)[:, 1:] * order).astype(int)
    table = np.ones((order + 1, rank, len(places)))
    for power in range(order):
        np.multiply(table[power], places.T, out=table[power + 1])
    values = [table[own, axis] for axis, own in enumerate(powers.T)]
    slopes = [own[:, None] * table[own - 1, axis] for axis, own in enumerate(powers.T)]
    jets = [values, *([*values[:axis], slopes[axis], *values[axis + 1 :]] for axis in range(rank))]
    return np.array([functools.reduce(np.multiply, factors) for factors in jets]).transpose(0, 2, 1)


@functools.cache
def _children(rank: int, parts: int) -> tuple[np.ndarray, np.ndarray]:
    """The `lattice`, and the small simplices between its nodes, turned as their parent is."""
    nodes = lattice(rank, parts)
    index = {tuple(one): place for place, one in enumerate(np.rint(nodes[:, 1:] * parts).astype(int).tolist())}
    patterns = [[(0,), (1,)]] if rank == 1 else [[(0, 0), (1, 0), (0, 1)], [(1, 0), (1, 1), (0, 1)]]
    found = ([index.get(tuple(np.add(start, step))) for step in steps] for start in index for steps in patterns)
    return nodes, np.array([one for one in found if None not in one])
