"""`max(EXPR)` and `min(EXPR)`: the extreme value over the domain or a region, which only a report may hold."""

from collections.abc import Iterator

import sympy

from pinnc.components import whole_name
from pinnc.diagnostics import SourceSpan, error
from pinnc.model import bodies, regions
from pinnc.model.faults import Faults
from pinnc.model.nodes import Largest
from pinnc.model.operands import Operands
from pinnc.model.pole import continued_to_pole
from pinnc.model.problem import ScalarProblem, Stated
from pinnc.model.scope import LAW_ARGUMENT
from pinnc.model.tensors import tensor
from pinnc.syntax import tree

NEAR_POLE = 1e-3  # of the radius. Any nearer, the search would find the error of `u` in `u/r`, without bound.


def extreme(lowering: Operands, node: tree.Expression, way: int) -> sympy.Expr:
    """The largest value if `way` is 1, and the smallest if it is -1."""
    scope, frame = lowering.scope, lowering.scope.frame
    whole = node if isinstance(node, tree.Restricted) else tree.Restricted(node, None, None)
    region, value = regions.placed(lowering, whole.region, whole.condition), lowering.scalar(whole.body)
    region = bodies.confined(scope, value, region)
    regions.check_normal(frame, tensor(value), region, node.span)
    found = Largest(way * continued_to_pole(scope, value, NEAR_POLE), region, frame.space_time)
    sought = scope.names.of_kind("unknown", "law")
    numbers = {*scope.constants.values, *(one for one in found.free_symbols if whole_name(one.name) in sought)}
    if any(symbol.name.startswith(LAW_ARGUMENT) for symbol in found.free_symbols):
        hint = "read the law at a field, as in `max(k(T))`"
        raise error("an extreme value is over space and time, and not over a law's argument", node.span, hint)
    if free := sorted(symbol.name for symbol in found.free_symbols - numbers):
        hint = f"give it a value, as in `u({free[0]} = 1)`" if free[0] in map(str, frame.ranged) else "write it out"
        raise error(f"an extreme value cannot depend on `{free[0]}`", node.span, hint)
    return way * found


def check_extremes(problem: ScalarProblem, faults: Faults) -> None:
    for span in dict.fromkeys(span for expression, span in _beside_reports(problem) if expression.has(Largest)):
        hint = "to compare values at one point, give two, as in `max(u, 0)`; to keep under a value, write `u <= 1`"
        faults.add("only a `report` can hold the extreme value over a region", span, hint)


def _beside_reports(problem: ScalarProblem) -> Iterator[tuple[sympy.Basic, SourceSpan]]:
    yield from ((one.residual, one.span) for one in problem.equations)
    yield from ((sympy.Tuple(one.lower, one.upper), one.span) for one in problem.functions)
    stated: list[Stated | None] = [problem.minimize, *problem.bounds, *problem.limits, *problem.guesses.values()]
    yield from ((one.expression, one.span) for one in (*stated, *problem.observations, *problem.exact.values()) if one)
