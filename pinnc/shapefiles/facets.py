"""Bookkeeping on many facets at once: which are the same, which hang together, and which are left."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pinnc.geometry.mesh import Mesh, lattice


def distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each kind of row, in their order, and the kind of each row. One sort of hashes finds them."""
    keys = np.zeros(len(rows), np.uint64)
    for column in (rows + 0.0 if rows.dtype.kind == "f" else rows).T:
        keys ^= column.view(f"u{rows.itemsize}")
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):  # SplitMix64
            keys ^= keys >> np.uint64(shift)
            keys *= np.uint64(factor)
    order = np.argsort(keys)
    starts, counts = runs(keys[order])
    first = np.empty(len(rows), int)
    first[order] = np.repeat(np.minimum.reduceat(order, starts), counts)
    leading = first == np.arange(len(rows))
    return np.flatnonzero(leading), (np.cumsum(leading) - 1)[first]


def runs(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each stretch of equal keys starts, and its length."""
    starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]][: len(keys)])
    return starts, np.diff(starts, append=len(keys))


def groups(labels: np.ndarray) -> dict[int, np.ndarray]:
    """The rows that have each label."""
    order = np.argsort(labels, kind="stable")
    return {int(labels[order[at]]): order[at : at + count] for at, count in zip(*runs(labels[order]), strict=True)}


def components(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A label for each of so many things, which those joined by a chain of these pairs share. They rise from 0."""
    from scipy.sparse import coo_array, csgraph  # slow to import

    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return csgraph.connected_components(links, directed=False)[1].astype(int)


def senses(facets: np.ndarray) -> np.ndarray:
    """1 if the corners are an even permutation of their rising order, -1 if an odd one, and 0 if two are the same."""
    steps = np.sign(np.roll(facets, -1, axis=1) - facets)
    return steps[:, 0] if facets.shape[1] == 2 else -steps.prod(axis=1)


def uncancelled(facets: np.ndarray) -> np.ndarray:
    """The rows that are left when each facet has taken away one that is its opposite."""
    kinds, own = distinct(np.sort(facets, axis=1))[1], senses(facets)
    net = np.bincount(kinds, own).astype(int)[kinds]
    rows = np.flatnonzero(net * own > 0)
    rows = rows[np.argsort(kinds[rows], kind="stable")]
    starts, counts = runs(kinds[rows])
    return np.sort(rows[np.arange(len(rows)) - np.repeat(starts, counts) < abs(net[rows])])


def taken(mesh: Mesh, rows: np.ndarray) -> Mesh:
    """These facets, with their curves and names."""
    curves = None if mesh.curves is None else mesh.curves[rows]
    boundaries = {}
    if mesh.boundaries:
        order, counts = np.argsort(rows, kind="stable"), np.bincount(rows, minlength=len(mesh.facets))
        ends = np.cumsum(counts)
        for name, own in mesh.boundaries.items():
            if total := counts[own].sum():
                places = np.repeat(ends[own] - np.cumsum(counts[own]), counts[own]) + np.arange(total)
                boundaries[name] = np.sort(order[places])
    return replace(mesh, facets=mesh.facets[rows], curves=curves, boundaries=boundaries)


def turned(mesh: Mesh, which: np.ndarray) -> Mesh:
    """With the first two corners of some facets swapped."""
    facets = np.where(which[:, None], mesh.facets[:, [1, 0, 2][: mesh.facets.shape[1]]], mesh.facets)
    if mesh.curves is None:
        return replace(mesh, facets=facets)
    mirrored = mesh.curves[:, _mirror(mesh.facets.shape[1] - 1, mesh.order)]
    return replace(mesh, facets=facets, curves=np.where(which[:, None, None], mirrored, mesh.curves))


@functools.cache
def _mirror(rank: int, order: int) -> np.ndarray:
    nodes = lattice(rank, order)
    return abs(nodes[:, None, [1, 0, 2][: rank + 1]] - nodes).sum(axis=2).argmin(axis=1)


def joined(meshes: Sequence[Mesh]) -> Mesh:
    """Of meshes with the same vertices."""
    starts = np.cumsum([0, *(len(one.facets) for one in meshes)])
    named: dict[str, list[np.ndarray]] = {}
    for start, one in zip(starts, meshes, strict=False):
        for name, rows in one.boundaries.items():
            named.setdefault(name, []).append(rows + start)
    curves = [one.curves for one in meshes if one.curves is not None]
    return replace(
        meshes[0],
        facets=np.concatenate([one.facets for one in meshes]),
        curves=np.concatenate(curves) if curves else None,
        boundaries={name: np.concatenate(rows) for name, rows in named.items()},
    )


def with_names(mesh: Mesh, named: Mapping[str, np.ndarray]) -> Mesh:
    """`named` has facets of their own, in either sense. A name of which the mesh has no facet is left out."""
    if not named:
        return mesh
    count, ends = len(mesh.facets), np.cumsum([len(one) for one in named.values()])
    kinds = distinct(np.sort(np.concatenate([mesh.facets, *named.values()]), axis=1))[1]
    by_kind = {name: np.unique(own) for name, own in zip(named, np.split(kinds[count:], ends[:-1]), strict=True)}
    every = Mesh(mesh.vertices, np.empty((kinds.max() + 1, 0), int), boundaries=by_kind)
    return replace(mesh, boundaries=taken(every, kinds[:count]).boundaries)


def compact(mesh: Mesh) -> Mesh:
    """Without the vertices that no facet uses, and without curves if all are straight."""
    used, facets = np.unique(mesh.facets, return_inverse=True)
    mesh = replace(mesh, vertices=mesh.vertices[used], facets=facets.reshape(mesh.facets.shape))
    if mesh.curves is not None:
        straight = lattice(mesh.space - 1, mesh.order) @ mesh.vertices[mesh.facets]
        if abs(mesh.curves - straight).max() <= 1e-11 * mesh.size:
            return replace(mesh, curves=None, error=0.0)
    return mesh
