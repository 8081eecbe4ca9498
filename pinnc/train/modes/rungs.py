"""The modes of one rung beside those of the rung before: their errors, their multiplicities, and a basis for each."""

import functools
import itertools
from dataclasses import dataclass

import numpy as np

from pinnc import policy
from pinnc.collocation.pencil import Pencil
from pinnc.estimate.gaps import Gap
from pinnc.estimate.patch_modes import WeakestMode
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import evaluate
from pinnc.spec import Modes
from pinnc.train.modes.search import Found

TILTS = (0.31, 0.17, 0.07)  # along each axis, so unlike that they break every symmetry of a shape


@dataclass(eq=False)
class Spectrum:
    """What was `found` on a tiling, and the same on the rung `before`."""

    pencil: Pencil
    modes: Modes
    found: Found
    weakest: WeakestMode
    tol: float
    before: "Spectrum | None"

    @property
    def values(self) -> np.ndarray:
        return self.found.eigenvalues.real

    @property
    def distances(self) -> np.ndarray:
        return abs(self.found.eigenvalues - self.found.shifts)

    @property
    def top(self) -> float:
        """Just above the last eigenvalue that is asked for."""
        last = len(self.modes.entries) - 1
        return float(self.values[last] + policy.LINEAR * self.distances[last])

    @property
    def is_above_its_shift(self) -> bool:
        """A complex eigenvalue may lie to its left, and yet have been farther than the lowest real one."""
        first, shift = self.found.eigenvalues[0], self.found.shifts[0]
        return bool(first.real + abs(first.imag) > shift)

    @functools.cached_property
    def doubts(self) -> np.ndarray:
        """Of each eigenvalue, from the iteration."""
        return (self.found.errors + policy.ROUNDING) * self.distances

    @functools.cached_property
    def moves(self) -> np.ndarray:
        """Of each eigenvalue, since the rung before; 0 for one that this did not have."""
        earlier = self.before.found.eigenvalues[: len(self.values)] if self.before else self.values[:0]
        now = self.found.eigenvalues[: len(earlier)]
        moved = np.hypot(earlier.real - now.real, abs(earlier.imag) - abs(now.imag))
        return np.r_[moved, np.zeros(len(self.values) - len(moved))]

    @functools.cached_property
    def errors(self) -> np.ndarray:
        """Of the real parts. A small imaginary one may be a multiple eigenvalue's error; a large one is its own."""
        return self.moves + self.doubts + np.minimum(abs(self.found.eigenvalues.imag), policy.LINEAR * self.distances)

    @functools.cached_property
    def vanishes(self) -> np.ndarray:
        """Which cannot be told from zero. An error can be small by chance, so those that lie among them are too."""
        lost = abs(self.values) <= policy.RESOLVED * self.errors
        return lost | (abs(self.values) <= policy.RESOLVED * self.errors.max(where=lost, initial=0.0))

    @functools.cached_property
    def typical(self) -> float:
        """The least eigenvalue that is not zero, beside which one that is, is measured."""
        others = abs(self.values[~self.vanishes])
        return float(others.min() if len(others) else self.distances[0])

    @functools.cached_property
    def clusters(self) -> list[slice]:
        """The multiple and the simple eigenvalues, up to the last that is asked for.

        Two count as one if neither their errors nor a small share of the tolerance tell them apart.
        """
        apart, errors = abs(np.diff(self.values)), self.errors[1:] + self.errors[:-1]
        sizes = np.where(self.vanishes, self.typical, abs(self.values))[1:]
        same = apart <= np.minimum(policy.RESOLVED * errors, policy.MULTIPLE * self.tol * sizes)
        same |= self.vanishes[1:] & self.vanishes[:-1] & (errors < policy.LINEAR * self.typical)
        ends = itertools.pairwise([0, *(np.flatnonzero(~same) + 1).tolist(), len(self.values)])
        return [slice(*pair) for pair in ends if pair[0] < len(self.modes.entries)]

    @functools.cached_property
    def judged(self) -> int:
        """Those that are asked for, their copies, and each guard that could still come to lie below them."""
        last = self.clusters[-1].stop
        return last + int(np.cumprod(self.values[last:] - self.errors[last:] < self.values[last - 1]).sum())

    def gap(self, index: int) -> Gap:
        """A guard that could lie below it would have been skipped, and so counts as its error."""
        guards = slice(self.clusters[-1].stop, self.judged)
        below = self.values[index] - (self.values - self.errors)[guards].min(initial=np.inf)
        error, size = max(self.errors[index], below, abs(self.found.eigenvalues[index].imag)), abs(self.values[index])
        if self.vanishes[index]:
            return Gap(float(max(error, size)), float(size), self.typical, 1.0)
        return Gap(float(error), float(size), float(size))

    @functools.cached_property
    def _weights(self) -> np.ndarray:
        """Of the integral that normalizes a mode: (functions, points)."""
        rows = self.pencil.rows
        rule, measures = rows.interior.rule, np.zeros(rows.interior.lives.shape)
        for name, term in self.modes.measures.items():
            measures[rows.system.functions.index(name)] = evaluate(
                term, rule.points, Approximation({}, self.pencil.numbers)
            )
        return (rows.interior.lives * measures * rule.weights)[self.pencil.parts[0]]

    def _gram(self, first: np.ndarray, second: np.ndarray, factor: np.ndarray | float = 1.0) -> np.ndarray:
        return np.tensordot(first.conj() * self._weights * factor, second, ((1, 2), (1, 2)))

    @functools.cached_property
    def basis(self) -> np.ndarray:
        """The modes as sums of those that were found: orthonormal in a cluster, and turned and signed by the axes."""
        rows, blocks = self.pencil.rows, np.zeros((self.judged, self.judged), self.found.modes.dtype)
        tiling, values = rows.tiling, self.pencil.values(self.found.modes[: self.judged])
        offsets = (rows.interior.rule.points.at - tiling.lower.min(axis=0)) / tiling.size - 0.5
        tilts = np.array(TILTS[: offsets.shape[1]])
        parts = 1 + np.arange(values.shape[1])[:, None] / 3
        moment = parts + (offsets**2 + offsets**4) @ tilts
        for own in (*self.clusters, *(slice(i, i + 1) for i in range(self.clusters[-1].stop, self.judged))):
            squares, turn = np.linalg.eigh(self._gram(values[own], values[own]))
            turn = turn / np.sqrt(abs(squares))
            moments = turn.conj().T @ self._gram(values[own], values[own], moment) @ turn
            turn = (turn @ np.linalg.eigh(moments)[1]).T
            tilted = np.tensordot(turn, values[own], 1) * (self._weights != 0) * (1 - offsets @ tilts / 10) / parts
            peaks = np.array([one.flat[abs(one).argmax()] for one in tilted])
            blocks[own, own] = turn * (abs(peaks) / peaks)[:, None]
        return blocks

    @functools.cached_property
    def weights(self) -> np.ndarray:
        return np.tensordot(self.basis, self.found.modes[: self.judged], 1)

    @functools.cached_property
    def sources(self) -> np.ndarray:
        return np.tensordot(self.basis, self.found.sources[: self.judged], 1)

    @functools.cached_property
    def left(self) -> float:
        """By how much the operator fails to keep a mode's shape: after too few steps, or at a defective eigenvalue."""
        count = len(self.modes.entries)
        modes, sources = (self.pencil.values(own[:count]) for own in (self.weights, self.sources))
        misses = modes - sources / self.distances[:count, None, None]
        return float(np.sqrt(np.einsum("kfp,fp->k", abs(misses) ** 2, self._weights).max()))

    def earlier(self) -> np.ndarray:
        """For each mode, the weights on the rung before of the nearest one with the same place in the order."""
        before, rows = self.before, self.pencil.rows
        assert before
        interior, tiling = rows.interior, before.pencil.rows.tiling
        count = min(self.clusters[-1].stop, len(before.values))
        side = before.pencil.rows.bodies.side(interior.side.at, tiling.owners(interior.side.at))
        olds = before.pencil.real(before.found.modes[:count].copy())
        old = self.pencil.whole(np.array([side.read(own.view(complex)) for own in olds]))
        new, found = self.pencil.values(self.weights), []
        for own in self.clusters:
            shares = np.linalg.lstsq(self._gram(old[own], old[own]), self._gram(old[own], new[own]))[0].T
            shares /= np.sqrt(abs(np.vecdot(shares, shares @ self._gram(old[own], old[own]).T)))[:, None] + 1e-300
            found.append(np.tensordot(shares, before.found.modes[:count][own], 1))
        return np.concatenate(found)
