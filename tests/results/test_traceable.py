import runpy
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from pinnc import PinncError, formula
from pinnc.functions import FUNCTIONS
from pinnc.networks.approximation import Tangent
from pinnc.results.traceable import OPERATIONS
from tests.results.made import HEAT, made

X = np.linspace(0, 2, 5)


@pytest.fixture(scope="module")
def heat():
    """A network whose corrections are huge and nearly cancel, as trained ones do."""
    solution = made(HEAT, {})
    fitted = solution.approximation.functions["u"]
    [one] = fitted.tangents
    tangents = Tangent(one.anchor, (1e7 + 1) * one.direction), Tangent(one.anchor, -1e7 * one.direction)
    return replace(
        solution, approximation=replace(solution.approximation, functions={"u": replace(fitted, tangents=tangents)})
    )


@pytest.mark.parametrize("wide", [False, True])
def test_transformations_agree_with_eval(heat, wide):
    with jax.enable_x64(wide):
        u = heat.function("u")
        found = {
            "u": jax.jit(u)(X, t=0.5),
            "u + u": jax.vmap(jax.jit(lambda x: 2 * u(x, 0.5)))(X),
            "u_x": jax.grad(lambda x: u(x, 0.5).sum())(X),
            "u_t": jax.vmap(jax.grad(jax.jit(u), 1), (0, None))(X, 0.5),
            "u_xx": jax.jit(jax.vmap(jax.grad(jax.grad(u)), (0, None)))(X, 0.5),
        }
    for expression, values in found.items():
        assert values.dtype == (jnp.float64 if wide else jnp.float32)
        assert_allclose(values, heat.eval(expression, x=X, t=0.5), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("expression", ["(u_x, k*u(t = 0))", "int(u*s, s, 0, x) + int(u, x)"])
def test_any_expression_is_a_function(heat, expression):
    found = jax.jit(heat.function(expression))(x=X, t=0.25)
    assert_allclose(found, heat.eval(expression, x=X, t=0.25), rtol=1e-5, atol=1e-6)


def test_wrong_arguments_are_explained(heat):
    with pytest.raises(PinncError, match="depends on `t`"):
        heat.function("u")(1.0)
    with pytest.raises(PinncError, match=r"it takes \(x, t\)"):
        heat.function("u")(1.0, 0.5, 0.5)


def test_every_operation_of_a_formula_can_be_traced():
    """No input of a network asks about a shape."""
    x, low = ("coordinate", 0), ("less", ("coordinate", 0), 0.5)
    operands = {"not": (low,), "and": (low, low, low), "or": (low, low), "if": (low, x, 2.0)}
    operands |= dict.fromkeys(["pow", "atan2", "less", "less_equal", "complex"], (x, 0.7))
    operands |= dict.fromkeys(["add", "mul", "min", "max"], (x, 0.7, 0.2))
    operands |= {name: (1.0, x) for name, entry in FUNCTIONS.items() if entry.has_order} | {"acosh": (("exp", x),)}
    every = [(name, *operands.get(name, (x,))) for name in formula.NUMPY if name != "inside"]
    found = jax.jit(lambda point: [formula.evaluate(one, [point], {}, OPERATIONS) for one in every])(0.3)
    assert_allclose(np.array(found), [formula.evaluate(one, [0.3], {}) for one in every], rtol=1e-5)


def test_a_time_far_from_zero_keeps_its_digits(tmp_path):
    text = "domain x in [0, 1]\ntime t in [1.7e9, 1.7e9 + 60]\nfield u\nu_t = x\nu = 0 at t = 1.7e9"
    solution, t = made(text, {"u": "x*sin(t - 1.7e9)"}), 1.7e9 + np.linspace(0, 60, 7) / 7
    u, wave = solution.function("u"), np.sin(t - 1.7e9)
    assert_allclose(u(0.5, t), wave / 2, atol=1e-7)
    assert_allclose(jax.jit(jax.vmap(jax.grad(lambda x: u(x, t[3]))))(X), wave[3], atol=1e-7)
    for rounded in (lambda: jax.jit(u)(0.5, t), lambda: u(0.5, jnp.asarray(t)), lambda: jax.jit(u)(0.5, t.astype(int))):
        with pytest.raises(PinncError, match=r"`t` is in float32, which has steps of 1\.3e"):
            rounded()
    with jax.enable_x64():
        assert_allclose(jax.vmap(jax.grad(u, 1), (None, 0))(1.0, t), np.cos(t - 1.7e9), atol=1e-12)
    solution.export(tmp_path / "late.py")
    assert_allclose(runpy.run_path(str(tmp_path / "late.py"))["u"](1, t), wave, atol=1e-12)
