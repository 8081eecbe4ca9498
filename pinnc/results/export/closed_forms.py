"""A network's features and closed-form pieces, as a NumPy function of the point."""

import functools
from collections.abc import Mapping

from pinnc.codegen.graph import Code, Precedence, call, code, infix, statements
from pinnc.codegen.names import Namespace
from pinnc.codegen.printer import literal
from pinnc.formula import NUMPY, Formula, Operations, evaluate, folded
from pinnc.functions import FUNCTIONS, python
from pinnc.spec import Network


def in_numpy(name: str) -> str:
    """What an exported module calls for a function of the table. It has its own where only JAX has one."""
    entry = FUNCTIONS[name]
    return f"scipy.special.{entry.scipy}" if entry.is_hosted else f"_{name}" if entry.scipy else f"np.{name}"


def slopes(with_scipy: bool) -> str:
    """The rules by which the module's duals pass through the functions of the table."""
    lines = ["SLOPES |= {"]
    for name, entry in FUNCTIONS.items():
        if any(entry.slopes) and not entry.defined and (not entry.scipy or (entry.is_hosted and with_scipy)):
            arguments = "ab"[: len(entry.slopes)]
            texts = (python(("mul", ("parameter", "d"), slope), arguments, in_numpy) for slope in entry.slopes)
            rules = (
                f"lambda d, f, {', '.join(arguments)}: {text}" if slope else "None"
                for slope, text in zip(entry.slopes, texts, strict=True)
            )
            lines.append(f"    {in_numpy(name)}: [{', '.join(rules)}],")
    return "\n".join([*lines, "}"])


def _code(operand: Code | float) -> Code:
    return operand if isinstance(operand, Code) else code(literal(operand), binding=Precedence.UNARY)


# Every operation is looked up here, so no text from a run folder becomes code.
_OPERATIONS: Operations = {
    **{name: functools.partial(call, f"np.{name}") for name in NUMPY},
    **{name: functools.partial(call, in_numpy(name)) for name in FUNCTIONS if name in NUMPY},
    **{name: functools.partial(call, "linear", code(f"np.{name}")) for name in ("real", "imag")},
    **{name: folded(functools.partial(call, f"np.logical_{name}")) for name in ("and", "or")},
    "not": functools.partial(call, "np.logical_not"),
    "pow": functools.partial(call, "np.power"),
    "if": functools.partial(call, "where"),
    "add": folded(lambda a, b: infix(a, "+", b, Precedence.SUM)),
    "mul": folded(lambda a, b: infix(a, "*", b, Precedence.PRODUCT)),
    "min": folded(lambda a, b: call("where", call("np.less", a, b), a, b)),
    "max": folded(lambda a, b: call("where", call("np.less", a, b), b, a)),
    "complex": lambda a, b: infix(a, "+", infix(code("1j"), "*", b, Precedence.PRODUCT), Precedence.SUM),
    "all": lambda *parts: code(f"[{', '.join(['{}'] * len(parts))}]", *parts),
}
_ON_NUMBERS: Operations = {
    name: lambda *operands, write=write: write(*map(_code, operands)) for name, write in _OPERATIONS.items()
}


def inputs_function(name: str, network: Network, axes: int, numbers: Mapping[str, float]) -> str:
    formula: Formula = ("all", *network.inputs)
    body = evaluate(formula, [code(f"point[{axis}]") for axis in range(axes)], numbers, _ON_NUMBERS)
    return "\n    ".join([f"def {name}(point):", *statements(body, Namespace([]))])
