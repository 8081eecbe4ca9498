"""Regions built from faces, slices and conditions."""

from math import asin, pi, sqrt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinnc.geometry import (
    Ball,
    Both,
    Boundary,
    Box,
    Difference,
    Domain,
    Either,
    Except,
    Interface,
    Polygon,
    Slice,
    Union,
    Where,
    Whole,
)

SQUARE, HOLE = Box((0, 0), (1, 1)), Ball((0.5, 0.5), 0.2)
PLATE = Domain(SQUARE)
HEATED = Domain(SQUARE, time=(0, 2))
HOLED = Domain(Difference(SQUARE, HOLE))
ELL = Domain(Difference(Box((-1, -1), (1, 1)), SQUARE))
TRIANGLE = Domain(Polygon(((0, 0), (1, 0), (0, 1))))
CUBE = Domain(Box((0, 0, 0), (1, 1, 1)))
ROD = Domain(Box((0,), (1,)), time=(0, 1), ranges=((2, 5),))
LEFT, RIGHT, BOTTOM, TOP = Slice(0, 0), Slice(0, 1), Slice(1, 0), Slice(1, 1)
X, Y, Z = (("coordinate", axis) for axis in range(3))
RADIUS_SQUARED = ("add", ("pow", ("add", X, -0.5), 2.0), ("pow", ("add", Y, -0.5), 2.0))


def both(*parts):
    return Both(parts)


def either(*parts):
    return Either(parts)


def less(left, right, region=Whole()):  # noqa: B008
    return Where(region, ("less", left, right))


# domain, region, dimension, measure, whether it is on the boundary
REGIONS = [
    (PLATE, Except(Boundary(), LEFT), 1, 3, True),
    (PLATE, Except(Boundary(), either(LEFT, RIGHT, TOP, BOTTOM)), -1, 0, False),
    (PLATE, either(LEFT, Boundary(), LEFT), 1, 4, True),
    (PLATE, less(0.5, Y, LEFT), 1, 0.5, True),
    (PLATE, less(0.0, X, Boundary()), 1, 3, True),
    (PLATE, Slice(0, 2), -1, 0, False),
    (PLATE, Slice(0, 0.1 + 0.2), 1, 1, False),
    (PLATE, both(Slice(0, 0.1 + 0.2), Slice(0, 0.3)), 1, 1, False),
    (PLATE, both(LEFT, RIGHT), -1, 0, False),
    (PLATE, both(LEFT, TOP), 0, 1, True),
    (PLATE, both(Slice(0, 0.5), Boundary()), 0, 2, True),
    (PLATE, Interface(HOLE), 1, 0.4 * pi, False),
    (PLATE, Interface(Box((0, 0), (0.5, 0.25))), 1, 0.75, False),
    (PLATE, Boundary(HOLE), -1, 0, False),
    (PLATE, less(RADIUS_SQUARED, 0.04), 2, 0.04 * pi, False),
    (PLATE, less(("add", ("mul", 2.0, ("pow", RADIUS_SQUARED, 0.5)), -0.4), 0.0), 2, 0.04 * pi, False),
    (PLATE, less(("add", ("abs", ("add", X, -0.5)), ("abs", ("add", Y, -0.5))), 0.3), 2, 0.18, False),
    (PLATE, less(("max", X, Y), 0.3), 2, 0.09, False),
    (PLATE, less(Y, ("pow", X, 2.0)), 2, 1 / 3, False),
    (PLATE, less(("pow", Y, 2.0), X), 2, 2 / 3, False),
    (PLATE, less(("mul", X, Y), 0.5), 2, 0.5 + np.log(2) / 2, False),
    (PLATE, less(0.5, ("sin", ("mul", pi, X))), 2, 2 / 3, False),
    (PLATE, less(2.0, X), -1, 0, False),
    (HEATED, Boundary(), 2, 8, True),
    (HEATED, Slice(2, 0), 2, 1, False),
    (HEATED, both(Boundary(), Slice(2, 0)), 1, 4, True),
    (HEATED, both(LEFT, Slice(2, 2)), 1, 1, True),
    (HEATED, either(Boundary(), Slice(2, 0)), 2, 9, False),
    (HEATED, less(X, Z), 3, 1.5, False),
    (HOLED, Boundary(HOLE), 1, 0.4 * pi, True),
    (HOLED, Boundary(SQUARE), 1, 4, True),
    (HOLED, Except(Boundary(), Boundary(HOLE)), 1, 4, True),
    (HOLED, Where(Boundary(), ("less_equal", RADIUS_SQUARED, 0.04)), 1, 0.4 * pi, True),
    (HOLED, less(0.6, Y, Boundary(HOLE)), 1, 0.4 * pi / 3, True),
    (HOLED, Slice(1, 0.5), 1, 0.6, False),
    (HOLED, both(Slice(0, 0.5), Slice(1, 0.5)), -1, 0, False),
    (
        Domain(Ball((0, 0), 1)),
        less(Y, ("pow", X, 2.0)),
        2,
        pi - asin(sqrt((sqrt(5) - 1) / 2)) - ((sqrt(5) - 1) / 2) ** 1.5 / 3,
        False,
    ),
    (ELL, LEFT, 1, 2, False),
    (ELL, both(LEFT, Boundary()), 1, 1, True),
    (ELL, RIGHT, 1, 1, True),
    (ELL, Boundary(SQUARE), 1, 2, True),
    (TRIANGLE, Except(Boundary(), either(LEFT, BOTTOM)), 1, sqrt(2), True),
    (TRIANGLE, RIGHT, 0, 1, True),
    (Domain(HOLE), Slice(0, 0.7), 0, 1, True),
    (Domain(HOLE, time=(0, 3)), Slice(1, 0.3), 1, 3, True),
    (Domain(SQUARE, periodic=(0,)), Boundary(), 1, 2, True),
    (Domain(SQUARE, periodic=(0, 1)), Boundary(), -1, 0, False),
    (CUBE, both(LEFT, Slice(2, 1)), 1, 1, True),
    (Domain(Ball((0, 0, 0), 1)), Slice(1, 0.6), 2, 0.64 * pi, False),
    (Domain(Ball((0, 0, 0), 1)), both(Boundary(), Slice(2, 0.6)), 1, 1.6 * pi, True),
    (ROD, Whole(), 2, 1, False),
    (ROD, both(RIGHT, Slice(1, 1)), 0, 1, True),
    (ROD, less(("mul", 5.0, X), Z), 2, 0.7, False),
    (Domain(None, time=(1, 4)), Whole(), 1, 3, False),
    (Domain(None, time=(1, 4)), Slice(0, 1), 0, 1, False),
    (Domain(None, time=(1, 4)), Boundary(), -1, 0, False),
]


