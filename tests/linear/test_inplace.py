"""BLAS in place against SciPy's wrappers."""

import numpy as np
import pytest
from scipy.linalg import solve_triangular

from pinnc.linear.inplace import divide


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("size", [7, 203])
def test_a_division_by_halves_is_that_by_the_whole_triangle(size, transposed, order):
    rng = np.random.default_rng(0)
    triangle = np.asfortranarray(rng.normal(size=(size, size)) + 30 * np.eye(size))  # what lies below is not read
    right = rng.normal(size=(size, 400)).copy(order)
    expected = solve_triangular(triangle, right, trans=transposed)
    divide(triangle, right, transposed)
    np.testing.assert_allclose(right, expected, atol=1e-14)
