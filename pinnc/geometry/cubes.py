"""Rules on the unit cube: Gauss points, and randomized low-discrepancy points."""

import functools
from collections.abc import Sequence

import numpy as np

MOST_GAUSS_AXES = 4  # beyond this, a product of Gauss rules loses to quasi-Monte-Carlo

CubeRule = tuple[np.ndarray, np.ndarray]


@functools.cache
def gauss(order: int) -> CubeRule:
    nodes, weights = np.polynomial.legendre.leggauss(order)
    return (nodes + 1) / 2, weights / 2


def product(rules: Sequence[CubeRule]) -> CubeRule:
    """The tensor product of rules on [0, 1]. The last axis runs fastest."""
    nodes, weights = np.empty((1, 0)), np.ones(1)
    for line, line_weights in rules:
        nodes = np.column_stack([np.repeat(nodes, len(line), axis=0), np.tile(line, len(nodes))])
        weights = np.outer(weights, line_weights).ravel()
    return nodes, weights


def scattered(count: int, axes: int, rng: np.random.Generator) -> np.ndarray:
    """Evenly spread points, each of which is uniformly distributed."""
    if axes > MOST_GAUSS_AXES:
        digits = _sobol(axes, (count - 1).bit_length())[:count] ^ rng.integers(2**30, size=axes)
        return (digits + rng.random(axes)) / 2**30
    steps = np.array([1 / count, *_KRONECKER[axes - 1]])
    return (np.arange(count)[:, None] * steps + rng.random(axes)) % 1


# Inverse powers of the root of x^(d + 1) = x + 1, which are as far from rational as d numbers can be.
_KRONECKER = [
    [float(max(np.roots([1, *[0] * (d - 1), -1, -1]).real)) ** -power for power in range(1, d + 1)]
    for d in range(MOST_GAUSS_AXES)
]


@functools.lru_cache(maxsize=32)
def _sobol(axes: int, log_count: int) -> np.ndarray:
    from scipy.stats import qmc  # slow to import, and only many dimensions need it

    return (qmc.Sobol(axes, scramble=False).random_base2(log_count) * 2**30).astype(np.int32)


@functools.cache
def tensor(orders: tuple[int, ...]) -> CubeRule:
    return product([gauss(order) for order in orders])
