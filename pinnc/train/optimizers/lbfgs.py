"""L-BFGS, which starts from each layer's curvature and not from the identity, as a PINN's spans many decades.

Its memory starts afresh in each round, since the cSA weights and perhaps the points have changed.
"""

import functools
import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from pinnc.collocation.rows import Rows
from pinnc.networks.approximation import Approximation
from pinnc.networks.team import agreed
from pinnc.train.optimizers import Optimizer
from pinnc.train.optimizers.kronecker import Curvature, divided
from pinnc.train.optimizers.loss import Arguments, Loss, Variables, compiled_form, with_variables

MEMORY = 100  # pairs of a step and the change in the gradient
STRETCH = 50  # steps under one estimate of the curvature
PROBES, PROBED = 64, 256  # gradients in such an estimate, and the points of a term in each
TRIALS = 20  # of a line search
DECREASE, FLATTER = 1e-4, 0.9  # Wolfe's constants


class Iterate(NamedTuple):
    at: np.ndarray  # all variables, as one vector
    loss: float
    gradient: np.ndarray


@dataclass
class Lbfgs(Optimizer):
    round_steps: int = 250
    reweights: bool = False
    taken: int = 0

    def run(self, rows: Rows, approximation: Approximation, steps: int, stop: Callable[[], bool]) -> Approximation:
        precision, rng = rows.batch.precision, rows.task.rng
        with jax.enable_x64(precision == "float64"):
            loss, variables, arguments = compiled_form(rows, approximation)
            batches, places = compiled_form(rows, approximation, PROBED)[2], _places(variables)

            def named(at: np.ndarray) -> Variables:
                return {name: jnp.asarray(np.asarray(at[own], precision)) for name, own in places.items()}

            def evaluated(at: np.ndarray) -> Iterate:
                at = at.astype(precision).astype(float)  # so that a step in the memory is the one that was taken
                value, gradient = _value_and_gradient(loss, named(at), arguments)
                return Iterate(at, float(agreed(np.asarray(value))), _flat(gradient))

            def curvatures(at: np.ndarray) -> list[Curvature]:
                where, first = named(at), int(rng.integers(2**30))
                probes = [_flat(_probe(loss, where, batches, first + turn)) for turn in range(PROBES)]
                gradients = np.nan_to_num(probes, posinf=0.0, neginf=0.0)
                return [Curvature.of(matrix, gradients) for matrix in _matrices(places, approximation)]

            last, self.taken = evaluated(_flat(variables)), 0
            for found in islice(descent(evaluated, curvatures, last), steps):
                last, self.taken = found, self.taken + 1
                if stop():
                    break
            return with_variables(rows, approximation, named(last.at))


def descent(
    evaluated: Callable[[np.ndarray], Iterate], curvatures: Callable[[np.ndarray], Sequence[Curvature]], now: Iterate
) -> Iterator[Iterate]:
    """Ever better iterates, until a line search fails with a fresh start.

    The curvature is damped by what the loss fell in the last stretch, so it is trusted more as the minimum nears.
    """
    memory: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=MEMORY)
    fall = now.loss
    while 0 < fall < math.inf:
        first, fresh = now, not memory
        scaled = functools.partial(divided, curvatures=curvatures(now.at), damping=fall)
        for _ in range(STRETCH):
            if (found := _searched(evaluated, now, -_direction(now.gradient, memory, scaled))) is None:
                memory.clear()
                break
            step, change = found.at - now.at, found.gradient - now.gradient
            if step @ change > 0:
                memory.append((step, change))
            yield (now := found)
        fall = first.loss - now.loss or (0.0 if fresh else fall)


def _direction(
    gradient: np.ndarray, memory: Sequence[tuple[np.ndarray, np.ndarray]], scaled: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """The two-loop recursion."""
    if not memory:
        return scaled(gradient) / 2  # the loss has twice the curvature `J'J`
    direction, shares = gradient.copy(), []
    for step, change in reversed(memory):
        shares.append(step @ direction / (step @ change))
        direction -= shares[-1] * change
    step, change = memory[-1]
    direction = scaled(direction) * (step @ change / (change @ scaled(change)))
    for (step, change), share in zip(memory, reversed(shares), strict=True):
        direction += (share - change @ direction / (step @ change)) * step
    return direction


def _searched(evaluated: Callable[[np.ndarray], Iterate], now: Iterate, direction: np.ndarray) -> Iterate | None:
    """A point that meets Wolfe's conditions, or at least the first. A loss that is not a number counts as too high."""
    slope, length, low, high, best = now.gradient @ direction, 1.0, 0.0, math.inf, None
    for _ in range(TRIALS if slope < 0 else 0):
        trial = evaluated(now.at + length * direction)
        if not (trial.loss < now.loss + DECREASE * length * slope and np.isfinite(trial.gradient).all()):
            high = length
        elif trial.gradient @ direction < FLATTER * slope:
            low, best = length, trial
        else:
            return trial
        length = 4 * low if math.isinf(high) else low + (high - low) / 4
    return best


def _flat(variables: Variables) -> np.ndarray:
    return agreed(np.concatenate([np.asarray(variables[name], float).ravel() for name in sorted(variables)]))


def _places(variables: Variables) -> dict[str, np.ndarray]:
    """Of each variable in the one vector."""
    places, start = {}, 0
    for name, value in sorted(variables.items()):
        places[name], start = start + np.arange(value.size).reshape(value.shape), start + value.size
    return places


def _matrices(places: dict[str, np.ndarray], approximation: Approximation) -> Iterator[np.ndarray]:
    """The places of each layer's weights beside its biases, and of each unknown."""
    for name, own in places.items():
        fitted = approximation.functions.get(name)
        yield from map(np.column_stack, fitted.layout.layers(own)) if fitted else [np.reshape(own, (1, 1))]


@functools.partial(jax.jit, static_argnums=0)
def _value_and_gradient(loss: Loss, variables: Variables, arguments: Arguments) -> tuple[jax.Array, Variables]:
    return loss.value_and_gradient(variables, arguments)[:2]


@functools.partial(jax.jit, static_argnums=0)
def _probe(loss: Loss, variables: Variables, arguments: Arguments, turn: int) -> Variables:
    """The gradient of the sum of one batch's residuals, each with a random sign."""
    keys = jax.random.split(jax.random.key(turn), len(arguments.residuals))
    parts = [part.in_turn(turn) for part in arguments.residuals]
    parts = [
        part._replace(emphasis=jnp.sqrt(part.emphasis) * jax.random.rademacher(key, part.emphasis.shape, "int8"))
        for part, key in zip(parts, keys, strict=True)
    ]
    return replace(loss, power=1).value_and_gradient(variables, arguments._replace(residuals=parts))[1]
