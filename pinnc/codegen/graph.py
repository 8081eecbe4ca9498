"""Python expressions as a graph in which equal parts are one node, and the lines of code that compute one."""

import itertools
import weakref
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

from pinnc.codegen.names import Namespace

LONG_OPERAND = 72  # characters; a longer operand gets a line of its own, which also keeps Python's parser shallow


class Precedence(IntEnum):
    """How tightly an expression holds together, in Python's order."""

    COMPARISON = 0
    LOGIC = 1
    SUM = 2
    PRODUCT = 3
    UNARY = 4
    POWER = 5
    ATOM = 6


class Input(NamedTuple):
    """Where a variable comes from: an argument of the generated function, and the place in it."""

    argument: Literal["point", "normal", "numbers", "reads"]
    place: int


@dataclass(frozen=True, eq=False)
class Code:
    """`template` with one `{}` for each operand. Build it with `code`, so that equal nodes are identical."""

    template: str
    operands: tuple["Code", ...]
    needs: tuple[Precedence, ...]  # an operand that binds more loosely is bracketed
    binding: Precedence
    shape: tuple[int, ...]  # of the inner quadrature that it varies over
    name: str  # if it is always to be assigned to a variable
    input: Input | None


_NODES: "weakref.WeakValueDictionary[tuple, Code]" = weakref.WeakValueDictionary()


def code(
    template: str,
    *operands: Code,
    needs: tuple[Precedence, ...] | None = None,
    binding: Precedence = Precedence.ATOM,
    shape: tuple[int, ...] | None = None,
    name: str = "",
    input: Input | None = None,
) -> Code:
    needs = needs or (Precedence.COMPARISON,) * len(operands)
    if shape is None:
        shape = max((operand.shape for operand in operands), key=len, default=())
    fields = (template, operands, needs, binding, shape, name, input)
    return _NODES.setdefault(fields, Code(*fields))


def call(function: str, *operands: Code, shape: tuple[int, ...] | None = None, name: str = "") -> Code:
    return code(f"{function}({', '.join(['{}'] * len(operands))})", *operands, shape=shape, name=name)


def infix(left: Code, operator: str, right: Code, binding: Precedence) -> Code:
    """An operator that groups to the left."""
    return code(f"{{}} {operator} {{}}", left, right, needs=(binding, Precedence(binding + 1)), binding=binding)


def ordered(root: Code) -> Iterator[Code]:
    """Every node once, after its operands."""
    seen, pending = {root}, [(root, iter(root.operands))]
    while pending:
        node, operands = pending[-1]
        fresh = next((operand for operand in operands if operand not in seen), None)
        if fresh is None:
            pending.pop()
            yield node
        else:
            seen.add(fresh)
            pending.append((fresh, iter(fresh.operands)))


def inputs(root: Code) -> dict[Input, Code]:
    """The variables that a node depends on: coordinates, then normals, numbers and reads."""
    found = {node.input: node for node in ordered(root) if node.input}
    return {place: found[place] for place in sorted(found, key=lambda place: (place.argument != "point", place))}


def statements(root: Code, names: Namespace) -> list[str]:
    """Assignments for the parts that are named, shared or long, and then the `return`."""
    nodes = list(ordered(root))
    uses = Counter(operand for node in nodes for operand in node.operands)
    spare = (name for count in itertools.count(1) if names.is_free(name := f"part_{count}"))
    texts: dict[Code, tuple[str, Precedence]] = {}
    lines, assigned = [], set()
    for node in nodes:
        operands = zip((texts[operand] for operand in node.operands), node.needs, strict=True)
        text = node.template.format(*(part if binding >= need else f"({part})" for (part, binding), need in operands))
        texts[node] = (text, node.binding)
        if node is not root and (node.name or (node.operands and (uses[node] > 1 or len(text) > LONG_OPERAND))):
            variable = node.name if node.name and node.name not in assigned else next(spare)
            assigned.add(variable)
            lines.append(f"{variable} = {text}")
            texts[node] = (variable, Precedence.ATOM)
    return [*lines, f"return {texts[root][0]}"]
