"""Fits and sweeps over experiments, against closed forms and SciPy's least squares."""

import csv
import pickle

import numpy as np
import pytest
from matplotlib.collections import PathCollection
from scipy.optimize import least_squares

import pinnc

SECOND_ORDER = """
experiment batch from "lab.csv"
param heat from "lab.csv"
time t in [0, 4]
field c
unknown k = 20 in [0, inf]
unknown c0(batch) = 1 in [0, inf]
c' = -k*heat*c^2
c = c0 at t = 0
observe c from "lab.csv" noise sigma
report left = c(t = 4)
report twice = 2*k
"""
LABELS, HEATS, STARTS = np.array(["cold", "=tiny", "hot"]), np.array([1.0, 2e3, 30.0]), np.array([2.0, 1e-3, 3.0])
WHICH = np.repeat([0, 1, 2], [5, 4, 6])
TIMES = np.r_[np.linspace(0, 4, 5), np.linspace(0.2, 3, 4), np.geomspace(0.01, 4, 6)]
SIGMA = 0.01 * STARTS[WHICH]


def closed_form(unknowns, which=WHICH, t=TIMES):
    return unknowns[1:][which] / (1 + unknowns[0] * HEATS[which] * unknowns[1:][which] * t)


DATA = closed_form(np.r_[0.5, STARTS]) + SIGMA * np.random.default_rng(1).normal(size=len(TIMES))
TABLE = {"batch": LABELS[WHICH], "heat": HEATS[WHICH], "t": TIMES, "c": DATA, "sigma": SIGMA}
BEST = least_squares(
    lambda x: (closed_form(x) - DATA) / SIGMA, np.r_[0.5, STARTS], "cs", x_scale="jac", xtol=1e-14, ftol=1e-14
)
COVARIANCE = np.linalg.inv(BEST.jac.T @ BEST.jac)


@pytest.fixture(scope="module")
def fit():
    return pinnc.parse(SECOND_ORDER, data={"lab.csv": TABLE}).solve(time=600)


def test_shared_and_own_unknowns_and_their_covariance_are_scipys(fit):
    summary = fit.summary
    assert summary["status"] == "converged"
    assert list(summary["unknowns"]) == ["k", "c0(cold)", "c0(=tiny)", "c0(hot)"]
    for (name, found), best in zip(summary["unknowns"].items(), BEST.x, strict=True):
        assert abs(found / best - 1) <= summary["estimates"][name] < 1e-3
    assert fit.covariance == pytest.approx(COVARIANCE, rel=1e-3, abs=0)
    assert summary["misfit"] == pytest.approx(BEST.cost, rel=1e-4)
    assert (summary["degrees_of_freedom"], summary["model_fits"]) == (pytest.approx(11), True)


def test_a_report_has_a_value_and_an_error_for_each_experiment_that_it_depends_on(fit):
    summary, every = fit.summary, np.arange(3)
    assert list(summary["reports"]) == ["left(cold)", "left(=tiny)", "left(hot)", "twice"]
    assert list(summary["reports"].values()) == pytest.approx([*closed_form(BEST.x, every, 4), 2 * BEST.x[0]], rel=1e-4)
    slopes = np.transpose([closed_form(BEST.x + 1e-30j * unit, every, 4).imag * 1e30 for unit in np.eye(4)])
    errors = np.sqrt((slopes @ COVARIANCE @ slopes.T).diagonal())
    assert [summary["standard_errors"][f"left({label})"] for label in LABELS] == pytest.approx(errors, rel=1e-3)
    assert fit.error("c", batch=LABELS, t=4) == pytest.approx(errors, rel=1e-3)


