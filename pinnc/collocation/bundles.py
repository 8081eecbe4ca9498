"""The equations on a tiling, in bundles that share their points: the stated ones, and those that join the patches."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from pinnc.geometry import Points, Region, Slice
from pinnc.geometry.partition import SLACK
from pinnc.geometry.pieces import Pieces, Rule
from pinnc.geometry.tiling import Joint
from pinnc.networks.batch import Placed
from pinnc.networks.chunking import chunks
from pinnc.networks.evaluation import anywhere, unweighted
from pinnc.networks.jets import partial
from pinnc.networks.patches import Patchwork
from pinnc.networks.places import sites
from pinnc.spec import Derivative, System, Term


@dataclass(frozen=True, eq=False)
class Side:
    """The points at which a bundle reads the functions, the patch that each is read in, and that patch's units."""

    at: np.ndarray
    owners: np.ndarray
    units: np.ndarray

    @functools.cached_property
    def _runs(self) -> list[tuple[slice, int, np.ndarray]]:
        return [(rows, self.owners[rows.start], self.units.view(float)[rows]) for rows in runs(self.owners)]

    def read(self, weights: np.ndarray) -> np.ndarray:
        """From complex weights, (patches, networks, pairs), to values, (networks, points)."""
        found, columns = np.empty((len(self.at), weights.shape[1])), weights.view(float).transpose(0, 2, 1)
        for rows, patch, units in self._runs:
            np.dot(units, columns[patch], out=found[rows])
        return found.T


def runs(owners: np.ndarray) -> Iterator[slice]:
    """The stretches of points that lie in one patch."""
    ends = [0, *(np.flatnonzero(owners[1:] != owners[:-1]) + 1).tolist(), len(owners)]
    return itertools.starmap(slice, itertools.pairwise(ends))


class LocalEquation(NamedTuple):
    """`compute(reads, numbers)` gives rows of the value, its slopes in the reads, and its slopes in the numbers.

    Each read is a side, a function and a derivative. A `flux` is an equation that has derivatives.
    """

    term: Term | None
    reads: tuple[tuple[int, int, Derivative], ...]
    compute: Callable[[np.ndarray, np.ndarray], np.ndarray]

    @property
    def is_flux(self) -> bool:
        return any(axes for *_, derivative in self.reads for axes, _ in derivative)


def local_compute(term: Term, points: Points) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    places = chunks(np.hstack([points.at, points.normal]).T)
    return Placed(term, points, slice(0), (), ((),) * len(term.reads), places).compute


@dataclass(frozen=True, eq=False)
class Bundle:
    """Its rows are those of each equation at its first point, then at its second, and so on."""

    kind: Literal["interior", "condition", "joint", "data", "total"]
    rule: Rule
    dimension: int
    sides: Sequence[Side]
    equations: Sequence[LocalEquation]
    targets: np.ndarray | float = 0.0
    noise: np.ndarray | float = 1.0

    @property
    def count(self) -> int:
        return len(self.rule.points.at)

    @functools.cached_property
    def pieces(self) -> list[slice]:
        return list(itertools.starmap(slice, itertools.pairwise(self.rule.starts.tolist())))

    @functools.cached_property
    def shares(self) -> np.ndarray:
        """Each point's share of the measure of its piece."""
        weight = self.rule.points.weight
        return weight / self.spread(self.summed(weight))

    def summed(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.rule.starts[:-1], axis=0)

    def spread(self, by_piece: np.ndarray) -> np.ndarray:
        return np.repeat(by_piece, np.diff(self.rule.starts), axis=0)


