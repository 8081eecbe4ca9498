"""Whole solves on patches, against closed forms and against one network."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import pinnc
from pinnc.collocation import tiles
from pinnc.plan import make_plan
from pinnc.train import newton

PATCHES = {"network": "patches"}
PLATE = "domain (x, y) in [0, 1]^2\nfield u\n"
BUMP = (
    PLATE + "param a = 1\n-lap(u) = 2*pi^2*a*sin(pi*x)*sin(pi*y)\nu = 0 on boundary\nexact u = a*sin(pi*x)*sin(pi*y)\n"
)
PROBLEMS = {
    "the fourth order": PLATE
    + """
        let g = exp(x)*sin(2*y)
        lap(lap(u)) = 9*g
        u = g on boundary
        dot(grad(u), normal) = dot(grad(g), normal) on boundary
        exact u = g
    """,
    "a periodic coordinate": """
        domain x in [0, 2*pi], y in [0, 1]
        periodic x
        field u
        let g = exp(sin(x))*(1 + y^2)
        -lap(u) + u_x = -lap(g) + diff(g, x)
        u = g on boundary
        exact u = g
    """,
    "a hole": """
        domain (x, y) in [-1, 1]^2 - ball((0.1, 0), 0.3)
        field u
        let g = log((x - 0.1)^2 + y^2)
        lap(u) = 0
        u = g on boundary
        exact u = g
    """,
    "interfaces that cross": """
        domain (x, y) in [-1, 1]^2
        field u
        let k = if(x < 0, 1, 5)*if(y < 0, 1, 20)
        let g = sin(pi*x)*sin(pi*y)
        -div(k*grad(u)) = 2*pi^2*g
        u = 0 on boundary
        exact u = g/k
    """,
    "an integral and an unknown": PLATE
    + """
        unknown c = 1
        -lap(u) = c*sin(pi*x)*sin(pi*y)
        u = 0 on boundary
        int(u) = 4/pi^2
        exact u = sin(pi*x)*sin(pi*y)
    """,
    "an optimality system": """
        domain (x, y) in [0, 1]^2
        field z
        control u
        let g = sin(pi*x)*sin(pi*y)
        minimize int((z - (1 + 4e-3*pi^4)*g)^2 + 1e-3*u^2)
        -lap(z) = u
        z = 0 on boundary
        exact z = g
        exact u = 2*pi^2*g
    """,
    "a flow": """
        domain x in [-0.5, 1], y in [-0.5, 0.5]
        field u, v, p
        let k = 20 - sqrt(400 + 4*pi^2)
        let a = 1 - exp(k*x)*cos(2*pi*y)
        let b = k/(2*pi)*exp(k*x)*sin(2*pi*y)
        u*u_x + v*u_y + p_x = lap(u)/40
        u*v_x + v*v_y + p_y = lap(v)/40
        u_x + v_y = 0
        (u, v) = (a, b) on boundary
        p(x = 0, y = 0) = 0
        exact u = a
        exact v = b
        exact p = (1 - exp(2*k*x))/2
    """,
    "space and time": """
        domain x in [0, 1]
        time t in [0, 1]
        field u
        u_t = u_xx/10
        u = 0 on boundary
        u = sin(pi*x) at t = 0
        exact u = sin(pi*x)*exp(-pi^2*t/10)
    """,
    "a solid": """
        domain (x, y, z) in [0, 1]^3
        field u
        lap(u) = 0
        u = exp(x)*cos(0.6*y + 0.8*z) on boundary
        exact u = exp(x)*cos(0.6*y + 0.8*z)
    """,
}


def tiling(solution):
    return next(iter(solution.approximation.functions.values())).patches.tiling


@pytest.mark.parametrize("text", PROBLEMS.values(), ids=PROBLEMS)
def test_patches_converge_to_the_closed_form(text):
    solution = pinnc.parse(text).solve(tol=1e-4, solver=PATCHES)
    assert solution.summary["status"] == "converged"
    assert max(solution.summary["errors"].values()) < 1e-4
    assert len(tiling(solution)) > 1


@settings(max_examples=2)
@example(1.75, 2.75, 1.0)
@given(st.floats(-3, 3), st.floats(0, 5), st.floats(1, 4))
def test_patches_agree_with_one_network_within_the_estimates(drift, reaction, rate):
    text = "domain x in [0, 1]\nfield u\nparam a = 0\nparam b = 0\nparam c = 0\n"
    text += "-u'' + a*u' + b*u^3 = 9*cos(c*x)\nu = 0 at x = 0\nu' + u = 1 at x = 1\n"
    problem, x = pinnc.parse(text, set={"a": drift, "b": reaction, "c": rate}), np.linspace(0, 1, 400)
    one, many = (
        problem.solve(tol=1e-6, solver=solver) for solver in ({"network": "mlp(width = 12, depth = 2)"}, PATCHES)
    )
    assert one.summary["status"] == many.summary["status"] == "converged"
    gap = np.sqrt(np.mean((one.eval("u", x=x) - many.eval("u", x=x)) ** 2)) / one.eval("u", x=x).std()
    assert gap < 3 * (one.summary["error_estimate"] + many.summary["error_estimate"]) + 1e-11


def test_a_layer_is_split_across_and_not_along():
    text = PLATE + "let g = cos(y)*exp(400*(x - 1))\n-lap(u)/400 + u_x = g/400\nu = g on boundary\nexact u = g"
    solution = pinnc.parse(text).solve(solver=PATCHES)
    assert solution.summary["status"] == "converged"
    assert solution.summary["errors"]["u"] < 1e-3
    half = tiling(solution).half
    assert (half[:, 1] / half[:, 0]).max() >= 8


def test_newton_finds_its_way_from_rest():
    text = (
        PLATE
        + "let g = 5*sin(pi*x)*sin(pi*y)\n-lap(u) + sinh(2*u) = 2*pi^2*g + sinh(2*g)\nu = 0 on boundary\nexact u = g"
    )
    stages = []
    summary = pinnc.parse(text).solve(solver=PATCHES, progress=lambda progress: stages.append(progress.stage)).summary
    assert summary["status"] == "converged"
    assert summary["errors"]["u"] < 1e-3
    assert any("continuing" in stage for stage in stages)


def test_what_newton_has_left_is_not_taken_for_an_error_of_the_patches():  # which would split them again and again
    text = "domain (x, y) in disk((0, 0), 1)\nfield c\nlap(c) = 16*c^2\ndn(c) = 20*(1 - c) on boundary"
    stages = []
    verdict = pinnc.parse(text).solve(solver=PATCHES, progress=lambda progress: stages.append(progress.stage)).verdict
    first = next(stage for stage in stages if stage.startswith("refining"))
    assert verdict.converged and int(first.split()[1]) <= 16


@pytest.mark.parametrize("guess", [0.9, 1.1])
def test_the_guess_of_an_optimal_size_is_kept_until_the_functions_fit_it(guess):
    """The cost is `pi*(R^6/24 - R^4/16)` with this load."""
    text = f"unknown R = {guess} in [0.2, 2]\ndomain (x, y) in disk((0, 0), R)\nfield u\nminimize int(u)\n"
    verdict = pinnc.parse(text + "-lap(u) = x^2 + y^2 - 1/2\nu = 0 on boundary").solve(solver=PATCHES).verdict
    assert verdict.converged
    assert (verdict.unknowns["R"], verdict.cost) == pytest.approx((1, -np.pi / 48), rel=1e-3)


FRONT = """
    domain x in [-1, 1], y in [0, 1]
    param nu = 0.02
    field u
    let front = 0.5 - tanh((x - 0.5*y + 0.25)/(2.5*nu))
    u*u_x + u_y = nu*lap(u)
    u = front on boundary
    exact u = front
