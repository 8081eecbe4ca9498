"""Optimal numbers and budgets, in any units and from poor guesses. Each has a closed form."""

import numpy as np
import pytest

import pinnc

ROD, PLATE = "domain x in [0, 1]\nfield y\n", "domain (x, z) in [0, 1]^2\nfield y\n"
LOAD = PLATE + "let S = sin(pi*x)*sin(pi*z)\n-lap(y) = k*S\ny = 0 on boundary\n"
LOAD += "minimize unit*int((y - S - sin(2*pi*x))^2)\n"
INSULATED = "y - lap(y) = u\ndn(y) = 0 on boundary\n"
BUDGET = INSULATED + "control u\nminimize unit*int((u - 2*x)^2 + 1)\nint(y) <= "
CURVED = INSULATED + "control u in [-5, 5]\nminimize unit*int(exp(u) - (2 + x)*u + y)\nexact u = log(1 + x)"
OPTIMA = {
    "a number within its bounds": (LOAD + "unknown k = 5 in [0, 50]", 2 * np.pi**2),
    "a number at its bound": (LOAD + "unknown k = 5 in [0, 10]", 10),
    "a number on a line": (
        ROD
        + "unknown k = 1 in [0, 5]\nminimize unit*int((y - x*(1 - x) - sin(2*pi*x))^2)\n-y'' = k\ny = 0 on boundary",
        2,
    ),
    "a budget on a line": (ROD + BUDGET + "0.5\nexact u = 2*x - 0.5", None),
    "a budget that is spent": (PLATE + BUDGET + "0.5\nexact u = 2*x - 0.5", None),
    "a budget that is not": (PLATE + BUDGET + "3\nexact u = 2*x", None),
    "a control with no known price": (PLATE + CURVED, None),
}


@pytest.mark.parametrize("unit", [1e-18, 1e18])
@pytest.mark.parametrize("name", OPTIMA)
def test_the_unit_of_the_cost_does_not_matter(name, unit):
    text, number = OPTIMA[name]
    solution = pinnc.parse(f"param unit = {unit}\n{text}").solve()
    assert solution.summary["status"] == "converged"
    assert all(fitted.patches for fitted in solution.approximation.functions.values())
    error = abs(solution.summary["unknowns"]["k"] / number - 1) if number else solution.summary["errors"]["u"]
    assert error < 1e-6


def test_an_optimal_radius_in_metres():
    summary = (
        pinnc.parse("""
            unknown a = 0.01 in [0.004, 0.05]
            domain (p, q) in disk((0, 0), a)
            field T
            minimize int(T)
            -3*lap(T) = 5e4*((p^2 + q^2)/0.02^2 - 1/2)
            T = 0 on boundary
        """)
        .solve()
        .summary
    )
    assert summary["status"] == "converged"
    assert summary["unknowns"]["a"] == pytest.approx(0.02, rel=1e-6)


CLAMPED = PLATE + "y = 0 on boundary\n"
UPHILL = {
    "a guess of 0": (LOAD.replace("unit*", "") + "unknown k = 0 in [0, 50]", 2 * np.pi**2),
    "a cost that only falls": (CLAMPED + "unknown k = 1 in [0.1, 10]\n-k*lap(y) = 1\nminimize int(y)", 10),
    "a coefficient that must not vanish": (
        CLAMPED + "unknown k = 9 in [0, 10]\n-k*lap(y) = 1\nminimize int(y)/0.0351442537 + 4*k",
        0.5,
    ),
    "a cost that is least at 0": (CLAMPED + "unknown k = 1 in [0, 10]\n-lap(y) = k\nminimize 1 + int(y)", 0),
    "a linear cost": (CLAMPED + "unknown k = 1 in [0, 10]\n-lap(y) = k\nminimize -int(y)", 10),
    "a concave cost": (CLAMPED + "unknown k = 1 in [0, 2]\n-lap(y) = 1 + k^2\nminimize -int(y)", 2),
}


@pytest.mark.parametrize("name", UPHILL)
def test_an_optimal_number_is_found_where_newtons_method_would_not(name):
    text, number = UPHILL[name]
    summary = pinnc.parse(text).solve().summary
    assert summary["status"] == "converged"
    assert summary["unknowns"]["k"] == pytest.approx(number, rel=1e-4)


def test_a_maximum_that_lies_on_a_bound_is_no_minimum():
    text = ROD + "unknown k = 0 in [0, 2]\n-y'' = 1 + k^2\ny = 0 on boundary\nminimize -int(y)"
    summary = pinnc.parse(text).solve(solver={"weights": "uniform"}).summary  # on one network
    assert summary["status"] == "not_converged"
    assert "saddle" in summary["message"]
