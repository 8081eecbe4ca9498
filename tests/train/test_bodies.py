"""Solves on several bodies and on facets, against closed forms."""

import numpy as np
import pytest

import pinnc
from pinnc.geometry import Domain

WARMING = """
shape core = [0, 1]
shape coat = [1, 2]
shape shell = [2, 3]
domain x in [0, 3]
time t in [0, 1]
field a on core
field b on coat
field c on shell
a_t = a_xx + 2*t
b_t = 0.5*b_xx
c_t = c_xx
b = 3*a on interface(core, coat)
dn(a) = 0.5*dn(b) on interface(core, coat)
-0.5*dn(b) = 2*(b - c) on interface(coat, shell)
0.5*dn(b) = dn(c) on interface(coat, shell)
dn(a) = 0 on x = 0
dn(c) = 0 on x = 3
a = 0 at t = 0
b = 0 at t = 0
c = 0 at t = 0
report stored = int(a at t = 1) + int(b at t = 1) + int(c at t = 1)
"""
# The notch's wall x = 0 lies in the face of a patch that holds some of its other side.
NOTCHED = """
domain (x, y) in box((-1, -1), (1, 1)) - polygon((0, 0), (0.4, 0), (0.2, 1), (0, 1))
field u
let g = atan2(x - 0.15, 0.4 - y)
lap(u) = 0
u = g on boundary
"""
WAVY = """
domain (x, y) in (box((0, 0), (2, 2)) where y < 1 + 0.3*sin(3*x))
field u
let g = exp(x)*sin(y)
lap(u) = 0
dn(u) + u = dn(g) + g on boundary
exact u = g
report area = int(u/u)
"""


def test_windows_keep_the_heat_of_three_bodies_that_start_at_rest():
    solution = pinnc.parse(WARMING).solve(time=60)
    assert solution.summary["status"] == "converged" and solution.approximation.window_tolerance
    assert solution.summary["reports"]["stored"] == pytest.approx(1, rel=1e-4)
    assert solution.eval("b", x=1.0, t=0.5) == pytest.approx(3 * solution.eval("a", x=1.0, t=0.5), rel=1e-3)


def test_a_solve_on_facets_has_the_digits_of_the_true_wall():
    summary = pinnc.parse(WAVY).solve(tol=1e-6, time=60).summary
    assert summary["status"] == "converged" and summary["errors"]["u"] < 1e-7
    assert summary["reports"]["area"] == pytest.approx(2 + 0.1 * (1 - np.cos(6)), rel=1e-7)


def test_a_wall_that_is_only_roughly_known_limits_the_estimate(monkeypatch):
    monkeypatch.setattr(Domain, "stand_in_error", lambda self, regions=(): 2e-3)
    summary = pinnc.parse(WAVY).solve(time=60).summary
    assert summary["status"] == "not_converged" and "curved walls" in summary["message"]
    assert summary["error_estimate"] >= 2e-3


def test_a_point_of_a_wall_is_read_on_its_own_side():
    solution = pinnc.parse(NOTCHED).solve(time=60)
    assert solution.summary["status"] == "converged"
    assert solution.eval("u", x=0.0, y=0.95) == pytest.approx(np.arctan2(-0.15, -0.55), abs=1e-3)
