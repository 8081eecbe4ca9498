"""What makes a shape unfit to be a domain or a part of one."""

import numpy as np

from pinnc.geometry.domain import Domain
from pinnc.geometry.regions import Whole
from pinnc.geometry.shapes import Ball, Box, Extrusion, Mapped, Polygon, Shape, hull, leaves, primitives
from pinnc.geometry.surfaces import EPSILON

LONGEST = 1e70  # crossings of spheres take the fourth power of a length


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
