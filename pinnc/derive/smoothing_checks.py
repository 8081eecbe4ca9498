"""Tests that a smoothed system comes to the sharp one as its numbers fall, with random functions."""

from collections.abc import Iterator

import numpy as np
import sympy

from pinnc.derive.checks import Check
from pinnc.derive.sampling import TrialFunctions, nodes
from pinnc.geometry import Whole
from pinnc.model.nodes import substitute
from pinnc.model.problem import Equation, ScalarProblem

TINY = sympy.Rational(1, 10**13)
CLEAR = 1e-7  # of the size of a residual's terms, above which its sign is not in doubt


def smoothing_checks(trained: ScalarProblem) -> Iterator[Check]:
    """Under the trained definitions, each sharp equation is a trained one, has its sign, or holds by itself."""
    if trained.sharp is None:
        return
    definitions = {function.applied: value for function, value in trained.eliminated}
    present = {equation.label: equation for equation in trained.equations}
    for equation in trained.sharp.equations:
        residual, other = substitute(equation.residual, definitions), present.get(equation.label)
        if not other or other.region != equation.region or other.residual != residual:
            claim = "is the limit of its smoothing" if trained.smoothings else "holds as it is trained"
            subject = f"`{equation.label}` {claim}"
            yield Check(subject, _disagreement(trained, equation, residual, other))


def _disagreement(trained: ScalarProblem, equation: Equation, residual: sympy.Expr, other: Equation | None) -> float:
    """The share of the points at which the two residuals differ in sign.

    Random functions exceed a bound by far more than a solution would. So where the multiplier has taken the place of
    the complementarity, that must hold with the bound moved by the multiplier times the smoothing.
    """
    limit = {one.symbol: sympy.S.One for one in trained.unknowns if one.role in ("smoothing", "step")}
    limit |= {one.number: TINY for one in trained.smoothings}
    terms = residual.args
    if equation.kind == "complementarity":
        multiplier, slack = residual.args
        numbers = multiplier.free_symbols & {one.number for one in trained.smoothings if not one.control}
        residual = residual.func(multiplier, slack + sympy.Add(*numbers) * multiplier)
        limit |= dict.fromkeys(numbers, sympy.Rational(1, 3))
    points, differing = nodes(trained, equation.region or Whole()), []
    for sampler in (TrialFunctions(trained, seed, spread=seed / 6) for seed in range(12)):
        sharp = sampler.on(residual.xreplace(limit), points)
        smooth = sampler.on(other.residual.xreplace(limit), points) if other else 0 * sharp
        size = sum(abs(sampler.on(term.xreplace(limit), points)) for term in terms)
        differing.append((abs(sharp) > CLEAR * size) & (np.sign(sharp) != np.sign(smooth)))
    return float(np.mean(differing))
