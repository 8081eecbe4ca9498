"""A step that never ends stands for one that is too long. It lets the time run out itself, so no test is timed."""

import contextlib
import json
import signal
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pinnc
from pinnc.runtime import timekeeper
from pinnc.runtime.monitor import Monitor
from pinnc.runtime.worker import Worker, relayed
from tests.cli.invoking import MAIN, launch

DECAY = "time t in [0, 1]\nfield u\nu' = -u\nu = 1 at t = 0\nreport last = u(t = 1)\n"
SWEEP = 'experiment run from "plan.csv"\nparam k from "plan.csv"\n' + DECAY.replace("-u", "-k*u")
T = np.linspace(0, 1, 5)


@pytest.fixture
def keeper(monkeypatch):
    monkeypatch.setattr(timekeeper, "GRACE_SECONDS", 0.0)
    return pinnc.Timekeeper()


@pytest.fixture
def stuck(keeper):
    """As native code does, it ignores an exception from outside until it returns."""
    freed = threading.Event()

    def step(*_, **__):
        keeper.limit = 0.0
        freed.wait()

    step.free = lambda: (freed.set(), [one.join() for one in threading.enumerate() if isinstance(one, Worker)])
    yield step
    step.free()


def test_work_gives_its_result_or_its_exception_and_only_work_is_counted():
    keeper = pinnc.Timekeeper(60, spent=7.0)
    assert keeper.seconds == 7.0 and keeper.run(lambda: 5) == 5
    with pytest.raises(ZeroDivisionError):
        keeper.run(lambda: 1 / 0)
    assert 7.0 < keeper.seconds == keeper.seconds


def test_work_in_python_is_unwound(keeper):
    unwound = threading.Event()

    def spin():
        try:
            keeper.limit = 0.0
            while True:
                pass
        finally:
            unwound.set()

    with pytest.raises(pinnc.TimedOut, match="the time ran out"):
        keeper.run(spin)
    assert unwound.wait(60)


def test_the_caller_makes_the_calls_and_none_for_work_that_it_has_abandoned(keeper, stuck):
    threads = []
    call = relayed(lambda: threads.append(threading.current_thread()))
    with pytest.raises(pinnc.TimedOut):
        keeper.run(lambda: (call(), stuck(), call()))
    assert keeper.has_abandoned
    stuck.free()
    assert threads == [threading.current_thread()]


def test_with_no_plan_the_message_names_the_stage(keeper, stuck, monkeypatch, tmp_path):
    monkeypatch.setattr("pinnc.plan.Plan", stuck)
    with pytest.raises(pinnc.TimedOut, match="the time ran out while planning"):
        pinnc.parse(DECAY).solve(keeper=keeper, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_solution_without_its_verdict_is_saved_and_has_not_converged(keeper, stuck, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr("pinnc.train.conclusion._numbers", stuck)
        summary = pinnc.parse(DECAY).solve(keeper=keeper, out=tmp_path).summary
    assert (summary["status"], summary["reports"]) == ("not_converged", {"last": None})
    assert "the time ran out while estimating the error" in summary["message"]
    assert_allclose(pinnc.open_run(tmp_path).eval("u", t=T), np.exp(-T), atol=1e-3)
    resumed = pinnc.parse(DECAY).solve(out=tmp_path, resume=True).verdict
    assert resumed.converged and resumed.steps >= summary["steps"] > 0


def test_a_verdict_stands_though_its_saving_is_cut_short(keeper, stuck, monkeypatch, tmp_path, caplog):
    with monkeypatch.context() as patch:
        patch.setattr("pinnc.results.solution.Solution._probed", stuck)
        pinnc.parse(DECAY).solve(keeper=keeper, out=tmp_path)
    assert pinnc.open_run(tmp_path).verdict.converged and "`pinnc plot` draws them" in caplog.text


@pytest.mark.parametrize("text", [DECAY, SWEEP], ids=["one", "experiments"])
def test_a_run_with_nothing_trained_opens_and_resumes_afresh(text, keeper, stuck, monkeypatch, tmp_path):
    problem = pinnc.parse(text, data={"plan.csv": {"run": [1, 2], "k": [1.0, 2.0]}} if text is SWEEP else None)
    with monkeypatch.context() as patch:
        patch.setattr("pinnc.train.Monitor", stuck)
        solution = problem.solve(keeper=keeper, out=tmp_path)
    assert "nothing was trained" in solution.summary["message"] and solution.text.startswith("not converged")
    opened = pinnc.open_run(tmp_path)
    assert not (opened.experiment(1) if text is SWEEP else opened).eval("u", t=T).any()
    resumed = problem.solve(out=tmp_path, resume=True).verdict
    assert resumed.converged and resumed.steps == problem.solve().verdict.steps


def test_a_resumed_solve_that_gets_nowhere_keeps_the_solution(keeper, stuck, monkeypatch, tmp_path):
    first = pinnc.parse(DECAY).solve(out=tmp_path)
    monkeypatch.setattr("pinnc.train.Monitor", stuck)
    again = pinnc.parse(DECAY).solve(tol=1e-12, keeper=keeper, out=tmp_path, resume=True)
    assert not again.verdict.converged and again.verdict.reports == first.verdict.reports
    assert_allclose(again.eval("u", t=T), first.eval("u", t=T))


def test_ctrl_c_is_answered_inside_a_long_step(monkeypatch, tmp_path):
    freed = threading.Event()
    monkeypatch.setattr(timekeeper, "SIGNAL_SECONDS", 0.0)
    monkeypatch.setattr(
        "pinnc.train.conclusion._numbers", lambda *_: (signal.raise_signal(signal.SIGINT), freed.wait())
    )
    with pytest.raises(pinnc.Interrupted) as stop:
        pinnc.parse(DECAY).solve(out=tmp_path)
    freed.set()
    assert "interrupted" in stop.value.solution.summary["message"] and (tmp_path / "checkpoint.json").exists()
    assert_allclose(stop.value.solution.eval("u", t=T), np.exp(-T), atol=1e-3)


def test_the_command_speaks_and_leaves_while_its_work_is_stuck(tmp_path):
    (file := tmp_path / "decay.pinn").write_text(DECAY)
    code = f"import pinnc, threading\npinnc.load = lambda *_, **__: threading.Event().wait()\n{MAIN}"
    with launch("solve", file, "--time", 0.5, "--json", "--out", tmp_path / "run", code=code) as process:
        printed, log = process.communicate(timeout=60)
    assert (process.returncode, json.loads(printed)["status"]) == (3, "not_converged")
    assert log.splitlines()[0].endswith("s left") and "the time ran out" in log


def test_the_best_of_one_strategy_is_kept_until_the_next_has_beaten_it():
    kept = []
    monitor = Monitor(0.0, 1.0, lambda _: None, lambda one, told: kept.append((one, told.estimate)), bool, lambda _: {})
    monitor.estimate = 1e-4
    monitor.tell("", {}, "patches", "patches")
    monitor.hand_over()
    for monitor.estimate in (None, 1e-2, 1e-6):
        monitor.tell("", {}, "network", "network")
    assert kept == [("patches", 1e-4)] * 3 + [("network", 1e-6)]


def test_a_worker_that_swallows_the_first_exception_is_told_again():
    def work():
        with contextlib.suppress(SystemExit):
            begun.set()
            while True:
                time.sleep(0.01)
        while True:
            time.sleep(0.01)

    begun, worker = threading.Event(), Worker(work)
    worker.daemon = True
    worker.start()
    begun.wait()
    worker.abandon()
    worker.join(30)
    assert not worker.is_alive()
