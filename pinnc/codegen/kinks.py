"""Where an integrand over one variable has kinks or jumps. Gauss's rule keeps its order only between them."""

from collections.abc import Iterator

import sympy

from pinnc.model.nodes import Along, At, Clip, Maximum, Minimum, Over, Table, at, differentiate, walk
from pinnc.model.problem import Problem


def kinks(integral: Along, problem: Problem) -> list[sympy.Expr]:
    """The values of the variable at which a switch that is linear in it, and free of unknown functions, turns."""
    variable, found = integral.variable, []
    for node in walk(problem.written_out(integral.integrand), closed=(Along, At, Over)):
        for switch in _switches(node):
            slope = differentiate(switch, variable)
            if slope != 0 and not slope.free_symbols - set(problem.parameters) and not problem.reads(switch):
                found.append(-at(switch, {variable: 0}) / slope)
    return [kink for kink in dict.fromkeys(found) if kink not in (integral.lower, integral.upper)]


def _switches(node: sympy.Basic) -> Iterator[sympy.Expr]:
    match node:
        case sympy.Rel() | Minimum() | Maximum() | Clip():
            yield from (node.args[0] - other for other in node.args[1:])
        case sympy.Abs() | sympy.sign():
            yield node.args[0]
        case Table():
            for argument, knots in zip(node.arguments, node.grid.knots, strict=True):
                yield from (argument - sympy.Rational(knot) for knot in knots[1:-1].tolist())
