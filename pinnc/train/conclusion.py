"""The numbers that a solve reports, and whether it converged."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pinnc.collocation.task import Task
from pinnc.components import modulus, other_part
from pinnc.diagnose.evidence import UNTESTED
from pinnc.diagnose.messages import diagnose
from pinnc.diagnose.outcome import Outcome
from pinnc.diagnose.strays import stray_read
from pinnc.estimate.assessment import QUADRATURE, Assessment, FurtherError
from pinnc.estimate.findings import Finding, attempted
from pinnc.estimate.gaps import Gap
from pinnc.estimate.norms import COST, stated_integrals, stated_numbers
from pinnc.estimate.visits import out_of_range
from pinnc.estimate.watches import Missed, missed
from pinnc.geometry import Focus
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import anywhere, evaluate, integrated, unweighted
from pinnc.runtime.monitor import Monitor
from pinnc.spec import Samples
from pinnc.train.determination import with_determination
from pinnc.train.laws.verdict import with_visited
from pinnc.train.uncertainty import with_uncertainty
from pinnc.verdict import Verdict


def exact_errors(task: Task, approximation: Approximation, foci: tuple[Focus, ...]) -> dict[str, float]:
    """Relative L2 errors against `exact`. It draws on no random numbers, so it cannot steer training."""
    system, norms = task.system, {}
    for name, exact in system.exact.items():
        term = system.outputs[name].shown or system.outputs[name].term
        assert term.region is not None
        if isinstance(exact, Samples):
            points = unweighted(system.domain, exact.points)
            points, known = points._replace(normal=system.domain.normals(term.region, points.at)), exact.values
        else:
            points = system.domain.quadrature(term.region, 4000, foci)
            known = evaluate(exact, points, approximation)
        points = points._replace(weight=points.weight * _reached(task, approximation, points.at))
        squares = np.where(points.weight > 0, evaluate(term, points, approximation, task.bases) - known, 0.0) ** 2
        norms[name] = np.array([points.weight @ squares, points.weight @ known**2, points.weight.sum()])
    wholes = {name: own + norms.get(other_part(name) or "", 0.0) for name, own in norms.items()}
    return {name: math.sqrt(error / (size or measure)) for name, (error, size, measure) in wholes.items()}


def _reached(task: Task, approximation: Approximation, at: np.ndarray) -> np.ndarray:
    """Which points lie in a time that the windows cover."""
    patches, axis = next(iter(approximation.functions.values())).patches, task.domain.space
    if not (patches and approximation.window_tolerance):
        return np.full(len(at), True)
    return (patches.tiling.lower[:, axis].min() <= at[:, axis]) & (at[:, axis] <= patches.tiling.upper[:, axis].max())


def conclude(outcome: Outcome, monitor: Monitor) -> tuple[Approximation, Verdict]:
    task, assessment, tol = outcome.task, outcome.assessment, outcome.task.settings.tol
    unseen = Missed((), {}, None)
    if assessment and assessment.confirmed:
        unseen = attempted(
            lambda: missed(task, outcome.approximation, assessment.amplification), Missed((), {}, UNTESTED)
        )
    approximation, numbers, slips = _numbers(task, outcome.approximation, assessment, unseen)
    stray = attempted(lambda: stray_read(task, approximation), None) or unseen.finding
    if assessment and assessment.confirmed:
        stray = stray or attempted(lambda: out_of_range(task, approximation), UNTESTED)
    gaps, limit = ({}, stray) if stray else _final_gaps(outcome, numbers, slips)
    estimates = {name: gap.relative for name, gap in gaps.items()}
    estimate = max(estimates.values(), default=math.inf)
    converged = outcome.done and not (outcome.hopeless or limit) and estimate < tol
    message, hint = ("converged", "") if converged else diagnose(outcome, monitor, gaps, limit)
    bounds = {name: gaps[name].bound for name in numbers if name in gaps and not gaps[name].is_resolved}
    numbers |= dict.fromkeys(bounds, 0.0)
    verdict = Verdict(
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
        zero_within={"cost" if name == COST else name: bound for name, bound in bounds.items()},
        switches=outcome.switches,
        collocation=outcome.collocation,
    )
    verdict = with_uncertainty(verdict, task, approximation, assessment)
    verdict = with_determination(verdict, task, approximation, assessment)
    return approximation, with_visited(verdict, task, approximation)


def _numbers(
    task: Task, approximation: Approximation, assessment: Assessment | None, unseen: Missed
) -> tuple[Approximation, dict[str, float], dict[str, float]]:
    """The solution with its integrals by adaptive quadrature; its numbers; and the quadrature's error in each."""
    system, rtol, tol, enough = task.system, 1e-4, task.settings.tol, math.inf
    if not _reached(task, approximation, np.array([task.domain.lower, task.domain.upper])).all():
        return approximation, dict.fromkeys(stated_numbers(system), math.nan), {}
    if assessment:  # the rule's tolerance is relative to the integral of the absolute value
        gaps = [gap for name, gap in assessment.gaps.items() if name in stated_numbers(system)]
        shares = [gap.error / (gap.typical or 1.0) for gap in gaps]
        rtol = float(np.clip(np.nan_to_num(min([assessment.estimate, *shares])) / 10, 1e-14, 1e-6))
        spare = min((tol - gap.relative for gap in gaps if gap.relative < tol), default=tol)
        enough = math.inf if unseen.foci else float(np.clip(spare / 2, tol / 100, tol / 10))
    integrals, foci = stated_integrals(system), (*task.stage.foci, *unseen.foci)
    approximation, errors = integrated(
        integrals, approximation, system.domain, foci, rtol, task.bases, enough, task.stage.details
    )
    numbers, slips = {one.name: approximation.numbers[one.name] for one in system.numbers if one.role == "unknown"}, {}
    doubts = [errors.get(name, 0.0) + unseen.totals.get(name, 0.0) for name in approximation.numbers]
    for name, term in stated_numbers(system).items():
        values = task.batch([(term, anywhere(system.domain))], approximation).evaluate(approximation)
        numbers[name] = float(values.values[0])
        slips[name] = float(np.abs(values.in_numbers[:, 0]) @ doubts)
    return approximation, numbers, slips


def _final_gaps(
    outcome: Outcome, numbers: Mapping[str, float], slips: Mapping[str, float]
) -> tuple[dict[str, Gap], Finding | None]:
    """The gaps, if they count, with the further errors; and the first of those that makes them miss `tol`."""
    assessment, tol = outcome.assessment, outcome.task.settings.tol
    if outcome.unseen:
        return {}, Finding("unseen", outcome.unseen[0], "widen it, or split the integral there")
    if assessment is None or not assessment.confirmed:
        return {}, None
    gaps = {
        name: replace(gap, size=modulus(name, numbers) if name in numbers else gap.size)
        for name, gap in assessment.gaps.items()
    }
    limit = None
    shared = FurtherError(QUADRATURE, lambda: slips), assessment.geometry_error(outcome.task.system)
    for further in (*shared, *assessment.further_errors):
        errors: Mapping[str, float] = attempted(further.measure, dict.fromkeys(gaps, math.inf))
        gaps = {name: gap.plus(errors.get(name, 0.0)) for name, gap in gaps.items()}
        if outcome.done and not limit and not all(gap.relative < tol for gap in gaps.values()):
            limit = further.finding
    return gaps, limit
