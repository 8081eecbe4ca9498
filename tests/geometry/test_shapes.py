"""One suite over all shapes: measures, samples, normals, faces and the divergence theorem."""

from math import acos, pi, sqrt

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pinnc.formula import evaluate
from pinnc.geometry import (
    Ball,
    Both,
    Boundary,
    Box,
    Difference,
    Domain,
    Focus,
    Intersection,
    Polygon,
    Slice,
    Union,
    Whole,
    grading,
    shape_fault,
)
from pinnc.geometry.shapes import inside

SQUARE, CUBE = Box((0, 0), (1, 1)), Box((0, 0, 0), (1, 1, 1))
LENS = 2 * acos(0.5) - sqrt(3) / 2
HEXAGON = Polygon(tuple((float(np.cos(k * pi / 3)), float(np.sin(k * pi / 3))) for k in range(6)))

# name: shape, volume, area of the boundary, number of faces
SHAPES = {
    "interval": (Box((-1,), (2,)), 3, 2, 2),
    "two intervals": (Difference(Box((0,), (3,)), Ball((1.5,), 0.5)), 2, 4, 4),
    "square": (SQUARE, 1, 4, 4),
    "thin": (Box((0, 0), (1e3, 1e-9)), 1e-6, 2e3 + 2e-9, 4),
    "far": (Box((1e9, -1e9), (1e9 + 1e3, -1e9 + 1e3)), 1e6, 4e3, 4),
    "disk": (Ball((0.5, 0.5), 0.5), pi / 4, pi, 1),
    "tiny disk": (Ball((3e-9, 0), 1e-9), pi * 1e-18, 2e-9 * pi, 1),
    "far disk": (Ball((1e9, 2e9), 1e6), pi * 1e12, 2e6 * pi, 1),
    "ell": (Difference(Box((-1, -1), (1, 1)), SQUARE), 3, 8, 6),
    "joined": (Union((SQUARE, Box((1, 0), (2, 1)))), 2, 6, 4),
    "step": (Union((Box((0, 0), (2, 1)), Box((1, 1), (3, 2)))), 4, 10, 8),
    "hole": (Difference(SQUARE, Ball((0.5, 0.5), 0.2)), 1 - 0.04 * pi, 4 + 0.4 * pi, 5),
    "pinhole": (Difference(SQUARE, Ball((0.3, 0.6), 1e-4)), 1 - 1e-8 * pi, 4 + 2e-4 * pi, 5),
    "notch": (Difference(SQUARE, Ball((0, 0), 0.5)), 1 - pi / 16, 3 + pi / 4, 5),
    "ring": (Difference(Ball((0, 0), 1), Ball((0, 0), 0.9)), 0.19 * pi, 3.8 * pi, 2),
    "half disk": (Intersection((Ball((0, 0), 1), Box((-2, 0), (2, 2)))), pi / 2, pi + 2, 2),
    "lens": (Intersection((Ball((0, 0), 1), Ball((0.6, 0.8), 1))), LENS, 4 * pi / 3, 2),
    "stadium": (Union((SQUARE, Ball((0, 0.5), 0.5), Ball((1, 0.5), 0.5))), 1 + pi / 4, 2 + pi, 4),
    "triangle": (Polygon(((0, 0), (0.5, 1), (1, 0))), 0.5, 1 + sqrt(5), 3),
    "straight vertex": (Polygon(((0, 0), (1, 1), (2, 2), (0, 2), (0, 1), (0, 0))), 2, 4 + sqrt(8), 3),
    "hexagon with hole": (Difference(HEXAGON, Ball((0.1, 0), 0.5)), 1.5 * sqrt(3) - pi / 4, 6 + pi, 7),
    "cube": (CUBE, 1, 6, 6),
    "ball": (Ball((1, 2, 3), 2), 32 * pi / 3, 16 * pi, 1),
    "cavity": (Difference(CUBE, Ball((0.5, 0.4, 0.5), 0.25)), 1 - pi / 48, 6 + pi / 4, 7),
    "octant": (Intersection((CUBE, Ball((0, 0, 0), 1))), pi / 6, 5 * pi / 4, 4),
    "two balls": (Union((Ball((0, 0, 0), 1), Ball((2 / 3, 1 / 3, 2 / 3), 1))), 9 * pi / 4, 6 * pi, 2),
    "ball under slab": (Union((Ball((0, 0, 0), 1), Box((0, 0.5, 2), (2, 2, 3)))), 4 * pi / 3 + 3, 4 * pi + 13, 7),
    "ten": (Box((0,) * 10, (1,) * 10), 1, 20, 20),
    "ball in six": (Ball((0,) * 6, 1), pi**3 / 6, pi**3, 1),
}
every_shape = pytest.mark.parametrize("name", SHAPES)


