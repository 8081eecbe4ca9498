"""Loose triangles to closed shells, each turned one way throughout. What is harmless is mended."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pinnc.geometry.mesh import Mesh
from pinnc.shapefiles.contents import Refusal, near
from pinnc.shapefiles.facets import components, distinct, runs, senses, taken, turned

GAPS = 1e-9, 1e-7, 1e-6, 1e-5  # of the size: corners of open edges that are this near are one
MEND = "close it in the program that made it, or with a tool that repairs meshes"


class Shells(NamedTuple):
    """`labels` has the shell of each facet."""

    mesh: Mesh
    labels: np.ndarray


class _Edges(NamedTuple):
    """Edge 3*f + k leaves corner k of facet f. `order` has those with the same ends together, in runs."""

    order: np.ndarray
    starts: np.ndarray
    counts: np.ndarray
    rising: np.ndarray

    @property
    def open(self) -> np.ndarray:
        return self.order[self.starts[self.counts % 2 == 1]]


def _edges(mesh: Mesh) -> _Edges:
    tails, heads = mesh.facets.ravel(), np.roll(mesh.facets, -1, axis=1).ravel()
    keys = np.minimum(tails, heads) * len(mesh.vertices) + np.maximum(tails, heads)
    order = np.argsort(keys)
    return _Edges(order, *runs(keys[order]), tails < heads)


def _ends(mesh: Mesh, edges: np.ndarray) -> np.ndarray:
    return mesh.facets[edges[:, None] // 3, (edges[:, None] + [0, 1]) % 3]


def shells(mesh: Mesh) -> Shells:
    mesh, edges = _closed(mesh)
    first, second = _pairs(mesh, edges)
    count, clash = len(mesh.facets), edges.rising[first] == edges.rising[second]
    first, second = first // 3, second // 3
    if not clash.any():
        return Shells(mesh, components(count, first, second))
    # Each facet has two sides, and those that continue each other make up the two sides of a shell.
    across = second + count * clash
    sides = components(2 * count, np.r_[first, first + count], np.r_[across, (across + count) % (2 * count)])
    front, back = sides.reshape(2, count)
    if (front == back).any():
        place = near(mesh.vertices[mesh.facets[(front == back).argmax()]].mean(axis=0))
        raise Refusal(f"has a surface with no inside and outside, {place}", MEND)
    votes = np.bincount(front, minlength=sides.max() + 1) + np.arange(sides.max() + 1) / (2 * count)
    return Shells(turned(mesh, votes[front] < votes[back]), distinct(np.minimum(front, back)[:, None])[1])


def _closed(mesh: Mesh) -> tuple[Mesh, _Edges]:
    for gap in (*GAPS, None):
        mesh = taken(mesh, np.flatnonzero(senses(mesh.facets)))
        if not len(mesh.facets):
            raise Refusal("has no facet with an area", "export it again")
        if ((edges := _edges(mesh)).counts == 2).all():
            return mesh, edges
        fewest = _ends(mesh, edges.open)
        for rows in _without_copies(mesh.facets) if (edges.counts > 2).any() else ():
            if not len((own := _edges(tried := taken(mesh, rows))).open):
                return tried, own
            fewest = min(fewest, _ends(tried, own.open), key=len)
        if gap:
            mesh = welded(mesh, np.unique(_ends(mesh, edges.open)), gap)
    place = near(mesh.vertices[fewest[0]].mean(axis=0))
    if edges.counts.min() > 1:
        hint = "export only the outer surface, or each body as a closed surface or with volume elements"
        raise Refusal(f"has an inner wall or a stray facet: three facets meet in an edge {place}", hint)
    flat = np.ptp(mesh.vertices, axis=0).min() <= GAPS[-1] * mesh.size
    hint = "a plane shape must lie in z = 0; move it there in the program that made it" if flat else MEND
    raise Refusal(f"is not a closed surface: it has {len(fewest):,} open edges, one of them {place}", hint)


def _without_copies(facets: np.ndarray) -> Iterator[np.ndarray]:
    """Copies may belong to two shells, as opposite ones do that are the wall between them. So each choice is tried."""
    corners = np.sort(facets, axis=1)
    yield distinct(np.column_stack([corners, senses(facets)]))[0]
    yield np.arange(len(facets))
    yield distinct(corners)[0]


def welded(mesh: Mesh, loose: np.ndarray, gap: float) -> Mesh:
    """Of the `loose` vertices that lie together, the first stands for all."""
    from scipy.spatial import KDTree  # slow to import

    points = mesh.vertices[loose]
    found = KDTree(points).query(points, k=8, distance_upper_bound=gap * mesh.size)[1]
    rows, columns = np.nonzero(found < len(loose))
    first, labels = distinct(components(len(loose), rows, found[rows, columns])[:, None])
    target = np.arange(len(mesh.vertices))
    target[loose] = loose[first[labels]]
    return replace(mesh, facets=target[mesh.facets])


def _pairs(mesh: Mesh, edges: _Edges) -> tuple[np.ndarray, np.ndarray]:
    """Where shells meet in an edge, the facets there pair off in the order in which the file has their sheets."""
    plain = np.repeat(edges.counts == 2, edges.counts)
    first, second = edges.order[plain].reshape(-1, 2).T
    if plain.all():
        return first, second
    crowded, edge = edges.order[~plain], np.repeat(np.arange(len(edges.counts)), edges.counts)[~plain]
    sheets, rising = components(len(mesh.facets), first // 3, second // 3)[crowded // 3], edges.rising[crowded]
    balanced = np.bincount(edge, 2 * rising - 1)[edge] == 0
    order = np.lexsort((crowded, sheets, rising & balanced, edge))
    starts, counts = runs(edge[order])
    place, half = np.arange(len(order)) - np.repeat(starts, counts), np.repeat(counts // 2, counts)
    pair = np.where(balanced[order], place % half, place // 2)
    more = crowded[order][np.lexsort((pair, edge[order]))].reshape(-1, 2)
    return np.r_[first, more[:, 0]], np.r_[second, more[:, 1]]
