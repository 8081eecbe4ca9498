"""An ill-posed problem is never converged, and its message names the cause. Its well-posed neighbour converges."""

import numpy as np
import pytest

import pinnc

ROD = "domain x in [0, 2]\nparam a = 1\nfield u\n"
# The problem, a value of `a` that makes it ill-posed, one that does not, and words of the message and the hint.
ILL_POSED = {
    "a free level": (ROD + "-u'' + a*u = cos(pi*x)\nu' = 0 on boundary", 0, 1, "any constant can be added to `u`"),
    "an unbalanced load": (ROD + "-u'' + a*u = 1\nu' = 0 on boundary", 0, 1, "do not balance"),
    "a resonance": (ROD + "u'' + a^2*u = 1\nu = 0 on boundary", "pi/2", 1.5, "resonance"),
    "a fold": (ROD + "u'' + a*exp(u) = 0\nu = 0 on boundary", 1, 0.85, "`a` below about 0.8"),
    "a saddle": (ROD + "minimize int(u'^2 - a*u^2 - u)\nu = 0 on boundary", 4, 2, "a saddle of the cost"),
    "blow-up": ("param a = 1\ntime t in [0, a]\nfield u\nu' = 1 + u^2\nu = 0 at t = 0", 2, 1.4, "near t = 1.57"),
    "a mode that grows back": (
        "param a = 1\ndomain t in [0, 3]\nfield u\na*u' = (t - 1)*u\nu = 0.5 at t = 0",
        0.02,
        1,
        "may grow into a large change in `u`",
    ),
    "a root at zero": ("param a = 1\ntime t in [0, 1]\nfield u\nu' = sqrt(abs(u))\nu = a at t = 0", 0, 1, "branch off"),
    "a logarithm": (ROD + "u'' = log(x - a)\nu = 0 on boundary", 1, -1, "(line 4)"),
}


@pytest.mark.parametrize(("text", "ill", "well", "words"), ILL_POSED.values(), ids=ILL_POSED)
def test_the_cause_is_named_and_the_neighbour_converges(text, ill, well, words):
    summary = pinnc.parse(text, set={"a": ill}).solve().summary
    assert summary["status"] == "not_converged"
    assert words in f"{summary['message']} {summary['hint']}"
    assert pinnc.parse(text, set={"a": well}).solve().summary["status"] == "converged"


def test_a_shock_asks_for_a_viscosity():
    text = "domain x in [0, 2*pi]\ntime t in [0, 3]\nperiodic x\nfield u\nu_t + u*u_x = 0\nu = sin(x) at t = 0"
    summary = pinnc.parse(text).solve().summary
    assert summary["status"] == "not_converged"
    assert "a shock forms" in summary["message"]
    assert "viscosity" in summary["hint"]


@pytest.fixture
def decay(tmp_path):
    t = np.linspace(0.1, 1, 12)
    u = np.exp(-2 * t) + np.random.default_rng(0).normal(0, 0.01, t.size)
    np.savetxt(tmp_path / "u.csv", np.column_stack([t, u]), delimiter=",", header="t,u", comments="")
    start = 'time t in [0, 1]\nfield u\nu = 1 at t = 0\nobserve u from "u.csv" noise 0.01\nunknown a = 1\n'
    return t, lambda rest: pinnc.parse(start + rest, folder=tmp_path).solve().summary


def test_unknowns_that_the_data_cannot_separate_are_named(decay):
    summary = decay[1]("unknown b = 0.5\nu' = -(a + b)*u")
    assert summary["status"] == "not_converged"
    assert "cannot separate `a` and `b`" in summary["message"]
    assert summary["standard_errors"] == {}
    assert summary["remarks"] == ["there are no standard errors: the data do not determine the solution"]


def test_a_standard_error_is_that_of_the_closed_form(decay):
    t, solve = decay
    summary = solve("u' = -a*u")
    expected = 0.01 / np.linalg.norm(t * np.exp(-summary["unknowns"]["a"] * t))
    assert summary["standard_errors"]["a"] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("level", [0, 300])
def test_a_constant_solution_converges(level):
    solution = pinnc.parse(ROD + f"u'' = 0\nu = {level} on boundary").solve()
    assert solution.summary["status"] == "converged"
    np.testing.assert_allclose(solution.eval("u", x=np.linspace(0, 2, 9)), level, atol=1e-8)


def test_a_source_between_the_samples_is_not_overlooked():
    text = ROD + "-u'' = if(abs(x - 0.7) < 1e-5, 5e4, 0) + 1\nu = 0 on boundary\nreport top = u(x = 0.7)"
    summary = pinnc.parse(text).solve(time=5).summary
    assert summary["status"] == "not_converged" or summary["reports"]["top"] == pytest.approx(0.91, rel=3e-3)


def test_a_spike_in_a_report_is_not_overlooked():
    text = ROD + "u'' = 0\nu = x on boundary\nreport known = int(1 + 1e5*exp(-((x - 0.3)/1e-5)^2))\n"
    reports = pinnc.parse(text + "report found = int(1 + 1e3*exp(-((u - 1.3)/1e-3)^2))").solve().summary["reports"]
    assert reports == pytest.approx(dict.fromkeys(reports, 2 + np.sqrt(np.pi)), rel=1e-3)


def test_the_estimate_holds_the_bias_of_a_penalty(monkeypatch):
    monkeypatch.setattr("pinnc.policy.MOST_IDLE", 0)
    monkeypatch.setattr("pinnc.policy.COPIES", (1, 2, 3))
    text = "domain x in [0, 1]\nfield y\ncontrol u\n-y'' = u\ny = 0 on boundary\n"
    text += "minimize int((y - (1 + pi^4/100)*sin(pi*x))^2 + u^2/100)\nexact y = sin(pi*x)\nexact u = pi^2*sin(pi*x)"
    solution = pinnc.parse(text).solve(solver={"formulation": "penalty(pde = 1, boundary = 10)"})
    error = max(solution.summary["errors"].values())
    assert solution.summary["status"] == "not_converged"
    assert error > 3e-3
    assert error / 3 < solution.summary["error_estimate"] < 10 * error


def test_a_solve_that_is_merely_cut_short_blames_no_equation():
    text = ROD + "u'' + 30*u*u' = 1\nu = x - 1 on boundary"
    summary = (
        pinnc.parse(text).solve(solver={"optimizer": "adam(steps = 5)", "network": "mlp(width = 6, depth = 1)"}).summary
    )
    assert summary["status"] == "not_converged"
    assert "took all their steps" in summary["message"]
    assert "holds worst" in summary["message"]
