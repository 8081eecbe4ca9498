"""Leads Newton's method from rest to a strongly nonlinear solution, on narrow networks that split as they must.

The path is `F(u) = (1 - load)*F(rest)`. All data, sources and imbalances grow together, so it needs no named parameter.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pinnc import policy
from pinnc.collocation.levels import Level
from pinnc.collocation.patch_rows import PatchRows
from pinnc.collocation.tiles import Residuals, by_patch
from pinnc.train.newton import Newton, Stride, stride


class Stuck(Exception):
    """No step along the path is short enough."""

    def __init__(self, level: Level, load: float) -> None:
        self.level, self.load = level, load


def _residuals(level: Level, rest: list[np.ndarray], load: float) -> Residuals:
    return by_patch(level.rows, level.scaled([(1 - load) * miss for miss in rest]))


@dataclass(frozen=True)
class Continuation:
    newton: Newton
    at_rest: Callable[[PatchRows], Level]
    split: Callable[[Level, Residuals, np.ndarray], PatchRows]  # each patch so many times
    tell: Callable[[str, Level], None]

    def followed(self, level: Level) -> Level:
        load, increment, redone, rest = 0.0, 1.0, 0, level.misses
        while load < 1:
            taken, target = self._advanced(level, rest, load, increment)
            if taken and target < min(1, load * (1 + policy.LEAST_INCREMENT)):
                raise Stuck(level, load)
            if taken and (target == 1 and not load and taken.contraction < policy.SWIFT):
                return taken.level
            reached, at = (taken.level, target) if taken else (level, load)
            if not at:
                raise Stuck(level, load)
            residuals = _residuals(reached, rest, at)
            if taken and np.linalg.norm(residuals.norms) > policy.PATH_DEFECT:
                reached = self._settled(reached, rest, at)
                residuals = _residuals(reached, rest, at)
            if not taken or np.linalg.norm(residuals.norms) > policy.PATH_DEFECT:
                rows = self.split(reached, residuals, 1 * residuals.marked(policy.PATH_MARKED))
                finer_rest = self.at_rest(rows).misses
                check = taken and self._strided(reached.on(rows), finer_rest, at)
                # A step on patches that are too coarse may have jumped to another branch, so it is taken again.
                jumped = not check or not check.contraction < policy.TAME or check.length > policy.PATH_JUMP
                if jumped and redone < policy.MOST_REDONE:
                    level, rest, redone = level.on(rows) if load else self.at_rest(rows), finer_rest, redone + 1
                    increment = 2 * (target - load) if not taken else target - load
                    continue
                if not check:
                    raise Stuck(level, load)
                if check.length > policy.PATH_JUMP / 4 and check.contraction < 1:
                    reached, rest = check.level, finer_rest
            assert taken
            # The contraction grows about in proportion to the increment.
            increment = (target - load) * float(np.clip(policy.AIMED_CONTRACTION / (taken.contraction + 1e-9), 1, 3))
            level, load, redone = reached, target, 0
            self.tell(f"continuing, {100 * load:.3g}% of the load", level)
        return level

    def _strided(self, level: Level, rest: list[np.ndarray], load: float) -> Stride:
        return stride(self.newton.linearized(level), [(1 - load) * miss for miss in rest], policy.NEAR)

    def _settled(self, level: Level, rest: list[np.ndarray], load: float) -> Level:
        """Or what Newton's method has left would be taken for an error of the patches, and no split would mend it."""
        for _ in range(policy.MOST_FACTORS):
            if not (taken := self._strided(level, rest, load)).contraction < 1:
                break
            level = taken.level
            if taken.left < policy.NEAR:
                break
        return level

    def _advanced(
        self, level: Level, rest: list[np.ndarray], load: float, increment: float
    ) -> tuple[Stride | None, float]:
        """The longest step that is good. Shorter ones are tried under the same factor, so they cost little."""
        linearization = self.newton.linearized(level)
        for _ in range(policy.MOST_CUTS):
            target = min(load + increment, 1.0)
            taken = stride(linearization, [(1 - target) * miss for miss in rest], policy.NEAR)
            if taken.contraction < policy.TAME:
                return taken, target
            increment = (target - load) * float(np.clip(policy.AIMED_CONTRACTION / taken.contraction, 0.1, 0.5))
        return None, target
