"""Solutions on patches: every output against the closed form that was fitted, and against `Batch`."""

import io
import json
import runpy
from dataclasses import replace

import jax
import meshio
import numpy as np
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal

import pinnc
from pinnc.networks.evaluation import evaluate, unweighted
from pinnc.results import traceable
from pinnc.results.folder import Folder
from pinnc.results.patchworks import tiling_of
from tests.cli.invoking import invoke
from tests.results.made import HEAT, made, patched
from tests.results.test_folder import edit

PLATE = """
domain (x, y) in box((0, 0), (2, 1)) - disk((1, 0.5), 0.45)
field u, v
lap(u) = 0
lap(v) = 0
u = 0 on boundary
v = 0 on boundary
"""
ROD = "domain x in [0, 1]\nfield u\nu'' = 1\nu = 0 on boundary"
BALL = "domain (x, y, z) in ball((0, 0, 0), 1)\nfield u\nlap(u) = 1\nu = 0 on boundary"
X, Y = np.array([0, 0.25, 0.3, 1.0, 1.75, 2]), np.array([0, 0.5, 0.9, 0.02, 0.25, 1])


@pytest.fixture(scope="module")
def plate():
    return patched(PLATE, {"u": "sin(3*x)*exp(y)", "v": "x*y"}, count=8)


def rough(solution):
    """Random weights, so that the wrong box gives a wrong value."""
    rng, functions = np.random.default_rng(1), {}
    for name, one in solution.approximation.functions.items():
        functions[name] = replace(one, patches=replace(one.patches, weights=rng.normal(size=one.patches.weights.shape)))
    return replace(solution, approximation=replace(solution.approximation, functions=functions))


def by_batch(solution, expression, at):
    quantity = solution.quantity(expression)
    [term] = quantity.system.reports.values()
    return evaluate(term, unweighted(solution.problem.domain, at), quantity.approximation)


def exported(solution, folder, *expressions):
    solution.export(folder / "solution.py", *expressions)
    return runpy.run_path(str(folder / "solution.py"))["FUNCTIONS"]


def test_eval_gives_the_closed_form_in_the_order_of_the_points(plate):
    assert_allclose(plate.eval("(u, v)", x=X, y=Y), np.c_[np.sin(3 * X) * np.exp(Y), X * Y], atol=1e-7)
    assert_allclose(plate.eval("lap(u)", x=X, y=Y), -8 * np.sin(3 * X) * np.exp(Y), atol=1e-2)
    assert_allclose(plate.eval("dn(v)", x=[2, 0.3, 0], y=[0.4, 1, 0.7]), [0.4, 0.3, -0.7], atol=1e-5)
    assert plate.eval("u", x=[], y=[]).shape == (0,)


@pytest.mark.parametrize(
    ("text", "count", "expression"),
    [(ROD, 1, "u + u'''"), (ROD, 20, "u + u''''"), (PLATE, 8, "u + lap(v) + u_xy"), (BALL, 5, "u + u_z")],
)
def test_faces_holes_and_the_outside_get_the_box_that_batch_takes(text, count, expression, tmp_path, monkeypatch):
    solution = rough(patched(text, dict.fromkeys("uv", "x"), count, degree=4))
    tiling, rng = tiling_of(solution.approximation), np.random.default_rng(2)
    lower, upper = solution.problem.domain.lower, solution.problem.domain.upper
    at = np.r_[tiling.lower, tiling.upper, tiling.middle, rng.uniform(lower - 0.1, upper + 0.1, (500, len(lower)))]
    expected = by_batch(solution, expression, at)
    close = {"rtol": 0, "atol": 1e-12 * abs(expected).max()}
    assert_allclose(exported(solution, tmp_path, expression)[expression](*at.T), expected, **close)
    monkeypatch.setattr(traceable, "BLOCK", 512)
    with jax.enable_x64():
        assert_allclose(solution.function(expression)(*at.T), expected, **close)


@pytest.mark.parametrize("wide", [False, True])
def test_transformations_are_in_float64_inside(plate, wide):
    """The weights are large and nearly cancel."""
    x, y = X.astype(np.float32).astype(float), Y.astype(np.float32).astype(float)
    with jax.enable_x64(wide):
        u = plate.function("u")
        found = {
            "u": jax.jit(u)(x, y),
            "u_x": jax.grad(lambda x: u(x, y).sum())(x),
            "u_xy": jax.jit(jax.vmap(jax.grad(jax.grad(u), 1)))(x, y),
        }
    for expression, values in found.items():
        assert_allclose(values, plate.eval(expression, x=x, y=y), rtol=2e-7, atol=1e-8)


def test_reads_elsewhere_and_integrals(tmp_path):
    heat, expression = patched(HEAT, {"u": "cos(x)*exp(-t)"}), "u(t = 0) + int(u(x = s), s, 0, x)"
    expected = np.cos(X) + np.sin(X) * np.exp(-Y)
    assert_allclose(heat.eval(expression, x=X, t=Y), expected, atol=1e-6)
    assert_allclose(exported(heat, tmp_path, expression)[expression](X, Y), expected, atol=1e-6)
    assert_allclose(heat.function(expression)(X, Y), expected, atol=1e-6)


