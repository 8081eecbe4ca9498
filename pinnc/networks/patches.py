"""A function as many local networks: on each box of a tiling, a hidden layer of sines and a trained output layer."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pinnc.geometry.tiling import Tiling
from pinnc.spec import Derivative

RADIUS = 0.25  # of the frequencies, for each degree: more wastes units on what is not there, and less loses digits
WIDEST = 0.6  # the same, if few digits are needed
SCATTER = 0.1  # for each axis, scattered frequencies follow a line worse by about its square
PRIMES = (2, 3, 5)
BOXES = 256  # whose derivatives are formed at once


@dataclass(frozen=True, eq=False)
class Patchwork:
    """On each box, the sum of `a*cos(w.z) + b*sin(w.z)` over the frequencies w, where z is the point scaled to [-1, 1].

    `frequencies` is (axes, pairs), and its first column is zero. `weights` is (boxes, 2*pairs), with a and b in turn.
    """

    tiling: Tiling
    frequencies: np.ndarray
    weights: np.ndarray
    sizes: np.ndarray | None = None  # of the values on each box, if they were trained to that size

    def units(self, box: int | np.ndarray, at: np.ndarray) -> np.ndarray:
        """The hidden layer of one box as `cos + i*sin`: (points, pairs)."""
        # By the half angle, since NumPy's tangent is vectorized and its sine and cosine are not.
        halves = (at - self.tiling.middle[box]) / self.tiling.half[box] @ (self.frequencies / 2)
        units, tangents = np.empty(halves.shape, complex), np.tan(halves, out=halves)
        np.add(1, np.square(tangents, out=units.real), out=units.real)
        np.divide(np.multiply(2, tangents, out=units.imag), units.real, out=units.imag)  # sin = 2*tan/(1 + tan^2)
        np.subtract(1, np.multiply(tangents, units.imag, out=tangents), out=units.real)  # cos = 1 - tan*sin
        return units

    def symbols(self, derivatives: Sequence[Derivative], boxes: list[int] | slice = slice(None)) -> np.ndarray:
        """The factor by which each derivative multiplies each unit: (boxes, derivatives, pairs)."""
        rates = 1j * self.frequencies / self.tiling.half[boxes, :, None]
        found = [sum(factor * rates[:, list(axes)].prod(axis=1) for axes, factor in one) for one in derivatives]
        return np.stack(found, axis=1)

    def jets(self, derivatives: Sequence[Derivative], at: np.ndarray) -> np.ndarray:
        """(derivatives, points). A point outside every box gets the nearest one's values."""
        jets, groups = np.empty((len(derivatives), len(at))), list(grouped(self.tiling.owners(at)))
        for first in range(0, len(groups), BOXES):
            some, boxes = groups[first : first + BOXES], [box for box, _ in groups[first : first + BOXES]]
            readers = self.weights.view(complex)[boxes, None] * self.symbols(derivatives, boxes).conj()
            for (box, rows), reader in zip(some, readers.view(float), strict=True):
                jets[:, rows] = reader @ self.units(box, at[rows]).view(float).T
        return jets


def grouped(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each label that occurs, with the indices at which it does."""
    order = np.argsort(labels, kind="stable")
    found, starts = np.unique(labels[order], return_index=True)
    return zip(found.tolist(), np.split(order, starts[1:]), strict=False)


def width(axes: int, degree: int) -> int:
    """The units of a local network that does about as well as the polynomials of this degree."""
    return 2 * (math.comb(degree + axes, axes) // 2 + 1)


@functools.cache
def frequencies(axes: int, degree: int, accuracy: float = 0.0) -> np.ndarray:
    """Zero, then Halton's points in half a ball.

    Sines follow a straight line to about `(radius/4)^degree/(degree + 1)!`, and their weights grow as that falls.
    So the radius is as large as an `accuracy` allows.
    """
    pairs, radius = (
        width(axes, degree) // 2,
        4 * (accuracy * SCATTER ** (2 * axes - 1) * math.factorial(degree + 1)) ** (1 / degree),
    )
    radius = min(max(radius, RADIUS * degree), WIDEST * degree)
    if axes == 1:
        return radius * np.sin(np.linspace(0, np.pi / 2, pairs))[None]
    index, points = np.arange(1, 4 * pairs), np.zeros((axes, 4 * pairs - 1))
    for row, base in zip(points, PRIMES, strict=False):
        for digit in range(12):
            row += index // base**digit % base / base ** (digit + 1)
    points[1:] = 2 * points[1:] - 1
    inside = points[:, np.linalg.norm(points, axis=0) < 1]
    return radius * np.column_stack([np.zeros(axes), inside[:, : pairs - 1]])
