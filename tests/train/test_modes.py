"""The lowest modes, from the text to the results, against closed forms."""

import csv

import numpy as np
import pytest
from scipy.optimize import brentq

import pinnc

ROD = "domain x in [0, 1]; field u; "
STRING = ROD + "eigenvalue lambda[3]; -u'' = lambda*u; u = 0 on boundary; report pitch = sqrt(lambda)/pi"
X = np.linspace(0, 1, 11)
CLAMPED = [brentq(lambda z: np.cos(z) * np.cosh(z) - 1, n * np.pi + 1, n * np.pi + 2) ** 4 for n in (1, 2, 3)]
BOUND = -(brentq(lambda z: z * np.tanh(z) - 200, 1, 300) ** 2)


def solved(text):
    return pinnc.parse(text.replace("; ", "\n")).solve()


@pytest.mark.parametrize(
    ("text", "known"),
    [
        (ROD + "eigenvalue k[3]; u'''' = k*u; (u, u') = 0 on boundary", CLAMPED),
        (ROD + "eigenvalue k; -u'' = k*u; u' = 0 at x = 0; u' = 200*u at x = 1", [BOUND]),
        (ROD + "eigenvalue k[4]; periodic x; u - u'' = k*u", 1 + (2 * np.pi * np.array([0, 1, 1, 2])) ** 2),
        ("domain x in [-inf, inf]; field u; eigenvalue k[3]; x^2*u - u'' = k*u; u = 0 on boundary", [1, 3, 5]),
        (
            "domain (x, y) in [0, pi]^2; field u; eigenvalue k[4]; -lap(u) = k*u; u = 0 on boundary",
            [2, 5, 5, 8],
        ),
        (
            "domain x in [0, 2*pi]; periodic x; field u in complex; eigenvalue k[3]; 0.09*u + 0.6i*u' - u'' = k*u",
            [0.3**2, 0.7**2, 1.3**2],
        ),
        (ROD + "eigenvalue k; periodic x; u + 10*u' - u'' = k*u", [1]),
    ],
    ids=["beam", "bound to a wall", "ring", "whole line", "square", "complex", "below a complex pair"],
)
def test_none_is_skipped_and_each_is_within_its_estimate(text, known):
    summary = solved(text).summary
    assert summary["status"] == "converged", summary["message"]
    for (name, value), true in zip(summary["unknowns"].items(), known, strict=True):
        assert value == pytest.approx(true, rel=max(summary["estimates"][name], 1e-12))


def test_hydrogen_in_si_units_has_its_levels_and_its_radii():
    summary = solved(
        "domain r in [0, inf]; coordinates spherical(r); param a = 5.29e-11; param rydberg = 2.18e-18; field u; "
        "eigenvalue E[2]; -rydberg*(a^2*lap(u) + 2*a*u/r) = E*u; u = 0 at r = inf; report radius = int(r*u^2)/a"
    ).summary
    assert summary["status"] == "converged"
    assert list(summary["unknowns"].values()) == pytest.approx([-2.18e-18, -2.18e-18 / 4], rel=1e-3, abs=0)
    assert list(summary["reports"].values()) == pytest.approx([1.5, 6], rel=1e-3)


def test_a_rigid_motion_has_the_eigenvalue_zero():
    summary = solved(ROD + "eigenvalue k[2]; -u'' = k*u; u' = 0 on boundary").summary
    assert summary["status"] == "converged"
    assert list(summary["unknowns"].values()) == pytest.approx([0, np.pi**2], rel=1e-4)
    assert summary["zero_within"]["k[1]"] < 1e-3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ROD + "eigenvalue k[2]; u'' = k*u; u = 0 on boundary", "there is no lowest eigenvalue"),
        (ROD + "eigenvalue k[3]; periodic x; u + 3*u' - u'' = k*u", "eigenvalue 2 is complex"),
        (
            ROD + "field v, w; eigenvalue k; 200*v - 30*u - u'' = k*u; -200*u - 30*v - v'' = k*v; -w'' = k*w; "
            "(u, v, w) = 0 on boundary",
            "eigenvalue 1 is complex, about -20.13",
        ),
    ],
)
def test_a_spectrum_with_no_lowest_real_modes_does_not_converge(text, cause):
    verdict = solved(text).verdict
    assert not verdict.converged
    assert cause in verdict.message


@pytest.fixture(scope="module")
def string(tmp_path_factory):
    solved(STRING).save(folder := tmp_path_factory.mktemp("modes") / "run")
    return pinnc.open_run(folder)


def test_a_mode_is_chosen_by_a_coordinate_and_is_normalized(string):
    modes = np.array([[1], [2], [3]])
    assert string.eval("u", x=X, mode=modes) == pytest.approx(np.sqrt(2) * np.sin(modes * np.pi * X), abs=1e-3)
    assert string.mode(2).eval("int(u^2)") == pytest.approx(1, rel=1e-6)
    assert string.eval("pitch") == pytest.approx([1, 2, 3], rel=1e-4)
    with pytest.raises(pinnc.PinncError, match="depends on `mode`"):
        string.eval("u", x=X)


def test_files_and_pictures_have_every_mode(string, tmp_path):
    string.export(tmp_path / "u.csv", grid=5)
    rows = list(csv.DictReader((tmp_path / "u.csv").read_text().splitlines()))
    assert [row["mode"] for row in rows] == [*"111112222233333"]
    assert float(rows[6]["u"]) == pytest.approx(np.sqrt(2), rel=1e-3)
    assert len(string.plot("u", kind="field")["u"].axes[0].lines) == 3


def test_the_complex_pair_of_a_small_vortex_is_not_skipped():
    """By finite differences, the lowest are 19.4, 93.5, 101 +/- 562i and 135.5."""
    verdict = (
        pinnc.parse("""
        domain (x, y) in box((0, 0), (2, 1))
        field u
        eigenvalue k[3]
        let g = 600*exp(-(((x - 0.5)^2 + (y - 0.5)^2)/0.16)^4)
        g*((x - 0.5)*u_y - (y - 0.5)*u_x) - lap(u) + 60*(1 + tanh(10*(x - 1)))*u = k*u
        u = 0 on boundary
    """)
        .solve(tol=1e-2)
        .verdict
    )
    assert not verdict.converged
    assert "complex" in verdict.message
