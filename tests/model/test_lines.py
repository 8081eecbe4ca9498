"""The map of half lines and whole lines, against SymPy's derivatives and limits, and under changes of units."""

import jax
import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import pinnc
from pinnc import codegen
from pinnc.codegen.loading import run
from pinnc.geometry import Box, Domain
from pinnc.model.lines import End
from pinnc.model.nodes import At, substitute
from tests.model.texts import function, lowered, refusal, values, x

u = function("u", x)
HALF = "domain x in [0, inf]\nfield u\n"
DECAY = HALF + "u'' = u\nu = 1 at x = 0\nu = 0 at x = inf\n"
PLATE = HALF + "2*u''' + u*u'' = 0\n(u, u') = 0 at x = 0\nu' = 1 at x = inf\n"
SPHERE = "domain x in [2, inf]\ncoordinates spherical(x)\nfield u\nlap(u) = 0\nu = 1 at x = 2\nu = 0 at x = inf\n"


def test_a_file_that_declares_inf_keeps_its_meaning():
    problem = lowered("param inf = 12\n" + DECAY)
    assert (problem.chart, problem.domain) == (None, Domain(Box((0,), (12,))))


@pytest.mark.parametrize(
    "text",
    [
        HALF + "L^2*u'' = sinh(u/7)\nu = 1 at x = 0\nu = 0 at x = inf\n",
        HALF + "L^2*u''' + u*u'' = 0\n(u, u') = 0 at x = 0\nu' = 1 at x = inf\n",
        HALF + "-u'' = exp(-x/L)\nu = 0 at x = 0\nu' = 0 at x = inf\n",
        HALF + "time t in [0, L^2]\nu_t = u_xx\nu = 0 at t = 0\nu = t at x = 0\nu = 0 at x = inf\n",
        "domain x in [0, inf], y in [0, L]\nfield u\nlap(u) = 0\nu = 1 at x = 0\nu = 0 on boundary except x = 0\n",
        "domain x in [-inf, inf]\nfield u, v\nL*u' = 1e5*v\n1e5*L*v' = u - sech(x/L)\nu = 0 on boundary\n",
    ],
    ids=range(6),
)
def test_the_length_follows_the_units(text):
    lengths = [float(lowered(f"param L = {unit}\n{text}").chart.stretches[x].scale) / unit for unit in (1e-7, 1e4)]
    assert lengths[0] == pytest.approx(lengths[1], rel=0.1)
    assert 0.5 < lengths[0] < 10


@pytest.mark.parametrize(
    "source", ["exp(-(x - 50)^2)", "1/(1 + (x - 50)^2)", "delta(x - 50)", "if(abs(x - 50) < 1, 1, 0)"]
)
def test_a_whole_line_is_centred_on_its_data(source):
    centre, length, _ = lowered(
        f"domain x in [-inf, inf]\nfield u\nu - u'' = {source}\nu = 0 on boundary"
    ).chart.stretches[x]
    assert abs(centre - 50) <= 0.5 and 2 < length <= 3


@pytest.mark.parametrize(
    ("text", "base", "power"),
    [
        (PLATE, x, 0),
        (DECAY, 0, 1),
        (DECAY + "report a = int(x*u)", 0, 3),
        (SPHERE, 0, 0),
        (SPHERE + "report a = (x*u)(x = inf)", 0, 1),
        (SPHERE + "report a = int(dot(grad(u), grad(u)))", 0, 0),
        (HALF + "u' = -u^3\nu = 0 at x = inf\nu = 1 at x = 0", 0, 0),
        (HALF + "u' = x\nu = 1 at x = 0", 0, -2),
    ],
    ids=range(8),
)
def test_a_function_falls_or_grows_as_the_file_needs(text, base, power):
    form = lowered(text).chart.forms[u]
    assert (form.base, form.powers[End(x, 1)]) == (base, power)


@pytest.mark.parametrize(
    "text",
    [
        "x*u",
        "x^2*u'",
        "u + tanh(x - 3)",
        "(2*x + 1)/(x + 5)*(1 + u)",
        "exp(-x)*sin(x) + x*u/(1 + u^2)",
        "if(x > 4, x*u, 7)",
    ],
)
def test_a_limit_is_sympys(text):
    """For u = 5/x - 1/x^2, whose rest is a closed form too."""
    whole, stated = 5 / x - 1 / x**2, DECAY + "report a = (x*u)(x = inf)\n"
    problem = lowered(stated)
    rest = sympy.cancel(whole.subs(x, problem.chart.position(x)) / problem.shown(problem.functions[0]).coeff(u))
    (limit,) = values(f"({text})(x = inf)", stated)
    (plain,) = values(text, DECAY.replace("inf", "9"))
    assert all(read.place == {x: 1} for read in limit.atoms(At))
    expected = sympy.limit(
        substitute(plain, {u: whole}).replace(sympy.Piecewise, lambda first, _: first[0]), x, sympy.oo
    )
    assert float(substitute(limit, {u: rest})) == pytest.approx(float(expected), rel=1e-12)


