"""Values on the axis of symmetry, where a quotient such as `u/r` is 0/0 and stands for its limit.

The limit is the constant term of the series in r. The terms before it must vanish by symmetry: a scalar is even in r,
and a component that points away from the axis or around it is odd.
"""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import sympy
from sympy import Expr
from sympy.core.function import AppliedUndef

from pinnc.geometry.body import SLACK
from pinnc.model.nodes import Along, At, at, differentiate, rebuilt, unfold_fluxes, walk
from pinnc.model.scope import Scope

Series = dict[int, Expr]  # the coefficient of each power of r

MOST_POWERS = 8


class _NoLimit(Exception):
    pass


def limit_on_pole(scope: Scope, expression: Expr) -> Expr:
    """An expression that has the limit as its value on the pole. It is the same one if it needs none, or has none."""
    if not (scope.frame.basis and scope.frame.domain.pole):
        return expression
    expansion = _Expansion(scope.frame.basis.radius, scope.odd)
    written = unfold_fluxes(scope.written_out(expression))
    try:
        return expansion.regular(written, 0) if expansion.divides(written) else expression
    except _NoLimit:
        return expression


def continued_to_pole(scope: Scope, expression: Expr, share: float = SLACK) -> Expr:
    """For what is evaluated at any points. The limit stands in up to that share of the radius."""
    if (limit := limit_on_pole(scope, expression)) is expression or not (basis := scope.frame.basis):
        return expression
    near = sympy.Rational(share * scope.frame.bounds[basis.radial][1])
    if (chart := scope.frame.chart) and basis.radius in chart.lines:
        near = chart.position(basis.radius, near)
    return sympy.Piecewise((expression, basis.radius > near), (limit, True))


@dataclass(frozen=True)
class _Expansion:
    r: sympy.Symbol
    odd: Collection[Expr]

    def divides(self, node: sympy.Basic) -> bool:
        return self.r in node.free_symbols and any(self._order(part) for part in walk(node) if part.is_Pow)

    def regular(self, node: Expr, last: int) -> Expr:
        """The polynomial that agrees with a node up to that power."""
        series = self._series(node, last)
        if not all(self._vanishes(coefficient) for power, coefficient in series.items() if power < 0):
            raise _NoLimit
        return sympy.Add(*(coefficient * self.r**power for power, coefficient in series.items() if power >= 0))

    def _order(self, node: sympy.Basic) -> int:
        """The highest power of 1/r that sums and products lead to."""
        if node.is_Pow and node.exp.is_Integer:
            return max(-int(node.exp) if node.base == self.r else int(node.exp) * self._order(node.base), 0)
        orders = list(map(self._order, node.args)) if node.is_Add or node.is_Mul else [0]
        return sum(orders) if node.is_Mul else max(orders)

    def _series(self, node: Expr, last: int) -> Series:
        if not self.divides(node):
            return self._taylor(node, last)
        if last + (order := self._order(node)) > MOST_POWERS or isinstance(node, At | Along):
            raise _NoLimit
        if not order and not (node.is_Add or node.is_Mul):
            return self._taylor(self._of_regular_parts(node, last), last)
        if node.is_Pow and node.base == self.r:
            return {-order: sympy.S.One}
        if node.is_Add:
            return _summed([item for term in node.args for item in self._series(term, last).items()], last)
        product: Series = {0: sympy.S.One}
        for factor in node.args if node.is_Mul else [node.base] * int(node.exp):
            own = self._series(factor, last + order - self._order(factor)).items()
            product = _summed([(i + j, a * b) for i, a in product.items() for j, b in own], last + order)
        return _summed(list(product.items()), last)

    def _of_regular_parts(self, node: sympy.Basic, last: int) -> sympy.Basic:
        def visit(part: sympy.Basic) -> sympy.Basic:
            if not self.divides(part):
                return part
            return self.regular(part, last) if isinstance(part, Expr) else rebuilt(part, visit)

        return rebuilt(node, visit)

    def _taylor(self, node: Expr, last: int) -> Series:
        series = {}
        for power in range(last + 1):
            series[power] = at(node, {self.r: 0}) / math.factorial(power)
            if series[power].has(sympy.zoo, sympy.nan, sympy.oo, -sympy.oo):
                raise _NoLimit
            node = differentiate(node, self.r)
        return series

    def _vanishes(self, coefficient: Expr) -> bool:
        def is_odd(body: Expr) -> bool:
            function, along = (body, ()) if isinstance(body, AppliedUndef) else (body.expr, body.variables)
            return (along.count(self.r) + (function in self.odd)) % 2 == 1

        zeros = (read for read in coefficient.atoms(At) if read.place.get(self.r) == 0 and is_odd(read.body))
        return sympy.expand_mul(coefficient.xreplace(dict.fromkeys(zeros, sympy.S.Zero))) == 0


def _summed(terms: list[tuple[int, Expr]], last: int) -> Series:
    parts = defaultdict(list)
    for power, term in terms:
        parts[power].append(term)
    return {power: sympy.Add(*group) for power, group in parts.items() if power <= last}
