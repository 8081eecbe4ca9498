"""A ladder of ever richer corrections, in which each rung judges the one before."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinnc import policy
from pinnc.collocation.penalties import has_stated_weights, is_minimized, with_own_weights
from pinnc.collocation.points import Peaks, draw
from pinnc.collocation.rows import Rows
from pinnc.collocation.space import span_at
from pinnc.collocation.task import Task
from pinnc.estimate.audit import balance
from pinnc.estimate.correction import Correction, Spikes, correct, correction_work, persevered
from pinnc.estimate.gaps import Gap
from pinnc.estimate.isolation import Mode, is_isolated, is_steep, residuals_caused, weakest_mode
from pinnc.estimate.norms import Norms
from pinnc.estimate.optimum import minimized, optimum_work
from pinnc.estimate.polynomials import PolynomialMode, polynomial_mode
from pinnc.estimate.sharpening import sharpened, sharpens
from pinnc.estimate.smoothing import evenly_smoothed, reweighed
from pinnc.networks.approximation import Approximation, Span
from pinnc.networks.hardware import hardware
from pinnc.runtime.monitor import Monitor

SHAKE = 0.05


@dataclass(frozen=True, eq=False)
class Judgement:
    """An approximation with its errors. They are `reliable` if the judge did much better than it.

    They are `confirmed`, and count as an estimate, only if the ladder was also seen to contract.
    """

    approximation: Approximation
    gaps: Mapping[str, Gap]
    reliable: bool
    isolated: bool
    judge: Correction
    norms: Norms
    mode: Mode
    change: float  # the largest relative change that the judge made in a function
    gap: float  # the same in anything that is judged, with what the judge left
    confirmed: bool = False
    hidden: Mode | None = None  # a weaker one than the ladder can represent, to which no bound is known
    steep: bool = False

    @property
    def estimate(self) -> float:
        return max(gap.relative for gap in self.gaps.values())

    @property
    def rank(self) -> float:
        """For choosing among solutions, a gap that is not confirmed still says something."""
        return min(self.estimate, 10 * self.gap) if self.reliable else self.estimate

    @property
    def has_loose_bound(self) -> bool:
        """Whether a number cannot be told from zero, and is yet far above rounding."""
        numbers = (self.gaps[name] for name in (*self.norms.unknowns, *self.norms.numbers))
        return any(not gap.is_resolved and gap.bound > policy.ERROR_AT_ROUNDING * gap.typical for gap in numbers)

    def at_least(self, share: float) -> "Judgement":
        """With no error under this share of its typical size."""
        return replace(self, gaps={name: gap.at_least(share * gap.typical) for name, gap in self.gaps.items()})


def is_spanned(weights: float) -> bool:
    """Whether a rung can hold all the tangents of a model with so many weights."""
    return weights <= policy.MOST_COLUMNS_A_COPY * hardware().room


def rung_work(task: Task, columns: int) -> float:
    return optimum_work(columns) if is_minimized(task.system) else correction_work(columns)


def first_rungs_work(approximation: Approximation) -> float:
    weights = sum(fitted.layout.size for fitted in approximation.functions.values())
    columns = weights if is_spanned(weights) else policy.LARGE_MODEL_COLUMNS
    return correction_work(columns) + correction_work(2 * columns) + 5e6 * weights


def climb(task: Task, trained: Approximation, monitor: Monitor, corrected: bool, near: Peaks) -> Iterator[Judgement]:
    """Judgements of ever better approximations; or, unless `corrected`, ever better judgements of the trained one."""
    norms, current, poorer = Norms(task, trained), trained, None
    # Stated penalties are corrected as they stand, and then judged by the optimum, which must not replace them.
    keeps, direct = corrected and not has_stated_weights(task), is_minimized(task.system)
    spans: list[Span] = []
    spikes: Spikes = ()
    second: PolynomialMode | None = None
    lower: list[Judgement] = []
    for rung, copies in enumerate(policy.COPIES):
        for share in (1.0, 0.7, 0.5, 0.3):  # of the new tangents, if there is no time or room for all
            grown = _with_copies(task, trained, spans, copies, share, lower[-1].judge if lower else None)
            work = rung_work(task, columns := task.space(grown).size)
            if columns <= policy.MOST_COLUMNS * hardware().room and monitor.has_time(work):
                break
        else:
            return
        spans = grown
        task, since = _stricter(task, current, rung), monitor.seconds
        if task.smoothed and rung:
            task = reweighed(task, current, task.space(spans), near)
        if direct:
            judge = minimized(task, current, task.space(spans), norms, monitor.has_time, near)
            task = judge.check.task
        else:
            judge = correct(task, current, task.space(spans), monitor.has_time, near, spikes)
        if rung == 0 and task.system.observations:
            judge = persevered(judge, monitor.has_time)
        near, spikes = judge.peaks, judge.spikes
        mode = weakest_mode(even := evenly_smoothed(judge), norms, poorer)
        if direct and mode.amplification < policy.PLAINLY_STABLE:  # it is then as the light cost feels it
            caused = residuals_caused(judge, mode.step, spikes=0.0)
            mode = replace(mode, amplification=float(np.linalg.norm(mode.change) / (caused + 1e-300)))
        monitor.spent(work, since)
        judgement = _judgement(current if keeps else trained, judge, norms, mode, rung)
        if rung == 0 and corrected and judge.after.loss < judge.before.loss:
            trained = judge.after.approximation
        elif judgement.reliable:
            second = second or polynomial_mode(_evenly_weighed(judge) if direct else even, norms)
            yield _cross_checked(_confirmed(judgement, lower), second)
        elif rung > 0 or not (judge.ratio < policy.FALL or direct):  # the first rung shares a penalty's bias
            yield judgement
        if rung and task.is_vast and not judge.ratio < policy.GOOD_RATIO:  # more copies would only fit the sample
            return
        lower.append(judgement)
        current, poorer = judge.after.approximation if judge.after.loss < judge.before.loss else current, mode


def _with_copies(
    task: Task, trained: Approximation, spans: list[Span], copies: int, share: float, below: Correction | None
) -> list[Span]:
    """A copy with shaken weights has other tangents, and costs no training."""
    functions, grown = trained.functions, list(spans)
    weights = sum(fitted.layout.size for fitted in functions.values())
    most = weights if is_spanned(weights) else policy.LARGE_MODEL_COLUMNS // len(functions)
    for copy in range(len(spans) // len(functions), copies):
        for name, fitted in functions.items():
            anchor, last = fitted.weights, fitted.layout.last
            if copy:
                anchor = anchor * (1 + SHAKE * task.rng.normal(size=anchor.size))
                # Under a last layer of zeros, the other layers would have no tangents.
                anchor[last] += SHAKE * task.rng.normal(size=anchor[last].size) / fitted.network.width
                if below and sharpens(task):
                    ends = below.before.approximation, below.after.approximation
                    anchor = sharpened(task, name, anchor, copies * weights, *ends)
            taken = round(share * min(most, len(anchor)))
            grown.append(span_at(name, fitted, anchor, taken, task.rng, pieces=not copy))
    return grown


def _stricter(task: Task, current: Approximation, rung: int) -> Task:
    """Each rung also shrinks the other sources of error, so that its gap holds them: quadrature, and biases."""
    task = replace(task, strict=True, nodes=1500 * (rung + 2))
    if has_stated_weights(task) and rung:
        task = _surpassing(with_own_weights(task).sized_for(current), current)
    if is_minimized(task.system) and not has_stated_weights(task):
        lighter = task.objective_weight / (policy.LIGHTER_COST if rung else 1.0)
        heavier = max(task.penalty * policy.HEAVIER_BOUNDS, policy.LEAST_JUDGED_BOUND_WEIGHT)
        task = replace(task, objective_weight=lighter, penalty=heavier)
    elif task.smoothed:
        task = replace(task, objective_weight=task.objective_weight / (policy.LIGHTER_SMOOTHED if rung else 1.0))
    elif task.system.observations:
        task = replace(task, objective_weight=max(task.objective_weight / 4, 1e-7))
    return task.sized_for(current)


def _surpassing(task: Task, judged: Approximation) -> Task:
    """With weights under which a judge keeps to the equations and the bounds far better than the stated ones have."""
    rows = Rows(task, draw(task, policy.LEAST_ROWS), judged)
    residual = rows.residual(judged)
    weight = min(
        max(policy.BIAS_SHARE * math.sqrt(rows.defect(residual)), policy.LEAST_COST_WEIGHT), task.objective_weight
    )
    penalty = min((rows.excess(residual) or 1.0) ** -0.5, policy.MOST_BOUND_WEIGHT)
    return replace(task, objective_weight=weight, penalty=penalty)


def _judgement(judged: Approximation, judge: Correction, norms: Norms, mode: Mode, rung: int) -> Judgement:
    gaps = norms.gaps(judged, judge.after.approximation if judge.damping < policy.LIGHT_DAMPING else judge.undamped)
    # The gap is the part of the error that the judge explains. What it leaves of the residual is orthogonal to that.
    factor = 1 / math.sqrt(1 - min(judge.ratio, 0.99) ** 2) if math.isfinite(judge.ratio) else math.inf
    understood = judge.ratio < policy.FALL and judge.damping < policy.LIGHT_DAMPING
    # What no judge can explain is still bounded, by the whole defect times an amplification that is plainly small.
    bounded = judge.check.task.is_vast and mode.amplification < policy.HARMLESS and math.isfinite(factor)
    reliable = rung > 0 and judge.settled and (understood or bounded or mode.defect < policy.NOISY_DEFECT)
    change = max(gaps[name].relative for name in norms.outputs)
    gaps = {name: replace(gap, error=gap.error * factor if factor < math.inf else factor) for name, gap in gaps.items()}
    gap = max(gap.relative for gap in gaps.values())
    judgement = Judgement(judged, gaps, reliable, is_isolated(mode, judge.defect), judge, norms, mode, change, gap)
    return judgement if reliable or not rung else judgement.at_least(mode.defect)


def _confirmed(judgement: Judgement, lower: Sequence[Judgement]) -> Judgement:
    """The error is the sum of this gap and all later ones, so it is known only once the gaps are seen to fall."""
    judge, mode, last, audit = judgement.judge, judgement.mode, lower[-1], balance(judgement.judge)
    changes = np.array([one.change for one in (*lower, judgement)])
    if judgement.approximation is last.approximation:  # each rung has judged the same one, so the gaps should settle
        changes = np.abs(np.diff(changes, prepend=0.0))
    # One fall is enough if the judge explains nearly all of the residual. Otherwise it takes two.
    rungs = 1 if judge.ratio < policy.SWIFT and audit.ratio < policy.ROUGH else 2
    rate = (changes[-1] / (changes[-1 - rungs] + 1e-300)) ** (1 / rungs) if rungs < len(changes) else math.inf
    vast, direct = judge.check.task.is_vast, is_minimized(judge.check.task.system)
    biased = direct or bool(judge.check.task.smoothed)
    if biased:  # the first gap is training's, and says nothing of how fast the bias falls
        rate = max(rate, changes[-1] / (changes[-2] + 1e-300))
    contracts = rate < policy.CONTRACTION and judge.ratio < policy.FALL and not (vast and judge.damping)
    # The later gaps are nearly orthogonal to this one.
    tail = 1 / math.sqrt(1 - rate**2) if contracts else 1.0
    amplification = max(mode.amplification, 1.0)
    leak = amplification * audit.leak
    gaps = {
        name: gap.at_least(max(tail * gap.error, leak * min(gap.typical, policy.RESOLVED * gap.size)))
        for name, gap in judgement.gaps.items()
    }
    # Two errors in one number may agree by chance, as those in a whole function cannot.
    for name in (*judgement.norms.unknowns, *judgement.norms.numbers):
        gaps[name] = gaps[name].at_least(float(np.nan_to_num(last.gaps[name].error * last.judge.ratio * judge.ratio)))
    # Without a series to sum, all of the defect is taken to be amplified, which is pessimistic.
    bound = 0.0 if contracts else amplification * mode.defect
    if judge.check.task.smoothed:  # the data's pull is a bias too, and falls no faster than their squared weight
        rate = max(rate, policy.LIGHTER_SMOOTHED**-2)
    if biased:
        gaps = {name: gaps[name].at_least(error) for name, error in _summed(judgement, last, rate, contracts)}
    judgement = replace(judgement, gaps=gaps).at_least(max(bound, _left_in_conditions(judge) if vast else 0.0))
    errors = (judgement.gaps[name].relative for name in judgement.norms.outputs)
    largest = max(mode.defect, amplification * judge.defect, *errors)
    confirmed = largest < policy.ROUGH and max(bound, leak) < policy.LINEAR and not (direct and len(lower) < 2)
    return replace(judgement, confirmed=bool(confirmed))


def _summed(judgement: Judgement, last: Judgement, rate: float, contracts: bool) -> Iterator[tuple[str, float]]:
    """Of a minimizer or a smoothed fit. The gaps of a bias add up, and no defect bounds those in what is free."""
    rate = rate if contracts else policy.CONTRACTION
    for name, gap in judgement.gaps.items():
        before = last.gaps[name].error
        if judgement.approximation is last.approximation:
            yield name, gap.error + abs(gap.error - before) * rate / (1 - rate)
        else:  # a rung's random units may happen to add nothing
            yield name, max(gap.error / (1 - rate), before * (policy.LUCKIEST_FALL if contracts else 1 / (1 - rate)))


def _left_in_conditions(judge: Correction) -> float:
    """In many dimensions no point is far from the boundary, so a misfit there is an error everywhere."""
    pairs = zip(judge.check.blocks, judge.check.by_block(judge.after.scaled), strict=True)
    misfits = (own for block, own in pairs if block.role == "residual" and block.term.kind != "interior")
    return math.hypot(*map(np.linalg.norm, misfits))


def _evenly_weighed(judge: Correction) -> Correction:
    """With a cost that counts as much as the equations. A change that only a light cost feels is no weak mode."""
    check = judge.check
    task = replace(check.task, objective_weight=1.0, penalty=1.0)
    return replace(judge, check=Rows(task, check.blocks, judge.before.approximation))


def _cross_checked(judgement: Judgement, second: PolynomialMode) -> Judgement:
    """A reliable judgement, less the modes that its own tangents cannot show."""
    judge, mode = judgement.judge, judgement.mode
    if second.contradicts(mode):
        bound = min(second.mode.amplification * mode.defect, 1.0) if second.settled else 1.0
        judgement = judgement.at_least(bound)
        if bound == 1:
            return replace(judgement, reliable=False, confirmed=False, hidden=second.mode)
    steep = is_steep(judge, mode)
    return replace(judgement, isolated=judgement.isolated and not steep, steep=steep)
