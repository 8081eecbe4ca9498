"""Gauss rules on the pieces into which the boxes of a tiling cut a region."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pinnc.geometry.cells import Cell
from pinnc.geometry.conditions import borders
from pinnc.geometry.cubes import tensor
from pinnc.geometry.decomposition import Arrangement, decompose
from pinnc.geometry.domain import Domain
from pinnc.geometry.facets import features
from pinnc.geometry.facets import pieces as on_facets
from pinnc.geometry.facets.sheets import Piece
from pinnc.geometry.facets.strata import strata
from pinnc.geometry.mesh import Mesh
from pinnc.geometry.partition import CELL_SLACK, borders_of, carriers_of
from pinnc.geometry.points import Points, joined
from pinnc.geometry.regions import Boundary, Either, Interface, Region, Slice, Where, Whole, parts_in, shapes_of
from pinnc.geometry.shapes import Box, leaves, primitives
from pinnc.geometry.surfaces import Frame, Surface, axis_plane, sides
from pinnc.geometry.tiling import Joint, Tiling

CROWDED = 1.2
CURVED = 1.95  # the longest side of a patch that a sphere cuts, in radii: too short to enclose it
MOST_WALLS = 3  # that are slanted or curved, in one patch
SMALLEST_PLANE = 0.02  # of the section of the domain's box
SMALLEST_BEND = 1e-2  # of the domain: a box that is no longer split for its walls alone

Carrier = tuple[Surface, ...]


class Rule(NamedTuple):
    """The points of one piece after those of another. `hosts` has the box or the joint that each piece lies in.

    The points' own weights are positive. `fitted` ones are more accurate, and a few of them may be negative.
    """

    points: Points
    starts: np.ndarray
    hosts: np.ndarray
    fitted: np.ndarray | None = None
    creased: np.ndarray | bool = False  # the pieces on which the normal jumps from facet to facet

    @property
    def weights(self) -> np.ndarray:
        """The best for an integral."""
        return self.points.weight if self.fitted is None else self.fitted


class _Part(NamedTuple):
    """A cell of a piece, with its extent along each of its axes as a share of the box's; or else all of a flat box."""

    centre: np.ndarray
    cell: Cell | None
    extents: np.ndarray


class _Host(NamedTuple):
    """A box or a joint, by its index, that a carrier may pass through.

    It takes only what lies on the boundary if `walls` is true, and nothing that does if that is false.
    """

    number: int
    carrier: Carrier
    box: Frame
    walls: bool | None = None


