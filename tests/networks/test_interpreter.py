"""NumPy's run of a traced program, against XLA's."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pinnc
from pinnc.networks import kernels
from pinnc.networks.architectures import ARCHITECTURES, Layout
from pinnc.networks.interpreter import STEP, interpreted
from pinnc.networks.jets import VALUE_ONLY

AWKWARD = np.array([-np.inf, -1e200, -2.0, -1.0, -0.3, -0.0, 0.0, 0.7, 1.0, 3.0, 800.0, np.inf, np.nan])
PAIRS = np.stack(np.meshgrid(AWKWARD, AWKWARD)).reshape(2, -1)
ELEMENTARY = "sin cos tan asin acos atan sinh cosh tanh exp log sqrt square abs sign negative"
OF_PAIRS = {
    "elementary": lambda a, b: [*(getattr(jnp, name)(a) for name in ELEMENTARY.split()), jax.lax.rsqrt(b)],
    "arithmetic": lambda a, b: [a + b, a - b, a * b, a / b, a**b, jnp.atan2(a, b), *(a**k for k in range(-3, 8))],
    "choices": lambda a, b: [jnp.minimum(a, b), jnp.maximum(a, b), jnp.clip(a, -1, 1), jnp.heaviside(a, 0.5)],
    "conditions": lambda a, b: [a == b, a != b, (a < b) | ~(a >= 0), (a <= b) & (b > 0), jnp.where(a < b, a, 2)],
}
SHAPES = {
    "parts": lambda z: [z[1:, ::2], z[0], *jnp.split(z, [1, 4], axis=1), jnp.pad(z, [(1, 0), (0, 2)])],
    "joined": lambda z: [jnp.stack([z, z], 1), jnp.concatenate([z, z], 1), jnp.broadcast_to(z[:, None], (2, 3, 4, 5))],
    "sums": lambda z: [z.sum(0), z.sum(), z.T.reshape(3, 5), z @ z.T, jnp.einsum("ij,ik->jk", z, z**2), z @ z[0]],
    "slopes": jax.grad(lambda z: jnp.sum(jnp.abs(z[0, 1:]) ** 1.5 * jax.lax.stop_gradient(z[1, 1:]) / z[2, 0])),
}


def assert_as_xla(function, *arrays):
    with jax.enable_x64():
        run, expected = interpreted(jax.make_jaxpr(function)(*arrays), np.inf), jax.jit(function)(*arrays)
    for own, right in zip(run(*arrays), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(own, right, rtol=1e-12, atol=1e-14, strict=True)


@pytest.mark.parametrize("name", OF_PAIRS)
def test_each_operation_at_awkward_values(name):
    assert_as_xla(OF_PAIRS[name], *PAIRS)


@pytest.mark.parametrize("name", SHAPES)
def test_each_change_of_shape(name):
    assert_as_xla(SHAPES[name], np.random.default_rng(0).normal(size=(3, 5)))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_gradients_of_a_network(architecture):
    layout, normal = Layout(architecture, "swish", 4, 1, 2, 1, True), np.random.default_rng(0).normal
    arrays = normal(size=layout.size), normal(size=(1, 4, 7)), normal(size=(1, 7))
    assert_as_xla(lambda *given: kernels.rows(layout, VALUE_ONLY, *given), *arrays)


@pytest.mark.parametrize("function", [jnp.sort, lambda z: z.astype(int) // 2 * 1.0, lambda z: jnp.abs(z * 1j)])
def test_what_has_no_rule_is_compiled(function):
    z = np.array([3.0, -5.0, 1.0])
    with jax.enable_x64():
        assert interpreted(jax.make_jaxpr(function)(z), np.inf) is None
        np.testing.assert_array_equal(kernels.prompt(function, static=0)(z), function(z))


def test_only_the_work_that_is_needed_counts():
    program = jax.make_jaxpr(lambda z: [jnp.sort(z), z * z + z][1])(np.ones(100, np.float32))
    assert interpreted(program, 2 * (STEP + 100)) and not interpreted(program, 2 * (STEP + 100) - 1)


def test_a_small_ode_is_solved_and_read_without_compiling(caplog):
    with jax.log_compiles():
        solution = pinnc.parse("time t in [0, 1]\nfield y\ny' = -y^3/1.25\ny = 1 at t = 0").solve()
        np.testing.assert_allclose(solution.eval("y", t=1.0), 2.6**-0.5, rtol=1e-3)
    assert "tracing" in caplog.text and "XLA compilation" not in caplog.text
