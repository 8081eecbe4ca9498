"""Solutions that cover only a part of the time: how far they reach, and where an expression of them is known."""

import decimal
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import sympy
from sympy.core.function import AppliedUndef

from pinnc.geometry import Domain, Points, Region
from pinnc.geometry.tiling import Tiling
from pinnc.model.formulas import from_formula
from pinnc.model.nodes import Along, At, Over, at, walk
from pinnc.model.problem import ScalarProblem
from pinnc.networks.approximation import Approximation
from pinnc.networks.patches import Patchwork
from pinnc.results.patchworks import tiling_of

SLACK = 1e-6  # of the last box: so far past its end a time still counts as reached
HINT = "solve again with `--resume`, which goes on from there"
NODES = 16  # intervals of an inner integral, at whose ends its reads are looked at
SAMPLES = 256  # points at which those of an integral over a region are


@dataclass(frozen=True)
class Reach:
    """A solve has covered the times from its first one to `time`. `way` is -1 if it runs backward, and else 1."""

    coordinate: str
    axis: int
    time: float
    way: int
    slack: float

    def __str__(self) -> str:
        """The time is rounded toward the start, so that it can be asked for, by a hundredth of the last box at most."""
        rounding = decimal.ROUND_FLOOR if self.way > 0 else decimal.ROUND_CEILING
        times = (float(decimal.Context(digits, rounding).create_decimal(repr(self.limit))) for digits in range(4, 18))
        time = next(time for time in times if abs(time - self.time) <= 0.01 * self.slack / SLACK)
        shown = repr(time + 0.0).removesuffix(".0")
        return f"the solve got only {'up' if self.way > 0 else 'back'} to {self.coordinate} = {shown}"

    @property
    def limit(self) -> float:
        return self.time + self.way * self.slack

    def covers(self, times: np.ndarray | float) -> np.ndarray:
        return np.asarray(self.way * (times - self.limit) <= 0)

    def narrowed(self, domain: Domain) -> Domain:
        assert domain.time
        return replace(domain, time=(domain.time[0], self.time) if self.way > 0 else (self.time, domain.time[1]))


def reach_of(problem: ScalarProblem, approximation: Approximation) -> Reach | None:
    """None unless the approximation's patches stop short of an end of the time."""
    tiling, axis = tiling_of(approximation), problem.domain.space
    if tiling is None or problem.time is None:
        return None
    for way, faces, end in ((1, tiling.upper, problem.domain.upper), (-1, tiling.lower, problem.domain.lower)):
        last = way * float((way * faces[:, axis]).max())
        slack = SLACK * 2 * float(tiling.half[faces[:, axis] == last, axis].min()) + 4 * math.ulp(last)
        if way * (end[axis] - last) > slack:
            return Reach(problem.labels[axis], axis, last, way, slack)
    return None


def known(
    problem: ScalarProblem, reach: Reach, expression: sympy.Basic, holds: Callable[[sympy.Basic, Points], bool]
) -> sympy.Basic:
    """The condition on a point under which an expression reads its functions only at times that were reached.

    `holds` tells whether a condition is met at all of some points.
    """
    time, limit = problem.coordinates[reach.axis], from_formula(reach.limit, ())
    reached = time <= limit if reach.way > 0 else time >= limit

    @functools.cache
    def visit(node: sympy.Basic, bound: frozenset[sympy.Symbol]) -> sympy.Basic:
        match node:
            case AppliedUndef():
                return reached if time in node.args and node not in problem.abbreviations else sympy.true
            case At():
                place = {x: problem.written_out(value).xreplace(problem.parameters) for x, value in node.place.items()}
                return at(visit(node.body, bound), place)
            case Along():
                inner = visit(node.integrand, bound | {node.variable})
                ends = [problem.written_out(end).xreplace(problem.parameters) for end in (node.lower, node.upper)]
                places = (ends[0] + (ends[1] - ends[0]) * index / NODES for index in range(NODES + 1))
                return sympy.And(*(at(inner, {node.variable: place}) for place in places))
            case Over():
                inner = visit(node.integrand, bound)
                return sympy.S(inner == sympy.true or holds(inner, _cloud(problem.domain, reach, node.region)))
            case sympy.Piecewise() if not any(case.cond.free_symbols & bound for case in node.args):
                cases: sympy.Basic = sympy.true
                for value, condition in reversed(node.args):
                    here = visit(value, bound)
                    cases = here if here == cases else (~condition | here) & (condition | cases)
                    cases &= visit(condition, bound)
                return cases
        return sympy.And(*(visit(part, bound) for part in node.args))

    return visit(expression, frozenset()) if any(isinstance(n, AppliedUndef) for n in walk(expression)) else sympy.true


def _cloud(domain: Domain, reach: Reach, region: Region) -> Points:
    """Points of a region, with copies just past the time that was reached, since a sample may miss a short rest."""
    sample = domain.sample(region, SAMPLES, np.random.default_rng(0))
    moved = sample.at.copy()
    moved[:, reach.axis] = reach.limit + reach.way * reach.slack
    kept = domain.contains(region, moved, 0.0 if domain.dimension(region) > domain.space else 1e-12)
    at, normal = np.r_[sample.at, moved[kept]], np.r_[sample.normal, sample.normal[kept]]
    return Points(at, normal, np.ones(len(at)))


def continued(problem: ScalarProblem, approximation: Approximation) -> Approximation:
    """As a first guess: each function keeps its last values through the times that its patches do not cover."""
    if not (reach := reach_of(problem, approximation)):
        return approximation
    axis, forward = reach.axis, reach.way > 0
    ends = problem.domain.lower[axis], reach.time, problem.domain.upper[axis]

    @functools.cache
    def longer(tiling: Tiling) -> tuple[Tiling, np.ndarray]:
        last = np.flatnonzero((tiling.upper if forward else tiling.lower)[:, axis] == reach.time)
        lower, upper = tiling.lower[last], tiling.upper[last]
        lower[:, axis], upper[:, axis] = ends[1:] if forward else ends[:2]
        return Tiling(np.r_[tiling.lower, lower], np.r_[tiling.upper, upper]), last

    def held(patches: Patchwork) -> Patchwork:
        whole, last = longer(patches.tiling)
        z = np.cos(np.pi * np.random.default_rng(0).random((4 * patches.weights.shape[1], len(patches.frequencies))))
        on_face = np.where(np.arange(z.shape[1]) == axis, reach.way, z)
        units, there = (np.exp(1j * points @ patches.frequencies).view(float) for points in (z, on_face))
        weights = np.linalg.lstsq(units, there @ patches.weights[last].T, rcond=1e-12)[0].T
        return Patchwork(whole, patches.frequencies, np.r_[patches.weights, weights])

    functions = {name: replace(f, patches=f.patches and held(f.patches)) for name, f in approximation.functions.items()}
    return continued(problem, replace(approximation, functions=functions))
