"""Every kind of check can fail: on a changed system, and on a fault in the code that derives it."""

import importlib
from dataclasses import replace

import pytest
import sympy

from pinnc.derive import derive, verify, weak
from pinnc.derive.algebra import expanded
from pinnc.derive.verification import checks_of
from pinnc.geometry import Boundary, Slice, Whole
from pinnc.model.nodes import differentiate
from pinnc.spec import Choice
from tests.derive.stating import BALL, DRUM, LINE, OPTIMALITY, SQUARE, TIME, stated, values
from tests.derive.test_interfaces import SOLVED
from tests.derive.test_verification import HARD, TRACKING, changed

PENALTY = Choice("penalty", {"pde": 10.0, "boundary": 100.0})
INCLUSION = "if(inside(disk((0.5, 0.5), 0.2)), 4, 1)"
INTERFACES = {name: f"field y; {text}" for name, (text, _) in SOLVED.items() if "hinge" not in name} | {
    "sphere": "domain (x, y, z) in [0, 1]^3; field T; div(if(x^2 + y^2 + z^2 < 0.5, 400, 1)*grad(T)) = 1",
    "nonlinear flux": LINE + "field y; diff(if(x > 0.5, 4, 1)*(1 + y^2 + y'^2)*y', x) = 1",
    "load that follows": LINE + "field y; diff(exp(y)*y', x) = y*delta(x - 0.2)",
    "coupled": LINE + "field y, z; diff(if(x > 0.5, 4, 1)*y', x) = z; z'' = y",
    "family": LINE + "param k in [2, 5]; field y; diff(if(x > 0.5, k, 1)*y', x) = k*delta(x - 0.2)",
    "coated ball": BALL + "field y; div(if(r < 0.5, 4, 1)*grad(y)) = delta(r - 0.25)",
    "crossing": SQUARE + "field y; div(if(x1 > 0.3, 2, 1)*grad(y)) = delta(x2 - 0.5)",
    "adjoint with a drift": LINE + TRACKING + "diff(if(x > 0.5, 4, 1)*(y - y'), x) = u; y = 0 on boundary",
    "adjoint of a sensor": LINE + "field y; control u; minimize int(u^2) + (y(x = 0.7) - 1)^2; y'' = u; "
    "y = 0 on boundary",
}
SOUND = {
    "heated ball": BALL + TRACKING + "-div(if(r < 0.5, 4, 1)*grad(y)) = u + delta(r - 0.25); y = 0 on r = 1",
    "layered drum": DRUM + TRACKING + "y - div(if(z < 0.5, 4, 1)*grad(y)) = u; y = 0 on r = 1",
    "steel girder": "domain x in [1000, 1010]; field y; diff(if(x > 1003, 2e11, 7e10)*y'', x, 2) = 1e4*delta(x - 1006)",
    "tiny box": SQUARE + "field y; div(if(inside(box((0.5, 0.5), (0.501, 0.501))), 4, 1)*grad(y)) = 1",
    "tiny disk": SQUARE + "field y; div(if(inside(disk((0.5, 0.5), 1e-4)), 4, 1)*grad(y)) = 1",
    "plate": SQUARE + f"field y; lap(lap(y)) = div({INCLUSION}*grad(y))",
    "stepped plate": SQUARE + "field y; lap(if(x1 > 0.4, 4 + x2, 1 + x1)*lap(y)) = x2*delta(x1 - 0.4)",
    "elastic": SQUARE + f"field v[2]; let k = {INCLUSION}; div(k*grad(v)) + grad(k*div(v)) = (0, 1)",
    "thin film": "domain x in [0, 1e-6]; time t in [0, 1e5]; field y; y = 0 at t = 0; "
    "y_t = diff(if(x > 3e-7, 1e-14, 1e-19)*y_x, x)",
    "data that vanish there": LINE + "field y; y'' = diff(if(x < 0.5, 0, sin(2*pi*x)), x, 2)",
    "a kink that moves": LINE + TIME + "field y; y_t = diff(if(x > t, 1 + x - t, 1)*y_x, x); y = 0 at t = 0",
}
PLATE = SQUARE + "field y; minimize int(inner(hess(y), hess(y)) + y^2 - y)"
WALL = SQUARE + "field y; control u on x1 = 0; minimize int((y - 1)^2) + int(u^2 + u_x2^2 on x1 = 0); lap(y) = 0; "
WALL += "dn(y) = u on x1 = 0; y = 0 on boundary except x1 = 0"
LID = "field y; control u on z = 0; minimize int((y - 1)^2) + int(u^2 + u_r^2 on z = 0); lap(y) = 0; "
LID += "dn(y) = u on z = 0; y = 0 on z = 1; y = 0 on r = 1"
OUTLET = LINE + TRACKING + "y' - y'' = u; y = 0 on x = 0; y' = 0 on x = 1"
BUDGET = LINE + "field y; control u in [0, 9]; minimize int((y - 1)^2 + u^2); -y'' = u + 1; y = 2 on boundary; "
BUDGET += "int(u) <= 4"
LOADED = BUDGET.replace("u + 1", "u + delta(x - 0.3)")


