"""From a `ScalarProblem` with a cost, point loads or jumping coefficients to a `ScalarProblem` with equations only."""

from dataclasses import replace

from pinnc.derive.interfaces import exposed, with_interfaces
from pinnc.derive.kirchhoff import with_potentials
from pinnc.derive.mixed import with_fluxes
from pinnc.derive.objectives import fitted, penalized
from pinnc.derive.onset import with_onset
from pinnc.derive.optimality import optimality
from pinnc.derive.primal import primal
from pinnc.derive.smoothing import smoothed_complementarity, smoothed_optimality
from pinnc.derive.splitting import split
from pinnc.derive.verification import Verification, verify
from pinnc.model.problem import ScalarProblem
from pinnc.spec import Choice

__all__ = ["Verification", "derive", "verify"]


def derive(stated: ScalarProblem, formulation: Choice, pieces: bool = False) -> ScalarProblem:
    """With `pieces`, functions are split at every curved or slanted jump, and not only where they must be."""
    return with_fluxes(with_potentials(split(_system(with_onset(replace(stated, prefers_pieces=pieces)), formulation))))


def _system(problem: ScalarProblem, formulation: Choice) -> ScalarProblem:
    if formulation.name == "penalty":
        return penalized(problem, **formulation.arguments)
    if problem.minimize is None:
        return _beside(smoothed_complementarity(exposed(problem)), problem)
    if problem.observations:
        return fitted(problem)
    found = optimality(exposed(problem))
    system = _beside(smoothed_optimality(found), found.system)
    return replace(system, primal=primal(found, system)) if problem.domain.axes == 1 and problem.girth == 1 else system


def _beside(smoothed: ScalarProblem, sharp: ScalarProblem) -> ScalarProblem:
    return replace(
        with_interfaces(smoothed), sharp=with_interfaces(sharp) if smoothed.unknowns != sharp.unknowns else None
    )
