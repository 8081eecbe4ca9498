"""Whole solves at default settings, one of each kind, against closed forms."""

import numpy as np
import pytest

import pinnc

PROBLEMS = {
    "a thin layer": """
        domain x in [0, 1]
        param eps = 1e-5
        field u
        -eps*u'' + u' = 1
        u = 0 on boundary
        exact u = x - exp((x - 1)/eps)
    """,
    "growth by five decades": """
        time t in [0, 40]
        field n
        n' = n*(1 - n/1e6)/2
        n = 10 at t = 0
        exact n = 1e6/(1 + 99999*exp(-t/2))
    """,
    "a cheap control": """
        domain x in [0, 1]
        field y
        control u
        minimize int((y - (1 + 1e-7*pi^4)*sin(pi*x))^2 + 1e-7*u^2)
        -y'' = u
        y = 0 on boundary
        exact y = sin(pi*x)
        exact u = pi^2*sin(pi*x)
    """,
    "a bound that is met": """
        domain x in [0, 1]
        field y
        minimize int(y'^2/2 - 24*y)
        y = 0 on boundary
        int(y) <= 1
        exact y = 6*x*(1 - x)
    """,
    "an eigenvalue": """
        domain x in [0, 1]
        field u
        unknown k = 35
        -u'' = k*u
        u = 0 on boundary
        int(u^2) = 1/2
        guess u = 10*x*(1 - x)*(1 - 2*x)
        exact u = sin(2*pi*x)
    """,
    "two materials in SI units": """
        domain x in [0, 2e-3]
        field T
        diff(if(x < 1e-3, 400, 1)*T', x) = 0
        T = 300 at x = 0
        T = 300.401 at x = 2e-3
        exact T = 300 + if(x < 1e-3, x, 1e-3 + 400*(x - 1e-3))
    """,
    "a source that bends inside its own switch": """
        domain x in [-1, 1]
        field u
        let s = max(0, 1 - abs(x)/0.012)
        -u'' = s/0.012
        u = 0 on boundary
        exact u = (1 - abs(x))/2 - 0.002*s^3
    """,
    "a place far from the origin": """
        domain x in [84, 88]
        field u
        unknown a = 87 in [84, 88]
        u'' = u/4
        u = 1 at x = 84
        u' = 0 at x = 88
        u(x = a) = 0.6
        exact u = cosh((88 - x)/2)/cosh(2)
    """,
    "an inner corner": """
        domain (x, y) in [-1, 1]^2 - box((-1, -1), (0, 0))
        let g = (x^2 + y^2)^(1/3)*sin(2/3*(atan2(y - x, x + y) + 3*pi/4)) + exp(x)*cos(y)
        field u
        lap(u) = 0
        u = g on boundary
        exact u = g
    """,
}


@pytest.mark.parametrize("text", PROBLEMS.values(), ids=PROBLEMS)
def test_the_defaults_converge_to_the_closed_form(text):
    summary = pinnc.parse(text).solve(tol=1e-5).summary
    assert summary["status"] == "converged"
    assert max(summary["errors"].values()) < 3e-5


def test_an_earlier_solution_picks_the_branch():
    text = "domain x in [0, 1]\nparam a = 1\nfield u\nu'' + a*exp(u) = 0\nu = 0 on boundary\nreport top = u(x = 0.5)\n"
    upper = pinnc.parse(text + "guess u = 4*sin(pi*x)").solve()
    for solver in ({}, {"network": "mlp(width = 9, depth = 2)"}):
        followed = pinnc.parse(text, set={"a": 2}).solve(start=upper, solver=solver)
        # 2 log cosh(c/4), for the larger root of c = 2 cosh(c/4)
        assert followed.summary["reports"]["top"] == pytest.approx(2.895531, rel=1e-3)


def test_a_false_valley_of_the_loss_is_left():
    text = "domain s in [0, 15]\nfield f\n2*f''' + f*f'' = 0\n(f, f') = (0, 0) at s = 0\nf' = 1 at s = 15\n"
    summary = pinnc.parse(text + "report shear = f''(s = 0)").solve().summary
    assert summary["status"] == "converged"
    assert summary["reports"]["shear"] == pytest.approx(0.3320573, rel=1e-3)  # Blasius' constant


def fitted_rate(folder, k, count):
    """The summary of a fit of `q` to so many exact values of `u = exp(sin(k*x))`."""
    x = np.linspace(0, 1, count)
    np.savetxt(folder / "u.csv", np.column_stack([x, np.exp(np.sin(k * x))]), delimiter=",", header="x,u", comments="")
    text = 'domain x in [0, 1]\nfield u, q(x)\nu\' = q*u\nu = 1 at x = 0\nobserve u from "u.csv"\n'
    return pinnc.parse(text + f"exact q = {k}*cos({k}*x)", folder=folder).solve().summary


def test_a_function_that_sparse_data_leave_open_is_not_certified(tmp_path):
    summary = fitted_rate(tmp_path, 5, 9)
    assert summary["errors"]["q"] > 3e-3
    assert summary["status"] == "not_converged"
    assert "the data do not determine" in summary["message"]


def test_a_function_that_only_data_determine_is_right_up_to_its_ends(tmp_path):
    summary = fitted_rate(tmp_path, 2, 41)
    assert summary["status"] == "converged"
    assert summary["errors"]["q"] < 1e-3


def test_the_printed_system_solves_to_the_same_answer():
    summary = pinnc.parse(pinnc.parse(PROBLEMS["a cheap control"]).derive().pinn).solve(tol=1e-5).summary
    assert summary["status"] == "converged"
    assert summary["errors"]["y"] < 3e-5


def test_wide_bounds_lead_to_a_control_whose_bounds_exclude_zero():
    text = "param low = -9\ntime t in [0, 1]\nfield y\ncontrol u in [low, 9]\nminimize int(u^2)\n"
    text += "y' = u - y\ny = 0 at t = 0\ny = 3 at t = 1\nexact u = 3*exp(t)/sinh(1)"
    summary = pinnc.parse(text, set={"low": 2}).solve(start=pinnc.parse(text).solve()).summary
    assert summary["status"] == "converged"
    assert summary["errors"]["u"] < 1e-3
