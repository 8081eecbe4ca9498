"""Optimal control with bounds, switches and rough guesses, against closed forms and published optima."""

import re

import numpy as np
import pytest

import pinnc

CART = "field x, v\nx' = v\nv' = a\n"
TURN = (
    "time t in [0, 1]\ncontrol a\nparam line = 1/9\nminimize 1/2*int(a^2)\nx <= line\n"
    + CART
    + "(x, v) = (0, 1) at t = 0\n(x, v) = (0, -1) at t = 1\n"
)
MOVE = (
    "unknown T = 5\ntime t in [0, T]\ncontrol a in [-2, 1]\nminimize T\n"
    + CART
    + "(x, v) = (0, 0) at t = 0\n(x, v) = (3, 0) at t = T\n"
)
# A string under a load rests on a table from x = 1/2 on.
STRING = "domain x in [0, 1]\nfield u\nu = 1 at x = 0\nu = 0 at x = 1\nexact u = 4*max(1/2 - x, 0)^2\n"


def solved(text, tol=1e-3, **options):
    solution = pinnc.parse(text, set=options.pop("set", None)).solve(tol=tol, time=120, **options)
    summary = solution.summary
    assert summary["status"] == "converged", summary["message"]
    assert all(error < 2 * tol for error in summary["errors"].values())
    return solution


def test_a_bound_on_a_state_has_its_bias_counted(tmp_path):
    solution, t = solved(TURN, out=tmp_path / "run"), np.linspace(0, 1, 601)
    exact = -6 * np.maximum(1 - 3 * np.minimum(t, 1 - t), 0)
    error = np.sqrt(np.mean((solution.eval("a", t=t) - exact) ** 2)) / exact.std()
    assert error < 2 * solution.summary["estimates"]["a"] < 2e-3
    assert solution.summary["cost"] == pytest.approx(4, rel=1e-3)
    # The multiplier is two point masses of 18, and the folder knows it.
    reopened = pinnc.open_run(tmp_path / "run")
    assert reopened.eval("p1(t = 0) - p1(t = 1)") == pytest.approx(36, rel=1e-2)
    assert reopened.eval("mu", t=0.1) == 0
    assert (tmp_path / "run" / "line_5_bound.png").exists()


@pytest.mark.parametrize(("line", "cost"), [(0.3, 2), (0.249, 2 + 96 * 0.001**2)])
def test_a_bound_that_is_slack_or_barely_met(line, cost):
    solution = solved(TURN, set={"line": line})
    assert solution.summary["cost"] == pytest.approx(cost, rel=1e-5)
    assert solution.eval("x", t=0.5) == pytest.approx(min(line, 0.25), abs=2e-5)


def test_a_bound_that_cannot_be_kept_is_named():
    text = "time t in [0, 1]\nfield x\ncontrol u in [-1, 1]\nminimize int(u^2)\nx' = u\nx = 0 at t = 0\nx >= 2*t - 0.2"
    summary = pinnc.parse(text).solve(time=60).summary
    assert summary["status"] == "not_converged"
    assert "the bound on line 7 is not kept" in summary["message"]


DRIFT = "time t in [0, 1]\nfield x\ncontrol u in [-1, 1]\nx' = u\nx = 0 at t = 0\n"
UNANSWERED = {
    "a nonlinear condition barely beyond the obstacle": (
        "domain (x, y) in [0, 1]^2\nfield u\nmin(8 - lap(u), u) = 0\nu = 1 on x = 0\nu + u^3 = -0.002 on x = 1\n"
        "dn(u) = 0 on y = 0 or y = 1",
        "line 3 is not kept: the condition on line 5",
    ),
    "ends that are tied so": (
        STRING.replace("u = 0 at x = 1", "u(x = 1) = -0.002*u(x = 0)") + "min(8 - u'', u) = 0",
        "not kept",
    ),
    "a report in a pinned layer": (STRING + "min(8 - u'', u) = 0\nreport bend = u''(x = 1)", "`bend` reads the bound"),
    "any control that spends as much": (DRIFT + "minimize int(abs(u))\nx = 0.3 at t = 1", "solution|determine"),
    "a free control in the plane": (
        "domain (x, y) in [0, 1]^2\nfield w\ncontrol u in [-1, 1]\nminimize 1 + (int(w) - 0.01)^2\n-lap(w) = u\n"
        "w = 0 on boundary",
        "determine `u`",
    ),
}


