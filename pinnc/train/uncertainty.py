"""What the noise in the data leaves uncertain of a fit, and whether the model fits them."""

import math
from dataclasses import replace

import numpy as np

from pinnc.collocation.task import Task
from pinnc.estimate import propagation
from pinnc.estimate.assessment import Assessment
from pinnc.estimate.findings import attempted, quoted
from pinnc.estimate.fit_modes import modes_of
from pinnc.estimate.norms import stated_integrals
from pinnc.estimate.scatter import Scatter
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import anywhere, evaluate, unweighted
from pinnc.spec import Deviations, Verdict

NO_ERRORS = "there are no standard errors: "


def with_uncertainty(
    verdict: Verdict, task: Task, approximation: Approximation, assessment: Assessment | None
) -> Verdict:
    """The verdict on a fit, with its misfit and its errors. Whether it converged is not touched."""
    if not task.system.observations:
        return verdict
    misfits = _misfits(task, approximation)
    verdict = replace(verdict, misfit=float(sum(own @ own for own in misfits) / 2))
    if not (assessment and assessment.factored):
        return verdict
    broken = replace(verdict, remarks=(f"{NO_ERRORS}the fit has no finite derivatives",))
    return attempted(lambda: _with_errors(verdict, task, approximation, assessment, misfits), broken)


def _misfits(task: Task, approximation: Approximation) -> list[np.ndarray]:
    """Of each observation, in units of its noise."""
    return [
        (evaluate(data.term, unweighted(task.domain, data.points), approximation, task.bases) - data.values)
        / (1.0 if data.noise is None else data.noise)
        for data in task.system.observations
    ]


def _with_errors(
    verdict: Verdict, task: Task, approximation: Approximation, assessment: Assessment, misfits: list[np.ndarray]
) -> Verdict:
    assert assessment.factored
    system, modes = task.system, modes_of(assessment.factored(), assessment.isolated)
    if modes is None:
        return replace(verdict, remarks=(f"{NO_ERRORS}the data do not determine the solution",))
    scatter = Scatter(
        np.array([own @ own for own in misfits]),
        np.array([len(own) for own in misfits]) - modes.leverages,
        np.array([data.noise is not None for data in system.observations]),
        np.zeros(len(misfits)),
    )
    if scatter.unexplained:  # a misfit that the solution's error or a cost causes says nothing of the model
        numerical = np.full(len(misfits), np.inf)
        if assessment.confirmed and assessment.compared and not system.objectives:
            others = _misfits(task, task.settled(assessment.compared.ordered(system.numbers)))
            numerical = np.array([np.square(own - other).sum() for own, other in zip(misfits, others, strict=True)])
        excused = replace(scatter, numerical=numerical)
        scatter, fits = excused, (False if excused.unexplained else None)
    else:
        fits = True if scatter.testable else None
    remarks = [] if fits is not False else [_misfit_remark(task, scatter)]
    verdict = replace(verdict, degrees_of_freedom=round(float(scatter.degrees.sum()), 6), model_fits=fits)
    if not all(one.squared for one in system.objectives):
        return replace(verdict, remarks=(f"{NO_ERRORS}they need a cost that is a sum of squares", *remarks))
    if not math.isfinite(scatter.pooled):
        cause = "the fit can pass through all of the data, so their scatter shows no noise; state it with `noise`"
        return replace(verdict, remarks=(NO_ERRORS + cause, *remarks))
    deviations = modes.deviations(scatter.factors, scatter.pooled)
    errors = _of_numbers(task, approximation, deviations)
    bounded = (one for one in system.numbers if one.role == "unknown")
    if pinned := [one.name for one in bounded if approximation.numbers[one.name] in (one.lower, one.upper)]:
        remarks.append(f"a bound holds {quoted(pinned)}: the errors are those without it, and reach only to one side")
    if not modes.complete:
        remarks.append(f"the standard errors hold only the {deviations.count} largest modes, and may be too small")
    return replace(verdict, standard_errors=errors, deviations=deviations, remarks=tuple(remarks))


def _misfit_remark(task: Task, scatter: Scatter) -> str:
    chosen = scatter.unexplained or []
    data = quoted(dict.fromkeys(task.system.observations[index].term.label for index in chosen))
    return (
        f"the model does not fit the data: the misfit in {data} is {scatter.of(chosen):.3g} times the stated noise "
        f"(chi-square {scatter.squares[chosen].sum():.4g} on {scatter.degrees[chosen].sum():.4g} degrees of freedom), "
        "and the standard errors are widened to match"
    )


def _of_numbers(task: Task, approximation: Approximation, deviations: Deviations) -> dict[str, float]:
    """Of the unknowns and the reports."""
    system, point = task.system, anywhere(task.domain)
    unknowns = (one.name for one in system.numbers if one.role == "unknown")
    errors = {name: float(np.linalg.norm(deviations.numbers[name])) for name in unknowns}
    if system.reports:
        integrals, foci = stated_integrals(system), task.stage.foci
        deviations = propagation.with_totals(deviations, integrals, approximation, task.domain, foci, task.bases)
    for name, term in system.reports.items():
        errors[name] = float(propagation.standard_errors(term, point, approximation, deviations, task.bases)[0])
    return errors
