"""The infinite ends of a domain: which regions lie on them or run to them, and what functions are beside them."""

import functools
import math
from dataclasses import dataclass

import numpy as np
import sympy
from sympy import Expr, Symbol
from sympy.core.function import AppliedUndef

from pinnc.geometry import Both, Domain, Either, Except, Region, Slice, Whole
from pinnc.model.asymptotics import BLUR, Approach
from pinnc.model.chart import Chart
from pinnc.model.lines import End
from pinnc.model.nodes import at, differentiate, normal

SAMPLES, BESIDE = 64, 1e-7  # points of a region that are moved toward an end, and their distance from it
MOST_ORDER = 16  # a residual that fades or grows faster does so exponentially, and no power would even it


@dataclass(frozen=True, eq=False)
class Ends:
    chart: Chart
    domain: Domain
    coordinates: tuple[Symbol, ...]

    def face(self, end: End) -> Slice:
        return Slice(self.coordinates.index(end.coordinate), float(self._place(end)), str(end))

    def of(self, face: Region) -> End:
        return next(end for end in self.chart.ends if self.face(end) == face)

    def _place(self, end: End) -> int:
        return self.chart.lines[end.coordinate].origin + end.way

    def approach(self, end: End) -> Approach:
        ranges = zip(self.domain.lower.tolist(), self.domain.upper.tolist(), strict=True)
        return Approach(
            end,
            end.coordinate,
            self._place(end),
            dict(zip(self.coordinates, ranges, strict=True)),
            self.chart.closed_form,
        )

    def facing(self, expression: Expr, end: End) -> Expr:
        """With the normal of that end."""
        space = self.coordinates[: self.domain.space]
        return at(expression, {normal(axis): end.way * int(x == end.coordinate) for axis, x in enumerate(space)})

    def value(self, expression: Expr, end: End) -> Expr:
        """The limit of an expression on the fixed domain."""
        return at(self.approach(end).require_limit(expression), {end.coordinate: self._place(end)})

    def continued(self, expression: Expr, region: Region) -> Expr:
        """With its limit as its value at each end that a region runs to."""
        for end in filter(functools.partial(self.runs_to, region), self.chart.ends):
            if (limit := self.approach(end).require_limit(expression)) != expression:
                before = end.way * end.coordinate < end.way * self._place(end)
                expression = sympy.Piecewise((expression, before), (limit, True))
        return expression

    def parts(self, region: Region | None) -> list[tuple[Region | None, End | None]]:
        """A region's part on each end, after the rest of it."""
        if region is None or region == Whole() or not self.chart.lines:
            return [(region, None)]
        domain, faces = self.domain, {end: self.face(end) for end in self.chart.ends}

        def lies_in(inner: Region, outer: Region) -> bool:
            return domain.dimension(Except(inner, outer)) < domain.dimension(inner)

        if own := next((end for end, face in faces.items() if lies_in(region, face)), None):
            return [(region, own)]
        if not (met := {end: face for end, face in faces.items() if domain.overlap(region, face)}):
            return [(region, None)]
        far = Either(tuple(met.values())) if len(met) > 1 else next(iter(met.values()))
        rest: list[tuple[Region | None, End | None]] = [] if lies_in(region, far) else [(Except(region, far), None)]
        return rest + [(face if lies_in(face, region) else Both((region, face)), end) for end, face in met.items()]

    def runs_to(self, region: Region | None, end: End) -> bool:
        return region is not None and bool(len(self.toward(region, end, BESIDE)))

    def toward(self, region: Region, end: End, distance: float) -> np.ndarray:
        """Points of a region at a distance from an end of the fixed domain, if it has any."""
        points, face = self.domain.sample(region, SAMPLES, np.random.default_rng(0)).at.copy(), self.face(end)
        points[:, face.axis] = face.value - end.way * BESIDE
        points = points[self.domain.contains(region, points)]
        points[:, face.axis] = face.value - end.way * distance
        return points

    def evening(self, residual: Expr, region: Region | None) -> Expr:
        """The factor with which a residual on the fixed domain neither fades nor grows toward an end."""
        factor = sympy.S.One
        for x, line in self.chart.lines.items():
            ends = (End(x, way) for way in line.ways if x in residual.free_symbols)
            orders = {end.way: self.approach(end).felt_order(residual) for end in ends if self.runs_to(region, end)}
            powers = {way: -math.floor(order + BLUR) for way, order in orders.items() if abs(order) < MOST_ORDER}
            factor *= line.weights(x, powers)[0]
        return factor

    def weighted(self, rest: Expr, function: AppliedUndef, along: tuple[Symbol, ...]) -> Expr:
        """The derivative of the function's weight times `rest`, along some of the user's lines."""
        for x, line in self.chart.lines.items():
            if x in function.args:
                form, order = self.chart.forms.get(function), along.count(x)
                terms, weights = [], line.weights(x, form.along(x) if form else {}, order)
                for weight in weights:
                    terms += [
                        weight * term / self.chart.stretches[x].scale ** order for term in sympy.Add.make_args(rest)
                    ]
                    rest = differentiate(rest, x)
                rest = sympy.Add(*terms)
        return rest
