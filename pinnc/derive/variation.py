"""The first variation of a functional, as integrals of coefficient*derivative(variation) on places."""

from collections import defaultdict
from collections.abc import Collection
from typing import TypeAlias

import sympy
from sympy import Expr

from pinnc.derive.algebra import summed
from pinnc.derive.calculus import conserving_derivative, derivative, jet, partials, require_continuous
from pinnc.derive.sites import Place, Site, body_in, exact, extent, integrate, settled, sites, without
from pinnc.derive.walls import body_of, on_body, outline
from pinnc.diagnostics import SourceSpan, error
from pinnc.geometry import Boundary, Region, Slice, Where, Whole
from pinnc.model.nodes import Along, At, Delta, Flux, Over, at, normal, unfold_fluxes
from pinnc.model.problem import ScalarProblem
from pinnc.model.shapes import is_straight

TargetDerivative: TypeAlias = tuple[Expr, tuple[int, ...]]  # a target, and sorted axes
Terms: TypeAlias = dict[TargetDerivative, Expr]


class Variation:
    """A linear functional of the variations of `targets`. Integration by parts moves its terms between places."""

    def __init__(self, problem: ScalarProblem, targets: Collection[Expr]) -> None:
        self.problem, self.targets = problem, targets
        self._terms: dict[Place, dict[Region, list[tuple[TargetDerivative, Expr]]]] = defaultdict(
            lambda: defaultdict(list)
        )

    def __bool__(self) -> bool:
        return bool(self._terms)

    def pop(self) -> tuple[Place, dict[Region, Terms]]:
        """Takes out a place that no other can add to, with the terms on each part of it."""

        def rank(place: Place) -> tuple:
            rim = place.wall + len(place.ends)
            return -len(place.axes), rim, sorted(place.axes), not place.wall, place.ends, place.base == Whole()

        place = min(self._terms, key=rank)
        return place, {mask: summed(terms) for mask, terms in self._terms.pop(place).items()}

    def add(self, coefficient: Expr, carrier: Expr, site: Site, span: SourceSpan) -> None:
        """A function of space is varied on its own body. For any other, the site's body will be integrated over."""
        problem, (target, along) = self.problem, jet(carrier)
        body = body_of(problem, target) if set(problem.space) & set(target.args) else None
        for part in settled(problem, site, span, body):
            place, mask, weight = part.weighted(problem)
            if any(delta.coordinate in along for delta in (weight * coefficient).atoms(Delta)):
                hint = "inside the domain, read the value there, or take a mean over a patch"
                message = "the adjoint of a derivative across a slice holds the derivative of a Dirac term"
                raise error(message, span, hint)
            term = weight * coefficient if place.wall else on_body(problem, weight * coefficient, place.base)
            self._terms[place][mask].append((derivative(problem, carrier), term))

    def spread(self, coefficient: Expr, expression: Expr, site: Site, span: SourceSpan) -> None:
        """Adds the integral over a site of the coefficient times the variation of the expression."""
        require_continuous(expression, self.targets, span)
        for carrier, rate in partials(expression, self.targets).items():
            weight = coefficient * rate
            if isinstance(carrier, Over):
                axes = frozenset(map(self.problem.coordinates.index, carrier.variables))
                for inner in sites(self.problem, carrier.region, axes, span):
                    self._enter(weight, carrier.integrand, site, inner, span)
            elif isinstance(carrier, Along):
                self._along(weight, carrier, site, span)
            elif isinstance(carrier, At):
                self._enter(weight, carrier.body, site, self._point(carrier, span), span)
            elif isinstance(jet(carrier)[0], Flux):
                self._flux(weight, carrier, site, span)
            else:
                self.add(weight, carrier, site, span)

    def _enter(self, coefficient: Expr, expression: Expr, outer: Site, inner: Site, span: SourceSpan) -> None:
        """Fubini: the axes that the inner integral binds again are first integrated out of the coefficient."""
        shared = outer.axes & inner.axes
        coefficient = integrate(self.problem, coefficient, outer, shared, span)
        rest = without(self.problem, outer, shared)
        self.spread(coefficient, expression, Site(rest.axes | inner.axes, rest.fixed + inner.fixed), span)

    def _number(self, expression: Expr) -> float | None:
        value = self.problem.written_out(expression).xreplace(self.problem.parameters)
        return float(value) if value.is_number else None

    def _point(self, carrier: At, span: SourceSpan) -> Site:
        slices = []
        for coordinate, value in carrier.place.items():
            if (number := self._number(value)) is None:
                raise error(
                    "no adjoint can be derived for a value at a place that moves",
                    span,
                    "under `minimize`, read values at fixed places, or under an integral over that place",
                )
            slices.append(Slice(self.problem.coordinates.index(coordinate), number))
        return Site(frozenset(part.axis for part in slices), tuple(slices))

    def _along(self, coefficient: Expr, integral: Along, site: Site, span: SourceSpan) -> None:
        coordinates, s = self.problem.coordinates, integral.variable
        if s in coordinates:
            axis = coordinates.index(s)
            window = self._window(integral, axis, span)
            self._enter(coefficient, window * integral.integrand, site, Site(frozenset([axis])), span)
            return
        require_continuous(integral.integrand, self.targets, span)
        if partials(integral.lower, self.targets) or partials(integral.upper, self.targets):
            hint = "give the limit a value with `param`, and compare the costs of several"
            raise error("no adjoint can be derived for an integral whose limits are unknown", span, hint)
        for carrier, rate in partials(integral.integrand, self.targets).items():
            reached = [x for x, value in carrier.place.items() if value == s] if isinstance(carrier, At) else []
            if s not in carrier.free_symbols:
                self.spread(coefficient * Along(rate, *integral.args[1:]), carrier, site, span)
            elif len(reached) == 1:
                self._memory(coefficient * rate, carrier, reached[0], integral, site, span)
            else:
                hint = f"change the variable, so that the function is read at `{s.name}` itself"
                raise error("no adjoint can be derived for this integral", span, hint)

    def _memory(
        self, kernel: Expr, carrier: At, x: sympy.Symbol, integral: Along, site: Site, span: SourceSpan
    ) -> None:
        """Exchanges the order of integration: int_a^b dx int_a^x ds K f(s) = int_a^b dx f(x) int_x^b ds K(x <-> s)."""
        axis, s = self.problem.coordinates.index(x), integral.variable
        here = at(carrier, {s: x})
        first, last = map(exact, extent(self.problem, axis))
        if x not in (integral.lower, integral.upper):
            shared = site.axes & {axis}
            rest = without(self.problem, site, shared)
            if shared and rest.fixed == site.fixed:
                weight = Along(at(kernel, {x: s, s: x}), s, first, last)
            elif (weight := integrate(self.problem, kernel, site, shared, span)).has(Over):
                raise error("no adjoint can be derived for this integral on this region", span)
            else:
                weight = at(weight, {s: x})
            self.spread(weight * self._window(integral, axis, span), here, Site(rest.axes | {axis}, rest.fixed), span)
            return
        limits = (x, last) if integral.upper == x else (first, x)
        other, end = (integral.lower, first) if integral.upper == x else (integral.upper, last)
        if self._number(other) != float(end) or without(self.problem, site, frozenset([axis])).fixed != site.fixed:
            hint = f"let it run between `{x.name}` and an end of its interval"
            raise error("no adjoint can be derived for an integral with these limits", span, hint)
        self.spread(Along(at(kernel, {x: s, s: x}), s, *limits), here, site, span)

    def _window(self, integral: Along, axis: int, span: SourceSpan) -> Expr:
        """1 between the limits of an integral, and 0 on the rest of the axis."""
        lower, upper = self._number(integral.lower), self._number(integral.upper)
        if lower is None or upper is None or lower > upper:
            hint = "use constant limits, the lower one first"
            raise error("no adjoint can be derived for an integral with these limits", span, hint)
        if (lower, upper) == extent(self.problem, axis):
            return sympy.S.One
        x = self.problem.coordinates[axis]
        return sympy.Piecewise((1, (x >= integral.lower) & (x <= integral.upper)), (0, True))

    def _flux(self, coefficient: Expr, carrier: sympy.Derivative, site: Site, span: SourceSpan) -> None:
        """Moves one derivative off a flux that jumps, which leaves the weak form."""
        x, *others = carrier.variables
        if set(site.fixed) - {body_in(self.problem, site)}:
            raise error("on a boundary or a slice, what jumps cannot be differentiated", span)
        inner = sympy.Derivative(carrier.expr, *others) if others else carrier.expr.body
        for edge, outward in self.edges(site, self.problem.coordinates.index(x)):
            self.spread(outward * unfold_fluxes(coefficient), unfold_fluxes(inner), edge, span)
        self.spread(-conserving_derivative(self.problem, coefficient, x), inner, site, span)

    def edges(self, site: Site, axis: int) -> list[tuple[Site, Expr]]:
        """Where integration by parts along an axis leaves terms, with that component of the outward normal."""
        domain = self.problem.domain
        if axis < domain.space and site.axes >= set(range(domain.space)):
            body = body_in(self.problem, site)
            along_all = axis in domain.periodic and is_straight(domain, axis)  # no wall of the domain faces that way
            walls = [] if along_all else [Site(site.axes, (*site.fixed, Boundary()))]
            if isinstance(body, Where) and not domain.is_empty(outline(body)):
                walls.append(Site(site.axes, (*(part for part in site.fixed if part != body), outline(body))))
            return [(wall, normal(axis)) for wall in walls]
        if axis in domain.periodic:
            return []
        ends = zip(extent(self.problem, axis), (-sympy.S.One, sympy.S.One), strict=True)
        faces = ((Slice(axis, end), outward) for end, outward in ends)
        return [(Site(site.axes, (*site.fixed, face)), outward) for face, outward in faces if not domain.on_pole(face)]
