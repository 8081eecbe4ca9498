"""Every entry of the table, in each place that computes it, against mpmath."""

import runpy

import jax
import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

from pinnc.codegen import runtime
from pinnc.derive.sampling import OPERATIONS as STEPPED
from pinnc.formula import evaluate
from pinnc.functions import FUNCTIONS
from pinnc.model.applications import BUILDERS
from pinnc.model.formulas import to_formula
from pinnc.model.ranges import range_of
from pinnc.networks.jets import along_one_axis, formula_jets
from tests.model.texts import ROD, refusal, values, x
from tests.results.made import HEAT, made

ORACLES = {"abs": abs, "mod": lambda a, b: a % b}


def oracle(name):
    return ORACLES.get(name) or getattr(mpmath, name)


def arguments(name):
    """The first argument, if there are two, and a place within the function's domain."""
    entry = FUNCTIONS[name]
    return (1.5,) * (len(entry.slopes) - 1), 0.4 + (entry.domain[0] == 1)


def in_jax(name):
    space = {}
    exec("\n".join([runtime.OPENING, *reversed(runtime.FUNCTIONS.values())]), space)
    return eval(runtime.in_jax(name), space)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_and_three_derivatives(name):
    first, z = arguments(name)
    expected = [float(part) for part in mpmath.diffs(lambda z: oracle(name)(*first, z), z, 3)]
    node = BUILDERS[name](*first, x)
    assert_allclose([float(node.diff(x, k).subs(x, z)) for k in range(4)], expected, rtol=1e-12, atol=1e-12)
    jets = formula_jets([to_formula(node, [x])], np.array([[z]]), {}, along_one_axis(3))
    assert_allclose(jets.ravel(), expected, rtol=1e-12, atol=1e-12)
    assert STEPPED[name](*first, np.asarray(z + 1e-30j)).imag / 1e-30 == pytest.approx(expected[1], 1e-12, 1e-12)
    lower, upper = range_of(node, {x: (z - 0.3, z + 0.3)})
    taken = evaluate(to_formula(node, [x]), [np.linspace(z - 0.3, z + 0.3)], {})
    assert lower - 1e-15 <= taken.min() <= taken.max() <= upper + 1e-15


WIDE = 10 ** np.r_[-290:290:20j, -3:3:40j]
UNIT = np.r_[WIDE[WIDE < 1], 1 - 10 ** np.r_[-15:-1:10j], 0.05:0.95:30j]
MODERATE = 10 ** np.r_[-20:-2:4j, -1:2.8:14j]


@pytest.mark.parametrize(
    ("name", "z"),
    [("asinh", np.r_[WIDE, -WIDE]), ("acosh", 1 + WIDE), ("atanh", np.r_[UNIT, -UNIT]), ("log10", WIDE)],
    ids=["asinh", "acosh", "atanh", "log10"],
)
def test_full_precision_over_the_whole_range(name, z):
    with jax.enable_x64(), mpmath.workdps(40):
        assert_allclose(jax.jit(in_jax(name))(z), [float(oracle(name)(one)) for one in z], rtol=1e-15)


@pytest.mark.parametrize("name", ["besselj", "bessely", "besseli", "besselk"])
def test_bessel_functions_have_full_precision(name):
    """Where they wave, the error is a share of their envelope."""
    waves, function = name in ("besselj", "bessely"), in_jax(name)
    z = np.r_[MODERATE, 1e6, 1e15] if waves else MODERATE
    with jax.enable_x64():
        found = jax.jit(jax.vmap(function, (0, None)))(orders := np.array([0, -1, 2.5]), z)
    for order, row in zip(orders, np.asarray(found), strict=True):
        expected = np.array([float(oracle(name)(order, one)) for one in z])
        assert (abs(row - expected) <= 2e-14 * (abs(expected) + waves * (z > 1) * z**-0.5)).all()


