"""The least-squares problem: its Jacobian, its compiled gradient, its triangle and its points."""

from dataclasses import replace

import jax
import numpy as np
import pytest

from pinnc.collocation.linearized import triangle
from pinnc.collocation.points import draw, draw_refined, with_worst
from pinnc.collocation.rows import Rows, in_parts
from pinnc.collocation.space import span_at
from pinnc.linear.dense import Triangle
from pinnc.networks.approximation import Approximation, Fitted
from pinnc.train.optimizers.loss import compiled_form
from tests.collocation.started import started

# Two functions, an unknown, a value elsewhere, a memory integral and a total.
TANGLED = """
domain x in [0, 1]
field u, v
unknown k = 2
u'' + k*v*u(x = 1 - x) = int(exp(s - x)*v(x = s), s, 0, x) + 1
v' = sin(u) + int(u^2)
u = 1 on boundary
v = 0 at x = 0
int(v) = 1
"""


@pytest.fixture(scope="module")
def tangled():
    task, approximation = started(TANGLED, "network=mlp(width = 4, depth = 2)", shaken=0.1)
    rows = Rows(task, draw(task, 1300), approximation)
    space = task.space(span_at(name, f, f.weights, 1000, task.rng) for name, f in approximation.functions.items())
    residual = rows.residual(approximation)
    return rows, residual, space, rows.jacobian(residual, space, task.gradients(residual.approximation, space))


@pytest.mark.parametrize("change", ["moved", "corrected"])
def test_the_taylor_remainder_is_of_second_order(tangled, change):
    rows, residual, space, jacobian = tangled
    direction = np.random.default_rng(0).normal(size=space.size)

    def remainder(length):
        changed = rows.residual(getattr(space, change)(residual.approximation, length * direction))
        return np.linalg.norm(changed.scaled - residual.scaled - length * direction @ jacobian)

    assert remainder(1e-3) / remainder(1e-4) == pytest.approx(100, rel=0.05)


def test_the_compiled_gradient_is_that_of_the_rows(tangled):
    rows, residual, _, jacobian = tangled
    with jax.enable_x64():
        loss, variables, arguments = compiled_form(rows, residual.approximation)
        value, gradient, _ = jax.jit(loss.value_and_gradient)(variables, arguments)
    assert float(value) == pytest.approx(residual.loss, rel=1e-12)
    found = np.concatenate([np.ravel(gradient[name]) for name in ("u", "v", "k")])
    np.testing.assert_allclose(found, 2 * jacobian @ residual.scaled, rtol=1e-9, atol=1e-12)


def test_a_share_of_the_weights_gives_those_columns(tangled):
    rows, residual, _, jacobian = tangled
    fitted = residual.approximation.functions["u"]
    span = span_at("u", fitted, fitted.weights, 12, np.random.default_rng(0))
    space = rows.task.space([span])
    found = rows.jacobian(residual, space, rows.task.gradients(residual.approximation, space))
    np.testing.assert_allclose(found[:-1], jacobian[span.chosen], atol=1e-14)


def test_rows_taken_in_parts_give_the_damped_least_squares_step(tangled):
    rows, residual, space, jacobian = tangled
    parts = in_parts(rows.task, rows.blocks, residual.approximation, 500)
    step = triangle(parts, residual.approximation, space).damped(1e-2).step
    expected = np.linalg.solve(jacobian @ jacobian.T + 1e-4 * np.eye(space.size), -jacobian @ residual.scaled)
    np.testing.assert_allclose(step, expected, rtol=1e-6, atol=1e-9)


def test_a_triangle_keeps_what_no_step_can_explain():
    matrix, right = np.random.default_rng(0).normal(size=(9, 3)), np.arange(9.0)
    found = Triangle(np.zeros((3, 3)), np.zeros(3)).with_rows(matrix.copy(), right.copy())
    assert found.left**2 == pytest.approx(np.linalg.lstsq(matrix, right)[1][0])


def test_residuals_do_not_depend_on_units():
    def scaled(length, size, offset):
        text = f"domain x in [0, {length}]\nfield u\n-u'' = {size}/{length}^2*exp(x/{length})\nu = {offset} on boundary"
        task, approximation = started(text)
        fitted = approximation.functions["u"]
        assert (fitted.offset - offset) / size == pytest.approx(0.14, abs=0.07)
        rows = Rows(task, draw(task, 300), approximation)
        return rows.residual(approximation).scaled[:300] * fitted.scale / size

    np.testing.assert_allclose(scaled(1e-6, 1e9, 3e11), scaled(1, 1, 0), rtol=1e-6)


def test_refinement_closes_in_on_a_spike_far_thinner_than_the_spacing():
    text = "domain (x, y) in [0, 1]^2\nfield u\nu = 1/(1e-6 + (x - 0.3)^2 + (y - 0.6)^2)"
    task, approximation = started(text, "features=none")
    task = replace(task, stage=replace(task.stage, foci=(), details=()))  # as if the text did not show the spike
    fitted = approximation.functions["u"]
    approximation = Approximation({"u": Fitted(fitted.network, fitted.weights)}, {})  # u = 0
    task, peaks = replace(task, stage=replace(task.stage, foci=(), details=())), {}  # without the planner's help
    for _ in range(5):
        (block,), peaks = draw_refined(task, approximation, 400, peaks)
    distances = np.hypot(*(block.points.at - [0.3, 0.6]).T)
    assert block.count == 400
    assert (distances < 0.005).sum() > 50
    assert (distances > 0.1).sum() > 150
    (grown,), _ = with_worst(task, [block], approximation, 10, peaks)
    assert np.hypot(*(grown.points.at[400:] - [0.3, 0.6]).T).max() < 0.01
