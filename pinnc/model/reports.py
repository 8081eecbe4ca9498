"""A report that depends on ranged parameters is a function of them, which the other functions define."""

from dataclasses import replace

import sympy

from pinnc.components import stem
from pinnc.model.nodes import unfold_fluxes
from pinnc.model.problem import Function, ScalarProblem


def with_ranged_reports(problem: ScalarProblem) -> ScalarProblem:
    """As an eliminated function, such a report is judged, drawn and exported like any other."""
    ranged = problem.coordinates[problem.domain.axes - len(problem.domain.ranges) :]
    groups = {stem(name) for name, report in problem.reports.items() if report.expression.free_symbols & set(ranged)}
    numbers, functions = dict(problem.reports), []
    for name in (name for name in problem.reports if stem(name) in groups):
        report = numbers.pop(name)
        function = Function(name, stem(name), sympy.Function(name, real=True)(*ranged), "report", report.span)
        functions.append((function, unfold_fluxes(report.expression)))
    return replace(problem, reports=numbers, eliminated=(*problem.eliminated, *functions))
