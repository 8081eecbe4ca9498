"""Statements become the parts of a `Problem`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import sympy
from hypothesis import given, settings

from pinnc.diagnostics import PinncError, Source
from pinnc.geometry import Ball, Both, Boundary, Box, Difference, Either, Except, Slice, Whole
from pinnc.model import lower, lower_expression, resolve_settings
from pinnc.model.problem import Partial
from pinnc.syntax import parse, read_source, unparse
from tests.model.texts import PLATE, ROD, function, lowered, program, refusal, t, x, y
from tests.syntax.programs import problems, programs

HEAT = "domain x in [0, 1]\ntime t in [0, 2]\nparam nu = 0.1\nfield u\nu_t = nu*u_xx\nu = 0 on boundary\n"
CONTROL = "domain x in [0, 1]\nfield y\ncontrol u\nminimize int((y - 1)^2 + u^2)\n-y_xx = u\ny = 0 on boundary\n"
nu = sympy.Symbol("nu", real=True)


def test_a_whole_problem_in_any_order():
    lines = (HEAT + "let bump = sin(pi*x)\nu = bump at t = 0").splitlines()
    u = function("u", x, t)
    for text in ("\n".join(lines), "\n".join(reversed(lines))):
        problem = lowered(text)
        assert problem.coordinates == (x, t)
        assert problem.parameters == {nu: sympy.Rational(1, 10)}
        assert problem.abbreviations == {function("bump", x): sympy.sin(sympy.pi * x)}
        assert {e.label: (problem.written_out(e.residual), e.region) for e in problem.equations} == {
            "interior": (u.diff(t) - nu * u.diff(x, 2), Whole()),
            "boundary": (u, Boundary()),
            "initial": (u - sympy.sin(sympy.pi * x), Slice(1, 0.0)),
        }


def test_labels_are_unique():
    problem = lowered(PLATE + "boundary_2: v = 0 on x = 0\nv = (1, 0) on x = 1\ninterior: u = v[1]\nint(u) = 1\n")
    assert [equation.label for equation in problem.equations] == [
        *("interior 2", "interior 3[1]", "interior 3[2]", "boundary", "boundary_2[1]", "boundary_2[2]"),
        *("boundary 2[1]", "boundary 2[2]", "interior", "condition"),
    ]


def test_reads():
    problem = lowered(PLATE + "let f = sin(x)\nu_xy + f_x = int(v[2]_y^2) + diff(if(x < 0.5, 1, 2)*v[1], x)\n")
    assert problem.reads(problem.equations[-1].residual) == (
        Partial("u", (0, 1)),
        Partial("v[1]", (0,)),
        Partial("v[2]", (1,)),
    )


def test_regions():
    text = "shape hole = disk((0.5, 0.5), 0.2)\ndomain (x, y) in [0, 1]^2 - hole\nfield u\nlap(u) = 0\n"
    text += "region ends = x = 0 or x = 1\nu = 0 on boundary except ends except boundary(hole)\n"
    problem = lowered(text + "u = 1 on x = 0 and y = 0\nu = 2 on ends where y > 0.5\n")
    hole, ends = Ball((0.5, 0.5), 0.2), Either((Slice(0, 0.0), Slice(0, 1.0)))
    _, walls, corner, upper = (equation.region for equation in problem.equations)
    assert problem.domain.shape == Difference(Box((0, 0), (1, 1)), hole)
    assert walls == Except(Boundary(), Either((ends, Boundary(hole))))
    assert corner == Both((Slice(0, 0.0), Slice(1, 0.0)))
    assert problem.domain.measure(upper) == pytest.approx(1)


def test_a_value_at_one_place_is_a_condition_on_that_slice():
    start, tie = lowered(HEAT + "u(t = 0) = x\nu(t = 0) = u(t = 2)").equations[-2:]
    assert (start.residual, start.region) == (function("u", x, t) - x, Slice(1, 0.0))
    assert tie.region == Whole()
    assert lowered(PLATE + "u(x = 0, y = 0) = 0").equations[-1].region is None


def test_functions_take_their_coordinates_and_every_ranged_parameter():
    text = "domain x in [0, 1]\ntime t in [0, 1]\nparam mu in [1, 3]\nperiodic x\nfield u, q(t)\nu_x = mu*q\nq = t\n"
    problem, mu = lowered(text), sympy.Symbol("mu", real=True)
    assert [f.applied for f in problem.functions] == [function("u", x, t, mu), function("q", t, mu)]
    assert (problem.domain.ranges, problem.domain.periodic) == (((1, 3),), (0,))
    assert lowered(text, mu=2).parameters == {mu: 2}


def test_overrides_reach_the_domain_and_derived_parameters():
    text = "param L = 1\nparam half = L/2\n" + ROD.replace("[0, 1]", "[0, half]")
    assert lowered(text, L="2*pi").domain.upper == pytest.approx([np.pi])
    assert lowered(text, half=0.1).parameters[sympy.Symbol("half", real=True)] == sympy.Rational(1, 10)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"mu": 1}, "--set: error: there is no `param` named `mu`"),
        ({"nu": "1/0"}, "--set nu:1:3: error: division by zero"),
        ({"nu": "2*nu"}, "defined in a circle"),
        ({"nu": "x"}, "`x` is not a constant"),
        ({"nu": float("nan")}, "`nan` is not defined"),
        ({"nu": float("inf")}, "infinite"),
        ({"nu": ""}, "--set nu:1:1: error"),
    ],
)
def test_bad_overrides(overrides, message):
    assert message in refusal(HEAT + "u = 0 at t = 0", **overrides)


def test_controls_unknowns_and_bounds():
    text = CONTROL.replace("control u", "control u in [-inf, 1 + x] where x < 0.5\nunknown k = 2 in [0, inf]")
    problem = lowered(text + "int(u) >= k\n")
    control, (unknown,) = problem.functions[1], problem.unknowns
    assert (control.role, control.lower, control.upper) == ("control", -sympy.oo, 1 + x)
    assert problem.domain.measure(control.region) == pytest.approx(0.5)
    assert (unknown.guess, unknown.lower, unknown.upper) == (2, 0, np.inf)
    assert problem.bounds[0].expression == unknown.symbol - problem.over(control.applied, Whole())


@pytest.mark.parametrize(("extra", "name"), [("", "p"), ("let p = y^2\n", "adj"), ("adjoint w\n", "w")])
def test_results_may_mention_the_adjoint(extra, name):
    problem = lowered(CONTROL + extra + f"exact {name} = x\nreport size = int({name}^2)\n")
    assert problem.adjoint_names == (name,)
    assert problem.exact[name].expression == x
    assert problem.reports["size"].expression == problem.over(function(name, x) ** 2, Whole())


@pytest.mark.parametrize(
    "text",
    [
        "field u\nu'' = -u\nu = 0 at t = 0 or t = 1",
        "field u\nu' = -u\nu(t = 0) = u(t = 1) + 1",
        "field u\nu' = -u\nint(u) = 1",
        "field u\nperiodic t\nu' + u = sin(2*pi*t)",
        "field a, b\na' = b\na = sin(t)",
        "field a, b\na' + b' = 1\na = b\na = 0 at t = 0",
    ],
)
def test_enough_conditions_in_time(text):
    assert lowered("time t in [0, 1]\n" + text).time == t


def test_an_expression_may_use_what_the_derivation_added():
    problem = lowered(CONTROL)
    adjoint = replace(problem.functions[0], name="p", group="p", applied=function("p", x), role="adjoint")
    derived = replace(problem, functions=(*problem.functions, adjoint))
    parts = lower_expression(Source("expression", "(p_x, u)"), program(CONTROL), ".", {}, derived)
    assert parts == (("[1]", function("p", x).diff(x)), ("[2]", function("u", x)))


def test_measurements(tmp_path):
    (tmp_path / "m.csv").write_text("y,x,u,v[2],flux,sigma\n0.1,0.2,1,,5,0.5\n0.3,0.4,,2,6,0.25\n")
    text = PLATE + 'let flux = u_x\nobserve u, v, flux from "m.csv" noise (2, 3, sigma)\nexact u from "m.csv"\n'
    problem = lowered(text, tmp_path)
    found = {m.label: (m.points.tolist(), m.values.tolist(), m.noise.tolist()) for m in problem.observations}
    assert found == {
        "u": ([[0.2, 0.1]], [1], [2]),
        "v[2]": ([[0.4, 0.3]], [2], [3]),
        "flux": ([[0.2, 0.1], [0.4, 0.3]], [5, 6], [0.5, 0.25]),
    }
    assert problem.observations[-1].expression == function("u", x, y).diff(x)
    assert (problem.exact["u"].values.tolist(), problem.files) == ([1], ("m.csv",))


def test_a_table_on_a_grid_in_any_order(tmp_path):
    rows = ["1,1,4", "0,0,1", "1,0,2", "0,1,3"]
    (tmp_path / "g.csv").write_text("\n".join(["y,x,load", *rows]))
    table = lowered(PLATE + 'u = table("g.csv")', tmp_path).equations[-1].rhs
    assert (table.arguments, table.grid.values.tolist()) == ((x, y), [[1, 2], [3, 4]])
    for bad, message in ((rows[1:], "outside its points"), ([*rows, "0,0,9"], "with another value")):
        (tmp_path / "g.csv").write_text("\n".join(["y,x,load", *bad]))
        assert message in refusal(PLATE + 'u = table("g.csv")', tmp_path)


@pytest.mark.parametrize(
    ("use", "covered"),
    [
        ("u = load where x < 0.5", True),
        ("u = if(x < 0.5, load, 0)", True),
        ("u = load(x = x/2)", True),
        ("u = int(load(x = s), s, 0, x/2)", True),
        ("u = load at x = 0", True),
        ("u = load", False),
        ("u = load on boundary", False),
        ("u = load(x = 0.5001*x)", False),
        ("report total = int(load)", False),
    ],
)
def test_a_table_need_only_cover_where_it_is_read(tmp_path, use, covered):
    (tmp_path / "half.csv").write_text("x,load\n0,1\n0.5,2\n")
    text = ROD + f'let load = table("half.csv")\n{use}\n'
    assert lowered(text, tmp_path).files if covered else "outside its points" in refusal(text, tmp_path)


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[2].glob("problems/*.pinn")), ids=lambda path: path.stem)
def test_shipped_problems_lower(path):
    assert lower(parse(read_source(path)), path.parent).equations


@settings(max_examples=150)
@given(problems() | programs.map(unparse) | programs.map(lambda extra: PLATE + unparse(extra)))
def test_any_program_lowers_or_gives_a_diagnostic(text):
    try:
        tree = program(text)
        problem = lower(tree, Path(__file__).parent)
        resolve_settings(tree, [], problem)
    except PinncError as refused:
        assert refused.diagnostics
        assert all(fault.span and fault.span.source.name == "test.pinn" and fault.hint for fault in refused.diagnostics)
    else:
        assert len({equation.label for equation in problem.equations}) == len(problem.equations)
        assert not any(equation.residual.has(sympy.nan, sympy.zoo, sympy.I) for equation in problem.equations)


def test_a_report_is_a_name_like_any_other():
    problem = lowered(ROD + "report double = 2*mass\nreport mass = int(u)\nmass = 1\n")
    mass = problem.over(function("u", x), Whole())
    assert {name: stated.expression for name, stated in problem.reports.items()} == {"double": 2 * mass, "mass": mass}
    assert problem.equations[-1].residual == mass - 1
