"""Values of terms and integrals under an approximation, at any number of points."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from pinnc.geometry import Domain, Focus, Points, Region, Slice, Whole
from pinnc.geometry.pieces import Pieces
from pinnc.geometry.tiling import Tiling
from pinnc.networks.approximation import Approximation
from pinnc.networks.batch import Batch
from pinnc.networks.extremes import Summit, summit
from pinnc.networks.jets import Basis
from pinnc.spec import Details, Integral, Stage, Term

BLOCK = 16384  # points held at once
ORDERS = (4, 5, 7, 10, 14)
MOST_POINTS = 10**6
WINDOWS = {False: 32, True: 16}  # times the shortest, in one stretch of a rule, by whether there is space


def unweighted(domain: Domain, at: np.ndarray) -> Points:
    """Points that have no normal, and count alike."""
    return Points(at, np.zeros((len(at), domain.space)), np.full(len(at), 1 / max(len(at), 1)))


def anywhere(domain: Domain) -> Points:
    """The one point at which to take a term that has no free coordinate."""
    return unweighted(domain, np.array([domain.lower]))


def part(points: Points, chosen: slice | np.ndarray) -> Points:
    return Points(points.at[chosen], points.normal[chosen], points.weight[chosen])


def evaluate(
    term: Term, points: Points, approximation: Approximation, compiled: Mapping[str, Basis] | None = None
) -> np.ndarray:
    """The term at each point. Bases that are `compiled` already are used where they hold what the term reads."""
    values = np.empty(len(points.at))
    for start in range(0, len(values), BLOCK):
        block = slice(start, start + BLOCK)
        values[block] = Batch([(term, part(points, block))], approximation, compiled).evaluate(approximation).values
    return values


def time_cuts(domain: Domain, approximation: Approximation) -> list[Focus]:
    """Cuts for a rule of integration, so that it steps over no window that is far shorter than those around it."""
    patches = next(iter(approximation.functions.values())).patches if approximation.window_tolerance else None
    if patches is None:
        return []
    ends = np.unique([patches.tiling.lower[:, domain.space], patches.tiling.upper[:, domain.space]]).tolist()
    cuts, since, shortest = [], ends[0], math.inf
    for first, last in itertools.pairwise(ends):
        if last - since > WINDOWS[domain.axes > 1] * (shortest := min(shortest, last - first)):
            cuts.append(Focus(Slice(domain.space, first), 0.0))
            since, shortest = first, last - first
    return cuts


def boxes_of(approximation: Approximation, domain: Domain) -> Tiling | None:
    """Those in which all functions are smooth, if they are on patches over all axes."""
    tilings = [one.patches.tiling for one in approximation.functions.values() if one.patches]
    if not tilings or tilings[0].lower.shape[1] != domain.axes:
        return None
    if all(one is tilings[0] for one in tilings):
        return tilings[0]
    lower, upper = (np.vstack([getattr(one, end) for one in tilings]) for end in ("lower", "upper"))
    every = Tiling(lower, upper)  # two functions' copies of a box may differ by a hair, but share its middle
    return every.only(
        np.unique(np.floor(every.middle / every.half.min(axis=0) * 7.3 + 0.37), axis=0, return_index=True)[1]
    )


def largest(
    term: Term,
    approximation: Approximation,
    domain: Domain,
    stage: Stage,
    compiled: Mapping[str, Basis] | None = None,
    rtol: float = 0.0,
) -> Summit:
    """The largest value of a term over its region."""
    assert term.region is not None
    values = functools.partial(evaluate, term, approximation=approximation, compiled=compiled)
    return summit(values, domain, term.region, stage.foci, boxes_of(approximation, domain), stage.details, rtol)


def integrated(
    integrals: Iterable[Integral],
    approximation: Approximation,
    domain: Domain,
    foci: Sequence[Focus] = (),
    rtol: float = 1e-10,
    compiled: Mapping[str, Basis] | None = None,
    enough: float = math.inf,
    details: tuple[Details, ...] = (),
) -> tuple[Approximation, dict[str, float]]:
    """The approximation with each total set by adaptive quadrature, and the quadrature's error in each.

    Where that leaves more than the share `enough`, rules on the solution's own patches may do better.
    """
    errors, cuts = {}, time_cuts(domain, approximation)
    for integral in integrals:
        term = integral.integrand
        assert term.region is not None
        if integral.largest:
            top = largest(term, approximation, domain, Stage({}, tuple(foci), details=details), compiled)
            approximation, errors[integral.total] = approximation.with_numbers({integral.total: top.value}), top.doubt
            continue
        values = functools.partial(evaluate, term, approximation=approximation, compiled=compiled)
        limit = 60_000 + 30 * 8**domain.axes * len(cuts)
        # On facets a rule costs far more than its values, so it aims no higher than the verdict needs.
        aim = max(rtol, enough / 10) if enough < math.inf and domain.has_facets(term.region) else rtol
        value, error = domain.integrate(
            values, term.region, aim, (*foci, *cuts), limit, boxes_of(approximation, domain)
        )
        if error > enough * abs(value) and domain.dimension(term.region) and not domain.has_facets(term.region):
            for own, doubt in _on_patches(values, term.region, domain, approximation):
                value, error = (own, doubt) if doubt < error and abs(own - value) < 4 * error else (value, error)
                if error < enough * abs(value):
                    break
        errors[integral.total] = error
        approximation = approximation.with_numbers({integral.total: float(value)})
    return approximation, errors


def _on_patches(
    values: Callable[[Points], np.ndarray], region: Region, domain: Domain, approximation: Approximation
) -> Iterator[tuple[float, float]]:
    """By Gauss rules of rising order, each with its distance from the last."""
    tiling, before = boxes_of(approximation, domain), math.inf
    if tiling is None:
        return
    pieces, joints = Pieces(domain), [] if region == Whole() else list(tiling.joints(domain.periodic))
    for order in ORDERS:
        if len(tiling) * order ** domain.dimension(region) > MOST_POINTS:
            return
        points = pieces.of_region(region, tiling, joints, order).points
        value = float(points.weight @ values(points))
        yield value, abs(value - before)
        before = value
