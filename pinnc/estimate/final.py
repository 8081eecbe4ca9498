"""The assessment that the ladder's best judgement comes to, with the errors that all its rungs share."""

import functools
from dataclasses import replace

from pinnc import policy
from pinnc.collocation.penalties import has_stated_weights
from pinnc.collocation.task import Task
from pinnc.estimate.assessment import QUADRATURE, UNDETERMINED, Assessment, FurtherError
from pinnc.estimate.correction import correct
from pinnc.estimate.fit_factors import DenseFit
from pinnc.estimate.ladder import Judgement
from pinnc.estimate.norms import Norms
from pinnc.estimate.smoothing import smoothing_errors
from pinnc.estimate.unfelt import in_factor, unfelt_steps
from pinnc.networks.approximation import Approximation


def assessed(judgement: Judgement) -> Assessment:
    judge, norms = judgement.judge, judgement.norms
    unfelt = functools.cache(lambda: unfelt_steps(judge, norms))
    return Assessment(
        judgement.gaps,
        judgement.confirmed,
        judgement.isolated,
        judgement.mode.amplification,
        at_rounding=judgement.change < policy.ERROR_AT_ROUNDING,
        penalty_bias=has_stated_weights(judgement.norms.task) and judgement.reliable,
        further_errors=(
            FurtherError(QUADRATURE, lambda: _quadrature_errors(judgement)),
            FurtherError(UNDETERMINED, lambda: smoothing_errors(judge, norms, unfelt)),
        ),
        factored=lambda: DenseFit(judge, norms),
        compared=judge.after.approximation,
        unfelt=lambda: in_factor(unfelt(), judge),
    )


def _quadrature_errors(judgement: Judgement) -> dict[str, float]:
    """What the fixed rules of inner integrals cause, from a correction under rules with twice the nodes."""
    judge, solution = judgement.judge, judgement.judge.after.approximation
    if (finer := judge.check.task.system.finer) is None:
        return {}
    task = replace(judge.check.task, system=finer()).sized_for(solution)
    space = replace(judge.space, spans=judge.space.spans[-len(solution.functions) :])
    return _doubled(judgement.norms, solution, correct(task, solution, space, lambda work: True).undamped, task)


def report_quadrature(task: Task, solution: Approximation) -> FurtherError:
    """The same, where only reports and outputs have inner integrals that the gaps do not show."""

    def measure() -> dict[str, float]:
        if task.system.finer is None:
            return {}
        return _doubled(Norms(task, solution), solution, solution, replace(task, system=task.system.finer()))

    return FurtherError(QUADRATURE, measure)


def _doubled(norms: Norms, solution: Approximation, better: Approximation, finer: Task) -> dict[str, float]:
    """At an end where the integrand is singular, twice the nodes may take off only half of the error."""
    return {name: 2 * gap.error for name, gap in norms.gaps(solution, better, Norms(finer, solution)).items()}
