"""Moves points onto a region, so that a search can follow its walls and reach its edges and corners."""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from pinnc.geometry import Both, Boundary, Domain, Interface, Points, Region
from pinnc.geometry.cells import Cell
from pinnc.geometry.partition import partition
from pinnc.geometry.regions import shapes_of
from pinnc.geometry.simplices import bounds, closest

if TYPE_CHECKING:
    from pinnc.geometry.facets.strata import Stratum

FACETS = 24  # that are tried for one cloud of points: more than meet at any usual corner


@functools.lru_cache(maxsize=64)
def walls_of(domain: Domain, region: Region) -> tuple[Region, ...]:
    """Where a region that has a volume in space meets the boundary, or the outline of a shape that it names."""
    timed = domain.time is not None
    if not domain.space or domain.dimension(region) < domain.space + timed - 1 or domain.on_boundary(region):
        return ()
    outlines: list[Region] = [Boundary(), *map(Interface, dict.fromkeys(shapes_of((region,))))]
    walls = (Both((region, outline)) for outline in outlines)
    return tuple(wall for wall in walls if 0 <= domain.dimension(wall) < domain.dimension(region))


def nearest(domain: Domain, region: Region, clouds: np.ndarray) -> Points:
    """A point of the region near each one of `clouds`, which has the shape (clouds, points, axes).

    Its weight is 1, or 0 where none was found.
    """
    at, size = clouds.reshape(-1, domain.axes), domain.frame.size
    found, normal, least = at.copy(), np.zeros((len(at), domain.space)), np.full(len(at), np.inf)
    for own in _on_facets(domain, region, clouds) if domain.has_facets(region) else _on_cells(domain, region, at):
        distance = np.where(own.weight > 0, np.linalg.norm((own.at - at) / size, axis=1), np.inf)
        closer = distance < least
        found[closer], normal[closer], least[closer] = own.at[closer], own.normal[closer], distance[closer]
    return Points(found, normal, 1.0 * np.isfinite(least))


def _on_cells(domain: Domain, region: Region, at: np.ndarray) -> Iterator[Points]:
    parts = partition(domain, region)
    for index, cell in enumerate(parts.cells):
        own = _clipped(cell, at)
        yield Points(own, parts.normal(index, own), np.ones(len(at)) if parts.exact else parts.holds(region, own))


def _clipped(cell: Cell, at: np.ndarray) -> np.ndarray:
    """The sheets of each axis are functions of the axes before it."""
    at = at.copy()
    for axis, sheets in enumerate(cell.limits):
        at[:, axis] = np.maximum(np.minimum(at[:, axis], sheets[-1].height(at)), sheets[0].height(at))
    return at


def _on_facets(domain: Domain, region: Region, clouds: np.ndarray) -> Iterator[Points]:
    from pinnc.geometry.facets.cutting import Facets  # slow to import
    from pinnc.geometry.facets.strata import strata

    space, at, own = domain.space, clouds.reshape(-1, domain.axes), strata(domain, region, ())
    solid = [one for one in own.parts if not isinstance(one.part, Facets)]
    for _, span in solid:
        timely = np.hstack([at[:, :space], np.clip(at[:, space:], span.lower, span.upper)])
        yield Points(timely, np.zeros((len(at), space)), domain.contains(region, timely, 0.0))
    for found in [strata(domain, wall, ()) for wall in walls_of(domain, region)] if solid else [own]:
        for stratum in (one for one in found.parts if isinstance(one.part, Facets)):
            feet = _feet(stratum, clouds, space)
            yield feet if found.exact else feet._replace(weight=domain.contains(region, feet.at))


def _feet(stratum: "Stratum", clouds: np.ndarray, space: int) -> Points:
    """On the facets whose boxes are nearest to the middle of each cloud, and then on the true wall."""
    from pinnc.geometry.facets.cutting import Facets

    facets, span, at = stratum.part, stratum.span, clouds.reshape(-1, clouds.shape[-1])
    assert isinstance(facets, Facets)
    lower, upper = bounds(facets.corners)
    apart = (np.linalg.norm(middle - np.clip(middle, lower, upper), axis=1) for middle in clouds.mean(1)[:, :space])
    rows = np.repeat([np.argsort(own)[:FACETS] for own in apart], clouds.shape[1], axis=0)
    corners, points = facets.corners[rows.ravel()], np.repeat(at[:, :space], rows.shape[1], axis=0)
    feet = np.einsum("pc,pca->pa", closest(corners, points), corners) if corners.shape[1] > 1 else corners[:, 0]
    best = np.linalg.norm(feet - points, axis=1).reshape(rows.shape).argmin(axis=1) + rows.shape[1] * np.arange(len(at))
    true, normal = facets.true(feet[best], rows.ravel()[best])
    return Points(np.hstack([true, np.clip(at[:, space:], span.lower, span.upper)]), normal, np.ones(len(at)))
