"""Whether a `minimize` is at a local minimum: the curvature of the cost along changes that keep the equations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh

from pinnc.collocation.projections import pinned_numbers
from pinnc.collocation.rows import Rows
from pinnc.collocation.space import Space
from pinnc.estimate.findings import Finding
from pinnc.estimate.isolation import is_linear
from pinnc.estimate.ladder import Judgement
from pinnc.linear.dense import Triangle
from pinnc.networks.approximation import Approximation, Fitted, Span
from pinnc.spec import VALUE, VARIATION, Integral, System, Term

DIRECTIONS = 48
LEAKS = (1e-6, 1e-4, 1e-2)  # by how much a change may miss the equations
ROUGHNESS = 1e-6  # the price of a unit step in the weights, which keeps the basis well conditioned
NODES = 1024
PROBE = 1e-4


@dataclass(frozen=True)
class SecondVariation:
    """Half the second variation: its gradient at a step, and its value there as a sum of many shares."""

    gradient: Callable[[np.ndarray], np.ndarray]
    shares: Callable[[np.ndarray], np.ndarray]


def saddle(judgement: Judgement) -> Finding | None:
    judge, norms = judgement.judge, judgement.norms
    system, approximation = norms.task.system, judge.before.approximation
    if not (system.curvature or system.objectives):
        return None
    # The last copy is shaken, so it has tangents even where the solution is zero.
    space = replace(judge.space, spans=judge.space.spans[-len(approximation.functions) :])
    form = _derived(judgement, space) if system.curvature else _differenced(judgement, space)
    if form is None:
        return None
    seen, equations = norms.jacobian(approximation, space), _constraints(judge.check, judgement, space)
    for leak in LEAKS:
        if len(basis := _feasible(seen, equations / leak)):
            break
    else:
        return None
    hessian = basis @ np.transpose([form.gradient(direction) for direction in basis])
    if not np.isfinite(hessian).all():
        return None
    step = np.linalg.eigh(hessian + hessian.T)[1][:, 0] @ basis
    shares = form.shares(step)
    doubt = 10 * (np.linalg.norm(step @ equations) * min(judgement.mode.amplification, 100) + judgement.estimate)
    if not shares.sum() < -(doubt + 1e-5) * np.abs(shares).sum():
        return None
    message = f"this is a saddle of the cost, not a minimum: the cost falls with a change in {norms.peak(step @ seen)}"
    hint = "if the cost has no lower bound, add a bound or a term that grows; if it has one, give another `guess`"
    return Finding("saddle", message, hint)


def _constraints(rows: Rows, judgement: Judgement, space: Space) -> np.ndarray:
    """The Jacobian of the stated equations, and of the bounds that are met: (columns, rows)."""
    residual, system = judgement.judge.before, rows.task.system
    kept = [
        np.full(block.count, True)
        if block.role == "penalty" or block.term.constrains
        else _at_bound(system, block.term, slopes)
        for block, slopes in zip(rows.blocks, residual.values.in_reads, strict=True)
    ]
    jacobian = rows.jacobian(residual, space, rows.task.gradients(residual.approximation, space))
    jacobian = jacobian[:, np.concatenate(kept) & rows.vanishing]
    if rows.task.penalized:  # these rows are weighed against the cost, not against their own size
        jacobian /= np.linalg.norm(jacobian) / np.sqrt(space.size) or 1.0
    pinned = pinned_numbers(rows.task, residual.approximation)
    active = [column for unknown, column in space.unknown_columns().items() if unknown.name in pinned]
    return np.hstack([jacobian, np.eye(space.size)[:, active]])


def _at_bound(system: System, term: Term, slopes: np.ndarray) -> np.ndarray:
    """Where the condition on a bounded control has come down to `u = bound`."""
    own = [read.derivative == VALUE and system.outputs[read.function].role == "control" for read in term.reads]
    if len(own) != len(slopes) or all(own):
        return np.full(slopes.shape[1], False)
    return ~slopes[~np.array(own)].any(axis=0)


def _feasible(seen: np.ndarray, equations: np.ndarray) -> np.ndarray:
    """The smoothest steps that the norms see more than the equations do, orthonormal in them: (steps, columns)."""
    triangle = Triangle.damping(ROUGHNESS, len(seen))
    for rows in (seen, equations):
        triangle = triangle.with_rows(rows.T.copy(order="F"), np.zeros(rows.shape[1])) if rows.size else triangle
    whitened = triangle.solve(seen, transposed=True)
    shares, vectors = eigh(whitened @ whitened.T, subset_by_value=(0.9, np.inf))
    steps = triangle.solve(vectors / np.sqrt(shares))
    return (steps @ np.linalg.eigh(steps.T @ steps)[1][:, :DIRECTIONS]).T


def _derived(judgement: Judgement, space: Space) -> SecondVariation:
    """From `System.curvature`. A variation is one more function, which is all tangent; a number's is only a bias."""
    task, solution = judgement.norms.task, judgement.norms.task.settled(judgement.judge.before.approximation)
    first = next(iter(solution.functions.values()))
    zeros = {name: Fitted(f.network, 0 * f.weights, 0.0, f.scale) for name, f in solution.functions.items()}
    zeros |= {k.name: Fitted(first.network, 0 * first.weights, 0.0, size) for k, size in space.unknowns.items()}
    base = replace(solution, functions={**solution.functions, **{VARIATION + name: f for name, f in zeros.items()}})
    spans = [replace(span, function=VARIATION + span.function) for span in space.spans]
    spans += [Span(VARIATION + k.name, 0 * first.weights, np.array([first.layout.size - 1])) for k in space.unknowns]
    varied = Space(spans, {})
    inner: Sequence[Integral] = [one for one in task.system.integrals if one.integrand.reads_a_variation]
    task = replace(task, nodes=NODES).with_totals(inner, base)
    rules = [
        task.sample(None, 1) if term.region is None else task.domain.quadrature(term.region, NODES, task.stage.foci)
        for term in task.system.curvature
    ]
    batch = task.batch(zip(task.system.curvature, rules, strict=True), base)
    weights = np.concatenate([rule.weight for rule in rules])

    def at(step: np.ndarray) -> Approximation:
        return task.settled(varied.corrected(base, step))

    def gradient(step: np.ndarray) -> np.ndarray:
        moved = at(step)
        return varied.jacobian(batch, moved, batch.evaluate(moved), weights, task.gradients(moved, varied)).sum(axis=1)

    return SecondVariation(gradient, lambda step: weights * batch.evaluate(at(step)).values)


