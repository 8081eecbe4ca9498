"""Expressions as distributions near a surface, for functions with kinks there. Only verification uses this.

It shares no rule with the derivation of interface conditions. With the surface at s = 0, an expression is a function
on each side plus a sum of b[k]*delta^(k)(s), and a derivative follows from step(s)' = delta(s) by the chain rule.
"""

import functools
import itertools
import math
from collections.abc import Collection, Iterable

import sympy
from sympy import Add, Expr

from pinnc.derive.calculus import CARRIERS, ELSEWHERE, jet, replaced_here
from pinnc.model.nodes import (
    NUDGE,
    Abs,
    At,
    Delta,
    Flux,
    Table,
    at,
    differentiate,
    sign,
    substitute,
    unfold_fluxes,
    walk,
)
from pinnc.model.problem import ScalarProblem

SCALE = sympy.Symbol("level scale", positive=True)  # makes s a distance, as a share of the domain's size
SHIFT = sympy.Symbol("shift length", real=True)  # what is left of the nudge outside switches: 0 in the limit

Diracs = tuple[Expr, ...]  # b[0], b[1], ...


def regular(expression: Expr) -> Expr:
    """The function that a distribution is, away from every surface."""
    return unfold_fluxes(substitute(expression, dict.fromkeys(expression.atoms(Delta), sympy.S.Zero)))


def _added(series: Iterable[Diracs]) -> Diracs:
    return tuple(Add(*terms) for terms in itertools.zip_longest(*series, fillvalue=0))


class Crossing:
    """The surface on which a switch is zero. Ahead of it, each function is a smooth one plus its entry in `kinks`.

    At an impulse, only the `stepping` functions have one, and it need not start from zero.
    """

    def __init__(self, problem: ScalarProblem, switch: Expr, stepping: Collection[str] = ()) -> None:
        self.lowest_power = 0 if stepping else 1
        self.problem, self.level = problem, SCALE * switch
        free = problem.coordinates[: problem.domain.axes - len(problem.domain.ranges)]
        self.normal = {x: sympy.Symbol(f"normal along {x.name}", real=True) for x in free if switch.has(x)}
        self.kinks = {
            f.applied: sympy.Function(f"kink of {f.name}", real=True)(*f.applied.args)
            for f in problem.functions
            if self.normal.keys() <= set(f.applied.args) and (f.name in stepping or not stepping)
        }

    def tested(self, expression: Expr) -> list[Expr]:
        """The Dirac part of an expression, applied to the test functions 1, s, s^2, ... along the normal.

        A factor that jumps is taken from each side in turn: the product has a meaning only if both vanish.
        """
        written, values = self.problem.written_out(expression), []
        for way in (1, -1):
            diracs = self._diracs(written, way)
            for power in range(len(diracs)):
                terms = (
                    (-1) ** order * math.perm(order, power) * self._across(diracs[order], order - power)
                    for order in range(power, len(diracs))
                )
                values.append(self.limit(Add(*terms)))
        return [value for value in dict.fromkeys(values) if value != 0]

    def limit(self, expression: Expr) -> Expr:
        """For an expression with values a nudge away, in which the nudge then only chooses sides."""
        sided = self._sided(self.problem.written_out(expression))
        return sided.xreplace({**{node: node for node in sided.atoms(sympy.Rel, sign, Table)}, NUDGE: SHIFT})

    def _sided(self, expression: Expr) -> Expr:
        values = {}
        for node in walk(expression, closed=ELSEWHERE):
            steps = {x: place - x for x, place in node.place.items()} if isinstance(node, At) else {}
            if steps and all(step.xreplace({NUDGE: sympy.S.Zero}) == 0 for step in steps.values()):
                function, along = jet(node.body)
                kink = functools.reduce(differentiate, along, self.kinks.get(function, sympy.S.Zero))
                ahead = sign(Add(*(step * self.normal.get(x, 0) for x, step in steps.items())))
                values[node] = node.body + (1 + ahead) / 2 * kink
        return replaced_here(expression, values)

    def _side(self, expression: Expr, way: int) -> Expr:
        return at(regular(expression), {x: x + way * NUDGE * part for x, part in self.normal.items()})

    def _across(self, expression: Expr, times: int) -> Expr:
        """The derivative in s along the normal."""

        def slope(value: Expr) -> Expr:
            return Add(*(part * differentiate(value, x) for x, part in self.normal.items()))

        for _ in range(times):
            expression = slope(expression) / slope(self.level)
        return expression

    def _diracs(self, node: Expr, way: int) -> Diracs:
        if isinstance(node, Flux):
            return self._diracs(node.body, way)
        if isinstance(node, Delta):
            here = Abs(node.coordinate - node.position) < NUDGE
            return (sympy.Piecewise((Abs(differentiate(self.level, node.coordinate)), here), (0, True)),)
        if isinstance(node, sympy.Derivative):
            body, diracs = regular(node.expr), self._diracs(node.expr, way)
            for x in node.variables:
                steps = (self._side(body, 1) - self._side(body, -1), *diracs) if x in self.normal else ()
                raised = tuple(differentiate(self.level, x) * factor for factor in steps)
                diracs = _added([raised, tuple(differentiate(factor, x) for factor in diracs)])
                body = differentiate(body, x)
            return diracs
        parts = [part for part in walk(node, closed=(*CARRIERS, Delta)) if isinstance(part, sympy.Derivative | Delta)]
        masks = {part: sympy.Symbol(f"part {index}", real=True) for index, part in enumerate(parts)}
        masked, unmasks = replaced_here(node, masks), {mask: part for part, mask in masks.items()}
        series = []
        for part, mask in masks.items():
            if diracs := self._diracs(part, way):
                factor = self._side(differentiate(masked, mask).xreplace(unmasks), way)
                series.append(tuple(factor * dirac for dirac in diracs))
        return _added(series)
