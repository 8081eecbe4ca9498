"""The dense factor of one network and the sparse one of patches, each as the `Factored` of a fit."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from pinnc.collocation.levels import Level, Linearization
from pinnc.collocation.rows import Rows
from pinnc.estimate.correction import Correction
from pinnc.estimate.fit_modes import Responses, SoftRows
from pinnc.estimate.norms import Norms
from pinnc.verdict import AlongTangents, Deviations, OnPatches

MOST_ROWS = 4096  # of one term, from which its share in a mode is taken; the modes themselves come from all rows
DATA_WEIGHT = 1e-3  # beside the equations, which then add its square to a variance
ACCURACY = 1e-8  # of a response, so that a mode still shows beside one that is far weaker


@dataclass(frozen=True, eq=False)
class DenseFit:
    """Its steps stay multiplied by the factor until they are used. Mixed as weights, they would lose all digits."""

    judge: Correction
    norms: Norms

    @property
    def data_weight(self) -> float:
        return self.judge.check.task.objective_weight

    @property
    def data_factor(self) -> float:
        return self.judge.check.task.objective_factor

    @functools.cached_property
    def _soft(self) -> tuple[Rows, np.ndarray]:
        """The rows that need not vanish, and their Jacobian: (columns, rows)."""
        task, space, at = self.judge.check.task, self.judge.space, self.judge.before.approximation
        blocks, rng = [], np.random.default_rng(0)
        for block in (one for one in self.judge.check.blocks if one.role != "residual"):
            some = block.part(rng.permutation(block.count)[:MOST_ROWS])
            blocks.append(replace(some, weights=some.weights * block.count / some.count))
        rows = Rows(task, blocks, at)
        return rows, rows.jacobian(rows.residual(at), space, task.gradients(at, space))

    @functools.cached_property
    def _probed(self) -> list[np.ndarray]:
        """The gradients of the data and of each function's values. Beside a cost, only what moves the data counts."""
        (rows, jacobian), terms = self._soft, [data.term for data in self.norms.task.system.observations]
        data = np.hstack([jacobian[:, placed.rows] for placed in rows.batch.placed if placed.term in terms])
        if self.norms.task.system.objectives:
            return [data / math.sqrt(data.shape[1])]
        values = self.norms.jacobian(self.judge.before.approximation, self.judge.space)
        return [data / math.sqrt(data.shape[1]), *(values[:, placed.rows] for placed in self.norms.functions.placed)]

    def _responses(self, loads: np.ndarray) -> Responses:
        images = self.judge.linearized.solve(loads, transposed=True)
        return Responses(images.T, images.T)

    def to_unknowns(self) -> Responses:
        size, count = self.judge.space.size, len(self.judge.space.unknowns)
        return self._responses(np.eye(size, count, count - size))

    def to_probes(self, count: int, rng: np.random.Generator) -> Responses:
        each = math.ceil(count / len(self._probed))
        return self._responses(np.hstack([own @ rng.normal(size=(own.shape[1], each)) for own in self._probed]))

    def soft_rows(self, responses: Responses) -> SoftRows:
        (rows, jacobian), terms = self._soft, [data.term for data in self.norms.task.system.observations]
        changed, count = self.judge.linearized.solve(responses.steps.T).T @ jacobian, len(responses.steps)
        parts = [(block, changed[:, own.rows]) for block, own in zip(rows.blocks, rows.batch.placed, strict=True)]
        return SoftRows(
            [_products((own for block, own in parts if block.term is term), count) for term in terms],
            _products((own for block, own in parts if block.role == "smooth"), count),
            _products((own for block, own in parts if block.role != "smooth" and block.term not in terms), count),
        )

    def deviations(self, steps: np.ndarray) -> Deviations:
        space, steps, functions = self.judge.space, self.judge.linearized.solve(steps.T).T, {}
        for name, fitted in self.judge.before.approximation.functions.items():
            spans = [(span, columns) for span, columns in space.columns() if span.function == name]
            directions = np.zeros((len(steps), len(spans), fitted.layout.size))
            for copy, (span, columns) in enumerate(spans):
                directions[:, copy, slice(None) if span.chosen is None else span.chosen] = steps[:, columns]
            anchors = np.array([span.anchor for span, _ in spans])
            functions[name] = AlongTangents(fitted.network, anchors, fitted.scale * directions)
        numbers = {one.name: space.unknowns[one] * steps[:, column] for one, column in space.unknown_columns().items()}
        return Deviations(len(steps), numbers, functions)


@dataclass(frozen=True, eq=False)
class SparseFit:
    linearization: Linearization

    @staticmethod
    def of(level: Level) -> "SparseFit":
        """Newton's last factor is a step old, and under its weight on the data the equations still give way."""
        return SparseFit(Linearization.of(replace(level, objective_weight=min(level.objective_weight, DATA_WEIGHT))))

    @property
    def data_weight(self) -> float:
        return self.linearization.level.objective_weight

    @property
    def data_factor(self) -> float:
        return self.linearization.weighing.data_factor

    @property
    def _data(self) -> list[slice]:
        rows = self.linearization.level.rows
        return [own for bundle, own in zip(rows.bundles, rows.rows, strict=True) if bundle.kind == "data"]

    def to_unknowns(self) -> Responses:
        rows = self.linearization.level.rows
        loads = np.eye(rows.pattern.columns[-1].stop, len(rows.unknowns), -rows.count)
        return self._responses(np.zeros((rows.pattern.count, len(rows.unknowns))), loads)

    def to_probes(self, count: int, rng: np.random.Generator) -> Responses:
        rows = self.linearization.level.rows
        kinds = np.arange(max(count, rows.shape[1] + 1)) % (rows.shape[1] + 1) - 1  # the data, then each function
        pulls, loads = np.zeros((rows.pattern.count, len(kinds))), np.zeros((rows.pattern.columns[-1].stop, len(kinds)))
        for own in self._data:
            pulls[own] = rng.normal(size=pulls[own].shape) * (kinds < 0) / math.sqrt(own.stop - own.start)
        for index in np.flatnonzero(kinds >= 0):
            values = np.sqrt(rows.interior.measures) * rng.normal(size=rows.interior.lives.shape[1])
            loads[: rows.count, index] = rows.gradients(values * (np.arange(rows.shape[1]) == kinds[index])[:, None])
        return self._responses(pulls, loads)

    def _responses(self, pulls: np.ndarray, loads: np.ndarray) -> Responses:
        steps, caused = self.linearization.factor.responses(pulls, loads, ACCURACY)
        return Responses(steps.T, caused.T)

    def soft_rows(self, responses: Responses) -> SoftRows:
        count = len(responses.steps)
        data = [_products([responses.images[:, own]], count) for own in self._data]
        return SoftRows(data, _products((), count), _products((), count))

    def deviations(self, steps: np.ndarray) -> Deviations:
        rows, weighing, functions = self.linearization.level.rows, self.linearization.weighing, {}
        weights = rows.unpacked(steps) * weighing.scales[..., None]
        for index, name in enumerate(rows.system.functions):
            boxes, tiling = rows.bodies.tiling_of(index)
            corners = np.array([tiling.lower, tiling.upper])
            functions[name] = OnPatches(corners, rows.local.frequencies, weights[:, boxes, index])
        moves = (steps[:, rows.count :] * weighing.number_sizes).T
        numbers = {one.name: own for one, own in zip(rows.unknowns, moves, strict=False)}
        return Deviations(len(steps), numbers, functions)


def _products(parts: Iterable[np.ndarray], count: int) -> np.ndarray:
    return sum((own @ own.T for own in parts), np.zeros((count, count)))
