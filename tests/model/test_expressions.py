"""Expressions lower to what a mathematician means by them."""

from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from pinnc.formula import evaluate
from pinnc.geometry import Whole
from pinnc.model.constants import literal
from pinnc.model.formulas import to_formula
from pinnc.model.nodes import Along, Delta, Flux, at
from tests.model.texts import PLATE, ROD, function, lowered, refusal, s, values, x, y, z

CUBE = "domain (x, y, z) in [0, 1]^3\nfield u, v[3], w[3]\nlap(v) = w\nlap(w) = 0\nlap(u) = 1\n"
R = sympy.Rational


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.1 + 1/3", R(13, 30)),
        ("-x^2", -(x**2)),
        ("2^3^2", 512),
        ("8/4/2*3", 3),
        ("1e-400 + 0.5^1e9 + erfc(1e200)", 0),
        ("sum(sum(j*x^k, j, 1, k), k, 1, 3)", x + 3 * x**2 + 6 * x**3),
        ("prod(x - k, k, 1, 2) + sum(k, k, 1, 0)", (x - 1) * (x - 2)),
        ("sum(if(k > 0, 1/k, 0), k, 0, 2)", R(3, 2)),
        ("g(g(x)) + g'(2)", x**9 + 12),
        ("diff(f, x, 2) + f_x + f'", -sympy.sin(x) + 2 * sympy.cos(x)),
        ("f(x = pi/6)", R(1, 2)),
        ("inner + inner((1, 2), (3, 4))", 14),
        ("y_d + E*I", 7),
        ("dot(grad(x^2), 3)[1] + div(x) + identity", 6 * x + 2),
        ("max(1, -inf, 3, 2) + min(4, 5) + clip(9, 0, 1)", 8),
        ("dn(x^2 + x)(x = 0) + 10*dn(x)(x = 1)", 9),
    ],
)
def test_closed_forms(text, expected):
    lets = "let f = sin(x)\nlet g(z) = z^3\nparam inner = 3\nlet y_d = 1\nparam E = 2\nparam I = E + 1\n"
    (value,) = values(text, ROD + lets)
    assert sympy.expand(value - expected) == 0


@given(st.from_regex(r"([0-9]{1,9}\.?[0-9]{0,9}|\.[0-9]{1,9})([eE][-+]?0{0,3}[0-9]{1,2})?", fullmatch=True))
def test_a_number_is_exact(text):
    assert literal(text) == R(Fraction(text))


@pytest.mark.parametrize(
    "identity",
    [
        "curl(grad(u))",
        "div(curl(v))",
        "curl(curl(v)) - grad(div(v)) + lap(v)",
        "trace(hess(u)) - lap(u)",
        "div(grad(v)) - lap(v)",
        "div(outer(v, w)) - dot(grad(v), w) - v*div(w)",
        "dot(grad(v), v) - grad(norm(v)^2)/2 - cross(curl(v), v)",
        "inner(grad(v), identity) - div(v)",
        "dot(w, transpose(grad(v))) - dot(grad(v), w)",
        "dot(transpose(grad(v)), w)[2] - dot(v_y, w)",
        "dn(v) - dot(grad(v), normal)",
        "grad(v)[1][2] - v[1]_y",
        "v_xy - diff(v_y, x)",
    ],
)
def test_identities_of_vector_calculus(identity):
    assert {sympy.expand(part) for part in values(identity, CUBE)} == {0}


def test_orientation_of_curl_and_cross():
    assert values("curl((-y, x, 0))", CUBE) == [0, 0, 2]
    assert values("cross((1, 0, 0), (0, z, 0))", CUBE) == [0, 0, z]
    assert values("(curl((-y, x)), cross((1, 0), (0, 1)))", PLATE) == [2, 1]
    assert values("curl(x*y)", PLATE) == [x, -y]


def test_suffixes_split_into_coordinates_with_digits_and_underscores():
    text = "domain (x1, x_2) in [0, 1]^2\nfield y_d\nlap(y_d) = 1\n"
    x1, x2 = sympy.symbols("x1 x_2", real=True)
    assert values("y_d_x1x_2x1", text) == [function("y_d", x1, x2).diff(x1, 2, x2)]


def test_a_vector_coordinate():
    text = "domain x in [0, 1]^3\nfield u\nlap(u) = 0\n"
    assert values("lap(dot(x, x)) + diff(x[2]^2, x[2])(x = (0, 1, 0))", text) == [8]