@settings(max_examples=8)
@given(
    st.sampled_from(["[0, inf]", "[-inf, 2]", "[-inf, inf]", "[3, inf]\ncoordinates spherical(x)"]),
    st.sampled_from(["u = 0 on boundary", "u = 3 on boundary\nreport b = int(u - 3)", "u' = 2 on boundary"]),
    st.sampled_from(
        ["lap(u)", "u*u' + x*u''", "diff(u, x, 3)/(1 + u^2)", "(u'/(1 + x^2))'", "u''(x = 0.9*x + 0.2 + 0.1*a)"]
    ),
    st.floats(0.1, 0.9),
)
@jax.enable_x64()
def test_emitted_code_is_sympys_value_in_the_users_coordinate(extent, limit, term, share):
    text = f"param a = {int('3' in extent)}\ndomain x in {extent}\nfield u\nexp(-x^2)*({term}) = 0\n{limit}\n"
    problem = lowered(text)
    fixed = sympy.Float(problem.domain.lower[0] + share * np.ptp([problem.domain.lower, problem.domain.upper]))
    rest = sympy.sin(2 * x) + x**2
    whole = substitute(problem.shown(problem.functions[0]), {u: rest}).subs(x, problem.chart.fixed(x))
    stated = substitute(problem.unmapped.equations[0].residual, {u: whole, **problem.parameters})
    module = run(codegen.generate(problem))
    numbers, functions = jax.numpy.array(list(module["NUMBERS"].values())), {"u": sympy.lambdify([(x,)], rest, "jax")}
    found = module["evaluate"](
        module["RESIDUALS"]["interior"], functions, np.array([[float(fixed)]]), np.zeros((1, 1)), numbers
    )
    assert float(found[0]) == pytest.approx(float(stated.subs(x, problem.chart.position(x, fixed))), rel=1e-8, abs=0)


@pytest.mark.parametrize("text", [PLATE + "report a = int(1 - u')", SPHERE + "report a = int(u^4)"])
def test_the_map_verifies_and_the_derivation_is_in_the_users_terms(text):
    derivation = pinnc.parse(text).derive()
    assert len(derivation.verify().checks) >= 3
    assert derivation.verify().passed
    assert "x = inf" in derivation.text
    assert pinnc.parse(derivation.pinn).lowered.equations[0].residual == derivation.stated.equations[0].residual


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLATE + "report a = int(u')", "does not converge toward x = inf"),
        (DECAY + "report a = int(u + 1/(1 + x))", "does not converge toward x = inf"),
        (PLATE + "report a = u(x = inf)", "no finite limit at x = inf"),
        (DECAY + "report a = (u + sin(x))(x = inf)", "no finite limit"),
        (DECAY + "u' = 1 at x = inf", "cannot hold together"),
        (DECAY + "report a = u(x = -inf)", "does not reach x = -inf"),
        (DECAY + "report a = int(u(x = -s), s, -inf, 0)", "does not reach x = -inf"),
        (DECAY + "periodic x", "cannot be periodic"),
        (HALF + "u' + u = 0.001*sin(x)\nu = 1 at x = 0", "no solution that settles"),
        (HALF + "time t in [0, 1]\nu_t = u_xx\nu = 1 at t = 0\nu = 0 on boundary", "no solution that settles"),
        (HALF + "time t in [0, 1]\nu_t = u_xx\nu = 0 at t = 0\nu = t at x = 0", "no condition at x = inf"),
        (PLATE.rpartition("u' = 1")[0], "no condition at x = inf"),
        ("unknown a = 1\n" + DECAY.replace("[0,", "[a,"), "must be a constant"),
        (DECAY.replace("[0, inf]", "[inf, 0]"), "is empty"),
        ("time t in [0, inf]\nfield u\nu' = -u\nu = 1 at t = 0", "the end of a `domain`"),
    ],
    ids=range(15),
)
def test_refusals(text, message):
    assert message in refusal(text)
