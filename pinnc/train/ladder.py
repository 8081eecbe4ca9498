"""A ladder of ever richer corrections, in which each rung judges the one before."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from pinnc.networks.approximation import Approximation, Fitted, Span
from pinnc.networks.architectures import initial_weights
from pinnc.networks.hardware import hardware
from pinnc.train.correction import Correction, Spikes, correct, correction_work, persevered
from pinnc.train.gauge import Gauge
from pinnc.train.isolation import Mode, is_isolated, is_steep, weakest_mode
from pinnc.train.monitor import Monitor
from pinnc.train.space import span_at
from pinnc.train.task import Task
from pinnc.train.witness import Witness, witness

COPIES = (1, 2, 3, 4, 6, 8, 11, 15, 20)  # of each network's tangent space, on each rung
SHAKE = 0.05
FEW_AXES = 4
FLAT = 1e-4  # the spread of a nearly linear network's first layer
MOST_COLUMNS = 7000  # on a CPU, as is the next
MOST_COLUMNS_A_COPY = 3000
SHARE = 1000  # the columns that a copy of a larger model gives
LIGHT = 1e-6  # more damping would hide an error that the equations barely feel
FALL = 0.9  # a judge that leaves more of the defect has not understood the error


@dataclass(frozen=True, eq=False)
class Judgement:
    """An approximation with its estimated errors. They are `trusted` only if the judge did much better than it."""

    approximation: Approximation
    estimates: Mapping[str, float]
    trusted: bool
    isolated: bool
    judge: Correction
    gauge: Gauge
    mode: Mode
    hidden: Mode | None = None  # a weaker one than the ladder can represent, to which no bound is known
    steep: bool = False

    @property
    def estimate(self) -> float:
        return max(self.estimates.values())


def is_spanned(weights: float) -> bool:
    """Whether a rung can hold all the tangents of a model with so many weights."""
    return weights <= MOST_COLUMNS_A_COPY * hardware().room


def first_rungs_work(approximation: Approximation) -> float:
    weights = sum(fitted.layout.size for fitted in approximation.functions.values())
    columns = weights if is_spanned(weights) else SHARE
    return correction_work(columns) + correction_work(2 * columns) + 5e6 * weights


def climb(task: Task, trained: Approximation, monitor: Monitor, corrected: bool) -> Iterator[Judgement]:
    """Judgements of ever better approximations; or, unless `corrected`, ever better judgements of the trained one."""
    gauge, current, poorer = Gauge(task, trained), trained, None
    spans: list[Span] = []
    spikes: Spikes = ()
    second: Witness | None = None
    carried: Mapping[str, float] = {}
    for rung, copies in enumerate(COPIES):
        for share in (1.0, 0.7, 0.5, 0.3):  # of the new tangents, if there is no time or room for all
            grown = _with_copies(task, trained, spans, copies, share)
            work = correction_work(columns := task.space(grown).size)
            if columns <= MOST_COLUMNS * hardware().room and monitor.has_time(work):
                break
        else:
            return
        spans = grown
        task, since = _stricter(task, current, rung), monitor.seconds
        judge = correct(task, current, task.space(spans), monitor.has_time, spikes)
        if rung == 0 and task.system.observations:
            judge = persevered(judge, monitor.has_time)
        spikes = judge.spikes
        mode = weakest_mode(judge, gauge, poorer)
        monitor.spent(work, since)
        # The judge of a penalty solves the problem that the penalty stands for, so it must not replace it.
        judgement = _judgement(current if corrected and not task.penalized else trained, judge, gauge, mode, rung)
        if rung == 0 and corrected and judge.after.loss < judge.before.loss:
            trained = judge.after.approximation
        elif judgement.trusted:
            second = second or witness(judge, gauge)
            yield _cross_checked(judgement, second, carried)
        elif rung > 0 or not judge.ratio < FALL:
            yield judgement
        carried = {name: judgement.estimates[name] * judge.ratio for name in (*gauge.unknowns, *gauge.numbers)}
        current, poorer = judge.after.approximation if judge.after.loss < judge.before.loss else current, mode


def _with_copies(task: Task, trained: Approximation, spans: list[Span], copies: int, share: float) -> list[Span]:
    """A copy with shaken weights has other tangents, and costs no training."""
    functions, grown = trained.functions, list(spans)
    weights = sum(fitted.layout.size for fitted in functions.values())
    most = weights if is_spanned(weights) else SHARE // len(functions)
    for copy in range(len(spans) // len(functions), copies):
        for name, fitted in functions.items():
            anchor, last = fitted.weights, fitted.layout.last
            if copy == 1 and len(fitted.network.features) >= task.domain.axes > FEW_AXES:
                anchor = _flat(fitted, task.rng)
            elif copy:
                anchor = anchor * (1 + SHAKE * task.rng.normal(size=anchor.size))
                # Under a last layer of zeros, the other layers would have no tangents.
                anchor[last] += SHAKE * task.rng.normal(size=anchor[last].size) / fitted.network.width
            taken = round(share * min(most, len(anchor)))
            grown.append(span_at(name, fitted, anchor, taken, task.rng, pieces=not copy))
    return grown


def _flat(fitted: Fitted, rng: np.random.Generator) -> np.ndarray:
    """In many dimensions no sample resolves local detail. A nearly linear network has polynomial tangents instead."""
    anchor = initial_weights(replace(fitted.network, spread=(FLAT,) * len(fitted.network.spread)), rng)
    (_, biases), *_ = fitted.layout.layers(anchor)
    biases[:] = rng.uniform(-1, 1, biases.size)
    anchor[fitted.layout.last] = rng.normal(size=anchor[fitted.layout.last].size)
    return anchor


def _stricter(task: Task, current: Approximation, rung: int) -> Task:
    """Each rung also shrinks the other sources of error, so that its gap holds them: quadrature, and biases."""
    task = replace(task, strict=True, nodes=1500 * (rung + 2))
    if task.penalized:
        task = replace(task, penalty=min(30.0**rung, 1e4))
    elif task.has_objectives:
        task = replace(task, trust=max(task.trust / 4, 1e-7))
    return task.sized_for(current)


def _judgement(judged: Approximation, judge: Correction, gauge: Gauge, mode: Mode, rung: int) -> Judgement:
    gaps = gauge.gaps(judged, judge.after.approximation if judge.damping < LIGHT else judge.undamped)
    # The gap is the part of the error that the judge explains. What it leaves of the residual is orthogonal to that.
    factor = 1 / math.sqrt(1 - min(judge.ratio, 0.99) ** 2) if math.isfinite(judge.ratio) else math.inf
    trusted = rung > 0 and judge.ratio < FALL and judge.damping < LIGHT
    floor = 0.0 if trusted else judge.check.defect(judge.before)
    estimates = {
        name: max(float(np.nan_to_num(gap * factor, nan=math.inf, posinf=math.inf)), floor)
        for name, gap in gaps.items()
    }
    return Judgement(judged, estimates, trusted, is_isolated(mode, judge.defect), judge, gauge, mode)


def _cross_checked(judgement: Judgement, second: Witness | None, carried: Mapping[str, float]) -> Judgement:
    """A trusted judgement, less the ways in which one rung can be wrong. `carried` is what the last rung left."""
    judge, mode, estimates = judgement.judge, judgement.mode, dict(judgement.estimates)
    # Two errors in one number may agree by chance, as those in a whole function cannot.
    for name, gap in carried.items():
        estimates[name] = max(estimates[name], gap * judge.ratio if math.isfinite(gap) else 0.0)
    if second and second.contradicts(mode):
        bound = min(second.mode.amplification * mode.defect, 1.0) if second.settled else 1.0
        estimates = {name: max(estimate, bound) for name, estimate in estimates.items()}
        if bound == 1:
            return replace(judgement, estimates=estimates, trusted=False, hidden=second.mode)
    steep = is_steep(judge, mode)
    return replace(judgement, estimates=estimates, isolated=judgement.isolated and not steep, steep=steep)
