"""The least-squares problem on a tiling: scaled residuals, and their block-sparse Jacobian in the local weights."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack
from scipy.sparse import csr_array

from pinnc.collocation.balance import polynomials
from pinnc.collocation.bodies import Bodies
from pinnc.collocation.bundles import Bundle, bundles
from pinnc.collocation.sides import Side, runs
from pinnc.geometry import Points, Region
from pinnc.geometry.pieces import Pieces
from pinnc.geometry.tiling import Tiling
from pinnc.linear.sparse import Pattern, Strip
from pinnc.networks.evaluation import anywhere
from pinnc.networks.patches import Patchwork, frequencies, width
from pinnc.spec import Derivative, System

SLIVER = 1 / 16  # of its next side
PATCH_POWER = 0.25  # of its measure, that a patch weighs: small ones at a singular corner must not pull on the rest
FIT_DAMPING = 1e-12
SLIGHT_MOVE = 1e-6  # of the size of a number
PANEL = 16  # columns that LAPACK reflects at once


class State(NamedTuple):
    """The weights of all local networks, (patches, functions, units), and the numbers."""

    weights: np.ndarray
    numbers: Mapping[str, float]


class Evaluated(NamedTuple):
    """A state with its totals up to date, and what each equation of each bundle computes under it."""

    state: State
    computed: list[list[np.ndarray]]


@dataclass(frozen=True, eq=False)
class Weighing:
    """The sizes of the functions on each patch and of the varied numbers; and each row's factor and cSA weight."""

    scales: np.ndarray
    number_sizes: np.ndarray
    factors: list[np.ndarray]
    emphasis: list[np.ndarray | None]
    data_factor: float


def _volumes(tiling: Tiling) -> np.ndarray:
    """No patch counts as thinner than a `SLIVER`, or it could hide a jump, which moves all that lies beside it."""
    sides = np.sort(tiling.half / tiling.size, axis=1)
    sides[:, 0] = np.maximum(sides[:, 0], SLIVER * sides[:, :2].max(axis=1))
    return sides.prod(axis=1)


