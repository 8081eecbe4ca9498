"""Solutions that are put together by hand, so that their values are known and nothing is trained."""

from pathlib import Path

import numpy as np

import pinnc
from pinnc.derive.printing import spell
from pinnc.model.formulas import to_formula
from pinnc.networks.approximation import Approximation, Fitted, Tangent
from pinnc.networks.architectures import initial_weights
from pinnc.results.definitions import Definitions
from pinnc.spec import Network, Plan, Progress, Stage, Verdict

HEAT = """
domain x in [0, 2]
time t in [0, 1]
param k = 1
let energy = u^2/2
field u
u_t = k*u_xx
u = 0 on boundary
u = sin(pi*x) at t = 0
"""
HISTORY = (Progress(0, 0.1, "start", {"interior": 1.0}), Progress(5, 0.5, "end", {"interior": 0.5}, 0.25, {"u": 0.3}))


def made(text: str, forms: dict[str, str], folder: Path = Path(), **overrides: float) -> pinnc.Solution:
    """Each function is its closed form in `forms`; any other is a random network with a tangent correction."""
    problem = pinnc.parse(text, set=overrides, folder=folder)
    system, rng = problem.derive().system, np.random.default_rng(0)

    def fitted(function) -> Fitted:
        features = tuple(to_formula(coordinate, system.coordinates) for coordinate in function.applied.args)
        form = problem.statement.expression(system, forms.get(function.name, "0")).item()
        network = Network(features, (1.0,) * len(features), (to_formula(form, system.coordinates),), width=4, depth=2)
        weights = initial_weights(network, rng)
        if function.name in forms:
            weights[-2 - network.width] = 1.0  # the coefficient of the one piece
            return Fitted(network, weights)
        weights, anchor, direction = rng.normal(size=(3, len(weights)))
        return Fitted(network, weights, 0.5, 2.0, (Tangent(anchor, direction),))

    functions = {function.name: fitted(function) for function in system.functions}
    numbers = {symbol.name: float(value) for symbol, value in system.parameters.items()}
    numbers |= {unknown.symbol.name: unknown.guess for unknown in system.unknowns}
    plan = Plan({name: one.network for name, one in functions.items()}, (Stage({}, ()),), problem.settings())
    collocation = rng.random((5, len(system.coordinates))), rng.random(5)
    verdict = Verdict(False, np.inf, {"u": np.nan}, "made by hand", "train it", 5, 0.5, collocation=collocation)
    approximation = Approximation(functions, numbers)
    return pinnc.Solution(
        problem.statement, Definitions.of(system, spell), system, plan, approximation, verdict, HISTORY
    )
