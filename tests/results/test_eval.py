from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pinnc import PinncError, open_run
from tests.results.made import HEAT, made

DISK = """
domain (x, y) in disk((0, 0), 2) - disk((0, 0), 1)
field v[2]
lap(v) = 0
v = (x, y) on boundary
"""
WALL = """
domain (x, y) in [0, 1]^2
field z
control u on x = 0
minimize int((z - 1)^2)/2 + int(u^2 on x = 0)/4
-lap(z) = 0
z = u on x = 0
z = 0 on boundary except x = 0
"""
X, T = np.linspace(0, 2, 7)[:, None], np.linspace(0, 1, 3)
U = np.sin(X) * np.exp(-T)


@pytest.fixture(scope="module")
def heat():
    return made(HEAT, {"u": "sin(x)*exp(-t)"}, k=3)


@pytest.fixture(scope="module")
def disk():
    return made(DISK, {"v[1]": "x*y", "v[2]": "x^2 + y^2"})


@pytest.fixture(scope="module")
def wall():
    return made(WALL, {"z": "x + y", "p": "x*y"})


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("u", U),
        ("u_t - k*u_xx", 2 * U),
        ("energy", U**2 / 2),
        ("u(t = 0)", np.sin(X) + 0 * T),
        ("int(u, x)", (1 - np.cos(2)) * np.exp(-T) + 0 * X),
        ("u/int(u)", U / (1 - np.cos(2)) / (1 - np.exp(-1))),
    ],
)
def test_expressions_broadcast_over_a_grid(heat, expression, expected):
    found = heat.eval(expression, x=X, t=T)
    assert found.shape == (7, 3)
    assert_allclose(found, expected, atol=1e-9)


def test_only_the_coordinates_that_matter_are_needed(heat):
    assert heat.eval("u(t = 0)", x=1) == pytest.approx(np.sin(1))
    assert isinstance(heat.eval("k"), float)
    assert heat.eval("u", x=[], t=0).shape == (0,)


def test_components_come_last(disk):
    assert_allclose(disk.eval("v", x=[1, 0, 1], y=[1, 2, 0]), [[1, 2], [0, 4], [0, 1]], atol=1e-12)
    assert_allclose(disk.eval("grad(v)", x=1.5, y=0.5), [[0.5, 1.5], [3, 1]])


def test_a_vector_coordinate_is_the_last_dimension():
    cube = made("domain x in [0, 1]^3\nfield u\nlap(u) = 0\nu = 1 on boundary", {"u": "x[1] + x[2]*x[3]"})
    assert_allclose(cube.eval("u", x=[[0.5, 0.5, 1], [0, 1, 0.25]]), [1, 0.25])
    with pytest.raises(PinncError, match="3 components"):
        cube.eval("u", x=[0.5, 0.5])


def test_normals_point_out_of_the_domain_at_rounded_points(disk):
    rounded = np.round(np.sqrt([2, 0.5]), 7)
    assert_allclose(disk.eval("dn(v[2])", x=rounded, y=rounded), [4, -2], rtol=1e-6)
    with pytest.raises(PinncError, match="not on the boundary"):
        disk.eval("dn(v[2])", x=1.5, y=0)


def test_a_hole_is_outside(disk):
    with pytest.raises(PinncError, match=r"x = 0\.5, y = 0 is outside the domain"):
        disk.eval("v", x=[1.5, 0.5], y=0)


def test_an_eliminated_control_has_values_only_in_its_region(wall):
    assert_allclose(wall.eval("u", x=0, y=[0, 0.5, 1]), [0, -1, -2], atol=1e-12)  # u/2 = dn(p)
    with pytest.raises(PinncError, match="outside the region of `u`"):
        wall.eval("2*u", x=0.5, y=0.5)


def test_a_control_is_confined_only_in_its_own_coordinates():
    text = HEAT.replace("u = 0 on boundary", "u = 0 on x = 0\ndn(u) = c on x = 2\ncontrol c(t) on x = 2")
    rod = made(f"{text}minimize int(u^2) + int(c^2 on x = 2)/2", {"p": "x*t"})
    assert abs(rod.eval("c", t=0.5)) == abs(rod.eval("c", x=1, t=0.5)) == pytest.approx(1)


