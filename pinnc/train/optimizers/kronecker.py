"""The Gauss-Newton matrix, roughly: for each layer, its diagonal in the axes that suit that layer's outputs and inputs.

This is the eigenvalue-corrected Kronecker factorization of George et al. (2018). It is estimated from gradients of the
residuals' sum under random signs, since the mean of `g g'` over those is `J'J`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Curvature:
    """Of the variables at `places`, which form a matrix."""

    places: np.ndarray
    left: np.ndarray
    right: np.ndarray
    values: np.ndarray

    @staticmethod
    def of(places: np.ndarray, gradients: np.ndarray) -> "Curvature":
        own = gradients[:, places]
        left, right = (np.linalg.eigh(np.tensordot(own, own, (axes, axes)))[1] for axes in ((0, 2), (0, 1)))
        return Curvature(places, left, right, np.square(left.T @ own @ right).mean(axis=0))


def divided(vector: np.ndarray, curvatures: Sequence[Curvature], damping: float) -> np.ndarray:
    """By the matrix, with `damping` added to its diagonal."""
    found = np.empty_like(vector)
    for one in curvatures:
        turned = one.left.T @ vector[one.places] @ one.right
        found[one.places] = one.left @ (turned / (one.values + damping)) @ one.right.T
    return found
