"""Facets that know the curved walls they stand for, and their cutting at the borders of regions."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinnc.geometry.facets.solids import snapped
from pinnc.geometry.mesh import FLAT, Mesh
from pinnc.geometry.shapes import candidates
from pinnc.geometry.simplices import bounds, clipped, diameters, halved, unit
from pinnc.geometry.surfaces import Frame, Surface
from pinnc.geometry.walls import Freeform, Wall

ALIGNED = 0.8  # the cosine between the normals of a facet and of its wall, at least
SAG = 0.02  # of a wall's size: the most that a facet strays from it at fineness 0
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
        at, normals, groups = at.copy(), self.normals[facets], dict[Wall, list[int]]()
        curved = np.flatnonzero(self.curved[facets])
        for row, wall in zip(curved.tolist(), self.walls[facets[curved]], strict=True):
            groups.setdefault(wall, []).append(row)
        for wall, rows in groups.items():
            moved, gradients = snapped(wall, at[rows], _reach(wall, self.fineness))
            cosines = np.vecdot(gradients := unit(gradients), normals[rows])[:, None]
            found = abs(cosines) > ALIGNED  # or else the nearest place is beyond an edge
            at[rows], normals[rows] = moved, np.where(found, gradients * np.sign(cosines), normals[rows])
        return at, normals


def _reach(wall: Wall, fineness: int) -> float:
    if isinstance(wall, Freeform) and isinstance(wall.source, Mesh):
        return 2 * float(wall.source.sags.max() * np.linalg.norm(np.linalg.pinv(wall.matrix), 2)) / 4**fineness
    return SAG * float(np.linalg.norm(wall.extent.size)) / 4**fineness


def _offsets(wall: Wall, at: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """About the signed distance from a wall, and its direction."""
    value, gradient = wall.value_and_gradient(at, reach) if isinstance(wall, Freeform) else wall.value_and_gradient(at)
    with np.errstate(all="ignore"):
        return np.nan_to_num(value / np.linalg.norm(gradient, axis=-1), nan=np.inf, posinf=np.inf), unit(gradient)


def sources(corners: np.ndarray, normals: np.ndarray, walls: Sequence[Wall], fineness: int) -> np.ndarray:
    """For each facet, the nearest wall that runs along it, if that is curved."""
    found, least, centres = np.full(len(corners), None), np.full(len(corners), np.inf), corners.mean(axis=1)
    for flat in (False, True):
        rows, some = np.flatnonzero(np.isfinite(least) == flat), [wall for wall in walls if wall.flat == flat]
        reaches = [_reach(wall, fineness) * (not flat) + 1e3 * wall.extent.tolerance.max() for wall in some]
        boxes = [(one.extent.lower - reach, one.extent.upper + reach) for one, reach in zip(some, reaches, strict=True)]
        for wall, reach, box, near in zip(some, reaches, boxes, candidates(boxes, centres[rows]), strict=True):
            if len(own := rows[near][Frame(*box).holds(centres[rows[near]], np.zeros(1))]):
                offsets, directions = _offsets(wall, centres[own], reach)
                nearer = (abs(offsets) <= np.minimum(reach, least[own])) & (
                    abs(np.vecdot(directions, normals[own])) > ALIGNED
                )
                least[own[nearer]], found[own[nearer]] = abs(offsets[nearer]), None if flat else wall
    if len(found):
        found[least <= FLAT * np.ptp(centres, axis=0).max()] = None
    return found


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
        near[rows] = abs(_offsets(wall, facets.only(rows).centres, 0.0)[0]) > 1e-9 * size  # they may stand for it too
    done, facets = [facets.only(~near)], facets.only(near)
    smallest = size * (1 / 8 if is_mesh else FOLLOWED[facets.corners.shape[1]] / 2**fineness)
    while facets and not (isinstance(wall, Surface) and wall.flat):
        widths = diameters(facets.corners)
        large = meets(facets) & (widths > smallest)
        if not is_mesh:
            large &= (abs(_offsets(wall, facets.corners.mean(axis=1), 0.0)[0]) < widths) | (widths > size / 16)
        done.append(facets.only(~large) if is_mesh else _across(facets.only(~large), wall, margin))
        facets = _halves(facets.only(large))
    return Facets.joined([*done, _across(facets, wall, margin) if facets else facets])


def _across(facets: Facets, wall: Wall, margin: np.ndarray) -> Facets:
    values = np.clip(_offsets(wall, facets.corners.reshape(-1, len(margin)), 0.0)[0], -1e100, 1e100)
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
