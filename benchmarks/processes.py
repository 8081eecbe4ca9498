"""One large solve alone, and divided between two local processes: its answer, its time and the memory of each."""

import json
import socket
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from common import HERE, header, row, run

import pinnc
from pinnc.geometry import Whole

FILE, TOL = HERE / "cases" / "heat_sink.pinn", 1e-3
file, tol = sys.argv[1:] or (FILE, TOL)
with socket.create_server(("127.0.0.1", 0)) as probe:
    team = "--coordinator", f"127.0.0.1:{probe.getsockname()[1]}", "--processes", 2
with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
    words = "solve", file, "--tol", tol, "--json", "--out"
    runs = [run(*words, f"{folder}/one")]
    runs += pool.map(lambda process: run(*words, f"{folder}/two", *team, "--process", process), range(2))
    assert [ran.status for ran in runs] == [0, 0, 0], [ran.messages for ran in runs]
    one, two = (pinnc.open_run(f"{folder}/{name}") for name in ("one", "two"))
problem = one.problem
at = problem.domain.sample(Whole(), 5000, np.random.default_rng(0)).at
place = {x.name: column for x, column in zip(problem.coordinates, at.T, strict=True)}
first, second = (solution.eval(solution.functions[0], **place) for solution in (one, two))
header("Process", "Seconds", "MB")
for name, ran in zip(("alone", "0 of 2", "1 of 2"), runs, strict=True):
    row(name, f"{ran.seconds:.1f}", f"{ran.megabytes:.0f}")
estimate = json.loads(runs[0].output)["error_estimate"]
print(f"The answers differ by {np.std(first - second) / np.std(first):.1e}, and the estimate is {estimate:.1e}.")
