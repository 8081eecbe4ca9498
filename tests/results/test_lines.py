"""Solutions on half lines and whole lines: known values, results in the user's coordinates, and an honest verdict."""

import functools
import runpy
from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.special import erfc

import pinnc
from pinnc.diagnostics import PinncError
from pinnc.results.tails import along_lines

PLATE = """
domain x in [0, inf]
param L = 1e-6
field f
2*L^2*f''' + f*f'' = 0
(f, f') = 0 at x = 0
f' = 1 at x = inf
report shear = L*f''(x = 0)
report thickness = int(1 - f')/L
"""
SHEAR, THICKNESS = 0.332057336215, 1.72078765752


@functools.cache
def plate():
    return pinnc.parse(PLATE).solve(tol=1e-6)


def test_blasius_in_any_units():
    assert plate().verdict.converged
    assert plate().verdict.reports == pytest.approx({"shear": SHEAR, "thickness": THICKNESS}, rel=1e-6)


def test_values_far_out_and_at_infinity():
    far = np.array([2e-5, 1e-3, 1.0])
    assert plate().eval("f", x=far) == pytest.approx(far - 1e-6 * THICKNESS, rel=1e-6)
    assert plate().eval("(f', (x - f)/L)", x=np.inf) == pytest.approx([1, THICKNESS], rel=1e-6)
    for text, point, message in (("f", np.inf, "no finite limit"), ("f", -1e-6, "outside"), ("int(f)", 0, "converge")):
        with pytest.raises(PinncError, match=message):
            plate().eval(text, x=point)


def test_a_saved_run_and_an_export_have_the_same_values(tmp_path):
    points = np.array([0, 3e-6, 1e-2])
    plate().save(tmp_path / "run")
    plate().export(tmp_path / "f.py")
    own = (pinnc.open_run(tmp_path / "run").function("f"), runpy.run_path(str(tmp_path / "f.py"))["f"])
    with jax.enable_x64():
        for function in own:
            assert np.asarray(function(points)) == pytest.approx(plate().eval("f", x=points), rel=1e-8, abs=1e-14)


def test_the_window_holds_the_layer():
    assert 4e-6 < plate().placement.hull.upper[0] < 8e-6


def test_a_solution_that_fails_far_out_does_not_converge():
    """The same networks, held to a source that begins a million lengths away."""
    text = PLATE.replace("f*f'' = 0", "f*f'' = L/(x + L)*exp(-1e3*sqrt(L)/sqrt(x + L))")
    solution = plate()
    other = pinnc.parse(text).lowered
    mapped = solution.problem.change()(other.unmapped.equations[0].residual)
    problem = replace(solution.problem, equations=(replace(other.equations[0], lhs=mapped, rhs=0),))
    assert along_lines(solution.verdict, solution.problem, solution.approximation, 1e-6).converged
    verdict = along_lines(solution.verdict, problem, solution.approximation, 1e-6)
    assert not verdict.converged
    assert "does not hold all the way to x = inf" in verdict.message


@pytest.mark.parametrize(
    "equations",
    [
        "field u, a\na' = -a\nu' = a - 1e-6*u^2\na = 1 at x = 0",
        "field u\nu' = exp(-x) + 2e-4/(1 + x)^1.05",
    ],
    ids=["a slow decay", "a slow source"],
)
def test_a_small_residual_that_adds_up_far_out_bars_convergence(equations):
    """Both settle at about 1 within a few lengths, but end at 0 and at 1.004."""
    text = f"domain x in [0, inf]\n{equations}\nu = 0 at x = 0\nreport end = u(x = inf) + 1"
    verdict = pinnc.parse(text).solve().verdict
    assert not verdict.converged
    assert "does not hold all the way" in verdict.message


def test_heat_from_a_step_on_a_whole_line():
    text = """
    domain x in [-inf, inf]
    time t in [1, 2]
    field u
    u_t = u_xx
    u = erfc((x - 50)/2) at t = 1
    u = 2 at x = -inf
    u = 0 at x = inf
    """
    solution, points = pinnc.parse(text).solve(), np.array([-np.inf, 0, 47, 50.5, 55, 1e9])
    assert solution.verdict.converged
    assert solution.eval("u", x=points, t=2) == pytest.approx(erfc((points - 50) / np.sqrt(8)), abs=1e-4)
