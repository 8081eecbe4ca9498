"""Balance rows: the low moments of a residual over each piece, which weigh far more than its values.

Least squares alone leaks flux at a corner, and the leak spoils the whole solution.
"""

import itertools
import math

import numpy as np

from pinnc.collocation.bundles import Bundle


def moments(degree: int, dimension: int) -> int:
    return math.comb(degree + dimension, dimension) if degree >= 0 else 0


def polynomials(bundle: Bundle, half: np.ndarray, degree: int) -> np.ndarray:
    """On each piece, an orthonormal basis of the polynomials by rising degree, times the root of the shares.

    They are in the axes along which the piece extends most, as shares of `half`, which is given for each piece.
    """
    at, starts, dimension = bundle.rule.points.at, bundle.rule.starts[:-1], bundle.dimension
    low, high = np.minimum.reduceat(at, starts), np.maximum.reduceat(at, starts)
    widest = np.argsort((low - high) / half, axis=1, kind="stable")[:, :dimension]
    scaled = (2 * at - bundle.spread(low + high)) / bundle.spread(high - low + 1e-300)
    scaled = np.take_along_axis(scaled, bundle.spread(widest), axis=1)
    powers = (p for d in range(degree + 1) for p in itertools.combinations_with_replacement(range(dimension), d))
    basis = np.column_stack([scaled[:, list(power)].prod(axis=1) for power in powers]) * np.sqrt(bundle.shares)[:, None]
    basis *= (bundle.rule.weights / bundle.rule.points.weight)[:, None]
    counts, found = np.diff(bundle.rule.starts), np.zeros_like(basis)
    for count in np.unique(counts):
        rows, kept = starts[counts == count, None] + np.arange(count), (count + 1) // 2
        found[rows, :kept] = np.linalg.qr(basis[rows, :kept])[0]
    return found
