"""The one protocol behind a domain's regions, and the choice between its two kinds: cells, and facets."""

import functools
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from pinnc.geometry import integration, quadrature, sampling
from pinnc.geometry.body import Body
from pinnc.geometry.partition import Partition, partition
from pinnc.geometry.points import Integrand, Points
from pinnc.geometry.regions import Boundary, Focus, Region, Whole, shapes_of
from pinnc.geometry.shapes import Shape
from pinnc.geometry.surfaces import Surface
from pinnc.geometry.tiling import Tiling
from pinnc.geometry.walls import Wall, outline

MOST_WALLS = 48  # beyond which facets are quicker than cells, whose work grows faster than their number


class Layout(Protocol):
    """A region, laid out in parts that no border of some other regions crosses."""

    @property
    def rank(self) -> int:
        """The dimension over all axes, or -1 if the region is empty."""

    @property
    def dimension(self) -> int:
        """The same over space and time."""

    @property
    def stand_in_error(self) -> float:
        """The share of the measure that fixed rules miss, since flat facets stand in for curved walls."""

    def members(self, region: Region) -> np.ndarray:
        """Which of its parts lie in one of the other regions."""

    def measure(self) -> float: ...

    def sample(self, count: int, rng: np.random.Generator, foci: tuple[Focus, ...]) -> Points: ...

    def quadrature(self, count: int, foci: tuple[Focus, ...]) -> Points: ...

    def integrate(
        self, integrand: Integrand, rtol: float, foci: tuple[Focus, ...], limit: int, boxes: Tiling | None
    ) -> tuple[Any, Any]: ...


@dataclass(frozen=True, eq=False)
class CellLayout:
    """Cells follow planes and quadrics exactly, in any dimension."""

    parts: Partition
    stand_in_error: float = 0.0

    @property
    def rank(self) -> int:
        return self.parts.rank

    @property
    def dimension(self) -> int:
        domain, cells = self.parts.domain, self.parts.cells
        return sum(axis < domain.axes - len(domain.ranges) for axis in cells[0].axes) if cells else -1

    def members(self, region: Region) -> np.ndarray:
        return self.parts.holds(region, self.parts.sample_points)

    def measure(self) -> float:
        return sampling.measure(self.parts.domain, self.parts.region)

    def sample(self, count: int, rng: np.random.Generator, foci: tuple[Focus, ...]) -> Points:
        return sampling.sample(self.parts.domain, self.parts.region, count, rng, foci)

    def quadrature(self, count: int, foci: tuple[Focus, ...]) -> Points:
        return quadrature.quadrature(self.parts.domain, self.parts.region, count, foci)

    def integrate(
        self, integrand: Integrand, rtol: float, foci: tuple[Focus, ...], limit: int, boxes: Tiling | None
    ) -> tuple[Any, Any]:
        return integration.integrate(self.parts.domain, integrand, self.parts.region, rtol, foci, limit)


def _suits_cells(wall: Wall) -> bool:
    """Gauss rules on cells lose their accuracy at the rims of a quadric that is slanted in space."""
    if not isinstance(wall, Surface):
        return False
    form = wall.matrix[:-1, :-1]
    return len(wall.axes) < 3 or (not wall.flat and np.array_equal(form, np.diag(np.diag(form))))


@functools.lru_cache(maxsize=1024)
def has_facets(domain: Body, *regions: Region) -> bool:
    """Whether the walls of the domain, or of the regions' shapes, are too free, too many or too intricate for cells."""
    if domain.shape is None or domain.space not in (2, 3):
        return False
    shapes: list[Shape] = [domain.shape, *shapes_of(regions)]
    walls = [outline(shape, domain.frame) for shape in dict.fromkeys(shapes)]
    if any(len(own) > MOST_WALLS or not all(map(_suits_cells, own)) for own in walls):
        return True
    if domain.space == 2 or all(wall.level is not None for own in walls for wall in own):  # type: ignore[union-attr]
        return False
    if not regions:
        return any(partition(domain, region).intricate for region in (Whole(), Boundary()))
    return has_facets(domain) or (len(walls) > 1 and partition(domain, regions[0], regions[1:]).intricate)


@functools.lru_cache(maxsize=512)
def layout(domain: Body, region: Region, others: tuple[Region, ...] = (), foci: tuple[Focus, ...] = ()) -> Layout:
    if has_facets(domain, region, *others) or any(has_facets(domain, one.region) for one in foci):
        from pinnc.geometry.facets.layout import FacetLayout  # slow to import

        return FacetLayout(domain, region, others)
    return CellLayout(partition(domain, region, others))
