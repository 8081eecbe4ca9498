"""pinnc as the comparisons run it: through the command on PATH, and with nothing compiled yet."""

import io
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Solved(NamedTuple):
    """`seconds` is pinnc's own count, and `wall` has imports, saving and pictures too."""

    values: np.ndarray
    converged: bool
    seconds: float
    wall: float


def solved(problem: Path, tol: float, budget: float, points: dict[str, np.ndarray], names: list[str]) -> Solved:
    """The values are those of the named expressions at the points: (points, names)."""
    with tempfile.TemporaryDirectory() as scratch:
        run, table = Path(scratch, "run"), Path(scratch, "points.csv")
        np.savetxt(table, np.column_stack(list(points.values())), delimiter=",", header=",".join(points), comments="")
        cold = os.environ | {"XDG_CACHE_HOME": scratch, "JAX_COMPILATION_CACHE_DIR": scratch}
        solve = ["pinnc", "solve", problem, "--out", run, "--json", "--tol", str(tol), "--time", str(budget)]
        start = time.perf_counter()
        summary = json.loads(subprocess.run(solve, capture_output=True, env=cold, check=False).stdout)
        wall = time.perf_counter() - start
        text = subprocess.check_output(["pinnc", "eval", run, "--points", table, *names], text=True)
    values = np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1)[:, -len(names) :]
    return Solved(values, summary["status"] == "converged", summary["seconds"], wall)


def error(found: np.ndarray, known: np.ndarray) -> float:
    """The relative L2 error of the worst column."""
    return float(max(np.linalg.norm(found - known, axis=0) / np.linalg.norm(known, axis=0)))