@pytest.mark.parametrize("name", UNANSWERED)
def test_what_every_smoothing_agrees_on_may_still_be_no_answer(name):
    text, cause = UNANSWERED[name]
    summary = pinnc.parse(text).solve(time=6).summary
    assert summary["status"] == "not_converged"
    assert re.search(cause, summary["message"])


@pytest.mark.parametrize("bounds", ["u >= 2", "u >= t\nu <= 0.5"])
def test_bounds_of_a_control_that_cross_are_refused(bounds):
    with pytest.raises(pinnc.PinncError, match="reversed"):
        pinnc.parse(DRIFT + "minimize int(x^2 + u^2)\n" + bounds)


def test_a_state_that_only_keeps_a_tally():
    """Its adjoint vanishes."""
    assert solved(DRIFT + "minimize int((t - 0.4)*u)").summary["switches"]["u"] == pytest.approx([0.4])


def test_an_arc_is_not_missed_for_being_short_and_cheap():
    summary = pinnc.parse(DRIFT + "minimize int(((t - 0.37)^2 - 2e-4^2)*u)").solve(time=6).summary
    assert summary["status"] != "converged" or summary["switches"]["u"] == pytest.approx([0.3698, 0.3702])


@pytest.mark.parametrize(
    "statements",
    ["minimize int(u'^2/2 + 8*u)\nu >= 0", "min(8 - u'', u) = 0", "max(u'' - 8, -u) = 0"],
    ids=["energy", "min", "max"],
)
def test_an_obstacle_however_it_is_stated(statements):
    solved(STRING + statements, tol=1e-5)


def test_an_obstacle_on_one_network():
    solved(STRING + "min(8 - u'', u) = 0", tol=1e-2, solver={"network": "mlp(width = 10, depth = 2)"})


def test_an_obstacle_in_the_plane():
    """The membrane touches the table out to the radius 1."""
    solution = solved("""
        domain (x, y) in disk((0, 0), 2)
        field u
        let rr = max(x^2 + y^2, 1)
        minimize int(dot(grad(u), grad(u))/2 + 4*u)
        u >= 0
        u = 3 - log(4) on boundary
        exact u = rr - 1 - log(rr)
    """)
    assert set(solution.plot(kind="bounds")) == {"line_6_bound"}


def test_bang_bang_in_the_least_time():
    solution = solved(MOVE, tol=1e-6)
    assert solution.summary["unknowns"]["T"] == pytest.approx(3, rel=1e-7)
    assert solution.summary["switches"] == {"a": [pytest.approx(2, rel=1e-7)]}
    assert solution.eval("a", t=[1.999, 2.001]) == pytest.approx([1, -2])
    assert "a switches at 2.000" in solution.text


def test_a_speed_limit_gives_an_arc_between_the_bounds():
    summary = solved(MOVE + "v <= 1").summary
    assert summary["unknowns"]["T"] == pytest.approx(3.75, rel=1e-3)
    assert summary["switches"]["a"] == pytest.approx([1, 3.25], rel=2e-3)


def test_least_fuel_coasts():
    summary = solved("""
        time t in [0, 3]
        field x
        control u in [-1, 1]
        minimize int(abs(u))
        x'' = u
        (x, x') = (0, 0) at t = 0
        (x, x') = (1, 0) at t = 3
    """).summary
    burn = (3 - np.sqrt(5)) / 2
    assert summary["switches"]["u"] == pytest.approx([burn, 3 - burn], rel=1e-6)