def accuracy(domain):
    return 1e-8 if domain.space <= 2 else 1e-4 if domain.space <= 4 else 5e-3


def flux_and_source(domain, count):
    """Both sides of the divergence theorem, for a field that varies over the size of the domain."""
    lower, size = domain.lower, domain.upper - domain.lower
    rates = np.linspace(0.5, 1, domain.space) / sqrt(domain.space)
    wall, bulk = domain.quadrature(Boundary(), count), domain.quadrature(Whole(), count)
    flux = wall.weight @ (np.exp((wall.at - lower) / size @ rates) * (wall.normal @ size))
    return flux, bulk.weight @ np.exp((bulk.at - lower) / size @ rates) * rates.sum()


@every_shape
def test_measures_match_closed_forms(name):
    shape, volume, area, _ = SHAPES[name]
    domain = Domain(shape)
    assert shape_fault(shape) is None
    assert domain.measure(Whole()) == pytest.approx(volume, rel=accuracy(domain), abs=0)
    assert domain.measure(Boundary()) == pytest.approx(area, rel=accuracy(domain), abs=0)
    assert (domain.dimension(Whole()), domain.dimension(Boundary())) == (domain.space, domain.space - 1)


@every_shape
def test_samples_lie_inside_and_fill_the_bounds(name):
    domain = Domain(SHAPES[name][0], time=(0, 2))
    points = domain.sample(Whole(), 2001, np.random.default_rng(0))
    assert points.at.shape == (2001, domain.axes)
    assert inside(domain.shape, points.at[:, :-1]).all()
    assert domain.contains(Whole(), points.at).all()
    assert not points.normal.any()
    assert points.weight.sum() == pytest.approx(2 * SHAPES[name][1], rel=accuracy(domain), abs=0)
    share = (points.at - domain.lower) / (domain.upper - domain.lower)
    assert ((share.min(axis=0) >= 0) & (share.min(axis=0) < 0.1)).all()
    assert ((share.max(axis=0) <= 1) & (share.max(axis=0) > 0.9)).all()


@every_shape
def test_normals_point_out(name):
    domain = Domain(SHAPES[name][0])
    points = domain.sample(Boundary(), 300, np.random.default_rng(1))
    step = 1e-7 * (domain.upper - domain.lower) * points.normal
    assert domain.contains(Boundary(), points.at).all()
    assert np.linalg.norm(points.normal, axis=1) == pytest.approx(1)
    assert inside(domain.shape, points.at - step).all()
    assert not inside(domain.shape, points.at + step).any()
    assert domain.normals(Boundary(), points.at) == pytest.approx(points.normal, abs=1e-9)


@every_shape
def test_divergence_theorem(name):
    domain = Domain(SHAPES[name][0])
    flux, source = flux_and_source(domain, 3000 if domain.space <= 2 else 40000)
    assert flux == pytest.approx(source, rel=accuracy(domain), abs=0)


@every_shape
def test_faces_tile_the_boundary(name):
    shape, _, area, count = SHAPES[name]
    domain = Domain(shape)
    faces, size = domain.faces(), domain.upper - domain.lower
    assert len(faces) == count
    assert sum(domain.measure(face.region) for face in faces) == pytest.approx(area, rel=accuracy(domain), abs=0)
    for face in faces:
        points = domain.sample(face.region, 20, np.random.default_rng(2))
        depth = 1e-5 * np.linalg.norm(size * points.normal, axis=1)
        within = points.at - depth[:, None] * points.normal
        assert evaluate(face.distance, within.T, {}) == pytest.approx(depth, rel=1e-4, abs=0)
        assert face.normal is None or np.allclose(points.normal, face.normal)


@pytest.mark.parametrize("name", [name for name, (shape, *_) in SHAPES.items() if Domain(shape).space <= 3])
def test_graded_samples_keep_their_sums(name):
    domain = Domain(SHAPES[name][0])
    lower, size = domain.lower, domain.upper - domain.lower

    def f(points):
        return np.exp(((points.at - lower) / size).mean(axis=1))

    points = domain.sample(Whole(), 8000, np.random.default_rng(3), [Focus(Boundary(), 1e-5 * size.min())])
    rule = domain.quadrature(Whole(), 4000)
    assert domain.contains(Whole(), points.at).all()
    assert points.weight @ f(points) == pytest.approx(rule.weight @ f(rule), rel=5e-3, abs=0)
    assert domain.contains(Boundary(), points.at, slack=1e-3).mean() > 0.15


