"""Dips are located to rounding, whatever their order, and wherever they fall between the members of the scan."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pinnc.geometry.dips import dips


def found(size, ends=(0.0, 1.0)):
    def vectors(members):
        return size(members) * [1.0, -2.0]

    return sorted((dip.low[0], dip.high[0]) for dip in dips(vectors, (ends,), np.array([0.5]), 0))


@settings(max_examples=30, derandomize=True)
@given(st.floats(0, 1), st.sampled_from([0.5, 1, 2, 3]), st.booleans())
def test_a_zero_of_any_order(root, power, odd):
    (ends,) = found(lambda mu: abs(mu - root) ** power * np.sign(mu - root) ** odd * np.exp(mu))
    assert ends == pytest.approx((root, root), abs=2e-16)


def test_a_steep_change_of_sign():
    assert found(lambda mu: np.tanh(1e5 * (mu - 0.37))) == [(0.37, 0.37)]


def test_the_ends_of_stretches():
    stretches = found(lambda mu: np.maximum(mu, 0) * np.maximum(abs(mu - 0.5) - 0.125, 0), (-1.0, 1.0))
    assert stretches == [(-1, 0), (0.375, 0.625)]


def test_a_steady_fall_is_no_dip():
    assert found(lambda mu: np.exp(-30 * mu)) == found(lambda mu: mu**2, (0.01, 100.0)) == []
