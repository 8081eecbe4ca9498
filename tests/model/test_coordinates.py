"""Under `coordinates`, every operator gives what Cartesian calculus gives in the whole body."""

import math

import numpy as np
import pytest
import sympy
from sympy import Array, derive_by_array, permutedims, tensorcontraction, tensorproduct

import pinnc
from pinnc.derive.sampling import TrialFunctions
from pinnc.geometry import Boundary, Slice
from pinnc.model.nodes import substitute
from tests.model.texts import PLATE, function, lowered, refusal, values, x, y, z

r = sympy.Symbol("r", real=True)
BODIES = {  # the domain, its coordinates, and the Cartesian coordinates that the radius is made of and that remain
    "cylinder": ("r in [0, 1], z in [0, 2]\ncoordinates cylindrical(r)", (r, z), (x, y), (z,)),
    "pipe": ("z in [0, 2], r in [0, 1]\ncoordinates cylindrical(r)", (z, r), (x, y), (z,)),
    "disk": ("r in [0, 1]\ncoordinates cylindrical(r)", (r,), (x, y), ()),
    "ball": ("r in [0, 1]\ncoordinates spherical(r)", (r,), (x, y, z), ()),
}


def text_of(body, more=""):
    head, space, *_ = BODIES[body]
    return f"domain {head}\nfield f, v[{len(space)}]\nlap(f) = 1\nlap(v) = 0\n{more}"


class Cartesian:
    """Smooth fields in the whole body, and their calculus by SymPy's arrays."""

    def __init__(self, body):
        _, self.space, across, along = BODIES[body]
        self.axes, height = (*across, *along), sum(along)
        square = sum(c**2 for c in across)

        def fields(s):
            return 2 + s**2 + (1 + s) * height**2, 1 + s * (2 + height) + s**2, s * height**2 + s**2 + height

        self.f, spread, lift = fields(square)
        self.v = Array([*(spread * c for c in across), *[lift] * len(along)])
        self.around = Array([-y * spread, x * spread, 0])
        scalar, spread, lift = fields(r**2)
        self.given = {function("f", *self.space): scalar}
        self.given |= {
            function(f"v[{i + 1}]", *self.space): r * spread if c == r else lift for i, c in enumerate(self.space)
        }
        self.identity = Array(sympy.eye(len(self.axes)))
        # On the x axis, the radial direction is x and the hoops are the other directions across.
        self.order = [self.axes.index(x if c == r else c) for c in self.space] + list(range(1, len(across)))

    def grad(self, a):
        slopes = derive_by_array(a, self.axes)
        return permutedims(slopes, [*range(1, slopes.rank()), 0])

    def div(self, a):
        return tensorcontraction(self.grad(a), (a.rank() - 1, a.rank()))

    def lap(self, a):
        return self.div(self.grad(a))

    def dot(self, a, b):
        return tensorcontraction(tensorproduct(a, b), (a.rank() - 1, a.rank()))

    def curl(self, a):
        return Array([a[i - 1].diff(self.axes[i - 2]) - a[i - 2].diff(self.axes[i - 1]) for i in range(3)])

    def stress(self):
        return 3 * self.div(self.v) * self.identity + self.grad(self.v) + self.grad(self.v).transpose()

    def on_x_axis(self, a, radius):
        point = dict.fromkeys(self.axes, 0) | {x: radius} | ({z: sympy.Rational(5, 7)} if z in self.space else {})
        entries = np.array(a.tolist() if hasattr(a, "tolist") else a, object)
        kept = self.order[: len(self.space)] if entries.ndim == 1 else self.order
        return [sympy.S(entry).subs(point) for entry in np.ravel(entries[np.ix_(*[kept] * entries.ndim)])]

    def own(self, expression, body, radius):
        point = {r: radius, z: sympy.Rational(5, 7)}
        return [substitute(part, self.given).subs(point) for part in values(expression, text_of(body, STRESS))]


