"""Dense products and factors in tiles, against NumPy's whole ones, and BLAS's threads around them."""

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from pinnc.linear import tiled
from pinnc.linear.cholesky import Indefinite
from pinnc.linear.dense import Triangle
from pinnc.linear.threads import own_threads


def factors(matrix, right):
    size = matrix.shape[1]
    tiled.square(matrix, root := np.full((size, size), np.nan, order="F"))
    tiled.take_root(root)
    return np.triu(root), Triangle.damping(0.0, size).with_rows(matrix.copy(), right).damped(2.0)


@pytest.mark.parametrize("size", [1, 7, 241, 700])
def test_tiles_give_the_whole_factors_and_threads_change_no_digit(size):
    rng, found = np.random.default_rng(0), []
    matrix, right = rng.normal(size=(2 * size, size)), rng.normal(size=2 * size)
    for threads in (1, 3):
        with threadpool_limits(threads), own_threads():
            found.append(factors(matrix, right))
    (root, triangle), (other_root, other) = found
    step = np.linalg.solve(matrix.T @ matrix + 4 * np.eye(size), -right @ matrix)
    np.testing.assert_allclose(root, np.linalg.cholesky(matrix.T @ matrix).T, atol=1e-11)
    np.testing.assert_allclose(triangle.step, step, atol=1e-12)
    np.testing.assert_allclose(triangle.left, np.linalg.norm(np.r_[matrix @ step + right, 2 * step]))
    assert np.array_equal(root, other_root) and np.array_equal(triangle.step, other.step)


def test_a_bad_pivot_in_one_thread_ends_all():
    matrix = np.eye(1000, order="F")
    matrix[300, 300] = -1.0
    with threadpool_limits(3), own_threads(), pytest.raises(Indefinite):
        tiled.take_root(matrix)


def test_blas_gets_its_threads_back_when_the_last_of_two_solves_ends():
    def threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    first, second = own_threads(), own_threads()
    with threadpool_limits(3):
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert threads() <= {1}
        second.__exit__(None, None, None)
        assert threads() <= {3}