def test_jax_differentiates_a_bessel_function_at_many_points():
    """A callback that copies this much never returns on one core."""
    z, function = np.linspace(0.5, 3, 20_000), in_jax("besselk")
    with jax.enable_x64():
        curvature = jax.jit(jax.vmap(jax.grad(jax.grad(lambda z: function(0.5, z)))))(z)
    assert_allclose(curvature, np.sqrt(np.pi / 2 / z) * np.exp(-z) * (1 + 1 / z + 0.75 / z**2), rtol=1e-13)


@pytest.fixture(scope="module")
def heat():
    return made(HEAT, {"u": "0.2 + x*t/5"})


def test_eval_and_export_have_every_function_of_the_solution(heat, tmp_path):
    calls = {
        name: (*arguments(name), f"{name}({'1.5, ' * len(arguments(name)[0])}u + {arguments(name)[1] - 0.4})")
        for name in FUNCTIONS
    }
    text = f"({', '.join(call for *_, call in calls.values())})"
    expected = [float(oracle(name)(*first, z)) for name, (first, z, _) in calls.items()]
    assert_allclose(heat.eval(text, x=2.0, t=0.5), expected, rtol=1e-13)
    heat.export(tmp_path / "solution.py", text)
    (exported,) = runpy.run_path(str(tmp_path / "solution.py"))["FUNCTIONS"].values()
    assert_allclose(exported(2.0, 0.5), expected, rtol=1e-13)
    heat.export(tmp_path / "plain.py", "asinh(u)")
    assert "import scipy" not in (tmp_path / "plain.py").read_text()


def test_a_bessel_function_of_the_radius_is_smooth_at_the_origin():
    text = (
        "domain (x, y) in disk((0, 0), 1)\nparam k = 3\nlet r = sqrt(x^2 + y^2)\nfield u\nlap(u) = 1\nu = 0 on boundary"
    )
    forms = "lap(besselj(0, k*r))/k^2", "lap(lap(besseli(0, 2*r)))/16", "diff(besselj(2, k*r), x, 2)*4/k^2"
    found = made(text, {"u": "0"}).eval(f"({', '.join(forms)})", x=np.array([0, 1e-9, 0.5]), y=0.0)
    away = -mpmath.besselj(0, 1.5), mpmath.besseli(0, 1), 4 * mpmath.besselj(2, 1.5, derivative=2)
    assert_allclose(found, np.array([[-1, 1, 1], [-1, 1, 1], away], float), rtol=1e-13)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("floor(a/0.1)", 3),
        ("mod(-a, 0.25)", 0.2),
        ("sum(k, k, 1, floor(pi))", 6),
        ("floor(log10(1000))", 3),
        ("besselj(0, 2.404825557695773) + 1", 1),
        ("besselk(a, 1e9)", 0),
    ],
)
def test_constants(text, expected):
    assert float(*values(text, f"{ROD}param a = 0.3")) == pytest.approx(expected, abs=1e-15)


@pytest.mark.parametrize(
    "text", ["acosh(0.5)", "atanh(1)", "log10(0)", "bessely(0, 0)", "besselk(1, -1)", "besseli(0, 1e3)"]
)
def test_a_constant_without_a_real_value_is_refused(text):
    assert "5:11: error: this constant is" in refusal(f"{ROD}param a = {text}")


def test_a_new_word_stays_a_name():
    text = f"{ROD}param floor = 2\nlet mod(z) = 3*z\nlet log10 = 5*x\nlet besselj(n, z) = n + z"
    assert values("floor + mod(x) + log10(x = 1) + besselj(1, x)", text) == [8 + 4 * x]


@pytest.mark.parametrize(
    ("call", "hint"),
    [
        ("J0(x)", "besselj(0, z)"),
        ("jv(1, x)", "besselj(n, z)"),
        ("BesselK(0, x)", "besselk(n, z)"),
        ("arcsinh(x)", "asinh"),
        ("fmod(x, 1)", "mod"),
        ("ceil(x)", "-floor(-z)"),
    ],
)
def test_other_spellings(call, hint):
    assert f"did you mean `{hint}`?" in refusal(f"{ROD}let f = {call}")
