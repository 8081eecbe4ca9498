"""The modes of an eigenvalue problem: a `Solution` for each, of which the coordinate `mode` chooses one."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pinnc.model.eigenvalues import MODE
from pinnc.model.sheet import Labels
from pinnc.results.series import Series
from pinnc.results.solution import Solution

if TYPE_CHECKING:
    from pinnc.results.pictures.series import SeriesGallery


@dataclass(frozen=True, eq=False, repr=False)
class ModeSeries(Series):
    @functools.cached_property
    def labels(self) -> Labels:
        assert self.problem.spectrum
        return Labels(MODE, tuple(str(index + 1) for index in range(len(self.problem.spectrum.entries))), MODE)

    @property
    def experiments(self) -> tuple[str, ...]:
        return ()

    def experiment(self, label: str | float) -> Solution:
        return Solution.experiment(self, label)

    def mode(self, number: int) -> Solution:
        return self.member(self.labels.index(number, "eval"))

    def member(self, index: int) -> Solution:
        if index not in self._members:
            approximation, verdicts = self.parts[index], self.verdict.experiments
            assert approximation
            verdict = (verdicts and verdicts[index]) or self.verdict
            shared = self.statement, self.definitions, self.problem, self.plan
            self._members[index] = Solution(*shared, approximation, verdict, self.history)
        return self._members[index]

    def _differs(self, expression: str) -> bool:
        parts = self.statement.expression(self.problem, expression).flat
        return len(self.parts) > 1 and any(map(self.problem.differs_by_mode, parts))

    def _chosen(self, at: Mapping[str, Any] | None) -> tuple[Solution | None, dict[str, float]]:
        one, others = super()._chosen(at)
        return one or (None if len(self.parts) > 1 else self.member(0)), others

    def _lacks_weights(self) -> bool:
        return not all(self.parts) or super()._lacks_weights()

    @property
    def gallery(self) -> "type[SeriesGallery]":
        from pinnc.results.pictures.modes import ModeGallery

        return ModeGallery
