"""The map to a fixed domain, against the chain rule and closed forms."""

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from pinnc.geometry import Ball, Box, Difference, Domain, Slice, Whole
from pinnc.model.nodes import Along, At, Delta, Over, at, differentiate, substitute
from tests.model.texts import function, lowered, refusal, t, values, x

L, T, r = sympy.symbols("L T r", real=True)
REST = "field u\n-lap(u) = 1\nu = 0 on boundary\nint(u) = L\n"
ROD = f"unknown L = 2\ndomain x in [0, L]\n{REST}"
MELTING = (
    "time t in [0, 1]\nfield s(t), u\ndomain x in [0, s]\nu_t = u_xx\nu = 0 on boundary\n"
    "u = x at t = 0\ns = 3 at t = 0\ns' = -dn(u) on x = s\n"
)
EVERYTHING = (
    "param L in [1, 2]\nunknown T = 2\ntime t in [1, T*L]\nfield s(t), u\ndomain x in [-t*L, s]\n"
    "u_t = u_xx\nu = 0 on boundary\n(u, s) = (0, 1) at t = 1\ns' = 1\nint(u) = 1\n"
)


@pytest.mark.parametrize(
    ("extent", "domain", "labels"),
    [
        ("x in [0, L]", Domain(Box((0,), (1,))), ("x/L",)),
        ("x in [-L, 2*L]", Domain(Box((-1,), (2,))), ("x/L",)),
        ("x in [1, L]", Domain(Box((0,), (1,))), ("(x - 1)/(L - 1)",)),
        ("x in [L, L + 3]", Domain(Box((0,), (3,))), ("-L + x",)),
        ("x in [0, L], y in [0, 3]", Domain(Box((0, 0), (1, 3))), ("x/L", "y")),
        ("(x, y) in disk((L, 0), 3)", Domain(Ball((0, 0), 3)), ("-L + x", "y")),
        (
            "(x, y) in disk((0, 0), L) - disk((L/2, 0), L/4)",
            Domain(Difference(Ball((0, 0), 1), Ball((0.5, 0), 0.25))),
            ("x/L", "y/L"),
        ),
    ],
)
def test_a_size_leaves_a_fixed_domain(extent, domain, labels):
    problem = lowered(f"unknown L = 2\ndomain {extent}\n{REST}")
    assert (problem.domain, problem.labels) == (domain, labels)


def test_a_ranged_size_that_is_set_needs_no_map():
    problem = lowered("param L in [1, 2]\ndomain x in [0, L]\nfield u\nu_x = 1\nu = 0 at x = L\n", L=1.5)
    assert problem.chart is None
    assert problem.domain == Domain(Box((0,), (1.5,)))


@pytest.mark.parametrize(
    ("text", "bounds"),
    [
        ("unknown L = 2\ndomain x in [0.5, L]\n", (0.5, float("inf"))),
        ("unknown L = 2 in [1, 4]\ndomain x in [0, L]\n", (1, 4)),
        ("unknown L = 2\ndomain x in [2*L, 5]\n", (-float("inf"), 2.5)),
        ("unknown L = 2\ndomain r in [L, 5]\ncoordinates spherical(r)\n", (0, 5)),
    ],
)
def test_bounds_keep_a_size_positive(text, bounds):
    (unknown,) = lowered(text + REST).unknowns
    assert (unknown.lower, unknown.upper) == bounds


@settings(max_examples=12)
@given(st.lists(st.sampled_from("xtL"), min_size=1, max_size=3))
def test_a_derivative_is_that_of_the_function_in_the_users_coordinates(along):
    user, end = sympy.sin(x * t + L) * x, 2 + t**2 / L
    time = 1 + (T * L - 1) * t
    place = {t: time, x: at(-t * L + (end + t * L) * x, {t: time})}
    (mapped,) = values(f"u_{''.join(along)}", EVERYTHING)
    found = substitute(mapped, {function("u", x, t, L): at(user, place), function("s", t, L): at(end, {t: time})})
    expected = at(user.diff(*(sympy.Symbol(name, real=True) for name in along)), place)
    point = {x: 0.3, t: 0.6, L: 1.4, T: 1.7}
    assert float(found.xreplace(point)) == pytest.approx(float(expected.xreplace(point)), rel=1e-11)


