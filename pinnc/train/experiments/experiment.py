"""One experiment in a joint fit: its solution on patches at given unknowns, and how it and its data respond to them."""

import contextlib
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pinnc import policy
from pinnc.collocation.levels import Level, Linearization
from pinnc.collocation.patch_rows import State
from pinnc.collocation.tiles import graded
from pinnc.diagnose.outcome import Outcome
from pinnc.estimate import propagation
from pinnc.estimate.patch_modes import weakest_mode
from pinnc.geometry.elimination import TooIntricate
from pinnc.linear.cholesky import Indefinite
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import boxes_of, evaluate, unweighted
from pinnc.runtime.monitor import Monitor
from pinnc.spec import Plan, Samples, System
from pinnc.train.continuation import Stuck
from pinnc.train.experiments.ties import Tied, Ties
from pinnc.train.patches import PatchStrategy
from pinnc.train.windows.strategy import WindowStrategy
from pinnc.verdict import Deviations, OnPatches, Verdict

SLOPES = 1e-6  # the accuracy of a derivative in an unknown
BREAKDOWNS = (Stuck, Indefinite, TooIntricate, np.linalg.LinAlgError)


class Solved(NamedTuple):
    """`bound` on its error is the defect times its amplification, and `left` the Newton step that was not taken."""

    level: Level
    linearization: Linearization
    bound: float
    left: float = 0.0


@dataclass(frozen=True, eq=False)
class Job:
    """What `train` takes for one experiment. It `joins` a fit with the others only if its plan has patches."""

    system: System
    plan: Plan
    joins: bool
    causal: Callable[[], Plan | None]  # for windows of time, with the unknowns known
    start: Approximation | None
    resumed: bool
    placed: Callable[[Approximation, Verdict], Verdict]  # the last word on its verdict
    ties: Ties


def forward(system: System, values: Mapping[str, float]) -> System:
    """The system without data, in which unknowns are parameters with these values."""
    numbers = (
        replace(one, role="param", value=values[one.name]) if one.name in values else one for one in system.numbers
    )
    load = system.finer
    finer = (lambda: forward(load(), values)) if load else None
    return replace(system, numbers=tuple(numbers), observations=(), finer=finer)


class Forward(PatchStrategy):
    """Patches that may go on from a `level`, and that keep the rung below the last."""

    below: Level | None = None
    _told: Level | None = None

    def _first_level(self) -> Level:
        return self.level or super()._first_level()

    def _tell(self, stage: str, level: Level) -> None:
        self.level, self.below, self._told = level, self._told, level

    def begun(self, causal: Callable[[], Plan | None]) -> Solved | None:
        """By Newton's method alone, if that settles at once. Else from windows of time, or by continuation.

        Over many periods or after a stiff start, no step in all of the time at once finds the way.
        """
        rows = self._first_rows()
        if self.system.domain.time:
            with contextlib.suppress(*BREAKDOWNS):
                if (found := self.solved(self._at_rest(rows), policy.LINEAR)) and found.bound < policy.NEAR:
                    return found
        if self.system.domain.time and (plan := causal()) and plan.tiles and plan.tiles.windows:
            marched = WindowStrategy(self.system, plan, plan.tiles, plan.tiles.windows, None, self.monitor).run()
            if marched.done:
                self.start = marched.approximation
                tiling = graded(self.pieces, rows.tiling, (), boxes_of(self.start, self.system.domain))
                return self.solved(self._at_rest(self._rows(tiling, rows.degree)), policy.LINEAR)
        return self.solved(self._first_level(), policy.LINEAR)

    def shown(self, level: Level) -> Approximation:
        return self._approximation(level)

    def coarsened(self, level: Level) -> Level:
        """Poor first guesses may have left patches that are not needed, or networks that no judge could widen."""
        first = self._first_rows()
        if len(level.rows.tiling) > len(first.tiling):
            with contextlib.suppress(*BREAKDOWNS):
                if (found := self.solved(level.on(first), policy.LINEAR)) and found.bound <= policy.LINEAR:
                    moved = level.rows.values(found.level.on(level.rows).state.weights - level.state.weights)
                    gaps = np.sqrt(np.vecdot(moved**2, level.rows.interior.measures))
                    level = found.level if (gaps < policy.LINEAR * level.sizes).all() else level
        degree = self.degrees.most - self.degrees.step
        return (
            level.on(level.rows.retiled(level.rows.tiling, degree, self.balance))
            if level.rows.degree > degree
            else level
        )

    def solved(self, level: Level, allowed: float) -> Solved | None:
        """The solution nearby. Patches are split while the bound on its error is more than is allowed."""
        for splits in range(policy.FIT_SPLITS, -1, -1):
            level, linearization, left = self.newton.solved(level, policy.FIT_ACCURACY * self.plan.settings.tol)
            residuals = level.residuals()
            if not (left < policy.NEAR and math.isfinite(defect := float(np.linalg.norm(residuals.norms)))):
                return None
            bound = defect * (max(weakest_mode(linearization).as_weighed, 1.0) if defect > policy.NOISY_DEFECT else 1.0)
            if bound <= allowed or not splits:
                break
            level = level.on(self._split(level, residuals, 1 * residuals.marked(policy.PATH_MARKED)))
        return Solved(level, linearization, bound, left) if bound < policy.ROUGH else None


