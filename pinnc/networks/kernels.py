"""The compiled passes through a network, on one chunk of points.

`inputs` are the jets of the features, the pieces and any envelope, with shape (components, inputs, points).
"""

import functools
import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pinnc.networks.architectures import ACTIVATIONS, ARCHITECTURES, Layout
from pinnc.networks.interpreter import interpreted
from pinnc.networks.jets import Basis, Jet

# With these, small programs compile over twice as fast, and they run as fast. JAX 0.10 still has the older emitter.
QUICK_COMPILING = {
    "xla_backend_optimization_level": 2,
    "xla_llvm_disable_expensive_passes": True,
    **({"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}),
    "xla_cpu_parallel_codegen_split_count": 1,
}
compiled = functools.partial(jax.jit, compiler_options=QUICK_COMPILING)

# The elements that a call may go through in NumPy, which is then at most a tenth of a millisecond slower than XLA.
SMALL_TERM = 250_000
SMALL_PASS = 1_000_000  # values alone are seldom asked of a network, and its passes are the slowest to compile

_OPERATIONS = {
    "tanh": jnp.tanh,
    "sin": jnp.sin,
    "cos": jnp.cos,
    "exp": jnp.exp,
    "erf": jax.lax.erf,
    "softplus": jax.nn.softplus,
}


def prompt(function: Callable[..., Any], static: int, most: float = SMALL_TERM) -> Callable[..., Any]:
    """For NumPy arrays after `static` other arguments. Only a program with more than `most` work is `compiled`."""
    jitted = compiled(function, static_argnums=range(static))

    @functools.lru_cache(maxsize=4096)
    def chosen(fixed: tuple[Any, ...], *kinds: tuple[tuple[int, ...], np.dtype]) -> Callable[..., Any]:
        with jax.enable_x64():
            traced = jitted.trace(*fixed, *(jax.ShapeDtypeStruct(*kind) for kind in kinds))
        if not (run := interpreted(traced.jaxpr, most)):
            return functools.partial(jitted, *fixed)
        return lambda *arrays: traced.out_tree.unflatten(run(*arrays))

    def call(*arguments: Any) -> Any:
        arrays = arguments[static:]
        return chosen(arguments[:static], *((one.shape, one.dtype) for one in arrays))(*arrays)

    return call


def forward(
    layout: Layout,
    basis: Basis,
    weights: jax.Array,
    inputs: jax.Array,
    tap: Callable[[jax.Array, jax.Array], jax.Array] = lambda given, mapped: mapped,
) -> jax.Array:
    """The output's jet, (components, points). `tap` sees each affine map's input and result, (units, points) each."""
    layers = iter(layout.layers(weights))

    def affine(parts: tuple[jax.Array, ...]) -> Jet:
        matrix, biases = next(layers)
        given = jnp.concatenate(parts, axis=1)  # one product for all components
        value, *derivatives = jnp.split(tap(given, jnp.dot(matrix, given, precision="highest")), len(parts), axis=1)
        return Jet(basis, (value + biases[:, None], *derivatives), _OPERATIONS)

    features = Jet(basis, tuple(inputs[:, : layout.features]), _OPERATIONS)
    activation = ACTIVATIONS[layout.activation]
    hidden = ARCHITECTURES[layout.architecture].hidden(lambda h: activation(affine(h.parts)), features, layout.depth)
    pieces = inputs[:, layout.features : layout.features + layout.pieces]
    last = hidden.like(map(jnp.concatenate, zip(pieces, hidden.parts, strict=True)))
    output = affine(last.parts)
    return jnp.concatenate((output * output.like(inputs[:, -1:]) if layout.enveloped else output).parts)


def tangent(layout: Layout, basis: Basis, weights: jax.Array, direction: jax.Array, inputs: jax.Array) -> jax.Array:
    """The rate at which the output's jet changes as the weights move along a direction."""
    return jax.jvp(lambda moved: forward(layout, basis, moved, inputs), (weights,), (direction,))[1]


def rows(layout: Layout, basis: Basis, weights: jax.Array, inputs: jax.Array, cotangents: jax.Array) -> list[jax.Array]:
    """For each point, the gradient of `cotangents · jet` in the weights: consecutive blocks of (weights, points).

    One backward pass serves all points, because each point's gradient for a matrix is the sum, over components, of
    the outer product of the cotangent of that layer's result with its input.
    """
    components = len(basis.components)

    def tapped(taps: list[jax.Array]) -> tuple[jax.Array, list[jax.Array]]:
        seen: list[jax.Array] = []

        def tap(given: jax.Array, mapped: jax.Array) -> jax.Array:
            seen.append(given)
            return mapped + taps[len(seen) - 1]

        return forward(layout, basis, weights, inputs, tap), seen

    zeros = [jnp.zeros((units, cotangents.size), inputs.dtype) for units, _ in layout.matrices]
    _, pull_back, given = jax.vjp(tapped, zeros, has_aux=True)

    def blocks(pulled: jax.Array, given: jax.Array) -> tuple[jax.Array, jax.Array]:
        left, right = jnp.split(pulled, components, axis=1), jnp.split(given, components, axis=1)
        outer = functools.reduce(jnp.add, (a[:, None] * b[None] for a, b in zip(left, right, strict=True)))
        return outer.reshape(-1, inputs.shape[-1]), left[0]

    return list(itertools.chain.from_iterable(map(blocks, pull_back(cotangents)[0], given)))


_PASSES: dict[str, Callable[..., Any]] = {"output": forward, "tangent": tangent, "rows": rows}
_OF_VALUES = {name: prompt(one, 2, SMALL_PASS) for name, one in _PASSES.items()}
_OF_JETS = {name: compiled(one, static_argnums=(0, 1)) for name, one in _PASSES.items()}


def kernel(name: str, layout: Layout, basis: Basis) -> Callable[..., Any]:
    """One of the passes `output`, `tangent` and `rows`, as a function of its arrays."""
    return functools.partial((_OF_JETS if basis.order else _OF_VALUES)[name], layout, basis)


@functools.lru_cache(maxsize=256)
def compile_ahead(layout: Layout, basis: Basis, inputs: tuple[int, ...], precision: str) -> None:
    """Has other threads compile `tangent` and `rows`, for inputs of this shape. A call of either waits for them."""
    weights, jets = np.zeros(layout.size, precision), np.zeros(inputs, precision)

    def call(name: str, *arrays: np.ndarray) -> None:
        with jax.enable_x64():
            kernel(name, layout, basis)(*arrays)

    pool = ThreadPoolExecutor(2)
    pool.submit(call, "tangent", weights, weights, jets)
    pool.submit(call, "rows", weights, jets, jets[:, 0])
    pool.shutdown(wait=False)
