"""Every narrow feature that the text shows gets points, whatever its form, its term and its dimension."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pinnc
from pinnc.plan import make_plan

BUMPS = [
    "if(abs({d}) < {w}, 1, 0)",
    "if({d} < -{w}, 0, if({d} < {w}, 1, 0))",
    "sign({d} + {w}) - sign({d} - {w})",
    "max(0, 1 - abs({d})/{w})",
    "abs({d} + {w}) + abs({d} - {w}) - 2*abs({d})",
    "exp(-({d}/{w})^2)",
    "exp(-abs({d})/{w})",
    "1/cosh({d}/{w})^2",
    "1/({w}^2 + {d}^2)",
    "tanh({d}/{w} + 1) - tanh({d}/{w} - 1)",
    "1/(1 + exp({d}/{w} - 1)) - 1/(1 + exp({d}/{w} + 1))",
    "2^(-({d}/{w})^2)",
    "atan2({w}, {d})",
    "log({d}^2 + {w}^2)",
    "sqrt({d}^2 + {w}^2)",
    "if({d} > 0, 1, 0) - if(({d} - {w})*exp(3*x) > 0, 1, 0)",
]
SLAB = "domain (x, y) in [0, 2]^2\ntime t in [0, 2]\nfield u\n"
TERMS = {
    "a source": SLAB + "u_t = lap(u) + {}\nu = 0 on boundary\nu = 0 at t = 0",
    "a coefficient": SLAB + "u_t = lap(u) - ({})*u\nu = 0 on boundary\nu = 1 at t = 0",
    "a flux": SLAB + "u_t = lap(u)\ndn(u) = {} on y = 0\nu = 0 on boundary except y = 0\nu = 0 at t = 0",
    "a start": SLAB + "u_t = lap(u)\nu = 0 on boundary\nu = {} at t = 0",
    "a report": SLAB + "u_t = lap(u)\nu = 0 on boundary\nu = 1 at t = 0\nreport r = int(({})*u)",
}


def planned(text, folder="."):
    problem = pinnc.parse(text, folder=folder)
    return make_plan(problem.derive().system, problem.settings())


def points(plan):
    return np.vstack([details.points for details in plan.stages[-1].details])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sampled_from(BUMPS), st.sampled_from(list(TERMS.values())), st.floats(0.1, 1.9), st.integers(3, 8))
def test_a_bump_of_any_form_and_width_gets_points(bump, term, place, decades):
    plan = planned(term.format(bump.format(d=f"(x - {place!r})", w=f"1e-{decades}")))
    foci = [(one.region.value, one.width) for one in plan.stages[-1].foci if getattr(one.region, "axis", None) == 0]
    assert any(abs(value - place) < 3 * 10.0**-decades > width > 0 for value, width in foci)
    assert np.abs(points(plan)[:, 0] - place).min() < 10.0**-decades


def test_a_product_of_wide_factors_is_one_narrow_spot():
    source = "if(0.3 < t < 0.36, 1, 0)*exp(-((x - 1)/0.04)^2)*exp(-((y - 0.5)/0.04)^2)"
    found = points(planned(TERMS["a source"].format(source)))
    assert (np.abs(found - [1, 0.5, 0.33]) < [0.04, 0.04, 0.03]).all(axis=1).any()


def test_a_spot_on_a_curved_wall_is_found_on_the_wall():
    text = "domain (x, y) in disk((0, 0), 1)\nfield u\nlap(u) = 0\n"
    found = points(planned(text + "u = exp(-((x - 0.6)^2 + (y + 0.8)^2)/1e-10) on boundary"))
    np.testing.assert_allclose(np.hypot(*found.T), 1, atol=1e-12)
    assert np.linalg.norm(found - [0.6, -0.8], axis=1).min() < 1e-5


def test_a_small_ball_is_found_in_ten_dimensions():
    text = "domain x in [0, 1]^10\nfield u\nu = 0 on boundary\n"
    found = points(planned(text + f"lap(u) = if(inside(ball({(0.3,) * 10}, 0.05)), 1, 0)"))
    assert np.linalg.norm(found - 0.3, axis=1).min() < 0.05


def test_a_product_of_many_wide_factors_needs_no_search(monkeypatch):
    monkeypatch.setattr("pinnc.plan.details.valleys", lambda *arguments: pytest.fail("a search was made"))
    text = "domain x in [0, 1]^8\nfield u\nu = 0 on boundary\n"
    assert not planned(text + "lap(u) = prod(abs(4*x[i] - 2) + i, i, 1, 8)").stages[-1].details


def test_a_pulse_between_straight_switches_cuts_an_inner_integral():
    assert not planned("domain x in [0, 1]\nfield u\nu = int(if(0.3 < s < 0.30001, u(x = s), 0), s, 0, 1) + 1").unseen


def test_each_pulse_of_a_train_gets_points():
    found = points(planned("time t in [0, 40]\nfield u\nu' = if(sin(2*pi*t) > 1 - 1e-8, 1, 0)\nu = 0 at t = 0"))[:, 0]
    assert set(np.floor(found[np.sin(2 * np.pi * found) > 1 - 1e-8])) == set(range(40))


def test_a_spike_among_many_knots_gets_points(tmp_path):
    t = np.linspace(0, 2, 20001)
    load = np.sin(t) + (np.arange(t.size) == 7777)
    np.savetxt(tmp_path / "f.csv", np.column_stack([t, load]), delimiter=",", header="t,f", comments="")
    found = points(planned(TERMS["a flux"].format('table("f.csv")'), tmp_path))
    assert np.abs(found[:, 2] - t[7777]).min() < 1e-5


@pytest.mark.parametrize("data", ["exp(-(x - 1)^2)*if(t < 1, 1, 0)", "1/sqrt(x^2 + y^2)", "abs(x - y)", "exp(3*t)"])
def test_wide_or_singular_data_have_no_details(data):
    assert not planned(TERMS["a source"].format(data)).stages[-1].details


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("u = int(exp(-((s - x)/1e-5)^2)*u(x = s), s, 0, 2) + 1", "between its nodes"),
        ("u = int(if((s - 0.3)^2 < 1e-5^2, 1, 0)*u(x = s), s, 0, 2) + 1", "between its nodes"),
        ("u = int(if(sin(s) > cos(1e-5), 1, 0)*u(x = s), s, 0, 2) + 1", "between its nodes"),
        ("u = int(exp(-((s - 0.3)/1e-5)^2)*if(0.6 < x < 0.61, 1, 0)*u(x = s), s, 0, 2) + 1", "between its nodes"),
        ("param mu in [1, 2]\nu = mu + int(u*exp(-((x - 0.3)/1e-5)^2))", "no rule follows"),
        ("u = x\nreport r = int(u*exp(-((x - y^2)/1e-5)^2))", "no rule follows"),
    ],
)
def test_what_no_rule_can_follow_bars_convergence(term, words):
    text = f"domain (x, y) in [0, 2]^2\nfield u\n{term}"
    assert words in planned(text).unseen[0]
    assert not planned(text.replace("1e-5", "0.2")).unseen
