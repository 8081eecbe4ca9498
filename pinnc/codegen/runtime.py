"""The fixed parts of a generated module. They are text, so that generating a module never imports JAX."""

OPENING = '''\
"""A problem for JAX, written by pinnc.

A term is a function of one point. `point` follows COORDINATES, `normal` follows the space axes, `numbers` follows
NUMBERS, and `reads` holds the values and derivatives that the term's decorator lists. `residuals` and `loss`, at the
end, apply the terms to any functions.
"""

import jax
import jax.numpy as jnp
import numpy as np'''

TERM = '''\
def term(label, *reads):
    """Declares what a term reads: a function, a sum of (axes, weight) derivatives, and perhaps another place."""

    def declare(compute):
        compute.label, compute.reads = label, reads
        return compute

    return declare'''

# A module holds only those that it calls. Each calls only those after it.
FUNCTIONS = {
    "root": '''\
def root(z):
    """The square root. Its slope at 0 is taken as 0, since an infinite one would turn a gradient into NaN."""
    return jnp.sqrt(only(z != 0, z))''',
    "power": '''\
def power(base, exponent):
    """A power whose slopes stay finite at a base of 0, and at a negative base with a whole exponent."""
    return jnp.power(only(base != 0, base), only(base > 0, exponent))''',
    "only": '''\
def only(condition, z):
    """`z`, through which gradients pass only where the condition holds: a branch not taken cannot make them NaN."""
    return jnp.where(condition, z, jax.lax.stop_gradient(z))''',
    "sech": '''\
def sech(z):
    """1/cosh(z), without overflow."""
    decay = jnp.exp(jnp.where(z < 0, z, -z))
    return 2 * decay / (1 + decay**2)''',
    "place": '''\
def place(*coordinates):
    """One point, or a row for each node of an inner quadrature."""
    points = jnp.stack(jnp.broadcast_arrays(*coordinates), axis=-1)
    return points if points.ndim == 1 else points.reshape(-1, len(coordinates))''',
    "gauss": '''\
def gauss(count, outer, lower, *edges):
    """Nodes and weights from `lower` to the last edge, `count` between kinks, on a new axis before the `outer` ones."""
    upper = edges[-1]
    edges = jnp.stack([jnp.broadcast_to(edge, outer) for edge in (lower, *edges)])
    if len(edges) > 2:
        edges = jnp.sort(jnp.clip(edges, jnp.minimum(lower, upper), jnp.maximum(lower, upper)), axis=0)
        edges = jnp.where(lower <= upper, edges, edges[::-1])
    nodes, weights = (part.reshape(1, count, *[1] * len(outer)) for part in np.polynomial.legendre.leggauss(count))
    start, half = edges[:-1, None], jnp.diff(edges, axis=0)[:, None] / 2
    return (start + half * (nodes + 1)).reshape(-1, *outer), (half * weights).reshape(-1, *outer)''',
    "spread": '''\
def spread(row, outer):
    """A row of a fixed rule, on a new axis before the `outer` ones."""
    return jnp.broadcast_to(row.reshape(-1, *[1] * len(outer)), (len(row), *outer))''',
    "integrate": """\
def integrate(weights, values):
    return jnp.sum(weights * values, axis=0)""",
    "interpolate": '''\
def interpolate(table, slopes, *where):
    """A table, linear between its knots, and differentiated along the axes in `slopes`."""
    corners = [((), 1.0)]
    for axis, z in enumerate(where):
        knots = jnp.asarray(table["knots"][axis])
        cell = jnp.clip(jnp.searchsorted(knots, z, side="right") - 1, 0, len(knots) - 2)
        width = knots[cell + 1] - knots[cell]
        share = (z - knots[cell]) / width
        shares = (-1 / width, 1 / width) if axis in slopes else (1 - share, share)
        corners = [((*index, cell + side), weight * shares[side]) for index, weight in corners for side in (0, 1)]
    return sum(weight * jnp.asarray(table["values"])[index] for index, weight in corners)''',
}

CLOSING = '''\
def differentiate(function, axes, point):
    """A partial derivative, by nested forward differentiation."""
    if not axes:
        return function(point)
    direction = jnp.zeros_like(point).at[axes[0]].set(1)
    return jax.jvp(lambda moved: differentiate(function, axes[1:], moved), (point,), (direction,))[1]


def evaluate(compute, functions, points, normals, numbers):
    """A term at many points. `functions` maps each of FUNCTIONS to a scalar function of one point."""

    def at(point, normal):
        def read(name, derivative, site=None):
            def value(where):
                return sum(weight * differentiate(functions[name], axes, where) for axes, weight in derivative)

            return jnp.vectorize(value, signature="(n)->()")(point if site is None else site(point, normal, numbers))

        return compute(point, normal, numbers, tuple(read(*parts) for parts in compute.reads))

    return jax.vmap(at)(points, normals)


def with_totals(functions, samples, numbers):
    """`numbers`, with the value of each integral that has samples."""
    for name, compute in INTEGRALS.items():
        if name in samples:
            points, normals, weights = samples[name]
            total = weights @ evaluate(compute, functions, points, normals, numbers)
            numbers = numbers.at[list(NUMBERS).index(name)].set(total)
    return numbers


def jitted(compute):
    """Compiles for any callables. To differentiate by a function's weights, pass it as a `jax.tree_util.Partial`."""
    compiled, Partial = jax.jit(compute), jax.tree_util.Partial

    def run(functions, samples, numbers=tuple(NUMBERS.values())):
        trees = {name: one if isinstance(one, Partial) else Partial(one) for name, one in functions.items()}
        return compiled(trees, samples, jnp.asarray(numbers, dtype=float))

    run.__doc__ = compute.__doc__
    return run


@jitted
def residuals(functions, samples, numbers):
    """Every residual at its points, by label.

    `samples` maps the label of each residual, and of each integral that they use, to (points, normals, weights).
    """
    numbers = with_totals(functions, samples, numbers)
    return {label: evaluate(compute, functions, *samples[label][:2], numbers) for label, compute in RESIDUALS.items()}


@jitted
def loss(functions, samples, numbers):
    """The mean square of each residual, plus the integral of each objective, plus the misfit of each observation.

    `samples` is as for `residuals`, with the objectives too. An observation's entry is (points, values, noise).
    """
    total = sum(jnp.mean(values**2) for values in residuals(functions, samples, numbers).values())
    numbers = with_totals(functions, samples, numbers)
    for label, compute in OBJECTIVES.items():
        points, normals, weights = samples[label]
        total += weights @ evaluate(compute, functions, points, normals, numbers) ** (2 if label in SQUARED else 1)
    for label, compute in OBSERVATIONS.items():
        points, values, noise = samples[label]
        total += jnp.sum(((evaluate(compute, functions, points, None, numbers) - values) / noise) ** 2) / 2
    return total'''
