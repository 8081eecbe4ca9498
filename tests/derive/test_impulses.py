"""Impulses become conditions that the exact solutions meet, and verification notices any other."""

from dataclasses import replace

import numpy as np
import pytest
import sympy

from pinnc.derive import derive, verify
from pinnc.derive.balances import Balance
from pinnc.derive.printing import as_text
from pinnc.derive.sampling import TrialFunctions, nodes
from pinnc.diagnostics import PinncError
from pinnc.geometry import Slice, Whole
from pinnc.model.nodes import NUDGE, At, Delta, substitute
from tests.derive.stating import LINE, OPTIMALITY, SQUARE, TIME, assert_refused, derived, stated

ONE = TIME + "field u; u = 0 at t = 0; "
TWO = TIME + "field u, v; (u, v) = (0, 2) at t = 0; "
ROD = LINE + ONE + "u = 0 on boundary; "
# A problem, and its solution, which is right only for a = 1. `h` is the step at t = 1.
SOLVED = {
    "dose": (TWO + "u' = 3*delta(t - 1) - u; v' = u", "3*a*h*exp(1 - t)", "2 + 3*a*h*(1 - exp(1 - t))"),
    "coefficient": (ONE + "(1 + t)*u' = delta(2*t - 2)", "a*h/4"),
    "masses": (TWO + "u' + v' = 4*delta(t - 1); u' - 3*v' = 0", "3*a*h", "2 + a*h"),
    "continuous strength": (TWO + "v*u' = v^2*delta(t - 1); v' = 1", "3*a*h", "2 + t"),
    "held by its own equation": (TWO + "u' + v' = v*delta(t - 1); v' = 1", "3*a*h - t", "2 + t"),
    "mixed orders": (TWO + "v' = 0 at t = 0; v'' = delta(t - 1); u' = 2*v''", "2*a*h", "2 + a*h*(t - 1)"),
    "growing mass": (TIME + "field u; u = 1 at t = 0; diff(if(t > 1, 4, 1)*u, t) = 0", "1 - 3*a*h/4"),
    "rod": (ROD + "u_t = u_xx + sin(pi*x)*delta(t - 1)", "a*h*sin(pi*x)*exp(pi^2*(1 - t))"),
    "first dose": (ONE + "2*u' = delta(t) + 2*delta(t - 1)", "a/2 + h"),
    "first masses": (TWO + "u' + v' = 4*delta(t); u' - 3*v' = 0", "3*a", "2 + a"),
    "first strength": (TWO + "u' = v*delta(t); v' = 1", "2*a", "2 + t"),
    "first kick": (ONE + "u' = 1 at t = 0; u'' = 2*delta(t)", "3*a*t"),
    "first of a cycle": (TIME + "field u; u(t = 0) = u(t = 2); u' = delta(t) - u", "a*exp(-t)/(1 - exp(-2))"),
    "first on a rod": (ROD + "u_t = u_xx + sin(pi*x)*delta(t)", "a*sin(pi*x)*exp(-pi^2*t)"),
}


def largest_residual(text, *solution, a):
    known = "; ".join(f"exact {name} = {value}" for name, value in zip("uv", solution, strict=False))
    system = derived(f"param a = {a}; {text}; let h = if(t > 1, 1, 0); {known}")
    values = {f.applied: system.written_out(system.exact[f.name].expression) for f in system.functions}
    assert not any(equation.residual.has(Delta) for equation in system.equations)
    sampler = TrialFunctions(system)
    residuals = (
        sampler.on(substitute(e.residual, values), nodes(system, e.region or Whole())) for e in system.equations
    )
    return max(np.abs(residual).max() for residual in residuals)


@pytest.mark.parametrize("name", SOLVED)
def test_only_the_exact_solution_meets_the_system(name):
    assert largest_residual(*SOLVED[name], a=1) < 1e-8
    assert largest_residual(*SOLVED[name], a=1.1) > 1e-3


@pytest.mark.parametrize("name", SOLVED)
def test_verification_notices_a_wrong_or_missing_jump(name):
    problem = stated(SOLVED[name][0])
    system = derive(problem, OPTIMALITY)
    assert verify(problem, system).passed
    wrong = [replace(system, onset=tuple((q, 2 * jump) for q, jump in system.onset))] if system.onset else []
    for one in (equation for equation in system.equations if equation.kind == "impulse"):
        others = tuple(equation for equation in system.equations if equation is not one)
        wrong += [
            replace(system, equations=others),
            replace(system, equations=(*others, replace(one, rhs=one.rhs + 1))),
        ]
    assert wrong
    assert not any(verify(problem, other).passed for other in wrong)


