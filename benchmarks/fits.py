"""Tests standard errors on 20 draws of noise, and times fits to 10,000 and 100,000 measurements.

python benchmarks/fits.py
"""

import json
import tempfile
from pathlib import Path

import numpy as np
from common import PROBLEMS, header, row, run

import pinnc

GROWTH = """
time t in [0, 10]
field n
unknown rate = 0.5
n' = rate*n*(1 - n)
n = 0.1 at t = 0
observe n from "growth.csv" noise 0.02
"""


def save(path, **columns):
    np.savetxt(path, np.column_stack(list(columns.values())), delimiter=",", header=",".join(columns), comments="")


def coverage(folder):
    t, scores = np.linspace(0.5, 10, 20), []
    for seed in range(20):
        save(folder / "growth.csv", t=t, n=np.random.default_rng(seed).normal(1 / (1 + 9 * np.exp(-0.8 * t)), 0.02))
        summary = pinnc.parse(GROWTH, folder=folder).solve().summary
        assert summary["status"] == "converged"
        scores.append((summary["unknowns"]["rate"] - 0.8) / summary["standard_errors"]["rate"])
    print(f"The true rate is within two standard errors in {np.sum(np.abs(scores) < 2)} of 20 draws.")


def scaling(folder):
    header("Measurements", "Seconds in all", "Peak MB", "`D` (true: 0.1)", "Status")
    (folder / "rod.pinn").write_text((PROBLEMS / "noisy_rod.pinn").read_text())
    for count in (10_000, 100_000):
        rng = np.random.default_rng(0)
        x, t = rng.random((2, count))
        u = sum(np.sin(k * np.pi * x) * np.exp(-0.1 * (k * np.pi) ** 2 * t) / k for k in (1, 2))
        save(folder / "noisy_rod.csv", x=x, t=t, u=rng.normal(u, 0.01))
        ran = run("solve", folder / "rod.pinn", "--out", folder / "rod.run", "--json", JAX_ENABLE_COMPILATION_CACHE="0")
        summary = json.loads(ran.output)
        found = f"{summary['unknowns']['D']:.5f} +/- {summary['standard_errors']['D']:.5f}"
        row(f"{count:,}", f"{ran.seconds:.1f}", f"{ran.megabytes:.0f}", found, summary["status"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        coverage(Path(scratch))
        scaling(Path(scratch))
