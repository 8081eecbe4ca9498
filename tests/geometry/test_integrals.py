"""Samples, fixed rules and adaptive integrals, on layers and kinks with closed forms."""

from math import pi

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
    Focus,
    Interface,
    Polygon,
    Slice,
    Whole,
)

SQUARE, HOLE = Box((0, 0), (1, 1)), Ball((0.5, 0.5), 0.2)
PLATE = Domain(SQUARE)
RIGHT, TOP = Slice(0, 1), Slice(1, 1)


def from_centre(x, y):
    return np.hypot(x - 0.5, y - 0.5)


# name: domain, region, the focus, the distance from it, the integral of exp(-distance/w)
LAYERS = {
    "wall": (PLATE, Whole(), RIGHT, lambda x, y: 1 - x, lambda w: w),
    "inner slice": (PLATE, Whole(), Slice(1, 0.3), lambda x, y: abs(y - 0.3), lambda w: 2 * w),
    "two walls": (PLATE, Whole(), Either((RIGHT, TOP)), lambda x, y: 1 - np.maximum(x, y), lambda w: 2 * w * (1 - w)),
    "point": (PLATE, Whole(), Both((Slice(0, 0.5), Slice(1, 0.5))), from_centre, lambda w: 2 * pi * w**2),
    "crossing boundary": (PLATE, Boundary(), RIGHT, lambda x, y: np.where(x < 1, 1 - x, np.inf), lambda w: 2 * w),
    "disk": (Domain(HOLE), Whole(), Boundary(), lambda x, y: 0.2 - from_centre(x, y), lambda w: 2 * pi * w * (0.2 - w)),
    "hole": (
        Domain(Difference(SQUARE, HOLE)),
        Whole(),
        Boundary(HOLE),
        lambda x, y: from_centre(x, y) - 0.2,
        lambda w: 2 * pi * w * (0.2 + w),
    ),
    "circle": (PLATE, Whole(), Interface(HOLE), lambda x, y: abs(from_centre(x, y) - 0.2), lambda w: 0.8 * pi * w),
    "slant": (
        Domain(Polygon(((0, 0), (1, 0), (0, 1)))),
        Whole(),
        Boundary(),
        lambda x, y: 1 - x - y,
        lambda w: w * (1 - w),
    ),
    "start": (Domain(Box((0,), (3,)), time=(0, 1)), Whole(), Slice(1, 0), lambda x, t: t, lambda w: 3 * w),
}


@pytest.mark.parametrize("width", [1e-2, 1e-4, 1e-8])
@pytest.mark.parametrize("name", LAYERS)
def test_layers_are_resolved(name, width):
    domain, region, place, distance, integral = LAYERS[name]
    foci = [Focus(place, width)]

    def layer(points):
        return np.exp(-distance(*points.at.T) / width) / integral(width)

    points = domain.sample(region, 8000, np.random.default_rng(0), foci)
    assert len(points.at) == 8000
    assert points.weight @ layer(points) == pytest.approx(1, abs=0.1)
    rule = domain.quadrature(region, 10000, foci)
    assert 7000 < len(rule.at) < 14000
    assert rule.weight @ layer(rule) == pytest.approx(1, abs=5e-3)
    assert domain.integrate(layer, region, 1e-5, foci)[0] == pytest.approx(1, abs=2e-5)


def test_half_of_the_points_fall_evenly_in_the_decades_of_a_layer():
    points = PLATE.sample(Whole(), 8000, np.random.default_rng(0), [Focus(RIGHT, 2e-8)])
    counts = np.histogram(1 - points.at[:, 0], 10.0 ** np.arange(-7, -2))[0]
    assert counts == pytest.approx(4000 / 8, rel=0.1)


def test_points_crowd_where_layers_meet():
    points = PLATE.sample(Whole(), 4000, np.random.default_rng(0), [Focus(RIGHT, 1e-6), Focus(TOP, 1e-3)])
    assert ((1 - points.at) < (1e-5, 1e-2)).all(axis=1).sum() > 20


def test_sums_are_unbiased_with_fewer_points_than_parts():
    domain, rng = Domain(Difference(SQUARE, HOLE)), np.random.default_rng(0)
    draws = [domain.sample(Boundary(), 5, rng) for _ in range(1000)]
    mean = np.mean([points.weight @ points.at[:, 0] for points in draws])
    assert mean == pytest.approx(domain.measure(Boundary()) / 2, rel=0.02)


