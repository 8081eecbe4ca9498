"""Where a descent starts, and the sizes that take the units out of its steps, its constraints and its cost."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from pinnc.collocation.patch_scales import RATE
from pinnc.collocation.transcription import Point, Transcription
from pinnc.networks.jets import partial

FLOOR = 0.3  # of the least size at which a function would count as much as the rest of an equation
SHRINKING = 0.5  # the least share of its last size that a function keeps
ROOM = 0.35
PROBE = 0.3  # of their sizes, by which the functions are moved to see what the cost does
SHAKE = 1e-3  # of their sizes, which takes a start off any saddle that symmetry would hold it on


class Scaling(NamedTuple):
    """Typical changes. The `metric` gives the squared relative length of a step."""

    functions: np.ndarray
    arguments: np.ndarray
    groups: list[float]
    cost: float
    metric: sparse.csr_array


def guessed(problem: Transcription, guesses: Mapping[str, np.ndarray], numbers: Mapping[str, float]) -> np.ndarray:
    """The variables that come closest to values at the nodes, or to 0."""
    zero, names = np.zeros(len(problem.nodes)), problem.system.functions
    weights = np.stack([problem.fitted(problem.nodes, guesses.get(name, zero)) for name in names], axis=1)
    return np.r_[weights.ravel(), [numbers[one.name] for one in problem.unknowns]]


def first_point(problem: Transcription, variables: np.ndarray, rng: np.random.Generator) -> tuple[Point, Scaling]:
    """The variables, changed as smoothly as can be so that they meet the conditions and the bounds of the controls."""
    point = problem.at(variables)
    jacobian, values = problem.linearized(point)[0][:, : problem.weights], point.values
    chosen = np.full(len(values), False)
    for group in problem.groups:
        role, local = group.constraint.role, len({read[1] for read in group.equation.reads}) == 1
        if role == "equation" and local and group.bundle.kind in ("condition", "joint"):
            chosen[group.rows] = True
        elif role == "excess" and local:
            chosen[group.rows] = values[group.rows] > 0
    lengths = np.sqrt(jacobian.multiply(jacobian).sum(axis=1))
    chosen &= (lengths > 0) & np.isfinite(values)
    rows = sparse.diags_array(1e4 / lengths[chosen]) @ jacobian[chosen]
    metric = _metric(problem, np.ones(problem.shape[1]), np.ones(len(problem.unknowns)), 1e-3)
    normal = metric[: problem.weights, : problem.weights] + rows.T @ rows
    change = spsolve(normal.tocsc(), rows.T @ (1e4 * values[chosen] / lengths[chosen]))
    variables = variables - np.r_[change, np.zeros(len(problem.unknowns))]
    point = problem.at(variables)
    sizes = _function_sizes(problem, point, np.zeros(problem.shape[1]))
    point = problem.at(variables + SHAKE * _smooth_change(problem, sizes, rng))
    return point, scaling(problem, point, sizes / SHRINKING)


def shaken(problem: Transcription, point: Point, sizes: Scaling, rng: np.random.Generator) -> np.ndarray:
    """Variables that differ by as much as the functions vary, in a few waves."""
    waves = (_smooth_change(problem, sizes.functions, rng, rate) for rate in RATE * np.arange(1, 5))
    variables = point.variables + sum(rng.normal() * wave for wave in waves) / 1.5
    factors = np.exp(rng.normal(size=len(problem.unknowns)) / 2)
    for index, (unknown, factor) in enumerate(zip(problem.unknowns, factors, strict=True), problem.weights):
        variables[index] = (
            factor * variables[index] if unknown.lower < factor * variables[index] < unknown.upper else variables[index]
        )
    return variables


def scaling(problem: Transcription, point: Point, before: np.ndarray) -> Scaling:
    functions, numbers = _function_sizes(problem, point, SHRINKING * before), _number_sizes(problem, point)
    arguments, groups = _argument_sizes(problem, point, functions), []
    totals = {group: index for index, group in problem.totals.items()}
    for group, computed in zip(problem.groups, point.computed, strict=True):
        changes = np.nan_to_num(computed[1:], posinf=0.0, neginf=0.0) * arguments[group.arguments]
        groups.append(float(np.sqrt(np.square(changes).sum(axis=0).mean())) or 1.0)
        if group in totals:
            arguments[totals[group]] = groups[-1] * group.measure.sum()
    row = next(group.rows.start for group in problem.groups if group.constraint.role == "cost")
    rng, changes = np.random.default_rng(0), np.zeros(6)
    for index in range(len(changes)):
        change = _smooth_change(problem, functions, rng)
        change[problem.weights :] = numbers * rng.choice((-1, 1), len(numbers))
        changes[index] = problem.at(point.variables + PROBE * change).values[row] - point.values[row]
    cost = float(np.nan_to_num(np.nanmedian(np.abs(changes)))) / PROBE or 1.0
    return Scaling(
        functions, np.where(arguments > 0, arguments, 1.0), groups, cost, _metric(problem, functions, numbers, 1.0)
    )


def _number_sizes(problem: Transcription, point: Point) -> np.ndarray:
    values = point.variables[problem.weights :]
    return np.array(
        [max(abs(value), 0.1 * abs(one.value)) or 1.0 for one, value in zip(problem.unknowns, values, strict=True)]
    )


def _argument_sizes(problem: Transcription, point: Point, functions: np.ndarray) -> np.ndarray:
    sizes, rate = np.zeros(len(point.arguments)), RATE / problem.local.tiling.size[0]
    for group in problem.groups:
        for own, (_, function, derivative) in zip(group.arguments, group.equation.reads, strict=False):
            sizes[own] = functions[function] * sum(abs(factor) * rate ** len(axes) for axes, factor in derivative)
    sizes[[problem.index(one.name) for one in problem.unknowns]] = _number_sizes(problem, point)
    return sizes


def _ranges(problem: Transcription, point: Point) -> np.ndarray:
    """For each control that enters linearly, and so goes to its bounds, a share of the room between them."""
    rooms: list[list[float]] = [[] for _ in problem.system.functions]
    priced = {group.equation.reads[0][1] for group in problem.groups if group.constraint.role == "price"}
    for group, computed in zip(problem.groups, point.computed, strict=True):
        if (
            group.constraint.role == "excess"
            and group.bundle.dimension
            and (own := group.equation.reads[0][1]) in priced
        ):
            rooms[own].append(-computed[0].mean())
    return np.array([ROOM * sum(own) if len(own) == 2 else 0.0 for own in rooms])


def _function_sizes(problem: Transcription, point: Point, least: np.ndarray) -> np.ndarray:
    """Each one's variation; but at least a share of the size at which it would matter in an equation."""
    count = problem.shape[1]
    values = [problem.on_nodes(function) @ point.variables for function in range(count)]
    sizes = np.array([max(own.std(), 1e-6 * abs(own.mean())) for own in values])
    sizes = np.maximum(sizes, np.maximum(least, _ranges(problem, point)))
    units, felt, misses = _argument_sizes(problem, point, np.ones(count)), [], []
    for group, computed in zip(problem.groups, point.computed, strict=True):
        if group.constraint.role == "equation" and group.bundle.kind == "interior":
            reads = [function for _, function, _ in group.equation.reads]
            squares = np.nan_to_num(computed[1:] * units[group.arguments], posinf=0.0, neginf=0.0)[: len(reads)] ** 2
            felt.append(np.bincount(reads, squares.mean(axis=1), count))
            misses.append(np.nan_to_num(np.square(computed[0]).mean()))
    for _ in range(count if felt else 0):
        rests = (np.array(felt) * sizes**2) @ (1 - np.eye(count)) + np.array(misses)[:, None]
        matching = np.sqrt(np.where((np.array(felt) > 0) & (rests > 0), rests / np.array(felt), np.inf).min(axis=0))
        sizes = np.maximum(sizes, FLOOR * np.nan_to_num(matching, posinf=0.0))
    return np.where(sizes > 0, sizes, [abs(own.mean()) or 1.0 for own in values])


