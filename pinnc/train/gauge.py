"""Measures the gap between two approximations in all that a user sees: functions, layers, unknowns, reports, cost."""

import math
from collections.abc import Iterator

import numpy as np

from pinnc.formula import evaluate
from pinnc.networks.approximation import Approximation
from pinnc.spec import Integral, System, Term
from pinnc.train.findings import place
from pinnc.train.scales import mean_and_variation
from pinnc.train.sizes import term_sizes
from pinnc.train.space import Space
from pinnc.train.task import Task

LAYER_WIDTHS = 5.0
RESOLVED = 3.0  # a quantity no larger than so many times its error cannot be told from zero


def stated_numbers(system: System) -> dict[str, Term]:
    """The reports, and the cost under a name that no report can have."""
    return {**system.reports, **({} if system.cost is None else {"the cost": system.cost})}


def stated_integrals(system: System) -> list[Integral]:
    """All but those of the second variation."""
    return [integral for integral in system.integrals if not integral.integrand.reads_a_variation]


def relative(error: float, size: float, typical: float, negligible: float = 1e-3) -> float:
    """An error over the size of what it is an error in.

    What cannot be told from zero, or from a constant, is measured against a `negligible` share of its typical size.
    """
    reference = size if size > RESOLVED * error else max(size, negligible * typical)
    return math.inf if not math.isfinite(error + size) else error / reference if error else 0.0


class Gauge:
    def __init__(self, task: Task, approximation: Approximation) -> None:
        system, count = task.system, 4096 if task.stage.layers else 2048
        self.trained, self.task = task, task.with_totals(stated_integrals(system), approximation)
        self.outputs = {name: output.term for name, output in system.outputs.items() if output.role != "adjoint"}
        self.functions = task.batch(((t, task.sample(t.region, count)) for t in self.outputs.values()), approximation)
        self.typical = term_sizes(self.functions, approximation, self.task.number_sizes)
        self.unknowns = [number.name for number in system.numbers if number.role == "unknown"]
        self.numbers = {
            name: task.batch([(term, task.sample(term.region, 64))], approximation)
            for name, term in stated_numbers(system).items()
        }

    def gaps(self, judged: Approximation, better: Approximation, finer: "Gauge | None" = None) -> dict[str, float]:
        """The reports and the cost of `better` are taken with the `finer` gauge's quadratures, if there is one."""
        finer = finer or self
        judged, better = self.task.settled(judged), finer.task.settled(better)
        values = self.functions.evaluate(better).values
        errors = self.functions.evaluate(judged).values - values
        gaps = dict(self._function_gaps(values, errors, better))
        sizes = self.task.number_sizes
        for name in self.unknowns:
            value = better.numbers[name]
            gaps[name] = relative(abs(judged.numbers[name] - value), abs(value), sizes[name])
        for name, batch in self.numbers.items():
            values = finer.numbers[name].evaluate(better).values
            error = np.abs(batch.evaluate(judged).values - values).max()
            gaps[name] = relative(error, np.abs(values).max(), term_sizes(batch, better, sizes).max())
        return {name: float(gap) for name, gap in gaps.items()}

    def _function_gaps(self, values: np.ndarray, errors: np.ndarray, at: Approximation) -> Iterator[tuple[str, float]]:
        for name, placed in zip(self.outputs, self.functions.placed, strict=True):
            rows, points = placed.rows, placed.points
            variation = mean_and_variation(values[rows], points.weight)[1]
            # A network's scale follows its own variation down, as that of an expression cannot.
            typical = float(np.median(self.typical[rows])), 1e-2 if name in at.functions else 1e-7
            yield name, relative(_norm(errors[rows], points.weight), variation, *typical)
            for layer in self.task.stage.layers:
                weights = points.weight * (evaluate(layer.stretched, points.at.T, at.numbers) < LAYER_WIDTHS)
                if np.count_nonzero(weights) >= 8:
                    local = max(mean_and_variation(values[rows], weights)[1], variation)
                    yield f"{name} in the layer {layer.name}", relative(_norm(errors[rows], weights), local, *typical)

    def jacobian(self, approximation: Approximation, space: Space) -> np.ndarray:
        """Maps a step to the relative changes in the functions and the unknowns, with the L2 norm: (columns, rows)."""
        factors = np.concatenate(
            [
                np.sqrt(placed.points.weight / placed.points.weight.sum()) / np.median(self.typical[placed.rows])
                for placed in self.functions.placed
            ]
        )
        values, gradients = self.functions.evaluate(approximation), self.trained.gradients(approximation, space)
        unknowns = [gradients[name] / self.task.number_sizes[name] for name in self.unknowns]
        return np.column_stack([space.jacobian(self.functions, approximation, values, factors, gradients), *unknowns])

    def peak(self, change: np.ndarray) -> str:
        """In words, what is moved most by a change in the rows of `jacobian`, and where."""
        row, system = int(np.argmax(np.abs(change))), self.task.system
        for name, placed in zip(self.outputs, self.functions.placed, strict=True):
            if row < placed.rows.stop:
                point = placed.points.at[np.argmax(np.abs(change[placed.rows]) / np.sqrt(placed.points.weight))]
                return f"`{name}`, most of all near {place(system, point, system.outputs[name].axes, 2)}"
        return f"`{self.unknowns[row - self.functions.size]}`"


def _norm(values: np.ndarray, weights: np.ndarray) -> float:
    return math.sqrt(np.average(values**2, weights=weights))
