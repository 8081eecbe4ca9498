"""What a generated module declares, what it refuses, and that users' text stays text in it."""

import ast
import re
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import sympy

from pinnc import codegen
from pinnc.codegen.loading import run
from pinnc.diagnostics import PinncError, Source
from pinnc.geometry import Both, Boundary, Either, Except, Slice, Where, Whole
from pinnc.model.nodes import Along, Delta, Flux, Grid, Over, Table, at
from pinnc.model.problem import Equation, Function, Measured, ScalarObjective, Stated
from pinnc.spec import VALUE
from tests.codegen.handmade import SPAN, a, computed, expected, k, problem_of, s, t, u, v, x, y
from tests.derive.stating import LINE, derived

XX, YY, XY = u.diff(x, 2), u.diff(y, 2), u.diff(x, y)
LAPLACIAN = (((0, 0), 1.0), ((1, 1), 1.0))


def integral(integrand, region=None):
    return Over(integrand, region or Whole(), (x, y, t))


@pytest.mark.parametrize(
    ("expression", "derivatives"),
    [
        (-a * (XX + YY), {LAPLACIAN}),
        ((1 + x) * XX + (1 + x) * YY + sympy.sin(2 * XX + 2 * YY), {LAPLACIAN}),
        (u * XX - 3 * u * YY + x * XY, {VALUE, (((0, 0), 1.0), ((1, 1), -3.0)), (((0, 1), 1.0),)}),
        (at(XX + YY, {x: 1}) * (XX + YY), {LAPLACIAN}),
        (XX + a * YY, {LAPLACIAN[:1], LAPLACIAN[1:]}),
        (XX * YY, {LAPLACIAN[:1], LAPLACIAN[1:]}),
        (XX + YY + sympy.Piecewise((1, XX > 0), (0, True)), {LAPLACIAN[:1], LAPLACIAN[1:]}),
    ],
    ids=range(7),
)
def test_reads_merge_only_into_constant_combinations(expression, derivatives):
    problem = problem_of(expression)
    assert {read.derivative for read in codegen.load(problem).residuals[0].reads} == derivatives
    assert computed(problem) == pytest.approx(float(expected(expression)))


def test_the_records_hold_the_functions_of_the_shown_text():
    problem = problem_of(at(u + v.diff(x), {x: 1}) + u, Along(u, x, 0, 1))
    shown, trained = (codegen.generate(problem, values) for values in (True, False))
    assert len({re.sub(r"(?s)\nNUMBERS = \{.*?\}", "", text, count=1) for text in (shown, trained)}) == 1
    module, system = run(trained), codegen.load(problem)
    for term in system.residuals:
        assert term.compute is module["RESIDUALS"][term.label]
        assert [(read.function, read.derivative, *filter(None, [read.site])) for read in term.reads] == [
            *term.compute.reads
        ]
    assert len({read.site for read in system.residuals[0].reads} - {None}) == 1
    assert system.residuals[1].reads[0].site(jnp.ones(3), None, None).shape == (32, 3)


def test_parameters_are_arguments():
    first, second = (codegen.generate(problem_of(a * u, parameters={a: sympy.S(value)})) for value in (2, 3))
    assert [line for line in second.splitlines() if line not in first.splitlines()] == ["    'a': 3.0,  # param"]


def test_totals_come_in_the_order_of_their_use():
    inner = integral(u)
    problem = problem_of(integral((u - inner) ** 2) + inner, reports={"flux": Stated(integral(v, Boundary()), SPAN)})
    system = codegen.load(problem)
    assert [number.role for number in system.numbers] == ["param", "unknown", "total", "total", "total"]
    assert [one.total for one in system.integrals] == [number.name for number in system.numbers[2:]]
    assert [one.trained for one in system.integrals] == [True, True, False]
    assert system.integrals[1].integrand.compute(None, None, jnp.array([0, 0, 2.0]), (5.0,)) == 9
    assert system.reports["flux"].kind == "single"


def test_residuals_and_loss_for_any_callables():
    points, weights = np.array([[0.5, 1.0, 0.0], [1.0, 2.0, 1.0]]), np.array([1.0, 3.0])
    problem = problem_of(
        u.diff(x) - integral(u),
        objectives=(
            ScalarObjective("price", u, Whole(), SPAN),
            ScalarObjective("penalty", u, Whole(), SPAN, squared=True),
        ),
        observations=(Measured("gauge", u, points, np.ones(2), SPAN),),
    )
    module = run(codegen.generate(problem))
    samples = dict.fromkeys(["equation 0", "total 1", "price", "penalty"], (points, np.zeros((2, 2)), weights))
    samples["gauge"] = (points, np.ones(2), 0.5)

    def loss(c):
        return module["loss"]({"u": jax.tree_util.Partial(lambda c, point: c * point[0] ** 2, c)}, samples)

    assert module["residuals"]({"u": lambda point: point[0] ** 2}, samples)["equation 0"].tolist() == [-2.25, -1.25]
    quadratic = (2.25**2 + 1.25**2) / 2 + 3.0625
    assert loss(1.0) == pytest.approx(quadratic + 3.25 + 1.125)
    assert jax.grad(loss)(1.0) == pytest.approx(2 * quadratic + 3.25 - 0.75)


