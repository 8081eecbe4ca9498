"""Penalties whose weights are left to the trainer.

Weights that vary from place to place lead to the same optimum as they grow. So an equation is scaled and refined like
any residual, which keeps a thin layer from swamping the cost, and the cost is made ever lighter beside it. A bound
stays in the cost, with the weight `Task.penalty`. That starts light, so that the excess shows plainly where it is met.
"""

from dataclasses import replace

from pinnc import policy
from pinnc.collocation.task import Task
from pinnc.spec import Choice, System


def is_minimized(system: System) -> bool:
    """Whether a cost is minimized directly, and with no data beside it."""
    return bool(system.objectives) and not system.observations


def has_stated_weights(task: Task) -> bool:
    return bool(task.settings.formulation.arguments)


def with_own_weights(task: Task) -> Task:
    """The task without the weights that its penalties came with."""
    system, settings = (
        _constrained(task.system, task.stage.bounds),
        replace(task.settings, formulation=Choice("penalty")),
    )
    return replace(task, system=system, settings=settings, objective_weight=policy.FIRST_COST_WEIGHT)


def _constrained(system: System, bounds: tuple[str, ...]) -> System:
    """The system with each penalty that stands for an equation as its residual."""
    equations, finer = [one for one in system.objectives if one.penalty and one.term.label not in bounds], system.finer
    return replace(
        system,
        residuals=tuple(replace(one.term, constrains=True) for one in equations),
        objectives=tuple(one for one in system.objectives if one not in equations),
        finer=finer and (lambda: _constrained(finer(), bounds)),
    )
