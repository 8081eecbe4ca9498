"""Problems that invite a wrong `converged`, or a false word. Each has a closed form."""

import math

import numpy as np
import pytest

import pinnc
from pinnc.diagnose import evidence

BEAM = "domain x in [0, 1]\nfield w\n(w, w_x) = 0 at x = 0\n(w_xx, w_xxx) = 0 at x = 1\n"
ROD = "domain s in [0, 1]\nparam load = 15\nfield a\nreport bend = int(a^2)\na = 0 on boundary\n"
ACCUSATIONS = ("no solution", "can be added", "not isolated")


def test_a_pulse_through_a_wall_is_not_taken_for_nothing():
    text = "domain x in [0, 1]\ntime t in [0, 1]\nfield c\nc_t = c_xx\nc = 0 at t = 0\nc_x = 0 on x = 1\n"
    summary = (
        pinnc.parse(text + "-c_x = if(0.3 < t < 0.30001, 1e5, 0) on x = 0\nreport m = int(c at t = 1)")
        .solve(time=6)
        .summary
    )
    assert summary["status"] == "not_converged" or summary["reports"]["m"] == pytest.approx(1, rel=3e-3)
    assert summary["reports"]["m"] != 0


def test_a_report_far_below_its_field_is_not_certified():
    summary = (
        pinnc.parse("time t in [0, 50]\nfield n\nn' = -n\nn = 6e23 at t = 0\nreport left = n(t = 50)")
        .solve(time=6, solver={"weights": "uniform"})  # any setting chooses one network
        .summary
    )
    assert summary["status"] == "not_converged"
    assert summary["error_estimate"] is None or summary["zero_within"]["left"] > 6e23 * math.exp(-50)


def test_a_small_report_is_judged_by_itself_and_one_that_vanishes_is_a_bound():
    text = "domain x in [-1, 1]\nfield u\nu'' = 4*u\nu = x on boundary\n"
    summary = (
        pinnc.parse(text + "report net = int(u)\nreport mid = u(x = 0)\nreport near = u(x = 1e-6)").solve().summary
    )
    assert summary["status"] == "converged"
    assert summary["reports"] == {"net": 0, "mid": 0, "near": pytest.approx(2e-6 / math.sinh(2), rel=1e-3)}
    assert summary["zero_within"].keys() == {"net", "mid"}
    assert all(0 < bound < 1e-8 for bound in summary["zero_within"].values())


def deflection(x, load):
    return load * x**2 * (x**2 - 4 * x + 6) / 24


def test_every_member_of_a_family_is_right_over_sixteen_decades():
    solution = pinnc.parse(BEAM + "param L in [0.01, 100]\ndiff(w, x, 4) = L^4").solve()
    x, lengths = np.linspace(0.1, 1, 7)[:, None], np.array([0.01, 0.03, 1, 100])
    assert solution.summary["status"] == "converged"
    np.testing.assert_allclose(solution.eval("w", x=x, L=lengths), deflection(x, lengths**4), rtol=1e-3)


def test_members_beside_one_that_vanishes_are_right_in_every_form_of_the_result(tmp_path):
    text = "domain x in [0, 1]\nparam a in [-2, 1]\nfield w\nw' = a^3*cos(x)\nw = 0 at x = 0"
    solution = pinnc.parse(text).solve()
    assert solution.summary["status"] == "converged"
    solution.save(tmp_path / "run")
    solution.export(tmp_path / "w.py")
    exec((tmp_path / "w.py").read_text(), module := {})
    x, a = np.linspace(0.1, 1, 7)[:, None], np.array([-2, -3e-3, 1e-2, 1])
    for found in (
        pinnc.open_run(tmp_path / "run").eval("w", x=x, a=a),
        module["w"](x, a),
        solution.function("w")(x, a),
    ):
        np.testing.assert_allclose(found, a**3 * np.sin(x), rtol=1e-3)


@pytest.mark.parametrize("equation", ["a'' + load*sin(a) = 0", "minimize int(a'^2/2 + load*cos(a))"])
def test_a_rod_buckles_above_its_critical_load(equation):
    summary = pinnc.parse(ROD + equation).solve().summary
    assert summary["status"] == "converged"
    assert summary["reports"]["bend"] == pytest.approx(1.58574483583, rel=1e-3)  # by elliptic functions


@pytest.mark.parametrize(("load", "more"), [(9, ""), (15, "guess a = 0")])
def test_a_rod_stays_straight_below_that_load_or_on_request(load, more):
    summary = pinnc.parse(ROD + "a'' + load*sin(a) = 0\n" + more, set={"load": load}).solve().summary
    assert (summary["status"], summary["reports"]["bend"]) == ("converged", 0)


def test_an_unstable_rest_state_with_no_stable_rival_is_not_certified():
    summary = pinnc.parse(ROD + "a'' + load*(a + a^3) = 0").solve().summary
    assert summary["status"] == "not_converged"
    assert "unstable" in summary["message"]


def test_a_loose_tolerance_does_not_pass_a_shock():
    text = (
        "domain x in [-1, 1]\ntime t in [0, 1]\nfield u\nu_t + u*u_x = 0\nu = if(x < 0, 1, 0) at t = 0\nu = 1 on x = -1"
    )
    summary = pinnc.parse(text).solve(tol=0.2, time=8).summary
    assert (summary["status"], summary["error_estimate"], summary["estimates"]) == ("not_converged", None, {})
    assert "about" not in summary["message"]
    assert "--tol" not in summary["hint"]


@pytest.mark.parametrize(
    "text",
    [
        "domain x in [0, 1]\nfield T\n-T'' = 1\nT' = 0 at x = 0\n-T' = 1e-11*(T - 300) at x = 1",
        "time t in [0, 60]\nfield n\nn' = n*(1 - n)\nn = 1e-20 at t = 0",
    ],
)
def test_a_well_posed_problem_is_never_called_ill_posed(text):
    message = pinnc.parse(text).solve(time=6).summary["message"]
    assert not any(words in message for words in ACCUSATIONS)


def test_a_diagnosis_that_breaks_down_costs_no_result(monkeypatch):
    def broken(*arguments):
        raise np.linalg.LinAlgError

    monkeypatch.setattr(evidence, "saddle", broken)
    monkeypatch.setattr(evidence.Evidence, "cause", broken)
    solution = pinnc.parse("domain x in [0, 1]\nfield u\nminimize int(u'^2 - 4*u)\nu = 0 on boundary").solve(tol=1e-9)
    assert solution.summary["status"] == "not_converged"
    assert solution.eval("u", x=0.5) == pytest.approx(0.25)


def test_a_place_outside_the_domain_is_no_solution():
    text = "domain x in [0, 1]\nfield u\nunknown a = 0.8\nu' = 1\nu = 0 at x = 0\nu(x = a) = 1.05"
    summary = pinnc.parse(text).solve(time=8).summary
    assert summary["status"] == "not_converged"
    assert "outside" in summary["message"]


def test_an_unknown_that_only_moves_a_switch_is_named_for_that():
    text = "time t in [0, 1]\nfield u\nunknown a = 0.8\nu' = 1\nu = 0 at t = 0\nint(if(t < a, u, 0)) = 0.1"
    summary = pinnc.parse(text).solve(time=8).summary
    assert summary["status"] == "not_converged"
    assert "`a` only moves a switch" in summary["message"]
