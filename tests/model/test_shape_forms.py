"""Shapes are lowered to what their words say, and print as text that means the same."""

import math
import shutil

import numpy as np
import pytest

import pinnc
from pinnc.derive.printing.spelling import Speller
from pinnc.geometry import Interface, Where, Whole
from pinnc.geometry.shapes import inside
from pinnc.geometry.transforms import within
from pinnc.model.limits import MAX_CORNERS
from pinnc.model.shapes import is_straight
from pinnc.results.statement import Statement
from pinnc.syntax import unparse

POISSON = "\nfield u\n-lap(u) = 1\n"
TETRAHEDRON = [[(0, 0, 0), (0, 1, 0), (1, 0, 0)], [(0, 0, 0), (1, 0, 0), (0, 0, 1)]]
TETRAHEDRON += [[(0, 0, 0), (0, 0, 1), (0, 1, 0)], [(1, 0, 0), (0, 1, 0), (0, 0, 1)]]


@pytest.fixture
def folder(tmp_path):
    loops = ("".join("vertex {} {} {}\n".format(*corner) for corner in facet) for facet in TETRAHEDRON)
    facets = "".join(f"facet normal 0 0 0\nouter loop\n{loop}endloop\nendfacet\n" for loop in loops)
    (tmp_path / "corner.stl").write_text(f"solid corner\n{facets}endsolid corner\n")
    (tmp_path / "outline.csv").write_text("x,y\n0,0\n2,0\n0,1\n")
    return tmp_path


def lowered(text, folder="."):
    return pinnc.parse(text + POISSON, folder=folder).lowered


def points(space):
    return np.random.default_rng(0).uniform(-2, 2, (4000, space))


def in_corner(x, y, z):
    return (x > 0) & (y > 0) & (z > 0) & (x + y + z < 1)


C, S = math.cos(0.5), math.sin(0.5)
SHAPES = {
    "ellipse((0.5, 0), 1, 0.5)": lambda x, y: (x - 0.5) ** 2 + 4 * y**2 < 1,
    "rotate(ellipse((0, 0), 2, 1), 0.5)": lambda x, y: (C * x + S * y) ** 2 / 4 + (C * y - S * x) ** 2 < 1,
    "scale(rotate(ellipse((0, 0), 2, 1), 0.5), (-1, 2))": lambda x, y: (
        (S * y / 2 - C * x) ** 2 / 4 + (C * y / 2 + S * x) ** 2 < 1
    ),
    'translate(polygon("outline.csv"), (-1, 0.5))': lambda x, y: (x > -1) & (y > 0.5) & (x / 2 + y < 1),
    "([-1, 1]^2 where y < sqrt(x) and not inside(disk((0, 0), 0.5)))": lambda x, y: (
        (abs(y) < 1) & (x > 0) & (x < 1) & (y < np.sqrt(abs(x))) & (x**2 + y**2 > 0.25)
    ),
    "translate(([0, 1]^2 where y < x^2), (-1, 0))": lambda x, y: (x > -1) & (x < 0) & (y > 0) & (y < (x + 1) ** 2),
    "cylinder((0, 0, 0), (1, 1, 0), 1)": lambda x, y, z: ((x - y) ** 2 / 2 + z**2 < 1) & (abs(x + y - 1) < 1),
    "extrude((disk((0, 0), 2) where y > x), 0, 1)": lambda x, y, z: (x**2 + y**2 < 4) & (y > x) & (abs(z - 0.5) < 0.5),
    "rotate(box((0, 0, 0), (2, 1, 1)), 0.5, (0, 3, 0))": lambda x, y, z: (
        (abs(C * x - S * z - 1) < 1) & (abs(y - 0.5) < 0.5) & (abs(S * x + C * z - 0.5) < 0.5)
    ),
    'rotate(scale(geometry("corner.stl"), -2), 2*pi/3, (1, 1, 1))': lambda x, y, z: in_corner(-y / 2, -z / 2, -x / 2),
}


@pytest.mark.parametrize("text", SHAPES)
def test_a_shape_holds_the_points_of_its_formula_and_prints_as_itself(text, folder):
    at = points(space := SHAPES[text].__code__.co_argcount)
    names, expected = ", ".join("xyz"[:space]), SHAPES[text](*at.T)
    problem = lowered(f"domain ({names}) in {text}", folder)
    printed = unparse(Speller(problem, strict=True).regions.shape(problem.domain.shape))
    assert expected.sum() > 40
    for one in (problem, lowered(f"domain ({names}) in {printed}", folder)):
        assert (inside(one.domain.shape, at) == expected).all()


@pytest.mark.parametrize(
    ("domain", "along"), [("(x, y) in half, z in [0, 1]", 2), ("z in [0, 1], (x, y) in half", 0)], ids=["last", "first"]
)
def test_a_plane_shape_times_an_interval(domain, along):
    text = f"let top = x/2\nshape half = (disk((0, 0), 2) where y < top)\ndomain {domain}\nu = 0 on boundary(half)"
    problem, at = lowered(text), points(3)
    (x, y), z = np.delete(at, along, axis=1).T, at[:, along]
    assert (inside(problem.domain.shape, at) == ((x**2 + y**2 < 4) & (y < x / 2) & (abs(z - 0.5) < 0.5))).all()
    assert problem.domain.measure(problem.equations[0].region) == pytest.approx(2 * math.pi + 4, rel=1e-5)
    assert [is_straight(problem.domain, axis) for axis in range(3)] == [axis == along for axis in range(3)]


