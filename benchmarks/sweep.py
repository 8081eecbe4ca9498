"""A solve from Python, and further ones with other values of a parameter, for each shipped ODE that has one."""

import time

import numpy as np
from common import PROBLEMS, header, row

import pinnc


def seconds(name, values):
    start = time.perf_counter()
    assert pinnc.load(PROBLEMS / f"{name}.pinn", set=values).solve().verdict.converged
    return time.perf_counter() - start


header("Problem", "Parameter", "First, s", "Second, s", "Third, s")
seconds_of_all = []
for name, text in pinnc.examples().items():
    problem = pinnc.load(PROBLEMS / f"{name}.pinn").lowered
    if problem.domain.axes == 1 and problem.parameters and "solver {" not in text:
        parameter, value = next(iter(problem.parameters.items()))
        own = [seconds(name, {parameter.name: float(value) * factor}) for factor in (1, 1.05, 1.1)]
        row(name, parameter, *(f"{one:.2f}" for one in own))
        seconds_of_all.append(own[1])
print(f"The median second solve of {len(seconds_of_all)} takes {np.median(seconds_of_all):.2f} s.")
