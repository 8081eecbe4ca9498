"""The optimizer that a `solver` block names."""

from pinnc.collocation.csa import rate_and_blend
from pinnc.spec import Choice, Settings
from pinnc.train.optimizers import Optimizer
from pinnc.train.optimizers.gauss_newton import GaussNewton


def optimizer_for(choice: Choice, settings: Settings) -> Optimizer:
    if choice.name not in ("adam", "lbfgs"):
        return GaussNewton()
    # Optax takes a moment to import, and the defaults never use it.
    from pinnc.train.optimizers.adam import Adam
    from pinnc.train.optimizers.lbfgs import Lbfgs

    if choice.name == "adam":
        csa = rate_and_blend(settings.weights, every_step=True)
        return Adam(choice.arguments["rate"], choice.arguments["steps"], csa, choice.arguments.get("batch"))
    return Lbfgs()
