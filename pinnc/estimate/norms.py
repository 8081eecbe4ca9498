"""Measures the gap between two approximations in all that a user sees: functions, layers, unknowns, reports, cost."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from pinnc import policy
from pinnc.collocation.sizes import term_sizes
from pinnc.collocation.space import Space
from pinnc.collocation.task import SecondRule, Task
from pinnc.estimate.cancellation import cancels
from pinnc.estimate.findings import place
from pinnc.estimate.gaps import Gap, as_wholes, function_gap
from pinnc.estimate.jumps import Compared, jump
from pinnc.estimate.laws import law_gap, over_visited
from pinnc.estimate.members import Members
from pinnc.estimate.spikes import spike_error
from pinnc.formula import evaluate
from pinnc.geometry import Points, Region
from pinnc.networks.approximation import Approximation
from pinnc.networks.batch import Batch
from pinnc.spec import Integral, System, Term

COST = "the cost"  # a name that no report can have
LAYER_WIDTHS = 5.0


def stated_numbers(system: System) -> dict[str, Term]:
    return {**system.reports, **({} if system.cost is None else {COST: system.cost})}


def stated_integrals(system: System) -> list[Integral]:
    """All but those of the second variation."""
    return [integral for integral in system.integrals if not integral.integrand.reads_a_variation]


def gaps_with_layers(
    task: Task, name: str, values: np.ndarray, errors: np.ndarray, points: Points, at: Approximation, typical: float
) -> Iterator[tuple[str, Gap]]:
    """A function's gap over its region, then that in each layer."""
    yield name, (whole := function_gap(values, errors, points.weight, typical, name in at.functions))
    for layer in task.stage.layers:
        weights = points.weight * (evaluate(layer.stretched, points.at.T, at.numbers) < LAYER_WIDTHS)
        if np.count_nonzero(weights) >= 8:
            local = function_gap(values, errors, weights, typical, name in at.functions)
            yield f"{name} in the layer {layer.name}", replace(local, size=max(local.size, whole.size))


