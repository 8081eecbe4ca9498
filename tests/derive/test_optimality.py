"""Derived systems against those that are known from working them out by hand."""

import pytest

from tests.derive.stating import (
    BALL,
    DISK,
    DRUM,
    LINE,
    SQUARE,
    TIME,
    assert_system,
    derived,
    stated,
)

DATA = "param alpha = 0.3; param eps = 0.2; let y_d = 2/3; "
FLOW = "let b = (1 + x1*x2, x2^2 - x1); let c = 2 + x1; "
COST = "minimize 1/2*int((y - y_d)^2) + alpha/2*int(u^2)"
PLAIN = f"field y; control u; {COST}; "
ON_LEFT = "field y; control u on x1 = 0; minimize 1/2*int((y - y_d)^2) + alpha/2*int(u^2 on x1 = 0); "
CONVECTION = "-eps*lap(y) + dot(b, grad(y)) + c*y"
REVERSED = "field y, p, u; -eps*lap(p) - dot(b, grad(p)) + (c - div(b))*p = y - y_d; "
POISSON = "-lap(y) = u; y = 0 on boundary"
DUAL = "field y, p, u; -lap(p) = y - y_d; p = 0 on boundary; "
REST = "on boundary except x1 = 0"

# What the problem and its answer share, the problem, and every equation or definition that must be derived.
KNOWN = {
    "convection": (
        SQUARE + FLOW,
        f"{PLAIN}{CONVECTION} = 1 + u; y = x1 on boundary",
        REVERSED + "p = 0 on boundary; alpha*u + p = 0",
    ),
    "flux": (
        SQUARE + FLOW,
        f"{PLAIN}{CONVECTION} = u; eps*dn(y) = 1 on x1 = 0; y = 0 {REST}",
        REVERSED + f"eps*dn(p) + dot(b, normal)*p = 0 on x1 = 0; p = 0 {REST}; alpha*u + p = 0",
    ),
    "Robin control on a circle": (
        DISK + FLOW,
        "field y; control u on boundary; minimize 1/2*int((y - y_d)^2) + alpha/2*int(u^2 on boundary); "
        f"{CONVECTION} = 1; eps*dn(y) + 3*y = u on boundary",
        REVERSED + "eps*dn(p) + (3 + dot(b, normal))*p = 0 on boundary; alpha*u + p = 0 on boundary",
    ),
    "Dirichlet control": (
        SQUARE,
        ON_LEFT + f"-lap(y) = 1; y = u on x1 = 0; y = 0 {REST}",
        DUAL + "alpha*u - dn(p) = 0 on x1 = 0",
    ),
    "cost on the boundary": (
        DISK,
        f"field y; control u; {COST} + int(sin(y) on boundary); y - lap(y) = u; dn(y) = 0 on boundary",
        "field y, p, u; p - lap(p) = y - y_d; dn(p) = cos(y) on boundary; alpha*u + p = 0",
    ),
    "semilinear": (
        SQUARE,
        PLAIN + "-lap(y) + y^3 = u; y = 0 on boundary",
        "field y, p, u; -lap(p) + 3*y^2*p = y - y_d; p = 0 on boundary; alpha*u + p = 0",
    ),
    "quasilinear": (
        SQUARE,
        PLAIN + "-div((1 + y^2)*grad(y)) = u; y = 0 on boundary",
        "field y, p, u; -(1 + y^2)*lap(p) = y - y_d; p = 0 on boundary; alpha*u + p = 0",
    ),
    "bilinear": (
        SQUARE,
        PLAIN + "-lap(y) + u*y = 1; y = 0 on boundary",
        "field y, p, u; -lap(p) + y*p/alpha*p = y - y_d; p = 0 on boundary; alpha*u - y*p = 0",
    ),
    "heat": (
        LINE + TIME,
        f"field y; control u; {COST} + 1/2*int((y - x)^2 at t = 2); y_t - y_xx = u; y = 0 on boundary; y = 0 at t = 0",
        "field y, p, u; -p_t - p_xx = y - y_d; p = 0 on boundary; p = y - x at t = 2; alpha*u + p = 0",
    ),
    "wave": (
        LINE + TIME,
        f"field y; control u; {COST} + int(y^2*y_t^3 at t = 2); y_tt + 3*y_t = y_xx + u; y = 0 on boundary; "
        "y = 0 at t = 0; y_t = 1 at t = 0",
        "field y, p, u; p_tt - 3*p_t - p_xx = y - y_d; p = 0 on boundary; p = 3*y^2*y_t^2 at t = 2; "
        "3*p - p_t = 2*y*y_t^3 at t = 2; alpha*u + p = 0",
    ),
    "initial state": (
        LINE + TIME + "periodic x; ",
        "field y; control u(x); minimize 1/2*int((y - y_d)^2) + alpha/2*int(u^2, x); y_t = y_xx; y = u at t = 0",
        "field y, p, u(x); -p_t - p_xx = y - y_d; p = 0 at t = 2; alpha*u + p(t = 0) = 0",
    ),
    "both ends": (
        TIME,
        PLAIN + "y' = u; y = 0 at t = 0; y = 1 at t = 2",
        "field y, p, u; -p' = y - y_d; alpha*u + p = 0; given: p = 0 at t = 0",
    ),
    "schedule priced over time": (
        "domain x in [0, 3]; " + TIME,
        "field y; control u(t); minimize 1/2*int((y - y_d)^2) + alpha/2*int(u^2, t); y_t - y_xx = x*u; "
        "y = 0 on boundary; y = 0 at t = 0",
        "field y, p, u(t); -p_t - p_xx = y - y_d; p = 0 on boundary; p = 0 at t = 2; alpha*u + int(x*p, x) = 0",
    ),
    "schedule priced everywhere": (
        "domain x in [0, 3]; " + TIME,
        f"field y; control u(t); {COST}; y_t - y_xx = x*u; y = 0 on boundary; y = 0 at t = 0",
        "field y, p, u(t); -p_t - p_xx = y - y_d; p = 0 on boundary; p = 0 at t = 2; 3*alpha*u + int(x*p, x) = 0",
    ),
    "bounds": (
        SQUARE,
        f"field y; control u in [-1, 2 + x1]; {COST}; {POISSON}",
        DUAL + "u = clip(-p/alpha, -1, 2 + x1)",
    ),
    "sparse": (
        SQUARE,
        f"field y; control u in [-1, 2]; {COST} + eps*int(abs(u)); {POISSON}",
        DUAL + "u = clip(-sign(p)*max(abs(p) - eps, 0)/alpha, -1, 2)",
    ),
    "smooth control": (
        SQUARE,
        f"field y; control u; {COST} + alpha/2*int(dot(grad(u), grad(u))); {POISSON}",
        DUAL + "alpha*(u - lap(u)) + p = 0; dn(u) = 0 on boundary",
    ),
    "budget": (
        SQUARE,
        f"{PLAIN}{POISSON}; int(u) <= 4",
        DUAL + "unknown mu = 0; alpha*u + p + mu = 0; mu = max(0, mu + int(-(p + mu)/alpha) - 4)",
    ),
    "watched patch": (
        SQUARE + "shape patch = disk((0.5, 0.5), 0.3); ",
        f"field y; control u; minimize 1/2*int((y - y_d)^2 where inside(patch)) + alpha/2*int(u^2); {POISSON}",
        "field y, p, u; -lap(p) = if(inside(patch), y - y_d, 0); p = 0 on boundary; alpha*u + p = 0",
    ),
    "control on a patch": (
        SQUARE,
        f"field y; control u in [1, 2] where x1 < 0.4; {COST}; {POISSON}",
        DUAL + "u = clip(-p/alpha, 1, 2) where x1 < 0.4",
    ),
    "Stokes": (
        SQUARE,
        "field v[2], P; control u[2]; minimize 1/2*int(dot(v, v)) + alpha/2*int(dot(u, u)); adjoint w, q; "
        "-lap(v) + grad(P) = u; div(v) = 0; v = (1, x1) on boundary; P(x1 = 0, x2 = 0) = 0",
        "field v[2], w[2], q, u[2]; -lap(w) - grad(q) = v; div(w) = 0; w = 0 on boundary; int(q) = 0; alpha*u + w = 0",
    ),
    "system": (
        TIME,
        f"field y, z; control u; {COST}; y' = 2*z; z' = 5*y*z + u; (y, z) = (1, 0) at t = 0",
        "field y, z, p1, p2, u; -p1' - 5*z*p2 = y - y_d; -p2' - 2*p1 - 5*y*p2 = 0; (p1, p2) = 0 at t = 2; "
        "alpha*u + p2 = 0",
    ),
    "number": (
        LINE,
        "field y; unknown g = 0 in [0, 1]; minimize 1/2*int((y - y_d)^2) + g^2; "
        "y'' = y; y = g at x = 0; y = 0 at x = 1",
        "field y, p; unknown g = 0; p'' - p = y - y_d; p = 0 on boundary; g = clip(int(p_x at x = 0)/2, 0, 1)",
    ),
    "clamped plate": (
        DISK,
        PLAIN + "lap(lap(y)) = u; y = 0 on boundary; dn(y) = 0 on boundary",
        "field y, p, u; lap(lap(p)) = y - y_d; p = 0 on boundary; dn(p) = 0 on boundary; alpha*u + p = 0",
    ),
    "transport": (
        SQUARE,
        PLAIN + "y_x1 + y = u; y = 0 on x1 = 0",
        "field y, p, u; p - p_x1 = y - y_d; p = 0 on x1 = 1; alpha*u + p = 0",
    ),
    "elastic body with a hole": (
        "shape hole = disk((0, 0), 0.5); domain (x1, x2) in [-1, 1]^2 - hole; "
        "let stress(w) = grad(w) + transpose(grad(w)) + 3*div(w)*identity; ",
        "field v[2]; control u[2]; minimize 1/2*int(dot(v, v)) + alpha/2*int(dot(u, u)); -div(stress(v)) = u; "
        "v = 0 on boundary except boundary(hole); dot(stress(v), normal) = 0 on boundary(hole)",
        "field v[2], p[2], u[2]; -div(stress(p)) = v; p = 0 on boundary except boundary(hole); "
        "dot(stress(p), normal) = 0 on boundary(hole); alpha*u + p = 0",
    ),
    "memory": (
        TIME,
        PLAIN + "y' = u + int(exp(s - 3*t)*y(t = s), s, 0, t); y = 1 at t = 0",
        "field y, p, u; -p' - int(exp(t - 3*s)*p(t = s), s, t, 2) = y - y_d; p = 0 at t = 2; alpha*u + p = 0",
    ),
    "cycle": (
        TIME,
        PLAIN + "y' = u; y(t = 0) = y(t = 2)",
        "field y, p, u; unknown mu = 0; -p' = y - y_d; p = mu at t = 0; p = mu at t = 2; alpha*u + p = 0",
    ),
    "membrane": (
        SQUARE,
        "field y; minimize int((1 + x1)/2*norm(grad(y))^2 - y) + int(y^4 on x1 = 0); y = 0 on x1 = 1",
        "field y; -div((1 + x1)*grad(y)) = 1; dn(y) + 4*y^3 = 0 on x1 = 0; dn(y) = 0 on x2 = 0 or x2 = 1",
    ),
    "plate with one free corner": (
        SQUARE + "region held = x1 = 0 or x2 = 0; ",
        "field y; minimize int(inner(hess(y), hess(y))/2 - y); y = 0 on held; dn(y) = 0 on held",
        "field y; lap(lap(y)) = 1; dot(normal, dot(hess(y), normal)) = 0 on x1 = 1 or x2 = 1; "
        "y_x1x1x1 + 2*y_x1x2x2 = 0 on x1 = 1; y_x2x2x2 + 2*y_x1x1x2 = 0 on x2 = 1; y_x1x2 = 0 on x1 = 1 and x2 = 1",
    ),
    "convection in a drum": (
        DRUM + "let b = (r*z, 1 + r^2); let c = 2; ",
        f"{PLAIN}{CONVECTION} = u; eps*dn(y) = 1 on r = 1; y = 0 on boundary except r = 1",
        REVERSED + "eps*p_r + z*p = 0 on r = 1; p = 0 on boundary except r = 1; alpha*u + p = 0",
    ),
    "a schedule for a ball": (
        BALL + TIME,
        "field y; control u(t); minimize int((y - y_d)^2)/2 + alpha/2*int(u^2, t); "
        "y_t = lap(y); dn(y) = u on boundary; y = 0 at t = 0",
        "field y, p, u(t); -p_t - p_rr - 2*p_r/r = y - y_d; p_r = 0 on r = 1; p = 0 at t = 2; "
        "alpha*u + 4*pi*p(r = 1) = 0",
    ),
    "elastic energy of a drum": (
        DRUM + "field w[2]; let sigma = 2*div(w)*identity + grad(w) + transpose(grad(w)); ",
        "minimize int(inner(sigma, grad(w))/2 - w[2]); w = 0 on z = 0",
        "div(sigma) + (0, 1) = 0; dot(sigma, normal) = 0 on r = 1 or z = 1",
    ),
    "energy of a round plate": (
        "domain r in [0, 1]; coordinates cylindrical(r); field y; ",
        "minimize int(inner(hess(y), hess(y))/2 - y); y = 0 on boundary",
        "lap(lap(y)) = 1; y_rr = 0 on r = 1",
    ),
}


