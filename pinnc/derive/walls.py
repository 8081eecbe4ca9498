"""The bodies on which fields live, and the walls around them: the domain's boundary, and seams inside it."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Expr

from pinnc.derive.calculus import replaced_here
from pinnc.geometry import (
    Ball,
    Both,
    Boundary,
    Difference,
    Domain,
    Either,
    Except,
    Face,
    Interface,
    Points,
    Region,
    Shape,
    Where,
    Whole,
)
from pinnc.geometry.regions import parts_in
from pinnc.geometry.shapes import Point
from pinnc.geometry.transforms import within
from pinnc.model.bodies import lies_in, resolved, shape_name, shape_of
from pinnc.model.nodes import normal
from pinnc.model.problem import ScalarProblem
from pinnc.model.regions import has_normal

PROBES = 60  # nodes at which two normals are compared


class WallFace(NamedTuple):
    """A smooth part of a wall. One with neither a `normal` nor a `ball` has a curvature that is not known."""

    region: Region
    normal: Point | None
    ball: Ball | None


def bodies(problem: ScalarProblem) -> tuple[Where, ...]:
    regions = (function.region for function in problem.functions if function.role == "field")
    return tuple(dict.fromkeys(region for region in regions if isinstance(region, Where)))


def is_body(problem: ScalarProblem, region: Region | None) -> bool:
    """Whether a region is all that some field lives on, or the whole domain."""
    return region == Whole() or region in bodies(problem)


def body_of(problem: ScalarProblem, target: Expr) -> Region:
    """Where a target is varied. A control is so everywhere, times the indicator of its patch."""
    return next((one.region for one in problem.functions if one.applied == target and one.role == "field"), Whole())


def on_body(problem: ScalarProblem, expression: Expr, body: Region) -> Expr:
    """The expression without the cases that do not arise there."""

    def closed_form(condition: sympy.Basic) -> sympy.Basic:
        return condition.xreplace(problem.parameters)

    return resolved(expression, problem.domain, problem.coordinates, body, problem.written_out, closed_form)


def outline(body: Where) -> Interface:
    """The part of a body's boundary that runs inside the domain, with the normal out of the body."""
    return Interface(shape_of(body), body.text)


def seams(problem: ScalarProblem) -> tuple[Region, ...]:
    """The inner borders of the bodies in disjoint parts. Each faces as the file's first `interface` there."""
    regions = (equation.region for equation in problem.equations if equation.region and not equation.origin)
    named = tuple(dict.fromkeys(part for region in regions for part in parts_in(region) if _is_interface(part)))
    return _seams(problem.domain, own, named, problem.source.text) if (own := bodies(problem)) else ()


def _is_interface(region: Region) -> bool:
    return isinstance(region, Where) and isinstance(region.region, Interface) and region.text.startswith("interface")


@functools.lru_cache(maxsize=64)
def _seams(domain: Domain, own: tuple[Where, ...], named: tuple[Region, ...], source: str) -> tuple[Region, ...]:
    """Regions are equal however they are spelled, so the `source` keeps one file's names from another's."""

    def between(first: Where, second: Shape, name: str = "") -> Region:
        text = f"interface({shape_name(first)}, {name})" if name and shape_name(first) else ""
        return Where(Interface(shape_of(first)), within(second), text)

    def candidates() -> Iterator[Region]:
        yield from (region for region in named if lies_in(domain, region, skeleton))
        for first, second in itertools.combinations(own, 2):
            if domain.dimension(Where(first, second.condition)) <= rank:
                yield between(first, shape_of(second), shape_name(second))
        assert domain.shape
        yield from (between(body, Difference(domain.shape, shape_of(body))) for body in own)

    skeleton, rank = Either(tuple(map(outline, own))), domain.dimension(Whole()) - 1
    found: list[Region] = []
    for region in candidates():
        if domain.dimension(region) < rank:
            continue
        earlier = [other for other in found if domain.overlap(region, other)]
        if domain.dimension(region := Except(region, Either(tuple(earlier))) if earlier else region) == rank:
            found.append(region)
            if lies_in(domain, skeleton, Either(tuple(found))):
                break
    return tuple(found)