def test_the_label_is_a_coordinate(fit, tmp_path):
    t = np.linspace(0, 4, 9)
    assert fit.eval("c", batch=LABELS[:, None], t=t) == pytest.approx(closed_form(BEST.x, np.c_[:3], t), rel=1e-4)
    assert fit.eval("heat*c0(batch)", batch="hot") == pytest.approx(30 * BEST.x[3], rel=1e-4)
    assert fit.eval("twice") == fit.experiment("hot").eval("2*k")
    (tmp_path / "points.csv").write_text("t,batch\n1,hot\n2,cold\n")
    rows = list(csv.DictReader("".join(fit.tabulate(tmp_path / "points.csv", errors=True)).splitlines()))
    assert [float(row["c"]) for row in rows] == pytest.approx(closed_form(BEST.x, [2, 0], np.array([1, 2])), rel=1e-4)
    assert float(rows[1]["standard error of c"]) == pytest.approx(fit.error("c", batch="cold", t=2))
    with pytest.raises(pinnc.PinncError, match="`c` depends on `batch`"):
        fit.eval("c", t=1)
    with pytest.raises(pinnc.PinncError, match="did you mean `cold`"):
        fit.eval("c", batch="colt", t=1)


def test_one_experiment_answers_for_no_other(fit, tmp_path):
    (tmp_path / "points.csv").write_text("t,batch\n1,hot\n2,cold\n")
    with pytest.raises(pinnc.PinncError, match="row 3: this solution is only that of batch = hot"):
        fit.experiment("hot").tabulate(tmp_path / "points.csv")
    with pytest.raises(pinnc.PinncError, match="no expression can read another experiment"):
        fit.eval("c0(2)", batch="hot")


def test_a_number_is_drawn_with_its_interval(fit):
    [picture] = fit.plot("2*c0").values()
    bars = np.array(picture.axes[0].collections[0].get_segments())[:, :, 1]
    assert np.ptp(bars, axis=1) == pytest.approx(4 * 1.96 * np.sqrt(COVARIANCE.diagonal()[1:]), rel=1e-3)


def test_it_is_saved_exported_and_drawn(fit, tmp_path):
    fit.save(tmp_path / "run")
    for copy in (pinnc.open_run(tmp_path / "run"), pickle.loads(pickle.dumps(fit))):
        assert copy.summary == fit.summary
        assert copy.error("c", batch="hot", t=1) == fit.error("c", batch="hot", t=1)
    fit.export(tmp_path / "all.csv", grid=2)
    rows = list(csv.reader((tmp_path / "all.csv").read_text().splitlines()))
    assert [row[0] for row in rows] == ["batch", "cold", "cold", "'=tiny", "'=tiny", "hot", "hot"]
    fit.export(tmp_path / "all.npz", grid=5)
    with np.load(tmp_path / "all.npz") as saved:
        assert saved["c"] == pytest.approx(fit.eval("c", batch=saved["batch"][:, None], t=saved["t"]))
    with pytest.raises(pinnc.PinncError, match="--at batch=cold"):
        fit.export(tmp_path / "all.py")
    pictures = fit.plot()
    assert list(pictures) == ["convergence", "c", "c_data"]
    assert [panel.get_title() for panel in pictures["c_data"].axes[:3]] == [f"batch = {label}" for label in LABELS]
    for curve, label in zip(pictures["c"].axes[0].lines, LABELS, strict=True):
        assert curve.get_ydata() == pytest.approx(fit.eval("c", batch=label, t=curve.get_xdata()))


def test_a_fit_goes_on_from_an_earlier_one_and_names_an_experiment_that_does_not_fit(fit):
    spoilt = {**TABLE, "c": DATA + 8 * SIGMA * (WHICH == 1) * (-1) ** np.arange(len(DATA))}
    again = pinnc.parse(SECOND_ORDER, data={"lab.csv": spoilt}).solve(start=fit, time=600)
    assert again.verdict.converged
    assert again.verdict.steps < fit.verdict.steps
    assert again.summary["model_fits"] is False
    assert "for batch = =tiny" in again.text


def test_an_own_unknown_without_data_is_named_and_does_not_converge():
    table = {**TABLE, "c": np.where(WHICH == 1, np.nan, DATA)}
    verdict = pinnc.parse(SECOND_ORDER.replace("k = 20", "k = 0.5"), data={"lab.csv": table}).solve(time=600).verdict
    assert (verdict.converged, verdict.message) == (False, "for batch = =tiny, the data do not determine `c0`")


