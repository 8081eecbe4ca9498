"""Exact arithmetic that stays small, and the check that every constant is real, finite and within the limit."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import sympy
from sympy.core.function import AppliedUndef

from pinnc.model.faults import Fault, too_deep
from pinnc.model.limits import MAX_MAGNITUDE, MAX_NESTING
from pinnc.model.nodes import Along, At, Delta, Flux, Over, Pair, Table

DIGITS = 40  # kept of a rational that has outgrown MAX_BITS
MAX_BITS = 4_000
UNDERFLOW = sympy.Float("2.5e-324")
OVERFLOW = sympy.Float(MAX_MAGNITUDE, DIGITS) * (1 + sympy.Float("1e-30", DIGITS))
_INFINITE = (sympy.oo, -sympy.oo)  # which the limit of an integral may be
_NEVER_CONSTANT = (AppliedUndef, sympy.Derivative, At, Over, Along, Table, Delta, Flux, Pair, sympy.Tuple)


def _too_great() -> Fault:
    return Fault("this constant is larger than 1e300", "use other units, or join large factors as in `exp(a - b)`")


def literal(text: str) -> sympy.Rational:
    """The exact value of a number as it is written. Underflow is zero."""
    mantissa, _, exponent = text.lower().partition("e")
    whole, _, fraction = mantissa.partition(".")
    digits = (whole + fraction).lstrip("0")
    if not digits:
        return sympy.S.Zero
    stated = int(re.sub(r"^([-+]?)0*(?=.)", r"\1", exponent or "0")[:12])  # longer ones are out of range anyway
    magnitude = stated + len(digits) - len(fraction)
    if magnitude > 301:
        raise _too_great()
    digits = digits[:700]
    return sympy.S.Zero if magnitude < -323 else int(digits) * sympy.Integer(10) ** (magnitude - len(digits))


def _bits(number: sympy.Rational) -> int:
    return max(number.p.bit_length(), number.q.bit_length())


def _rounded(value: sympy.Expr) -> sympy.Rational:
    if abs(value) > OVERFLOW:
        raise _too_great()
    return sympy.S.Zero if abs(value) < UNDERFLOW else sympy.Rational(sympy.Float(value, DIGITS))


def shortened(expression: sympy.Expr) -> sympy.Expr:
    """The expression with its leading rational rounded, if that has more than a thousand digits."""
    if expression.is_Rational:
        return _rounded(expression) if _bits(expression) > MAX_BITS else expression
    if (expression.is_Add or expression.is_Mul) and (first := expression.args[0]).is_Rational:
        return expression.func(_rounded(first), *expression.args[1:]) if _bits(first) > MAX_BITS else expression
    return expression


def product(factors: Iterable[sympy.Expr]) -> sympy.Expr:
    """The product, whose rational factor is rounded as it grows."""
    coefficient, rest = sympy.S.One, []
    for factor in factors:
        number, other = factor.as_coeff_Mul()
        coefficient = shortened(coefficient * number)
        rest.append(other)
    return sympy.Mul(coefficient, *rest)


def power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    """`base^exponent`, where SymPy would work out every digit of `9^9^9`, of `(2*x)^1e9` or of `exp(1e9*log(2))`."""
    if base == sympy.E:
        terms = [term for term in sympy.Add.make_args(exponent) if abs(term.as_coeff_Mul()[0]) > MAX_BITS]
        if any(factor.func == sympy.log for term in terms for factor in sympy.Mul.make_args(term)):
            raise Fault("this exponent is too large to work out", "write `exp(n*log(z))` as `z^n`")
        return sympy.exp(exponent)
    factors = [factor.as_base_exp() for factor in sympy.Mul.make_args(base)]
    growth = [(root, times * exponent) for root, times in factors if root.is_Rational and root not in (0, 1, -1)]
    if any(total.is_Rational and abs(total) * _bits(root) > MAX_BITS for root, total in growth):
        if not (base.is_number and exponent.is_Rational):
            raise Fault("this power is too large to work out", "use a smaller exponent")
        size = _rounded(abs(base.evalf(DIGITS + _bits(exponent) // 3)) ** exponent)
        return size * sympy.sign(base) ** exponent
    return base**exponent


def erfc(argument: sympy.Expr) -> sympy.Expr:
    """`erfc`, which underflows beyond 28, where mpmath would take seconds or overflow."""
    return 1 - sympy.sign(argument) if argument.is_Number and abs(argument) > 28 else sympy.erfc(argument)


class Facts(NamedTuple):
    exact: Any  # a number or a truth value; None for what is not constant
    rounded: Any
    nodes: int
    depth: int


class Constants:
    """Checks expressions, and evaluates those that hold nothing but the symbols in `values`."""

    def __init__(self, values: Mapping[sympy.Symbol, sympy.Expr] | None = None) -> None:
        self.values = dict(values or {})
        self._facts: dict[sympy.Basic, Facts] = {}

    def exact(self, expression: sympy.Basic) -> Any:
        return self.facts(expression).exact

    def number(self, expression: sympy.Basic) -> float | None:
        rounded = self.facts(expression).rounded
        return None if rounded is None else float(rounded)

    def facts(self, node: sympy.Basic) -> Facts:
        """What is known of a node. Raises a `Fault` if a constant anywhere in it is out of bounds."""
        if node not in self._facts:
            facts = self._work_out(node)
            if facts.depth > MAX_NESTING:
                raise too_deep()
            self._facts[node] = facts
        return self._facts[node]

    def _work_out(self, node: sympy.Basic) -> Facts:
        if node in self.values:
            return self.facts(self.values[node])._replace(nodes=1, depth=1)
        if node in (sympy.true, sympy.false):
            return Facts(node, node, 1, 1)
        if not node.args:
            return self._checked(node, node.evalf(DIGITS), 1, 1) if node.is_number else Facts(None, None, 1, 1)
        if isinstance(node, sympy.Piecewise):
            for value, condition in node.args:  # a branch that is never taken may divide by zero
                met = self.exact(condition)
                if met is None:
                    break
                if met:
                    return self.facts(value)
        parts = [self.facts(part) for part in node.args if not (isinstance(node, Along) and part in _INFINITE)]
        nodes, depth = 1 + sum(part.nodes for part in parts), 1 + max(part.depth for part in parts)
        if isinstance(node, _NEVER_CONSTANT) or any(part.exact is None for part in parts):
            return Facts(None, None, nodes, depth)
        exact, rounded = [part.exact for part in parts], [part.rounded for part in parts]
        if not isinstance(node, sympy.Expr):
            truth = node.func(*(exact if exact[0] == exact[-1] else rounded))
            return Facts(truth, truth, nodes, depth)
        if isinstance(node, sympy.erfc) and (limit := erfc(*rounded)).is_Integer:
            return Facts(limit, limit, nodes, depth)
        self._checked(None, node.func(*rounded), nodes, depth)  # before any digits are spent on it
        if node.is_Pow or isinstance(node, sympy.exp):
            value = power(*exact) if node.is_Pow else power(sympy.E, *exact)
        else:
            value = shortened(node.func(*exact))
        return self._checked(value, node.func(*rounded) if value.args else value.evalf(DIGITS), nodes, depth)

    @staticmethod
    def _checked(exact: Any, rounded: sympy.Expr, nodes: int, depth: int) -> Facts:
        rounded = rounded if rounded.is_Number else rounded.evalf(DIGITS)
        if rounded.has(sympy.zoo, sympy.oo, -sympy.oo, sympy.nan):
            raise Fault("this constant is infinite or undefined", "look for a division by zero, or `log(0)`")
        if not rounded.is_Number:
            raise Fault("this constant is not a real number", "look for a root or a logarithm of a negative number")
        if abs(rounded) > OVERFLOW:
            raise _too_great()
        return Facts(exact, sympy.S.Zero if abs(rounded) < UNDERFLOW else rounded, nodes, depth)
