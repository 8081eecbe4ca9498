"""Whole solves in windows of time, against closed forms and SciPy's integrators."""

import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import pinnc
from pinnc.collocation.patch_slabs import PatchSlab
from pinnc.plan import make_plan
from pinnc.runtime.monitor import Monitor

ROD = "domain x in [0, 1]\ntime t in [0, 2]\nfield u\n"
LORENZ = "field x, y, z\nx' = 10*(y - x)\ny' = x*(28 - z) - y\nz' = x*y - 8/3*z\n(x, y, z) = (1, 1, 20) at t = 0\n"
KNOWN = {
    "backward": "time t in [0, 5]\nfield u\nu' = u\nu = 1 at t = 5\nexact u = exp(t - 5)",
    "a root of time": "time t in [0, 1]\nfield u\nu' = sqrt(t)\nu = 0 at t = 0\nexact u = 2/3*t^1.5",
    "a clock that reads 1.7e9": """
        time t in [1.7e9, 1.7e9 + 60]
        field u
        u' = if(t < 1.7e9 + 20, 1, -1)
        u = 0 at t = 1.7e9
        exact u = 20 - abs(t - 1.7e9 - 20)
    """,
    "memory": "time t in [0, 20]\nfield u\nu' = -int(u(t = s), s, 0, t)\nu = 1 at t = 0\nexact u = cos(t)",
    "a delay": """
        time t in [0, 3]
        field u
        u' = -if(t < 1, 1, u(t = max(t - 1, 0)))
        u = 1 at t = 0
        exact u = 1 - t + max(t - 1, 0)^2/2 - max(t - 2, 0)^3/6
    """,
    "a blow": """
        time t in [0, 9]
        field u
        u'' + u = delta(t - 2)
        (u, u') = 0 at t = 0
        exact u = if(t > 2, sin(t - 2), 0)
    """,
    "a family": """
        time t in [0, 20]
        param k in [0.5, 3]
        field u
        u'' = -k^2*u
        (u, u') = (1, 0) at t = 0
        exact u = cos(k*t)
    """,
    "a wave that starts moving": """
        domain x in [0, 2*pi]
        time t in [0, 20]
        periodic x
        field u
        u_tt = u_xx
        u = exp(sin(x)) at t = 0
        u_t = -u_x at t = 0
        exact u = exp(sin(x - t))
    """,
    "a small rise on a large level": ROD
    + """
        u_t = u_xx + 1e-3*sin(pi*x)*(1 + pi^2*t)
        u = 300 on boundary
        u = 300 at t = 0
        exact u = 300 + 1e-3*t*sin(pi*x)
        report rise = 1e3*(u(x = 0.5, t = 1) - 300)
    """,
    "an impulse in a field": ROD
    + """
        u_t = u_xx + sin(pi*x)*delta(t - 1)
        u = 0 on boundary
        u = 0 at t = 0
        exact u = if(t > 1, sin(pi*x)*exp(-pi^2*(t - 1)), 0)
    """,
    "a condition that changes": ROD
    + """
        u_t = u_xx
        u = exp(-t)*cos(x) on boundary where t < 1
        dn(u) = -normal[1]*exp(-t)*sin(x) on boundary where t >= 1
        u = cos(x) at t = 0
        exact u = exp(-t)*cos(x)
    """,
    "a wall with a heat capacity": ROD
    + """
        field w(t)
        u_t = u_xx
        w' = u_x(x = 1)
        u = w at x = 1
        u = exp(t) at x = 0
        u = exp(x) at t = 0
        w = exp(1) at t = 0
        exact u = exp(x + t)
        exact w = exp(1 + t)
    """,
    "a beam": ROD
    + """
        u_tt + u_xxxx = 0
        (u, u_xx) = 0 on boundary
        (u, u_t) = (sin(pi*x), 0) at t = 0
        exact u = sin(pi*x)*cos(pi^2*t)
    """,
    "a tank that runs dry": """
        time t in [0, 4]
        field h
        h' = -sqrt(max(h, 0))
        h = 1 at t = 0
        exact h = max(1 - t/2, 0)^2
    """,
    "a start that is not needed": """
        time t in [0, 4]
        field a, b
        a' = -a
        a + b = 1
        (a, b) = (1, 0) at t = 0
        exact b = 1 - exp(-t)
    """,
    "a narrow member": """
        time t in [0, 3]
        param k in [0.5, 3]
        field u
        let g = 1 + 100*exp(-((k - 1.37)/0.0005)^2)
        u' = g
        u = 0 at t = 0
        exact u = g*t
    """,
    "a flow": """
        domain (x, y) in [0, 2*pi]^2
        time t in [0, 2]
        periodic x, y
        field u, v, p
        u_t + u*u_x + v*u_y + p_x = 0.1*lap(u)
        v_t + u*v_x + v*v_y + p_y = 0.1*lap(v)
        u_x + v_y = 0
        (u, v) = (sin(x)*cos(y), -cos(x)*sin(y)) at t = 0
        p(x = 0, y = 0) = 0
        exact u = sin(x)*cos(y)*exp(-0.2*t)
        exact p = (cos(2*x) + cos(2*y) - 2)/4*exp(-0.4*t)
    """,
}


