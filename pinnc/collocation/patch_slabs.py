"""The equations in one window on patches. Each local network has the products of sines in space and sines in time.

One sparse factor, of the steady problem in which `d/dt` is a number, then serves every instant and many windows.
"""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

import numpy as np

from pinnc.collocation.bodies import Side
from pinnc.collocation.bundles import Bundle
from pinnc.collocation.instants import Group, Part
from pinnc.collocation.levels import Level, Linearization
from pinnc.collocation.patch_rows import Evaluated, PatchRows, State, closest
from pinnc.collocation.patch_scales import first_sizes, least_sizes
from pinnc.collocation.slabs import BodyTerms, Computed, Recall, Slab
from pinnc.collocation.tiles import Residuals, by_patch, strains
from pinnc.collocation.time_nodes import TimeNodes
from pinnc.components import alike
from pinnc.geometry.tiling import Tiling
from pinnc.networks.patches import Patchwork
from pinnc.spec import Derivative, System, Term

RESHIFT = 1.7  # by which a window's width may differ from the one that a factor was made for
UNEVEN = 4.0  # and the ratio of two functions' sizes
WATCHED = 256  # points of a bundle
STRAIN = 0.1  # the weight of the residual at a pin, which a spike could otherwise hide


class PatchSlab:
    def __init__(self, system: System, terms: Mapping[str, Term], rows: PatchRows, level_share: float) -> None:
        """`rows` are those of the `steady` problem. A function's size is at least `level_share` of its mean."""
        self.rows, self.shape, self.level_share = rows, rows.shape, level_share
        stated = ([terms[one.term.label] for one in bundle.equations if one.term] for bundle in rows.bundles)
        self.groups = [Group(system, own) if own else None for own in stated]
        points, self.lives = rows.interior.rule.points, rows.interior.lives
        self.points = points._replace(weight=points.weight / (self.lives @ points.weight).max())
        self.interiors = [
            BodyTerms(index, group, bundle.rule.points, functions)
            for index, (bundle, group) in enumerate(zip(rows.bundles, self.groups, strict=True))
            if group and (term := bundle.equations[0].term)
            if (functions := [function for function, body in enumerate(rows.bodies.regions) if body == term.region])
        ]
        self.order = max(part.order for own in self.groups if own for part in own.parts)
        self.numbers = {number.name: number.value for number in system.numbers}

    def values(self, weights: np.ndarray) -> np.ndarray:
        return self.rows.values(stacked(weights)).reshape(len(weights), self.shape[1], -1)

    def fitted(self, values: np.ndarray) -> np.ndarray:
        return unstacked(self.rows.fitted(values.reshape(-1, values.shape[2])), len(values))

    def carried(self, weights: np.ndarray, other: "PatchSlab") -> np.ndarray:
        return unstacked(self.rows.carried(stacked(weights), other.rows), len(weights))

    def sizes(self, values: np.ndarray) -> np.ndarray:
        """The largest variation about the mean over the window."""
        means = np.vecdot(values, measures := self.rows.interior.measures).mean(axis=0)
        squares = np.vecdot(np.square(values - means[:, None]), measures)
        return alike(
            self.rows.system.functions, np.maximum(np.sqrt(squares.max(axis=0)), self.level_share * np.abs(means))
        )

    def read(self, jets: np.ndarray, parts: Sequence[Part]) -> np.ndarray:
        return self._read(
            [self.rows.interior.side], jets, [(0, part.function, part.order, part.derivative) for part in parts]
        )

    def _read(
        self, sides: Sequence[Side], jets: np.ndarray, wanted: Sequence[tuple[int, int, int, Derivative]]
    ) -> np.ndarray:
        """Each is a side, a function, an order in time and a derivative."""
        found, pairs = dict[tuple, np.ndarray](), jets.view(complex).transpose(0, 3, 2, 1, 4)
        for index, side in enumerate(sides):
            if not (own := [one for one in dict.fromkeys(wanted) if one[0] == index]):
                continue
            readers = np.empty((self.shape[0], len(own), *pairs.shape[3:]), complex)
            for column, (_, function, order, derivative) in enumerate(own):
                np.multiply(pairs[order, function], self.rows.symbols(derivative).conj()[:, None], readers[:, column])
            read = side.read(readers.reshape(self.shape[0], -1, pairs.shape[4]))
            found |= zip(own, read.reshape(len(own), -1), strict=True)
        return np.array([found[one] for one in wanted])

    def watched(self, weights: np.ndarray, labels: Set[str]) -> Iterator[tuple[Set[str], np.ndarray, np.ndarray]]:
        for bundle, group in zip(self.rows.bundles, self.groups, strict=True):
            own, some = (
                labels & {term.label for term in group.terms} if group else set(),
                slice(None, None, 1 + bundle.count // WATCHED),
            )
            for side in bundle.sides if own else ():
                values = side.read(stacked(weights).view(complex))[:, some]
                yield own, bundle.rule.points.at[some], values.reshape(len(weights), self.shape[1], -1)

    def computed(self, times: np.ndarray, jets: np.ndarray, recall: Recall | None = None) -> Computed:
        misses, slopes = [], []
        for bundle, group in zip(self.rows.bundles, self.groups, strict=True):
            reads = [read for one in bundle.equations for read in one.reads]
            pairs = zip(reads, _orders(bundle, group), strict=True)
            taken = self._read(bundle.sides, jets, [(*read[:2], order, read[2]) for read, order in pairs])
            if group:
                values, own = group.compute(group.places(times, bundle.rule.points), taken)
            else:  # jumps across joints
                values, own = taken[::2] - taken[1::2], np.resize([1.0, -1.0], (len(reads), 1)) + 0 * taken[:1]
            misses.append(values.reshape(-1, len(times), bundle.count).transpose(1, 2, 0))
            slopes.append(own.reshape(-1, len(times), bundle.count))
        return Computed(misses, slopes, jets)

    def inertia(self, evaluated: Evaluated, jets: np.ndarray) -> list[np.ndarray]:
        """The changes in the terms of a `level` that have derivatives in time, under `jets` that start at order 1."""
        found = []
        for bundle, group, computed in zip(self.rows.bundles, self.groups, evaluated.computed, strict=True):
            found.append(np.zeros((jets.shape[1], bundle.count, len(computed))))
            pairs = enumerate(zip(bundle.equations, computed, strict=True))
            reads = [(i, *pair) for i, (one, own) in pairs for pair in zip(one.reads, own[1:], strict=False)]
            timed = [(*read, order) for read, order in zip(reads, _orders(bundle, group), strict=True) if order]
            wanted = [(*read[:2], order - 1, read[2]) for _, read, _, order in timed]
            for (index, _, slope, _), taken in zip(timed, self._read(bundle.sides, jets, wanted), strict=True):
                found[-1][..., index] += slope * taken.reshape(-1, bundle.count)
        return found

    def level(self, computed: Computed, shift: float | np.ndarray, sizes: np.ndarray) -> Level:
        """The steady problem in which each function's `d/dt` is its `shift`, with the slopes' means in time."""
        found, instant, shifts = [], len(computed.misses[0]) // 2, np.broadcast_to(shift, self.shape[1])
        for bundle, group, misses, slopes in zip(self.rows.bundles, self.groups, *computed[:2], strict=True):
            functions = [function for one in bundle.equations for _, function, _ in one.reads]
            slopes = slopes.mean(axis=1) * (shifts[functions] ** _orders(bundle, group))[:, None]
            by_equation = np.split(slopes, np.cumsum([len(one.reads) for one in bundle.equations])[:-1])
            in_numbers = np.zeros((len(self.numbers), bundle.count))
            found.append([np.vstack([*pair, in_numbers]) for pair in zip(misses[instant].T, by_equation, strict=True)])
        evaluated = Evaluated(State(computed.jets[0, instant], self.numbers), found)
        if not sizes.all():  # at rest, a function gets the size at which it counts as much as those that are known
            balanced = first_sizes(self.rows, evaluated)
            sizes = np.where(sizes > 0, sizes, balanced * (np.max(sizes / balanced) or 1.0))
        return Level(self.rows, evaluated, np.maximum(sizes, least_sizes(self.rows, evaluated, sizes)), 1.0)

    def solver(self, computed: Computed, nodes: TimeNodes, width: float, sizes: np.ndarray) -> "PatchSolver":
        level = self.level(computed, nodes.rate / width, sizes)
        return PatchSolver(self, Linearization.of(level), nodes, nodes.rate / width, bool(sizes.any()))

    def by_patch(self, misfit: np.ndarray) -> Residuals:
        """Of a value at each interior point, weighed as the residuals are."""
        rows, interior = self.rows, self.rows.interior
        weighed = misfit * np.sqrt(interior.shares) * rows.patch_weights[interior.side.owners]
        return Residuals.of(rows.tiling, [(interior.side, np.square(weighed))])

    def coarser(self, roots: Tiling, weights: np.ndarray, sizes: np.ndarray, idle: np.ndarray, misfit: float) -> Tiling:
        """Pairs of `idle` halves are merged, if one network follows both to this share of the sizes."""
        rows, tiling, values = self.rows, self.rows.tiling, self.values(weights) / sizes[:, None]
        interior, pieces = rows.interior, defaultdict[int, list[slice]](list)
        for host, piece in zip(interior.rule.hosts.tolist(), interior.pieces, strict=True):
            pieces[host].append(piece)
        bodies = ([own == body for own in rows.bodies.regions] for body in dict.fromkeys(rows.bodies.regions))
        by_body = [(self.lives[own][0], values[:, own].reshape(-1, values.shape[2])) for own in bodies]
        pairs, free = list[tuple[int, int]](), idle.copy()
        for axis in range(tiling.lower.shape[1]):
            for below, above in tiling.halves(roots, axis):
                if free[below] and free[above] and below in pieces and above in pieces:
                    both, box = (
                        np.r_[*pieces[below], *pieces[above]],
                        Tiling(tiling.lower[[below]], tiling.upper[[above]]),
                    )
                    units = Patchwork(box, rows.local.frequencies, rows.local.weights).units(0, interior.side.at[both])
                    misfits = (
                        closest(units[on].view(float), own[:, both[on]], interior.shares[both[on]] / 2, rows.accuracy)[
                            1
                        ]
                        for lives, own in by_body
                        if (on := lives[both]).any()
                    )
                    if all(one.max() < misfit for one in misfits):
                        pairs.append((below, above))
                        free[[below, above]] = False
        return tiling.merged(pairs)


@dataclass(frozen=True, eq=False)
class PatchSolver:
    slab: PatchSlab
    linearization: Linearization
    nodes: TimeNodes
    shift: float
    is_sized: bool  # whether any function had a size of its own

    @functools.cached_property
    def floors(self) -> np.ndarray:
        level = self.linearization.level
        return least_sizes(level.rows, level.evaluated, level.sizes) * self.is_sized

    def serves(self, slab: Slab, width: float, sizes: np.ndarray) -> bool:
        """If the width is near its own, and its rows are still weighed about as functions of these sizes ask."""
        ratios, stretch = sizes / self.linearization.level.sizes, self.shift * width / self.nodes.rate
        return slab is self.slab and 1 / RESHIFT < stretch < RESHIFT and bool(ratios.max() < UNEVEN * ratios.min())

    def _residuals(self, misses: Sequence[np.ndarray]) -> np.ndarray:
        return self.slab.rows.residual(misses, self.linearization.weighing).T.copy()

    def response(self, misses: Sequence[np.ndarray]) -> np.ndarray:
        steps, scales = self.linearization.factor.steps(self._residuals(misses)).T, self.linearization.weighing.scales
        return np.multiply(self.slab.rows.unpacked(steps), scales[..., None], order="C")

    def step(self, misses: Sequence[np.ndarray], width: float) -> np.ndarray:
        """A stiff mode needs the response itself, and a slow one needs `shift/(d/dt)` times it for each order.

        A second solve, on the terms with derivatives in time, tells the two apart, and blends them for the rest.
        """
        first, slowness = self.response(misses), np.linalg.inv(self.nodes.derivative / (width * self.shift))
        factors = (np.eye(len(first)) - np.linalg.matrix_power(slowness, k) for k in range(1, self.slab.order + 1))
        jets = np.array([np.tensordot(factor, first, 1) for factor in factors])
        return first + self.response(self.slab.inertia(self.linearization.level.evaluated, jets))

    def remainder(self, computed: Computed, sizes: np.ndarray) -> Residuals:
        """What no change of the weights can take off the residuals, in units of these sizes."""
        rows, left = self.slab.rows, self.linearization.factor.remainders(self._residuals(computed.misses))
        scaled = np.sqrt(np.square(left).mean(axis=1)) * np.min(self.linearization.level.sizes / sizes)
        pairs = zip(rows.bundles, rows.rows, strict=True)
        found = by_patch(rows, [scaled[own].reshape(bundle.count, -1) for bundle, own in pairs])
        return found._replace(norms=np.maximum(found.norms, STRAIN * strains(rows, found)))


def _orders(bundle: Bundle, group: Group | None) -> list[int]:
    return [part.order for part in group.parts] if group else [0] * (2 * len(bundle.equations))


def stacked(weights: np.ndarray) -> np.ndarray:
    """Each instant of each function as one more function."""
    return np.ascontiguousarray(weights.transpose(1, 0, 2, 3)).reshape(weights.shape[1], -1, weights.shape[3])


def unstacked(weights: np.ndarray, count: int) -> np.ndarray:
    return weights.reshape(len(weights), count, -1, weights.shape[2]).transpose(1, 0, 2, 3).copy()
