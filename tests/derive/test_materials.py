"""Functions split at the borders of shapes: exact solutions meet all that is trained, and wrong ones do not."""

import numpy as np
import pytest
import sympy

import pinnc
from pinnc.derive import derive, verify
from pinnc.derive.contacts import Tie
from pinnc.derive.materials import resolved
from pinnc.derive.sampling import TrialFunctions
from pinnc.geometry import Whole
from pinnc.model.inside import cut_integrals
from pinnc.model.nodes import NUDGE, Inside, Over, substitute, switches, unfold_fluxes
from pinnc.plan import make_plan
from tests.derive.stating import OPTIMALITY, stated

PLANE = "domain (x, y) in box((-1, -1), (1, 1)); "
OVAL = PLANE + "shape S = ellipse((0, 0), 0.5, 0.3); "
ROUND = PLANE + "shape S = disk((0, 0), 0.5); let s = x^2 + y^2; let K = if(inside(S), 10, 1); "
LENS = "field u; div(if(inside(S), 10, 1)*grad(u)) = 0; u = x on boundary"
# Outside an ellipse with the semi-axes 0.5 and 0.3, in a uniform field: m is the larger semi-axis of the confocal one.
CONFOCAL = "let q = x^2 + y^2 + 0.16; let m = sqrt((q + sqrt(q^2 - 0.64*x^2))/2); let n = sqrt(m^2 - 0.16); "
DIPOLE = "if(inside(S), 2/11*a, 1 - 9/44/s)*x"

# Problems without conditions, whose `exact` solutions are right only for a = 1.
SOLVED = {
    "circle": ROUND + f"field u; div(K*grad(u)) = 0; exact u = {DIPOLE}",
    "ellipse": OVAL + CONFOCAL + "field u; div(if(inside(S), 10, 1)*grad(u)) = 0; "
    "exact u = x*if(inside(S), 8/35*a, 1 - 81/56*(1 - n/m)*4/3)",
    "wire": "domain (x, y, z) in [-1, 1]^3; let s = x^2 + y^2; field u; div(if(s < 1/4, 10, 1)*grad(u)) = 0; "
    "exact u = z + x*if(s < 1/4, 2/11*a, 1 - 9/44/s)",
    "mixed form": ROUND + f"field q[2], u; q = -K*grad(u); div(q) = 0; exact u = {DIPOLE}; "
    "exact q = -if(inside(S), (20/11, 0), grad(x - 9/44*x/s))",
    "source": ROUND + "field u; lap(u) = if(s < 1/4, 4, 0); exact u = if(s < 1/4, s - a/4, log(4*s)/4)",
    "two equations": ROUND + "field u; lap(u) = 4 where inside(S); lap(u) = 0 where not inside(S); "
    "exact u = if(s < 1/4, s - 1/4, a*log(4*s)/4)",
    "pressure that jumps": PLANE + "field v[2], p; let up = y > x; let mu = if(up, 3, 1); "
    "div(mu*(grad(v) + transpose(grad(v)))) = grad(p); div(v) = 0; exact v = (y, x); exact p = if(up, -4*a, 0)",
    "wavy layer": PLANE + "let h = y - sin(3*x)/5; let K = if(h > 0, 4, 1); field u; "
    "div(K*grad(u)) = 9*sin(3*x)/5; exact u = h*if(h > 0, a/4, 1)",
    "layer and polygon": PLANE
    + "let K = if(inside(polygon((-2, -2), (2, -2), (2, 0), (-2, 0))), 2, if(y > 0.5, 4, 1)); "
    "field u; div(K*grad(u)) = 0; exact u = if(y < 0, y/2, if(y > 0.5, 0.5 + a*(y - 0.5)/4, y))",
    "layers in a body": "domain x in [0, 2]; field u on box(0, 1); field w on box(1, 2); let K = if(x < 0.5, 2, 1); "
    "div(K*grad(u)) = 0; w'' = 0; u = w on interface(box(0, 1), box(1, 2)); "
    "exact u = if(x < 0.5, a*(x - 0.5)/2, x - 0.5); exact w = x - 0.5",
}


def parsed(text):
    return pinnc.parse(text.replace("; ", "\n"))


def pieces(text):
    return derive(stated(text), OPTIMALITY, pieces=True)


def largest_residual(text, a):
    system = pieces(f"param a = {a}; {text}")
    materials, known = system.materials.all, {}
    for function in system.functions:
        whole = system.written_out(unfold_fluxes(system.exact[function.whole or function.name].expression))
        own = [one for one in materials if one.region == function.region]
        known[function.applied] = resolved(system, whole, own[0]) if function.whole else whole
    assert not any(one.residual.has(NUDGE) or switches(system.written_out(one.residual)) for one in system.equations)
    rng = np.random.default_rng(0)
    return max(
        abs(TrialFunctions(system).on(substitute(e.residual, known), system.domain.sample(e.region, 16, rng))).max()
        for e in system.equations
    )


@pytest.mark.parametrize("name", SOLVED)
def test_only_the_exact_solution_meets_the_pieces_equations(name):
    assert largest_residual(SOLVED[name], a=1) < 1e-8
    assert largest_residual(SOLVED[name], a=1.1) > 1e-3


def test_the_system_is_printed_and_verified_before_the_split():
    derivation = parsed(OVAL + "let K = if(inside(S), 10, 1); " + LENS.replace("if(inside(S), 10, 1)", "K")).derive()
    assert [one.name for one in derivation.system.functions] == ["u[material 1]", "u[material 2]"]
    assert "jump(K*dn(u)) = 0 on interface(S)" in derivation.text and "material" not in derivation.text
    assert derivation.verify().passed


