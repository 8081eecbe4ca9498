"""Networks on two-scale inputs, as the small parameter falls."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pinnc
from pinnc import codegen
from pinnc.collocation.two_scale import continued, first_weights
from pinnc.networks.approximation import Approximation, Fitted
from pinnc.networks.evaluation import evaluate, unweighted
from pinnc.plan import make_plan

LAYER = """domain x in [0, 1]
param eps = 1e-4
field u
-eps*u'' + u' = 1
u = 0 on boundary
exact u = x - exp((x - 1)/eps)
"""
RECIPE = {
    "features": "two_scale",
    "network": "mlp(width = 6, depth = 2)",
    "continuation": "geometric(start = 0.1, factor = 10)",
    "optimizer": "gauss_newton(steps = 40)",
    "correction": "none",
}


@pytest.fixture(scope="module")
def planned():
    problem = pinnc.parse(LAYER)
    derived = problem.derive().system
    return codegen.load(derived), make_plan(derived, problem.settings(solver=RECIPE)).networks["u"]


@given(st.integers(0, 1000))
def test_a_stage_keeps_the_outer_function_and_the_shape_of_the_layer(planned, seed):
    system, network = planned
    rng, wide, thin = np.random.default_rng(seed), 1e-6, 1e-8
    fitted = Fitted(network, first_weights(network, rng))
    fitted.weights[fitted.layout.last] = rng.normal(size=network.width + 1)
    matrix = fitted.layout.layers(fitted.weights)[0][0]
    matrix[:, 1:] += wide * rng.normal(size=(network.width, 2))  # as training leaves them
    before = Approximation({"u": fitted}, {"eps": wide})

    def values(approximation, eps):
        x = np.r_[0.1, 0.5, 0.9, 1 - eps * np.array([5, 2, 1, 0])]
        return evaluate(system.outputs["u"].term, unweighted(system.domain, x[:, None]), approximation)

    expected = values(before, wide)
    assert np.ptp(expected[3:]) > 1e-3
    np.testing.assert_allclose(values(continued(before, {"eps": thin}), thin), expected, atol=1e-4)


def test_the_published_inputs_resolve_a_layer_that_plain_ones_miss():
    def error(features):
        solution = pinnc.parse(LAYER).solve(solver=RECIPE | {"features": features}, tol=0)
        return solution.summary["errors"]["u"]

    assert error("two_scale") < min(1e-3, error("none") / 10)
