"""Checks the gradient that the adjoint of `control_flow` gives against central differences of forward solves."""

from pathlib import Path

import pinnc

TEXT = (Path(__file__).parent.parent / "problems" / "control_flow.pinn").read_text()
FORCES = """
param step = 0
let force = 0.3*(sin(pi*x2)*x1, x1*x2 - 0.2)
let direction = (cos(2*x1)*sin(pi*x2), x1^2 - x2*x1)
"""
STEP, TOL = 0.01, 1e-4


def converged(text: str, **values: float) -> dict:
    summary = pinnc.parse(text + FORCES, set=values).solve(tol=TOL).summary
    assert summary["status"] == "converged", summary["message"]
    return summary["reports"]


def by_adjoint() -> float:
    """A stiff price holds the control at the force, and leaves the adjoint's equations as they are."""
    held = TEXT.replace("minimize ", "minimize 1e6*int(dot(u - force, u - force)) + ")
    return converged(held + "adjoint q\nreport slope = int(dot(alpha*u + q, direction))")["slope"]


def by_differences() -> float:
    forward = TEXT.replace("control u[2]", "let u = force + step*direction").replace("minimize ", "report J = ")
    ahead, behind = (converged(forward, step=way * STEP)["J"] for way in (1, -1))
    return (ahead - behind) / (2 * STEP)


if __name__ == "__main__":
    adjoint, differences = by_adjoint(), by_differences()
    print(f"adjoint {adjoint:.7e}, differences {differences:.7e}, relative gap {abs(adjoint / differences - 1):.1e}")
