"""The equations on a tiling, in bundles that share their points: the stated ones, and those that join the patches."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from pinnc.collocation.bodies import Bodies, Interior, Pieced
from pinnc.collocation.sides import Side
from pinnc.geometry import Points, Region, Slice
from pinnc.geometry.partition import CELL_SLACK
from pinnc.geometry.pieces import Pieces, Rule
from pinnc.geometry.tiling import Joint
from pinnc.networks.batch import Placed
from pinnc.networks.chunking import chunks
from pinnc.networks.evaluation import anywhere, unweighted
from pinnc.networks.jets import partial
from pinnc.networks.places import Locator, sites
from pinnc.spec import Derivative, System, Term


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
class Bundle(Pieced):
    """Its rows are those of each equation at its first point, then at its second, and so on."""

    kind: Literal["interior", "condition", "joint", "data", "total"]
    dimension: int
    sides: Sequence[Side]
    equations: Sequence[LocalEquation]
    targets: np.ndarray | float = 0.0
    noise: np.ndarray | float = 1.0
    roots: np.ndarray | float = 1.0  # of the weights of measurements


def bundles(
    system: System, pieces: Pieces, bodies: Bodies, order: int, numbers: np.ndarray, interfaces: Sequence[Region]
) -> tuple[list[Bundle], Interior]:
    """Totals come first, in the order in which they must be taken. `order` counts Gauss points along an axis."""
    domain, tiling = system.domain, bodies.local.tiling
    joints, body_of = list(tiling.joints(domain.periodic)), dict(zip(system.functions, bodies.regions, strict=True))

    @functools.cache
    def rule(region: Region | None) -> Rule:
        if region is not None and domain.dimension(region):
            # The equations lower the degree, and a volume has points to spare.
            return pieces.of_region(region, tiling, joints, order - (domain.dimension(region) == 3))
        points = anywhere(domain) if region is None else domain.sample(region, 1, np.random.default_rng(0))
        return Rule(points, np.arange(len(points.at) + 1), tiling.owners(points.at))

    def side(body: Region, points: Points) -> Side:
        return bodies.side(points.at, bodies.owners_beside(body, points))

    @functools.cache
    def own_side(region: Region | None, body: Region | None) -> Side:
        """Inside a volume, all bodies read a point in the same patch."""
        own = rule(region)
        return side(body, own.points) if body else bodies.side(own.points.at, np.repeat(own.hosts, np.diff(own.starts)))

    def stated(terms: Sequence[Term], points: Points, own: Callable[[Region], Side]) -> tuple[list[Side], list]:
        @functools.cache
        def side_at(site: Locator | None, body: Region) -> Side:
            at = sites(site, points, numbers)
            return own(body) if site is None else bodies.side(at, bodies.owners(body, at))

        reads = [[(side_at(read.site, body_of[read.function]), read) for read in term.reads] for term in terms]
        used = list(dict.fromkeys(side for own in reads for side, _ in own))
        return used, [
            LocalEquation(
                term,
                tuple((used.index(side), system.functions.index(r.function), r.derivative) for side, r in own),
                local_compute(term, points),
            )
            for term, own in zip(terms, reads, strict=True)
        ]

    def on(kind: Literal["interior", "condition", "total"], region: Region | None, terms: Sequence[Term]) -> Bundle:
        dimension = 0 if region is None else domain.dimension(region)
        read = stated(
            terms, rule(region).points, lambda body: own_side(region, body if dimension < domain.axes else None)
        )
        return Bundle(rule(region), kind, dimension, *read)

    found = [on("total", one.integrand.region, [one.integrand]) for one in system.integrals if one.trained]
    for region in dict.fromkeys(term.region for term in system.residuals):
        terms = [term for term in system.residuals if term.region == region]
        found.append(on("interior" if terms[0].kind == "interior" else "condition", region, terms))
    for data in system.observations:
        by_patch = np.argsort(owners := tiling.owners(data.points), kind="stable")
        points, starts = (
            unweighted(domain, data.points[by_patch]),
            np.flatnonzero(np.diff(owners[by_patch], prepend=-1)),
        )
        sorted_rule = Rule(points, np.r_[starts, len(owners)], owners[by_patch][starts])
        reading = stated([data.term], points, functools.partial(side, points=points))
        noise = 1.0 if data.noise is None else data.noise[by_patch, None]
        roots = np.sqrt(data.weights[by_patch, None])
        found.append(Bundle(sorted_rule, "data", 0, *reading, data.values[by_patch, None], noise, roots))
    for body in dict.fromkeys(bodies.regions):
        live = bodies.live[:, bodies.regions.index(body)]
        names = [name for name in system.functions if body_of[name] == body]
        own = [joint for joint in joints if live[joint.below] and live[joint.above]]
        for (axis, only_values), group in _alike(system, own, interfaces).items():
            across = pieces.of_joints(group, tiling, order, body)
            at, counts = across.points.at, np.diff(across.starts)
            below, above, shift = (
                np.repeat([getattr(group[host], key) for host in across.hosts], counts)
                for key in ("below", "above", "shift")
            )
            if len(at) and (equations := list(_continuity(system, names, axis, only_values))):
                both = bodies.side(at, below), bodies.side(at - np.outer(shift, np.eye(domain.axes)[axis]), above)
                found.append(Bundle(across, "joint", domain.axes - 1, both, equations))
    return found, bodies.interior({body: (rule(body), own_side(body, None)) for body in bodies.regions})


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
            stated |= system.domain.contains(region, middles, CELL_SLACK)
    groups: dict[tuple[int, bool], list[Joint]] = {}
    for joint, own in zip(joints, stated.tolist(), strict=True):
        groups.setdefault((joint.axis, own), []).append(joint)
    return groups


def _continuity(system: System, names: Sequence[str], axis: int, only_values: bool) -> Iterator[LocalEquation]:
    """No jump in any derivative across a joint, below the highest that the equations take in that direction.

    A mixed derivative, as in elasticity, puts a slope along the joint into the flux. Its jump sums to that of the
    value at the joint's ends, which is largest at a singular corner, and would leak there. A solid's narrow networks
    have no units to spare for that.
    """
    reads = [read for term in system.residuals if term.kind == "interior" for read in term.reads]
    for function, name in enumerate(system.functions):
        own = [read for read in reads if read.function == name and name in names]
        taken = {tuple(sorted(axes)) for read in own for axes, _ in read.derivative}
        across = range(max((axes.count(axis) for axes in taken), default=0))
        along = [(1 - axis,)] * (system.domain.space == len(across) == 2 and axis < 2 and (0, 1) in taken)
        for derivative in map(partial, [(axis,) * order for order in across[: 1 if only_values else None]] + along):
            yield LocalEquation(None, ((0, function, derivative), (1, function, derivative)), _jump)


def _jump(reads: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    computed = np.zeros((3 + len(numbers), reads.shape[1]))
    computed[0], computed[1], computed[2] = reads[0] - reads[1], 1.0, -1.0
    return computed
