import pickle
import runpy

import jax
import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import LinearNDInterpolator

import pinnc
from pinnc.codegen import runtime, tables
from pinnc.model.scattered import scatter

SQUARE = 'domain x in [0, 1], y in [0, 1]\nfield u\n-lap(u) = table("f.csv")\nu = 0 on boundary\n'


def table_of(points, values):
    spatial = np.ones(points.shape[1], bool)
    return scatter(points, values, spatial, path="f.csv", column="f", coordinates=tuple("xyz"[: len(spatial)]))


def generated(table, slopes, places):
    names = {"np": np, "jax": jax, "jnp": jax.numpy}
    sources = (runtime.FUNCTIONS[name] for name in ("decoded", "triangulated", "interpolate_scattered"))
    exec("\n".join([*sources, tables.table_text("table", table)]), names)
    with jax.enable_x64():
        return np.array(
            jax.jit(jax.vmap(lambda at: names["interpolate_scattered"](names["table"], slopes, *at)))(places)
        )


@pytest.mark.parametrize(("axes", "count"), [(2, 3000), (3, 200)])
def test_it_is_linear_on_the_delaunay_triangulation(axes, count):
    points, places = np.random.default_rng(0).random((2, count, axes)) ** 2
    values = np.sin(5 * points).sum(axis=1)
    table, expected = table_of(points, values), LinearNDInterpolator(points, values)(places)
    within = ~np.isnan(expected)
    for found in (table.at(*places.T), generated(table, (), places)):
        np.testing.assert_allclose(found[within], expected[within], atol=1e-9)
    shifted = places + 1e-8 * np.eye(axes)[1]
    slopes = (table.at(*shifted.T) - table.at(*places.T)) / 1e-8
    np.testing.assert_allclose(generated(table, (1,), places), slopes, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("axes", [2, 3])
def test_a_grid_with_gaps_keeps_linear_data_everywhere_and_finds_each_simplex(axes):
    rng = np.random.default_rng(1)
    points = rng.permutation(np.stack(np.meshgrid(*[np.linspace(0, 1, 8)] * axes), axis=-1).reshape(-1, axes))[5:]
    places, weights = rng.uniform(-0.2, 1.2, (3000, axes)), np.arange(1, axes + 1)
    np.testing.assert_allclose(table_of(points, points @ weights).at(*places.T), places @ weights, atol=1e-10)
    # A paraboloid is the same on every way of cutting a cell, and a wrong simplex gives less.
    expected = LinearNDInterpolator(points, (points**2).sum(axis=1))(places)
    found = table_of(points, (points**2).sum(axis=1)).at(*places.T)
    np.testing.assert_allclose(found[~np.isnan(expected)], expected[~np.isnan(expected)], atol=1e-10)


def test_points_need_only_nearly_reach_the_domain():
    x, y = np.random.default_rng(2).random((2, 300))
    pinnc.parse(SQUARE, data={"f.csv": {"x": x, "y": y, "f": x}})
    for kept, message in [(x + y < 1.5, "read at x = 1, y = 1, outside"), (x < 0.9, "read at x = 1, y = .* outside")]:
        with pytest.raises(pinnc.PinncError, match=message):
            pinnc.parse(SQUARE, data={"f.csv": {"x": x[kept], "y": y[kept], "f": x[kept]}})
    with pytest.raises(pinnc.PinncError, match="lie on a line"):
        pinnc.parse(SQUARE, data={"f.csv": {"x": x, "y": 2 * x, "f": x}})


def test_a_title_with_a_unit_beside_plain_ones_may_be_of_values():
    x, y = np.random.default_rng(2).random((2, 300))
    data = {"f.csv": {"x": x, "y (m)": y, "f": x}}
    with pytest.raises(pinnc.PinncError, match="may or may not be the coordinate `y`"):
        pinnc.parse(SQUARE, data=data)
    pinnc.parse(SQUARE.replace('"f.csv"', '"f.csv" columns (y = "y (m)")'), data=data)


def test_a_conductivity_is_solved_by_its_flux_and_exported(tmp_path):
    # With k = k(x), the flux is constant, and u is the integral of 1/k.
    rng, knots, values = np.random.default_rng(0), np.array([0, 0.4, 1]), np.array([1.0, 3.0, 2.0])
    x, y = np.repeat(knots, [3, 6, 3]), np.array([0, 0.3, 1, 0, *rng.random(4), 1, 0, 0.6, 1])
    text = """
        domain x in [0, 1], y in [0, 1]
        field u
        let k = table("k.csv")
        div(k*grad(u)) = 0
        u = x on x = 0 or x = 1
        dn(u) = 0 on y = 0 or y = 1
    """
    problem = pinnc.parse(text, data={"k.csv": {"x": x, "y": y, "k": np.interp(x, knots, values)}})
    solution, fine = pickle.loads(pickle.dumps(problem.solve(tol=1e-2))), np.linspace(0, 1, 1001)
    expected = cumulative_trapezoid(1 / np.interp(fine, knots, values), fine, initial=0)
    assert (solution.summary["status"], solution.functions) == ("converged", ("u",))
    np.testing.assert_allclose(solution.eval("u", x=fine, y=0.5), expected / expected[-1], atol=1e-2)
    solution.export(tmp_path / "solution.py", "k")
    found = runpy.run_path(str(tmp_path / "solution.py"))["k"](fine[::50, None], fine[::100])
    np.testing.assert_allclose(found.T, np.tile(np.interp(fine[::50], knots, values), (11, 1)))
