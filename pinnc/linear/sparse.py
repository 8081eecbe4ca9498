"""Least squares with a block-sparse Jacobian.

The columns of each block are first made orthonormal, by a QR of all the rows that touch it. Only then are the normal
equations formed, or they would lose the digits. Their factor preconditions conjugate gradients, which mend its rounding
and bring in the few rows that touch every block.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from pinnc.linear.cholesky import Cholesky, Indefinite, divided
from pinnc.linear.ordering import Ordering, ordered
from pinnc.linear.seams import seams

DAMPING = 2e-15  # of the norm of a block's columns
SHIFTS = (1e-14, 1e-12, 1e-10, 1e-8)  # of the diagonal, the least that rounding allows
PANEL = 32
MOST_ITERATIONS = 12


@dataclass(frozen=True, eq=False)
class Strip:
    """Consecutive rows that touch the same blocks. The factor keeps a `dense` one on its last two blocks only."""

    rows: slice
    blocks: tuple[int, ...]
    dense: bool = False

    @property
    def count(self) -> int:
        return self.rows.stop - self.rows.start

    @property
    def kept(self) -> tuple[int, ...]:
        return self.blocks[-2:] if self.dense else self.blocks


class Response(NamedTuple):
    """A step, `J` times it, and how many times the factor's rounding that is in square."""

    step: np.ndarray
    caused: np.ndarray
    clearance: float


class Pattern:
    """Where a Jacobian is not zero. Each block stores the rows of its strips one under another."""

    def __init__(self, sizes: Sequence[int], strips: Sequence[Strip]) -> None:
        self.sizes, self.strips, self.count = sizes, strips, max(strip.rows.stop for strip in strips)
        self.heights = [0] * len(sizes)
        self.places: list[dict[int, slice]] = []
        rows: list[list[np.ndarray]] = [[np.empty(0, int)] for _ in sizes]
        for strip in strips:
            own = np.arange(strip.rows.start, strip.rows.stop)
            self.places.append({b: slice(self.heights[b], self.heights[b] + len(own)) for b in strip.blocks})
            for block in strip.blocks:
                self.heights[block] += len(own)
                rows[block].append(own)
        self.rows = list(map(np.concatenate, rows))
        self.columns = list(itertools.starmap(slice, itertools.pairwise(itertools.accumulate(sizes, initial=0))))
        self.seams = seams(sizes, ((strip.count, () if strip.dense else strip.blocks) for strip in strips))
        self.sewn: list[list[slice]] = [[] for _ in sizes]  # each block's rows in seams
        cliques = [strip.kept for index, strip in enumerate(strips) if index not in self.seams]
        for index, seam in self.seams.items():
            for block, own_rows in self.places[index].items():
                self.sewn[block].append(own_rows)
                cliques.append((block, seam))
        widths = [*sizes, *(strips[index].count for index in self.seams)]
        self.ordering: Ordering = ordered(widths, cliques, set(self.seams.values()))

    @property
    def work(self) -> float:
        """Of a factor, in operations."""
        return self.ordering.work + sum(
            5.0 * rows * size**2 for rows, size in zip(self.heights, self.sizes, strict=True)
        )

    @property
    def bytes(self) -> int:
        local = sum((rows + size) * size for rows, size in zip(self.heights, self.sizes, strict=True))
        return 8 * (self.ordering.entries + local)

    def zeros(self) -> list[np.ndarray]:
        return [np.zeros(shape) for shape in zip(self.heights, self.sizes, strict=True)]