def failures(problem, system):
    return [check.subject for check in verify(problem, system).checks if not check.passed]


def fails(problem, system, words=""):
    """Whether a check with these words in its subject does. The later ones are not made."""
    return any(words in check.subject and not check.passed for check in checks_of(problem, system))


def with_equation(system, old, *new):
    return replace(system, equations=(*(other for other in system.equations if other is not old), *new))


def mutants(system, equation):
    """The system without an equation, with 7 added to it, and with each of its terms dropped or negated."""
    yield with_equation(system, equation)
    terms = sympy.Add.make_args(expanded(equation.residual))
    acting = sympy.Add(*(term for term in terms if values(system, term, equation.region).any()))
    for residual in (acting + 7, *(other for other in changed(acting) if other != -acting)):
        yield with_equation(system, equation, replace(equation, lhs=residual, rhs=sympy.S.Zero))


@pytest.mark.parametrize("name", SOUND)
def test_right_interface_conditions_pass(name):
    problem = stated(SOUND[name])
    verification = verify(problem, derive(problem, OPTIMALITY))
    assert verification.passed, str(verification)
    assert "in weak form" in str(verification)


@pytest.mark.parametrize("name", INTERFACES)
def test_each_change_of_an_interface_condition_fails_in_weak_form(name, monkeypatch):
    problem = stated(INTERFACES[name])
    system = derive(problem, OPTIMALITY)
    assert not failures(problem, system)
    monkeypatch.setattr(weak, "SIZES", weak.SIZES[:1])  # the first trial alone must find each
    assert not failures(problem, system)
    conditions = [equation for equation in system.equations if equation.label.startswith("jump ")]
    assert conditions
    for mutant in (mutant for condition in conditions for mutant in mutants(system, condition)):
        assert fails(problem, mutant, "weak form")


def test_a_misplaced_or_needless_interface_condition_fails():
    beam, string = (stated(INTERFACES[name]) for name in ("beam", "string"))
    system = derive(string, OPTIMALITY)
    jump, smooth = system.equations[-1], derive(beam, OPTIMALITY).equations[-1]
    for region in (Slice(0, 0.26), Whole()):
        assert "`jump interior` follows from the weak form" in failures(
            string, with_equation(system, jump, replace(jump, region=region))
        )
    assert "`jump in y order 2` follows from the weak form" in failures(
        string, with_equation(system, jump, jump, smooth)
    )


@pytest.mark.parametrize(
    ("text", "label", "subject"),
    [
        (INTERFACES["layers"], "interior", "`interior` holds as it should"),
        (BUDGET, "interior", "`interior` holds as it should"),
        (BUDGET, "boundary", "`boundary` holds as it should"),
        (BUDGET, "adjoint y", "the derivative of the Lagrangian along `y`"),
        (BUDGET, "adjoint y 2", "the derivative of the Lagrangian along `y`"),
        (BUDGET, "slackness mu", "`mu` is optimal within its bounds and kinks"),
        (WALL, "gradient u", "`u` is optimal"),
        (WALL, "corner 1", "`corner 1` balances the walls that meet there"),
        (DRUM + LID, "corner 1", "`corner 1` balances the walls that meet there"),
        (PLATE, "corner 3", "`corner 3` balances the walls that meet there"),
    ],
    ids=lambda value: value if len(value) < 15 else "",
)
def test_each_change_of_an_equation_fails_its_own_check(text, label, subject):
    problem = stated(text)
    system = derive(problem, OPTIMALITY)
    assert not failures(problem, system)
    system = system.sharp or system
    (equation,) = (equation for equation in system.equations if equation.label == label)
    for mutant in mutants(system, equation):
        assert fails(problem, mutant, subject)


def test_a_trained_projection_with_the_wrong_sign_fails():
    system = derive(problem := stated(BUDGET), OPTIMALITY)
    (equation,) = (equation for equation in system.equations if equation.label == "slackness mu")
    assert fails(problem, with_equation(system, equation, replace(equation, lhs=-equation.lhs)), "`slackness mu`")