@pytest.mark.parametrize("lost", [0, 1])
def test_a_lost_condition_fails_verification(lost, monkeypatch):
    conditions = Tie.conditions
    monkeypatch.setattr(Tie, "conditions", lambda tie: [list(conditions(tie))[1 - lost]])
    assert not verify(stated(OVAL + LENS), pieces(OVAL + LENS)).passed


def test_an_adjoint_is_split_too():
    text = OVAL + "field u; control f; -div(if(inside(S), 10, 1)*grad(u)) = f; u = 0 on boundary; "
    system = pieces(text := text + "minimize int((u - 1)^2 + f^2)")
    assert [(one.whole, one.role) for one in system.functions] == [("u", "field")] * 2 + [("p", "adjoint")] * 2
    assert verify(stated(text), system).passed
    assert parsed(text).statement.expression(system, "p").item() == system.unsplit.functions[1].applied


def test_shapes_of_one_material_make_one_body_and_a_hidden_border_none():
    assert len(pieces(OVAL + LENS.replace("inside(S)", "inside(S) or inside(disk((0.7, 0.7), 0.1))")).functions) == 2
    assert len(pieces(OVAL + LENS.replace("10, 1", "10, if(y > 0.1, 2, 1)")).functions) == 3
    assert len(pieces(OVAL + LENS.replace("inside(S)", "inside(translate(S, (3, 0)))")).functions) == 1


def test_a_guarded_function_is_read_only_where_it_lives():
    text = PLANE + "shape B = box((0, -1), (1, 0)); field w on B; field u; lap(w) = 1; lap(u) = if(inside(B), w, 0)"
    system = pieces(text + "; w = 0 on interface(B, box((-1, -1), (1, 1)) - B)")
    [reading] = [one for one in system.equations[1:3] if "w" in {read.function for read in system.reads(one.residual)}]
    assert system.domain.measure(reading.region) == pytest.approx(1)


def test_a_shape_that_touches_from_outside_gets_none_of_the_boundary():
    system = pieces(PLANE + "shape S = polygon((0, -1), (0, 0), (1, 0), (1, 1), (2, 1), (2, -1)); " + LENS)
    lengths = [system.domain.measure(one.region) for one in system.equations if one.label.startswith("boundary")]
    assert lengths == pytest.approx([2, 6])


def test_an_integral_is_cut_at_its_shapes():
    problem = stated(
        OVAL + "field u; lap(u) = 0; report r = int(if(inside(S), 3, 1) + if(inside(scale(S, 0.5)), 4, 0))"
    )
    integrals = cut_integrals(problem, problem.reports["r"].expression).atoms(Over)
    total = sum(float(one.integrand) * problem.domain.measure(one.region) for one in integrals)
    assert total == pytest.approx(4 + 3 * 0.15 * np.pi, rel=1e-7)


def test_a_closed_shape_holds_its_walls_and_not_those_of_what_it_lacks():
    text = (
        PLANE
        + "field u; lap(u) = 0; let c = if(inside(polygon((0, 0), (1, 0), (1, 1)) - box((0, 0), (0.5, 1))), 1, 0); "
    )
    problem = stated(text + "report a = c(x = 0.5, y = 0); report b = c(x = 0.25, y = 0)")
    assert [problem.written_out(report.expression) for report in problem.reports.values()] == [1, 0]


def test_one_network_keeps_its_kink_where_it_is_better():
    problem = parsed(ROUND + LENS)
    assert problem.derive().system.unsplit
    assert not any(problem.derive(solver=one).system.unsplit for one in ({"network": "mlp"}, {"tol": 1e-10}))


def test_a_small_shape_in_the_data_is_looked_for_and_is_no_input():
    text = OVAL + "time t in [0, 1]; field u; u_t = lap(u); u = 0 on boundary; "
    problem = parsed(text + "u = if(inside(translate(scale(S, 0.02), (0.3, 0.4))), 1, 0) at t = 0")
    plan = make_plan(system := problem.derive().system, problem.settings())
    points = np.vstack([one.points for one in plan.stages[-1].details])
    [shape] = sympy.Tuple(*(one.residual for one in system.equations)).atoms(Inside)
    assert shape.holds(*points.T[:2]).any() and system.domain.contains(Whole(), points).all()
    assert "inside" not in repr(plan.networks)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (OVAL + "periodic x; " + LENS.replace("(S)", "(translate(S, (0.8, 0)))"), "periodic seam"),
        (
            OVAL + LENS.replace("if(inside(S), 10, 1)", "(1 + sum(if(inside(scale(S, k/50)), 1, 0), k, 1, 70))"),
            "at most 32",
        ),
        (OVAL + LENS + "; report r = int(div(if(inside(S), 2, 1)*grad(u)))", "differentiates a jump"),
        (PLANE + "shape S = polygon((0, 0), (1, 0), (0, 1)); " + LENS.replace("= 0", "= delta(x)"), "border of two"),
    ],
)
def test_what_cannot_be_split_is_refused(text, message):
    with pytest.raises(pinnc.PinncError, match=message):
        pieces(text)


def test_a_thin_material_is_kept_or_refused_and_never_erased():
    def layered(condition):
        text = f"let h = y - sin(3*x)/10; field u; div(if({condition}, 1e-5, 1)*grad(u)) = 0; u = y on boundary"
        return pieces(PLANE + text)

    system = layered("abs(h) < 1e-5")
    assert sorted(system.domain.measure(one.region) for one in system.materials.all) == pytest.approx(
        [4e-5, 4], rel=1e-4
    )
    for condition, words in (("h^2 < 1e-10", "too fine to follow"), ("exp(-1e12*h^2) > 0.5", "no place was found")):
        with pytest.raises(pinnc.PinncError, match=words):
            layered(condition)
