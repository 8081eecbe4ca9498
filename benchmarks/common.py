"""What the benchmarks share: problems with known answers, timed commands, and tables.

The files in `references/` hold solutions by other means: Burgers by the Cole-Hopf integral, Allen-Cahn by Fourier
collocation (good to 1e-9), and the L-shape by rational approximation (good to 1e-7).
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import pinnc

HERE = Path(__file__).parent
PROBLEMS = HERE.parent / "problems"
PINNC = str(Path(sys.executable).with_name("pinnc"))


def known(name, **values):
    """A shipped problem that has an `exact` solution, or whose reference is here. That of a recipe is its problem's."""
    text, reference = pinnc.examples()[name], HERE / "references" / f"{name.removesuffix('_cspinn')}.csv"
    if reference.exists():
        text += f'exact u from "{reference}"\n'
    return pinnc.parse(text, set=values, folder=PROBLEMS)


def error(solution):
    """The largest relative L2 error of any function."""
    return max(solution.summary["errors"].values())


class Ran(NamedTuple):
    seconds: float
    megabytes: float
    status: int
    output: str
    messages: str


def run(*words, **environment):
    """A command in a process of its own, with its wall time and its peak memory."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
        start = time.perf_counter()
        child = subprocess.Popen(
            [PINNC, *map(str, words)], stdout=output, stderr=messages, env=os.environ | environment
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        output.seek(0), messages.seek(0)
        return Ran(seconds, usage.ru_maxrss / 1024, child.returncode, output.read(), messages.read())


def product_rate():
    """Of the machine's float64 matrix product on all its cores, in GFLOP/s."""
    a, b, seconds = np.ones((1500, 1500)), np.ones((1500, 1500)), []
    for _ in range(7):
        start = time.perf_counter()
        a @ b
        seconds.append(time.perf_counter() - start)
    return 2 * 1500**3 / np.median(seconds) / 1e9


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    print("|" + "---|" * len(cells))
