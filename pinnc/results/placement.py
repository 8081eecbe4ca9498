"""Where a solved problem lies in the user's coordinates, if its size varies: the chart, with the sizes found."""

import functools
import itertools
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import sympy

from pinnc.codegen import load_expressions
from pinnc.geometry import Box, Domain, Points, Whole
from pinnc.model.chart import Chart
from pinnc.model.nodes import at
from pinnc.model.problem import ScalarProblem
from pinnc.networks.approximation import Approximation
from pinnc.results.reach import reach_of
from pinnc.results.terms import evaluated
from pinnc.spec import System

INSTANTS = 2001  # at which the farthest reach of an end is looked for
MOST_CORNERS = 64


@dataclass(frozen=True, eq=False)
class Placement:
    """Points have shape (count, axes)."""

    problem: ScalarProblem
    chart: Chart
    trained: Approximation

    @staticmethod
    def of(problem: ScalarProblem, trained: Approximation) -> "Placement | None":
        return Placement(problem, problem.chart, trained) if problem.chart else None

    @functools.cached_property
    def axes(self) -> list[int]:
        """Those that are stretched."""
        return [self.problem.coordinates.index(x) for x in self.chart.stretches]

    @functools.cached_property
    def inverse(self) -> list[sympy.Expr]:
        """Each coordinate of the fixed domain, as a term that takes the user's point."""
        found: dict[sympy.Symbol, sympy.Expr] = {}
        for x, (offset, scale, _) in self.chart.on_fixed_domain.items():
            found[x] = (x - at(offset, found)) / at(scale, found)
        return [found.get(x, x) for x in self.problem.coordinates]

    def needed(self, axes: Collection[int]) -> set[int]:
        """The user's coordinates that those of the fixed domain depend on."""
        free = sympy.Tuple(*(self.inverse[axis] for axis in axes)).free_symbols
        return {axis for axis, x in enumerate(self.problem.coordinates) if x in free}

    def fixed(self, points: np.ndarray) -> np.ndarray:
        """The user's points, on the fixed domain."""
        return self._moved(self._systems[0], points)

    def user(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `fixed`."""
        return self._moved(self._systems[1], points)

    def contains(self, points: np.ndarray, axes: Collection[int], slack: float) -> np.ndarray:
        """Which of the user's points are in the domain. With only some `axes` of space, in the box around it."""
        domain, fixed = self.problem.domain, self.fixed(points)
        known = [axis for axis in axes if self.needed([axis]) <= set(axes)]
        shares = ((fixed - domain.lower) / (domain.upper - domain.lower))[:, known]
        within = (abs(shares - 0.5) <= 0.5 + slack).all(axis=1)
        if set(known) >= set(range(domain.space)):
            whole = np.where(np.isin(range(domain.axes), known), fixed, domain.lower)
            within[within] = domain.contains(Whole(), whole[within], slack)
        return within

    @property
    def is_partial(self) -> bool:
        return reach_of(self.problem, self.trained) is not None

    @functools.cached_property
    def hull(self) -> Domain:
        """The smallest box around the domain in the user's coordinates, for all sizes and the times reached."""
        reach, domain = reach_of(self.problem, self.trained), self.problem.domain
        domain = reach.narrowed(domain) if reach else domain
        ends = [self.user(points) for points in self.ends(domain)]
        lower, upper = np.fmin.reduce(np.vstack(ends)).tolist(), np.fmax.reduce(np.vstack(ends)).tolist()
        space, time = domain.space, domain.time and (lower[domain.space], upper[domain.space])
        shape = Box(tuple(lower[:space]), tuple(upper[:space])) if space else None
        return replace(domain, shape=shape, time=time, symmetry=None)

    def ends(self, domain: Domain) -> list[np.ndarray]:
        """The lowest and the highest corner in space of a fixed domain, at many times and values of parameters."""
        count = domain.axes - domain.space
        corners = np.array(list(itertools.islice(itertools.product((0.0, 1.0), repeat=count), MOST_CORNERS)))
        inner = np.random.default_rng(0).random((INSTANTS, count))
        inner[:, :1] = np.linspace(0, 1, INSTANTS)[:, None]
        shares = (
            np.pad(np.vstack([corners, inner]), [(0, 0), (domain.space, 0)], constant_values=end) for end in (0, 1)
        )
        return [domain.lower + (domain.upper - domain.lower) * share for share in shares]

    def scales(self, points: np.ndarray) -> np.ndarray:
        """At points of the fixed domain, the user's length for each unit of it, on each stretched axis."""
        return self._values(self._systems[2], points)

    @functools.cached_property
    def _systems(self) -> list[System]:
        stretches = self.chart.on_fixed_domain.items()
        lists = (
            [self.inverse[axis] for axis in self.axes],
            [offset + scale * x for x, (offset, scale, _) in stretches],
            [scale for _, (_, scale, _) in stretches],
        )
        return [load_expressions(self.problem, {f"size {i}": one for i, one in enumerate(part)}) for part in lists]

    def _values(self, system: System, points: np.ndarray) -> np.ndarray:
        everywhere = Points(points, np.zeros((len(points), self.problem.domain.space)), np.ones(len(points)))
        return evaluated(list(system.reports.values()), everywhere, self.trained.ordered(system.numbers))

    def _moved(self, system: System, points: np.ndarray) -> np.ndarray:
        moved = np.array(points, float)
        moved[:, self.axes] = self._values(system, moved)
        return moved
