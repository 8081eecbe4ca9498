"""Solutions that satisfy every sampled equation and are yet not the answer: unstable ones, and those that miss data."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import ellipk

import pinnc
from pinnc.model.linearity import is_linear

ROD = "domain x in [0, 1]\nfield u\n"
ENDS = "\nu = 0 on boundary\n"
RAMP = ROD + "u' = 1\nu = 0 at x = 0\n"
ELASTICA = 2 * np.arcsin(np.sqrt(brentq(lambda m: 2 * ellipk(m) - np.sqrt(15), 0, 0.9)))


@pytest.mark.parametrize(
    ("term", "linear"),
    [
        ("if(x < 0.5, u, int(x*u)) + a + u(x = 0.2)", True),
        ("int(u)*u", False),
        ("u(x = a)", False),
        ("a*u", False),
        ("int(u(x = s), s, 0, a)", False),
        ("if(u < 0.5, 1, 0)", False),
    ],
)
def test_linearity_is_read_from_the_text(term, linear):
    text = ROD + f"unknown a = 0.5\nu'' = a + {term}\nu' = 1 at x = 0" + ENDS
    assert is_linear(pinnc.parse(text).derive().system) is linear


@pytest.mark.parametrize(
    ("text", "middle"),
    [
        (ROD + "u'' + (15 - int(u'^2))*u = 0" + ENDS, np.sqrt(2 * (15 - np.pi**2)) / np.pi),
        (ROD + "field m\nu' = m\nm' = -15*sin(u)" + ENDS, ELASTICA),
        (ROD + "u'' + u - u^3 = 0\nu' = 0 on boundary", 1),
        (ROD + "u'' + 15*sin(u) = -1e-3" + ENDS, ELASTICA),
    ],
    ids=["through a total", "first order", "another constant", "nearly straight"],
)
def test_the_stable_solution_is_found(text, middle):
    solution = pinnc.parse(text).solve()
    assert solution.summary["status"] == "converged"
    assert abs(solution.eval("u", x=0.5)) == pytest.approx(middle, rel=1e-3)


def test_an_unstable_member_of_a_family_bars_convergence():
    summary = pinnc.parse(ROD + "param mu in [5, 15]\nu_xx + mu*sin(u) = 0" + ENDS).solve().summary
    assert summary["status"] == "not_converged"
    assert "unstable at mu = 15" in summary["message"]


@pytest.mark.parametrize("pulse", ["if(a < x < a + 1e-7, 1e7, 0)", "1e7*exp(-((x - a)/1e-7)^2)"])
def test_a_pulse_is_looked_for_where_its_unknown_ends(pulse):
    text = ROD + f"unknown a = 0.2\nu' = 1 + {pulse}\nu = 0 at x = 0\na = 0.3137 + u(x = 0)"
    summary = pinnc.parse(text).solve().summary
    assert summary["status"] == "not_converged"
    assert "narrow feature near x = 0.3137" in summary["message"]


def test_the_place_of_a_wide_source_is_fitted():
    text = ROD + "unknown a = 0.45\nu' = exp(-((x - a)/0.05)^2)\nu = 0 at x = 0\nu(x = 0.47) = u(x = 1)/2"
    summary = pinnc.parse(text).solve().summary
    assert summary["status"] == "converged"
    assert summary["unknowns"]["a"] == pytest.approx(0.47, rel=1e-3)


def test_a_narrow_band_of_the_solution_is_found_or_bounded():
    report = "report r = int(if(0.3 < u < 0.3001, 1, 0))"
    assert pinnc.parse(RAMP + report).solve().summary["reports"]["r"] == pytest.approx(1e-4, rel=1e-3)
    summary = pinnc.parse(f"domain (x, y) in [0, 1]^2\nfield u\nu = (x + y)/2\n{report}").solve().summary
    assert summary["status"] == "not_converged"
    assert summary["zero_within"]["r"] > 1.2e-4


def test_wide_switches_on_the_solution_converge():
    summary = (
        pinnc.parse(RAMP + "report none = int(if(u > 2, 1, 0))\nreport half = int(sign(u - 0.25))").solve().summary
    )
    assert summary["status"] == "converged"
    assert summary["reports"] == pytest.approx({"none": 0, "half": 0.5}, rel=1e-3)


@pytest.mark.parametrize("place", [0.9, 0.95])
def test_the_sign_of_what_is_lost_in_its_error_is_not_known(place):
    text = ROD + f"u'' = 1600*u\nu = 1 at x = 0\nu' = 0 at x = 1\nreport q = sign(u(x = {place}))"
    summary = pinnc.parse(text).solve().summary
    assert summary["status"] == "not_converged"
    assert "no digit of q" in summary["message"]


def test_windows_pass_regions_that_begin_later():
    text = "time t in [0, 1]\nfield u\nu = 0 at t = 0\nu' = 1 where t < 0.3 or t > 0.4\nu' = 11 where 0.3 < t < 0.4"
    assert pinnc.parse(text).solve().eval("u", t=1) == pytest.approx(2, rel=1e-3)


def test_the_level_of_a_nearly_uniform_field_is_judged_against_its_variation():
    text = "domain x in [0, 1]\nfield T\n-T'' = 2\nT' = 0 at x = 0\n-T' = 1e-7*T at x = 1"
    solution = pinnc.parse(text).solve(tol=1e-4, time=2)
    assert solution.summary["status"] == "not_converged" or solution.eval("T", x=1) == pytest.approx(2e7, abs=1e-4)


def test_an_inner_integral_of_a_report_counts_on_patches_too():
    text = """
domain (x, y) in [0, 1]^2
field u
lap(u) = 0
u = 1 + x on boundary
report mean = int(u(x = s, y = 0.5)*(1 + cos(400*s)), s, 0, 1)
"""
    summary = pinnc.parse(text).solve(time=5).summary
    known = 1.5 + np.sin(400) / 200 + (np.cos(400) - 1) / 400**2
    assert summary["status"] == "not_converged" or summary["reports"]["mean"] == pytest.approx(known, rel=3e-3)


def test_the_square_of_a_flux_beside_an_inner_edge_is_within_its_estimate():
    text = """
domain (x, y, z) in box((-1, -1, 0), (1, 1, 1)) - box((0, -1, 0), (1, 0, 1))
field u
lap(u) = 0
u = (x^2 + y^2)^(1/3)*cos(2*atan2(-x - y, y - x)/3) on boundary where 0 < z < 1
dn(u) = 0 on z = 0 or z = 1
report force = int(dn(u)^2 on y = 0 where x > 0)
"""
    summary = pinnc.parse(text).solve(tol=0.3).summary
    assert summary["status"] == "converged"
    assert 0.05 < abs(summary["reports"]["force"] * 3 / 4 - 1) < summary["estimates"]["force"]
