"""Solves three problems as they are, and with lengths times 1e-3, values times 1e6 and the origin moved.

python benchmarks/units.py
"""

import numpy as np
from common import error, header, row

import pinnc

UNITS = "param m = 1\nparam big = 1\nparam origin = 0\n"
OTHER = {"m": 1e-3, "big": 1e6, "origin": 0.25}
PROBLEMS = {
    "`cylinder_flow`": """
        shape cylinder = disk((origin, origin), m/2)
        domain (x, y) in box((origin - 2*m, origin - 1.5*m), (origin + 2*m, origin + 1.5*m)) - cylinder
        field phi
        let far = big*(x - origin)/m*(1 + m^2/4/((x - origin)^2 + (y - origin)^2))
        lap(phi) = 0
        dn(phi) = 0 on boundary(cylinder)
        phi = far on boundary except boundary(cylinder)
        exact phi = far
    """,
    "`kovasznay`": """
        domain x in [origin - m/2, origin + m], y in [origin - m/2, origin + 1.5*m]
        field v[2], p
        let k = 20 - sqrt(400 + 4*pi^2)
        let decay = exp(k*(x - origin)/m)
        let wake = big*(1 - decay*cos(2*pi*(y - origin)/m), k/(2*pi)*decay*sin(2*pi*(y - origin)/m))
        dot(grad(v), v) + grad(p) = big*m/40*lap(v)
        div(v) = 0
        v = wake on boundary
        p(x = origin, y = origin) = 0
        exact v = wake
        exact p = big^2*(1 - decay^2)/2
    """,
    "`point_load`": """
        domain x in [origin, origin + m]
        field w
        let s = (x - origin)/m
        m^4*w'''' = big*m*delta(x - origin - 0.3*m)
        w = 0 on boundary
        w'' = 0 on boundary
        exact w = big/6*if(s < 0.3, 0.7*s*(0.51 - s^2), 0.3*(1 - s)*(0.91 - (1 - s)^2))
    """,
}


def main():
    header("Problem", "Error", "Seconds", "Error in other units", "Seconds")
    for name, text in PROBLEMS.items():
        cells = []
        for values in ({}, OTHER):
            problem = pinnc.parse(UNITS + text, set=values)
            problem.solve(time=5)  # compiles
            solutions = [problem.solve(tol=1e-5, seed=seed) for seed in range(3)]
            assert all(solution.verdict.converged for solution in solutions)
            cells += [f"{np.median([error(solution) for solution in solutions]):.1e}"]
            cells += [f"{np.median([solution.verdict.seconds for solution in solutions]):.1f}"]
        row(name, *cells)


if __name__ == "__main__":
    main()
