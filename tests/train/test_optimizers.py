"""One suite over all optimizers."""

from itertools import islice

import jax
import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

import pinnc
from pinnc.collocation.points import draw, with_fresh_conditions
from pinnc.collocation.rows import Rows
from pinnc.networks.approximation import Span
from pinnc.train.optimizers.kronecker import Curvature, divided
from pinnc.train.optimizers.lbfgs import Iterate, descent
from pinnc.train.optimizers.loss import compiled_form
from tests.collocation.started import started

PROBLEM = "domain x in [0, 2]\nfield u\n-u'' + u^3 = sin(x) + sin(x)^3\nu = sin(x) on boundary\nexact u = sin(x)"
SMALL = {"network": "mlp(width = 8, depth = 2)", "points": "fixed(interior = 128)"}
OPTIMIZERS = {
    "adam(steps = 1500, rate = 1e-2, batch = 50)": 3e-2,
    "lbfgs(steps = 300)": 1e-5,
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


def test_the_batches_add_up_to_the_whole_loss():
    """No batch size divides the count, so some are padded."""
    task, approximation = started(PROBLEM)
    rows = Rows(task, draw(task, 101), approximation)
    residual, weights = rows.residual(approximation), approximation.functions["u"].weights
    expected = 2 * rows.jacobian(residual, task.space([Span("u", weights)]), {}) @ residual.scaled
    with jax.enable_x64():
        loss, variables, arguments = compiled_form(rows, approximation, batch=30)

        def in_turn(turn):
            parts = [part.in_turn(turn) for part in arguments.residuals]
            return loss.value_and_gradient(variables, arguments._replace(residuals=parts))[:2]

        values, gradients = jax.jit(lambda: jax.lax.map(in_turn, np.arange(4)))()
    assert np.mean(np.array(values)) == pytest.approx(residual.loss)
    assert 0 < np.ptp(np.array(values)) < 0.3 * residual.loss
    np.testing.assert_allclose(np.array(gradients["u"]).mean(axis=0), expected, atol=1e-12)


def test_a_kronecker_product_is_inverted_exactly():
    rng = np.random.default_rng(0)
    jacobian, vector = np.kron(rng.normal(size=(5, 3)), rng.normal(size=(6, 4))), rng.normal(size=12)
    curvature = Curvature.of(np.arange(12).reshape(3, 4), jacobian * np.sqrt(len(jacobian)))
    expected = np.linalg.solve(jacobian.T @ jacobian + 0.1 * np.eye(12), vector)
    np.testing.assert_allclose(divided(vector, [curvature], 0.1), expected)


def test_lbfgs_ends_at_a_minimum_that_is_not_zero_though_the_loss_has_no_value_nearby():
    def evaluated(at):
        return Iterate(at, 1 + rosen(at) if abs(at).max() < 1.3 else np.nan, rosen_der(at))

    flat = [Curvature(np.arange(4)[None], np.eye(1), np.eye(4), np.ones((1, 4)))]
    iterates = list(islice(descent(evaluated, lambda at: flat, evaluated(np.zeros(4))), 200))
    assert len(iterates) < 200
    assert (np.diff([one.loss for one in iterates]) < 0).all()
    np.testing.assert_allclose(iterates[-1].at, 1, atol=1e-6)


def test_lbfgs_fits_unknowns_within_their_bounds():
    text = "domain x in [0, 1]\nfield u\nunknown a = 1 in [0, 5]\nu' = a*u\nu = 1 at x = 0\nu = exp(2) at x = 1"
    solution = pinnc.parse(text).solve(solver=SMALL | {"optimizer": "lbfgs(steps = 200)"})
    assert solution.verdict.unknowns["a"] == pytest.approx(2, rel=1e-4)