@dataclass
class Pieces:
    """It keeps the cells of each box, since most boxes of a tiling are in the next one too.

    `bodies` are the regions that functions live on.
    """

    domain: Domain
    bodies: Sequence[Region] = (Whole(),)
    _known: dict[tuple, list[_Part]] = field(default_factory=dict)

    @property
    def walls(self) -> list[Region]:
        """The boundary, and the interfaces of the bodies."""
        inner = map(Interface, dict.fromkeys(shapes_of(tuple(self.bodies))))
        return [Boundary(), *(one for one in inner if not self.domain.is_empty(one))] if self.domain.shape else []

    def filled(self, tiling: Tiling, region: Region | None = None) -> np.ndarray:
        """The boxes that hold some of a body, or of any."""
        if region is None:
            return functools.reduce(np.union1d, (self.filled(tiling, body) for body in dict.fromkeys(self.bodies)))
        if self.domain.has_facets(region):
            return np.flatnonzero(
                on_facets.filled(strata(self.domain, region, graded=True), tiling.lower, tiling.upper)
            )
        return np.unique(self.of_region(region, tiling, (), 1).hosts)

    def across_edges(self, tiling: Tiling) -> np.ndarray:
        """For each box, the axes across the slanted and curved inner edges of a solid that touch it."""
        domain, found = self.domain, np.zeros(tiling.lower.shape, bool)
        for body in dict.fromkeys(self.bodies) if domain.space == 3 else ():
            shapes = shapes_of((Boundary(domain.shape), body))
            if not all(isinstance(part, Box) for shape in shapes for part in primitives(shape)):
                found[:, :3] |= features.across_edges(domain, body, tiling.lower, tiling.upper)
        return found

    def bending(self, tiling: Tiling, region: Region) -> np.ndarray:
        """For each box, the axes along which a region's walls turn too far, or are too many, for one patch."""
        domain, longest = self.domain, np.full(tiling.lower.shape, np.inf)
        crowded = np.zeros(tiling.lower.shape, bool)
        if domain.has_facets(region):
            crowded[:, : domain.space] = features.bending(domain, region, tiling.lower, tiling.upper)
            return crowded & (2 * tiling.half > SMALLEST_BEND * domain.frame.size[: domain.space].max())
        counts = np.zeros(len(tiling))
        for wall in (wall for (wall, *_) in carriers_of(domain, region) if wall.level is None):
            counts += (cut := meets(wall, tiling))
            if not wall.flat:
                side = CURVED * np.sqrt(-wall.matrix[-1, -1])
                sides = np.ix_(cut, np.array(wall.axes))
                longest[sides] = np.minimum(longest[sides], side)
        crowded[:, : domain.space] = (counts > MOST_WALLS)[:, None]
        longest[crowded] = np.minimum(longest, 1e-2 * domain.frame.size)[crowded]
        return 2 * tiling.half > longest

    def of_region(self, region: Region, tiling: Tiling, joints: Sequence[Joint], order: int) -> Rule:
        """A plane inside the domain is cut by the joints that lie in it, so that each piece has one box on a side."""
        if self.domain.has_facets(region):
            return self._joined(
                on_facets.in_boxes(strata(self.domain, region, graded=True), tiling.lower, tiling.upper, order)
            )
        hosts, inner = [], not self.domain.on_boundary(region)
        for carrier in carriers_of(self.domain, region):
            plane = (carrier[0].axes[0], carrier[0].level) if inner and len(carrier) == 1 else None
            own = [joint for joint in joints if (joint.axis, joint.lower[joint.axis]) == plane]
            hosts += [_Host(joint.below, carrier, _thickened(joint, tiling), False) for joint in own]
            near = functools.reduce(np.logical_and, (meets(s, tiling) for s in carrier), np.full(len(tiling), True))
            for index in np.flatnonzero(near).tolist():
                box = Frame(tiling.lower[index], tiling.upper[index])
                hosts.append(_Host(index, carrier, box, True if own and not _crosses(carrier[0], box) else None))
        return self._rule(region, hosts, order)

    def of_joints(self, joints: Sequence[Joint], tiling: Tiling, order: int, region: Region = Whole()) -> Rule:  # noqa: B008
        """The parts of the joints that have a region on both sides."""
        if self.domain.has_facets(region):
            return self._joined(on_facets.on_joints(strata(self.domain, region, graded=True), joints, order))
        planes = functools.cache(lambda axis, level: (axis_plane(axis, level, self.domain.frame),))
        hosts = [_Host(i, planes(j.axis, j.lower[j.axis]), _thickened(j, tiling), False) for i, j in enumerate(joints)]
        return self._rule(region, hosts, order, across=True)

    def _joined(self, pieces: Sequence[Piece]) -> Rule:
        none = Points(np.empty((0, self.domain.axes)), np.empty((0, self.domain.space)), np.empty((0, 2)))
        at, normals, weights = joined([none, *(one.points for one in pieces)])
        starts = np.cumsum([0, *(len(one.points.at) for one in pieces)])
        hosts, creased = np.array([one.host for one in pieces], int), np.array([one.creased for one in pieces], bool)
        return Rule(Points(at, normals, weights[:, 0].copy()), starts, hosts, weights[:, 1].copy(), creased)

    def _rule(self, region: Region, hosts: Iterable[_Host], order: int, across: bool = False) -> Rule:
        domain = self.domain
        surfaces, exact = borders_of(domain, (Boundary(domain.shape), region))
        cuts = Arrangement(surfaces, domain.frame)
        pieces: dict[tuple, tuple[_Host, list[_Part]]] = {}
        for host in hosts:
            carrier, box = host.carrier, host.box
            crossing = [s for s in cuts.meeting(box.lower, box.upper) if _crosses(s, box)]
            # The planes of two shapes may coincide, and must then give one piece.
            shape = tuple((s.axes[0], s.level) if s.level is not None else s for s in carrier)
            key = (box.lower.tobytes(), box.upper.tobytes(), shape, *crossing)
            if key not in self._known:
                self._known[key] = _parts(carrier, crossing, box, domain.frame)
            pieces.setdefault(key, (host, self._known[key]))
        listed = [(piece, host, part) for piece, (host, own) in enumerate(pieces.values()) for part in own]
        centres = np.reshape([part.centre for *_, part in listed], (-1, domain.axes))
        kept = domain.contains(region if exact else Whole(), centres, CELL_SLACK)
        kept[kept] = self._are_own(region, [one[1] for one in itertools.compress(listed, kept)], centres[kept], across)
        parts = [(piece, host.number, part) for piece, host, part in itertools.compress(listed, kept)]
        # A piece of many cells takes not many more points than a whole box.
        demands = np.bincount([piece for piece, *_ in parts], [_orders(part, 1.0).prod() for *_, part in parts])
        lowered = np.minimum(CROWDED / np.maximum(demands, 1e-9), 1.0)
        rules = [_placed(part, order * lowered[piece] ** (1 / max(len(part.extents), 1))) for piece, _, part in parts]
        at = np.vstack([np.empty((0, domain.axes)), *(at for at, _ in rules)])
        weight = np.concatenate([[], *(weight for _, weight in rules)])
        labels = np.repeat(np.reshape([part[:2] for part in parts], (-1, 2)), [len(w) for _, w in rules], axis=0)
        if not exact:
            inside = domain.contains(region, at)
            at, weight, labels = at[inside], weight[inside], labels[inside]
        starts = np.flatnonzero(np.diff(labels[:, 0], prepend=-1))
        points = Points(at, domain.normals(region, at), weight)
        return Rule(points, np.r_[starts, len(at)], labels[starts, 1].astype(int))

    def _are_own(self, region: Region, hosts: Sequence[_Host], at: np.ndarray, across: bool) -> np.ndarray:
        """Whether each point belongs to its host. A wall is no joint, and one in a face is in the box behind that."""
        domain, space = self.domain, self.domain.space
        if across:
            return ~domain.contains(Either((Boundary(), *map(Interface, shapes_of((region,))))), at, CELL_SLACK)
        if not any(host.carrier for host in hosts):
            return np.ones(len(at), bool)
        behind = at[:, :space] - domain.normals(region, at) * domain.frame.margin(CELL_SLACK)[:space]
        lower, upper = np.transpose([(host.box.lower[:space], host.box.upper[:space]) for host in hosts], (1, 0, 2))
        own = ((lower <= behind) & (behind <= upper)).all(axis=1)
        if rows := [index for index, host in enumerate(hosts) if host.walls is not None]:
            own[rows] &= domain.contains(Boundary(), at[rows], CELL_SLACK) == [hosts[index].walls for index in rows]
        return own


