"""The smooth parts of the boundary in space, and the corners between them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pinnc.formula import Formula
from pinnc.geometry.body import Body
from pinnc.geometry.cells import Cell
from pinnc.geometry.layouts import has_facets, layout
from pinnc.geometry.partition import partition
from pinnc.geometry.regions import Both, Boundary, Either, Except, Region, Slice, Where
from pinnc.geometry.relations import on_boundary
from pinnc.geometry.shapes import Ball, Point
from pinnc.geometry.surfaces import Surface, axis_plane

SAME_POINT = 1e-7  # of the domain's size: the end of an arc at its rim is known to the root of the rounding
SAME_ANGLE = 1e-5


@dataclass(frozen=True)
class Face:
    """`normal` is None on a curved wall. `distance` is about that from the whole wall, and positive inside.

    With facets, all but the flat ends of the axes is one face, which has neither.
    """

    region: Region
    normal: Point | None
    distance: Formula | None


@dataclass(frozen=True)
class Corner:
    """The domain fills `angle` radians, counter-clockwise from the direction `start`."""

    point: Point
    start: float
    angle: float


def faces(domain: Body) -> tuple[Face, ...]:
    if has_facets(domain):
        return tuple(_of_facets(domain))
    parts = partition(domain, Boundary())
    margin = domain.frame.margin(1e-9)
    groups: dict[Surface, dict[float, list[Cell]]] = {}
    for index, cell in enumerate(parts.cells):
        (own,) = cell.carrier
        surface = next((other for other in groups if _coincide(other, own, cell.centre, margin)), own)
        at = cell.centre[None] if parts.exact else parts.sample_points[own.touches(parts.sample_points, margin)][:1]
        side = float(np.sign(parts.normal(index, at)[0] @ surface.normal(at)[0, : domain.space]))
        groups.setdefault(surface, {}).setdefault(side, []).append(cell)
    found = []
    for surface, by_side in groups.items():
        for side, cells in by_side.items():
            face = _flat_face(domain, surface, side) if surface.flat else _round_face(domain, surface, side)
            if len(by_side) > 1:  # the domain lies now on one side of the surface, now on the other
                within = ("or", *(_within(cell, domain.space) for cell in cells))
                face = Face(Where(face.region, within), face.normal, face.distance)
            found.append(face)
    return tuple(found)


def corners(domain: Body) -> tuple[Corner, ...]:
    if domain.space != 2 or has_facets(domain):
        return ()
    parts = partition(domain, Boundary())
    rays = []  # each end of each cell: its point, its direction from there, and whether the domain is on its left
    for index, cell in sorted(enumerate(parts.cells), key=lambda item: not item[1].straight):
        unit = np.full((3, parts.rank), 0.5)
        unit[:, 0] = 0, 1, 0.5
        at = cell.place(unit)[0]
        for point, normal in zip(at[:2, :2], parts.normal(index, at[:2]), strict=True):
            tangent = np.array([-normal[1], normal[0]])
            left = tangent @ (at[2, :2] - point) > 0
            rays.append((point, np.arctan2(*(tangent if left else -tangent)[::-1]), left))
    if not rays:
        return ()
    points, directions, lefts = map(np.array, zip(*rays, strict=True))
    found = []
    for point, start in zip(points[lefts], directions[lefts], strict=True):
        here = (abs(points - point) <= domain.frame.margin(SAME_POINT)[:2]).all(axis=1)
        turns = np.sort((directions[here & ~lefts] - start + SAME_ANGLE) % (2 * np.pi) - SAME_ANGLE)
        if len(turns) and abs(turns[0] - np.pi) > SAME_ANGLE:
            place = tuple(points[here][0].tolist())
            found.append(Corner(place, float(start % (2 * np.pi)), max(float(turns[0]), 0.0)))
    return tuple(sorted(found, key=lambda corner: (corner.point, corner.start)))


def _of_facets(domain: Body) -> Iterator[Face]:
    from pinnc.geometry.facets.features import planes  # slow to import

    found = planes(domain, Boundary())
    ends = [(axis, level, side) for axis, level, side in found if level in (domain.lower[axis], domain.upper[axis])]
    ends = [end for end in ends if end[0] not in domain.periodic and Slice(*end[:2]) != domain.pole]
    faces = [_flat_face(domain, axis_plane(axis, level, domain.frame), side) for axis, level, side in ends]
    rest = Except(Boundary(), Either(tuple(face.region for face in faces))) if faces else Boundary()
    yield from faces + [Face(rest, None, None)] * (layout(domain, rest).rank >= 0)


def _coincide(first: Surface, second: Surface, at: np.ndarray, margin: np.ndarray) -> bool:
    """Whether the first surface continues the second, which passes through the point."""
    if not (first.flat and second.flat):
        return np.array_equal(first.matrix, second.matrix) and np.array_equal(first.origin, second.origin)
    value, gradient = first.value_and_gradient(at)
    parallel = abs(first.normal(at) @ second.normal(at)) > 1 - 1e-15
    return bool(parallel and abs(value) <= np.linalg.norm(gradient * margin))


def _offset(axis: int, origin: float) -> Formula:
    return ("add", ("coordinate", axis), -float(origin))


def _flat_face(domain: Body, surface: Surface, side: float) -> Face:
    normal = tuple((side * surface.normal(surface.origin)[: domain.space] + 0.0).tolist())
    value, gradient = surface.value_and_gradient(surface.origin)
    foot = surface.origin - value * gradient / (gradient @ gradient)
    terms = [("mul", -normal[axis], _offset(axis, foot[axis])) for axis in surface.axes]
    if surface.level is None:
        distance = ("add", *terms)
        return Face(Where(Boundary(), ("less_equal", ("abs", distance), 0.0)), normal, distance)
    cut = Slice(surface.axes[0], surface.level)
    return Face(cut if on_boundary(domain, cut) else Both((Boundary(), cut)), normal, terms[0])


def _round_face(domain: Body, surface: Surface, side: float) -> Face:
    centre, radius = tuple(surface.origin[: domain.space].tolist()), float(np.sqrt(-surface.matrix[-1, -1]))
    if not np.allclose(
        form := surface.matrix[: domain.space, : domain.space], np.eye(domain.space), rtol=0, atol=1e-14
    ):
        offsets = [_offset(axis, place) for axis, place in enumerate(centre)]
        square = ("add", *(("mul", float(form[i, j]), offsets[i], offsets[j]) for i, j in np.argwhere(form)))
        distance: Formula = ("mul", -side, ("add", ("pow", ("abs", square), 0.5), -radius))
        return Face(Where(Boundary(), ("less_equal", ("abs", distance), 0.0)), None, distance)
    squares = [("pow", _offset(axis, centre[axis]), 2.0) for axis in range(domain.space)]
    distance = ("mul", -side, ("add", ("pow", ("add", *squares), 0.5), -radius))
    return Face(Boundary(Ball(centre, radius)), None, distance)


def _within(cell: Cell, space: int) -> Formula:
    """The condition of lying in a box around the cell."""
    unit = np.random.default_rng(0).choice((0.0, 0.5, 1.0), (256, len(cell.axes)))
    at = cell.place(unit)[0][:, :space]
    above = [("less_equal", float(value), ("coordinate", axis)) for axis, value in enumerate(at.min(axis=0))]
    below = [("less_equal", ("coordinate", axis), float(value)) for axis, value in enumerate(at.max(axis=0))]
    return ("and", *above, *below)
