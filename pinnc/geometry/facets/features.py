"""What a domain's facets show of its form: its extent, and its walls that are square to an axis."""

import functools
import itertools

import numpy as np

from pinnc.geometry.body import Body
from pinnc.geometry.facets.cutting import Facets
from pinnc.geometry.facets.sheets import in_boxes
from pinnc.geometry.facets.solids import fineness_for, inner_edges, shell
from pinnc.geometry.facets.strata import strata
from pinnc.geometry.regions import Boundary, Region
from pinnc.geometry.simplices import BoxIndex, bounds, clipped, measures, unit
from pinnc.geometry.surfaces import Frame

TURNED = 0.8  # the cosine between the normals of one face, at least
PARALLEL = 0.97  # the cosine between an edge and an axis, above which patches may stay long that way
ROOM = 4e-3  # of the size, at fineness 0: by which a curved wall may reach beyond its facets


def extent(domain: Body) -> Frame:
    """A box around the domain. It is exact at a flat end, and leaves a curved one a little room."""
    assert domain.shape is not None
    frame, fineness = domain.frame, fineness_for(domain.shape)
    corners = shell(domain.shape, fineness).reshape(-1, domain.space)
    ends, margin = np.array([corners.min(axis=0), corners.max(axis=0)]), frame.tolerance[: domain.space]
    for stratum in strata(domain, Boundary()).parts[:1] if fineness else ():
        facets = stratum.facets
        room = ROOM * np.linalg.norm(ends[1] - ends[0]) / 4**fineness
        for axis, side in np.ndindex(domain.space, 2):
            near = (abs(facets.corners[..., axis] - ends[side, axis]) < room).any(axis=1) & facets.curved
            ends[side, axis] += (2 * side - 1) * room * (abs(facets.normals[near, axis]) > 0.95).any()
    given = np.array([frame.lower, frame.upper])[:, : domain.space]
    return frame.common(frame.narrowed(*np.where(abs(ends - given) < 10 * margin, given, _shortest(ends, margin))))


def _shortest(values: np.ndarray, margin: np.ndarray | float) -> np.ndarray:
    """Without the rounding of the solid's grid, so that a wall at 0.3 is not at 0.30000000000000004."""
    found = np.reshape([float(f"{value:.12g}") for value in values.ravel()], values.shape)
    return np.where(abs(values) < margin, 0.0, np.where(abs(found - values) < margin, found, values))


@functools.lru_cache(maxsize=256)
def planes(domain: Body, region: Region) -> dict[tuple[int, float, float], float]:
    """The axis, the level and the side of each flat part that is square to an axis, with its measure; largest first."""
    found = {}
    for stratum in strata(domain, region).parts[:1]:
        if isinstance(facets := stratum.part, Facets) and facets.corners.shape[1] == domain.space:
            sizes = measures(facets.corners)
            for axis, side in ((axis, side) for axis in range(domain.space) for side in (-1.0, 1.0)):
                margin, ends = 10 * domain.frame.tolerance[axis], (domain.lower[axis], domain.upper[axis])
                level = np.ptp(facets.corners[..., axis], axis=1) < margin
                rows = np.flatnonzero(level & (side * facets.normals[:, axis] > 0.5) & ~facets.curved)
                rows = rows[np.argsort(facets.corners[rows, 0, axis])]
                starts = np.flatnonzero(np.diff(facets.corners[rows, 0, axis], prepend=-np.inf) > margin)
                levels = _shortest(facets.corners[rows[starts], 0, axis], margin).tolist()
                for value, size in zip(levels, np.add.reduceat(sizes[rows], starts) if len(rows) else (), strict=True):
                    found[axis, next((float(end) for end in ends if abs(end - value) < margin), value), side] = float(
                        size
                    )
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def bending(domain: Body, region: Region, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """For each box, the axes of space along which the region's walls turn too far for one patch."""
    space, found = domain.space, np.zeros((len(lower), domain.space), bool)
    for facets in (one.facets for one in strata(domain, region).parts[:1]):
        facets = facets.only(facets.curved | (abs(facets.normals).max(axis=1) < 1 - 1e-9))
        parts, boxes, _ = in_boxes(facets, lower[:, :space], upper[:, :space], 10 * domain.frame.tolerance.max())
        normals, sizes = parts.normals, measures(parts.corners)
        order = np.argsort(boxes, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(boxes[order])) + 1) if len(order) else ():
            left = rows
            for _ in range(2):  # two faces may meet in a patch, and the two sides of a thin wall count as one
                if len(left):
                    left = left[abs(normals[left] @ normals[left[sizes[left].argmax()]]) < TURNED]
            found[boxes[rows[0]]] = bool(len(left)) & (abs(normals[rows]).max(axis=0) > 0.3)
    return found


def across_edges(domain: Body, body: Region, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """For each box, the axes across the body's inner edges that touch it, but for edges along an axis."""
    found = np.zeros((len(lower), 3), bool)
    for part, _ in strata(domain, body).parts[:1]:
        assert not isinstance(part, Facets)
        edges, room = inner_edges(part), 1e-3 * (upper - lower)[:, :3]
        directions = abs(unit(edges[:, 1] - edges[:, 0]))
        edges, directions = (one[directions.max(axis=1) < 1 - 1e-9] for one in (edges, directions))
        boxes, rows = BoxIndex(*bounds(edges)).pairs(low := lower[:, :3] - room, high := upper[:, :3] + room)
        edges = edges[rows]
        for axis, (way, levels) in itertools.product(range(3), ((-1, low), (1, high))):
            edges, kept = clipped(edges, way * (edges[..., axis] - levels[boxes, axis, None]))
            boxes, rows = boxes[kept], rows[kept]
        np.logical_or.at(found, boxes, directions[rows] < PARALLEL)
    return found
