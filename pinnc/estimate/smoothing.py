"""A function that is left to the data is the smoothest that fits them, under the weight that makes them most likely."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh

from pinnc import policy
from pinnc.collocation.linearized import triangle, within_bounds
from pinnc.collocation.points import Peaks, draw, draw_refined
from pinnc.collocation.rows import Block, Rows, in_parts
from pinnc.collocation.scales import mean_and_variation
from pinnc.collocation.space import Space, span_at
from pinnc.collocation.splines import without_equation
from pinnc.collocation.task import Task
from pinnc.estimate.correction import ROWS_AT_ONCE, Correction, correct, correction_work, persevered, rows_for
from pinnc.estimate.likelihood import Affine, likeliest
from pinnc.estimate.norms import Norms
from pinnc.geometry import Whole
from pinnc.linear.dense import Triangle
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import evaluate

STEPS = 6  # of Newton's method, after each of which the weights are chosen anew
PASSES = 4  # of the rule on one linearization
FAR = 5.0  # a factor on the weights after which other changes may count as free
COLUMNS = 1500  # of the space in which the weights are first chosen
MOST_COLUMNS = 2000  # of a rung that chooses them again; a richer one hardly moves them
DAMPING = 1e-12
NODES = 1000
MOST_STEPS = 16  # of the largest, which hold nearly all of a spread
BAND = 2.0  # standard deviations, that count as the error of exact data
FLAT = 1e-2  # an even roughness under which a network stands for a polynomial that has none


@dataclass(frozen=True, eq=False)
class Linearized:
    """The parts of a smoothed fit, apart: the data under a weight of 1, and each roughness under its even weight."""

    equations: Triangle
    data: Triangle
    roughnesses: Sequence[Triangle]

    def whole(self, weight: float, smoothings: np.ndarray) -> Triangle:
        found = self.equations
        for part, factor in zip((self.data, *self.roughnesses), weight * np.r_[1.0, smoothings], strict=True):
            found = found.with_rows(np.asfortranarray(factor * part.matrix), factor * part.right, triangular=True)
        return found


@dataclass(frozen=True, eq=False)
class Choice:
    """The task under the chosen weights, and where its Newton step leads."""

    task: Task
    stepped: Approximation
    noise: float  # as stated, or else estimated; over the typical size of the data
    degrees: float  # of freedom that the fit takes from the data
    spread: np.ndarray  # steps, as rows: a root of the posterior covariance


def with_smoothing(
    task: Task, approximation: Approximation, has_time: Callable[[float], bool], near: Peaks
) -> tuple[Task, Approximation]:
    """The task with the weights that suit its data, and the fit under them, from which the ladder can start."""
    if not task.smoothed:
        return task, approximation
    functions, norms = approximation.functions, Norms(task, approximation)
    most = COLUMNS // len(functions)
    space = task.space(span_at(name, one, one.weights, most, task.rng) for name, one in functions.items())
    strict = replace(task, strict=True, objective_weight=policy.MOST_SMOOTHED_WEIGHT / 3)
    latest = approximation
    for _ in range(STEPS):
        if not has_time(3 * correction_work(space.size)) or not (choice := _chosen(strict, latest, space, near)):
            break
        if choice.task.smoothed != task.smoothed:
            return with_smoothing(replace(task, smoothed=choice.task.smoothed), approximation, has_time, near)
        gaps = norms.gaps(latest, choice.stepped)
        move = max(gaps[name].error / gaps[name].typical for name in (*norms.outputs, *norms.unknowns))
        if not move < 1 / policy.ROUGH:  # too far from the fit for a linear model to choose anything
            return task, approximation
        strict, latest = choice.task, choice.stepped
        if move < policy.LINEAR:
            break
    return strict, latest


def reweighed(task: Task, approximation: Approximation, space: Space, near: Peaks) -> Task:
    """With the weights that a richer space gives, so that its gap also holds the error of the weights."""
    choice = _chosen(task, approximation, space, near) if space.size <= MOST_COLUMNS else None
    if choice is None or choice.task.smoothed != task.smoothed:
        return task
    return replace(choice.task, objective_weight=min(task.objective_weight, choice.task.objective_weight))


def evenly_smoothed(judge: Correction) -> Correction:
    """With data and roughness that count as much as the equations. A change that smoothing holds is no weak mode."""
    task, at, space = judge.check.task, judge.before.approximation, judge.space
    if not task.smoothed:
        return judge
    even = evened(task, at)
    soft = [block for block in draw(even, rows_for(space.size), all_data=True) if block.role != "residual"]
    linearized = triangle(in_parts(even, soft, at, ROWS_AT_ONCE), at, space, judge.linearized)
    return replace(judge, check=Rows(even, judge.check.blocks, at), linearized=linearized)


def smoothing_errors(judge: Correction, norms: Norms, unfelt: Callable[[], np.ndarray]) -> dict[str, float]:
    """What smoothing decides where the data are exact. All rungs share it, so another smoothing must show it.

    What the data do not feel, every smoothing leaves out alike. That is the posterior spread, and the `unfelt` steps.

    Where the data are noisy, that is a statistical error, and no part of the distance from the best fit.
    """
    task, solution = judge.check.task, judge.after.approximation
    if not task.smoothed or _is_stated(task):
        return {}
    space = first_copies(judge)
    own = _chosen(task, solution, space, judge.peaks)
    if own and own.noise > policy.NOISY and own.degrees < _count(task) / 3:  # most of the data only repeat the others
        return {}
    other = _chosen(replace(task, bending=task.bending + 1), solution, space, judge.peaks)
    if not (own and other):
        return dict.fromkeys(norms.outputs, math.inf)
    if other.noise > max(policy.NOISY, own.noise / 2):  # a scatter that a better spline removes is no noise
        return {}
    heavier = {name: policy.RIVAL_SMOOTHING * weight for name, weight in other.task.smoothing.items()}
    first = correct(replace(other.task, smoothing=heavier), solution, space, lambda work: True, judge.peaks)
    refitted = persevered(first, lambda work: True)
    steps = np.vstack([own.spread, unfelt()])
    largest = np.linalg.svd(steps @ norms.jacobian(solution, space), full_matrices=False)[0][:, :MOST_STEPS].T @ steps
    spreads = [norms.gaps(solution, space.corrected(solution, step)) for step in largest]
    return {
        name: math.hypot(1.5 * gap.error, *(BAND * one[name].error for one in spreads))
        for name, gap in norms.gaps(solution, refitted.undamped).items()
    }


def first_copies(judge: Correction) -> Space:
    """The part of a judge's space in which other smoothings are tried."""
    return judge.check.task.space(judge.space.spans[: 2 * len(judge.after.approximation.functions)])


