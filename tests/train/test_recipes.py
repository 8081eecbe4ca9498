"""A recipe that the ladder cannot confirm is judged by a solve with the default settings."""

import numpy as np
import pytest

import pinnc
from pinnc.train.strategy import Strategy

ROD = "domain x in [0, 2]\nfield u\n-u'' + u^3 = sin(x) + sin(x)^3\nu = sin(x) on boundary\nreport mass = int(u)"
# The optimum has y = sin(pi*x), and u = pi^2*y.
CONTROL = """domain x in [0, 1]
field y
control u
minimize 1/2*int((y - (1 + 0.01*pi^4)*sin(pi*x))^2) + 0.01/2*int(u^2)
-y'' = u
y = 0 on boundary
"""
RECIPE = {"network": "mlp(width = 8, depth = 2)", "points": "fixed(interior = 128)", "optimizer": "lbfgs(steps = 40)"}
X = (np.arange(2000) + 0.5) / 2000


@pytest.fixture(autouse=True)
def no_ladder(monkeypatch):
    """As for a network that is too large for it, and would be slow to train."""
    judge = Strategy._judge
    monkeypatch.setattr(Strategy, "_judge", lambda self, corrected: self.open_ended and judge(self, corrected))


def off(values, known):
    return np.sqrt(np.mean((values - known) ** 2)) / known.std()


def test_the_estimate_is_the_error_and_decides_whatever_exact_says():
    problem = pinnc.parse(ROD + "\nexact u = 5")
    unjudged = problem.solve(tol=0, solver=RECIPE)
    values = unjudged.eval("u", x=2 * X)
    errors = {"u": off(values, np.sin(2 * X)), "mass": abs(2 * values.mean() / (1 - np.cos(2)) - 1)}
    assert unjudged.verdict.estimate == np.inf
    for share, converged in ((1.3, True), (0.9, False)):
        solution = problem.solve(tol=share * max(errors.values()), solver=RECIPE)
        assert solution.verdict.converged == converged
        assert solution.verdict.steps == unjudged.verdict.steps
        np.testing.assert_array_equal(solution.eval("u", x=2 * X), values)
        for name, error in errors.items():
            assert 0.99 * error < solution.verdict.estimates[name] < error + 0.15 * max(errors.values())
    assert "took all their steps" in solution.verdict.message


def test_a_penalized_recipe_is_judged_against_the_optimum():
    solver = RECIPE | {"formulation": "penalty(pde = 0.1, boundary = 100)", "optimizer": "lbfgs(steps = 200)"}
    solution = pinnc.parse(CONTROL).solve(tol=1e-2, solver=solver)
    error = off(solution.eval("u", x=X), np.pi**2 * np.sin(np.pi * X))
    assert error > 1e-2
    assert not solution.verdict.converged
    assert solution.verdict.estimates["u"] == pytest.approx(error, rel=0.05)
    cost = ((0.01 * np.pi**4) ** 2 + 0.01 * np.pi**4) / 4
    assert solution.verdict.estimates["the cost"] == pytest.approx(abs(cost / solution.verdict.cost - 1), rel=0.05)


def test_a_reference_that_does_not_converge_confirms_nothing():
    """Any constant can be added, and both solves would add about the same."""
    verdict = (
        pinnc.parse("domain x in [0, 1]\nfield u\nu'' = cos(pi*x)\nu' = 0 on boundary")
        .solve(tol=0.2, solver=RECIPE)
        .verdict
    )
    assert not verdict.converged
    assert verdict.estimate == np.inf