def test_a_lost_or_empty_or_needless_level_fails():
    problem = stated(HARD["slip"])
    system = derive(problem, OPTIMALITY)
    level = system.equations[-1]
    for rest in ((), (replace(level, lhs=sympy.S.One),)):
        assert failures(problem, with_equation(system, level, *rest)) == ["the level of `p2` is fixed once"]
    needless = with_equation(system, level, level, replace(level, label="level p1[1]"))
    assert "the level of `p1[1]` is fixed once" in failures(problem, needless)


@pytest.mark.parametrize("text", [LOADED, BALL + TRACKING + "lap(y) = u; y = 2 on r = 1"], ids=["line", "ball"])
def test_each_change_of_an_objective_fails(text):
    problem = stated(text)
    system = derive(problem, PENALTY)
    assert not failures(problem, system)
    for part in system.objectives:
        others = tuple(other for other in system.objectives if other is not part)
        integrands = [part.integrand + 7, *changed(part.integrand)]
        for rest in [(), *((replace(part, integrand=f),) for f in integrands if expanded(f + part.integrand) != 0)]:
            assert fails(problem, replace(system, objectives=others + rest)), (part.label, rest)


def plus_seven(conditions):
    return lambda *given: (replace(equation, lhs=equation.lhs + 7) for equation in conditions(*given))


def but_the_last(function):
    return lambda *given: list(function(*given))[:-1]


def everywhere_on_walls(region):
    return lambda partition, cells: Boundary() if cells[0].place.wall else region(partition, cells)


def other_bounds(projection):
    return lambda *given: replace(projection(*given), upper=sympy.S(8))


def doubled_forces(corners):
    return lambda *given: [corner._replace(force=2 * corner.force) for corner in corners(*given)]


def shifted(violations):
    return lambda problem: ((replace(part, integrand=part.integrand + 7), own) for part, own in violations(problem))


FAULTS = {
    "7 is added": ("balances.Balance.conditions", plus_seven, INTERFACES["disk"], "weak form"),
    "7 is added to adjoints": ("balances.Balance.conditions", plus_seven, HARD["inclusion"], "`adjoint y` holds"),
    "a hinge appears": ("balances.Balance.conditions", but_the_last, INTERFACES["beam"], "weak form"),
    "a moment is lost": ("balances.Balance._moments", but_the_last, INTERFACES["stepped beam"], "weak form"),
    "a surface is missed": ("interfaces.surfaces", but_the_last, INTERFACES["band"], "weak form"),
    "an adjoint's flux is lost": (
        "stationarity.conserving_derivative",
        lambda _: lambda _, expression, x: differentiate(expression, x),
        INTERFACES["adjoint with a drift"],
        "Lagrangian",
    ),
    "a region is too large": ("cells.PlacePartition.region", everywhere_on_walls, OUTLET, "right place"),
    "a level is lost": ("optimality._levels", but_the_last, HARD["slip"], "level"),
    "a bound is misread": ("optimality.projection", other_bounds, BUDGET, "optimal"),
    "a corner's force is wrong": ("stationarity.corners", doubled_forces, PLATE, "corner"),
    "a penalty is wrong": ("objectives.violations", shifted, LOADED, "penalized"),
    "a penalty is lost": ("objectives.violations", but_the_last, LOADED, "penalized"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_in_the_derivation_itself_fails(name, monkeypatch):
    """The fault stays while verifying, so a check that derived its own answer again would pass."""
    path, spoiled, text, subject = FAULTS[name]
    module, *owners, attribute = path.split(".")
    owner = importlib.import_module(f"pinnc.derive.{module}")
    owner = getattr(owner, *owners) if owners else owner
    monkeypatch.setattr(owner, attribute, spoiled(getattr(owner, attribute)))
    problem = stated(text)
    system = derive(problem, PENALTY if module == "objectives" else OPTIMALITY)
    assert fails(problem, system, subject)


def test_where_nothing_is_derived_no_pass_is_claimed():
    problem = stated(LINE + "field y; y'' = if(x > 0.5, 1, 0); y = 0 on boundary")
    system = derive(problem, OPTIMALITY)
    verification = verify(problem, system)
    assert not verification.checks
    assert str(verification).startswith("nothing was checked")
    extra = with_equation(system, None, replace(system.equations[0], label="another"))
    assert failures(problem, extra) == ["`another` follows from the problem"]
