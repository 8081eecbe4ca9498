"""Whether a flow turns. One that does not is a gradient, which a change of the function's scale takes away."""

import itertools

import numpy as np
import sympy

from pinnc.model.nodes import differentiate
from pinnc.model.problem import Partial
from pinnc.plan.operators import Operator, Operators

SAMPLES = 2048
TURN = 1.0  # the curl, times the square of the domain's size, from which it counts
CANCELLED = 1e-6  # of the slopes of which the curl is the difference


def has_swirl(operators: Operators) -> bool:
    return any(
        _turns(operators, operator, name)
        for operator in operators.interior
        for name in {read.function for read in operator.slopes if len(read.axes) == 1}
    )


def _turns(operators: Operators, operator: Operator, name: str) -> bool:
    """The function's own terms are `div(K*grad(u)) + dot(K*w, grad(u))`, and this is whether `w` has a curl."""
    space, axes = operators.problem.space, range(operators.domain.space)

    def slope(*along: int) -> sympy.Expr:
        return operator.slopes.get(Partial(name, tuple(sorted(along))), sympy.S.Zero)

    if len(axes) < 2 or any(slope(i, i) == 0 for i in axes):
        return False
    tensor = [[slope(i, j) / (1 + (i != j)) for j in axes] for i in axes]
    rows = [[*row, slope(i) - sum(map(differentiate, row, space))] for i, row in enumerate(tensor)]
    points = operators.sample(operator.region, SAMPLES)

    def at(entries: list[list[sympy.Expr]]) -> np.ndarray:
        values = [[operators.at(operators.formula(entry), points) for entry in row] for row in entries]
        return np.moveaxis(np.array(values), -1, 0)

    inverse, drift = np.linalg.pinv((known := at(rows))[..., :-1]), known[..., -1:]
    rates = (at([[differentiate(entry, x) for entry in row] for row in rows]) for x in space)
    slopes = np.concatenate([inverse @ (rate[..., -1:] - rate[..., :-1] @ inverse @ drift) for rate in rates], axis=2)
    least = np.maximum(TURN / operators.lengths[: len(axes)].max() ** 2, CANCELLED * abs(slopes).max(axis=(1, 2)))
    return any((abs(slopes[:, i, j] - slopes[:, j, i]) > least).any() for i, j in itertools.combinations(axes, 2))