def test_the_module_takes_eleven_bytes_a_weight(tmp_path):
    solution = patched(HEAT, {"u": "x*t"}, count=20)
    solution.export(tmp_path / "heat.py", "u", "u_x")
    assert (tmp_path / "heat.py").stat().st_size < 13 * solution.approximation.functions["u"].patches.weights.size


def test_each_sampled_format(plate, tmp_path):
    for suffix in ("csv", "npz", "nc", "vtu"):
        plate.export(tmp_path / f"a.{suffix}", "u", grid=17)
    mesh = meshio.read(tmp_path / "a.vtu")
    tables = [
        np.loadtxt(tmp_path / "a.csv", delimiter=",", skiprows=1),
        np.c_[mesh.points[:, :2], mesh.point_data["u"]],
    ]
    with np.load(tmp_path / "a.npz") as npz, xarray.open_dataset(tmp_path / "a.nc") as nc:
        for saved in (npz, nc):
            table = np.stack([*np.meshgrid(saved["x"], saved["y"], indexing="ij"), saved["u"]], -1).reshape(-1, 3)
            tables.append(table[np.isfinite(table[:, 2])])
            assert len(tables[-1]) == len(tables[0]) < 17**2
    for table in tables:
        assert_allclose(table[:, 2], by_batch(plate, "u", table[:, :2]), atol=1e-11)


def test_a_run_holds_the_tiling_once(plate, tmp_path):
    plate.save(tmp_path)
    opened = pinnc.open_run(tmp_path)
    u, v = (opened.approximation.functions[name].patches for name in "uv")
    assert u.tiling is v.tiling and (tmp_path / "pinnc-format").read_text() == "2\n"
    assert_array_equal(opened.eval("(u_x, v)", x=X, y=Y), plate.eval("(u_x, v)", x=X, y=Y))
    assert invoke("plot", tmp_path, "--kind", "patches").stdout == f"{tmp_path / 'pictures/patches.png'}\n"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tiling corners": None}, "the array `tiling corners` is missing"),
        ({"v frequencies": None}, "the array `v frequencies` is missing"),
        ({"tiling corners": lambda a: a[0]}, "the tiling does not have two corners"),
        ({"tiling corners": lambda a: a[::-1]}, "a box of the tiling is empty"),
        ({"tiling corners": lambda a: a + np.inf}, "a box of the tiling is empty or endless"),
        ({"tiling corners": lambda a: a[:, 1:]}, "the weights of `u` do not fit its patches"),
        ({"tiling corners": lambda a: a[:, ::-1]}, "`u` does not have the values"),
        ({"v frequencies": lambda a: a[:1]}, "the frequencies of `v` do not fit"),
        ({"v frequencies": lambda a: a * np.nan}, "the frequencies of `v` do not fit"),
        ({"v patch weights": lambda a: a[:, 1:]}, "the weights of `v` do not fit its patches"),
        (
            {"tiling corners": lambda a: a[..., :1]} | {f"{name} frequencies": lambda a: a[:1] for name in "uv"},
            "the tiling does not have the axes of the domain",
        ),
        ({}, "`u` has patches that its record does not name"),
    ],
)
def test_damage_to_patches_is_explained(plate, changes, message, tmp_path):
    plate.save(tmp_path)
    with np.load(tmp_path / json.loads((tmp_path / "run.json").read_text())["weights"]) as saved:
        arrays = {key: change(saved[key]) for key in saved if (change := changes.get(key, np.asarray))}
    np.savez(archive := io.BytesIO(), **arrays)
    edit(tmp_path, lambda record: record.update(weights=Folder(tmp_path).store("weights", ".npz", archive.getvalue())))
    edit(tmp_path, lambda record: record["functions"]["u"].update(patched=bool(changes)))
    with pytest.raises(pinnc.PinncError, match=f"damaged: {message}"):
        pinnc.open_run(tmp_path)


def drawn_boxes(panel, layer=1):
    """The lower and upper corners of each rectangle."""
    return np.array([path.vertices[[0, 2]] for path in panel.collections[layer].get_paths()])


def test_the_picture_has_every_box(plate):
    drawn, tiling = plate.plot(), tiling_of(plate.approximation)
    assert list(drawn) == ["convergence", "u", "v", "patches"]
    assert_array_equal(drawn_boxes(drawn["patches"].axes[0]), np.stack([tiling.lower, tiling.upper], 1))
    with pytest.raises(pinnc.PinncError, match="no picture of kind `points`"):
        plate.plot(kind="points")
    with pytest.raises(pinnc.PinncError, match="it needs a solution on patches"):
        made(ROD, {}).plot(kind="patches")


def test_the_boxes_of_a_section_cover_it_once():
    cube = patched(BALL.replace("ball((0, 0, 0), 1)", "[0, 1]^3"), {"u": "x"}, degree=2)
    for at, count in [({}, 3), ({"z": 1}, 1)]:
        areas = [
            np.diff(drawn_boxes(one), axis=1).prod(2).sum() for one in cube.plot(kind="patches", at=at)["patches"].axes
        ]
        assert areas == pytest.approx([1] * count)
    [line] = cube.plot(kind="patches", along="y")["patches"].axes
    assert np.diff(drawn_boxes(line, 0), axis=1)[..., 0].sum() == pytest.approx(1)
