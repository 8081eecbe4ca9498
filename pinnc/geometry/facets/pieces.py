"""The rules of a region's strata on the boxes of a tiling, and on the joints between those."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from pinnc.geometry.body import SLACK
from pinnc.geometry.cubes import gauss, product
from pinnc.geometry.facets import sheets, volumes
from pinnc.geometry.facets.cutting import Facets
from pinnc.geometry.facets.sheets import Piece
from pinnc.geometry.facets.solids import shell
from pinnc.geometry.facets.strata import Strata, Stratum
from pinnc.geometry.facets.volumes import Shell
from pinnc.geometry.membership import contains
from pinnc.geometry.points import Points, picked
from pinnc.geometry.shapes import Shape
from pinnc.geometry.simplices import BoxIndex, bounds
from pinnc.geometry.surfaces import Frame
from pinnc.geometry.tiling import Joint


@functools.lru_cache(maxsize=32)
def _indexed(shape: Shape, fineness: int, graded: bool, tolerance: float) -> tuple[Shell, BoxIndex]:
    facets = shell(shape, fineness, graded)
    return Shell.of(facets, tolerance), BoxIndex(*bounds(facets))


def _tolerance(strata: Strata) -> float:
    return float(strata.domain.frame.margin(1e-11)[: strata.domain.space].max())


def filled(strata: Strata, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Which boxes hold some of a region that has a volume."""
    space, found = strata.domain.space, np.zeros(len(lower), bool)
    for part, span in strata.parts:
        own = volumes.columns(
            *_indexed(part, strata.fineness, strata.graded, _tolerance(strata)), lower[:, :space], upper[:, :space]
        )
        found |= (own.volumes > 0) & ((lower[:, space:] < span.upper) & (span.lower < upper[:, space:])).all(axis=1)
    return found


def in_boxes(strata: Strata, lower: np.ndarray, upper: np.ndarray, order: int, dense: bool = False) -> list[Piece]:
    """Each piece with its box. `dense` ones have more points on walls."""
    found = [piece for stratum in strata.parts for piece in _of_stratum(strata, stratum, lower, upper, order, dense)]
    return sorted(found if strata.exact else _within(strata, found), key=lambda piece: piece.host)


def _of_stratum(
    strata: Strata, stratum: Stratum, lower: np.ndarray, upper: np.ndarray, order: int, dense: bool
) -> Iterator[Piece]:
    space, span, last = strata.domain.space, stratum.span, strata.domain.frame.upper[strata.domain.space :]
    first, second = np.maximum(lower[:, space:], span.lower), np.minimum(upper[:, space:], span.upper)
    at_instant = (first == second) & ((second < upper[:, space:]) | (second == last) | (lower == upper)[:, space:])
    rows = np.flatnonzero(
        np.where(span.size > 0, (first < second) | (lower == upper)[:, space:] & (first == second), at_instant).all(
            axis=1
        )
    )
    # Boxes that differ only in time share their rule in space. Those of one time do not overlap.
    _, times = np.unique(np.c_[lower[rows, space:], upper[rows, space:]], axis=0, return_inverse=True)
    known: dict[bytes, list[Piece]] = {}
    for own in (rows[times == time] for time in np.unique(times)):
        low, high = lower[own, :space], upper[own, :space]
        if (key := low.tobytes() + high.tobytes()) not in known:
            known[key] = _in_space(strata, stratum.part, low, high, order, dense)
        for box, points, creased in known[key]:
            yield Piece(int(own[box]), _over(points, Frame(first[own[box]], second[own[box]]), order, strata), creased)


def _in_space(
    strata: Strata, part: Shape | Facets, lower: np.ndarray, upper: np.ndarray, order: int, dense: bool
) -> list[Piece]:
    if isinstance(part, Facets):
        return sheets.rules(part, lower, upper, order, dense, _tolerance(strata))
    found = volumes.columns(*_indexed(part, strata.fineness, strata.graded, _tolerance(strata)), lower, upper)
    rules = volumes.rules(found, lower, upper, order)
    return [Piece(box, Points(at, np.zeros(at.shape), weights)) for box, at, weights in rules]


def _over(points: Points, span: Frame, order: int, strata: Strata) -> Points:
    """Points in space, at each Gauss point of a span. Ranged parameters are averaged over."""
    if not len(span.lower):
        return points
    nodes, shares = product([gauss(order if width else 1) for width in span.size])
    ranges = strata.domain.frame.size[strata.domain.axes - len(strata.domain.ranges) :]
    at = np.c_[np.repeat(points.at, len(nodes), axis=0), np.tile(span.lower + nodes * span.size, (len(points.at), 1))]
    weights = np.kron(points.weight, shares[:, None]) * span.size[span.size > 0].prod() / ranges.prod()
    return Points(at, np.repeat(points.normal, len(nodes), axis=0), weights)


def _within(strata: Strata, pieces: list[Piece]) -> list[Piece]:
    at = np.vstack([np.empty((0, strata.domain.axes)), *(one.points.at for one in pieces)])
    kept = contains(strata.domain, strata.region, at, strata.domain.frame.margin(SLACK))
    rows = np.split(kept, np.cumsum([len(one.points.at) for one in pieces])[:-1])
    return [one._replace(points=picked(one.points, own)) for one, own in zip(pieces, rows, strict=False) if own.any()]


def on_joints(strata: Strata, joints: Sequence[Joint], order: int) -> list[Piece]:
    """For a region that has a volume: the piece of each joint that has the region on both sides."""
    space, planes, found = strata.domain.space, dict[tuple[int, float, float], list[int]](), list[Piece]()
    for number, joint in enumerate(joints):
        planes.setdefault((joint.axis, joint.lower[joint.axis], joint.shift), []).append(number)
    for (axis, level, shift), indices in planes.items():
        lower, upper = (np.array([getattr(joints[one], end) for one in indices]) for end in ("lower", "upper"))
        if axis >= space:
            found += [one._replace(host=indices[one.host]) for one in in_boxes(strata, lower, upper, order)]
            continue
        kept = (axis + np.arange(1, space)) % space
        for part, span in strata.parts:
            whole, index = _indexed(part, strata.fineness, strata.graded, _tolerance(strata))
            # A periodic joint lies in a wall, just behind which the section is the same.
            at_level = level - 10 * whole.tolerance * bool(shift)
            near = (index.lower[:, axis] <= at_level + whole.tolerance) & (
                at_level - whole.tolerance <= index.upper[:, axis]
            )
            own = whole._replace(facets=whole.facets[near]).section(axis, at_level)
            first, second = np.maximum(lower[:, space:], span.lower), np.minimum(upper[:, space:], span.upper)
            pieces = volumes.columns(own, BoxIndex(*bounds(own.facets)), lower[:, kept], upper[:, kept])
            for box, places, weights in volumes.rules(pieces, lower[:, kept], upper[:, kept], order):
                if (first[box] < second[box]).all():
                    at = np.full((len(places), space), level)
                    at[:, kept] = places
                    points = _over(
                        Points(at, np.zeros(at.shape), weights), Frame(first[box], second[box]), order, strata
                    )
                    found.append(Piece(indices[box], points))
    return sorted(found, key=lambda piece: piece.host)
