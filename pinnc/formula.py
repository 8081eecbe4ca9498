"""Closed-form functions as plain data, so that conditions and features can be saved and run without running code.

A formula is a number or a tuple `(operation, operand, ...)`. The leaves are `("coordinate", axis)` and
`("parameter", name)`. The condition of a region may also hold `("inside", shape, x, y)`.
"""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from pinnc.functions import FUNCTIONS

Formula: TypeAlias = float | tuple[Any, ...]
Operations: TypeAlias = Mapping[str, Callable[..., Any]]


def folded(pairwise: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *operands: functools.reduce(pairwise, operands)


def _from_scipy(name: str, *operands: Any) -> Any:
    import scipy.special  # slow to import, and rarely needed

    return getattr(scipy.special, name)(*operands)


NUMPY: Operations = {
    "add": folded(operator.add),
    "mul": folded(operator.mul),
    "pow": np.power,
    "min": folded(np.minimum),
    "max": folded(np.maximum),
    "and": folded(np.logical_and),
    "or": folded(np.logical_or),
    "not": np.logical_not,
    "less": np.less,
    "less_equal": np.less_equal,
    "if": np.where,
    "inside": lambda shape, *coordinates: shape.contains(*coordinates),
    "complex": lambda real, imaginary: real + 1j * imaginary,
    "real": np.real,
    "imag": np.imag,
    **{
        name: functools.partial(_from_scipy, entry.scipy) if entry.scipy else getattr(np, name)
        for name, entry in FUNCTIONS.items()
        if not entry.defined
    },
}


def parameters_of(formula: Formula) -> set[str]:
    if not isinstance(formula, tuple):
        return set()
    return {formula[1]} if formula[0] == "parameter" else set().union(*map(parameters_of, formula[1:]))


def axes_of(formula: Formula) -> set[int]:
    if not isinstance(formula, tuple) or formula[0] == "parameter":
        return set()
    return {formula[1]} if formula[0] == "coordinate" else set().union(*map(axes_of, formula[1:]))


def evaluate(
    formula: Formula,
    coordinates: Sequence[Any] | np.ndarray,
    parameters: Mapping[str, Any],
    operations: Operations = NUMPY,
) -> Any:
    """The formula's value, where `coordinates[axis]` holds that coordinate at every point."""

    @functools.cache
    def value(node: Formula) -> Any:
        if not isinstance(node, tuple):
            return node
        operation, *operands = node
        if operation == "coordinate":
            return coordinates[operands[0]]
        if operation == "parameter":
            return parameters[operands[0]]
        return operations[operation](*map(value, operands))

    return value(formula)
