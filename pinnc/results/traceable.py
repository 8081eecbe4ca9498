"""A quantity as a JAX function of its coordinates, for use under `jit`, `vmap` and `grad`."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from pinnc import formula
from pinnc.components import stem
from pinnc.diagnostics import error
from pinnc.geometry.tiling import Tiling
from pinnc.networks import kernels
from pinnc.networks.approximation import Fitted
from pinnc.networks.features import OPERATIONS
from pinnc.networks.jets import VALUE_ONLY
from pinnc.networks.patches import Patchwork
from pinnc.results.patchworks import Search, polar, tilings_of
from pinnc.results.placement import FARTHEST
from pinnc.results.quantity import Quantity
from pinnc.spec import Read

Pointwise: TypeAlias = Callable[[jax.Array], jax.Array]

BLOCK = 4096  # points held at once on patches, each of which has its own copy of a box's weights
COARSEST = 2e-4  # of a coordinate's range: the largest step that rounding may give it


def traceable(quantity: Quantity) -> Callable[..., jax.Array]:
    """The function takes the quantity's coordinates, in order or by name, and broadcasts them."""
    if quantity.needs_normal:
        raise error(f"`{quantity.text}` needs a normal, which a JAX function lacks", "function", "use `eval` for it")
    names = list(dict.fromkeys(stem(name) for name in quantity.coordinates))
    domain, value = quantity.extent, _pointwise(quantity)
    place = _placer(quantity)
    at_points = _in_float64(lambda point: value(place(point)), BLOCK if tilings_of(quantity.trained) else None)

    def function(*ordered: Any, **named: Any) -> jax.Array:
        if len(ordered) > len(names):
            hint = f"it takes ({', '.join(names)})"
            raise error(f"too many arguments for `{quantity.text}`", "function", hint)
        given = dict(zip(names, ordered, strict=False)) | named
        columns = quantity.by_axis({name: _array(value) for name, value in given.items()})
        for axis in quantity.axes:
            _require_precision(quantity, axis, columns[axis].dtype, isinstance(columns[axis], jax.core.Tracer))
        every = [columns.get(axis, domain.lower[axis]) for axis in range(domain.axes)]
        shape = np.broadcast_shapes(*map(np.shape, every))
        traced = [jnp.asarray(one if isinstance(one, jax.core.Tracer) else 0, float) for one in every]
        known = [np.asarray(0 if isinstance(one, jax.core.Tracer) else one, float) for one in every]
        points = jnp.stack([jnp.broadcast_to(one, shape).ravel() for one in traced], -1)
        known_shape = np.broadcast_shapes(*map(np.shape, known))  # so that `jit` holds no more constants than given
        bits = np.stack(np.broadcast_arrays(*known), -1).view(np.uint32).reshape(*known_shape, domain.axes, 2)
        rows = jnp.broadcast_to(bits, (*shape, domain.axes, 2)).reshape(-1, domain.axes, 2)
        return at_points(points, rows).reshape((*shape, *quantity.components.shape))

    return function


def _placer(quantity: Quantity) -> Pointwise:
    """`Placement.fixed`, for one traced point. An axis that the quantity lacks is put inside the domain."""
    if not (placement := quantity.placement):
        return lambda point: point
    stretches = _pointwise(replace(quantity, text="stretches", components=placement.stretches, placement=None))
    domain, axes = quantity.problem.domain, np.array(placement.axes)
    every, lower = np.arange(domain.axes), domain.lower

    def fixed(point: jax.Array) -> jax.Array:
        offsets, scales = stretches(jnp.where(np.isin(every, list(placement.grounded)), lower, point)).T
        point = point.at[axes].set((point[axes] - offsets) / scales)
        for axis, line in placement.lines.items():
            point = point.at[axis].set(line.unbent(point[axis].clip(-FARTHEST, FARTHEST), jnp.sqrt))
        return jnp.where(np.isin(every, quantity.axes), point, lower)

    return fixed


