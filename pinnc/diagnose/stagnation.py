"""Training that is stuck on a smooth residual, which no change in the solution can lower.

A resonance, a fold and conditions that conflict all leave such a residual. But so does a false valley of the loss, so
the message says only that training failed, and where. The hint names what to look for.
"""

import itertools
import math

import numpy as np

from pinnc import policy
from pinnc.collocation.rows import Block
from pinnc.diagnose.null_modes import free_level
from pinnc.estimate.correction import Correction
from pinnc.estimate.findings import Finding, listed, named, quoted, worst_equation
from pinnc.estimate.isolation import is_linear
from pinnc.estimate.ladder import Judgement
from pinnc.networks.batch import Values

SMOOTH = 0.9  # the share of a residual's square that polynomials explain
POLYNOMIALS = 70


def stagnation(judgement: Judgement) -> Finding | None:
    judge, mode = judgement.judge, judgement.mode
    if judge.check.task.has_objectives:  # their pull on the equations is a smooth residual too
        return None
    if judge.ratio < policy.FALL or not mode.defect > policy.LEAST_STAGNANT or not _is_smooth(judge):
        return None
    probed = judge.check.residual(judge.space.corrected(judge.before.approximation, 1e-3 * mode.step)).values
    if not is_linear(judge, probed):
        return _fold(judgement) if mode.amplification * mode.defect > 1 else None
    if mode.amplification > policy.PLAINLY_STABLE**3:
        return _resonance(judgement, probed)
    blocks = zip(judge.check.blocks, judge.check.by_block(judge.before.scaled), strict=True)
    missed = [
        named(block.term)
        for block, scaled in blocks
        if np.linalg.norm(scaled) > min(0.05, 0.5 / len(judge.check.blocks)) * mode.defect
    ]
    hint = f"look for a condition too many, or for a conflict in {listed(missed)}; if there is none, try a `guess`"
    # A layer that is not yet resolved leaves the same residual.
    return _failed(judge, "conflict", hint, patience=math.inf if judge.check.task.stage.foci else 4)


def _failed(judge: Correction, cause: str, hint: str, patience: float, how: str = "") -> Finding:
    return Finding(cause, f"training failed{how}{worst_equation(judge.check, judge.before)}", hint, patience)


def _resonance(judgement: Judgement, probed: Values) -> Finding:
    judge = judgement.judge
    if name := free_level(judge):
        hint = f"give `{name}` a value somewhere; if its sources and fluxes do not balance, make them sum to zero"
        return _failed(judge, "level", hint, 2, f", and nothing holds the level of `{name}`")
    felt = np.abs(probed.in_numbers - judge.before.values.in_numbers) @ np.abs(judge.check.factors)
    numbers = judge.before.approximation.numbers
    tuned = [f"{name} = {numbers[name]:.7g}" for name, slope in _by_parameter(judge, felt).items() if slope > 1e-9]
    change = f"move off {quoted(tuned, 'or')}" if tuned else "change a coefficient or the size of the domain"
    hint = f"at a resonance, {change}, or add damping; if the solution spans many decades, solve for its logarithm"
    how = f" where the equations amplify residuals {judgement.mode.amplification:.0e} times"
    return _failed(judge, "resonance", hint, 2, how)


def _fold(judgement: Judgement) -> Finding:
    """The residual r is the left null vector, so it vanishes after a parameter moves by `-r.r/(r.dr/dparameter)`."""
    judge = judgement.judge
    scaled, numbers = judge.before.scaled * judge.check.vanishing, judge.before.approximation.numbers
    shifts = -(scaled @ scaled) / (judge.before.values.in_numbers @ (judge.check.factors * scaled))
    limits = [
        f"`{name}` {'below' if shift < 0 else 'above'} about {numbers[name] + shift:.3g}"
        for name, shift in _by_parameter(judge, shifts).items()
        if abs(shift) < 0.7 * abs(numbers[name])
    ]
    change = f"try {listed(limits, 'or')}" if limits else "weaken the load or the nonlinear term"
    hint = f"give a `guess` near the solution; or, in case the problem is past a fold, {change}"
    return _failed(judge, "fold", hint, 3, " at a point where the equations are singular")


def _by_parameter(judge: Correction, values: np.ndarray) -> dict[str, float]:
    pairs = zip(judge.check.task.system.numbers, values, strict=True)
    return {number.name: value for number, value in pairs if number.role == "param"}


def _is_smooth(judge: Correction) -> bool:
    if not math.isfinite(judge.before.loss):
        return False
    blocks = zip(judge.check.blocks, judge.check.by_block(judge.before.scaled), strict=True)
    rough = sum(_roughness(block, scaled) for block, scaled in blocks if block.role in ("residual", "penalty"))
    return rough < (1 - SMOOTH) * judge.check.defect(judge.before) ** 2


def _roughness(block: Block, scaled: np.ndarray) -> float:
    """The sum of squares that is left by the best polynomial of low degree."""
    at = block.points.at
    unit = (at - at.min(axis=0)) / (np.ptp(at, axis=0) + 1e-300) - 0.5  # a mean may round off a slice
    degree = max(degree for degree in range(13) if math.comb(degree + at.shape[1], degree) <= POLYNOMIALS)
    powers = itertools.combinations_with_replacement([np.ones(len(at)), *unit.T], degree)
    basis = np.column_stack([math.prod(factors, start=np.ones(len(at))) for factors in powers])
    return float(np.sum((basis @ np.linalg.lstsq(basis, scaled)[0] - scaled) ** 2))