def solved(text, **options):
    solution = pinnc.parse(re.sub(r"(?m)^ +", "", text)).solve(**options)
    assert solution.summary["status"] == "converged", solution.summary["message"]
    assert solution.approximation.window_tolerance
    return solution


@pytest.mark.parametrize("text", KNOWN.values(), ids=KNOWN)
def test_the_error_is_under_its_estimate(text):
    summary = solved(text).summary
    assert max(summary["errors"].values()) < max(2 * summary["error_estimate"], 1e-8)
    assert summary["reports"].get("rise", 1) == pytest.approx(1, rel=1e-3)


REPORTED = {
    "a barrier": (
        "time t in [0, 100]\nfield x\nx'' = 2*(x - 53)/0.3^2*exp(-((x - 53)/0.3)^2)\n(x, x') = (0, 1) at t = 0",
        "x'(t = 100)",
        -1,
    ),
    "a brake": (
        "time t in [0, 10]\nfield x\nx'' = -if(5 < x < 5.05, 5, 0)\n(x, x') = (0, 1) at t = 0",
        "x'(t = 10)",
        0.5**0.5,
    ),
    "a gate on a speed": (
        "time t in [0, 9]\nfield x\nx'' = if(3 < x' < 3.01, 0.01, 1)\n(x, x') = 0 at t = 0",
        "x'(t = 9)",
        8.01,
    ),
    "latent heat": (
        ROD
        + "(1 + 0.5/(0.002*sqrt(pi))*exp(-((u - 0.7)/0.002)^2))*u_t = 10*u_xx + 1\nu_x = 0 on boundary\nu = 0 at t = 0",
        "u(x = 0.5, t = 2)",
        1.5,
    ),
    "a gate on the past": (
        "time t in [0, 10]\nfield u, v\n(u, v) = 0 at t = 0\nu' = 1\n"
        "v' = 1 + if(5 < u(t = max(t - 1, 0)) < 5.05, 20, 0)",
        "v(t = 10)",
        11,
    ),
    "an echo of a pulse": (
        "time t in [0, 20]\nfield u, v\nu' = delta(t - 1) - 200*u\n"
        "v' = 0.1 + 200*u(t = max(t - 7, 0))\n(u, v) = 0 at t = 0",
        "v(t = 20)",
        3,
    ),
    "a pendulum by its tension": (
        "time t in [0, 2]\nfield x, y, p\n(x'', y'') = (-p*x, -p*y - 10)\n"
        "p = x'^2 + y'^2 - 10*y\n(x, y, x', y') = (1, 0, 0, 0) at t = 0",
        "(1 + x'^2/2 + y'^2/2 + 10*y)(t = 2)",
        1,
    ),
}


@pytest.mark.parametrize(("text", "report", "known"), REPORTED.values(), ids=REPORTED)
def test_what_lies_between_the_nodes_is_seen(text, report, known):
    assert solved(f"{text}\nreport r = {report}").summary["reports"]["r"] == pytest.approx(known, rel=1e-3)


def test_an_integral_over_the_past_does_not_step_over_a_pulse():
    text = "time t in [0, 20]\nfield u, v\nu' = delta(t - 1) - 2000*u\nv' = 1 + 2000*int(u(t = s), s, 0, t)\n"
    summary = pinnc.parse(text + "(u, v) = 0 at t = 0").solve().summary
    assert summary["status"] == "not_converged" and "steps over a brief event" in summary["message"]


