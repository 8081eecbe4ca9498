"""Why a solve did not converge, in the user's terms, and what to try."""

import math
from collections.abc import Mapping

import numpy as np

from pinnc.train.collocation import draw
from pinnc.train.findings import Finding, named, near
from pinnc.train.freedom import freedom
from pinnc.train.isolation import PLAINLY_STABLE
from pinnc.train.ladder import Judgement
from pinnc.train.rows import Residual, Rows
from pinnc.train.strategy import Strategy
from pinnc.train.undefined import undefined

SPENT = 0.5  # of the time: training leaves the rest to the judge
ROUNDING = 1e-11  # an estimate


def diagnose(strategy: Strategy, estimates: Mapping[str, float]) -> tuple[str, str]:
    monitor, best, training = strategy.monitor, strategy.best, strategy.training
    if best is None:
        rows = Rows(training.task, draw(training.task, 1000), training.approximation)
        residual = rows.residual(training.approximation)
    else:
        rows, residual = best.judge.check, best.judge.before
    if not monitor.interrupted() and (found := _cause(strategy, rows, residual)):
        return found.message, found.hint
    ending, hint = _ending(strategy, estimates)
    if best is None:
        return f"{ending} before the error could be estimated{_worst_equation(rows, residual)}", hint
    worst = max(estimates, key=estimates.__getitem__)
    error = f"the error in {worst} is about {estimates[worst]:.1e}"
    if not best.trusted:
        error = f"the error in {worst} may be {estimates[worst]:.0e} or more, as no correction could confirm it"
    elif not best.isolated and best.estimate < strategy.settings.tol:
        error += ", but it is not yet clear that the solution is isolated"
    if not strategy.done and estimates[worst] > ROUNDING:
        error += _worst_equation(rows, residual)
    if best.trusted and best.mode.amplification > PLAINLY_STABLE**2:
        error += f"; the problem is ill-conditioned, and amplifies residuals {best.mode.amplification:.0e} times"
    return f"{ending}: {error}", hint


def _cause(strategy: Strategy, rows: Rows, residual: Residual) -> Finding | None:
    """What is wrong with the problem itself, on evidence that may not have been enough to stop for."""
    evidence, best = strategy.evidence, strategy.best
    if best and best.trusted and best.isolated and math.isfinite(best.estimate) and not evidence.hopeless:
        return None
    return (
        evidence.blow_up
        or (evidence.finding if evidence.hopeless or evidence.streak > 1 else None)
        or undefined(evidence.system, rows.batch, residual.approximation)
        or (freedom(best) if best and _is_free(best) else None)
    )


def _is_free(judgement: Judgement) -> bool:
    """Whether the equations hold well, and yet the amplification is too large to have settled."""
    mode = judgement.mode
    return judgement.trusted and mode.amplification > PLAINLY_STABLE**3 and mode.defect < 1e-4


def _ending(strategy: Strategy, estimates: Mapping[str, float]) -> tuple[str, str]:
    """Why the solve stopped, and what would take it further."""
    monitor, settings, best = strategy.monitor, strategy.settings, strategy.best
    estimate = max(estimates.values(), default=math.inf)
    less = f", or accept it with `--tol {2 * estimate:.0e}`" if best and best.trusted and estimate < 0.1 else ""
    if monitor.interrupted():
        return "the solve was interrupted", "continue it with `--resume`"
    if strategy.done:
        return (
            "an integral limits the accuracy",
            f"split it where its integrand jumps, or substitute where that is singular{less}",
        )
    if settings.tol == 0:
        return "no error is under `tol = 0`", "give a positive `--tol` to have a verdict"
    if less and best and best.isolated and estimate < ROUNDING:
        return "rounding limits the accuracy", less.removeprefix(", or ")
    if best and best.gauge.task.penalized and best.trusted:
        hint = f"raise the weights in `penalty(...)`, or leave `formulation` out{less}"
        return "the penalized solution is not the optimum", hint
    if not strategy.open_ended and monitor.has_time():
        return "the optimizers took all their steps", f"give them more steps, or leave `optimizer` out{less}"
    if monitor.seconds > SPENT * monitor.limit:
        return "the time ran out", f"continue with `--resume`, or give it more `--time`{less}"
    hint = "give a `guess`, try another `--seed`, or solve an easier case first and start `--from` it"
    return "training made no more progress", hint + less


def _worst_equation(rows: Rows, residual: Residual) -> str:
    pairs = zip(rows.blocks, rows.by_block(np.abs(residual.scaled)), strict=True)
    equations = [(block, scaled) for block, scaled in pairs if block.role in ("residual", "penalty")]
    if not equations:
        return ""
    block, scaled = max(equations, key=lambda pair: np.linalg.norm(pair[1]))
    return f"; {named(block.term)} holds worst{near(rows.task.system, block.term, block.points.at[np.argmax(scaled)])}"
