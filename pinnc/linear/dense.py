"""The dense factor: a least-squares problem reduced to a triangle by QR, so that almost no damping is needed."""

import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from scipy.linalg import solve_triangular

from pinnc.linear.tiled import take_rows
from pinnc.networks.hardware import hardware
from pinnc.networks.team import agreed


@dataclass(frozen=True, eq=False)
class Triangle:
    """`|matrix d + right|^2 + left^2` is `|J d + r|^2`, for all the rows that it has taken in."""

    matrix: np.ndarray
    right: np.ndarray
    left: float = 0.0

    @staticmethod
    def damping(damping: float, size: int) -> "Triangle":
        """With no rows yet, but for `damping^2 |d|^2`."""
        return Triangle(np.diag(np.full(size, damping)).T, np.zeros(size))

    def with_rows(self, matrix: np.ndarray, right: np.ndarray, triangular: bool = False) -> "Triangle":
        """Takes in more rows, and overwrites them."""
        size = len(self.matrix)
        if hardware().accelerated:
            with jax.enable_x64():
                both = agreed(np.array(_upper(self.matrix, self.right, self.left, matrix, right)))
            return Triangle(np.asfortranarray(both[:size, :size]), both[:size, size], abs(both[size, size]))
        merged, rotated, rest = (np.array(one, float, order="F") for one in (self.matrix, self.right, right))
        take_rows(merged, rotated[:, None], np.require(matrix, float, ["F", "W"]), rest[:, None], triangular)
        return Triangle(merged, rotated, math.hypot(self.left, np.linalg.norm(rest)))

    def damped(self, damping: float) -> "Triangle":
        """Adds `damping^2 |d|^2` to what is minimized."""
        more = Triangle.damping(damping, len(self.right))
        return self.with_rows(more.matrix, more.right, triangular=True)

    def solve(self, right: np.ndarray, transposed: bool = False) -> np.ndarray:
        return solve_triangular(self.matrix, right, trans=transposed, check_finite=False)

    @property
    def step(self) -> np.ndarray:
        return -self.solve(self.right)


@jax.jit
def _upper(matrix: jax.Array, right: jax.Array, left: float, more: jax.Array, more_right: jax.Array) -> jax.Array:
    """The right side rides along as a last column, whose last entry becomes the norm of what is left."""
    rest = jnp.zeros(len(right) + 1).at[-1].set(left)
    stacked = jnp.vstack([jnp.column_stack([matrix, right]), rest, jnp.column_stack([more, more_right])])
    return jnp.linalg.qr(stacked, mode="r")
