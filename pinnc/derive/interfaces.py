"""Dirac terms, from point loads and from fluxes that jump, as conditions on the two sides of an interface.

An equation's Dirac terms must balance: a*d_i(G) holds a*normal[i]*[G], where [G] is the jump of G along the normal.
Every lower derivative is continuous. So are the functions themselves, but for an impulse in time.
"""

import functools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import sympy
from sympy import Add, Expr

from pinnc.derive.algebra import collected, shortest
from pinnc.derive.calculus import CARRIERS, ELSEWHERE, jet
from pinnc.derive.impulses import Couplings, Impulse, ambiguous, require_forward, require_summable
from pinnc.derive.lagrangian import substituted
from pinnc.derive.sampling import TrialFunctions, nodes
from pinnc.derive.sites import restricted, sifted
from pinnc.derive.surfaces import InnerSurface, breaks, is_inner, jumps, sides, surfaces
from pinnc.derive.traces import LocalFrame, Trace
from pinnc.diagnostics import PinncError, SourceSpan, error
from pinnc.geometry import Slice, Whole
from pinnc.model.nodes import Delta, Flux, differentiate, normal, substitute, switches, unfold_fluxes, walk
from pinnc.model.problem import Equation, Kind, ScalarProblem, Stated

ZERO = sympy.S.Zero


def exposed(problem: ScalarProblem) -> ScalarProblem:
    """The problem in which no abbreviation hides a `Delta` or a `Flux`."""
    hidden: dict[Expr, Expr] = {}
    for name, value in problem.abbreviations.items():
        if (shown := substitute(value, hidden) if hidden else value).has(Delta, Flux):
            hidden[name] = shown
    smooth = {name: _smooth(value) for name, value in hidden.items()}
    return (
        replace(substituted(problem, hidden), abbreviations={**problem.abbreviations, **smooth}) if hidden else problem
    )


def with_interfaces(stated: ScalarProblem) -> ScalarProblem:
    """The problem with equations labelled `jump ...` in place of every `Delta` and `Flux`."""
    problem = exposed(stated)
    inside = [
        replace(e, lhs=sifted(problem, e.lhs, e.span), rhs=sifted(problem, e.rhs, e.span)) for e in problem.equations
    ]
    interfaces = list(_interfaces(problem, inside))
    conditions = [
        replace(condition, label=condition.label + (f" across {number}" if len(interfaces) > 1 else ""))
        for number, interface in enumerate(interfaces, 1)
        for condition in interface.conditions()
    ]
    require_summable(problem, [one for one in conditions if one.kind == "impulse"])

    def regular(statement: Stated) -> Stated:
        expression = sifted(problem, statement.expression, statement.span)
        if any(_singular(problem, expression, statement.span)):
            raise _misplaced(statement.span)
        return replace(statement, expression=_smooth(expression))

    return replace(
        problem,
        equations=(*map(_between, inside), *conditions),
        cost=problem.cost and regular(problem.cost),
        bounds=tuple(map(regular, problem.bounds)),
        reports={name: regular(report) for name, report in problem.reports.items()},
        guesses={name: _away(guess) for name, guess in problem.guesses.items()},
        exact={name: _away(known) if isinstance(known, Stated) else known for name, known in problem.exact.items()},
        observations=tuple(replace(data, expression=_smooth(data.expression)) for data in problem.observations),
        eliminated=tuple((f, regular(Stated(value, f.span)).expression) for f, value in problem.eliminated),
        curvature=tuple(replace(part, integrand=_smooth(part.integrand)) for part in problem.curvature),
    )


