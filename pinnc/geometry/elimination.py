"""Eliminating an axis from surfaces: the shadows of their silhouettes and of their crossings."""

import numpy as np
from numpy.polynomial import Polynomial

from pinnc.geometry.surfaces import RESOLUTION, Frame, Surface, axis_plane, plane


class TooIntricate(Exception):
    """The surfaces cross in more ways, or in curves of higher degree, than cells can follow."""


def silhouette(surface: Surface, axis: int) -> list[Surface]:
    """Where lines along the axis begin or cease to cross the surface."""
    if surface.flat:
        return []
    matrix, row = surface.matrix, surface.matrix[axis]
    if row[axis] == 0:  # the crossing runs off to infinity where its coefficient vanishes
        slope = plane(surface.origin, row[:-1], surface.extent).matrix
        slope[-1, -1] = row[-1]
        return _surfaces(surface.origin, slope, surface.extent)
    return _surfaces(surface.origin, _difference(matrix, np.outer(row, row) / row[axis]), surface.extent)


def crossing(first: Surface, second: Surface, axis: int) -> list[Surface]:
    """Where lines along the axis meet both surfaces at one point."""
    if first.level is not None and second.level is not None:
        return []
    extent = first.extent.common(second.extent)
    # The origin of the smaller curved surface loses the fewest digits.
    first, second = sorted((first, second), key=lambda s: (s.flat, float(s.extent.size[s.axes].max())))
    kept, other = first.matrix, _moved(second, first.origin)
    if not second.flat and kept[axis, axis] and other[axis, axis]:  # two spheres meet in a plane
        other = _difference(other / other[axis, axis], kept / kept[axis, axis])
    if not other[axis].any():
        return _surfaces(first.origin, other, extent)
    if other[:-1, :-1].any():
        return _conic_crossings(Surface(first.origin, kept, extent), Surface(first.origin, other, extent), axis)
    substitution = np.eye(len(kept))
    substitution[axis] = -np.append(other[-1, :-1], other[-1, -1] / 2) / other[-1, axis]
    substitution[axis, axis] = 0
    return _surfaces(first.origin, _transformed(kept, substitution), extent)


def _conic_crossings(first: Surface, second: Surface, axis: int) -> list[Surface]:
    """Two conics meet at the roots of their resultant, a quartic in the other coordinate."""
    others = {*first.axes, *second.axes} - {axis}
    if len(others) > 1:
        raise TooIntricate
    if not others:
        return []
    across = others.pop()
    scale = first.extent.size[across] or 1.0

    def coefficients(m: np.ndarray) -> tuple[Polynomial, ...]:
        x = Polynomial([0, scale])
        constant = m[-1, -1] + 2 * m[across, -1] * x + m[across, across] * x**2
        return Polynomial([m[axis, axis]]), 2 * (m[axis, -1] + m[axis, across] * x), constant

    (a, b, c), (d, e, f) = coefficients(first.matrix), coefficients(second.matrix)
    resultant = b * f - e * c
    if a.coef[0] or d.coef[0]:
        resultant = (a * f - d * c) ** 2 - (a * e - d * b) * resultant
    roots = resultant.trim(RESOLUTION * np.abs(resultant.coef).max()).roots()
    values = first.origin[across] + scale * roots.real[abs(roots.imag) < 1e-6]  # a tangency splits into a complex pair
    lower, upper = first.extent.lower[across], first.extent.upper[across]
    return [axis_plane(across, value, first.extent) for value in values if lower <= value <= upper]


def _moved(surface: Surface, origin: np.ndarray) -> np.ndarray:
    """The surface's matrix about another origin."""
    shift = np.eye(len(surface.matrix))
    shift[:-1, -1] = origin - surface.origin
    return shift.T @ surface.matrix @ shift


def _transformed(matrix: np.ndarray, change: np.ndarray) -> np.ndarray:
    return _without_noise(change.T @ matrix @ change, abs(change.T) @ abs(matrix) @ abs(change))


def _difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return _without_noise(first - second, abs(first) + abs(second))


def _without_noise(matrix: np.ndarray, magnitude: np.ndarray) -> np.ndarray:
    """Entries that cancelled to rounding become zero, so that the axes of a surface can be read from its matrix."""
    return np.where(abs(matrix) <= 1e-14 * magnitude, 0.0, matrix)


def _surfaces(origin: np.ndarray, matrix: np.ndarray, extent: Frame) -> list[Surface]:
    surface = Surface(origin, matrix, extent)
    return [surface] if surface.axes else []
