"""From a `Problem` with a cost to a `Problem` with equations only."""

from pinnc.diagnostics import error
from pinnc.model.problem import Problem
from pinnc.spec import Choice


def derive(problem: Problem, formulation: Choice) -> Problem:
    if problem.minimize:
        raise error("`minimize` cannot be derived yet", problem.minimize.span)
    return problem
