"""How well the data determine the functions that were left to them. If hardly, the fit has not converged."""

import math
from dataclasses import replace

import numpy as np

from pinnc import policy
from pinnc.collocation.scales import mean_and_variation
from pinnc.collocation.splines import without_equation
from pinnc.collocation.task import Task
from pinnc.estimate import propagation
from pinnc.estimate.assessment import Assessment
from pinnc.estimate.findings import Finding, attempted, place, quoted
from pinnc.geometry import Whole
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import evaluate
from pinnc.verdict import Deviations, Smoothed, Verdict

NODES = 1000


def with_determination(
    verdict: Verdict, task: Task, approximation: Approximation, assessment: Assessment | None
) -> Verdict:
    names = [name for group in task.smoothed for name in group if name in task.smoothing]
    if not (names and assessment):
        return verdict
    found = {name: _measured(task, approximation, verdict.deviations, name) for name in names}
    remarks = [remark for own, remark in found.values() if own.standard_error > task.settings.tol]
    if close := [name for name, (own, _) in found.items() if not own.standard_error > task.settings.tol]:
        remarks.append(f"of all that fit the data, {quoted(close)} {'is' if len(close) == 1 else 'are'} the smoothest")
    smoothed = {name: own for name, (own, _) in found.items()}
    verdict = replace(verdict, smoothed=smoothed, remarks=(*verdict.remarks, *remarks))
    finding = attempted(lambda: _decided_by_smoothing(task, verdict, assessment), None)
    for own, remark in found.values() if verdict.converged else ():
        if own.standard_error > policy.UNDETERMINED:
            finding = finding or Finding("undetermined", remark, "measure there too, or state a condition")
    if finding is None or not assessment.isolated:  # a change that nothing holds back has a message of its own
        return verdict
    return replace(verdict, converged=False, message=finding.message, hint=finding.hint)


def _measured(
    task: Task, approximation: Approximation, deviations: Deviations | None, name: str
) -> tuple[Smoothed, str]:
    """With the same in words."""
    output, weight = task.system.outputs[name], task.smoothing[name]
    if deviations is None:
        return Smoothed(weight, math.nan, math.nan), ""
    rule = task.domain.quadrature(output.term.region or Whole(), NODES)
    mean, variation = mean_and_variation(evaluate(output.term, rule, approximation, task.bases), rule.weight)
    # A coefficient or a source may well be constant, while the level of a field, such as 300 K, would hide its doubt.
    size = (math.hypot(mean, variation) if name in without_equation(task.system) else variation) or 1.0
    errors = propagation.standard_errors(output.term, rule, approximation, deviations, task.bases) / size
    whole = math.sqrt(np.average(errors**2, weights=rule.weight))
    share = float(np.average(errors > policy.UNDETERMINED, weights=rule.weight))
    where = place(task.system, rule.at[np.argmax(errors)], output.axes, 2)
    figures = f"its standard error is {_percent(whole)} of its size, and {_percent(errors.max())} near {where}"
    remark = f"`{name}` is smoothed to suit the data: {figures}"
    if share:
        remark = f"the data leave `{name}` undetermined on {_percent(share)} of its region: {figures}"
    return Smoothed(weight, whole, share), remark


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"


def _decided_by_smoothing(task: Task, verdict: Verdict, assessment: Assessment) -> Finding | None:
    """An unknown that can be traded for a free function, as `D` for `f` in `D*lap(u) = f`, has only the prior."""
    unknowns = list(task.space([]).unknowns)
    if not (unknowns and assessment.factored):
        return None
    factored = assessment.factored()
    rows = factored.soft_rows(factored.to_unknowns())
    shares = np.diag(rows.smoothing) / np.diag(rows.total)
    most, tol = policy.DECIDED_BY_SMOOTHING[verdict.converged], task.settings.tol

    def is_known(name: str) -> bool:
        is_close = verdict.standard_errors.get(name, math.inf) < tol * abs(verdict.unknowns[name])
        return is_close and verdict.estimates.get(name, 0.0) < tol

    doubtful = [
        one.name
        for one, share in zip(unknowns, shares, strict=True)
        if one.role == "unknown" and share > most and not is_known(one.name)
    ]
    if not doubtful:
        return None
    free = quoted(name for group in task.smoothed for name in group)
    message = (
        f"the data do not determine {quoted(doubtful)}: a change in {free} can make up for it, so smoothing decides"
    )
    return Finding("undetermined", message, "fix it, state a condition, or observe another quantity")