class SparseFactor:
    def __init__(self, pattern: Pattern, matrices: list[np.ndarray], least: float = 0.0) -> None:
        """`matrices` are the Jacobian's, as `Pattern.zeros` lays them out. They are overwritten.

        A step is damped by at least the share `least` of the norm of each block.
        """
        self.pattern, self._matrices = pattern, matrices
        self._triangles: list[np.ndarray] = []
        self._dampings: list[float] = []
        for matrix in matrices:
            count, size = matrix.shape
            damping = max(DAMPING, least) * float(np.linalg.norm(matrix)) or 1.0
            stacked = np.zeros((count + size, size), order="F")
            stacked[:count], stacked[count:][np.diag_indices(size)] = matrix, damping
            triangle = np.triu(lapack.dgeqrt(min(PANEL, size), stacked, overwrite_a=1)[0][:size]).copy("F")
            if count:
                blas.dtrsm(1.0, triangle, matrix.T, trans_a=1, overwrite_b=1)
            self._triangles.append(triangle)
            self._dampings.append(damping)
        self._iterations = MOST_ITERATIONS + 2 * sum(strip.dense for strip in pattern.strips)
        for self._shift in SHIFTS:
            try:
                self._cholesky = Cholesky(pattern.ordering, self._normal_blocks())
                return
            except Indefinite:
                continue
        raise Indefinite

    def _normal_blocks(self) -> Iterator[tuple[int, int, np.ndarray]]:
        """The diagonal ones are computed too: the columns are orthonormal only as far as rounding lets them be."""
        for block, (matrix, triangle) in enumerate(zip(self._matrices, self._triangles, strict=True)):
            damped = self._dampings[block] * lapack.dtrtri(triangle)[0]
            stacked = np.vstack([matrix, damped, *(matrix[rows] for rows in self.pattern.sewn[block])])
            gram = stacked.T @ stacked
            gram[np.diag_indices_from(gram)] += self._shift
            yield block, block, gram
        for index, (strip, places) in enumerate(zip(self.pattern.strips, self.pattern.places, strict=True)):
            parts = {block: self._matrices[block][rows] for block, rows in places.items()}
            if seam := self.pattern.seams.get(index):
                first, second = strip.blocks
                yield from (
                    (seam, seam, np.eye(strip.count)),
                    (seam, first, parts[first]),
                    (seam, second, -parts[second]),
                )
                continue
            for first, second in itertools.combinations(strip.kept, 2):
                yield first, second, parts[first].T @ parts[second]
            for block in parts.keys() - strip.kept:
                yield block, block, -parts[block].T @ parts[block]

    def _preconditioned(self, gradient: np.ndarray) -> np.ndarray:
        """By the factor of the normal equations. Nothing loads the seams."""
        padded = np.zeros((sum(self.pattern.ordering.sizes), *gradient.shape[1:]))
        padded[: len(gradient)] = gradient
        return self._cholesky.solve(padded)[: len(gradient)]

    def _forward(self, step: np.ndarray) -> np.ndarray:
        found = np.zeros((self.pattern.count, *step.shape[1:]))
        for matrix, rows, columns in zip(self._matrices, self.pattern.rows, self.pattern.columns, strict=True):
            found[rows] += matrix @ step[columns]
        return found

    def _backward(self, residual: np.ndarray) -> np.ndarray:
        pairs = zip(self._matrices, self.pattern.rows, strict=True)
        return np.concatenate([matrix.T @ residual[rows] for matrix, rows in pairs])

    def _divided(self, vector: np.ndarray, transposed: bool = False) -> np.ndarray:
        """By each block's triangle: from orthonormal columns to the Jacobian's own, or back for a gradient."""
        pairs = zip(self._triangles, self.pattern.columns, strict=True)
        return np.concatenate([divided(triangle, vector[columns], transposed) for triangle, columns in pairs])

    def _solved(self, residual: np.ndarray, load: np.ndarray | float, accuracy: float) -> np.ndarray:
        """Minimizes `|J step - residual|^2/2 - load.step` by conjugate gradients, to that share of `J step`.

        The residual is carried along as it is, not its gradient, so that the weakest modes keep their digits.
        Columns are problems of their own.
        """
        dampings, damped = np.repeat(self._dampings, self.pattern.sizes).reshape(-1, *[1] * (residual.ndim - 1)), 0.0
        gradient, dot = self._backward(residual) + load, functools.partial(np.vecdot, axis=0)
        direction, step, gained = self._preconditioned(gradient), np.zeros_like(gradient), 0.0
        energy = dot(direction, gradient)
        going = energy > 0
        for _ in range(self._iterations if going.any() else 0):
            pushed, penalty = self._forward(direction), dampings * self._divided(direction)
            length = going * energy / np.where(going, dot(pushed, pushed) + dot(penalty, penalty), 1.0)
            step, residual, damped = step + length * direction, residual - length * pushed, damped - length * penalty
            gained += length * energy
            gradient = self._backward(residual) + self._divided(dampings * damped, transposed=True) + load
            turned = self._preconditioned(gradient)
            before, energy = energy, dot(turned, gradient)
            going &= energy * np.maximum(length, 1.0) > accuracy**2 * gained
            if not going.any():
                break
            direction = turned + going * energy / np.where(going, before, 1.0) * direction
        return step

    def step(self, residual: np.ndarray, accuracy: float = 1e-3) -> np.ndarray:
        """Minimizes `|J step + residual|`."""
        return -self._divided(self._solved(residual, 0.0, accuracy))

    def steps(self, residuals: np.ndarray) -> np.ndarray:
        """The same for each column, by the factor alone: for a caller whose own iteration mends the rounding."""
        return -self._divided(self._preconditioned(self._backward(residuals)))

    def remainders(self, residuals: np.ndarray) -> np.ndarray:
        """What no step can take off each column."""
        for _ in range(2):
            residuals = residuals - self._forward(self._preconditioned(self._backward(residuals)))
        return residuals

    def inverse(self, gradient: np.ndarray, accuracy: float = 1e-3) -> Response:
        """`(J'J)^-1 gradient`."""
        step = self._solved(np.zeros(self.pattern.count), self._divided(gradient, transposed=True), accuracy)
        caused = self._forward(step)
        return Response(self._divided(step), caused, float(caused @ caused / (self._shift * (step @ step) + 1e-300)))

    def responses(self, pulls: np.ndarray, gradients: np.ndarray, accuracy: float) -> tuple[np.ndarray, np.ndarray]:
        """`(J'J)^-1 (J'pull + gradient)` for each column, and `J` times that."""
        if not pulls.size:
            return gradients, pulls
        steps = self._solved(pulls, self._divided(gradients, transposed=True), accuracy)
        return self._divided(steps), self._forward(steps)
