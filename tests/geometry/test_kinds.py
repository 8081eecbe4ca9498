"""One suite over every kind of domain, in cells or in facets: membership, samples, normals, quadrature and parts."""

from math import pi

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinnc.geometry import Ball, Both, Boundary, Box, Difference, Domain, Except, Interface, Slice, Union, Where, Whole
from pinnc.geometry.cuts import cut
from pinnc.geometry.domain import Symmetry
from pinnc.geometry.facets.solids import inner_edges, shell
from pinnc.geometry.pieces import Pieces
from pinnc.geometry.simplices import area_vectors, clipped
from pinnc.geometry.tiling import grid
from pinnc.geometry.transforms import corners_of, cylinder, mapped, rotation, within
from tests.geometry.kinds import BLOCK, KINDS, TURN, X, Y, Z, convex, regular

every_kind = pytest.mark.parametrize(("shape", "volume", "area", "accuracy"), KINDS.values(), ids=KINDS)
T = ("coordinate", 2)


@every_kind
def test_measures_samples_and_normals(shape, volume, area, accuracy):
    domain, rng = Domain(shape), np.random.default_rng(0)
    assert (domain.measure(Whole()), domain.measure(Boundary())) == pytest.approx((volume, area), rel=accuracy)
    inner, wall = (domain.sample(region, 200, rng) for region in (Whole(), Boundary()))
    assert (inner.weight.sum(), wall.weight.sum()) == pytest.approx((volume, area), rel=0.02)
    assert domain.contains(Whole(), inner.at).all() and not domain.contains(Boundary(), inner.at).any()
    assert domain.contains(Boundary(), wall.at).all()
    np.testing.assert_allclose(domain.normals(Boundary(), wall.at), wall.normal, atol=max(accuracy, 1e-5))
    assert domain.contains(Whole(), wall.at - 1e-7 * wall.normal).all()
    assert not domain.contains(Whole(), wall.at + 1e-7 * wall.normal).any()
    assert ((domain.lower <= wall.at + 1e-12) & (wall.at - 1e-12 <= domain.upper)).all()


@every_kind
def test_each_box_obeys_the_divergence_theorem(shape, volume, area, accuracy):
    domain = Domain(shape)
    pieces, tiling = Pieces(domain), grid(*np.linspace(domain.lower, domain.upper, 4 if domain.axes < 3 else 3).T)
    tiling = tiling.split(np.random.default_rng(0).random(tiling.lower.shape) < 0.2)[0]
    tiling = tiling.only(pieces.filled(tiling))
    joints = list(tiling.joints())
    inner, wall = (pieces.of_region(region, tiling, joints, 7) for region in (Whole(), Boundary()))
    across = pieces.of_joints(joints, tiling, 7)

    def by_host(rule, values, count=None):
        return np.bincount(np.repeat(rule.hosts, np.diff(rule.starts)), rule.weights * values, count or len(tiling))

    outflow = by_host(wall, np.vecdot(np.exp(wall.points.at / 2), wall.points.normal))
    axes = np.repeat([joints[host].axis for host in across.hosts], np.diff(across.starts))
    fluxes = by_host(across, np.exp(across.points.at[np.arange(len(axes)), axes] / 2), len(joints))
    np.add.at(outflow, [joint.below for joint in joints], fluxes)
    np.add.at(outflow, [joint.above for joint in joints], -fluxes)
    made = by_host(inner, np.exp(inner.points.at / 2).sum(axis=1) / 2)
    np.testing.assert_allclose(outflow, made, atol=(0.01 if domain.has_facets() else 1e-3) * made.max())
    assert min(rule.points.weight.min() for rule in (inner, wall, across)) > 0


@pytest.mark.parametrize("name", ["wavy", "curved segments", "slanted cylinder", "drilled facets", "curved facets"])
def test_the_error_of_an_integral_holds_that_of_the_facets(name):
    shape, volume, area, accuracy = KINDS[name]
    for region, exact in ((Whole(), volume), (Boundary(), area)):
        value, error = Domain(shape).integrate(lambda points: np.ones(len(points.at)), region, limit=4000)
        assert abs(value - exact) <= error + 1e-12 < 30 * accuracy * exact


