"""The verdict on a recipe, whose steps are all stated, where the ladder cannot confirm it.

Its network may be too large for its tangents to be spanned, or too rough for a Newton step. The default strategy then
solves the problem afresh and more closely. That solution only judges, and is never kept.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import replace

from pinnc import policy
from pinnc.diagnose.outcome import Outcome
from pinnc.estimate.reference import Reference
from pinnc.runtime.monitor import Monitor
from pinnc.spec import Plan, Settings, System
from pinnc.train.conclusion import conclude


def needs_reference(outcome: Outcome) -> bool:
    """A family is left to the ladder, which alone seeks out its smallest members; so is a law."""
    task = outcome.task
    own = task.domain.ranges or task.system.laws
    return outcome.fixed_steps and task.settings.tol > 0 and not (outcome.done or outcome.hopeless or own)


def against_reference(
    outcome: Outcome,
    monitor: Monitor,
    by_default: Callable[[float], tuple[System, Plan] | None],
    solve: Callable[[System, Plan, Monitor], Outcome],
) -> Outcome:
    """The same solution, with its distance from the reference as its estimate if the reference converges."""
    tol = outcome.task.settings.tol
    closer = min(tol, policy.LINEAR) / policy.REFERENCE_MARGIN
    if (problem := by_default(closer)) is None:
        return outcome
    logging.getLogger("pinnc").info("judging by a solve with the default settings, to %.1g", closer)
    allowed = min(monitor.limit - monitor.seconds, max(monitor.seconds, Settings.time))
    silent = Monitor(time.perf_counter(), allowed, lambda *_: None, lambda *_: None, monitor.interrupted, lambda _: {})
    if not (solved := solve(*problem, silent)).converges or solved.assessment is None:
        return outcome
    approximation, verdict = conclude(solved, silent)
    if not verdict.converged:
        return outcome
    reference = Reference(solved.task, approximation, solved.assessment, verdict)
    assessment = reference.assessed(outcome.task, outcome.approximation)
    if not assessment.estimate < policy.ROUGH:  # as it would be near another solution of a nonlinear problem
        far = "; the solution is far from the one that the default settings find"
        return replace(outcome, worst_equation=lambda: far + outcome.worst_equation())
    assessment = replace(assessment, penalty_bias=bool(outcome.assessment and outcome.assessment.penalty_bias))
    return replace(outcome, assessment=assessment, done=assessment.estimate < tol, cause=lambda: None)