@pytest.mark.parametrize(("domain", "region", "dimension", "measure", "on_boundary"), REGIONS)
def test_region_is_exact(domain, region, dimension, measure, on_boundary):
    assert domain.dimension(region) == dimension
    assert domain.is_empty(region) == (dimension < 0)
    assert domain.measure(region) == pytest.approx(measure, rel=1e-9)
    assert domain.on_boundary(region) == on_boundary
    if dimension >= 0:
        for points in (domain.sample(region, 100, np.random.default_rng(0)), domain.quadrature(region, 1000)):
            assert domain.contains(region, points.at).all()
            assert points.weight.sum() == pytest.approx(measure, rel=1e-9)
            assert points.normal == pytest.approx(domain.normals(region, points.at), abs=1e-9)


@pytest.mark.parametrize(
    ("domain", "region", "measure"),
    [
        (PLATE, less(Y, ("sin", ("mul", pi, X))), 2 / pi),
        (PLATE, less(("pow", Y, 3.0), ("mul", 1e-6, X)), 0.0075),
        (Domain(Difference(Box((0,) * 7, (1,) * 7), Ball((0.4,) * 7, 0.5))), Whole(), None),
        (
            Domain(Union((Ball((0, 0, 0, 0), 1), Ball((0.5, 0.5, 0.5, 0.5), 1), Ball((1, 0, 0.2, 0.3), 1)))),
            Whole(),
            None,
        ),
    ],
)
def test_borders_that_cells_cannot_follow_are_sampled_by_rejection(domain, region, measure):
    if measure is None:
        size = domain.upper - domain.lower
        pixels = domain.lower + size * np.random.default_rng(0).random((100_000, domain.axes))
        measure = size.prod() * domain.contains(region, pixels).mean()
    points = domain.sample(region, 500, np.random.default_rng(0))
    assert len(points.at) == 500
    assert domain.contains(region, points.at).all()
    assert points.weight.sum() == pytest.approx(measure, rel=0.02)
    assert domain.integrate(lambda points: 1.0, region, 1e-2)[0] == pytest.approx(measure, rel=0.02)


