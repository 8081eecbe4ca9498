"""Adaptive integration over a region, with an estimate of the error."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from pinnc.geometry.body import Body
from pinnc.geometry.cubes import MOST_GAUSS_AXES, gauss, product
from pinnc.geometry.grading import graded, stretched
from pinnc.geometry.partition import Partition
from pinnc.geometry.points import Integrand, Points, joined
from pinnc.geometry.quadrature import Stretch, stretches
from pinnc.geometry.regions import Focus, Region
from pinnc.geometry.sampling import Sampler, isolated, sampler

ORDERS = {1: 10, 2: 8, 3: 6, 4: 6}  # Gauss points along each axis of a panel, by its dimension
INSET = 1e-9  # from the side of a panel to the lookouts, which see what lies beyond the last Gauss point
NARROWEST = 1e-13
REPLICATES = 8
LINE_PANELS = 512  # at the start, on a line: they are cheap, and see a spike that fewer would step over


class Panels(NamedTuple):
    """Boxes in the cubes of cells."""

    cell: np.ndarray  # (panels,)
    lower: np.ndarray  # (panels, rank)
    width: np.ndarray


class Estimates(NamedTuple):
    value: np.ndarray  # (panels, components)
    size: np.ndarray  # the integral of the absolute value
    error: np.ndarray  # (panels, rank, components): the error due to each axis


def integrate(
    domain: Body, integrand: Integrand, region: Region, rtol: float, foci: tuple[Focus, ...], limit: int
) -> tuple[Any, Any]:
    parts, pulls = graded(domain, region, foci)
    shape: tuple[int, ...] = ()

    def columns(points: Points) -> np.ndarray:
        nonlocal shape
        values = np.asarray(integrand(points), float)
        shape = values.shape[1:]
        return np.broadcast_to(values, (len(points.at), *shape)).reshape(len(points.at), math.prod(shape))

    if parts.rank == 0:
        value = columns(isolated(parts)).sum(axis=0)
        error = np.zeros_like(value)
    else:
        smooth = parts.exact and parts.rank <= MOST_GAUSS_AXES
        layouts = [stretches(cell, own) for cell, own in zip(parts.cells, pulls, strict=True)] if smooth else []
        if panels := smooth and _first_panels(layouts, limit // (ORDERS[parts.rank] + 2) ** parts.rank):
            value, error = _adapted(parts, columns, panels, rtol, limit)
        else:
            value, error = _replicate(sampler(domain, region, foci), columns, rtol, limit)
    return value.reshape(shape)[()], error.reshape(shape)[()]


def _first_panels(layouts: list[list[list[Stretch]]], most: int) -> Panels | None:
    """Panels that grow away from the foci as gently as `most` allows, if it allows any."""
    for ratio in (4.0, 16.0, 256.0):
        even = max(min(LINE_PANELS, most // 8) // len(layouts), 2) if len(layouts[0]) == 1 else 2 if ratio == 4 else 1
        spans = [[_spans(axis, ratio, even) for axis in layout] for layout in layouts]
        if sum(math.prod(map(len, cell)) for cell in spans) <= most / 2:
            boxes = [(index, box) for index, cell in enumerate(spans) for box in itertools.product(*cell)]
            limits = np.array([box for _, box in boxes])
            return Panels(np.array([index for index, _ in boxes]), limits[..., 0], limits[..., 1] - limits[..., 0])
    return None


def _spans(parts: list[Stretch], ratio: float, even: int) -> list[tuple[float, float]]:
    marks = set(np.linspace(0, 1, 1 + (even if len(parts) == 1 or even > 2 else 1)).tolist())
    for start, end, scale, _ in parts:
        if scale is not None:
            steps = int(np.ceil(np.log1p(1 / scale) / np.log(ratio)))
            marks |= {end, *(start + (end - start) * stretched(np.arange(steps) / steps, scale))}
    return list(itertools.pairwise(sorted(marks)))


def _adapted(parts: Partition, columns: Integrand, panels: Panels, rtol: float, limit: int) -> tuple[np.ndarray, ...]:
    """Halves the panels that hold most of the error, each along its worst axis."""
    cost = (ORDERS[parts.rank] + 2) ** parts.rank
    estimates, spent = _estimate(parts, columns, panels), cost * len(panels.cell)
    while True:
        value, error = estimates.value.sum(axis=0), estimates.error.sum(axis=(0, 1))
        allowed = max(rtol, 1e-14) * estimates.size.sum(axis=0) + 1e-300
        if not np.isfinite(value).all() or (error <= allowed).all():
            return value, error
        urgency = (estimates.error / allowed).max(axis=2) * (panels.width > NARROWEST)
        worst = urgency.max(axis=1)
        order = np.argsort(-worst)
        enough = np.searchsorted(np.cumsum(worst[order]), 0.8 * worst.sum()) + 1
        chosen = order[: min(enough, (limit - spent) // (2 * cost))]
        if not len(chosen) or urgency.sum() < 0.1:
            return value, error
        step = panels.width[chosen] / 2 * np.eye(parts.rank)[urgency[chosen].argmax(axis=1)]
        lower, width = panels.lower[chosen], panels.width[chosen] - step
        halves = Panels(np.tile(panels.cell[chosen], 2), np.vstack([lower, lower + step]), np.vstack([width, width]))
        estimates = Estimates(*_replaced(estimates, chosen, _estimate(parts, columns, halves)))
        panels = Panels(*_replaced(panels, chosen, halves))
        spent += cost * len(halves.cell)


def _replaced(old: tuple[np.ndarray, ...], rows: np.ndarray, new: tuple[np.ndarray, ...]) -> list[np.ndarray]:
    return [np.concatenate([np.delete(before, rows, axis=0), after]) for before, after in zip(old, new, strict=True)]


@functools.cache
def _line(order: int) -> tuple[np.ndarray, ...]:
    """Gauss nodes and weights between two lookouts, and the maps to Legendre coefficients and to the lookouts."""
    nodes, weights = gauss(order)
    analysis = np.linalg.inv(legvander(2 * nodes - 1, order - 1))
    outlook = legvander(np.array([2 * INSET - 1, 1 - 2 * INSET]), order - 1) @ analysis
    return np.r_[INSET, nodes, 1 - INSET], np.r_[0, weights, 0], analysis, outlook


def _estimate(parts: Partition, columns: Integrand, panels: Panels) -> Estimates:
    rank, count = parts.rank, len(panels.cell)
    nodes, weights, analysis, outlook = _line(ORDERS[rank])
    unit = panels.lower[:, None] + panels.width[:, None] * product([(nodes, weights)] * rank)[0]
    volumes = np.broadcast_to(panels.width.prod(axis=1)[:, None], unit.shape[:2])
    groups = [(index, panels.cell == index) for index in np.unique(panels.cell)]
    points = joined([parts.points(i, unit[rows].reshape(-1, rank), volumes[rows].ravel()) for i, rows in groups])
    back, grid = np.argsort(np.argsort(panels.cell, kind="stable")), (count, *[len(nodes)] * rank, -1)
    values, density = columns(points).reshape(grid)[back], points.weight.reshape(grid)[back]

    inner = (slice(None), *[slice(1, -1)] * rank)
    across = product([gauss(ORDERS[rank])] * (rank - 1))[1]

    def lines(array: np.ndarray, axis: int) -> np.ndarray:
        """The values along an axis, as (panels, lines, components, nodes), on the lines through Gauss points."""
        array = np.moveaxis(array, axis + 1, -1)[inner[:-1]]
        return array.reshape(count, len(across), -1, len(nodes))

    def summed(array: np.ndarray) -> np.ndarray:
        return np.einsum("plc,l->pc", array, across)

    errors = []
    with np.errstate(invalid="ignore", over="ignore"):
        for axis in range(rank):
            line, measure = lines(values, axis), lines(density, axis)[..., 1:-1]
            terms = line[..., 1:-1] * measure
            spectrum = abs(terms @ analysis.T)
            last, before = summed(spectrum[..., -2:].sum(axis=-1)), summed(spectrum[..., -4:-2].sum(axis=-1))
            # Gauss rules are exact well past the last coefficient, which counts for less the faster they fall.
            tail = last / 4 * np.minimum(4 * last / (before + 1e-300), 1) ** 2
            surprise = np.nan_to_num(abs(line[..., [0, -1]] - line[..., 1:-1] @ outlook.T), posinf=0.0)
            hidden = summed((surprise * measure[..., [0, -1]]).sum(axis=-1)) * nodes[1]
            errors.append(tail + hidden)
        value, size = summed(terms @ weights[1:-1]), summed(abs(terms) @ weights[1:-1])
    return Estimates(value, size, np.stack(errors, axis=1))


def _replicate(source: Sampler, columns: Integrand, rtol: float, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Randomized quasi-Monte-Carlo, with three standard errors of independent replicates as its error."""
    rng = np.random.default_rng(0)
    count, left = max(min(1024, limit // REPLICATES), 1), limit
    while True:
        draws = [source.draw(count, rng) for _ in range(REPLICATES)]
        points = joined(draws)
        left -= REPLICATES * count
        terms = columns(points) * points.weight[:, None]
        blocks = np.split(terms, np.cumsum([len(draw.at) for draw in draws])[:-1])
        sums = np.array([block.sum(axis=0) for block in blocks])
        with np.errstate(invalid="ignore"):
            value, error = sums.mean(axis=0), 3 * sums.std(axis=0, ddof=1) / np.sqrt(REPLICATES)
        more = min(4 * count, left // REPLICATES)
        if more <= count or not (error > rtol * abs(terms).sum(axis=0) / REPLICATES).any():
            return value, error
        count = more
