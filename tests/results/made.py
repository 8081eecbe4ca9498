"""Solutions that are put together by hand, so that their values are known and nothing is trained."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import pinnc
from pinnc.derive.printing import spell
from pinnc.formula import evaluate
from pinnc.geometry import Whole
from pinnc.geometry.tiling import grid
from pinnc.model.formulas import to_formula
from pinnc.networks.approximation import Approximation, Fitted, Tangent
from pinnc.networks.architectures import initial_weights
from pinnc.networks.patches import Patchwork, frequencies
from pinnc.results.bodies import shape_of
from pinnc.results.definitions import Definitions
from pinnc.spec import Network, Plan, Stage
from pinnc.verdict import Progress, Verdict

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


def patched(text: str, forms: dict[str, str], count: int = 4, degree: int = 12, splits: int = 2) -> pinnc.Solution:
    """Each function is its closed form, fitted box by box. Some boxes are split, and those beyond its shape absent."""
    solution, rng = made(text, forms), np.random.default_rng(0)
    domain = solution.problem.domain
    tiling = grid(*np.linspace(domain.lower, domain.upper, count + 1).T)
    for _ in range(splits):
        tiling = tiling.split(rng.random(tiling.lower.shape) < 0.25)[0]
    waves = frequencies(domain.axes, degree)
    z = np.cos(np.pi * rng.random((8 * waves.shape[1], domain.axes)))
    every = tiling.middle[:, None] + tiling.half[:, None] * z
    units, functions, tilings = np.exp(1j * z @ waves).view(float), {}, {}
    homes = {one.name: one.region if shape_of(one.region) else Whole() for one in solution.problem.functions}
    for name, fitted in solution.approximation.functions.items():
        kept = domain.contains(homes[name], every.reshape(-1, domain.axes)).reshape(every.shape[:2]).any(axis=1)
        own, at = tilings.setdefault(homes[name], tiling.only(kept)), every[kept]
        values = evaluate(fitted.network.pieces[0], at.reshape(-1, domain.axes).T, solution.approximation.numbers)
        weights = np.linalg.lstsq(units, (values.reshape(at.shape[:2]).T - 0.5) / 2, rcond=1e-12)[0].T.copy()
        network = replace(fitted.network, pieces=())
        patches = Patchwork(own, waves, weights)
        functions[name] = Fitted(network, initial_weights(network, rng), 0.5, 2.0, patches=patches)
    approximation = replace(solution.approximation, functions=functions)
    return replace(solution, approximation=approximation, verdict=replace(solution.verdict, collocation=None))