class Norms:
    def __init__(
        self,
        task: Task,
        approximation: Approximation,
        sample: Callable[[Region | None], Points] | None = None,
        second: SecondRule = lambda region: None,
    ) -> None:
        """`sample` gives the points at which a function on a region is measured."""
        system = task.system
        sample = sample or functools.partial(task.sample, count=4096 if task.stage.layers else 2048)
        self.trained, self.task = task, task.with_totals(stated_integrals(system), approximation, second)
        self.outputs = {name: output.term for name, output in system.outputs.items() if output.is_judged}
        self.functions = task.batch(((t, sample(t.region)) for t in self.outputs.values()), approximation)
        self.typical = term_sizes(self.functions, approximation, self.task.number_sizes)
        self.unknowns = [number.name for number in system.numbers if number.role == "unknown"]
        self.numbers = {
            name: task.batch([(term, task.sample(term.region, 64))], approximation)
            for name, term in stated_numbers(system).items()
        }
        self.laws = {law.name: over_visited(task, law, approximation) for law in system.laws}
        self.drifts = {
            name: task.batch(((term, placed.points) for pair in pairs for term in pair), approximation)
            for name, placed in zip(self.outputs, self.functions.placed, strict=True)
            if (pairs := system.outputs[name].drifts)
        }
        # A report is judged over the whole range, in which it may well pass through 0.
        family = {name: term for name, term in self.outputs.items() if system.outputs[name].role != "report"}
        self.members = Members(self.task, family, approximation) if system.domain.ranges else None

    def gaps(self, judged: Approximation, better: Approximation, finer: "Norms | None" = None) -> dict[str, Gap]:
        """The reports and the cost of `better` are taken with the quadratures of `finer`, if it is given."""
        finer = finer or self
        judged, better = self.task.settled(judged), finer.task.settled(better)
        gaps, sizes = dict(self._function_gaps(judged, better)), self.task.number_sizes
        constant = {name for name in self.outputs if not gaps[name].is_resolved}
        constant |= {name for name, output in self.task.system.outputs.items() if output.whole in constant}
        numbers = {name: (judged.numbers[name], better.numbers[name], sizes[name]) for name in self.unknowns}
        # Two solutions may share their rounding.
        errors = {name: gaps[name].error + policy.ROUNDING * gaps[name].typical for name in self.outputs}
        spikes, hidden = dict[str, float](), dict[str, float]()
        for total in self.task.totals if self.numbers else ():
            integrand = Compared.of(total.batch, judged, better)
            errors[total.integral.total] = float(total.points.weight @ jump(integrand, errors))
            spikes[total.integral.total] = 0.0 if total.integral.largest else spike_error(integrand)
        for name, batch in self.numbers.items():
            fine = finer.numbers[name].evaluate(better)
            numbers[name] = batch.evaluate(judged).values[0], fine.values[0], term_sizes(batch, better, sizes)[0]
            slopes = zip(better.numbers, np.abs(fine.in_numbers[:, 0]), strict=True)
            hidden[name] = sum(slope * spikes[total] for total, slope in slopes if spikes.get(total))
            hidden[name] += jump(Compared.of(batch, judged, better), errors)[0]
        for name, (rough, value, typical) in numbers.items():
            small = abs(value) < policy.NEGLIGIBLE_NUMBER * typical
            may_vanish = small and all(
                cancels(self.task, batch, judged, better, constant) for batch in self._behind(name, better)
            )
            error = abs(rough - value) + policy.ROUNDING * typical + hidden.get(name, 0.0)
            gaps[name] = Gap(float(error), float(abs(value)), float(typical), policy.NEGLIGIBLE_NUMBER * may_vanish)
        gaps |= {name: law_gap(batch, judged, better) for name, batch in self.laws.items()}
        return as_wholes(gaps) | (dict(self.members.gaps(judged, better)) if self.members else {})

    def _behind(self, name: str, at: Approximation) -> Iterator[Batch]:
        """The terms through which a number reads the functions: its own or its conditions, then their integrands."""
        task, index = self.task, list(at.numbers).index
        if name in self.numbers:
            pending = [self.numbers[name]]
        else:
            conditions = (term for term in task.system.residuals if term.kind != "interior")
            batches = (task.batch([(term, task.sample(term.region, 64))], at) for term in conditions)
            pending = [batch for batch in batches if batch.evaluate(at).in_numbers[index(name)].any()]
        while pending:
            yield (batch := pending.pop())
            felt = batch.evaluate(at).in_numbers
            pending += [total.batch for total in task.totals if felt[index(total.integral.total)].any()]

    def _function_gaps(self, judged: Approximation, better: Approximation) -> Iterator[tuple[str, Gap]]:
        values = self.functions.evaluate(better).values
        errors = self.functions.evaluate(judged).values - values
        for name, placed in zip(self.outputs, self.functions.placed, strict=True):
            rows, points = placed.rows, placed.points
            if name in self.drifts:  # at the user's point, which a wrong size has moved
                rough, fine = (
                    self.drifts[name].evaluate(one).values.reshape(-1, 2, placed.count) for one in (judged, better)
                )
                errors[rows] -= (np.nan_to_num(fine[:, 0], posinf=0.0, neginf=0.0) * (rough - fine)[:, 1]).sum(axis=0)
            typical = float(np.median(self.typical[rows]))
            yield from gaps_with_layers(self.task, name, values[rows], errors[rows], points, better, typical)

    def jacobian(self, approximation: Approximation, space: Space) -> np.ndarray:
        """Maps a step to the relative changes in functions, unknowns and laws, with the L2 norm: (columns, rows)."""
        factors = np.concatenate(
            [
                np.sqrt(placed.points.weight / placed.points.weight.sum()) / (own if self.members else np.median(own))
                for placed in self.functions.placed
                for own in [self.typical[placed.rows]]
            ]
        )
        values, gradients = self.functions.evaluate(approximation), self.trained.gradients(approximation, space)
        unknowns = [gradients[name] / self.task.number_sizes[name] for name in self.unknowns]
        found = [space.jacobian(self.functions, approximation, values, factors, gradients), *unknowns]
        for batch in self.laws.values():
            own = batch.evaluate(approximation)
            shares = np.full(batch.size, 1 / (np.linalg.norm(own.values) or 1.0))
            found.append(space.jacobian(batch, approximation, own, shares, gradients))
        return np.column_stack(found)

    def in_laws(self, change: np.ndarray) -> dict[str, float]:
        """The size of a change in the rows of `jacobian`, in each law."""
        parts = np.split(change[self.functions.size + len(self.unknowns) :], len(self.laws) or 1)
        return dict(zip(self.laws, map(float, map(np.linalg.norm, parts)), strict=False))

    def peak(self, change: np.ndarray) -> str:
        """In words, what is moved most by a change in the rows of `jacobian`, and where."""
        row, system = int(np.argmax(np.abs(change))), self.task.system
        for name, placed in zip(self.outputs, self.functions.placed, strict=True):
            if row < placed.rows.stop:
                point = placed.points.at[np.argmax(np.abs(change[placed.rows]) / np.sqrt(placed.points.weight))]
                return f"`{name}`, most of all near {place(system, point, system.outputs[name].axes, 2)}"
        if row >= self.functions.size + len(self.unknowns):
            return f"the law `{max(self.laws, key=self.in_laws(change).__getitem__)}`"
        return f"`{self.unknowns[row - self.functions.size]}`"
