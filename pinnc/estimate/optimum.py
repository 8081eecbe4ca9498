"""The correction of a cost that is minimized directly: Newton's method in a tangent space, on Gauss rules.

A penalty that is too light leaves a bias. One that is too heavy *locks*: what the tangents cannot remove of the
residual outweighs the cost, and decides the solution. So each space gets the weight that it can bear.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import scipy
from scipy.linalg import lapack

from pinnc import policy
from pinnc.collocation.linearized import triangle, within_bounds
from pinnc.collocation.points import Peaks, draw_refined, gauss_rule, integral
from pinnc.collocation.rows import Block, Residual, Rows, in_parts
from pinnc.collocation.sizes import term_sizes
from pinnc.collocation.space import Space
from pinnc.collocation.task import Task
from pinnc.estimate.correction import ROWS_AT_ONCE, Correction, correction_work, rows_for
from pinnc.estimate.norms import Norms
from pinnc.estimate.sharpening import sharpens
from pinnc.linear.dense import Triangle
from pinnc.networks.approximation import Approximation
from pinnc.runtime.monitor import OutOfTime

Distance: TypeAlias = Callable[[np.ndarray, np.ndarray], float]

GUARD = (1e-6, 1e-3)  # the limits of the weight that scattered points have beside a rule's
DAMPING = 1e-9  # beside the cost, whose quadrature would drive the weakest tangents
FIRM_DAMPING = 1e-7  # where tangents are as steep as the rules allow, or rounding would decide where a bound is met
STRIDE = math.sqrt(10)  # from one weight of the cost to the next
PROBE = 1e-5  # of a read, for the second derivatives of a cost
LEAST_CURVATURE = 1e-6  # of that of the rows, so that rounding does not make a linear cost concave
MOST_STEPS = 30


def optimum_work(columns: int) -> float:
    return 3 * correction_work(columns)


def minimized(
    task: Task, start: Approximation, space: Space, norms: Norms, has_time: Callable[[float], bool], near: Peaks
) -> Correction:
    """As `correct`, but to the minimum, however many steps that takes. Its task has the weight that was chosen."""
    scattered, near = draw_refined(task, start, max(space.size, policy.LEAST_ROWS), near)
    blocks = _on_rules(task, scattered, start, rows_for(space.size))
    equations = [block for block in blocks if block.role == "residual"]
    costs = [block for block in blocks if block.role != "residual"]
    fresh, near = draw_refined(task, start, policy.LEAST_ROWS, near)

    def parts(some: Sequence[Block], at: Approximation) -> Iterator[Rows]:
        for rows in in_parts(replace(task, objective_weight=1.0), some, at, ROWS_AT_ONCE):
            if not has_time(2.0 * rows.batch.size * space.size**2):
                raise OutOfTime
            yield rows

    def distance(first: np.ndarray, second: np.ndarray) -> float:
        """Between the ends of two steps."""
        gaps = norms.gaps(space.corrected(current, first), space.corrected(current, second))
        return max(gap.relative for gap in gaps.values())

    current, total, settled, tol = start, np.zeros(space.size), False, task.settings.tol or policy.ACCURATE**2
    dampings = (FIRM_DAMPING if task.stage.bounds or sharpens(task) else DAMPING) * space.leverages(start)
    for count in range(MOST_STEPS):
        # The whole change is damped. Were it each step, they would creep on along the weakest tangents.
        damping = Triangle(np.diag(dampings).T, dampings * total)
        penalty = triangle(parts(equations, current), current, space)
        cost = triangle(parts(costs, current), current, space, damping)
        if equations and not count:
            task = replace(task, objective_weight=_bearable(penalty, cost, task.objective_weight, distance, tol))
        weight, plain = task.objective_weight, parts([block for block in costs if block.role == "plain"], current)
        free = _weighed(penalty, cost, weight)
        convex = _with_curvature(free, plain, current, space, weight)
        step = within_bounds(convex or free, space, current).step
        full, own = space.corrected(current, step), Rows(task, blocks, current)
        ends = _is_linear(own, current, full) or distance(0 * step, step) < policy.SETTLED_STEP * tol
        settled = ends and convex is not None
        share = 1.0 if settled else _descent(own, current, space, step, weight * dampings, total)
        current, total = space.corrected(current, share * step), total + share * step
        if settled or not share or not has_time(optimum_work(space.size)):
            break
    check = Rows(task, fresh, current)
    after = check.residual(current)
    return Correction(space, free, check, check.residual(start), after, current, (), near, settled=settled)


def _on_rules(task: Task, scattered: Sequence[Block], approximation: Approximation, nodes: int) -> list[Block]:
    """A residual's square, over its size, is integrated. In a layer that leaves the same bias as anywhere else.

    Its scattered points only stop what would hide between the nodes. They cause an error in proportion to their weight.
    """
    blocks = []
    for block in scattered:
        ruled = integral(task, block.term, block.role, gauss_rule(task, block.term, nodes))
        if block.role == "residual":
            batch = task.batch([(block.term, ruled.points)], approximation)
            weights = ruled.weights * term_sizes(batch, approximation, task.number_sizes, task.strict)
            ruled = replace(ruled, weights=weights / weights.sum())
            blocks.append(replace(block, weights=np.clip(task.settings.tol, *GUARD) * block.weights))
        blocks.append(ruled)
    return blocks


def _weighed(penalty: Triangle, cost: Triangle, weight: float) -> Triangle:
    return penalty.with_rows(np.asfortranarray(weight * cost.matrix), weight * cost.right, triangular=True)


def _bearable(penalty: Triangle, cost: Triangle, weight: float, distance: Distance, tol: float) -> float:
    """The cost's weight falls while the bias matters and is most of the residual, which then goes with its square."""

    @functools.cache
    def step(strides: int) -> np.ndarray:
        return _weighed(penalty, cost, weight / STRIDE**strides).step

    def defect(strides: int) -> float:
        return math.hypot(np.linalg.norm(penalty.matrix @ step(strides) + penalty.right), penalty.left)

    def is_biased(strides: int) -> bool:
        """Locking and quadrature move the solution too, but their moves do not shrink."""
        if not (moved := distance(step(strides), step(strides + 1))) > policy.HARMLESS_BIAS * tol:
            return False
        shrinks = moved > policy.ROUGH or distance(step(strides + 1), step(strides + 2)) < moved / 2
        return shrinks and defect(strides + 3) < defect(strides + 1) / policy.BIAS_FALL

    taken = 0
    while weight / STRIDE ** (taken + 1) > policy.LEAST_COST_WEIGHT and is_biased(taken):
        taken += 1
    return weight / STRIDE**taken