def _metric(problem: Transcription, functions: np.ndarray, numbers: np.ndarray, level: float) -> sparse.csr_array:
    """The mean square of each function times `level`, and of its slope if the equations take that."""
    tiling = problem.local.tiling
    shares = sparse.diags_array(np.outer(2 * tiling.half[:, 0] / tiling.size[0], problem.shares).ravel())
    found = sparse.diags_array(np.r_[np.zeros(problem.weights), numbers**-2.0])
    reads = (read for group in problem.groups for read in group.equation.reads)
    sloped = {function for _, function, derivative in reads if any(axes for axes, _ in derivative)}
    for function, size in enumerate(functions):
        values, slopes = problem.on_nodes(function), problem.on_nodes(function, partial((0,))) * tiling.size[0] / RATE
        found += (level * values.T @ shares @ values + (function in sloped) * slopes.T @ shares @ slopes) / size**2
    return sparse.csr_array(found)


def _smooth_change(
    problem: Transcription, sizes: np.ndarray, rng: np.random.Generator, rate: float = RATE
) -> np.ndarray:
    phases = rate * problem.nodes[:, 0] / problem.local.tiling.size[0]
    waves = (1.4 * size * np.cos(phases + rng.uniform(0, 2 * np.pi)) for size in sizes)
    weights = np.stack([problem.fitted(problem.nodes, wave) for wave in waves], axis=1)
    return np.r_[weights.ravel(), np.zeros(len(problem.unknowns))]
