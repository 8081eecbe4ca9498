"""Finds the arcs of controls that enter linearly, from two solutions with different prices, and tests a set of arcs."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pinnc import policy
from pinnc.collocation.arcs import Arcs
from pinnc.estimate.bias import is_on
from pinnc.geometry import Points, Whole
from pinnc.geometry.tiling import Tiling, grid
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import evaluate, unweighted
from pinnc.spec import Smoothing, System

CELLS = 64  # of each patch, in which the branch is looked at


class Run(NamedTuple):
    branch: int
    start: float
    end: float


def runs(system: System, smoothing: Smoothing, solution: Approximation, tiling: Tiling) -> list[Run]:
    """The stretches on which the control's equation comes down to one branch."""
    edges, points = _cells(system, tiling)
    equation = next(term for term in system.residuals if term.label == smoothing.equation)
    residual, step = evaluate(equation, points, solution), solution.numbers[smoothing.step]
    branches = [evaluate(one.term, points, solution) / (1.0 if one.level else step) for one in smoothing.branches]
    chosen = np.abs(np.array(branches) - residual).argmin(axis=0)
    ends = [0, *(np.flatnonzero(np.diff(chosen)) + 1).tolist(), len(chosen)]
    return [Run(int(chosen[a]), float(edges[a]), float(edges[b])) for a, b in itertools.pairwise(ends)]


def without_ramps(
    smoothing: Smoothing, now: Sequence[Run], before: Sequence[Run], fall: float, crossing: bool
) -> tuple[list[Run], float]:
    """The arcs that stay as the price falls, and the widest ramp. A ramp shrinks with it; a singular arc does not.

    A patch may be too wide to show that. So `crossing` takes every stretch from one level to another for a ramp too.
    """
    crossings = {run for first, run, last in zip(now, now[1:], now[2:], strict=False) if first.branch != last.branch}

    def is_ramp(run: Run) -> bool:
        earlier = (one for one in before if one.branch == run.branch and one.start < run.end and run.start < one.end)
        shrinks = run.end - run.start < fall**-policy.RAMP * sum(one.end - one.start for one in earlier)
        return not smoothing.branches[run.branch].level and (shrinks or (crossing and run in crossings))

    kept = [run for run in now if not is_ramp(run)]
    merged = [list(own) for _, own in itertools.groupby(kept, lambda run: run.branch)]
    inner = [(first[-1].end + second[0].start) / 2 for first, second in itertools.pairwise(merged)]
    spans = itertools.pairwise([now[0].start, *inner, now[-1].end])
    widest = max((run.end - run.start for run in now if is_ramp(run)), default=0.0)
    return [Run(own[0].branch, *span) for own, span in zip(merged, spans, strict=False)], widest


def contacts(system: System, solution: Approximation, tiling: Tiling) -> dict[float, str]:
    """The places at which the excess over a bound changes its sign, each with the bound's smoothing."""
    (edges, points), found = _cells(system, tiling), dict[float, str]()
    for one in system.smoothings:
        if not one.control and one.excess.region == Whole() and is_on(one, solution.numbers):
            exceeded = evaluate(one.excess, points, solution) > 0
            found |= dict.fromkeys(edges[1:-1][exceeded[1:] != exceeded[:-1]].tolist(), one.number)
    return found


def before_arcs(touching: Mapping[float, str], smoothing: Smoothing, runs: Sequence[Run]) -> dict[float, str]:
    """A bound is met just before the singular arc that rides on it, though a price makes that arc start early."""
    span, found = runs[-1].end - runs[0].start, {}
    ends = [end for run in runs if not smoothing.branches[run.branch].level for end in (run.start, run.end)]
    for place, name in touching.items():
        inside = np.searchsorted(ends, place) % 2
        near = [end for end in ends if abs(end - place) < policy.NEAR * span and runs[0].start < end < runs[-1].end]
        found[2 * near[0] - place if inside and near else place] = name
    return found


def arranged(found: dict[str, list[Run]], touching: Mapping[float, str], marks: Sequence[float], reach: float) -> Arcs:
    """A junction within `reach` of a mark, where the data jump, is at it; and two so near each other are one."""
    knots = list(marks)
    for time in (run.start for own in found.values() for run in own[1:]):
        others = [knot for knot in knots if knot in marks[1:-1] or len(found) > 1]
        if not any(abs(time - knot) < reach for knot in others):
            knots.append(time)
    knots = sorted({*knots, *touching})
    middles = [(first + last) / 2 for first, last in itertools.pairwise(knots)]
    branches = {
        control: tuple(next(run.branch for run in own if middle <= run.end) for middle in middles)
        for control, own in found.items()
    }
    free = tuple(index for index, knot in enumerate(knots) if knot not in marks)
    return Arcs(
        tuple(knots), free, branches, {index: touching[knots[index]] for index in free if knots[index] in touching}
    )


def fitting(edges: Sequence[float], arcs: Arcs) -> Tiling:
    """With an edge at each knot, and each other edge that leaves no sliver beside one."""
    widths = np.minimum(np.diff(edges, prepend=-np.inf), np.diff(edges, append=np.inf))
    apart = np.abs(np.subtract.outer(edges, np.take(arcs.knots, arcs.free))).min(axis=1, initial=np.inf)
    return grid(np.union1d(np.compress(apart > widths / 2, edges), arcs.knots))


def regret(system: System, solution: Approximation, tiling: Tiling, controls: Sequence[str]) -> float:
    """How far a projected gradient step would move a control, as a share of its size. It is 0 if the arcs are right."""
    worst = 0.0
    for one in (one for one in system.smoothings if one.control in controls):
        points = _cells(system, tiling)[1]
        for _ in range(2):  # a short arc would lie where the slope comes nearest to 0
            slope, at = evaluate(one.excess, points, solution), points.at[:, 0]
            dips = np.flatnonzero((slope[1:-1] < slope[:-2]) & (slope[1:-1] < slope[2:]))[:CELLS]
            points = unweighted(system.domain, np.union1d(at, np.linspace(at[dips], at[dips + 2], 32))[:, None])
        equation = next(term for term in system.residuals if term.label == one.equation)
        size = np.abs(evaluate(system.outputs[one.control].term, points, solution)).max() or 1.0
        worst = max(worst, float(np.nan_to_num(np.abs(evaluate(equation, points, solution)).max() / size, nan=np.inf)))
    return worst


def _cells(system: System, tiling: Tiling) -> tuple[np.ndarray, Points]:
    """Their edges and their middles."""
    ends = np.unique([tiling.lower, tiling.upper])
    edges = np.interp(np.arange(CELLS * len(tiling) + 1) / CELLS, np.arange(len(ends)), ends)
    return edges, unweighted(system.domain, (edges[1:] + edges[:-1])[:, None] / 2)
