"""The curved wall that each flat facet stands for, and the way from a point of the facet to that wall."""

from collections.abc import Sequence

import numpy as np

from pinnc.geometry.mesh import ALIGNED, FLAT, Mesh
from pinnc.geometry.shapes import candidates
from pinnc.geometry.simplices import unit
from pinnc.geometry.surfaces import Frame
from pinnc.geometry.walls import Freeform, Wall

SAG = 0.02  # of a wall's size: the most that a facet strays from it at fineness 0


def _jet(wall: Wall, at: np.ndarray, reach: float, along: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    return wall.value_and_gradient(at, reach, along) if isinstance(wall, Freeform) else wall.value_and_gradient(at)


def snapped(
    wall: Wall, at: np.ndarray, reach: float = 0.0, along: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The points moved onto the wall by Newton's steps, and its gradient there. One out of reach stays."""
    at, gradients, rows = at.copy(), np.zeros(at.shape), np.arange(len(at))
    is_distance = isinstance(wall, Freeform) and isinstance(wall.source, Mesh)
    for _ in range(1 if is_distance else 8):
        value, gradients[rows] = _jet(wall, at[rows], reach, None if along is None else along[rows])
        with np.errstate(all="ignore"):
            moves = (value / np.vecdot(gradients[rows], gradients[rows]))[:, None] * gradients[rows]
        at[rows] -= (moves := np.nan_to_num(moves, posinf=0.0, neginf=0.0))
        if not len(rows := rows[(abs(moves) > wall.extent.tolerance / 10).any(axis=1)]):
            break
    return at, gradients


def on_walls(at: np.ndarray, normals: np.ndarray, walls: np.ndarray, fineness: int) -> tuple[np.ndarray, np.ndarray]:
    """Points of facets with these normals, each moved onto its wall if it has one; and the normals there."""
    at, normals, groups = at.copy(), normals.copy(), dict[Wall, list[int]]()
    curved = np.flatnonzero(walls.astype(bool))
    for row, wall in zip(curved.tolist(), walls[curved], strict=True):
        groups.setdefault(wall, []).append(row)
    for wall, rows in groups.items():
        at[rows], gradients = snapped(wall, at[rows], reach_of(wall, fineness), normals[rows])
        cosines = np.vecdot(gradients := unit(gradients), normals[rows])[:, None]
        found = abs(cosines) > ALIGNED  # or else the nearest place is beyond an edge
        normals[rows] = np.where(found, gradients * np.sign(cosines), normals[rows])
    return at, normals


def reach_of(wall: Wall, fineness: int) -> float:
    """The most that a facet strays from it."""
    if isinstance(wall, Freeform) and isinstance(wall.source, Mesh):
        return 2 * float(wall.source.sags.max() * np.linalg.norm(np.linalg.pinv(wall.matrix), 2)) / 4**fineness
    return SAG * float(np.linalg.norm(wall.extent.size)) / 4**fineness


def offsets_from(
    wall: Wall, at: np.ndarray, reach: float = 0.0, along: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """About the signed distance from a wall, and its direction."""
    value, gradient = _jet(wall, at, reach, along)
    with np.errstate(all="ignore"):
        return np.nan_to_num(value / np.linalg.norm(gradient, axis=-1), nan=np.inf, posinf=np.inf), unit(gradient)


def sources(corners: np.ndarray, normals: np.ndarray, walls: Sequence[Wall], fineness: int) -> np.ndarray:
    """For each facet, the nearest wall that runs along it, if that is curved."""
    found, least, centres = np.full(len(corners), None), np.full(len(corners), np.inf), corners.mean(axis=1)
    for flat in (False, True):
        rows, some = np.flatnonzero(np.isfinite(least) == flat), [wall for wall in walls if wall.flat == flat]
        reaches = [reach_of(wall, fineness) * (not flat) + 1e3 * wall.extent.tolerance.max() for wall in some]
        boxes = [(one.extent.lower - reach, one.extent.upper + reach) for one, reach in zip(some, reaches, strict=True)]
        for wall, reach, box, near in zip(some, reaches, boxes, candidates(boxes, centres[rows]), strict=True):
            if len(own := rows[near][Frame(*box).holds(centres[rows[near]], np.zeros(1))]):
                offsets, directions = offsets_from(wall, centres[own], reach, normals[own])
                nearer = (abs(offsets) <= np.minimum(reach, least[own])) & (
                    abs(np.vecdot(directions, normals[own])) > ALIGNED
                )
                least[own[nearer]], found[own[nearer]] = abs(offsets[nearer]), None if flat else wall
    if len(found):
        found[least <= FLAT * np.ptp(centres, axis=0).max()] = None
    return found
