"""Generated code against SymPy's evaluation and closed forms."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import sympy
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator
from sympy import Piecewise, Rational, exp, log, sqrt

from pinnc import codegen
from pinnc.diagnostics import PinncError
from pinnc.geometry import Boundary, Slice, Where, Whole
from pinnc.model.functions import NODES
from pinnc.model.nodes import NUDGE, Abs, Along, Clip, Grid, Maximum, Minimum, Over, Table, at, normal, sign
from tests.codegen.handmade import POINT, a, computed, expected, k, problem_of, s, t, u, v, x, y

UNARY = [sympy.sin, sympy.cos, sympy.tan, sympy.atan, sympy.tanh, sympy.sech, sympy.erf, sympy.erfc, Abs]


@pytest.mark.parametrize(
    "expression",
    [
        u.diff(t) + u * u.diff(x) - a * u.diff(x, 2),
        sum((index + 1) * function(u + k) for index, function in enumerate(UNARY)),
        sympy.asin(x) - sympy.acos(t) * sympy.atan2(u, v) + sympy.sinh(u) / sympy.cosh(v) ** 3 + sign(u - 9) * log(y),
        sympy.tan(x + sympy.pi / 2) + sympy.E,
        Minimum(u, v) - 2 * Maximum(u, a) + Clip(3 * v, -x, k),
        -(x**2) + (-x) ** 3 - (x - y) * (t - u) / (x * (y + v)) + 2**-x + x ** Rational(-2, 3) + (x**y) ** u,
        -1 / sqrt(y) - Rational(1, 3) / x + Rational(2, 3) ** x + (x - 2) ** 2.0,
        10**30 * x / (10**29 + 3**60 * y),
        exp(5000 * x) * exp(-1551),
        Rational(1, 10**500) * exp(3700 * x),
        Piecewise((u, (x > 0.5) | ~((y < 1) & (t <= 1))), (v, x >= 0), (1, True)),
        u.diff(x) * normal(0) + u.diff(y) * normal(1),
        at(u.diff(x, 2) + v, {x: y / 2, y: x}) - u.diff(x, 2),
        Along(exp(s - t) * at(u, {t: s}), s, 0, t),
        Along(y * Along(x * u, x, t, y), y, 2, x) + Along(k, s, 0, a),
        sympy.Add(*(sympy.sin(wave * x) for wave in range(1, 1001))),
        7,
    ],
    ids=range(17),
)
def test_residual_equals_sympy(expression):
    assert computed(problem_of(expression)) == pytest.approx(float(expected(expression)), rel=1e-11)


LEAVES = st.sampled_from(
    [x, y, t, a, k, u, v, u.diff(x), u.diff(x, 2), u.diff(y, 2), u.diff(x, y), v.diff(x, 2), at(u.diff(y, 2), {x: 1})]
) | st.fractions(-3, 3, max_denominator=7).map(Rational)


def _grown(parts):
    forms = [
        lambda p, q, r: p + q - r,
        lambda p, q, r: p * q + 2 * r,
        lambda p, q, r: p * (q - r),
        lambda p, q, r: p / (1 + q**2) - r,
        lambda p, q, r: (2 + sympy.sin(p)) ** sympy.tanh(q) * r,
        lambda p, q, r: Maximum(p, q) * Abs(r),
        lambda p, q, r: NODES["besselj"](1, p) * NODES["besselk"](2, 1 + q**2) + NODES["asinh"](r),
        lambda p, q, r: NODES["bessely"](0, 2 + sympy.sin(p)) / NODES["besseli"](0, sympy.atan(q)) - r,
        lambda p, q, r: NODES["acosh"](2 + p**2) * NODES["log10"](2 + q**2) + NODES["atanh"](sympy.sin(r) / 2),
        lambda p, q, r: NODES["floor"](p + sympy.pi / 9) + NODES["mod"](q + sympy.pi / 9, 1 + r**2),
        lambda p, q, r: Piecewise((sqrt(1 + q**2), p > sympy.pi / 9), (r, True)),
    ]
    return st.builds(lambda form, *operands: form(*operands), st.sampled_from(forms), parts, parts, parts)


@given(st.recursive(LEAVES, _grown, max_leaves=12))
def test_any_residual_equals_sympy(expression):
    value = expected(expression)
    assume(abs(value) < 1e6)
    assert computed(problem_of(expression)) == pytest.approx(float(value), rel=1e-9, abs=1e-9)


def test_abbreviations_and_their_derivatives():
    c, f, g, h = sympy.Symbol("c", real=True), *(sympy.Function(name, real=True)(x, y) for name in "fgh")
    abbreviations = {c: 2 * a, f: c * sympy.sin(x * y), g: f.diff(x) * x, h: g**2}
    expression = c * g.diff(y, 2) * u + at(f, {x: t}) - f + Along(h + at(g, {y: s}), s, 0, 1)
    problem = problem_of(expression, abbreviations=abbreviations)
    assert computed(problem) == pytest.approx(float(expected(problem.written_out(expression))), rel=1e-11)
    assert "def let_g_yy(" in codegen.generate(problem)


@pytest.mark.parametrize(("lower", "upper", "direction"), [(0, 1, 1), (1, 0, -1)])
def test_an_inner_integral_is_exact_across_kinks(lower, upper, direction):
    integrand = Abs(s - x) + Piecewise((1, 2 * s > t), (0, True)) + Maximum(s, 5)
    at_x, at_t = float(POINT[x]), float(POINT[t])
    exact = (at_x**2 + (1 - at_x) ** 2) / 2 + 1 - at_t / 2 + 5
    assert computed(problem_of(Along(integrand, s, lower, upper))) == pytest.approx(direction * exact, rel=1e-13)


def test_a_table_is_linear_between_its_knots():
    knots = (np.array([0, 0.2, 1]), np.array([0, 1, 1.5, 2]))
    grid = Grid("a.csv", "load", ("x", "y"), knots, np.random.default_rng(0).normal(size=(3, 4)))
    oracle = RegularGridInterpolator(knots, grid.values)
    assert computed(problem_of(Table(grid, x, y))) == pytest.approx(oracle((0.31, 1.37)))
    assert computed(problem_of(Table(grid, x, y).diff(y))) == pytest.approx(
        2 * (oracle((0.31, 1.5)) - oracle((0.31, 1)))
    )
    area = np.trapezoid(oracle([(knot, 1.37) for knot in knots[0]]), knots[0])
    assert computed(problem_of(Along(Table(grid, x, y), x, 0, 1))) == pytest.approx(area, rel=1e-13)


def test_the_nudge_follows_the_size_of_the_domain():
    assert computed(problem_of(NUDGE * x)) == pytest.approx(2e-13 * 0.31, abs=0)


F = sympy.Function("f", real=True)(x)


@pytest.mark.parametrize(
    ("expression", "slope"),
    [
        (Piecewise((a * sqrt(u), u > 0), (3 * u, True)), 3),
        (Piecewise((3 * u, u < 0), (k * log(u), u < 1), (exp(-1000 * u), True)), 3),
        (Piecewise((F * u, x > 1), (u, True)), 1),
        (Along(Piecewise((log(u + s), s > 1), (u, True)), s, 0, 1), 1),
        (sympy.sech(1000 * k * u) + a / sympy.cosh(1000 * u), 0),
        (u + sqrt(k * x) + (a * x) ** Rational(1, 3), 1),
        (u ** (k + Rational(3, 4)), -2),
    ],
    ids=range(7),
)
def test_gradients_are_finite(expression, slope):
    system = codegen.load(problem_of(expression, abbreviations={F: a * log(x - 1)}))
    numbers = jnp.array([number.value for number in system.numbers])
    value, (by_numbers, by_reads) = jax.value_and_grad(system.residuals[0].compute, (2, 3))(
        jnp.zeros(3), jnp.zeros(2), numbers, (jnp.array(-1.0),)
    )
    assert math.isfinite(value)
    assert np.isfinite(by_numbers).all()
    assert by_reads[0] == pytest.approx(slope)


def test_an_integral_that_varies_is_summed_inside_the_term():
    outflow = Over(u.diff(x) * normal(0) + u.diff(y) * normal(1), Boundary(), (x, y))
    sources = Along(Along(u.diff(x, 2) + u.diff(y, 2), x, 0, 1), y, 0, 2)
    assert computed(problem_of(outflow)) == pytest.approx(float(expected(sources)), rel=1e-11)
    assert computed(problem_of(Along(Over(s * x, Slice(1, 2.0), (x, y, t)), s, 0, y))) == pytest.approx(1.37**2 / 4)
    with pytest.raises(PinncError, match="changes with a coordinate"):
        computed(problem_of(Over(u, Where(Whole(), ("less", ("coordinate", 0), ("coordinate", 2))), (x, y))))


def test_a_long_chain_of_abbreviations():
    names = [sympy.Function(f"f{index}", real=True)(x) for index in range(1200)]
    chain = {name: earlier + 1 for name, earlier in zip(names, [x, *names], strict=False)}
    assert computed(problem_of(names[-1] + names[3], abbreviations=chain)) == pytest.approx(1204.62)
