"""The longest window that still follows every growing mode.

A window damps a mode that is too fast for it, even one that should grow. If that mode is still tiny, no residual shows
it. So the rates are found from the equations, with their coefficients frozen at some points and waves in space.
"""

import itertools
import math

import numpy as np

from pinnc.collocation.slabs import BodyTerms, Computed, Slab

POINTS = 24
WAVES = 6  # lengths, each half of the last, from that of the domain
FOLLOWED = 0.5  # times the nodes of a window: the rate times the width, up to which a mode grows as it should
SLIGHT = 3.0  # the logarithm of a growth over the whole time that needs no following
MOST_POINTS = 0.9  # the share of the points that count; frozen coefficients mislead beside a pole or a front


def longest_window(slab: Slab, computed: Computed, count: int, width: float, lengths: np.ndarray, span: float) -> float:
    """For windows of `count` nodes. `lengths` are the domain's in space, and the sign of `width` is that of time."""
    own = (body for body in slab.interiors if len(body.group.terms) == len(body.functions))
    fastest = max((_fastest(body, computed, width, lengths, span) for body in own), default=0.0)
    return FOLLOWED * count / fastest if fastest else math.inf


def _fastest(body: BodyTerms, computed: Computed, width: float, lengths: np.ndarray, span: float) -> float:
    group, functions, orders = body.group, len(body.functions), len(computed.jets) - 1
    shares, columns = (
        np.cumsum(body.points.weight) / body.points.weight.sum(),
        dict(zip(body.functions, itertools.count())),
    )
    points = np.unique(np.searchsorted(shares, (np.arange(POINTS) + 0.5) / POINTS))
    turns = 1 + np.arange(WAVES if len(lengths) else 1)[:, None]
    waves = np.pi * 2.0 ** (turns - 1) * np.sign(np.cos(turns * np.arange(len(lengths)) * 2.4)) / lengths
    waves = np.pad(waves, [(0, 0), (0, body.points.at.shape[1] - len(lengths))])
    # Time is in units of the width, so that a rate of 1 is the shift about which the inverse is taken.
    blocks = np.zeros((orders + 1, len(computed.jets[0]) * len(points), len(waves), functions, functions), complex)
    for part, slopes in zip(group.parts, computed.slopes[body.bundle][np.cumsum([0, *group.nodes[:-1]])], strict=True):
        if not part.site and part.function in columns:
            symbol = sum(factor * (1j * waves[:, list(axes)]).prod(axis=1) for axes, factor in part.derivative)
            entries = np.outer(slopes[:, points], symbol) / width**part.order
            blocks[part.order, ..., part.term, columns[part.function]] += entries
    rates = _rates(blocks if len(lengths) else blocks.real) / abs(width)
    growing = np.where(rates.real * span > SLIGHT, rates.real if len(lengths) else np.abs(rates), 0.0)
    return float(np.quantile(growing.max(axis=(1, 2)).reshape(-1, len(points)), MOST_POINTS, axis=1).max())


def _rates(blocks: np.ndarray) -> np.ndarray:
    """The roots r of `det(sum(blocks[k]*r^k))`, or 0 for those at infinity, from the eigenvalues of `1/(r - 1)`."""
    orders, size = len(blocks) - 1, blocks.shape[-1]
    shifted = [sum(math.comb(k, j) * blocks[k] for k in range(j, orders + 1)) for j in range(orders + 1)]
    companion = np.zeros((*blocks.shape[1:3], orders * size, orders * size), blocks.dtype) + np.eye(
        orders * size, k=-size
    )
    try:
        companion[..., :size, :] = -np.linalg.solve(shifted[0], np.concatenate(shifted[1:], axis=-1))
        inverses = np.linalg.eigvals(companion)
    except np.linalg.LinAlgError:  # the window's own solve will meet the cause
        return np.zeros((*blocks.shape[1:3], 1))
    # Rounding scatters the roots at infinity, and by far more where they are multiple.
    noise = 1e-13 if np.abs(blocks[-1]).max(axis=(0, 1, 2)).all() else 1e-4
    return np.where(np.abs(inverses) > noise, 1 + 1 / inverses, 0.0)