def test_places_integrals_and_loads_follow():
    u, half, z = function("u", x), sympy.Rational(1, 2), sympy.Symbol("z", real=True)
    assert values("u(x = L/2)", ROD) == [At(u, [x], [half])]
    assert values("u(x = 1)", ROD) == [At(u, [x], [1 / L])]
    assert values("dn(u)(x = L)", ROD) == [At(u.diff(x), [x], [1]) / L]
    assert values("int(x*u)", ROD) == [Over(L**2 * x * u, Whole(), [x])]
    assert values("int(u at x = L)", ROD) == [Over(u, Slice(0, 1.0, "x = L"), [x])]
    assert values("int(u(x = z), z, 0, x)", ROD) == [Along(L * At(u, [x], [z]), z, 0, x)]
    assert values("if(x < L/2, 1, 2)", ROD) == [sympy.Piecewise((1, x - half < 0), (2, True))]
    assert lowered(ROD.replace("= 1\nu", "= delta(x - L/2)\nu")).equations[0].rhs == Delta(x, half) / L


def test_a_ring_keeps_its_girth_and_has_no_axis():
    text = f"unknown L = 2\ndomain r in [0.5, L]\ncoordinates cylindrical(r)\n{REST}"
    problem, (area,) = lowered(text), values("int(1)", text)
    ends = (r, *map(int, (*problem.domain.lower, *problem.domain.upper)))
    assert problem.domain.pole is None
    assert sympy.expand(sympy.integrate(area.integrand, ends) - sympy.pi * (L**2 - sympy.Rational(1, 4))) == 0


def test_an_end_starts_where_its_condition_puts_it_and_its_law_holds_in_time_alone():
    problem, s = lowered(f"{MELTING}guess u = x/s + x\n"), function("s", t)
    assert {name: guess.expression for name, guess in problem.guesses.items()} == {"s": 3, "u": 4 * x}
    law = problem.equations[-1]
    assert law.region == Whole()
    assert law.residual == s.diff(t) + At(differentiate(function("u", x, t), x), [x], [1]) / s


def test_data_on_a_ranged_size_are_moved_and_checked(tmp_path):
    text = 'param L in [1, 4]\ndomain x in [0, L]\nfield u\nu_x = 1\nu = 0 at x = 0\nexact u from "u.csv"\n'
    (tmp_path / "u.csv").write_text("x,L,u\n0.5,2,0.5\n3,3,3\n")
    assert lowered(text, tmp_path).exact["u"].points.tolist() == [[0.25, 2], [1, 3]]
    (tmp_path / "u.csv").write_text("x,L,u\n0.5,2,0.5\n3,2.5,3\n")
    assert "row 3: this point lies outside the domain" in refusal(text, tmp_path)


def test_a_table_must_cover_every_size_that_the_bounds_allow(tmp_path):
    (tmp_path / "k.csv").write_text("x,k\n0,1\n3,2\n")
    text = f'{ROD}report k = int(table("k.csv"))\n'
    assert lowered(text.replace("L = 2", "L = 2 in [1, 3]"), tmp_path).reports
    for bounds in ("", " in [1, 3.1]"):
        assert "outside its points for some values of `L`" in refusal(text.replace("L = 2", f"L = 2{bounds}"), tmp_path)
    assert "as the end moves" in refusal(f'{MELTING}report k = int(table("k.csv"))\n', tmp_path)


def test_data_that_no_map_can_place_are_refused(tmp_path):
    (tmp_path / "u.csv").write_text("x,t,u\n0.5,0.5,1\n")
    assert "`exact` cannot come from a file" in refusal(f'{ROD}exact u from "u.csv"\n', tmp_path)
    assert "cannot be observed at fixed places" in refusal(f'{MELTING}observe u from "u.csv"\n', tmp_path)


def test_a_report_of_a_range_is_a_function_of_it():
    text = "param L in [1, 2]\ndomain x in [0, 1]\nfield u\nu_x = L\nu = 0 at x = 0\n"
    problem = lowered(f"{text}report a = (1, int(u))\nreport b = u(x = 1, L = 2)\n")
    assert list(problem.reports) == ["b"]
    assert [(one.applied, one.role) for one, _ in problem.eliminated] == [
        (function("a[1]", L), "report"),
        (function("a[2]", L), "report"),
    ]
