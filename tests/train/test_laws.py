"""Solves with a law, with a table that is read at the solution, and with extremes, against closed forms."""

import runpy

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid

import pinnc
from pinnc.diagnostics import PinncError

# With k = exp(s), the flux 2 gives exp(u) = 1 + 2*x.
ROD = """
domain x in [0, 1]
field u, k(s in [0, {top}])
k(u)*u' = 2
u = 0 at x = 0
observe u from "u.csv" {noise}
exact k = exp(s)
"""
PLACES = np.linspace(0.025, 1, 40)


def fitted(folder, top=2.0, noise=0.0):
    values = np.log(1 + 2 * PLACES) + noise * np.random.default_rng(0).normal(size=len(PLACES))
    np.savetxt(folder / "u.csv", np.c_[PLACES, values], delimiter=",", header="x,u", comments="")
    return pinnc.parse(ROD.format(top=top, noise=f"noise {noise}" * bool(noise)), folder=folder).solve()


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    fitted(folder := tmp_path_factory.mktemp("law"), noise=1e-3).save(folder / "run")
    return pinnc.open_run(folder / "run")


def test_exact_data_give_the_law_to_within_the_estimate(tmp_path):
    summary = fitted(tmp_path).summary
    assert summary["status"] == "converged"
    assert summary["visited"] == {"k": pytest.approx([0, np.log(3)], abs=1e-4)}
    assert summary["errors"]["k"] < 3 * summary["estimates"]["k"]
    assert summary["unknowns"] == summary["standard_errors"] == {}


def test_noisy_data_give_a_band_that_holds_the_law_and_widens_beyond_them(noisy):
    s = np.linspace(0.1, 1, 10)
    errors = noisy.error("k", s=s)
    assert noisy.summary["status"] == "converged"
    assert (abs(noisy.eval("k", s=s) - np.exp(s)) < 3 * errors).all()
    assert errors.max() < 0.03 < noisy.error("k", s=2)


def test_the_argument_is_a_coordinate_of_eval_plot_and_export(noisy, tmp_path):
    assert noisy.eval("k(u)", x=0.5) == pytest.approx(noisy.eval("k", s=noisy.eval("u", x=0.5)))
    (tmp_path / "points.csv").write_text("s\n0.5\n")
    assert "".join(noisy.tabulate(tmp_path / "points.csv", ["k"])).split() == ["s,k", f"0.5,{noisy.eval('k(0.5)')}"]
    noisy.export(tmp_path / "law.py", "k")
    assert runpy.run_path(str(tmp_path / "law.py"))["k"]([0.5]) == pytest.approx(noisy.eval("k", s=[0.5]))
    assert noisy.plot("k")["k"].axes[0].get_legend_handles_labels()[1][-2:] == ["95% band", "not visited"]
    with pytest.raises(PinncError, match="depends both on `s`"):
        noisy.eval("k*u", s=0.5, x=0.5)


def test_a_solution_that_leaves_the_range_of_its_law_has_not_converged(tmp_path):
    (remark,) = fitted(tmp_path, top=1.08, noise=1e-3).summary["remarks"]
    assert "reads `k` a little beyond its range" in remark
    summary = fitted(tmp_path, top=1.0, noise=1e-3).summary
    assert summary["status"] == "not_converged"
    assert "reads the law `k` at s = 1.09" in summary["message"]


def test_a_table_under_a_derivative_and_the_extremes_of_its_solution(tmp_path):
    (tmp_path / "k.csv").write_text("Temp,k\n0,1\n1,3\n2,2\n")
    text = """domain x in [0, 1]\nfield T\nlet k = table("k.csv", Temp = T)\ndiff(k*T', x) = 0\nT = 2*x on boundary
    report steepest = max(T')\nreport span = max(k) - min(k where x > 0.5)"""
    pinnc.parse(text, folder=tmp_path).solve(tol=1e-6, solver={"network": "patches"}).save(tmp_path / "run")
    solution, levels = pinnc.open_run(tmp_path / "run"), np.linspace(0, 2, 9)
    places = cumulative_trapezoid(np.interp(levels, [0, 1, 2], [1, 3, 2]), levels, initial=0) / 4.5
    assert solution.summary["status"] == "converged"
    assert solution.eval("T", x=places) == pytest.approx(levels, abs=1e-6)
    assert solution.summary["reports"] == pytest.approx({"steepest": 4.5, "span": 1.0}, rel=1e-6)
    assert solution.eval("min(T')") == pytest.approx(1.5, rel=1e-6)


def test_a_solution_that_leaves_its_table_has_not_converged(tmp_path):
    (tmp_path / "k.csv").write_text("level,k\n0,1\n1,2\n")
    text = """time t in [0, 1]\nfield h\nh' = table("k.csv", level = h)\nh = 0 at t = 0"""
    summary = pinnc.parse(text, folder=tmp_path).solve().summary
    assert summary["status"] == "not_converged"
    assert "line 3 reads the table `k.csv` at level = 1.718" in summary["message"]
