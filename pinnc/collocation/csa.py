"""Constrained self-adaptive (cSA) weights for interior residuals."""

from typing import Any

from pinnc.spec import Choice


def reweight(weights: Any, residuals: Any, rate: float, blend: float) -> Any:
    """One cSA step, on NumPy or JAX arrays. The weights keep mean 1, so the interior never outgrows the conditions."""
    squares = (residuals / (abs(residuals).max() + 1e-30)) ** 2 + 1e-30
    raised = weights + rate * squares / squares.mean()
    return (1 - blend) * weights + blend * raised / raised.mean()


def rate_and_blend(weights: Choice, every_step: bool) -> tuple[float, float]:
    """Weights that move at every step must move slowly; those that are held for a round may leap."""
    if weights.name == "uniform":
        return 0.0, 0.0
    rate, blend = weights.arguments.get("rate"), weights.arguments.get("blend")
    return (0.001 if every_step else 0.3) if rate is None else rate, 0.5 if blend is None else blend