def meets(surface: Surface, tiling: Tiling) -> np.ndarray:
    """Which boxes the surface may touch."""
    slack = 1e-9 * tiling.half
    near = ((tiling.lower - slack <= surface.extent.upper) & (surface.extent.lower <= tiling.upper + slack)).all(axis=1)
    return near if surface.level is not None else near & _changes_sign(surface, tiling.middle, tiling.half)


def _changes_sign(surface: Surface, middle: np.ndarray, half: np.ndarray) -> np.ndarray:
    """By a bound on the quadric's range over each box."""
    value, gradient = surface.value_and_gradient(middle)
    bend = np.einsum("...i,ij,...j", half, np.abs(surface.matrix[:-1, :-1]), half)
    return np.abs(value) < (np.abs(gradient) * half).sum(axis=-1) + bend


def _crosses(surface: Surface, box: Frame) -> bool:
    if surface.level is None:
        return bool(_changes_sign(surface, (box.lower + box.upper) / 2, box.size / 2))
    axis = surface.axes[0]
    return bool(box.lower[axis] + box.tolerance[axis] < surface.level < box.upper[axis] - box.tolerance[axis])


def _thickened(joint: Joint, tiling: Tiling) -> Frame:
    depth = 1e-3 * tiling.half[[joint.below, joint.above]].min(axis=0) * (np.arange(len(joint.lower)) == joint.axis)
    return Frame(joint.lower - depth, joint.upper + depth)


