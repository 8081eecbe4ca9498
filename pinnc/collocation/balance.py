"""Balance rows: the low moments of a residual over each piece, which weigh far more than its values.

Least squares alone leaks flux at a corner, and the leak spoils the whole solution.
"""

import itertools

import numpy as np

from pinnc.collocation.bundles import Bundle

ELONGATED = 2.4  # the ratio of a patch's longest side to its shortest, from which it is a plate or a rod
ALONG = (1.0, 0.5, 2 / 3, 1.0)  # what a power along a long side counts as, by the number of long sides


def polynomials(bundle: Bundle, half: np.ndarray, degrees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """On each piece, an orthonormal basis of the polynomials up to its degree, times the root of the shares.

    They are in the axes along which the piece extends most, as shares of `half`, which is given for each piece.
    The first are those of the degrees up to 1, and the second result has the least degree of each.
    Beside the thin side of a plate or a rod, the equations hardly feel the long ones, so the degree is higher that way.
    """
    at, starts, dimension = bundle.rule.points.at, bundle.rule.starts[:-1], bundle.dimension
    low, high = np.minimum.reduceat(at, starts), np.maximum.reduceat(at, starts)
    widest = np.argsort((low - high) / half, axis=1, kind="stable")[:, :dimension]
    scaled = (2 * at - bundle.spread(low + high)) / bundle.spread(high - low + 1e-300)
    scaled = np.take_along_axis(scaled, bundle.spread(widest), axis=1)
    long = (half > ELONGATED * half.min(axis=1, keepdims=True)) & (bundle.rule.points.normal.shape[1] == 3)
    prices = np.take_along_axis(np.where(long, np.take(ALONG, long.sum(axis=1))[:, None], 1.0), widest, axis=1)
    highest = int((degrees / prices.min(axis=1)).max() + 1e-9)
    powers = np.array(
        sorted((p for p in itertools.product(range(highest + 1), repeat=dimension) if sum(p) <= highest), key=_rising)
    )
    wanted = prices @ powers.T <= degrees[:, None] + 1e-9
    chosen = np.argsort(~wanted, axis=1, kind="stable")[:, : wanted.sum(axis=1).max()]
    tables, basis = scaled[..., None] ** np.arange(highest + 1), np.sqrt(bundle.shares)[:, None]
    for axis in range(dimension):
        basis = basis * np.take_along_axis(tables[:, axis], bundle.spread(powers[chosen, axis]), axis=1)
    basis *= (bundle.rule.weights / bundle.rule.points.weight)[:, None]
    counts, found = np.diff(bundle.rule.starts), np.zeros_like(basis)
    for count in np.unique(counts):
        rows, kept = starts[counts == count, None] + np.arange(count), (count + 1) // 2
        found[rows, :kept] = np.linalg.qr(basis[rows, :kept])[0]
    return found * bundle.spread(np.take_along_axis(wanted, chosen, axis=1)), powers.sum(axis=1)[: found.shape[1]]


def _rising(powers: tuple[int, ...]) -> tuple[int, ...]:
    return sum(powers), *(-power for power in powers)
