"""Members beside one that vanishes are right beside their own size, or the verdict says where they are not."""

import numpy as np
import pytest

import pinnc
from pinnc import codegen
from pinnc.collocation.task import Task
from pinnc.estimate.members import Members
from pinnc.spec import Stage

FAMILY = "domain x in [0, 1]\nparam mu in [0, 1]\nfield u\n"
X = np.linspace(0.1, 0.9, 5)[:, None]
SAG = X * (1 - X) / 2
MU = np.r_[0, 0.37 + np.outer([1, -1], 10.0 ** -np.arange(1, 11)).ravel(), 1]
D = MU - 0.37


def rod(load):
    return f"{FAMILY}-u'' = {load}\nu = 0 on boundary"


@pytest.mark.parametrize(
    ("text", "exact"),
    [
        (rod("(mu - 0.37)*exp(mu)"), D * np.exp(MU) * SAG),
        (rod("(mu - 0.37)^2") + "\nguess u = mu*x", D**2 * SAG),
        (rod("((mu - 0.37)^2 + 1e-8)*exp(mu)"), (D**2 + 1e-8) * np.exp(MU) * SAG),
        (rod("max(mu - 0.37, 0)"), np.maximum(D, 0) * SAG),
        (rod("mu^3"), MU**3 * SAG),
        (FAMILY + "u' = -u^2\nu = mu - 0.37 at x = 0", D / (1 + D * X)),
        (FAMILY + "field v\nv' = 1\nu' = (mu - 0.37)*v\n(u, v) = 0 at x = 0", D * X**2 / 2),
        (FAMILY + "u = mu - 0.37", D + 0 * X),
    ],
    ids=["simple", "double", "near", "stretch", "at an end", "nonlinear", "one of two functions", "constant members"],
)
def test_members_beside_a_zero(text, exact):
    solution = pinnc.parse(text).solve()
    assert solution.summary["status"] == "converged"
    np.testing.assert_allclose(solution.eval("u", x=X, mu=MU), exact, rtol=1e-3)


def test_rises_above_a_level_are_right_to_its_rounding():
    solution = pinnc.parse(FAMILY + "-u'' = cos(5*mu)\nu = 100*pi on boundary").solve()
    mu = np.pi / 10 + D / 2
    assert solution.summary["status"] == "converged"
    np.testing.assert_allclose(solution.eval("u", x=X, mu=mu) - 100 * np.pi, np.cos(5 * mu) * SAG, 1e-3, 2e-13)


def test_members_beside_a_curve_of_zeros():
    solution = pinnc.parse(rod("mu*nu - 0.3") + "\nparam nu in [0.5, 1]").solve()
    nu = np.linspace(0.6, 0.9, len(D))
    mu = 0.3 / nu + D / 2
    assert solution.summary["status"] == "converged"
    np.testing.assert_allclose(solution.eval("u", x=X, mu=mu, nu=nu), (mu * nu - 0.3) * SAG, rtol=3e-3)


def test_a_zero_that_all_rungs_misplace_is_an_error():
    """As when a start from another run keeps that run's envelope."""
    problem = pinnc.parse(rod("mu - root") + "\nparam root = 0.37")
    solution, system = problem.solve(), codegen.load(problem.derive().system)
    task = Task(system, solution.plan.settings, Stage({}, ()), np.random.default_rng(0), {})

    def worst(root):
        moved = solution.approximation.with_numbers({"root": root})
        ((_, gap),) = Members(task, {"u": system.outputs["u"].term}, moved).gaps(moved, moved)
        return gap.relative

    assert worst(0.37) < 1e-3
    assert worst(0.37 + 1e-13) > 1e-2


def test_a_zero_that_no_envelope_has_is_found():
    text = rod("mu - 0.37 + (nu - 0.8)*x") + "\nparam nu in [0.5, 1]"
    summary = pinnc.parse(text).solve(solver={"optimizer": "gauss_newton(steps = 40)", "correction": "none"}).summary
    assert summary["status"] == "not_converged"
    assert "no digit of the member of u at mu = 0.37" in summary["message"]


def test_walls_at_one_temperature_do_not_bar_a_family():
    text = "domain x in [0, 1]\nparam a in [280, 320]\nparam b in [280, 320]\nfield u\nu'' = 0\n"
    solution = pinnc.parse(text + "u = a at x = 0\nu = b at x = 1").solve()
    assert solution.summary["status"] == "converged"
    assert solution.eval("u", x=0.25, a=[300, 290], b=[300, 310]) == pytest.approx([300, 295], abs=1e-4)