def _interfaces(problem: ScalarProblem, equations: list[Equation]) -> Iterator["_Interface"]:
    """Each sees only its own loads, so that the work for all of them is linear in their number."""
    loads: dict[InnerSurface, dict[str, list[Expr]]] = defaultdict(lambda: defaultdict(list))
    unloaded = {}
    for equation in equations:
        found = dict.fromkeys(_singular(problem, equation.residual, equation.span))
        for surface, local in found:
            if equation.region != Whole() or not local:
                raise _misplaced(equation.span)
            loads[surface][equation.label] = []
        terms = collected(equation.residual, lambda node: node.has(Delta))
        for key, factor in terms.items():
            for surface in {position(problem, delta) for delta in key.atoms(Delta)} & loads.keys():
                loads[surface][equation.label].append(key * factor)
        unloaded[equation.label] = replace(equation, lhs=terms.get(sympy.S.One, ZERO), rhs=ZERO)
    interior = {label: e.lhs for label, e in unloaded.items() if e.region == Whole() or restricted(e.region)}
    couplings = functools.cache(lambda: Couplings(problem, unloaded.values()))
    for surface, own in loads.items():
        impulse = couplings().of_values(tuple(own)) if _is_instant(problem, surface) else None
        parts = impulse.leading if impulse else interior
        seen = {label: replace(unloaded[label], lhs=Add(part, *own.get(label, ()))) for label, part in parts.items()}
        yield _Interface(problem, surface, list(seen.values()), [seen[label] for label in own], impulse)


def _is_instant(problem: ScalarProblem, surface: InnerSurface) -> bool:
    return isinstance(surface, Slice) and problem.coordinates[surface.axis] == problem.time


def dirac_parts(problem: ScalarProblem, label: str, test: Expr) -> Iterator[Expr]:
    """What the interfaces add to the integral of `test` times the residual of the equation with that label."""
    for equation in problem.equations:
        surface = equation.region if equation.balances == label else None
        if equation.kind == "flux" and surface:
            yield problem.over(test * equation.residual, surface)
        elif equation.kind == "moment" and isinstance(surface, Slice):
            yield problem.over(-differentiate(test, problem.coordinates[surface.axis]) * equation.residual, surface)


def _smooth(expression: Expr) -> Expr:
    """The expression away from every interface."""
    if not expression.has(Delta, Flux):
        return expression
    return unfold_fluxes(substitute(expression, dict.fromkeys(expression.atoms(Delta), ZERO)))


def _between(equation: Equation) -> Equation:
    singular = (equation.lhs, equation.rhs) if equation.residual.has(Delta, Flux) else None
    return replace(equation, lhs=_smooth(equation.lhs), rhs=_smooth(equation.rhs), singular=singular)


def _away(statement: Stated) -> Stated:
    return replace(statement, expression=_smooth(statement.expression))


def _ratio(numerator: Expr, denominator: Expr) -> Expr:
    """SymPy inverts each case of a `Piecewise`, and then no longer cancels it."""
    common = dict.fromkeys(set(sympy.Mul.make_args(numerator)) & set(sympy.Mul.make_args(denominator)))
    above, below = (
        sympy.Mul(*(f for f in sympy.Mul.make_args(side) if f not in common)) for side in (numerator, denominator)
    )
    return shortest(above / below)


def _misplaced(span: SourceSpan) -> PinncError:
    hint = "use `delta`, and derivatives of what jumps, only as terms of an equation that holds in the whole interior"
    return error("this holds a Dirac term that cannot be kept", span, hint)


def position(problem: ScalarProblem, delta: Delta) -> Slice:
    value = problem.written_out(delta.position).xreplace(problem.parameters)
    return Slice(problem.coordinates.index(delta.coordinate), float(value))


def _singular(problem: ScalarProblem, expression: Expr, span: SourceSpan) -> Iterator[tuple[InnerSurface, bool]]:
    """Each surface that carries a Dirac term, and whether that term is outside every integral."""
    if not expression.has(Delta, Flux):
        return
    local = set(walk(expression, closed=ELSEWHERE))
    for node in walk(expression):
        if isinstance(node, Delta):
            surface = position(problem, node)
            if not is_inner(problem, surface):
                hint = "on the boundary, state the flux as a condition"
                raise error("a point load, or a value in a cost, must lie inside the domain", span, hint)
            yield surface, node in local
        elif isinstance(node, sympy.Derivative) and isinstance(node.expr, Flux):
            body = unfold_fluxes(node.expr)
            for coordinate in node.variables:
                axis = problem.coordinates.index(coordinate)
                if axis in problem.domain.periodic and not TrialFunctions(problem).periodic(
                    body, axis, nodes(problem, Whole(), breaks(problem, body))
                ):
                    hint = f"shift the interval of `{coordinate}`, so that both of its ends lie in one material"
                    raise error("this differentiates a jump at the periodic seam", span, hint)
                yield from ((surface, node in local) for surface in surfaces(problem, body, coordinate, span))
                body = differentiate(body, coordinate)


