"""Many measurements as a few, against sums over all of them."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.optimize import curve_fit

import pinnc
from pinnc.collocation.condensing import condensed, variation
from pinnc.spec import Samples


def squares(data, model):
    return data.weights @ (model(data.points) - data.values) ** 2 + data.left


@settings(max_examples=6, phases=[Phase.generate])
@given(st.integers(1, 2), st.booleans(), st.booleans(), st.integers(0, 100))
def test_a_polynomial_has_the_misfit_that_all_rows_give_it(axes, sensors, stated, seed):
    rng = np.random.default_rng(seed)
    points = 300 + rng.random((12000, axes)) ** 2
    points[:, 0] = np.round(points[:, 0], 1 if sensors else 12)
    noise = 10 ** rng.uniform(-2, 0, len(points)) if stated else None
    values = rng.normal(np.sin(3 * points.sum(axis=1)), noise if stated else 1)
    data = Samples(None, points, values, noise)
    cells, left = condensed(data, 1e-5)
    few, slopes = cells.samples(left), rng.normal(size=axes)
    assert len(few.values) < 2000
    assert few.count == len(points)
    for degree in (0, 2, 6):
        found, known = (squares(own, lambda at, k=degree: ((at - 300) @ slopes) ** k) for own in (few, data))
        assert found == pytest.approx(known, rel=1e-7)


def test_cells_close_in_on_a_kink():
    points = np.random.default_rng(0).random((20000, 2))
    data, model = Samples(None, points, np.zeros(len(points))), np.abs(points[:, 0] - 0.3)
    cells, _ = condensed(data, 1e-5)
    allowed = 1e-8 * variation(data, model)
    finer = cells.refined(model, errors := cells.errors(model), allowed)
    assert sum(finer.errors(model)) < allowed < sum(errors) / 100
    assert len(finer.rows) < len(points) / 3


def test_a_fit_to_many_rows_is_that_of_them_all_even_where_a_few_decide_it(tmp_path):
    """The fast decay shows in about 1 row of 300."""

    def model(t, fast, slow):
        return np.exp(-fast * t) + np.exp(-slow * t)

    t = np.linspace(0, 1, 40000)
    seen = model(t, 900, 2) + np.random.default_rng(0).normal(0, 0.02, len(t))
    np.savetxt(tmp_path / "seen.csv", np.column_stack([t, seen]), delimiter=",", header="t,seen", comments="")
    text = """
        time t in [0, 1]
        field u, v
        unknown fast = 700
        unknown slow = 1
        let seen = u + v
        u' = -fast*u
        v' = -slow*v
        u = 1 at t = 0
        v = 1 at t = 0
        observe seen from "seen.csv"
    """
    summary = pinnc.parse(text, folder=tmp_path).solve(tol=1e-5).summary
    best, covariance = curve_fit(model, t, seen, (900, 2), xtol=1e-14, ftol=1e-14)
    assert summary["status"] == "converged"
    assert list(summary["unknowns"].values()) == pytest.approx(best, rel=1e-5)
    assert list(summary["standard_errors"].values()) == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-3)
    assert summary["misfit"] == pytest.approx(np.sum((model(t, *best) - seen) ** 2) / 2, rel=1e-7)
    assert summary["degrees_of_freedom"] == pytest.approx(len(t) - 2)
