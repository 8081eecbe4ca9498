"""What the noise in the data leaves uncertain of a fit, and whether the model fits them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pinnc.collocation.task import Task
from pinnc.estimate import propagation
from pinnc.estimate.assessment import Assessment
from pinnc.estimate.findings import attempted, listed, quoted
from pinnc.estimate.fit_modes import modes_of
from pinnc.estimate.norms import stated_integrals
from pinnc.estimate.scatter import Scatter
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import anywhere, evaluate, unweighted
from pinnc.verdict import Deviations, Verdict

NO_ERRORS = "there are no standard errors: "
NO_SCATTER = (
    f"{NO_ERRORS}the fit can pass through all of the data, so their scatter shows no noise; state it with `noise`"
)


def with_uncertainty(
    verdict: Verdict, task: Task, approximation: Approximation, assessment: Assessment | None
) -> Verdict:
    """The verdict on a fit, with its misfit and its errors. Whether it converged is not touched."""
    if not task.system.observations:
        return verdict
    misfits = _misfits(task, approximation)
    verdict = replace(verdict, misfit=float(_squares(task, misfits).sum() / 2))
    if not (assessment and assessment.factored):
        return verdict
    broken = replace(verdict, remarks=(f"{NO_ERRORS}the fit has no finite derivatives",))
    return attempted(lambda: _with_errors(verdict, task, approximation, assessment, misfits), broken)


def _misfits(task: Task, approximation: Approximation) -> list[np.ndarray]:
    """Of each observation, in units of its noise."""
    return [
        (evaluate(data.term, unweighted(task.domain, data.points), approximation, task.bases) - data.values)
        * np.sqrt(data.weights)
        for data in task.system.observations
    ]


def _squares(task: Task, misfits: list[np.ndarray]) -> np.ndarray:
    pairs = zip(misfits, task.system.observations, strict=True)
    return np.array([max(own @ own + data.left, 0.0) for own, data in pairs])


def _with_errors(
    verdict: Verdict, task: Task, approximation: Approximation, assessment: Assessment, misfits: list[np.ndarray]
) -> Verdict:
    assert assessment.factored
    system, modes = task.system, modes_of(assessment.factored(), assessment.isolated)
    if modes is None:
        return replace(verdict, remarks=(f"{NO_ERRORS}the data do not determine the solution",))

    def numerical() -> np.ndarray:
        if system.objectives or not (assessment.confirmed and assessment.compared):  # a cost causes a misfit too
            return np.full(len(misfits), np.inf)
        others = _misfits(task, task.settled(assessment.compared.ordered(system.numbers)))
        return np.array([np.square(own - other).sum() for own, other in zip(misfits, others, strict=True)])

    scatter, fits = tested(
        _squares(task, misfits),
        np.array([data.count for data in system.observations]) - modes.leverages,
        np.array([data.noise is not None for data in system.observations]),
        numerical,
    )
    remarks = (
        [misfit_remark([f"`{data.term.label}`" for data in system.observations], scatter)] if fits is False else []
    )
    verdict = replace(verdict, degrees_of_freedom=round(float(scatter.degrees.sum()), 6), model_fits=fits)
    if not all(one.squared for one in system.objectives):
        return replace(verdict, remarks=(f"{NO_ERRORS}they need a cost that is a sum of squares", *remarks))
    if not math.isfinite(scatter.pooled):
        return replace(verdict, remarks=(NO_SCATTER, *remarks))
    deviations = modes.deviations(scatter.factors, scatter.pooled, [assessment.unfelt()] if assessment.unfelt else [])
    verdict = with_deviations(replace(verdict, remarks=tuple(remarks)), task, approximation, deviations)
    if modes.complete:
        return verdict
    remark = f"the standard errors hold only the {deviations.count} largest modes, and may be too small"
    return replace(verdict, remarks=(*verdict.remarks, remark))


def tested(
    squares: np.ndarray, degrees: np.ndarray, stated: np.ndarray, numerical: Callable[[], np.ndarray]
) -> tuple[Scatter, bool | None]:
    """The scatter, and whether the model fits. A misfit that is the solution's own says nothing of the model."""
    scatter = Scatter(squares, degrees, stated, np.zeros(len(squares)))
    if not scatter.unexplained:
        return scatter, True if scatter.testable else None
    excused = replace(scatter, numerical=numerical())
    return excused, False if excused.unexplained else None


def with_deviations(verdict: Verdict, task: Task, approximation: Approximation, deviations: Deviations) -> Verdict:
    """With the standard errors of its unknowns and reports."""
    errors, remarks = _of_numbers(task, approximation, deviations), list(verdict.remarks)
    bounded = (one for one in task.system.numbers if one.role == "unknown")
    if pinned := [one.name for one in bounded if approximation.numbers[one.name] in (one.lower, one.upper)]:
        remarks.append(f"a bound holds {quoted(pinned)}: the errors are those without it, and reach only to one side")
    return replace(verdict, standard_errors=errors, deviations=deviations, remarks=tuple(remarks))


def misfit_remark(names: Sequence[str], scatter: Scatter) -> str:
    chosen = scatter.unexplained or []
    data = listed(list(dict.fromkeys(names[index] for index in chosen)))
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
