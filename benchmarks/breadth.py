"""Times every shipped problem and ten others at the default tolerance, then the other commands on two sizes of input.

    python benchmarks/breadth.py [solves] [commands]

Each solve has a process of its own and no compiled code. The problems in `unseen/` are not shipped.
"""

import json
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import HERE, PROBLEMS, header, row, run

import pinnc


def solves(folder):
    header("Problem", "Status", "Seconds", "In all", "Peak MB", "Estimate", "True error")
    every, ordinary = [], []
    for path in [*sorted(PROBLEMS.glob("*.pinn")), *sorted(HERE.glob("unseen/*.pinn"))]:
        if "solver {" not in path.read_text():
            ran = run("solve", path, "--out", folder / "run", "--json", JAX_ENABLE_COMPILATION_CACHE="0")
            summary = json.loads(ran.output)
            errors = [summary["error_estimate"], max(summary["errors"].values(), default=None)]
            times = f"{summary['seconds']:.1f}", f"{ran.seconds:.1f}", f"{ran.megabytes:.0f}"
            row(path.stem, summary["status"], *times, *("" if size is None else f"{size:.0e}" for size in errors))
            every.append((summary["seconds"], ran.seconds))
            ordinary += every[-1:] * (pinnc.load(path).lowered.domain.axes == 1)
    for name, times in (("all", every), ("the ODEs", ordinary)):
        print("The median of {} {}: {:.1f} s, and {:.1f} s in all.".format(name, len(times), *np.median(times, axis=0)))


def chain(count):
    """A control problem with so many coupled states."""
    lines = [
        "domain (x1, x2) in [0, 1]^2",
        f"minimize int({' + '.join(f'(y{k} - x1)^2 + u{k}^2' for k in range(count))})",
    ]
    for k in range(count):
        lines += [f"field y{k}", f"control u{k}", f"y{k} = 0 on boundary"]
        lines += [f"-lap(y{k}) + y{k}^3 = u{k} + y{(k + 1) % count}"]
    return "\n".join(lines)


def commands(folder):
    saved, problem, table = folder / "run", folder / "chain.pinn", folder / "points.csv"
    run("solve", PROBLEMS / "burgers.pinn", "--out", saved)
    solution, found = pinnc.open_run(saved), {}
    for size in (1, 10):
        problem.write_text(chain(2 * size))
        x, t = np.random.default_rng(0).random((2, 100_000 * size))
        np.savetxt(table, np.column_stack([x, t]), "%.8f", ",", header="x,t", comments="")
        curves, grid = [f"{k + 1}*u" for k in range(size)], round(200 * size**0.5)
        tasks = {
            "`check`: 2 and 20 states": (["check", problem], lambda: pinnc.load(problem).check()),
            "`derive`: the same": (["derive", problem], lambda: pinnc.load(problem).derive().text),
            "`emit`: the same": (["emit", problem], lambda: pinnc.load(problem).emit()),
            "`eval`: 100,000 and a million points": (
                ["eval", saved, "--points", table, "u"],
                lambda x=x, t=t: solution.eval("u", x=x, t=t),
            ),
            "`plot`: 1 and 10 maps": (
                ["plot", saved, *curves, "--kind", "field"],
                lambda curves=curves: solution.plot(*curves, kind="field").save(folder / "pictures"),
            ),
            "`export`: 40,000 and 400,000 points": (
                ["export", saved, folder / "u.npz", "--grid", grid],
                lambda grid=grid: solution.export(folder / "u.npz", grid=grid),
            ),
        }
        for name, (words, call) in tasks.items():
            ran, start = run(*words), time.perf_counter()
            assert ran.status == 0, ran.messages
            call()
            cells = f"{ran.seconds:.1f} s, {ran.megabytes:.0f} MB", f"{time.perf_counter() - start:.2f} s"
            found.setdefault(name, []).extend(cells)
    header("Small and large input", "Command, small", "Python, small", "Command, large", "Python, large")
    for name, cells in found.items():
        row(name, *cells)
    print(f"\n`--help` takes {run('--help').seconds:.2f} s.")

    cache = {"JAX_COMPILATION_CACHE_DIR": str(folder / "cache"), "JAX_EXPLAIN_CACHE_MISSES": "1"}
    for nu in ("0.01/pi", "0.012/pi"):
        ran = run("solve", PROBLEMS / "burgers.pinn", "--out", saved, "--set", f"nu={nu}", **cache)
        compiled = len(re.findall("PERSISTENT COMPILATION CACHE MISS", ran.messages))
        print(f"Burgers with nu = {nu} compiles {compiled} programs, and takes {ran.seconds:.1f} s in all.")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("solves", "commands"):
        with tempfile.TemporaryDirectory() as scratch:
            {"solves": solves, "commands": commands}[part](Path(scratch))
