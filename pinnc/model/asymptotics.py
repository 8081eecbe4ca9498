"""How an expression on the fixed domain behaves toward an infinite end, if every function there is bounded.

It is evaluated at two tiny distances from the end, with hundreds of digits, and with random values for what it reads.
"""

import functools
import math
import random
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import sympy
from sympy import Expr, Symbol
from sympy.core.function import AppliedUndef

from pinnc.model.faults import Fault
from pinnc.model.lines import End
from pinnc.model.nodes import Along, At, Delta, LawAt, Over, Table, unfold_fluxes, walk

DIGITS, DECADES = 600, 20  # the distances are 10^-DECADES and its square
BLUR = 0.15  # of an order, by bounded factors that swing and by logarithms
DRAWS = 5
HUGE = sympy.Float("1e200")  # an argument beyond which `exp` would fill the memory
_READS = (AppliedUndef, sympy.Derivative, At, Over, Along, Table, LawAt, Delta)


class Unsettled(Fault):
    """An expression, on the fixed domain, has no limit or no integral at an end."""

    def __init__(self, message: str, hint: str, end: End, expression: Expr) -> None:
        super().__init__(message, hint)
        self.end, self.expression = end, expression


class _NoLimit(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Approach:
    end: End
    variable: Symbol  # its coordinate, or one that stands for it under an integral
    place: int  # of the end, on the fixed domain
    ranges: Mapping[Symbol, tuple[float, float]]  # of the coordinates there
    closed_form: Callable[[Expr], Expr]

    def order(self, expression: Expr) -> float:
        """The power of the distance with which it falls, or if negative grows. NaN if it has no value."""
        local, _ = self._local(expression)
        return _order(*(self._value(local, depth) for depth in (1, 2)))

    def felt_order(self, expression: Expr, only: Expr | None = None) -> float:
        """The same for the change that the functions make in it, or `only` one of their derivatives."""
        local, reads = self._local(expression)
        others = {
            symbol: Symbol(f"{symbol.name} again", real=True) for symbol, read in reads.items() if only in (None, read)
        }
        change = sympy.Add(local, -local.xreplace(others), evaluate=False)
        return _order(*(self._value(change, depth) for depth in (1, 2)))

    def size(self, expression: Expr) -> float:
        """Its absolute value beside the end, somewhere along the other coordinates."""
        value = self._value(self._local(expression)[0], 2)
        return float(abs(value)) if isinstance(value, Expr) and value.is_number and value.is_finite else math.nan

    def limit(self, expression: Expr) -> Expr | None:
        """With the functions still to be read at the end. None if it has no finite limit."""
        local, reads = self._local(expression)
        try:
            return self._limit(local).xreplace(reads)
        except _NoLimit:
            return None

    def require_limit(self, expression: Expr) -> Expr:
        if (limit := self.limit(expression)) is None:
            hint = "state what its functions tend to there, and take a combination of them that settles"
            raise Unsettled(f"this has no finite limit at {self.end}", hint, self.end, expression)
        return limit

    def require_integral(self, density: Expr) -> None:
        if not self.order(density) > BLUR - 1:
            hint = (
                "the integrand must fall faster than 1/distance: state what its functions tend to there, and "
                "subtract what it tends to; an integral for `eval` may need to be a `report` in the file"
            )
            raise Unsettled(f"this integral does not converge toward {self.end}", hint, self.end, density)

    def _local(self, expression: Expr) -> tuple[Expr, dict[Symbol, Expr]]:
        """With a symbol for each thing that is read."""
        written = unfold_fluxes(expression)
        reads = [node for node in walk(written, closed=_READS) if isinstance(node, _READS)]
        symbols = {read: Symbol(f"read {index}", real=True) for index, read in enumerate(reads)}
        known = {read: self.closed_form(read) for read in reads if isinstance(read, AppliedUndef)}
        symbols |= {read: value for read, value in known.items() if value != read}  # an abbreviation
        return written.xreplace(symbols), {one: read for read, one in symbols.items() if known.get(read, read) == read}

    def _value(self, expression: sympy.Basic, depth: int, draw: int = 0) -> sympy.Basic:
        @functools.cache
        def visit(node: sympy.Basic) -> sympy.Basic:
            if node == self.variable:
                return self.place - self.end.way * sympy.Float(10, DIGITS) ** (-DECADES * depth)
            if isinstance(node, Symbol):
                low, high = self.ranges.get(node, (0.5, 1.5))
                return sympy.Float(low + (high - low) * random.Random(f"{node} {draw}").uniform(0.05, 0.95), DIGITS)
            return _applied(node, list(map(visit, node.args))) if node.args else node

        try:
            return visit(self.closed_form(expression))
        except (TypeError, ValueError):  # a comparison with what is no number
            return sympy.nan

    def _limit(self, node: sympy.Basic) -> sympy.Basic:
        if not node.has(self.variable):
            return node
        for way in (self._by_parts, self._as_constant):
            try:
                return way(node)
            except _NoLimit:
                continue
        return self._regrouped(node)

    def _by_parts(self, node: sympy.Basic) -> sympy.Basic:
        if not node.args:
            return sympy.Integer(self.place)
        if isinstance(node, sympy.Rel | sympy.sign):
            raise _NoLimit
        if (found := node.func(*map(self._limit, node.args))).has(sympy.nan, sympy.zoo, sympy.oo, -sympy.oo):
            raise _NoLimit
        return found

    def _as_constant(self, node: sympy.Basic) -> sympy.Basic:
        pairs = [[self._value(node, depth, draw) for depth in (1, 2)] for draw in range(DRAWS)]
        values, last = [value for pair in pairs for value in pair], pairs[0][1]
        if not isinstance(node, Expr) and set(values) in ({sympy.true}, {sympy.false}):
            return last
        if isinstance(node, Expr) and all(_order(*pair) > BLUR for pair in pairs):
            return sympy.S.Zero
        are_numbers = all(value.is_Number and value.is_finite for value in values)
        if are_numbers and all(abs(value - last) <= abs(last) * 1e-6 for value in values):
            return sympy.Rational(f"{float(last):.15g}")
        raise _NoLimit

    def _regrouped(self, node: sympy.Basic) -> sympy.Basic:
        """A polynomial in what it reads has a limit if each coefficient has, though the factors may have none."""
        x, masks = self.variable, dict[sympy.Basic, Symbol]()

        def masked(part: sympy.Basic) -> sympy.Basic:
            is_polynomial = part.is_Add or part.is_Mul or (part.is_Pow and part.exp in range(2, 5))
            if is_polynomial and part.free_symbols - {x}:
                return part.func(*map(masked, part.args))
            return part if part.is_Number else masks.setdefault(part, sympy.Dummy())

        if not isinstance(node, Expr) or (plain := masked(node)).is_Symbol:
            raise _NoLimit
        parts, groups = {mask: part for part, mask in masks.items()}, defaultdict(list)
        moving = [mask for part, mask in masks.items() if part.free_symbols == {x}]
        for term in sympy.Add.make_args(sympy.expand(plain)):
            rest, coefficient = term.as_independent(*moving, as_Add=False)
            number, rest = rest.as_coeff_Mul()
            groups[rest.xreplace(parts)].append(number * coefficient.xreplace(parts))
        total = sympy.S.Zero
        for rest, coefficients in groups.items():
            if self._vanishes(rest * (coefficient := sympy.Add(*coefficients))):
                continue
            if rest == node:
                raise _NoLimit
            total += self._limit(rest) * self._as_constant(coefficient)
        return total

    def _vanishes(self, node: Expr) -> bool:
        return all(_order(*(self._value(node, depth, draw) for depth in (1, 2))) > BLUR for draw in range(DRAWS))


def _applied(node: sympy.Basic, values: list[sympy.Basic]) -> sympy.Basic:
    numbers = [abs(value) for value in values if isinstance(value, Expr) and value.is_Number and value.is_finite]
    if isinstance(node, sympy.erf | sympy.erfc | sympy.tanh) and numbers and numbers[0] > 1e4:
        return node.func(sympy.sign(values[0]) * sympy.oo)
    exploding = node.is_Function and not isinstance(node, sympy.log | sympy.Abs | sympy.atan | sympy.Piecewise)
    if any(number > HUGE for number in (numbers if exploding else numbers[1:] * node.is_Pow)):
        return sympy.nan
    found = node.func(*values)
    found = found.evalf(DIGITS) if isinstance(found, Expr) and not found.is_Number else found
    if node.is_Add and found.is_Float and numbers and abs(found) * 10 ** (DIGITS - 20) < max(numbers):
        return sympy.S.Zero  # but for rounding
    return found


def _order(near: sympy.Basic, nearer: sympy.Basic) -> float:
    if not all(isinstance(value, Expr) and value.is_number and value.is_finite for value in (near, nearer)):
        return math.nan
    if nearer.is_zero or near.is_zero:
        return math.inf if nearer.is_zero else math.nan
    return float(sympy.log((abs(near) / abs(nearer)).evalf(20))) / (DECADES * math.log(10))