STRESS = "let sigma = 3*div(v)*identity + grad(v) + transpose(grad(v))"
CALCULUS = {
    "grad(f)": lambda c: c.grad(c.f),
    "lap(f)": lambda c: c.lap(c.f),
    "hess(f)": lambda c: c.grad(c.grad(c.f)),
    "lap(lap(f))": lambda c: c.lap(c.lap(c.f)),
    "div(f*grad(f))": lambda c: c.div(c.f * c.grad(c.f)),
    "grad(v)": lambda c: c.grad(c.v),
    "div(v)": lambda c: c.div(c.v),
    "trace(grad(v))": lambda c: c.div(c.v),
    "lap(v)": lambda c: c.lap(c.v),
    "dot(grad(v), v)": lambda c: c.dot(c.grad(c.v), c.v),
    "div(outer(v, grad(f)))": lambda c: c.div(tensorproduct(c.v, c.grad(c.f))),
    "div(transpose(grad(v)))": lambda c: c.grad(c.div(c.v)),
    "div(sigma)": lambda c: c.div(c.stress()),
    "dot(v, sigma)": lambda c: c.dot(c.v, c.stress()),
    "norm(sigma)": lambda c: sympy.sqrt(tensorcontraction(c.dot(c.stress(), c.stress()), (0, 1))),
    "div(trace(sigma)^2*v)": lambda c: c.div(tensorcontraction(c.stress(), (0, 1)) ** 2 * c.v),
    "dot(grad(sigma), v)": lambda c: c.dot(c.grad(c.stress()), c.v),
    "lap(outer(v, v))": lambda c: c.lap(tensorproduct(c.v, c.v)),
}


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("expression", CALCULUS)
def test_an_operator_is_the_cartesian_one_off_the_axis_and_on_it(body, expression):
    whole = Cartesian(body)
    expected = CALCULUS[expression](whole)
    for radius in (sympy.Rational(2, 3), 0):
        assert whole.own(expression, body, radius) == whole.on_x_axis(expected, radius)


@pytest.mark.parametrize(("body", "radial"), [("cylinder", "v[1]"), ("pipe", "v[2]")])
def test_a_scalar_curl_points_around_the_axis(body, radial):
    c = Cartesian(body)
    cross = Array(sympy.Matrix(c.v).cross(sympy.Matrix(c.grad(c.f))))
    expected = {
        "curl(v)": c.curl(c.v)[1],
        "curl(curl(v))": c.curl(c.curl(c.v)),
        f"curl({radial})": c.curl(c.around),
        "cross(v, grad(f))": cross[1, 0],
    }
    for expression, value in expected.items():
        for radius in (sympy.Rational(2, 3), 0):
            assert c.own(expression, body, radius) == c.on_x_axis(value, radius), expression


def test_a_value_on_the_axis_is_a_limit_only_where_there_is_one():
    ball, whole = text_of("ball"), Cartesian("ball")
    assert whole.own("(lap(f)(r = 0), (v[1]/r)(r = 0), (sin(r)/r)(r = 0))", "ball", 1) == [0, 1, 1]
    assert "infinite" in refusal(ball + "report a = (f/r)(r = 0)")
    assert "infinite" in refusal(ball + "report a = (v[1]/r^2)(r = 0)")


@pytest.mark.parametrize(
    ("body", "integral", "expected"),
    [
        ("cylinder", "int(1)", 2 * math.pi),
        ("pipe", "int(r^2)", math.pi),
        ("cylinder", "int(1 on boundary)", 6 * math.pi),
        ("cylinder", "int(dot((r, z), normal) on boundary)", 6 * math.pi),
        ("cylinder", "int(1 on z = 0.5)", math.pi),
        ("cylinder", "int(1 on r = 0.5 and z = 1)", math.pi),
        ("cylinder", "int(1, r)", math.pi),
        ("cylinder", "int(1, z)", 2),
        ("cylinder", "int(1, (r, z))", 2 * math.pi),
        ("cylinder", "int(1, r, 0, 1)", 1),
        ("disk", "int(1)", math.pi),
        ("ball", "int(1)", 4 * math.pi / 3),
        ("ball", "int(dn(r^2) on boundary)", 8 * math.pi),
        ("ball", "int(1 on r = 0.5)", math.pi),
    ],
)
def test_an_integral_is_over_the_whole_body(body, integral, expected):
    (value,) = values(integral, text_of(body))
    assert TrialFunctions(lowered(text_of(body))).number(value) == pytest.approx(expected, rel=1e-10)


