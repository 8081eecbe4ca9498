"""NumPy and SciPy inside JAX. The text of each function here is copied into the generated modules that need it."""

# mypy: allow-untyped-defs

import jax
import jax.numpy as jnp
import numpy as np


def from_scipy(name, slope):
    """A special function of a constant order and an argument, whose derivative is `slope(order, z)`."""
    import scipy.special

    def compute(rows):
        return getattr(scipy.special, name)(rows[..., 0], rows[..., 1])

    @jax.custom_jvp
    def function(order, z):
        rows = jnp.stack(jnp.broadcast_arrays(order, z), axis=-1)
        return on_host(compute, rows.dtype, rows)

    function.defjvps(None, lambda change, _, order, z: change * slope(order, z))
    return lambda order, z: function(jnp.asarray(order, float), jnp.asarray(z, float))


def on_host(compute, kind, rows):
    """A NumPy function that gives one value of a `kind` for each row."""
    from jax.experimental.buffer_callback import buffer_callback

    def in_place(rows):  # on a CPU, `pure_callback` would wait for a copy by the very thread that it blocks
        def fill(_, answer, given):
            np.asarray(answer)[...] = compute(np.asarray(given))

        return buffer_callback(fill, jax.ShapeDtypeStruct(rows.shape[:-1], kind), vmap_method="broadcast_all")(rows)

    def copied(rows):  # as bytes, since a callback's thread may not have 64-bit numbers switched on
        def reply(raw):
            return np.asarray(compute(np.ascontiguousarray(raw).view(rows.dtype)), kind)[..., None].view(np.uint8)

        answer = jax.ShapeDtypeStruct((*rows.shape[:-1], np.dtype(kind).itemsize), np.uint8)
        return jax.pure_callback(reply, answer, rows.view(np.uint8), vmap_method="broadcast_all").view(kind)[..., 0]

    return jax.lax.platform_dependent(rows, cpu=in_place, default=copied)
