"""Pictures of parts, against closed forms: solids, bodies, flows, deformations, marks, and the shape before a solve."""

import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_allclose

import pinnc
from pinnc.geometry import Ball
from pinnc.geometry.facets.solids import solid
from pinnc.results.pictures import meanings, overview
from pinnc.results.pictures.rendering import Camera, Raster
from pinnc.results.pictures.surfaces import Scene
from pinnc.results.pictures.views import View
from pinnc.results.shells import Shell
from tests.cli.invoking import invoke
from tests.results.made import made
from tests.results.test_parts import FIT, FORMS
from tests.results.test_pictures import colours, titles

PLANE = "domain (x, y) in box((0, 0), (2, 1))\n"
ELASTIC = "field v[2]\nlap(v) + 2*grad(div(v)) = (0, 1)\nv = 0 on boundary"
STOKES = "field u[2], p\nlap(u) = grad(p)\ndiv(u) = 0\nu = (y, 0) on boundary"


def keyed(holder):
    return [text.get_text() for text in holder.get_texts()]


@pytest.fixture(scope="module")
def block():
    text = "domain (x, y, z) in box((0, 0, 0), (2, 1, 1))\nfield u\nlap(u) = 1\nu = 0 on boundary"
    return made(text, {"u": "7 - (x - 1.2)^2 - (y - 0.4)^2 - (z - 0.7)^2"})


def test_each_pixel_sees_the_nearest_wall():
    centres = np.array([(0.0, 0.0, 0.0), (0.5, -1.5, 0.5)])
    shells = [Shell.of(solid(Ball(tuple(centre), 1.0), 1)) for centre in centres]
    camera = Camera(np.vstack([one.vertices for one in shells]))
    raster = Raster.of(camera, np.concatenate([one.corners for one in shells]))
    rows, columns = np.indices(camera.shape)[:, ::7, ::7].reshape(2, -1)
    offsets = raster.places(rows, columns)[:, None] - centres
    along = offsets @ camera.basis[2]
    chords = 1 - (offsets**2).sum(axis=2) + along**2  # the square of half the ray's way through each ball
    clear = (abs(chords) > 0.05).all(axis=1)
    assert ((raster.facet[rows, columns] >= 0) == (chords > 0).any(axis=1))[clear].all()
    ahead = np.where(chords > 0, np.sqrt(abs(chords)) - along, -np.inf).max(axis=1)
    assert abs(ahead[clear & np.isfinite(ahead)]).max() < 0.02


def test_a_solid_has_its_true_values_at_every_pixel(block):
    scene = Scene(View(block.quantity("u"), {}, bodies=block.bodies))
    raster = Raster.of(scene.camera, scene.shells[0].corners)
    shown = np.nonzero(raster.facet >= 0)
    expected = 7 - ((raster.places(*shown) - (1.2, 0.4, 0.7)) ** 2).sum(axis=1)
    assert_allclose(scene.seen(raster, scene.shells)[..., 0][shown], expected, atol=2e-3)


def test_the_cut_goes_through_the_extreme_unless_it_is_placed(block):
    picture = block.plot(kind="field")["u"]
    assert keyed(picture.legends[0]) == [
        "max u = 7 at x = 1.2, y = 0.4, z = 0.7",
        "min u = 4.71 at x = 0, y = 1, z = 0",
    ]
    assert set(titles(picture)[1].removeprefix("cut at ").split(", ")) <= {"x = 1.2", "y = 0.4", "z = 0.7"}
    assert titles(block.plot(kind="field", cut={"y": 0.25}, view=(100, -10))["u"]) == ["u", "cut at y = 0.25"]


def test_the_cut_goes_through_the_middle_of_a_level_top(block):
    scene = Scene(View(block.quantity("min(u, 6.92)"), {}, bodies=block.bodies))
    assert_allclose(scene.places(0, scene.extremes(0, "u")), [(1.2, 0.4, 0.7)], atol=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cut": {"x": 3}}, "--cut: error: x = 3 is not in the domain"),
        ({"cut": {"x": 1}, "at": {"z": 0.5}}, "this is for the view of a solid"),
        ({"view": (0, 91)}, "not the two angles"),
        ({"kind": "streamlines"}, "it needs a flow"),
    ],
)
def test_refusals(block, options, message):
    with pytest.raises(pinnc.PinncError, match=message):
        block.plot(**options)


