"""What the planner finds in the equations, against what is known of their solutions."""

import math

import numpy as np
import pytest

import pinnc
from pinnc import model
from pinnc.formula import evaluate
from pinnc.geometry import Slice, Whole
from pinnc.networks.jets import Basis, formula_jets, partial
from pinnc.plan import make_plan

CONTROL = """
domain (x, y) in [0, 1]^2
param eps = 1e-4
field w
control u
minimize int((w - 1)^2 + u^2)
-eps*lap(w) + {flow} = u
w = 0 on boundary
"""
LAPLACIAN = (((0, 0), 1.0), ((1, 1), 1.0))


def planned(text, *settings):
    problem = pinnc.parse(text)
    system = problem.derive(solver=dict(setting.split("=", 1) for setting in settings)).system
    return make_plan(system, model.resolve_settings(problem.statement.program, settings, system))


def layers(plan):
    return {layer.name: layer.focus.width for layer in plan.stages[-1].layers}


def derivative(formulas, points, wanted):
    basis = Basis.spanning([wanted])
    return np.tensordot(basis.select(wanted), formula_jets(formulas, np.array(points, float), {}, basis), 1)


def test_the_state_has_its_layer_at_the_outflow_and_the_adjoint_at_the_inflow():
    plan = planned(CONTROL.format(flow="2*w_x - w_y"))
    expected = {"at x = 1": 5e-5, "at x = 0": 5e-5, "at y = 0": 1e-4, "at y = 1": 1e-4}
    assert layers(plan) == pytest.approx(expected, rel=1e-2)
    owners = {note.partition(" in ")[2] for note in plan.notes if note.startswith("a layer")}
    assert owners == {"w at x = 1", "w at y = 0", "p at x = 0", "p at y = 1"}


def test_a_wall_along_the_flow_has_a_layer_that_goes_with_the_root():
    plan = planned(CONTROL.format(flow="w_x"))
    first, last = ({layer.name: layer.focus.width for layer in plan.stages[i].layers} for i in (0, -1))
    ratio = plan.stages[0].parameters["eps"] / 1e-4
    assert last["at y = 0"] == pytest.approx(math.sqrt(1e-4), rel=0.5)
    assert first["at y = 0"] / last["at y = 0"] == pytest.approx(math.sqrt(ratio))
    assert first["at x = 1"] / last["at x = 1"] == pytest.approx(ratio)


def test_layers_do_not_depend_on_units_or_on_naming_the_constant():
    text = "domain x in [5, 5.002]\nfield T\n-3e-8*T'' + 0.6*T' = 0\nT = 300 at x = 5\nT = 301 at x = 5.002"
    assert layers(planned(text)) == pytest.approx({"at x = 5.002": 5e-8})


def test_a_cheap_control_makes_layers_of_the_fourth_root_of_its_price():
    text = "domain x in [0, 1]\nfield y\ncontrol u\nminimize int((y - 1)^2 + 1e-12*u^2)\n-y'' = u\ny = 0 on boundary"
    assert layers(planned(text)) == pytest.approx(dict.fromkeys(("at x = 0", "at x = 1"), math.sqrt(2) * 1e-3))


@pytest.mark.parametrize(
    ("equation", "width"), [("u'' = tanh((x - 0.25)/1e-3)", 1e-3), ("1e-6*u'' + 4*(x - 0.25)*u' = 0", 5e-4)]
)
def test_inner_layers(equation, width):
    plan = planned(f"domain x in [0, 1]\nfield u\n{equation}\nu = x on boundary")
    assert layers(plan) == pytest.approx({"at x = 0.25": width}, rel=1e-4)
    assert plan.stages[-1].foci[0].region == Slice(0, 0.25)


def test_a_smooth_problem_gets_no_aid():
    plan = planned("domain (x, y) in disk((0, 0), 1)\nfield u\nlap(u) = 1\nu = 0 on boundary")
    assert (len(plan.networks["u"].features), plan.networks["u"].pieces, len(plan.stages)) == (2, (), 1)


def test_a_fast_wave_is_an_input_that_solves_the_equation():
    text = "domain x in [0, 3]\ntime t in [0, 2]\nperiodic x\nfield u\nu_t = 25*u_x\nu = cos(2*pi*x/3) at t = 0"
    wave, points = planned(text).networks["u"].features[-2:], [[0.3, 0.2], [2.0, 1.7]]
    in_time = derivative(wave, points, partial((1,)))
    assert abs(in_time).max() > 10
    np.testing.assert_allclose(in_time, 25 * derivative(wave, points, partial((0,))), rtol=1e-8)


