"""Penalties, fits and curvature, against integrals that are written out in the language."""

from dataclasses import replace

import pytest
import sympy

from pinnc.derive import derive, verify
from pinnc.derive.calculus import variation
from pinnc.derive.sampling import TrialFunctions
from pinnc.diagnostics import PinncError
from pinnc.model.nodes import substitute
from pinnc.spec import Choice
from tests.derive.stating import LINE, OPTIMALITY, SQUARE, TIME, derived, stated

PENALTY = Choice("penalty", {"pde": 30.0, "boundary": 500.0})
COST = "1/2*int((y - 1)^2) + 0.1*int(u^2, t) + int(x*y^2 - y at t = 2)"
HEATED = (
    f"domain x in [0, 3]; {TIME}field y; control u(t) in [0, 0.5]; minimize {COST}; "
    "y_t = y_xx + x*u; y = 0 on boundary; y = x at t = 0; int(u) <= 1"
)


def total(problem, parts):
    integrands = ((part.integrand**2 if part.squared else part.integrand, part.region) for part in parts)
    return sympy.Add(*(problem.over(integrand, region) if region else integrand for integrand, region in integrands))


def test_the_objectives_are_the_penalized_cost():
    problem = stated(
        f"{HEATED}; report all = {COST} + 15*int((y_t - y_xx - x*u)^2) + 250*(int(y^2 on boundary) + "
        "int((y - x)^2 at t = 0) + max(int(u) - 1, 0)^2 + int(max(u - 0.5, 0)^2 + max(-u, 0)^2))"
    )
    system = derive(problem, PENALTY)
    number = TrialFunctions(system).number
    assert number(total(system, system.objectives)) == pytest.approx(number(problem.reports["all"].expression))
    assert [part.squared for part in system.objectives if not part.penalty] == [True, True, True, False]
    assert [function.name for function in system.functions] == ["y", "u"]
    assert (system.equations, system.bounds, system.minimize, system.cost) == ((), (), None, problem.minimize)


def test_a_penalized_problem_is_verified_too():
    problem = stated(HEATED)
    system = derive(problem, PENALTY)
    assert verify(problem, system).passed
    for lost in system.objectives:
        assert not verify(problem, replace(system, objectives=tuple(set(system.objectives) - {lost}))).passed


def test_a_square_with_a_negative_weight_is_not_written_as_a_square():
    system = derive(stated(LINE + "field y; minimize int(y'^2 + (x - 0.5)*y^2)"), PENALTY)
    assert [part.squared for part in system.objectives] == [True, False]


@pytest.fixture
def fit(tmp_path):
    (tmp_path / "y.csv").write_text("x,y\n0.2,1\n0.6,2\n")
    return lambda text: stated(f"{LINE}field y; y'' = q; y = 0 on boundary; observe y from \"y.csv\"; {text}", tmp_path)


def test_a_fit_passes_through_and_its_cost_becomes_objectives(fit):
    plain, smoothed = fit("field q"), fit("control q; minimize int(q'^2)/4")
    assert derive(plain, OPTIMALITY).equations == plain.equations
    system = derive(smoothed, OPTIMALITY)
    (part,) = system.objectives
    assert (part.integrand, part.squared, part.penalty) == (system.functions[1].applied.diff() / 2, True, False)
    assert (system.equations, system.minimize) == (smoothed.equations, None)
    assert system.observations[0].values is smoothed.observations[0].values
    assert verify(smoothed, system).passed


@pytest.mark.parametrize(
    ("text", "formulation", "reason"),
    [
        ("field q", PENALTY, "hold exactly"),
        ("control q in [0, 1]; minimize int(q^2)", OPTIMALITY, "bounds of `q`"),
        ("control q; minimize int(q^2); int(q) <= 1", OPTIMALITY, "bound on an integral"),
    ],
)
def test_what_a_fit_cannot_keep_is_refused(fit, text, formulation, reason):
    with pytest.raises(PinncError, match=reason):
        derive(fit(text), formulation)


def test_a_penalty_needs_a_cost():
    with pytest.raises(PinncError, match="needs a `minimize`"):
        derive(stated(LINE + "field y; y'' = 1"), PENALTY)


@pytest.mark.parametrize(
    "text",
    [
        SQUARE + "field y; control u in [0, 1]; minimize int((y - 1)^2 + u^2 + abs(u)); -lap(y) = u; y = 0 on boundary",
        TIME + "field y; control u; minimize int(u^2 + u*y + y^2); y' = u; y = 1 at t = 0; int(u^2) <= 1",
        HEATED,
    ],
)
def test_a_convex_problem_has_no_curvature(text):
    assert derived(text).curvature == ()


def test_the_curvature_of_a_saddle_is_its_energy():
    system = derived(LINE + "field y; minimize int(y'^2/2 - 10*y^2 - y); y = 0 on boundary")
    direction = {variation(system.functions[0].applied): sympy.sin(sympy.pi * system.coordinates[0])}
    found = TrialFunctions(system).number(substitute(total(system, system.curvature), direction))
    assert found == pytest.approx(float(sympy.pi**2 - 20) / 4)


def test_the_curvature_holds_the_multipliers_of_equations_and_conditions():
    system = derived(LINE + "field y; control u; minimize int(y^2 + u^2); -y'' + y^3 = u; dn(y) + y^4 = 0 on boundary")
    # The control is -p/2, and v and q stand for the variations of y and p.
    written = stated(
        LINE
        + "field y, p, v, q; y + p = v + q; report all = int(v^2 + q^2/4 - 3*p*y*v^2) - int(6*p*y^2*v^2 on boundary)"
    )
    y, p, v, q = (function.applied for function in written.functions)
    found = substitute(total(system, system.curvature), {variation(y): v, variation(p): q})
    assert TrialFunctions(written).number(found) == pytest.approx(
        TrialFunctions(written).number(written.reports["all"].expression)
    )
