"""Keeps each function's offset and scale, and each unknown's size, in step with the solution."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from pinnc.collocation.penalties import is_minimized
from pinnc.collocation.rows import Rows
from pinnc.collocation.sizes import contributions
from pinnc.collocation.task import Task
from pinnc.components import alike, modulus
from pinnc.networks.approximation import Approximation, Fitted

Contributions: TypeAlias = Sequence[Mapping[str, np.ndarray]]

FLOOR = 0.1
SLACK = 2.0  # a scale is left alone while it is right within this factor


def mean_and_variation(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    mean = float(np.average(values, weights=weights))
    return mean, math.sqrt(np.average((values - mean) ** 2, weights=weights))


def level_and_scale(fitted: Fitted, at: np.ndarray, values: np.ndarray, least: float) -> tuple[float, float]:
    """The offset and scale under which the network is of order 1. The scale is at least a share of the offset.

    Points count alike, so that a function that lives in a layer is scaled by its size there. Under an envelope the
    offset stays, as it is the value of the members that vanish.
    """
    level, envelope = fitted.offset if fitted.network.envelope else float(values.mean()), fitted.envelope(at)
    return level, max(math.sqrt(np.mean(((values - level) / envelope) ** 2)), least * abs(level) / envelope.max())


def rescaled(rows: Rows, approximation: Approximation) -> tuple[Task, Approximation]:
    """The same solution, under scales that fit it. The task is the rows' own if nothing had to change."""
    task = rows.task
    # Moving a read changes a term in proportion to the function's scale, which would then raise its own floor.
    felt = contributions(rows.batch, approximation, task.number_sizes, moving=False)
    floors = _floors(task, felt, {name: fitted.scale for name, fitted in approximation.functions.items()})
    terms = [task.system.outputs[name].term for name in approximation.functions]
    batch = task.batch([(term, task.sample(term.region, 512)) for term in terms], approximation)
    values, functions = batch.evaluate(approximation).values, dict(approximation.functions)
    pairs = zip(functions.values(), batch.placed, strict=True)
    means, scales = np.transpose([level_and_scale(f, own.points.at, values[own.rows], least=1e-6) for f, own in pairs])
    if not any(fitted.network.envelope for fitted in functions.values()):  # or the scales do not compare
        scales = alike(list(functions), scales)
    for (name, fitted), mean, scale in zip(
        approximation.functions.items(), means.tolist(), scales.tolist(), strict=True
    ):
        scale = max(scale, floors.get(name, 0.0)) or fitted.scale
        if math.isfinite(scale) and (_is_off(scale, fitted.scale) or abs(mean - fitted.offset) > SLACK * scale):
            functions[name] = fitted.rescaled(mean, scale)
    varied = [index for index, name in enumerate(approximation.numbers) if name in task.number_sizes]
    if any(moved for placed in rows.batch.placed for moved in placed.moved_by(varied, approximation.vector)):
        felt = contributions(rows.batch, approximation, task.number_sizes)
    sizes = _number_sizes(task, approximation, felt)
    if functions == approximation.functions and sizes == task.number_sizes:
        return task, approximation
    approximation = replace(approximation, functions=functions)
    return replace(task, number_sizes=sizes).sized_for(approximation), approximation


def with_number_sizes(task: Task, approximation: Approximation) -> Task:
    """The task, with sizes that fit the unknowns of a solution whose functions have their scales already."""
    batch = task.batch(((term, task.sample(term.region, 256)) for term in task.system.residuals), approximation)
    felt = contributions(batch, approximation, task.number_sizes) if task.number_sizes else []
    return replace(task, number_sizes=_number_sizes(task, approximation, felt))


def _number_sizes(task: Task, approximation: Approximation, felt: Contributions) -> dict[str, float]:
    sizes, floors = dict(task.number_sizes), _floors(task, felt, task.number_sizes)
    for number in task.space([]).unknowns:
        size = (
            max(modulus(number.name, approximation.numbers), floors.get(number.name, 0.0), number.least_size)
            or sizes[number.name]
        )
        if _is_off(size, sizes[number.name]):
            sizes[number.name] = size
    return sizes


def balanced(rows: Rows, approximation: Approximation, names: Sequence[str]) -> Approximation:
    """New scales for these functions, under which each counts as much in the equations as any other.

    For a state and its adjoint this gives the ratio `sqrt(price)`, under which the system is well conditioned.
    """
    pairs = zip(rows.blocks, contributions(rows.batch, approximation, rows.task.number_sizes), strict=True)
    shares = [(block, [float(np.median(parts.get(name, 0.0))) for name in names]) for block, parts in pairs]
    shares = [(block, row) for block, row in shares if block.role != "smooth"]  # which is no equation
    square = not is_minimized(rows.task.system)  # so that each function has an interior equation, which counts alone
    coupled = [row for block, row in shares if np.count_nonzero(row) + (square and block.term.kind == "interior") > 1]
    factors = sinkhorn(np.reshape(coupled, (-1, len(names))))
    functions = dict(approximation.functions)
    for name, factor in zip(names, factors, strict=True):
        functions[name] = functions[name].rescaled(functions[name].offset, functions[name].scale * factor)
    return replace(approximation, functions=functions)


def sinkhorn(matrix: np.ndarray) -> np.ndarray:
    """Factors for the columns, under which they have equal sums once each row is divided by its own."""
    factors = np.ones(matrix.shape[1])
    for _ in range(100 if len(matrix) else 0):
        columns = (matrix * factors / (matrix @ factors)[:, None]).sum(axis=0)
        factors /= np.where(columns > 0, columns / columns[columns > 0].mean(), 1.0)
    return factors


def _is_off(measured: float, assumed: float) -> bool:
    return not assumed / SLACK < measured < assumed * SLACK


def _floors(task: Task, felt: Contributions, scales: Mapping[str, float]) -> dict[str, float]:
    """What is zero needs a scale too: a share of the least size at which it would matter beside the rest of a term."""
    floors: dict[str, float] = {}
    for parts in felt:
        typical = {name: float(np.median(part)) for name, part in parts.items()}
        # A number that places a narrow source is not felt at most points.
        typical |= {name: max(typical[name], parts[name].mean() / 2) for name in parts.keys() & task.number_sizes}
        for name, own in typical.items():
            rest = math.hypot(*(size for other, size in typical.items() if other != name))
            if name in scales and own and rest:
                floors[name] = min(floors.get(name, math.inf), FLOOR * scales[name] * rest / own)
    return floors
