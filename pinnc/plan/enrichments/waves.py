"""How fast the solution oscillates along each axis, from the data and from the equations' own waves."""

import math
from collections.abc import Iterable

import numpy as np

from pinnc.formula import Formula, axes_of
from pinnc.geometry import Region, Whole
from pinnc.plan.enrichments import Enrichment, add, measured_from
from pinnc.plan.modes import rates
from pinnc.plan.operators import Operators

FAST = 10.0  # radians in half the interval; beyond it a network is given the wave as an input


def data_wavenumbers(operators: Operators) -> np.ndarray:
    return _wavenumbers(operators, ((one.region, one.residual) for one in operators.all))


def coefficient_wavenumbers(operators: Operators) -> np.ndarray:
    pairs = ((one.region, own) for one in operators.interior for own in one.coefficients.values() if axes_of(own))
    return _wavenumbers(operators, dict.fromkeys(pairs))


def _wavenumbers(operators: Operators, formulas: Iterable[tuple[Region, Formula]]) -> np.ndarray:
    """The largest mean slope over the mean deviation, along each axis. A jump or a layer adds little to that."""
    domain, found = operators.domain, np.zeros(operators.domain.axes)
    for region, formula in formulas:
        points = operators.sample(region, 512)
        values = operators.at(formula, points)
        if (deviation := np.abs(values - np.median(values)).mean()) <= 1e-12 * np.abs(values).max():
            continue
        for axis, step in enumerate(operators.lengths / 400):
            moved = points + step * np.eye(domain.axes)[axis]
            if (inside := domain.contains(region, moved)).mean() > 0.2:
                slopes = np.abs(operators.at(formula, moved[inside]) - values[inside]) / step
                # Data as sharp as the step are a layer or a spike, which is met in other ways.
                if np.sort(slopes)[-len(slopes) // 20 :].sum() < 0.8 * slopes.sum():
                    found[axis] = max(found[axis], slopes.mean() / deviation)
    return found


def slowest_modes(operators: Operators) -> np.ndarray:
    """The wavenumber of the longest wave that fits along each axis."""
    periodic = np.isin(np.arange(operators.domain.axes), operators.domain.periodic)
    return np.pi * (1 + periodic) / operators.lengths


def own_waves(operators: Operators) -> list[tuple[int, np.ndarray]]:
    """The wave vectors that the equations carry without damping: along time, or along each axis if there is no time."""
    domain = operators.domain
    point, across = operators.sample(Whole(), 1)[0], np.zeros(domain.axes)
    if domain.time is not None:
        across[: domain.space] = slowest_modes(operators)[: domain.space]
    found = []
    for axis in range(domain.space) if domain.time is None else [domain.space]:
        along, travels = np.eye(domain.axes)[axis], domain.space == 1 and domain.time is not None
        undamped = [s.imag for s, _ in rates(operators, point, along, across, {}) if abs(s.real) < 0.2 * abs(s.imag)]
        wavenumbers = sorted({float(f"{k if travels else abs(k):.10g}") for k in undamped}, key=abs)[-4:]
        found += [(axis, k * along + travels * across) for k in wavenumbers]
    return found


def waves(operators: Operators) -> tuple[np.ndarray, list[Enrichment]]:
    """The radians in half of each axis that the network must resolve by itself, and inputs for faster waves."""
    domain, halves, enrichments = operators.domain, operators.lengths / 2, []
    radians = data_wavenumbers(operators) * halves
    for axis, vector in own_waves(operators):
        own = abs(vector[axis]) * halves[axis]
        if own > FAST and (domain.time is not None or domain.space == 1) and axis not in domain.periodic:
            phase = add(*(measured_from(a, domain.lower[a], 1 / k) for a, k in enumerate(vector) if k))
            note = f"a wave of period {2 * math.pi / abs(vector[axis]):.3g} in {operators.problem.labels[axis]}"
            enrichments.append(Enrichment(note, features=(("sin", phase), ("cos", phase))))
        else:
            radians[axis] = max(radians[axis], own)
    return radians, enrichments
