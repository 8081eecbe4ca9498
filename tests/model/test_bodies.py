"""Fields on parts of the domain: where statements hold, interfaces and their normals, and named boundaries."""

import numpy as np
import pytest

from pinnc.geometry import Boundary, Whole
from pinnc.model.nodes import Along, Flux, Over
from tests.model.texts import lowered, refusal

ROD = """domain x in [0, 3]
shape left = [0, 1]
shape right = [1, 3]
field A on left
field B on right
"""
JOINED = f"""{ROD}A'' = 0
B'' = 0
A = B on interface(left, right)
dn(A) = 2*dn(B) on interface(right, left)
A = 0 on boundary
B = 1 on boundary
"""
CHANNEL = """domain (x, y) in box((0, 0), (3, 1))
shape block = box((1, 0), (2, 0.5))
shape fluid = box((0, 0), (3, 1)) - block
field v[2] on fluid
field T
lap(v) = 0
v = (1, 0) on boundary or interface(fluid, block)
T = 0 on boundary
"""
# A square of two triangles, with a name for its bottom and one for its diagonal.
SQUARE = """$MeshFormat\n2.2 0 8\n$EndMeshFormat
$PhysicalNames\n4\n1 1 "bottom"\n1 2 "diagonal"\n2 3 "below"\n2 4 "above"\n$EndPhysicalNames
$Nodes\n4\n1 0 0 0\n2 2 0 0\n3 2 1 0\n4 0 1 0\n$EndNodes
$Elements\n4\n1 1 2 1 1 1 2\n2 1 2 2 2 1 3\n3 2 2 3 1 1 2 3\n4 2 2 4 2 1 3 4\n$EndElements
"""


def measures(problem):
    return {equation.label: problem.domain.measure(equation.region) for equation in problem.equations}


def normals(problem, label):
    (region,) = (equation.region for equation in problem.equations if equation.label == label)
    return problem.domain.sample(region, 20, np.random.default_rng(0))


def test_each_statement_holds_where_its_functions_live():
    problem = lowered(JOINED)
    assert [one.region for one in problem.equations[:2]] == [one.region for one in problem.functions]
    sizes = {"interior": 1, "interior 2": 2, "interface": 1, "interface 2": 1, "boundary": 1, "boundary 2": 1}
    assert measures(problem) == pytest.approx(sizes)
    assert [normals(problem, label).at.item() for label in ("boundary", "boundary 2")] == [0, 3]
    assert [normals(problem, label).normal.item() for label in ("interface", "interface 2")] == [1, -1]


def test_a_region_that_lies_on_the_body_already_is_left_as_it_is():
    problem = lowered("""domain (x, y) in disk((0, 0), 2)
        shape core = disk((0, 0), 1)
        field A on core
        field B on disk((0, 0), 2) - core
        field C on [-5, 5]^2
        lap(A) = 1 where x^2 + y^2 < 1
        lap(B) = 1
        C = x
        (A, dn(A)) = (B, dn(B)) on interface(core, [-2, 2]^2 - core)
        B = 0 on boundary""")
    first, *_, last = problem.equations
    assert (first.region, last.region) == (problem.functions[0].region, Boundary())
    assert problem.functions[2].region == Whole()
    points = normals(problem, "interface[1]")
    assert np.allclose(points.normal, points.at)


def test_an_interface_has_its_own_normal_with_time_and_in_a_round_body():
    problem = lowered("""domain r in [0, 2], z in [0, 1]
        coordinates cylindrical(r)
        time t in [0, 3]
        param k in [1, 2]
        shape core = box((0, 0), (1, 1))
        shape shell = box((1, 0), (2, 1))
        field A on core
        field B on shell
        A_t = lap(A)
        B_t = lap(B)
        dn(A) = k*(B - A) on r = 1 and interface(shell, core)
        dn(A) = dn(B) on interface(shell, core)
        A = 0 at t = 0
        B = 0 at t = 0""")
    assert measures(problem) == pytest.approx(
        {"interior": 3, "interior 2": 3, "interface": 3, "interface 2": 3, "initial": 1, "initial 2": 1}
    )
    assert (normals(problem, "interface").normal == (-1, 0)).all()


