"""What the algorithms of this package need of a `Domain`, which is built on them."""

from typing import Protocol

import numpy as np

from pinnc.geometry.regions import Slice
from pinnc.geometry.shapes import Shape
from pinnc.geometry.surfaces import Frame

SLACK = 1e-9  # of the size of each axis: how far from a region a point may lie, and still be in it


class Body(Protocol):
    def __hash__(self) -> int: ...

    @property
    def shape(self) -> Shape | None: ...

    @property
    def ranges(self) -> tuple[tuple[float, float], ...]: ...

    @property
    def periodic(self) -> tuple[int, ...]: ...

    @property
    def space(self) -> int: ...

    @property
    def axes(self) -> int: ...

    @property
    def lower(self) -> np.ndarray: ...

    @property
    def upper(self) -> np.ndarray: ...

    @property
    def frame(self) -> Frame: ...

    @property
    def pole(self) -> Slice | None: ...
