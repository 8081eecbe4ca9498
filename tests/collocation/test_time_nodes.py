"""The networks of one window, against closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinnc.collocation.time_nodes import TimeNodes
from pinnc.collocation.window import Window
from pinnc.geometry.tiling import grid

NODES = st.builds(TimeNodes, st.sampled_from([4, 6, 8]), st.sampled_from([1e-6, 1e-9, 1e-12]))
SHARES = np.linspace(0, 1, 9)


@given(NODES)
def test_a_line_is_followed_as_closely_as_is_asked(nodes):
    assert nodes.interpolating(SHARES) @ nodes.nodes == pytest.approx(SHARES, abs=5 * nodes.accuracy)
    assert nodes.differentiating(SHARES) @ nodes.nodes == pytest.approx(1, abs=500 * nodes.accuracy)


@given(NODES, st.sampled_from([-2.0, 0.5]))
def test_the_weights_give_the_values_between_the_nodes(nodes, width):
    rises = np.expm1(nodes.nodes).reshape(-1, 1, 1, 1)
    window = Window(nodes, 3.0, 3.0 + width, np.full((1, 1, 1, 1), 7.0), rises)
    pairs = window.weights(np.ones(1), np.ones((1, 1)))[0, 0].reshape(-1, 2)
    phases = np.outer((2 * SHARES - 1) * np.sign(width), nodes.frequencies)
    found = np.cos(phases) @ pairs[:, 0] + np.sin(phases) @ pairs[:, 1]
    assert found == pytest.approx(7 + nodes.interpolating(SHARES) @ rises.ravel(), abs=1e-6)
    assert found == pytest.approx(6 + np.exp(SHARES), abs=1e-4)


@given(st.lists(st.integers(0, 999), min_size=1, max_size=12))
def test_merging_halves_leads_back_to_the_roots(choices):
    roots = tiling = grid(np.array([0.0, 0.3, 1.0]), np.array([-1.0, 2.0]))
    for choice in choices:
        along = np.zeros((len(tiling), 2), bool)
        along[choice % len(tiling), choice // 500] = True
        tiling = tiling.split(along)[0]
    while pairs := tiling.halves(roots, 0) or tiling.halves(roots, 1):
        tiling = tiling.merged(pairs[-1:])
        assert np.prod(2 * tiling.half, axis=1).sum() == pytest.approx(3.0)
    assert len(tiling) == 2