SPOT = ("less", ("add", ("pow", ("add", X, -0.4), 2.0), ("pow", ("add", Y, -0.5), 2.0)), 0.01)
BODY = Box((0.0, 0.0, 0.0), (0.5, 1.0, 0.25))
# name: a region of the unit cube, its dimension, its measure, and whether it lies on the boundary
REGIONS = {
    "a face": (Slice(0, 1.0), 2, 1, True),
    "a section": (Slice(0, 0.3), 2, 1, False),
    "all but a face": (Except(Boundary(), Slice(2, 0.0)), 2, 5, True),
    "a spot": (Where(Slice(2, 1.0), SPOT), 2, 0.01 * pi, True),
    "a band": (Where(Boundary(), ("less", Z, 0.25)), 2, 2, True),
    "an edge": (Both((Slice(0, 0.0), Slice(1, 1.0))), 1, 1, True),
    "an inner line": (Both((Slice(0, 0.3), Slice(1, 0.6))), 1, 1, False),
    "a girth": (Both((Boundary(), Slice(2, 0.4))), 1, 4, True),
    "a corner": (Both((Slice(0, 0.0), Slice(1, 1.0), Slice(2, 1.0))), 0, 1, True),
    "a body": (Where(Whole(), within(BODY)), 3, 0.125, False),
    "its wall": (Where(Boundary(), within(BODY)), 2, 1, True),
    "its interface": (Interface(BODY), 2, 0.75, False),
    "a round interface": (Interface(Ball((0.0, 0.5, 0.5), 0.3)), 2, 0.18 * pi, False),
    "nothing": (Both((Slice(0, 0.3), Slice(0, 0.6))), -1, 0, False),
}


@pytest.mark.parametrize("shape", [Box((0.0,) * 3, (1.0,) * 3), BLOCK], ids=["cells", "facets"])
@pytest.mark.parametrize(("region", "dimension", "measure", "outer"), REGIONS.values(), ids=REGIONS)
def test_regions_are_the_same_in_cells_and_in_facets(shape, region, dimension, measure, outer):
    domain = Domain(shape)
    assert (domain.dimension(region), domain.on_boundary(region)) == (dimension, outer)
    assert domain.measure(region) == pytest.approx(measure, rel=1e-4)
    if dimension >= 0:
        assert domain.contains(region, domain.sample(region, 20, np.random.default_rng(0)).at, 1e-4).all()


PLATE, CHIP = Box((0.0, 0.0, 0.0), (4.0, 3.0, 1.0)), Box((1.0, 1.0, 1.0), (1.5, 1.2, 1.5))
BESIDE, PIN = Box((1.5, 1.0, 1.0), (2.5, 1.2, 1.5)), cylinder((3, 2, 1), (3, 2, 2), 0.05)
HUB, SHAFT = cylinder((0, 0, 1), (0, 0, 1.5), 2), cylinder((0, 0, 0), (0, 0, 4), 1)
BOARD = Union((PLATE, CHIP, BESIDE, PIN))


def meshed(box):
    return convex(corners_of(*map(np.array, (box.lower, box.upper))))


# name: a domain, two shapes in it, and the measure of their border
BORDERS = {
    "under a chip": (BOARD, PLATE, CHIP, 0.1),
    "under a pin": (BOARD, PLATE, PIN, 0.0025 * pi),
    "under a mesh": (Union((meshed(PLATE), meshed(CHIP))), meshed(PLATE), meshed(CHIP), 0.1),
    "between chips": (BOARD, CHIP, BESIDE, 0.1),
    "in a hub": (Union((SHAFT, HUB)), SHAFT, Difference(HUB, SHAFT), pi),
}


