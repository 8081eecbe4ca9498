"""Why a solve did not converge, in the user's terms, and what to try."""

from collections.abc import Mapping

from pinnc import policy
from pinnc.diagnose.outcome import Outcome
from pinnc.estimate.findings import Finding, attempted
from pinnc.estimate.gaps import Gap
from pinnc.runtime.monitor import Monitor


def diagnose(outcome: Outcome, monitor: Monitor, gaps: Mapping[str, Gap], limit: Finding | None) -> tuple[str, str]:
    """`gaps` are those that count as estimates. `limit` is what bars a solution that its strategy had accepted."""
    if limit and not gaps:
        return limit.message, limit.hint
    ending, hint = (limit.message, limit.hint) if limit else _ending(outcome, monitor, gaps)
    return attempted(lambda: _explained(outcome, monitor, gaps, ending, hint), (ending, hint))


def _explained(outcome: Outcome, monitor: Monitor, gaps: Mapping[str, Gap], ending: str, hint: str) -> tuple[str, str]:
    if not monitor.interrupted() and (found := outcome.cause()):
        return found.message, found.hint
    assessment, where = outcome.assessment, "" if outcome.done else outcome.worst_equation()
    if assessment is None:
        return f"{ending} before the error could be estimated{where}", hint
    if not gaps:
        return f"{ending}: the error is not known, as no correction confirmed it{where}", hint
    worst = max(gaps, key=lambda name: gaps[name].relative)
    estimate = gaps[worst].relative
    error = f"the error in {worst} is about {estimate:.1e}"
    if not gaps[worst].is_resolved and not gaps[worst].negligible:
        error = f"no digit of {worst} is known, as it is so small beside the rest of the solution"
        hint += "; or solve for a logarithm, or on a smaller range"
    elif not assessment.isolated and estimate < outcome.task.settings.tol:
        error += ", but it is not yet clear that the solution is isolated"
    if estimate > policy.ERROR_AT_ROUNDING:
        error += where
    if assessment.amplification > policy.PLAINLY_STABLE**2:
        error += f"; the problem is ill-conditioned, and amplifies residuals {assessment.amplification:.0e} times"
    return f"{ending}: {error}", hint


def _ending(outcome: Outcome, monitor: Monitor, gaps: Mapping[str, Gap]) -> tuple[str, str]:
    """Why the solve stopped, and what would take it further."""
    assessment = outcome.assessment
    if monitor.interrupted():
        return "the solve was interrupted", "continue it with `--resume`"
    if outcome.task.settings.tol == 0:
        return "no error is under `tol = 0`", "give a positive tolerance to have a verdict"
    if gaps and assessment and assessment.isolated and assessment.at_rounding:
        return "rounding limits the accuracy", "double precision cannot give more"
    if assessment and assessment.penalty_bias:
        hint = "raise the weights in `penalty(...)`, or leave `formulation` out"
        return "the penalized solution is not the optimum", hint
    if outcome.fixed_steps and monitor.has_time():
        return "the optimizers took all their steps", "give them more steps, or leave `optimizer` out"
    if outcome.exhausted or monitor.seconds > (1 - policy.MOST_RESERVE) * monitor.limit:
        return "the time ran out", "continue with `--resume`, or give it more `--time`"
    hint = "give a `guess`, try another `--seed`, or solve an easier case first and start `--from` it"
    return "training made no more progress", hint