def test_a_singular_arc():
    """Gunn and Thomas's catalyst mixture, whose singular control is known."""
    solution = solved("""
        time t in [0, 1]
        field a, b
        control u in [0, 1]
        minimize a(t = 1) + b(t = 1) - 1
        a' = u*(10*b - a)
        b' = u*(a - 10*b) - (1 - u)*b
        (a, b) = (1, 0) at t = 0
    """)
    assert solution.summary["switches"]["u"] == pytest.approx([0.136299, 0.725230], abs=1e-6)
    assert solution.eval("u", t=[0.2, 0.7]) == pytest.approx(0.227142, abs=1e-6)
    assert solution.summary["cost"] == pytest.approx(-0.048055686, rel=1e-7)


ROUGH = {
    "an angle that turns round": (
        """
        time t in [0, 3.32]
        field r, u, v
        control phi
        let a = 0.1405/(1 - 0.0749*t)
        minimize -r(t = 3.32)
        r' = u
        u' = v^2/r - 1/r^2 + a*sin(phi)
        v' = -u*v/r + a*cos(phi)
        (r, u, v) = (1, 0, 1) at t = 0
        (u, v) = (0, 1/sqrt(r)) at t = 3.32
        """,
        -1.525278,
    ),
    "bounds far from 0": (
        """
        time t in [0, 1]
        field a, b
        control T in [298, 398]
        minimize -b(t = 1)
        a' = -4000*exp(-2500/T)*a^2
        b' = 4000*exp(-2500/T)*a^2 - 620000*exp(-5000/T)*b
        (a, b) = (1, 0) at t = 0
        """,
        -0.610803,
    ),
}


@pytest.mark.parametrize("name", ROUGH)
def test_a_nonlinear_control_needs_no_guess(name):
    text, cost = ROUGH[name]
    assert solved(text).summary["cost"] == pytest.approx(cost, rel=1e-5)


def test_a_nonlinear_control_in_the_plane_and_time():
    solution = solved("""
        domain (x1, x2) in [0, 1]^2
        time t in [0, 1]
        let S = sin(pi*x1)*sin(pi*x2)
        let Y = (1 + t^2)*S
        let P = 0.02*cos(2*t)*S
        field y
        control u
        minimize int((y - Y - diff(P, t) - lap(P) + 3*Y^2*P)^2 + 0.01*u^2)/2 + int((y - Y + P)^2 at t = 1)/2
        y_t - lap(y) + y^3 = u + diff(Y, t) - lap(Y) + Y^3 + 100*P
        y = 0 on boundary
        y = S at t = 0
        exact y = Y
        exact u = -100*P
    """)
    assert solution.plan.tiles.windows.two_way


def test_an_option_is_read_on_the_boundary_without_doubt():
    """Against binomial trees. The patches' own error there must pass neither for a layer nor for an excess."""
    solution = solved(
        """
        domain S in [0, 400]
        time tau in [0, 1]
        let payoff = max(100 - S, 0)
        field V
        min(V_tau - S^2*V_SS/32 - 0.05*S*V_S + 0.05*V, V - payoff) = 0
        V = payoff at tau = 0
        V = 100 on S = 0
        V = 0 on S = 400
        report price = V(S = 100, tau = 1)
        """,
        tol=3.3e-4,
    )
    assert solution.summary["reports"]["price"] == pytest.approx(7.974485, rel=5e-4)


def test_an_adjoint_that_shrinks_as_the_target_is_reached():
    """Against eigenfunctions and bounded least squares."""
    solution = solved("""
        domain x in [0, 1]
        time t in [0, 1.58]
        field y
        control u in [-1, 1] on x = 1
        minimize int((y - (1 - x^2)/2)^2 at t = 1.58)/2 + 0.001*int(u^2 on x = 1)/2
        y_t = y_xx
        y_x = 0 on x = 0
        y_x = u - y on x = 1
        y = 0 at t = 0
    """)
    assert solution.summary["cost"] == pytest.approx(6.53178e-4, rel=1e-3)