def _descent(
    rows: Rows, at: Approximation, space: Space, step: np.ndarray, dampings: np.ndarray, total: np.ndarray
) -> float:
    """The share of a step to take: all if that lowers the penalized cost, and else the best."""
    plain = np.repeat([block.role == "plain" for block in rows.blocks], [block.count for block in rows.blocks])
    base = rows.residual(at).scaled

    def rise(share: float) -> float:
        scaled = rows.residual(space.corrected(at, share * step)).scaled
        damping = dampings**2 * share * step @ (2 * total + share * step)
        return float(
            np.nan_to_num(
                (scaled - base) @ (base + np.where(plain, base, scaled)) + damping, nan=math.inf, posinf=math.inf
            )
        )

    if (full := rise(1.0)) < 0:
        return 1.0
    found = scipy.optimize.minimize_scalar(lambda power: rise(10**power), bounds=(-5, 0), options={"xatol": 0.03})
    return 10**found.x if found.fun < 0 else float(math.isfinite(full))  # rounding may hide what a short step gains


def _with_curvature(
    linearized: Triangle, plain: Iterator[Rows], at: Approximation, space: Space, weight: float
) -> Triangle | None:
    """With the true curvature of the costs that are no squares, in place of their rows'. None if it is not convex."""
    hessian = None
    for rows in plain:
        hessian = (1 + LEAST_CURVATURE) * np.eye(space.size) if hessian is None else hessian
        for left, right in _curvatures(rows, rows.residual(at), space):
            hessian += linearized.solve(weight * left, True) @ linearized.solve(weight * right, True).T
    if hessian is None:
        return linearized
    upper, failed = lapack.dpotrf((hessian + hessian.T) / 2)
    if failed:
        return None
    return Triangle(
        np.asfortranarray(upper @ linearized.matrix), Triangle(upper, linearized.right).solve(linearized.right, True)
    )


def _curvatures(rows: Rows, residual: Residual, space: Space) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pairs whose products add up to the Hessian of the costs, less the Gauss-Newton matrix of their rows."""
    at, values, batch = residual.approximation, residual.values, rows.batch
    gradients = rows.task.gradients(at, space)
    yield (own := rows.jacobian(residual, space, gradients)), -own

    def along(index: int, slopes: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """The Jacobian of one term, if these were its derivatives in the reads and the numbers."""
        placed, in_reads = batch.placed[index], [0 * one for one in values.in_reads]
        in_numbers = np.zeros((len(at.numbers), batch.size))
        in_reads[index], in_numbers[:, placed.rows] = np.split(slopes, [placed.reads])
        given = replace(values, in_reads=in_reads, in_some_numbers=lambda indices: in_numbers)
        return space.jacobian(batch, at, given, factors, gradients)[:, placed.rows]

    for index, (placed, reads) in enumerate(zip(batch.placed, batch.reads(at), strict=True)):
        sizes = [*abs(reads).max(axis=1), *(rows.task.number_sizes.get(name, 0.0) for name in at.numbers)]
        for variable in np.flatnonzero(sizes).tolist():
            unit = np.eye(len(sizes), 1, -variable)
            in_reads, in_numbers = np.split(PROBE * sizes[variable] * unit, [placed.reads])
            up, down = (placed.compute(reads + s * in_reads, at.vector + s * in_numbers[:, 0])[1:] for s in (1, -1))
            if (bends := (up - down) / (2 * PROBE * sizes[variable])).any():
                pulls = rows.factors * residual.scaled
                yield along(index, unit + 0 * bends, np.ones(batch.size)), along(index, bends, pulls)


def _is_linear(rows: Rows, first: Approximation, second: Approximation) -> bool:
    """Whether every term has the same slopes at both, so that one step has found the minimum."""
    task = rows.task
    varied = [index for index, name in enumerate(first.numbers) if name in task.number_sizes]

    def slopes(at: Approximation) -> Iterator[np.ndarray]:
        for batch in (rows.batch, *(total.batch for total in task.totals)):
            values = batch.evaluate(task.settled(at))
            yield from (*values.in_reads, values.in_some_numbers(varied)[varied])

    return all(np.allclose(*pair, rtol=1e-11, atol=0) for pair in zip(slopes(first), slopes(second), strict=True))
