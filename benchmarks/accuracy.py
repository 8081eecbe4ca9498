"""Solves the problems in `cases/cases.toml` by the command, with no settings but `--tol`, against their known answers.

python benchmarks/accuracy.py [NAME...]
"""

import csv
import json
import sys
import tempfile
import tomllib

import numpy as np
from common import HERE, PROBLEMS, header, row, run

import pinnc

CASES = HERE / "cases"


def errors(case, summary, solution):
    """Relative ones: of each number, and in the L2 norm of each field."""
    yield from summary["errors"].values()
    numbers = {"cost": summary["cost"], **summary["unknowns"], **summary["reports"]}
    yield from (abs(numbers[name] / value - 1) for name, value in case.get("numbers", {}).items())
    for file, names in case.get("fields", {}).items():
        titles, *rows = csv.reader((CASES / file).read_text().splitlines())
        at = dict(zip(titles, np.array(rows, float).T, strict=True))
        for name, known in [(name, at.pop(name)) for name in names]:
            yield np.linalg.norm(solution.eval(name, **at) - known) / np.linalg.norm(known)


cases = tomllib.loads((CASES / "cases.toml").read_text())
header("Problem", "`tol`", "Error", "Estimate", "In all, s", "GB")
for name in sys.argv[1:] or cases:
    case = cases[name]
    file = (PROBLEMS if case.get("shipped") else CASES) / f"{name}.pinn"
    with tempfile.TemporaryDirectory() as folder:
        ran = run("solve", file, "--tol", case["tol"], "--out", folder, "--json", JAX_ENABLE_COMPILATION_CACHE="0")
        summary = json.loads(ran.output)
        error = max(errors(case, summary, pinnc.open_run(folder)))
    estimate = summary["message"] if ran.status else f"{summary['error_estimate']:.1e}"
    figures = f"{case['tol']:.1e}", f"{error:.1e}", estimate, f"{ran.seconds:.0f}", f"{ran.megabytes / 1e3:.1f}"
    row(case["title"], *figures)
