"""Values and integrals of a solution's terms. On patches the work for a point does not grow with the boxes."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pinnc.geometry import Domain, Focus, Points
from pinnc.geometry.pieces import Pieces
from pinnc.geometry.tiling import Tiling
from pinnc.networks import kernels
from pinnc.networks.approximation import Approximation
from pinnc.networks.chunking import chunks, joined
from pinnc.networks.evaluation import BLOCK, evaluate, largest, part
from pinnc.networks.patches import width
from pinnc.networks.places import Locator, sites
from pinnc.results.patchworks import tiling_of, tilings_of
from pinnc.spec import Derivative, Stage, System, Term

UNITS = 2**18  # pairs of a point and a frequency that are held at once
RTOL = 1e-10
ADAPTIVE_POINTS, PIECEWISE_POINTS = 60_000, 1_000_000
FACETS_RTOL, FACETS_POINTS = 1e-7, 300_000


def evaluated(terms: Sequence[Term], points: Points, approximation: Approximation) -> np.ndarray:
    """(points, terms). On patches all terms are compiled together, and share the search for each point's box."""
    functions = [approximation.functions[read.function] for term in terms for read in term.reads]
    values, tilings = np.empty((len(points.at), len(terms))), tilings_of(approximation)
    if not functions or any(one.tangents or not one.patches for one in functions):
        return np.stack([evaluate(term, points, approximation) for term in terms], axis=1)
    for start in range(0, len(values), BLOCK):
        block = slice(start, start + BLOCK)
        values[block] = _block(terms, part(points, block), approximation, tilings).T
    return values


def _block(
    terms: Sequence[Term], points: Points, approximation: Approximation, tilings: Mapping[str, Tiling]
) -> np.ndarray:
    reads, count = [read for term in terms for read in term.reads], len(points.at)
    found: dict[tuple[str, Derivative, Locator | None], np.ndarray] = {}
    for site in dict.fromkeys(read.site for read in reads):
        where = sites(site, points, approximation.vector)
        wanted = dict.fromkeys((read.function, read.derivative) for read in reads if read.site is site)
        for tiling in dict.fromkeys(tilings[name] for name, _ in wanted):
            own = [key for key in wanted if tilings[key[0]] is tiling]
            jets = _jets(own, where.reshape(-1, where.shape[-1]), approximation, tiling)
            found |= {(*key, site): row.reshape(where.shape[:-1]) for key, row in zip(own, jets, strict=True)}
    taken = [found[read.function, read.derivative, read.site] for read in reads]
    shapes = iter(one.shape[:-1] for one in taken)
    layout = tuple((term.compute, tuple(itertools.islice(shapes, len(term.reads)))) for term in terms)
    rows = np.vstack([points.at.T, points.normal.T, *(one.reshape(-1, count) for one in taken)])
    fixed = layout, points.at.shape[1], points.normal.shape[1]
    with jax.enable_x64():
        return joined([_terms(*fixed, approximation.vector, chunk) for chunk in chunks(rows)], count)


@functools.partial(kernels.prompt, static=3)
def _terms(
    layout: tuple[tuple[Callable[..., Any], tuple[tuple[int, ...], ...]], ...],
    axes: int,
    space: int,
    numbers: jax.Array,
    rows: jax.Array,
) -> jax.Array:
    """Each column of `rows` has a point, its normal, and the reads of each term in turn."""

    def at_one_point(column: jax.Array) -> jax.Array:
        sizes = [axes, space, *(math.prod(shape) for _, shapes in layout for shape in shapes)]
        point, normal, *others = jax.lax.split(column, sizes)
        reads = iter(others)
        values = [f(point, normal, numbers, tuple(next(reads).reshape(s) for s in shapes)) for f, shapes in layout]
        return jnp.array(values, column.dtype)

    return jax.vmap(at_one_point, 1, 1)(rows)


def _jets(
    wanted: Sequence[tuple[str, Derivative]], at: np.ndarray, approximation: Approximation, tiling: Tiling
) -> np.ndarray:
    """(wanted, points). Functions with the same frequencies share their hidden layer."""
    owners, jets = tiling.owners(at), np.empty((len(wanted), len(at)))
    order = np.argsort(owners, kind="stable")  # so that each run of points meets few boxes
    fitted = [approximation.functions[name] for name, _ in wanted]
    step = max(UNITS // max(one.patches.frequencies.shape[1] for one in fitted if one.patches), 1)
    for rows in (order[start : start + step] for start in range(0, len(at), step)):
        (boxes, own), units = np.unique(owners[rows], return_inverse=True), {}
        met = tiling.only(boxes)
        for jet, one, (_, derivative) in zip(jets, fitted, wanted, strict=True):
            assert one.patches
            local = replace(one.patches, tiling=met, weights=one.patches.weights[boxes])
            if (key := local.frequencies.tobytes()) not in units:
                units[key] = local.units(own, at[rows]).view(float)
            reader = (local.weights.view(complex) * local.symbols([derivative])[:, 0].conj()).view(float)
            constant = one.offset * sum(factor for axes, factor in derivative if not axes)
            jet[rows] = one.scale * np.einsum("pu,pu->p", units[key], reader[own]) + constant
    return jets


def with_totals(system: System, trained: Approximation, foci: Sequence[Focus]) -> Approximation:
    """The approximation with the numbers that the system expects, its integrals among them."""
    approximation = trained.ordered(system.numbers)
    for integral in system.integrals:
        total = (_largest if integral.largest else _integral)(integral.integrand, approximation, system.domain, foci)
        approximation = approximation.with_numbers({integral.total: total})
    return approximation


def _largest(term: Term, approximation: Approximation, domain: Domain, foci: Sequence[Focus]) -> float:
    return largest(term, approximation, domain, Stage({}, tuple(foci))).value


def _integral(term: Term, approximation: Approximation, domain: Domain, foci: Sequence[Focus]) -> float:
    """Gauss rules on the boxes miss no scale of the solution. An adaptive rule is better at the integrand's kinks."""
    assert term.region is not None

    def integrand(points: Points) -> np.ndarray:
        return evaluated([term], points, approximation)[:, 0]

    if domain.has_facets(term.region):
        boxes = tiling_of(approximation) if term.reads else None
        return float(domain.integrate(integrand, term.region, FACETS_RTOL, tuple(foci), FACETS_POINTS, boxes)[0])
    rules = [points.weight * integrand(points) for points in _on_boxes(term, approximation, domain)]
    doubt = abs(rules[1].sum() - rules[0].sum()) if rules else np.inf
    if rules and doubt <= RTOL * abs(rules[1]).sum():
        return float(rules[1].sum())
    value, error = domain.integrate(integrand, term.region, RTOL, tuple(foci), limit=ADAPTIVE_POINTS)
    return float(rules[1].sum() if rules and max(error, abs(value - rules[1].sum()) / 30) > doubt else value)


def _on_boxes(term: Term, approximation: Approximation, domain: Domain) -> Iterator[Points]:
    """A rule and a finer one; or none, without patches."""
    patches = next((one.patches for one in approximation.functions.values() if one.patches), None)
    tiling = tiling_of(approximation)
    if patches is None or tiling is None or term.region is None or not term.reads or domain.dimension(term.region) < 1:
        return
    degree = next(d for d in itertools.count() if width(domain.axes, d) >= patches.weights.shape[1])
    affordable = (PIECEWISE_POINTS / len(tiling)) ** (1 / domain.dimension(term.region))
    order, pieces = int(np.clip(affordable, 3, degree + 3)), Pieces(domain)
    for points in (order - 1, order):
        yield pieces.of_region(term.region, tiling, (), points).points
