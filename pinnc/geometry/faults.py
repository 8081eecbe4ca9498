"""What makes a shape unfit to be a domain or a part of one."""

import functools

import numpy as np

from pinnc.geometry.body import SLACK
from pinnc.geometry.conditions import spatial_comparisons
from pinnc.geometry.cuts import cut
from pinnc.geometry.domain import Domain
from pinnc.geometry.mesh import Mesh
from pinnc.geometry.regions import Where, Whole
from pinnc.geometry.shapes import (
    Ball,
    Box,
    Extrusion,
    Implicit,
    Mapped,
    Polygon,
    Shape,
    dimension,
    hull,
    inside,
    leaves,
    primitives,
)
from pinnc.geometry.simplices import unit
from pinnc.geometry.surfaces import EPSILON, Frame, Surface
from pinnc.geometry.walls import Freeform, outline

LONGEST = 1e70  # crossings of spheres take the fourth power of a length
SCATTERED = 2**17  # points at which the facets of a cut are compared with its formula
SEEKERS = 2**10  # of them, from which its wall is sought
STRAY = 0.75  # of a cell: how far facets may pass from a sharp edge
MISSED = 0.01  # of the points in a cut, which may lie between its wall and the facets


def shape_fault(shape: Shape) -> str | None:
    """A sentence that says what is wrong with the shape, if anything is."""
    parts = primitives(shape)
    for part in (*leaves(shape), *(part for part in parts if isinstance(part, Extrusion | Mapped))):
        if fault := part_fault(part):
            return fault
    if len(dimensions := sorted({len(hull(part)[0]) for part in parts})) > 1:
        return f"the shape mixes parts in {dimensions[0]} and {dimensions[-1]} dimensions"
    lower, upper = hull(shape)
    if (lower >= upper).any() or (len(list(leaves(shape))) > 1 and Domain(shape).is_empty(Whole())):
        return "the shape is empty"
    return None


def part_fault(shape: Shape) -> str | None:
    """What is wrong with one primitive."""
    match shape:
        case Box(lower, upper) if len(lower) != len(upper):
            return "the corners of the box differ in dimension"
        case Box(lower, upper) if any(low >= high for low, high in zip(lower, upper, strict=True)):
            return "the box is empty: its first corner must be below its second on every axis"
        case Ball(_, radius) if radius <= 0:
            return "the shape is empty: its radius must be positive"
        case Polygon(vertices) if any(len(vertex) != 2 for vertex in vertices):
            return "each vertex of a polygon needs two coordinates"
        case Polygon(vertices) if len(set(vertices)) < 3:
            return "a polygon needs three different vertices"
    low, high = hull(shape)
    farthest = np.maximum(abs(low), abs(high))
    if not len(low):
        return "the shape has no coordinates"
    if not (farthest < LONGEST).all():
        return f"the shape reaches beyond {LONGEST:g}"
    if (high - low <= np.maximum(1e3 * EPSILON * farthest, 1 / LONGEST)).any():
        return "the shape is too thin for its coordinates to tell its sides apart"
    if isinstance(shape, Polygon):
        import shapely  # slow to import, and only polygons need it

        polygon = shapely.Polygon((np.array(shape.vertices) - low) / (high - low))
        if polygon.convex_hull.area < 1e-12:
            return "the polygon is empty: its vertices lie on one line"
        if not polygon.is_valid:
            return "the polygon crosses itself"
    return None


def cut_fault(part: Shape, whole: Shape, must_show: bool = False) -> tuple[str, str] | None:
    """A sentence and a hint, if a wall that formulas cut into a whole shape cannot be followed.

    If each wall `must_show`, one that is found nowhere is a fault too, since it may only be very small.
    """
    own = set(primitives(whole))
    cuts = (one for one in dict.fromkeys(primitives(part)) if isinstance(one, Implicit) and one not in own)
    return next(filter(None, (_wall_fault(one, whole, must_show) for one in cuts)), None)


