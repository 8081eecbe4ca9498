"""The facets that carry a region without a volume: of the boundary, of slices and of interfaces, cut at its borders."""

import functools
from dataclasses import replace

import numpy as np

from pinnc.geometry.body import SLACK, Body
from pinnc.geometry.conditions import spatial_comparisons
from pinnc.geometry.cuts import cut
from pinnc.geometry.facets.cutting import Facets, cut_at, cut_by
from pinnc.geometry.facets.snapping import sources
from pinnc.geometry.facets.solids import shell
from pinnc.geometry.membership import contains, surroundings
from pinnc.geometry.mesh import Mesh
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
from pinnc.geometry.shapes import Box, Difference, Intersection, Primitive, Shape, hull, primitives
from pinnc.geometry.simplices import BoxIndex, area_vectors, diameters, measures, sides_of, unit
from pinnc.geometry.surfaces import Frame, axis_plane
from pinnc.geometry.walls import Freeform, Wall, outline

CHECKED = 100_000  # facets of a combined shape, up to which each is checked against the true walls


def carriers(domain: Body, region: Region) -> set[Region]:
    """Regions in space whose union holds this one."""
    match region:
        case Boundary():
            return {Boundary()}
        case Slice(axis):
            return {Boundary(), region} if axis < domain.space else {Whole()}
        case Except(within, _) | Where(within, _):
            return carriers(domain, within)
        case Either(parts):
            return set().union(*(carriers(domain, part) for part in parts))
        case Both(parts):
            found = [carriers(domain, part) for part in parts]
            thin = [one for one in found if Whole() not in one]
            return min(thin, key=len) if thin else set().union(*found)
    return {region}


def facets_for(domain: Body, region: Region, others: tuple[Region, ...], fineness: int, graded: bool) -> Facets:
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
        for comparison in spatial_comparisons(part.condition, domain.space)
        for own in primitives(cut(domain.shape, comparison) or domain.shape)
    ]
    found, earlier = [], list[Region]()
    for carrier in sorted(carriers(domain, region) - {Whole()}, key=repr):
        facets = _carried(domain, carrier, fineness, graded)
        behind = Intersection((domain.shape, *([carrier.shape] if isinstance(carrier, Interface) else [])))
        for plane in given:
            facets = cut_at(facets, plane, fineness)
        own = set(primitives(behind))
        for one in (one for one in dict.fromkeys(solids) if one not in own):
            facets = _cut_at_outline(facets, one, frame)
        if flush := [shell(one, fineness) for one in dict.fromkeys(solids) if one in _touching(behind)]:
            facets = cut_by(facets, np.concatenate(flush), _margin(frame))
        if carrier != Boundary():
            for other in earlier:
                facets = facets.only(
                    ~contains(domain, other, _whole(domain, facets.centres), domain.frame.margin(SLACK))
                )
            earlier.append(carrier)
        found.append(facets)
    return _without_slivers(Facets.joined(found), frame)


@functools.lru_cache(maxsize=64)
def _touching(shape: Shape) -> set[Primitive]:
    """The primitives near another that is also kept, or also removed. One facet may span walls of both."""

    def signed(part: Shape, kept: bool) -> list[tuple[Primitive, bool]]:
        if isinstance(part, Difference):
            return signed(part.kept, kept) + signed(part.removed, not kept)
        return [(part, kept)] if isinstance(part, Primitive) else [x for one in part.parts for x in signed(one, kept)]

    parts, kept = zip(*dict.fromkeys(signed(shape, True)), strict=True)
    (lower, upper), margin = np.stack([hull(part) for part in parts], axis=1), _margin(Frame(*hull(shape)))
    pairs = zip(*BoxIndex(lower, upper).pairs(lower - margin, upper + margin), strict=True)
    return {parts[first] for first, second in pairs if first != second and kept[first] == kept[second]}


def _cut_at_outline(facets: Facets, primitive: Primitive, frame: Frame) -> Facets:
    walls = outline(primitive, frame)
    meshes = [wall.source for wall in walls if isinstance(wall, Freeform) and isinstance(wall.source, Mesh)]
    if meshes:  # a named boundary is made of the domain's own facets
        closed = all(mesh.closed for mesh in meshes)
        return cut_by(facets, shell(primitive, facets.fineness), _margin(frame)) if closed else facets
    return functools.reduce(functools.partial(cut_at, fineness=facets.fineness), walls, facets)


def _margin(frame: Frame) -> float:
    return float(frame.margin(SLACK).max())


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
    if carrier != Boundary():  # one flat face may be partly inside, as under a chip on a plate
        facets = cut_by(facets, shell(shape, fineness), _margin(frame))
    # Where two walls nearly coincide, their facets cross, and leave pieces of a boundary that is not there.
    some, every = surroundings(shape, frame, facets.centres, frame.margin(SLACK))
    return facets.only(some & ~every if carrier == Boundary() else every)


def sides(domain: Body, facets: Facets) -> Facets:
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
