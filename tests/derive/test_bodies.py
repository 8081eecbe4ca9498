"""Adjoints of fields on bodies and on curved walls, against systems and an optimum that were worked out on paper."""

import numpy as np
import pytest

import pinnc
from pinnc.derive import cells, derive, verify
from pinnc.derive.printing import as_pinn
from tests.derive.stating import OPTIMALITY, assert_refused, assert_system, derived, same_region, stated
from tests.derive.test_mutations import PENALTY, failures, mutants

ROD = "domain x in [0, 2]; shape a = [0, 1]; shape b = [1, 2]; "
RINGS = "domain (x, y) in disk((0, 0), 2); shape a = disk((0, 0), 1); shape b = disk((0, 0), 2) - a; "
STEP = "domain (x, y) in [0, 2]^2; shape a = box((0, 0), (1, 1)); shape b = [0, 2]^2 - a; "
OVAL = "domain (x, y) in ellipse((0, 0), 2, 1); "
STATES = "field A on a; field B on b; "
DUALS = "field A, p1 on a; field p2 on b; "
AB, BA = " on interface(a, b); ", " on interface(b, a); "
TRACKING = "minimize 1/2*int((A - 1)^2) + "
CONTACT = f"-2*lap(A) = 0; -lap(B) = u; 2*dn(A) = dn(B){AB}-2*dn(A) = 4*(A - B){AB}"
HEATED = f"{ROD}{STATES}control u on b; {TRACKING}1/20*int(u^2); {CONTACT}A = 0 on boundary; B = 0 on boundary"
ADJOINTS = "-2*lap(p1) = A - 1; -lap(p2) = 0; "
FILM = f"{STATES}control q{BA}{TRACKING}1/2*int(q^2 on interface(b, a)); -2*lap(A) = 0; -lap(B) = 0; "

# What the problem and its answer share, the problem, and every equation or definition that must be derived.
KNOWN = {
    "contact resistance": (
        "",
        HEATED,
        f"{ROD}{DUALS}field u on b; {ADJOINTS}u/10 + p2 = 0; p1 = 0 on boundary; p2 = 0 on boundary; "
        f"-2*dn(p1) = 4*(p1 - p2){AB}-dn(p2) = 4*(p1 - p2){AB[:-2]}",
    ),
    "a flux on a round interface": (
        RINGS,
        f"{FILM}A = B{AB}2*dn(A) - dn(B) = q{AB}B = x on boundary",
        f"{DUALS}field q; {ADJOINTS}p1 = p2{AB}2*dn(p1) = dn(p2){AB}q + p2 = 0{AB}p2 = 0 on boundary",
    ),
    "a conductance as the control": (
        STEP,
        f"{FILM}2*dn(A) = dn(B){AB}dn(B) = q*(A - B){BA}dn(A) = 0 on boundary; B = x on boundary",
        f"{DUALS}field B on b; field q; let h = (A - B)*(p1 - p2); {ADJOINTS}q = h{AB}2*dn(p1) = h*(p2 - p1){AB}"
        f"dn(p2) = h*(p2 - p1){AB}dn(p1) = 0 on boundary; p2 = 0 on boundary",
    ),
    "a partition coefficient, a drift and time": (
        ROD + "time t in [0, 1]; ",
        f"{STATES}control u(t); minimize 1/2*int(A^2 at t = 1) + 1/2*int(u^2, t); A_t = 2*A_xx; B_t + B_x = B_xx + u; "
        "A = 3*B at x = 1; 2*A_x = B_x at x = 1; A = 0 on boundary; B = 0 on boundary; A = 1 at t = 0; B = 0 at t = 0",
        f"{DUALS}field u(t); -p1_t = 2*p1_xx; -p2_t - p2_x = p2_xx; p1 = p2 at x = 1; 6*p1_x = p2_x + p2 at x = 1; "
        "p1 = 0 on boundary; p2 = 0 on boundary; p1 = A at t = 1; p2 = 0 at t = 1; u + int(p2, x) = 0",
    ),
    "an ellipse": (
        OVAL,
        "field A; control u on boundary; minimize int(A^2) + int(u^2 on boundary); A_x = lap(A); dn(A) = u on boundary",
        "field A, p, u; -p_x - lap(p) = 2*A; dn(p) + normal[1]*p = 0 on boundary; 2*u + p = 0 on boundary",
    ),
    "a hole between periodic faces": (
        "domain (x, y) in [-2, 2]^2 - disk((0, 0), 1); periodic x, y; ",
        "field A; control u; minimize int(A^2 + u^2); A + A_x - lap(A) = u; dn(A) = 0 on boundary",
        "field A, p, u; p - p_x - lap(p) = 2*A; dn(p) + normal[1]*p = 0 on boundary; 2*u + p = 0",
    ),
}
FLOW = "field v[2], P on b; field T; control u; minimize int((T - 1)^2 + u^2); grad(P) - lap(v) = (0, T); div(v) = 0; "
FLOW += "v = 0 on boundary or interface(b, a); int(P) = 0; if(inside(b), dot(v, grad(T)), 0) - lap(T) = u; "
SOUND = {
    "one temperature, and a flow beside a block": f"{STEP}{FLOW}T = 0 on boundary",
    "a jump as the control": f"{RINGS}{FILM}A - B = q{AB}2*dn(A) = dn(B){AB}B = x on boundary",
    "a ball": HEATED.replace("; ", "; coordinates spherical(x); ", 1).replace("A = 0 on boundary; ", ""),
    "a sensor in one body": HEATED.replace("int((A - 1)^2)", "(A(x = 0.5) - 1)^2"),
}


