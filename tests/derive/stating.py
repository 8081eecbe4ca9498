"""Problems from short texts, in which `;` ends a statement, and comparisons of what is derived from them."""

from pathlib import Path

import numpy as np
import pytest

from pinnc.derive import derive, verify
from pinnc.derive.sampling import TrialFunctions, nodes
from pinnc.diagnostics import PinncError, Source
from pinnc.geometry import Whole
from pinnc.model import ScalarProblem, lower
from pinnc.spec import Choice
from pinnc.syntax import parse

OPTIMALITY = Choice("optimality")
LINE = "domain x in [0, 1]; "
SQUARE = "domain (x1, x2) in [0, 1]^2; "
DISK = "domain (x1, x2) in disk((0.5, 0), 2); "
BALL = "domain r in [0, 1]; coordinates spherical(r); "
DRUM = "domain (r, z) in [0, 1]^2; coordinates cylindrical(r); "
TIME = "time t in [0, 2]; "


def stated(text: str, folder: Path = Path()) -> ScalarProblem:
    return lower(parse(Source("test.pinn", text.replace("; ", "\n"))), folder)


def derived(text: str) -> ScalarProblem:
    return derive(stated(text), OPTIMALITY)


def assert_refused(text, reason, attempt):
    """At the last line of the text, with a hint."""
    with pytest.raises(PinncError, match=reason) as caught:
        attempt()
    (diagnostic,) = caught.value.diagnostics
    assert diagnostic.span.line == text.count("; ") + 1
    assert diagnostic.hint


def values(problem, expression, region):
    """At nodes of a region, for random functions of many sizes. Functions of one name get the same values."""
    points = nodes(problem, region or Whole())
    return np.ravel([TrialFunctions(problem, seed, spread=seed / 3).on(expression, points) for seed in range(8)])


def proportional(first, second):
    largest = abs(first).argmax()
    return second[largest] != 0 and np.allclose(first / first[largest], second / second[largest], rtol=1e-7, atol=1e-13)


def same_region(problem, first, second):
    if first is None or second is None:
        return first is second
    pairs = ((first, second), (second, first))
    return all(problem.domain.contains(outer, nodes(problem, inner).at).all() for outer, inner in pairs)


def assert_system(problem, expected):
    """What is derived is the equations of the `expected` problem, but for those labelled `given`, and verifies."""
    trained = derive(problem, OPTIMALITY)
    system = trained.sharp or trained
    found = [(equation.residual, equation.region) for equation in system.equations if equation.origin]
    found += [(control.applied - value, control.region) for control, value in system.eliminated]
    for equation in (equation for equation in expected.equations if equation.label != "given"):
        wanted = values(expected, equation.residual, equation.region)
        matches = [
            (residual, region)
            for residual, region in found
            if same_region(system, region, equation.region)
            and proportional(wanted, values(system, residual, equation.region))
        ]
        assert matches, f"line {equation.span.line} of the answer was not derived"
        found.remove(matches[0])
    assert not found
    assert verify(problem, trained).passed
