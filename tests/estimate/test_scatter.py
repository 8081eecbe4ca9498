import numpy as np
import pytest
from scipy.stats import chi2

from pinnc.estimate.scatter import CHANCE, Scatter


def scatter(squares, degrees, stated):
    return Scatter(np.array(squares, float), np.array(degrees, float), np.array(stated), np.zeros(len(squares)))


def test_the_threshold_is_that_of_chi_square():
    limit = chi2.isf(CHANCE, 13)
    assert scatter([0.99 * limit], [13], [True]).unexplained is None
    assert scatter([1.01 * limit], [13], [True]).unexplained == [0]


def test_a_noise_that_is_stated_roughly_passes_among_a_million_data():
    assert scatter([1.1**2 * 1e6], [1e6], [True]).unexplained is None


def test_many_good_data_hide_no_bad_ones():
    found = scatter([1e4, 250], [1e4, 10], [True, True])
    assert found.unexplained == [1]
    assert found.factors == pytest.approx([1, 5])


def test_unstated_noises_share_a_scatter_unless_theirs_differ():
    assert scatter([30, 50], [10, 10], [False, False]).factors == pytest.approx([2, 2])
    assert scatter([10, 1000], [10, 10], [False, False]).factors == pytest.approx([1, 10])
