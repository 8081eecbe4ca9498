"""The shipped `bracket_modes` at default settings, against the finite elements of `peers/bracket.py` at order 8."""

import json
import tempfile

from common import PROBLEMS, header, row, run

# Order 6 agrees within 1.4e-6.
KNOWN = (2.907172756e07, 2.070280702e08, 1.910546727e09, 4.421499066e09, 6.666048533e09, 1.061190232e10)

with tempfile.TemporaryDirectory() as folder:
    ran = run("solve", PROBLEMS / "bracket_modes.pinn", "--out", f"{folder}/run", "--json")
summary = json.loads(ran.output)
print(f"{summary['status']} in {ran.seconds:.1f} s and {ran.megabytes:.0f} MB")
header("Eigenvalue", "Value", "Estimate", "Error")
for (name, value), known in zip(summary["unknowns"].items(), KNOWN, strict=True):
    row(name, f"{value:.6e}", f"{summary['estimates'][name]:.1e}", f"{abs(value / known - 1):.1e}")
