"""The boundary of finite elements of the first or second order, whose nodes are in the order that meshio gives."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pinnc.geometry.mesh import Mesh, lattice
from pinnc.geometry.simplices import area_vectors
from pinnc.shapefiles.facets import distinct, senses, turned, uncancelled


class Kind(NamedTuple):
    """Corners are digits. `faces` all turn the same way, and `between` has the corners around each further node."""

    rank: int
    corners: int
    faces: str
    between: str


_HEXAHEDRON = Kind(
    3, 8, "0321 4567 0154 1265 2376 3047", "01 12 23 03 45 56 67 47 04 15 26 37 0347 1256 0145 2367 0123 4567"
)
KINDS = {
    "line": Kind(1, 2, "", "01"),
    "triangle": Kind(2, 3, "01 12 20", "01 12 02"),
    "quad": Kind(2, 4, "01 12 23 30", "01 12 23 03 0123"),
    "tetra": Kind(3, 4, "021 013 123 203", "01 12 02 03 13 23"),
    "hexahedron": _HEXAHEDRON,
    "wedge": Kind(3, 6, "021 345 0143 1254 2035", "01 02 03 12 14 25 34 35 45 0134 0235 1245"),
    "pyramid": Kind(3, 5, "0321 014 124 234 304", "01 03 04 12 14 23 24 34 0123"),
}
SECOND_ORDER = {
    "line3",
    "triangle6",
    "quad8",
    "quad9",
    "tetra10",
    "hexahedron20",
    "hexahedron27",
    "wedge18",
    "pyramid14",
}
SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [0, -1], [1, 0], [0, 1], [-1, 0], [0, 0]])


class Elements(NamedTuple):
    kind: Kind
    nodes: np.ndarray


class _Facets(NamedTuple):
    """The simplex with the corners `own` of a face of some elements. `face` has its corners, then its other nodes."""

    nodes: np.ndarray
    rows: np.ndarray
    face: list[int]
    own: tuple[int, ...]

    @property
    def corners(self) -> np.ndarray:
        return self.nodes[self.rows[:, None], [self.face[corner] for corner in self.own]]


def _facets(elements: Elements, faces: Sequence[str]) -> Iterator[_Facets]:
    """A quadrilateral is cut from its lowest node, as it is for its neighbour."""
    (kind, nodes), every = elements, np.arange(len(elements.nodes))
    further = dict(zip(kind.between.split(), range(kind.corners, nodes.shape[1]), strict=False))
    for face in faces:
        around = [face[corner - 1] + face[corner % len(face)] for corner in range(1, len(face) + 1)] * (len(face) > 2)
        around += [face] * (len(face) != 3)
        keys = ("".join(sorted(one)) for one in around)
        own = [*map(int, face), *(further[key] for key in keys if key in further)]
        if len(face) < 4:
            yield _Facets(nodes, every, own, tuple(range(len(face))))
            continue
        odd = nodes[:, own[:4]].argmin(axis=1) % 2
        for start in range(4):
            yield _Facets(nodes, every[odd == start % 2], own, tuple((start + step) % 4 for step in range(3)))


def simplices(points: np.ndarray, blocks: Sequence[Elements]) -> Mesh:
    """Elements that are themselves a boundary."""
    parts = [part for one in blocks for part in _facets(one, ["0123"[: one.kind.corners]])]
    corners = np.concatenate([part.corners for part in parts])
    return _curved(points, parts, corners, np.arange(len(corners)))


def boundary(points: np.ndarray, blocks: Sequence[Elements]) -> Mesh:
    """The faces that belong to one element only, turned outward. An element that is listed twice counts once."""
    parts, inverted = [], []
    for kind in dict.fromkeys(one.kind for one in blocks):
        alike = [one.nodes for one in blocks if one.kind == kind]
        width = min(nodes.shape[1] for nodes in alike)
        nodes = np.concatenate([nodes[:, :width] for nodes in alike])
        nodes = nodes[distinct(np.sort(nodes[:, : kind.corners], axis=1))[0]]
        own, volumes = list(_facets(Elements(kind, nodes), kind.faces.split())), np.zeros(len(nodes))
        for part in own:
            rows = np.flatnonzero((part.corners != nodes[part.rows, :1]).all(axis=1))
            corners = points[part.corners[rows]]
            volumes[part.rows[rows]] += np.vecdot(
                corners[:, 0] - points[nodes[part.rows[rows], 0]], area_vectors(corners)
            )
        parts += own
        inverted += [volumes[part.rows] < 0 for part in own]
    corners, flipped = np.concatenate([part.corners for part in parts]), np.concatenate(inverted)
    rows = uncancelled(np.where(flipped[:, None], corners[:, ::-1], corners))
    return turned(_curved(points, parts, corners, rows), flipped[rows])


def _curved(points: np.ndarray, parts: Sequence[_Facets], corners: np.ndarray, rows: np.ndarray) -> Mesh:
    """On half of a quadrilateral of the second order, the map has the degree 4."""
    rows = rows[senses(corners[rows]) != 0]
    widths = {len(part.face) for part in parts}
    if not widths & ({3} if corners.shape[1] == 2 else {6, 8, 9}):
        return Mesh(points, corners[rows])
    order, starts = 4 if widths & {8, 9} else 2, np.cumsum([0, *(len(part.rows) for part in parts)])
    curves = []
    for part, start, own in zip(parts, starts, np.split(rows, np.searchsorted(rows, starts[1:-1])), strict=False):
        at = points[part.nodes[part.rows[own - start]][:, part.face]]
        curves.append(at[:, :1] + _shape_functions(len(part.face), part.own, order) @ (at - at[:, :1]))
    return Mesh(points, corners[rows], np.concatenate(curves))


@functools.cache
def _shape_functions(count: int, own: tuple[int, ...], order: int) -> np.ndarray:
    """Of the nodes of a face, at the lattice of a simplex of its corners: (lattice, nodes)."""
    if len(own) == 2:
        nodes = np.array([[-1, 0], [1, 0], [0, 0]])[:count]
        powers = [(0, 0), (1, 0), (2, 0)]
    elif count in (3, 6):
        nodes = np.array([[0, 0], [2, 0], [0, 2], [1, 0], [1, 1], [0, 1]])[:count]
        powers = [(0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (0, 2)]
    else:
        nodes = SQUARE[:count]
        powers = [(0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (0, 2), (2, 1), (1, 2), (2, 2)]
    places = lattice(len(own) - 1, order) @ nodes[list(own)]
    at_places, at_nodes = ((at[:, None] ** np.array(powers[:count])).prod(axis=2) for at in (places, nodes))
    return at_places @ np.linalg.inv(at_nodes)
