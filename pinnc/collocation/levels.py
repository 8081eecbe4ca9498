"""A solution on one tiling with networks of one width, and the equations linearized there."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pinnc import policy
from pinnc.collocation.patch_rows import Evaluated, PatchRows, State, Weighing
from pinnc.collocation.patch_scales import emphasized, local_sizes, variations, weigh
from pinnc.collocation.tiles import Residuals, by_patch
from pinnc.linear.sparse import SparseFactor

RELEASES = 3
DAMPING = 1e-5  # of the accuracy that is needed; less lets the weights on a sliver of a patch grow beyond use


@dataclass(frozen=True, eq=False)
class Level:
    """`sizes` are those of the functions over the domain. Data are multiplied by `objective_weight`."""

    rows: PatchRows
    evaluated: Evaluated
    sizes: np.ndarray
    objective_weight: float
    number_sizes: Mapping[str, float] = field(default_factory=dict)  # of the unknowns, once they are known

    @property
    def state(self) -> State:
        return self.evaluated.state

    @functools.cached_property
    def misses(self) -> list[np.ndarray]:
        return self.rows.misses(self.evaluated)

    @functools.cached_property
    def weighing(self) -> Weighing:
        """Weighed with a stiff penalty, an equation would not count where the bound is slack; without it, it locks."""
        found = self._weighed(self.evaluated, self.evaluated)
        if self._unpenalized is None:
            return found
        pairs = zip(found.factors, self._weighed(self._unpenalized, self.evaluated).factors, strict=True)
        return replace(found, factors=[np.sqrt(stiff * slack) for stiff, slack in pairs])

    def _weighed(self, evaluated: Evaluated, sized: Evaluated) -> Weighing:
        scales = local_sizes(self.rows, sized, self.sizes)
        return weigh(self.rows, evaluated, scales, self.objective_weight, self.number_sizes)

    @functools.cached_property
    def _unpenalized(self) -> Evaluated | None:
        off = {one.number: policy.OFF for one in self.rows.system.smoothings if not one.control}
        return self.on(self.rows, off).evaluated if off else None

    def at(self, evaluated: Evaluated) -> "Level":
        """Another solution on the same tiling, with sizes that fit it."""
        if (rows := self.rows.following(evaluated.state)) is not self.rows:
            evaluated = rows.evaluate(evaluated.state)
        found = variations(rows, evaluated, self.sizes * (evaluated is not self.evaluated))
        sizes = np.where(np.isfinite(found) & (found > 0), found, self.sizes)
        return replace(self, rows=rows, evaluated=evaluated, sizes=sizes)

    def on(self, rows: PatchRows, changed: Mapping[str, float] | None = None) -> "Level":
        """The closest solution on another tiling, or with other networks; and with some numbers changed."""
        weights = self.state.weights if rows is self.rows else self.rows.carried(self.state.weights, rows)
        numbers = {**self.state.numbers, **(changed or {})}
        return replace(self, rows=rows, evaluated=rows.evaluate(State(weights, numbers)))

    def scaled(self, targets: Sequence[np.ndarray] = (), weighing: Weighing | None = None) -> list[np.ndarray]:
        """The scaled residuals that should vanish, before any balance: for each bundle, (points, equations)."""
        misses = [miss - target for miss, target in zip(self.misses, targets, strict=True)] if targets else self.misses
        triples = zip(self.rows.bundles, misses, (weighing or self.weighing).factors, strict=True)
        return [miss * factors * (bundle.kind not in ("data", "total")) for bundle, miss, factors in triples]

    def residuals(self) -> Residuals:
        """By patch. A stiff penalty would make them seem small, so they are then weighed without it, in the L2 norm."""
        rows, slack = self.rows, self._unpenalized
        if slack is None:
            return by_patch(rows, self.scaled())
        found, measures = by_patch(rows, self.scaled((), self._weighed(slack, slack))), rows.tiling.half.prod(axis=1)
        return found._replace(norms=found.norms * np.sqrt(measures / measures.sum()) / rows.patch_weights)


@dataclass(frozen=True, eq=False)
class Linearization:
    level: Level
    weighing: Weighing
    factor: SparseFactor

    @staticmethod
    def of(level: Level, csa: tuple[float, float] = (0.0, 0.0)) -> "Linearization":
        """With one step of cSA weights, of this rate and blend."""
        rows, weighing = level.rows, emphasized(level.rows, level.weighing, level.misses, *csa)
        return Linearization(
            level,
            weighing,
            SparseFactor(rows.pattern, rows.jacobian(level.evaluated, weighing), DAMPING * rows.accuracy),
        )

    def lengths(self, step: np.ndarray) -> np.ndarray:
        """The L2 norm of the change in each function over its local size, then the relative changes in the unknowns."""
        rows = self.level.rows
        weights, moves = rows.parted(step, self.weighing)
        squares = rows.values(weights / self.weighing.scales[..., None]) ** 2
        functions = np.sqrt(np.vecdot(squares, rows.interior.measures))
        return np.r_[functions, np.abs(moves) / self.weighing.number_sizes[: len(moves)]]

    def unpulled(self, level: Level) -> float:
        """The share of a solution's defect that would be left if no data pulled on the equations."""
        rows = level.rows
        if not rows.system.observations:
            return 1.0
        counts = [own.stop - own.start for own in rows.rows]
        stated = np.repeat([bundle.kind != "data" for bundle in rows.bundles], counts)
        left = first = stated * rows.residual(level.misses, self.weighing)
        for _ in range(RELEASES):  # the factor has the data's rows, which hold back a share of each step
            left = stated * self.factor.remainders(left)
        return float(np.linalg.norm(left) / (np.linalg.norm(first) + 1e-300))