@pytest.mark.parametrize(("whole", "first", "second", "measure"), BORDERS.values(), ids=BORDERS)
def test_a_border_that_is_only_a_part_of_a_face_is_the_same_from_both_sides(whole, first, second, measure):
    whole, *pair = (mapped(shape, TURN, np.zeros(3)) for shape in (whole, first, second))
    for behind, ahead in (pair, pair[::-1]):
        assert Domain(whole).measure(Where(Interface(behind), within(ahead))) == pytest.approx(measure, rel=1e-4)


def test_a_slice_along_a_step_has_both_its_parts():
    domain = Domain(Union((meshed(PLATE), meshed(CHIP))))
    assert domain.measure(Slice(2, 1.0)) == pytest.approx(12)
    assert domain.measure(Except(Slice(2, 1.0), Boundary())) == pytest.approx(0.1)


@pytest.mark.parametrize("size", [0.3, 1e-4])
def test_a_mesh_marks_out_a_spot_of_any_size(size):
    stamp = mapped(BLOCK, size * rotation(0.4, (0, 0, 1)), np.array([0.37, 0.21, 1 - size / 2]))
    assert Domain(BLOCK).measure(Where(Boundary(), within(stamp))) == pytest.approx(size**2)


def test_a_named_part_keeps_its_rim_in_a_flat_face_that_is_drilled():
    points = corners_of(np.zeros(3), np.ones(3))
    top = np.flatnonzero((points[BLOCK.facets][..., 2] == 1).all(axis=1))
    named = [convex(points, boundaries={"half": rows}) for rows in (top[:1], top)]
    for mesh, area in zip(named, (0.5, 1.0), strict=True):
        domain = Domain(Difference(mesh, cylinder((0.5, 0.5, -1), (0.5, 0.5, 2), 0.2)))
        assert domain.measure(domain.boundaries["half"]) == pytest.approx(area * (1 - 0.04 * pi), rel=1e-5)


def square(coordinate, centre):
    return ("pow", ("add", coordinate, -centre), 2.0)


WAVE = ("add", Y, -0.5, ("mul", 0.1, ("sin", ("mul", 3.0, X))))
SMALL = {
    "ball": (("less", ("add", square(X, 0.3), square(Y, 0.4), square(Z, 0.6)), 1e-6), 4e-9 * pi / 3),
    "wire": (("less", ("pow", ("add", square(X, 0.3), square(Z, 0.4)), 0.5), 1e-3), 1e-6 * pi),
    "all but a wire": (("less", 1e-2, ("add", square(Y, 0.3), ("mul", 4.0, square(Z, 0.4)))), 1 - 0.005 * pi),
    "sheet": (("less", square(Z, 0.3), 1e-8), 2e-4),
    "wavy sheet": (("less", ("abs", WAVE), 1e-3), 2e-3),
    "diamond": (("less", ("add", *(("abs", ("add", x, -0.4)) for x in (X, Y, Z))), 0.01), 4e-6 / 3),
}


@pytest.mark.parametrize(("condition", "volume"), SMALL.values(), ids=SMALL)
def test_a_condition_marks_out_a_small_volume(condition, volume):
    assert Domain(BLOCK).measure(Where(Whole(), condition)) == pytest.approx(volume, rel=1e-3)


def test_a_quadratic_condition_on_time_holds_between_its_roots():
    domain = Domain(regular(60), (0.0, 2.0))
    pulse = Where(Whole(), ("less", square(T, 0.3), 0.01))
    assert domain.measure(pulse) / domain.measure(Whole()) == pytest.approx(0.1)


def test_the_face_of_a_slanted_cut_lies_on_it():
    domain = Domain(cut(Box((0.0, 0.0), (1.0, 1.0)), ("less", ("add", X, Y), 1.5)))
    assert sorted(domain.measure(face.region) for face in domain.faces()) == pytest.approx([0.5, 0.5, 0.5**0.5, 1, 1])


