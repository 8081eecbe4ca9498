"""The typical size of a term at each point, by which residuals are divided so that units do not matter."""

from collections.abc import Mapping

import numpy as np

from pinnc.networks.approximation import Approximation
from pinnc.networks.batch import Batch, Placed


def contributions(
    batch: Batch, approximation: Approximation, number_sizes: Mapping[str, float]
) -> list[dict[str, np.ndarray]]:
    """For each term, how much a typical change in each function and number changes it.

    A derivative is typically the function's scale times the rates at which its features vary, so an operator is large
    in a thin layer. Coefficients are taken at typical reads too: those of the solution so far may vanish by chance.
    """
    rates = {name: batch.rates(name, approximation.functions[name].network) for name in batch.bases}
    found = []
    for placed in batch.placed:
        typical, levels = np.zeros((2, placed.reads, placed.count))
        for reading in placed.readings:
            fitted, local = approximation.functions[reading.function], rates[reading.function][:, reading.columns]
            size = sum(abs(factor) * local[list(axes)].prod(axis=0) for axes, factor in reading.derivative)
            typical[reading.rows] = fitted.scale * np.reshape(size, (-1, placed.count))
            levels[reading.rows] = fitted.offset * reading.select[0]
        computed = placed.compute(levels + np.copysign(typical, levels), approximation.vector)
        slopes = np.abs(np.nan_to_num(computed[1:], nan=0.0, posinf=0.0, neginf=0.0))
        parts = _by_function(placed, slopes[: placed.reads] * typical)
        for name, slope in zip(approximation.numbers, slopes[placed.reads :], strict=True):
            if name in number_sizes and slope.any():
                parts[name] = slope * number_sizes[name]
        found.append(parts)
    return found


def _by_function(placed: Placed, changes: np.ndarray) -> dict[str, np.ndarray]:
    parts: dict[str, np.ndarray] = {}
    for reading in placed.readings:
        parts[reading.function] = np.hypot(parts.get(reading.function, 0.0), changes[reading.rows].sum(axis=0))
    return parts


def term_sizes(batch: Batch, approximation: Approximation, number_sizes: Mapping[str, float]) -> np.ndarray:
    """A positive size for each row. Where an operator degenerates, a share of its usual size stands in."""
    sizes = []
    for placed, parts in zip(batch.placed, contributions(batch, approximation, number_sizes), strict=True):
        size = np.hypot.reduce([np.zeros(placed.count), *parts.values()])
        sizes.append(np.maximum(size, 1e-3 * np.median(size[size > 0])) if size.any() else np.ones(placed.count))
    return np.concatenate(sizes)
