"""The typical size of a term at each point, by which residuals are divided so that units do not matter."""

from collections.abc import Iterable, Mapping

import numpy as np

from pinnc.collocation.two_scale import inner_rates
from pinnc.networks.approximation import Approximation
from pinnc.networks.batch import Batch, Placed

FAR = 1e3  # times a typical change


def contributions(
    batch: Batch, approximation: Approximation, number_sizes: Mapping[str, float], moving: bool = True
) -> list[dict[str, np.ndarray]]:
    """For each term, how much a typical change in each function and number changes it.

    A derivative is typically the function's scale times the rates at which its features vary, so an operator is large
    in a thin layer. Coefficients are taken at typical reads too: those of the solution so far may vanish by chance.
    Without `moving`, what a number does by moving the place of a read is left out.
    """
    rates = {name: batch.rates(name, approximation.functions[name].network) for name in batch.bases}
    inputs = batch.inputs(approximation.vector)
    for name, own in rates.items():
        own += inner_rates(approximation.functions[name].network, inputs[name].where, approximation.numbers)
    found, spreads = [], np.array([number_sizes.get(name, 0.0) for name in approximation.numbers])
    varied = [index for index, name in enumerate(approximation.numbers) if name in number_sizes]
    for placed in batch.placed:
        typical, levels = np.zeros((2, placed.reads, placed.count))
        for reading in placed.readings:
            fitted, local = approximation.functions[reading.function], rates[reading.function][:, reading.columns]
            size = sum(abs(factor) * local[list(axes)].prod(axis=0) for axes, factor in reading.derivative)
            size = size * fitted.envelope(inputs[reading.function].where[reading.columns])
            typical[reading.rows] = fitted.scale * np.reshape(size, (-1, placed.count))
            levels[reading.rows] = fitted.offset * reading.select[0]
        shifts = np.zeros((1, len(spreads)))
        if placed.term.region is None:  # a complementarity condition has two branches, and either may come to hold
            shifts = np.random.default_rng(0).uniform(-3, 3, (12, len(spreads))) * spreads
        reads = levels + np.copysign(typical, levels)
        slopes = _steepest(placed, [(reads, approximation.vector + shift) for shift in shifts])
        if placed.reads and (flat := ~slopes[: placed.reads].any(axis=0)).any():
            beyond = [(levels + far * typical, approximation.vector) for far in (FAR, -FAR)]
            slopes[:, flat] = _steepest(placed, beyond)[:, flat]  # the excess over a bound is sized where there is one
        changes = slopes[: placed.reads] * typical
        for reading, used, motion in placed.motions(varied, approximation.vector) if moving else ():
            local = rates[reading.function][:, reading.columns].reshape(motion.shape[-1], -1, placed.count)
            slopes[placed.reads :][used] += np.einsum("np,anp,inpa->ip", changes[reading.rows], local, np.abs(motion))
        parts = _by_function(placed, changes)
        for name, slope in zip(approximation.numbers, slopes[placed.reads :], strict=True):
            if name in number_sizes and slope.any():
                parts[name] = slope * number_sizes[name]
        found.append(parts)
    return found


def _steepest(placed: Placed, trials: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The largest size of each of a term's derivatives, over some reads and numbers."""
    computed = np.array([placed.compute(*trial)[1:] for trial in trials])
    return np.abs(np.nan_to_num(computed, nan=0.0, posinf=0.0, neginf=0.0)).max(axis=0)


def _by_function(placed: Placed, changes: np.ndarray) -> dict[str, np.ndarray]:
    parts: dict[str, np.ndarray] = {}
    for reading in placed.readings:
        parts[reading.function] = np.hypot(parts.get(reading.function, 0.0), changes[reading.rows].sum(axis=0))
    return parts


def term_sizes(
    batch: Batch, approximation: Approximation, number_sizes: Mapping[str, float], strict: bool = False
) -> np.ndarray:
    """A positive size for each row. Where an operator degenerates, a share of its usual size stands in.

    If `strict`, a condition that couples functions is sized by the one that it feels least. A cheap control makes
    `dn(y) = -p/price` look like `p = 0`, and only this size makes the control, `-p/price`, come out right.
    """
    sizes = []
    for placed, parts in zip(batch.placed, contributions(batch, approximation, number_sizes), strict=True):
        size = np.hypot.reduce([np.zeros(placed.count), *parts.values()])
        felt = [parts[name] for name in approximation.functions if name in parts and parts[name].all()]
        if strict and placed.term.kind != "interior" and len(felt) > 1:
            size = np.maximum(np.min(felt, axis=0), 1e-4 * size)
        sizes.append(np.maximum(size, 1e-3 * _usual(size, placed, approximation)) if size.any() else size + 1)
    return np.concatenate(sizes)


def _usual(size: np.ndarray, placed: Placed, approximation: Approximation) -> np.ndarray:
    """The median size. In a family it follows the members' envelopes."""
    functions = [approximation.functions[name] for name in {reading.function for reading in placed.readings}]
    envelopes = [fitted.envelope(placed.points.at) for fitted in functions if placed.term.region] or [
        np.ones(placed.count)
    ]
    return np.min([np.median((size / own)[size > 0]) * own for own in envelopes], axis=0)
