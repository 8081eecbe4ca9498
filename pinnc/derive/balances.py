"""The conditions on one surface that carries Dirac terms.

An equation's Dirac terms must balance: a*d_i(G) holds a*normal[i]*[G], where [G] is the jump of G along the normal.
Every lower derivative is continuous. So are the functions themselves, but for an impulse in time.
"""

import functools
from collections.abc import Iterator, Sequence

import sympy
from sympy import Add, Expr

from pinnc.derive.algebra import collected, shortest
from pinnc.derive.calculus import CARRIERS, jet
from pinnc.derive.impulses import Impulse, ambiguous, require_forward
from pinnc.derive.surfaces import jumps, sides
from pinnc.derive.traces import LocalFrame, Trace
from pinnc.derive.walls import is_body
from pinnc.diagnostics import SourceSpan, error
from pinnc.geometry import Region, Slice
from pinnc.model.nodes import Delta, Flux, differentiate, normal, switches, unfold_fluxes, walk
from pinnc.model.problem import Equation, Kind, ScalarProblem


def position(problem: ScalarProblem, delta: Delta) -> Slice:
    value = problem.written_out(delta.position).xreplace(problem.parameters)
    return Slice(problem.coordinates.index(delta.coordinate), float(value))


def _ratio(numerator: Expr, denominator: Expr) -> Expr:
    """SymPy inverts each case of a `Piecewise`, and then no longer cancels it."""
    common = dict.fromkeys(set(sympy.Mul.make_args(numerator)) & set(sympy.Mul.make_args(denominator)))
    above, below = (
        sympy.Mul(*(f for f in sympy.Mul.make_args(side) if f not in common)) for side in (numerator, denominator)
    )
    return shortest(above / below)


class Balance:
    """The conditions on one surface. `singular` are the equations with a load or a jumping flux there.

    If `axes` are given, the surface runs along all others.
    """

    def __init__(
        self,
        problem: ScalarProblem,
        surface: Region,
        equations: list[Equation],
        singular: list[Equation],
        impulse: Impulse | None,
        axes: Sequence[int] = (),
    ) -> None:
        self.problem, self.surface, self.equations, self.singular = problem, surface, equations, singular
        self.impulse = impulse
        self.lowest = 0 if impulse else 1  # derivative that could jump
        axes = [surface.axis] if isinstance(surface, Slice) else axes or range(len(problem.space))
        self.across = tuple(problem.coordinates[axis] for axis in axes)
        self.normal = (sympy.S.One,) if isinstance(surface, Slice) else tuple(map(normal, axes))
        # For each function, the lowest derivative across the surface that may jump: the one in its highest term.
        orders = sorted(item for equation in equations for item in self._orders(equation.residual))
        self.kinks = {name: -inner for name, _, inner in orders}

    def _sides(self, expression: Expr) -> tuple[Expr, Expr]:
        return sides(self.problem, expression, self.surface)

    def _jumps(self, expression: Expr) -> bool:
        return jumps(self.problem, expression, self.surface)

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
                    jumping = isinstance(body, Flux) and self._jumps(unfold_fluxes(body))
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
        yield from self._continuity(self.singular[0].span)

    def _continuity(self, span: SourceSpan) -> Iterator[Equation]:
        for function in self.problem.functions:
            for order in range(self.lowest, self.kinks.get(function.name, 0)):
                slope = LocalFrame(self.across, normal=self.normal).apply(
                    Trace(function.applied, order), function.applied
                )
                label, origin = f"jump in {function.name} order {order}", "lower derivatives are continuous"
                both = self._sides(slope)
                yield Equation(label, *both, self.surface, span, origin, kind="continuity")

    def _is_dirac(self, node: sympy.Basic) -> bool:
        if isinstance(node, Delta):
            return position(self.problem, node) == self.surface
        body, outer = jet(node)
        if isinstance(body, Flux):
            return self._count(outer) > 0
        return isinstance(node, sympy.Derivative) and self.lowest <= self.kinks.get(body.name, -1) < self._count(outer)

    def _first_jump(self, function: str) -> float:
        return max(self.kinks.get(function, 0), 1)

    def _is_continuous(self, expression: Expr) -> bool:
        for read in self.problem.reads(expression):
            order = self._count(tuple(self.problem.coordinates[axis] for axis in read.axes))
            below = order < self._first_jump(read.function)
            if not (self.impulse.is_continuous(read) if self.impulse else below):
                return False
        if expression.has(Delta):
            return False
        smooth = unfold_fluxes(expression)
        return not (switches(self.problem.written_out(smooth)) and self._jumps(smooth))

    def _weight(self, factor: Expr) -> Expr:
        """At an impulse the later side is what is solved for, so a factor reads its functions on the earlier one."""
        factor = unfold_fluxes(factor)
        return self._sides(factor)[1] if self.impulse and self.problem.reads(factor) else factor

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
        if weights is None or not all(map(self._is_dirac, terms)) or not is_body(self.problem, equation.region):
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
            ahead, behind = self._sides(functools.reduce(differentiate, rest, unfold_fluxes(body)))
            flux.append(self._weight(weight) * self.normal[axis] * (ahead - behind))
            for moment in self._moments(
                key, equation.span
            ):  # a*[G]*delta' is a*[G] in front of delta', less a'*[G]*delta
                ahead, behind = self._sides(moment)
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