def test_the_axis_is_no_boundary():
    half = "domain (r, z) in disk((0, 0), 1) & box((0, -1), (1, 1))\ncoordinates cylindrical(r)\nfield f\nlap(f) = 1"
    domain = lowered(half).domain
    assert domain.measure(Boundary()) == pytest.approx(math.pi)
    assert (len(domain.faces()), domain.corners()) == (1, ())
    assert domain.contains(Boundary(), [[0, 0.5], [0, 1], [0.6, 0.8]]).tolist() == [False, True, True]
    rod = lowered(text_of("cylinder")).domain
    assert rod.normals(Boundary(), [[0, 0], [0, 2]]).tolist() == [[0, -1], [0, 1]]
    assert lowered(text_of("ball").replace("[0, 1]", "[1, 2]")).domain.on_boundary(Slice(0, 1.0))


def test_cartesian_coordinates_change_nothing():
    text = "domain (r, s) in [-1, 1]^2\ncoordinates cartesian\nfield f\nlap(f) = 1"
    assert values("lap(r^2 + s^2)", text) == [4]


def test_the_new_words_remain_names():
    text = """domain x in [0, 1]
        field coordinates, spherical
        let cartesian = 2*
            coordinates
        coordinates = cartesian on boundary
        coordinates: coordinates'' = spherical
        coordinates (x = 0) + spherical = 1"""
    assert [equation.label for equation in lowered(text).equations] == ["boundary", "coordinates", "interior"]


@pytest.mark.parametrize(
    ("body", "line", "message"),
    [
        ("ball", "coordinates cartesian", "second `coordinates`"),
        ("ball", "dn(f) = 0 on r = 0", "the axis is no boundary"),
        ("cylinder", "report a = int(f on r = 0)", "would be 0"),
        ("ball", "f' = 0 on r = 0\nminimize int(f^2)", "no condition can hold on the axis"),
        ("ball", "grad(div(f)) = 0", "field u[1]"),
        ("ball", "lap(f) = grad(f)", "field u[1]"),
        ("cylinder", "lap((f, f, f)) = 0", "a vector of 3 has no derivative"),
        ("cylinder", "div(((f, 0), (0, f))) = 0", "a matrix is 3 by 3"),
        ("cylinder", "div(((f, 0, 0), (0, f, 0), (f, 0, f))) = 0", "around the axis"),
        ("cylinder", "let w = curl(v)\nlap(w) = 0", "-curl(curl(w))"),
    ],
)
def test_what_has_no_meaning_under_a_symmetry_is_refused(body, line, message):
    assert message in refusal(text_of(body, line))


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ("r in [-1, 1]\ncoordinates spherical(r)", "cannot be negative"),
        ("r in [1, 2]\nperiodic r\ncoordinates spherical(r)", "cannot be periodic"),
        ("(r, z) in [0, 1]^2\ncoordinates spherical(r)", "no coordinate of space but `r`"),
        ("(r, y, z) in [0, 1]^3\ncoordinates cylindrical(r)", "no coordinate of space but `r`"),
        ("(r, theta) in [0, 1]^2\ncoordinates cylindrical(r)", "depends on an angle"),
        ("r in [0, 1]\ncoordinates cylindric(r)", "did you mean `cylindrical`"),
        ("r in [0, 1]\ncoordinates cylindrical", "takes one coordinate"),
        ("r in [0, 1]\ncoordinates cartesian(r)", "takes no coordinate"),
        ("r in [0, 1]\ncoordinates spherical(r) x", "write `coordinates cylindrical(r)`"),
        ("r in [0, 1]\ntime t in [0, 1]\ncoordinates spherical(t)", "not a scalar coordinate of space"),
    ],
)
def test_a_bad_statement_is_the_only_fault(head, message):
    fault = refusal(f"domain {head}\nfield f\nlap(f) = 1")
    assert message in fault
    assert fault.count("error:") == 1


