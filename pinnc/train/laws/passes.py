"""Passes of an ordinary fit, from a heavy smoothing of the laws to the one under which the data are most likely."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pinnc import policy
from pinnc.collocation.task import Task
from pinnc.diagnose.outcome import Outcome
from pinnc.estimate.assessment import FurtherError
from pinnc.estimate.findings import Finding, attempted
from pinnc.estimate.visits import visited
from pinnc.networks.approximation import Approximation
from pinnc.runtime.monitor import Monitor
from pinnc.spec import LawNumbers, Plan, System
from pinnc.train.laws.basis import laid, relaid
from pinnc.train.laws.choice import Choice, chosen, spread
from pinnc.train.laws.prior import WithPriors, with_priors, without_priors

UNSETTLED = Finding(
    "unsettled", "the smoothing of a law has not settled", "give the law a `guess`, or state the `noise`"
)


def with_laws(
    system: System,
    plan: Plan,
    start: Approximation | None,
    monitor: Monitor,
    solve: Callable[[System, Plan, Approximation | None], Outcome],
) -> Outcome:
    """The first pass is rough, as it only shows which values are visited and how much to smooth."""
    tol, names = plan.settings.tol, [LawNumbers.of(law.name).smoothing for law in system.laws]
    numbers, aim, failed = first_numbers(system, plan, start), max(tol, policy.LINEAR), False
    ranges: dict[str, tuple[float, float]] = {}
    tried: list[np.ndarray] = []
    if plan.tiles and system.domain.axes == 1:  # where patches take a fraction of one network's time
        plan = replace(plan, tiles=replace(plan.tiles, patience=0))
    for _ in range(policy.MOST_LAW_PASSES):
        own = replace(plan, settings=replace(plan.settings, tol=aim))
        outcome = _as_stated(
            solve(with_priors(system, numbers, ranges), own, start and start.with_numbers(numbers)), tol
        )
        task, start, choice = outcome.task, outcome.approximation, attempted(functools.partial(chosen, outcome), None)
        if choice is None and (failed or outcome.hopeless or not monitor.has_time()):
            return _unsettled(outcome, UNSETTLED if outcome.done else None)
        # A law that is too stiff to follow the data may leave no solution to choose from.
        lighter = Choice(np.array([numbers[name] for name in names]) / policy.LAW_FALL, settled=False)
        failed, choice = failed or choice is None, choice or lighter
        tried.append(np.array([numbers[name] for name in names]))
        choice = _out_of_a_cycle(choice, tried)
        start = start.with_numbers(dict(zip(names, choice.smoothings.tolist(), strict=True)))
        moved, ranges = _followed(task, start)
        if choice.settled and not (choice.blurred or moved) and (aim <= tol or outcome.done):
            return _with_errors(outcome, choice.errors)
        if not monitor.has_time():
            return replace(_unsettled(outcome, None), exhausted=True)
        numbers = {name: start.numbers[name] for name in numbers} | moved
        aim = min(aim, tol) / (policy.CLEARER if choice.blurred and aim <= tol else 1.0)
        if plan.tiles and not any(one.patches for one in start.functions.values()):  # they have had their try
            plan = replace(plan, tiles=replace(plan.tiles, patience=max(plan.tiles.patience, 1)))
    return _unsettled(outcome, UNSETTLED)


def first_numbers(system: System, plan: Plan, start: Approximation | None) -> dict[str, float]:
    """Each law as an earlier solution left it; or else its guess, with a smoothing that leaves it few cosines."""
    task, found = Task(system, plan.settings, plan.stages[-1], np.random.default_rng(0), {}), dict[str, float]()
    blank = Approximation({}, {one.name: one.value for one in system.numbers})
    for law in system.laws:
        *others, weights = names = LawNumbers.of(law.name)
        if start and names.smoothing in start.numbers:
            found |= {name: start.numbers[name] for name in (*map(str, others), *weights)}
        else:
            found |= laid(task, law, law.guess, blank, law.visited)
            found[names.smoothing] = policy.FIRST_LAW_SMOOTHING * spread(system)
    return found


def _out_of_a_cycle(choice: Choice, tried: list[np.ndarray]) -> Choice:
    """Two smoothings may be about as likely, and each may point to the other. The lighter one has the safer band."""
    again = any(np.abs(np.log(choice.smoothings / one)).max() < np.log(policy.SETTLED_LAW) for one in tried[:-1])
    if choice.errors and again and choice.smoothings.prod() > tried[-1].prod():
        return replace(choice, smoothings=tried[-1], settled=True)
    return choice


def _followed(task: Task, solution: Approximation) -> tuple[dict[str, float], dict[str, tuple[float, float]]]:
    """The numbers of the laws that must be laid anew; and the values over which each is judged."""
    moved, ranges = dict[str, float](), {}
    for law in task.system.laws:
        own, others = (
            visited(task, (one for one in law.visits if one.trained == kind), solution) for kind in (True, False)
        )
        moved |= relaid(task, law, solution, (min(own[0], others[0]), max(own[1], others[1])))
        ranges[law.name] = own if own[0] <= own[1] else law.visited
    return moved, ranges


def _as_stated(inner: Outcome, tol: float) -> Outcome:
    """The outcome of a pass, for the problem with its own data and its own tolerance."""
    task, assessment = inner.task, inner.assessment
    task = replace(task, system=without_priors(task.system), settings=replace(task.settings, tol=tol))
    if assessment and (factored := assessment.factored):
        count, isolated = len(task.system.observations), assessment.isolated
        assessment = replace(assessment, factored=functools.cache(lambda: WithPriors(factored(), count, isolated)))
    done = bool(assessment and assessment.confirmed and assessment.isolated and assessment.estimate < tol)
    return replace(inner, task=task, assessment=assessment, done=done)


def _unsettled(outcome: Outcome, finding: Finding | None) -> Outcome:
    """Its gaps are those from a fit under another smoothing than the rule's, and so no estimate."""
    assessment = outcome.assessment and replace(outcome.assessment, confirmed=False)
    return replace(outcome, assessment=assessment, done=False, cause=lambda: outcome.cause() or finding)


def _with_errors(outcome: Outcome, errors: tuple[FurtherError, ...]) -> Outcome:
    if not (own := outcome.assessment):
        return outcome
    return replace(outcome, assessment=replace(own, further_errors=(*own.further_errors, *errors)))
