"""The condition that a point lies in a shape."""

from collections.abc import Sequence
from itertools import pairwise

import sympy

from pinnc.geometry import Ball, Box, Difference, Polygon, Shape, Union
from pinnc.model.shapes import rational


def inequalities(shape: Shape, space: Sequence[sympy.Symbol]) -> sympy.Basic:
    """The condition that a point lies in the closed shape."""
    match shape:
        case Box(lower, upper):
            above = (sympy.Ge(x, rational(end)) for x, end in zip(space, lower, strict=True))
            return sympy.And(*above, *(sympy.Le(x, rational(end)) for x, end in zip(space, upper, strict=True)))
        case Ball(centre, radius):
            distance = sympy.Add(*((x - rational(middle)) ** 2 for x, middle in zip(space, centre, strict=True)))
            return sympy.Le(distance, rational(radius) ** 2, evaluate=False)
        case Polygon():
            return _inside_polygon(shape, *space)
        case Difference(kept, removed):
            return sympy.And(inequalities(kept, space), sympy.Not(inequalities(removed, space)))
    return (sympy.Or if isinstance(shape, Union) else sympy.And)(*(inequalities(part, space) for part in shape.parts))


def _inside_polygon(polygon: Polygon, x: sympy.Symbol, y: sympy.Symbol) -> sympy.Basic:
    """Left of every edge of a convex polygon, taken anticlockwise; any other is a union of triangles."""
    import shapely  # slow to import, and rarely needed

    whole = shapely.Polygon(polygon.vertices)
    pieces = [whole] if whole.equals(whole.convex_hull) else shapely.constrained_delaunay_triangles(whole).geoms
    conditions = []
    for piece in shapely.orient_polygons(list(pieces)):
        corners = [tuple(map(rational, corner)) for corner in piece.exterior.coords]
        sides = ((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0) for (x0, y0), (x1, y1) in pairwise(corners))
        conditions.append(sympy.And(*(sympy.Ge(side, 0) for side in sides)))
    return sympy.Or(*conditions)