def test_a_dummy_variable_is_not_captured():
    (value,) = values("int(g(s), s, 0, x)", ROD + "let g(z) = int(z*s, s, 0, 1)\n")
    assert value.replace(Along, lambda f, *limits: sympy.integrate(f, limits)) == x**2 / 4


def test_integrals_over_one_coordinate():
    u = function("u", x, y)
    assert values("int(u, y)", PLATE) == [Along(u, y, 0, 1)]
    assert values("int(u(y = s), s, 0, y)", PLATE) == [Along(at(u, {y: s}), s, 0, y)]


@pytest.mark.parametrize(
    "shape",
    [
        "box((0.2, 0.1), (0.7, 0.6)) - disk((0.5, 0.5), 0.2)",
        "disk((0.3, 0.3), 0.3) | [0.5, 1]^2 & disk((1, 1), 0.6)",
        "polygon((0, 0), (0.5, 1), (1, 0))",
        "polygon((0, 0), (1, 0), (1, 1), (0.5, 0.3), (0, 1))",
    ],
)
def test_inside_agrees_with_the_geometry(shape):
    points = np.random.default_rng(0).random((500, 2))
    (indicator,) = values(f"if(inside({shape}), 1, 0)", PLATE)
    domain = lowered(f"domain (x, y) in {shape}\nfield u\nlap(u) = 1\n").domain
    assert (evaluate(to_formula(indicator, [x, y]), points.T, {}) == domain.contains(Whole(), points)).all()


@pytest.mark.parametrize(
    ("term", "kept"),
    [
        ("diff(k*u_y, y)", True),
        ("diff(k*u_x, x)", False),
        ("lap(abs(x - 0.5)*u)", True),
        ("diff(abs(x - 0.5)*u, x)", False),
        ("diff(kink, x, 2)", True),
        ("k_y", True),
        ("diff(u*int(k*u), y)", False),
    ],
)
def test_no_dirac_term_is_dropped(term, kept):
    problem = lowered(PLATE + f"let k = if(y > 0.5, 400, 1)\nlet kink = max(x, 0.5)\nu = {term}\n")
    assert problem.equations[-1].rhs.has(Flux) == kept


def test_a_delta_is_scaled_by_its_slope():
    assert lowered(ROD + "u = delta(1 - 4*x)\n").equations[-1].rhs == Delta(x, R(1, 4)) / 4


def chain(count, body):
    return "let a0 = x\n" + "".join(f"let a{i + 1} = {body.replace('a', f'a{i}')}\n" for i in range(count))


@pytest.mark.parametrize(
    ("accepted", "refused", "message"),
    [
        ("u = diff(u, x, 8)", "u = diff(u_x, x, 8)", "at most order 8"),
        ("u = sum(k, k, 1, 2000)", "u = sum(k, k, 0, 2000)", "at most 2,000 terms"),
        ("u = sum(prod(1, j, 1, 40), k, 1, 50)", "u = sum(prod(1, j, 1, 41), k, 1, 50)", "at most 2,000 terms"),
        ("u = 1e300", "u = 1.0001e300", "larger than 1e300"),
        ("u = 2^996", "u = 2^997", "larger than 1e300"),
        ("u = 1e150*x*1e150", "u = 1e150*x*1e151", "larger than 1e300"),
        ("u = exp(-1e6)", "u = 1/exp(-1e6)", "division by zero"),
        ("u = 2/x", "u = 2/(x - x)", "division by zero"),
        ("u = x^1e9", "u = (2*x)^1e9", "too large to work out"),
        ("u = exp(log(2)*100)", "u = exp(log(2)*1e9)", "too large to work out"),
        (chain(13, "sin(a) + cos(a)"), chain(15, "sin(a) + cos(a)"), "more than 100,000 nodes"),
        (chain(100, "sin(a)"), chain(300, "sin(a)"), "nested too deeply"),
        ("u = diff(tan(tan(x)), x, 4)", "u = diff(tan(tan(tan(tan(tan(x))))), x, 8)", "more than 100,000 nodes"),
    ],
    ids=lambda text: text[:24],
)
def test_each_limit_from_both_sides(accepted, refused, message):
    assert lowered(ROD + accepted).equations
    assert message in refusal(ROD + refused)


def test_the_deepest_brackets_that_the_language_allows():
    formula = "x"
    for _ in range(50):
        formula = f"1 - x*sin({formula})^2"
    assert lowered(ROD + f"u = {formula}").equations[-1].rhs.free_symbols == {x}
