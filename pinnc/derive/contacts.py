"""The conditions that tie two materials, each of which has its own piece of a function.

So the continuity of values is a condition too, and a function that is differentiated only once, such as a pressure or
a flux, jumps as far as the equations let it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy
from sympy import Expr

from pinnc.derive.balances import Balance
from pinnc.derive.calculus import CARRIERS, jet
from pinnc.derive.materials import order_in_space, resolved, share
from pinnc.derive.surfaces import sides
from pinnc.diagnostics import PinncError
from pinnc.geometry import Whole
from pinnc.model.materials import Contact
from pinnc.model.nodes import Flux, unfold_fluxes, walk
from pinnc.model.problem import Equation, ScalarProblem


class Tie(Balance):
    """The Dirac terms of each equation that holds on both sides must balance.

    Where that says nothing definite, and no flux jumps, all derivatives below the highest are continuous.
    """

    def __init__(self, problem: ScalarProblem, contact: Contact, interior: Sequence[Equation]) -> None:
        assert problem.materials
        self.contact, homes = contact, problem.materials.homes
        self.both = contact.ahead, contact.behind
        held = [[share(problem, one.region or Whole(), side) for one in interior] for side in self.both]
        shared = [one for one, *own in zip(interior, *held, strict=True) if set(own) == {sympy.true}]
        axes = [axis for axis, x in enumerate(problem.space) if contact.condition.has(x)]
        super().__init__(problem, contact.region, [replace(one, region=Whole()) for one in shared], [], None, axes)
        self.lowest, self.singular = 0, [one for one in shared if self._has_jumping_flux(one)]
        self.span = (self.singular or interior)[0].span
        self.smooth = {one.name for one in problem.functions if one.name not in homes and one.region == Whole()}
        self.fluxes = {name for one in self.singular for name, _, _ in self._orders(one.residual)}
        residuals = [
            resolved(
                problem,
                sympy.Tuple(*(one.residual for one, holds in zip(interior, own, strict=True) if holds != sympy.false)),
                side,
            )
            for side, own in zip(self.both, held, strict=True)
        ]
        tied = (name for name, home in homes.items() if set(self.both) <= set(home))
        orders = {name: [order_in_space(problem, side, name) for side in residuals] for name in tied}
        # Equations of the orders m and n on the two sides need (m + n)/2 conditions.
        self.orders = {name: sum(pair) // 2 for name, pair in orders.items()}
        balanced = self.fluxes | {name for name, (m, n) in orders.items() if m == n == self.kinks.get(name, -2) + 1}
        self.kinks = {name: self.kinks[name] if name in balanced else order for name, order in self.orders.items()}

    def conditions(self) -> Iterator[Equation]:
        found: list[Equation] = []
        for equation in self.equations:
            try:
                found += self._balance(equation)
            except PinncError:
                read = {name for name, _, _ in self._orders(equation.residual)} & (self.orders.keys() - self.fluxes)
                if not (raised := {name: self.orders[name] for name in read if self.kinks[name] < self.orders[name]}):
                    raise
                self.kinks |= raised
                return self.conditions()
        return map(self._settled, [*found, *self._continuity(self.span)])

    def _settled(self, condition: Equation) -> Equation:
        """With each side's own coefficients. It is shown as it was."""
        problem, pair = self.problem, sympy.Tuple(condition.lhs, condition.rhs)

        def nudged(way: int, value: Expr) -> Expr:
            return sides(problem, value, self.surface)[way]

        own = pair.replace(_Side, lambda way, value: nudged(way, resolved(problem, value, self.both[way])))
        lhs, rhs = resolved(problem, own, self.contact.behind)
        return replace(condition, lhs=lhs, rhs=rhs, singular=tuple(pair.replace(_Side, nudged)))

    def _has_jumping_flux(self, equation: Equation) -> bool:
        jets = map(jet, walk(equation.residual, closed=CARRIERS))
        fluxes = (body for body, along in jets if isinstance(body, Flux) and self._count(along))
        return any(self._jumps(unfold_fluxes(flux)) for flux in fluxes)

    def _sides(self, expression: Expr) -> tuple[Expr, Expr]:
        return _Side(0, expression), _Side(1, expression)

    def _jumps(self, expression: Expr) -> bool:
        ahead, behind = (resolved(self.problem, expression, side) for side in self.both)
        return ahead != behind

    def _first_jump(self, function: str) -> float:
        return math.inf if function in self.smooth else self.kinks.get(function, 0)


class _Side(sympy.Function):
    """An expression ahead of the border (0) or behind it (1), before its coefficients are chosen."""
