"""Laws, tables that are read at a value, and extremes, as far as they go without training."""

import jax
import numpy as np
import pytest
from scipy.integrate import quad

import pinnc
from pinnc import codegen
from pinnc.diagnostics import PinncError
from pinnc.model.nodes import Table
from pinnc.spec import LawNumbers

ROD = "domain x in [0, 1]\nfield u\nu = 0 on boundary\n"
LAW = ROD + 'field k(s in [0, 2])\nobserve u from "u.csv"\n'
KNOTS, VALUES = [-1, 0.1, 0.4, 3], [2, 1, 5, 4]


@pytest.fixture
def parse(tmp_path):
    (tmp_path / "u.csv").write_text("x,u,run\n0.5,1,1\n0.7,1,2\n")
    (tmp_path / "k.csv").write_text("s,k\n" + "".join(f"{s},{k}\n" for s, k in zip(KNOTS, VALUES, strict=True)))
    return lambda text: pinnc.parse(text, folder=tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LAW + "k*u'' = 1", "6:1: error: the law `k` needs its argument"),
        (LAW + "k(3)*u'' = 1", "6:1: error: `k` is read at s = 3, outside its range"),
        (LAW + "k(x = 1)*u'' = 1", "the argument of `k` is `s`"),
        (LAW + "u'' = 1", "4:7: error: the law `k` is in no equation"),
        (LAW + "u'' = k(u)\nguess k = x", "7:11: error: `guess` for a law cannot depend on a coordinate"),
        (LAW + "u'' = k(u)\nparam s = 1", "`s` is declared twice"),
        (ROD + "field k(s in [0, 1])\nu'' = k(u)", "4:7: error: no data determine the law `k`"),
        (ROD + "field k(a in [0, 1], b in [0, 1])\nu'' = k(u, x)", "4:22: error: a law has one argument"),
        (ROD + "u'' = table(\"k.csv\", Temp = u)", "there is no column `Temp`"),
        (ROD + "u'' = table(\"k.csv\", s = u, s = x)", "`s` is given twice"),
        (ROD + "u'' = table(\"k.csv\", s = 4*x)", "is read at s = 4, outside its points"),
        (
            ROD + "control f\nu'' = f*table(\"k.csv\", s = u)\nminimize int(f^2)",
            "5:1: error: under `minimize`, a table",
        ),
        (ROD + "u'' = max(u)", "4:1: error: only a `report` can hold the extreme value"),
        (ROD + "param a in [1, 2]\nu'' = a\nreport top = max(u)", "an extreme value cannot depend on `a`"),
    ],
)
def test_refusals(parse, text, message):
    with pytest.raises(PinncError) as caught:
        parse(text).check()
    assert message in str(caught.value)


def test_a_law_is_derived_and_emitted(parse):
    problem = parse(LAW + "diff(k(u)*u', x) = 1\nminimize int(k'(u)^2)\nreport top = max(u on boundary)")
    derived = problem.derive()
    assert "field k(s in [0, 2])" in derived.text
    assert "int(k'(u)^2)" in derived.text
    assert r"k\left(s \in" in derived.latex
    assert "LARGEST = ['largest" in problem.emit()


def test_the_slopes_of_a_law_are_those_of_its_value(parse):
    problem = parse(LAW + "u'' = k(u)\nreport a = k'(0.7)\nreport b = k''(0.7)\nreport c = k'''(0.7)")
    system, weights = codegen.load(problem.lowered), LawNumbers.of("k").weights
    numbers = np.array(
        [np.sin(i) / (1 + i) if one.name in weights else one.value for i, one in enumerate(system.numbers)]
    )

    def value(s):
        return system.laws[0].value.compute([s], None, numbers, ())

    with jax.enable_x64():
        for term in system.reports.values():
            value = jax.grad(value)
            slope = jax.jit(term.compute)(None, None, numbers, ())
            assert slope == pytest.approx(float(jax.jit(value)(0.7)), rel=1e-10)


def test_the_potential_takes_the_slope_of_a_table_away_and_inverts_its_integral(parse):
    derived = parse(ROD + 'diff((1 + x)*table("k.csv", s = 2*u - 1)*u\', x) = 1').derive().system
    assert not any(table.grid.slopes for one in derived.equations for table in one.residual.atoms(Table))
    with jax.enable_x64():
        field = codegen.load(derived).outputs["u"].term.compute
        potentials = np.array([0.0, 0.2, 0.6, 1.5])
        values = [float(field(None, None, None, (one,))) for one in potentials]
    integrals = [quad(lambda u: np.interp(2 * u - 1, KNOTS, VALUES), 0, end, points=[0.55, 0.7])[0] for end in values]
    assert integrals == pytest.approx(potentials * np.trapezoid(VALUES, KNOTS) / 4, rel=1e-7)


def test_no_potential_is_taken_where_the_slope_would_stay(parse):
    derived = parse(ROD + "u'' = diff(table(\"k.csv\", s = u), x)").derive().system
    assert [one.name for one in derived.functions] == ["u"]
