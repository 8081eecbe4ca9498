"""A region as solids or facets, each over a box in time and the ranged parameters."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pinnc.formula import Formula, axes_of, evaluate
from pinnc.geometry.body import Body
from pinnc.geometry.conditions import borders, comparisons
from pinnc.geometry.facets.cutting import Facets, cut_at, settled
from pinnc.geometry.facets.snapping import sources
from pinnc.geometry.facets.solids import fineness_for, shell
from pinnc.geometry.membership import contains, member, surroundings
from pinnc.geometry.regions import (
    Both,
    Boundary,
    Either,
    Except,
    Interface,
    Region,
    Slice,
    Where,
    Whole,
    parts_in,
    shapes_of,
)
from pinnc.geometry.shapes import Box, Difference, Implicit, Intersection, Shape, Union, hull, primitives
from pinnc.geometry.simplices import area_vectors, diameters, measures, sides_of, unit
from pinnc.geometry.surfaces import Frame, axis_plane
from pinnc.geometry.transforms import cut
from pinnc.geometry.walls import Freeform, Wall, outline

SLACK = 1e-9
CHECKED = 100_000  # facets of a combined shape, up to which each is checked against the true walls


class Stratum(NamedTuple):
    """`span` is the box on the axes after those of space. It has no width where the region has one value."""

    part: Shape | Facets
    span: Frame

    @property
    def facets(self) -> Facets:
        assert isinstance(self.part, Facets)
        return self.part

    def rank(self, space: int) -> int:
        own = self.part.corners.shape[1] - 1 if isinstance(self.part, Facets) else space
        return own + int(np.count_nonzero(self.span.size))

    def in_span(self, at: np.ndarray) -> np.ndarray:
        """Points in space, at the middle of the span."""
        return np.hstack([at, np.tile((self.span.lower + self.span.upper) / 2, (len(at), 1))])


@dataclass(frozen=True, eq=False)
class Strata:
    """The parts of the region's highest dimension. Unless `exact`, they only cover it, since a border moves in time."""

    domain: Body
    region: Region
    fineness: int
    parts: tuple[Stratum, ...]
    exact: bool
    graded: bool


def volume(shape: Shape, fineness: int) -> float:
    facets = shell(shape, fineness)
    return float(np.vecdot(area_vectors(facets), facets[:, 0] - hull(shape)[0]).sum() / facets.shape[2])


@functools.lru_cache(maxsize=256)
def strata(
    domain: Body, region: Region, others: tuple[Region, ...] = (), finer: int = 0, graded: bool = False
) -> Strata:
    """No facet is crossed by a border of the other regions. `finer` adds to the fineness that the shapes call for.

    `graded` facets are finer at inner edges, as the rows of a solve need them.
    """
    assert domain.shape is not None
    cover = _covering(domain, region, True) or Whole()
    fineness = max(_fineness(domain, cover) + finer, 0)
    spans, found, least = list(_spans(domain, (cover, *others))), [], SLACK * volume(domain.shape, 0)
    for span in spans:
        shape = _as_shape(domain, cover, span)
        if shape and np.less(*hull(shape)).all() and volume(shape, fineness) > least:
            found.append(Stratum(shape, span))
    facets = _facets(domain, cover, others, fineness, graded) if _carriers(domain, cover) - {Whole()} else None
    while facets:
        for span in spans:
            if (kept := members(domain, cover, Stratum(facets, span))).any():
                found.append(Stratum(facets.only(kept), span))
        facets = None if found or facets.corners.shape[1] == 1 or not _may_be_thinner(cover) else _sides(domain, facets)
    rank = max((one.rank(domain.space) for one in found), default=0)
    return Strata(
        domain, region, fineness, tuple(s for s in found if s.rank(domain.space) == rank), cover == region, graded
    )


def members(domain: Body, region: Region, stratum: Stratum) -> np.ndarray:
    """Which facets lie in a region."""
    facets = stratum.facets
    at = stratum.in_span(facets.centres)
    return member(domain, region, at, domain.frame.margin(SLACK), np.ones(len(at), bool), ~facets.outer)


def _fineness(domain: Body, region: Region) -> int:
    assert domain.shape is not None
    curves = (
        Implicit(("add", left, ("mul", -1.0, right)), Box(*map(tuple, hull(domain.shape))))
        for part in parts_in(region)
        if isinstance(part, Where)
        for left, right in comparisons(part.condition)
        if set() < axes_of(("add", left, right)) <= set(range(domain.space))
    )
    return fineness_for(Union((domain.shape, *shapes_of((region,)), *curves)))