@pytest.mark.parametrize("name", KNOWN)
def test_the_known_system_comes_out_and_nothing_else(name):
    shared, text, answer = KNOWN[name]
    assert_system(stated(shared + text), stated(shared + answer))


@pytest.mark.parametrize("name", SOUND)
def test_it_verifies(name):
    problem = stated(SOUND[name])
    assert not failures(problem, derive(problem, OPTIMALITY))


def test_an_adjoint_and_its_equation_have_the_region_of_their_field():
    system = derived(HEATED)
    regions = {one.name: one.region for one in system.functions}
    regions |= {one.label: one.region for one in system.equations}
    assert (
        regions["A"] == regions["p1"] == regions["adjoint A"] != regions["B"] == regions["p2"] == regions["adjoint B"]
    )


def test_the_printed_system_reads_back():
    system = derived(HEATED)
    again = stated(as_pinn(system))
    assert [one.region for one in again.functions] == [one.region for one in system.functions]
    for first, second in zip(again.equations, system.equations, strict=True):
        assert same_region(system, first.region, second.region)
        assert (again.written_out(first.residual) - second.residual).expand() == 0


def test_penalties_take_each_body_for_an_interior():
    problem = stated(HEATED)
    system = derive(problem, PENALTY)
    assert not failures(problem, system)
    weights = {part.label: part.integrand for part in system.objectives}
    assert (weights["interior"] / problem.equations[0].residual) ** 2 == int(PENALTY.arguments["pde"] / 2)


def test_each_change_of_an_adjoint_interface_condition_fails():
    problem = stated(HEATED)
    system = derive(problem, OPTIMALITY)
    equation = next(one for one in system.equations if one.origin == "varying A on the interface")
    for mutant in mutants(system, equation):
        assert "the derivative of the Lagrangian along `A`" in failures(problem, mutant)


def test_a_normal_that_is_not_turned_fails(monkeypatch):
    monkeypatch.setattr(cells, "turned", lambda _, expression: expression)
    problem = stated(HEATED)
    assert not verify(problem, derive(problem, OPTIMALITY)).passed


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (OVAL + "field y1; minimize int(inner(hess(y1), hess(y1)) + y1^2 - y1)", "curvature"),
        (f"{STEP}field T; control u; lap(T) = u; minimize int(u^2) + int(T^2{AB[:-2]})", "runs through"),
        (
            f"{STEP}{FILM.partition('minimize')[0]}lap(A) = 0; lap(B) = 0; A = B{AB}dn(A) - dn(B) = q{AB}"
            f"minimize int(A^2) + int((normal[2]*q_x - normal[1]*q_y)^2{AB[:-2]})",
            "edge of an interface",
        ),
    ],
    ids=["curvature", "through a field", "along an interface"],
)
def test_refusal(text, reason):
    problem = stated(text)
    assert_refused(text, reason, lambda: derive(problem, OPTIMALITY))


def test_two_layers_reach_their_optimum():
    """A = a*x. The contact gives a = 2/7*int((2 - x)*u), so u = 21/2*a*(2 - x), and the cost is a parabola in a."""
    solution = pinnc.parse(HEATED.replace("; ", "\n")).solve(tol=1e-5, solver={"network": "patches"})
    a, x = 1 / 2 / (1 / 3 + 147 / 40), np.linspace(0, 1, 5)
    assert solution.summary["status"] == "converged"
    assert solution.summary["cost"] == pytest.approx(1 / 2 - a / 4, rel=1e-5)
    assert solution.eval("A", x=x) == pytest.approx(a * x, abs=1e-6)
    assert solution.eval("u", x=1 + x) == pytest.approx(21 / 2 * a * (1 - x), abs=1e-5)


def test_a_body_whose_field_is_constant_converges():
    """No heat crosses the contact, so A is B(1) = 1/2."""
    text = f"{ROD}{STATES}let u = 1; {CONTACT}dn(A) = 0 on boundary; B = 0 on boundary"
    solution = pinnc.parse(text.replace("; ", "\n")).solve(solver={"network": "patches"})
    assert solution.summary["status"] == "converged"
    assert solution.eval("A", x=[0, 1]) == pytest.approx(1 / 2, abs=1e-4)


def test_a_file_is_printed_with_its_own_names_after_one_with_the_same_shapes():
    text = (
        "domain x in [0, 2]\nshape {0} = box(0, 1)\nshape {1} = box(1, 2)\nfield A on {0}\nfield B on {1}\n"
        "control u on {1}\nminimize int((A - 1)^2) + int(u^2)\nA'' = 0\nB'' = u\n"
        "(A, A') = (B, B') on interface({0}, {1})\nA = 0 on boundary\nB = 0 on boundary"
    )
    first, second = (pinnc.parse(text.format(*names)).derive().text for names in (("tin", "lead"), ("zinc", "iron")))
    assert "interface(tin, lead)" in first and "interface(zinc, iron)" in second and "(tin," not in second
