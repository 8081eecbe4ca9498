"""`verify` passes on what is derived, and fails on every change of one term."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
import sympy

from pinnc.derive import derive, verify
from pinnc.derive.algebra import expanded
from pinnc.derive.verification import checks_of
from pinnc.geometry import Slice
from tests.derive.stating import DISK, LINE, OPTIMALITY, SQUARE, TIME, proportional, stated, values

FILES = {
    path.stem: re.sub("#.*", "", path.read_text()) for path in sorted(Path(__file__).parent.glob("problems/*.pinn"))
}
TRACKING = "field y; control u; minimize int((y - 1)^2 + u^2); "
HARD = {
    "supported round plate": DISK + TRACKING + "lap(lap(y)) = u; y = 0 on boundary; lap(y) = 0 on boundary",
    "free round plate": DISK + "field y; minimize int(inner(hess(y), hess(y)) + y^2 - y)",
    "oblique derivative": DISK + TRACKING + "y - lap(y) = u; 2*dn(y) + normal[1]*y_x2 - normal[2]*y_x1 = 0 on boundary",
    "Wentzell": SQUARE + TRACKING + "-lap(y) = u; dn(y) = y_x2x2 on x1 = 0; y = 0 on boundary except x1 = 0",
    "slip": DISK + "field v[2], P; control u[2]; minimize int(dot(v, v) - v[1] + dot(u, u)); "
    "v + grad(P) - lap(v) = u; div(v) = 0; dot(v, normal) = 0 on boundary; curl(v) = 0 on boundary; int(P) = 0",
    "mixed derivative": LINE + TIME + TRACKING + "y_t - y_xxt + y*y_x = u; y = 0 at t = 0; y = 0 on boundary",
    "third order": LINE
    + TIME
    + TRACKING
    + "y_t + y*y_x + y_xxx = u; y = 0 at t = 0; y = 0 on boundary; y_x = 0 on x = 1",
    "walls that change": LINE + TIME + TRACKING + "y_t = y_xx + u; y = 0 at t = 0; y = 0 on boundary where t < 1; "
    "dn(y) = 0 on boundary where t >= 1",
    "coefficient": SQUARE + "field y; control u in [0.1, 5]; minimize int((y - 1)^2 + norm(grad(u))^2); "
    "-div(u*grad(y)) = 1; y = 0 on x1 = 0; u*dn(y) = 1 on boundary except x1 = 0",
    "schedule on a circle": DISK + TIME + "field y; control u(t); minimize int((y - 1)^2) + int(u^2 + u'^2, t); "
    "y_t = lap(y); dn(y) = u on boundary; y = 0 at t = 0",
    "profile": SQUARE + "field y; control u(x2); minimize int((y - 1)^2) + int(u^2 + u'^2, x2); "
    "lap(y) = 0; dn(y) = u on x1 = 0; y = 0 on boundary except x1 = 0",
    "tank": LINE + TIME + "field y, z(t); unknown k = 1 in [0, 3]; minimize int((y - 1)^2) + k^2 + z(t = 2)^2; "
    "y_t = k*y_xx; z' = int(y, x) - z; y = z on x = 0; y_x = 0 on x = 1; y = 0 at t = 0; z = 1 at t = 0",
    "kernel": LINE + TRACKING + "-y'' + int(sin(x + 2*s)*y(x = s), s, 0.2, 1) + int(y)^2 = u; y = 0 on boundary",
    "schedule on a patch": LINE + TIME + "field y; control u(t) where x < 0.7; minimize int((y - 1)^2 + u^2); "
    "y_t = y_xx + u; y = 0 on boundary; y = 0 at t = 0",
    "barrier on a patch": LINE + "field y; control u where x < 0.7; "
    "minimize int(y^2) + int(1/u where x < 0.7) + int(u)^2; y'' = u; y = 0 on boundary",
    "total flux": SQUARE + "field y; control u; minimize int(u^2) + (int(dn(y) on x1 = 0 or x2 = 0) - 1)^2; "
    "lap(y) = u; y = 0 on boundary except x1 = 1; y_x1 = 0 on x1 = 1",
    "weighted by a total flux": DISK + "field y; minimize int(norm(grad(y))^2) + "
    "int(normal[1]*y on boundary)*int((normal[1]*y_x2 - normal[2]*y_x1)^2 on boundary)",
    "one-sided prices": SQUARE + "field y; control u; minimize int(u^2 + max(u, x1)) + int(max(y, 1) on boundary); "
    "lap(y) = u; dn(y) = y on boundary where x1 < 0.3; dn(y) = 0 on boundary where x1 >= 0.3",
    "quotient": LINE + "field y; minimize int(y'^2)/int(y^2); y = 0 on boundary; int(y) = 1",
    "heater and sensor": LINE + TIME + "field y; control u(t); minimize int(u^2, t) + int((y(x = 0.7) - 1)^2, t); "
    "y_t = y_xx + u*delta(x - 0.3); y = 0 on boundary; y = 0 at t = 0",
    "inclusion": SQUARE + TRACKING + "-div(if(inside(disk((0.5, 0.5), 0.2)), 4, 1)*grad(y)) = u; y = 0 on boundary",
    "stepped beam": LINE
    + TRACKING
    + "(1 + x)*diff(if(x > 0.5, 4, 1)*y'', x, 2) = u; y = 0 on boundary; y' = 0 on boundary",
    "slope on a patch": LINE + "field y; control u; minimize int(u^2) + int((y' - 1)^2 where x > 0.6); y'' = u; "
    "y = 0 on boundary",
}
PROBLEMS = FILES | HARD


def changed(expression):
    """The expression with each of its terms deleted, and with each sign flipped."""
    terms = sympy.Add.make_args(expanded(expression))
    return [sympy.Add(*terms) - times * term for term in terms for times in (1, 2)]


def mutants(system):
    """Every system that differs in one term of one derived equation, and so in its meaning."""
    for index, equation in enumerate(system.equations):
        before = values(system, equation.residual, equation.region)
        for residual in changed(equation.residual) if equation.origin else ():
            if not proportional(before, values(system, residual, equation.region)):
                mutant = replace(equation, lhs=residual, rhs=sympy.S.Zero)
                yield replace(system, equations=(*system.equations[:index], mutant, *system.equations[index + 1 :]))


@pytest.mark.parametrize("name", PROBLEMS)
def test_what_is_derived_passes(name):
    problem = stated(PROBLEMS[name])
    verification = verify(problem, derive(problem, OPTIMALITY))
    assert verification.passed, str(verification)


@pytest.mark.parametrize("name", ["heat_radiation", "budget", "wall_setting", "slope on a patch"])
def test_each_deleted_term_and_each_flipped_sign_fails(name):
    problem = stated(PROBLEMS[name])
    verdicts = [
        all(one.passed for one in checks_of(problem, mutant)) for mutant in mutants(derive(problem, OPTIMALITY))
    ]
    assert len(verdicts) > 6
    assert not any(verdicts)


def test_a_missing_or_extra_or_misplaced_equation_fails():
    problem = stated(FILES["h1_control"])
    system = derive(problem, OPTIMALITY)
    last = system.equations[-1]
    wrong = [tuple(other for other in system.equations if other != equation) for equation in system.equations]
    wrong.append((*system.equations, replace(last, label="another")))
    wrong += [(*system.equations[:-1], replace(last, region=Slice(0, place))) for place in (0.0, 0.5)]
    assert not any(verify(problem, replace(system, equations=equations)).passed for equations in wrong)


@pytest.mark.parametrize("mistake", [("30]", "40]"), ("[-30", "[0"), ("+ beta*", "+ 2*beta*"), ("alpha/2", "alpha")])
def test_the_definition_of_a_control_is_checked(mistake):
    verification = verify(stated(FILES["sparse"]), derive(stated(FILES["sparse"].replace(*mistake)), OPTIMALITY))
    assert [check.subject for check in verification.checks if not check.passed] == [
        "`u` is optimal within its bounds and kinks"
    ]
    assert "FAILED" in str(verification)
