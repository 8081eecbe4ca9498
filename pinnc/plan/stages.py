"""The easier problems that lead up to the real one: a larger small parameter, or a shorter time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pinnc.diagnostics import error
from pinnc.geometry import Focus
from pinnc.model.nodes import Over
from pinnc.plan.enrichments.layers import Thin
from pinnc.plan.operators import Operators
from pinnc.spec import Choice, Stage

FIRST_WIDTH = 1 / 20  # of the domain, for the thinnest layer
FACTOR = 4.0
MOST_STAGES = 60
HORIZONS = (1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 5 / 8, 3 / 4, 7 / 8)


def stages(
    operators: Operators, choice: Choice, small: str | None, layers: Sequence[Thin], foci: Sequence[Focus]
) -> tuple[Stage, ...]:
    def stage(ratio: float) -> Stage:
        placed = tuple(filter(None, (layer.layer(ratio) for layer in layers)))
        parameters = {} if small is None else {small: operators.numbers[small] * ratio}
        return Stage(parameters, (*foci, *(layer.focus for layer in placed)), placed)

    last = stage(1.0)
    if choice.name == "auto" and _marches(operators):
        first = min((10 * layer.width / layer.length for layer in layers), default=1.0)
        early = [horizon for index in range(MOST_STAGES) if (horizon := first * 8**index) < HORIZONS[0] / 2]
        return (*(replace(last, horizon=horizon) for horizon in (*early, *HORIZONS)), last)
    return (*map(stage, _ratios(operators, choice, small, layers)), last)


def _ratios(operators: Operators, choice: Choice, small: str | None, layers: Sequence[Thin]) -> list[float]:
    """The small parameter of each earlier stage, over its final value."""
    if choice.name == "geometric":
        if small is None:
            hint = "name the singular-perturbation `param` with `small = NAME`"
            raise error("`continuation = geometric` needs a small parameter", operators.problem.source.name, hint)
        first, factor = choice.arguments["start"] / operators.numbers[small], choice.arguments["factor"]
    elif choice.name == "auto":
        shrinking = [layer for layer in layers if layer.exponent > 0]
        first = max(
            ((FIRST_WIDTH * thin.length / thin.width) ** (1 / thin.exponent) for thin in shrinking), default=1.0
        )
        factor = FACTOR
    else:
        return []
    return [ratio for index in range(MOST_STAGES) if (ratio := first / factor**index) > 1.2]


def _marches(operators: Operators) -> bool:
    """Whether it is an ordinary differential equation in which only the past decides the future."""
    problem, domain = operators.problem, operators.domain
    if domain.space or domain.time is None or problem.cost or problem.observations or problem.unknowns:
        return False
    if any(expression.has(Over) for expression in operators.expressions):
        return False
    at_start = operators.holding_at(np.array(domain.lower))
    return len(at_start) + len(operators.interior) == len(problem.equations)
