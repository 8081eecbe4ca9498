"""Equations that no function satisfies: at a resonance, past a fold, or under conditions that conflict.

Least squares then settles on a smooth residual that no change in the solution can lower. A residual that a network
merely fails to resolve is rough.
"""

import itertools
import math

import numpy as np

from pinnc.networks.batch import Values
from pinnc.train.correction import Correction
from pinnc.train.findings import Finding, listed, named, quoted
from pinnc.train.freedom import is_level
from pinnc.train.isolation import PLAINLY_STABLE
from pinnc.train.ladder import FALL, Judgement
from pinnc.train.rows import Block

STUCK = 1e-7  # a smaller defect may be rounding
SMOOTH = 0.9  # the share of a residual's square that polynomials explain
POLYNOMIALS = 70


def deadlock(judgement: Judgement) -> Finding | None:
    judge, mode = judgement.judge, judgement.mode
    if judge.check.task.has_objectives:  # their pull on the equations is a smooth residual too
        return None
    if judge.ratio < FALL or not mode.defect > STUCK or not _is_smooth(judge):
        return None
    probed = judge.check.residual(judge.space.corrected(judge.before.approximation, 1e-3 * mode.step)).values
    if not is_linear(judge, probed):
        return _fold(judgement) if mode.amplification * mode.defect > 1 else None
    if mode.amplification > PLAINLY_STABLE**3:
        return _resonance(judgement, probed)
    blocks = zip(judge.check.blocks, judge.check.by_block(judge.before.scaled), strict=True)
    missed = [
        named(block.term)
        for block, scaled in blocks
        if np.linalg.norm(scaled) > min(0.05, 0.5 / len(judge.check.blocks)) * mode.defect
    ]
    message = f"{listed(missed)} seem{'s' * (len(missed) == 1)} to ask for more than any one solution can give"
    hint = "look for a condition too many, or for two that contradict each other; if there is none, try a `guess`"
    # A layer that is not yet resolved leaves the same residual.
    return Finding("conflict", message, hint, patience=math.inf if judge.check.task.stage.foci else 4)


def is_linear(judge: Correction, elsewhere: Values) -> bool:
    """Whether the equations have the same slopes in their reads under another approximation."""
    triples = zip(judge.check.blocks, judge.before.values.in_reads, elsewhere.in_reads, strict=True)
    return all(
        np.allclose(here, there, rtol=1e-11, atol=0)
        for block, here, there in triples
        if block.role in ("residual", "penalty")
    )


def _resonance(judgement: Judgement, probed: Values) -> Finding:
    judge = judgement.judge
    if name := is_level(judgement):
        message = (
            f"there is no solution: nothing holds the level of `{name}`, and its sources and fluxes do not balance"
        )
        return Finding("no solution", message, f"make them sum to zero, or give `{name}` a value on some boundary", 2)
    felt = np.abs(probed.in_numbers - judge.before.values.in_numbers) @ np.abs(judge.check.factors)
    numbers = judge.before.approximation.numbers
    tuned = [f"{name} = {numbers[name]:.7g}" for name, slope in _by_parameter(judge, felt).items() if slope > 1e-9]
    message = "there is no solution: the load excites a resonance, a mode that the equations do not resist"
    hint = f"move off {quoted(tuned, 'or')}" if tuned else "change a coefficient or the size of the domain"
    return Finding("no solution", message, f"{hint}, or add damping", patience=2)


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
    message = "there seems to be no solution: at the closest miss the equations are singular, as they are past a fold"
    hint = f"try {listed(limits, 'or')}" if limits else "weaken the load or the nonlinear term"
    return Finding("fold", message, f"{hint}; if a solution does exist, give a `guess` near it", patience=3)


def _by_parameter(judge: Correction, values: np.ndarray) -> dict[str, float]:
    pairs = zip(judge.check.task.system.numbers, values, strict=True)
    return {number.name: value for number, value in pairs if number.role == "param"}


def _is_smooth(judge: Correction) -> bool:
    blocks = zip(judge.check.blocks, judge.check.by_block(judge.before.scaled), strict=True)
    rough = sum(_roughness(block, scaled) for block, scaled in blocks if block.role in ("residual", "penalty"))
    return rough < (1 - SMOOTH) * judge.check.defect(judge.before) ** 2


def _roughness(block: Block, scaled: np.ndarray) -> float:
    """The sum of squares that is left by the best polynomial of low degree."""
    at = block.points.at
    unit = (at - at.mean(axis=0)) / (np.ptp(at, axis=0) + 1e-300)
    degree = max(degree for degree in range(13) if math.comb(degree + at.shape[1], degree) <= POLYNOMIALS)
    powers = itertools.combinations_with_replacement([np.ones(len(at)), *unit.T], degree)
    basis = np.column_stack([math.prod(factors, start=np.ones(len(at))) for factors in powers])
    return float(np.sum((basis @ np.linalg.lstsq(basis, scaled)[0] - scaled) ** 2))
