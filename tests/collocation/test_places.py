"""Reads at places that the solution decides: whole solves against closed forms, and places that leave the domain."""

import math

import jax
import numpy as np
import pytest

import pinnc
from pinnc.diagnose.strays import stray_read
from pinnc.estimate.norms import Norms
from pinnc.networks.batch import input_jets
from pinnc.networks.features import traced_jets
from pinnc.networks.jets import Basis
from pinnc.spec import Network
from tests.collocation.test_jacobians import differenced, rows_of

ROD = "domain x in [0, 1]\nfield u\nunknown a = 0.8\n"
GROWTH = ROD + "u' = u\nu = 1 at x = 0\n"
SOLVED = {
    "a place": (
        ROD.replace("0.8", "0.8 in [0, 1]") + "u'' = 9*u\nu = 1 at x = 0\nu' = 0 at x = 1\nu(x = a) = 0.5",
        1 - math.acosh(math.cosh(3) / 2) / 3,
    ),
    "a limit": (GROWTH + "int(u(x = s), s, 0, a) = 1", math.log(2)),
    "a jump under an integral": (GROWTH + "int(if(s/a < 1, u(x = s), 0), s, 0, 1) = 1", math.log(2)),
    "a jump at a total": (GROWTH + "int(if(s < a*int(u)/(exp(1) - 1), u(x = s), 0), s, 0, 1) = 1", math.log(2)),
}


@pytest.mark.parametrize(("text", "expected"), SOLVED.values(), ids=SOLVED)
def test_an_unknown_place_is_found(text, expected):
    summary = pinnc.parse(text).solve(tol=1e-7).summary
    assert summary["status"] == "converged"
    assert summary["unknowns"]["a"] == pytest.approx(expected, rel=1e-7)


def test_the_norms_reads_each_approximation_at_its_own_place():
    rows, first = rows_of(
        GROWTH + "u(x = a) = 2\nreport r = u(x = a)\nreport near = u(x = 0.8)\nreport far = u(x = 0.4)"
    )
    norms, second = Norms(rows.task, first), first.with_numbers({"a": 0.4})
    near, far = (norms.numbers[name].evaluate(first).values[0] for name in ("near", "far"))
    assert near != pytest.approx(far)
    for approximation, expected in ((second, far), (first, near), (second, far)):
        assert norms.numbers["r"].evaluate(approximation).values[0] == pytest.approx(expected, rel=1e-13)


DELAY = "time t in [1, 2]\nfield u\nunknown a = 0.5\nu = 1 at t = 1\nu(t = 2) = 3\n"
DISK = "domain (x, y) in disk((0, 0), 1)\nfield u\nunknown a = 0.5\nlap(u) = 1\nu = 0 on boundary\n"
STRAYS = {
    "a condition": (GROWTH + "u(x = a) = 2", 1.0, 1.01, "(line 6) reads `u` at x = 1.01, outside the domain, with `a"),
    "a report": (GROWTH + "u(x = 1) = a\nreport r = if(u(x = a) > 9, 1, 0)", 0.0, -0.1, "`r` (line 7) reads `u`"),
    "a limit": (GROWTH + "int(u(x = s), s, 0, a) = 1", 1.0, 1.01, "at x = 1.009,"),
    "a short delay": (DELAY + "u' = u(t = t - a)", 0.0, 0.0011, "at t = 0.9989,"),
    "a delay with too little history": (DELAY + "u' = if(t > 1.5, u(t = t - a), 1)", 0.5, 0.6, "at t = 0.9"),
    "a corner of the box": (DISK + "u(x = a, y = a) = -0.1", 0.7, 0.8, "at x = 0.8, y = 0.8,"),
    "no number": (GROWTH + "u(x = sqrt(a)) = 2", 0.5, -0.5, "at x = nan,"),
}


@pytest.mark.parametrize(("text", "inside", "outside", "words"), STRAYS.values(), ids=STRAYS)
def test_a_read_outside_the_domain_is_found(text, inside, outside, words):
    rows, approximation = rows_of(text)
    assert stray_read(rows.task, approximation.with_numbers({"a": inside})) is None
    assert words in stray_read(rows.task, approximation.with_numbers({"a": outside})).message


def test_a_periodic_axis_has_no_outside_nor_has_one_that_the_function_lacks():
    text = "domain x in [0, 1]\ntime t in [1, 2]\nperiodic x\nfield u(x)\nunknown a = 7.3\nu - u_xx = 1\nu(x = a) = 1"
    rows, approximation = rows_of(text)
    assert stray_read(rows.task, approximation) is None


def test_traced_features_and_their_slopes_are_those_on_the_host():
    x, y = ("coordinate", 0), ("coordinate", 1)
    root = ("if", ("and", ("less", 0.0, x), ("not", ("less", y, -9.0))), ("pow", x, ("parameter", "p")), 0.0)
    corner = ("imag", ("pow", ("add", x, ("mul", ("complex", 0.0, 1.0), y)), 2 / 3))
    network = Network((root, ("erf", ("max", x, y)), ("atan2", y, ("abs", x))), (1.0,) * 3, (corner,))
    basis, points = Basis.spanning([(((0, 0), 1.0), ((1, 1), 1.0))]), np.array([[0.5, 0.2], [-0.3, 0.4]])
    weights = np.random.default_rng(0).normal(size=(len(basis.components), 4, 2))

    def on_host(step):
        return np.sum(weights * input_jets(network, points + step, {"p": 0.5}, basis))

    def traced(at):
        return (weights * traced_jets(network, (("p", 0.5),), basis, at.T)).sum()

    with jax.enable_x64():
        value, gradient = jax.jit(jax.value_and_grad(traced))(points)
    assert float(value) == pytest.approx(on_host(0.0), rel=1e-12)
    expected = [differenced(on_host, direction) for direction in np.eye(4).reshape(4, 2, 2)]
    np.testing.assert_allclose(np.ravel(gradient), expected, rtol=1e-6)
