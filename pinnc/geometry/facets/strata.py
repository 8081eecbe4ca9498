"""A region as solids or facets, each over a box in time and the ranged parameters."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pinnc.formula import Formula, axes_of, evaluate
from pinnc.geometry.body import SLACK, Body
from pinnc.geometry.conditions import borders, comparisons, spatial_comparisons
from pinnc.geometry.cuts import cut
from pinnc.geometry.facets.carriers import carriers, facets_for, sides
from pinnc.geometry.facets.cutting import Facets
from pinnc.geometry.facets.solids import fineness_for, shell
from pinnc.geometry.membership import member
from pinnc.geometry.regions import Both, Either, Except, Region, Slice, Where, Whole, parts_in, shapes_of
from pinnc.geometry.shapes import Difference, Intersection, Shape, Union, hull
from pinnc.geometry.simplices import area_vectors
from pinnc.geometry.surfaces import Frame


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
    facets = facets_for(domain, cover, others, fineness, graded) if carriers(domain, cover) - {Whole()} else None
    while facets:
        for span in spans:
            if (kept := members(domain, cover, Stratum(facets, span))).any():
                found.append(Stratum(facets.only(kept), span))
        facets = None if found or facets.corners.shape[1] == 1 or not _may_be_thinner(cover) else sides(domain, facets)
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
    conditions = (part.condition for part in parts_in(region) if isinstance(part, Where))
    cuts = (cut(domain.shape, one) for condition in conditions for one in spatial_comparisons(condition, domain.space))
    return fineness_for(Union((domain.shape, *shapes_of((region,)), *filter(None, cuts))))


def _covering(domain: Body, region: Region, larger: bool) -> Region | None:
    """A larger or a smaller region, without the conditions that tie a later axis to any other."""
    match region:
        case Where(within, condition):
            used = (axes_of(("add", *pair)) for pair in comparisons(condition))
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
    walls = [wall for part in parts if isinstance(part, Where) for wall in borders(part.condition, frame)[0]]
    for axis in range(domain.space, domain.axes):
        first, last = frame.lower[axis], frame.upper[axis]
        values = {part.value for part in parts if isinstance(part, Slice) and part.axis == axis}
        levels = {level for wall in walls if wall.axes == [axis] for level in wall.levels}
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


def _may_be_thinner(region: Region) -> bool:
    """Whether it may be made of edges or corners: where surfaces cross, or a slice only touches the domain."""
    parts = list(parts_in(region))
    return any(isinstance(part, Both) for part in parts) or all(isinstance(part, Slice | Either) for part in parts)
