"""Conditions on shared laws, such as `rate(0) = 0`. Each fixes one weight of a quadratic, which no smoothing holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from pinnc.collocation.task import Task
from pinnc.estimate.laws import along
from pinnc.geometry import Points
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import anywhere
from pinnc.spec import LawNumbers, System, Term
from pinnc.train.laws.basis import BENDING, WAVES

STIFFNESS = 1e-2  # on the roughness of a change that meets the conditions, which keeps it to some twenty cosines


@dataclass(frozen=True)
class Ties:
    """The `terms` are affine in the weights of laws. They vanish by the choice of the `tied` ones."""

    terms: tuple[Term, ...] = ()
    tied: tuple[str, ...] = ()

    def removed_from(self, system: System) -> System:
        lines, finer = {term.line for term in self.terms}, system.finer
        residuals = tuple(term for term in system.residuals if term.line not in lines)
        return replace(system, residuals=residuals, finer=finer and (lambda: self.removed_from(finer())))

    def met(self, task: Task, numbers: Mapping[str, float]) -> tuple[dict[str, float], "Tied"]:
        """The weights after the least change in the laws that meets the conditions, and how they go on holding.

        The slope of the change counts too, so that it fades without swinging, and a positive law stays so.
        """
        at = Approximation({}, numbers).ordered(task.system.numbers)
        names = [name for law in task.system.laws for name in LawNumbers.of(law.name).weights]

        def linearized(term: Term, points: Points) -> np.ndarray:
            found = task.batch([(term, points)], at).evaluate(at)
            return np.column_stack([found.in_numbers[list(map(list(at.numbers).index, names))].T, found.values])

        conditions = np.vstack([linearized(term, anywhere(task.domain)) for term in self.terms])
        costs = [np.diag(np.tile(STIFFNESS * WAVES**BENDING, len(task.system.laws)))]
        for law in task.system.laws:
            units = linearized(law.value, along(task.domain, law.visited))[:, :-1]
            costs.append(np.vstack([units, len(units) * np.diff(units, axis=0)]) / np.linalg.norm(units, axis=0).max())
        slopes, changes = conditions[:, :-1], np.linalg.pinv(np.linalg.qr(np.vstack(costs), mode="r"))
        change = changes @ np.linalg.lstsq(slopes @ changes, -conditions[:, -1])[0]
        weights = np.array([numbers[name] for name in names]) + change
        own = np.array([names.index(name) for name in self.tied])
        follows = -np.linalg.solve(slopes[:, own], slopes)
        follows[:, own] = 0.0
        offsets = dict(zip(self.tied, (weights[own] - follows @ weights).tolist(), strict=True))
        rows = {name: dict(zip(names, row, strict=True)) for name, row in zip(self.tied, follows.tolist(), strict=True)}
        return dict(zip(names, weights.tolist(), strict=True)), Tied(offsets, rows)


@dataclass(frozen=True)
class Tied:
    """Each tied weight is its offset, plus its slope in each of the others times that one."""

    offsets: Mapping[str, float] = field(default_factory=dict)
    slopes: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    def following(self, changes: Mapping[str, float]) -> dict[str, float]:
        return {
            tied: sum(slopes.get(name, 0.0) * change for name, change in changes.items())
            for tied, slopes in self.slopes.items()
        }

    def values(self, others: Mapping[str, float]) -> dict[str, float]:
        return {name: self.offsets[name] + value for name, value in self.following(others).items()}
