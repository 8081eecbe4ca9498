"""Solutions on domains whose size varies are given in the user's coordinates."""

import runpy
from dataclasses import replace

import jax
import numpy as np
import pytest

import pinnc
from pinnc.results.placement import Placement
from pinnc.results.recording import starting_point
from pinnc.results.sizes import unless_collapsed

# With u = sqrt(2), T = 3/sqrt(2) and p = -u.
FREE = (
    "unknown T = 1\ntime t in [0, T]\nfield x\ncontrol u\nminimize T + int(u^2)/2\n"
    "x' = u\nx = 0 at t = 0\nx = 3 at t = T\nreport early = x(t = 1)\n"
)
# With s = 1 + 2*t and u = x^2 + 2*t.
MOVING = (
    "time t in [0, 1]\nfield s(t), u\ndomain x in [-t, s]\nu_t = u_xx\nu = x^2 + 2*t on boundary\n"
    "s*s' = dn(u) on x = s\ns = 1 at t = 0\nu = x^2 at t = 0\n"
)
FAMILY = "param T in [1, 3]\ntime t in [0, T]\nfield y\ny' = 1/T - y\ny = 0 at t = 0\nreport last = y(t = T)\n"
FIT = "unknown L = 1\ndomain x in [0, L]\nfield u\n-u'' = 2\nu = 0 on boundary\nobserve u from \"u.csv\"\n"


def close(found, expected, tolerance=1e-3):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


@pytest.fixture(scope="module")
def free(tmp_path_factory):
    pinnc.parse(FREE).solve(time=120).save(folder := tmp_path_factory.mktemp("free") / "run")
    return pinnc.open_run(folder)


@pytest.fixture(scope="module")
def moving():
    return pinnc.parse(MOVING).solve(time=120)


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    (folder / "u.csv").write_text("x,u\n" + "".join(f"{x},{x * (1.7 - x)}\n" for x in (0.2, 0.6, 1.1, 1.5)))
    return pinnc.parse(FIT, folder=folder).solve(time=120)


def test_a_free_time_with_its_control_and_adjoint_after_reopening(free):
    assert free.verdict.converged
    close([free.verdict.unknowns["T"], free.verdict.reports["early"]], [3 / 2**0.5, 2**0.5])
    close(free.eval("(x, x', u, p, t)", t=2.0), [8**0.5, 2**0.5, 2**0.5, -(2**0.5), 2])
    close(free.eval("int(x)"), 4.5 / 2**0.5)
    with pytest.raises(pinnc.PinncError, match=r"t = 2.2 is outside the domain\nhint: .* t in \[0, 2.12"):
        free.eval("x", t=2.2)


def test_values_and_slopes_where_the_ends_move(moving):
    assert moving.verdict.converged
    x, t = np.array([-0.5, 0.9, 2.5]), np.array([0.6, 0.0, 1.0])
    close(moving.eval("(u, u_x, u_t, s)", x=x, t=t), np.c_[x**2 + 2 * t, 2 * x, 2 + 0 * x, 1 + 2 * t], 5e-3)
    close(moving.eval("int(u, x)", t=1), 28 / 3 + 8, 1e-2)
    close(jax.grad(moving.function("u"), (0, 1))(1.5, 0.5), [3, 2], 5e-3)
    with pytest.raises(pinnc.PinncError, match=r"x = 2.5, t = 0.5 is outside the domain"):
        moving.eval("u", x=2.5, t=0.5)


def test_exports_cover_the_domain_as_it_moves(moving, tmp_path):
    moving.export(tmp_path / "u.npz", "u", grid=6)
    with np.load(tmp_path / "u.npz") as saved:
        x, t, u = saved["x"][:, None], saved["t"], saved["u"]
    close(x.ravel(), np.linspace(-1, 3, 6))
    inner = np.minimum(x + t, 1 + 2 * t - x)
    assert np.isnan(u[inner < -0.01]).all()
    close(u[inner > 0.01], (x**2 + 2 * t)[inner > 0.01], 5e-3)
    moving.export(tmp_path / "u.py", "u")
    close(runpy.run_path(tmp_path / "u.py")["u"](x=[-0.5, 2.0], t=0.75), [1.75, 5.5], 5e-3)


def test_a_snapshot_ends_where_the_domain_does(moving):
    (panel,) = moving.plot("u", kind="field", at={"t": 0.5})["u"].axes
    x, u = panel.lines[0].get_data()
    close(x[np.isfinite(u)][[0, -1]], [-0.5, 2])
    close(u[np.isfinite(u)], x[np.isfinite(u)] ** 2 + 1, 5e-3)


def test_a_length_is_fitted_to_data_beyond_its_first_guess(fit):
    assert fit.verdict.converged
    close(fit.verdict.unknowns["L"], 1.7, 1e-5)
    panel = fit.plot(kind="data")["u_data"].axes[0]
    close(panel.collections[-1].get_offsets()[:, 0], [0.2, 0.6, 1.1, 1.5], 1e-12)
    x, u = panel.lines[0].get_data()
    close([x[-1], abs(u - x * (1.7 - x)).max()], [1.7, 0], 1e-5)


def test_a_ranged_report_is_judged_evaluated_and_drawn():
    solution = pinnc.parse(FAMILY).solve(time=120)
    assert solution.verdict.converged
    assert solution.verdict.estimates["last"] < 1e-3
    assert "last is a function of T" in solution.text
    close(solution.eval("y_T", t=1, T=2), (np.exp(-1) - 1) / 4)
    ends, last = solution.plot("last")["last"].axes[0].lines[0].get_data()
    close(last, (1 - np.exp(-ends)) / ends)
    close(solution.eval("last", T=ends[::500]), last[::500], 1e-12)


def test_an_earlier_solution_is_stretched_to_fit(free):
    """From the free time to a fixed one of 6, where the same path takes longer."""
    longer = pinnc.parse(FREE.replace("unknown T = 1", "param T = 6")).derive().system
    start = starting_point(free, longer)
    close(replace(free.quantity("x"), problem=longer, trained=start, placement=None).values({0: [2.0]}, 1), [1])


@pytest.mark.parametrize(("size", "converged"), [(1e-6, True), (0.0, False), (-1.0, False)])
def test_a_size_that_is_not_positive_has_not_converged(free, size, converged):
    verdict = replace(free.verdict, unknowns={"T": size})
    verdict = unless_collapsed(verdict, Placement.of(free.problem, free.approximation))
    assert (verdict.converged, "has shrunk to nothing" in verdict.message) == (converged, not converged)
