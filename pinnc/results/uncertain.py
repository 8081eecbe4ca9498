"""The standard error of an expression, as a quantity of its own; and the covariance of a fit's unknowns."""

import functools
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import sympy

from pinnc.diagnostics import error
from pinnc.estimate import propagation
from pinnc.geometry import Points
from pinnc.model.nodes import differentiate
from pinnc.networks.architectures import Layout
from pinnc.networks.evaluation import part
from pinnc.results.quantity import Quantity
from pinnc.results.tables import Column, csv_blocks, inert
from pinnc.verdict import Deviations, OnPatches, Verdict

PREFIX = "standard error of "


@dataclass(frozen=True, eq=False, kw_only=True)
class StandardError(Quantity):
    """It has the components and the region of the quantity whose error it is."""

    deviations: Deviations

    @staticmethod
    def of(quantity: Quantity, deviations: Deviations) -> "StandardError":
        return StandardError(**_arguments(quantity, PREFIX + quantity.text), deviations=deviations)

    @functools.cached_property
    def parts(self) -> tuple[Quantity, ...]:
        return tuple(self.of(part, self.deviations) for part in self._plain.parts) if self.is_complex else (self,)

    @functools.cached_property
    def _plain(self) -> Quantity:
        return Quantity(**_arguments(self, self.text.removeprefix(PREFIX)))

    @property
    def titles(self) -> list[str]:
        return [PREFIX + title for title in self._plain.titles]

    def _meets(self, condition: sympy.Basic, points: Points) -> np.ndarray:
        return self._plain._meets(condition, points)

    @functools.cached_property
    def _with_totals(self) -> Deviations:
        domain = self.problem.domain
        return propagation.with_totals(self.deviations, self.system.integrals, self.approximation, domain, self.foci)

    @functools.cached_property
    def _slopes(self) -> list[Quantity]:
        """Along each stretched axis of the fixed domain."""
        stretched = (self.problem.coordinates[axis] for axis in (self.placement.axes if self.placement else ()))
        slopes = ([differentiate(one, x) for one in self.components.flat] for x in stretched)
        return [replace(self._plain, components=np.array(own, object)) for own in slopes]

    def _at(self, points: Points) -> np.ndarray:
        found = np.empty((len(points.at), self.components.size))
        for start in range(0, len(found), propagation.BLOCK):
            some = part(points, block := slice(start, start + propagation.BLOCK))
            drifts = list(zip(self._drifts(some), (slope._at(some).T for slope in self._slopes), strict=True))
            for index, term in enumerate(self.system.reports.values()):
                changed = propagation.changes(term, some, self.approximation, self._with_totals)
                changed += sum(drift * slopes[index] for drift, slopes in drifts)
                found[block, index] = np.linalg.norm(changed, axis=0)
        return found

    def _drifts(self, points: Points) -> list[np.ndarray]:
        """Where a size is uncertain, so is the place of the user's point on each stretched axis of the fixed domain."""
        if not (placement := self.placement):
            return []
        system, users = placement.systems[0], placement.on_ground(placement.user(points.at))
        known, terms = self.trained.ordered(system.numbers), system.reports.values()
        changed = [propagation.changes(term, users, known, self.deviations) for term in terms]
        scales, shares = placement.scales(points.at).T, points.at[:, placement.axes].T
        return [-(changed[2 * i] + shares[i] * changed[2 * i + 1]) / scales[i] for i in range(len(scales))]


def _arguments(quantity: Quantity, text: str) -> dict[str, Any]:
    return {one.name: getattr(quantity, one.name) for one in fields(Quantity) if one.init} | {"text": text}


def deviations_of(verdict: Verdict, is_fit: bool) -> Deviations:
    """Refuses a solution that has none, with the reason."""
    if verdict.deviations:
        return verdict.deviations
    if not is_fit:
        hint = "they come from the noise in the data of an `observe`; for the numerical error, see `error_estimate`"
        raise error("this problem is no fit, so it has no standard errors", "--errors", hint)
    if verdict.remarks:  # the first says why
        raise error(verdict.remarks[0], "--errors", "change the problem, and solve it again")
    cause = "an earlier pinnc saved it" if verdict.standard_errors or verdict.converged else "its solve did not get far"
    hint = "solve it again, with `--resume`"
    raise error(f"this run has no standard errors of expressions: {cause}", "--errors", hint)


def require_whole(verdict: Verdict) -> None:
    """Raises `ValueError` if saved deviations do not fit the solution."""
    if not (deviations := verdict.deviations):
        return
    count = deviations.count
    fitting = [verdict.unknowns.keys() <= deviations.numbers.keys()]
    fitting += [moves.shape == (count,) for moves in deviations.numbers.values()]
    for own in deviations.functions.values():
        if isinstance(own, OnPatches):
            (_, boxes, axes), pairs = own.corners.shape, own.frequencies.shape[-1]
            shapes = own.corners.shape, own.frequencies.shape, own.weights.shape
            fitting.append(shapes == ((2, boxes, axes), (axes, pairs), (count, boxes, 2 * pairs)))
        else:
            shape = len(own.anchors), Layout.of(own.network).size
            fitting.append(own.anchors.shape == shape and own.directions.shape == (count, *shape))
    if not all(fitting):
        raise ValueError("the deviations do not fit the solution")


def covariance(verdict: Verdict, deviations: Deviations) -> np.ndarray:
    """Of the unknowns, in their order."""
    moves = [deviations.numbers[name] for name in verdict.unknowns]
    return np.inner(moves, moves) if moves else np.empty((0, 0))


def covariance_csv(verdict: Verdict, deviations: Deviations) -> str:
    names = list(map(inert, verdict.unknowns))
    columns: list[Column] = [names, *covariance(verdict, deviations)]
    return "".join(csv_blocks(["unknown", *names], columns))
