"""The discrete problems of optimal control, against polynomials and finite differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pinnc
from pinnc import codegen
from pinnc.collocation.time_nodes import TimeNodes
from pinnc.collocation.transcription import Transcription
from pinnc.collocation.two_way import TwoWay
from pinnc.geometry.pieces import Pieces
from pinnc.geometry.tiling import grid

ENDS = st.lists(st.floats(0.05, 1), min_size=1, max_size=5).map(lambda widths: np.cumsum([0, *widths]))


def held(time, values):
    """The same values for a function that runs forward and one that runs backward."""
    return np.tile(values.reshape(-1, time.count, 1, 1, 1), (1, 1, 1, 2, 1))


@given(ENDS, st.sampled_from([4, 6, 8]), st.integers(0, 99))
def test_two_ways_follow_a_polynomial(ends, count, seed):
    time = TwoWay(ends, count, np.array([1, -1]))
    polynomial = np.polynomial.Polynomial(np.random.default_rng(seed).normal(size=count), domain=ends[[0, -1]])
    weights, starts = held(time, polynomial(time.times)), polynomial(ends[[0, -1]]).reshape(1, 2, 1)
    assert time.rates(weights, starts) == pytest.approx(held(time, polynomial.deriv()(time.times)), abs=1e-8)
    for window in time.windows(weights, starts, TimeNodes(count, 1e-8)):
        exact = polynomial(window.time + window.width * window.nodes.nodes)
        assert window.jets[0, :, 0, :, 0] == pytest.approx(np.c_[exact, exact], abs=1e-9)


@given(ENDS, st.floats(0.1, 100))
def test_a_sweep_inverts_the_shifted_rate(ends, shift):
    time = TwoWay(ends, 6, np.array([1, -1]))
    steps = np.random.default_rng(0).normal(size=(len(ends) - 1, 6, 2, 2, 3))
    found = time.smoothed(steps, shift)
    rates = time.rates(found, np.zeros((2, 2, 3))) * time.senses[:, None]
    assert shift * found + rates == pytest.approx(2 * shift * steps, abs=1e-8 * (1 + shift))


def test_a_transcription_has_the_derivatives_of_its_rows():
    problem = pinnc.parse("""
        unknown k = 1.3
        time t in [0, 1]
        field x
        control u in [-1, 2]
        minimize int(x^2*u + sin(u))^2 + k*x(t = 1)^2
        x'' = k*u*cos(x) + int(x^3)
        (x, x') = (0, 1) at t = 0
        x*u <= 1
    """)
    system = codegen.load(problem.derive().system)
    rows = Transcription(system.primal(), Pieces(system.domain), grid(np.array([0, 0.3, 1])), ())
    rng = np.random.default_rng(0)
    variables, direction = 0.1 * rng.normal(size=(2, rows.count))
    point, ahead, behind = (rows.at(variables + share * direction) for share in (0, 1e-3, -1e-3))
    jacobian, chain = rows.linearized(point)
    assert jacobian @ direction == pytest.approx((ahead.values - behind.values) / 2e-3, abs=1e-6)
    forces = rng.normal(size=len(point.values))
    forces[np.concatenate([np.r_[group.rows] for group in rows.totals.values()])] = 0
    bent = (chain @ direction) @ rows.curvature(point, forces, np.ones(len(point.arguments))) @ (chain @ direction)
    assert bent == pytest.approx(forces @ (ahead.values - 2 * point.values + behind.values) / 1e-6, rel=1e-3)