@dataclass(frozen=True, eq=False)
class Response:
    """A solution, and its derivative in each unknown. Data and model are in units of the noise."""

    level: Level
    bound: float  # see `Solved`, also for `left`
    left: float
    slopes: np.ndarray  # of the weights: (unknowns, patches, functions, units)
    moves: Mapping[str, np.ndarray]  # the same of the unknowns themselves, and of the totals
    model: np.ndarray
    residual: np.ndarray
    jacobian: np.ndarray  # (data, unknowns)

    @property
    def cost(self) -> float:
        return float(self.residual @ self.residual)

    def predicted(self, step: np.ndarray) -> State:
        """To first order, after a step in the unknowns."""
        weights, numbers = self.level.state
        moved = {name: numbers[name] + float(own @ step) for name, own in self.moves.items()}
        return State(weights + np.tensordot(step, self.slopes, 1), {**numbers, **moved})

    def deviations(self, changes: np.ndarray) -> Deviations:
        """Along each column of changes in the unknowns."""
        rows, functions, weights = self.level.rows, {}, np.tensordot(changes.T, self.slopes, 1)
        for index, name in enumerate(rows.system.functions):
            boxes, tiling = rows.bodies.tiling_of(index)
            corners = np.array([tiling.lower, tiling.upper])
            functions[name] = OnPatches(corners, rows.local.frequencies, weights[:, boxes, index])
        return Deviations(len(weights), {name: own @ changes for name, own in self.moves.items()}, functions)


@dataclass(frozen=True, eq=False)
class Judged:
    """What the ladder found at some unknowns, with the errors of the model and its slopes by the rung below."""

    strategy: Forward
    outcome: Outcome
    unknowns: np.ndarray
    doubt: np.ndarray
    gap: np.ndarray  # in the model, with its sign
    slope_gap: np.ndarray


