"""Interface conditions hold for exact solutions with kinks, and not for wrong kinks."""

import numpy as np
import pytest
import sympy

from pinnc.derive.sampling import TrialFunctions, nodes
from pinnc.geometry import Ball, Interface, Slice
from pinnc.model.nodes import NUDGE, Delta, Flux, substitute
from tests.derive.stating import BALL, LINE, SQUARE, TIME, derived

RADIUS = "let r = sqrt((x1 - 0.5)^2 + (x2 - 0.5)^2); "
# A problem without its conditions, and a solution that is right only for a = 1.
SOLVED = {
    "string": (LINE + "-y'' = 3*delta(x - 0.25)", "-3*a*max(x - 0.25, 0)"),
    "hidden load": (LINE + "let f = delta(2*x - 1); -(1 + x)*y'' = f", "-a/3*max(x - 0.5, 0)"),
    "beam": (LINE + "y_xxxx = delta(x - 0.25)", "a*max(x - 0.25, 0)^3/6"),
    "beam without a hinge": (LINE + "y_xxxx = delta(x - 0.25)", "max(x - 0.25, 0)^3/6 + (1 - a)*abs(x - 0.25)"),
    "stepped beam": (LINE + "diff(if(x > 0.5, 4, 1)*y'', x, 2) = 0", "(x - 0.5)^2*if(x > 0.5, a, 4)"),
    "impulse": (TIME + "y'' = delta(t - 1); y = 0 at t = 0; y' = 0 at t = 0", "a*max(t - 1, 0)"),
    "line source": (SQUARE + "-lap(y) = x2*delta(x1 - 0.5)", "-a*x2*abs(x1 - 0.5)/2"),
    "layers": (SQUARE + "div(if(x2 > 0.5, 400, 2)*grad(y)) = 0", "x1 + (x2 - 0.5)*if(x2 > 0.5, a, 200)"),
    "layers with capacities": (
        LINE + "diff(if(x < 0.3, 1, 2)*y', x)/if(x < 0.3, 5, 7) = 0",
        "(x - 0.3)*if(x < 0.3, 2, a)",
    ),
    "band": (LINE + "diff(if(abs(x - 0.5) < 0.2, 2, 1)*y', x) = 0", "2*x - a*clip(x, 0.3, 0.7)"),
    "drift": (LINE + "diff(if(x > 0.5, 4, 1)*y - y', x) = 0", "1 + 3*a*max(x - 0.5, 0)"),
    "kinked source": (LINE + "y'' = lap(abs(x - 0.5))", "a*abs(x - 0.5)"),
    "slanted": (SQUARE + "let s = x2 - x1/2 - 0.2; div(if(s > 0, 4, 1)*grad(y)) = 0", "s*if(s > 0, a, 4)"),
    "shell source": (BALL + "-lap(y) = delta(r - 0.5)", "a/(4*max(r, 0.5))"),
    "coated ball": (BALL + "div(if(r < 0.5, 4, 1)*grad(y)) = 6", "(r^2 - 1/4)*if(r < 0.5, a/4, 1)"),
    "ball in a rod": (
        "domain r in [0, 1], z in [-1, 1]; coordinates cylindrical(r); let s = r^2 + z^2; "
        "div(if(s < 1/4, 4, 1)*grad(y)) = 0",
        "z*if(s < 1/4, 1/2, 1 - a/(16*s^1.5))",
    ),
    "disk": (SQUARE + RADIUS + "div(if(r < 0.25, 4, 1)*grad(y)) = 1", "(r^2 - 1/16)/4*if(r < 0.25, a/4, 1)"),
}


def largest_jump(text, solution, a):
    system = derived(f"field y; param a = {a}; {text}; exact y = {solution}")
    known = {system.functions[0].applied: system.written_out(system.exact["y"].expression)}
    assert not any(equation.residual.has(Delta, Flux) for equation in system.equations)
    jumps = [equation for equation in system.equations if equation.residual.has(NUDGE)]
    assert all(equation.label.startswith("jump ") and equation.origin for equation in jumps)
    residuals = (TrialFunctions(system).on(substitute(e.residual, known), nodes(system, e.region)) for e in jumps)
    return max(np.abs(residual).max() for residual in residuals)


@pytest.mark.parametrize("name", SOLVED)
def test_only_the_exact_solution_meets_the_conditions(name):
    assert largest_jump(*SOLVED[name], a=1) < 1e-8
    assert largest_jump(*SOLVED[name], a=1.1) > 1e-3


def regions(text):
    return {equation.region for equation in derived(text).equations if equation.residual.has(NUDGE)}


def test_interfaces_are_found_however_small():
    body = SQUARE + "field y; div(if(inside({}), 4, 1)*grad(y)) = 1"
    assert regions(body.format("disk((0.5, 0.25), 0.125)")) == {Interface(Ball((0.5, 0.25), 0.125))}
    sides = {Slice(axis, place) for axis in (0, 1) for place in (0.5, 0.501)}
    assert regions(body.format("box((0.5, 0.5), (0.501, 0.501))")) == sides


@pytest.mark.parametrize(
    "coefficient", ["if(x < 0.5, 1, 2*x)", "if(x > 2, 1, 3)", "if(x >= 0, 1, 3)", "if(y > 0, 1 + y, 1)"]
)
def test_what_does_not_jump_inside_needs_no_condition(coefficient):
    system = derived(f"{LINE}field y; diff({coefficient}*y', x) = 1")
    assert len(system.equations) == 1
    assert not system.equations[0].residual.has(Flux)


def test_every_function_gets_a_condition_where_one_has_a_kink():
    system = derived(LINE + "field y, z; diff(if(x > 0.5, 4, 1)*y', x) = z; z'' = y")
    jumps = [system.reads(equation.residual) for equation in system.equations if equation.residual.has(NUDGE)]
    assert jumps == [(("y", (0,)),), (("z", (0,)),)]


def test_a_problem_without_cost_or_jump_is_unchanged():
    system = derived(LINE + "field y; y'' = if(x > 0.5, 1, 0); y = 0 on boundary")
    assert [equation.label for equation in system.equations] == ["interior", "boundary"]
    assert system.equations[0].rhs.has(sympy.Piecewise)
