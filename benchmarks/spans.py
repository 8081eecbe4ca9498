"""How time and memory grow with the span: a rod under a periodic forcing, at default settings."""

import json
import tempfile
from pathlib import Path

from common import error, header, row, run

import pinnc

PROBLEM = """param periods = 1
domain x in [0, 1]
time t in [0, periods]
field u
let g = sin(2*pi*t - 6*x)*exp(-2*x)
u_t = 0.1*u_xx - u^3 + diff(g, t) - 0.1*diff(g, x, 2) + g^3
u = g on boundary
u = g at t = 0
exact u = g
"""

header("Periods", "Error", "Seconds", "MB", "MB of weights")
with tempfile.TemporaryDirectory() as folder:
    file, out = Path(folder, "forced.pinn"), Path(folder, "forced.run")
    file.write_text(PROBLEM)
    for count in (10, 100, 1000):
        ran = run("solve", file, "--set", f"periods={count}", "--time", 900, "--out", out, "--json")
        summary, solution = json.loads(ran.output), pinnc.open_run(out)
        assert summary["status"] == "converged", summary["message"]
        stored = solution.approximation.functions["u"].patches.weights.nbytes / 2**20
        row(count, f"{error(solution):.1e}", f"{summary['seconds']:.1f}", f"{ran.megabytes:.0f}", f"{stored:.1f}")
