"""Dirac terms, from point loads and from fluxes that jump, as conditions on the two sides of an interface.

The functions are continuous. An equation's Dirac terms must balance: a*d_i(G) holds a*normal[i]*[G], where [G] is the
jump of G along the normal. Every lower derivative is continuous.
"""

import functools
from collections.abc import Iterator
from dataclasses import replace

import sympy
from sympy import Add, Expr

from pinnc.derive.algebra import collected, shortest
from pinnc.derive.calculus import CARRIERS, ELSEWHERE, jet
from pinnc.derive.lagrangian import substituted
from pinnc.derive.sampling import TrialFunctions, nodes
from pinnc.derive.sites import restricted, sifted
from pinnc.derive.surfaces import InnerSurface, breaks, is_inner, jumps, sides, surfaces
from pinnc.derive.traces import LocalFrame, Trace
from pinnc.diagnostics import PinncError, SourceSpan, error
from pinnc.geometry import Slice, Whole
from pinnc.model.nodes import Delta, Flux, differentiate, normal, substitute, unfold_fluxes, walk
from pinnc.model.problem import Equation, ScalarProblem, Stated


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
    sources: dict[InnerSurface, list[Equation]] = {}
    for equation in inside:
        for surface, local in _singular(problem, equation.residual, equation.span):
            if equation.region != Whole() or not local:
                raise _misplaced(equation.span)
            sources.setdefault(surface, []).append(equation)
    interior = [equation for equation in inside if equation.region == Whole() or restricted(equation.region)]
    conditions = [
        replace(condition, label=condition.label + (f" across {number}" if len(sources) > 1 else ""))
        for number, (surface, singular) in enumerate(sources.items(), 1)
        for condition in _Interface(problem, surface, interior, singular).conditions()
    ]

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
    return unfold_fluxes(substitute(expression, dict.fromkeys(expression.atoms(Delta), sympy.S.Zero)))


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


def _position(problem: ScalarProblem, delta: Delta) -> Slice:
    value = problem.written_out(delta.position).xreplace(problem.parameters)
    return Slice(problem.coordinates.index(delta.coordinate), float(value))


def _singular(problem: ScalarProblem, expression: Expr, span: SourceSpan) -> Iterator[tuple[InnerSurface, bool]]:
    """Each surface that carries a Dirac term, and whether that term is outside every integral."""
    if not expression.has(Delta, Flux):
        return
    local = set(walk(expression, closed=ELSEWHERE))
    for node in walk(expression):
        if isinstance(node, Delta):
            surface = _position(problem, node)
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
        self, problem: ScalarProblem, surface: InnerSurface, equations: list[Equation], singular: list[Equation]
    ) -> None:
        self.problem, self.surface, self.equations, self.singular = problem, surface, equations, singular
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
        for equation in self.singular:
            for name, _, _ in self._orders(equation.residual):
                if self.kinks[name] == 0:
                    hint = "only derivatives may jump: smooth the load or the coefficient, or solve each side by itself"
                    raise error(f"this makes `{name}` itself jump", equation.span, hint)
        for equation in self.equations:
            yield from self._balance(equation)
        for function in self.problem.functions:
            for order in range(1, self.kinks.get(function.name, 0)):
                slope = LocalFrame(self.across, normal=self.normal).apply(
                    Trace(function.applied, order), function.applied
                )
                label, origin = f"jump in {function.name} order {order}", "lower derivatives are continuous"
                both = sides(self.problem, slope, self.surface)
                yield Equation(label, *both, self.surface, self.singular[0].span, origin, kind="continuity")

    def _is_dirac(self, node: sympy.Basic) -> bool:
        if isinstance(node, Delta):
            return _position(self.problem, node) == self.surface
        body, outer = jet(node)
        if isinstance(body, Flux):
            return self._count(outer) > 0
        return isinstance(node, sympy.Derivative) and 0 < self.kinks.get(body.name, 0) < self._count(outer)

    def _is_continuous(self, expression: Expr) -> bool:
        for read in self.problem.reads(expression):
            order = self._count(tuple(self.problem.coordinates[axis] for axis in read.axes))
            if order >= max(self.kinks.get(read.function, 0), 1):
                return False
        return not expression.has(Delta) and not jumps(self.problem, unfold_fluxes(expression), self.surface)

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
        if weights is None or not all(map(self._is_dirac, terms)) or equation.region != Whole():
            hint = "write the equation in conservation form, as in `div(k*grad(u)) = delta(x - a)`"
            raise error("a Dirac term here is multiplied by something that jumps or is singular", equation.span, hint)
        flux, load, moments = [], [], []
        for key, weight in weights.items():
            if isinstance(key, Delta):
                load.append(weight)
                continue
            body, outer = jet(key)
            axis = next(axis for axis, x in enumerate(self.across) if x in outer)
            rest = list(outer)
            rest.remove(self.across[axis])
            ahead, behind = sides(
                self.problem, functools.reduce(differentiate, rest, unfold_fluxes(body)), self.surface
            )
            flux.append(unfold_fluxes(weight) * self.normal[axis] * (ahead - behind))
            for moment in self._moments(
                key, equation.span
            ):  # a*[G]*delta' is a*[G] in front of delta', less a'*[G]*delta
                ahead, behind = sides(self.problem, moment, self.surface)
                moments.append((weight * ahead, weight * behind))
                flux.append(-differentiate(weight, self.across[axis]) * (ahead - behind))
        if not self.problem.reads(Add(*flux)) or len(moments) > 1:
            hint = "a load or a jumping flux needs a derivative of second or higher order across it, in one term"
            raise error("no jump in a derivative can balance the Dirac term here", equation.span, hint)
        origin = f"the flux of `{equation.label}` " + ("jumps by the load" if load else "is continuous")
        label, both = f"jump {equation.label}", (Add(*flux), -unfold_fluxes(Add(*load)))
        yield Equation(label, *both, self.surface, equation.span, origin, kind="flux", balances=equation.label)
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
