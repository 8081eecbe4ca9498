"""The search for a largest value, against closed forms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pinnc.geometry import Ball, Boundary, Box, Difference, Domain, Whole
from pinnc.geometry.tiling import grid
from pinnc.geometry.transforms import cylinder
from pinnc.networks.extremes import summit

LINE, SQUARE = Domain(Box((0.0,), (1.0,))), Domain(Box((0.0, 0.0), (1.0, 1.0)))
PLATE = Domain(Difference(Box((-1.0, -1.0), (1.0, 1.0)), Ball((0.0, 0.0), 0.3)), (0.0, 1.0))
ROD = Domain(cylinder((0, 0, 0), (1, 1, 1), 0.3))  # slanted, and so in facets


def found(domain, f, region=Whole(), **more):  # noqa: B008
    return summit(lambda points: f(*points.at.T), domain, region, **more)


@pytest.mark.parametrize(
    ("domain", "f", "largest"),
    [
        (LINE, lambda x: np.cos(300 * (x - 0.4)) * (1 - (x - 0.4) ** 2), 1),  # many peaks of nearly one height
        (LINE, lambda x: x * (x < 0.3), 0.3),
        (SQUARE, lambda x, y: x + y, 2),
        (SQUARE, lambda x, y: np.exp(-1e5 * (y - 0.3 * x - 0.2 * x * x - 0.1) ** 2) * (1 - (x - 0.77) ** 2), 1),
        (SQUARE, lambda x, y: x + 2 * np.exp(-x / 1e-7) * np.sin(3 * y), 2),  # in a layer that no sample meets
        (PLATE, lambda x, y, t: np.sin(3 * t) - np.hypot(x - 0.03, y - 0.04), 0.75),
        (Domain(Box((0.0,) * 6, (1.0,) * 6)), lambda *x: -sum((z - 0.22 * i) ** 2 for i, z in enumerate(x)), -0.01),
        (ROD, lambda x, y, z: z, 1 + 0.3 * np.sqrt(2 / 3)),  # on a curved edge
    ],
)
def test_it_finds_the_largest_value(domain, f, largest):
    top = found(domain, f)
    assert top.value == pytest.approx(largest, abs=1e-9)
    assert f(*top.place.at[0]) == pytest.approx(top.value)
    assert top.doubt < 1e-4


@settings(max_examples=10)
@given(st.tuples(*[st.floats(-1, 1)] * 3), st.sampled_from([Whole(), Boundary()]))
def test_a_linear_function_on_a_ball_reaches_the_norm_of_its_slope(slope, region):
    top = found(Domain(Ball((0.0, 0.0, 0.0), 1.0)), lambda *x: np.dot(slope, x), region)
    assert top.value == pytest.approx(np.linalg.norm(slope), abs=1e-8)


def test_a_small_patch_shows_a_peak_that_even_samples_miss():
    def f(x, y):
        return x + 2 * np.exp(-((x - 0.3) ** 2 + (y - 0.6) ** 2) / 1e-10)

    boxes = grid(*(np.array([0, middle - 2e-5, middle + 3e-5, 1]) for middle in (0.3, 0.6)))
    assert found(SQUARE, f, boxes=boxes).value == pytest.approx(2.3)


def test_a_pole_is_all_doubt_and_a_gap_has_no_value():
    pole = found(SQUARE, lambda x, y: (x * x + y * y + 1e-60) ** (-1 / 6))
    assert pole.doubt > pole.value / 2
    assert np.isnan(found(LINE, lambda x: np.sqrt(x - 0.5)).value)