def _covering(domain: Body, region: Region, larger: bool) -> Region | None:
    """A larger or a smaller region, without the conditions that tie a later axis to any other."""
    match region:
        case Where(within, condition):
            used = (axes_of(("add", *sides)) for sides in comparisons(condition))
            inner, tied = _covering(domain, within, larger), any(len(a) > 1 and max(a) >= domain.space for a in used)
            return (inner if larger else None) if tied else inner and replace(region, region=inner)
        case Except(first, second):
            kept, removed = _covering(domain, first, larger), _covering(domain, second, not larger)
            return kept and (Except(kept, removed) if removed else kept)
        case Both(parts) | Either(parts):
            found = tuple(filter(None, (_covering(domain, part, larger) for part in parts)))
            return type(region)(found) if found and (isinstance(region, Either) or len(found) == len(parts)) else None
    return region


def _spans(domain: Body, regions: tuple[Region, ...]) -> Iterator[Frame]:
    frame, parts, along = domain.frame, [part for region in regions for part in parts_in(region)], []
    planes = [wall for part in parts if isinstance(part, Where) for wall in borders(part.condition, frame)[0]]
    for axis in range(domain.space, domain.axes):
        first, last = frame.lower[axis], frame.upper[axis]
        values = {part.value for part in parts if isinstance(part, Slice) and part.axis == axis}
        levels = {wall.level for wall in planes if wall.axes == [axis] and wall.level is not None}
        marks = sorted(mark for mark in {first, last, *values, *levels} if first <= mark <= last)
        along.append([*itertools.pairwise(marks), *((mark, mark) for mark in marks if mark in values)])
    return (Frame(*np.reshape(ends, (-1, 2)).T.astype(float)) for ends in itertools.product(*along))


def _as_shape(domain: Body, region: Region, span: Frame) -> Shape | None:
    """The part of a region that has a volume in space, over a span."""
    space = domain.space
    match region:
        case Whole():
            return domain.shape
        case Slice(axis, value) if axis >= space:
            return domain.shape if span.lower[axis - space] == value == span.upper[axis - space] else None
        case Where(within, condition):
            shape = _as_shape(domain, within, span)
            return shape and cut(shape, _decided(condition, space, (span.lower + span.upper) / 2))
        case Except(first, second):
            kept, removed = _as_shape(domain, first, span), _as_shape(domain, second, span)
            return None if kept == removed else kept and (Difference(kept, removed) if removed else kept)
        case Both(parts) | Either(parts):
            found = [_as_shape(domain, part, span) for part in parts]
            shapes = tuple(dict.fromkeys(filter(None, found)))
            if shapes and not (isinstance(region, Both) and None in found):
                return shapes[0] if len(shapes) == 1 else (Intersection if isinstance(region, Both) else Union)(shapes)
    return None


def _decided(condition: Formula, space: int, later: np.ndarray) -> Formula:
    """With the later axes at these values."""
    if not isinstance(condition, tuple) or not (axes := axes_of(condition)) or max(axes) < space:
        return condition
    if min(axes) >= space:
        return ("less", 0.0, float(evaluate(condition, np.r_[np.zeros(space), later], {})))
    return (condition[0], *(_decided(part, space, later) for part in condition[1:]))


def _carriers(domain: Body, region: Region) -> set[Region]:
    """Regions in space whose union holds this one."""
    match region:
        case Boundary():
            return {Boundary()}
        case Slice(axis):
            return {Boundary(), region} if axis < domain.space else {Whole()}
        case Except(within, _) | Where(within, _):
            return _carriers(domain, within)
        case Either(parts):
            return set().union(*(_carriers(domain, part) for part in parts))
        case Both(parts):
            found = [_carriers(domain, part) for part in parts]
            thin = [one for one in found if Whole() not in one]
            return min(thin, key=len) if thin else set().union(*found)
    return {region}


def _may_be_thinner(region: Region) -> bool:
    """Whether it may be made of edges or corners: where surfaces cross, or a slice only touches the domain."""
    parts = list(parts_in(region))
    return any(isinstance(part, Both) for part in parts) or all(isinstance(part, Slice | Either) for part in parts)


