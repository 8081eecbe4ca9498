"""Regions: the parts of a domain on which equations hold and integrals run.

Axes count the space coordinates, then time, then each ranged parameter. A `text` is the user's spelling, for printing.
"""

from dataclasses import dataclass, field
from typing import TypeAlias

from pinnc.formula import Formula
from pinnc.geometry.shapes import Shape


@dataclass(frozen=True)
class Whole:
    """All of space and time."""


@dataclass(frozen=True)
class Boundary:
    """The boundary in space at all times, without periodic faces and the pole; or its part on a shape's boundary."""

    shape: Shape | None = None
    text: str = field(default="", compare=False)


@dataclass(frozen=True)
class Interface:
    """The part of a shape's boundary that runs through the inside of the domain. Its normal points out of the shape."""

    shape: Shape
    text: str = field(default="", compare=False)


@dataclass(frozen=True)
class Slice:
    """The closed domain where one coordinate has one value. Inside the domain, its normal points up that axis."""

    axis: int
    value: float
    text: str = field(default="", compare=False)


@dataclass(frozen=True)
class Both:
    parts: tuple["Region", ...]


@dataclass(frozen=True)
class Either:
    parts: tuple["Region", ...]


@dataclass(frozen=True)
class Except:
    kept: "Region"
    removed: "Region"


@dataclass(frozen=True)
class Where:
    """The part of a region that meets a condition on the coordinates."""

    region: "Region"
    condition: Formula
    text: str = field(default="", compare=False)


Region: TypeAlias = Whole | Boundary | Interface | Slice | Both | Either | Except | Where


@dataclass(frozen=True)
class Focus:
    """A place near which functions vary on a length as short as `width`, so that points must crowd toward it."""

    region: Region
    width: float


def sliced_axes(region: Region) -> list[frozenset[int]]:
    """For each piece of a region, the axes on which it has one value."""
    match region:
        case Slice(axis):
            return [frozenset([axis])]
        case Either(parts):
            return list(dict.fromkeys(axes for part in parts for axes in sliced_axes(part)))
        case Both(parts):
            pieces = [frozenset[int]()]
            for part in parts:
                pieces = list(dict.fromkeys(axes | more for axes in pieces for more in sliced_axes(part)))
            return pieces
        case Except(part, _) | Where(part, _):
            return sliced_axes(part)
    return [frozenset()]
