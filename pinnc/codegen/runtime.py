"""The fixed parts of a generated module. They are text, so that generating a module never imports JAX."""

from importlib import resources

from pinnc import functions
from pinnc.model.scattered import MOST_STEPS, SLACK


def in_jax(name: str) -> str:
    """What a module calls for a function of the table."""
    entry = functions.FUNCTIONS[name]
    return name if entry.is_hosted else entry.jax or f"jnp.{name}"


def _hosted() -> dict[str, str]:
    """The functions that SciPy computes, and those of `hosted.py`."""
    text = resources.files(functions).joinpath("hosted.py").read_text(encoding="utf-8")
    made = {
        name: f'{name} = from_scipy("{entry.scipy}", lambda n, z: {functions.python(entry.slopes[1], "nz", in_jax)})'
        for name, entry in functions.FUNCTIONS.items()
        if entry.is_hosted
    }
    return made | {part.partition("(")[0]: f"def {part.strip()}" for part in text.split("\ndef ")[1:]}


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
    "atanh": '''\
def atanh(z):
    """XLA's own loses two digits near 0.41."""
    return jnp.where(jnp.abs(z) < 0.25, jnp.atanh(z), jnp.log((1 + z) / (1 - z)) / 2)''',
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
    "probed": '''\
def probed(z, offsets):
    """A coordinate of the probes around a point, on a new last axis."""
    return jnp.asarray(z)[..., None] + offsets''',
    "closed": """\
def closed(probes):
    return jnp.any(probes, axis=-1)""",
    "closed_within": '''\
def closed_within(probes, domain):
    """The far half of the probes counts only for a point that rounding has put outside the domain."""
    half = probes.shape[-1] // 2
    return probes[..., :half].any(axis=-1) | (probes.any(axis=-1) & ~domain[..., :half].any(axis=-1))''',
    "affine": """\
def affine(row, *where):
    return sum(factor * z for factor, z in zip(row, where)) + row[-1]""",
    "in_boxes": '''\
def in_boxes(boxes, *where):
    """`boxes[box, axis]` has the two ends."""
    misses = ((z[..., None] <= boxes[:, i, 0]) | (z[..., None] >= boxes[:, i, 1]) for i, z in enumerate(where))
    return jnp.any(sum(misses) == 0, axis=-1)''',
    "in_balls": '''\
def in_balls(balls, *where):
    """Each row has a centre, and then a radius."""
    squares = sum((z[..., None] - balls[:, axis]) ** 2 for axis, z in enumerate(where))
    return jnp.any(squares < balls[:, -1] ** 2, axis=-1)''',
    "in_outline": '''\
def in_outline(outline, x, y):
    """Whether an odd number of edges pass to the left of the point."""
    levels, table = outline
    edges = jnp.asarray(table)[jnp.searchsorted(jnp.asarray(levels), y, side="right")]
    passing = edges[..., 0] + edges[..., 2] * (y[..., None] - edges[..., 1])
    return jnp.sum(passing < x[..., None], axis=-1) % 2 == 1''',
    "slabs": '''\
def slabs(edges):
    """The heights of an outline's corners, and the edges between each two of them: a point and a slope for each."""
    levels = np.unique(edges[:, 1::2])
    first, last = np.searchsorted(levels, np.sort(edges[:, 1::2], axis=1).T)
    edge = np.repeat(np.arange(len(edges)), last - first)
    slab = last[edge] + np.arange(len(edge)) - np.cumsum(last - first)[edge]
    (x0, y0, x1, y1), slab = edges[edge[np.argsort(slab)]].T, np.sort(slab)
    column = np.arange(len(slab)) - np.searchsorted(slab, slab)
    table = np.tile([np.inf, 0.0, 0.0], (len(levels) + 1, column.max() + 1, 1))
    table[slab + 1, column] = np.column_stack([x0, y0, (x1 - x0) / (y1 - y0)])
    return levels, table''',
    "ask_host": """\
def ask_host(shape, *where):
    at = jnp.stack(jnp.broadcast_arrays(*where), axis=-1) * 1.0
    return on_host(SHAPES[shape], bool, jax.lax.stop_gradient(at))""",
    **_hosted(),
    "law": '''\
def law(numbers, order, argument):
    """A derivative of a quadratic plus cosines. These reach 15% past each end, and stay level beyond that."""
    lower, upper, scale, _, a, b, c = numbers[:7]
    half, rates = 1.3 * (upper - lower) / 2, np.arange(1, len(numbers) - 6) * np.pi / 2
    z = jnp.asarray((argument - (lower + upper) / 2) / half)
    phases = (jnp.clip(z, -1, 1) + 1)[..., None] * rates + order * np.pi / 2
    waves = jnp.cos(phases) @ (jnp.asarray(numbers[7:]) * rates**order) * ((order == 0) | (jnp.abs(z) < 1))
    return scale * ((a + b * z + c * z**2, b + 2 * c * z, 2 * c, 0.0)[min(order, 3)] + waves) / half**order''',
    "from_potential": '''\
def from_potential(table, potential):
    """Where the integral of a table reaches `potential`. The two are equal at its second knot."""
    (knots,), values = table["knots"], table["values"]
    levels = np.cumsum([0.0, *(np.diff(knots) * (values[1:] + values[:-1]) / 2)])
    cells = np.array([levels[:-1] - levels[1] + knots[1], knots[:-1], values[:-1], np.diff(values) / np.diff(knots)])
    cell = jnp.searchsorted(jnp.asarray(cells[0, 1:]), potential, side="right")
    level, knot, value, slope = jnp.asarray(cells)[:, cell]
    return knot + 2 * (potential - level) / (value + jnp.sqrt(value**2 + 2 * slope * (potential - level)))''',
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
    "interpolate_scattered": f'''\
def interpolate_scattered(table, slopes, *where):
    """A table, linear on each simplex, and differentiated along the axes in `slopes`. A walk finds the simplex."""
    origins, shares, planes, neighbours, box, seeds = map(jnp.asarray, table)
    at = jnp.stack(jnp.broadcast_arrays(*where), axis=-1) * 1.0
    fixed = jax.lax.stop_gradient(at)

    def step(state):
        here, _, count = state
        own = shares[here, :, 0] + jnp.sum(shares[here, :, 1:] * (fixed - origins[here])[..., None, :], axis=-1)
        own = jnp.where(neighbours[here] < 0, 0.0, own)
        return jnp.where(own.min(axis=-1) < -{SLACK}, neighbours[here, own.argmin(axis=-1)], here), here, count + 1

    cell = jnp.clip(jnp.nan_to_num((fixed - box[0]) / (box[1] - box[0])), 0, 1) * (len(seeds) - 1)
    start = seeds[tuple(jnp.moveaxis(jnp.rint(cell).astype(int), -1, 0))]
    here = jax.lax.while_loop(lambda s: jnp.any(s[0] != s[1]) & (s[2] < {MOST_STEPS}), step, (start, start - 1, 0))[0]
    if slopes:
        return planes[here, 1 + slopes[0]] * (len(slopes) == 1)
    return planes[here, 0] + jnp.sum(planes[here, 1:] * (at - origins[here]), axis=-1)''',
    "triangulated": '''\
def triangulated(points, simplices, neighbours, box, seeds, values):
    """Each simplex's barycentric coordinates and the table on it: a value at its first vertex, and then slopes."""
    origins = points[simplices[:, 0]]
    rows = np.concatenate([np.ones((*simplices.shape, 1)), points[simplices] - origins[:, None]], axis=-1)
    inverse = np.linalg.inv(rows)
    planes = (inverse @ values[simplices][..., None])[..., 0]
    return origins, np.swapaxes(inverse, 1, 2), planes, neighbours.astype(np.int32), box, seeds.astype(np.int32)''',
    "decoded": '''\
def decoded(kind, shape, text):
    """An array that is too long to spell out."""
    import base64

    return np.frombuffer(base64.b64decode(text), kind).reshape(shape)''',
}

SHAPES = """\
# These shapes come from files, and are not written out. pinnc gives each a NumPy function from points of shape
# (..., space) to whether the shape holds them. To run the terms that ask for them without pinnc, do the same."""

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
    """`numbers`, with the value of each integral that has samples. One in LARGEST is the largest value at them."""
    for name, compute in INTEGRALS.items():
        if name in samples:
            points, normals, weights = samples[name]
            values = evaluate(compute, functions, points, normals, numbers)
            total = values.max() if name in LARGEST else weights @ values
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