def _pointwise(quantity: Quantity) -> Pointwise:
    """At one point of the fixed domain."""
    domain, approximation = quantity.problem.domain, quantity.approximation
    tilings = tilings_of(approximation)
    searches = {tiling: Search.of(tiling) for tiling in dict.fromkeys(tilings.values())}

    def located(
        site: Callable[..., Any] | None, tiling: Tiling | None, point: jax.Array, fixed: tuple[Any, ...]
    ) -> tuple[jax.Array, Any]:
        places, search = point if site is None else site(point, *fixed), tiling and searches[tiling]
        owner = jnp.vectorize(lambda place: _owner(search, place) if search else 0, signature="(n)->()")
        return places, owner(jax.lax.stop_gradient(places))

    def read(wanted: Read, places: jax.Array, boxes: jax.Array) -> Any:
        def at_place(place: jax.Array, box: jax.Array) -> Any:
            value: Pointwise = functools.partial(
                _value, approximation.functions[wanted.function], approximation.numbers, box
            )
            return sum(factor * functools.reduce(_along, axes, value)(place) for axes, factor in wanted.derivative)

        return jnp.vectorize(at_place, signature="(n),()->()")(places, boxes)

    def at_one_point(point: jax.Array) -> jax.Array:
        fixed = jnp.zeros(domain.space), jnp.asarray(approximation.vector)
        terms = quantity.system.reports.values()
        # One search serves all reads at a place that share a tiling.
        where = functools.cache(lambda site, tiling: located(site, tiling, point, fixed))
        reads = (tuple(read(one, *where(one.site, tilings.get(one.function))) for one in f.reads) for f in terms)
        values = [f.compute(point, *fixed, own) for f, own in zip(terms, reads, strict=True)]
        return jnp.array(values, float).reshape(quantity.components.shape)

    return at_one_point


def _array(value: Any) -> Any:
    """What is not traced stays in NumPy, where JAX cannot round it."""
    traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))
    return jnp.asarray(value) if traced else np.asarray(value)


def _require_precision(quantity: Quantity, axis: int, kind: np.dtype, traced: bool) -> None:
    """Refuses a coordinate that is in float32 already, if its range is so far from 0 that it would move in steps."""
    if not jnp.issubdtype(kind, jnp.floating):
        kind = jax.dtypes.canonicalize_dtype(float) if traced else np.dtype(float)
    lower, upper = quantity.extent.lower[axis], quantity.extent.upper[axis]
    step = np.finfo(np.float32).eps * 2.0 ** np.floor(np.log2(max(abs(lower), abs(upper))))
    if kind.itemsize < 8 and step > COARSEST * (upper - lower):
        name = quantity.problem.coordinates[axis].name
        message = f"`{name}` is in float32, which has steps of {step:.2g} in [{lower:.12g}, {upper:.12g}]"
        hint = 'give it as a NumPy array of float64; for `jit`, `vmap` or `grad`, set JAX\'s option "jax_enable_x64"'
        raise error(message, "function", hint)


def _value(fitted: Fitted, numbers: Mapping[str, float], box: jax.Array | None, point: jax.Array) -> jax.Array:
    closed_forms = fitted.network.inputs
    inputs = jnp.array([formula.evaluate(one, list(point), numbers, OPERATIONS) for one in closed_forms], float)

    def network(weights: jax.Array | np.ndarray) -> jax.Array:
        return kernels.forward(fitted.layout, VALUE_ONLY, jnp.asarray(weights), inputs[None, :, None])[0, 0]

    corrections = (jax.jvp(network, (one.anchor,), (one.direction,))[1] for one in fitted.tangents)
    trained = _local(fitted.patches, box, point) if fitted.patches else network(fitted.weights)
    return fitted.offset + fitted.scale * sum(corrections, trained)


def _local(patches: Patchwork, box: jax.Array | None, point: jax.Array) -> jax.Array:
    """The network of one box."""
    tables = patches.tiling.middle, patches.tiling.half, *polar(patches)
    middle, half, size, shift = (jnp.asarray(table)[box] for table in tables)
    phases = sum(z * row for z, row in zip((point - middle) / half, patches.frequencies, strict=True))
    return jnp.sum(size * jnp.cos(phases - shift))


