"""Least squares with a block-sparse Jacobian.

The columns of each block are first made orthonormal, by a QR of all the rows that touch it. Only then are the normal
equations formed, or they would lose the digits. Their factor preconditions conjugate gradients, which mend its rounding
and bring in the few rows that touch every block.

In a team of processes, each block's rows are made by one. Vectors are whole, and the same in all.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pinnc.linear.cholesky import Cholesky, Indefinite, divided
from pinnc.linear.division import SHARED, divide_tree
from pinnc.linear.inplace import add_product, add_square, invert
from pinnc.linear.local import orthonormalize
from pinnc.linear.ordering import Ordering, ordered
from pinnc.linear.panels import Panels
from pinnc.linear.seams import seams
from pinnc.networks.hardware import hardware
from pinnc.networks.team import ALONE, team

DAMPING = 2e-15  # of the norm of a block's columns
SHIFTS = (1e-14, 1e-12, 1e-10, 1e-8)  # of the diagonal, the least that rounding allows
MOST_ITERATIONS = 12
WORTH_DIVIDING = 5e9  # operations of a factor, below which the exchanges take longer than doing it all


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
        cliques = [strip.kept for index, strip in enumerate(strips) if index not in self.seams]
        cliques += [(block, seam) for index, seam in self.seams.items() for block in strips[index].blocks]
        widths = [*sizes, *(strips[index].count for index in self.seams)]
        self.ordering: Ordering = ordered(widths, cliques, set(self.seams.values()))
        # A device rounds in its own way, so no two may make the same block.
        self.team = team() if self.work > WORTH_DIVIDING or hardware().accelerated else ALONE

    @property
    def work(self) -> float:
        """Of a factor, in operations."""
        return self.ordering.work + sum(
            5.0 * rows * size**2 for rows, size in zip(self.heights, self.sizes, strict=True)
        )

    @functools.cached_property
    def panels(self) -> Panels:
        return Panels(self.ordering)

    @functools.cached_property
    def _entries(self) -> list[int]:
        """Of each panel, with the rows and the triangles of its blocks."""
        local = [(rows + size) * size for rows, size in zip(self.heights, self.sizes, strict=True)]
        local += [0] * len(self.seams)
        pairs = zip(self.panels.fronts, self.panels.shapes, strict=True)
        return [rows * columns + sum(local[block] for block in front.own) for front, (rows, columns) in pairs]

    @functools.cached_property
    def keepers(self) -> list[int]:
        """The process that holds each panel, or `SHARED`."""
        return divide_tree(self.panels.parents, self._entries, self.team.size)

    @functools.cached_property
    def makers(self) -> list[int]:
        """For each block and each seam, the process that makes its rows."""
        keepers = (self.keepers[self.panels.homes[block]] for block in range(len(self.ordering.sizes)))
        return [block % self.team.size if keeper == SHARED else keeper for block, keeper in enumerate(keepers)]

    @functools.cached_property
    def made(self) -> list[int]:
        """The blocks of this process."""
        return [block for block in range(len(self.sizes)) if self.makers[block] == self.team.rank]

    @functools.cached_property
    def shared(self) -> list[int]:
        """The blocks whose rows all processes need."""
        return [block for block in range(len(self.sizes)) if self.keepers[self.panels.homes[block]] == SHARED]

    @functools.cached_property
    def touching(self) -> list[list[int]]:
        """The strips of each block, and then of each seam."""
        found: list[list[int]] = [[] for _ in self.sizes]
        for index, strip in enumerate(self.strips):
            for block in strip.blocks:
                found[block].append(index)
        return found + [[index] for index in self.seams]

    @property
    def bytes(self) -> int:
        """In the process that holds most."""
        held = np.bincount(np.subtract(self.keepers, SHARED), self._entries, minlength=2)
        return 8 * int(held[0] + held[1:].max())

    def zeros(self) -> dict[int, np.ndarray]:
        """The rows of each block that this process makes."""
        return {block: np.zeros((self.heights[block], self.sizes[block])) for block in self.made}


class SparseFactor:
    def __init__(self, pattern: Pattern, matrices: dict[int, np.ndarray], least: float = 0.0) -> None:
        """`matrices` are the Jacobian's, as `Pattern.zeros` lays them out. They are overwritten.

        A step is damped by at least the share `least` of the norm of each block.
        """
        self.pattern, self._matrices = pattern, matrices
        triangles, dampings = orthonormalize(list(self._matrices.values()), max(DAMPING, least))
        self._triangles, self._dampings = dict(zip(pattern.made, triangles, strict=True)), np.zeros(len(pattern.sizes))
        self._dampings[pattern.made] = dampings
        pattern.team.add_up([self._dampings])
        # Made twice, the weakest columns would differ: rounding decides them.
        shapes = ((block, (pattern.heights[block], pattern.sizes[block])) for block in pattern.shared)
        known = {block: np.zeros(shape) for block, shape in shapes} | self._matrices
        pattern.team.add_up([known[block] for block in pattern.shared])
        # Each dense row leaves two modes to the iteration, and one of them hardly shows in the gradient.
        self._outliers = 2 * sum(strip.dense for strip in pattern.strips)
        for self._shift in SHIFTS:
            try:
                fill = functools.partial(self._fill, known)
                self._cholesky = Cholesky(pattern.panels, fill, pattern.keepers, pattern.team)
                return
            except Indefinite:
                continue
        raise Indefinite

    def _fill(self, matrices: dict[int, np.ndarray], block: int, beside: Callable[[int], np.ndarray]) -> None:
        """A block's or a seam's row of the normal matrix, from the diagonal on."""
        pattern, position = self.pattern, self.pattern.panels.positions
        if pattern.makers[block] != pattern.team.rank:
            return
        np.fill_diagonal(gram := beside(block), self._shift if block in matrices else 1.0)
        if block in matrices:  # the columns are orthonormal only as far as rounding lets them be
            invert(damped := self._triangles[block] / self._dampings[block])
            add_square(gram, matrices[block])
            add_square(gram, damped[: (half := len(gram) // 2)])
            add_square(gram[half:, half:], damped[half:, half:])
        for index in pattern.touching[block]:
            strip, seam, places = pattern.strips[index], pattern.seams.get(index), pattern.places[index]
            parts = {one: matrices[one][places[one]] for one in {block, *strip.kept} if one in matrices}
            if seam == block:
                for other, sign in zip(strip.blocks, (1.0, -1.0), strict=True):
                    if position[other] > position[seam]:
                        beside(other)[:] = sign * parts[other]
            elif seam:
                add_square(gram, parts[block])
                if position[seam] > position[block]:
                    beside(seam)[:] = parts[block].T if block == strip.blocks[0] else -parts[block].T
            elif block not in strip.kept:
                add_square(gram, parts[block], -1.0)
            else:
                for other in strip.kept:
                    if position[other] > position[block]:
                        add_product(beside(other), parts[block].T, parts[other])

    def _preconditioned(self, gradient: np.ndarray) -> np.ndarray:
        """By the factor of the normal equations. Nothing loads the seams."""
        padded = np.zeros((sum(self.pattern.ordering.sizes), *gradient.shape[1:]))
        padded[: len(gradient)] = gradient
        return self._cholesky.solve(padded)[: len(gradient)]

    def _forward(self, step: np.ndarray) -> np.ndarray:
        found, pattern = np.zeros((self.pattern.count, *step.shape[1:])), self.pattern
        for block, matrix in self._matrices.items():
            found[pattern.rows[block]] += matrix @ step[pattern.columns[block]]
        pattern.team.add_up([found])
        return found

    def _backward(self, residual: np.ndarray) -> np.ndarray:
        found, pattern = np.zeros((self.pattern.columns[-1].stop, *residual.shape[1:])), self.pattern
        for block, matrix in self._matrices.items():
            found[pattern.columns[block]] = matrix.T @ residual[pattern.rows[block]]
        pattern.team.add_up([found])
        return found

    def _divided(self, vector: np.ndarray, transposed: bool = False) -> np.ndarray:
        """By each block's triangle: from orthonormal columns to the Jacobian's own, or back for a gradient."""
        found, columns = np.zeros(vector.shape), self.pattern.columns
        for block, triangle in self._triangles.items():
            found[columns[block]] = divided(triangle, vector[columns[block]], transposed)
        self.pattern.team.add_up([found])
        return found

    def _solved(self, residual: np.ndarray, load: np.ndarray | float, accuracy: float) -> np.ndarray:
        """Minimizes `|J step - residual|^2/2 - load.step` by conjugate gradients, to that share of `J step`.

        The residual is carried along as it is, not its gradient, so that the weakest modes keep their digits.
        Columns are problems of their own.
        """
        dampings, damped = np.repeat(self._dampings, self.pattern.sizes).reshape(-1, *[1] * (residual.ndim - 1)), 0.0
        gradient = self._backward(residual) + load if residual.any() or np.isscalar(load) else np.asarray(load)
        dot = functools.partial(np.vecdot, axis=0)
        direction, step, gained = self._preconditioned(gradient), np.zeros_like(gradient), 0.0
        energy = dot(direction, gradient)
        going = energy > 0
        for iteration in range(MOST_ITERATIONS + self._outliers if going.any() else 0):
            pushed, penalty = self._forward(direction), dampings * self._divided(direction)
            length = going * energy / np.where(going, dot(pushed, pushed) + dot(penalty, penalty), 1.0)
            step, residual, damped = step + length * direction, residual - length * pushed, damped - length * penalty
            if not (iteration or self._outliers) and (np.abs(length - going) < accuracy**2).all():
                break  # the factor has the energy right
            gained += length * energy
            gradient = self._backward(residual) + self._divided(dampings * damped, transposed=True) + load
            turned = self._preconditioned(gradient)
            before, energy = energy, dot(turned, gradient)
            going &= energy * np.maximum(length, 1.0) > (accuracy**2 if iteration >= self._outliers else 1e-20) * gained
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
