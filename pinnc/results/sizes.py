"""What a size that varies asks of a solve: that it has stayed positive, and that an earlier solution is made to fit."""

from dataclasses import replace

import numpy as np

from pinnc.formula import Formula
from pinnc.geometry import Domain
from pinnc.geometry.tiling import Tiling
from pinnc.networks.approximation import Approximation, Fitted
from pinnc.results.placement import Placement
from pinnc.verdict import Verdict

COLLAPSED = 1e-9  # of a size's first guess, or of the largest that a moving end gives it
VANISHING = 1e-2  # the same where windows of time have stopped short, as they do before two ends meet


def unless_collapsed(verdict: Verdict, placement: Placement | None) -> Verdict:
    """On the fixed domain the equations can hold with a size of 0 or less, but then they state nothing."""
    if placement is None or not any(map(placement.chart.is_sought, placement.chart.stretches)):
        return verdict
    problem, stretches = placement.problem, placement.chart.stretches
    points = placement.ends[0]
    guessed = placement.trained.with_numbers({one.symbol.name: one.guess for one in problem.unknowns})
    found = placement.trained.with_numbers(verdict.unknowns)  # with 0 for what cannot be told from it
    scales, first = (replace(placement, trained=one).scales(points) for one in (found, guessed))
    for x, own, usual in zip(stretches, scales.T, first.T, strict=True):
        least = (VANISHING if placement.reach else COLLAPSED) * abs(usual).max()
        last = own[(placement.reach.way * points[:, placement.reach.axis]).argmax()] if placement.reach else own.min()
        if placement.chart.is_sought(x) and np.isfinite(own).all() and last <= least:
            when = f" near {placement.reach.coordinate} = {placement.reach.time:.3g}" if placement.reach else ""
            message = f"the range of `{x}` (line {stretches[x].span.line}) has shrunk to nothing{when}"
            hint = "guess a size nearer to the one you seek, bound it away from 0, or stop before the ends meet"
            return replace(verdict, converged=False, message=message, hint=hint)
    return verdict


def restretched(approximation: Approximation, old: Domain, new: Domain, axes: set[int]) -> Approximation:
    """The same functions, stretched along some axes from the ends of one domain to those of another."""
    chosen = np.isin(range(old.axes), list(axes))
    slope = np.where(chosen, (old.upper - old.lower) / (new.upper - new.lower), 1.0)
    level = np.where(chosen, old.lower - slope * new.lower, 0.0)
    if (slope == 1).all() and not level.any():
        return approximation

    def formula(node: Formula) -> Formula:
        if not isinstance(node, tuple) or node[0] == "parameter":
            return node
        if node[0] == "coordinate":
            return ("add", float(level[node[1]]), ("mul", float(slope[node[1]]), node))
        return (node[0], *map(formula, node[1:]))

    def function(fitted: Fitted) -> Fitted:
        network, patches = fitted.network, fitted.patches
        features, pieces = (tuple(map(formula, part)) for part in (network.features, network.pieces))
        envelope = None if network.envelope is None else formula(network.envelope)
        if patches:
            corners = ((corner - level) / slope for corner in (patches.tiling.lower, patches.tiling.upper))
            patches = replace(patches, tiling=Tiling(*corners))
        network = replace(network, features=features, pieces=pieces, envelope=envelope)
        return replace(fitted, network=network, patches=patches)

    return replace(approximation, functions={name: function(one) for name, one in approximation.functions.items()})
