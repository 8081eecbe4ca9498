"""Compares cSPINN's parts at a small size, and runs both papers' recipes in full.

python benchmarks/methods.py [weights] [control] [recipes]
"""

import sys
import time

from common import error, header, known, row

COLUMNS = {
    "`mlp`": ("mlp(width = 24, depth = 4)", "uniform"),
    "`mlp`, cSA": ("mlp(width = 24, depth = 4)", "csa"),
    "`modified_mlp`, cSA": ("modified_mlp(width = 24, depth = 4)", "csa"),
    "`resmnet`, cSA": ("resmnet(width = 24, depth = 2)", "csa"),
}
SMALL = {
    "optimizer": "adam(steps = 5000, rate = 5e-3), lbfgs(steps = 1000)",
    "points": "fixed(interior = 4096, boundary = 256, initial = 256)",
}
FORMULATIONS = {"optimality": "p", "penalty": "u"}  # and the second function that each trains


def weights():
    header("Problem", *COLUMNS)
    for name in ("burgers", "helmholtz"):
        settings = (SMALL | {"network": network, "weights": kind} for network, kind in COLUMNS.values())
        row(f"`{name}`", *(f"{error(known(f'{name}_cspinn').solve(solver=solver)):.1e}" for solver in settings))


def control():
    """Each recipe in full, with and without its inputs; then each formulation with no other setting."""

    def cell(problem, solver):
        start = time.process_time()
        solution = problem.solve(solver=solver)
        mark = "" if solution.summary["status"] == "converged" else ", not converged"
        return f"{error(solution):.1e} ({time.process_time() - start:.0f} s{mark})"

    recipes = (f"{name}, {inputs}" for name in FORMULATIONS for inputs in ("plain", "two-scale"))
    header("`eps`", *recipes, "`formulation = penalty`", "No settings")
    for eps in (1e-1, 1e-2, 1e-3):
        cells = []
        for formulation, second in FORMULATIONS.items():
            problem = known(f"control_layers_{formulation}", eps=eps)
            cells += [cell(problem, solver) for solver in ({"features y": "none", f"features {second}": "none"}, {})]
        problem = known("control_layers", eps=eps)
        row(f"{eps:.0e}", *cells, *(cell(problem, solver) for solver in ({"formulation": "penalty"}, {})))


def recipes():
    header("Recipe", "Error", "Estimate", "Seconds")
    for name in ("burgers_cspinn", "helmholtz_cspinn", "poisson_10d_cspinn"):
        solution = known(name).solve()
        summary = solution.summary
        row(f"`{name}`", f"{error(solution):.1e}", f"{summary['error_estimate']:.1e}", f"{summary['seconds']:.0f}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("weights", "control"):
        {"weights": weights, "control": control, "recipes": recipes}[part]()