def test_the_inner_corner_of_an_l_has_the_exponent_two_thirds():
    plan = planned("domain (x, y) in [-1, 1]^2 - [0, 1]^2\nfield u\n-lap(u) = 1\nu = 0 on boundary")
    first = plan.networks["u"].pieces[:1]
    near, far, on_edge, on_other = derivative(first, [[-0.01, -0.02], [-0.08, -0.16], [0.5, 0], [0, 0.5]], partial(()))[
        0
    ]
    assert far / near == pytest.approx(8 ** (2 / 3))
    assert (on_edge, on_other) == pytest.approx((0, 0), abs=1e-14)


@pytest.mark.parametrize(
    "shape", ["[-1, 1]^2 - [0, 1]^2", "[-1, 1]^2 - [-0.3, 0.4]^2", "polygon((0, 0), (1, 0), (0.2, 0.7))"]
)
def test_corner_terms_are_harmonic_and_have_no_cut_inside(shape):
    text = f"domain (x, y) in {shape}\nfield u\n-lap(u) = 1\nu = 0 on boundary"
    pieces, domain = planned(text).networks["u"].pieces, pinnc.parse(text).lowered.domain
    points, step = domain.sample(Whole(), 3000, np.random.default_rng(0)).at, np.array([0.004, 0.003])
    points = points[domain.contains(Whole(), points + step) & domain.contains(Whole(), points + step / 2)]
    values = derivative(pieces, points, partial(()))
    sizes = abs(values).max(axis=1, keepdims=True)
    assert abs(derivative(pieces, points, LAPLACIAN) / sizes).max() < 1e-8
    assert abs((derivative(pieces, points + step, partial(())) - values) / sizes).max() < 0.1


def test_heat_kernel_terms_solve_the_heat_equation():
    plan = planned("domain x in [1, 3]\ntime t in [2, 4]\nfield u\nu_t = 0.3*u_xx\nu = 0 on boundary\nu = 1 at t = 2")
    pieces, points = plan.networks["u"].pieces, [[1.2, 2.1], [2.9, 3.0]]
    in_time = derivative(pieces, points, partial((1,)))
    assert abs(in_time).max(axis=1).min() > 1e-4
    np.testing.assert_allclose(in_time, 0.3 * derivative(pieces, points, partial((0, 0))), atol=1e-12)


def test_a_switched_source_gets_an_input_that_hides_no_load():
    """A kink would let the network satisfy `u'' = f` on both sides, with a point load between them."""
    feature = (
        planned("domain x in [0, 1]\nfield u\nu'' = if(x < 0.3, 1, 0)\nu = 0 on boundary").networks["u"].features[1:]
    )
    sides = [[0.3 - 1e-9], [0.3 + 1e-9]]
    assert np.diff(derivative(feature, sides, partial((0,)))) == pytest.approx(0, abs=1e-7)
    assert abs(np.diff(derivative(feature, sides, partial((0, 0))))) > 1


def test_the_edges_of_a_patch_bend_its_inputs_only_along_themselves():
    text = "domain (x, y) in [0, 1]^2\nfield u\nlap(u) = if(inside([0.4, 0.6]^2), 1, 0)\nu = 0 on boundary"
    features = planned(text).networks["u"].features[2:]

    def jump(y):
        return abs(np.diff(derivative(features, [[0.4 - 1e-9, y], [0.4 + 1e-9, y]], partial((0, 0))))).max()

    assert jump(0.5) > 1
    assert jump(0.8) < 1e-5


def test_the_published_map_is_centred_on_each_outflow():
    plan = planned(CONTROL.format(flow="w_x + w_y"), "features=two_scale(gamma = -0.5)")
    for name, centre in {"w": 1.0, "p": 0.0}.items():
        found = [evaluate(feature, [0.25, 0.5], {"eps": 1e-4}) for feature in plan.networks[name].features[2:]]
        assert found == pytest.approx([100 * (0.25 - centre), 100 * (0.5 - centre), 100])


def test_geometric_continuation_ends_at_the_stated_value():
    plan = planned(CONTROL.format(flow="w_x"), "continuation=geometric(start = 0.1, factor = 10)")
    assert [stage.parameters["eps"] for stage in plan.stages] == pytest.approx([0.1, 0.01, 1e-3, 1e-4])


@pytest.mark.parametrize("setting", ["features=two_scale", "continuation=geometric"])
def test_a_method_that_needs_a_small_parameter_says_so(setting):
    with pytest.raises(pinnc.PinncError, match="small = NAME"):
        planned("domain x in [0, 1]\nfield u\nu'' = 1\nu = 0 on boundary", setting)
