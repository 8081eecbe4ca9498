"""Puts the parts of complex values together again, so that an adjoint's two equations read as one."""

import dataclasses
import functools
import re
from collections.abc import Iterator, Sequence

import sympy
from sympy import Add, Expr, Mul
from sympy.core.function import AppliedUndef

from pinnc.components import other_part, part_names, whole_name
from pinnc.derive.algebra import expanded, size
from pinnc.derive.printing.operators import PrintedOperator
from pinnc.model.nodes import At, substitute, walk
from pinnc.model.problem import Equation, Function

UNIT = sympy.Symbol("1i", real=True)  # only for printing, as are the functions and symbols `u` and `conj(u)` here
_PART = re.compile(r"\b(?:re|im)\(([^()]+)\)")


def joined_equations(equations: Sequence[Equation]) -> Iterator[Equation]:
    """Each pair as one, in the shorter of its two conjugate forms."""
    groups: dict[tuple[str, object], list[Equation]] = {}
    for equation in equations:
        groups.setdefault((_PART.sub(r"\1", equation.label), equation.region), []).append(equation)
    for (label, _), own in groups.items():
        if len(own) != 2:
            yield from own
            continue
        real, imaginary = (
            one.singular or (one.lhs, one.rhs) for one in sorted(own, key=lambda one: "im(" in one.label)
        )
        forms = ([joined(a, way * b) for a, b in zip(real, imaginary, strict=True)] for way in (1, -1))
        lhs, rhs = min(forms, key=lambda sides: sum(map(_length, sides)))
        origin = _PART.sub(r"\1", own[0].origin)
        yield dataclasses.replace(own[0], label=label, lhs=lhs, rhs=rhs, singular=None, origin=origin)


def joined_values(definitions: Sequence[tuple[Function, Expr]]) -> dict[str, Expr]:
    """Each component of a control that is eliminated, where a part that is not stands for itself."""
    values = {function.name: value for function, value in definitions}
    found = {}
    for function, value in definitions:
        if other_part(function.name):
            names = part_names(whole_name(function.name))
            value = joined(*(values.get(name, _renamed(function.applied, name)) for name in names))
        found[whole_name(function.name)] = value
    return found


def joined(real: Expr, imaginary: Expr) -> Expr:
    """`real + 1i*imaginary`; or if that is shorter, the same in whole names and their conjugates."""
    total = real + sympy.I * imaginary
    names = {leaf.name for leaf in walk(total) if isinstance(leaf, AppliedUndef | sympy.Symbol)}

    @functools.cache
    def visit(node: Expr) -> Expr:
        """Only where the value counts as in a polynomial."""
        if isinstance(node, Add | Mul) or (node.is_Pow and node.exp.is_Integer and node.exp > 0):
            return node.func(*map(visit, node.args))
        body = node.body if isinstance(node, At) else node
        leaf = body.expr if isinstance(body, sympy.Derivative) else body
        if isinstance(leaf, AppliedUndef | sympy.Symbol) and other_part(leaf.name) in names:
            return substitute(node, {leaf: _in_wholes(leaf)})
        return node

    forms = (Add(*map(_with_moduli, Add.make_args(expanded(visit(total))))), total)
    return min(forms, key=_length).xreplace({sympy.I: UNIT})


def _renamed(leaf: Expr, name: str) -> Expr:
    return sympy.Function(name, real=True)(*leaf.args) if leaf.args else sympy.Symbol(name, real=True)


def _in_wholes(part: Expr) -> Expr:
    whole, conjugate = (_renamed(part, form.format(whole_name(part.name))) for form in ("{}", "conj({})"))
    return (whole + conjugate) / 2 if part.name.startswith("re(") else sympy.I * (conjugate - whole) / 2


def _with_moduli(term: Expr) -> Expr:
    """`u*conj(u)` is `abs(u)^2`."""
    powers = term.as_powers_dict()
    for leaf in (one for one in powers if isinstance(one, AppliedUndef | sympy.Symbol)):
        if (conjugate := _renamed(leaf, f"conj({leaf.name})")) in powers:
            term *= (PrintedOperator("abs", leaf) ** 2 / (leaf * conjugate)) ** min(powers[leaf], powers[conjugate])
    return term


def _length(expression: Expr) -> float:
    """A conjugate counts a little more."""
    leaves = expression.atoms(AppliedUndef)
    return size(expression) + sum(leaf.name.startswith("conj(") for leaf in leaves) / (1 + len(leaves))
