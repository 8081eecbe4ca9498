"""Stops solves early, and compares the error estimate with the true error. It draws docs/images/calibration.png.

python benchmarks/calibration.py
"""

import itertools
import math

import numpy as np
from common import HERE, error, header, known, row
from matplotlib.figure import Figure

CASES = (
    *("burgers", "helmholtz", "control_layers", "allen_cahn", "poisson_disk", "poisson_pentagon", "poisson_lshape"),
    *("control_dirichlet", "control_radiation", "kovasznay", "cylinder_flow", "point_load"),
)
# Each solve is stopped by its tolerance, by the clock, or by a count of steps after which it is judged as it stands.
STOPS = (
    {"tol": 1e-2, "time": 1},
    {"tol": 1e-4, "time": 3},
    {"tol": 1e-7, "time": 6},
    {"tol": 1e-3, "time": 20, "solver": {"optimizer": "gauss_newton(steps = 5)"}},
    {"tol": 1e-3, "time": 20, "solver": {"optimizer": "gauss_newton(steps = 30)", "correction": "none"}},
)
ROUNDING = 1e-12  # errors below it count as equal


def samples():
    """The estimate for the functions, their true error, and for a converged solve its tolerance."""
    for name in CASES:
        problem = known(name)
        problem.solve(tol=1e-1, time=8)  # compiles
        for seed, stop in itertools.product(range(3), STOPS):
            solution = problem.solve(seed=seed, **stop)
            verdict = solution.verdict
            estimate = max(verdict.estimates.get(function, math.inf) for function in verdict.errors)
            found = (
                max(estimate, ROUNDING),
                max(error(solution), ROUNDING),
                stop["tol"] if verdict.converged else math.nan,
            )
            print(name, seed, stop, *(f"{number:.1e}" for number in found), flush=True)
            yield found


def main():
    estimates, errors, tolerances = np.transpose(list(samples()))
    near, converged = errors < 0.1, np.isfinite(tolerances)
    ratios = (estimates / errors)[near]
    header("Solves", "True error under 0.1", "Within 3 times", "Too high", "Too low", "No estimate", "Converged")
    high, low, none = (
        np.sum(cases) for cases in ((ratios > 3) & np.isfinite(ratios), ratios < 1 / 3, np.isinf(ratios))
    )
    row(len(errors), near.sum(), near.sum() - high - low - none, high, low, none, converged.sum())
    print(f"\nThe worst converged solve has {np.nanmax(errors / tolerances):.2f} times its tolerance.")

    figure = Figure(figsize=(5.2, 4.6), layout="constrained")
    axes, line = figure.add_subplot(xscale="log", yscale="log"), np.array([ROUNDING, 10])
    axes.fill_between(line, line / 3, line * 3, color="0.88", label="within a factor of 3")
    axes.plot(errors[converged], estimates[converged], "o", markersize=4, label="converged")
    axes.plot(errors[~converged], estimates[~converged], "x", markersize=4, label="not converged")
    axes.set(xlabel="true relative error", ylabel="estimate")
    axes.legend()
    figure.savefig(HERE.parent / "docs" / "images" / "calibration.png", dpi=110)


if __name__ == "__main__":
    main()
