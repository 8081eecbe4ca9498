"""Whether `--time` and Ctrl-C are kept on inputs that are too large for the time. Exits with 1 if one is missed.

python benchmarks/deadlines.py
python benchmarks/deadlines.py --time 4 --only holes equations --measure time

Every second is one of the wall, from the start of the command, with an empty cache of compiled code.
"""

import argparse
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import PINNC, PROBLEMS, header, row
from experiments import TEXT, TIMES
from manufactured import generate

FIRST_LINE, ANSWER = 3.0, 2.0


def holes(folder):
    disks = " - ".join(f"disk(({i + 0.5}, {j + 0.5}), 0.25)" for i in range(10) for j in range(10))
    return f"domain (x, y) in box((0, 0), (10, 10)) - {disks}\nfield u\n-lap(u) = 1\nu = 0 on boundary\n"


def dimensions(folder):
    return "domain x in [0, 1]^100\nfield u\nlap(u) = 200\nu = dot(x, x) on boundary\n"


def equations(folder):
    laws = (f"u{i}_t = u{i}_xx + u{(i + 1) % 200}*(1 - u{i})" for i in range(200))
    conditions = (f"u{i} = 0 on boundary\nu{i} = sin(pi*x)/{i + 1} at t = 0" for i in range(200))
    fields = ", ".join(f"u{i}" for i in range(200))
    return "\n".join(["domain x in [0, 1]", "time t in [0, 1]", f"field {fields}", *laws, *conditions, ""])


def generated(folder):
    case = generate(0, 313)
    for name, content in case.files.items():
        (folder / name).write_text(content)
    return case.text


def solid(folder):
    return (PROBLEMS / "water_block.pinn").read_text().replace('"water_block.step"', f'"{PROBLEMS}/water_block.step"')


def flow_control(folder):
    return (PROBLEMS / "control_flow.pinn").read_text()


def experiments(folder):
    run, t = np.repeat(np.arange(2000), len(TIMES)), np.tile(TIMES, 2000)
    table = np.c_[run, 300 + run / 50, t, 1 / (1 + 0.05 * t) + 0.01 * np.random.default_rng(0).normal(size=len(t))]
    np.savetxt(folder / "lab.csv", table, "%g", ",", header="run,Temp,t,c", comments="")
    return TEXT


def march(folder):
    law = "u_t = 0.1*u_xx - u^3 + sin(2*pi*t - 6*x)"
    return f"domain x in [0, 1]\ntime t in [0, 1e5]\nfield u\n{law}\nu = 0 on boundary\nu = 0 at t = 0\n"


def wide_network(folder):
    text = (PROBLEMS / "poisson_square.pinn").read_text()
    return text + "solver {\n  network = mlp(width = 48, depth = 3)\n  optimizer = gauss_newton\n}\n"


INPUTS = (holes, dimensions, equations, generated, solid, flow_control, experiments, march, wide_network)


class Watched(NamedTuple):
    seconds: float
    first_line: float
    silence: float  # the longest
    status: int
    summary: dict


def watched(file, out, limit, press=math.inf):
    """A solve, with Ctrl-C after `press` seconds."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as output:
        words = [PINNC, "solve", file, "--out", out, "--json", "--time", str(limit)]
        start, environment = time.perf_counter(), os.environ | {"JAX_COMPILATION_CACHE_DIR": cache}
        with subprocess.Popen(words, stdout=output, stderr=subprocess.PIPE, env=environment, text=True) as child:
            (timer := threading.Timer(min(press, 1e6), child.send_signal, [signal.SIGINT])).start()
            lines = [(time.perf_counter() - start, line) for line in child.stderr]
        seconds = time.perf_counter() - start
        timer.cancel()
        if child.returncode not in (0, 3, 130):
            print(*(line for _, line in lines), sep="", file=sys.stderr)
        output.seek(0)
        times = [0.0, *(when for when, _ in lines), seconds]
        return Watched(seconds, times[1], max(np.diff(times)), child.returncode, json.loads(output.read() or "{}"))


def keeps_time(name, file, out, limit):
    ran, saved = watched(file, out, limit), (out / "run.json").exists()
    kept = ran.seconds <= 1.1 * limit + 2 and ran.first_line <= FIRST_LINE and ran.status in (0, 3)
    figures = (f"{one:.1f}" for one in (ran.seconds, ran.summary.get("seconds", math.nan), ran.first_line, ran.silence))
    row(
        name,
        *figures,
        ran.summary.get("steps"),
        "yes" if saved else "no",
        ran.summary.get("message"),
        "MISSED" * (not kept),
    )
    return kept


def answers(name, file, out, press):
    ran = watched(file, out, 3600, press)
    kept = ran.seconds - press <= ANSWER and ran.status in (0, 130)
    row(name, f"{ran.seconds - press:.1f}", ran.status, ran.summary.get("message", ""), "MISSED" * (not kept))
    return kept


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--time", type=float, default=10, help="the limit, and also when Ctrl-C comes")
    parser.add_argument("--only", nargs="+", default=[], help="inputs from this script, by name, or .pinn files")
    parser.add_argument("--measure", nargs="+", default=["time", "ctrl-c"], choices=["time", "ctrl-c"])
    options, writers, kept = parser.parse_args(), {one.__name__: one for one in INPUTS}, []
    tables = {
        "time": (keeps_time, "Wall", "`seconds`", "First line", "Longest silence", "Steps", "Saved", "Message"),
        "ctrl-c": (answers, "From Ctrl-C to the exit", "Status", "Message"),
    }
    for measure, *columns in map(tables.get, options.measure):
        header("Input", *columns, "")
        for name in options.only or writers:
            with tempfile.TemporaryDirectory() as scratch:
                if name in writers:
                    (file := Path(scratch, f"{name}.pinn")).write_text(writers[name](Path(scratch)))
                else:
                    file = Path(name)
                kept.append(measure(Path(name).stem, file, Path(scratch, "run"), options.time))
    return int(not all(kept))


if __name__ == "__main__":
    sys.exit(main())