@pytest.mark.parametrize("name", [name for name, (shape, *_) in SHAPES.items() if Domain(shape).space == 2])
def test_no_pull_is_lost_in_the_cells_that_are_skipped(name, monkeypatch):
    domain = Domain(SHAPES[name][0])
    spots = domain.sample(Whole(), 3, np.random.default_rng(0)).at.tolist()
    regions = [Boundary(), *(Both((Slice(0, x), Slice(1, y))) for x, y in spots)]
    foci = tuple(Focus(region, 1e-3 * (domain.upper - domain.lower).min()) for region in regions)
    _, found = grading.graded.__wrapped__(domain, Whole(), foci)
    monkeypatch.setattr(grading, "REACH", np.inf)
    assert any(found) and found == grading.graded.__wrapped__(domain, Whole(), foci)[1]


coordinate = st.integers(0, 8).map(lambda k: k / 10)  # a coarse grid makes tangents and shared edges common
length = st.integers(1, 5).map(lambda k: k / 10)
point = st.tuples(coordinate, coordinate)
primitive = st.one_of(
    st.builds(lambda p, w, h: Box(p, (p[0] + w, p[1] + h)), point, length, length),
    st.builds(Ball, point, length),
    st.builds(Polygon, st.tuples(point, point, point)),
)
composite = st.recursive(
    primitive,
    lambda part: st.one_of(
        st.builds(Union, st.tuples(part, part)),
        st.builds(Intersection, st.tuples(part, part)),
        st.builds(Difference, part, part),
    ),
    max_leaves=5,
)


@settings(max_examples=100)
@given(composite)
def test_any_composite_has_the_area_of_its_pixels_and_a_closed_boundary(shape):
    assume(shape_fault(shape) is None)
    domain = Domain(shape)
    size = domain.upper - domain.lower
    pixels = domain.lower + size * np.random.default_rng(0).random((20000, 2))
    assert domain.measure(Whole()) / size.prod() == pytest.approx(inside(shape, pixels).mean(), abs=0.015)
    flux, source = flux_and_source(domain, 4000)
    assert flux == pytest.approx(source, rel=1e-6)


@pytest.mark.parametrize(
    ("shape", "words"),
    [
        (Box((0, 1), (1, 1)), "empty"),
        (Box((0, 0), (1,)), "dimension"),
        (Box((0,), (np.inf,)), "beyond"),
        (Box((1e9,), (1e9 + 1e-6,)), "too thin"),
        (Ball((0, 0), 0), "radius"),
        (Polygon(((0, 0), (2, 0), (0, 1), (1, 1))), "crosses itself"),
        (Polygon(((0, 0), (1, 1), (2, 2))), "one line"),
        (Polygon(((0, 0), (1, 1))), "three"),
        (Polygon(((0, 0, 0), (1, 1, 0), (0, 1, 0))), "two coordinates"),
        (Union((SQUARE, CUBE)), "2 and 3 dimensions"),
        (Difference(Ball((0.5, 0.5), 0.5), SQUARE), "empty"),
        (Difference(SQUARE, SQUARE), "empty"),
        (Intersection((SQUARE, Box((1, 0), (2, 1)))), "empty"),
        (Intersection((Ball((0, 0), 1), Ball((1.5, 1.5), 1))), "empty"),
    ],
)
def test_faults(shape, words):
    assert words in shape_fault(shape)


def test_bounds_are_tight():
    domain = Domain(Difference(Ball((0, 0), 1), Box((-2, -2), (2, 0.6))), time=(1, 2), ranges=((3, 5),))
    assert domain.lower == pytest.approx([-0.8, 0.6, 1, 3])
    assert domain.upper == pytest.approx([0.8, 1, 2, 5])


@pytest.mark.parametrize(
    ("name", "angles"),
    [
        ("square", [0.5] * 4),
        ("disk", []),
        ("stadium", []),
        ("joined", [0.5] * 4),
        ("ell", [0.5] * 5 + [1.5]),
        ("half disk", [0.5] * 2),
        ("lens", [2 / 3] * 2),
        ("straight vertex", [0.25, 0.25, 0.5]),
        ("hexagon with hole", [2 / 3] * 6),
        ("cube", []),
    ],
)
def test_corners_are_filled_from_their_start(name, angles):
    shape = SHAPES[name][0]
    corners = Domain(shape, time=(0, 1)).corners()
    assert sorted(corner.angle / pi for corner in corners) == pytest.approx(angles, abs=1e-6)
    for corner in corners:
        turns = corner.start + np.array([-0.01, 0.01, corner.angle - 0.01, corner.angle + 0.01])
        around = corner.point + 1e-4 * np.column_stack([np.cos(turns), np.sin(turns)])
        assert inside(shape, around).tolist() == [False, True, True, False]
