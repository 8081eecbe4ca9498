"""Data in place of conditions: what is smoothed, and the fit against one that is worked out in a basis of solutions."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.polynomial.legendre import leggauss

import pinnc
from pinnc import codegen
from pinnc.collocation.splines import smoothed
from pinnc.estimate import ladder
from pinnc.estimate.gaps import Gap
from pinnc.estimate.likelihood import Affine, likeliest
from pinnc.plan import make_plan
from pinnc.spec import Settings

ROD = "domain x in [0, 1]\ntime t in [0, 1]\nfield u\nu_t = u_xx\n"
PLATE = "domain (x, y) in [0, 1]^2\nfield u\nlap(u) = 0\n"
BALL = "domain x in [0, 1]\ntime t in [0, 1]\nfield u\nu_t = u_xx + 2*u_x/x\nu = 1 at t = 0\n"
WIND = "domain x in [0, 1]\ntime t in [0, 1]\nfield u\nu_t + u_x = 0\nu = x at t = 0\n"


def observing(text, folder, header, rows, noise=""):
    np.savetxt(folder / "u.csv", rows, delimiter=",", header=header, comments="")
    return pinnc.parse(f'{text}\nobserve u from "u.csv" {noise}', folder=folder)


@pytest.mark.parametrize(
    ("text", "groups"),
    [
        (ROD + "u = 0 on boundary\nu = x at t = 0", ()),
        (ROD + "u = 0 on boundary", (("u",),)),
        (ROD + "u = 0 on x = 0\nu = x at t = 0", (("u",),)),
        (ROD + "field q(t)\nu = 0 on x = 0\nu_x = q on x = 1\nu = x at t = 0", (("q",),)),
        (PLATE + "u = x on boundary", ()),
        (PLATE + "u = x on x = 0 or x = 1 or y = 0", (("u",),)),
        (BALL + "u = 0 on x = 1", ()),
        (WIND + "u = 0 on x = 0", ()),
        (WIND, (("u",),)),
        ("time t in [0, 1]\nfield u\nu'' = -u", ()),
    ],
)
def test_only_a_function_that_is_left_free_is_smoothed(tmp_path, text, groups):
    problem = observing(text, tmp_path, "x,y,t,u", np.full((2, 4), 0.5))
    assert smoothed(codegen.load(problem.derive().system)) == groups


def harmonics(z, order=0):
    """The real and imaginary parts of a derivative of each power of z: (points, functions)."""
    powers = np.column_stack([np.polyval(np.polyder(np.eye(k + 1)[0], order), z) + 0 * z for k in range(44)])
    return powers, np.hstack([powers.real, powers.imag[:, 1:]])


def test_a_plate_without_conditions_is_the_smoothed_fit_of_harmonic_functions(tmp_path):
    rng = np.random.default_rng(0)
    points, where = rng.uniform(0.1, 0.9, (100, 2)), rng.random((50, 2))
    z, elsewhere = (own @ [1, 1j] - (0.5 + 0.5j) for own in (points, where))
    values = np.log(z + 1).real + rng.normal(0, 0.01, len(z))
    solution = observing(PLATE, tmp_path, "x,y,u", np.column_stack([points, values]), "noise 0.01").solve()
    nodes, weights = leggauss(48)
    third = harmonics((nodes[:, None] + 1j * nodes).ravel() / 2, 3)[0] * np.sqrt(np.kron(weights, weights))[:, None]
    # The squares of the eight third derivatives of Re f add up to 4 |f'''|^2, and the rule's weights to 4.
    bend = np.block([[third.real, third.imag[:, 1:]], [third.imag, -third.real[:, 1:]]])
    best = likeliest(Affine(harmonics(z)[1] / 0.01, -values / 0.01), [Affine(bend, np.zeros(len(bend)))], 1.0)
    summary, basis, at = solution.summary, harmonics(elsewhere)[1], dict(zip("xy", where.T, strict=True))
    error = np.std(solution.eval("u", **at) - basis @ best.change) / np.std(basis @ best.change)
    assert summary["status"] == "converged"
    assert max(error, summary["error_estimate"]) < summary["smoothed"]["u"]["standard_error"] / 100
    assert summary["smoothed"]["u"]["weight"] == pytest.approx(best.weights[0], rel=0.02)
    assert solution.error("u", **at) == pytest.approx(np.linalg.norm(basis @ best.spread, axis=1), rel=0.03)


SOURCE = "domain x in [0, 1]\nfield u, f\nu = 0 at x = 0\n"


def test_a_source_far_from_all_data_is_called_undetermined(tmp_path):
    x = np.linspace(0, 0.4, 40)
    rows = np.column_stack([x, np.sin(9 * x) + np.random.default_rng(0).normal(0, 0.01, len(x))])
    solution = observing(SOURCE + "u' = f", tmp_path, "x,u", rows, "noise 0.01").solve()
    summary, (inside, beyond) = solution.summary, solution.error("f", x=[0.2, 0.9])
    assert summary["status"] == "not_converged"
    assert "the data leave `f` undetermined" in summary["message"]
    assert "near x = 1" in summary["message"]
    assert 0.2 < summary["smoothed"]["f"]["undetermined"] < 0.6
    assert summary["error_estimate"] < 1e-3
    assert beyond > 100 * inside


def test_an_unknown_that_only_the_smoothing_decides_is_not_certified(tmp_path):
    x = np.linspace(0, 1, 40)
    text = SOURCE + "unknown c = 1 in [0.5, 2]\nc*u' = f"
    summary = observing(text, tmp_path, "x,u", np.column_stack([x, np.sin(5 * x)])).solve().summary
    assert summary["status"] == "not_converged"
    assert "the data do not determine `c`" in summary["message"]


def test_exact_final_values_do_not_determine_a_ripple_that_has_decayed(tmp_path):
    x = np.linspace(0, 1, 40)
    rows = np.column_stack([x, np.ones_like(x), np.sin(np.pi * x) * np.exp(-(np.pi**2) / 10)])
    text = ROD.replace("u_xx", "u_xx/10") + "u = 0 on boundary"
    solution = observing(text, tmp_path, "x,t,u", rows).solve()
    summary, (first, last) = solution.summary, solution.error("u", x=0.4, t=[0, 1])
    assert summary["status"] == "not_converged"
    assert "the data do not determine the solution" in summary["message"]
    assert summary["error_estimate"] > 5e-3
    assert first > 1e-2 > 1e4 * last


def test_data_without_noise_have_their_standard_error_in_the_estimate(tmp_path):
    x = np.linspace(0, 0.5, 40)
    solution = observing(SOURCE + "u' = f", tmp_path, "x,u", np.column_stack([x, np.sin(3 * x).round(6)])).solve()
    assert solution.summary["error_estimate"] > solution.summary["smoothed"]["f"]["standard_error"] > 0


def test_the_plan_promises_no_patches_where_one_network_may_smooth(tmp_path):
    rows = np.full((2, 3), 0.5)
    for conditions, promised in (("u = x on boundary", True), ("u = x on x = 0", False)):
        notes = make_plan(observing(PLATE + conditions, tmp_path, "x,y,u", rows).derive().system, Settings()).notes
        assert notes[-1].startswith("patches") == promised


def test_exact_data_determine_a_source_whose_short_waves_they_feel_only_faintly(tmp_path):
    x = np.linspace(0, 1, 101)
    text = SOURCE + "u = 0 at x = 1\n-u'' = f"
    solution = observing(text, tmp_path, "x,u", np.column_stack([x, np.sin(3 * np.pi * x)])).solve(tol=1e-5)
    assert solution.summary["status"] == "converged"
    assert solution.eval("f", x=x) / (3 * np.pi) ** 2 == pytest.approx(np.sin(3 * np.pi * x), abs=1e-5)


def test_one_small_gap_after_a_large_one_does_not_show_that_a_smoothed_fit_has_settled(monkeypatch):
    """The gaps are those of a noisy flow without conditions, which the next rung moved by 4.1e-3."""
    monkeypatch.setattr(ladder, "balance", lambda judge: SimpleNamespace(ratio=1.0, leak=0.0))
    monkeypatch.setattr(ladder, "is_minimized", lambda system: False)
    task = SimpleNamespace(is_vast=False, system=None, smoothed=(("u",),))
    judge = SimpleNamespace(check=SimpleNamespace(task=task), ratio=0.04, damping=0.0, defect=1e-6)
    norms, mode = (
        SimpleNamespace(unknowns=(), numbers=(), outputs=("u",)),
        SimpleNamespace(amplification=1, defect=1e-6),
    )
    *lower, last = (
        ladder.Judgement(object(), {"u": Gap(gap, 1.0, 1.0)}, True, True, judge, norms, mode, gap, gap)
        for gap in (1.2e-3, 1.4e-2, 2.4e-3, 1.6e-3)
    )
    assert ladder._confirmed(last, lower).estimate > 4.1e-3
