"""Tidy expressions without `simplify`: functions stay opaque, and a form is kept only if it is shorter."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import sympy
from sympy import Add, Expr, Mul

Key = TypeVar("Key")

MOST_TERMS = 400  # a product that would expand to more is left as it is
MOST_CANCELLED = 600  # nodes; greatest common divisors of anything larger are slow


@functools.lru_cache(maxsize=100_000)
def size(expression: sympy.Basic) -> int:
    """The number of nodes, where a function or a derivative counts as one."""
    if isinstance(expression, Add | Mul | sympy.Pow):
        return 1 + sum(map(size, expression.args))
    return 1


def summed(terms: Iterable[tuple[Key, Expr]]) -> dict[Key, Expr]:
    """The sum for each key, without those that are zero."""
    parts: dict[Key, list[Expr]] = defaultdict(list)
    for key, term in terms:
        parts[key].append(term)
    return {key: total for key, group in parts.items() if (total := Add(*group)) != 0}


def collected(expression: Expr, leads: Callable[[Expr], bool]) -> dict[Expr, Expr]:
    """The coefficient of each product of factors that `leads` accepts. What holds none has the key 1."""
    if not leads(expression):
        return {sympy.S.One: expression}
    if isinstance(expression, Add):
        return summed(item for term in expression.args for item in collected(term, leads).items())
    if isinstance(expression, Mul):
        choices = itertools.product(*(collected(factor, leads).items() for factor in expression.args))
        return summed((Mul(*(key for key, _ in choice)), Mul(*(value for _, value in choice))) for choice in choices)
    return {expression: sympy.S.One}


def combined(terms: Mapping[Expr, Expr]) -> Expr:
    return Add(*(key * coefficient for key, coefficient in terms.items()))


@functools.lru_cache(maxsize=100_000)
def expanded(expression: Expr) -> Expr:
    """Products and whole powers of sums, multiplied out. Nothing inside a function changes."""
    if isinstance(expression, Add):
        return Add(*map(expanded, expression.args))
    if isinstance(expression, Mul):
        factors = list(expression.args)
    elif expression.is_Pow and expression.base.is_Add and expression.exp in (2, 3, 4):
        factors = [expression.base] * int(expression.exp)
    else:
        return expression
    sums = [Add.make_args(expanded(factor)) for factor in factors]
    if math.prod(map(len, sums)) > MOST_TERMS:
        return expression
    return Add(*(Mul(*choice) for choice in itertools.product(*sums)))


def on_sphere(expression: Expr, unit: Sequence[Expr], axis: int = -1) -> Expr:
    """The expanded expression, reduced by `unit . unit = 1` until it is linear in that component."""
    component, flat = unit[axis], expanded(expression)
    square = 1 - Add(*(other**2 for other in unit)) + component**2
    powers = [power for power in flat.atoms(sympy.Pow) if power.base == component and power.exp.is_Integer]
    lowered = {power: component ** (power.exp % 2) * square ** (power.exp // 2) for power in powers if power.exp > 1}
    return expanded(flat.xreplace(lowered))


def cancelled(expression: Expr) -> Expr:
    """The expression as one fraction in lowest terms."""
    masks: dict[Expr, sympy.Symbol] = {}

    def masked(node: Expr) -> Expr:
        if isinstance(node, Add | Mul) or (node.is_Pow and node.exp.is_Integer and abs(node.exp) <= 4):
            return node.func(*map(masked, node.args))
        return node if node.is_Rational else masks.setdefault(node, sympy.Symbol(f"mask {len(masks)}"))

    fraction = sympy.cancel(masked(expression))
    return fraction.xreplace({mask: node for node, mask in masks.items()})


def denominators(expression: Expr) -> list[Expr]:
    """The bases of the whole negative powers that sums and products lead to."""
    if isinstance(expression, Add | Mul):
        return list(dict.fromkeys(base for part in expression.args for base in denominators(part)))
    return [expression.base] if expression.is_Pow and expression.exp.is_Integer and expression.exp < 0 else []


@functools.lru_cache(maxsize=100_000)
def shortest(expression: Expr, unit: tuple[Expr, ...] = ()) -> Expr:
    """The shortest of a few equal forms, so that cancelling terms cancel. `unit` is a vector of length 1."""
    if size(expression) == 1:
        return expression
    forms = [expression, expanded(expression)]
    if size(expression) < MOST_CANCELLED and any(base.is_Add for base in denominators(expression)):
        forms.append(cancelled(expression))
    if unit and unit[0].is_Symbol and expression.has(*unit):
        forms += [on_sphere(form, unit, axis) for form in forms[1:] for axis in (-1, 0)]
    return min(forms, key=size)
