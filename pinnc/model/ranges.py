"""Interval arithmetic: bounds that a closed form keeps while its symbols keep theirs."""

import functools
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import sympy

from pinnc.formula import evaluate
from pinnc.functions import FUNCTIONS
from pinnc.model.formulas import to_formula
from pinnc.model.functions import name_of
from pinnc.model.nodes import Clip, Maximum, Minimum, Table

Range: TypeAlias = tuple[float, float]
ANY: Range = (-np.inf, np.inf)


def range_of(expression: sympy.Basic, ranges: Mapping[sympy.Symbol, Range]) -> Range:
    """It may be wider than the values that are taken, and is `ANY` where nothing is known."""

    @functools.cache
    def visit(node: sympy.Basic) -> Range:
        if node in ranges:
            return ranges[node]
        if node.is_number:
            return float(node), float(node)
        match node:
            case sympy.Add():
                lowers, uppers = zip(*map(visit, node.args), strict=True)
                return _hull([sum(lowers), sum(uppers)])
            case sympy.Mul():
                return functools.reduce(_product, map(visit, node.args))
            case sympy.Pow():
                return _power(visit(node.base), visit(node.exp))
            case sympy.Piecewise():
                return _hull([visit(value) for value, _ in node.args])
            case Minimum() | Maximum():
                return _hull((np.min if isinstance(node, Minimum) else np.max)(list(map(visit, node.args)), axis=0))
            case Clip():
                value, least, most = map(visit, node.args)
                return _hull(np.clip(value, least, most))
            case Table() if not node.grid.slopes:
                return _hull(node.grid.values)
        if (name := name_of(node)) is None:
            return ANY
        if (bounds := FUNCTIONS[name].bounds) or len(node.args) > 1:
            return bounds or ANY
        # Each of the others is monotonic on either side of zero.
        lower, upper = np.clip(visit(node.args[0]), *FUNCTIONS[name].domain)
        places = np.array([lower, np.clip(0.0, lower, upper), upper])
        return _hull(evaluate(to_formula(node.func(_Z), [_Z]), [places], {}))

    with np.errstate(all="ignore"):
        return visit(expression)


_Z = sympy.Dummy(real=True)


def _hull(values: object) -> Range:
    every = np.asarray(values, float)
    return ANY if np.isnan(every).any() else (float(every.min()), float(every.max()))


def _product(first: Range, second: Range) -> Range:
    return _hull(np.outer(first, second))


def _power(base: Range, exponent: Range) -> Range:
    lower, upper = base
    if not (exponent[0] == exponent[1] and exponent[0].is_integer()):
        lower, upper = max(lower, 0.0), max(upper, 0.0)
    if lower < 0 <= upper and exponent[0] < 0:
        return ANY
    return _hull(np.power.outer([lower, np.clip(0.0, lower, upper), upper], exponent))