def walls_under(problem: ScalarProblem, region: Region) -> list[Region]:
    """The walls that a region lies in, if it has their dimension and no other part."""
    domain, inner = problem.domain, seams(problem)
    if domain.dimension(region) != domain.dimension(Whole()) - 1:
        return []
    if domain.on_boundary(region):
        return [Boundary()]
    met = [wall for wall in (Boundary(), *inner) if domain.overlap(region, wall)] if inner else []
    return met if met and lies_in(domain, region, Either(tuple(met))) else []


def walls_meet(problem: ScalarProblem) -> bool:
    """Whether a seam may end on the boundary or on another seam."""
    domain = problem.domain
    shared = (body for body in bodies(problem) if not domain.is_empty(Where(Boundary(), body.condition)))
    return len(seams(problem)) > 1 or not all(lies_in(domain, Boundary(), body) for body in shared)


def runs_through(problem: ScalarProblem, surface: Region, region: Region | None) -> bool:
    """Whether a region is the domain, or a body that holds all of a surface and does not end at it."""
    if not isinstance(region, Where) or region not in bodies(problem):
        return region == Whole()
    return lies_in(problem.domain, surface, Except(region, outline(region)))


def may_reach(problem: ScalarProblem, surface: Region, region: Region | None) -> bool:
    """False for a body that holds no part of a surface."""
    if not isinstance(region, Where) or region not in bodies(problem):
        return True
    return problem.domain.overlap(surface, Where(surface, region.condition))


def faces(problem: ScalarProblem, wall: Region) -> list[WallFace]:
    """A seam takes its faces from the shape that its normal points out of."""
    domain = problem.domain
    if wall == Boundary():
        return [WallFace(face.region, face.normal, _ball(face)) for face in domain.faces()]

    def moved(region: Region, face: Face) -> Region:
        match region:
            case Boundary(None):
                return wall
            case Boundary() if face.distance:
                return Where(wall, ("less_equal", ("abs", face.distance), 0.0))
            case Where(part, _):
                return replace(region, region=moved(part, face))
            case Both((_, cut)):
                return Both((wall, cut))
            case Except(_, Either(parts)):
                return Except(wall, Either(tuple(moved(part, face) for part in parts)))
        return Both((wall, region))

    shape = next(part.shape for part in parts_in(wall) if isinstance(part, Interface))
    return [WallFace(moved(face.region, face), face.normal, _ball(face)) for face in Domain(shape).faces()]


def _ball(face: Face) -> Ball | None:
    shapes = (part.shape for part in parts_in(face.region) if isinstance(part, Boundary))
    return next((shape for shape in shapes if isinstance(shape, Ball)), None)


def opposed(problem: ScalarProblem, region: Region, points: Points) -> np.ndarray:
    """At which points of a wall a region's normal points the other way. A slice inside the domain has none."""
    if not any(isinstance(part, Interface) for part in parts_in(region)):
        return np.zeros(len(points.at), bool)
    own = problem.domain.contains(region, points.at)
    own[own] = (problem.domain.normals(region, points.at[own]) * points.normal[own]).sum(axis=1) < 0
    return own


def faces_forward(problem: ScalarProblem, region: Region) -> bool:
    """Whether a region has the normal of the derived conditions, wherever it meets a seam."""
    domain = problem.domain
    met = [Both((seam, region)) for seam in seams(problem) if not domain.is_empty(Both((seam, region)))]
    backward = any(opposed(problem, region, domain.quadrature(part, PROBES)).any() for part in met)
    return not met or (has_normal(domain, region) and not backward)


def turned(problem: ScalarProblem, expression: Expr) -> Expr:
    """The same in terms of the opposite normal."""
    return replaced_here(expression, {normal(axis): -normal(axis) for axis in range(problem.domain.space)})