def smoothings_of(task: Task, even: Task, approximation: Approximation) -> np.ndarray:
    """The weight of each group, over its even one."""
    return np.array([task.smoothing_of(own[0], approximation) / even.smoothing[own[0]] for own in task.smoothed])


def _is_stated(task: Task) -> bool:
    return all(data.noise is not None for data in task.system.observations)


def _count(task: Task) -> int:
    return sum(data.count for data in task.system.observations)


def evened(task: Task, approximation: Approximation) -> Task:
    """Functions that share a weight are each measured against their own variation."""
    weights = {}
    for group in task.smoothed:
        for name in group:
            term, scale = task.system.outputs[name].term, approximation.functions[name].scale
            weights[name] = task.even_smoothing(name, approximation)
            if len(group) > 1:
                rule = task.domain.quadrature(term.region or Whole(), NODES)
                variation = mean_and_variation(evaluate(term, rule, approximation, task.bases), rule.weight)[1]
                weights[name] *= scale / max(variation, policy.NEGLIGIBLE_NETWORK * scale)
    return replace(task, objective_weight=1.0, smoothing=weights)


def in_its_parts(task: Task, even: Task, approximation: Approximation, space: Space, near: Peaks) -> Linearized:
    blocks, _ = draw_refined(task, approximation, rows_for(space.size), near, all_data=True)
    observed = [data.term for data in task.system.observations]

    def reduced(own: Task, wanted: Callable[[Block], bool], damping: float = 0.0) -> Triangle:
        parts = in_parts(own, list(filter(wanted, blocks)), approximation, ROWS_AT_ONCE)
        return triangle(parts, approximation, space, Triangle.damping(damping, space.size))

    def roughness(group: Sequence[str]) -> Triangle:
        return reduced(even, lambda block: block.role == "smooth" and block.term.reads[0].function in group)

    equations = reduced(task, lambda block: block.role != "smooth" and block.term not in observed, DAMPING)
    data = reduced(even, lambda block: block.term in observed)
    return Linearized(equations, data, list(map(roughness, task.smoothed)))


