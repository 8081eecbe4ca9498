"""How the cost of a fit grows with the number of experiments: `python benchmarks/experiments.py [COUNT]...`.

Each fit runs in a process of its own, and saves a run folder with its pictures. The data are synthetic: a second-order
reaction at many temperatures, with a shared rate and energy, and an unknown charge in each experiment.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from common import header, row
from scipy.optimize import least_squares

import pinnc

TEXT = """
experiment run from "lab.csv"
param Temp from "lab.csv"
time t in [0, 60]
field c
unknown k = 0.01 in [0, inf]
unknown E = 3e4
unknown c0(run) = 1 in [0, inf]
c' = -k*exp(-E/8.314*(1/Temp - 1/320))*c^2
c = c0 at t = 0
observe c from "lab.csv" noise 0.01
report left = c(t = 60)
"""
TIMES = np.geomspace(1, 60, 8)


def measured(count):
    """CPU seconds to check and to solve, peak megabytes, the status, and the gaps to SciPy's fit of the closed form."""
    rng = np.random.default_rng(0)
    run, t = np.repeat(np.arange(count), len(TIMES)), np.tile(TIMES, count)
    heat = rng.uniform(300, 340, count)[run]

    def model(x):
        return x[2:][run] / (1 + x[0] * np.exp(-x[1] / 8.314 * (1 / heat - 1 / 320)) * x[2:][run] * t)

    truth = np.r_[0.05, 48000, rng.uniform(0.5, 2.5, count)]
    data = {"lab.csv": {"run": run, "Temp": heat, "t": t, "c": model(truth) + 0.01 * rng.normal(size=len(t))}}
    start = time.process_time()
    problem = pinnc.parse(TEXT, data=data)
    problem.check()
    checked = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        verdict = problem.solve(time=3600, out=f"{folder}/run").verdict
    seconds = checked - start, time.process_time() - checked
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    best = least_squares(
        lambda x: (model(x) - data["lab.csv"]["c"]) / 0.01, truth, x_scale="jac", ftol=1e-14, xtol=1e-14
    )
    errors = np.sqrt(np.linalg.inv(best.jac.T @ best.jac).diagonal())
    found = np.array([(value, verdict.standard_errors.get(name, np.nan)) for name, value in verdict.unknowns.items()])
    return *seconds, megabytes, verdict.converged, *np.abs(found / np.c_[best.x, errors] - 1).max(axis=0)


if __name__ == "__main__":
    header("Experiments", "`check`, CPU s", "`solve`, CPU s", "MB", "Converged", "Unknowns", "Standard errors")
    for count in map(int, sys.argv[1:] or (40, 400)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            check, solve, megabytes, converged, *gaps = pool.submit(measured, count).result()
        row(count, f"{check:.1f}", f"{solve:.1f}", f"{megabytes:.0f}", converged, *(f"{gap:.0e}" for gap in gaps))
