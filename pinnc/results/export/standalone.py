"""The fixed part of an exported module: networks and their derivatives, in NumPy alone. Its text is copied there."""

from __future__ import annotations

import base64
import functools
import math
from typing import Any

import numpy as np

BLOCK = 2048  # points held at once


class Dual(np.lib.mixins.NDArrayOperatorsMixin):
    """A value with its slope along one direction. Both may be duals of lower levels, for higher derivatives."""

    def __init__(self, value: Any, slope: Any, level: float) -> None:
        self.value, self.slope, self.level = value, slope, level

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Any) -> Any:
        level, values, slopes = unpacked(operands)
        result = function(*values)
        if function not in SLOPES:  # a comparison, or a sign
            return result
        parts = [rule(d, result, *values) for rule, d in zip(SLOPES[function], slopes) if d is not None]  # noqa: B905
        return Dual(result, functools.reduce(np.add, parts), level)


# For each operand, the part of the slope that is due to it: from its own slope d, the result f, and the operands.
# The rules of the language's functions are added further down.
SLOPES: dict[Any, list[Any]] = {
    np.add: [lambda d, f, a, b: d, lambda d, f, a, b: d],
    np.subtract: [lambda d, f, a, b: d, lambda d, f, a, b: -d],
    np.negative: [lambda d, f, z: -d],
    np.multiply: [lambda d, f, a, b: d * b, lambda d, f, a, b: a * d],
    np.matmul: [lambda d, f, a, b: d @ b, lambda d, f, a, b: a @ d],
    np.power: [
        lambda d, f, a, b: d * b * np.power(a, where(b == 0, 1.0, b - 1)),
        lambda d, f, a, b: d * f * np.log(a),
    ],
    np.logaddexp: [lambda d, f, a, b: d * sigmoid(a - b), lambda d, f, a, b: d * sigmoid(b - a)],
}


def unpacked(operands: Any) -> tuple[float, list[Any], list[Any]]:
    """The highest level among the operands, their values there, and their slopes or None."""
    level = max(one.level for one in operands if isinstance(one, Dual))
    top = [isinstance(one, Dual) and one.level == level for one in operands]
    values = [one.value if top[i] else one for i, one in enumerate(operands)]
    return level, values, [one.slope if top[i] else None for i, one in enumerate(operands)]


def linear(function: Any, *operands: Any) -> Any:
    """A function that treats slopes as it treats values."""
    if not any(isinstance(one, Dual) for one in operands):
        return function(*operands)
    level, values, slopes = unpacked(operands)
    return Dual(linear(function, *values), linear(function, *(0.0 if d is None else d for d in slopes)), level)


def where(condition: Any, met: Any, unmet: Any) -> Any:
    return linear(lambda a, b: np.where(condition, a, b), met, unmet)


def _erf(z: Any) -> Any:
    if isinstance(z, Dual):
        return Dual(_erf(z.value), z.slope * np.exp(-z.value * z.value) * (2 / math.sqrt(math.pi)), z.level)
    return np.vectorize(math.erf, otypes=[float])(z)


_erfc = np.vectorize(math.erfc, otypes=[float])


def sigmoid(z: Any) -> Any:
    return (np.tanh(z * 0.5) + 1.0) * 0.5


ACTIVATIONS: dict[str, Any] = {
    "tanh": np.tanh,
    "sin": np.sin,
    "softplus": lambda z: np.logaddexp(z, 0.0),
    "sigmoid": sigmoid,
    "swish": lambda z: z * sigmoid(z),
    "gelu": lambda z: z * ((_erf(z * math.sqrt(0.5)) + 1.0) * 0.5),
}


def forward(network: dict[str, Any], weights: Any, features: Any, pieces: Any, envelope: Any) -> Any:
    """`weights` holds each layer's matrix, row by row, and then its biases. Inputs have a column for each point."""
    shapes, start = iter(network["matrices"]), 0

    def take(rows: int, columns: int) -> Any:
        nonlocal start
        start += rows * columns
        return linear(lambda flat: flat[start - rows * columns : start].reshape(rows, columns), weights)

    def layer(h: Any) -> Any:
        rows, columns = next(shapes)
        return ACTIVATIONS[network["activation"]](take(rows, columns) @ h + take(rows, 1))

    if network["architecture"] == "mlp":
        h = features
        for _ in range(network["depth"]):
            h = layer(h)
    else:
        u, v, h = layer(features), layer(features), layer(features)
        for _ in range(network["depth"]):
            gate = (h + layer(layer(h))) * 0.5 if network["architecture"] == "resmnet" else layer(h)
            h = u + gate * (v - u)
    return envelope * (take(1, network["pieces"]) @ pieces + take(1, network["width"]) @ h + take(1, 1))


def _decoded(kind: str, shape: tuple[int, ...], text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), kind).reshape(shape)


def _nearest(tiling: dict[str, Any], points: np.ndarray, among: np.ndarray) -> np.ndarray:
    """For each point, the box that it misses by least, of its own row of `among` or of the only row."""
    columns = zip(points[:, :, None], tiling["lower"].T, tiling["upper"].T, tiling["size"], strict=True)
    misses = sum(np.maximum(np.maximum(low[among] - x, x - high[among]), 0) / size for x, low, high, size in columns)
    return np.take_along_axis(among, np.argmin(misses, axis=1)[:, None], axis=1)[:, 0]