def _facets(domain: Body, region: Region, others: tuple[Region, ...], fineness: int, graded: bool) -> Facets:
    assert domain.shape is not None
    frame, regions = _space(domain), (region, *others)
    parts = [part for one in regions for part in parts_in(one)]
    given = [
        axis_plane(one.axis, one.value, frame) for one in parts if isinstance(one, Slice) and one.axis < domain.space
    ]
    solids = [own for shape in shapes_of(regions) for own in primitives(shape)]
    solids += [
        own
        for part in parts
        if isinstance(part, Where)
        for sides in comparisons(part.condition)
        if set() < axes_of(("add", *sides)) <= set(range(domain.space))
        for own in primitives(cut(domain.shape, ("less", *sides)) or domain.shape)
    ]
    found, earlier = [], list[Region]()
    for carrier in sorted(_carriers(domain, region) - {Whole()}, key=repr):
        facets, own = _carried(domain, carrier, fineness, graded), {*primitives(domain.shape)}
        own.update(primitives(carrier.shape) if isinstance(carrier, Interface) else ())
        walls = [*given, *(wall for one in dict.fromkeys(solids) if one not in own for wall in outline(one, frame))]
        for wall in walls:
            facets = cut_at(facets, wall, fineness)
        if any(isinstance(w, Freeform) and getattr(w.source, "closed", False) for w in walls):
            facets = settled(facets, functools.partial(_kinds, domain, regions), frame)
        if carrier != Boundary():
            for other in earlier:
                facets = facets.only(
                    ~contains(domain, other, _whole(domain, facets.centres), domain.frame.margin(SLACK))
                )
            earlier.append(carrier)
        found.append(facets)
    return _without_slivers(Facets.joined(found), frame)


def _kinds(domain: Body, regions: tuple[Region, ...], at: np.ndarray) -> np.ndarray:
    """For each point, whether each of the regions' shapes is around it."""
    frame = _space(domain)
    around = (surroundings(shape, frame, at, frame.margin(SLACK)) for shape in dict.fromkeys(shapes_of(regions)))
    return np.column_stack([column for pair in around for column in pair])


def _space(domain: Body) -> Frame:
    return _first_axes(domain.frame, domain.space)


@functools.lru_cache(maxsize=256)
def _first_axes(frame: Frame, count: int) -> Frame:
    return Frame(frame.lower[:count], frame.upper[:count])


def _whole(domain: Body, at: np.ndarray) -> np.ndarray:
    return np.hstack([at, np.tile(domain.frame.lower[domain.space :], (len(at), 1))])


def _without_slivers(facets: Facets, frame: Frame) -> Facets:
    widths = measures(facets.corners) / (diameters(facets.corners) + 1e-300) ** (facets.corners.shape[1] - 2)
    return facets.only(widths > 4 * np.linalg.norm(frame.margin(SLACK)))


@functools.lru_cache(maxsize=64)
def _carried(domain: Body, carrier: Region, fineness: int, graded: bool) -> Facets:
    """The facets of the boundary; or those of an interface or a slice that run through the inside."""
    shape, frame = domain.shape, _space(domain)
    assert shape is not None
    behind: Shape | None = shape
    if isinstance(carrier, Interface):
        behind = Intersection((shape, carrier.shape))
    elif isinstance(carrier, Slice):
        inner = frame.lower[carrier.axis] < carrier.value < frame.upper[carrier.axis]
        upper = np.where(np.arange(domain.space) == carrier.axis, carrier.value, frame.upper + frame.size)
        behind = Intersection((shape, Box(tuple(frame.lower - frame.size), tuple(upper)))) if inner else None
    corners = shell(behind, fineness, graded) if behind else np.empty((0, domain.space, domain.space))
    if isinstance(carrier, Slice):
        corners = corners[(abs(corners[..., carrier.axis] - carrier.value) <= frame.margin(SLACK)[carrier.axis]).all(1)]
    normals, outer = unit(area_vectors(corners)), np.full(len(corners), carrier == Boundary())
    walls: tuple[Wall, ...] = outline(behind or shape, frame)
    facets = Facets(corners, normals, outer, sources(corners, normals, walls, fineness), fineness)
    if carrier == Boundary() and (len(primitives(shape)) == 1 or len(corners) > CHECKED):
        return facets
    # Where two walls nearly coincide, their facets cross, and leave pieces of a boundary that is not there.
    some, every = surroundings(shape, frame, facets.centres, frame.margin(SLACK))
    return facets.only(some & ~every if carrier == Boundary() else every)


def _sides(domain: Body, facets: Facets) -> Facets:
    """The edges of triangles, or the ends of segments, each once. Those on the boundary keep its normal."""
    corners, parents = sides_of(facets.corners)
    sides = replace(facets.only(parents), corners=corners)
    sides = sides.only(np.argsort(~sides.outer, kind="stable"))
    frame = _space(domain)
    places = np.rint((sides.corners.mean(axis=1) - frame.lower) / frame.size / SLACK / 10)
    sides = sides.only(np.sort(np.unique(places, axis=0, return_index=True)[1]))
    assert domain.shape is not None
    outer, inner = sides.outer.copy(), ~sides.outer
    outer[inner] = ~surroundings(domain.shape, frame, sides.centres[inner], frame.margin(SLACK))[1]
    return replace(sides, outer=outer)
