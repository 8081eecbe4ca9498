"""The numbers that a solve reports, and whether it converged."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pinnc.collocation.points import is_interior
from pinnc.collocation.task import Task
from pinnc.diagnose.strays import stray_read
from pinnc.estimate.correction import correct
from pinnc.estimate.findings import Finding, attempted
from pinnc.estimate.gaps import Gap
from pinnc.estimate.ladder import Judgement
from pinnc.estimate.norms import COST, Gauge, stated_integrals, stated_numbers
from pinnc.estimate.smoothing import smoothing_errors
from pinnc.geometry import Focus
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import anywhere, evaluate, integrated, unweighted
from pinnc.spec import Samples, Verdict
from pinnc.train.diagnosis import diagnose
from pinnc.train.strategy import Strategy

QUADRATURE = Finding(
    "quadrature",
    "an integral limits the accuracy",
    "split it where its integrand jumps, or substitute where that is singular",
)
UNDETERMINED = Finding(
    "undetermined",
    "the data do not determine the solution that closely, as another smoothing of them shows",
    "measure at more points or with more digits; if the data have noise, state it with `noise`",
)


def exact_errors(task: Task, approximation: Approximation, foci: tuple[Focus, ...]) -> dict[str, float]:
    """Relative L2 errors against `exact`. It draws on no random numbers, so it cannot steer training."""
    system, errors = task.system, {}
    for name, exact in system.exact.items():
        term = system.outputs[name].term
        assert term.region is not None
        if isinstance(exact, Samples):
            points = unweighted(system.domain, exact.points)
            points, known = points._replace(normal=system.domain.normals(term.region, points.at)), exact.values
        else:
            points = system.domain.quadrature(term.region, 4000, foci)
            known = evaluate(exact, points, approximation)
        squares = (evaluate(term, points, approximation, task.bases) - known) ** 2
        errors[name] = math.sqrt(points.weight @ squares / (points.weight @ known**2 or points.weight.sum()))
    return errors


def conclude(strategy: Strategy) -> tuple[Approximation, Verdict]:
    training, monitor, best = strategy.training, strategy.monitor, strategy.best
    task, tol = training.task, strategy.settings.tol
    approximation, numbers, slips = _numbers(task, training.approximation, best)
    stray = attempted(lambda: stray_read(task, approximation), None)
    gaps, limit = ({}, stray) if stray else _final_gaps(strategy, numbers, slips)
    estimates = {name: gap.relative for name, gap in gaps.items()}
    estimate = max(estimates.values(), default=math.inf)
    converged = strategy.done and not (strategy.evidence.hopeless or limit) and estimate < tol
    message, hint = ("converged", "") if converged else diagnose(strategy, gaps, limit)
    bounds = {name: gaps[name].bound for name in numbers if name in gaps and not gaps[name].is_resolved}
    numbers |= dict.fromkeys(bounds, 0.0)
    misfit = _misfit(task, approximation)
    interior = next(filter(is_interior, training.blocks), None)
    return approximation, Verdict(
        converged,
        estimate,
        estimates,
        message,
        hint,
        monitor.steps,
        monitor.seconds,
        cost=numbers.get(COST),
        unknowns={number.name: numbers[number.name] for number in task.system.numbers if number.role == "unknown"},
        reports={name: numbers[name] for name in task.system.reports},
        errors=monitor.errors(approximation),
        misfit=misfit,
        standard_errors={} if best is None or misfit is None else attempted(lambda: _standard_errors(best, misfit), {}),
        zero_within={"cost" if name == COST else name: bound for name, bound in bounds.items()},
        collocation=None if interior is None else (interior.points.at, interior.emphasis),
    )


def _numbers(
    task: Task, trained: Approximation, best: Judgement | None
) -> tuple[Approximation, dict[str, float], dict[str, float]]:
    """The solution with its integrals by adaptive quadrature; its numbers; and the quadrature's error in each."""
    system, approximation, rtol = task.system, trained if best is None else best.approximation, 1e-4
    if best is not None:  # the rule's tolerance is relative to the integral of the absolute value
        shares = [best.gaps[name].error / (best.gaps[name].typical or 1.0) for name in best.gauge.numbers]
        rtol = float(np.clip(np.nan_to_num(min([best.estimate, *shares])) / 10, 1e-14, 1e-6))
    integrals = stated_integrals(system)
    approximation, errors = integrated(integrals, approximation, system.domain, task.stage.foci, rtol, task.bases)
    numbers, slips = {one.name: approximation.numbers[one.name] for one in system.numbers if one.role == "unknown"}, {}
    for name, term in stated_numbers(system).items():
        values = task.batch([(term, anywhere(system.domain))], approximation).evaluate(approximation)
        numbers[name] = float(values.values[0])
        slips[name] = float(np.abs(values.in_numbers[:, 0]) @ [errors.get(one, 0.0) for one in approximation.numbers])
    return approximation, numbers, slips