def bundles(
    system: System, pieces: Pieces, local: Patchwork, order: int, numbers: np.ndarray, interfaces: Sequence[Region]
) -> Iterator[Bundle]:
    """Totals come first, in the order in which they must be taken. `order` counts Gauss points along an axis."""
    domain, tiling = system.domain, local.tiling
    joints = list(tiling.joints(domain.periodic))

    @functools.cache
    def rule(region: Region | None) -> Rule:
        if region is not None and domain.dimension(region):
            # The equations lower the degree, and a volume has points to spare.
            return pieces.of_region(region, tiling, joints, order - (domain.dimension(region) == 3))
        points = anywhere(domain) if region is None else domain.sample(region, 1, np.random.default_rng(0))
        return Rule(points, np.arange(len(points.at) + 1), tiling.owners(points.at))

    def side(at: np.ndarray, owners: np.ndarray | None = None) -> Side:
        owners = tiling.owners(at) if owners is None else owners
        return Side(at, owners, local.units(owners, at))

    own_side = functools.cache(lambda region: side(rule(region).points.at))

    def stated(
        terms: Sequence[Term], points: Points, own: Callable[[], Side]
    ) -> tuple[list[Side], list[LocalEquation]]:
        used = list(dict.fromkeys(read.site for term in terms for read in term.reads))
        found = [own() if site is None else side(sites(site, points, numbers)) for site in used]
        return found, [
            LocalEquation(
                term,
                tuple((used.index(r.site), system.functions.index(r.function), r.derivative) for r in term.reads),
                local_compute(term, points),
            )
            for term in terms
        ]

    def on(kind: Literal["interior", "condition", "total"], region: Region | None, terms: Sequence[Term]) -> Bundle:
        dimension = 0 if region is None else domain.dimension(region)
        return Bundle(kind, rule(region), dimension, *stated(terms, rule(region).points, lambda: own_side(region)))

    yield from (on("total", one.integrand.region, [one.integrand]) for one in system.integrals if one.trained)
    for region in dict.fromkeys(term.region for term in system.residuals):
        terms = [term for term in system.residuals if term.region == region]
        yield on("interior" if terms[0].kind == "interior" else "condition", region, terms)
    for data in system.observations:
        by_patch = np.argsort(owners := tiling.owners(data.points), kind="stable")
        points, starts = (
            unweighted(domain, data.points[by_patch]),
            np.flatnonzero(np.diff(owners[by_patch], prepend=-1)),
        )
        sorted_rule = Rule(points, np.r_[starts, len(owners)], owners[by_patch][starts])
        reading = stated([data.term], points, functools.partial(side, points.at))
        noise = 1.0 if data.noise is None else data.noise[by_patch, None]
        yield Bundle("data", sorted_rule, 0, *reading, data.values[by_patch, None], noise)
    for (axis, only_values), group in _alike(system, joints, interfaces).items():
        across = pieces.of_joints(group, tiling, order)
        at, counts = across.points.at, np.diff(across.starts)
        below, above, shift = (
            np.repeat([getattr(group[host], key) for host in across.hosts], counts)
            for key in ("below", "above", "shift")
        )
        if len(at) and (equations := list(_continuity(system, axis, only_values))):
            both = side(at, below), side(at - np.outer(shift, np.eye(domain.axes)[axis]), above)
            yield Bundle("joint", across, domain.axes - 1, both, equations)


def _alike(
    system: System, joints: Sequence[Joint], interfaces: Sequence[Region]
) -> dict[tuple[int, bool], list[Joint]]:
    """The joints by their axis, and by whether they lie in an interface, whose own conditions tie the derivatives."""
    middles = np.reshape([(joint.lower + joint.upper) / 2 for joint in joints], (-1, system.domain.axes))
    stated = np.full(len(joints), False)
    for region in interfaces:
        if isinstance(region, Slice):  # the middle of a joint may lie in a hole
            stated |= [(joint.axis, joint.lower[joint.axis]) == (region.axis, region.value) for joint in joints]
        else:
            stated |= system.domain.contains(region, middles, SLACK)
    groups: dict[tuple[int, bool], list[Joint]] = {}
    for joint, own in zip(joints, stated.tolist(), strict=True):
        groups.setdefault((joint.axis, own), []).append(joint)
    return groups


def _continuity(system: System, axis: int, only_values: bool) -> Iterator[LocalEquation]:
    """No jump in any derivative across a joint, below the highest that the equations take in that direction."""
    reads = [read for term in system.residuals if term.kind == "interior" for read in term.reads]
    for function, name in enumerate(system.functions):
        orders = [axes.count(axis) for read in reads if read.function == name for axes, _ in read.derivative]
        for order in range(max(orders, default=0))[: 1 if only_values else None]:
            derivative = partial((axis,) * order)
            yield LocalEquation(None, ((0, function, derivative), (1, function, derivative)), _jump)


def _jump(reads: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    computed = np.zeros((3 + len(numbers), reads.shape[1]))
    computed[0], computed[1], computed[2] = reads[0] - reads[1], 1.0, -1.0
    return computed