def _parts(carrier: Carrier, crossing: list[Surface], box: Frame, whole: Frame) -> list[_Part]:
    planes = {surface.axes[0]: surface.level for surface in carrier if surface.level is not None}
    crossing = [s for s in crossing if s.level is None or s.axes[0] not in planes]
    if len(planes) == len(carrier) and not crossing:
        centre, extents = (box.lower + box.upper) / 2, box.size.copy()
        centre[list(planes)], extents[list(planes)] = list(planes.values()), 0.0
        return [_Part(centre, None, extents)]
    carrier = tuple(s if s.level is None else axis_plane(s.axes[0], s.level, whole) for s in carrier)
    parts = []
    for cell in decompose(carrier, Arrangement([*sides(box, range(len(box.lower))), *crossing], box)):
        if box.holds(cell.centre, box.tolerance):
            rank = len(cell.axes)
            ends = cell.place(np.vstack([0.5 + sign * 0.49 * np.eye(rank) for sign in (1, -1)]))[0]
            parts.append(_Part(cell.centre, cell, np.linalg.norm((ends[:rank] - ends[rank:]) / box.size, axis=1)))
    return parts


def _orders(part: _Part, order: float) -> np.ndarray:
    """The points along each axis of a part, before rounding."""
    return order * np.sqrt(np.minimum(part.extents + 0.03, 1.3)) if part.cell else np.where(part.extents, order, 1)


def _placed(part: _Part, order: float) -> tuple[np.ndarray, np.ndarray]:
    unit, weights = tensor(tuple(np.ceil(_orders(part, order)).astype(int).tolist()))
    if part.cell is None:
        return part.centre + (unit - 0.5) * part.extents, weights * part.extents[part.extents > 0].prod()
    at, density = part.cell.place(unit)
    return at, weights * density


def levels(domain: Domain, region: Region) -> Iterator[tuple[int, float]]:
    """The planes square to an axis in which the domain's walls or a region's borders lie. Small facets do not count."""
    if not domain.has_facets(region):
        walls = borders_of(domain, (region,))[0]
        yield from ((wall.axes[0], wall.level) for wall in walls if wall.level is not None)
        return
    for part in parts_in(region):
        if isinstance(part, Slice):
            yield part.axis, part.value
        elif isinstance(part, Where):
            yield from ((w.axes[0], w.level) for w in borders(part.condition, domain.frame)[0] if w.level is not None)
    for shape in dict.fromkeys(shapes_of((region,))):
        if any(isinstance(leaf, Mesh) and not leaf.closed for leaf in leaves(shape)):
            continue  # a named part of the boundary has no planes but the domain's
        found = features.planes(domain, Boundary() if shape == domain.shape else Interface(shape))
        least = SMALLEST_PLANE * domain.frame.size[: domain.space].prod()
        yield from ((axis, level) for (axis, level, _), size in found.items() if size * domain.frame.size[axis] > least)
