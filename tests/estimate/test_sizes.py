"""How a solve on a domain whose size varies is judged and described."""

import numpy as np
import pytest

import pinnc
from pinnc import codegen
from pinnc.collocation.task import Task
from pinnc.estimate.findings import place
from pinnc.estimate.norms import Norms

WAVE = "unknown L = 3\ndomain x in [0, L]\nfield u\nu' = cos(x)\nu = 0 at x = 0\nint(u) = 1\n"


def test_a_wrong_size_is_an_error_in_the_function():
    """With L = pi/2 and a size off by the share e, sin(x) is off by e*x*cos(x)."""
    problem = pinnc.parse(WAVE.replace("L = 3", "L = 1.5"))
    solution, system = problem.solve(time=120), codegen.load(problem.derive().system)
    better = solution.approximation.ordered(system.numbers)
    task = Task(system, solution.plan.settings, solution.plan.stages[-1], np.random.default_rng(0), {"L": 1.0})
    judged = better.with_numbers({"L": better.numbers["L"] * (1 + 1e-4)})
    x = np.linspace(0, np.pi / 2, 1001)
    expected = 1e-4 * np.sqrt(np.mean((x * np.cos(x)) ** 2))
    assert Norms(task.sized_for(better), better).gaps(judged, better)["u"].error == pytest.approx(expected, rel=0.02)


def test_a_place_is_named_by_its_share_of_the_size():
    assert place(codegen.load(pinnc.parse(WAVE).derive().system), np.array([0.25])) == "x/L = 0.25"


def test_a_ranged_report_may_pass_through_zero():
    text = "param k in [1, 2]\ntime t in [0, 1]\nfield y\ny' = -k*y\ny = 1 at t = 0\nreport gap = y(t = 1) - 0.2\n"
    assert pinnc.parse(text).solve(time=120).verdict.converged


def test_a_priced_control_is_eliminated_whatever_the_final_time():
    text = "unknown T = 1\ntime t in [0, T]\nfield x\ncontrol u\nminimize T + int(u^2)/2\nx' = u\n"
    assert "control u: u = -p " in pinnc.parse(f"{text}x = 0 at t = 0\nx = 3 at t = T\n").derive().text


def test_the_best_radius_on_patches_is_no_saddle():
    """The cost is pi*R^4/8 - R."""
    text = "unknown R = 1\ndomain (x, y) in disk((0, 0), R)\nfield u\nminimize int(u) - R\n-lap(u) = 1\n"
    verdict = pinnc.parse(f"{text}u = 0 on boundary\n").solve(time=120, solver={"network": "patches"}).verdict
    assert verdict.converged
    assert verdict.unknowns["R"] == pytest.approx((2 / np.pi) ** (1 / 3), rel=1e-3)


def test_a_field_of_time_is_read_inside_a_domain_far_from_zero():
    text = "time t in [0, 1]\ndomain x in [5, 6]\nfield q(t), u\nu_t = u_xx\nq' = u(x = 5.5)\nu = 1 on boundary\n"
    solution = pinnc.parse(f"{text}(u, q) = (1, 0) at t = 0\n").solve(time=120)
    assert solution.eval("q(t = 0.5)") == pytest.approx(solution.eval("q", t=0.5), abs=1e-9)
