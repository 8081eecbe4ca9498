"""How much to smooth: the weights of roughness penalties under which the data are most likely.

For a change `d`, the fit minimizes `|J d + r|^2 + sum of weight_k^2 |L_k d + s_k|^2`. Read as a Gaussian prior, the
penalties give the data a marginal likelihood, in which the changes that no penalty feels are integrated out evenly.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import svd

FLAT = 1e-11  # of the roughest change: a roughness that is only rounding
DECADES = np.linspace(-7, 7, 281)  # by which one pass may move all weights together; beyond, cosines lose their digits
LEAST_DEGREES = 1.0  # that each penalty leaves to the data, or its function would be a polynomial beyond doubt
ZOOMS = 3  # of the search, each twenty times finer, so that its grid adds no error of its own
ROUNDING = 1e-12  # of the first weights, below which they no longer hold rounding back
MOST_PASSES = 20
SETTLED = 1.002  # a factor on the weights that is not worth another pass


class Affine(NamedTuple):
    """The rows `matrix @ change + values`."""

    matrix: np.ndarray
    values: np.ndarray


class Smoothed(NamedTuple):
    weights: np.ndarray  # on the rows of each roughness, beside the rows of the data as they were given
    noise: float  # of one row of the data: as given, or else estimated
    degrees: float  # of freedom that the fit takes from the data, with those that no penalty feels
    change: np.ndarray  # the minimizer under these weights
    spread: np.ndarray  # `spread @ spread.T` is its posterior covariance, where the data or a penalty feel it at all


def likeliest(
    data: Affine, roughnesses: Sequence[Affine], noise: float | None, count: int | None = None, flat: float = 0.0
) -> Smoothed:
    """`noise` is 1 for rows that are divided by a stated noise, and None if it is not known.

    Rows that were reduced to a triangle stand for `count` measurements. What they left is one more row, of zeros.
    Where roughness is only approximate, one under the share `flat` of the effect on the data counts as none.
    """
    count = len(data.values) if count is None else count
    data, roughnesses = _reduced(data), [_reduced(one) for one in roughnesses]
    largest, *sizes = (np.linalg.norm(one.matrix) or 1.0 for one in (data, *roughnesses))
    bends = np.vstack([one.matrix / size for one, size in zip(roughnesses, sizes, strict=True)])
    units = np.hypot(np.linalg.norm(bends, axis=0), np.linalg.norm(data.matrix, axis=0) / largest) + 1e-300
    singular = svd(bends / units, compute_uv=False)
    rank = int(np.sum(singular > FLAT * singular[0]))
    if flat:
        _, seen, felt = _diagonalized(data.matrix, np.vstack([one.matrix for one in roughnesses]))
        rank = int(np.sum(np.linalg.norm(felt, axis=0) > flat * np.linalg.norm(seen, axis=0)))
    weights = first = largest / np.array(sizes)
    for _ in range(MOST_PASSES):
        found, factors = _pass(data, roughnesses, weights, rank, noise, count, max(ROUNDING * first / weights))
        if np.abs(np.log(found.weights * factors / weights)).max() < math.log(SETTLED):
            break
        weights = np.maximum(found.weights * factors, ROUNDING * first)
    return found


def _reduced(rows: Affine) -> Affine:
    both = np.asarray(np.linalg.qr(np.column_stack(rows), mode="r"))
    return Affine(both[:, :-1], both[:, -1])


def _pass(
    data: Affine,
    roughnesses: Sequence[Affine],
    weights: np.ndarray,
    rank: int,
    noise: float | None,
    count: int,
    least: float,
) -> tuple[Smoothed, np.ndarray]:
    """The best common factor on the weights, by search; and MacKay's factor on each of them, for the next pass."""
    penalty = np.vstack([weight * one.matrix for weight, one in zip(weights, roughnesses, strict=True)])
    rough = np.concatenate([weight * one.values for weight, one in zip(weights, roughnesses, strict=True)])
    modes, seen, felt = _diagonalized(data.matrix, penalty)
    cosines, sines = np.linalg.norm(seen, axis=0), np.linalg.norm(felt, axis=0)
    sines[np.argsort(-sines)[rank:]] = 0.0
    bent = sines > 0
    seen, felt = seen / np.where(cosines > 0, cosines, 1.0), felt * bent / np.where(bent, sines, 1.0)
    smoothest = -(rough @ felt) / np.where(bent, sines, 1.0)  # the mean of the prior
    misfit = data.values + seen @ (cosines * smoothest)
    shown = cosines > 1e-14
    along = (misfit @ seen) * shown
    left = np.sum((misfit - seen @ along) ** 2)

    free, decades = max(count - np.sum(~bent), 1), DECADES[min(math.log10(least), 0.0) <= DECADES]
    fewest = min(LEAST_DEGREES, np.sum(1 / (1 + (10 ** decades[0] * sines / (cosines + 1e-100))[bent] ** 2)) / 2)
    for _ in range(ZOOMS):
        prior = (10 ** decades[:, None] * sines[bent]) ** 2
        damped = prior / (prior + cosines[bent] ** 2)  # the share of each mode that the penalty decides
        squares = left + damped @ along[bent] ** 2 + 1e-300
        deviance = (free * np.log(squares) if noise is None else squares / noise**2) - np.log(damped).sum(axis=1)
        best = int(np.argmin(np.where((1 - damped).sum(axis=1) >= fewest, deviance, np.inf)))
        factor, around = 10 ** decades[best], decades[max(best - 1, 0) : best + 2]
        decades = np.linspace(around[0], around[-1], 41)
    noise = math.sqrt(squares[best] / free) if noise is None else noise

    precision = cosines**2 + (factor * sines) ** 2 + 1e-300
    moved, kept = -cosines * along / precision, cosines**2 / precision
    blocks = np.split(felt, np.cumsum([len(one.values) for one in roughnesses])[:-1])
    own = np.array([np.square(block).sum(axis=0) @ kept for block in blocks])
    costs = np.array([np.sum((block @ (factor * sines * moved)) ** 2) for block in blocks])
    spread = noise * modes / np.sqrt(precision)
    found = Smoothed(factor * weights, noise, float(kept.sum()), modes @ (smoothest + moved), spread)
    if len(blocks) == 1:
        return found, np.ones(1)
    wanted = np.minimum(noise**2 * own / (costs + 1e-300), (own / LEAST_DEGREES) ** 2)
    return found, np.clip(np.sqrt(wanted), 0.1, 10.0)


def _diagonalized(data: np.ndarray, penalty: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The generalized singular vectors, and their images under each matrix, which are orthogonal."""
    stacked = np.vstack([data, penalty])
    norms = np.linalg.norm(stacked, axis=0) + 1e-300
    both, singular, right = svd(stacked / norms, full_matrices=False, lapack_driver="gesvd")
    felt = singular > 1e-14 * singular[0]
    upper, lower = np.split(both[:, felt], [len(data)])
    left, cosines, rows = svd(upper)
    # As the product `upper @ turn`, the images under small cosines would be orthogonal only to a few digits.
    turn, seen = rows.T, np.zeros(upper.shape)
    seen[:, : len(cosines)] = left[:, : len(cosines)] * cosines
    near = np.linalg.norm(seen, axis=0) > math.sqrt(0.5)  # cosines near 1 do not tell their modes apart
    if near.any():
        mixed = svd(lower @ turn[:, near])[2].T
        turn[:, near], seen[:, near] = turn[:, near] @ mixed, seen[:, near] @ mixed
    return (right[felt] / singular[felt, None] / norms).T @ turn, seen, lower @ turn