@settings(max_examples=6)
@given(st.integers(0, 999), st.integers(1, 5))
def test_a_linear_system_follows_its_matrix_exponential(seed, count):
    rng = np.random.default_rng(seed)
    matrix, start = rng.normal(size=(count, count)).round(2), rng.uniform(1, 2, count).round(2)
    sums = (" + ".join(f"({a})*u{j}" for j, a in enumerate(row)) for row in matrix)
    lines = (f"field u{i}\nu{i}' = {row}\nu{i} = {start[i]} at t = 0" for i, row in enumerate(sums))
    solution = solved("time t in [0, 6]\n" + "\n".join(lines), tol=1e-8)
    exact = expm(5 * matrix) @ start
    assert [solution.eval(f"u{i}", t=5) for i in range(count)] == pytest.approx(exact, abs=1e-7 * abs(exact).max())


@pytest.mark.parametrize("rate", [-1, 1])
def test_twenty_decades_keep_their_digits(rate):
    solution = solved(f"time t in [0, 50]\nfield n\nn' = {rate}*n\nn = 6 at t = 0\nreport last = n(t = 50)")
    times = np.linspace(0, 50, 11)
    assert solution.eval("n", t=times) == pytest.approx(6 * np.exp(rate * times), rel=1e-6, abs=0)
    assert solution.summary["reports"]["last"] == pytest.approx(6 * math.exp(50 * rate), rel=1e-6, abs=0)


def test_a_field_keeps_its_digits_as_it_decays():
    text = ROD + "u_t = 2.5*u_xx\nu = 0 on boundary\nu = sin(pi*x) at t = 0\nreport last = u(x = 0.5, t = 2)"
    assert solved(text).summary["reports"]["last"] == pytest.approx(math.exp(-5 * math.pi**2), rel=1e-3, abs=0)


def test_a_mode_that_decays_by_ten_decades_grows_back():
    solution = solved("time t in [0, 3]\nfield u\n0.02*u' = (t - 1)*u - u^3\nu = 0.5 at t = 0")
    times = np.linspace(0, 3, 31)
    logarithm = solve_ivp(
        lambda t, y: 50 * (t - 1 - np.exp(2 * y)), (0, 3), [math.log(0.5)], "LSODA", times, rtol=1e-11, atol=1e-11
    )
    assert solution.eval("u", t=times) == pytest.approx(np.exp(logarithm.y[0]), rel=1e-4, abs=0)


def test_stiff_kinetics_with_a_constraint_over_nine_decades():
    solution = solved("""
        time t in [0, 1e9]
        field a, b, c
        a' = -0.04*a + 1e4*b*c
        b' = 0.04*a - 1e4*b*c - 3e7*b^2
        a + b + c = 1
        (a, b) = (1, 0) at t = 0
    """)

    def slopes(_, y):
        gain, loss = 0.04 * y[0] - 1e4 * y[1] * (1 - y.sum()), 3e7 * y[1] ** 2
        return -gain, gain - loss

    times = np.geomspace(1e-3, 1e6, 10)
    known = solve_ivp(slopes, (0, 1e6), [1, 0], "LSODA", times, rtol=1e-9, atol=1e-18).y
    assert solution.eval("b", t=times) == pytest.approx(known[1], rel=1e-5, abs=0)


def test_an_integral_sees_each_short_peak_after_an_impulse():
    text = "time t in [0, 1e5]\nfield g\ng' = sum(delta(t - 100 - 3e4*k), k, 0, 3) - 50*g\ng = 0 at t = 0\n"
    solution = solved(text + "report dose = 50*int(g)")
    assert solution.summary["reports"]["dose"] == pytest.approx(4, rel=1e-6)
    assert solution.eval("50*int(g)") == pytest.approx(4, rel=1e-6)


def test_forty_switches():
    text = "time t in [0, 240]\nfield a\na' = sum(if(12*k <= t < 12*k + 5, 1, 0), k, 0, 19) - 0.05*a\na = 0 at t = 0"
    known = sum(20 * (1 - math.exp(-0.25)) * math.exp(-0.05 * (235 - 12 * k)) for k in range(20))
    assert solved(text, tol=1e-7).eval("a", t=240) == pytest.approx(known, rel=1e-7)


