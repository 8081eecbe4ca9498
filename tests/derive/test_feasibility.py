"""Conditions that break a bound are refused before training, and those that only touch it are not."""

import pytest

import pinnc
from pinnc.derive.feasibility import require_feasible

STRING = "domain x in [0, 1]\nfield u\nu = 1 at x = 0\n"
LINE = STRING + "min(8 - u'', u) = 0\n"
DISK = "domain (x, y) in disk((0, 0), 1)\nfield u\nminimize int(dot(grad(u), grad(u)))\n"
SQUARE = DISK.replace("disk((0, 0), 1)", "[0, 1]^2")
ROD = "domain x in [0, 1]\ntime t in [0, 1]\nfield y\ncontrol u\nminimize int((y - 1)^2 + u^2)\ny_t = y_xx + u\n"
CART = "field x, v\ncontrol a\nminimize int(1 + a^2)\nx' = v\nv' = a\n"
TIMED = "time t in [0, 1]\n" + CART
FREE = "unknown T = 2\ntime t in [0, T]\n" + CART

# All but the last two lines; the bound; and a condition that touches it if `d` is 0, and breaks it by `d`.
TOUCHING = {
    "an end": (STRING, "min(8 - u'', u) = 0", "u = -d at x = 1"),
    "a value elsewhere": (STRING, "max(u'' - 8, -u) = 0", "u(x = 1) = -d"),
    "a curved wall": (DISK, "u >= 1 - x^2 - y^2", "u = -d on boundary"),
    "a part of a wall": (DISK, "u <= 0.6", "2*u = 2*(0.6 + d)*x on boundary"),
    "a kink": (ROD + "y_x = 0 on boundary", "y >= max(0.5 - x, 0)", "y = max(0.5 - x, 0) - d at t = 0"),
    "a bound that starts open": (ROD + "y_x = 0 on boundary", "y <= 0.6 where t > 0", "y = 0.6 + d at t = 0"),
    "a bound at the last instant": (ROD + "y = 0 at t = 0", "y <= 0.6 at t = 1", "y = (0.6 + d)*t on boundary"),
    "a slope along an instant": (ROD + "y_x = 1 on boundary", "y_x <= 1", "y = (1 + d)*x at t = 0"),
    "a slope along a wall": (SQUARE, "u_x <= 1", "u = (1 + d)*x on boundary"),
    "two components": (TIMED, "x^2 + v^2 <= 1", "(x + v, x - v) = (1 + d/2, 1 + d/2) at t = 0"),
    "a combination": (TIMED + "x = 0 at t = 0\nv = 0 at t = 0", "x + v <= 1", "x + v = 1 + d at t = 1"),
    "a rate": (TIMED + "x = 0 at t = 0", "x' <= 1", "v = 1 + d at t = 0"),
    "a free time": (FREE + "(x, v) = (0, 0) at t = 0", "x <= 1", "x = 1 + d at t = T"),
    "a family": (STRING + "param k in [0, 1]", "min(8 - u'', u) = 0", "u = -d*k at x = 1"),
}


def feasible(text, tol=1e-3, **values):
    require_feasible(pinnc.parse(text, set=values).lowered, tol)


@pytest.mark.parametrize("name", TOUCHING)
def test_a_slight_breach_names_both_lines(name):
    text = "param d = 0\n" + "\n".join(part.strip() for part in TOUCHING[name])
    last = text.count("\n") + 1
    feasible(text, tol=1e-12)
    with pytest.raises(pinnc.PinncError, match=f"breaks the bound on line {last - 1} by 0.003 at") as refusal:
        feasible(text, d=0.003)
    assert refusal.value.diagnostics[0].span.line == last


SOUND = {
    "rounding": LINE.replace("u = 1 at x = 0", "u = -sin(pi*x) on boundary"),
    "a breach within the tolerance": LINE + "u = -0.0005 at x = 1",
    "the tail of an obstacle": DISK + "u >= exp(-10*(x^2 + y^2))\nu = 0 on boundary",
    "a bound away from the wall": DISK + "u >= 1 where x^2 + y^2 < 0.9\nu = 0 on boundary",
    "a value that is left free": ROD + "y <= 0.6\ny + y_x/1e6 = 1 on boundary\ny = 0 at t = 0",
    "a number that is left free": DISK + "unknown c = 1\nu <= 0.6\nu = 1 + c on boundary",
    "either of two roots": DISK + "u <= 0.6\nu^2 = 1 on boundary",
    "a jump at a corner": ROD + "y <= 0.6 on x = 0\ny = 0 on boundary\ny = 1 at t = 0",
    "a jump in the data": ROD + "y <= 0.6 where t <= 0.5\ny = if(t < 0.5, 0, 1) on boundary\ny = 0 at t = 0",
    "an impulse at the start": TIMED.replace("v' = a", "v' = a - delta(t)") + "v <= 1\n(x, v) = (0, 2) at t = 0",
}


@pytest.mark.parametrize("name", SOUND)
def test_no_false_alarm(name):
    feasible(SOUND[name])


def test_checking_and_solving_refuse_it_in_any_formulation():
    problem = pinnc.parse(ROD + "y <= 0.6\ny = 0.603 on boundary\ny = 0 at t = 0")
    for attempt in (problem.check, problem.solve):
        with pytest.raises(pinnc.PinncError, match="breaks the bound on line 7"):
            attempt(solver={"formulation": "penalty"})
