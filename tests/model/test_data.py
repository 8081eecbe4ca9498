import numpy as np
import pandas as pd
import pytest

import pinnc
from pinnc.datafile import text as splitter
from pinnc.diagnostics import Source
from pinnc.results.statement import Statement

DECAY = "time t in [0, 120]\nfield u\nunknown k = 0.02\nu' = -k*u\nu = 1 at t = 0\n"
STAMPS = pd.date_range("2026-03-28 23:59", periods=5, freq="30s")


def test_a_frame_is_saved_with_the_run_and_resumed(tmp_path):
    frame = pd.DataFrame({"Zeit": STAMPS, "c (mol/L)": np.exp(-0.3 * np.arange(5))})
    text, run = DECAY + 'observe u from "lab.csv" columns (t = "Zeit", u = "c")', tmp_path / "run"
    pinnc.parse(text, data={"lab.csv": frame}).solve().save(run)
    solution = pinnc.open_run(run)
    assert solution.summary["unknowns"]["k"] == pytest.approx(0.01, rel=1e-3)
    assert solution.problem.observations[0].values.tolist() == frame["c (mol/L)"].tolist()
    assert np.load(*run.glob("data/*.npy"))["c (mol/L)"].tolist() == frame["c (mol/L)"].tolist()
    [panel] = next(iter(solution.plot("u", kind="field").values())).axes
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("t (s)", "u (mol/L)")

    (tmp_path / "later.csv").write_text("t\n2026-03-29 00:00:00\n")
    row = "".join(solution.tabulate(tmp_path / "later.csv", "t")).splitlines()[1]
    assert row == "2026-03-29 00:00:00,60.0"
    assert pinnc.parse(text, data={"lab.csv": frame.copy()}).statement.data == solution.statement.data
    with pytest.raises(pinnc.PinncError, match="its data files differ"):
        pinnc.parse(text, data={"lab.csv": frame[:4]}).solve(out=run, resume=True)


def test_logs_of_the_same_time_share_their_start():
    days = {"a.csv": STAMPS[1:3], "b.csv": STAMPS[:2], "c.csv": STAMPS[1:3] + pd.Timedelta(days=1)}
    text = DECAY + "".join(f'observe u from "{name}"\n' for name in days)
    problem = pinnc.parse(text, data={name: {"t": times, "u": [1, 2]} for name, times in days.items()})
    assert [one.points.ravel().tolist() for one in problem.lowered.observations] == [[30, 60], [0, 30], [0, 30]]


@pytest.mark.parametrize("day", ["2026-03-28 ", ""])
@pytest.mark.parametrize(("clock", "seconds"), [("14:01", 60), ("14:02", 120)])
def test_a_lone_reading_counts_from_the_start_of_a_log_up_to_its_end(day, clock, seconds):
    data = {"a": {"t": [day + "14:00", day + "14:02"], "f": [1, 2]}, "b": {"t": [day + clock], "u": [1]}}
    problem = pinnc.parse(DECAY + 'report f = int(table("a"))\nobserve u from "b"', data=data)
    assert problem.lowered.observations[0].points.tolist() == [[seconds]]


def test_a_file_is_split_once(tmp_path, monkeypatch):
    calls, split = [], splitter._sheet
    monkeypatch.setattr(splitter, "_sheet", lambda *arguments: calls.append(1) or split(*arguments))
    (tmp_path / "lab.csv").write_text("t,u,f\n0,1,2\n120,3,4\n")
    problem = pinnc.parse(DECAY + 'let f = table("lab.csv", "f")\nobserve u from "lab.csv"', folder=tmp_path)
    problem.statement.lowered()
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('observe u from "lab.csv" columns (t = "Zeit")', "there is no column `Zeit`"),
        ('observe u from "lab.csv" columns (q = "t")', "`q` is not a name in the problem"),
        ('observe u from "lab.csv" columns (t = "t", t = "u")', "`t` is given two columns"),
        ('let f = table("lab.csv") columns (t = "Zeit")', "it follows the path of a data file"),
        ('observe u from "other.csv"', "the problem reads no file `lab.csv`"),
    ],
)
def test_faults(line, message):
    with pytest.raises(pinnc.PinncError, match=message):
        pinnc.parse(DECAY + line, data={"lab.csv": {"t": [0, 1], "u": [1, 2]}})


def test_numbers_of_days_get_a_hint():
    with pytest.raises(pinnc.PinncError, match="format them as dates"):
        pinnc.parse(DECAY + 'observe u from "lab.csv"', data={"lab.csv": {"t": [46109.5], "u": [1]}})


def test_a_derived_table_keeps_its_columns(tmp_path):
    (tmp_path / "f.csv").write_text("Ort,f\n0,1\n1,3\n")
    text = """
        domain x in [0, 1]
        field y
        control u
        y' = u
        y = 0 at x = 0
        minimize int((y - table("f.csv" columns (x = "Ort"), "f"))^2 + u^2)
    """
    forward = pinnc.parse(text, folder=tmp_path).derive().pinn
    assert len(pinnc.parse(forward).lowered.functions) == 2


def test_a_saved_run_keeps_a_reading_that_is_now_refused():
    text = 'domain x in [0, 1]\ntime t in [0, 1]\nfield u\nu_t = table("a.csv", "f")\nu = 0 at t = 0'
    data = {"a.csv": b"t,x (m),f\n0,5,1\n1,7,2\n", "b.csv": b"note,x,t,u\n,0,0,1\nMean,1,1,2\n"}
    problem = Statement(Source("old.pinn", text + '\nunknown k = 1\nk = 1\nobserve u from "b.csv"'), {}, data).lowered()
    assert problem.observations[0].values.tolist() == [1, 2]


def test_a_derived_problem_takes_the_same_table_from_python():
    data = {"f.csv": {"x": [0, 1], "f": [1, 2]}}
    written = pinnc.parse('domain x in [0, 1]\nfield u\nu = table("f.csv")', data=data).derive().pinn
    assert pinnc.parse(written, data=data).derive().pinn == written
