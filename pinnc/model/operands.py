"""Lowers a node to what its place needs: a tensor, a scalar, a condition, a constant or a coordinate."""

import abc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import sympy
from sympy.logic.boolalg import BooleanAtom, BooleanFunction

from pinnc.diagnostics import PinncError, error
from pinnc.model import calculus, misreadings, pairs
from pinnc.model.faults import Fault, quoted
from pinnc.model.limits import MAX_NODES, too_large
from pinnc.model.lines import End
from pinnc.model.nodes import Inside, Pair
from pinnc.model.scope import SIZES, Binding, Scope
from pinnc.model.tensors import Tensor, common_shape, described, each, tensor
from pinnc.syntax import tree

MAX_VISITS = 3 * MAX_NODES  # stops what `Sizes` cannot foresee, such as a sum whose limit is an argument
_COMPONENT = "take a component such as `v[1]`, or `norm(v)`"


def is_condition(entry: sympy.Basic) -> bool:
    return isinstance(entry, sympy.Rel | BooleanFunction | BooleanAtom | Inside)


def as_value(binding: Binding, node: tree.Expression) -> Tensor:
    if is_condition(binding.value.flat[0]):
        raise error("this is a condition, where a value is needed", node.span, "write `if(CONDITION, 1, 0)`")
    return binding.value


