"""The problem linearized in a tangent space, as a dense factor."""

from collections.abc import Iterable

import numpy as np

from pinnc.collocation.rows import Rows
from pinnc.collocation.space import Space
from pinnc.linear.dense import Triangle
from pinnc.networks.approximation import Approximation

PINNED = 1e3


def triangle(
    parts: Iterable[Rows], approximation: Approximation, space: Space, earlier: Triangle | None = None
) -> Triangle:
    found, gradients = earlier or Triangle.damping(0.0, space.size), None
    for rows in parts:
        residual = rows.residual(approximation)
        gradients = rows.task.gradients(residual.approximation, space) if gradients is None else gradients
        found = found.with_rows(rows.jacobian(residual, space, gradients).T, residual.scaled)
    return found


def within_bounds(linearized: Triangle, space: Space, approximation: Approximation) -> Triangle:
    """Each unknown that the step would take past a bound is pinned there by a heavy row, the worst one first."""
    columns = space.unknown_columns()
    while columns:
        step, overshoots = linearized.step, {}
        for unknown, column in columns.items():
            limits = (np.array([unknown.lower, unknown.upper]) - approximation.numbers[unknown.name]) / space.unknowns[
                unknown
            ]
            overshoots[unknown] = step[column] - np.clip(step[column], *limits)
        worst = max(overshoots, key=lambda unknown: abs(overshoots[unknown]))
        if not abs(overshoots[worst]) > 0:
            break
        column = columns.pop(worst)
        allowed = np.array([step[column] - overshoots[worst]])
        linearized = linearized.with_rows(PINNED * np.eye(1, space.size, column), -PINNED * allowed)
    return linearized
