"""`as_pinn` and `spell` write what lowers back to the same thing."""

import numpy as np
import pytest
import sympy
from hypothesis import assume, given
from hypothesis import strategies as st

from pinnc import model, syntax
from pinnc.derive.algebra import expanded
from pinnc.derive.printing import as_pinn, spell
from pinnc.derive.printing.spelling import Speller
from pinnc.diagnostics import PinncError, Source
from tests.derive.printing.examples import PROBLEMS, ROD, SQUARE, TRACKING, derived, lowered, residuals, system


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_forward_problem_has_the_same_residuals(name):
    forward = derived(as_pinn(system(name)))
    assert forward.cost is None
    assert [one.applied for one in forward.functions] == [one.applied for one in system(name).functions]
    remaining = residuals(forward)
    for values in residuals(system(name).sharp or system(name)):
        assert np.isfinite(values).all()
        alike = (other.shape == values.shape and np.allclose(other, values, rtol=1e-10) for other in remaining)
        del remaining[list(alike).index(True)]
    assert not remaining


def test_overrides_data_and_settings_are_carried_over(tmp_path):
    (tmp_path / "load.csv").write_text("x,f\n0,1\n1,3\n")
    (tmp_path / "known.csv").write_text("x,y,u\n0.5,1,2\n")
    text = f"""{ROD}param b = (1, 2*alpha)
        param m in [1, 2]
        let cost = 2
        field y
        control u
        minimize int((y - table("load.csv"))^2 + alpha*u^2)
        adjoint_y: -y'' = u*m + b[2]
        y = 0 on boundary
        exact y, u from "known.csv"
        guess u = 1
        solver {{
          formulation = optimality
          tol = 1e-5
        }}"""
    original = derived(text, tmp_path, alpha="1/7", m="1.5")
    forward = lowered(as_pinn(original, tmp_path), tmp_path / "elsewhere")
    assert (forward.parameters, forward.abbreviations) == (original.parameters, original.abbreviations)
    assert sorted(forward.files) == [str(tmp_path / "known.csv"), str(tmp_path / "load.csv")]
    assert (list(forward.exact), list(forward.reports)) == (["y"], ["cost2"])
    assert model.read_settings(syntax.parse(forward.source), [], forward).tol == 1e-5


@pytest.mark.parametrize(
    ("text", "solver", "reason"),
    [
        (PROBLEMS["budget"], ["formulation=penalty"], "no forward form"),
        (
            SQUARE + TRACKING + "int(u^4 + u^2 on boundary)\ncontrol u on boundary\n-lap(y) = 1\ny = u on boundary",
            [],
            "only a part of the domain",
        ),
        (
            ROD + TRACKING + "int(u^2)\ncontrol u\nlet cos(z) = z\n-y'' + sin(y) = u\ny = 0 on boundary",
            [],
            "redefines",
        ),
    ],
    ids=["penalty", "boundary control", "shadowed"],
)
def test_what_has_no_forward_form_is_refused_at_a_line(text, solver, reason):
    problem = derived(text, solver=solver)
    with pytest.raises(PinncError, match=rf"example.pinn:\d+:\d+: error: .*{reason}"):
        as_pinn(problem)


SCOPE = """domain (x, y) in [0, 1]^2
    time t in [0, 1]
    param a = 2
    let b = (x*y, 1 + y)
    let c = (x + 1, y + 1, 0)
    let f = sin(x*y)
    field u, v[2]
    lap(u) = 0
    lap(v) = 0"""
SCALARS = """u|a|f|x|t|pi|0.3|2/7|1e-9|3e20|exp(1)|u_t|u_xy|f_x|v[2]_x|c[1]|normal[1]|lap(u)|lap(lap(u))
dn(u)|dn(lap(u))|int(u(t = s), s, 0, t)|div(v)|div(b)|lap(v[1]_t)|dot(b, grad(u))|dot(v, normal)
dot(grad(u), grad(u))|div(f*grad(u))|c[1]*v[1] + c[2]*v[2]
u(x = 0)|u_x(x = y, y = t/2)|int(u)|int(u*x on x = 1 where y < 0.5)|int(u, x)"""
FORMS = """{} + {}|{} - {}|{}*{}|{}/(2 + {}^2)|-{}*{}^2|(1 + {}^2)^(-{}/3)|sqrt(1 + {}^2)*sech({})|max({}, abs({}))
clip({}, -1, 1) - sign({})|if(0.2 < x < 0.7 or not y >= t, {}, {})"""


def _listed(text):
    return st.sampled_from(text.replace("\n", "|").split("|"))


def _combined(parts):
    return st.builds(lambda form, *texts: form.format(*(f"({text})" for text in texts)), _listed(FORMS), parts, parts)


def _value(text, problem):
    ((_, value),) = model.lower_expression(Source("<expression>", text), syntax.parse(problem.source), ".", {}, problem)
    return value


def _flat(expression):
    return sympy.bottom_up(expression, lambda node: expanded(node) if node.is_Add or node.is_Mul else node)


@given(st.recursive(_listed(SCALARS), _combined, max_leaves=6))
def test_a_spelled_expression_lowers_to_itself(text):
    problem = lowered(SCOPE)
    try:
        value = _value(text, problem)
    except PinncError:  # a constant past the largest magnitude
        assume(False)
    assert _flat(_value(spell(value, problem), problem) - value) == 0


@pytest.mark.parametrize(
    "text",
    [
        "u_t - a*lap(u) + dot(b, grad(u)) + u - f",
        "lap(lap(u))",
        "dn(lap(u))",
        "a*dn(u) + dot(b, normal)*u",
        "div(f*grad(u))",
        "div(v) + dot(v, v)",
        "c[1]*v[1] + c[2]*v[2]",
        "u_xx + 2*u_yy",
        "0.3*u + 1e-6*x - 3/4",
        "u_x(x = 0)/(2*a)",
        "int(u^2, t)",
        "int(dn(u) on boundary except x = pi/4)",
    ],
)
def test_a_textbook_spelling_comes_back(text):
    problem = lowered(SCOPE)
    assert spell(_value(text, problem), problem) == text


@pytest.mark.parametrize(
    "text",
    ["v_t - a*lap(v) + dot(grad(v), b) + grad(u)", "dot(transpose(grad(v)), b)", "b*div(v)", "dn(v) - normal*u", "0"],
)
def test_components_are_regrouped(text):
    problem = lowered(SCOPE)
    source = Source("<expression>", f"{text} + 0*v")
    components = model.lower_expression(source, syntax.parse(problem.source), ".", {}, problem)
    assert syntax.unparse(Speller(problem, strict=True).vector([value for _, value in components])) == text


def test_a_vector_coordinate_has_no_suffix():
    problem = lowered("domain x in [0, 1]^10\nfield u\nlap(u) = 0")
    assert spell(_value("lap(u) + diff(u, x[3], 3)", problem), problem) == "diff(u, x[3], 3) + lap(u)"
