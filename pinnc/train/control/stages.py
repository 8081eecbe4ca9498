"""Lowers the smoothings of a problem that patches cannot take, by solving it again on one network for each value."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pinnc import policy
from pinnc.collocation.sizes import term_sizes
from pinnc.collocation.task import Task
from pinnc.diagnose.outcome import Outcome
from pinnc.estimate.bias import Bias, bias, is_on
from pinnc.estimate.norms import Norms
from pinnc.networks.approximation import Approximation
from pinnc.runtime.monitor import Monitor
from pinnc.spec import Plan, System

SAMPLES = 8192


def in_stages(
    system: System,
    plan: Plan,
    start: Approximation | None,
    monitor: Monitor,
    solved: Callable[[System, Plan, Approximation | None], Outcome],
) -> Outcome:
    """Each stage is solved only as closely as its bias deserves."""
    tol, names = plan.settings.tol, [name for one in system.smoothings for name in (one.number, one.step) if name]
    numbers = {name: (start.numbers.get(name, 0.0) if start else 0.0) or policy.OFF for name in names}
    before: tuple[Approximation, Bias] | None = None
    aim, expected, kept = policy.AIMED_BIAS * tol, policy.ROUGH / 3, None
    for _ in range(policy.MOST_STATIONS):
        staged = replace(system, numbers=tuple(replace(n, value=numbers.get(n.name, n.value)) for n in system.numbers))
        needed = max(expected * policy.STAGE_ACCURACY, tol - aim)
        outcome = solved(staged, replace(plan, settings=replace(plan.settings, tol=needed)), start)
        task, solution = replace(outcome.task, settings=plan.settings), outcome.approximation
        sample = partial(task.sample, count=SAMPLES)
        found = bias(Norms(task, solution, sample), sample, solution, before)
        assessment = outcome.assessment and found.added_to(outcome.assessment)
        done = bool(outcome.done and assessment and assessment.confirmed and assessment.estimate < tol)
        cause = outcome.cause if outcome.hopeless or not found.finding(system) else partial(found.finding, system)
        judged = replace(outcome, task=task, assessment=assessment, done=done, cause=cause)
        kept = judged if kept is None or judged.rank[:2] <= kept.rank[:2] else kept
        if done or not (outcome.converges and monitor.has_time()):
            break
        start, expected = solution, min(found.relative / policy.SHARPER**0.5, policy.ROUGH / 3)
        if not found.relative < aim:
            on = (one for one in system.smoothings if is_on(one, numbers))
            numbers |= {one.number: numbers[one.number] / policy.SHARPER for one in on}
            numbers |= dict(_first_values(task, solution))
            before = solution, found
    assert kept
    return kept


def _first_values(task: Task, solution: Approximation) -> Iterator[tuple[str, float]]:
    """A price at which its control just reaches its bounds, or a penalty that loads an equation by its typical size."""
    for one in (one for one in task.system.smoothings if solution.numbers[one.number] >= policy.OFF):
        if one.control:
            pull = task.batch([(one.excess, task.sample(one.excess.region, 512))], solution).evaluate(solution).values
            yield from ((name, float(pull.max()) or 1.0) for name in (one.number, one.step) if name)
            continue
        batch = task.batch(((term, task.sample(term.region, 512)) for term in task.system.residuals), solution)
        index = list(solution.numbers).index(one.number)
        loads = batch.evaluate(solution.with_numbers({one.number: 1.0})).in_numbers[index]
        shares = np.nan_to_num(loads / term_sizes(batch, solution, task.number_sizes), posinf=0.0, neginf=0.0)
        if largest := max(math.sqrt(np.mean(shares[placed.rows] ** 2)) for placed in batch.placed):
            yield one.number, largest
