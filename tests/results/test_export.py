"""Each format, read back by its own library, against `eval`."""

import csv
import runpy
import subprocess
import sys
from dataclasses import replace

import meshio
import numpy as np
import pytest
import xarray

import pinnc
from pinnc.formula import NUMPY
from pinnc.functions import FUNCTIONS
from pinnc.networks.approximation import Fitted, Tangent
from pinnc.networks.architectures import ACTIVATIONS, ARCHITECTURES, Layout
from pinnc.results.outputs import plain_names, replacing
from pinnc.spec import Network
from tests.cli.invoking import invoke
from tests.results.made import HEAT, made

HOLED = """
domain (x, y) in box((0, 0), (2, 1)) - disk((1, 0.5), 0.3)
field θ, file[2]
lap(θ) = 0
lap(file) = 0
θ = 0 on boundary
file = 0 on boundary
"""
X, T = ("coordinate", 0), ("coordinate", 1)
XS, TS = np.linspace(0.05, 1.95, 7)[:, None], np.linspace(0.1, 0.9, 3)


@pytest.fixture(scope="module")
def holed():
    return made(HOLED, {})


@pytest.fixture(scope="module")
def heat():
    return made(HEAT, {})


def same(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-12, strict=True)


def in_hole(x, y):
    return np.hypot(x - 1, y - 0.5) < 0.3 - 1e-9


def exported(solution, folder, *expressions):
    solution.export(folder / "solution.py", *expressions)
    return runpy.run_path(str(folder / "solution.py"))


def test_csv_has_the_points_in_the_domain(holed, tmp_path):
    holed.export(tmp_path / "a.csv", "θ", "-file", "max(x, y)", grid=21)
    header, *rows = csv.reader((tmp_path / "a.csv").read_text(encoding="utf-8").splitlines())
    assert header == ["x", "y", "θ", "(-file)[1]", "(-file)[2]", "max(x, y)"]
    x, y, *values = np.array(rows, float).T
    assert len(x) == (~in_hole(np.linspace(0, 2, 21)[:, None], np.linspace(0, 1, 21))).sum() < 21**2
    same(values[0], holed.eval("θ", x=x, y=y))
    same(np.stack(values[1:3], -1), -holed.eval("file", x=x, y=y))


def test_npz_has_a_grid_with_an_empty_hole(holed, tmp_path):
    holed.export(tmp_path / "a.npz", grid=21)
    with np.load(tmp_path / "a.npz") as saved:
        x, y = np.meshgrid(saved["x"], saved["y"], indexing="ij")
        kept = ~in_hole(x, y)
        for name in ("θ", "file"):
            assert np.isnan(saved[name][~kept]).all()
            same(saved[name][kept], holed.eval(name, x=x[kept], y=y[kept]))


def test_netcdf_keeps_the_spelling_and_a_fixed_coordinate(holed, tmp_path):
    holed.export(tmp_path / "a.nc", at={"y": 0.1}, grid=11)
    with xarray.open_dataset(tmp_path / "a.nc") as saved:
        assert (saved.theta.dims, saved.theta.long_name, saved.y.item()) == (("x",), "θ", 0.1)
        same(saved.theta.values, holed.eval("θ", x=saved.x.values, y=0.1))
        same(saved.file_2.values, holed.eval("file[2]", x=saved.x.values, y=0.1))


def test_vtu_follows_the_true_shape(holed, tmp_path):
    holed.export(tmp_path / "a.vtu", "θ", "file", "if(x < 1, 1, 2)", grid=61)
    mesh = meshio.read(tmp_path / "a.vtu")
    x, y, _ = mesh.points.T
    same(mesh.point_data["theta"], holed.eval("θ", x=x, y=y))
    same(mesh.point_data["file"], np.c_[holed.eval("file", x=x, y=y), 0 * x])
    a, b, c = mesh.points[mesh.cells_dict["triangle"].T]
    areas = np.cross(b - a, c - a)[:, 2] / 2
    assert areas.min() > 0
    assert areas.sum() == pytest.approx(2 - np.pi * 0.3**2, abs=5e-4)


@pytest.mark.parametrize(("domain", "cells"), [("x in [0, 1]", "line"), ("(x, y, z) in ball((0, 0, 0), 1)", "tetra")])
def test_vtu_in_other_dimensions(domain, cells, tmp_path):
    solution = made(f"domain {domain}\nfield u\nlap(u) = 1\nu = 0 on boundary", {})
    solution.export(tmp_path / "a.vtu", grid=10)
    mesh = meshio.read(tmp_path / "a.vtu")
    assert list(mesh.cells_dict) == [cells]
    assert np.linalg.norm(mesh.points, axis=1).max() == pytest.approx(1)
    same(
        mesh.point_data["u"], solution.eval("u", **dict(zip(solution.system.coordinates, mesh.points.T, strict=False)))
    )


def with_network(solution, network):
    weights, *moves = np.random.default_rng(1).normal(size=(5, Layout.of(network).size)) / 2
    fitted = Fitted(network, weights, 0.5, 2.0, (Tangent(*moves[:2]), Tangent(*moves[2:])))
    return replace(solution, approximation=replace(solution.approximation, functions={"u": fitted}))


@pytest.mark.parametrize(("activation", "architecture"), list(zip(ACTIVATIONS, [*ARCHITECTURES] * 2, strict=True)))
def test_py_has_every_network(heat, activation, architecture, tmp_path):
    solution = with_network(heat, Network((X, T), (1.0, 1.0), (), architecture, activation, 3, 2))
    same(exported(solution, tmp_path, "u + u_x")["u_u_x"](XS, TS), solution.eval("u + u_x", x=XS, t=TS))


