"""Kills a solve at 20 random moments. Whenever it had saved a checkpoint, the run folder must open and resume.

python benchmarks/kills.py
"""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from common import PINNC, PROBLEMS

import pinnc


def main():
    file, saved = PROBLEMS / "tilted_well.pinn", 0
    for delay in np.random.default_rng(0).uniform(2, 9, 20):
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch, "run")
            with subprocess.Popen(
                [PINNC, "solve", file, "--out", out, "--tol", "0"], stderr=subprocess.DEVNULL
            ) as child:
                time.sleep(delay)
                child.kill()
            if (out / "checkpoint.json").exists():
                steps = pinnc.open_run(out).summary["steps"]
                resumed = pinnc.load(file).solve(out=out, resume=True).summary
                assert resumed["status"] == "converged" and resumed["steps"] > steps
                saved += 1
    print(f"{saved} of 20 killed solves had a checkpoint, and each of those opened, resumed and converged.")


if __name__ == "__main__":
    main()