def test_a_short_pulse_through_a_wall_keeps_its_mass():
    text = ROD + "u_t = 0.1*u_xx\n-0.1*u_x = if(0.7 < t < 0.7001, 1e4, 0) at x = 0\nu_x = 0 at x = 1\nu = 0 at t = 0\n"
    assert solved(text + "report mass = int(u at t = 2)").summary["reports"]["mass"] == pytest.approx(1, rel=1e-4)


def test_patches_follow_a_front():
    solution = solved("""
        domain x in [0, 1]
        time t in [0, 1.2]
        field u
        let g = 0.5 - 0.5*tanh((x - 0.2 - t/2)/0.012)
        u_t + u*u_x = 0.003*u_xx
        u = g on boundary
        u = g at t = 0
        exact u = g
    """)
    assert solution.summary["errors"]["u"] < 1e-3
    tiling = solution.approximation.functions["u"].patches.tiling
    for time in (0.1, 1.1):
        now = (tiling.lower[:, 1] <= time) & (time < tiling.upper[:, 1])
        offsets = np.abs(tiling.middle[now, 0] - 0.2 - time / 2)
        assert tiling.half[now, 0][np.argmin(offsets)] < 0.04 < tiling.half[now, 0][offsets > 0.25].max()


def test_a_linear_problem_reuses_its_factor(monkeypatch):
    made, solver = [], PatchSlab.solver
    monkeypatch.setattr(PatchSlab, "solver", lambda *given: made.append(None) or solver(*given))
    solution = solved(
        "domain x in [0, 1]\ntime t in [0, 40]\nfield u\nu_t = u_xx + sin(5*t)\nu = 0 on boundary\nu = 0 at t = 0"
    )
    windows = len(np.unique(solution.approximation.functions["u"].patches.tiling.lower[:, 1]))
    assert len(made) < windows / 2  # those of all the passes, against the windows of the last


def test_chaos_converges_while_doubles_allow_and_then_says_how_far():
    known = solve_ivp(
        lambda _, u: (10 * (u[1] - u[0]), u[0] * (28 - u[2]) - u[1], u[0] * u[1] - 8 / 3 * u[2]),
        *((0, 12), [1, 1, 20], "DOP853", [12]),
        rtol=1e-13,
        atol=1e-13,
    )
    assert solved("time t in [0, 12]\n" + LORENZ).eval("x", t=12) == pytest.approx(known.y[0, 0], abs=1e-2)
    # An error of 1e-16 reaches 1 at t = 37.
    solution = pinnc.parse("time t in [0, 60]\nfield u\nu' = u - sin(t) + cos(t)\nu = 0 at t = 0").solve()
    assert solution.summary["status"] == "not_converged"
    until = float(re.search(r"holds only up to t = ([\d.]+):", solution.summary["message"])[1])
    assert 15 < until < 37 and solution.eval("u", t=until) == pytest.approx(math.sin(until), abs=3e-3)


def test_a_tiny_growing_mode_is_not_damped():
    text = "time t in [0, 1]\nfield u\nu' = 60*(u - sin(t)) + cos(t)\nu = 1e-9 at t = 0\nreport last = u(t = 1)"
    assert solved(text).summary["reports"]["last"] == pytest.approx(1e-9 * math.exp(60), rel=3e-3)


