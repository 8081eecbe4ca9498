"""Facets that know the curved walls they stand for, and their cutting at the borders of regions."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinnc.geometry.facets.snapping import offsets_from, on_walls
from pinnc.geometry.mesh import Mesh
from pinnc.geometry.simplices import bounds, clipped, diameters, halved
from pinnc.geometry.surfaces import Frame, Surface
from pinnc.geometry.walls import Freeform, Wall

FOLLOWED = {2: 1e-7, 3: 1 / 32}  # of a curved border's size: that of the facets along it, by their corners
SETTLED = {2: 1e-9, 3: 2e-3}  # the same for a border that only membership shows, as a share of the domain


@dataclass(frozen=True, eq=False)
class Facets:
    """`outer` marks those on the domain's boundary. `walls` has the curved wall that each stands for, or None."""

    corners: np.ndarray
    normals: np.ndarray
    outer: np.ndarray
    walls: np.ndarray
    fineness: int

    def __bool__(self) -> bool:
        return bool(len(self.corners))

    @staticmethod
    def joined(parts: Sequence["Facets"]) -> "Facets":
        columns = zip(*((one.corners, one.normals, one.outer, one.walls) for one in parts), strict=True)
        corners, normals, outer, walls = map(np.concatenate, columns)
        return Facets(corners, normals, outer, walls, parts[0].fineness)

    def only(self, rows: np.ndarray) -> "Facets":
        found = Facets(self.corners[rows], self.normals[rows], self.outer[rows], self.walls[rows], self.fineness)
        if "centres" in vars(self):
            vars(found)["centres"] = self.centres[rows]
        return found

    @functools.cached_property
    def curved(self) -> np.ndarray:
        return self.walls.astype(bool)

    @functools.cached_property
    def centres(self) -> np.ndarray:
        return self.true(self.corners.mean(axis=1), np.arange(len(self.corners)))[0]

    def true(self, at: np.ndarray, facets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points of these facets, moved onto the true walls; and the normals there."""
        return on_walls(at, self.normals[facets], self.walls[facets], self.fineness)


def cut_at(facets: Facets, wall: Wall, fineness: int) -> Facets:
    """Facets that the wall does not cross. Near a curved one they are first made small."""
    margin, size = 1e3 * wall.extent.tolerance, float(np.linalg.norm(wall.extent.size))
    is_mesh = isinstance(wall, Freeform) and isinstance(wall.source, Mesh)

    def meets(facets: Facets) -> np.ndarray:
        lower, upper = bounds(facets.corners)
        return ((lower <= wall.extent.upper + margin) & (wall.extent.lower - margin <= upper)).all(axis=1)

    if is_mesh and not wall.source.closed:  # type: ignore[union-attr]  # it is made of the domain's own facets
        return facets
    near = meets(facets)
    if not (is_mesh or wall.flat) and (rows := np.flatnonzero(near & facets.curved)).size:
        near[rows] = abs(offsets_from(wall, facets.only(rows).centres)[0]) > 1e-9 * size  # they may stand for it too
    done, facets = [facets.only(~near)], facets.only(near)
    smallest = size * (1 / 8 if is_mesh else FOLLOWED[facets.corners.shape[1]] / 2**fineness)
    while facets and not (isinstance(wall, Surface) and wall.flat):
        widths = diameters(facets.corners)
        large = meets(facets) & (widths > smallest)
        if not is_mesh:
            large &= (abs(offsets_from(wall, facets.corners.mean(axis=1))[0]) < widths) | (widths > size / 16)
        done.append(facets.only(~large) if is_mesh else _across(facets.only(~large), wall, margin))
        facets = _halves(facets.only(large))
    return Facets.joined([*done, _across(facets, wall, margin) if facets else facets])


def _across(facets: Facets, wall: Wall, margin: np.ndarray) -> Facets:
    values = np.clip(offsets_from(wall, facets.corners.reshape(-1, len(margin)))[0], -1e100, 1e100)
    values = np.where(abs(values) <= margin.max(), 0.0, values).reshape(facets.corners.shape[:2])
    crossed = np.asarray((values > 0).any(axis=1) & (values < 0).any(axis=1))
    parts = (clipped(facets.corners[crossed], way * values[crossed]) for way in (1, -1))
    own = (replace(facets.only(np.flatnonzero(crossed)[rows]), corners=corners) for corners, rows in parts)
    return Facets.joined([facets.only(~crossed), *own])


def _halves(facets: Facets) -> Facets:
    return replace(facets.only(np.tile(np.arange(len(facets.corners)), 2)), corners=halved(facets.corners))


def settled(facets: Facets, kinds: Callable[[np.ndarray], np.ndarray], frame: Frame) -> Facets:
    """Halved until the rows of `kinds` are the same near all the corners of each, or it is small."""
    count, done = facets.corners.shape[1], []
    while facets:
        rows = np.flatnonzero(diameters(facets.corners) > SETTLED[count] * np.linalg.norm(frame.size))
        at = (0.997 * np.eye(count) + 0.003 / count) @ facets.corners[rows]
        found = kinds(facets.true(at.reshape(-1, len(frame.lower)), np.repeat(rows, count))[0])
        found, mixed = found.reshape(len(rows), count, found.shape[1]), np.zeros(len(facets.corners), bool)
        mixed[rows] = (found != found[:, :1]).any(axis=(1, 2))
        done.append(facets.only(~mixed))
        facets = _halves(facets.only(mixed))
    return Facets.joined([*done, facets])
