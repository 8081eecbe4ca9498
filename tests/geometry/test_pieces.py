"""Generated tilings: their joints, and Gauss rules on their pieces against closed forms."""

from math import pi

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pinnc.geometry import Ball, Boundary, Box, Difference, Domain, Polygon, Whole
from pinnc.geometry.pieces import Pieces
from pinnc.geometry.tiling import grid

# name: a domain in the unit square, its area, and the length of its boundary
SHAPES = {
    "a hole": (Difference(Box((0, 0), (1, 1)), Ball((0.45, 0.55), 0.3)), 1 - 0.09 * pi, 4 + 0.6 * pi),
    "a triangle": (Polygon(((0, 0), (1, 0), (0, 1))), 0.5, 2 + 2**0.5),
    "a step": (Difference(Box((0, 0), (1, 1)), Box((0.3, 0.6), (1, 1))), 0.72, 4),
}


def tiled(seed, axes=2):
    rng, tiling = np.random.default_rng(seed), grid(*[np.linspace(0, 1, 4)] * axes)
    for _ in range(3):
        tiling = tiling.split(rng.random(tiling.lower.shape) < 0.3)[0]
    return tiling


@given(st.integers(0, 999), st.integers(1, 3))
def test_joints_cover_every_face_once_if_all_axes_are_periodic(seed, axes):
    tiling = tiled(seed, axes)
    covered = np.zeros((2, len(tiling), axes))
    for joint in tiling.joints(tuple(range(axes))):
        area = np.delete(joint.upper - joint.lower, joint.axis).prod()
        covered[[0, 1], [joint.below, joint.above], joint.axis] += area
    sides = 2 * tiling.half
    np.testing.assert_allclose(covered, [sides.prod(axis=1, keepdims=True) / sides] * 2)


@pytest.mark.parametrize(("shape", "area", "length"), SHAPES.values(), ids=SHAPES)
@settings(max_examples=4)
@given(seed=st.integers(0, 999))
def test_the_pieces_add_up_and_obey_the_divergence_theorem(shape, area, length, seed):
    pieces, tiling = Pieces(Domain(shape)), tiled(seed)
    inside, wall = (pieces.of_region(region, tiling, (), 12) for region in (Whole(), Boundary()))
    assert (inside.points.weight.sum(), wall.points.weight.sum()) == pytest.approx((area, length), rel=1e-6)
    assert (tiling.owners(inside.points.at) == np.repeat(inside.hosts, np.diff(inside.starts))).all()
    flux = wall.points.weight @ (np.exp(wall.points.at) * wall.points.normal).sum(axis=1)
    assert flux == pytest.approx(inside.points.weight @ np.exp(inside.points.at).sum(axis=1), rel=1e-6)
