"""The planes and quadrics that bound shapes and regions."""

import functools
from dataclasses import dataclass

import numpy as np

EPSILON = float(np.finfo(float).eps)
RESOLUTION = 1e-12  # places that differ by less than this share of the domain are one place


@dataclass(frozen=True, eq=False)
class Frame:
    """A box over all axes."""

    lower: np.ndarray
    upper: np.ndarray

    @functools.cached_property
    def size(self) -> np.ndarray:
        return self.upper - self.lower

    @functools.cached_property
    def tolerance(self) -> np.ndarray:
        return self.margin(RESOLUTION)

    def margin(self, slack: float) -> np.ndarray:
        """A length for each axis: `slack` times the size, plus the rounding of coordinates far from the origin."""
        return slack * self.size + 16 * EPSILON * np.maximum(abs(self.lower), abs(self.upper))

    def holds(self, at: np.ndarray, margin: np.ndarray) -> np.ndarray:
        return ((at >= self.lower - margin) & (at <= self.upper + margin)).all(axis=-1)

    def common(self, other: "Frame") -> "Frame":
        return Frame(np.maximum(self.lower, other.lower), np.minimum(self.upper, other.upper))

    def meets(self, other: "Frame", margin: np.ndarray) -> bool:
        return bool(((self.lower <= other.upper + margin) & (other.lower <= self.upper + margin)).all())

    def narrowed(self, lower: np.ndarray, upper: np.ndarray) -> "Frame":
        """The frame with new limits on its first axes."""
        return Frame(np.append(lower, self.lower[len(lower) :]), np.append(upper, self.upper[len(upper) :]))


@dataclass(frozen=True, eq=False)
class Surface:
    """The zeros of `z @ matrix @ z` within `extent`, where `z = (x - origin, 1)`.

    Each surface has an origin of its own, so that a small sphere far from zero keeps its digits.
    """

    origin: np.ndarray
    matrix: np.ndarray
    extent: Frame

    @functools.cached_property
    def axes(self) -> list[int]:
        """The axes that the equation mentions."""
        return np.flatnonzero(self.matrix[:-1].any(axis=1)).tolist()

    @functools.cached_property
    def flat(self) -> bool:
        return not self.matrix[:-1, :-1].any()

    @functools.cached_property
    def level(self) -> float | None:
        """The coordinate of a plane that is square to an axis."""
        if not self.flat or len(self.axes) != 1:
            return None
        return float(self.origin[self.axes[0]] - self.matrix[-1, -1] / (2 * self.matrix[self.axes[0], -1]))

    @property
    def levels(self) -> list[float]:
        """The zeros of an equation in one coordinate."""
        middle, spread = self.crossings(self.origin, self.axes[0])
        ways = (0,) if spread is None else (-1, 1) if spread >= 0 else ()
        return [float(middle + way * np.sqrt(spread or 0.0)) for way in ways]

    def value_and_gradient(self, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        offset, linear = at - self.origin, self.matrix[-1, :-1]
        half = np.broadcast_to(linear, offset.shape) if self.flat else offset @ self.matrix[:-1, :-1] + linear
        return np.einsum("...i,...i", offset, half + linear) + self.matrix[-1, -1], 2 * half

    def normal(self, at: np.ndarray) -> np.ndarray:
        gradient = self.value_and_gradient(at)[1]
        return gradient / np.linalg.norm(gradient, axis=-1, keepdims=True)

    def touches(self, at: np.ndarray, margin: np.ndarray) -> np.ndarray:
        if self.level is not None:  # a box in many dimensions has hundreds of these, and a point is near few
            near = abs(at[:, self.axes[0]] - self.level) <= margin[self.axes[0]]
            if near.any():
                near[near] = self.extent.holds(at[near], margin)
            return near
        value, gradient = self.value_and_gradient(at)
        return (abs(value) <= np.linalg.norm(gradient * margin, axis=-1)) & self.extent.holds(at, margin)

    def touching(self, at: np.ndarray, margin: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The indices of the points that it touches, with its value and gradient there."""
        rows = np.flatnonzero(self.touches(at, margin))
        return rows, *(self.value_and_gradient(at[rows]) if len(rows) else (at[:0, 0], at[:0]))

    def crossings(self, at: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray | None]:
        """Lines along an axis cross at `middle ± sqrt(spread)`, or only at `middle` if there is no spread."""
        foot = at.copy()
        foot[..., axis] = self.origin[axis]
        value, gradient = self.value_and_gradient(foot)
        square, slope = self.matrix[axis, axis], gradient[..., axis]
        if square == 0:
            return self.origin[axis] - value / np.where(slope == 0, np.nan, slope), None
        shift = -slope / (2 * square)
        return self.origin[axis] + shift, shift**2 - value / square


def plane(point: np.ndarray, normal: np.ndarray, extent: Frame) -> Surface:
    matrix = np.zeros((len(point) + 1,) * 2)
    matrix[-1, :-1] = matrix[:-1, -1] = normal / 2
    return Surface(point, matrix, extent)


def axis_plane(axis: int, value: float, frame: Frame) -> Surface:
    along = np.arange(len(frame.lower)) == axis
    extent = Frame(np.where(along, value, frame.lower), np.where(along, value, frame.upper))
    return plane(extent.lower, along.astype(float), extent)


def sides(frame: Frame, axes: range) -> list[Surface]:
    return [axis_plane(axis, limits[axis], frame) for axis in axes for limits in (frame.lower, frame.upper)]