def test_diffusion_through_slabs_of_different_thickness():
    text = """
    experiment L from "lab.csv"
    domain x in [0, L]
    time t in [0, 1]
    field u
    unknown D = 1
    u_t = D*u_xx
    u = 0 on boundary
    u = sin(pi*x/L) at t = 0
    let held = int(u, x)
    observe held from "lab.csv"
    """
    size, t = np.array([1.0, 1.0, 2.0]), np.array([0.3, 1.0, 0.7])
    table = {"L": size, "t": t, "held": 2 * size / np.pi * np.exp(-0.2 * (np.pi / size) ** 2 * t)}
    solution = pinnc.parse(text, data={"lab.csv": table}).solve(time=600)
    assert solution.verdict.converged
    assert abs(solution.verdict.unknowns["D"] / 0.2 - 1) <= solution.verdict.estimate
    assert solution.eval("u", L=[1, 2], x=[0.5, 1], t=1) == pytest.approx(
        np.exp(-0.2 * np.pi**2 / np.r_[1, 4]), rel=1e-3
    )


def test_a_sweep_gives_each_experiment_its_own_dose_and_table():
    text = """
    experiment run from "plan.csv"
    param k, when from "plan.csv"
    time t in [0, 2]
    field c
    c' = -k*c + delta(t - when) + table("feed.csv")
    c = 0 at t = 0
    report end = c(t = 2)
    """
    k, when, feed = np.array([1.0, 300.0]), np.array([0.5, 1.99]), np.array([3.0, 1e-3])
    plan, fed = {"run": [1, 2], "k": k, "when": when}, {"run": [1, 1, 2, 2], "t": [0, 2, 0, 2], "F": feed.repeat(2)}
    solution = pinnc.parse(text, data={"plan.csv": plan, "feed.csv": fed}).solve(time=600)
    assert solution.verdict.converged
    ends = np.exp(-k * (2 - when)) + feed / k * (1 - np.exp(-2 * k))
    assert solution.verdict.reports == pytest.approx({"end(1)": ends[0], "end(2)": ends[1]}, rel=1e-3)


@pytest.mark.parametrize("known", [{}, {"rate(0)": 0, "rate'(0)": 0.5}])
def test_experiments_share_a_law_over_all_that_they_visit(known):
    text = """
    experiment c0 from "lab.csv"
    time t in [0, 2]
    field c
    field rate(s in [0, 4])
    guess rate = s/4
    c' = -rate(c)
    c = c0 at t = 0
    observe c from "lab.csv"
    """
    text += "".join(f"{name} = {value}\n" for name, value in known.items())
    c0, t = np.repeat([1.0, 3.0], 14), np.tile(np.geomspace(0.02, 2, 14), 2)
    table = {"c0": c0, "t": t, "c": 2 * np.arctanh(np.tanh(c0 / 2) * np.exp(-t / 2))}
    solution = pinnc.parse(text, data={"lab.csv": table}).solve(time=600)
    assert solution.verdict.converged
    assert solution.summary["visited"]["rate"] == pytest.approx([0 if known else table["c"].min(), 3], rel=1e-3)
    for name, value in known.items():
        assert (solution.eval(name), solution.error(name)) == pytest.approx((value, 0), abs=1e-10)
    marked = [one.get_offsets()[0, 0] for one in solution.plot("rate")["rate"].axes[0].findobj(PathCollection)]
    assert max(marked) == pytest.approx(3, abs=0.01)  # and not where it is only extrapolated
    s = np.linspace(table["c"].min(), 3, 50)
    assert np.linalg.norm(solution.eval("rate", s=s) - np.sinh(s) / 2) < 1e-3 * np.linalg.norm(np.sinh(s) / 2)


def test_a_condition_far_from_the_guess_sets_the_scale_of_a_shared_law():
    text = """
    experiment hot from "lab.csv"
    domain x in [0, 1]
    field T
    field k(s in [0, 2])
    k(0) = 10
    diff(k(T)*T', x) = 0
    T = 0 at x = 0
    T = hot at x = 1
    observe T from "lab.csv" noise 1e-3
    """
    hot, x = np.repeat([1.0, 2.0], 8), np.tile(np.linspace(0.1, 0.9, 8), 2)
    table = {"hot": hot, "x": x, "T": np.sqrt(1 + x * hot * (2 + hot)) - 1}
    solution = pinnc.parse(text, data={"lab.csv": table}).solve(time=600)
    assert solution.verdict.converged
    assert solution.eval("k", s=[0.5, 1.5]) == pytest.approx([15, 25], rel=1e-3)
