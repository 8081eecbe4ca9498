"""L-BFGS. Its memory starts afresh in each round, since the cSA weights and perhaps the points have changed."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import optax

from pinnc.collocation.rows import Rows
from pinnc.networks.approximation import Approximation
from pinnc.train.optimizers import Optimizer
from pinnc.train.optimizers.loss import Arguments, Loss, Variables, compiled_form, with_variables

_LBFGS = optax.lbfgs(memory_size=100)


@dataclass
class Lbfgs(Optimizer):
    round_steps: int = 1000
    reweights: bool = False
    taken: int = 0

    def run(self, rows: Rows, approximation: Approximation, steps: int, stop: Callable[[], bool]) -> Approximation:
        first = rows.residual(approximation).loss
        with jax.enable_x64(rows.batch.precision == "float64"):
            loss, variables, arguments = compiled_form(rows, approximation)
            state = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.asarray(leaf).dtype), _LBFGS.init(variables))
            for self.taken in range(1, steps + 1):
                moved, state = _step(loss, variables, state, arguments, first or 1.0)
                if not optax.tree.get(state, "value") <= 1.0 + 1e-4:  # the line search failed
                    break
                variables = moved
                if stop():
                    break
        return with_variables(rows, approximation, variables)


@functools.partial(jax.jit, static_argnums=0)
def _step(loss: Loss, variables: Variables, state: Any, arguments: Arguments, first: float) -> tuple[Variables, Any]:
    """The loss is taken relative to its `first` value, since the line search has absolute tolerances."""

    def with_gradient(varied: Variables) -> tuple[jax.Array, Variables]:
        return jax.tree.map(lambda leaf: leaf / first, loss.value_and_gradient(varied, arguments)[:2])

    value = jax.custom_vjp(lambda varied: with_gradient(varied)[0])
    value.defvjp(with_gradient, lambda gradient, cotangent: (optax.tree.scale(cotangent, gradient),))
    now, gradient = optax.value_and_grad_from_state(value)(variables, state=state)
    updates, state = _LBFGS.update(gradient, state, variables, value=now, grad=gradient, value_fn=value)
    return optax.apply_updates(variables, updates), state
