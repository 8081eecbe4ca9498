"""Shapes in space, as plain records."""

from dataclasses import dataclass
from typing import TypeAlias

Point: TypeAlias = tuple[float, ...]


@dataclass(frozen=True)
class Box:
    lower: Point
    upper: Point


@dataclass(frozen=True)
class Ball:
    centre: Point
    radius: float


@dataclass(frozen=True)
class Polygon:
    """A simple polygon, with its vertices in either order."""

    vertices: tuple[Point, ...]


@dataclass(frozen=True)
class Union:
    parts: tuple["Shape", ...]


@dataclass(frozen=True)
class Intersection:
    parts: tuple["Shape", ...]


@dataclass(frozen=True)
class Difference:
    kept: "Shape"
    removed: "Shape"


Shape: TypeAlias = Box | Ball | Polygon | Union | Intersection | Difference
