"""Solutions with many boxes, many components or four axes."""

import runpy
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pinnc
from pinnc.geometry.tiling import grid
from pinnc.networks.architectures import initial_weights
from pinnc.networks.patches import Patchwork
from pinnc.results.pictures.maps import Plane
from pinnc.results.pictures.views import View
from tests.results.made import HEAT, made

DECAY = "time t in [0, 1]\nfield u\nu' = -u\nu = 1 at t = 0"
CUBE = "domain (x, y, z) in [0, 1]^3\ntime t in [0, 1]\nfield u\nu_t = lap(u)\nu = 0 on boundary\nu = x at t = 0"


def waves(text, edges, frequency, heights=1.0, pairs=2):
    """Each function is `height*cos(frequency.z)` on each box, times its number."""
    solution, tiling, functions = made(text, {}), grid(*edges), {}
    frequencies, weights = np.zeros((len(edges), pairs)), np.zeros((len(tiling), 2 * pairs))
    frequencies[:, 1], weights[:, 2] = frequency, heights
    for number, (name, one) in enumerate(solution.approximation.functions.items(), 1):
        blank, patches = initial_weights(one.network, np.random.default_rng(0)), Patchwork(tiling, frequencies, weights)
        functions[name] = replace(one, weights=blank, offset=0.0, scale=float(number), tangents=(), patches=patches)
    return replace(solution, approximation=replace(solution.approximation, functions=functions))


def test_four_axes(tmp_path):
    frequency, at = np.array([0.5, 1, 1.5, 2]), np.random.default_rng(0).random((4, 50))
    waves(CUBE, [np.linspace(0, 1, 3)] * 4, frequency).save(tmp_path / "run")
    solution, expected = pinnc.open_run(tmp_path / "run"), np.cos(frequency @ (4 * (at % 0.5) - 1))
    solution.export(tmp_path / "cube.py")
    solution.export(tmp_path / "cube.npz", grid=3)
    assert_allclose(solution.eval("u", **dict(zip("xyzt", at, strict=True))), expected, atol=1e-13)
    assert_allclose(solution.function("u")(*at), expected, atol=1e-6)
    assert_allclose(runpy.run_path(str(tmp_path / "cube.py"))["u"](*at), expected, atol=1e-13)
    assert_allclose(np.load(tmp_path / "cube.npz")["u"][0, 0, 0, 0], np.cos(frequency.sum()))


def test_eval_holds_less_than_the_weights():
    solution = waves(HEAT, [np.linspace(0, 2, 11), np.linspace(0, 1, 1001)], 1.0, pairs=250)
    x, t = np.random.default_rng(0).random((2, 5000))
    solution.eval("u_xx + u_t", x=0, t=0)
    tracemalloc.start()
    solution.eval("u_xx + u_t", x=x, t=t)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < solution.approximation.functions["u"].patches.weights.nbytes


@pytest.fixture(scope="module")
def flash():
    """A period in each of 2000 boxes, and a flash that lasts a billionth."""
    edges = np.insert(np.linspace(0, 1, 2001), 701, 0.35 + 1e-9)
    return waves(DECAY, [edges], np.pi, np.where(np.diff(edges) < 1e-8, 1e4, 1.0), pairs=8)


def test_a_curve_misses_no_period_and_no_flash(flash):
    values = flash.plot("u", kind="field")["u"].axes[0].lines[0].get_ydata()
    assert np.count_nonzero(np.diff(values > 0)) == 2 * 2001
    assert values.max() > 0.99e4


def test_an_integral_misses_none_either(flash):
    assert_allclose(flash.eval("int(u^2)"), 0.5 + 0.05, rtol=1e-7)


def test_an_integral_still_follows_a_kink():
    assert_allclose(waves(DECAY, [np.linspace(0, 1, 4)], np.pi, pairs=8).eval("int(abs(u))"), 2 / np.pi, rtol=1e-8)


def test_each_box_keeps_its_digits():
    heights = np.geomspace(1, 1e-25, 26)
    solution = waves(DECAY, [np.linspace(0, 1, 27)], 1.0, heights)
    assert_allclose(solution.eval("u", t=(np.arange(26) + 0.5) / 26), heights, rtol=1e-13)


def test_a_long_vector_is_one_picture():
    chain = waves(DECAY.replace("field u", "field u[40]").replace("u = 1", "u = 0"), [np.linspace(0, 1, 3)], 1.0)
    assert_allclose(chain.eval("u", t=0.25), np.arange(1, 41))
    panel, bar = chain.plot(kind="field")["u"].axes
    assert (len(panel.lines), panel.get_legend()) == (40, None)
    assert [text.get_text() for text in bar.get_yticklabels()][::5] == ["u[1]", "u[40]"]


def test_a_map_has_several_instants_in_each_of_many_windows():
    quantity = waves(HEAT, [np.linspace(0, 2, 2), np.linspace(0, 1, 141)], [0, np.pi]).quantity("u")
    view = View(quantity, {})
    values = Plane(view, view.section([0, 1])).values[:, 0]
    assert values.min() < -0.99 < 0.99 < values.max()
    assert abs(values.mean()) < 0.01
