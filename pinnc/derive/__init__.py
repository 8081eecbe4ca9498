"""From a `ScalarProblem` with a cost, point loads or jumping coefficients to a `ScalarProblem` with equations only."""

from pinnc.derive.interfaces import exposed, with_interfaces
from pinnc.derive.objectives import fitted, penalized
from pinnc.derive.onset import with_onset
from pinnc.derive.optimality import optimality
from pinnc.derive.verification import Verification, verify
from pinnc.model.problem import ScalarProblem
from pinnc.spec import Choice

__all__ = ["Verification", "derive", "verify"]


def derive(stated: ScalarProblem, formulation: Choice) -> ScalarProblem:
    problem = with_onset(stated)
    if formulation.name == "penalty":
        return penalized(problem, **formulation.arguments)
    if problem.minimize is None:
        return with_interfaces(problem)
    return fitted(problem) if problem.observations else with_interfaces(optimality(exposed(problem)).system)
