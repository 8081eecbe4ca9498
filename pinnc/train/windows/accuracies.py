"""The networks and the tolerances of each march."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from pinnc import policy
from pinnc.collocation.time_nodes import TimeNodes
from pinnc.estimate.window_ladder import STRETCHES, Pass
from pinnc.networks.approximation import Approximation
from pinnc.train.windows.course import Accuracy, Course


def first_degree(course: Course) -> int:
    if not course.axes:
        return 0
    first, step, a_digit, most = policy.DEGREES[course.axes]
    digits = -math.log10(max(course.plan.settings.tol, policy.NOISY_DEFECT))
    return int(np.clip(first + round(a_digit * (digits - 3)) + 2 * max(course.order - 2, 0), first, most - 2 * step))


def degree_of(course: Course, earlier: Approximation, otherwise: int) -> int:
    """That which gives the frequencies of an earlier solution."""
    patches, time = next(iter(earlier.functions.values())).patches, course.system.domain.space
    assert patches is not None
    own = np.delete(patches.frequencies[:, patches.frequencies[time] == 0], time, axis=0)
    degrees = range(1, policy.DEGREES[1].most + 1)
    found = ((degree, course.frequencies(degree, earlier.window_tolerance)) for degree in degrees)
    return next((degree for degree, one in found if one.shape == own.shape and np.allclose(one, own)), otherwise)


def accuracy_after(course: Course, passes: Sequence[Pass], tolerance: float, degree: int) -> Accuracy:
    """What a window passes on from between its nodes is far less than its error there, so that may be larger."""
    in_time = max(policy.ABOVE_NOISE * tolerance, math.sqrt(tolerance * course.plan.settings.tol / policy.AGREEMENT))
    return Accuracy(
        tolerance,
        in_time if course.axes else tolerance,
        TimeNodes(policy.WINDOWS[course.axes].nodes, tolerance / policy.LINE_MARGIN),
        degree,
        earlier=passes[-1].ends if passes else (course.first, course.last),
        rounding=(-1) ** len(passes) * float(np.finfo(float).eps) * min(len(passes), 2),
        loosening=_loosening(course, passes, tolerance),
    )


def _loosening(course: Course, passes: Sequence[Pass], tolerance: float) -> Callable[[float], float]:
    """Where errors have grown with time, the tolerance falls most for the early windows, whose errors grow most."""
    if len(passes) < 2 or not course.axes:
        return lambda time: 1.0
    room = policy.WINDOWS[course.axes].fall * passes[-1].approximation.window_tolerance / tolerance
    growth = np.nan_to_num(passes[-1].profile / passes[-1].profile[STRETCHES // 4])
    factors = np.clip(np.sqrt(growth), 1.0, max(room, 1.0))
    return lambda time: float(factors[min(int(abs(time - course.first) / course.span * STRETCHES), STRETCHES - 1)])
