"""Regions: the parts of a domain on which equations hold and integrals run.

Axes count the space coordinates, then time, then each ranged parameter. A `text` is the user's spelling, for printing.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from pinnc.formula import Formula
from pinnc.geometry.conditions import shapes_in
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


def parts_in(region: Region) -> Iterator[Region]:
    """The region, and all that it is made from or leaves out."""
    yield region
    match region:
        case Both(parts) | Either(parts):
            for part in parts:
                yield from parts_in(part)
        case Except(kept, removed):
            yield from (*parts_in(kept), *parts_in(removed))
        case Where(within, _):
            yield from parts_in(within)


def shapes_of(regions: tuple[Region, ...]) -> Iterator[Shape]:
    for part in (part for region in regions for part in parts_in(region)):
        if isinstance(part, Boundary | Interface) and part.shape:
            yield part.shape
        elif isinstance(part, Where):
            yield from shapes_in(part.condition)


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