@pytest.mark.parametrize(
    ("expression", "coordinates", "message"),
    [
        ("u", {"x": 1}, "depends on `t`"),
        ("u", {"x": 1, "T": 0}, "did you mean `t`"),
        ("u", {"x": 2.001, "t": 0}, "outside the domain"),
        ("u(x = 1)", {"t": 2}, "outside the domain"),
        ("u", {"x": np.nan, "t": 0}, "outside the domain"),
        ("u", {"x": [0, 1], "t": [0, 0.5, 1]}, "do not broadcast"),
        ("u", {"x": "left", "t": 0}, "real numbers"),
        ("u", {"x": 1j, "t": 0}, "real numbers"),
        ("w", {}, "not defined"),
        ("u +", {}, "expression:1:"),
        ('table("other.csv")', {}, "no copy of `other.csv`"),
        (3, {}, "must be text"),
    ],
)
def test_bad_input_is_explained(heat, expression, coordinates, message):
    with pytest.raises(PinncError, match=message):
        heat.eval(expression, **coordinates)


def test_a_table_echoes_its_input_and_is_inert(disk, tmp_path):
    (tmp_path / "points.csv").write_text("x;y;=note\n1,5;0,5;=1+cmd\n-1;1;a,b\n")
    assert "".join(disk.tabulate(tmp_path / "points.csv", ["v", "min(x, y)"])).splitlines() == [
        'x,y,\'=note,v[1],v[2],"min(x, y)"',
        "1.5,0.5,'=1+cmd,0.75,2.5,0.5",
        '-1,1,"a,b",-1.0,2.0,-1.0',
    ]


def test_a_table_has_every_function_by_default(wall, tmp_path):
    (points := tmp_path / "points.csv").write_text("x,y\n0,0.5\n0.5,0.5\n")
    assert "".join(wall.tabulate(points)).splitlines() == ["x,y,z,u,p", "0,0.5,0.5,-1.0,0.0", "0.5,0.5,1.0,,0.25"]
    with pytest.raises(PinncError, match=r"row 3: the point x = 0\.5, y = 0\.5 is outside the region"):
        wall.tabulate(points, ["u"])


@pytest.mark.parametrize(
    "reader", ["", 'observe w from "d.csv"', 'exact w from "d.csv"', 'let q = table("d.csv", "w")']
)
def test_a_column_is_never_another_name_in_another_letter_case(reader, tmp_path):
    def read(field):
        text = f"time t in [0, 1]\nfield w, {field}\nw' = 1\n{field}' = 1\nw = 0 at t = 0\n{field} = 0 at t = 0\n"
        return "".join(made(text + reader, {"w": "2*t"}, tmp_path).tabulate(tmp_path / "d.csv", ["w"]))

    (tmp_path / "d.csv").write_text("T,w\n0,1\n1,3\n")
    assert read("v") == "T,w,w\n0,1,0.0\n1,3,2.0\n"
    with pytest.raises(PinncError, match=r"no column `t`(.|\n)*`T` is another name|no column is named after"):
        read("T")


@pytest.mark.parametrize(("content", "expected"), [("T,q\n0,1\n2,5\n", 3), ("x,T\n0,1\n1,5\n", 2)])
def test_a_saved_run_reads_its_table_as_it_was_solved(content, expected, tmp_path):
    """The first file was once accepted beside a param `T`, and the second is now."""
    text = 'domain x in [0, 1]\ntime t in [0, T]\nparam T = 2\nfield u\nlet f = table("d.csv")\nu_t = f\nu = 0 at t = 0'
    (tmp_path / "d.csv").write_text("x,q\n0,0\n1,0\n")
    solution = made(text, {}, tmp_path)
    replace(solution, statement=replace(solution.statement, data={"d.csv": content.encode()})).save(tmp_path / "run")
    assert open_run(tmp_path / "run").eval("f", x=0.25, t=1) == pytest.approx(expected)