@pytest.mark.parametrize("name", KNOWN)
def test_the_known_system_comes_out_and_nothing_else(name):
    shared, text, answer = KNOWN[name]
    assert_system(stated(shared + DATA + text), stated(shared + DATA + answer))


def test_the_result_is_a_forward_problem():
    system = derived(f"{SQUARE}{DATA}{PLAIN}{POISSON}; int(u) <= 4; report total = int(u); guess u = 1").sharp
    assert [(f.name, f.role) for f in system.functions] == [("y", "field"), ("p", "adjoint")]
    assert [(unknown.symbol.name, unknown.role) for unknown in system.unknowns] == [("mu", "multiplier")]
    assert system.minimize is None
    assert not system.bounds
    assert not system.guesses
    assert len({equation.label for equation in system.equations}) == len(system.equations)
    for expression in (system.cost.expression, system.reports["total"].expression):
        assert "u" not in {read.function for read in system.reads(expression)}


def test_cancelling_terms_cancel_and_abbreviations_stay_folded():
    system = derived(f"{SQUARE}let goal = sin(x1); field y; control u; minimize int((y - goal)^2 + u^2); "
                     "-div(exp(y)*grad(y)) = u; y = 0 on boundary")  # fmt: skip
    adjoint = next(equation for equation in system.equations if equation.label == "adjoint y")
    assert system.reads(adjoint.lhs) == (("p", (0, 0)), ("p", (1, 1)), ("y", ()))
    assert adjoint.rhs.has(*system.abbreviations)


def test_names_that_are_taken_are_avoided():
    system = derived(LINE + "field y; control u; let p = y^2; let mu = p; minimize int(p + u^2); y'' = u; int(u) = 1")
    assert [f.name for f in system.functions] == ["y", "adj"]
    assert [unknown.symbol.name for unknown in system.unknowns] == ["lambda"]


@pytest.mark.parametrize(
    "text",
    [
        "control u; minimize int(y^2 + u^4); y'' = u",
        "control u in [-1, 1]; minimize int(y^2); y'' = u",
        "control u; minimize int(y^2 + u^2); y'' = u'",
    ],
)
def test_a_control_without_a_local_definition_keeps_its_network(text):
    system = derived(f"{LINE}field y; {text}; y = 1 on boundary")
    assert not system.eliminated
    assert "u" in [function.name for function in system.functions]
