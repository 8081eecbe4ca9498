"""Experiments are fitted together if they have unknowns and data, and otherwise solved one by one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pinnc import policy
from pinnc.linear.threads import own_threads
from pinnc.networks.approximation import Approximation
from pinnc.networks.experiments import joined
from pinnc.runtime.monitor import Monitor
from pinnc.spec import Experiments
from pinnc.train import train
from pinnc.train.experiments.experiment import Job
from pinnc.train.experiments.fit import JointFit
from pinnc.train.experiments.laws import LawFit
from pinnc.train.experiments.verdicts import merged
from pinnc.verdict import Progress, Verdict

REPORTS = 20  # in all, of a sweep: each costs time in proportion to the number of experiments


@own_threads()
def train_experiments(
    jobs: Sequence[Job],
    sheet: Experiments,
    started: float,
    report: Callable[[Progress], None],
    checkpoint: Callable[[Approximation, Progress], None],
    interrupted: Callable[[], bool],
) -> tuple[Approximation, Verdict]:
    """As `train`, with the solutions `joined`. If they share no unknown, those that the fit fails get a try alone."""
    monitor = Monitor(started, jobs[0].plan.settings.time, report, checkpoint, interrupted, lambda _: {})
    solutions, verdicts = [job.start if job.resumed else None for job in jobs], list[Verdict | None]([None] * len(jobs))

    def tell(stage: str, losses: Mapping[str, float], shown: Sequence[Approximation | None]) -> None:
        monitor.tell(stage, losses, whole := joined(shown), whole)

    if all(job.joins for job in jobs):
        fit = (LawFit if jobs[0].system.laws else JointFit)(jobs, sheet, monitor, tell)
        with np.errstate(all="ignore"):
            solutions[:], verdicts[:] = zip(*fit.run(), strict=True)
    pending = [index for index, one in enumerate(verdicts) if not (one and one.converged)]
    if jobs[0].system.laws or any(one.role == "unknown" and one.name in sheet.shared for one in jobs[0].system.numbers):
        pending = []
    for done, index in enumerate(sorted(pending, key=lambda index: solutions[index] is not None)):
        if any(solutions) and not monitor.has_time():
            break
        solution, verdict = _alone(jobs[index], monitor, len(pending) - done)
        monitor.steps += verdict.steps
        if not (before := verdicts[index]) or verdict.converged or verdict.estimate < before.estimate:
            solutions[index], verdicts[index] = solution, verdict
        if not (done + 1) % math.ceil(len(pending) / REPORTS):
            worst = max(one.estimate for one in verdicts if one)
            monitor.estimate = worst if math.isfinite(worst) else None
            tell(f"{done + 1} of {len(pending)} experiments", {}, solutions)
    rows = zip(jobs, solutions, verdicts, strict=True)
    verdicts = [job.placed(solution, verdict) if solution and verdict else None for job, solution, verdict in rows]
    return joined(solutions), merged(verdicts, sheet, monitor)


def _alone(job: Job, monitor: Monitor, left: int) -> tuple[Approximation, Verdict]:
    """With so much of the time that one which fails leaves some to those after it."""
    time = max(monitor.limit - monitor.seconds, 0.0) * policy.TIME_SHARES / (left - 1 + policy.TIME_SHARES)
    plan = replace(job.plan, settings=replace(job.plan.settings, time=time))
    resumed = job.start if job.resumed else None
    return train(
        job.system, plan, monitor.started + monitor.seconds, job.start, resumed, interrupted=monitor.interrupted
    )
