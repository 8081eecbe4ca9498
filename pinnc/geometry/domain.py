"""The domain: a shape in space, an interval of time and the ranges of parameters."""

from dataclasses import dataclass

from pinnc.geometry.shapes import Box, Shape


@dataclass(frozen=True)
class Domain:
    shape: Shape | None
    time: tuple[float, float] | None = None
    ranges: tuple[tuple[float, float], ...] = ()
    periodic: tuple[int, ...] = ()

    @property
    def space(self) -> int:
        return len(self.shape.lower) if isinstance(self.shape, Box) else 0

    @property
    def axes(self) -> int:
        return self.space + (self.time is not None) + len(self.ranges)