def test_tied_fields_share_one_scale_and_each_keeps_to_its_body():
    drawn = made(FIT, {**FORMS, "B": "x + 2"}).plot(kind=["together", "field"])
    assert list(drawn) == ["A_B", "A", "B"]
    expected = matplotlib.colormaps["viridis"](np.array([4.19, 0.9]) / 5)[:, :3]
    assert colours(drawn["A_B"], (-0.9, 0), (-1.1, 0)) == pytest.approx(expected, abs=0.04)
    assert keyed(drawn["A_B"].legends[0]) == ["max A = 5 at x = 0, y = 0"]
    assert (colours(drawn["B"], (0.6, 0.6), (1.5, 1.5)) == 1).all(axis=1).tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (ELASTIC, {("v",): "displacement"}),
        (STOKES, {("u",): "flow"}),
        ("field a, b\na*a_x + b*a_y = lap(a)\nlap(b) = 1\n(a, b) = 0 on boundary", {("a", "b"): "flow"}),
        ("field v[2]\nlap(v) - grad(div(v)) + v = 0\nv = 0 on boundary", {}),
    ],
)
def test_the_equations_tell_what_a_vector_is(text, expected):
    assert meanings.motions(pinnc.parse(PLANE + text).lowered) == expected


def test_fields_that_only_share_a_flux_are_not_tied():
    assert meanings.tied(pinnc.parse(FIT.replace("4*(B - A)", "-A")).lowered) == []


def test_streamlines_keep_the_stream_function():
    picture = made(PLANE + STOKES, {"u[1]": "x", "u[2]": "-y"}).plot(kind="streamlines")["u_streamlines"]
    streams = [path.vertices.prod(axis=1) for path in picture.axes[0].collections[1].get_paths()]
    assert len(streams) > 10 and max(map(np.ptp, streams)) < 5e-3


def test_the_deformed_shape_is_magnified_as_it_says():
    picture = made(PLANE + ELASTIC, {"v[1]": "0", "v[2]": "-1e-4*x^2"}).plot(kind="deformed")["v_deformed"]
    assert "magnified 500 times" in titles(picture)[0]
    after, before = (one.get_paths()[0].vertices for one in picture.axes[0].collections[1:3])
    assert_allclose(after, before - np.outer(0.05 * before[:, 0] ** 2, (0, 1)), atol=1e-12)


def test_the_shape_shows_bodies_conditions_and_what_lacks_one():
    [picture] = pinnc.parse(FIT.replace("on boundary", "on x = 2 or x = -2") + "region top = y = 2").plot().values()
    assert titles(picture) == ["bodies", "regions", "conditions of A", "conditions of B"]
    bodies, regions, _, sleeve = (keyed(panel.get_legend()) for panel in picture.axes[1::2])
    assert (bodies, regions, sleeve[1:]) == (
        ["shaft", "sleeve"],
        ["top"],
        ["line 11: B = x on x = 2 or x = -2", "no condition"],
    )
    [bare] = (line.get_xydata() for line in picture.axes[6].lines if line.get_color() == overview.RED)
    assert np.nanmin(abs(bare[:, 1])) == 2


def test_check_draws_lines_and_solids_and_says_what_it_cannot(tmp_path):
    cavity = "domain (x, y, z) in [0, 1]^3 - box((0.2, 0.2, 0.2), (0.6, 0.6, 0.6))\nfield u\nu_x = 1\nu = 0 on x = 0"
    assert titles(*pinnc.parse(cavity).plot().values()) == ["conditions of u", "from below and behind", "inside"]
    (tmp_path / "a$b$.pinn").write_text("domain x in [0, 1]\nfield u\nu' = 1\nu = 0 on x = 0")
    result = invoke("check", tmp_path / "a$b$.pinn", "--plot", "--out", tmp_path, "--format", "svg")
    assert result.stdout.splitlines()[0] == str(tmp_path / "a_b_shape.svg")
    assert "no condition" in (tmp_path / "a_b_shape.svg").read_text()
    with pytest.raises(pinnc.PinncError, match="no shape to draw"):
        pinnc.parse("time t in [0, 1]\nfield u\nu' = 1\nu = 0 at t = 0").plot()
