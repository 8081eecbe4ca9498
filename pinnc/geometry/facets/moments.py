"""Weights for given points, under which polynomials have their true integrals."""

import functools
import itertools

import numpy as np
from scipy.linalg import lapack

RIDGE = 1e-13  # beside the mean square of a polynomial: one that the points cannot tell from others is left out
WILDEST = 10.0  # the mean factor on signed weights, beyond which they would magnify what is no polynomial
LEAST = 0.05  # of its first weight, that a point keeps


def legendre(at: np.ndarray, lower: np.ndarray, upper: np.ndarray, degree: int) -> np.ndarray:
    """Along each axis of a box: (axes, points, degree + 1)."""
    scaled = ((2 * at - (lower + upper)) / (upper - lower + 1e-300)).T
    table = np.ones((max(degree + 1, 2), *scaled.shape))
    table[1] = scaled
    for n in range(1, degree):
        table[n + 1] = (2 * n + 1) / (n + 1) * scaled * table[n] - n / (n + 1) * table[n - 1]
    return table[: degree + 1].transpose(1, 2, 0)


@functools.cache
def powers(most: tuple[int, ...], degree: int) -> np.ndarray:
    """The degrees along each axis of the products up to a total, by rising total: (axes, products)."""
    found = (one for one in itertools.product(*(range(top + 1) for top in most)) if sum(one) <= degree)
    return np.array(sorted(found, key=sum)).T


def products(tables: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    return functools.reduce(np.multiply, (table[:, own] for table, own in zip(tables, degrees, strict=True)))


def summed(tables: np.ndarray, weights: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """`weights @ products(tables, degrees)`, by way of a matrix product."""
    rows = weights[:, None]
    for table in tables[:-1]:
        rows = (rows[:, :, None] * table[:, None]).reshape(len(rows), -1)
    return (rows.T @ tables[-1]).reshape([tables.shape[2]] * len(tables))[tuple(degrees)]


def fitted(weights: np.ndarray, basis: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """The least change of the weights that gives the basis its moments.

    It has two columns. In the first, only the leading polynomials get theirs: as many as leave all weights positive.
    """
    weights = weights * (moments[0] / weights.sum())
    gram = (basis.T * weights) @ basis
    gram.flat[:: len(gram) + 1] += RIDGE * gram[0, 0]
    triangle, fault = lapack.dpotrf(gram)
    if fault:
        return twice(weights)
    inverse = lapack.dtrtri(triangle)[0]
    changes = (basis @ inverse) * ((moments - weights @ basis) @ inverse)
    factors = 1 + np.cumsum(changes, axis=1)
    fits = factors.min(axis=0) > LEAST, abs(factors).mean(axis=0) < WILDEST
    return weights[:, None] * factors[:, [np.flatnonzero(fit)[-1] for fit in fits]]


def twice(weights: np.ndarray) -> np.ndarray:
    """Those that need no fitting."""
    return np.column_stack([weights, weights])