def _final_gaps(
    strategy: Strategy, numbers: Mapping[str, float], slips: Mapping[str, float]
) -> tuple[dict[str, Gap], Finding | None]:
    """The ladder's gaps, if they count, with the errors that all its rungs share; and the one that misses `tol`."""
    best, tol = strategy.best, strategy.settings.tol
    if strategy.plan.unseen:
        return {}, Finding("unseen", strategy.plan.unseen[0], "widen it, or split the integral there")
    if best is None or not best.confirmed:
        return {}, None
    gaps = {name: replace(gap, size=abs(numbers.get(name, gap.size))) for name, gap in best.gaps.items()}
    limit = None
    for finding, measure in (
        (QUADRATURE, lambda: dict(slips)),
        (QUADRATURE, lambda: _quadrature_errors(best)),
        (UNDETERMINED, lambda: smoothing_errors(best.judge, best.gauge)),
    ):
        errors = attempted(measure, dict.fromkeys(gaps, math.inf))
        gaps = {name: gap.plus(errors.get(name, 0.0)) for name, gap in gaps.items()}
        if strategy.done and not limit and not all(gap.relative < tol for gap in gaps.values()):
            limit = finding
    return gaps, limit


def _quadrature_errors(judgement: Judgement) -> dict[str, float]:
    """What the fixed rules of inner integrals cause, from a correction under rules with twice the nodes."""
    judge, solution = judgement.judge, judgement.judge.after.approximation
    if (finer := judge.check.task.system.finer) is None:
        return {}
    task = replace(judge.check.task, system=finer(), crowded={}).sized_for(solution)
    space = replace(judge.space, spans=judge.space.spans[-len(solution.functions) :])
    better, gauge = correct(task, solution, space, lambda work: True).undamped, Gauge(task, solution)
    # At an end where the integrand is singular, twice the nodes may take off only half of the error.
    return {name: 2 * gap.error for name, gap in judgement.gauge.gaps(solution, better, gauge).items()}


def _misfit(task: Task, approximation: Approximation) -> float | None:
    squares = []
    for data in task.system.observations:
        errors = evaluate(data.term, unweighted(task.domain, data.points), approximation, task.bases) - data.values
        squares.append(np.square(errors if data.noise is None else errors / data.noise).sum())
    return float(sum(squares) / 2) if squares else None


def _standard_errors(judgement: Judgement, misfit: float) -> Mapping[str, float]:
    """From the inverse of the Gauss-Newton matrix, in which the equations are all but exact constraints."""
    judge = judgement.judge
    task, observations = judge.check.task, judge.check.task.system.observations
    factor = task.trust / task.objective_size
    if any(data.noise is None for data in observations):
        freedom = sum(len(data.values) for data in observations) - len(judge.space.unknowns)
        factor *= math.sqrt(2 * misfit / freedom) if freedom > 0 else math.inf
    return {
        name: float(factor * np.linalg.norm(judge.linearized.solve(gradient, transposed=True)))
        for name, gradient in judge.space.gradients().items()
        if name in judgement.gauge.unknowns
    }
