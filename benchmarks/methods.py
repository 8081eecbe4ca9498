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

    def solved(title, name, eps, solver):
        start = time.process_time()
        summary = known(name, eps=eps).solve(solver=solver).summary
        errors = (f"{summary['errors'][function]:.1e}" for function in "yu")
        row(title, f"{eps:.0e}", *errors, summary["status"].replace("_", " "), f"{time.process_time() - start:.0f}")

    header("Solve", "`eps`", "State", "Control", "Verdict", "CPU seconds")
    for formulation, second in FORMULATIONS.items():
        name = f"control_layers_{formulation}"
        solved(f"`{name}`", name, 1e-3, {})
        solved("the same with `features = none`", name, 1e-3, {"features y": "none", f"features {second}": "none"})
    for eps in (1e-1, 1e-2, 1e-3):
        solved("Only `formulation = penalty`", "control_layers", eps, {"formulation": "penalty"})
    solved("No settings", "control_layers", 1e-3, {})


def recipes():
    header("Recipe", "Error", "Estimate", "Seconds")
    for name in (
        f"{one}_cspinn" for one in ("burgers", "helmholtz", "poisson_square", "poisson_lshape", "poisson_10d")
    ):
        solution = known(name).solve()
        summary = solution.summary
        row(f"`{name}`", f"{error(solution):.1e}", f"{summary['error_estimate']:.1e}", f"{summary['seconds']:.0f}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("weights", "control"):
        {"weights": weights, "control": control, "recipes": recipes}[part]()
