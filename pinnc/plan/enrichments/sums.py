"""For many dimensions: functions of one coordinate at a time, whose weights grow only with the number of axes.

No sample resolves local detail there, so an answer can be found only through its structure. As pieces, these functions
hold any smooth sum over the coordinates. As features, they let a unit follow curved level sets: spheres, or those of a
product, which is the exponential of a sum.
"""

import itertools
import math

import numpy as np

from pinnc.formula import Formula
from pinnc.model.problem import Function
from pinnc.plan.enrichments import measured_from, mul
from pinnc.plan.enrichments.inputs import WEAK, Features, axes_of_function
from pinnc.plan.operators import Operators

# How many there are for all axes together, and the least and the most for one
FEATURES = (60, 2, 4)
PIECES = (240, 8, 12)
MOST_PAIRS = 300  # products of two coordinates, with which the pieces hold every quadratic
SHRUNK = 0.9  # `acos` has no slope at the ends


def sums(operators: Operators, function: Function, radians: np.ndarray) -> tuple[Features, list[Formula]]:
    """The features beyond the coordinates themselves, and the pieces."""
    axes = axes_of_function(operators, function)
    fed, degree = (int(np.clip(total // len(axes), least, most)) for total, least, most in (FEATURES, PIECES))
    series = [_series(operators, axis, degree + math.ceil(radians[axis])) for axis in axes]
    lowest = [1 + (axis in operators.domain.periodic) for axis in axes]  # so many are the coordinate's own features
    features = [(one, WEAK / 3**k) for own, n in zip(series, lowest, strict=True) for k, one in enumerate(own[n:fed])]
    pairs = itertools.combinations([own[0] for own in series], 2) if math.comb(len(axes), 2) <= MOST_PAIRS else ()
    return features, [*itertools.chain(*series), *itertools.starmap(mul, pairs)]


def _series(operators: Operators, axis: int, degree: int) -> list[Formula]:
    """Chebyshev's polynomials, or waves along a periodic axis, but for the constant."""
    half = operators.lengths[axis] / 2
    unit = measured_from(axis, operators.domain.lower[axis] + half, half)
    if axis in operators.domain.periodic:
        return [(wave, mul(k * math.pi, unit)) for k in range(1, degree // 2 + 1) for wave in ("sin", "cos")]
    return [unit, *(("cos", mul(float(k), ("acos", mul(SHRUNK, unit)))) for k in range(2, degree + 1))]
