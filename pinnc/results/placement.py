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
from pinnc.model.lines import Line
from pinnc.model.nodes import at
from pinnc.model.problem import ScalarProblem
from pinnc.networks.approximation import Approximation
from pinnc.results.reach import Reach, reach_of
from pinnc.results.tails import window
from pinnc.results.terms import evaluated
from pinnc.spec import System

INSTANTS = 2001  # at which the farthest reach of an end is looked for
MOST_CORNERS = 64
FARTHEST = 1e100  # lengths of a line's map, which rounding cannot tell from infinity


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
    def lines(self) -> dict[int, Line]:
        """Of those that have an infinite end."""
        return {self.problem.coordinates.index(x): line for x, line in self.chart.lines.items()}

    @functools.cached_property
    def stretches(self) -> np.ndarray:
        """The offset and the scale of each of the `axes`, as terms that take the user's point once it is `grounded`."""
        fixed: dict[sympy.Symbol, sympy.Expr] = {}
        rows = []
        for x, (offset, scale, _) in self.chart.on_fixed_domain.items():
            rows.append((at(offset, fixed), at(scale, fixed)))
            fixed[x] = (x - rows[-1][0]) / rows[-1][1]
        return np.array(rows, object)

    @property
    def grounded(self) -> dict[int, float]:
        """A place in the fixed domain, for the axes of space. On patches, even a field of time alone needs one."""
        return dict(enumerate(self.problem.domain.lower[: self.problem.domain.space].tolist()))

    def needed(self, axes: Collection[int]) -> set[int]:
        """The user's coordinates that those of the fixed domain depend on."""
        own = (part for axis, row in zip(self.axes, self.stretches, strict=True) if axis in axes for part in row)
        free = sympy.Tuple(*own).free_symbols
        return {axis for axis, x in enumerate(self.problem.coordinates) if axis in axes or x in free}

    def fixed(self, points: np.ndarray) -> np.ndarray:
        """The user's points, on the fixed domain."""
        moved, (offsets, scales) = np.array(points, float), self._found(self.systems[0], points)
        with np.errstate(all="ignore"):
            moved[:, self.axes] = (moved[:, self.axes] - offsets) / scales
        for axis, line in self.lines.items():
            moved[:, axis] = line.unbent(moved[:, axis].clip(-FARTHEST, FARTHEST), np.sqrt)
        return moved

    def user(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `fixed`."""
        moved, (offsets, scales) = np.array(points, float), self._found(self.systems[1], points)
        for axis, line in self.lines.items():
            z = moved[:, axis] - line.origin
            with np.errstate(divide="ignore"):
                moved[:, axis] = np.copysign(line.bent(moved[:, axis]), z)
        moved[:, self.axes] = offsets + scales * moved[:, self.axes]
        return moved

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

    @functools.cached_property
    def reach(self) -> Reach | None:
        return reach_of(self.problem, self.trained)

    @functools.cached_property
    def hull(self) -> Domain:
        """The smallest box around the domain in the user's coordinates, for all sizes and the times reached.

        Along a line it ends where the functions have settled.
        """
        domain, ends = self.problem.domain, list(map(self.user, self.ends))
        lower, upper = np.fmin.reduce(np.vstack(ends)).tolist(), np.fmax.reduce(np.vstack(ends)).tolist()
        space, time = domain.space, domain.time and (lower[domain.space], upper[domain.space])
        shape = Box(tuple(lower[:space]), tuple(upper[:space])) if space else None
        return replace(domain, shape=shape, time=time, symmetry=None)

    @functools.cached_property
    def ends(self) -> list[np.ndarray]:
        """The fixed domain's lowest and highest corner in space, at many times reached and values of parameters."""
        domain = self.reach.narrowed(self.problem.domain) if self.reach else self.problem.domain
        count = domain.axes - domain.space
        corners = np.array(list(itertools.islice(itertools.product((0.0, 1.0), repeat=count), MOST_CORNERS)))
        inner = np.random.default_rng(0).random((INSTANTS, count))
        inner[:, :1] = np.linspace(0, 1, INSTANTS)[:, None]
        shares = (
            np.pad(np.vstack([corners, inner]), [(0, 0), (domain.space, 0)], constant_values=end) for end in (0, 1)
        )
        lower, upper = window(self.problem, self.trained, domain)
        return [lower + (upper - lower) * share for share in shares]

    def scales(self, points: np.ndarray) -> np.ndarray:
        """At points of the fixed domain, the user's length for each unit of it, on each stretched axis."""
        return self._found(self.systems[1], points)[1]

    @functools.cached_property
    def systems(self) -> list[System]:
        """The stretches at the user's points, and at those of the fixed domain."""
        lists = self.stretches.flat, (part for one in self.chart.on_fixed_domain.values() for part in one[:2])
        return [load_expressions(self.problem, {f"size {i}": one for i, one in enumerate(own)}) for own in lists]

    def on_ground(self, points: np.ndarray) -> Points:
        """As the `systems` take them."""
        at, space = np.array(points, float), self.problem.domain.space
        at[:, :space] = list(self.grounded.values())
        return Points(at, np.zeros((len(at), space)), np.ones(len(at)))

    def _found(self, system: System, points: np.ndarray) -> np.ndarray:
        """The offsets and the scales: (2, count, stretched axes)."""
        values = evaluated(list(system.reports.values()), self.on_ground(points), self.trained.ordered(system.numbers))
        return np.moveaxis(values.reshape(len(points), len(self.axes), 2), -1, 0)