def test_integrals_run_over_the_body():
    problem = lowered(f"{JOINED}report a = int(B)\nreport b = int(B, x, 1, 2)\nreport c = int(if(x < 1, A, B))")
    first, _, last = (report.expression for report in problem.reports.values())
    assert (first.region, last.region) == (problem.functions[1].region, Whole())
    timed = f"{ROD}time t in [0, 1]\nfield Q(t) on left\nQ = int(B, x)\nA = x\nB = t"
    problem = lowered(timed)
    assert [integral.args[2:] for integral in problem.equations[0].residual.atoms(Along)] == [(1, 3)]
    assert problem.functions[2].region == problem.equations[0].region == Whole()
    assert not problem.equations[0].residual.has(Over)


@pytest.mark.parametrize(
    "term",
    [
        "if(inside(fluid), dot(v, grad(T)), 0)",
        "if(inside(block), 0, v[1])",
        "if(y > 0.5 and v[1] > 0, 1, 0)",
        "if(inside(fluid), 1, 0)*v[1]",
    ],
)
def test_a_guarded_function_does_not_confine_its_equation(term):
    assert lowered(f"{CHANNEL}lap(T) = {term}").equations[-1].region == Whole()


def test_a_coefficient_does_not_jump_on_the_body_where_it_is_constant():
    text = JOINED.replace("B'' = 0", "let k = if(inside(left), 2, 5)\ndiff(k*B', x) = 1")
    equation, plain = lowered(text).equations[1], lowered(JOINED).equations[1]
    assert not equation.residual.has(Flux)
    assert equation.residual == 5 * plain.residual - 1


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (JOINED + "report r = int(A*B)", "share no part"),
        (JOINED + "A = 1 at x = 3", "does not reach"),
        (JOINED + "report r = int(A, x, 0, 2)", "outside `left`"),
        (JOINED + "field C on [4, 5]", "fills no part"),
        (JOINED + "field C on boundary", "lives on a shape"),
        (JOINED + "report r = interface(left, right)", "is not a value"),
        (JOINED + "periodic x", "seam of the periodic"),
        (JOINED + 'observe A, B from "both.csv"', "row 4: this point lies outside `left`"),
        (JOINED.replace("B''", "u + B''") + "control u on right\nminimize int(A^2 + u^2)", "does not act on `left`"),
        (ROD + "time t in [0, 1]\nA_t = 1\nB_t = 1\nA = 0 at t = 0", "such as `B = ... at t = 0`"),
        (CHANNEL + "lap(T) = if(x < 2, v[1], 0)", "`T` has no equation"),
        (CHANNEL + "field S on block\nS = T\nlap(T) = v[1]", "`T` has no equation"),
        (CHANNEL + "lap(T) = 0\nreport r = int(int(v[1], x), y)", "needs a box"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_refusal(text, reason, tmp_path):
    (tmp_path / "both.csv").write_text("x,A,B\n0.5,1,\n1,1,2\n1.5,3,2\n")
    assert reason in refusal(text, tmp_path)


def test_the_boundaries_and_bodies_of_a_file_have_names(tmp_path):
    (tmp_path / "square.msh").write_text(SQUARE)
    start = 'domain (x, y) in geometry("square.msh")\nfield u\nlap(u) = 0\nu = 0 on '
    between = 'u = 1 on interface(geometry("square.msh", "below"), geometry("square.msh", "above"))'
    problem = lowered(f'{start}boundary("bottom")\n{between}', tmp_path)
    assert measures(problem) == pytest.approx({"interior": 2, "boundary": 2, "interface": 5**0.5})
    assert np.allclose(normals(problem, "interface").normal, np.array([-1, 2]) / 5**0.5)
    assert "did you mean `bottom`?" in refusal(f'{start}boundary("botom")', tmp_path)
    assert "interface(A, B)" in refusal(f'{start}boundary("diagonal")', tmp_path)
