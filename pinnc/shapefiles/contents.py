"""What the reader of each format returns, or raises."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from pinnc.geometry.mesh import Mesh

MAX_FACETS = 5_000_000  # or elements
MAX_NAMES = 10_000
SIZES = 1e-30, 1e30  # within which products of coordinates stay finite and distinct from 0
SHARE = "make the bodies share their common borders; in Gmsh, `BooleanFragments` does"


class Contents(NamedTuple):
    """Its meshes may have vertices that no facet uses."""

    whole: Mesh
    bodies: Mapping[str, Callable[[], Mesh]]


class Refusal(Exception):
    """The message goes on from the name of the file."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message, hint)
        self.message, self.hint = message, hint


def damaged(how: str) -> Refusal:
    return Refusal(f"is damaged: {how}", "export it again, or copy it again if it was cut short")


def check_count(count: int, limit: int, what: str, hint: str) -> None:
    if count > limit:
        raise Refusal(f"has {count:,} {what}, and the limit is {limit:,}", hint)


def check_coordinates(points: np.ndarray) -> None:
    if not np.isfinite(points).all():
        raise damaged("a coordinate is not a finite number")
    if (largest := float(abs(points).max(initial=0))) > SIZES[1] or 0 < largest < SIZES[0]:
        raise Refusal(f"has coordinates of the size {largest:.3g}", "export it again, in another unit")


def name_in(data: bytes) -> str:
    """As `check` can print it and a file can spell it: with no control character, and no double quote."""
    return "".join(one if one.isprintable() else " " for one in data.decode(errors="replace")).replace('"', "'").strip()


def near(point: np.ndarray) -> str:
    return f"near ({', '.join(f'{one + 0.0:.6g}' for one in point)})"
