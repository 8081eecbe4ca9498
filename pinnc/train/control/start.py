"""The start of an optimality system along one axis: a rough minimum of its cost, with the adjoints that go with it."""

from dataclasses import replace

import numpy as np

from pinnc import policy
from pinnc.collocation.transcription import DEGREE, Transcription
from pinnc.geometry.pieces import Pieces
from pinnc.geometry.tiling import Tiling
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import evaluate, unweighted
from pinnc.runtime.monitor import Monitor
from pinnc.spec import System, Tiles
from pinnc.train.control.descent import Descent


def descended(
    system: System,
    tiles: Tiles,
    tiling: Tiling,
    blank: Approximation,
    start: Approximation | None,
    monitor: Monitor,
    rng: np.random.Generator,
) -> Approximation | None:
    """From an earlier solution, or else from the guesses. None if the problem is too large for dense steps."""
    assert system.primal
    primal = system.primal()
    columns = (DEGREE + 1) * len(primal.system.functions)
    if len(tiling) * columns > policy.MOST_DESCENT_COLUMNS:
        return None
    while len(tiling) < policy.DESCENT_PATCHES and 2 * len(tiling) * columns < policy.MOST_DESCENT_COLUMNS / 2:
        tiling = tiling.split(tiling.half > tiling.half.max() / 2)[0]
    problem = Transcription(primal, Pieces(system.domain), tiling, tiles.interfaces)
    points, stated = unweighted(system.domain, problem.nodes), blank.ordered(primal.system.numbers)
    guesses = {name: evaluate(term, points, stated) for name, term in primal.system.guesses.items()}
    if start and start.functions.keys() >= set(system.functions):
        old = start.ordered(system.numbers)
        guesses = {name: evaluate(system.outputs[name].term, points, old) for name in primal.system.functions}
    guesses = {name: np.nan_to_num(values, posinf=0.0, neginf=0.0) for name, values in guesses.items()}
    found = Descent(problem, monitor, rng).run(guesses, blank.numbers)
    if not np.isfinite(found.miss):
        return None
    functions = {
        name: replace(blank.functions[name], patches=own)
        for name, own in found.functions.items()
        if name in blank.functions
    }
    steps = {one.step: found.numbers[one.number] for one in system.smoothings if one.step}
    return Approximation(functions, {**blank.numbers, **found.numbers, **steps})


def resumed_smoothings(system: System, resumed: Approximation) -> dict[str, float]:
    """Those of two steps before an earlier solve ended, since two steps must show the bias again."""
    values = {one.number: resumed.numbers.get(one.number, 0.0) * policy.SHARPER**2 for one in system.smoothings}
    return {name: min(value, policy.OFF) for name, value in values.items()} if all(values.values()) else {}
