"""The one trainer. It knows terms, regions and networks, and nothing of any particular equation."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from pinnc.collocation.splines import smoothed
from pinnc.collocation.task import Task, trained_terms
from pinnc.diagnose.outcome import Outcome
from pinnc.estimate.findings import attempted
from pinnc.linear.threads import own_threads
from pinnc.networks.approximation import Approximation
from pinnc.networks.batch import bases_for
from pinnc.networks.experiments import joined
from pinnc.runtime.monitor import Monitor
from pinnc.spec import Plan, Stage, System
from pinnc.train.conclusion import conclude, exact_errors
from pinnc.train.control.stages import in_stages
from pinnc.train.laws.passes import with_laws
from pinnc.train.many_rows import with_few_rows
from pinnc.train.patches import PatchStrategy, blank_functions
from pinnc.train.recipes import against_reference, needs_reference
from pinnc.train.rounds import Training
from pinnc.train.start import begin
from pinnc.train.strategy import Strategy
from pinnc.train.windows.control import ControlStrategy
from pinnc.train.windows.strategy import WindowStrategy
from pinnc.verdict import Progress, Verdict


@own_threads()
def train(
    system: System,
    plan: Plan,
    started: float,
    start: Approximation | None = None,
    resumed: Approximation | None = None,
    report: Callable[[Progress], None] = lambda progress: None,
    checkpoint: Callable[[Approximation, Progress], None] = lambda approximation, progress: None,
    interrupted: Callable[[], bool] = lambda: False,
    by_default: Callable[[float], tuple[System, Plan] | None] = lambda tol: None,
) -> tuple[Approximation, Verdict]:
    """The best solution that can be found in the time, which runs from the `perf_counter` reading `started`.

    `start` is any earlier solution, and `resumed` is the same if that is of this very problem. `by_default` gives the
    same stated problem with no setting but a tolerance.
    """
    plain = Task(system, plan.settings, plan.stages[-1], np.random.default_rng(0), {})

    def errors(shown: Approximation) -> dict[str, float]:
        bases = bases_for(trained_terms(system))  # which training has compiled
        patched = any(fitted.patches for fitted in shown.functions.values())
        return exact_errors(plain if patched else replace(plain, bases=bases), shown, plain.stage.foci)

    monitor = Monitor(started, plan.settings.time, report, checkpoint, interrupted, errors)
    with np.errstate(all="ignore"):  # what is not finite is refused as a step, or named in the verdict
        outcome = _solved(system, plan, monitor, start, resumed)
        monitor.settle(outcome.approximation, outcome.rank[1])
        if needs_reference(outcome) and monitor.has_time():
            outcome = attempted(lambda: against_reference(outcome, monitor, by_default, _solved), outcome)
        return conclude(outcome, monitor)


def blank_solution(plan: Plan, members: int) -> Approximation:
    """Zero everywhere: all that there is before the first step. A series has so many `members`."""
    blank = Approximation(blank_functions(plan, np.random.default_rng(plan.settings.seed)), {})
    return joined([blank] * members) if members else blank


def _solved(
    system: System,
    plan: Plan,
    monitor: Monitor,
    start: Approximation | None = None,
    resumed: Approximation | None = None,
) -> Outcome:
    def solve(own: System, earlier: Approximation | None) -> Outcome:
        return _in_passes(own, plan, monitor, earlier or start, earlier or resumed)

    return with_few_rows(system, plan.settings.tol, monitor, solve)


def _in_passes(
    system: System, plan: Plan, monitor: Monitor, start: Approximation | None, resumed: Approximation | None = None
) -> Outcome:
    if system.laws and not any(data.is_prior for data in system.observations):
        return with_laws(system, plan, start, monitor, lambda own, steps, first: _in_passes(own, steps, monitor, first))
    if system.smoothings and not plan.tiles:
        return in_stages(system, plan, start, monitor, partial(_by_strategies, resumed=None, monitor=monitor))
    return _by_strategies(system, plan, start, resumed, monitor)


def _by_strategies(
    system: System, plan: Plan, start: Approximation | None, resumed: Approximation | None, monitor: Monitor
) -> Outcome:
    stages, tiles = _still_ahead(plan, start), plan.tiles
    outcomes: list[Outcome] = []
    monitor.release()

    def try_patches(failed: float) -> bool:
        """Whether patches have the solution. They are tried once, when one network has failed often enough."""
        if tiles and failed >= tiles.patience and not outcomes:
            monitor.hand_over()
            if tiles.windows is None:
                outcomes.append(PatchStrategy(system, plan, tiles, start, resumed, monitor).run())
            elif tiles.windows.two_way:
                outcomes.append(ControlStrategy(system, plan, tiles, tiles.windows, start, monitor).run())
            else:
                outcomes.append(WindowStrategy(system, plan, tiles, tiles.windows, resumed, monitor).run())
            monitor.hand_over()
        return any(outcome.converges for outcome in outcomes)

    earlier = start.functions.values() if start and (resumed or not start.window_tolerance) else ()
    smooths = smoothed(system) and plan.settings.network.name != "patches"  # which only one network does
    solved = not smooths and try_patches(math.inf if any(fitted.patches for fitted in earlier) else 0)
    if outcomes and (solved or outcomes[0].exhausted or outcomes[0].final):
        return outcomes[0]
    task, approximation = begin(system, plan, stages[0], start, monitor.has_time)
    functions = {name: replace(fitted, tangents=()) for name, fitted in approximation.functions.items()}
    training = Training(task, replace(approximation, functions=functions), monitor)
    outcomes.append(Strategy(training, plan, stages, bool(start or system.guesses), try_patches).run())
    return _better(*outcomes)


def _better(*outcomes: Outcome) -> Outcome:
    """One network's comes last. Where neither has an estimate, windows that got some way keep their solution."""
    best, first, last = min(reversed(outcomes), key=lambda outcome: outcome.rank), outcomes[0], outcomes[-1]
    if first.approximation.window_tolerance and (first.final or math.isinf(best.rank[1])):
        cause = attempted(last.cause, None)
        return replace(first, cause=last.cause) if cause and cause.cause == "shock" else first
    return best


def _still_ahead(plan: Plan, start: Approximation | None) -> tuple[Stage, ...]:
    """An earlier solution spares the stages that are easier than the problem it solved."""
    if start is None:
        return plan.stages
    harder = (
        stage
        for stage in plan.stages[:-1]
        if all(value <= start.numbers.get(name, value) for name, value in stage.parameters.items())
    )
    return (*harder, plan.stages[-1])
