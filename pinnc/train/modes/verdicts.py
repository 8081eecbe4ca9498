"""One verdict for all modes. It has converged only if each of them has."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from pinnc.collocation.task import Task
from pinnc.diagnose.outcome import Outcome
from pinnc.linear.threads import own_threads
from pinnc.networks.approximation import Approximation
from pinnc.networks.experiments import joined
from pinnc.runtime.monitor import Monitor
from pinnc.spec import Experiments, Modes, Plan, System
from pinnc.train.conclusion import conclude, exact_errors
from pinnc.train.experiments.verdicts import merged
from pinnc.train.modes.strategy import ModeStrategy
from pinnc.verdict import Progress, Verdict


@own_threads()
def train_modes(
    system: System,
    plan: Plan,
    start: Approximation | None,
    started: float,
    report: Callable[[Progress], None],
    checkpoint: Callable[[Approximation, Progress], None],
    interrupted: Callable[[], bool],
) -> tuple[Approximation, Verdict]:
    """As `train`, with the modes of a vector of eigenvalues `joined`. A `start` only lends its patches."""
    modes, plain = system.modes, Task(system, plan.settings, plan.stages[-1], np.random.default_rng(0), {})
    assert modes and plan.tiles
    is_vector = modes.entries != (modes.eigenvalue,)

    def whole(solutions: Sequence[Approximation]) -> Approximation:
        return joined(solutions) if is_vector else solutions[0]

    monitor = Monitor(
        started, plan.settings.time, report, checkpoint, interrupted, lambda one: exact_errors(plain, one, ())
    )
    with np.errstate(all="ignore"):
        strategy = ModeStrategy(system, modes, plan, plan.tiles, start, monitor, whole)
        outcomes = strategy.outcomes()
        concluded = [_concluded(outcome, modes, index, monitor) for index, outcome in enumerate(outcomes)]
    solutions, verdicts = zip(*concluded, strict=True)
    shared = frozenset([*modes.entries, *modes.shared])
    sheet = Experiments("mode", tuple(str(index + 1) for index in range(len(solutions))), shared)
    verdict = merged(verdicts, sheet, monitor) if is_vector else verdicts[0]
    clusters = strategy.spectrum.clusters if strategy.spectrum and verdict.converged else []
    return whole(solutions), replace(verdict, remarks=tuple(_remarks(clusters, len(solutions))))


def _concluded(outcome: Outcome, modes: Modes, index: int, monitor: Monitor) -> tuple[Approximation, Verdict]:
    solution, verdict = conclude(outcome, monitor)
    gaps = outcome.assessment.gaps if outcome.assessment and verdict.estimates else {}
    bounds = {name: gaps[name].bound for name in modes.entries if name in gaps and not gaps[name].is_resolved}
    values = {name: 0.0 if name in bounds else solution.numbers[name] for name in modes.entries}
    solution = solution.with_numbers({**values, modes.eigenvalue: values[modes.entries[index]]})
    return solution, replace(verdict, unknowns=values, zero_within={**bounds, **verdict.zero_within})


def _remarks(clusters: Sequence[slice], count: int) -> Iterator[str]:
    for own in (own for own in clusters if own.stop - own.start > 1):
        which = f"modes {own.start + 1} {'and' if own.stop - own.start == 2 else 'to'} {own.stop}"
        beyond = f" (only those up to {count} were asked for)" * (own.stop > count)
        yield f"{which} share an eigenvalue, so any sum of them is a mode too{beyond}"
