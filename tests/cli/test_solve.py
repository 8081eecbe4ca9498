import csv
import json
import os
import shutil
import signal
import time
import warnings
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pinnc
from pinnc.cli.terminal import keep_compiled_code
from tests.cli.invoking import MAIN, invoke, launch

DECAY = """
domain x in [0, 1]
param k = 1
field u
u' = -k*u
u = 1 at x = 0
exact u = exp(-k*x)
report last = u(x = 1)
"""
X = np.linspace(0, 1, 5)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    (path := tmp_path_factory.mktemp("solved") / "decay.pinn").write_text(DECAY)
    return path


@pytest.fixture(scope="module")
def solved(file):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(file.parent)
        return invoke("solve", file, "--set", "k=2", "--json")


@pytest.fixture
def run(solved, file, tmp_path):
    return shutil.copytree(file.with_suffix(".run"), tmp_path / "run")


def history(run):
    return list(csv.DictReader((run / "history.csv").read_text().splitlines()))


def test_a_solve_prints_its_summary_and_logs_its_plan(solved, run):
    summary, solution = json.loads(solved.stdout), pinnc.open_run(run)
    assert (solved.exit_code, summary["status"]) == (0, "converged")
    assert solved.stdout == (run / "summary.json").read_text()
    assert summary["reports"]["last"] == pytest.approx(np.exp(-2), rel=1e-3)
    assert all(note in solved.stderr for note in solution.plan.notes)
    assert {"step", "seconds", "loss interior", "estimate", "error u"} <= history(run)[0].keys()
    assert_allclose(solution.eval("u", x=X), np.exp(-2 * X), atol=1e-3)


def test_a_resumed_solve_that_runs_out_of_time_keeps_its_solution(file, run):
    before = history(run)
    result = invoke("solve", file, "--set", "k=2", "--out", run, "--resume", "--tol", 0, "--time", 1)
    assert result.exit_code == 3
    assert result.stdout.startswith("not converged") and "last = 0.135" in result.stdout
    assert "hint: " in result.stderr
    steps = [int(row["step"]) for row in history(run)]
    assert history(run)[: len(before)] == before and len(steps) > len(before) and steps == sorted(steps)


def test_a_changed_problem_is_not_resumed_but_may_start_from_the_run(file, run):
    result = invoke("solve", file, "--out", run, "--resume")
    assert result.exit_code == 2 and "the run had --set k=2" in result.stderr
    assert invoke("solve", file, "--out", run, "--from", run).exit_code == 0
    assert_allclose(pinnc.open_run(run).eval("u", x=X), np.exp(-X), atol=1e-3)


def test_sigterm_saves_a_checkpoint_though_the_cache_cannot_be_written(file, tmp_path):
    run = tmp_path / "run"
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(file / "cache")}
    with launch("solve", file, "--out", run, "--tol", 0, "--time", 120, env=environment) as process:
        while process.poll() is None and not (run / "checkpoint.json").exists():
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        log = process.communicate()[1]
    assert process.returncode == 130
    assert "--resume" in log and "cache" not in log and "\x1b" not in log
    assert pinnc.open_run(run).summary["status"] == "not_converged"
    assert invoke("solve", file, "--out", run, "--resume").exit_code == 0
    assert not (run / "checkpoint.json").exists()


def test_native_text_and_a_blocked_history_leave_the_json_whole(file, run):
    code = f"""
import ctypes, os, pinnc
def noisy(*arguments, solve=pinnc.Problem.solve, **options):
    os.write(1, b"at once")
    ctypes.CDLL(None).printf(b"when the process ends")
    return solve(*arguments, **options)
pinnc.Problem.solve = noisy
{MAIN}
"""
    (run / "history.csv").unlink()
    (run / "history.csv").mkdir()
    with launch("solve", file, "--out", run, "--json", code=code) as process:
        printed, log = process.communicate()
    assert (process.returncode, json.loads(printed)["status"]) == (0, "converged")
    assert "history.csv is not up to date" in log and f"kept in {run / 'earlier-1'}" in log
    assert pinnc.open_run(run / "earlier-1").eval("k") == 2


@pytest.mark.parametrize("own", [{}, {"JAX_COMPILATION_CACHE_DIR": "mine"}])
def test_only_pinncs_own_cache_is_limited(own):
    with mock.patch.dict(os.environ, own, clear=True), warnings.catch_warnings():
        keep_compiled_code()
        assert ("JAX_COMPILATION_CACHE_MAX_SIZE" in os.environ) == (not own)
        assert own.items() <= os.environ.items()
