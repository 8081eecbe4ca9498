"""The block-sparse factor against dense least squares, on generated patterns."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinnc.linear import local, sparse
from pinnc.linear.cholesky import Cholesky, Indefinite
from pinnc.linear.ordering import ordered
from pinnc.linear.panels import Panels
from pinnc.linear.sparse import Pattern, SparseFactor, Strip
from pinnc.networks import hardware
from pinnc.networks.team import ALONE, working_in


@st.composite
def patterns(draw):
    """Each block has rows enough of its own. Others join a few blocks, and some touch them all."""
    sizes = draw(st.lists(st.integers(1, 7), min_size=2, max_size=12))
    blocks = st.integers(0, len(sizes) - 1)
    joints = draw(st.lists(st.sets(blocks, min_size=2, max_size=3), max_size=20))
    groups = [((block,), 2 * size, False) for block, size in enumerate(sizes)]
    groups += [(tuple(sorted(joint)), draw(st.integers(1, 4)), False) for joint in joints]
    groups += [(tuple(range(len(sizes))), 1, True)] * draw(st.integers(0, 2))
    ends = np.cumsum([0, *(count for _, count, _ in groups)]).tolist()
    return Pattern(sizes, [Strip(slice(*ends[i : i + 2]), own, dense) for i, (own, _, dense) in enumerate(groups)])


def filled(pattern, rng, decades=0):
    """A Jacobian in blocks and as one matrix. The columns of a block are dependent to so many decades."""
    matrices, dense = [], np.zeros((pattern.count, sum(pattern.sizes)))
    for rows, columns, size in zip(pattern.rows, pattern.columns, pattern.sizes, strict=True):
        mixing = np.logspace(0, -decades, size)[:, None] * np.linalg.qr(rng.normal(size=(size, size)))[0]
        matrices.append(rng.normal(size=(len(rows), size)) @ mixing)
        dense[rows, columns] = matrices[-1]
    return dict(enumerate(matrices)), dense


@given(patterns(), st.integers(0, 99))
def test_the_step_and_the_inverse_are_the_dense_ones(pattern, seed):
    rng = np.random.default_rng(seed)
    matrices, dense = filled(pattern, rng)
    factor, residual, load = SparseFactor(pattern, matrices), rng.normal(size=len(dense)), rng.normal(size=len(dense.T))
    np.testing.assert_allclose(factor.step(residual, 1e-12), np.linalg.lstsq(dense, -residual)[0], atol=1e-9)
    response = factor.inverse(load, 1e-12)
    np.testing.assert_allclose(response.step, np.linalg.solve(dense.T @ dense, load), atol=1e-9)
    np.testing.assert_allclose(response.caused, dense @ response.step, atol=1e-9)


@given(patterns(), st.integers(0, 99))
def test_nearly_dependent_columns_keep_digits_that_normal_equations_lose(pattern, seed):
    rng = np.random.default_rng(seed)
    matrices, dense = filled(pattern, rng, decades=11)
    residual = dense @ rng.normal(size=len(dense.T))
    left = dense @ SparseFactor(pattern, matrices).step(residual, 1e-13) + residual
    assert np.linalg.norm(left) < 1e-12 * np.linalg.norm(residual)


def test_a_rough_step_is_right_though_a_dense_row_is_far_heavier_than_the_rest():
    """As that of an integral is, whose total is the last unknown."""
    rows = [Strip(slice(8 * block, 8 * block + 8), (block,)) for block in range(8)]
    pattern = Pattern([4] * 8 + [1], [*rows, Strip(slice(64, 65), tuple(range(9)), dense=True)])
    matrices, dense = filled(pattern, rng := np.random.default_rng(0))
    for block in range(8):
        matrices[block][-1] *= 10
    dense[-1, :-1] *= 10
    residual = np.r_[rng.normal(size=64), 0.0]
    step = SparseFactor(pattern, matrices).step(residual, 0.1)
    np.testing.assert_allclose(step, np.linalg.lstsq(dense, -residual)[0], atol=1e-6)


def test_a_chain_is_eliminated_without_fill():
    ordering = ordered([3] * 50, [(i, i + 1) for i in range(49)])
    assert sorted(block for front in ordering.fronts for block in front.own) == list(range(50))
    assert max(len(front.rest) for front in ordering.fronts) <= 2


def test_an_indefinite_matrix_is_refused():
    def fill(block, beside):
        beside(block)[:] = 1.0
        beside(1)[:] += 2.0 * (block == 0)

    with pytest.raises(Indefinite):
        Cholesky(Panels(ordered([1, 1], [(0, 1)])), fill)


def plane(count, size, joint):
    """Blocks on a square grid, each with rows of its own and with some that tie it to each neighbour."""
    grid = np.arange(count**2).reshape(count, count)
    pairs = [tuple(pair) for own in (grid, grid.T) for pair in np.c_[own[:-1].ravel(), own[1:].ravel()].tolist()]
    groups = [((block,), size - joint) for block in range(grid.size)] + [(pair, joint) for pair in pairs]
    ends = np.cumsum([0, *(rows for _, rows in groups)]).tolist()
    return Pattern([size] * grid.size, [Strip(slice(*ends[i : i + 2]), own) for i, (own, _) in enumerate(groups)])


def test_a_factor_with_seams_is_that_of_the_normal_equations():
    pattern, rng = plane(3, 64, 16), np.random.default_rng(0)
    matrices, dense = filled(pattern, rng)
    residuals = rng.normal(size=(len(dense), 2))
    assert len(pattern.seams) == 12
    steps = SparseFactor(pattern, matrices).steps(residuals)
    np.testing.assert_allclose(steps, np.linalg.lstsq(dense, -residuals)[0], atol=1e-8)


def test_seams_take_most_of_the_work_off_a_plane_of_wide_blocks():
    pattern = plane(16, 120, 30)
    assert pattern.ordering.work < ordered(pattern.sizes, [strip.blocks for strip in pattern.strips]).work / 8


def in_threads(size, work):
    """What each of a team returns, with threads for its processes."""
    barrier, offered = threading.Barrier(size, timeout=30), [None] * size

    def member(rank):
        def add_up(arrays):
            offered[rank] = [array.copy() for array in arrays]
            barrier.wait()
            for array, *parts in zip(arrays, *offered, strict=True):
                array[:] = sum(parts)
            barrier.wait()

        with working_in(ALONE._replace(size=size, rank=rank, add_up=add_up)):
            return work()

    with ThreadPoolExecutor(size) as pool:
        return list(pool.map(member, range(size)))


@given(patterns() | st.builds(plane, st.just(3), st.just(64), st.just(16)), st.integers(2, 3))
def test_every_process_of_a_team_gets_the_dense_step(whole, size):
    matrices, dense = filled(whole, rng := np.random.default_rng(0))
    residual = rng.normal(size=len(dense))

    def step():
        pattern = Pattern(whole.sizes, whole.strips)
        assert pattern.team.size == size
        return SparseFactor(pattern, {block: matrices[block].copy() for block in pattern.made}).step(residual, 1e-12)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sparse, "WORTH_DIVIDING", 0)
        first, *others = in_threads(size, step)
    np.testing.assert_allclose(first, np.linalg.lstsq(dense, -residual)[0], atol=1e-8)
    assert all(np.array_equal(first, other) for other in others)


def test_each_of_two_processes_holds_little_more_than_half_of_a_large_factor():
    assert in_threads(2, lambda: plane(16, 120, 30).bytes)[0] < 0.6 * plane(16, 120, 30).bytes


def test_an_accelerators_batches_give_the_same_local_factors(monkeypatch):
    rng = np.random.default_rng(0)
    matrices = [rng.normal(size=shape) for shape in [(9, 4), (30, 7), (12, 4), (16, 4), (2, 4), (11, 4)]]
    host, device = ([matrix.copy() for matrix in matrices] for _ in range(2))
    expected = local.orthonormalize(host, 1e-3)[0]
    monkeypatch.setattr(hardware, "CPU", hardware.card(local.COPIES * 1024))
    assert [len(indices) for indices, _ in local._batches(matrices)] == [1, 2, 2, 1]
    for matrix, rows, triangle, known in zip(
        matrices, device, local.orthonormalize(device, 1e-3)[0], expected, strict=True
    ):
        np.testing.assert_allclose(rows @ triangle, matrix, atol=1e-12)
        np.testing.assert_allclose(abs(triangle), abs(known), atol=1e-12)