class _Interface:
    """The conditions on one surface. `singular` are the equations with a load or a jumping flux there."""

    def __init__(
        self,
        problem: ScalarProblem,
        surface: InnerSurface,
        equations: list[Equation],
        singular: list[Equation],
        impulse: Impulse | None,
    ) -> None:
        self.problem, self.surface, self.equations, self.singular = problem, surface, equations, singular
        self.impulse = impulse
        flat = isinstance(surface, Slice)
        self.across = (problem.coordinates[surface.axis],) if isinstance(surface, Slice) else problem.space
        self.normal = (sympy.S.One,) if flat else tuple(map(normal, range(len(self.across))))
        # For each function, the lowest derivative across the surface that may jump: the one in its highest term.
        orders = sorted(item for equation in equations for item in self._orders(equation.residual))
        self.kinks = {name: -inner for name, _, inner in orders}

    def _count(self, coordinates: tuple[sympy.Symbol, ...]) -> int:
        return sum(x in self.across for x in coordinates)

    def _orders(self, expression: Expr) -> Iterator[tuple[str, int, int]]:
        """For each term: its function, its order across the surface, and minus the order that may jump in it."""
        for node in walk(expression, closed=CARRIERS):
            body, outer = jet(node)
            if isinstance(node, sympy.Derivative):
                for read in self.problem.reads(body):
                    inner = self._count(tuple(self.problem.coordinates[axis] for axis in read.axes))
                    total = inner + self._count(outer)
                    jumping = isinstance(body, Flux) and jumps(self.problem, unfold_fluxes(body), self.surface)
                    if total:
                        yield read.function, total, -(inner if jumping and self._count(outer) else total - 1)

    def conditions(self) -> Iterator[Equation]:
        if self.impulse:
            require_forward(self.problem, min(self.kinks, key=self.kinks.__getitem__), self.singular[0].span)
        for equation in self.singular:
            for name, order, _ in self._orders(equation.residual):
                if self.kinks[name] == 0 and not (self.impulse and order == 1):
                    hint = "only derivatives may jump: smooth the load or the coefficient, or solve each side by itself"
                    raise error(f"this makes `{name}` itself jump", equation.span, hint)
        for equation in self.equations:
            yield from self._balance(equation)
        for function in self.problem.functions:
            for order in range(0 if self.impulse else 1, self.kinks.get(function.name, 0)):
                slope = LocalFrame(self.across, normal=self.normal).apply(
                    Trace(function.applied, order), function.applied
                )
                label, origin = f"jump in {function.name} order {order}", "lower derivatives are continuous"
                both = sides(self.problem, slope, self.surface)
                yield Equation(label, *both, self.surface, self.singular[0].span, origin, kind="continuity")

    def _is_dirac(self, node: sympy.Basic) -> bool:
        if isinstance(node, Delta):
            return position(self.problem, node) == self.surface
        body, outer = jet(node)
        if isinstance(body, Flux):
            return self._count(outer) > 0
        lowest = 0 if self.impulse else 1
        return isinstance(node, sympy.Derivative) and lowest <= self.kinks.get(body.name, -1) < self._count(outer)

    def _is_continuous(self, expression: Expr) -> bool:
        for read in self.problem.reads(expression):
            order = self._count(tuple(self.problem.coordinates[axis] for axis in read.axes))
            below = order < max(self.kinks.get(read.function, 0), 1)
            if not (self.impulse.is_continuous(read) if self.impulse else below):
                return False
        if expression.has(Delta):
            return False
        smooth = unfold_fluxes(expression)
        return not (switches(self.problem.written_out(smooth)) and jumps(self.problem, smooth, self.surface))

    def _weight(self, factor: Expr) -> Expr:
        """At an impulse the later side is what is solved for, so a factor reads its functions on the earlier one."""
        factor = unfold_fluxes(factor)
        return sides(self.problem, factor, self.surface)[1] if self.impulse and self.problem.reads(factor) else factor

    def _balance(self, equation: Equation) -> Iterator[Equation]:
        def leads(node: Expr) -> bool:
            return any(map(self._is_dirac, walk(node, closed=CARRIERS)))

        terms = {key: factor for key, factor in collected(equation.residual, leads).items() if key != 1}
        if not terms:
            return
        ratios = (
            {key: _ratio(factor, scale) for key, factor in terms.items()} for scale in (sympy.S.One, *terms.values())
        )
        weights = next((ratio for ratio in ratios if all(map(self._is_continuous, ratio.values()))), None)
        products = [key for key in terms if not self._is_dirac(key) and self.problem.reads(key)]
        if self.impulse and (weights is None or products):
            raise ambiguous(equation.span)
        if weights is None or not all(map(self._is_dirac, terms)) or equation.region != Whole():
            hint = "write the equation in conservation form, as in `div(k*grad(u)) = delta(x - a)`"
            raise error("a Dirac term here is multiplied by something that jumps or is singular", equation.span, hint)
        flux, load, moments = [], [], []
        for key, weight in weights.items():
            if isinstance(key, Delta):
                load.append(self._weight(weight))
                continue
            body, outer = jet(key)
            axis = next(axis for axis, x in enumerate(self.across) if x in outer)
            rest = list(outer)
            rest.remove(self.across[axis])
            ahead, behind = sides(
                self.problem, functools.reduce(differentiate, rest, unfold_fluxes(body)), self.surface
            )
            flux.append(self._weight(weight) * self.normal[axis] * (ahead - behind))
            for moment in self._moments(
                key, equation.span
            ):  # a*[G]*delta' is a*[G] in front of delta', less a'*[G]*delta
                ahead, behind = sides(self.problem, moment, self.surface)
                moments.append((weight * ahead, weight * behind))
                flux.append(-differentiate(weight, self.across[axis]) * (ahead - behind))
        if not self.problem.reads(Add(*flux)) or len(moments) > 1:
            hint = "a load or a jumping flux needs a derivative across it, in one term; in space, of order 2 or more"
            raise error("no jump in a derivative can balance the Dirac term here", equation.span, hint)
        origin = f"the flux of `{equation.label}` " + ("jumps by the load" if load else "is continuous")
        origin = f"`{equation.label}`, integrated across the impulse" if self.impulse else origin
        label, both = f"jump {equation.label}", (Add(*flux), -Add(*load))
        kind: Kind = "impulse" if self.impulse else "flux"
        yield Equation(label, *both, self.surface, equation.span, origin, kind=kind, balances=equation.label)
        for moment in moments:
            label, origin = f"jump in moment {equation.label}", "what is differentiated twice is continuous"
            yield Equation(label, *moment, self.surface, equation.span, origin, kind="moment", balances=equation.label)

    def _moments(self, key: Expr, span: SourceSpan) -> list[Expr]:
        """What must be continuous, like the bending moment in (EI*w'')'', or the term holds a derivative of a Dirac."""
        body, outer = jet(key)
        nested = any(self._is_dirac(node) for node in walk(body, closed=CARRIERS)) if isinstance(body, Flux) else False
        excess = self._count(outer) - (0 if isinstance(body, Flux) else self.kinks[body.name])
        if excess == 1 and not nested:
            return []
        if excess == 2 and not nested and isinstance(body, Flux) and isinstance(self.surface, Slice):
            if self._is_continuous(body.body):
                return []
            if self.problem.reads(body):
                return [unfold_fluxes(body)]
        hint = "name the flux as a field of its own, so that what jumps is differentiated once"
        raise error("this holds the derivative of a Dirac term", span, hint)