"""


@pytest.mark.parametrize("nu", [0.02, 0.015])
def test_a_front_that_enters_at_a_wall_is_resolved_along_it(nu):
    verdict = pinnc.parse(FRONT, set={"nu": nu}).solve(tol=3e-3, solver=PATCHES).verdict
    assert verdict.converged and verdict.errors["u"] < verdict.estimate


def test_slivers_at_a_wall_cannot_hide_a_jump(monkeypatch):
    def across_the_wall(rows, *others):
        return np.where(rows.tiling.lower[:, 1:] == 0, [False, True], tiles.thin_axes(rows, *others))

    monkeypatch.setattr("pinnc.train.patches.thin_axes", across_the_wall)
    verdict = pinnc.parse(FRONT).solve(tol=5e-3, solver=PATCHES).verdict
    assert verdict.errors["u"] > 5e-3 and not verdict.converged


@pytest.mark.parametrize(("a", "minimum"), [(15, True), (25, False)])
def test_a_saddle_is_no_minimum(a, minimum):  # the lowest eigenvalue is 2 pi^2
    text = PLATE + f"minimize int(u_x^2 + u_y^2 - {a}*u^2 - u)\nu = 0 on boundary"
    summary = pinnc.parse(text).solve(solver=PATCHES).summary
    assert (summary["status"] == "converged") == minimum
    assert ("saddle" in summary["message"]) != minimum


@pytest.mark.parametrize(
    "rest", ["u_x = 0 on x = 0\nu_x = 0 on x = 1\nu_y = 0 on y = 0\nu_y = 0 on y = 1", "u = 0 on x = 0"]
)
def test_a_solution_that_is_not_isolated_does_not_converge(rest):
    summary = pinnc.parse(PLATE + "lap(u) = cos(pi*x)\n" + rest).solve(solver=PATCHES, time=20).summary
    assert summary["status"] == "not_converged"


def test_a_fit_has_the_estimate_and_the_standard_error_of_linear_regression(tmp_path):
    rng = np.random.default_rng(0)
    x, y = rng.random((2, 200))
    shape = np.sin(np.pi * x) * np.sin(np.pi * y)
    u = 3 * shape + 0.05 * rng.normal(size=200)
    np.savetxt(tmp_path / "u.csv", np.column_stack([x, y, u]), delimiter=",", header="x,y,u", comments="")
    text = BUMP.replace("param", "unknown").partition("exact")[0] + 'observe u from "u.csv" noise 0.05'
    summary = pinnc.parse(text, folder=tmp_path).solve(solver=PATCHES).summary
    assert summary["status"] == "converged"
    assert summary["unknowns"]["a"] == pytest.approx(shape @ u / (shape @ shape), rel=1e-4)
    assert summary["standard_errors"]["a"] == pytest.approx(0.05 / np.linalg.norm(shape), rel=0.02)


def test_unknowns_that_data_cannot_separate_do_not_converge(tmp_path):
    (tmp_path / "u.csv").write_text("x,y,u\n0.5,0.5,1\n0.25,0.5,0.7\n0.5,0.75,0.72\n")
    text = PLATE + 'unknown a = 1\nunknown b = 2\n-a*lap(u) = b\nu = 0 on boundary\nobserve u from "u.csv"'
    assert pinnc.parse(text, folder=tmp_path).solve(solver=PATCHES, time=5).summary["status"] == "not_converged"


def test_a_run_on_patches_is_resumed_and_started_from(tmp_path):
    first = pinnc.parse(BUMP).solve(out=tmp_path / "a.run", tol=1e-2)
    resumed = pinnc.parse(BUMP).solve(out=tmp_path / "a.run", resume=True, tol=1e-7)
    assert resumed.summary["errors"]["u"] < min(1e-7, first.summary["errors"]["u"])
    for solver in ({}, {"network": "mlp(width = 10, depth = 2)"}):
        summary = pinnc.parse(BUMP, set={"a": 2}).solve(start=tmp_path / "a.run", solver=solver).summary
        assert summary["status"] == "converged"
        assert summary["errors"]["u"] < 1e-3


def test_an_earlier_solution_picks_the_branch_on_patches():
    text = "domain x in [0, 1]\nparam a = 1\nfield u\nu'' + a*exp(u) = 0\nu = 0 on boundary\nreport top = u(x = 0.5)\n"
    upper = pinnc.parse(text + "guess u = 4*sin(pi*x)").solve(solver=PATCHES)
    followed = pinnc.parse(text, set={"a": 2}).solve(start=upper)
    # 2 log cosh(c/4), for the larger root of c = 2 cosh(c/4)
    assert followed.summary["reports"]["top"] == pytest.approx(2.895531, rel=1e-3)


@pytest.mark.parametrize("weights", ["csa", "uniform"])
def test_two_scale_inputs_grade_the_patches_toward_their_centre(weights):
    text = "domain x in [0, 1]\nparam eps = 1e-4\nfield u\n-eps*u'' + u' = 1\nu = 0 on boundary\n"
    solver = PATCHES | {"features": "two_scale", "weights": weights}
    solution = pinnc.parse(text + "exact u = x - exp((x - 1)/eps)").solve(solver=solver)
    assert solution.summary["status"] == "converged"
    assert solution.summary["errors"]["u"] < 1e-3
    assert tiling(solution).half[np.argmax(tiling(solution).upper)] < 1e-3


def test_a_factor_that_would_not_fit_is_never_made(monkeypatch):
    monkeypatch.setattr(newton, "memory", lambda: 1e5)
    monkeypatch.delattr(newton.Linearization, "of")
    summary = pinnc.parse(BUMP).solve().summary
    assert summary["status"] == "not_converged"
    assert "does not fit in memory" in summary["message"]


def test_only_flat_walls_make_an_inner_corner():
    def foci(shape):
        problem = pinnc.parse(f"domain (x, y, z) in [0, 1]^3 - {shape}\nfield u\nlap(u) = 1\nu = 0 on boundary")
        return make_plan(problem.derive().system, problem.settings()).tiles.foci

    assert len(foci("box((0.5, 0.5, 0), (1, 1, 1))")) == 1
    assert not foci("ball((0.5, 0.5, 0.5), 0.25)")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (BUMP.replace("a = 1", "a in [1, 2]"), "a ranged parameter"),
        (PLATE + "-lap(u) = if(u < 0.03, 1, 2)\nu = 0 on boundary", "a jump along a curve"),
    ],
)
def test_what_patches_cannot_do_is_refused(text, words):
    with pytest.raises(pinnc.PinncError, match=f"patches cannot solve a problem with {words}"):
        pinnc.parse(text).check(solver=PATCHES)


def test_a_tiny_unknown_that_drives_the_field_is_not_zero():
    text = PLATE + "unknown c = 0\n-lap(u) = 2e9*pi^2*c*sin(pi*x)*sin(pi*y)\nu = 0 on boundary\nu(x = 0.5, y = 0.5) = 1"
    summary = pinnc.parse(text).solve().summary
    assert summary["status"] == "converged"
    assert summary["unknowns"]["c"] == pytest.approx(1e-9, rel=1e-3, abs=0)


def test_the_tail_of_a_decay_is_not_zero():
    text = "domain x in [0, 6], y in [0, 1]\nfield u\nlap(u) = 0\nu = sin(pi*y)*exp(-pi*x) on boundary\n"
    summary = pinnc.parse(text + "report r = u(x = 5.5, y = 0.5)*exp(5.5*pi)").solve().summary
    assert summary["status"] == "converged"
    assert summary["reports"]["r"] == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize(("value", "status"), [(0.4, "converged"), (0.41, "not_converged")])
def test_a_pin_that_contradicts_the_rest_is_not_met_by_a_spike(value, status):
    text = PLATE + f"lap(u) = 0\nu = x on boundary\nu(x = 0.4, y = 0.4) = {value}"
    assert pinnc.parse(text).solve(solver=PATCHES).summary["status"] == status


def test_a_coefficient_that_vanishes_at_zero_starts_from_its_conditions():
    text = PLATE + "div(u*grad(u)) = 0\nu = 300 + 100*x on x = 0 or x = 1\ndn(u) = 0 on y = 0 or y = 1\n"
    summary = pinnc.parse(text + "exact u = sqrt(9e4 + 7e4*x)").solve(solver=PATCHES).summary
    assert summary["status"] == "converged"
    assert summary["errors"]["u"] < 1e-4


def test_noise_in_the_data_pulls_on_the_equations_for_one_rung_only(tmp_path):
    rng = np.random.default_rng(0)
    x, y = rng.random((2, 20))
    text = PLATE + 'unknown q = 1\n-lap(u) = q\nu = q*x*(1 - x)/2 on boundary\nobserve u from "u.csv" noise 0.02'
    table = np.column_stack([x, y, rng.normal(x * (1 - x), 0.02)])
    np.savetxt(tmp_path / "u.csv", table, delimiter=",", header="x,y,u", comments="")
    solution = pinnc.parse(text, folder=tmp_path).solve()
    first, second, *_ = (row.losses["interior"] for row in solution.history if "refining" in row.stage)
    assert solution.summary["status"] == "converged"
    assert second < 1e-3 * first


def test_no_force_leaks_at_the_inner_corner_of_an_elastic_part():
    text = """
    domain (x, y) in [0, 2]^2 - box((1, 1), (2, 2))
    field u[2]
    let stress = (grad(u) + transpose(grad(u)))/2 + div(u)*identity/2
    div(stress) = (0, 1)
    u = 0 on y = 2
    dot(stress, normal) = 0 on boundary except y = 2
    report carried = int(stress[2][2] on y = 1.5)
    """
    verdict = pinnc.parse(text).solve(tol=1e-2, solver=PATCHES).verdict
    assert verdict.converged
    assert verdict.reports["carried"] == pytest.approx(2.5, rel=1e-3)  # the weight of all that hangs below


@pytest.mark.parametrize("power", [0.5, 0.6])
def test_an_integral_that_hides_in_the_smallest_patch_does_not_converge(power):
    """For u = x^power it is infinite, or a part in 200 of it lies within 1e-11 of the end."""
    text = f"domain x in [0, 1]\nfield u\nu'' = {power}*({power} - 1)*x^({power} - 2)\nu = x on boundary\n"
    verdict = pinnc.parse(text + "report e = int(u'^2)\nreport m = u(x = 1e-4)").solve(solver=PATCHES).verdict
    assert not verdict.converged
    assert "an integral cannot be confirmed" in verdict.message
