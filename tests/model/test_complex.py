"""Complex values as pairs of real ones, against SymPy's own complex arithmetic."""

import pytest
import sympy
from sympy import I

from pinnc.model.complex_functions import CONTINUED
from pinnc.model.nodes import Pair, substitute
from pinnc.model.pairs import as_pair
from tests.model.texts import ROD, function, lowered, refusal, values, x

WAVE = "domain x in [0, 1]\nparam n = 2 - 1i\nfield u, v[2] in complex\nu'' = n*u\nv'' = v\n"
WAVE += "(u, v[1], v[2]) = (1, 1i, 0) on boundary\n"
REAL, IMAGINARY = function("re(u)", x), function("im(u)", x)
PLACES = [sympy.Rational(number, 10) for number in (-23, -4, 7, 19)]  # at which Z lies in each quadrant
Z = "(x + 1i*(x^2 - 2))"


def number(expression, place):
    (value,) = values(expression)
    return complex(*(float(part.subs(x, place)) for part in as_pair(value).args))


@pytest.mark.parametrize("form", [*(f"{name}(z)" for name in CONTINUED), "z^5", "z^-3", "z^0.3", "z^z", "2^z", "z^70"])
def test_a_function_and_its_derivative_equal_sympys(form):
    known = sympy.parse_expr(form.replace("^", "**"), {"z": x + I * (x**2 - 2), "log10": lambda z: sympy.log(z, 10)})
    own = form.replace("z", Z)
    for place in PLACES:
        assert number(own, place) == pytest.approx(complex(known.subs(x, place)), rel=1e-12)
        assert number(f"diff({own}, x)", place) == pytest.approx(complex(known.diff(x).subs(x, place)), rel=1e-11)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("sqrt(-4 + 0i)", 2j),
        ("log(-1 + 0i)", 3.141592653589793j),
        ("arg(-x) + arg(x) + arg(0)", 3.141592653589793),
        ("tanh(1000*x + 1i) + sech(1000*x + 1i)", 1),
        ("1/(3 + 4i) + 1.5e-1i + .5i", 0.12 + 0.49j),
        ("norm((3i, 4)) + norm(-2i) + dot((1i, 1), (1i, 3))", 9),
        ("sum(1i^k, k, 0, 2) + prod(k + 1i, k, 1, 3)", 11j),
        ("if(x > 0, 1i, 2) + conj((1, 1 + 3i))[2] + im((1i, 2))[1]", 2 - 2j),
        ("exp(1i*pi*x)(x = 0.5)", 1j),
    ],
)
def test_values(expression, expected):
    assert number(expression, 1) == pytest.approx(expected, abs=1e-15)


def test_an_even_power_of_the_modulus_has_no_root():
    squares = REAL**2 + IMAGINARY**2
    assert values("(abs(u)^2, abs(u)^4, norm(u)^2, abs(u)*abs(u))", WAVE) == [squares, squares**2, squares, squares]


def test_each_part_is_a_function_and_an_equation():
    problem = lowered(WAVE + "unknown z = 1 + 2i in complex\nu(x = 0.5) = z\nabs(u) = 1 at x = 0.2\n", n="3i")
    assert [one.name for one in problem.functions][:4] == ["re(u)", "im(u)", "re(v[1])", "im(v[1])"]
    assert {one.symbol.name: one.guess for one in problem.unknowns} == {"re(z)": 1, "im(z)": 2}
    sides = {one.label: substitute(one.rhs, problem.parameters) for one in problem.equations}
    assert (sides["re(interior)"], sides["im(interior)"]) == (-3 * IMAGINARY, 3 * REAL)
    assert [label for label in sides if "slice" in label] == ["re(slice)", "im(slice)", "slice 2"]
    assert not any(one.residual.has(Pair, I) for one in problem.equations)


def test_a_value_whose_imaginary_part_cancels_is_real():
    problem = lowered(WAVE + "report power = int((u - n)*conj(u - n)*x + dot(v, conj(v)) + u + conj(u))\n")
    assert list(problem.reports) == ["power"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("minimize int(u^2)", "a cost must be real"),
        ("report r = int(u)", "a `report` must be real"),
        ("report r = max(u)", "a real value is needed"),
        ("minimize int(abs(u)^2)\nu <= 1", "a bound must be real"),
        ("control c in [0, n]", "a real value is needed"),
        ("let f = if(u > 0, 1, 2)", "a condition must be real"),
        ("let f = erf(u)", "`erf` takes only real values"),
        ("let f = sign(n)", "`sign` takes only real values"),
        ("let f = u(x = 1i)", "a real value is needed"),
        ("let f = delta(x - n)", "a real value is needed"),
        ("let g(z) = z^2\nlet f = g'(u)", "a prime needs a real argument"),
        ("let f = 1/(n - 2 + 1i)", "division by zero"),
        ("let f = log(0i)", "infinite or undefined"),
        ("let f = sqrt(-1)", "not a real number"),
        ("let f = prod(u - k, k, 1, 40)", "100,000"),
        ("param big = (1 + 1i)^1e9", "larger than 1e300"),
        ("shape s = box(0, 1i)", "a real value is needed"),
        ("unknown z = 1i", "`z` is not declared `in complex`"),
        ("field w\nw'' = re(u)\nguess w = 1i", "`w` is not declared `in complex`"),
        ("field k(s in [0, 1]) in complex", "a law cannot be complex"),
    ],
)
def test_what_must_be_real_is_refused_at_its_line(line, message):
    text = WAVE + line
    assert message in refusal(text)
    assert f"test.pinn:{text.count(chr(10)) + 1}:" in refusal(text)


def test_the_new_words_can_still_be_names():
    text = ROD + "param re = 2\nparam i = 3\nparam complex = 4\nlet im(z) = 5*z\nlet conj = x\nlet arg = conj(x = 7)\n"
    assert values("re + i + complex + im(1) + arg", text) == [21]
    assert lowered(ROD + "unknown k = 2in [0, 3]\nu(x = 0.5) = k\n").unknowns[0].upper == 3
