"""The errors of fits, against SciPy's least squares on closed forms and the delta method."""

import json
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

import pinnc
from tests.cli.invoking import invoke
from tests.results.test_format_1 import RELEASED

DECAY = "time t in [0, 3]\nfield u\nunknown k = 1\nunknown a = 2\nu' = -k*u\nu = a at t = 0\n"
REPORTS = "report half = log(2)/k\nreport area = int(u)\nreport top = max(t*u)\n"
PATCHES = {"network": "patches"}
T = np.linspace(0.1, 2, 15)


def decay(p, t=T):
    return p[1] * np.exp(-p[0] * t)


def noisy(values, noise, seed=0):
    return np.random.default_rng(seed).normal(values, noise)


def solved(folder, text, solver=PATCHES, **columns):
    table = np.column_stack(list(columns.values()))
    np.savetxt(folder / "d.csv", table, delimiter=",", header=",".join(columns), comments="")
    return pinnc.parse(text, folder=folder).solve(solver=solver)


class Oracle:
    """The minimum of some residuals, whose own variances are 1 unless they are given."""

    def __init__(self, residuals, start, variances=1.0):
        self.best = least_squares(residuals, start, "cs", x_scale="jac", xtol=1e-14, ftol=1e-14, gtol=1e-14).x
        self.residuals, inverse = residuals(self.best), np.linalg.pinv(self.slopes(residuals).T)
        self.covariance = inverse * variances @ inverse.T

    def slopes(self, function):
        return np.array([np.imag(function(self.best + 1e-30j * unit)) * 1e30 for unit in np.eye(len(self.best))])

    def error(self, function):
        slopes = self.slopes(function)
        return np.sqrt(np.einsum("i...,ij,j...->...", slopes, self.covariance, slopes))


@pytest.fixture(scope="module", params=[{}, PATCHES], ids=["one network", "patches"])
def fit(request, tmp_path_factory):
    folder, u = tmp_path_factory.mktemp("fit"), noisy(decay([1.3, 3]), 0.05)
    text = f'{DECAY}{REPORTS}observe u from "d.csv" noise 0.05'
    solved(folder, text, request.param, t=T, u=u).save(folder / "run")
    return pinnc.open_run(folder / "run"), Oracle(lambda p: (decay(p) - u) / 0.05, [1, 2]), folder


def test_numbers_and_expressions_have_the_errors_of_the_delta_method(fit):
    solution, oracle, _ = fit
    numbers = {
        "k": lambda p: p[0],
        "a": lambda p: p[1],
        "half": lambda p: np.log(2) / p[0],
        "area": lambda p: (p[1] - decay(p, 3)) / p[0],
        "top": lambda p: p[1] / p[0] / np.e,
    }
    expected = {name: oracle.error(number) for name, number in numbers.items()}
    assert solution.summary["standard_errors"] == pytest.approx(expected, rel=5e-4)
    assert solution.error("area") == pytest.approx(expected["area"], rel=5e-4)
    t = np.array([0, 1, 3])
    pairs = oracle.error(lambda p: np.c_[-p[0] * decay(p, t), decay(p, t) / decay(p, 1) + t * p[1]])
    assert_allclose(solution.error("(u', u/u(t = 1) + t*a)", t=t), pairs, 5e-4)
    assert solution.summary["model_fits"] is True
    assert solution.summary["degrees_of_freedom"] == 13
    assert "half = 0.521 +/- 0.012" in solution.text


