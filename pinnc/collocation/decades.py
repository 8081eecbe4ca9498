"""Data whose noise spans decades ask for the solution to its own size on each patch, and not to its largest."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy

from pinnc import policy
from pinnc.collocation.patch_rows import Evaluated, PatchRows
from pinnc.networks.approximation import Approximation
from pinnc.networks.evaluation import evaluate, unweighted
from pinnc.spec import System

MOST_STEPS = 40  # toward the data, each by a factor of about e


def noise_profile(rows: PatchRows) -> np.ndarray:
    """For each patch, the share of its largest that a widely varying noise has there, or nearest to it; else 1."""
    profile, middles = np.ones(len(rows.tiling)), rows.tiling.middle / rows.tiling.size
    for bundle in rows.bundles:
        if bundle.kind == "data" and np.max(bundle.noise) > policy.WIDE_NOISE * np.min(bundle.noise):
            largest = np.maximum.reduceat(np.ravel(bundle.noise), bundle.rule.starts[:-1])
            nearest = scipy.spatial.KDTree(middles[bundle.rule.hosts]).query(middles)[1]
            profile = np.minimum(profile, largest[nearest] / largest.max())
    return profile


def resolved_sizes(rows: PatchRows, evaluated: Evaluated, sizes: np.ndarray) -> np.ndarray:
    """The functions' `sizes`; or for each patch, as much less as both the noise and the function itself are there."""
    if (profile := noise_profile(rows)).min() == 1:
        return sizes
    own = np.zeros(rows.shape[:2])
    np.maximum.at(own, rows.interior.side.owners, np.abs(rows.values(evaluated.state.weights)).T)
    return np.clip(np.nan_to_num(own), profile[:, None] * sizes, sizes)


def toward_data(system: System, start: Approximation) -> Iterator[System]:
    """With data and noises that have the sizes of a start, and then come ever closer to their own.

    A least-squares step sees only the data that the start exceeds most. Along this path none is exceeded by much.
    """
    logs = []
    for data in system.observations:
        model = evaluate(data.term, unweighted(system.domain, data.points), start)
        ends = () if data.noise is None else (np.fmax(np.abs(own), data.noise) for own in (model, data.values))
        logs.append(np.log(np.divide(*ends)) if ends else np.zeros(len(model)))
    count = int(min(max(np.abs(own).max() for own in logs), MOST_STEPS))
    for left in np.linspace(1, 0, count, endpoint=False):
        factors = (np.exp(left * own) for own in logs)
        observations = (
            data if data.noise is None else replace(data, values=data.values * factor, noise=data.noise * factor)
            for data, factor in zip(system.observations, factors, strict=True)
        )
        yield replace(system, observations=tuple(observations))
