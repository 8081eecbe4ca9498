"""A run that an earlier release solved with `dot(a, grad(w))`, and `lap` in a coordinate `r`, keeps its meaning."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pinnc
from pinnc.results.recording import starting_point
from tests.cli.invoking import invoke

RUN = Path(__file__).with_name("format_1_misread")
R, Z = np.array([0.0, 0.3, 1.0]), np.array([0.2, 0.9, 0.5])
G, LAP_B, B = (
    np.c_[Z + 4 * R, R],
    np.array([0, 2]),
    np.c_[R * Z, R**2],
)  # as they were read: Cartesian, and a[i]*G[i][j]
Y = (G + LAP_B + B) / 2


def test_it_evaluates_as_it_was_solved():
    solution = pinnc.open_run(RUN)
    assert "lap(" in solution.definitions.controls["u[1]"]
    assert_allclose(solution.eval("y", r=R, z=Z), Y, atol=2e-3)
    assert_allclose(solution.eval("u", r=R, z=Z), Y - G, atol=2e-3)
    assert_allclose(solution.eval("turned((1, 0))", r=R, z=Z), np.c_[4 + Z, 1 + R] / 2, atol=2e-2)
    assert_allclose(solution.eval("lap(r^2)", r=R, z=Z), 2)
    with pytest.raises(pinnc.PinncError, match="two ways"):
        solution.eval("dot(y, grad(y))", r=R, z=Z)


def test_it_is_drawn_and_exported(tmp_path):
    assert invoke("plot", RUN, "u", "--out", tmp_path).exit_code == 0
    assert (tmp_path / "u.png").exists()
    assert invoke("export", RUN, tmp_path / "run.csv").exit_code == 0
    table = np.genfromtxt(tmp_path / "run.csv", delimiter=",", names=True)
    assert_allclose(table["y2"], (table["r"] + 2 + table["r"] ** 2) / 2, atol=2e-3)


def test_its_source_is_refused_and_once_mended_starts_from_it():
    text = (RUN / "problem.pinn").read_text()
    with pytest.raises(pinnc.PinncError, match=r"(?s)`r` is a radius.*two ways"):
        pinnc.parse(text)
    mended = pinnc.parse(text.replace("dot((1, 2), G)", "dot(transpose(G), (1, 2))") + "coordinates cartesian\n")
    assert set(starting_point(pinnc.open_run(RUN), mended.derive().system).functions) == {
        "y[1]",
        "y[2]",
        "p[1]",
        "p[2]",
    }
