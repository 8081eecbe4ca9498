"""Times fits to 10,000 and 100,000 measurements.

python benchmarks/fits.py
"""

import json
import tempfile
from pathlib import Path

import numpy as np
from common import PROBLEMS, header, row, run


def save(path, **columns):
    np.savetxt(path, np.column_stack(list(columns.values())), delimiter=",", header=",".join(columns), comments="")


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
        scaling(Path(scratch))