class Experiment:
    def __init__(self, job: Job, names: Sequence[str], monitor: Monitor) -> None:
        """`names` are those of the unknowns, in the order of every vector of them."""
        system, start = job.ties.removed_from(job.system), job.start
        self.system, self.plan, self.causal, self.start = system, job.plan, job.causal, start
        self.names, self.monitor = names, monitor
        self.fixed: dict[str, float] = {}  # numbers that are not fitted, and have other values than in the system
        self.ties, self.tied = job.ties, Tied()
        data = system.observations
        self.noise = np.concatenate(
            [[], *(np.ones(len(one.values)) if one.noise is None else one.noise for one in data)]
        )
        self.counted: np.ndarray = np.ones(len(self.noise))  # which of the data the fit is to follow
        self.measured = np.concatenate([[], *(one.values for one in data)]) / self.noise
        values = {one.name: one.value for one in system.numbers} | dict(start.numbers if start else {})
        self.first_guess = np.array([values[name] for name in names])
        self.strategy = self._strategy(self.first_guess, job.plan.settings.tol)

    def numbers(self, unknowns: np.ndarray) -> dict[str, float]:
        fitted = dict(zip(self.names, unknowns.tolist(), strict=True))
        return self.fixed | fitted | self.tied.values(fitted)

    def _strategy(self, unknowns: np.ndarray, tol: float) -> Forward:
        assert self.plan.tiles
        system = forward(self.system, self.numbers(unknowns))
        plan = replace(self.plan, settings=replace(self.plan.settings, tol=tol))
        return Forward(system, plan, self.plan.tiles, self.start, None, self.monitor)

    def begun(self, unknowns: np.ndarray) -> Response | None:
        """From rest, or from the earlier solution. None if the equations have no solution that can be found."""
        self.strategy = self._strategy(unknowns, self.plan.settings.tol)
        try:
            found = self.strategy.begun(self.causal)
        except BREAKDOWNS:
            return None
        return found and self._response(*found)

    def moved(self, before: Response, unknowns: np.ndarray, predicted: bool = True) -> Response | None:
        level, given = before.level, self.numbers(unknowns)
        weights, numbers = before.predicted(predicted * (unknowns - [level.state.numbers[name] for name in self.names]))
        try:
            level = level.at(level.rows.evaluate(State(weights, {**numbers, **given})))
            found = self.strategy.solved(level, max(policy.LINEAR, policy.FIT_ROUGHER * before.bound))
        except BREAKDOWNS:
            return None
        return found and self._response(*found)

    def judged(self, level: Level | None, unknowns: np.ndarray, tol: float) -> tuple[Response | None, Judged]:
        """By a ladder from a level that is nearby, or from rest."""
        strategy = self._strategy(unknowns, tol)
        strategy.pieces = self.strategy.pieces
        strategy.level = level and level.on(level.rows, self.numbers(unknowns))
        outcome = strategy.run()
        unknown = Judged(strategy, outcome, unknowns, np.full(len(self.noise), np.inf), np.zeros(1), np.zeros(1))
        if not (outcome.assessment and strategy.level and strategy.below and self.monitor.has_time()):
            return None, unknown
        bound = strategy.ladder.rungs[-1].bound
        last, below = (self._response(one, Linearization.of(one), bound) for one in (strategy.level, strategy.below))
        if not (last and below):
            return None, unknown
        self.strategy = strategy
        doubt = np.abs(below.model - last.model) + policy.ROUNDING * np.abs(last.model)
        if self._finer_data:  # at an end where the integrand is singular, twice the nodes take off only half
            doubt += 2 * np.abs(self._model(self._finer_data, outcome.approximation) - last.model)
        return last, replace(
            unknown, doubt=doubt, gap=below.model - last.model, slope_gap=below.jacobian - last.jacobian
        )

    def up_to(self, share: float, response: Response) -> Response | None:
        """From now on, only this share of the data counts: the earliest."""
        times = np.concatenate([[], *(one.points[:, self.system.domain.space] for one in self.system.observations)])
        self.counted = 1.0 * (times <= (np.quantile(times, share) if len(times) else 0.0))
        return self._response(response.level, Linearization.of(response.level), response.bound, response.left)

    @property
    def variation(self) -> float:
        """The cost of a model that is the mean of each observation."""
        ends = np.cumsum([len(one.values) for one in self.system.observations], dtype=int)
        return float(sum(len(own) * own.var() for own in np.split(self.measured, ends)[:-1]))

    def _model(self, data: Sequence[Samples], solution: Approximation) -> np.ndarray:
        values = (evaluate(one.term, unweighted(self.system.domain, one.points), solution) for one in data)
        return np.concatenate([[], *values]) / self.noise

    @functools.cached_property
    def _finer_data(self) -> Sequence[Samples]:
        """With twice the nodes in each integral that is observed."""
        return self.system.finer().observations if self.system.finer else ()

    def on(self, level: Level, state: State) -> Approximation:
        """Any weights on a level's patches, as functions."""
        functions = {
            name: replace(fitted, offset=0.0, scale=1.0, patches=level.rows.patchwork(state, index))
            for index, (name, fitted) in enumerate(self.strategy.blank.functions.items())
        }
        return Approximation(functions, state.numbers)

    def _response(self, level: Level, linearization: Linearization, bound: float, left: float = 0.0) -> Response | None:
        data, solution, none = self.system.observations, self.on(level, level.state), np.empty((0, len(self.names)))
        model = self._model(data, solution)
        residual = self.counted * (model - self.measured)
        found = Response(
            level, bound, left, *_slopes(level, linearization, self.names, self.tied), model, residual, none
        )
        unit, domain = found.deviations(np.eye(len(self.names))), self.system.domain
        blocks = (propagation.changes(one.term, unweighted(domain, one.points), solution, unit).T for one in data)
        jacobian = np.vstack([none, *blocks]) * (self.counted / self.noise)[:, None]
        return replace(found, jacobian=jacobian) if np.isfinite(model @ model + jacobian.sum()) else None


def _slopes(
    level: Level, linearization: Linearization, names: Sequence[str], tied: Tied
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The derivatives of the weights and of the numbers in each unknown, under which the equations go on holding."""
    rows, weighing = level.rows, linearization.weighing
    units = [{name: 1.0} | tied.following({name: 1.0}) for name in names]
    misses = list(map(np.array, zip(*(rows.responses(level.evaluated, unit) for unit in units), strict=True)))
    loads = np.zeros((rows.pattern.columns[-1].stop, len(names)))
    steps = linearization.factor.responses(-rows.residual(misses, weighing).T, loads, SLOPES)[0]
    moves = dict(zip(names, np.eye(len(names)), strict=True))
    moves |= {name: np.array([unit[name] for unit in units]) for name in tied.offsets}
    for index, total in enumerate(rows.totals):
        direct = misses[index][..., 0] @ rows.bundles[index].rule.weights
        moves[total] = direct + steps[rows.count + index] * weighing.number_sizes[index]
    return rows.unpacked(steps.T) * weighing.scales[..., None], moves
