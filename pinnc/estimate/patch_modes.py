"""What the sparse factor shows of a solution on patches: its weakest mode, and any saddle."""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from pinnc import policy
from pinnc.collocation.levels import Level, Linearization
from pinnc.collocation.patch_rows import State
from pinnc.collocation.projections import pinned_numbers
from pinnc.collocation.task import Task
from pinnc.networks.approximation import Approximation, Fitted
from pinnc.spec import VARIATION

ITERATIONS = 3
DIRECTIONS = 8
NODES = 2048
CANCELLED = 1e-5  # of the largest curvature: where few changes are free, the steps cancel, and leave only their errors
STILL = 1e-4  # of a change in the adjoints: where bounds hold the numbers, the rest may move only by its errors
DOUBT = 1e-2  # of the second variation without its cancellations

Change: TypeAlias = tuple[Mapping[str, Fitted], Mapping[str, float]]  # in the functions, on patches, and the unknowns


class WeakestMode(NamedTuple):
    """Its relative size over that of the residuals that it causes, and whether the factor can tell it from rounding.

    Data weigh less on each rung, so `amplification` counts them at their first weight; `as_weighed` does not.
    """

    amplification: float
    as_weighed: float
    resolved: bool


def weakest_mode(linearization: Linearization) -> WeakestMode:
    """By inverse iteration."""
    rows, found, rng = linearization.level.rows, np.zeros(2), np.random.default_rng(0)
    weights = np.ones((2, rows.pattern.count))
    for bundle, own in zip(rows.bundles, rows.rows, strict=True):
        if bundle.kind == "data":
            weights[0, own] = policy.FIRST_DATA_WEIGHT / linearization.level.objective_weight
    measure, count, unknowns = rows.interior.measures, rows.count, len(rows.unknowns)
    values = rng.normal(size=(rows.shape[1], len(rows.tiling)))[:, rows.interior.side.owners]
    moves = rng.normal(size=unknowns)
    for _ in range(ITERATIONS):
        gradient = np.r_[rows.gradients(values * measure), moves, np.zeros(len(rows.totals))]
        step, caused, clearance = linearization.factor.inverse(gradient, accuracy=0.1)
        length = float(np.linalg.norm(linearization.lengths(step))) or 1.0
        values, moves = rows.values(rows.unpacked(step)) / length, step[count:][:unknowns] / length
        found = np.maximum(found, length / (np.linalg.norm(weights * caused, axis=1) + 1e-300))
    amplification, as_weighed = np.nan_to_num(found, nan=np.inf, posinf=np.inf).tolist()
    return WeakestMode(amplification, as_weighed, clearance > policy.CLEARANCE)


def is_saddle(linearization: Linearization, task: Task, solution: Approximation, rng: np.random.Generator) -> bool:
    """Whether the cost curves downward along a change that keeps the stated equations.

    A smooth load on the derived equations alone causes such a change, and most of all along the flattest directions.
    """
    rows = linearization.level.rows
    pinned = pinned_numbers(task, solution)
    pinning = {one.equation for one in task.system.projections if one.number in pinned}
    loaded = list(_loaded(linearization.level, pinning))
    roles = [task.system.outputs[name].role for name in task.system.functions] + [one.role for one in rows.unknowns]
    primal = ~np.isin(roles, ("adjoint", "multiplier"))
    size, changes = task.domain.upper - task.domain.lower, []
    for index in range(DIRECTIONS):
        misses = []
        for bundle, factors, own in zip(rows.bundles, linearization.weighing.factors, loaded, strict=True):
            rates = rng.normal(size=(len(size), own.shape[1])) * (1 + index) / size[:, None]
            waves = np.cos(bundle.rule.points.at @ rates + rng.uniform(0, 2 * np.pi, own.shape[1]))
            misses.append(
                waves * own * (bundle.kind != "data") * np.median(np.sqrt(bundle.shares)[:, None] / factors, axis=0)
            )
        step = linearization.factor.step(rows.residual(misses, linearization.weighing))
        length = np.linalg.norm(lengths := linearization.lengths(step)) or 1.0
        if pinned and np.linalg.norm(lengths[primal]) < STILL * length:
            continue
        weights, moves = rows.parted(step / length, linearization.weighing)
        functions = {
            name: replace(
                solution.functions[name], offset=0.0, scale=1.0, patches=rows.patchwork(State(weights, {}), own)
            )
            for own, name in enumerate(task.system.functions)
        }
        changes.append((functions, {unknown.name: move for unknown, move in zip(rows.unknowns, moves, strict=True)}))
    return bool(changes) and curves_down(task, solution, changes)


def _loaded(level: Level, pinning: Collection[str]) -> Iterator[np.ndarray]:
    """The derived equations at each point, but not where one has come down to holding a value at its bound."""
    system = level.rows.system
    controls = [system.outputs[name].role == "control" for name in system.functions]
    for bundle, computed in zip(level.rows.bundles, level.evaluated.computed, strict=True):
        found = np.zeros((bundle.count, len(computed)))
        for column, one, own in zip(found.T, bundle.equations, computed, strict=True):
            others = [1 + index for index, read in enumerate(one.reads) if not controls[read[1]]]
            if one.term and not (one.term.constrains or one.term.label in pinning):
                column[:] = own[others].any(axis=0) if 0 < len(others) < len(one.reads) else 1.0
        yield found


def curves_down(task: Task, solution: Approximation, changes: Sequence[Change]) -> bool:
    """Whether the second variation is clearly negative along some sum of the changes."""
    form, units = _second_variation(task, solution, changes), np.eye(len(changes))
    hessian, squares = np.zeros(units.shape), [form(unit).sum() for unit in units]
    for i, j in itertools.combinations_with_replacement(range(len(changes)), 2):
        hessian[i, j] = hessian[j, i] = (form(units[i] + units[j]).sum() - squares[i] - squares[j]) / 2
    curvatures, directions = np.linalg.eigh(hessian)
    shares = form(directions[:, 0])
    return not shares.sum() >= -DOUBT * np.abs(shares).sum() - CANCELLED * curvatures[-1]


def _second_variation(
    task: Task, solution: Approximation, changes: Sequence[Change]
) -> Callable[[np.ndarray], np.ndarray]:
    """Half of it along a sum of the changes, in many shares. A variation is a function; a number's is constant."""
    system, (functions, numbers) = task.system, changes[0]

    def summed(name: str, factors: np.ndarray) -> Fitted:
        parts = [own[name].scale * patches.weights for own, _ in changes if (patches := own[name].patches)]
        first = functions[name].patches
        assert first
        return replace(functions[name], scale=1.0, patches=replace(first, weights=np.tensordot(factors, parts, 1)))

    def varied(factors: np.ndarray) -> Approximation:
        found, first = {name: summed(name, factors) for name in functions}, solution.functions[system.functions[0]]
        found |= {k: replace(first, offset=factors @ [moves[k] for _, moves in changes], scale=0.0) for k in numbers}
        return replace(solution, functions={**solution.functions, **{VARIATION + n: f for n, f in found.items()}})

    base = varied(np.zeros(len(changes)))
    inner = replace(task, nodes=NODES).with_totals(system.integrals, base)
    rules = [
        task.sample(None, 1) if term.region is None else task.domain.quadrature(term.region, NODES, task.stage.foci)
        for term in system.curvature
    ]
    batch = task.batch(zip(system.curvature, rules, strict=True), base)
    weights = np.concatenate([rule.weight for rule in rules])
    return lambda factors: weights * batch.evaluate(inner.settled(varied(factors))).values