@dataclass(frozen=True)
class Operands(abc.ABC):
    """`local` has the arguments of a `let`, and the variables of sums and integrals."""

    scope: Scope
    local: Mapping[str, Binding] = field(default_factory=dict)
    repeats: int = 1  # the terms of the sums around this expression

    def binding(self, node: tree.Expression) -> Binding:
        """A tensor or a condition, with every constant in it checked."""
        scope = self.scope
        outer, scope.order = scope.order, 0
        around, scope.marks = scope.marks, frozenset()
        scope.visits += 1
        try:
            if scope.visits > MAX_VISITS:
                raise too_large() if scope.visits == MAX_VISITS + 1 else PinncError()
            value = self._lowered(node)
            if 1 in value.shape and len(scope.frame.space) == 1 and not scope.frame.basis:
                value = value.squeeze()
            # A named vector was checked where it was defined, and may be named once for each of its components.
            named = value.ndim and isinstance(node, tree.Name) and node.text in scope.names.declared
            value = value if named or not scope.has_pairs else each(pairs.paired, value)
            for entry in () if named else value.flat:
                scope.constants.facts(entry)
        except Fault as fault:
            raise error(fault.message, node.span, fault.hint) from None
        order, scope.order = scope.order, max(outer, scope.order)
        marks = scope.marks if value.ndim > 1 else scope.marks - {misreadings.GRADIENT}
        scope.marks = around | marks
        return Binding(value, order, marks)

    def value(self, node: tree.Expression) -> Tensor:
        return as_value(self.binding(node), node)

    def fitted(self, nodes: Sequence[tree.Expression], what: str) -> list[Tensor]:
        """Values of one shape, which a literal 0 takes from the others."""
        values = [self.value(node) for node in nodes]
        zero = [isinstance(node, tree.Number) and value.item() == 0 for node, value in zip(nodes, values, strict=True)]
        if any(value.shape == (1,) for value in values) and (basis := self.scope.frame.basis):
            values = [calculus.as_vector(self.scope, value) for value in values]
            if len(basis.space) == 1 and not all(value.ndim for value in values):
                raise Fault(f"{what} differ in shape: a vector of 1 and a scalar", basis.vector_hint)
        shape = common_shape(what, [value for value, fits in zip(values, zero, strict=True) if not fits] or values)
        return [np.broadcast_to(value, shape) for value in values]

    def real(self, node: tree.Expression, value: Tensor | None = None, why: str = "a real value is needed") -> Tensor:
        """The value of a node. A complex one will do if its imaginary part cancels, as in `u*conj(u)`."""

        def real_part(entry: sympy.Expr) -> sympy.Expr:
            if isinstance(entry, Pair) and not pairs.cancels(entry.imaginary):
                raise error(f"{quoted(node)} is complex, and {why}", node.span, pairs.REAL_PARTS)
            return pairs.as_pair(entry).real

        value = self.value(node) if value is None else value
        return each(real_part, value) if self.scope.has_pairs else value

    def scalar(self, node: tree.Expression, hint: str = _COMPONENT, why: str = "a real value is needed") -> sympy.Expr:
        return self.real(node, tensor(self._single(node, self.value(node), hint)), why).item()

    def entry(self, node: tree.Expression, hint: str = _COMPONENT) -> sympy.Expr:
        """A scalar that may be complex."""
        return self._single(node, self.value(node), hint)

    def _single(self, node: tree.Expression, value: Tensor, hint: str) -> sympy.Expr:
        if value.ndim and not (value.shape == (1,) and len(self.scope.frame.space) == 1):
            raise error(f"{quoted(node)} is {described(value.shape)}, where a scalar is needed", node.span, hint)
        return value.item()

    def condition(self, node: tree.Expression) -> sympy.Basic:
        entry = self.binding(node).value.flat[0]
        if not is_condition(entry):
            raise error(f"{quoted(node)} is not a condition", node.span, "compare it, as in `x > 0`")
        return entry

    def bound(self, node: tree.Expression) -> sympy.Expr:
        """A scalar, `inf` or `-inf`."""
        return way * sympy.oo if (way := self.infinite(node)) else self.scalar(node)

    def infinite(self, node: tree.Node) -> int:
        """1 for `inf` and -1 for `-inf`, unless the file gives that name a meaning; else 0."""
        name = node.operand if isinstance(node, tree.Negate) else node
        if name == tree.Name("inf") and "inf" not in self.scope.names.declared and "inf" not in self.local:
            return 1 if name is node else -1
        return 0

    def numbers(self, node: tree.Expression, value: Tensor | None = None) -> list[float]:
        """The components of a constant."""
        numbers = [self.scope.constants.number(entry) for entry in self.real(node, value).flat]
        if None in numbers:
            raise error(f"{quoted(node)} is not a constant", node.span, "use only numbers and `param`s here")
        return [number for number in numbers if number is not None]

    def number(self, node: tree.Expression) -> float:
        return self.numbers(node, tensor(self.scalar(node)))[0]

    def integer(self, node: tree.Expression) -> int:
        exact = self.scope.constants.exact(self.scalar(node))
        if exact is None or not exact.is_Integer:
            raise error(f"{quoted(node)} is not a constant whole number", node.span, "write one such as `2`")
        return int(exact)

    def coordinates(self, node: tree.Expression, hint: str) -> Tensor:
        """The coordinate or coordinates that a node names, whatever the local names are."""
        local = {name: one for name, one in self.local.items() if name not in self.scope.meanings}
        value = replace(self, local=local, repeats=1).value(node)
        if not all(entry in self.scope.frame.coordinates for entry in value.flat):
            raise error(f"{quoted(node)} is not a coordinate", node.span, hint)
        return value

    def place(self, left: tree.Expression, right: tree.Expression, hint: str) -> dict[sympy.Symbol, sympy.Expr]:
        """`x = 0`, `x[2] = 1` or `(x, y) = (0, 1)`, by coordinate."""
        items = right.items if isinstance(right, tree.Vector) else (right,)
        if any(map(self.infinite, items)):
            return self._far_place(self.coordinates(left, hint), items)
        names, values = self.coordinates(left, hint), self.real(right)
        if not isinstance(right, tree.Number) or values.item() != 0:
            common_shape("the coordinate and its value", [names, values])
        return dict(zip(names.flat, np.broadcast_to(values, names.shape).flat, strict=True))

    def _far_place(self, names: Tensor, items: Sequence[tree.Expression]) -> dict[sympy.Symbol, sympy.Expr]:
        common_shape("the coordinate and its value", [names.ravel(), np.zeros(len(items))])
        chart = self.scope.frame.chart
        for x, item in zip(names.flat, items, strict=True):
            if (way := self.infinite(item)) and End(x, way) not in (chart.ends if chart else ()):
                hint = "only a coordinate of space may run to `inf`, as in `domain x in [0, inf]`"
                raise error(f"the domain does not reach {End(x, way)}", item.span, hint)
        return dict(zip(names.flat, map(self.bound, items), strict=True))

    def meaning(self, name: tree.Name) -> Any:
        """What a declared name stands for."""
        scope, declaration = self.scope, self.scope.names.declared[name.text]
        if name.text in scope.meanings:
            return scope.meanings[name.text]
        if isinstance(declaration.node, tree.Experiment):
            hint = "give each experiment a number in another column, and read that with `param NAME from ...`"
            raise error(f"`{name.text}` is text in this experiment, and has no value", name.span, hint)
        if name.text in scope.lowered:
            raise PinncError()
        if declaration.kind == "adjoint":
            hint = "an adjoint can be used in `report`, `exact` and `guess`, and needs an interior equation of its own"
            raise error(f"the adjoint `{name.text}` cannot be used here", name.span, hint)
        raise error(f"the domain cannot depend on `{name.text}`", name.span, SIZES)

    def space(self, user: str) -> tuple[sympy.Symbol, ...]:
        if not self.scope.frame.space:
            raise Fault(f"`{user}` needs a space coordinate", "declare a `domain`; a derivative in time is `u'`")
        return self.scope.frame.space

    def arguments(self, call: tree.Call, *counts: int, usage: str = "") -> tuple[tree.Expression, ...]:
        if len(call.arguments) not in counts:
            takes = f"{' or '.join(map(str, counts))} argument{'s' * (counts != (1,))}"
            hint = f"write `{usage}`" if usage else "check the commas and the brackets"
            raise error(f"{quoted(call.function)} takes {takes}, not {len(call.arguments)}", call.span, hint)
        return call.arguments

    @abc.abstractmethod
    def _lowered(self, node: tree.Expression) -> Tensor:
        """By the kind of node. Forms such as `sum` lower their own operands, so they can know only this class."""
