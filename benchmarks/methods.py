"""Compares the two papers' methods at a small size, and runs cSPINN's recipes in full.

python benchmarks/methods.py [weights] [control] [recipes]
"""

import sys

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
    header("`eps`", *(f"{name}, {inputs}" for name in FORMULATIONS for inputs in ("plain", "two-scale")), "defaults")
    for eps in (1e-1, 1e-2, 1e-3):
        cells = []
        for formulation, second in FORMULATIONS.items():
            problem = known(f"control_layers_{formulation}", eps=eps)
            stages = 1 + {1e-1: 0, 1e-2: 2, 1e-3: 4}[eps]  # all take the same steps in all
            plain = {"features y": "none", f"features {second}": "none", "continuation": "none"}
            for steps, solver in ((6000, plain), (6000 // stages, {})):
                small = {"network": "mlp(width = 20, depth = 3)", "precision": "float32"}
                small["optimizer"] = f"adam(steps = {steps}, rate = 5e-3)"
                cells.append(f"{error(problem.solve(solver=solver | small)):.1e}")
        row(f"{eps:.0e}", *cells, f"{error(known('control_layers', eps=eps).solve()):.1e}")


def recipes():
    header("Recipe", "Error", "Estimate", "Seconds")
    for name in ("burgers_cspinn", "helmholtz_cspinn", "poisson_10d_cspinn"):
        solution = known(name).solve()
        summary = solution.summary
        row(f"`{name}`", f"{error(solution):.1e}", f"{summary['error_estimate']:.1e}", f"{summary['seconds']:.0f}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("weights", "control"):
        {"weights": weights, "control": control, "recipes": recipes}[part]()
