"""What `derive` shows and tests where a size varies."""

from dataclasses import replace

import pytest
import sympy

import pinnc
from pinnc.derive.map_checks import map_checks
from pinnc.model.mapping import Change

FREE = (
    "unknown T = 2\ntime t in [0, T]\nfield x\ncontrol u\nminimize {cost}\n"
    "x' = {rate}\nx = 1 at t = 0\nx = {end} at t = T\n"
)
WEDGE = (
    "unknown L = 2\nunknown H = 0.7\ndomain (x, y) in polygon((0, 0), (L, 0), (0, H))\nfield u\n-lap(u) = x\n"
    "dn(u) + u = normal[1] on boundary\nint(u) = 1\nint(u^2 on boundary) = int(u on x = L/3)\n"
)
MOVING = (
    "time t in [0, 1]\nfield s(t), u\ndomain x in [t, s]\nu_t = u_xx + delta(x - (t + s)/2)\nu = 0 on boundary\n"
    "u = x at t = 0\ns = 3 at t = 0\ns' = -dn(u) on x = s\nreport heat = int(int(log(u - 1), x), t)\n"
)
RING = (
    "unknown R = 2\ndomain r in [1, R]\ncoordinates cylindrical(r)\nfield u\nminimize int((u - 1)^2) + 1/R\n"
    "-lap(u) = 1\nu = 0 at r = 1\n-dn(u) = u at r = R\n"
)


def lines(text):
    return [" ".join(line.partition("#")[0].split()) for line in pinnc.parse(text).derive().text.splitlines()]


def test_the_transversality_condition_is_pontryagins():
    shown = lines(FREE.format(cost="T + int(u^2)/2", rate="u - x", end="3"))
    assert "Hamiltonian: H = p*u + u^2/2 - p*x" in shown
    assert "transversality: H + 1 = 0 on t = T" in shown
    assert "t = T*tau" in shown


def test_it_has_the_speed_of_a_target_that_moves():
    """H + dphi/dT - p*dg/dT = 0, for the final cost phi and the target g."""
    for price in ("u^2", "(1 + t)*u^2"):
        shown = lines(FREE.format(cost=f"T^2 + int({price})", rate="u", end="3*T"))
        assert "transversality: H - 3*p + 2*T = 0 on t = T" in shown


def test_none_is_claimed_for_an_equation_with_a_memory():
    shown = lines(FREE.format(cost="T + int(u^2)", rate="u + int(x(t = s), s, 0, t)", end="3"))
    assert "adjoint x: -p' - int(p(t = s), s, t, T) = 0" in shown
    assert "Free final time" not in shown


def test_adjoints_are_those_of_the_users_coordinates():
    """On a domain of one size they have the same equations."""
    fixed = RING.replace("unknown R = 2", "param R = 2\ncontrol f").replace("= 1\nu", "= 1 + f\nu")
    adjoints = [[line for line in lines(text) if line.startswith("adjoint")] for text in (RING, fixed)]
    assert [line.replace("r = 2", "r = R") for line in adjoints[1]] == adjoints[0]


def test_the_forward_form_is_the_same_system():
    derivation = pinnc.parse(FREE.format(cost="T + int(u^2)/2", rate="u - x", end="3")).derive()
    again, system = pinnc.parse(derivation.pinn).lowered, derivation.system.sharp
    (T,) = (one.symbol for one in system.unknowns)
    assert len(again.equations) == len(system.equations)
    for own, other in zip(system.equations[:4], again.equations, strict=False):
        assert sympy.cancel(own.residual / other.residual) in (1, T)


@pytest.mark.parametrize("text", [WEDGE, MOVING, RING], ids=["wedge", "moving", "ring"])
def test_the_map_is_verified(text):
    checks = map_checks(problem := pinnc.parse(text).lowered)
    assert len(checks) >= len(problem.equations)
    assert all(check.passed for check in checks)


def no_drift(change, body, along):
    return body.diff(along) / change.scale(along)


@pytest.mark.parametrize(
    ("text", "name", "wrong", "failing"),
    [
        (MOVING, "_derivative", no_drift, "`interior`"),
        (WEDGE, "_normal", lambda change, component: component, "`boundary`"),
        (WEDGE, "measure", lambda change, region, variables: change.scale(variables[0]), "`condition 2`"),
    ],
    ids=["drift", "normal", "measure"],
)
def test_a_wrong_map_fails(text, name, wrong, failing, monkeypatch):
    monkeypatch.setattr(Change, name, wrong)
    failed = [check.subject for check in map_checks(pinnc.parse(text).lowered) if not check.passed]
    assert f"{failing} is the same on the fixed domain" in failed


def test_verify_fails_for_a_cost_that_was_mapped_wrongly():
    problem = pinnc.parse(FREE.format(cost="T + int(u^2)/2", rate="u", end="3"))
    cost = problem.lowered.unmapped.minimize
    assert problem.derive().verify().passed
    assert not replace(problem, lowered=replace(problem.lowered, minimize=cost)).derive().verify().passed
