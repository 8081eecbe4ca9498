"""The equations in one window of time: what every slab offers, and the slab of ordinary differential equations.

Weights have the shape (patches, functions, units) at one instant. *Jets* stack them as (order in time, instants, ...).
"""

import functools
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from scipy.sparse import csc_array
from scipy.sparse.linalg import splu

from pinnc.collocation.instants import Group, Part
from pinnc.collocation.time_nodes import TimeNodes
from pinnc.components import alike
from pinnc.geometry import Points
from pinnc.geometry.instants import at_instant
from pinnc.linear.cholesky import Indefinite
from pinnc.networks.places import sites
from pinnc.spec import System, Term

TINY = 1e-140  # a size that stands for zero, and whose square is still a number
FED = 1e-3  # of the size that the others could give to a function, below which its own digits do not matter
POINT = Points(np.zeros((1, 0)), np.zeros((1, 0)), np.ones(1))

# `recall(function, order, when, now)`: a derivative at other times, and which of those lie ahead of the instants `now`
Recall: TypeAlias = Callable[[int, int, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


class NotCausal(Exception):
    """The past does not decide the future."""


class Computed(NamedTuple):
    """For each bundle of equations, their misses, (instants, points, equations), and their slopes in each part."""

    misses: list[np.ndarray]
    slopes: list[np.ndarray]  # (parts, instants, points)
    jets: np.ndarray


class BodyTerms(NamedTuple):
    """The terms that hold all over one body: their bundle's index, its points, and the functions that live there."""

    bundle: int
    group: Group
    points: Points
    functions: list[int]


class Solver(Protocol):
    """The equations, linearized, with `d/dt` standing for a number."""

    def serves(self, slab: "Slab", width: float, sizes: np.ndarray) -> bool:
        """Whether it will do for another window."""

    @property
    def floors(self) -> np.ndarray:
        """For each function, the size below which it counts as zero beside the others."""

    def response(self, misses: Sequence[np.ndarray]) -> np.ndarray:
        """The change that would mend each instant by itself."""

    def step(self, misses: Sequence[np.ndarray], width: float) -> np.ndarray:
        """A change at the nodes that roughly mends them all."""


class Slab(Protocol):
    @property
    def shape(self) -> tuple[int, int, int]: ...

    @property
    def points(self) -> Points:
        """Those of the interior, whose weights sum to 1 over the largest body."""

    @property
    def lives(self) -> np.ndarray:
        """Which of those are in each function's own body: (functions, points)."""

    @property
    def interiors(self) -> Sequence[BodyTerms]: ...

    def values(self, weights: np.ndarray) -> np.ndarray:
        """From (instants, patches, functions, units) to (instants, functions, points)."""

    def fitted(self, values: np.ndarray) -> np.ndarray:
        """The other way."""

    def read(self, jets: np.ndarray, parts: Sequence[Part]) -> np.ndarray:
        """At the interior points: (parts, instants*points)."""

    def sizes(self, values: np.ndarray) -> np.ndarray:
        """Of each function, against which its error is measured."""

    def watched(self, weights: np.ndarray, labels: Set[str]) -> Iterator[tuple[Set[str], np.ndarray, np.ndarray]]:
        """For some of these equations at a time: some places at which they read, and the `values` there."""

    def computed(self, times: np.ndarray, jets: np.ndarray, recall: Recall) -> Computed: ...

    def solver(self, computed: Computed, nodes: TimeNodes, width: float, sizes: np.ndarray) -> Solver: ...


class LumpedSlab:
    """With no axis but time, each function has one weight at an instant. A read may be at an earlier time."""

    points = POINT

    def __init__(self, system: System, terms: Sequence[Term], time: float) -> None:
        terms = [term for term in terms if term.region and at_instant(system.domain, term.region, time)]
        if len(terms) != len(system.functions):
            raise NotCausal
        self.system, self.shape, self.group = system, (1, len(terms), 1), Group(system, terms)
        self.interiors = [BodyTerms(0, self.group, POINT, list(range(len(terms))))]
        self.lives = np.ones((len(terms), 1), bool)
        parts, nodes = self.group.parts, self.group.nodes
        table = np.repeat([(part.term, part.function, part.order, not part.site) for part in parts], nodes, axis=0)
        self.equations, self.functions, self.orders, local = np.reshape(table, (-1, 4)).astype(int).T
        self.factors = np.repeat([sum(factor for _, factor in part.derivative) for part in parts], nodes)
        self.local, starts = local.astype(bool), np.cumsum([0, *nodes])
        self._recalled = [(part, slice(*starts[i : i + 2])) for i, part in enumerate(parts) if part.site]

    def values(self, weights: np.ndarray) -> np.ndarray:
        return weights[:, 0]

    def fitted(self, values: np.ndarray) -> np.ndarray:
        return values[:, None]

    def read(self, jets: np.ndarray, parts: Sequence[Part]) -> np.ndarray:
        return np.array([part.derivative[0][1] * jets[part.order, :, 0, part.function, 0] for part in parts])

    def sizes(self, values: np.ndarray) -> np.ndarray:
        return alike(self.system.functions, np.abs(values).max(axis=(0, 2)))

    def watched(self, weights: np.ndarray, labels: Set[str]) -> Iterator[tuple[Set[str], np.ndarray, np.ndarray]]:
        yield labels & {term.label for term in self.group.terms}, POINT.at, self.values(weights)

    def computed(self, times: np.ndarray, jets: np.ndarray, recall: Recall) -> Computed:
        taken, ahead = jets[self.orders, :, 0, self.functions, 0], np.zeros((len(self.orders), len(times)), bool)
        at = Points(times[:, None], np.zeros((len(times), 0)), times)
        for part, rows in self._recalled:
            when = sites(part.site, at, self.group.numbers).reshape(-1, len(times))
            taken[rows], ahead[rows] = recall(part.function, part.order, when, times)
        values, slopes = self.group.compute(self.group.places(times, POINT), taken * self.factors[:, None])
        if slopes[ahead].any():
            raise NotCausal
        return Computed([values.T[:, None]], [slopes[..., None]], jets)

    def solver(self, computed: Computed, nodes: TimeNodes, width: float, sizes: np.ndarray) -> Solver:
        return _LumpedSolver(self, computed, nodes, width)


@dataclass(frozen=True, eq=False)
class _LumpedSolver:
    """Newton's method on all nodes together, by sparse elimination. It leaves out the reads at other times."""

    slab: LumpedSlab
    at: Computed
    nodes: TimeNodes
    width: float

    def serves(self, slab: Slab, width: float, sizes: np.ndarray) -> bool:
        return False  # a new one costs about one step

    def _factor(self, entries: np.ndarray) -> Any:
        """Of the matrix that has a block of (instants, instants) for each part."""
        slab, count = self.slab, entries.shape[1]
        own, entries = np.arange(count), entries * (slab.factors * slab.local)[:, None, None]
        rows, columns = np.broadcast_arrays(
            count * slab.equations[:, None, None] + own[:, None], count * slab.functions[:, None, None] + own
        )
        if not np.isfinite(entries).all():
            raise Indefinite
        matrix = csc_array((entries.ravel(), (rows.ravel(), columns.ravel())), (count * slab.shape[1],) * 2)
        try:
            return splu(matrix)
        except RuntimeError:  # singular
            raise Indefinite from None

    @functools.cached_property
    def _slopes(self) -> np.ndarray:
        return self.at.slopes[0][..., 0]

    @functools.cached_property
    def _newton(self) -> Any:
        rate = self.nodes.derivative / self.width
        powers = np.array([np.linalg.matrix_power(rate, order) for order in range(self.slab.orders.max() + 1)])
        return self._factor(self._slopes[:, :, None] * powers[self.slab.orders])

    @functools.cached_property
    def _shifted(self) -> Any:
        return self._factor(
            (self._slopes[:, self.nodes.count // 2] * (self.nodes.rate / self.width) ** self.slab.orders)[:, None, None]
        )

    @functools.cached_property
    def floors(self) -> np.ndarray:
        """From one linear step over the whole time. Its shift is complex, so that no growing mode is singular."""
        slab, domain, slopes = self.slab, self.slab.system.domain, self._slopes[:, -1]
        entries = slopes * ((1 + 1j) / (domain.upper[0] - domain.lower[0]) * np.sign(self.width)) ** slab.orders
        sizes = slab.sizes(slab.values(self.at.jets[0])) * np.exp(1j * np.arange(slab.shape[1]))
        load = np.zeros(slab.shape[1], complex)
        np.add.at(load, slab.equations, entries * slab.factors * sizes[slab.functions] * (slab.orders > 0))
        return FED * np.abs(self._factor(entries[:, None, None]).solve(load))

    def response(self, misses: Sequence[np.ndarray]) -> np.ndarray:
        return -self._shifted.solve(misses[0][:, 0].T).T[:, None, :, None]

    def step(self, misses: Sequence[np.ndarray], width: float) -> np.ndarray:
        step = self._newton.solve(misses[0][:, 0].T.ravel())
        return -step.reshape(-1, self.nodes.count).T[:, None, :, None]