DEFINED = """let G = 2*grad(v)
    let along(a, A) = dot(a, A)
    let slope(w) = grad(w)
    let first(A) = ((A[1][1], 0), (1, 1))
    let S = ((1, x^2), (x^2, 1))
"""


@pytest.mark.parametrize(
    "product",
    [
        "dot(v, grad(v))",
        "dot((1, 2), -grad(u*v)/2)",
        "dot(v, G)",
        "along(v, G + identity)",
        "dot(v, slope(v))",
        "dot(v, if(x < 0.5, G, 0))",
        "dot(v, sum(k*diff(G, x), k, 1, 2))",
        "dot(v, G(x = 0))",
        "dot(v, G - transpose(G))",
        "dot(v, grad(outer(v, v)))",
    ],
)
def test_a_vector_times_the_gradient_of_a_vector_is_refused(product):
    assert "`dot(grad(w), a)` for convection" in refusal(f"{PLATE}{DEFINED}{product} = 0")


@pytest.mark.parametrize(
    ("product", "same"),
    [
        ("dot(grad(v), v)", "v[1]*v_x + v[2]*v_y"),
        ("dot(transpose(G), v)", "grad(dot(v, v))"),
        ("dot(v, grad(u))", "v[1]*u_x + v[2]*u_y"),
        ("dot(v, grad(v[1]))", "dot(grad(v), v)[1]"),
        ("dot(grad(v), grad(v))[1][2]", "v[1]_x*v[1]_y + v[1]_y*v[2]_y"),
        ("dot(v, G + S + transpose(G))", "dot(G + S + transpose(G), v)"),
        ("dot(v, grad(grad(u)))", "dot(hess(u), v)"),
        ("dot(v, first(G))", "(2*v[1]*v[1]_x + v[2], v[2])"),
    ],
)
def test_a_product_with_one_reading_is_kept(product, same):
    assert {sympy.expand(part) for part in values(f"{product} - ({same})", PLATE + DEFINED)} == {0}


def test_only_lap_and_div_ask_what_r_is():
    by_hand = "domain r in [1, 2], z in [0, 1]\nfield f\nf_rr + f_r/r + f_zz = norm(grad(f))\n"
    assert len(lowered(by_hand).equations) == 1
    for line in ("report a = int(lap(f))", "let q(g) = div(g)\nq(grad(f)) = 0"):
        assert "`coordinates cylindrical(r)`, `spherical(r)` or `cartesian`" in refusal(by_hand + line)
    assert values("lap(r[1]^2)", "domain r in [0, 1]^2\nfield f\nlap(f) = 1") == [2]


def test_a_spinning_disk_has_the_known_stresses_up_to_its_centre():
    solution = pinnc.parse("""domain r in [0, 1]
        coordinates cylindrical(r)
        param load in [1, 2]
        field u[1]
        let sigma = div(u)*identity + grad(u) + transpose(grad(u))
        div(sigma) + load*r = 0
        dot(sigma, normal) = 0 on boundary""").solve(tol=1e-5)
    radii = np.array([0, 0.5, 1])
    assert solution.summary["status"] == "converged"
    assert solution.eval("sigma[2][2]", r=radii, load=2) == pytest.approx(5 / 6 - radii**2 / 2, abs=1e-4)
    assert solution.eval("int(trace(sigma) on boundary)", r=0, load=2) == pytest.approx(2 * math.pi / 3, abs=1e-4)
