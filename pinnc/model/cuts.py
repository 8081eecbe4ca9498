"""Lowers `(SHAPE where CONDITION)`, whose coordinates may be those that the domain is still declaring."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from sympy import Symbol
from sympy.core.function import AppliedUndef

from pinnc.diagnostics import error
from pinnc.formula import Formula
from pinnc.geometry import Shape
from pinnc.geometry.cuts import cut
from pinnc.geometry.faults import cut_fault
from pinnc.geometry.shapes import hull
from pinnc.geometry.transforms import within
from pinnc.model.formulas import from_formula, to_formula
from pinnc.model.operands import Operands
from pinnc.model.scope import Binding, Scope
from pinnc.model.sized import varies
from pinnc.model.stairs import Stairs
from pinnc.model.tensors import component_names, tensor
from pinnc.syntax import tree


def _extents(scope: Scope) -> list[tree.Extent]:
    nodes = (scope.names.declared[name].node for name in scope.names.of_kind("coordinate"))
    return list({id(node): node for node in nodes if isinstance(node, tree.Extent)}.values())


def _coordinate(name: str, size: int = 1) -> Binding:
    shape = (size,) if size > 1 else ()
    return Binding(tensor([Symbol(part, real=True) for part in component_names(name, shape)]).reshape(shape))


def declare_early(scope: Scope, program: tree.Program) -> None:
    """Gives the scalar coordinates their meaning before the domain has one, if a shape's condition may need it."""
    definitions = (s for s in program.statements if isinstance(s, tree.Domain | tree.Shape))
    if any(isinstance(node, tree.Restricted) for statement in definitions for node in tree.walk(statement)):
        for extent in _extents(scope):
            if extent.names[1:] or isinstance(extent.shape, tree.Interval | tree.Vector):
                scope.meanings |= {name.text: _coordinate(name.text) for name in extent.names}


def _named(lowering: Operands, size: int) -> list[dict[str, Binding]]:
    """The coordinates of each part of the domain. A vector that is still being declared has this size."""
    known = lowering.scope.meanings
    return [
        {name.text: lowering.meaning(name) if name.text in known else _coordinate(name.text, size) for name in part}
        for part in (extent.names for extent in _extents(lowering.scope))
    ]


def coordinates_of(lowering: Operands, size: int, first: bool = False) -> list[Symbol]:
    """Those of a shape of this dimension: the `first`, unless the domain names so many with one shape."""
    groups = [[x for one in part.values() for x in one.value.flat] for part in _named(lowering, size)]
    every = [x for group in groups for x in group]
    return next((group for group in groups if len(group) == size and not first), every[:size])


def names_a_plane(lowering: Operands) -> bool:
    """Whether the domain names two of its coordinates with one shape."""
    return any(sum(one.value.size for one in part.values()) == 2 for part in _named(lowering, 2))


def lower_condition(
    lowering: Operands, node: tree.Expression, space: Sequence[Symbol], shape: Callable[[tree.Expression], Shape]
) -> Formula:
    """A condition on these coordinates. `shape` lowers the argument of an `inside`."""
    scope = lowering.scope
    match node:
        case tree.And(operands) | tree.Or(operands):
            parts = (lower_condition(lowering, operand, space, shape) for operand in operands)
            return ("and" if isinstance(node, tree.And) else "or", *parts)
        case tree.Not(operand):
            return ("not", lower_condition(lowering, operand, space, shape))
        case tree.Call() if scope.names.built_in(node) == "inside":
            return within(shape(*lowering.arguments(node, 1, usage="inside(SHAPE)")))
    vectors = {k: one for part in _named(lowering, len(space)) for k, one in part.items() if k not in scope.meanings}
    condition = scope.closed_form(replace(lowering, local={**vectors, **lowering.local}).condition(node))
    hint = f"use only {', '.join(f'`{x}`' for x in space)}, numbers and `param`s"
    if others := sorted(x.name for x in condition.free_symbols - set(space)):
        functions = sorted(one.name for one in condition.atoms(AppliedUndef))
        raise error(f"the condition of a shape cannot depend on `{(functions or others)[0]}`", node.span, hint)
    try:
        return to_formula(condition, space)
    except ValueError:
        raise error("the condition of a shape must be a formula in its coordinates", node.span, hint) from None


def _stepped(condition: Formula, shape: Shape) -> Formula:
    """With each `floor` as its steps within the shape, whose walls are then plain."""
    match condition:
        case ("and" | "or" | "not" as operation, *operands):
            return (operation, *(_stepped(operand, shape) for operand in operands))
        case ("less" | "less_equal", _, _) if "'floor'" in repr(condition):
            ranges = {Symbol(f"x{axis}", real=True): ends for axis, ends in enumerate(zip(*hull(shape), strict=True))}
            cases = Stairs(lambda form: form, closed=False).cases(from_formula(condition, list(ranges)), ranges)
            return to_formula(cases, list(ranges))
    return condition


def cut_shape(shape: Shape, condition: Formula, node: tree.Expression) -> Shape:
    if varies(shape):
        hint = "cut a shape of fixed size and then scale it, as in `scale((SHAPE where CONDITION), L)`"
        raise error("a shape whose size varies cannot be cut by a condition", node.span, hint)
    if (found := cut(shape, _stepped(condition, shape))) is None:
        raise error("the shape is empty: this condition never holds", node.span, "check the values in it")
    if fault := cut_fault(found, shape):
        raise error(fault[0], node.span, fault[1])
    return found
