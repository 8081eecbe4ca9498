"""The penalty formulation, against optima that are known in closed form."""

from dataclasses import replace

import numpy as np
import pytest

import pinnc
from pinnc.estimate import ladder

PENALTY = {"formulation": "penalty"}
ROD = "domain x in [0, 1]\nfield y\n"
OBSTACLE = """domain x in [-1, 1]
field u
minimize 1/2*int(u'^2)
u >= 0.5 - 2*x^2
u = 0 on boundary
let a = 1 - sqrt(3)/2
exact u = if(abs(x) < a, 0.5 - 2*x^2, 4*a*(1 - abs(x)))
"""
PROBLEMS = {
    "a cost that is no square": pinnc.examples()["control_ode"],
    "layers in state and control": f"""{ROD}control u
param eps = 1e-3
let H(z) = z - (exp((z - 1)/eps) - exp(-1/eps))/(1 - exp(-1/eps))
minimize 1/2*int((y - H(x) + 1)^2) + 1/2*int(u^2)
-eps*y'' + y' = 1 + H(1 - x) + u
y = 0 on boundary
exact y = H(x)
exact u = -H(1 - x)
""",
    # Unbounded, the control would be 2*x.
    "a budget": f"""{ROD}control u
minimize int((u - 2*x)^2)
y' = u
y = 0 at x = 0
int(u) <= 0.5
exact u = 2*x - 0.5
""",
    "a bounded control": f"""{ROD}control u in [0, 0.5]
minimize int(u^2/2 - y)
y' = u
y = 0 at x = 0
exact u = min(1 - x, 0.5)
""",
    "a bound on a field": OBSTACLE,
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_weights_are_raised_until_the_optimum_is_met(name):
    tol = 3e-3
    summary = pinnc.parse(PROBLEMS[name]).solve(solver=PENALTY, tol=tol).summary
    assert summary["status"] == "converged"
    assert max(summary["errors"].values()) < min(tol, 3 * summary["error_estimate"])


def test_stated_weights_give_the_minimum_of_the_penalized_cost():
    """With `y = c` the cost is `(c - 1)^2 + boundary/2*c^2`, as the equation holds for nothing."""
    text = f"{ROD}control u\nminimize (y(x = 0) - 1)^2 + int((u - x)^2)\ny' = u\ny = 0 at x = 0"
    solver = {"formulation": "penalty(boundary = 6)", "optimizer": "gauss_newton(steps = 20)"}
    solution = pinnc.parse(text).solve(solver=solver, tol=0)
    x = np.linspace(0, 1, 5)
    np.testing.assert_allclose(solution.eval("y", x=x), 1 / 4 + x**2 / 2, atol=1e-5)


def test_stated_weights_that_are_heavy_enough_converge():
    summary = (
        pinnc.parse(PROBLEMS["a budget"]).solve(solver={"formulation": "penalty(pde = 1e5, boundary = 1e5)"}).summary
    )
    assert summary["status"] == "converged"
    assert summary["errors"]["u"] / 3 < summary["error_estimate"] < 1e-3


def test_a_minimum_that_was_not_reached_confirms_nothing(monkeypatch):
    minimized, seen = ladder.minimized, []

    def unsettled(*arguments):
        seen.append(minimized(*arguments))
        return replace(seen[-1], settled=False)

    monkeypatch.setattr(ladder, "minimized", unsettled)
    monkeypatch.setattr("pinnc.policy.MOST_IDLE", 1)
    summary = pinnc.parse(PROBLEMS["a budget"]).solve(solver=PENALTY).summary
    assert seen[0].settled
    assert (summary["status"], summary["error_estimate"]) == ("not_converged", None)
