"""What a million rows of data add to a fit, beside a thousand: `python benchmarks/many_rows.py [FIT ...]`."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import header, row, run

ROD = "domain x in [0, 1]\ntime t in [0, 1]\nfield u\nunknown k = 0.3\nu_t = k*u_xx\nu = 0 on boundary\n"
PLATE = "domain (x, y) in [0, 1]^2\nfield u\nunknown k = 1\n-k*lap(u) = sin(pi*x)*sin(pi*y)\nu = 0 on boundary\n"
SPRING = "time t in [0, 1]\nfield u\nunknown k = 90\nu'' + k*u = 0\nu = 1 at t = 0\nu' = 0 at t = 0\n"


def rod(x, t):
    return np.exp(-0.1 * np.pi**2 * t) * np.sin(np.pi * x)


# The problem, its coordinates, and the truth behind the synthetic data
FITS = {
    "spring": (SPRING, "t", lambda t: np.cos(10 * t)),
    "rod": (ROD + "u = sin(pi*x) at t = 0\n", "x,t", rod),
    "rod without a start": (ROD, "x,t", rod),
    "plate": (PLATE, "x,y", lambda x, y: np.sin(np.pi * x) * np.sin(np.pi * y) / (0.2 * np.pi**2)),
}
COUNTS = 10**3, 10**6


def fitted(name, count, folder):
    text, columns, truth = FITS[name]
    rng = np.random.default_rng(0)
    points = rng.random((count, len(columns.split(","))))
    table = np.column_stack([points, truth(*points.T) + rng.normal(0, 0.01, count)])
    np.savetxt(folder / "u.csv", table, "%.8g", ",", header=f"{columns},u", comments="")
    (folder / "fit.pinn").write_text(text + 'observe u from "u.csv" noise 0.01\n')
    return run("solve", folder / "fit.pinn", "--json", "--out", folder / f"{count}.run")


if __name__ == "__main__":
    header("Fit", "Rows", "Seconds", "Peak MB", "Status", "`k`", "Misfit")
    for name in sys.argv[1:] or FITS:
        with tempfile.TemporaryDirectory() as folder:
            fitted(name, 100, Path(folder))  # fills the cache of compiled code
            for count in COUNTS:
                ran = fitted(name, count, Path(folder))
                summary = json.loads(ran.output)
                k = f"{summary['unknowns']['k']:.6g} ± {summary['standard_errors']['k']:.1e}"
                row(
                    name,
                    f"{count:,}",
                    f"{ran.seconds:.1f}",
                    f"{ran.megabytes:.0f}",
                    summary["status"],
                    k,
                    f"{summary['misfit']:.1f}",
                )
