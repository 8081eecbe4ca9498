"""From one pass: the smoothing under which the data are most likely, and the errors that only another law shows."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from pinnc import policy
from pinnc.collocation.task import Task
from pinnc.diagnose.outcome import Outcome
from pinnc.estimate.assessment import UNDETERMINED, FurtherError
from pinnc.estimate.findings import Finding
from pinnc.estimate.gaps import Gap
from pinnc.estimate.likelihood import Smoothed
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import evaluate, unweighted
from pinnc.spec import System
from pinnc.train.laws.basis import BENDING
from pinnc.train.laws.reduced import Reduced

UNRESOLVED = Finding(
    "unresolved",
    "a law has finer detail than its cosines can follow",
    "read it at what spreads that detail out, such as a logarithm; or write the sharp part as a formula beside it",
)


@dataclass(frozen=True, eq=False)
class Choice:
    """The `smoothings` are for the next pass, and the `errors` are those of this one."""

    smoothings: np.ndarray
    settled: bool
    errors: tuple[FurtherError, ...] = ()
    blurred: bool = False  # whether the scatter that chose them may be the solution's own error


def spread(system: System) -> float:
    """The norm of the data about their means, in units of their noise."""
    return math.sqrt(sum(one.weights @ (one.values - one.values.mean()) ** 2 for one in system.observations)) or 1.0


def chosen(outcome: Outcome) -> Choice | None:
    """None unless the pass has found a fit that is the only one nearby."""
    task, assessment = outcome.task, outcome.assessment
    if not (assessment and assessment.factored and assessment.isolated and assessment.estimate < policy.ROUGH):
        return None
    fit = Reduced(task, task.settled(outcome.approximation), assessment.factored())
    return choice_for(fit, assessment.gaps, spread(task.system), lambda: _blur(task, fit.solution, assessment.compared))


def choice_for(fit: Reduced, gaps: Mapping[str, Gap], variation: float, blur: Callable[[], float]) -> Choice:
    """`variation` is the `spread` of the data, and `blur` what the solution's own error may add to their misfits."""
    own, rival, now = fit.likeliest(), fit.likeliest(BENDING + 1), fit.smoothings
    scatter, blurred = min(own.noise, rival.noise) * math.sqrt(fit.count), False
    exact = not fit.has_stated_noise and (scatter < policy.NOISY * variation or own.degrees > fit.count - 1)
    weights = own.weights / (1.0 if exact else policy.UNDERSMOOTHED)
    unresolved = fit.best(weights, poorer=True) - fit.best(weights)
    errors = [FurtherError(UNRESOLVED, lambda: fit.errors([unresolved]))]
    settled = bool(np.abs(np.log(weights / now)).max() < math.log(policy.SETTLED_LAW))
    if exact:
        # All that smoothing decides of exact data is an error, and no standard error holds it.
        undetermined = own.change, policy.RIVAL_MARGIN * (rival.change - own.change)
        errors.append(FurtherError(UNDETERMINED, lambda: fit.errors(undetermined)))
        settled, weights = settled or _is_harmless(fit, gaps, own), _light_enough(fit, own)
    elif not fit.has_stated_noise:
        blurred = blur() > scatter / policy.RESOLVED
    return Choice(now if settled else np.maximum(weights, now / policy.LAW_FALL), settled, tuple(errors), blurred)


def _is_harmless(fit: Reduced, gaps: Mapping[str, Gap], likeliest: Smoothed) -> bool:
    """Whether the fit is well within the tolerance of the one that is smoothed as little as its data ask."""
    bias, allowed = fit.errors([likeliest.change]), fit.task.settings.tol / policy.RESOLVED
    return all(bias.get(name, 0.0) < allowed * gap.size for name, gap in gaps.items() if gap.is_resolved)


def _light_enough(fit: Reduced, likeliest: Smoothed) -> np.ndarray:
    """For exact data. A lighter smoothing than the tolerance needs would only amplify the error of the networks."""
    allowed, lighter = fit.task.settings.tol / policy.LAW_BIAS, fit.smoothings / policy.CLEARER
    trials = (np.maximum(lighter * factor, likeliest.weights) for factor in np.logspace(0, -3, 7))
    return next((one for one in trials if fit.in_laws(fit.best(one) - likeliest.change) < allowed), likeliest.weights)


def _blur(task: Task, solution: Approximation, compared: Approximation | None) -> float:
    """What the solution's own error may add to the norm of the misfits."""
    both, squares = (solution, task.settled((compared or solution).ordered(task.system.numbers))), 0.0
    for data in task.system.observations:
        own, other = (evaluate(data.term, unweighted(task.domain, data.points), one, task.bases) for one in both)
        squares += data.weights @ (own - other) ** 2
    return math.sqrt(squares)
