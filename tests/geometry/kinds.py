"""A shape of every kind, with its volume and the area of its boundary."""

from math import pi, sin, sqrt

import numpy as np
from scipy.integrate import quad
from scipy.spatial import ConvexHull
from scipy.special import ellipe

from pinnc.geometry import Ball, Box, Difference, Intersection, Mesh, Polygon, Union
from pinnc.geometry.cuts import cut
from pinnc.geometry.mesh import lattice
from pinnc.geometry.simplices import area_vectors
from pinnc.geometry.transforms import corners_of, cylinder, ellipse, extruded, mapped, rotation

X, Y, Z = (("coordinate", axis) for axis in range(3))
SQUARE, CUBE = Box((0.0, 0.0), (1.0, 1.0)), Box((0.0, 0.0, 0.0), (1.0, 1.0, 1.0))


def convex(points, **more):
    facets = ConvexHull(points).simplices
    inward = np.vecdot(area_vectors(points[facets]), points[facets[:, 0]] - points.mean(axis=0)) < 0
    return Mesh(points, np.where(inward[:, None], facets[:, ::-1], facets), **more)


def round_mesh(space, count=40, order=7):
    """The unit disk or ball, in curved facets."""
    turns, heights = np.arange(count) * 2.399963, np.linspace(-1, 1, 2 * count + 1)[1::2] * (space - 2)
    radii = np.sqrt(1 - heights**2)
    flat = convex(np.column_stack([radii * np.cos(turns), radii * np.sin(turns), heights])[:, :space])
    nodes = lattice(space - 1, order) @ flat.vertices[flat.facets]
    return Mesh(flat.vertices, flat.facets, nodes / np.linalg.norm(nodes, axis=2, keepdims=True))


def regular(count):
    return Polygon(tuple((float(np.cos(a)), float(np.sin(a))) for a in np.arange(count) * 2 * pi / count))


BLOCK = convex(corners_of(np.zeros(3), np.ones(3)))
HOLES = Union(tuple(Ball((i / 8 + 1 / 16, j / 8 + 1 / 16), 0.04) for i in range(8) for j in range(8)))
ROOF = ("less", Y, ("add", 1.0, ("mul", 0.4, ("cos", ("mul", pi, X)))))
ROOF_LENGTH = quad(lambda x: sqrt(1 + (0.4 * pi * sin(pi * x)) ** 2), 0, 2)[0]
CROSSED = Intersection((cylinder((-2, 0, 0), (2, 0, 0), 1), cylinder((0, -2, 0), (0, 2, 0), 1)))
TURN = rotation(0.7, (1, 2, 3))

# name: shape, volume, area, and the accuracy that adaptive integrals reach at least
KINDS = {
    "ellipse": (ellipse((1, 2), (2, 1)), 2 * pi, 8 * ellipe(0.75), 1e-7),
    "turned ellipse": (mapped(ellipse((1, 2), (2, 1)), rotation(0.5), np.ones(2)), 2 * pi, 8 * ellipe(0.75), 1e-7),
    "cylinder": (cylinder((0, 1, 0), (0, 3, 0), 0.5), pi / 2, 2.5 * pi, 1e-7),
    "slanted cylinder": (cylinder((0, 0, 0), (2 / 3, 4 / 3, 4 / 3), 0.5), pi / 2, 2.5 * pi, 1e-5),
    "pipe": (extruded(Difference(Ball((0, 0), 2), Ball((0, 0), 1)), Box((0,), (3,))), 9 * pi, 24 * pi, 1e-7),
    "prism": (extruded(Polygon(((0, 0), (1, 0), (0, 1))), Box((0,), (2,))), 1, 5 + sqrt(8), 1e-7),
    "turned cube": (mapped(CUBE, TURN, np.ones(3)), 1, 6, 1e-7),
    "half by a plane": (cut(Ball((0, 0), 1), ("less", X, Y)), pi / 2, pi + 2, 1e-7),
    "wavy": (cut(Box((0, 0), (2, 2)), ROOF), 2, 4.8 + ROOF_LENGTH, 1e-7),
    "wavy solid": (cut(Box((0, 0, 0), (2, 2, 1)), ROOF), 2, 8.8 + ROOF_LENGTH, 1e-3),
    "many sides": (regular(200), 100 * sin(pi / 100), 400 * sin(pi / 200), 1e-7),
    "many holes": (Difference(SQUARE, HOLES), 1 - 64 * 0.0016 * pi, 4 + 64 * 0.08 * pi, 1e-6),
    "crossed cylinders": (CROSSED, 16 / 3, 16, 1e-4),
    "facets": (BLOCK, 1, 6, 1e-7),
    "mirrored facets": (mapped(BLOCK, -2 * TURN, np.ones(3)), 8, 24, 1e-7),
    "drilled facets": (
        Difference(BLOCK, cylinder((0.5, 0.4, 0), (0.5, 0.4, 1), 0.25)),
        1 - pi / 16,
        6 + 3 * pi / 8,
        1e-5,
    ),
    "curved segments": (round_mesh(2), pi, 2 * pi, 1e-7),
    "curved facets": (round_mesh(3), 4 * pi / 3, 4 * pi, 1e-4),
    "extruded segments": (extruded(round_mesh(2), Box((0,), (1,))), pi, 4 * pi, 1e-4),
}
