"""Refuses the forms that are read in one way on paper, and would be solved in another."""

import numpy as np

from pinnc.model.faults import Fault
from pinnc.model.names import Names
from pinnc.model.scope import Binding, Scope
from pinnc.model.tensors import Tensor, each
from pinnc.syntax import tree

RADIUS = "r"
RADIAL_OPERATORS = ("lap", "div")  # those that on paper have a term in 1/r
# The marks of a `Binding`, which pass from a value to those that are made from it.
GRADIENT = "gradient"  # the gradient of a vector, whose first index is not that of the derivative
AROUND = "around"  # a curl, which is a component around the axis of symmetry


def marks_of(scope: Scope, operator: str, operand: Tensor) -> frozenset[str]:
    if operator == "curl":
        return frozenset([AROUND] if operand.ndim and scope.frame.basis else [])
    return scope.marks | {GRADIENT} if operator in ("grad", "hess") and operand.ndim else scope.marks


def check_operator(scope: Scope, call: tree.Call, operator: str) -> None:
    """Call it once the operand is lowered."""
    if operator in ("lap", "hess") and AROUND in scope.marks:
        message = f"this `curl` points around the axis, and `{operator}` would take it for a scalar"
        raise Fault(message, "the Laplacian of such a component `w` is `-curl(curl(w))`")
    settled = scope.has_coordinates or call.span.source in scope.solved
    if operator in RADIAL_OPERATORS and RADIUS in map(str, scope.frame.space) and not settled:
        message = f"`{operator}` needs to know whether `{RADIUS}` is a radius"
        raise Fault(message, "add the line `coordinates cylindrical(r)`, `spherical(r)` or `cartesian`")


def applies_radial_operator(names: Names, program: tree.Program) -> bool:
    """If a program that was solved does so, its coordinates are settled: without a statement they were Cartesian."""
    return any(isinstance(node, tree.Call) and names.built_in(node) in RADIAL_OPERATORS for node in tree.walk(program))


def check_dot(scope: Scope, call: tree.Call, left: Tensor, right: Binding) -> None:
    """On paper a . grad w is (a . grad) w. For a symmetric matrix both readings agree."""
    if left.ndim != 1 or GRADIENT not in right.marks or call.span.source in scope.solved:
        return
    matrix = each(scope.written_out, right.value)
    if matrix.ndim > 2 or not np.array_equal(matrix, matrix.T):
        hint = "write `dot(grad(w), a)` for convection, or `dot(transpose(grad(w)), a)`"
        raise Fault("`dot(a, grad(w))` can be read in two ways when `w` is a vector", hint)
