"""The functions that the mixed form adds to a problem. Like pieces, they are trained and judged, but not shown."""

import sympy

from pinnc.diagnostics import SourceSpan
from pinnc.geometry import Whole
from pinnc.model.problem import Function, ScalarProblem

PREFIX = "flux "  # no user's name holds a space


def flux_function(problem: ScalarProblem, number: int, span: SourceSpan) -> Function:
    name = f"{PREFIX}{number}"
    group = next(one.group for one in problem.functions if one.region == Whole())  # so that it adds no name to show
    return Function(name, group, sympy.Function(name, real=True)(*problem.coordinates), "field", span, whole=name)


def fluxes_of(problem: ScalarProblem) -> tuple[int, ...]:
    return tuple(int(one.name.removeprefix(PREFIX)) for one in problem.functions if one.name.startswith(PREFIX))
