"""A solve from Python, and further ones with other values of a parameter, for each ODE that has one."""

import re
import time

import numpy as np
from common import HERE, PROBLEMS, header, row

import pinnc


def seconds(path, values):
    start = time.perf_counter()
    assert pinnc.load(path, set=values).solve().verdict.converged
    return time.perf_counter() - start


header("Problem", "Parameter", "First, s", "Second, s", "Third, s")
every = []
for path in [*sorted(PROBLEMS.glob("*.pinn")), *sorted(HERE.glob("unseen/*.pinn"))]:
    if (stated := re.search(r"(?m)^param (\w+) = ([^#\n]*)", path.read_text())) and pinnc.load(
        path
    ).lowered.domain.axes == 1:
        name, value = stated.groups()
        own = [seconds(path, {name: f"{factor}*({value})"}) for factor in (1, 1.05, 1.1)]
        row(path.stem, name, *(f"{one:.2f}" for one in own))
        every.append(own[1])
print(f"The median second solve of {len(every)} takes {np.median(every):.2f} s.")