def test_a_root_that_ends_at_the_side_of_a_shape_leaves_no_gap():
    assert lowered("domain (x, y) in ([0, 1]^2 where y > x^1.5)").domain.measure(Whole()) == pytest.approx(0.6, 1e-6)


def test_the_names_of_shapes_stay_free():
    text = "param scale = 2\nlet rotate(a) = 3*a\nshape ellipse = ellipse((0, 0), 1, rotate(1))"
    domain = lowered(f"{text}\ndomain (x, y) in scale(ellipse, scale)").domain
    assert domain.upper == pytest.approx([2, 6])


@pytest.mark.parametrize(
    "text",
    [
        "0,0\n2,0\n0,1\n0,0\n",
        "X (mm);Y (mm)\n0;0\n2,0;0\n0;1\n",
        "point,y,x\n1,0,0\n2,0,2\n3,1,0\n",
        "# y x\n0 0\n0 2\n1 0\n",
        "# from a drawing\n0 0 5\n2 0 5\n0 1 5\n",
    ],
)
def test_an_outline_as_people_save_it(text, tmp_path):
    (tmp_path / "outline.csv").write_text(text)
    assert lowered('domain (x, y) in polygon("outline.csv")', tmp_path).domain.shape.vertices == (
        (0, 0),
        (2, 0),
        (0, 1),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,o\n2,0\n2,1\n0,1\n", "row 1, column `2`: `o` is not a number"),
        ("x,y\n0,0\n2,\n0,1\n", "row 3, column `y`: the cell has no value"),
        ("0,0,0\n2,0,1\n0,1,2\n", "needs 2 columns, and the file has 3"),
        ("0,0\n2,0\n", "the file has 2"),
        ("0,0\n" * (MAX_CORNERS + 2), "the file has 200,002"),
    ],
    ids=["word", "gap", "columns", "few", "many"],
)
def test_a_bad_outline_is_refused(text, message, tmp_path):
    (tmp_path / "outline.csv").write_text(text)
    with pytest.raises(pinnc.PinncError, match=message):
        lowered('domain (x, y) in polygon("outline.csv")', tmp_path)


@pytest.mark.parametrize(
    ("shape", "volume"),
    [
        ("(x, y) in ellipse((0, 0), L, 1)", 3 * math.pi),
        ("z in [0, 2], (x, y) in disk((0, 0), L)", 18 * math.pi),
        ("(x, y, z) in translate(cylinder((0, L, 0), (0, 0, 0), 2), (1, 1, L))", 12 * math.pi),
        ('(x, y, z) in scale(geometry("corner.stl"), (L, L, 1))', 1.5),
    ],
)
def test_a_size_that_varies(shape, volume, folder):
    problem = lowered(f"param L in [1, 4]\ndomain {shape}", folder)
    stretch = math.prod(problem.chart.scale(x) for x in problem.space).subs(problem.coordinates[-1], 3)
    assert problem.domain.measure(Whole()) * float(stretch) == pytest.approx(volume, rel=1e-5)


def test_regions_without_words_print_their_shapes():
    first, second = (lowered(f"domain (x, y) in {one}") for one in ("ellipse((0, 0), 2, 1)", "[0, 1]^2"))
    regions, (oval, square) = Speller(first, strict=True).regions, (first.domain.shape, second.domain.shape)
    on, where = regions.clauses(Where(Where(Interface(oval), within(square)), ("not", within(square))))
    assert unparse(on) == "interface(ellipse((0, 0), 2, 1), box((0, 0), (1, 1)))"
    assert unparse(where) == "not inside(box((0, 0), (1, 1)))"


def test_files_are_described_and_kept(folder):
    text = 'domain (x, y, z) in scale(geometry("corner.stl"), 3) - extrude(polygon("outline.csv"), -1, 1)'
    problem = pinnc.parse(text + POISSON, folder=folder)
    (geometry,) = problem.geometries
    assert geometry.lines()[0] == "  corner.stl: bounding box (0, 0, 0) to (1, 1, 1)"
    assert f'geometry("{folder}/corner.stl")' in problem.derive().pinn
    assert f'polygon("{folder}/outline.csv")' in problem.derive().pinn
    with pytest.raises(pinnc.PinncError, match="no body named `steel`"):
        lowered('domain (x, y, z) in geometry("corner.stl", "steel")', folder)
    shutil.rmtree(folder)
    again = Statement(problem.statement.source, {}, dict(problem.statement.data)).lowered()
    assert again.domain == problem.lowered.domain


def test_shapes_that_double_are_refused():
    lines = [f"shape s{k + 1} = s{k} | s{k} | s{k} | s{k}" for k in range(30)]
    with pytest.raises(pinnc.PinncError, match="more than 10,000 parts"):
        lowered("\n".join(["shape s0 = [0, 1]^2", *lines, "domain (x, y) in s30"]))
