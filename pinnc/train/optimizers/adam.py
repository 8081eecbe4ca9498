"""Adam, with a cSA step at every step."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from pinnc.collocation.csa import reweight
from pinnc.collocation.points import is_interior
from pinnc.collocation.rows import Rows
from pinnc.networks.approximation import Approximation
from pinnc.train.optimizers import Optimizer
from pinnc.train.optimizers.loss import Arguments, Chunks, Loss, Variables, compiled_form, with_variables

LAST_RATE = 0.01  # after a short warm-up the rate falls along a cosine, to this share
DECAY = 0.99  # of the mean square of the gradient; a short memory suits a loss that falls by decades


@dataclass
class Adam(Optimizer):
    rate: float
    steps: int
    csa: tuple[float, float]
    round_steps: int = 250
    reweights: bool = True
    taken: int = 0
    state: Any = None

    def run(self, rows: Rows, approximation: Approximation, steps: int, stop: Callable[[], bool]) -> Approximation:
        counts = tuple(block.count if is_interior(block) and all(self.csa) else 0 for block in rows.blocks)
        turns = tuple(block.turns for block in rows.blocks)
        with jax.enable_x64(rows.batch.precision == "float64"):
            loss, variables, arguments = compiled_form(rows, approximation)
            self.state = self.state or _adam(self.rate, self.steps).init(variables)
            emphasis = [part.emphasis for part in arguments.residuals]
            for self.taken in range(1, steps + 1):
                fixed = loss, self.rate, self.steps, self.csa, counts, turns
                moved = jax.block_until_ready(_step(*fixed, self.taken, variables, self.state, emphasis, arguments))
                variables, self.state, emphasis = moved
                if stop():
                    break
        pairs = zip(rows.blocks, emphasis, strict=True)
        rows.reweight([replace(block, emphasis=np.array(new, float).ravel()[: block.count]) for block, new in pairs])
        return with_variables(rows, approximation, variables)


def _adam(rate: float, steps: int) -> optax.GradientTransformation:
    schedule = optax.warmup_cosine_decay_schedule(rate / 10, rate, steps // 50, steps + 1, rate * LAST_RATE)
    return optax.chain(optax.zero_nans(), optax.adam(schedule, b2=DECAY, eps=1e-12))


def _in_turn(parts: Chunks, turn: int, turns: int) -> Chunks:
    """One chunk, weighted to stand for all."""
    part = jax.tree.map(lambda leaf: leaf[turn % turns][None], parts)
    return part._replace(factors=part.factors * turns**0.5)


@functools.partial(jax.jit, static_argnums=range(6))
def _step(
    loss: Loss,
    rate: float,
    steps: int,
    csa: tuple[float, float],
    counts: tuple[int, ...],
    turns: tuple[int, ...],
    turn: int,
    variables: Variables,
    state: Any,
    emphasis: list[jax.Array],
    arguments: Arguments,
) -> tuple[Variables, Any, list[jax.Array]]:
    """The residuals that the gradient needs anyway also move the weights, so cSA costs no further pass."""
    parts = [part._replace(emphasis=weights) for part, weights in zip(arguments.residuals, emphasis, strict=True)]
    parts = [_in_turn(part, turn, sets) if sets > 1 else part for part, sets in zip(parts, turns, strict=True)]
    _, gradient, residuals = loss.value_and_gradient(variables, arguments._replace(residuals=parts))
    updates, state = _adam(rate, steps).update(gradient, state)

    def reweighted(weights: jax.Array, residuals: jax.Array, count: int) -> jax.Array:
        if not count:
            return weights
        flat = weights.ravel()
        moved = reweight(flat[:count], jnp.nan_to_num(residuals).ravel()[:count], *csa)
        return flat.at[:count].set(moved).reshape(weights.shape)

    variables = loss.projected(optax.apply_updates(variables, updates), arguments)
    return variables, state, list(map(reweighted, emphasis, residuals, counts))