def test_an_eliminated_control_is_an_output_and_can_be_evaluated():
    control = sympy.Function("w", real=True)(x, y, t)
    problem = problem_of(u, eliminated=((Function("w", "w", control, "control", SPAN), -v / a),))
    output = codegen.load(problem).outputs["w"]
    assert (output.role, output.axes) == ("control", (0, 1, 2))
    assert output.term.compute(None, None, [2.0], (6.0,)) == -3
    system = codegen.load_expressions(problem, {"w_x": control.diff(x), "int(w)": integral(control)})
    assert [(read.function, read.derivative) for read in system.reports["w_x"].reads] == [("v", (((0,), 1.0),))]
    assert [term.region for term in system.reports.values()] == [Whole(), None]
    assert system.integrals[0].integrand.reads[0].function == "v"


@pytest.mark.parametrize(
    ("region", "kind"),
    [
        (Where(Whole(), ("less", ("coordinate", 0), 0.5)), "interior"),
        (Except(Boundary(), Slice(0, 0.0)), "boundary"),
        (Either((Slice(0, 0.0), Slice(1, 0.5))), "boundary"),
        (Both((Slice(0, 0.0), Slice(2, 1.0))), "initial"),
        (None, "single"),
    ],
)
def test_kinds(region, kind):
    system = codegen.load(problem_of(equations=(Equation("one", k, a, region, SPAN),)))
    assert system.residuals[0].kind == kind


def test_users_text_never_becomes_code():
    spellings = [
        "lambda",
        "jnp",
        "numbers",
        "None",
        "sum",
        "only",
        "ε",
        "ϵ",
        "µ",
        "μ",
        "ﬁ",
        "fi",
        "part_1",
        "u_x",
        "x[1]",
    ]
    parameters = {sympy.Symbol(name, real=True): sympy.S(2**index) for index, name in enumerate(spellings)}
    text = '\'"""\n\rraise SystemExit \\ {} \0 \N{LINE SEPARATOR}'
    grid = Grid(text, text, ("x",), (np.array([0.0, 1.0]),), np.zeros(2))
    residual = sum(parameters) + Table(grid, x) + sympy.sqrt(u.diff(x) ** 2 + 1) * sympy.sin(u.diff(x) ** 2)
    problem = problem_of(
        source=Source(text, ""),
        parameters=parameters,
        equations=(Equation(text, residual, sympy.S.Zero, Whole(), SPAN, text),),
    )
    rest = float(expected(residual - sum(parameters) - Table(grid, x)))
    assert computed(problem, text) == pytest.approx(2 ** len(spellings) - 1 + rest, abs=1e-9)
    nodes = list(ast.walk(ast.parse(codegen.generate(problem))))
    assert not any(isinstance(node, ast.Raise | ast.ImportFrom) for node in nodes)
    assert {node.names[0].name for node in nodes if isinstance(node, ast.Import)} == {"jax", "jax.numpy", "numpy"}


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        (sympy.gamma(u), "not a real function"),
        (sympy.I * u, "not a real function"),
        (sympy.S(10) ** 400 * u, "infinite"),
        (Delta(x, sympy.S.Half), "delta"),
        (sympy.Derivative(Flux(u), x), "jump"),
        (Along(at(u, {x: s}), s, 0, v), "depends on an unknown function"),
    ],
    ids=range(6),
)
def test_what_has_no_code_is_refused_at_its_line(expression, reason):
    with pytest.raises(PinncError, match=rf"handmade.pinn:1:1: error: .*{reason}"):
        codegen.generate(problem_of(expression))


def test_the_code_generator_does_not_import_jax():
    check = "import sys, pinnc.codegen; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


@pytest.mark.parametrize("coefficient", ["if(x > 0.5, 4, 1)", "if(abs(x - 0.5) < 0.2, 4, 1)"])
def test_a_cost_is_constrained_by_the_jumps_of_the_state_and_not_of_the_adjoint(coefficient):
    text = f"field y; control u; minimize int((y - 1)^2 + u^2); state: diff({coefficient}*y', x) = u; y = 0 on boundary"
    residuals = codegen.load(derived(LINE + text)).residuals
    jumps = {term.label: term.constrains for term in residuals if term.label.startswith("jump")}
    assert set(jumps.values()) == {True, False}
    assert jumps == {label: label.startswith("jump state") for label in jumps}