def _differenced(judgement: Judgement, space: Space) -> SecondVariation | None:
    """From differences of a cost that is minimized directly. None if it is evidently convex, or the equations bend."""
    judge = judgement.judge
    solution, task = judge.before.approximation, judge.check.task
    rows = Rows(task, [block for block in judge.check.blocks if block.role not in ("residual", "penalty")], solution)
    plain = np.repeat([block.role == "plain" for block in rows.blocks], [block.count for block in rows.blocks])
    base, probe = rows.residual(solution), judge.space.corrected(solution, PROBE * judgement.mode.step)
    pairs = zip(base.values.in_reads, rows.residual(probe).values.in_reads, strict=True)
    if not plain.any() and all(np.array_equal(*pair) for pair in pairs):
        return None
    if not is_linear(judge, judge.check.residual(probe).values):
        return None

    def slope(step: np.ndarray) -> np.ndarray:
        moved = rows.residual(space.corrected(solution, step))
        jacobian = rows.jacobian(moved, space, task.gradients(moved.approximation, space))
        return jacobian @ np.where(plain, base.scaled, moved.scaled)

    def costs(step: np.ndarray) -> np.ndarray:
        scaled = rows.residual(space.corrected(solution, step)).scaled
        return scaled * np.where(plain, 2 * base.scaled, scaled)

    level = slope(np.zeros(space.size))
    return SecondVariation(
        lambda step: slope(PROBE * step) - level,
        lambda step: costs(100 * PROBE * step) + costs(-100 * PROBE * step) - 2 * costs(0 * step),
    )
