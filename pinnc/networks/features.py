"""The jets of a network's features inside a compiled function, for places that it is differentiated in."""

import functools
import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pinnc.formula import NUMPY, Operations, evaluate, folded
from pinnc.functions import FUNCTIONS
from pinnc.functions.hosted import from_scipy
from pinnc.networks.jets import Basis, jets_of, raised
from pinnc.spec import Network


def _from_scipy(name: str, order: Any, z: Any) -> jax.Array:
    entry = FUNCTIONS[name]
    return from_scipy(entry.scipy, lambda *at: evaluate(entry.slopes[1], at, {}, OPERATIONS))(order, z)


OPERATIONS: Operations = {
    **{name: getattr(jnp, plain.__name__) if isinstance(plain, np.ufunc) else plain for name, plain in NUMPY.items()},
    "and": folded(operator.and_),
    "or": folded(operator.or_),
    "min": folded(jnp.minimum),
    "max": folded(jnp.maximum),
    "pow": lambda base, power: base ** (int(power) if isinstance(power, float) and power.is_integer() else power),
    "if": jnp.where,
    **{name: operator.attrgetter(entry.jax[4:])(jax) for name, entry in FUNCTIONS.items() if entry.jax[:4] == "jax."},
    **{name: functools.partial(_from_scipy, name) for name, entry in FUNCTIONS.items() if entry.is_hosted},
}


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1, 2))
def traced_jets(network: Network, parameters: tuple[tuple[str, float], ...], basis: Basis, columns: Any) -> jax.Array:
    """As `input_jets`, for coordinates of shape (axes, ...): (components, features + pieces, ...)."""
    found = jets_of(network.inputs, columns, dict(parameters), basis, OPERATIONS)
    jets = jnp.array(
        [[jnp.broadcast_to(part, columns.shape[1:]) for part in jet.parts] for jet in found], columns.dtype
    )
    return jnp.where(jnp.isfinite(jets), jets, 0.0).swapaxes(0, 1)


@traced_jets.defjvp
def _by_higher_jets(network: Network, parameters: Any, basis: Basis, columns: Any, moves: Any) -> tuple[Any, Any]:
    """The slope of a jet is a higher one. Unlike JAX's own rule, this takes no NaN from a branch that is not taken."""
    slopes = [[raised(derivative, axis) for derivative in basis.components] for axis in range(len(*columns))]
    higher = Basis.spanning([*basis.components, *(derivative for along in slopes for derivative in along)])
    jets = traced_jets(network, parameters, higher, *columns)

    def taken(derivatives: Any) -> jax.Array:
        return jnp.tensordot(jnp.array(list(map(higher.select, derivatives)), jets.dtype), jets, 1, precision="highest")

    return taken(basis.components), sum(taken(along) * move for along, move in zip(slopes, *moves, strict=True))
