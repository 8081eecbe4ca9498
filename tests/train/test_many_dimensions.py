"""More than four dimensions: answers that are no polynomials, and those that the networks cannot follow."""

import runpy

import jax
import numpy as np
import pytest

import pinnc
from pinnc.networks.jets import Basis
from pinnc.networks.polynomials import Factors, Product

POINTS = np.random.default_rng(0).uniform(size=(400, 5))
ARCH = "*".join(f"sin(pi*x[{k}])" for k in range(1, 6))


def solved(answer, operator="lap({0})", steps=20, tol=1e-3, time=None):
    text = f"""domain x in [0, 1]^5
field u
let g = {answer}
{operator.format("u")} = {operator.format("g")}
u = g on boundary
exact u = g
solver {{
  optimizer = gauss_newton(steps = {steps})
}}
"""
    return pinnc.parse(text).solve(tol=tol, time=time)


@pytest.fixture(scope="module")
def smooth():
    return solved("1/(1 + dot(x, x)/2) + sum(cos(k*x[k]), k, 1, 5)/10 + x[1]*x[4]")


def test_a_radial_function_with_a_sum_is_found(smooth):
    expected = 1 / (1 + (POINTS**2).sum(axis=1) / 2) + np.cos(POINTS * np.arange(1, 6)).sum(axis=1) / 10
    error = np.std(smooth.eval("u - x[1]*x[4]", x=POINTS) - expected) / np.std(smooth.eval("u", x=POINTS))
    assert smooth.summary["status"] == "converged"
    assert error < smooth.summary["error_estimate"] < 1e-3


def test_every_way_to_read_the_solution_agrees(smooth, tmp_path):
    values, slopes = smooth.eval("u", x=POINTS), smooth.eval("grad(u)", x=POINTS)
    smooth.save(tmp_path / "run")
    smooth.export(tmp_path / "module.py", "u", "grad(u)")
    exported = runpy.run_path(str(tmp_path / "module.py"))["FUNCTIONS"]
    np.testing.assert_array_equal(pinnc.open_run(tmp_path / "run").eval("u", x=POINTS), values)
    np.testing.assert_allclose(exported["u"](POINTS), values, atol=1e-8)
    np.testing.assert_allclose(exported["grad(u)"](POINTS), slopes, atol=1e-7)
    with jax.enable_x64():
        np.testing.assert_allclose(smooth.function("u")(POINTS), values, atol=1e-8)


def test_a_ripple_that_no_network_follows_is_within_the_estimate():
    """The solve that would confirm it uses up all the time."""
    summary = solved("dot(x, x) + sin(40*x[1]*x[2] + 50*x[3]*x[4]*x[5])/1e5", steps=10, tol=1e-6, time=5).summary
    assert summary["status"] == "not_converged"
    assert 1e-6 < summary["errors"]["u"] < summary["error_estimate"]


def test_a_mode_that_the_equation_barely_feels_bars_convergence():
    summary = solved(f"dot(x, x) + {ARCH}/5", "lap({0}) + 5*pi^2*(1 - 1e-5)*{0}", steps=10).summary
    assert summary["errors"]["u"] > 1e-3
    assert summary["status"] == "not_converged"


def test_the_tangents_of_a_product_are_its_derivatives_in_the_coefficients():
    rng, factors = np.random.default_rng(1), {0: Factors(3, 0, 1, False), 2: Factors(4, 0, 1, True)}
    factors[3] = Factors(2, -1, 2, False)
    derivative = (((0, 0), 1.0), ((1, 1), 1.0), ((2, 3), -2.0))
    basis, anchor = Basis.spanning([derivative]), rng.normal(size=9)

    def read(coefficients):
        own = dict(zip(factors, np.split(coefficients, [3, 7]), strict=True))
        terms = [
            factor * np.prod([own[a] @ one.derivatives(axes.count(a), POINTS[:, a]) for a, one in factors.items()], 0)
            for axes, factor in derivative[::2]  # it does not vary along the axis of the other
        ]
        return sum(terms)

    cotangents = np.outer(basis.select(derivative), np.ones(len(POINTS)))
    rows = np.concatenate(Product("u", anchor, factors=factors).rows(basis, POINTS.T, cotangents))
    np.testing.assert_allclose(rows, [read(anchor + step) - read(anchor) for step in np.eye(9)], atol=1e-10)
