"""What every march through time shares: the equations on each stretch, the coarsest patches, and the conditions."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pinnc import policy
from pinnc.collocation.instants import parts, steady, time_orders
from pinnc.collocation.patch_rows import PatchRows
from pinnc.collocation.patch_slabs import PatchSlab
from pinnc.collocation.slabs import LumpedSlab, Slab
from pinnc.collocation.tiles import graded
from pinnc.collocation.time_nodes import TimeNodes
from pinnc.geometry import Both, Focus, Region, Slice
from pinnc.geometry.instants import at_instant, without_time
from pinnc.geometry.pieces import Pieces
from pinnc.geometry.tiling import Tiling, grid
from pinnc.networks.patches import frequencies
from pinnc.spec import Plan, System, Term, Tiles, Windows


class Stalled(Exception):
    """No window is short enough, or no patch small enough."""


@dataclass(frozen=True)
class Accuracy:
    """What each window may get wrong, as a share of its own values: in space, and between its nodes in time."""

    tolerance: float
    in_time: float
    nodes: TimeNodes
    degree: int
    earlier: Sequence[float]  # the ends of the windows of the march before, which this one must not repeat
    rounding: float  # the share by which the start is moved
    loosening: Callable[[float], float]  # of the tolerance, at each time


class Course:
    def __init__(self, system: System, plan: Plan, tiles: Tiles, windows: Windows) -> None:
        self.system, self.plan, self.tiles, self.windows, domain = system, plan, tiles, windows, system.domain
        self.terms = {term.label: term for term in system.residuals if term.label not in windows.instants}
        self.conditions: dict[float, list[Term]] = {}
        for term in system.residuals:
            if term.label in windows.instants:
                self.conditions.setdefault(windows.instants[term.label], []).append(term)
        self.orders = time_orders(system, list(self.terms.values()))
        self.first, self.last, self.axes = windows.stops[0], windows.stops[-1], domain.axes - 1
        self.span, self.sense = abs(self.last - self.first), float(np.sign(self.last - self.first))
        self.lengths = (domain.upper - domain.lower)[: domain.space]
        self.recalls = not self.axes and any(read.site for term in self.terms.values() for read in term.reads)
        self.order = max(len(axes) for part in parts(system, list(self.terms.values())) for axes, _ in part.derivative)
        read = [part.function for part in parts(system, self.conditions[self.first])]
        self.overstated = np.isin(np.arange(len(self.orders)), read) & (self.orders == 0)  # starts that need no giving
        self.numbers = {number.name: number.value for number in system.numbers}

    @functools.cached_property
    def pieces(self) -> Pieces:
        domain = self.system.domain
        return Pieces(without_time(domain), [at_instant(domain, one, self.first) or one for one in self.system.bodies])

    @functools.cached_property
    def roots(self) -> Tiling:
        """No patch is merged beyond these, so each narrow feature keeps its points."""
        if not self.axes:
            return Tiling(np.zeros((1, 0)), np.zeros((1, 0)))
        return graded(self.pieces, grid(*map(np.array, self.tiles.edges)), list(self._foci()))

    def _foci(self) -> Iterator[Focus]:
        domain = self.system.domain
        for focus in (*self.plan.stages[-1].foci, *self.tiles.foci):
            sides = focus.region.parts if isinstance(focus.region, Both) else (focus.region,)
            slices = (one for one in sides if isinstance(one, Slice) and one.axis != domain.space)
            if kept := tuple(filter(None, (at_instant(domain, one, self.first) for one in slices))):
                yield Focus(Both(kept), focus.width)

    def regions(self, time: float) -> list[Region | None]:
        return [term.region and at_instant(self.system.domain, term.region, time) for term in self.terms.values()]

    def _accuracy(self, tolerance: float) -> float:
        """To which the sines in space must follow a polynomial. Each order beyond the second magnifies the miss."""
        return tolerance / policy.LINE_MARGIN / policy.ORDER_MARGIN ** max(self.order - 2, 0)

    def frequencies(self, degree: int, tolerance: float) -> np.ndarray:
        """Those of the networks in space."""
        return frequencies(self.axes, degree, self._accuracy(tolerance)) if self.axes else np.zeros((0, 1))

    def slab(self, time: float, tiling: Tiling, accuracy: Accuracy, balance: float = policy.BALANCE) -> Slab:
        terms, line = list(self.terms.values()), self._accuracy(accuracy.tolerance)
        if not self.axes:
            return LumpedSlab(self.system, terms, time)
        system = steady(self.system, terms, self.windows.pins, time)
        rows = PatchRows(
            system, self.pieces, tiling, accuracy.degree, self.numbers, self.tiles.interfaces, balance, line
        )
        return PatchSlab(self.system, self.terms, rows, policy.LEVEL_ROUNDING / accuracy.tolerance)
