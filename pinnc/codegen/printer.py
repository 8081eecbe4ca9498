"""Arithmetic, functions and conditions, from SymPy to `jax.numpy`. What is not listed here is refused."""

import functools
import math
from collections.abc import Callable
from typing import TypeAlias

import sympy

from pinnc.codegen.graph import Code, Precedence, call, code, infix
from pinnc.codegen.runtime import in_jax
from pinnc.model.formulas import RECIPROCALS
from pinnc.model.functions import NODES
from pinnc.model.nodes import Clip, Maximum, Minimum

Visit: TypeAlias = Callable[[sympy.Basic], Code]

_FUNCTIONS = {
    **{kind: in_jax(name) for name, kind in NODES.items()},
    **{sympy.Not: "jnp.logical_not", sympy.ITE: "jnp.where", Clip: "jnp.clip"},
}
_FOLDED = {
    **{Minimum: "jnp.minimum", sympy.Min: "jnp.minimum", Maximum: "jnp.maximum", sympy.Max: "jnp.maximum"},
    **{sympy.And: "jnp.logical_and", sympy.Or: "jnp.logical_or"},
}
_SMALL_INTEGER = 10_000
_EXTREME_EXPONENT = 60  # float32 overflows at exp(88)


class NotComputable(Exception):
    """An expression that has no code. The arguments are the reason and a hint."""


def operation(node: sympy.Basic, visit: Visit) -> Code:
    """The code of one node, given `visit` for its arguments."""
    match node:
        case sympy.Number():
            return number(node)
        case sympy.pi:
            return code("np.pi")
        case sympy.E:
            return code("np.e")
        case sympy.true | sympy.false:
            return code(str(bool(node)))
        case sympy.Add():
            return _sum(node, visit)
        case sympy.Mul():
            return _product(node, visit)
        case sympy.Pow():
            return _product(node, visit) if node.exp.is_Number and node.exp < 0 else _power(node.base, node.exp, visit)
        case sympy.Rel():
            needs = (Precedence.SUM, Precedence.SUM)
            return code(f"{{}} {node.rel_op} {{}}", *map(visit, node.args), needs=needs, binding=Precedence.COMPARISON)
        case sympy.Heaviside():
            return call("jnp.heaviside", visit(node.args[0]), code("0.5"))
    for kind in type(node).__mro__:
        if kind in _FUNCTIONS:
            return call(_FUNCTIONS[kind], *map(visit, node.args))
        if kind in _FOLDED:
            return functools.reduce(functools.partial(call, _FOLDED[kind]), map(visit, node.args))
        if kind in RECIPROCALS:
            return infix(code("1.0"), "/", call(f"jnp.{RECIPROCALS[kind]}", visit(node.args[0])), Precedence.PRODUCT)
    raise NotComputable(f"this comes to hold `{type(node).__name__}`, which is not a real function of the language", "")


def literal(value: float) -> str:
    return repr(float(value)).replace("inf", "np.inf")


def number(value: sympy.Number) -> Code:
    """Always a float, since a large integer overflows in JAX; a fraction where that is shorter."""
    if not math.isfinite(float(value)):
        raise NotComputable("this comes to hold a constant that is infinite or undefined", "rescale the problem")
    text = literal(value)
    if value.is_Rational and len(text) > 12 and max(abs(value.p), value.q) < _SMALL_INTEGER:
        return code(f"{value.p} / {value.q}", binding=Precedence.PRODUCT)
    return code(text, binding=Precedence.UNARY if value < 0 else Precedence.ATOM)


def _is_negative(term: sympy.Expr) -> bool:
    return bool(term.as_coeff_Mul()[0].is_negative)


def _negated(term: sympy.Expr) -> sympy.Expr:
    """`-term`, without SymPy's spreading the factor over a sum."""
    coefficient, factors = term.as_coeff_mul(rational=False)
    return sympy.Mul(*([] if coefficient == -1 else [-coefficient]), *factors, evaluate=False)


def _sum(node: sympy.Add, visit: Visit) -> Code:
    first, *others = sorted(node.args, key=lambda term: (_is_negative(term), term.is_Number))
    total = visit(first)
    for term in others:
        sign, size = ("-", _negated(term)) if _is_negative(term) else ("+", term)
        total = infix(total, sign, visit(size), Precedence.SUM)
    return total


def _product(node: sympy.Expr, visit: Visit) -> Code:
    coefficient, factors = node.as_coeff_mul(rational=False)
    # Exponentials are joined, since `exp(1000*x)*exp(-1000)` overflows where `exp(1000*x - 1000)` does not.
    exponents = [factor.args[0] for factor in factors if isinstance(factor, sympy.exp)]
    if exponents and coefficient != 0 and abs(size := sympy.log(abs(coefficient)).evalf(20)) > _EXTREME_EXPONENT:
        coefficient, exponents = sympy.sign(coefficient), [*exponents, size]
    above = [] if abs(coefficient) == 1 else [number(coefficient)]
    below = []
    for factor in factors:
        base, exponent = factor.args if isinstance(factor, sympy.Pow) else (factor, sympy.S.One)
        if isinstance(factor, sympy.exp):
            continue
        if not (exponent.is_Number and exponent < 0):
            above.append(visit(factor))
        elif isinstance(base, sympy.cosh):
            above.append(visit(sympy.sech(base.args[0]) ** -exponent))
        else:
            below.append(_power(base, -exponent, visit))
    if exponents:
        above.append(call("jnp.exp", visit(sympy.Add(*exponents))))
    product, *above = above or [code("1.0")]
    if coefficient == -1:
        product = code("-{}", product, needs=(Precedence.UNARY,), binding=Precedence.UNARY)
    for operator, operands in (("*", above), ("/", below)):
        for operand in operands:
            product = infix(product, operator, operand, Precedence.PRODUCT)
    return product


def _power(base: sympy.Expr, exponent: sympy.Expr, visit: Visit) -> Code:
    if exponent.is_Number and float(exponent).is_integer() and exponent < _SMALL_INTEGER:
        # An integer exponent multiplies; a float one takes a logarithm.
        power = code(f"{{}}**{int(exponent)}", visit(base), needs=(Precedence.ATOM,), binding=Precedence.POWER)
        return visit(base) if int(exponent) == 1 else power
    if exponent == sympy.S.Half:
        return call("jnp.sqrt" if base.is_number else "root", visit(base))
    return call("power", visit(base), visit(exponent))
