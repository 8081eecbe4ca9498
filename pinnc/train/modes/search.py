"""The lowest modes on one tiling: a shift is brought up from below the spectrum, and then iterated under one factor.

Where some modes lie far below the others, those others get a shift of their own.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pinnc import policy
from pinnc.collocation.pencil import Pencil, ShiftInvert
from pinnc.estimate.patch_modes import WeakestMode, weakest_mode
from pinnc.linear.krylov import Ritz, dominant
from pinnc.runtime.monitor import OutOfTime
from pinnc.train.newton import Newton

SCOUTING_STEPS = 12  # which raise an eigenvalue that is nearer by a share of `1/policy.NEARER` some thousand times
SCOUTING_ERROR = 1e-4
MOST_STEPS = 30
CLOSER = 1e-3  # than the iteration: each solve, and the mode of an eigenvalue that is far nearer to 0 than to its shift


class Found(NamedTuple):
    """By rising eigenvalue. The inverse at its shift takes the weights of each source to those of the mode."""

    eigenvalues: np.ndarray  # complex
    shifts: np.ndarray
    modes: np.ndarray
    sources: np.ndarray
    errors: np.ndarray  # of the iteration, relative to the distance from the shift

    def reaches(self, values: np.ndarray) -> bool:
        """Whether each is nearer to some shift than an eigenvalue that was found from there."""
        radii, upper = abs(self.eigenvalues - self.shifts), values.real + 1j * abs(values.imag)
        return bool((abs(upper[:, None] - self.shifts) < radii).any(axis=1).all())


class NoSpectrum(Exception):
    """No shift comes to rest below an eigenvalue."""


@dataclass(eq=False)
class Search:
    """`weakest` is that of all factors under which modes were found."""

    newton: Newton
    rng: np.random.Generator
    accuracy: float
    pencil: Pencil
    sizes: np.ndarray
    weakest: list[WeakestMode] = field(default_factory=list)

    def lowest(self, shift: float, is_near: bool, wanted: int) -> Found:
        """From a shift below all. The start is random, so that no rung hands a gap on to the next."""
        inverse, slices = self._inverted(shift) if is_near else self._approached(shift, False), list[Found]()
        while True:
            found = self._slice(inverse, wanted, bool(slices))
            del inverse
            values, done = found.eigenvalues.real, int(np.cumprod(found.errors < 2 * self.accuracy).sum())
            clear = np.flatnonzero(np.diff(values[: done + 1]) > (values - found.shifts)[1 : done + 1] / policy.NEARER)
            if done >= min(wanted, len(values)) or not len(clear):
                return Found(*map(np.concatenate, zip(*slices, found, strict=True)))
            kept = int(clear[-1]) + 1
            slices.append(Found(*(own[:kept] for own in found)))
            wanted -= kept
            inverse = self._approached(values[kept - 1] + (values[kept] - values[kept - 1]) / 2, True)

    def _inverted(self, shift: float) -> ShiftInvert:
        return ShiftInvert(self.pencil, shift, self.newton.linearized(self.pencil.level(shift, self.sizes)))

    def _ritz(self, inverse: ShiftInvert, block: int, wanted: int, accuracy: float, most: int, above: bool) -> Ritz:
        def apply(vectors: np.ndarray) -> np.ndarray:
            if not self.newton.monitor.has_time():
                raise OutOfTime
            return inverse.applied(vectors, CLOSER * accuracy)

        def goals(values: np.ndarray) -> np.ndarray:
            near = abs(values) > policy.NEAR_THE_LAST * abs(values[:wanted][-1])
            closer = np.clip(abs(1 + inverse.shift * values), max(CLOSER, policy.ROUNDING / accuracy), 1.0)
            return np.where(near, accuracy * closer, policy.GUARD_ERROR)

        start, rank = apply(inverse.random(block, self.rng)), np.real if above else np.abs
        return dominant(apply, start, inverse.seen, max(block, wanted), rank, goals, most)

    def _approached(self, shift: float, above: bool) -> ShiftInvert:
        """At a shift that is about as far below the next eigenvalue as a few more are above that.

        Each step stays within the stretch that the nearest eigenvalue shows to be empty. Unless only those `above`
        are sought, one that shows below the shift takes it down.
        """
        for _ in range(policy.MOST_SHIFTS):
            inverse = self._inverted(shift)
            offsets = 1 / self._ritz(inverse, 1, SCOUTING_STEPS, SCOUTING_ERROR, SCOUTING_STEPS, above).values
            if not (len(offsets) and math.isfinite(distance := abs(offsets[0]))):
                break
            apart = abs(offsets[(abs(offsets) > 1.01 * distance) & (offsets.real > 0)])[:2] - distance
            spread = apart[-1] if len(apart) else 0.0
            if offsets[0].real < 0 and above:
                break
            if offsets[0].real < 0:
                shift -= policy.NEARER * distance
            elif spread > distance or len(offsets) == 1:
                return inverse
            else:
                shift += distance - max(distance / policy.NEARER, spread / 3)
            del inverse
        raise NoSpectrum

    def _slice(self, inverse: ShiftInvert, wanted: int, above: bool) -> Found:
        """With guards beyond those that are wanted."""
        ritz = self._ritz(inverse, wanted + max(policy.GUARDS, wanted // 4), wanted, self.accuracy, MOST_STEPS, above)
        self.weakest.append(weakest_mode(inverse.linearization))
        eigenvalues = inverse.shift + 1 / ritz.values
        # A guard that is still far off tells nothing, and may come out on either side of the shift.
        known = np.flatnonzero((eigenvalues.real > inverse.shift) | ((ritz.errors < policy.ROUGH) & (not above)))
        order = known[np.argsort(eigenvalues.real[known], kind="stable")]
        modes, sources = (inverse.weights(own[order]) for own in (ritz.images, ritz.vectors))
        return Found(eigenvalues[order], np.full(len(order), inverse.shift), modes, sources, ritz.errors[order])
