"""Exact numbers, as a person would write them."""

from decimal import Decimal

import sympy

_SIMPLE = 24  # the largest denominator that is looked for


def fraction(size: sympy.Rational) -> tuple[str, str]:
    """The numerator and the denominator of a number that is not negative: 3/4 is a fraction, but 3/10 is 0.3."""
    digits = size.q.bit_length()
    if (size.q == 1 or size.q % 5 == 0) and 10**digits % size.q == 0:
        return _decimal(size.p * 10**digits // size.q, -digits), "1"
    return _decimal(size.p, 0), _decimal(size.q, 0)


def _decimal(whole: int, exponent: int) -> str:
    digits = str(whole).rstrip("0")
    if not digits:
        return "0"
    exponent += len(str(whole)) - len(digits)
    leading = exponent + len(digits) - 1
    if leading < -3 or exponent > 3:
        return f"{digits[0]}{'.' * (len(digits) > 1)}{digits[1:]}e{leading}"
    return f"{Decimal(f'{digits}e{exponent}'):f}"


def exact(value: float) -> sympy.Expr:
    """A short expression that rounds to exactly this float, such as 1/3 or pi/4; or else its shortest decimal."""
    decimal = sympy.Rational(repr(float(value)))
    if len(repr(float(value))) > 12:
        for unit in (sympy.S.One, sympy.pi):
            guess = sympy.Rational(value / float(unit)).limit_denominator(_SIMPLE) * unit
            if float(guess) == value:
                return guess
    return decimal