def test_samples_beat_random_ones_and_follow_the_seed():
    first, again, other = (PLATE.sample(Whole(), 1000, np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert np.array_equal(first.at, again.at)
    assert not np.array_equal(first.at, other.at)
    assert first.weight @ first.at.prod(axis=1) == pytest.approx(0.25, abs=1e-3)


def test_a_small_hole_is_not_starved():
    pinhole = Ball((0.5, 0.5), 1e-4)
    domain = Domain(Difference(SQUARE, pinhole))
    points = domain.sample(Boundary(), 500, np.random.default_rng(0))
    rows = domain.contains(Boundary(pinhole), points.at)
    assert rows.sum() >= 20
    assert points.weight[rows].sum() == pytest.approx(2e-4 * pi, rel=0.1)


def test_a_finite_region_is_returned_as_it_is():
    domain = Domain(Box((0.1,), (0.7,)))
    points = domain.sample(Boundary(), 100, np.random.default_rng(0), [Focus(Boundary(), 1e-3)])
    assert [column.ravel().tolist() for column in points] == [[0.1, 0.7], [-1, 1], [1, 1]]
    assert domain.integrate(lambda points: points.at[:, 0], Boundary()) == (pytest.approx(0.8), 0)


def test_ranged_parameters_are_averaged_over():
    domain = Domain(Box((0,), (2,)), ranges=((1, 5),))
    rule = domain.quadrature(Whole(), 50)
    assert rule.weight @ rule.at[:, 1] == pytest.approx(2 * 3)


def test_a_break_makes_quadrature_exact_on_a_jump():
    rule = PLATE.quadrature(Whole(), 2000, [Focus(Interface(HOLE), 0), Focus(Slice(0, 0.9), 0)])
    x, y = rule.at.T
    assert rule.weight @ ((from_centre(x, y) < 0.2) + 2.0 * (x > 0.9)) == pytest.approx(0.04 * pi + 0.2, rel=1e-10)


@given(st.floats(0, 1), st.sampled_from([1e-4, 1e-9]))
def test_a_kink_or_jump_anywhere_is_found(place, rtol):
    def f(points):
        return np.column_stack([abs(points.at[:, 0] - place), 1.0 + (points.at[:, 0] > place)])

    value, error = Domain(Box((0,), (1,))).integrate(f, Whole(), rtol)
    assert value == pytest.approx([(place**2 + (1 - place) ** 2) / 2, 2 - place], rel=2 * rtol)
    assert (error <= rtol * value).all()


@pytest.mark.parametrize(
    ("f", "exact"),
    [
        (lambda x, y: np.maximum(0.3 - from_centre(x, y), 0), pi * 0.3**3 / 3),
        (lambda x, y: np.clip(x + 2 * y, 0, 1), 1 - 1 / 12),
        (lambda x, y: np.exp((x - 1) / 1e-6), 1e-6),
        (lambda x, y: np.tanh((x - 0.37) / 1e-5) * y, 0.13),
        (lambda x, y: 1 / np.hypot(x, y), 2 * np.asinh(1)),
        (lambda x, y: np.sin(40 * pi * x) ** 2 * np.cos(9 * pi * y) ** 2, 0.25),
    ],
)
def test_unannounced_features_are_integrated_within_the_estimate(f, exact):
    value, error = PLATE.integrate(lambda points: f(*points.at.T), Whole(), 1e-6)
    assert abs(value - exact) <= error + 1e-14
    assert error < 1e-5 * exact


@pytest.mark.parametrize("axes", [2, 10])
def test_the_limit_holds_and_the_estimate_owns_up(axes):
    sizes = []

    def f(points):
        sizes.append(len(points.at))
        return points.at.sum(axis=1) > axes / 2 + 1e-9

    value, error = Domain(Box((0,) * axes, (1,) * axes)).integrate(f, Whole(), 1e-12, limit=20000)
    assert sum(sizes) <= 20000
    assert abs(value - 0.5) <= error < 0.05


def test_an_integrand_that_is_not_a_number_gives_none():
    assert np.isnan(PLATE.integrate(lambda points: np.where(points.at[:, 0] < 0.5, np.nan, 1), Whole())[0])
