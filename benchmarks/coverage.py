"""How often the 95% band of a fit holds the truth, over draws of synthetic noise. Every solve has the default settings.

python benchmarks/coverage.py [--draws 200] [STUDY ...]

All solves run in one process, which compiles each problem once. The exit status is 1 if a share is not in [90%, 99%].
"""

import argparse
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import header, row
from scipy.special import erf

import pinnc

WIDTH = 1.959964


class Study(NamedTuple):
    """`truths` are by kind: an expression, its point and its true value. The last column of `data` gets the noise."""

    text: str
    data: Mapping[str, np.ndarray]
    noise: float
    truths: Mapping[str, tuple[str, Mapping[str, float], float]]


def logistic(t):
    return 1 / (1 + 9 * np.exp(-0.8 * t))


GROWTH = """
time t in [0, 8]
field n
unknown rate = 0.5
unknown first = 0.2
n' = rate*n*(1 - n)
n = first at t = 0
observe n from "data.csv" noise 0.02
report doubling = log(2)/rate
"""
TIMES = np.linspace(0.25, 5, 20)

# The conductivity is 10 + (T - 300)/15, so its integral from 300 K falls linearly from 6000 to 0.
LAW = """
domain x in [0, 0.1]
field T
field k(s in [300, 600])
-k(T)*T' = 6e4
T = 600 at x = 0
guess k = 10
observe T from "data.csv" noise 0.5
"""
DEPTHS = np.linspace(0.0025, 0.0975, 39)

# With the conductivity 20 + 6*exp(-((T - 430)/50)^2) instead, which no polynomial of low degree follows.
LEVELS = np.linspace(595, 320, 39)
PEAKED = (20 * (600 - LEVELS) + 150 * np.sqrt(np.pi) * (erf(3.4) - erf((LEVELS - 430) / 50))) / 6.2e4

STUDIES = {
    "growth": Study(
        GROWTH,
        {"t": TIMES, "n": logistic(TIMES)},
        0.02,
        {
            "An unknown": ("rate", {}, 0.8),
            "A report": ("doubling", {}, np.log(2) / 0.8),
            "A value beyond the data": ("n", {"t": 6.0}, logistic(6.0)),
        },
    ),
    "law": Study(
        LAW,
        {"x": DEPTHS, "T": 150 + np.sqrt(150**2 + 30 * (6000 - 6e4 * DEPTHS))},
        0.5,
        {"The middle of a law": ("k", {"s": 450.0}, 20.0)},
    ),
    "peak": Study(
        LAW.replace("6e4", "6.2e4"),
        {"x": PEAKED, "T": LEVELS},
        0.5,
        {
            "The middle of a law with a peak": ("k", {"s": 450.0}, 20 + 6 * np.exp(-0.16)),
            "Its top": ("k", {"s": 430.0}, 26.0),
        },
    ),
}


def scores(study, seed, folder):
    """The errors in units of their standard errors, which are NaN unless the solve converged; and the misfit test."""
    table = np.column_stack(list(study.data.values()))
    table[:, -1] += np.random.default_rng(seed).normal(0, study.noise, len(table))
    np.savetxt(folder / "data.csv", table, delimiter=",", header=",".join(study.data), comments="")
    solution = pinnc.parse(study.text, folder=folder).solve()
    if solution.summary["status"] != "converged":
        return [np.nan] * len(study.truths), False
    found = [(solution.eval(e, **at) - true) / solution.error(e, **at) for e, at, true in study.truths.values()]
    return found, solution.summary["model_fits"] is False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES), metavar="STUDY")
    parser.add_argument("--draws", type=int, default=200)
    options, shares = parser.parse_args(), []
    header("Of", "Expression", "Held", "Error over standard error, rms", "Converged", "Called misfits", "CPU s a draw")
    for study in map(STUDIES.get, options.studies):
        started = time.process_time()
        with tempfile.TemporaryDirectory() as folder:
            found, misfits = zip(*(scores(study, seed, Path(folder)) for seed in range(options.draws)), strict=True)
        seconds = (time.process_time() - started) / options.draws
        for (kind, (expression, *_)), own in zip(study.truths.items(), np.transpose(found), strict=True):
            shares.append(np.mean(np.abs(own) < WIDTH))  # a draw that did not converge counts as a miss
            spread, converged = f"{np.sqrt(np.nanmean(own**2)):.2f}", np.isfinite(own).sum()
            row(kind, f"`{expression}`", f"{shares[-1]:.1%}", spread, converged, sum(misfits), f"{seconds:.2f}")
    return not all(0.9 <= share <= 0.99 for share in shares)


if __name__ == "__main__":
    raise SystemExit(main())
