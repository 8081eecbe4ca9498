"""One suite over all optimizers."""

import numpy as np
import pytest

import pinnc
from pinnc.collocation.points import draw, with_fresh_conditions
from tests.collocation.started import started

PROBLEM = "domain x in [0, 2]\nfield u\n-u'' + u^3 = sin(x) + sin(x)^3\nu = sin(x) on boundary\nexact u = sin(x)"
SMALL = {"network": "mlp(width = 8, depth = 2)", "points": "fixed(interior = 128)"}
OPTIMIZERS = {
    "adam(steps = 1500, rate = 1e-2)": 3e-2,
    "lbfgs(steps = 300)": 1e-3,
    "gauss_newton(steps = 20)": 1e-8,
    "adam(steps = 100), gauss_newton": 1e-8,
}


@pytest.mark.parametrize(("optimizer", "bound"), OPTIMIZERS.items())
def test_each_solves_and_is_judged_truly(optimizer, bound):
    solution = pinnc.parse(PROBLEM).solve(tol=bound, solver={**SMALL, "optimizer": optimizer})
    x = np.linspace(0, 2, 2001)
    error = np.sqrt(np.mean((solution.eval("u", x=x) - np.sin(x)) ** 2)) / np.sin(x).std()
    assert error < bound
    assert solution.summary["status"] == "converged"
    assert solution.summary["error_estimate"] == pytest.approx(error, rel=0.5, abs=1e-12)
    assert bool(solution.approximation.functions["u"].tangents) == ("gauss_newton" in optimizer)
    weights = solution.verdict.collocation[1]
    assert weights.mean() == pytest.approx(1)
    assert weights.max() > 1.01


def test_the_published_ingredients_combine():
    solver = {
        "optimizer": "adam(steps = 400, rate = 1e-2), lbfgs(steps = 100)",
        "network": "resmnet(width = 6, depth = 1)",
        "features": "fourier(count = 2, scale = 0.3)",
        "balance": "fixed(boundary = 10)",
        "points": "fixed(interior = 64)",
        "refine": "rar(every = 300, add = 16)",
        "weights": "uniform",
        "precision": "float32",
    }
    solution = pinnc.parse(PROBLEM).solve(solver=solver)
    points, weights = solution.verdict.collocation
    assert solution.summary["errors"]["u"] < 1e-2
    assert (len(points), set(weights)) == (80, {1.0})


def test_without_a_correction_the_solution_is_the_network():
    solution = pinnc.parse(PROBLEM).solve(solver={"correction": "none"})
    assert solution.summary["errors"]["u"] < 1e-3
    assert not solution.approximation.functions["u"].tangents


def test_a_solve_repeats_and_exact_does_not_steer_it():
    def values(text, seed):
        return pinnc.parse(text).solve(seed=seed).eval("u", x=np.linspace(0, 2, 7))

    misled = PROBLEM.replace("exact u = sin(x)", "exact u = 5")
    np.testing.assert_array_equal(values(PROBLEM, 3), values(misled, 3))
    assert (values(PROBLEM, 3) != values(PROBLEM, 4)).any()


def test_each_of_adams_turns_sees_a_whole_condition():
    task, _ = started("domain (x, y) in [0, 1]^2\nfield u\nlap(u) = 1\nu = 0 on boundary")
    _, walls = with_fresh_conditions(task, draw(task, 400), turns=8)
    np.testing.assert_allclose(walls.points.at.reshape(8, -1, 2).mean(axis=1), 0.5, atol=0.05)
