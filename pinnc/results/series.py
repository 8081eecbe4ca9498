"""The solution of a problem with experiments: a `Solution` for each, of which a coordinate chooses one."""

import functools
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from pinnc.diagnostics import Source, error
from pinnc.model.experiments import differs
from pinnc.model.faults import Faults
from pinnc.model.names import Names
from pinnc.model.sheet import Labels
from pinnc.networks.approximation import Approximation
from pinnc.networks.experiments import parted
from pinnc.networks.patches import grouped
from pinnc.results.export.stacks import export_stacked
from pinnc.results.folder import Folder
from pinnc.results.pointsfile import tabulated
from pinnc.results.quantity import Quantity
from pinnc.results.reach import Reach
from pinnc.results.solution import Solution, common_shape, real_array
from pinnc.results.uncertain import require_whole
from pinnc.syntax import parse_expression
from pinnc.verdict import Verdict

if TYPE_CHECKING:
    from pinnc.results.pictures.album import Pictures
    from pinnc.results.pictures.series import SeriesGallery


@dataclass(frozen=True, eq=False, repr=False)
class Series(Solution):
    """`problem` and `plan` are those of the first experiment, and `approximation` has all of them `joined`."""

    _members: dict[int, Solution] = field(default_factory=dict, init=False)

    @property
    def labels(self) -> Labels:
        return self.statement.labels

    @property
    def experiments(self) -> tuple[str, ...]:
        return self.labels.texts

    def experiment(self, label: str | float) -> Solution:
        return self.member(self.labels.index(label, "eval"))

    @functools.cached_property
    def parts(self) -> list[Approximation | None]:
        return parted(self.approximation, len(self.labels.texts))

    @functools.cached_property
    def solved(self) -> list[int]:
        """The experiments that have a solution. A solve that was cut short may not have begun all."""
        return [index for index, part in enumerate(self.parts) if part]

    def member(self, index: int) -> Solution:
        if index not in self._members:
            if not (approximation := self.parts[index]):
                hint = "continue the solve with `--resume`"
                raise error(f"there is no solution for {self.labels.spelled(index)} yet", "eval", hint)
            statement = self.statement.of_experiment(index)
            problem = self.definitions.added_to(statement.lowered(), statement)
            verdict: Verdict = (self.verdict.experiments and self.verdict.experiments[index]) or self.verdict
            plan = self.plan
            if problem.domain != self.problem.domain:  # its foci are places in another
                plan = replace(plan, stages=(replace(plan.stages[-1], foci=(), layers=()),))
            self._members[index] = Solution(
                statement, self.definitions, problem, plan, approximation, verdict, self.history
            )
        return self._members[index]

    @functools.cached_property
    def reach(self) -> Reach | None:
        return None  # each experiment has its own

    def _differs(self, expression: str) -> bool:
        return differs(Names(self.statement.program, Faults()), parse_expression(Source("expression", expression)))

    def _common(self, expressions: Sequence[str], place: str, hint: str) -> Solution:
        """An experiment that stands for all, if they agree in the expressions."""
        first = self.member(self.solved[0])
        for text in expressions:
            first.quantity(text)
            if self._differs(text):
                raise error(f"`{text}` depends on `{self.labels.name}`", place, hint)
        return first

    def quantity(self, expression: str) -> Quantity:
        hint = f"take it from one, as in `solution.{self.labels.kind}({self.labels.texts[0]!r})`"
        return self._common([expression], "eval", hint).quantity(expression)

    def standard_error(self, expression: str) -> Quantity:
        self.quantity(expression)
        return self.member(self.solved[0]).standard_error(expression)

    def eval(self, expression: str, /, **coordinates: ArrayLike) -> np.ndarray:
        return self._by_experiment(Solution.quantity, expression, coordinates)

    def error(self, expression: str, /, **coordinates: ArrayLike) -> np.ndarray:
        return self._by_experiment(Solution.standard_error, expression, coordinates)

    def _by_experiment(
        self, kind: Callable[[Solution, str], Quantity], expression: str, coordinates: dict[str, ArrayLike]
    ) -> np.ndarray:
        name, first = self.labels.name, self.member(self.solved[0])
        if name not in coordinates:
            self._common([expression], "eval", f"give a value for `{name}` too; {self.labels.hint()}")
        labels = np.asarray(coordinates.pop(name, self.labels.texts[self.solved[0]]), object)
        index = functools.cache(lambda label: self.labels.index(label, "eval"))
        indices = np.reshape([index(str(label)) for label in labels.flat], labels.shape).astype(int)
        quantity = kind(first, expression)
        columns = quantity.by_axis({key: real_array(key, value) for key, value in coordinates.items()})
        shape = common_shape({name: labels, **coordinates}, [indices, *columns.values()])
        flat = {axis: np.broadcast_to(column, shape).ravel() for axis, column in columns.items()}
        values = np.empty((math.prod(shape), *quantity.components.shape), complex if quantity.is_complex else float)
        for own, rows in grouped(np.broadcast_to(indices, shape).ravel()):
            values[rows] = kind(self.member(own), expression).values(
                {i: one[rows] for i, one in flat.items()}, len(rows)
            )
        return values.reshape(shape + quantity.components.shape)[()]

    def function(self, expression: str) -> Callable[..., jax.Array]:
        self.quantity(expression)
        return self.member(self.solved[0]).function(expression)

    def tabulate(
        self, points: str | os.PathLike[str], expressions: Sequence[str] = (), errors: bool = False
    ) -> Iterator[str]:
        first, kinds = self.member(self.solved[0]), (Solution.quantity, Solution.standard_error)[: 1 + errors]
        asked = [(kind, expression) for expression in expressions or self.functions for kind in kinds]
        quantities = [part for kind, expression in asked for part in kind(first, expression).parts]
        path = os.fspath(points)
        if not any(self._differs(text) for _, text in asked):
            return tabulated(path, quantities, bool(expressions))

        def own(index: int) -> list[Quantity]:
            return [part for kind, expression in asked for part in kind(self.member(index), expression).parts]

        return tabulated(path, quantities, bool(expressions), (self.labels, own))

    def _chosen(self, at: Mapping[str, Any] | None) -> tuple[Solution | None, dict[str, float]]:
        """The experiment that `at` names, if it does, and the other coordinates."""
        others = dict(at or {})
        if self.labels.name not in others:
            return None, others
        return self.member(self.labels.index(others.pop(self.labels.name), "--at")), others

    @property
    def gallery(self) -> "type[SeriesGallery]":
        from pinnc.results.pictures.series import SeriesGallery

        return SeriesGallery

    def plot(self, *expressions: str, **choices: Any) -> "Pictures":
        from pinnc.results.pictures.series import plot

        one, at = self._chosen(choices.pop("at", None))
        return one.plot(*expressions, at=at, **choices) if one else plot(self, expressions, at, **choices)

    def illustrate(self, folder: Folder) -> None:
        from pinnc.results.pictures.series import illustrate

        illustrate(folder, self)

    def export(
        self,
        path: str | os.PathLike[str],
        *expressions: str,
        grid: int | None = None,
        at: Mapping[str, Any] | None = None,
        force: bool = False,
    ) -> None:
        one, at = self._chosen(at)
        first = self.member(self.solved[0])
        if not one and any(first.quantity(text).problem is not first.problem for text in expressions):  # a law
            one = self._common(expressions, "export", f"choose one with `--at {self.labels.name}=LABEL`")
        if one:
            return one.export(path, *expressions, grid=grid, at=at, force=force)
        texts = dict.fromkeys(expressions or self.functions)
        stack = {
            self.labels.texts[index]: [part for text in texts for part in self.member(index).quantity(text).parts]
            for index in self.solved
        }
        return export_stacked(self.labels, stack, path, grid, at, force, list(self.statement.data.values()))

    @property
    def covariance(self) -> np.ndarray:
        if not self.verdict.deviations and all(one and one.deviations for one in self.verdict.experiments or [None]):
            hint = f"take that of one experiment, as in `solution.experiment({self.experiments[0]!r}).covariance`"
            raise error("there are too many unknowns for one matrix", "covariance", hint)
        return super().covariance

    def _lacks_weights(self) -> bool:
        for verdict in filter(None, self.verdict.experiments):
            require_whole(verdict)
        names = {function.name for function in self.problem.functions}
        return not self.solved or any(part and names - part.functions.keys() for part in self.parts)

    def _probed(self, at: np.ndarray) -> dict[str, tuple[float, ...]]:
        """Of a few experiments, from end to end."""
        some = dict.fromkeys(self.solved[:: math.ceil(len(self.solved) / 3)] + self.solved[-1:])
        found = ((index, self.member(index)._probed(at)) for index in some)
        return {f"{name}({self.labels.texts[index]})": values for index, own in found for name, values in own.items()}