def condition_fault(domain: Domain, region: Where) -> tuple[str, str] | None:
    """The same for a region with a volume, if its condition cuts the domain's facets."""
    if domain.shape is None or not domain.has_facets(region):
        return None
    from pinnc.geometry.facets.carriers import carriers  # slow to import

    if Whole() not in carriers(domain, region):
        return None
    parts = (cut(domain.shape, one) for one in spatial_comparisons(region.condition, domain.space))
    return next(filter(None, (cut_fault(part, domain.shape) for part in parts if part)), None)


@functools.lru_cache(maxsize=256)
def _wall_fault(formula: Implicit, kept: Shape, must_show: bool) -> tuple[str, str] | None:
    walls, space = outline(formula, frame := Frame(*hull(formula))), dimension(formula)
    if all(isinstance(wall, Surface) for wall in walls) and (len(walls) == 1 or space not in (2, 3)):
        return None
    if space not in (2, 3):
        return "a curved cut needs 2 or 3 dimensions", "cut with a linear condition, or combine with a `ball`"
    from pinnc.geometry.facets.solids import GRID, shell, solid_holds  # slow to import

    at = np.random.default_rng(0).uniform(*hull(kept), (SCATTERED, space))
    true = inside(formula, at)
    wrong, on_wall = at[true != solid_holds(formula, 1, at)], _zeros(formula, at[:SEEKERS])
    if must_show and not len(on_wall) and len(set(true.tolist())) == 1:
        return "no place was found at which this condition changes", "remove it, or give a small region as a shape"
    wrong, on_wall = wrong[inside(kept, wrong)], on_wall[inside(kept, on_wall)]
    cell, corners = frame.size / GRID[space], shell(formula, 1).reshape(-1, space)
    few, wrong = len(wrong) <= MISSED * true.sum(), np.vstack([wrong, on_wall])
    if len(corners) and few:
        facets = Mesh(corners / cell, np.arange(len(corners)).reshape(-1, space))
        wrong = wrong[np.isinf(facets.nearest(wrong / cell, STRAY).distance)]
    if not len(wrong):
        return None
    place = ", ".join(f"{x:.3g}" for x in wrong[0])
    hint = f"its wall is looked for in {GRID[space]} cells along each axis of the shape that it cuts"
    return (
        f"this condition has detail too fine to follow, near ({place})",
        f"{hint}; cut a smaller shape, and join the parts",
    )


def _zeros(formula: Implicit, at: np.ndarray) -> np.ndarray:
    """The points of the wall that Newton's method reaches from these. It finds a layer that every sample misses."""
    from pinnc.geometry.facets.snapping import snapped  # slow to import

    frame, space = Frame(*hull(formula)), at.shape[1]
    wall = Freeform(formula, np.eye(space), np.zeros(space), frame)
    for _ in range(4):  # toward a thin layer each step only halves the distance
        at, gradients = snapped(wall, at[frame.holds(at, np.zeros(1))])
    step = SLACK * frame.size.max() * unit(np.nan_to_num(gradients))
    return at[inside(formula, at - step) != inside(formula, at + step)]


def crossing_edge(corners: np.ndarray) -> int | None:
    """The first corner of a polygon whose edge meets one that is not next to it. One that has no area has none."""
    import shapely  # slow to import

    polygon = shapely.Polygon(corners)
    if polygon.is_valid or not polygon.convex_hull.area:
        return None
    starts = np.flatnonzero((corners != np.roll(corners, -1, axis=0)).any(axis=1))
    edges = shapely.linestrings(np.stack([corners[starts], corners[np.roll(starts, -1)]], axis=1))
    index = shapely.STRtree(edges)
    for place, edge in enumerate(edges):  # one at a time, since corners in no order cross nearly all others
        if ((index.query(edge, "intersects") - place + 1) % len(edges) > 2).any():
            return int(starts[place])
    return None
