import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinnc.collocation.csa import reweight

RESIDUALS = st.lists(st.floats(-1e300, 1e300), min_size=5, max_size=5).map(np.array)


@given(st.lists(RESIDUALS, min_size=1, max_size=20), st.floats(0, 100), st.floats(0, 1))
def test_weights_stay_positive_with_mean_one(history, rate, blend):
    weights = np.ones(5)
    for residuals in history:
        weights = reweight(weights, residuals, rate, blend)
    assert (weights > 0).all()
    assert weights.mean() == pytest.approx(1)


def test_one_step_by_hand():
    # r^2/mean(r^2) = (0, 2), so m = (1, 2), which is (2/3, 4/3) at mean 1.
    assert reweight(np.ones(2), np.array([0.0, 7.0]), rate=0.5, blend=0.5) == pytest.approx([5 / 6, 7 / 6])
