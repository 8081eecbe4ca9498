"""The linearized problem in a tangent space, reduced to a triangle by QR, so that almost no damping is needed."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from scipy.linalg import lapack, solve_triangular

from pinnc.networks.approximation import Approximation
from pinnc.networks.hardware import hardware
from pinnc.train.rows import Rows
from pinnc.train.space import Space

PANEL = 48
PINNED = 1e3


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
                both = np.array(_upper(self.matrix, self.right, self.left, matrix, right), order="F")
            return Triangle(np.asfortranarray(both[:size, :size]), both[:size, size], abs(both[size, size]))
        sloped = size if triangular else 0
        merged, reflectors, panels, _ = lapack.dtpqrt(sloped, min(PANEL, size), self.matrix, matrix, overwrite_b=1)
        rotated, rest, _ = lapack.dtpmqrt(sloped, reflectors, panels, self.right[:, None], right[:, None], trans="T")
        return Triangle(merged, rotated[:, 0], math.hypot(self.left, np.linalg.norm(rest)))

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


def triangle(
    parts: Iterable[Rows], approximation: Approximation, space: Space, earlier: Triangle | None = None
) -> Triangle:
    found, gradients = earlier or Triangle.damping(0.0, space.size), None
    for rows in parts:
        residual = rows.residual(approximation)
        gradients = rows.task.gradients(residual.approximation, space) if gradients is None else gradients
        found = found.with_rows(rows.jacobian(residual, space, gradients).T, residual.scaled)
    return found


def within_bounds(linearized: Triangle, space: Space, approximation: Approximation) -> Triangle:
    """Each unknown that the step would take past a bound is pinned there by a heavy row, the worst one first."""
    columns = space.unknown_columns()
    while columns:
        step, overshoots = linearized.step, {}
        for unknown, column in columns.items():
            limits = (np.array([unknown.lower, unknown.upper]) - approximation.numbers[unknown.name]) / space.unknowns[
                unknown
            ]
            overshoots[unknown] = step[column] - np.clip(step[column], *limits)
        worst = max(overshoots, key=lambda unknown: abs(overshoots[unknown]))
        if not abs(overshoots[worst]) > 0:
            break
        column = columns.pop(worst)
        allowed = np.array([step[column] - overshoots[worst]])
        linearized = linearized.with_rows(PINNED * np.eye(1, space.size, column), -PINNED * allowed)
    return linearized
