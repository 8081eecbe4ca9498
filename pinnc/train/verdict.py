"""The numbers that a solve reports, and whether it converged."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pinnc.geometry import Focus
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import anywhere, evaluate, integrated, unweighted
from pinnc.spec import Samples, Verdict
from pinnc.train.collocation import is_interior
from pinnc.train.correction import correct
from pinnc.train.diagnosis import diagnose
from pinnc.train.gauge import Gauge, relative, stated_integrals, stated_numbers
from pinnc.train.ladder import Judgement
from pinnc.train.sizes import term_sizes
from pinnc.train.strategy import Strategy
from pinnc.train.task import Task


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
    system, approximation = task.system, training.approximation if best is None else best.approximation
    rtol = 1e-4 if best is None else float(np.clip(best.estimate / 10, 1e-12, 1e-6))
    approximation, slips = integrated(
        stated_integrals(system), approximation, system.domain, task.stage.foci, rtol, task.bases
    )
    estimates, numbers = {} if best is None else dict(best.estimates), {}
    for name, term in stated_numbers(system).items():
        batch = task.batch([(term, anywhere(system.domain))], approximation)
        values = batch.evaluate(approximation)
        numbers[name] = float(values.values[0])
        if best is not None:
            slip = np.abs(values.in_numbers[:, 0]) @ [slips.get(total, 0.0) for total in approximation.numbers]
            typical = term_sizes(batch, approximation, best.gauge.task.number_sizes)[0]
            estimates[name] += float(relative(slip, abs(numbers[name]), typical))
    if best is not None and best.trusted and not monitor.interrupted():
        for name, gap in _quadrature_gaps(best).items():
            estimates[name] += gap
    estimate = max(estimates.values(), default=math.inf)
    converged = strategy.done and not strategy.evidence.hopeless and estimate < tol
    message, hint = ("converged", "") if converged else diagnose(strategy, estimates)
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
        cost=numbers.pop("the cost", None),
        unknowns={
            number.name: approximation.numbers[number.name] for number in system.numbers if number.role == "unknown"
        },
        reports=numbers,
        errors=monitor.errors(approximation),
        misfit=misfit,
        standard_errors={} if best is None or misfit is None else _standard_errors(best, misfit),
        collocation=None if interior is None else (interior.points.at, interior.emphasis),
    )


def _quadrature_gaps(judgement: Judgement) -> dict[str, float]:
    """The error that the fixed rules of inner integrals cause, from a correction under rules with twice the nodes."""
    judge, solution = judgement.judge, judgement.judge.after.approximation
    if (finer := judge.check.task.system.finer) is None:
        return {}
    task = replace(judge.check.task, system=finer(), crowded={}).sized_for(solution)
    space = replace(judge.space, spans=judge.space.spans[-len(solution.functions) :])
    better, gauge = correct(task, solution, space, lambda work: True).undamped, Gauge(task, solution)
    # At an end where the integrand is singular, twice the nodes may take off only half of the error.
    return {name: 2 * gap for name, gap in judgement.gauge.gaps(solution, better, gauge).items()}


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
