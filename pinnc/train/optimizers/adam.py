"""Adam, with a cSA step at every step."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import optax

from pinnc.collocation.csa import reweight
from pinnc.collocation.points import is_interior
from pinnc.collocation.rows import Rows
from pinnc.networks.approximation import Approximation
from pinnc.networks.team import agreed
from pinnc.train.optimizers import Optimizer
from pinnc.train.optimizers.loss import Arguments, Loss, Variables, compiled_form, with_variables

LAST_RATE = 0.01  # after a short warm-up the rate falls along a cosine, to this share
DECAY = 0.99  # of the mean square of the gradient; a short memory suits a loss that falls by decades

# For each block that has cSA weights: those, over the latest residual that a step has seen at each point
Attention: TypeAlias = dict[int, jax.Array]


@dataclass
class Adam(Optimizer):
    rate: float
    steps: int
    csa: tuple[float, float]
    batch: int | None = None  # the most points of a term in one step
    round_steps: int = 250
    reweights: bool = True
    taken: int = 0
    state: Any = None

    def run(self, rows: Rows, approximation: Approximation, steps: int, stop: Callable[[], bool]) -> Approximation:
        scaled = rows.by_block(rows.residual(approximation).scaled)
        with jax.enable_x64(rows.batch.precision == "float64"):
            loss, variables, arguments = compiled_form(rows, approximation, self.batch)
            self.state = self.state or _adam(self.rate, self.steps).init(variables)
            attention = {
                index: jnp.asarray([block.emphasis, np.nan_to_num(own / np.sqrt(block.emphasis))], rows.batch.precision)
                for index, (block, own) in enumerate(zip(rows.blocks, scaled, strict=True))
                if is_interior(block) and all(self.csa)
            }
            for self.taken in range(1, steps + 1):
                moved = _step(loss, self.rate, self.steps, self.csa, variables, self.state, attention, arguments)
                variables, self.state, attention = jax.block_until_ready(moved)
                if stop():
                    break
        blocks = list(rows.blocks)
        for index, both in attention.items():
            blocks[index] = replace(blocks[index], emphasis=agreed(np.array(both, float)[0]))
        rows.reweight(blocks)
        return with_variables(rows, approximation, jax.tree.map(agreed, jax.device_get(variables)))


def _adam(rate: float, steps: int) -> optax.GradientTransformation:
    schedule = optax.warmup_cosine_decay_schedule(rate / 10, rate, steps // 50, steps + 1, rate * LAST_RATE)
    return optax.chain(optax.zero_nans(), optax.adam(schedule, b2=DECAY, eps=1e-12))


@functools.partial(jax.jit, static_argnums=range(4))
def _step(
    loss: Loss,
    rate: float,
    steps: int,
    csa: tuple[float, float],
    variables: Variables,
    state: Any,
    attention: Attention,
    arguments: Arguments,
) -> tuple[Variables, Any, Attention]:
    """The residuals that the gradient needs anyway also move the weights, so cSA costs no further pass."""
    turn = optax.tree.get(state, "ScaleByAdamState").count
    parts = [part.in_turn(turn) for part in arguments.residuals]
    for index, (weights, _) in attention.items():
        parts[index] = parts[index]._replace(emphasis=weights.take(parts[index].rows, mode="clip"))
    _, gradient, residuals = loss.value_and_gradient(variables, arguments._replace(residuals=parts))
    updates, state = _adam(rate, steps).update(gradient, state)

    def attended(index: int, weights: jax.Array, latest: jax.Array) -> jax.Array:
        found = jnp.nan_to_num(residuals[index]) / len(arguments.residuals[index].rows) ** 0.5
        latest = latest.at[parts[index].rows[0]].set(found, mode="drop")
        return jnp.stack([reweight(weights, latest, *csa), latest])

    variables = loss.projected(optax.apply_updates(variables, updates), arguments)
    return variables, state, {index: attended(index, *both) for index, both in attention.items()}
