"""Complex problems from the text to the results, against closed forms."""

import csv

import jax
import numpy as np
import pytest

import pinnc

ROD = "domain x in [0, 1]; field u in complex; "
X = np.linspace(0, 1, 11)
K = 3 + 0.5j


def solved(text, **given):
    solution = pinnc.parse(text.replace("; ", "\n"), **given).solve()
    assert solution.verdict.converged, solution.verdict.message
    return solution


@pytest.mark.parametrize(
    "text",
    [
        "time t in [0, 2]; field u in complex; u' = 1i*abs(u)^2*u; u = 2 at t = 0; exact u = 2*exp(4i*t)",
        "domain (x, y) in [0, 1]^2; field u in complex; let g = (1i + 1e-14)*sin(x)*exp(y); lap(u) = 0; "
        "u = g on boundary; exact u = g",
    ],
    ids=["windows", "patches, with a tiny part"],
)
def test_the_error_of_the_whole_is_within_its_estimate(text):
    summary = solved(text).summary
    assert summary["estimates"]["re(u)"] == summary["estimates"]["im(u)"]
    assert summary["errors"]["re(u)"] == summary["errors"]["im(u)"] < summary["error_estimate"]


def test_a_part_of_a_number_that_is_zero_gets_no_digits():
    solution = solved(
        ROD + "unknown z = 9 + 1i in complex; -u'' = z*u; u = 0 on boundary; u'(x = 0) = 1i; guess u = 1i*x*(1 - x)"
    )
    assert solution.eval("z") == pytest.approx(np.pi**2, rel=1e-6)
    assert "re(z) = 9.8696" in solution.text
    assert "|im(z)| < " in solution.text


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    """Of a wavenumber, to a modulus and a real part; opened from its folder."""
    wave, folder = np.exp(1j * K * X), tmp_path_factory.mktemp("complex") / "run"
    text = ROD + "unknown k = 2.5 in complex; u' = 1i*k*u; u = 1 at x = 0; "
    text += 'observe abs(u), u from "d.csv" columns (abs(u) = "Amplitude") noise 0.01'
    solved(text, data={"d.csv": {"x": X, "Amplitude": abs(wave), "re(u)": wave.real}}).save(folder)
    return pinnc.open_run(folder)


def test_values_are_complex_in_python(fit):
    wave = np.exp(1j * K * X)
    assert fit.summary["unknowns"] == pytest.approx({"re(k)": K.real, "im(k)": K.imag}, rel=1e-5)
    assert fit.eval("(u, u')", x=X) == pytest.approx(np.column_stack([wave, 1j * K * wave]), rel=1e-4)
    assert fit.eval("arg(u)", x=X).dtype == float
    assert jax.jit(fit.function("conj(u)"))(X) == pytest.approx(wave.conj(), rel=1e-4)
    spreads = fit.summary["standard_errors"]
    assert fit.error("k") == pytest.approx(spreads["re(k)"] + 1j * spreads["im(k)"], rel=1e-3)


def test_files_have_two_columns(fit, tmp_path):
    (tmp_path / "points.csv").write_text("x\n1\n")
    (row,) = csv.DictReader("".join(fit.tabulate(tmp_path / "points.csv", ["u", "abs(u)"])).splitlines())
    end = np.exp(1j * K)
    expected = {"x": 1, "re(u)": end.real, "im(u)": end.imag, "abs(u)": abs(end)}
    assert {name: float(cell) for name, cell in row.items()} == pytest.approx(expected, rel=1e-4)
    fit.export(tmp_path / "u.csv", grid=11)
    table = np.loadtxt(tmp_path / "u.csv", delimiter=",", skiprows=1)
    assert table[:, 1] + 1j * table[:, 2] == pytest.approx(np.exp(1j * K * X), rel=1e-4)


def test_pictures_show_the_modulus_and_the_phase(fit):
    pictures = fit.plot(kind="field")
    assert list(pictures) == ["abs_u", "arg_u"]
    x, phase = pictures["arg_u"].axes[0].lines[0].get_data()
    assert phase == pytest.approx(K.real * x, abs=1e-4)
