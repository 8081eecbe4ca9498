"""Shapes and regions: membership, normals, measure, samples and quadrature."""

from pinnc.geometry.domain import Domain
from pinnc.geometry.regions import Both, Boundary, Either, Except, Focus, Interface, Region, Slice, Where, Whole
from pinnc.geometry.shapes import Ball, Box, Difference, Intersection, Polygon, Shape, Union

__all__ = [
    "Ball",
    "Both",
    "Boundary",
    "Box",
    "Difference",
    "Domain",
    "Either",
    "Except",
    "Focus",
    "Interface",
    "Intersection",
    "Polygon",
    "Region",
    "Shape",
    "Slice",
    "Union",
    "Where",
    "Whole",
]
