"""A fit as a small linear problem in the changes that keep its equations. Other smoothings are then cheap to try."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pinnc.collocation.task import Task
from pinnc.estimate import propagation
from pinnc.estimate.fit_modes import ROUNDING, Factored, Responses, orthonormal
from pinnc.estimate.laws import along, size_of
from pinnc.estimate.likelihood import Affine, Smoothed, likeliest
from pinnc.estimate.norms import stated_integrals, stated_numbers
from pinnc.geometry import Points
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import anywhere, evaluate, unweighted
from pinnc.spec import LawNumbers, Term
from pinnc.train.laws.basis import BENDING, WAVES
from pinnc.verdict import Deviations

POORER = 0.75  # of the cosines, that the law has against which its resolution is judged
PINNED = 1e7  # on the rows that take the others away, beside rows of size 1
FELT = 0.01  # of the stiffness of a change; a smaller share may be the error of the factor
FIRM = 1e-3  # the residual that a smooth change of unit size leaves, from which a condition forbids it
SAMPLES = 2048


@dataclass(frozen=True, eq=False)
class Reduced:
    """A change is a vector over the modes. One of length 1 adds 1 to the squares of the misfits and the roughness."""

    task: Task  # without the priors
    solution: Approximation
    factored: Factored | None  # None where a subclass has the changes

    @functools.cached_property
    def _modes(self) -> Responses:
        """The responses to loads on the numbers, which hold all that another smoothing can change."""
        assert self.factored
        loaded = self.factored.to_unknowns()
        return orthonormal(loaded, loaded.mixed(np.empty((0, len(loaded.steps)))), ROUNDING)

    def _deviations(self, changes: np.ndarray) -> Deviations:
        assert self.factored
        return self.factored.deviations(self.factored.data_factor * changes @ self._modes.steps)

    @functools.cached_property
    def _unit(self) -> Deviations:
        unit, totals = self._deviations(np.eye(len(self._modes.steps))), self.task.system.integrals
        trained, foci = (one for one in totals if one.trained), self.task.stage.foci
        return propagation.with_totals(unit, trained, self.solution, self.task.domain, foci, self.task.bases)

    @property
    def count(self) -> int:
        return sum(data.count for data in self.task.system.observations)

    @property
    def has_stated_noise(self) -> bool:
        return all(data.noise is not None for data in self.task.system.observations)

    @property
    def smoothings(self) -> np.ndarray:
        return np.array([self.solution.numbers[LawNumbers.of(law.name).smoothing] for law in self.task.system.laws])

    def _misfits(self) -> Iterator[np.ndarray]:
        """Blocks of rows, each with its slopes and then its value."""
        task, at = self.task, self.solution
        for data in task.system.observations:
            for rows in (slice(i, i + propagation.BLOCK) for i in range(0, len(data.values), propagation.BLOCK)):
                points = unweighted(task.domain, data.points[rows])
                slopes = propagation.changes(data.term, points, at, self._unit, task.bases)
                block = np.column_stack([slopes.T, evaluate(data.term, points, at, task.bases) - data.values[rows]])
                yield block * np.sqrt(data.weights[rows, None])
            if data.left > 0:
                yield np.r_[np.zeros(self._unit.count), np.sqrt(data.left)][None]

    @functools.cached_property
    def _measured(self) -> Affine:
        both = np.empty((0, len(self._modes.steps) + 1))
        for rows in self._misfits():
            both = np.asarray(np.linalg.qr(np.vstack([both, rows]), mode="r"))
        return Affine(both[:, :-1], both[:, -1])

    @functools.cached_property
    def _others(self) -> Affine:
        """What else holds a change back: a cost, a field's smoothing, a condition on a law. It balances the rest.

        The equations also resist a short cosine that the networks cannot follow. Finer ones would, so that is left out.
        """
        assert self.factored
        pairs = zip(self.smoothings, self.roughnesses(), strict=True)
        priors = np.vstack([weight * np.column_stack(one) for weight, one in pairs])
        measured, soft = np.column_stack(self._measured), self.factored.soft_rows(self._modes)
        of_priors, of_data, of_rest = priors.T @ priors, measured.T @ measured, soft.smoothing + soft.cost
        hard = _root(np.eye(len(of_rest)) - of_data[:-1, :-1] - of_rest)
        sizes = dict(self.task.number_sizes)
        for law in self.task.system.laws:
            sizes |= zip(LawNumbers.of(law.name).weights, (1 + WAVES) ** -BENDING, strict=True)
        moves = np.array([self._unit.numbers[one.name] for one in self.task.system.numbers if one.is_trained])
        smooth = np.linalg.pinv(moves) * [sizes[one.name] for one in self.task.system.numbers if one.is_trained]
        turn, firmness, _ = np.linalg.svd(self.factored.data_factor * hard @ smooth, full_matrices=False)
        rows = np.vstack([turn[:, firmness > FIRM].T @ hard, _root(of_rest - of_priors[:-1, :-1])])
        return Affine(rows, np.linalg.lstsq(rows.T, -(of_priors + of_data)[-1, :-1])[0])

    @property
    def data(self) -> Affine:
        return Affine(*map(np.concatenate, zip(self._measured, self._others, strict=True)))

    def roughnesses(self, order: int = BENDING) -> list[Affine]:
        found = []
        for law in self.task.system.laws:
            names = LawNumbers.of(law.name).weights
            moves, weights = (
                np.array([own[name] for name in names]) for own in (self._unit.numbers, self.solution.numbers)
            )
            found.append(Affine((WAVES[:, None] ** order * moves)[WAVES > 0], (WAVES**order * weights)[WAVES > 0]))
        return found

    def likeliest(self, order: int = BENDING) -> Smoothed:
        return likeliest(
            self.data,
            self.roughnesses(order),
            1.0 if self.has_stated_noise else None,
            self.count + len(self._others.values),
        )

    def best(self, smoothings: Sequence[float] | np.ndarray, poorer: bool = False) -> np.ndarray:
        """The change to the best fit under these weights; if `poorer`, to the best without the shortest cosines."""
        parts = [np.column_stack(self.data)]
        for weight, one in zip(smoothings, self.roughnesses(), strict=True):
            rows = np.column_stack(one)
            shortest = rows[round(POORER * len(rows)) if poorer else len(rows) :]
            parts += [weight * rows, PINNED * shortest / (np.linalg.norm(shortest[:, :-1], axis=1)[:, None] + 1e-300)]
        both = np.vstack(parts[::-1])
        return np.linalg.lstsq(both[:, :-1], -both[:, -1], rcond=1e-15)[0]

    def in_laws(self, change: np.ndarray) -> float:
        """The largest relative change in a law."""
        found = []
        for law in self.task.system.laws:
            points = along(self.task.domain, law.visited)
            moved = change @ propagation.changes(law.value, points, self.solution, self._unit)
            found.append(size_of(moved) / (size_of(evaluate(law.value, points, self.solution)) or math.inf))
        return max(found)

    def errors(self, changes: Sequence[np.ndarray]) -> dict[str, float]:
        """The sum of what the changes do to each thing that is judged."""
        task, system = self.task, self.task.system
        solution = task.with_totals(stated_integrals(system), self.solution).settled(self.solution)
        deviations = propagation.with_totals(
            self._deviations(np.array(changes)), stated_integrals(system), solution, task.domain, task.stage.foci
        )

        def summed(term: Term, points: Points) -> float:
            squares = propagation.changes(term, points, solution, deviations, task.bases) ** 2
            return float(np.sqrt(np.average(squares, axis=1, weights=points.weight)).sum())

        found = {name: summed(one.term, task.sample(one.term.region, SAMPLES)) for name, one in system.outputs.items()}
        found |= {name: summed(term, anywhere(task.domain)) for name, term in stated_numbers(system).items()}
        found |= {law.name: summed(law.value, along(task.domain, law.visited)) for law in system.laws}
        return found | {name: float(np.abs(moves).sum()) for name, moves in deviations.numbers.items()}


def _root(products: np.ndarray) -> np.ndarray:
    """The rows that have these products, but for the directions that they hardly feel."""
    shares, directions = np.linalg.eigh(products)
    return (directions[:, shares > FELT] * np.sqrt(shares[shares > FELT])).T
