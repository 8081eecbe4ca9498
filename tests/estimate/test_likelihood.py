"""The rule that chooses how much to smooth, against the marginal likelihood as a textbook writes it."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import minimize

from pinnc.estimate.likelihood import Affine, likeliest

GRID = np.linspace(0, 1, 25)
BEND = np.diff(np.eye(len(GRID)), 2, axis=0)


def hats(at):
    return np.array([np.interp(at, GRID, unit) for unit in np.eye(len(GRID))]).T


def deviance(logs, design, values, bends, noise):
    penalty = sum(np.exp(2 * log) * bend.T @ bend for log, bend in zip(logs, bends, strict=True))
    normal = design.T @ design + penalty
    squares = values @ values - values @ design @ np.linalg.solve(normal, design.T @ values)
    fit = (len(values) - 2 * len(bends)) * np.log(squares) if noise is None else squares / noise**2
    return fit + np.linalg.slogdet(normal)[1] - 2 * len(BEND) * np.sum(logs)


@pytest.mark.parametrize("noise", [None, 0.1])
@pytest.mark.parametrize("functions", [1, 2])
def test_the_weights_maximize_the_marginal_likelihood(noise, functions):
    rng = np.random.default_rng(0)
    at = rng.random((functions, 200))
    design = block_diag(*map(hats, at))
    values = np.sin(at * [[4], [14]][:functions]).ravel() + 0.1 * rng.normal(size=at.size)
    bends = np.split(block_diag(*[BEND] * functions), functions)
    start = rng.normal(size=design.shape[1])  # the rule must not depend on where the problem was linearized
    found = likeliest(Affine(design, design @ start - values), [Affine(one, one @ start) for one in bends], noise)
    best = minimize(deviance, np.zeros(functions), (design, values, bends, noise), "Nelder-Mead").x
    assert found.weights == pytest.approx(np.exp(best), rel=0.1)
    assert found.noise == pytest.approx(0.1, rel=0.15)
    normal = design.T @ design + sum(w**2 * one.T @ one for w, one in zip(found.weights, bends, strict=True))
    assert start + found.change == pytest.approx(np.linalg.solve(normal, design.T @ values), abs=1e-8)
    assert found.degrees == pytest.approx(np.trace(np.linalg.solve(normal, design.T @ design)))
    assert found.spread @ found.spread.T == pytest.approx(found.noise**2 * np.linalg.inv(normal), abs=1e-10)


def test_exact_data_are_not_smoothed():
    design, truth = hats(np.linspace(0, 1, 90)), np.sin(5 * GRID)
    found = likeliest(Affine(design, -design @ truth), [Affine(BEND, np.zeros(len(BEND)))], None)
    assert found.change == pytest.approx(truth, abs=1e-10)
    assert found.noise < 1e-10


def test_a_straight_line_keeps_a_doubt_about_its_bend():
    at = np.linspace(0, 1, 90)
    found = likeliest(Affine(hats(at), -at), [Affine(BEND, np.zeros(len(BEND)))], 0.1)
    assert found.degrees == pytest.approx(3, abs=0.2)


@pytest.mark.parametrize(
    "mixing", [np.eye(25), np.diag(np.logspace(-7, 7, 25)), np.random.default_rng(1).normal(size=(25, 60))]
)
@pytest.mark.parametrize(("reach", "decades"), [(0.5, 0), (1, 16)])
def test_the_rule_does_not_depend_on_the_basis_where_the_data_feel_only_some_changes(mixing, reach, decades):
    rng = np.random.default_rng(0)
    left, singular, right = np.linalg.svd(hats(reach * rng.random(200)), full_matrices=False)
    design = left * singular * np.logspace(0, -decades, len(GRID)) @ right
    values = design @ np.sin(5 * GRID) + 1e-6 * rng.normal(size=len(design))
    plain, mixed = (
        likeliest(Affine(design @ own, -values), [Affine(BEND @ own, np.zeros(len(BEND)))], None)
        for own in (np.eye(len(GRID)), mixing)
    )
    assert mixed.noise == pytest.approx(1e-6, rel=0.1)
    assert mixed.weights == pytest.approx(plain.weights, rel=0.01)