def test_a_round_body_may_have_a_curved_cut():
    domain = Domain(KINDS["wavy"][0], symmetry=Symmetry(0, 1))
    assert domain.pole == Slice(0, 0.0) and domain.measure(Boundary()) == pytest.approx(KINDS["wavy"][2] - 1.4)


def test_facets_have_time_and_ranges():
    domain, area = Domain(regular(60), (0.0, 2.0), ((1.0, 5.0),)), 30 * np.sin(pi / 30)
    early, moving = Where(Whole(), ("less", T, 0.5)), Where(Whole(), ("less", X, ("add", T, -1.0)))
    assert [domain.dimension(one) for one in (Whole(), Slice(2, 0.0), Both((Boundary(), Slice(2, 2.0))))] == [3, 2, 1]
    assert [domain.measure(one) for one in (Slice(2, 0.0), early)] == pytest.approx([area, area / 2])
    assert domain.measure(moving) == pytest.approx(area, rel=0.01)
    rule = domain.quadrature(early, 4000)
    assert rule.weight @ rule.at[:, 2:] == pytest.approx([area / 8, 1.5 * area], rel=1e-9)


def test_a_named_part_moves_with_its_mesh():
    points = corners_of(np.zeros(3), np.ones(3))
    top = np.flatnonzero((points[BLOCK.facets][..., 2] == 1).all(axis=1))
    domain = Domain(mapped(convex(points, boundaries={"lid": top}), np.diag([2.0, 3.0, -1.0]), np.zeros(3)))
    lid = domain.sample(domain.boundaries["lid"], 10, np.random.default_rng(0))
    assert (
        lid.weight.sum() == pytest.approx(6) and np.allclose(lid.at[:, 2], -1) and np.allclose(lid.normal, [0, 0, -1])
    )
    assert domain.measure(Except(Boundary(), domain.boundaries["lid"])) == pytest.approx(16)


def test_a_wall_in_the_face_of_two_boxes_counts_once():
    """The boxes above the plate are filled too, by the pin."""
    domain = Domain(Union((Box((-1.0, -1.0, 0.0), (1.0, 1.0, 1.0)), cylinder((0, 0, 0), (0, 0, 2), 0.5))))
    tiling = grid(*[np.array([-1.0, 0.0, 1.0])] * 2, np.arange(3.0))
    wall = Pieces(domain).of_region(Boundary(), tiling, list(tiling.joints()), 10)
    assert wall.weights.sum() == pytest.approx(16 + pi, rel=1e-5)


def test_facets_close_in_on_a_curved_inner_edge():
    shape = Union((BLOCK, cylinder((0.5, 0.5, 0.5), (0.5, 0.5, 1.5), 0.2)))
    assert np.linalg.norm(np.diff(inner_edges(shape), axis=1), axis=2).sum() == pytest.approx(0.4 * pi, rel=1e-3)
    lids = [np.square(corners[..., 2] - 1).sum(axis=1) < 1e-20 for corners in (shell(shape, 1), shell(shape, 1, True))]
    coarse, graded = (
        area_vectors(shell(shape, 1, on)[lid])[:, 2].sum() for on, lid in zip((False, True), lids, strict=True)
    )
    assert abs(graded - (1 - 0.04 * pi)) < abs(coarse - (1 - 0.04 * pi)) / 10
    assert not len(inner_edges(Difference(BLOCK, cylinder((0.5, 0.5, -1), (0.5, 0.5, 2), 0.2))))


@given(st.integers(0, 999))
def test_the_two_sides_of_a_cut_add_up_to_each_triangle(seed):
    rng = np.random.default_rng(seed)
    triangles, values = rng.normal(size=(20, 3, 3)), rng.integers(-2, 3, (20, 3)) * 1.0
    values[~values.any(axis=1)] = 1.0
    found = np.zeros((20, 3))
    for parts, parents in (clipped(triangles, way * values) for way in (1, -1)):
        np.add.at(found, parents, area_vectors(parts))
    np.testing.assert_allclose(found, area_vectors(triangles), atol=1e-12)
