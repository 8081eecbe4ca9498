"""Two solves at once against one alone, with no variable set: `taskset -c 0,1 python benchmarks/side_by_side.py`.

Arguments name shipped problems or files. With `--python`, each solve is a script that has imported SciPy first.
"""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from common import PINNC, PROBLEMS, header, row

DEFAULTS = ["burgers", "poisson_10d", "kovasznay", "cylinder_flow", "control_layers", "control_ode"]
SCRIPT = "import sys, scipy.linalg, pinnc; pinnc.load(sys.argv[1]).solve()"


def seconds(file):
    with tempfile.TemporaryDirectory() as folder:
        start, script = time.perf_counter(), [sys.executable, "-c", SCRIPT, file]
        command = script if "--python" in sys.argv else [PINNC, "solve", file, "--out", f"{folder}/run"]
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start


header("Problem", "Alone, s", "Side by side, s", "Ratio")
for name in [word for word in sys.argv[1:] if word != "--python"] or DEFAULTS:
    file = name if name.endswith(".pinn") else PROBLEMS / f"{name}.pinn"
    with ThreadPoolExecutor(2) as pool:
        both = max(pool.map(seconds, [file, file]))
    alone = seconds(file)  # last, so that any cache is in its favour
    row(name, f"{alone:.1f}", f"{both:.1f}", f"{both / alone:.2f}")
