"""Pointwise bounds, complementarity and linear controls: what is derived, and that `verify` can fail on it."""

from dataclasses import replace

import pytest
import sympy

import pinnc
from pinnc.derive import verify

ROD = "domain x in [0, 1]\nfield y\ncontrol u\nminimize int((y - 1)^2 + u^2)/2\n-y'' = u\ny = 0 on boundary\n"
HEAT = (
    "domain x in [0, 1]\ntime t in [0, 1]\nfield y\ncontrol u\nminimize int((y - 1)^2)\n"
    "y_t = y_xx + u\ny = 0 on boundary\ny = 0 at t = 0\nabs(u) <= 3\n"
)
BANG = "time t in [0, 1]\nfield x\ncontrol u in [-1, 2]\nminimize int(x^2 + abs(u))\nx' = x*u\nx = 1 at t = 0\n"
PROBLEMS = {
    "everywhere": (ROD + "y <= 0.5", "-p'' = mu + y - 1", "min(mu, 1/2 - y) = 0"),
    "with the control": (ROD + "u + y <= 0.5", "mu + p + u = 0", "mu = max(u + y - 1/2, 0)/smoothing"),
    "on a slope": (ROD + "y' <= x", "min(mu, -y' + x) = 0"),
    "at an instant": (HEAT + "y <= 0.3 at t = 1", "p = mu on t = 1", "u = clip(-p/smoothing2, -3, 3)"),
    "on a patch": (HEAT + "y >= 0.1 where x < 0.3", "min(mu, y - 0.1) = 0 where x < 0.3"),
    "on a wall": (
        "domain (x, y) in [0, 1]^2\nfield u\nminimize int((u_x^2 + u_y^2)/2 + u)\nu = 0 on y = 1\nu >= 0 on y = 0",
        "dn(u) = mu on y = 0",
    ),
    "a linear control": (BANG, "smoothing"),
    "two obstacles": (
        "domain x in [0, 1]\nfield u\nmax(min(-u'' - sin(9*x), u + 1), u - 1) = 0\nu = 0 on boundary",
        "max(u - 1, 0)/smoothing1",
        "max(-u - 1, 0)/smoothing2",
    ),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_what_is_derived(name):
    text, *lines = PROBLEMS[name]
    derivation = pinnc.parse(text).derive()
    assert [line for line in lines if line not in derivation.text] == [], derivation.text
    assert derivation.verify().passed
    assert "smoothing" in derivation.latex


def test_a_bound_verifies_as_a_penalty():
    assert pinnc.parse(ROD + "y <= 0.5\nsolver { formulation = penalty }").derive().verify().passed


def test_verify_fails_on_a_wrong_complementarity():
    derivation = pinnc.parse(ROD + "y <= 0.5").derive()
    system = derivation.system
    *others, last = system.sharp.equations
    wrong = replace(last, lhs=last.lhs.func(last.lhs.args[0], -last.lhs.args[1]))
    sharp = replace(system.sharp, equations=(*others, wrong))
    assert not verify(derivation.stated, replace(system, sharp=sharp)).passed


@pytest.mark.parametrize("name", ["everywhere", "a linear control", "two obstacles"])
def test_verify_fails_on_a_wrong_smoothing(name):
    derivation = pinnc.parse(PROBLEMS[name][0]).derive()
    system, number = derivation.system, derivation.system.smoothings[0].number
    wrong = {number: 1 / number if name == "a linear control" else -number}
    equations = tuple(replace(e, lhs=e.lhs.xreplace(wrong), rhs=e.rhs.xreplace(wrong)) for e in system.equations)
    assert not verify(derivation.stated, replace(system, equations=equations)).passed


@pytest.mark.parametrize(
    ("bound", "ends"),
    [("u <= 2", (-sympy.oo, 2)), ("2*u + 1 >= 0", (-0.5, sympy.oo)), ("abs(u - 1) <= 3", (-2, 4))],
)
def test_a_bound_on_a_control_alone_is_one_of_its_own(bound, ends):
    problem = pinnc.parse(ROD + bound).lowered
    control = problem.functions[1]
    assert (float(control.lower), float(control.upper), problem.limits) == (*map(float, ends), ())


def test_a_bound_at_a_point_is_one_on_a_number():
    problem = pinnc.parse(ROD + "y <= 0.1 at x = 0.5").lowered
    assert (len(problem.bounds), problem.limits) == (1, ())