def _chosen(task: Task, approximation: Approximation, space: Space, near: Peaks) -> Choice | None:
    """The rule sees only the free changes: those that the data and the roughness feel more than the equations do."""
    even, weight, count = evened(task, approximation), task.objective_weight, _count(task)
    parts = in_its_parts(task, even, approximation, space, near)
    smoothings = smoothings_of(task, even, approximation)
    whole, equations = parts.whole(weight, smoothings), parts.equations
    if not (np.isfinite(whole.matrix).all() and np.abs(whole.step).max() < 1 / DAMPING**2):
        return None
    beyond = sum(data.left for data in task.system.observations) / task.objective_size**2
    left = math.sqrt(max(parts.data.left**2 + beyond, 0.0))
    for _ in range(PASSES):
        step, held = whole.step, whole.solve(equations.matrix.T, transposed=True)
        shares, changes = eigh(held @ held.T, driver="evd", check_finite=False)
        free = whole.solve(changes[:, shares < 0.5])
        if free.shape[1] <= len(space.unknowns) and not without_equation(task.system):  # the conditions suffice
            return Choice(replace(task, smoothed=()), approximation, 0.0, 0.0, np.empty((0, space.size)))
        if not free.size:
            return None
        # No fit is closer than the equations hold, so their defect is a floor under the noise.
        defect = _unpulled(equations, step, held)
        noise = max(1 / task.objective_size, defect / weight / math.sqrt(count)) if _is_stated(task) else None
        data = _along(parts.data, step, free, math.hypot(left, defect / weight))
        found = likeliest(data, [_along(part, step, free, 0.0) for part in parts.roughnesses], noise, count, FLAT)
        moved, smoothings = np.abs(np.log(found.weights / smoothings)).max(), found.weights
        weight = min(policy.SMOOTHED_PULL * math.sqrt(defect / found.noise), policy.MOST_SMOOTHED_WEIGHT)
        whole = parts.whole(weight := max(weight, policy.LEAST_OBJECTIVE_WEIGHT), smoothings)
        if moved < math.log(FAR):
            break
    pairs = zip(task.smoothed, smoothings.tolist(), strict=True)
    weights = {name: own * even.smoothing[name] for group, own in pairs for name in group}
    stepped = space.corrected(approximation, within_bounds(whole, space, approximation).step)
    task = replace(task, objective_weight=weight, smoothing=weights)
    return Choice(task, stepped, found.noise * math.sqrt(count), found.degrees, (free @ found.spread).T)


def _unpulled(equations: Triangle, step: np.ndarray, held: np.ndarray) -> float:
    """The defect after a step, less what the pull of the data causes, which an update of multipliers takes off."""
    residual = equations.matrix @ step + equations.right
    return math.hypot(np.linalg.norm(residual - held.T @ (held @ residual)), equations.left)


def _along(part: Triangle, step: np.ndarray, changes: np.ndarray, left: float) -> Affine:
    matrix = np.vstack([part.matrix @ changes, np.zeros(changes.shape[1])])
    return Affine(matrix, np.r_[part.matrix @ step + part.right, left])
