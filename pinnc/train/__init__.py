"""The one trainer. It knows terms, regions and networks, and nothing of any particular equation."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pinnc.networks.approximation import Approximation
from pinnc.runtime.monitor import Monitor
from pinnc.spec import Plan, Progress, Stage, System, Verdict
from pinnc.train.conclusion import conclude, exact_errors
from pinnc.train.rounds import Training
from pinnc.train.start import begin
from pinnc.train.strategy import Strategy


def train(
    system: System,
    plan: Plan,
    started: float,
    start: Approximation | None = None,
    report: Callable[[Progress], None] = lambda progress: None,
    checkpoint: Callable[[Approximation, Progress], None] = lambda approximation, progress: None,
    interrupted: Callable[[], bool] = lambda: False,
) -> tuple[Approximation, Verdict]:
    """The best solution that can be found in the time, which runs from the `perf_counter` reading `started`."""
    stages = _still_ahead(plan, start)
    with np.errstate(all="ignore"):  # what is not finite is refused as a step, or named in the verdict

        def errors(shown: Approximation) -> dict[str, float]:
            return exact_errors(task, shown, plan.stages[-1].foci)

        monitor = Monitor(started, plan.settings.time, report, checkpoint, interrupted, errors)
        task, approximation = begin(system, plan, stages[0], start, monitor.has_time)
        functions = {name: replace(fitted, tangents=()) for name, fitted in approximation.functions.items()}
        training = Training(task, replace(approximation, functions=functions), monitor)
        strategy = Strategy(training, plan, stages, guided=bool(start or system.guesses))
        return conclude(strategy.run(), monitor)


def _still_ahead(plan: Plan, start: Approximation | None) -> tuple[Stage, ...]:
    """An earlier solution spares the stages that are easier than the problem it solved."""
    if start is None:
        return plan.stages
    harder = (
        stage
        for stage in plan.stages[:-1]
        if stage.horizon == 1
        and all(value <= start.numbers.get(name, value) for name, value in stage.parameters.items())
    )
    return (*harder, plan.stages[-1])