@pytest.mark.parametrize("resumed", [False, True])
def test_a_blow_up_keeps_the_solution_before_it(resumed, tmp_path):
    problem = pinnc.parse("time t in [0, 2]\nfield u\nu' = u^2\nu = 1 at t = 0\nreport last = u(t = 2)")
    solution = problem.solve(out=tmp_path / "run")
    solution = problem.solve(out=tmp_path / "run", resume=True) if resumed else solution
    assert "`u` blows up: it becomes infinite near t = 1," in solution.summary["message"]
    assert solution.summary["reports"]["last"] is None
    assert solution.eval("u", t=0.99) == pytest.approx(100, rel=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        ROD + "u_t = u_xx\nu = 0 at x = 0\nu = sin(pi*x) at t = 0",
        ROD + "u_t = u_xx\nu = 0 at x = 0\nu = x at t = 0",
        "time t in [0, 1]\nfield u\nt*u' = 2*u\nu = 0 at t = 0",
        "time t in [0, 1]\nfield u\nu' = u(t = 1)\nu = 1 at t = 0",
        "time t in [0, 1]\nfield u, v\nu' = v\nv' = u\nu + v = 1 at t = 0\n2*u + 2*v = 2 at t = 0",
        "time t in [0, 1]\nfield u\nu' = -u\nu = 1 at t = 0\n2*u = 1 at t = 0",
        ROD + "u_t + (1.6 - t)*u_x = 0\nu = sin(t^2/2 - 1.6*t) at x = 0\nu = sin(x) at t = 0",
        ROD + "u_t = u_xx\nu = 0 on boundary\nu = sin(pi*x) at t = 0\nu(x = 0.5) = 1.02*exp(-pi^2*t)",
        "time t in [0, 6]\nfield u\nt*u'' + u' + t*u = 0\n(u, u') = (1, 2) at t = 0",
        "time t in [0, 4]\nfield a, b\na' = -a\na + b = 1\n(a, b) = (1, 0.1) at t = 0",
    ],
    ids=[
        "no wall",
        "no wall at rest",
        "a degenerate start",
        "a read ahead",
        "too few starts",
        "too many",
        "a flow that turns",
        "a pin too many",
        "a slope at a pole",
        "a start at odds",
    ],
)
def test_what_has_no_single_solution_does_not_converge(text):
    assert pinnc.parse(text).solve(time=2.5).summary["status"] == "not_converged"


@pytest.mark.parametrize("name", ["backward", "a blow", "a wave that starts moving"])
def test_a_solve_that_is_cut_short_says_how_far_it_got_and_resumes(name, tmp_path, monkeypatch):
    problem, run = pinnc.parse(re.sub(r"(?m)^ +", "", KNOWN[name])), tmp_path / "run"
    with monkeypatch.context() as patch:
        patch.setattr(Monitor, "has_time", lambda monitor, work=0.0: monitor.steps < (40 if "wave" in name else 4))
        cut = problem.solve(out=run)
    reached, place = cut.summary["reached"], {"x": 1.0} if "wave" in name else {}
    assert cut.summary["status"] == "not_converged" and f"ran out at t = {reached:.4g}" in cut.summary["message"]
    with pytest.raises(pinnc.PinncError, match="--resume"):
        pinnc.open_run(run).eval("u", t=0.0 if name == "backward" else 9.0, **place)
    stages = []
    whole = problem.solve(out=run, resume=True, progress=lambda progress: stages.append(progress.stage))
    assert whole.summary["status"] == "converged" and whole.summary["errors"]["u"] < 1e-3
    assert stages[0].startswith("pass 1, t = ")
    assert (float(stages[0].split()[-1]) - reached) * (-1 if name == "backward" else 1) > 0


def test_a_start_from_another_problem_is_not_taken_for_its_solution():
    text = "time t in [0, 5]\nparam k = 1\nfield u\nu' = -k*u\nu = 1 at t = 0\nexact u = exp(-k*t)"
    assert pinnc.parse(text, set={"k": 2}).solve(start=solved(text)).summary["errors"]["u"] < 1e-6


def test_an_impulse_that_windows_cannot_take_is_refused():
    problem = pinnc.parse("time t in [0, 2]\nfield u\nu' = delta(t - 1) - u\nu = 0 at t = 0")
    with pytest.raises(pinnc.PinncError, match="cannot jump in a problem with solver settings"):
        problem.check(solver={"optimizer": "adam"})


def test_the_rate_of_what_jumps_is_not_integrated():
    problem = pinnc.parse("time t in [0, 2]\nfield u\nu' = delta(t - 1) - u\nu = 0 at t = 0\nreport r = int(u')")
    with pytest.raises(pinnc.PinncError, match="integrates the rate of `u`, which jumps"):
        problem.check()


def test_a_switch_that_chatters_is_named():
    text = "time t in [0, 9]\nfield u\nu' = if(u < 20, 10, 0) - 0.1*u\nu = 10 at t = 0"
    solution = pinnc.parse(text).solve(time=6)
    assert solution.summary["status"] == "not_converged"
    assert solution.summary["reached"] == pytest.approx(10 * math.log(9 / 8), abs=0.1)


def test_a_free_boundary_is_left_to_one_network():
    problem = pinnc.parse(ROD + "min(u_t - u_xx + 1, u) = 0\nu = 0.1 on boundary\nu = 0.1 at t = 0")
    assert make_plan(problem.derive().system, problem.settings()).tiles.windows is None
