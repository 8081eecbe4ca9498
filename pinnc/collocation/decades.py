"""Data whose noise spans decades ask for the solution to its own size on each patch, and not to its largest."""

import numpy as np
from scipy.spatial import KDTree

from pinnc import policy
from pinnc.collocation.patch_rows import Evaluated, PatchRows


def noise_profile(rows: PatchRows) -> np.ndarray:
    """For each patch, the share of its largest that a widely varying noise has there, or nearest to it; else 1."""
    profile, middles = np.ones(len(rows.tiling)), rows.tiling.middle / rows.tiling.size
    for bundle in rows.bundles:
        if bundle.kind == "data" and np.max(bundle.noise) > policy.WIDE_NOISE * np.min(bundle.noise):
            largest = np.maximum.reduceat(np.ravel(bundle.noise), bundle.rule.starts[:-1])
            nearest = KDTree(middles[bundle.rule.hosts]).query(middles)[1]
            profile = np.minimum(profile, largest[nearest] / largest.max())
    return profile


def resolved_sizes(rows: PatchRows, evaluated: Evaluated, sizes: np.ndarray) -> np.ndarray:
    """The functions' `sizes`; or for each patch, as much less as both the noise and the function itself are there."""
    if (profile := noise_profile(rows)).min() == 1:
        return sizes
    own = np.zeros(rows.shape[:2])
    np.maximum.at(own, rows.interior.side.owners, np.abs(rows.values(evaluated.state.weights)).T)
    return np.clip(np.nan_to_num(own), profile[:, None] * sizes, sizes)
