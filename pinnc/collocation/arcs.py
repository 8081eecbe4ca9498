"""The rows of a problem whose controls jump: one branch holds on each arc, and the junctions are unknown numbers.

A junction is an edge between two patches. As it moves, the patches between it and its neighbours stretch.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinnc.collocation.bundles import Bundle, local_compute
from pinnc.collocation.patch_rows import Evaluated, PatchRows, State
from pinnc.geometry import Region, Slice
from pinnc.geometry.pieces import Pieces
from pinnc.geometry.tiling import Tiling
from pinnc.spec import Number, Smoothing, System, Term

NUDGE = 1e-7  # of the shortest arc, over which a junction's effect is differenced


@dataclass(frozen=True)
class Arcs:
    """For each control, the index of its branch between each two of the `knots`. Those that are `free` move.

    The `contacts` are the knots at which a pointwise bound begins or ceases to be exceeded, with its smoothing.
    """

    knots: tuple[float, ...]
    free: tuple[int, ...]
    branches: Mapping[str, tuple[int, ...]]
    contacts: Mapping[int, str]

    @property
    def numbers(self) -> dict[str, float]:
        """Each free knot as a number between 1 and 2, so that its size is that of the whole axis."""
        first, last = self.knots[0], self.knots[-1]
        return {f"junction {index}": 1 + (self.knots[index] - first) / (last - first) for index in self.free}

    def at(self, numbers: Mapping[str, float]) -> "Arcs":
        knots = list(self.knots)
        for index, (name, value) in zip(self.free, self.numbers.items(), strict=True):
            knots[index] += (numbers[name] - value) * (self.knots[-1] - self.knots[0])
        return replace(self, knots=tuple(knots))

    @property
    def switches(self) -> dict[str, tuple[float, ...]]:
        return {
            control: tuple(self.knots[index] for index in range(1, len(own)) if own[index - 1] != own[index])
            for control, own in self.branches.items()
        }


class ArcRows(PatchRows):
    stretches = True

    def __init__(
        self,
        system: System,
        pieces: Pieces,
        tiling: Tiling,
        degree: int,
        numbers: Mapping[str, float],
        interfaces: Sequence[Region],
        arcs: Arcs,
    ) -> None:
        """Each arc is smooth, and a singular one needs all the digits of the factor, so balances weigh little."""
        self.stated, self.arcs = system, arcs
        self._own = {number.name: numbers[number.name] for number in system.numbers}
        switched = [one for one in system.smoothings if one.control in arcs.branches]
        kept = (term for term in system.residuals if term.label not in {one.equation for one in switched})
        residuals = (*kept, *(term for one in switched for term in _terms(one, arcs)))
        excesses = {one.number: one.excess for one in system.smoothings}
        residuals += tuple(_at_knot(excesses[name], arcs, knot) for knot, name in arcs.contacts.items())
        super().__init__(replace(system, residuals=residuals), pieces, tiling, degree, self._own, interfaces, 1.0)
        self.unknowns += [Number(name, "multiplier") for name in arcs.numbers]
        self.varied[len(self.unknowns) - len(arcs.free) : 0] = range(len(self._own), len(self._own) + len(arcs.free))
        arc = np.searchsorted(arcs.knots, tiling.middle[:, 0]) - 1
        self._holds = {
            branch.term.label: np.array(arcs.branches[one.control])[arc] == index
            for one in switched
            for index, branch in enumerate(one.branches)
        }

    def retiled(
        self, tiling: Tiling, degree: int, balance: float, degrees: np.ndarray | None = None, arcs: Arcs | None = None
    ) -> "ArcRows":
        return ArcRows(self.stated, self.pieces, tiling, degree, self._own, self.interfaces, arcs or self.arcs)

    def following(self, state: State) -> "ArcRows":
        moved = self.arcs.at(state.numbers)
        if not self._has_moved(moved) or not _in_order(moved):
            return self
        return self.retiled(self.stretched(moved), self.degree, self.balance, arcs=moved)

    def _has_moved(self, arcs: Arcs) -> bool:
        return bool(np.abs(np.subtract(arcs.knots, self.arcs.knots)).max() > 1e-15 * self.tiling.size[0])

    def stretched(self, arcs: Arcs) -> Tiling:
        return Tiling(
            *(np.interp(ends, self.arcs.knots, arcs.knots) for ends in (self.tiling.lower, self.tiling.upper))
        )

    def evaluate(self, state: State) -> Evaluated:
        """The slopes in the junctions are only taken where these rows have them."""
        arcs, numbers, found, totals = self.arcs.at(state.numbers), dict(state.numbers), [], iter(self.totals)
        nudge = NUDGE * np.diff(arcs.knots).min() / self.tiling.size[0]
        nudged = [
            arcs.at(numbers | {name: numbers[name] + nudge}) for name in arcs.numbers if not self._has_moved(arcs)
        ]
        for bundle in self.bundles:
            vector = np.array([numbers[name] for name in self._own])
            here, *beside = (list(self._computed(bundle, state.weights, vector, one)) for one in (arcs, *nudged))
            slopes = np.zeros((len(here), len(arcs.free), bundle.count))
            for index, others in enumerate(beside):
                slopes[:, index] = [(other[0] - own[0]) / nudge for own, other in zip(here, others, strict=True)]
            found.append(
                [np.vstack(pair) * (1.0 if _in_order(arcs) else np.nan) for pair in zip(here, slopes, strict=True)]
            )
            if bundle.kind == "total":
                numbers[next(totals)] = float(bundle.rule.points.weight @ found[-1][0][0])
        return Evaluated(State(state.weights, numbers), found)

    def _computed(self, bundle: Bundle, weights: np.ndarray, vector: np.ndarray, arcs: Arcs) -> Iterator[np.ndarray]:
        """Each point keeps its place within its patch, and so the values of the units there."""
        local, points, pairs = (
            replace(self.local, tiling=self.stretched(arcs)),
            bundle.rule.points,
            weights.view(complex),
        )
        moved, owners = (
            points._replace(at=np.interp(points.at, self.arcs.knots, arcs.knots)),
            self.tiling.owners(points.at),
        )
        stretch = (
            (local.tiling.half / self.tiling.half)[owners, 0] if bundle.kind == "total" and bundle.dimension else 1.0
        )
        for one in bundle.equations:
            reads = [
                bundle.sides[side].read((pairs[:, function] * local.symbols([derivative])[:, 0].conj())[:, None])[0]
                for side, function, derivative in one.reads
            ]
            compute = local_compute(one.term, moved) if one.term else one.compute
            holds = self._holds[one.term.label][owners] if one.term and one.term.label in self._holds else 1.0
            yield compute(np.reshape(reads, (-1, bundle.count)), vector) * holds * stretch


def _in_order(arcs: Arcs) -> bool:
    return bool(np.all(np.diff(arcs.knots) > 0))


def _terms(smoothing: Smoothing, arcs: Arcs) -> Iterator[Term]:
    """Each branch; and at each junction, that the slope between its two arcs vanishes."""
    own = arcs.branches[smoothing.control]
    yield from (smoothing.branches[index].term for index in sorted(set(own)))
    for knot, pair in enumerate(itertools.pairwise(own), 1):
        between = (smoothing.branches[index] for index in range(min(pair), max(pair) + 1))
        slope = next((branch.term for branch in between if not branch.level), None)
        if slope and pair[0] != pair[1] and knot in arcs.free:
            yield _at_knot(slope, arcs, knot)


def _at_knot(term: Term, arcs: Arcs, knot: int) -> Term:
    return replace(term, label=f"junction {knot}", region=Slice(0, arcs.knots[knot]), kind="boundary")
