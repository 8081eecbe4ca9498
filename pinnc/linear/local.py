"""The local factors: each block's columns are made orthonormal, by a damped QR of all the rows that touch it."""

from collections.abc import Sequence

import numpy as np

from pinnc.linear.inplace import absorb, divide
from pinnc.linear.threads import in_parallel

REFLECTORS = 16  # that are applied at once


def orthonormalize(matrices: Sequence[np.ndarray], share: float) -> tuple[list[np.ndarray], list[float]]:
    """Divides each by its triangle, in place. Returns those, and the dampings: that `share` of each one's norm."""

    def factored(index: int) -> tuple[np.ndarray, float]:
        matrix = matrices[index]
        damping = share * float(np.linalg.norm(matrix)) or 1.0
        triangle = np.diag(np.full(matrix.shape[1], damping)).T
        absorb(triangle, matrix.copy("F"), REFLECTORS)
        divide(triangle, matrix.T, transposed=True)
        return triangle, damping

    found = in_parallel(factored, range(len(matrices)), sum(3.0 * one.size * one.shape[1] for one in matrices))
    return [triangle for triangle, _ in found], [damping for _, damping in found]