def _owner(search: Search, point: jax.Array) -> jax.Array:
    """`Tiling.owners`, for one traced point."""
    lower, upper, size, axes, levels, children, boxes = map(jnp.asarray, search[:-1])

    def nearest(at: jax.Array, among: jax.Array) -> jax.Array:
        outside = (jnp.maximum(lower[among, i] - x, x - upper[among, i]) for i, x in enumerate(at))
        return among[_least(sum(jnp.maximum(miss, 0) / size[i] for i, miss in enumerate(outside)))]

    def down(_: Any, node: jax.Array) -> jax.Array:
        return children[node, (point[axes[node]] >= levels[node]).astype(np.int32)]

    box = nearest(point, boxes[jax.lax.fori_loop(0, search.depth, down, np.int32(0))])
    lost = ((point < lower[box]) | (point > upper[box])).any()

    def among_all(state: tuple[Any, jax.Array]) -> tuple[Any, jax.Array]:
        at = jnp.where(state[0], point, 0)  # what does not depend on the state is moved out of the loop
        return np.False_, nearest(at, jnp.arange(len(lower), dtype=box.dtype))

    # Under `vmap` a `cond` would try every box for every point. A loop is skipped unless some point is lost.
    return jax.lax.while_loop(lambda state: state[0], among_all, (lost, box))[1]


def _least(values: Any) -> jax.Array:
    """The index of the first least value. `argmin` is traced again when it is compiled, perhaps with float64 off."""

    def lesser(a: Any, b: Any) -> Any:
        first = (a[0] < b[0]) | ((a[0] == b[0]) & (a[1] < b[1]))
        return jnp.where(first, a[0], b[0]), jnp.where(first, a[1], b[1])

    pairs = values, jnp.arange(len(values), dtype=np.int32)
    return jax.lax.reduce(pairs, (np.float64(np.inf), np.int32(0)), lesser, (0,))[1]


def _along(function: Pointwise, axis: int) -> Pointwise:
    return lambda point: jax.jvp(function, (point,), (jnp.zeros_like(point).at[axis].set(1),))[1]


def _in_float64(function: Pointwise, block: int | None) -> Callable[[jax.Array, jax.Array], jax.Array]:
    """The function at rows of points. It and its derivatives are computed in float64, whatever the caller's precision.

    A point is the sum of a traced part and a known part. The second comes as the bits of its float64, which JAX would
    otherwise round. A tangent correction is a sum of large terms that nearly cancel, so float32 would lose it too. The
    two rules keep the caller's `vmap` and `grad`, which may run with float64 off, from tracing the inside again.
    """

    @jax.custom_batching.custom_vmap
    @jax.jit
    def at_rows(points: jax.Array, bits: jax.Array) -> jax.Array:
        with jax.enable_x64():
            whole = points.astype(float) + jax.lax.bitcast_convert_type(bits, np.float64)
            if block and len(whole) > block:
                return jax.lax.map(function, whole, batch_size=block).astype(points.dtype)
            return jax.vmap(function)(whole).astype(points.dtype)

    @at_rows.def_vmap
    def as_more_rows(size: int, batched: list[bool], points: jax.Array, bits: jax.Array) -> tuple[jax.Array, bool]:
        bits = jnp.broadcast_to(bits, (*points.shape, 2))
        values = at_rows(points.reshape(-1, points.shape[-1]), bits.reshape(-1, *bits.shape[2:]))
        return values.reshape(*points.shape[:2], *values.shape[1:]), True

    precise = jax.custom_jvp(lambda points, bits: at_rows(points, bits))
    slopes = functools.cache(lambda: _in_float64(jax.jacfwd(function), block))

    @precise.defjvp
    def by_slopes(given: tuple[jax.Array, jax.Array], moves: tuple[jax.Array, Any]) -> tuple[jax.Array, jax.Array]:
        return precise(*given), jnp.einsum("p...a,pa->p...", slopes()(*given), moves[0], precision="highest")

    return precise
