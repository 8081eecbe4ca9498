"""The easier problems that lead up to the real one, with a larger small parameter."""

from collections.abc import Sequence

from pinnc.diagnostics import error
from pinnc.geometry import Focus
from pinnc.plan.enrichments.layers import Thin
from pinnc.plan.operators import Operators
from pinnc.spec import Choice, Stage

FIRST_WIDTH = 1 / 20  # of the domain, for the thinnest layer
FACTOR = 4.0
MOST_STAGES = 60


def stages(
    operators: Operators, choice: Choice, small: str | None, layers: Sequence[Thin], foci: Sequence[Focus]
) -> tuple[Stage, ...]:
    def stage(ratio: float) -> Stage:
        placed = tuple(filter(None, (layer.layer(ratio) for layer in layers)))
        parameters = {} if small is None else {small: operators.numbers[small] * ratio}
        return Stage(parameters, (*foci, *(layer.focus for layer in placed)), placed)

    return (*map(stage, _ratios(operators, choice, small, layers)), stage(1.0))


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
