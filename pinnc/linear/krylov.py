"""The outermost eigenvalues of an operator that need not be symmetric, by a block Arnoldi method."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

DEPTH = 6  # blocks in the basis, after which it is restarted from the best two
LEAST_BASIS = 40
INDEPENDENT = 1e-12  # the least eigenvalue of the Gram matrix of new unit vectors


class Ritz(NamedTuple):
    """By falling rank. Of a real operator, a complex pair has the real and the imaginary part of its vector.

    `images` are the operator's of the `vectors`, and `errors` the residuals over the modulus.
    """

    values: np.ndarray
    vectors: np.ndarray
    images: np.ndarray
    errors: np.ndarray


def dominant(
    apply: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray,
    seen: int,
    count: int,
    rank: Callable[[np.ndarray], np.ndarray],
    goals: Callable[[np.ndarray], np.ndarray],
    most: int,
) -> Ritz:
    """The `count` pairs of highest `rank`, after `most` steps or once their errors meet the `goals` for their values.

    Vectors are rows, and the inner product is that of their first `seen` entries. No multiplicity up to the number of
    rows in `start` is missed.
    """
    block = len(start)
    basis, images = np.empty((2, max(DEPTH * block, LEAST_BASIS) + 2, start.shape[1]), start.dtype)
    projected, size, pending = np.zeros((len(basis), len(basis)), start.dtype), 0, _orthonormal(start, basis[:0], seen)
    for step in range(most):
        new, size = slice(size, size + len(pending)), size + len(pending)
        basis[new], images[new] = pending, apply(pending)
        projected[:size, new] = _products(basis[:size], images[new], seen)
        projected[new, :size] = _products(basis[new], images[:size], seen)
        values, parts = _pairs(square := projected[:size, :size], rank)
        best = parts[:, :count]
        residuals = best.T @ images[:size] - (square @ best).T @ basis[:size]
        errors = np.linalg.norm(residuals[:, :seen], axis=1) / abs(values[:count])
        residuals = residuals[errors > goals(values[:count])][:block]
        if step == most - 1 or not len(pending := _orthonormal(residuals, basis[:size], seen)):
            break
        if size + len(pending) > len(basis):
            kept = max(2 * block, count)
            turn = np.linalg.qr(parts[:, : kept + (np.count_nonzero(values[:kept].imag) % 2)])[0]
            for rows in (basis, images):
                rows[: turn.shape[1]] = turn.T @ rows[:size]
            size = turn.shape[1]
            projected[:size, :size] = turn.conj().T @ square @ turn
    return Ritz(values[:count], best.T @ basis[:size], best.T @ images[:size], errors)


def _pairs(matrix: np.ndarray, rank: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The two parts of a complex vector are made orthonormal, since a double eigenvalue may round to such a pair."""
    values, vectors = np.linalg.eig(matrix)
    if np.isrealobj(matrix):
        vectors = np.where(values.imag < 0, vectors.imag, vectors.real)
        for first in np.flatnonzero(values.imag > 0):
            vectors[:, first : first + 2] = np.linalg.qr(vectors[:, first : first + 2])[0]
    order = np.argsort(-rank(values), kind="stable")
    return values[order].astype(complex), vectors[:, order]


def _products(first: np.ndarray, second: np.ndarray, seen: int) -> np.ndarray:
    return first[:, :seen].conj() @ second[:, :seen].T


def _orthonormal(rows: np.ndarray, basis: np.ndarray, seen: int) -> np.ndarray:
    """A basis of what the rows add, twice over to mend the rounding."""
    for _ in range(2):
        rows = rows / (np.linalg.norm(rows[:, :seen], axis=1, keepdims=True) + 1e-300)
        rows = rows - _products(basis, rows, seen).T @ basis
        squares, turn = np.linalg.eigh(_products(rows, rows, seen))
        rows = (turn[:, squares > INDEPENDENT] / np.sqrt(squares[squares > INDEPENDENT])).T @ rows
    return rows
