"""Closed forms, from SymPy to the plain data of `pinnc.formula` and back."""

import functools
from collections.abc import Callable, Sequence

import sympy
from sympy.core.numbers import ImaginaryUnit
from sympy.logic.boolalg import BooleanAtom

from pinnc.formula import Formula, folded
from pinnc.functions import FUNCTIONS
from pinnc.model.functions import NODES, name_of
from pinnc.model.nodes import Abs, Clip, Inside, Maximum, Minimum, sign

_NODES: dict[str, type] = {
    **{"add": sympy.Add, "mul": sympy.Mul, "pow": sympy.Pow},
    **{"min": Minimum, "max": Maximum, "and": sympy.And, "or": sympy.Or, "not": sympy.Not},
    **{"real": sympy.re, "imag": sympy.im},
}
RECIPROCALS = {sympy.cot: "tan", sympy.coth: "tanh", sympy.csc: "sin", sympy.sec: "cos"}
_BUILDERS: dict[str, Callable[..., sympy.Basic]] = {
    **NODES,
    **_NODES,
    **{"abs": Abs, "sign": sign, "min": folded(Minimum), "max": folded(Maximum), "less": sympy.Lt},
    "less_equal": sympy.Le,
    "if": lambda condition, met, unmet: sympy.Piecewise((met, condition), (unmet, True)),
    "complex": lambda real, imaginary: real + sympy.I * imaginary,
}


def to_formula(expression: sympy.Basic, coordinates: Sequence[sympy.Symbol]) -> Formula:
    """A written-out value or condition as a formula. Other symbols become parameters, by name.

    Raises `ValueError` for what has no closed form: an unknown function, an integral, a table or a delta.
    """

    @functools.cache
    def visit(node: sympy.Basic) -> Formula:
        match node:
            case sympy.Symbol():
                return ("coordinate", coordinates.index(node)) if node in coordinates else ("parameter", node.name)
            case sympy.Number() | sympy.NumberSymbol():
                return float(node)
            case BooleanAtom():
                return ("less", 0.0, float(bool(node)))
            case ImaginaryUnit():
                return ("complex", 0.0, 1.0)
            case sympy.Lt() | sympy.Gt():
                return ("less", visit(node.lts), visit(node.gts))
            case sympy.Le() | sympy.Ge():
                return ("less_equal", visit(node.lts), visit(node.gts))
            case sympy.Piecewise():
                *cases, (otherwise, _) = node.args
                formula = visit(otherwise)
                for value, condition in reversed(cases):
                    formula = ("if", visit(condition), visit(value), formula)
                return formula
            case sympy.ITE():
                return ("if", *map(visit, node.args))
            case Inside():
                return ("inside", node.shape, *map(visit, node.place))
            case Clip():
                return ("min", ("max", *map(visit, node.args[:2])), visit(node.args[2]))
        operands = node.args
        if name := name_of(node):
            parts = tuple(map(visit, operands))
            return _filled(FUNCTIONS[name].defined, parts) if FUNCTIONS[name].defined else (name, *parts)
        if node.func in RECIPROCALS:
            return ("pow", (RECIPROCALS[node.func], visit(operands[0])), -1.0)
        for name, kind in _NODES.items():
            if isinstance(node, kind):
                return (name, *map(visit, operands))
        raise ValueError(f"{type(node).__name__} has no closed form")

    return visit(expression)


def _filled(definition: Formula, arguments: Sequence[Formula]) -> Formula:
    if not isinstance(definition, tuple):
        return definition
    operation, *operands = definition
    if operation == "coordinate":
        return arguments[operands[0]]
    return (operation, *(_filled(operand, arguments) for operand in operands))


def from_formula(formula: Formula, coordinates: Sequence[sympy.Symbol]) -> sympy.Basic:
    """A formula in SymPy. Each number becomes the rational that its shortest decimal spells."""
    if not isinstance(formula, tuple):
        number = sympy.Float(formula)
        return sympy.Rational(repr(float(formula))) if number.is_finite else number
    operation, *operands = formula
    if operation == "coordinate":
        return coordinates[operands[0]]
    if operation == "parameter":
        return sympy.Symbol(operands[0], real=True)
    if operation == "inside":
        return Inside(operands[0], *(from_formula(operand, coordinates) for operand in operands[1:]))
    return _BUILDERS[operation](*(from_formula(operand, coordinates) for operand in operands))