def _owners(tiling: dict[str, Any], points: np.ndarray) -> np.ndarray:
    """The box that holds each point, found in a tree of planes; or else the nearest of all."""
    node, each = np.zeros(points.shape[1], int), np.arange(points.shape[1])
    for _ in range(tiling["depth"]):
        node = tiling["children"][node, 1 * (points[tiling["axes"][node], each] >= tiling["levels"][node])]
    box = _nearest(tiling, points, tiling["boxes"][node])
    lower, upper = tiling["lower"][box].T, tiling["upper"][box].T
    lost = np.flatnonzero(((points < lower) | (points > upper)).any(axis=0))
    for start in range(0, len(lost), 16):
        some = lost[start : start + 16]
        box[some] = _nearest(tiling, points[:, some], np.arange(len(tiling["lower"]))[None])
    return box


def _on_patches(network: dict[str, Any], parts: Any, points: np.ndarray, tiling: dict[str, Any]) -> np.ndarray:
    """A combination of derivatives of `offset + scale*sum(sizes*cos(w.z - shifts))`, where z spans [-1, 1] in a box."""
    box, w = _owners(tiling, points), network["frequencies"]
    lower, upper = tiling["lower"][box], tiling["upper"][box]
    half = (upper - lower) / 2
    phases = (points.T - (upper + lower) / 2) / half @ w - network["shifts"][box]
    waves = {
        odd: network["sizes"][box] * (np.sin if odd else np.cos)(phases) for odd in {len(axes) % 2 for axes, _ in parts}
    }
    total = np.zeros(len(box))
    for axes, weight in parts:
        sign = (1, -1, -1, 1)[len(axes) % 4]
        value = sign * (waves[len(axes) % 2] @ w[list(axes)].prod(axis=0)) / half[:, list(axes)].prod(axis=1)
        total += weight * (network["scale"] * value + (0.0 if axes else network["offset"]))
    return total


def derivative(network: dict[str, Any], axes: tuple[int, ...], points: np.ndarray) -> np.ndarray:
    """A derivative of `offset + scale*(the network + its tangent corrections)`, at points (axes, count)."""
    point, count = list(points), points.shape[1]
    for level, axis in enumerate(axes):
        point[axis] = Dual(point[axis], 1.0, level)

    def stacked(*rows: Any) -> np.ndarray:
        table = np.array([np.broadcast_to(row, count) for row in rows], float).reshape(len(rows), count)
        return np.nan_to_num(table, nan=0.0, posinf=0.0, neginf=0.0)  # as at the very tip of a corner

    inputs = network["inputs"](point)
    first, last = network["features"], network["features"] + network["pieces"]
    given = [linear(stacked, *some) for some in (inputs[:first], inputs[first:last], inputs[last:] or [1.0])]
    total = forward(network, network["weights"], *given)
    for anchor, direction in network["tangents"]:  # the rate of change along a direction in the weights
        total = total + forward(network, Dual(anchor, direction, math.inf), *given).slope
    total = total * network["scale"] + network["offset"]
    for level in reversed(range(len(axes))):
        total = total.slope if isinstance(total, Dual) and total.level == level else np.zeros((1, count))
    return total[0]


def term_values(compute: Any, saved: dict[str, Any], points: np.ndarray, normals: np.ndarray) -> Any:
    """A term at points (axes, count). One that looks elsewhere or integrates is written for one point at a time."""
    numbers, count, reads = saved["numbers"], points.shape[1], []
    for name, parts, *site in compute.reads:
        places = np.array([site[0](points[:, i], normals[:, i], numbers) for i in range(count)]) if site else points.T
        rows, network = places.reshape(-1, len(points)), saved["networks"][name]
        blocks = [rows[start : start + BLOCK].T for start in range(0, len(rows), BLOCK)]
        if "frequencies" in network:
            tiling = saved["tilings"][network["tiling"]]
            values: list[Any] = [_on_patches(network, parts, block, tiling) for block in blocks]
        else:
            values = [sum(weight * derivative(network, axes, block) for axes, weight in parts) for block in blocks]
        reads.append(np.concatenate(values).reshape(places.shape[:-1]))
    if compute in saved["pointwise"]:
        return [compute(points[:, i], normals[:, i], numbers, [read[i] for read in reads]) for i in range(count)]
    return compute(points, normals, numbers, reads)


def _values(terms: Any, shape: tuple[int, ...], saved: dict[str, Any], point: Any, normal: Any = ()) -> Any:
    """The terms at coordinates that broadcast together, with the components last."""
    columns = np.broadcast_arrays(*(np.asarray(column, float) for column in (*point, *normal)))
    table = np.reshape(columns, (len(columns), columns[0].size))
    values = np.empty((table.shape[1], len(terms)))
    with np.errstate(all="ignore"):  # in branches that are not taken
        for start in range(0, len(values), BLOCK):
            block = slice(start, start + BLOCK)
            for index, compute in enumerate(terms):
                values[block, index] = term_values(compute, saved, *np.split(table[:, block], [len(point)]))
    return values.reshape(columns[0].shape + shape)[()]


def _component(vector: Any, index: int) -> np.ndarray:
    return np.asarray(vector, float)[..., index]


def _unstretched(coordinate: Any, offset: Any, scale: Any) -> Any:
    return (np.asarray(coordinate, float) - offset) / scale


def _unbent(distance: Any) -> Any:
    """The inverse of `z/(1 - z^2)`, which maps an interval to a line."""
    distance = np.clip(distance, -1e100, 1e100)
    return 2 * distance / (1 + np.hypot(1, 2 * distance))


def _while_loop(goes_on: Any, step: Any, state: Any) -> Any:
    while goes_on(state):
        state = step(state)
    return state