class PatchRows:
    """A block of columns is one patch's weights of the functions that live there.

    Unknown numbers and totals are one more block.
    """

    stretches = False  # whether some of the numbers move the patches, so that joints feel them too

    def __init__(
        self,
        system: System,
        pieces: Pieces,
        tiling: Tiling,
        degree: int,
        numbers: Mapping[str, float],
        interfaces: Sequence[Region],
        balance: float,
        accuracy: float = 0.0,
        degrees: np.ndarray | None = None,
    ) -> None:
        """Patches whose own `degrees` are lower use only the first of the units."""
        self.system, self.tiling, self.degree, self.balance = system, tiling, degree, balance
        self.pieces, self.interfaces, self.accuracy, self._numbers = pieces, interfaces, accuracy, numbers
        rates = frequencies(system.domain.axes, degree, accuracy)
        self.local = Patchwork(tiling, rates, np.zeros((len(tiling), 2 * rates.shape[1])))
        self.shape = len(tiling), len(system.functions), 2 * rates.shape[1]
        vector = np.fromiter(numbers.values(), float)
        self.bodies = Bodies(system.bodies, pieces, self.local)
        order = degree + 1 + (system.domain.axes < 3)
        self.bundles, self.interior = bundles(system, pieces, self.bodies, order, vector, interfaces)
        self.degrees = np.full(len(tiling), degree) if degrees is None else degrees
        self.widths = np.array([width(system.domain.axes, own) for own in range(degree + 1)])[self.degrees]
        self.used = self.bodies.live[..., None] & (np.arange(self.shape[2]) < self.widths[:, None, None])
        self.count = int(self.used.sum())  # of the weights
        self.totals = [integral.total for integral in system.integrals if integral.trained]
        self.unknowns = [number for number in system.numbers if number.is_trained]
        self.varied = [list(numbers).index(name) for name in (*(one.name for one in self.unknowns), *self.totals)]
        counts = [1 if bundle.kind == "total" else bundle.count * len(bundle.equations) for bundle in self.bundles]
        self.rows = list(itertools.starmap(slice, itertools.pairwise(itertools.accumulate(counts, initial=0))))
        # The ramps of a linear control are as rough as the rates that it drives. Beside the typical rates of a small
        # patch the control would be lost, so the rows then count those of the whole axis, in the L2 norm.
        self.has_ramps = any(one.branches for one in system.smoothings) and not self.stretches
        self.half = np.broadcast_to(tiling.size / 2, tiling.half.shape) if self.has_ramps else tiling.half
        weights = tiling.half.prod(axis=1) ** 0.5 if self.has_ramps else _volumes(tiling) ** PATCH_POWER
        self.patch_weights = weights / np.linalg.norm(weights)
        self.symbols = functools.cache(lambda derivative, local=self.local: local.symbols([derivative])[:, 0])
        self._balances = [self._balance(bundle) for bundle in self.bundles]

    def retiled(self, tiling: Tiling, degree: int, balance: float, degrees: np.ndarray | None = None) -> "PatchRows":
        return PatchRows(
            self.system, self.pieces, tiling, degree, self._numbers, self.interfaces, balance, 0.0, degrees
        )

    def following(self, state: State) -> "PatchRows":
        """The rows whose patches lie where a state has them."""
        return self

    @property
    def is_solid(self) -> bool:
        return self.system.domain.space == 3

    @functools.cached_property
    def across_edges(self) -> np.ndarray:
        return self.pieces.across_edges(self.tiling)

    def points_on(self, region: Region | None) -> Points:
        """Gauss points on each piece of a region, so that they see all that the patches do."""
        domain = self.system.domain
        if region is None or not domain.dimension(region):
            return anywhere(domain) if region is None else domain.sample(region, 1, np.random.default_rng(0))
        if set(self.bodies.regions) == {region}:
            return self.interior.rule.points
        return self.pieces.of_region(region, self.tiling, list(self.tiling.joints(domain.periodic)), self.degree).points

    def _balance(self, bundle: Bundle) -> tuple[np.ndarray, np.ndarray] | None:
        """The polynomials, and which of them each equation is balanced against: (polynomials, equations)."""
        if bundle.kind in ("data", "total") or not bundle.dimension:
            return None
        solid = self.tiling.lower.shape[1] == 3
        degree = min(int(self.degrees.min()) // 2 - self.is_solid if solid else self.degree // 4, 3)
        if self.system.smoothings:  # a stiff penalty acts between the points, and only its moments are known well
            degree = min(self.degree // 2, 4)
        owners = [side.owners[bundle.rule.starts[:-1]] for side in bundle.sides]
        # A patch that an edge runs through needs its units for the singularity, and none can follow creases.
        rough = np.any([self.across_edges[own].any(axis=1) for own in owners], axis=0) | bundle.rule.creased
        most = [math.inf if one.is_flux or not solid else 1 for one in bundle.equations]
        degrees = np.minimum(np.where(rough, min(degree, 1), degree), max(most)).clip(0)
        basis, least = polynomials(bundle, self.tiling.half[owners[0]], degrees)
        return basis, least[:, None] <= most

    @property
    def bytes(self) -> int:
        """Of the factor, and of the units at every point of two levels."""
        return self.pattern.bytes + 2 * sum(side.table.nbytes for bundle in self.bundles for side in bundle.sides)

    @functools.cached_property
    def pattern(self) -> Pattern:
        border, strips = len(self.tiling), []
        for bundle, rows in zip(self.bundles, self.rows, strict=True):
            owners = np.reshape([side.owners for side in bundle.sides], (-1, bundle.count)).astype(int)
            if bundle.kind == "total":  # its largest patch last, as the one that the factor keeps
                patches = sorted(np.unique(owners).tolist(), key=self.patch_weights.__getitem__)
                strips.append(Strip(rows, (*patches, border), dense=True))
                continue
            last, each = (
                (border,) if self.varied and (self.stretches or bundle.kind != "joint") else (),
                len(bundle.equations),
            )
            for piece in bundle.pieces:
                own = slice(rows.start + each * piece.start, rows.start + each * piece.stop)
                strips.append(Strip(own, (*np.unique(owners[:, piece]).tolist(), *last)))
        sizes = self.used.sum(axis=(1, 2)).tolist() + [len(self.varied)] * bool(self.varied)
        return Pattern(sizes, strips)

    def read(self, side: Side, weights: np.ndarray, wanted: Sequence[tuple[int, Derivative]]) -> np.ndarray:
        """Derivatives of functions at a side's points: (wanted, points)."""
        pairs = weights.view(complex)
        return side.read(np.stack([pairs[:, function] * self.symbols(one).conj() for function, one in wanted], axis=1))

    def values(self, weights: np.ndarray) -> np.ndarray:
        """Each function at the interior points, or 0 at those of another body."""
        found = self.interior.side.read(weights.view(complex))
        return found if len(set(self.bodies.regions)) == 1 else found * self.interior.mask(len(found))

    def gradients(self, cotangents: np.ndarray) -> np.ndarray:
        """The transpose of `values`, as a step."""
        return self.interior.side.pulled(cotangents * self.interior.lives, len(self.tiling))[self.used]

    def unpacked(self, steps: np.ndarray) -> np.ndarray:
        """The weights in a step, or in each of several."""
        cases = steps.shape[:-1]
        if self.count == self.used.size:
            return steps[..., : self.count].reshape(*cases, *self.shape)
        found = np.zeros((*cases, *self.shape))
        found[..., self.used] = steps[..., : self.count]
        return found

    def evaluate(self, state: State) -> Evaluated:
        numbers, found, totals = dict(state.numbers), [], iter(self.totals)
        for bundle in self.bundles:
            reads: dict[tuple, np.ndarray] = {}
            for index, side in enumerate(bundle.sides):
                wanted = list(dict.fromkeys(read for one in bundle.equations for read in one.reads if read[0] == index))
                reads |= zip(wanted, self.read(side, state.weights, [read[1:] for read in wanted]), strict=True)
            vector = np.fromiter(numbers.values(), float)
            taken = (np.reshape([reads[read] for read in one.reads], (-1, bundle.count)) for one in bundle.equations)
            found.append([one.compute(own, vector) for one, own in zip(bundle.equations, taken, strict=True)])
            if bundle.kind == "total":
                numbers[next(totals)] = float(bundle.rule.weights @ found[-1][0][0])
        return Evaluated(State(state.weights, numbers), found)

    def misses(self, evaluated: Evaluated) -> list[np.ndarray]:
        """For each bundle, by how much each equation misses at each point: (points, equations)."""
        pairs = zip(self.bundles, evaluated.computed, strict=True)
        return [np.column_stack([one[0] for one in computed]) - bundle.targets for bundle, computed in pairs]

    def responses(self, evaluated: Evaluated, changes: Mapping[str, float]) -> list[np.ndarray]:
        """The change in the misses under small changes in some numbers, and in the totals that those cause."""
        names, totals, found = list(evaluated.state.numbers), iter(self.totals), []
        vector = np.array([changes.get(name, 0.0) for name in names])
        for bundle, computed in zip(self.bundles, evaluated.computed, strict=True):
            found.append(np.column_stack([vector @ np.nan_to_num(own[len(own) - len(names) :]) for own in computed]))
            if bundle.kind == "total":
                vector[names.index(next(totals))] = bundle.rule.weights @ found[-1][:, 0]
        return found

    def residual(self, misses: Sequence[np.ndarray], weighing: Weighing) -> np.ndarray:
        """Misses may have a first axis of several cases, and the result then has too."""
        cases = misses[0].shape[:-2]
        found = np.zeros((*cases, self.rows[-1].stop))
        for index, bundle in enumerate(self.bundles):
            if bundle.kind != "total":
                scaled, emphasis = misses[index] * weighing.factors[index], weighing.emphasis[index]
                rows = scaled if emphasis is None else scaled * emphasis
                if balance := self._balances[index]:
                    by_point, (basis, tested) = np.moveaxis(scaled, -2, 0), self._moments[index]
                    low = (basis.T @ by_point.reshape(bundle.count, -1)).reshape(
                        -1, len(balance[1]), *by_point.shape[1:]
                    )
                    low *= self.balance * np.expand_dims(tested, tuple(range(1, 1 + len(cases))))
                    rows = rows + np.moveaxis((basis @ low.reshape(basis.shape[1], -1)).reshape(by_point.shape), 0, -2)
                found[..., self.rows[index]] = rows.reshape(*cases, -1)
        return found

    @functools.cached_property
    def _moments(self) -> dict[int, tuple[csr_array, np.ndarray]]:
        """The balances again, with the polynomials of all pieces as one matrix."""
        found = {}
        for index, (bundle, balance) in enumerate(zip(self.bundles, self._balances, strict=True)):
            if balance:
                count = balance[0].shape[1]
                columns = bundle.spread(np.arange(count * len(bundle.pieces)).reshape(-1, count)).ravel()
                found[index] = csr_array((balance[0].ravel(), columns, count * np.arange(bundle.count + 1))), balance[1]
        return found

    def jacobian(self, evaluated: Evaluated, weighing: Weighing) -> dict[int, np.ndarray]:
        matrices, places, totals = self.pattern.zeros(), iter(self.pattern.places), itertools.count(len(self.unknowns))
        for index, bundle in enumerate(self.bundles):
            computed, factors = evaluated.computed[index], weighing.factors[index]
            in_numbers = np.stack(
                [one[1 + len(e.reads) :][self.varied].T for one, e in zip(computed, bundle.equations, strict=True)], 1
            )
            in_numbers = in_numbers * factors[..., None] * weighing.number_sizes
            parts = list(self._slopes(bundle, computed, factors, weighing))
            own = next(places) if bundle.kind == "total" else {}
            for piece in bundle.pieces:
                own = own if bundle.kind == "total" else next(places)
                if matrices.keys().isdisjoint(own):
                    continue
                for block, rows in self._piece(bundle, parts, piece, in_numbers).items():
                    if block not in own or block not in matrices:
                        continue
                    if bundle.kind == "total":
                        matrices[block][own[block]] += rows.sum(axis=0)
                    else:
                        self._balanced(index, piece, rows, weighing, matrices[block][own[block]].reshape(rows.shape))
            if bundle.kind == "total" and (border := len(self.tiling)) in matrices:
                matrices[border][own[border], next(totals)] -= 1.0
        return matrices

    def _slopes(
        self, bundle: Bundle, computed: Sequence[np.ndarray], factors: np.ndarray, weighing: Weighing
    ) -> Iterator[tuple]:
        """For each equation, side and function: the scaled slopes in its reads, and their symbols."""
        for equation, (one, rows) in enumerate(zip(bundle.equations, computed, strict=True)):
            for side, function in dict.fromkeys(read[:2] for read in one.reads):
                own = [index for index, read in enumerate(one.reads) if read[:2] == (side, function)]
                scales = factors[:, equation] * weighing.scales[bundle.sides[side].owners, function]
                symbols = np.stack([self.symbols(one.reads[index][2]) for index in own], axis=1).view(float)
                yield equation, bundle.sides[side], function, (rows[1:][own] * scales).T.copy(), symbols

    def _piece(
        self, bundle: Bundle, parts: Sequence[tuple], piece: slice, in_numbers: np.ndarray
    ) -> dict[int, np.ndarray]:
        """For each block that a piece touches, its rows there: (points, equations, columns)."""
        shape = piece.stop - piece.start, len(bundle.equations)
        found: dict[int, np.ndarray] = {}
        stretches = {id(side): list(runs(side.owners[piece])) for side in bundle.sides}
        for equation, side, function, slopes, symbols in parts:
            for rows in stretches[id(side)]:
                if (patch := int(side.owners[piece][rows.start])) not in found:
                    found[patch] = np.zeros((*shape, self.shape[1], self.shape[2] // 2), complex)
                own = slice(piece.start + rows.start, piece.start + rows.stop)
                found[patch][rows, equation, function] += side.units(own) * (slopes[own] @ symbols[patch]).view(complex)
        blocks = {patch: rows.view(float).reshape(*shape, -1) for patch, rows in found.items()}
        if self.count < self.used.size:
            blocks = {patch: rows.compress(self.used[patch].ravel(), 2) for patch, rows in blocks.items()}
        return blocks | {len(self.tiling): in_numbers[piece]}

    def _balanced(self, index: int, piece: slice, rows: np.ndarray, weighing: Weighing, out: np.ndarray) -> None:
        emphasis = weighing.emphasis[index]
        out[:] = rows if emphasis is None else rows * emphasis[piece, :, None]
        if balance := self._balances[index]:
            basis, flat = balance[0][piece], rows.reshape(len(rows), -1)
            low = (basis.T @ flat).reshape(-1, *rows.shape[1:]) * (self.balance * balance[1][..., None])
            out += (basis @ low.reshape(len(low), -1)).reshape(rows.shape)

    def parted(self, step: np.ndarray, weighing: Weighing) -> tuple[np.ndarray, np.ndarray]:
        """A step as changes in the weights, and in the unknown numbers."""
        moves = step[self.count :] * weighing.number_sizes
        return self.unpacked(step) * weighing.scales[..., None], moves[: len(self.unknowns)]

    def moved(self, state: State, step: np.ndarray, weighing: Weighing) -> State:
        weights, moves = self.parted(step, weighing)
        values = np.array([state.numbers[one.name] for one in self.unknowns])
        bounds, share = ([one.lower for one in self.unknowns], [one.upper for one in self.unknowns]), 1.0
        if self.system.projects_numbers:
            # The functions stop with a number that meets its bound, or its slope there would seem to vanish.
            kept = np.clip(values + moves, *bounds) - values
            met = np.minimum(abs(kept), abs(moves - kept)) > SLIGHT_MOVE * weighing.number_sizes[: len(moves)]
            share = float(np.min(kept[met] / moves[met], initial=1.0))
        moved = zip(self.unknowns, np.clip(values + share * moves, *bounds).tolist(), strict=True)
        return State(state.weights + share * weights, {**state.numbers, **{one.name: value for one, value in moved}})

    def fitted(self, values: np.ndarray) -> np.ndarray:
        """The weights that come closest to these values of each function at the interior points."""
        weights, interior = np.zeros((len(self.tiling), len(values), self.shape[2])), self.interior
        side, lives = interior.side, interior.mask(len(values))[:, interior.rule.starts[:-1]].T
        alike: dict[tuple, list[int]] = {}
        for index, (piece, patch) in enumerate(zip(interior.pieces, interior.rule.hosts, strict=True)):
            key = side.entries[piece.start], piece.stop - piece.start, self.widths[patch], lives[index].tobytes()
            alike.setdefault(key, []).append(index)
        for (_, count, wide, _), indices in alike.items():
            piece, own = interior.pieces[indices[0]], np.flatnonzero(lives[indices[0]])
            known = values[own[:, None], interior.rule.starts[indices, None, None] + np.arange(count)]
            units = side.units(piece).view(float)[:, :wide]
            found = closest(units, known.reshape(-1, count), interior.shares[piece], self.accuracy)[0]
            weights[interior.rule.hosts[indices, None], own, :wide] = found.reshape(len(indices), len(own), wide)
        return weights

    def carried(self, weights: np.ndarray, rows: "PatchRows") -> np.ndarray:
        """The closest weights on another tiling, or for other networks."""
        owners = self.tiling.owners(at := rows.interior.side.at)
        found = rows.fitted(Side.of(self.local, at, owners).read(weights.view(complex)))
        if np.array_equal(rows.local.frequencies, self.local.frequencies):
            old = self.tiling.owners(rows.tiling.middle)
            same = ((self.tiling.lower[old] == rows.tiling.lower) & (self.tiling.upper[old] == rows.tiling.upper)).all(
                1
            )
            same &= self.widths[old] == rows.widths
            found[same] = weights[old[same]]
        return found

    def patchwork(self, state: State, function: int) -> Patchwork:
        boxes, tiling = self.bodies.tiling_of(function)
        return Patchwork(tiling, self.local.frequencies, state.weights[boxes, function])


def closest(
    units: np.ndarray, values: np.ndarray, shares: np.ndarray, accuracy: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each row of values, the weights of one network that fit it best, and the root mean square of the misfit."""
    means = values @ shares / shares.sum()  # the first unit is 1, and must not be damped
    width, roots = units.shape[1], np.sqrt(shares)[:, None]
    damping = np.diag(np.full(width, max(FIT_DAMPING, accuracy / 100))).T
    upper, *reflectors, _ = lapack.dtpqrt(0, min(PANEL, width), damping, units * roots, overwrite_a=1)
    right, left, _ = lapack.dtpmqrt(
        0, *reflectors, np.zeros((width, len(values))), (values.T - means) * roots, trans="T"
    )
    weights = blas.dtrsm(1.0, upper, right)
    weights[0] += means
    return weights.T, np.linalg.norm(left, axis=0)