@pytest.mark.parametrize(
    ("domain", "region", "point", "normal"),
    [
        (PLATE, LEFT, (0, 0), (-1, 0)),
        (PLATE, BOTTOM, (0, 0), (0, -1)),
        (PLATE, Slice(0, 0.5), (0.5, 0), (1, 0)),
        (PLATE, both(Slice(0, 0.5), Boundary()), (0.5, 0), (0, -1)),
        (PLATE, both(Slice(0, 0.5), BOTTOM), (0.5, 0), (0, -1)),
        (PLATE, either(LEFT, TOP), (0.3, 1), (0, 1)),
        (PLATE, Interface(HOLE), (0.3, 0.5), (-1, 0)),
        (HOLED, Boundary(), (0.3, 0.5), (1, 0)),
        (HEATED, Slice(2, 0), (0, 0.5, 0), (0, 0)),
        (HEATED, both(Slice(2, 0), LEFT), (0, 0.5, 0), (-1, 0)),
        (Domain(Difference(Box((-1, -1), (1, 1)), Box((-1, 0), (0, 1)))), LEFT, (0, 0.5), (-1, 0)),
        (Domain(Difference(Box((-1, -1), (1, 1)), Box((-1, 0), (0, 1)))), LEFT, (0, -0.5), (1, 0)),
        (Domain(SQUARE, periodic=(0,)), Boundary(), (0, 1), (0, 1)),
        (TRIANGLE, both(Slice(0, 0.5), Slice(1, 0.5)), (0.5, 0.5), (sqrt(0.5), sqrt(0.5))),
    ],
)
def test_normals(domain, region, point, normal):
    assert domain.normals(region, np.array([point]))[0] == pytest.approx(normal)


def test_contains_allows_for_rounding_relative_to_each_axis():
    domain = Domain(Box((0, 5), (1e-9, 1e9)))
    at = np.array([[-1e-19, 6], [-1e-15, 6], [5e-10, 4.5], [5e-10, -1e3]])
    assert domain.contains(Whole(), at).tolist() == [True, False, True, False]
    assert domain.contains(Whole(), at, slack=1e-5).all()
    assert not domain.contains(Whole(), at, slack=1e-12).any()


def test_contains_knows_corners_and_seams():
    assert ELL.contains(Whole(), np.array([[0, 0], [1, 0], [1, 0.5], [1, 1]])).tolist() == [True, True, False, False]
    joined = Domain(Union((SQUARE, Box((1, 0), (2, 1)))))
    assert joined.contains(Boundary(), np.array([[1, 0.5], [1, 0]])).tolist() == [False, True]
    needle = Domain(Polygon(((0, 0), (1, 1), (1, 1.01))))
    assert needle.contains(Boundary(), np.array(needle.shape.vertices)).all()
    assert Domain(Box((0,) * 12, (1,) * 12)).contains(Boundary(), np.tri(12)).all()


def test_overlap_needs_a_shared_part_of_full_dimension():
    assert PLATE.overlap(Boundary(), LEFT)
    assert PLATE.overlap(less(Y, 0.51, LEFT), less(0.5, Y, Boundary()))
    assert not PLATE.overlap(less(Y, 0.5, LEFT), less(0.5, Y, LEFT))
    assert not PLATE.overlap(LEFT, TOP)
    assert not PLATE.overlap(Slice(0, 0.5), Slice(1, 0.5))
    assert not PLATE.overlap(Whole(), LEFT)
    assert not HEATED.overlap(Boundary(), Slice(2, 0))


def test_split_spells_parts_briefly():
    assert PLATE.split([]) == [(Boundary(), ())]
    assert PLATE.split([Boundary(), LEFT]) == [(Except(Boundary(), LEFT), (0,)), (LEFT, (0, 1))]
    assert HEATED.split([LEFT, both(TOP, Slice(2, 2))]) == [(LEFT, (0,)), (Except(Boundary(), LEFT), ())]
    assert ELL.split([LEFT])[0] == (both(Boundary(), LEFT), (0,))
    assert Domain(None, time=(0, 1)).split([Slice(0, 0)]) == []


walls = st.recursive(
    st.sampled_from([Boundary(), Boundary(HOLE), LEFT, RIGHT, TOP, Slice(1, 0.5)]),
    lambda part: st.one_of(
        st.builds(either, part, part),
        st.builds(Except, part, part),
        st.builds(less, st.sampled_from([X, Y, ("add", X, Y)]), st.sampled_from([0.3, 0.5, 1.0]), part),
    ),
    max_leaves=3,
)


@given(st.lists(walls, max_size=3))
def test_split_covers_each_boundary_point_once(regions):
    at = HOLED.sample(Boundary(), 200, np.random.default_rng(0)).at
    parts = HOLED.split(regions)
    assert sum(HOLED.measure(part) for part, _ in parts) == pytest.approx(4 + 0.4 * pi)
    assert (sum(HOLED.contains(part, at).astype(int) for part, _ in parts) == 1).all()
    for part, covering in parts:
        own = at[HOLED.contains(part, at)]
        for index, region in enumerate(regions):
            assert (HOLED.contains(region, own) == (index in covering)).all()
