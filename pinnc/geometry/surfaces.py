"""The planes and quadrics that bound shapes and regions."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from pinnc.geometry.shapes import Ball, Box, Polygon, Shape, hull, primitives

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


@functools.lru_cache(maxsize=256)
def outline(shape: Shape, frame: Frame) -> tuple[Surface, ...]:
    """The sides of the shape's primitives that come within the frame. The shape's boundary is a part of them."""
    found: list[Surface] = []
    for primitive in dict.fromkeys(primitives(shape)):
        match primitive:
            case Box(point, _) | Ball((_,) as point, _):  # a ball in one dimension is an interval
                found += sides(frame.narrowed(*hull(primitive)), range(len(point)))
            case Ball(centre, radius):
                found.append(_sphere(np.array(centre), radius, frame))
            case Polygon(vertices):
                corners = np.array(vertices, float)
                ends = zip(corners, np.roll(corners, -1, axis=0), strict=True)
                found += [_edge(start, end, frame) for start, end in ends if (start != end).any()]
    return tuple(surface for surface in found if surface.extent.meets(frame, frame.tolerance))


@functools.lru_cache(maxsize=256)
def vertex_marks(shape: Shape, frame: Frame) -> tuple[Surface, ...]:
    """Planes no larger than a vertex, which end a polygon's edge even where the next edge goes straight on."""
    vertices = [np.array(v) for part in primitives(shape) if isinstance(part, Polygon) for v in part.vertices]
    return tuple(axis_plane(axis, v[axis], frame.narrowed(v, v)) for v in vertices for axis in (0, 1))


def _sphere(centre: np.ndarray, radius: float, frame: Frame) -> Surface:
    diagonal = np.append(np.arange(len(frame.lower)) < len(centre), -(radius**2))
    origin = np.append(centre, frame.lower[len(centre) :])
    return Surface(origin, np.diag(diagonal), frame.narrowed(centre - radius, centre + radius))


def _edge(start: np.ndarray, end: np.ndarray, frame: Frame) -> Surface:
    extent = frame.narrowed(np.minimum(start, end), np.maximum(start, end))
    for axis in (0, 1):
        if extent.size[axis] <= frame.tolerance[axis]:
            return replace(axis_plane(axis, start[axis], extent), extent=extent)
    normal = np.zeros_like(frame.lower)
    normal[:2] = end[1] - start[1], start[0] - end[0]
    return plane(np.append(start, frame.lower[2:]), normal / np.linalg.norm(normal), extent)
