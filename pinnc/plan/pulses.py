"""Pulses between straight switches along one axis. Their ends are known without a search, however many there are."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pinnc.formula import NUMPY, Formula
from pinnc.geometry import Domain
from pinnc.geometry.valleys import NARROWEST, POINTS, Valley
from pinnc.plan.heights import UNMET, Data


class Pulse(NamedTuple):
    """It is empty if its ends are reversed."""

    axis: int
    first: float
    last: float

    def valley(self, domain: Domain, samples: np.ndarray) -> Valley | None:
        """Its points lie in and around it, and take their other coordinates from the samples."""
        lower, upper = domain.lower[self.axis], domain.upper[self.axis]
        if (share := (self.last - self.first) / (upper - lower)) <= NARROWEST:
            return None
        radii, points = (domain.upper - domain.lower) / 2, samples[:POINTS].copy()
        radii[self.axis] = (self.last - self.first) / 2
        offsets = np.r_[0, np.random.default_rng(0).uniform(-1.5, 1.5, len(points) - 1)]
        along = (self.first + self.last) / 2 + offsets * radii[self.axis]
        points[:, self.axis] = 2 * np.clip(along, lower, upper) - along  # mirrored at the ends
        return Valley(radii, float(share), points, float(share))


def pulse(domain: Domain, data: Data, height: Formula) -> Pulse | None:
    """Where a height is 0, if it only asks for straight switches along time, or along the one axis of space."""
    lines = []
    for term in height[1:] if isinstance(height, tuple) and height[0] == "add" else [height]:
        match term:
            case ("mul", factor, ("max", level, 0.0)) if factor == UNMET and (line := straight(level, data.numbers)):
                lines.append(line)
            case _:
                return None
    axes = {axis for slopes, _ in lines for axis in slopes}
    if len(axes) != 1 or min(axes) < domain.space > 1 or not all(any(slopes.values()) for slopes, _ in lines):
        return None
    [axis] = axes
    roots = [(slopes[axis] > 0, -offset / slopes[axis]) for slopes, offset in lines]
    first = max([domain.lower[axis], *(root for rising, root in roots if not rising)])
    return Pulse(axis, float(first), float(min([domain.upper[axis], *(root for rising, root in roots if rising)])))


def straight(formula: Formula, numbers: Mapping[str, float]) -> tuple[dict[int, float], float] | None:
    """The slope along each axis and the value at the origin, if a formula is straight."""
    if not isinstance(formula, tuple):
        return {}, formula
    operation, *operands = formula
    if operation in ("coordinate", "parameter"):
        return ({operands[0]: 1.0}, 0.0) if operation == "coordinate" else ({}, numbers[operands[0]])
    lines = [line for operand in operands if (line := straight(operand, numbers))]
    varying = [slopes for slopes, _ in lines if slopes]
    if len(lines) < len(operands) or (varying and operation != "add" and (operation != "mul" or varying[1:])):
        return None
    factor = np.prod([offset for slopes, offset in lines if not slopes]) if operation == "mul" else 1.0
    slopes = {axis: float(factor * sum(own.get(axis, 0.0) for own in varying)) for one in varying for axis in one}
    return slopes, NUMPY[operation](*(offset for _, offset in lines))
