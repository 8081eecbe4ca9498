"""How time and memory grow with the weights: a plane problem with ever more ripples, at default settings."""

import json
import tempfile
from pathlib import Path

import numpy as np
from common import error, header, row, run

import pinnc

PROBLEM = """domain (x, y) in [0, 1]^2
param n = 1
field u
let g = sin(n*pi*x)*sin(n*pi*y) + x*y
-div((1 + x*y)*grad(u)) = -div((1 + x*y)*grad(g))
u = g on boundary
exact u = g
"""

header("Ripples across", "Weights", "Error", "Seconds", "GB")
sizes = []
with tempfile.TemporaryDirectory() as folder:
    file, out = Path(folder, "ripples.pinn"), Path(folder, "ripples.run")
    file.write_text(PROBLEM)
    for count in (18, 30, 48, 85):
        ran = run("solve", file, "--set", f"n={count}", "--out", out, "--json")
        summary, solution = json.loads(ran.output), pinnc.open_run(out)
        assert summary["status"] == "converged", summary["message"]
        sizes.append((solution.approximation.functions["u"].patches.weights.size, summary["seconds"]))
        row(count, f"{sizes[-1][0]:,}", f"{error(solution):.1e}", f"{sizes[-1][1]:.1f}", f"{ran.megabytes / 1e3:.1f}")
powers = np.divide(*np.diff(np.log(sizes), axis=0).T[::-1])
print(f"\nTime grows as the weights to the power {', '.join(f'{power:.2f}' for power in powers)}.")
