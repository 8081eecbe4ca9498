"""The fast path against nested automatic differentiation."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pinnc.networks import kernels
from pinnc.networks.architectures import ACTIVATIONS, ARCHITECTURES, Layout, initial_weights, widened
from pinnc.networks.batch import input_jets
from pinnc.networks.jets import VALUE_ONLY, Basis, partial
from pinnc.spec import Network

X, Y = ("coordinate", 0), ("coordinate", 1)
LAPLACIAN = (((0, 0), 1.0), ((1, 1), 1.0))
BIHARMONIC = (((0, 0, 0, 0), 1.0), ((0, 0, 1, 1), 2.0), ((1, 1, 1, 1), 1.0))
PLAIN = {
    "tanh": jnp.tanh,
    "sin": jnp.sin,
    "softplus": jax.nn.softplus,
    "sigmoid": jax.nn.sigmoid,
    "swish": jax.nn.swish,
    "gelu": lambda z: jax.nn.gelu(z, approximate=False),
}
POINTS = np.random.default_rng(0).uniform(0.1, 1, (3, 2))


@pytest.fixture(autouse=True)
def _double_precision():
    with jax.enable_x64():
        yield


def network_and_weights(architecture="mlp", activation="tanh", width=3, depth=2):
    network = Network(
        (X, ("sin", ("mul", X, Y))), (1.0, 1.0), (("pow", Y, 1.5),), architecture, activation, width, depth
    )
    return network, np.random.default_rng(1).normal(size=Layout.of(network).size)


def by_the_book(network, weights):
    """The published formulas, for one point and with no jets."""

    def function(point):
        *hidden, (last, bias) = Layout.of(network).layers(weights)
        layers = iter(hidden)

        def layer(h):
            matrix, biases = next(layers)
            return PLAIN[network.activation](matrix @ h + biases)

        h = jnp.array([point[0], jnp.sin(point[0] * point[1])])
        if network.architecture != "mlp":
            u, v, h = layer(h), layer(h), layer(h)
        for _ in range(network.depth):
            z = (h + layer(layer(h))) / 2 if network.architecture == "resmnet" else layer(h)
            h = z if network.architecture == "mlp" else (1 - z) * u + z * v
        return (last @ jnp.concatenate([point[1:] ** 1.5, h]) + bias)[0]

    return function


def nested(function, derivative):
    def along(inner, axis):
        return lambda point: jax.jvp(inner, (point,), (jnp.eye(2)[axis],))[1]

    def combined(point):
        total = 0.0
        for axes, factor in derivative:
            inner = function
            for axis in axes:
                inner = along(inner, axis)
            total += factor * inner(point)
        return total

    return jax.vmap(combined)(POINTS)


def pushed(network, weights, derivative):
    basis = Basis.spanning([derivative])
    jet = kernels.forward(Layout.of(network), basis, weights, input_jets(network, POINTS, {}, basis))
    return basis.select(derivative) @ jet


AXES = st.lists(st.integers(0, 1), max_size=4).map(lambda axes: tuple(sorted(axes)))
DERIVATIVES = st.dictionaries(AXES, st.sampled_from([1.0, -2.0, 0.5]), min_size=1, max_size=2).map(
    lambda parts: tuple(sorted(parts.items()))
)


@settings(max_examples=15, deadline=None)
@given(DERIVATIVES)
def test_any_combination_up_to_order_four_equals_nested_jvp(derivative):
    network, weights = network_and_weights()
    expected = nested(by_the_book(network, weights), derivative)
    np.testing.assert_allclose(pushed(network, weights, derivative), expected, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize(
    ("architecture", "activation"),
    [*((name, "tanh") for name in ARCHITECTURES), *(("mlp", name) for name in ACTIVATIONS)],
)
def test_every_architecture_and_activation_to_order_four(architecture, activation):
    network, weights = network_and_weights(architecture, activation, depth=1)
    expected = nested(by_the_book(network, weights), BIHARMONIC)
    np.testing.assert_allclose(pushed(network, weights, BIHARMONIC), expected, rtol=1e-9)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_rows_and_tangents_are_the_jacobian_in_the_weights(architecture):
    network, weights = network_and_weights(architecture, depth=1)
    layout, basis, rng = Layout.of(network), Basis.spanning([LAPLACIAN]), np.random.default_rng(2)
    inputs = input_jets(network, POINTS, {}, basis)
    jacobian = jax.jit(jax.jacfwd(lambda moved: kernels.forward(layout, basis, moved, inputs)))(weights)
    cotangents, direction = rng.normal(size=jacobian.shape[:2]), rng.normal(size=layout.size)
    rows = np.concatenate(kernels.rows(layout, basis, weights, inputs, cotangents))
    np.testing.assert_allclose(rows, np.einsum("cn,cnw->wn", cotangents, jacobian), atol=1e-11)
    np.testing.assert_allclose(kernels.tangent(layout, basis, weights, direction, inputs), jacobian @ direction)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_widening_keeps_the_function(architecture):
    narrow, weights = network_and_weights(architecture)
    wide, _ = network_and_weights(architecture, width=5)
    grown = widened(weights, narrow, wide, np.random.default_rng(3))
    np.testing.assert_allclose(pushed(wide, grown, partial(())), pushed(narrow, weights, partial(())))


def test_a_laplacian_is_one_component_however_many_axes():
    laplacian = tuple(((axis, axis), 1.0) for axis in range(10))
    assert len(Basis.spanning([laplacian]).components) == 1 + 10 + 1


def test_a_new_network_is_zero():
    network, _ = network_and_weights("resmnet")
    weights = initial_weights(network, np.random.default_rng(4))
    assert not kernels.forward(
        Layout.of(network), VALUE_ONLY, weights, input_jets(network, POINTS, {}, VALUE_ONLY)
    ).any()
