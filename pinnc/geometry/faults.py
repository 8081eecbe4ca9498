"""What makes a shape unfit to be a domain or a part of one."""

import numpy as np

from pinnc.geometry.domain import Domain
from pinnc.geometry.mesh import Mesh
from pinnc.geometry.regions import Whole
from pinnc.geometry.shapes import (
    Ball,
    Box,
    Extrusion,
    Implicit,
    Mapped,
    Polygon,
    Shape,
    hull,
    inside,
    leaves,
    primitives,
)
from pinnc.geometry.surfaces import EPSILON, Frame, Surface
from pinnc.geometry.walls import outline

LONGEST = 1e70  # crossings of spheres take the fourth power of a length
SCATTERED = 2**17  # points at which the facets of a cut are compared with its formula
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


def cut_fault(cut: Implicit, kept: Shape) -> tuple[str, str] | None:
    """A sentence and a hint, if the wall that a formula cuts into a shape cannot be followed."""
    frame = Frame(*hull(cut))
    if all(isinstance(wall, Surface) for wall in outline(cut, frame)):
        return None
    if (space := len(frame.lower)) not in (2, 3):
        hint = "cut with a linear condition, or combine with a `ball`" if space > 1 else "write the interval's ends"
        return "a curved cut needs 2 or 3 dimensions", hint
    from pinnc.geometry.facets.solids import GRID, shell, solid_holds  # slow to import

    at = np.random.default_rng(0).uniform(*hull(kept), (SCATTERED, space))
    true = inside(cut, at)
    wrong = at[true != solid_holds(cut, 1, at)]
    if not len(wrong := wrong[inside(kept, wrong)]):
        return None
    cell, corners = frame.size / GRID[space], shell(cut, 1).reshape(-1, space)
    if len(corners) and len(wrong) <= MISSED * true.sum():
        facets = Mesh(corners / cell, np.arange(len(corners)).reshape(-1, space))
        if not len(wrong := wrong[np.isinf(facets.nearest(wrong / cell, STRAY).distance)]):
            return None
    place = ", ".join(f"{x:.3g}" for x in wrong[0])
    hint = f"its wall is looked for in {GRID[space]} cells along each axis of the shape that it cuts"
    return (
        f"this condition has detail too fine to follow, near ({place})",
        f"{hint}; cut a smaller shape, and join the parts",
    )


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
