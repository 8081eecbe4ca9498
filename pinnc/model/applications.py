"""Lowers a call to a function of the table, and has the hints for functions that go by other names."""

import functools
from collections.abc import Callable, Mapping, Sequence

import sympy

from pinnc.diagnostics import error
from pinnc.functions import FUNCTIONS
from pinnc.model.constants import erfc, power
from pinnc.model.faults import quoted
from pinnc.model.functions import NODES, has_root
from pinnc.model.limits import MAX_BESSEL_ORDER
from pinnc.model.nodes import Abs, sign
from pinnc.model.operands import Operands
from pinnc.syntax import tree

BUILDERS: Mapping[str, Callable[..., sympy.Expr]] = {
    **NODES,
    **{"sqrt": sympy.sqrt, "exp": functools.partial(power, sympy.E), "abs": Abs, "sign": sign, "erfc": erfc},
}
_SPELLINGS = {
    **{
        other: f"{name}({other[-1] if other[-1].isdigit() else 'n'}, z)" if entry.has_order else name
        for name, entry in FUNCTIONS.items()
        for other in (name, *entry.spellings)
    },
    **{"ceil": "-floor(-z)", "ceiling": "-floor(-z)", "round": "floor(z + 1/2)", "frac": "mod(z, 1)"},
    **{"log2": "log(z)/log(2)", "bessel": "besselj(n, z)"},
}


def respelled(name: str) -> str | None:
    """What the language has for a function that is called by another name, such as `J0` or `BesselK`."""
    return _SPELLINGS.get(name.lower().replace("_", ""))


def arguments(lowering: Operands, name: str, call: tree.Call) -> tuple[tree.Expression, ...]:
    entry = FUNCTIONS[name]
    return lowering.arguments(call, len(entry.slopes), usage=f"{name}(n, z)" if entry.has_order else "")


def applied(
    lowering: Operands, name: str, nodes: Sequence[tree.Expression], values: Sequence[sympy.Expr]
) -> sympy.Expr:
    entry, scope = FUNCTIONS[name], lowering.scope
    if entry.has_order:
        written = scope.written_out(values[1])  # a root must show, for its slope to cancel
        values = _order(lowering, name, nodes[0], values[0]), written if has_root(written) else values[1]
    if name == "mod" and scope.constants.number(values[1]) == 0:
        raise error(f"division by zero: {quoted(nodes[1])} is 0", nodes[1].span, "check the values in it")
    if entry.steps and None not in (exact := tuple(map(scope.constants.exact, values))):
        values = exact  # rounding would put `floor(a/b)` one too low
    return BUILDERS[name](*values)


def _order(lowering: Operands, name: str, node: tree.Expression, value: sympy.Expr) -> sympy.Expr:
    constants = lowering.scope.constants
    if (number := constants.number(value)) is None:
        hint = f"the order comes first, as in `{name}(1, x)`, and has only numbers and `param`s"
        raise error(f"the order {quoted(node)} is not a constant", node.span, hint)
    lowest = 0 if name == "hyp0f1" else -MAX_BESSEL_ORDER
    if not lowest < number < MAX_BESSEL_ORDER:
        hint = f"keep it between {lowest} and {MAX_BESSEL_ORDER}"
        raise error(f"the order {number:g} is out of range", node.span, hint)
    return constants.exact(value)
