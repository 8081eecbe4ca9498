"""Finds the derivatives that enter an expression only through one constant combination, such as a Laplacian."""

import functools
from collections import defaultdict
from collections.abc import Collection, Hashable
from typing import TypeAlias

import sympy

from pinnc.model.nodes import At, Over, rebuilt

Combination: TypeAlias = tuple[tuple[sympy.Derivative, sympy.Expr], ...]  # derivatives with their constant weights
_Form: TypeAlias = dict[sympy.Expr, sympy.Expr]  # the coefficient of each derivative in a linear form


def merged(
    expression: sympy.Expr, abbreviations: Collection[sympy.Expr]
) -> tuple[sympy.Expr, dict[sympy.Expr, Combination]]:
    """The expression with one derivative left to stand for each combination, and the combination that each stands for.

    An expression depends on derivatives through linear forms: itself, and the arguments of its nonlinear parts. If two
    have coefficients in the same constant ratio in every form, then only that combination of them matters.
    """
    classes: dict[Hashable, list[tuple[sympy.Expr, sympy.Expr]]] = defaultdict(list)
    for read, coefficients in _coefficients(expression, abbreviations).items():
        weight = _split(next(iter(coefficients.values())))[0]
        shape = tuple((form, _split(value)[0] / weight, _split(value)[1]) for form, value in coefficients.items())
        site = read.args[1:] if isinstance(read, At) else ()
        classes[_derivative(read).expr, _derivative(read).derivative_count, site, shape].append((read, weight))

    combinations: dict[sympy.Expr, Combination] = {}
    dropped: set[sympy.Expr] = set()
    for members in classes.values():
        (kept, unit), *others = members = sorted(members, key=lambda member: sympy.default_sort_key(member[0]))
        if others:
            combinations[kept] = tuple((_derivative(read), weight / unit) for read, weight in members)
            dropped.update(read for read, _ in others)

    @functools.cache
    def visit(node: sympy.Basic) -> sympy.Basic:
        if isinstance(node, At | Over | sympy.Derivative):
            return sympy.S.Zero if node in dropped else node
        return rebuilt(node, visit)

    return visit(expression) if dropped else expression, combinations


def _derivative(read: sympy.Basic) -> sympy.Basic:
    return read.body if isinstance(read, At) else read


@functools.lru_cache(maxsize=1024)
def _split(coefficient: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    """A rational factor and the rest, such that constant multiples have the same rest."""
    content, rest = coefficient.as_content_primitive()
    return (-content, -rest) if rest.could_extract_minus_sign() else (content, rest)


def _coefficients(
    expression: sympy.Expr, abbreviations: Collection[sympy.Expr]
) -> dict[sympy.Expr, dict[int, sympy.Expr]]:
    """For each derivative of second or higher order, its coefficient in each linear form that holds it."""
    forms: list[_Form] = []

    @functools.cache
    def holds_any(node: sympy.Basic) -> bool:
        if isinstance(body := _derivative(node), sympy.Derivative):
            return body.derivative_count >= 2 and body.expr not in abbreviations
        return not isinstance(node, At | Over) and any(map(holds_any, node.args))

    @functools.cache
    def linear(node: sympy.Basic) -> _Form:
        if isinstance(node, At | sympy.Derivative):
            return {node: sympy.S.One}
        parts = [part for part in node.args if holds_any(part)]
        if isinstance(node, sympy.Add):
            terms = defaultdict(list)
            for part in parts:
                for read, coefficient in linear(part).items():
                    terms[read].append(coefficient)
            return {read: sympy.Add(*coefficients) for read, coefficients in terms.items()}
        if isinstance(node, sympy.Mul) and len(parts) == 1:
            factor = sympy.Mul(*(other for other in node.args if other is not parts[0]))
            return {read: factor * coefficient for read, coefficient in linear(parts[0]).items()}
        forms.extend([linear(part) for part in parts])
        return {}

    if holds_any(expression):
        forms.append(linear(expression))
    found: dict[sympy.Expr, dict[int, sympy.Expr]] = defaultdict(dict)
    for index, form in enumerate(forms):
        for read, coefficient in form.items():
            if coefficient != 0:
                found[read][index] = coefficient
    return found
