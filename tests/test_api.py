import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import pinnc

DECAY = "domain x in [0, 1]\nparam k = 1\nfield u\nu' = -k*u\nu = 1 at x = 0"


def test_the_manual_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual = (Path(__file__).parents[1] / "docs/python.md").read_text(encoding="utf-8")
    exec("".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), names := {})
    assert names["again"].summary["status"] == "converged"


def test_using_every_name_changes_no_setting_of_jax_or_of_the_environment():
    code = """
import os, jax
before = dict(jax.config.values), dict(os.environ)
from pinnc import *
import pinnc.train
assert before == (jax.config.values, os.environ)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_shortcuts_come_before_solver_and_that_before_the_file():
    problem = pinnc.parse(f"{DECAY}\nsolver {{\ntol = 0.1\ntime = 7\nseed = 1\n}}")
    settings = problem.settings(solver={"tol": 0.2, "seed": 2}, tol=0.3)
    assert (settings.tol, settings.time, settings.seed) == (0.3, 7, 2)


def test_a_notebook_typesets_the_derivation():
    derivation = pinnc.parse(pinnc.examples()["control_layers"]).derive()
    assert "\\begin{" in derivation._repr_latex_()
    assert "adjoint" in str(derivation)


@pytest.mark.parametrize(
    "call",
    [
        lambda: pinnc.load("missing.pinn"),
        lambda: pinnc.parse(""),
        lambda: pinnc.parse(DECAY, set={"k": float("nan")}),
        lambda: pinnc.parse(DECAY, set={"k": None}),
        lambda: pinnc.parse(DECAY).solve(tol=-1),
        lambda: pinnc.parse(DECAY).solve(solver={"network w": "mlp"}),
        lambda: pinnc.parse(DECAY).solve(resume=True),
        lambda: pinnc.open_run("missing.run"),
    ],
)
def test_bad_input_raises_the_one_exception(call):
    with pytest.raises(pinnc.PinncError, match="error: "):
        call()


def test_ctrl_c_raises_with_the_best_solution_and_restores_the_handler():
    handler, sent = signal.getsignal(signal.SIGINT), []

    def press_once(progress):
        if not sent:
            sent.append(progress)
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(pinnc.Interrupted) as stop:
        pinnc.parse(DECAY).solve(tol=0, progress=press_once)
    assert stop.value.solution.history[0] == sent[0]
    assert stop.value.solution.summary["status"] == "not_converged"
    assert signal.getsignal(signal.SIGINT) is handler
