"""Shapes and regions: membership, normals, measure, samples and quadrature."""

from pinnc.geometry.domain import Domain, Symmetry
from pinnc.geometry.faces import Corner, Face
from pinnc.geometry.faults import shape_fault
from pinnc.geometry.mesh import Mesh
from pinnc.geometry.points import Points
from pinnc.geometry.regions import Both, Boundary, Either, Except, Focus, Interface, Region, Slice, Where, Whole
from pinnc.geometry.shapes import (
    Ball,
    Box,
    Difference,
    Extrusion,
    Implicit,
    Intersection,
    Mapped,
    Polygon,
    Shape,
    Union,
)

__all__ = [
    "Ball",
    "Both",
    "Boundary",
    "Box",
    "Corner",
    "Difference",
    "Domain",
    "Either",
    "Except",
    "Extrusion",
    "Face",
    "Focus",
    "Implicit",
    "Interface",
    "Intersection",
    "Mapped",
    "Mesh",
    "Points",
    "Polygon",
    "Region",
    "Shape",
    "Slice",
    "Symmetry",
    "Union",
    "Where",
    "Whole",
    "shape_fault",
]
