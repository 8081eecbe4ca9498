"""Descends on a cost under its constraints, from a rough guess, by an augmented Lagrangian and damped Newton steps.

Least squares on an optimality system has false valleys, and cannot tell a minimum from a saddle. This finds a rough
minimum with its multipliers, from which the optimality system is easily solved.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import spsolve

from pinnc import policy
from pinnc.collocation.transcription import Point, Transcription
from pinnc.networks.patches import Patchwork
from pinnc.runtime.monitor import Monitor, OutOfTime
from pinnc.spec import VALUE
from pinnc.train.control.scaling import SHRINKING, Scaling, first_point, guessed, scaling, shaken

log = logging.getLogger(__name__)
SHARES = (1.0, 0.5, 0.2, 0.06)  # of a step, that are tried before it is damped more


@dataclass(frozen=True, eq=False)
class Merit:
    """`cost + sum(weights/2*(value + multiplier/weights)^2)`, where a one-sided row counts only above zero."""

    cost: int
    weights: np.ndarray
    multipliers: np.ndarray
    one_sided: np.ndarray

    def forces(self, values: np.ndarray) -> np.ndarray:
        """Its slope in each row."""
        forces = self.multipliers + self.weights * values
        forces[self.one_sided & (forces < 0)] = 0.0
        forces[self.cost] = 1.0
        return forces

    def __call__(self, values: np.ndarray) -> float:
        held = self.weights > 0
        value = values[self.cost] + np.sum(self.forces(values)[held] ** 2 / self.weights[held]) / 2
        return float(np.nan_to_num(value, nan=np.inf))


class Minimum(NamedTuple):
    """Functions and numbers of the optimality system, with the cost, and the relative miss of the constraints."""

    functions: dict[str, Patchwork]
    numbers: dict[str, float]
    cost: float
    miss: float

    @property
    def is_feasible(self) -> bool:
        return self.miss < policy.FEASIBLE


class Descent:
    def __init__(self, problem: Transcription, monitor: Monitor, rng: np.random.Generator) -> None:
        self.problem, self.monitor, self.rng = problem, monitor, rng
        self.roles = np.concatenate([[one.constraint.role] * one.bundle.count for one in problem.groups])
        self.cost = int(np.flatnonzero(self.roles == "cost")[0])
        self.hard, self.one_sided = (np.isin(self.roles, own) for own in (("equation", "excess"), ("excess", "limit")))
        self.smoothings: dict[str, float] = {}
        self.damping = policy.FIRST_DAMPING

    def run(self, guesses: Mapping[str, np.ndarray], numbers: Mapping[str, float]) -> Minimum:
        """From values at the nodes. If they lead to no way of meeting the constraints, the best of others."""
        first = first_point(self.problem, guessed(self.problem, guesses, numbers), self.rng)
        found = [self._from(*first)]
        while len(found) < policy.MOST_STARTS and not found[0].is_feasible and self.monitor.can_train(np.inf):
            found.append(self._from(*first_point(self.problem, shaken(self.problem, *first, self.rng), self.rng)))
            if sum(one.is_feasible for one in found) >= policy.FEASIBLE_STARTS:
                break
        return min(found, key=lambda one: (0, one.cost) if one.is_feasible else (1, one.miss))

    def _from(self, point: Point, sizes: Scaling) -> Minimum:
        self.damping = policy.FIRST_DAMPING
        point, sizes = self._feasible(point, sizes)
        penalty, multipliers = policy.FIRST_PENALTY, np.zeros(len(self.roles))
        forces, miss, used = multipliers, np.inf, dict[str, float]()
        for stage in range(policy.MOST_PENALTIES):
            merit = Merit(self.cost, self._weights(sizes, penalty), multipliers, self.one_sided)
            lower, settled = self._minimized(point, merit, sizes)
            held, pulled = self.hard & (merit.weights > 0), merit.forces(lower.values)
            moves = (pulled - multipliers)[held] ** 2 / merit.weights[held]
            before, miss = miss, float(np.sqrt(moves.sum() / (penalty * sizes.cost)))
            log.debug("descent: cost %.6g, miss %.1e, penalty %.0e", lower.values[self.cost], miss, penalty)
            # The cost may have pulled it off the constraints.
            if not miss < policy.STRAYED and penalty < policy.MOST_PENALTY:
                penalty *= policy.HARDER**2
                continue
            point, forces, multipliers = lower, pulled, np.where(self.hard, pulled, 0.0)
            trapped = stage > 2 and miss > max(policy.CONTRACTION * before, policy.FEASIBLE)
            used, sizes = dict(self.smoothings), scaling(self.problem, point, sizes.functions)
            settled = self._keeps_limits(point, sizes) and settled
            if trapped or not np.isfinite(miss) or (settled and miss < policy.DESCENT_MISS and np.isfinite(before)):
                break
            if miss > max(before / policy.HARDER, policy.DESCENT_MISS):
                penalty = min(penalty * policy.HARDER, policy.MOST_PENALTY)
        return Minimum(
            *self._solution(point, forces, used or self.smoothings),
            float(point.values[self.cost]),
            float(np.nan_to_num(miss, nan=np.inf)),
        )

    def _feasible(self, point: Point, sizes: Scaling) -> tuple[Point, Scaling]:
        """Meets the constraints with no regard for the cost. Only then do the functions show their sizes.

        Newton's shortest steps are taken whether or not they help at once, so they cross what would trap a descent.
        """
        best = np.inf, point, sizes
        for _ in range(policy.FEASIBLE_STEPS):
            weights = self._weights(sizes, 1.0) / sizes.cost * self.hard
            misses = np.where(self.one_sided, np.maximum(point.values, 0), point.values) * self.hard
            miss = float(np.nan_to_num(np.sqrt(weights @ misses**2), nan=np.inf))
            best = min(best, (miss, point, sizes), key=lambda found: found[0])
            if not policy.STRAYED / 20 < miss < np.inf:
                break
            jacobian = self.problem.linearized(point)[0]
            stiff = sparse.diags_array(weights * ((misses > 0) | ~self.one_sided))
            normal = jacobian.T @ stiff @ jacobian + policy.FEASIBLE_DAMPING * miss * sizes.metric
            step = -spsolve(normal.tocsc(), (weights * misses) @ jacobian)
            step *= min(1.0, policy.LONGEST_STEP / np.sqrt(step @ sizes.metric @ step))
            point = self.problem.at(self._kept(point.variables, step))
            sizes = scaling(self.problem, point, sizes.functions / SHRINKING * 0.8)
        self.smoothings.clear()
        return best[1:]

    def _weights(self, sizes: Scaling, penalty: float) -> np.ndarray:
        """A typical miss of a row costs `penalty` typical changes of the cost. A smoothing's weight is its own."""
        weights = np.zeros(len(self.roles))
        for group, size in zip(self.problem.groups, sizes.groups, strict=True):
            name, unit = group.constraint.partner, sizes.cost / (size**2 * group.measure.sum())
            match group.constraint.role if group.bundle.kind != "total" else None:
                case "equation":
                    factor = penalty * unit * (group.bundle.count**2 if group.bundle.kind == "joint" else 1)
                case "excess":
                    factor = penalty * unit * (policy.SOFTER if penalty > 1 else 1.0)
                case "limit":
                    factor = 1 / self.smoothings.setdefault(name, policy.FIRST_EXCESS / unit)
                case "price":
                    factor = self.smoothings[name] = policy.FIRST_PRICE * unit
                case _:
                    factor = 0.0
            weights[group.rows] = factor * group.measure
        return weights

    def _keeps_limits(self, point: Point, sizes: Scaling) -> bool:
        """Whether each pointwise bound is exceeded by about as much as is wanted. If not, its smoothing is changed."""
        kept = True
        for group, size in zip(self.problem.groups, sizes.groups, strict=True):
            if group.constraint.role == "limit" and (excess := point.values[group.rows].max()) > 0:
                ratio = float(np.clip(policy.FIRST_EXCESS * size / excess, 1e-2, 1e2))
                if not 1 / policy.HARDER < ratio < policy.HARDER:
                    self.smoothings[group.constraint.partner] *= ratio
                    kept = False
        return kept

    def _minimized(self, point: Point, merit: Merit, sizes: Scaling) -> tuple[Point, bool]:
        """The lowest point that some steps reach, and whether no further one would gain."""
        problem, metric = self.problem, sizes.cost * sizes.metric.toarray()
        for _ in range(policy.DESCENT_STEPS):
            if not self.monitor.has_time():
                raise OutOfTime
            self.monitor.steps += 1
            forces, (jacobian, chain) = merit.forces(point.values), problem.linearized(point)
            stiff = merit.weights * ((forces != 0) | ~merit.one_sided)
            bent = chain.T @ problem.curvature(point, forces, sizes.arguments) @ chain
            hessian = (jacobian.T @ sparse.diags_array(stiff) @ jacobian + bent).toarray()
            gradient = forces @ jacobian
            free = self._free(point.variables, gradient)
            hessian, gradient = hessian * np.outer(free, free), gradient * free
            while True:
                if not self.damping < policy.MOST_DAMPING:
                    self.damping = policy.FIRST_DAMPING
                    return point, True
                try:
                    factor = linalg.cho_factor(hessian + self.damping * metric, check_finite=False)
                except linalg.LinAlgError:
                    self.damping *= 4
                    continue
                step = -linalg.cho_solve(factor, gradient, check_finite=False)
                if -gradient @ step * max(self.damping, 1.0) < policy.DESCENT_GAIN * sizes.cost:
                    return point, True
                # The second-order correction keeps the step in the curved valley of the constraints.
                trial = problem.at(self._kept(point.variables, step))
                bend = np.nan_to_num(trial.values - point.values - jacobian @ step)
                correction = -linalg.cho_solve(factor, (stiff * bend) @ jacobian * free, check_finite=False)
                if lower := self._searched(point, merit, step, correction, gradient @ step):
                    point = lower
                    break
                self.damping *= 8
        return point, False

    def _searched(
        self, point: Point, merit: Merit, step: np.ndarray, correction: np.ndarray, slope: float
    ) -> Point | None:
        before = merit(point.values)
        for share in SHARES:
            trial = self.problem.at(self._kept(point.variables, share * step + share**2 * correction))
            if merit(trial.values) < before + 0.05 * share * slope:
                self.damping = max(self.damping * (0.25 if share == 1 else 0.6 / share**0.5), policy.LEAST_DAMPING)
                return trial
        return None

    def _free(self, variables: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """All variables but the unknowns that are pressed against a bound."""
        free = np.ones(len(variables))
        for index, unknown in enumerate(self.problem.unknowns, self.problem.weights):
            room = variables[index] - unknown.lower if gradient[index] > 0 else unknown.upper - variables[index]
            free[index] = room > 1e-4 * abs(variables[index])
        return free

    def _kept(self, variables: np.ndarray, step: np.ndarray) -> np.ndarray:
        """An unknown goes at most half of the way to a bound, where the equations may have no meaning."""
        moved = variables + step
        for index, unknown in enumerate(self.problem.unknowns, self.problem.weights):
            moved[index] = np.clip(
                moved[index], *((variables[index] + end) / 2 for end in (unknown.lower, unknown.upper))
            )
        return moved

    def _solution(
        self, point: Point, forces: np.ndarray, smoothings: Mapping[str, float]
    ) -> tuple[dict[str, Patchwork], dict[str, float]]:
        """An adjoint is the force on its equation for each unit of measure, with the Lagrangian's sign."""
        problem = self.problem
        functions = {name: self._function(point, index) for index, name in enumerate(problem.system.functions)}
        numbers = dict(
            zip((one.name for one in problem.unknowns), point.variables[problem.weights :].tolist(), strict=True)
        )
        for group in problem.groups:
            role, name = group.constraint.role, group.constraint.partner
            if name and role == "equation" and group.bundle.kind == "interior":
                functions[name] = problem.patchwork(group.bundle.rule.points.at, -forces[group.rows] / group.measure)
            elif name and role in ("equation", "excess"):
                numbers[name] = float(forces[group.rows].sum()) * (1 if role == "excess" else -1)
            elif role == "limit" and not forces[group.rows].any():
                smoothings = {**smoothings, name: policy.OFF}
        return functions, {**numbers, **smoothings}

    def _function(self, point: Point, index: int) -> Patchwork:
        """An angle may have gone round by whole turns at some points, which nothing notices but its network."""
        problem = self.problem
        values, turned = problem.on_nodes(index) @ point.variables, point.variables.copy()
        turned[: problem.weights].reshape(problem.shape)[:, index] += problem.fitted(
            problem.nodes, 0 * values + 2 * np.pi
        )
        if not np.allclose(problem.at(turned).values, point.values, rtol=1e-6, atol=1e-6):
            return problem.patchwork(problem.nodes, values)
        at = np.sort(next(one for one in problem.groups if one.bundle.kind == "interior").bundle.rule.points.at, axis=0)
        angles = np.unwrap(problem.reader(at, problem.local.tiling.owners(at), index, VALUE) @ point.variables)
        return problem.patchwork(at, angles - 2 * np.pi * np.round(angles[0] / (2 * np.pi)))
