"""The optimizer that a `solver` block names."""

from pinnc.spec import Choice, Settings
from pinnc.train.csa import rate_and_blend
from pinnc.train.optimizers import Optimizer
from pinnc.train.optimizers.adam import Adam
from pinnc.train.optimizers.gauss_newton import GaussNewton
from pinnc.train.optimizers.lbfgs import Lbfgs


def optimizer_for(choice: Choice, settings: Settings) -> Optimizer:
    if choice.name == "adam":
        csa = rate_and_blend(settings.weights, every_step=True)
        return Adam(choice.arguments["rate"], choice.arguments["steps"], csa)
    return Lbfgs() if choice.name == "lbfgs" else GaussNewton()