def test_only_what_jumps_is_read_on_the_later_side():
    system = derived(TWO + "u' = v*delta(t - 1); v' = u")
    (condition,) = (equation for equation in system.equations if equation.is_jump)
    later = {node.body.name for node in condition.residual.atoms(At) if node.place[system.time] == system.time + NUDGE}
    assert (later, condition.region, system.has_impulses) == ({"u"}, Slice(0, 1.0), True)
    assert "jump(u) = v on t = 1" in as_text(system)


def test_a_jump_at_the_first_instant_or_in_a_slope_is_no_impulse_to_the_solver():
    first = derived(ONE + "unknown dose = 1; u = 1 at t = 2; u' = dose*delta(t) - u")
    assert "jump(u) = dose at t = 0" in as_text(first).replace(" on t", " at t")
    assert not first.has_impulses
    assert not derived(ONE + "u' = 0 at t = 0; u'' = delta(t - 1)").has_impulses


def test_a_first_impulse_may_be_controlled():
    problem = stated(ONE + "control c; u' = delta(t) + c - u; minimize int(u^2 + c^2)")
    assert verify(problem, derive(problem, OPTIMALITY)).passed


def test_each_impulse_sees_only_its_own_load(monkeypatch):
    sizes, balance = [], Balance._balance

    def counted(self, equation):
        sizes.append(len(sympy.Add.make_args(equation.residual)))
        return balance(self, equation)

    monkeypatch.setattr(Balance, "_balance", counted)
    derived(TWO + "u' = sum(k*delta(t - k/51) + if(t > k/53, u, 0), k, 1, 100); v' = u")
    assert sizes == [2] * 100


FLOW = SQUARE + TIME + "field v[2], P; v = 0 at t = 0; div(v) = 0; "
REFUSED = [
    (ONE + "u' = u*delta(t - 1)", "ambiguous"),
    (ONE + "u' = u*delta(t)", "ambiguous"),
    (ONE + "(1 + u^2)*u' = delta(t - 1)", "ambiguous"),
    (TWO + "v' = u; u' = v'*delta(t - 1)", "ambiguous"),
    (ONE + "field q; q = u + 1; u' = q*delta(t - 1)", "ambiguous"),
    (ONE + "field q; q = u'; u' = delta(t - 1)", "do not fix the jumps"),
    (FLOW + "v_t + grad(P) = lap(v) + (x2, x1^2)*delta(t - 1)", "do not fix the jumps"),
    (ROD + "u_t - u_xxt = delta(t - 1)", "ties points together"),
    (ROD + "field w(t); w = 0 at t = 0; u_t = u_xx + delta(t - 1); w' = int(u_t, x)", "ties points together"),
    (ONE + "unknown c = 1; u = 1 at t = 2; u' = c*delta(t - 1)", "with an `unknown`"),
    (ONE + "param c in [1, 2]; u' = c*delta(t - 1)", "with a ranged parameter"),
    (ONE + "control c; minimize int(u^2 + c^2); u' = c + delta(t - 1)", "with `minimize`"),
    (ONE + "u' = delta(t - 2)", "not inside the domain"),
    (TIME + "field u; u = 1 at t = 2; u' = delta(t)", "there is none"),
    (TIME + "field u; u' = delta(t) - u; u' = 1 at t = 0", "reads what the impulse"),
    (TIME + "periodic t; field u; u' = delta(t) - u", "cannot be kept"),
]


@pytest.mark.parametrize(("text", "reason"), REFUSED)
def test_refusal(text, reason):
    assert_refused(text, reason, lambda: derived(text))


def test_an_impulse_cannot_be_fitted(tmp_path):
    (tmp_path / "u.csv").write_text("t,u\n0.5,0\n1.5,1\n")
    with pytest.raises(PinncError, match="with `observe`"):
        derive(stated(ONE + 'u\' = delta(t - 1); observe u from "u.csv"', tmp_path), OPTIMALITY)