def test_py_has_every_operation_of_a_feature(heat, tmp_path):
    small, z, below = ("mul", 0.4, X), ("complex", X, T), ("less", X, ("parameter", "k"))
    unary = [name for name, entry in FUNCTIONS.items() if len(entry.slopes) == 1 and name in NUMPY]
    features = (
        *((name, ("add", small, 1.5) if name == "acosh" else small) for name in unary),
        *((name, 1.0, ("add", X, 1.0)) for name, entry in FUNCTIONS.items() if entry.has_order),
        *((name, X, T) for name in ("min", "max", "atan2", "pow")),
        ("abs", ("add", X, -0.9)),
        ("if", ("or", ("not", below), ("and", below, ("less_equal", T, 0.3))), X, 2.0),
    )
    pieces = (("imag", ("pow", z, 2 / 3)), ("real", ("mul", z, ("log", z))), ("pow", ("add", X, -1.0), 2.0))
    assert not [name for name in NUMPY if repr(name) not in repr((features, pieces, "inside"))]  # only for regions
    solution = with_network(heat, Network(features, (1.0,) * len(features), pieces, width=3, depth=1))
    for text, function in exported(solution, tmp_path, "u", "u_xx + u_xt")["FUNCTIONS"].items():
        same(function(XS, TS), solution.eval(text, x=XS, t=TS))


def test_py_has_integrals_values_elsewhere_and_normals(heat, tmp_path):
    texts = ("energy/int(u^2) + erfc(x)*sqrt(t)", "u_x(x = 1)*u", "int(u(t = s), s, 0, t)", "int(u, x)", "dn(u)")
    functions = exported(heat, tmp_path, *texts)["FUNCTIONS"]
    for text in texts[:3]:
        same(functions[text](x=XS, t=TS), heat.eval(text, x=XS, t=TS))
    same(functions["int(u, x)"](TS), heat.eval("int(u, x)", t=TS))
    same(functions["dn(u)"](0, TS, normal=[-1]), heat.eval("dn(u)", x=0, t=TS))


def test_py_has_eliminated_controls_vector_coordinates_and_awkward_names(tmp_path):
    text = "domain np in [0, 1]^2\nfield forward\ncontrol lambda in [-0.5, 0.5]\n"
    solution = made(f"{text}minimize int(forward^2 + lambda^2)\nlap(forward) = lambda\nforward = 1 on boundary", {})
    module, points = exported(solution, tmp_path), np.random.default_rng(0).random((9, 2))
    assert module["FUNCTIONS"]["lambda"] is module["lambda_"]
    for name in ("forward", "lambda", "p"):
        same(module["FUNCTIONS"][name](points), solution.eval(name, np=points))


def test_py_of_a_tight_solve_needs_only_numpy(tmp_path):
    solution = pinnc.parse("domain x in [0, 1]\nfield u\nu'' = exp(u)\nu = 0 on boundary").solve(tol=1e-9, time=60)
    assert solution.verdict.converged
    assert solution.approximation.functions["u"].tangents
    solution.export(tmp_path / "tight.py")
    code = """
import sys, numpy
before = set(sys.modules)
import tight
print(*tight.u(numpy.linspace(0, 1, 101)).tolist())
assert {name.split(".")[0] for name in set(sys.modules) - before} <= {"tight", "numpy", *sys.stdlib_module_names}
"""
    printed = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert abs(np.array(printed.stdout.split(), float) - solution.eval("u", x=np.linspace(0, 1, 101))).max() < 1e-10


def test_the_name_of_the_source_stays_text(heat, tmp_path):
    name = '"""\nraise SystemExit\n"""\'.pinn'
    named = replace(heat, problem=replace(heat.problem, source=replace(heat.problem.source, name=name)))
    assert exported(named, tmp_path)["SOURCE"] == name


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.xls", {}, "names no format"),
        ("a.py", {"grid": 5}, "has no grid"),
        ("a.csv", {"grid": 1}, "cannot have 1 points"),
        ("a.csv", {"grid": 10**6}, "past the limit"),
        ("a.csv", {"at": {"z": 1}}, "`z` is not a coordinate"),
        ("a.csv", {"at": {"t": 7}}, "t = 7 is not in the domain"),
        ("a.csv", {"at": {"t": 1, "x": 1}}, "no coordinate is left"),
        ("a.nc", {}, "pip install xarray"),
    ],
)
def test_refusals_write_nothing(heat, name, options, message, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "xarray", None)
    with pytest.raises(pinnc.PinncError, match=message):
        heat.export(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_the_command_spares_the_run(heat, tmp_path):
    heat.save(run := tmp_path / "run")
    (tmp_path / "link.csv").symlink_to(run / "run.json")
    before = {path: path.read_bytes() for path in run.rglob("[!.]*") if path.is_file()}
    for path in (run / "weights/../history.csv", next(run.glob("weights/*")), tmp_path / "link.csv"):
        result = invoke("export", run, path)
        assert (result.exit_code, "own files" in result.stderr) == (2, True)
    assert invoke("export", run, run / "mine.csv", "-u", "--grid", 3, "--at", "t=0.5").exit_code == 0
    assert (run / "mine.csv").read_text().startswith("x,t,'-u\n0.0,0.5,")
    assert {path: path.read_bytes() for path in before} == before


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "a.csv").write_text("old")
    with pytest.raises(pinnc.PinncError, match="No space"), replacing(path) as partial:
        partial.write_text("half")
        raise OSError(28, "No space left on device")
    assert [one.read_text() for one in tmp_path.iterdir()] == ["old"]


def test_plain_names_are_distinct_and_hold_no_path():
    assert plain_names(["v[1]", "v_1", "λ", "../é", "-"]) == ["v_1", "v_1_2", "lambda", "e", "value"]
    assert plain_names(["u", "U"], str.casefold) == ["u", "U_2"]
