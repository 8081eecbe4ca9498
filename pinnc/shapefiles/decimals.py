"""Coordinates as the decimals that were meant, so that `on x = 0.06` finds a face that was saved as 0.059999999."""

import math

import numpy as np

SINGLE = 2.0**-22  # of the largest coordinate: two roundings in single precision
DOUBLE = 1e-13


def significant(values: np.ndarray, digits: int) -> np.ndarray:
    """Rounded to so many digits. A whole number divided by an exact power of ten is the nearest double."""
    places = digits - 1 - np.floor(np.log10(np.maximum(abs(values), 1e-100))).astype(int)
    powers = (10.0 ** np.arange(120))[abs(places)]
    return np.where(places >= 0, np.rint(values * powers) / powers, np.rint(values / powers) * powers)


def shortest(values: np.ndarray) -> np.ndarray:
    """The decimals of the fewest digits that give the same numbers in single precision."""
    found, rows = values.flatten(), np.arange(values.size)
    for digits in (6, 7, 8):
        rounded = significant(found[rows], digits)
        same = rounded.astype(np.float32) == found[rows].astype(np.float32)
        found[rows[same]], rows = rounded[same], rows[~same]
    return found.reshape(values.shape)


def tidied(values: np.ndarray, tolerance: float) -> np.ndarray:
    """Those within the tolerance of a decimal that is too short for chance are moved onto it."""
    if tolerance == 0:
        return values + 0.0
    rounded = np.round(values, -math.ceil(math.log10(200 * tolerance)))
    return np.where(abs(rounded - values) <= tolerance, rounded, values) + 0.0  # and -0 is 0


def meant(points: np.ndarray, single: bool = False) -> np.ndarray:
    """A shape that is small and far away keeps its detail."""
    if single:
        points = shortest(points)
    largest, size = abs(points).max(), np.ptp(points, axis=0).max()
    return tidied(points, min((SINGLE if single else DOUBLE) * largest, 1e-6 * size))
