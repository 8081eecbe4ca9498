"""The accelerator's path, run on the CPU, and solves by two processes on the loopback address."""

import json
import os
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

import pinnc
from pinnc.collocation.points import draw
from pinnc.collocation.rows import Rows
from pinnc.collocation.space import span_at
from pinnc.linear.dense import Triangle
from pinnc.networks import hardware
from pinnc.train.optimizers.normal import OnDevices, OnHost
from tests.collocation.started import started
from tests.collocation.test_rows import TANGLED

PROBLEM = """
domain x in [0, 2]
field u
unknown k = 2
-u'' + k*u^3 = sin(x) + sin(x)^3
u = sin(x) on boundary
int(u) = 1 - cos(2)
exact u = sin(x)
"""
PLATE = """
domain (x, y) in [0, 1]^2
field u
unknown a = 1
-lap(u) = a*sin(pi*x)*sin(pi*y)
u = 0 on boundary
int(u) = 4/pi^2
"""


@pytest.fixture
def accelerated(monkeypatch):
    monkeypatch.setattr(hardware, "CPU", hardware.ACCELERATOR)


def test_the_devices_solve_the_same_normal_equations_as_the_host():
    task, approximation = started(TANGLED, "network=mlp(width = 4, depth = 2)", shaken=0.1)
    rows = Rows(task, draw(task, 1300), approximation)
    space = task.space(span_at(name, f, f.weights, 20, task.rng) for name, f in approximation.functions.items())
    residual, found = rows.residual(approximation), []
    for normal in (OnHost(rows), OnDevices(rows)):
        normal.linearize(residual, space, task.gradients(residual.approximation, space))
        gradient = normal.backward(residual.scaled) * (np.arange(space.size) != 3)
        normal.square(active=[3])
        step = normal.solver(1e-3)(gradient)
        found.append(np.r_[gradient, step, normal.forward(step)])
        assert step[3] == 0
        assert normal.solver(-1e9) is None
    np.testing.assert_allclose(*found, rtol=1e-7, atol=1e-10)


def test_an_accelerators_triangle_gives_the_least_squares_step(accelerated):
    matrix, right = np.random.default_rng(0).normal(size=(9, 3)), np.arange(9.0)
    found = Triangle(np.zeros((3, 3)), np.zeros(3)).with_rows(matrix[:5], right[:5]).with_rows(matrix[5:], right[5:])
    step, (left,), *_ = np.linalg.lstsq(matrix, -right)
    np.testing.assert_allclose([*found.step, found.left**2], [*step, left])


def test_an_accelerator_gets_a_wider_network_and_converges(accelerated):
    solution = pinnc.parse(PROBLEM).solve(tol=1e-6)
    assert solution.summary["status"] == "converged"
    assert solution.summary["errors"]["u"] < 1e-6
    assert solution.approximation.functions["u"].network.width > solution.plan.networks["u"].width


@pytest.fixture
def pair(tmp_path):
    """Starts two processes of one solve, each of which is told its own run folder."""
    (tmp_path / "p.pinn").write_text(PROBLEM)
    children = []

    def start(*flags, second=(), rounding=None, setup="pass"):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            team = ["--coordinator", f"127.0.0.1:{probe.getsockname()[1]}", "--processes", "2"]
        for process, own in enumerate([(), second]):
            command = [sys.executable, "-c", f"{setup}; from pinnc.cli import main; main()", "solve", "p.pinn"]
            command += ["--json", *team, "--process", str(process), "--out", f"{process}.run", *flags, *own]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            environment = os.environ | (rounding if process and rounding else {})
            children.append(subprocess.Popen(command, cwd=tmp_path, env=environment, **pipes))
        return children

    yield start
    for child in children:
        child.kill()
        child.communicate()


def test_one_step_of_two_processes_equals_that_of_one(pair, tmp_path):
    solver = {"optimizer": "gauss_newton(steps = 1)", "correction": "none"}
    children = pair("--tol", "0", *(f"--solver={key}={value}" for key, value in solver.items()))
    alone = pinnc.parse(PROBLEM).solve(tol=0, solver=solver).approximation
    assert [child.wait(120) for child in children] == [3, 3]
    together = pinnc.open_run(tmp_path / "0.run").approximation
    assert np.abs(alone.functions["u"].weights[alone.functions["u"].layout.last]).min() > 0
    np.testing.assert_allclose(together.functions["u"].weights, alone.functions["u"].weights, rtol=0, atol=1e-10)


def test_two_processes_that_round_differently_converge_and_only_the_first_writes(pair, tmp_path):
    unfused = {"XLA_FLAGS": f"{os.environ['XLA_FLAGS']} --xla_cpu_max_isa=SSE4_2"}
    first, second = pair("--tol", "1e-4", rounding=unfused)
    summary = json.loads(first.communicate(timeout=120)[0])
    assert (first.returncode, second.communicate(timeout=60)[0], second.returncode) == (0, "", 0)
    assert summary["errors"]["u"] < 1e-4
    assert [path.name for path in tmp_path.glob("*.run")] == ["0.run"]


def test_a_lost_process_ends_the_solve_and_leaves_the_checkpoint(pair, tmp_path):
    first, second = pair("--tol", "0")
    while not (tmp_path / "0.run" / "checkpoint.json").exists():
        assert first.poll() is None
        time.sleep(0.1)
    second.kill()
    assert "another process of this solve was lost" in first.communicate(timeout=60)[1]
    assert first.returncode == 130
    resumed = pinnc.load(tmp_path / "p.pinn").solve(out=tmp_path / "0.run", resume=True)
    assert resumed.summary["status"] == "converged"


def test_processes_with_other_settings_are_refused(pair):
    first, _ = pair(second=["--seed", "1"])
    assert "are not doing the same work" in first.communicate(timeout=60)[1]
    assert first.returncode == 2


def test_input_that_one_process_refuses_ends_both(pair, tmp_path):
    (tmp_path / "0.run").write_text("not a folder")
    first, second = pair()
    assert "is not a run folder" in first.communicate(timeout=60)[1]
    assert "refused its input" in second.communicate(timeout=60)[1]
    assert (first.returncode, second.returncode) == (2, 2)


def test_a_small_card_gets_smaller_factors():
    assert (
        hardware.card(4e9).room < 1 < hardware.card(16e9).room < hardware.card(80e9).room == hardware.ACCELERATOR.room
    )


def test_two_processes_divide_a_factor_on_patches_and_get_the_answer_of_one(pair, tmp_path):
    (tmp_path / "p.pinn").write_text(PLATE)
    first, second = pair(setup="import pinnc.linear.sparse as s; s.WORTH_DIVIDING = 0")
    alone = pinnc.parse(PLATE).solve().summary
    summary = json.loads(first.communicate(timeout=120)[0])
    assert (first.returncode, second.wait(60)) == (0, 0)
    assert summary["unknowns"] == pytest.approx(alone["unknowns"], rel=1e-7)
    assert summary["unknowns"]["a"] == pytest.approx(2 * np.pi**2, rel=1e-4)