def test_the_covariance_is_saved_and_eval_prints_errors(fit):
    solution, oracle, folder = fit
    assert_allclose(solution.covariance, oracle.covariance, 5e-4)
    saved = np.loadtxt(folder / "run/covariance.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    assert_allclose(saved, oracle.covariance, 5e-4)
    header, *rows = invoke("eval", folder / "run", "--points", folder / "d.csv", "--errors").stdout.splitlines()
    assert header == "t,u,u,standard error of u"
    assert_allclose(np.loadtxt(rows, delimiter=",")[:, 3], oracle.error(decay), 5e-4)


@pytest.mark.parametrize("fit", [PATCHES], indirect=True, ids=["patches"])
class TestOnPatches:
    def test_an_integral_whose_jump_moves_has_an_error(self, fit):
        expected = fit[1].error(lambda p: np.log(p[1]) / p[0])
        assert fit[0].error("int(if(u > 1, 1, 0))") == pytest.approx(expected, rel=0.05)

    def test_a_curve_has_its_band(self, fit):
        solution, oracle, _ = fit
        band = solution.plot("u")["u"].axes[0].collections[0]
        t, edge = band.get_paths()[0].vertices.T
        assert_allclose(abs(edge - decay(oracle.best, t)), 1.96 * oracle.error(lambda p: decay(p, t)), 2e-3)

    def test_a_copy_in_another_process_evaluates_draws_and_has_errors(self, fit):
        solution = fit[0]
        expected = used(solution)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            *found, returned = pool.submit(used, solution).result()
            with pytest.raises(pinnc.PinncError, match="`w` is not defined"):
                pool.submit(solution.eval, "w").result()
        assert found == pytest.approx(expected[:-1])
        assert returned.summary == solution.summary

    def test_deviations_that_do_not_fit_are_damage(self, fit, tmp_path):
        fit[0].save(tmp_path / "run")
        record = json.loads((tmp_path / "run/run.json").read_text())
        record["verdict"]["deviations"]["count"] = 3
        (tmp_path / "run/run.json").write_text(json.dumps(record))
        with pytest.raises(pinnc.PinncError, match="deviations do not fit"):
            pinnc.open_run(tmp_path / "run")

    def test_the_covariance_goes_with_its_result(self, fit, tmp_path):
        fit[0].save(tmp_path / "run")
        pinnc.open_run(RELEASED / "layer").save(tmp_path / "run")
        assert not (tmp_path / "run/covariance.csv").exists()
        assert (tmp_path / "run/earlier-1/covariance.csv").exists()


def used(solution):
    return solution.eval("u", t=1), solution.error("u", t=1), len(solution.plot("u")["u"].axes[0].collections), solution


@pytest.mark.parametrize(("run", "cause"), [("fit", "an earlier pinnc saved it"), ("layer", "is no fit")])
def test_a_run_without_deviations_says_why(run, cause):
    solution = pickle.loads(pickle.dumps(pinnc.open_run(RELEASED / run)))
    with pytest.raises(pinnc.PinncError, match=cause):
        solution.error("u", x=0.5)


def test_without_a_noise_the_scatter_stands_in(tmp_path):
    u = noisy(decay([1.3, 3]), 0.05)
    summary = solved(tmp_path, f'{DECAY}observe u from "d.csv"', t=T, u=u).summary
    oracle = Oracle(lambda p: decay(p) - u, [1, 2])
    expected = oracle.error(lambda p: p) * np.linalg.norm(oracle.residuals) / np.sqrt(13)
    assert_allclose(list(summary["standard_errors"].values()), expected, 5e-4)
    assert summary["model_fits"] is None


def test_as_many_data_as_unknowns_show_no_scatter(tmp_path):
    solution = solved(tmp_path, f'{DECAY}observe u from "d.csv"', t=T[:2], u=decay([1.3, 3])[:2])
    assert solution.summary["standard_errors"] == {}
    with pytest.raises(pinnc.PinncError, match="state it with `noise`"):
        solution.error("u", t=1)


def test_a_stated_noise_stands_beside_one_that_is_not(tmp_path):
    u, w = noisy(decay([1.3, 3]), 0.5), noisy(-1.3 * decay([1.3, 3]), 0.1, 1)
    text = f'{DECAY}let w = u\'\nobserve u from "d.csv" noise 0.5\nobserve w from "d.csv"'
    solution = solved(tmp_path, text, t=T, u=u, w=w)

    def residuals(p):
        return np.r_[(decay(p) - u) / 0.5, -p[0] * decay(p) - w]

    plain = Oracle(residuals, [1, 2])
    leverage = np.square(plain.error(residuals)[15:]).sum()
    variance = np.square(plain.residuals[15:]).sum() / (15 - leverage)
    assert_allclose(solution.covariance, Oracle(residuals, [1, 2], np.repeat([1, variance], 15)).covariance, 1e-3)


def test_a_wrong_model_converges_and_is_called_one(tmp_path):
    u = noisy(3 / (1 + 3 * T), 0.01)
    solution = solved(tmp_path, f'{DECAY}observe u from "d.csv" noise 0.01', t=T, u=u)
    assert (solution.summary["status"], solution.summary["model_fits"]) == ("converged", False)
    assert "the model does not fit the data" in solution.text
    assert "the model does not fit the data" in repr(solution)
    assert "DOES NOT FIT" in solution.plot(kind="data")["u_data"].get_suptitle()
    oracle = Oracle(lambda p: (decay(p) - u) / 0.01, [1, 2])
    assert_allclose(solution.covariance, oracle.covariance * np.square(oracle.residuals).sum() / 13, 2e-3)


def test_the_error_of_the_solution_is_not_blamed_on_the_model(tmp_path):
    summary = solved(tmp_path, f'{DECAY}observe u from "d.csv" noise 1e-15', t=T, u=decay([1.3, 3])).summary
    assert summary["misfit"] > 100
    assert summary["model_fits"] is None


def test_an_unknown_at_its_bound_keeps_the_error_that_the_data_leave(tmp_path):
    text = DECAY.replace("k = 1", "k = 1 in [0, 1.3]") + 'observe u from "d.csv" noise 0.05'
    solution = solved(tmp_path, text, {}, t=T, u=noisy(decay([1.3, 3]), 0.05))
    assert solution.summary["unknowns"]["k"] == 1.3
    assert solution.summary["standard_errors"]["k"] == pytest.approx(0.03, rel=0.05)
    assert "a bound holds `k`" in solution.text


def test_values_over_seven_decades(tmp_path):
    t = np.linspace(0, 3, 21)
    noise = 0.1 * decay([5.4, 1e6], t)
    u = noisy(decay([5.4, 1e6], t), noise)
    text = DECAY.replace("k = 1", "k = 6").replace("a = 2", "a = 5e5") + 'observe u from "d.csv" noise sd'
    solution, oracle = (
        solved(tmp_path, text, {}, t=t, u=u, sd=noise),
        Oracle(lambda p: (decay(p, t) - u) / noise, [5, 1e6]),
    )
    assert solution.summary["status"] == "converged"
    assert_allclose(list(solution.summary["unknowns"].values()), oracle.best, 1e-4)
    assert_allclose(solution.error("u", t=t), oracle.error(lambda p: decay(p, t)), 1e-3)


def test_an_error_is_at_the_point_of_the_user_where_a_length_is_fitted(tmp_path):
    x = np.linspace(0.1, 1.2, 12)
    u = noisy(x * (2 - x), 0.02)
    text = "unknown L = 1.8 in [1.3, 3]\ndomain x in [0, L]\nfield u\nu'' = -2\nu = 0 on boundary\n"
    solution = solved(tmp_path, text + 'observe u from "d.csv" noise 0.02', {}, x=x, u=u)
    assert_allclose(solution.error("u", x=x), x * 0.02 / np.linalg.norm(x), 1e-3)


def test_a_cost_holds_the_fit_and_has_no_scatter_of_its_own(tmp_path):
    u = noisy(decay([1.3, 3]), 0.05)
    solution = solved(tmp_path, f'{DECAY}observe u from "d.csv" noise 0.05\nminimize 800*(k - 1)^2', {}, t=T, u=u)
    oracle = Oracle(lambda p: np.r_[(decay(p) - u) / 0.05, 40 * (p[0] - 1)], [1, 2], np.r_[np.ones(15), 0])
    assert solution.summary["model_fits"] is None  # the cost, too, keeps the solution from the data
    assert_allclose(solution.covariance, oracle.covariance, 1e-3)


def test_small_data_are_approached_from_a_guess_that_exceeds_them_by_decades(tmp_path):
    def virus(p):
        return 1e6 * (p[1] * np.exp(-p[0] * t) - p[0] * np.exp(-p[1] * t)) / (p[1] - p[0])

    t = np.arange(21.0)
    text = "time t in [0, 20]\nfield I, V\nunknown d = 0.5\nunknown c = 2\nI' = -d*I\nV' = c*(1000*I - V)\n"
    text += 'I = 1000 at t = 0\nV = 1e6 at t = 0\nobserve V from "d.csv" noise sd'
    summary = solved(tmp_path, text, t=t, V=virus([0.7, 3]), sd=0.05 * virus([0.7, 3])).summary
    assert summary["status"] == "converged"
    assert summary["unknowns"] == pytest.approx({"d": 0.7, "c": 3}, rel=1e-3)


def test_a_function_that_only_data_determine_has_the_errors_of_a_gaussian_prior(tmp_path):
    x, at = np.linspace(0.05, 0.6, 25), np.linspace(0, 1, 6)
    text = "domain x in [0, 1]\nfield u, f\n-u'' = f\nu = 0 on boundary\n" + 'observe u from "d.csv" noise 0.002'
    solution = solved(tmp_path, text, {}, x=x, u=noisy(np.sin(np.pi * x) + 0.2 * np.sin(2 * np.pi * x), 0.002))
    sources = [np.polynomial.Legendre.basis(degree, [0, 1]) for degree in range(40)]
    data = np.array([u(x) - u(0) - x * (u(1) - u(0)) for u in (-f.integ(2) for f in sources)]).T / 0.002
    nodes, weights = np.polynomial.legendre.leggauss(40)
    rough = np.array([f.deriv(3)((nodes + 1) / 2) * np.sqrt(weights / 2) for f in sources]).T
    root = np.linalg.inv(np.linalg.qr(np.vstack([data, solution.summary["smoothed"]["f"]["weight"] * rough]), "r"))
    assert_allclose(solution.error("f", x=at), np.linalg.norm(root.T @ [f(at) for f in sources], axis=0), 3e-3)
    assert solution.summary["degrees_of_freedom"] == pytest.approx(25 - np.square(data @ root).sum(), abs=0.01)
