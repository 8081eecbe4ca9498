"""What is minimized during one round: the system at one stage, with its totals and the weight of its objectives."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from pinnc import policy
from pinnc.collocation.sizes import term_sizes
from pinnc.collocation.space import Space
from pinnc.collocation.splines import Groups
from pinnc.geometry import Domain, Points, Region
from pinnc.geometry.points import joined
from pinnc.networks.approximation import Approximation, Span
from pinnc.networks.batch import Batch, bases_for
from pinnc.networks.evaluation import anywhere, largest, unweighted
from pinnc.networks.extremes import Summit
from pinnc.networks.jets import Basis
from pinnc.spec import Integral, Settings, Stage, System, Term

SecondRule = Callable[[Region], Points | None]


@dataclass(frozen=True, eq=False)
class Total:
    """An integral on a fixed quadrature rule."""

    integral: Integral
    points: Points
    batch: Batch


@dataclass(frozen=True, eq=False)
class Task:
    """Objectives and data are multiplied by `objective_weight`, which falls as the equations come to hold."""

    system: System
    settings: Settings
    stage: Stage
    rng: np.random.Generator
    number_sizes: Mapping[str, float]  # of unknowns and totals
    totals: tuple[Total, ...] = ()
    objective_size: float = 1.0
    objective_weight: float = 1.0
    penalty: float = 1.0  # the weight of the bounds' penalties beside the cost
    smoothed: Groups = ()  # the functions that are left to the data
    smoothing: Mapping[str, float] = field(default_factory=dict)  # the weight on the roughness of each, beside the data
    bending: int = 3  # the order that is smoothed; 2 would straighten a function toward the ends of the data
    strict: bool = False  # while judging and correcting
    nodes: int = 1500  # of each total's quadrature
    member: tuple[float, ...] = ()  # the values of the ranged parameters, if only one member of a family is solved
    bases: Mapping[str, Basis] = field(default_factory=dict)

    @property
    def domain(self) -> Domain:
        return self.system.domain

    def even_smoothing(self, name: str, approximation: Approximation) -> float:
        """The weight under which a typical change in a function is as costly for its roughness as in the data."""
        return self.objective_size / (approximation.functions[name].scale * policy.TYPICAL_RATE**self.bending)

    def smoothing_of(self, name: str, approximation: Approximation) -> float:
        return self.smoothing.get(name) or policy.FIRST_SMOOTHING * self.even_smoothing(name, approximation)

    @property
    def is_vast(self) -> bool:
        """Whether space and time have so many dimensions that neither points nor tangents can fill them."""
        return self.domain.axes - len(self.domain.ranges) > policy.FEW_AXES

    @property
    def has_objectives(self) -> bool:
        return bool(self.system.objectives or self.system.observations)

    @property
    def objective_factor(self) -> float:
        """On the rows of objectives and data."""
        return self.objective_weight / self.objective_size

    @property
    def literal(self) -> bool:
        """Whether the user's weights apply, to the equations as they are written. A judge weighs for itself."""
        return self.settings.balance.name == "fixed" and not self.strict

    @property
    def penalized(self) -> bool:
        return any(objective.penalty for objective in self.system.objectives)

    def sample(self, region: Region | None, count: int) -> Points:
        if region is None:
            return anywhere(self.domain)
        return self._in_member(self.domain.sample(region, count, self.rng, self.stage.foci))

    def with_details(self, region: Region | None, points: Points) -> Points:
        """The points of a residual, and further ones in every narrow feature of its region's data."""
        for details in self.stage.details:
            if details.region == region:
                count = min(max(len(points.at) // 8, 3 * details.count), len(details.points))
                at = np.roll(details.points, self.rng.integers(len(details.points)), axis=0)[:count]
                at = at[self.domain.contains(details.region, at)]
                more = Points(at, self.domain.normals(details.region, at), np.zeros(len(at)))
                return joined([points, self._in_member(more)])
        return points

    def _in_member(self, points: Points) -> Points:
        free = points.at[:, : self.domain.axes - len(self.member)]
        return points._replace(at=np.hstack([free, np.tile(self.member, (len(free), 1))]))

    def batch(self, terms: Iterable[tuple[Term, Points]], approximation: Approximation) -> Batch:
        return Batch(list(terms), approximation, self.bases)

    def space(self, spans: Iterable[Span]) -> Space:
        unknowns = [number for number in self.system.numbers if number.is_trained]
        return Space(list(spans), {number: self.number_sizes[number.name] for number in unknowns})

    def settled(self, approximation: Approximation) -> Approximation:
        """The approximation with its totals up to date."""
        for total in self.totals:
            if total.integral.largest:  # its place moves with the solution
                value = self._largest(total.integral, approximation).value
            else:
                value = total.points.weight @ total.batch.evaluate(approximation).values
            approximation = approximation.with_numbers({total.integral.total: float(value)})
        return approximation

    def _largest(self, integral: Integral, approximation: Approximation) -> Summit:
        rtol = self.settings.tol * policy.SEARCHED
        return largest(integral.integrand, approximation, self.domain, self.stage, self.bases, rtol)

    def gradients(self, approximation: Approximation, space: Space) -> dict[str, np.ndarray]:
        """The derivative of each unknown and total along the columns."""
        gradients = space.gradients()
        for total in self.totals:
            values = total.batch.evaluate(approximation)
            jacobian = space.jacobian(total.batch, approximation, values, total.points.weight, gradients)
            gradients[total.integral.total] = jacobian.sum(axis=1)
        return gradients

    def sized_for(self, approximation: Approximation) -> "Task":
        """The task with its totals and sizes worked out again, after the stage, the scales or the networks changed."""
        task = replace(self, bases=bases_for(trained_terms(self.system), self.bases))
        task = task.with_totals((integral for integral in self.system.integrals if integral.trained), approximation)
        return replace(task, objective_size=task._objective_size(approximation)) if self.has_objectives else task

    def with_totals(
        self, integrals: Iterable[Integral], approximation: Approximation, second: SecondRule = lambda region: None
    ) -> "Task":
        """Where there is a `second` rule, a total is the mean of both, and so feels what either does."""
        sizes, totals, integrals = dict(self.number_sizes), [], list(integrals)
        for integral in integrals:
            assert integral.integrand.region is not None
            if integral.largest:
                points = self._largest(integral, approximation).place
            else:
                points = self.domain.quadrature(integral.integrand.region, self.nodes, self.stage.foci)
                if more := second(integral.integrand.region):
                    points = joined([one._replace(weight=one.weight / 2) for one in (points, more)])
            totals.append(Total(integral, points, self.batch([(integral.integrand, points)], approximation)))
            sizes[integral.total] = float(points.weight @ term_sizes(totals[-1].batch, approximation, sizes))
            if any(one.largest for one in integrals):  # the place of a later one may depend on this value
                value = points.weight @ totals[-1].batch.evaluate(approximation).values
                approximation = approximation.with_numbers({integral.total: float(value)})
        return replace(self, totals=tuple(totals), number_sizes=sizes)

    def _objective_size(self, approximation: Approximation) -> float:
        """The root of what the objectives would gain from a typical change in the solution."""
        total = 0.0
        for data in (one for one in self.system.observations if not one.is_prior):
            some = slice(None, None, math.ceil(len(data.values) / 512))
            batch = self.batch([(data.term, unweighted(self.domain, data.points[some]))], approximation)
            squares = term_sizes(batch, approximation, self.number_sizes) ** 2
            total += len(data.values) * np.mean(data.weights[some] * squares)
        for objective in self.system.objectives:
            if not objective.penalty:
                points = self.sample(objective.term.region, 256)
                batch = self.batch([(objective.term, points)], approximation)
                total += (
                    2 * points.weight @ term_sizes(batch, approximation, self.number_sizes) ** (1 + objective.squared)
                )
        return math.sqrt(total) or 1.0


def trained_terms(system: System) -> list[Term]:
    return [
        *system.residuals,
        *(objective.term for objective in system.objectives),
        *(data.term for data in system.observations),
        *(integral.integrand for integral in system.integrals if integral.trained),
    ]
