"""Why a solve did not converge, in the user's terms, and what to try."""

import math
from collections.abc import Mapping

from pinnc.collocation.points import draw
from pinnc.collocation.rows import Residual, Rows
from pinnc.diagnose.undefined import undefined
from pinnc.estimate.findings import Finding, attempted, worst_equation
from pinnc.estimate.gaps import Gap
from pinnc.estimate.isolation import PLAINLY_STABLE
from pinnc.train.strategy import Strategy

SPENT = 0.5  # of the time: training leaves the rest to the judge
ROUNDING = 1e-11  # an estimate


def diagnose(strategy: Strategy, gaps: Mapping[str, Gap], limit: Finding | None) -> tuple[str, str]:
    """`gaps` are those that count as estimates. `limit` is what bars a solution that the ladder had accepted."""
    if limit and not gaps:
        return limit.message, limit.hint
    ending, hint = (limit.message, limit.hint) if limit else _ending(strategy, gaps)
    return attempted(lambda: _explained(strategy, gaps, ending, hint), (ending, hint))


def _explained(strategy: Strategy, gaps: Mapping[str, Gap], ending: str, hint: str) -> tuple[str, str]:
    monitor, best, training = strategy.monitor, strategy.best, strategy.training
    if best is None:
        rows = Rows(training.task, draw(training.task, 1000), training.approximation)
        residual = rows.residual(training.approximation)
    else:
        rows, residual = best.judge.check, best.judge.before
    if not monitor.interrupted() and (found := _cause(strategy, rows, residual)):
        return found.message, found.hint
    where = "" if strategy.done else worst_equation(rows, residual)
    if best is None:
        return f"{ending} before the error could be estimated{where}", hint
    if not gaps:
        return f"{ending}: the error is not known, as no correction confirmed it{where}", hint
    worst = max(gaps, key=lambda name: gaps[name].relative)
    estimate = gaps[worst].relative
    error = f"the error in {worst} is about {estimate:.1e}"
    if not gaps[worst].is_resolved and not gaps[worst].negligible:
        error = f"no digit of {worst} is known, as it is so small beside the rest of the solution"
        hint += "; or solve for a logarithm, or on a smaller range"
    elif not best.isolated and estimate < strategy.settings.tol:
        error += ", but it is not yet clear that the solution is isolated"
    if estimate > ROUNDING:
        error += where
    if best.mode.amplification > PLAINLY_STABLE**2:
        error += f"; the problem is ill-conditioned, and amplifies residuals {best.mode.amplification:.0e} times"
    return f"{ending}: {error}", hint


def _cause(strategy: Strategy, rows: Rows, residual: Residual) -> Finding | None:
    """What the judgements found, on evidence that may not have been enough to stop for."""
    evidence, best = strategy.evidence, strategy.best
    if best and best.confirmed and best.isolated and math.isfinite(best.estimate) and not evidence.hopeless:
        return None
    return (
        evidence.blow_up
        or (evidence.finding if evidence.hopeless or evidence.streak > 1 else None)
        or undefined(evidence.system, rows.batch, residual.approximation)
    )


def _ending(strategy: Strategy, gaps: Mapping[str, Gap]) -> tuple[str, str]:
    """Why the solve stopped, and what would take it further."""
    monitor, settings, best = strategy.monitor, strategy.settings, strategy.best
    if monitor.interrupted():
        return "the solve was interrupted", "continue it with `--resume`"
    if settings.tol == 0:
        return "no error is under `tol = 0`", "give a positive tolerance to have a verdict"
    if gaps and best and best.isolated and best.change < ROUNDING:
        return "rounding limits the accuracy", "double precision cannot give more"
    if best and best.gauge.task.penalized and best.trusted:
        hint = "raise the weights in `penalty(...)`, or leave `formulation` out"
        return "the penalized solution is not the optimum", hint
    if not strategy.open_ended and monitor.has_time():
        return "the optimizers took all their steps", "give them more steps, or leave `optimizer` out"
    if monitor.seconds > SPENT * monitor.limit:
        return "the time ran out", "continue with `--resume`, or give it more `--time`"
    hint = "give a `guess`, try another `--seed`, or solve an easier case first and start `--from` it"
    return "training made no more progress", hint
