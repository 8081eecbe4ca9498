"""The domain: a shape in space, an interval of time and the ranges of parameters."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pinnc.geometry import faces, membership, relations
from pinnc.geometry.body import SLACK
from pinnc.geometry.faces import Corner, Face
from pinnc.geometry.layouts import has_facets, layout
from pinnc.geometry.mesh import Mesh
from pinnc.geometry.partition import partition
from pinnc.geometry.points import Integrand, Points
from pinnc.geometry.regions import Boundary, Focus, Region, Slice, Whole, shapes_of
from pinnc.geometry.shapes import Extrusion, Mapped, Shape, Union, hull, leaves, operands
from pinnc.geometry.surfaces import Frame
from pinnc.geometry.tiling import Tiling
from pinnc.geometry.transforms import reordered


@dataclass(frozen=True)
class Symmetry:
    """The shape is a section of a round body. It has 1 direction of `hoops` about a line, and 2 about a point."""

    radial: int  # the axis that is the distance from that line or point
    hoops: int


@dataclass(frozen=True)
class Domain:
    """Axes count space, then time, then the ranged parameters.

    A region whose parts differ in dimension is measured and sampled on those of the highest. Measures are those
    of the shape itself, whatever its `symmetry`.
    """

    shape: Shape | None
    time: tuple[float, float] | None = None
    ranges: tuple[tuple[float, float], ...] = ()
    periodic: tuple[int, ...] = ()
    symmetry: Symmetry | None = None

    @property
    def space(self) -> int:
        return self.axes - len(self._intervals)

    @property
    def axes(self) -> int:
        return len(self.frame.lower)

    @property
    def lower(self) -> np.ndarray:
        return _bounds(self).lower.copy()

    @property
    def upper(self) -> np.ndarray:
        return _bounds(self).upper.copy()

    @property
    def frame(self) -> Frame:
        """A box around the domain, whose size sets every tolerance. It may be larger than `lower` to `upper`."""
        return _frame(self)

    @property
    def pole(self) -> Slice | None:
        """The line or point of the symmetry, if the domain reaches it. It lies inside the body, and is no boundary."""
        if self.symmetry is None or self.lower[self.symmetry.radial] > SLACK * self.upper[self.symmetry.radial]:
            return None
        return Slice(self.symmetry.radial, 0.0)

    def on_pole(self, region: Region) -> bool:
        """Whether a part of the region, of its own dimension, lies in the `pole`."""
        if self.pole is None:
            return False
        return bool(layout(self, region).members(self.pole).any())

    @property
    def boundaries(self) -> dict[str, Region]:
        """The parts of the boundary that the shape's files name."""
        return _boundaries(self)

    def has_facets(self, *regions: Region) -> bool:
        """Whether these regions, or else the domain, are laid out in facets. `faces` and `corners` then know little."""
        return has_facets(self, *regions)

    def stand_in_error(self, regions: Iterable[Region] = ()) -> float:
        """By what share a file's curves may miss its true walls, or the fixed rules on these regions their measure."""
        regions = tuple(regions)
        shapes = shapes_of((Boundary(self.shape), *regions))
        meshes = (one.error for shape in shapes for one in leaves(shape) if isinstance(one, Mesh))
        return max([0.0, *meshes, *(abs(layout(self, region).stand_in_error) for region in regions)])

    @property
    def _intervals(self) -> tuple[tuple[float, float], ...]:
        return self.ranges if self.time is None else (self.time, *self.ranges)

    def dimension(self, region: Region) -> int:
        """The region's dimension in space and time, or -1 if it is empty."""
        return layout(self, region).dimension

    def is_empty(self, region: Region) -> bool:
        return layout(self, region).rank < 0

    def measure(self, region: Region) -> float:
        """Length, area or volume in space and time. Each point of a finite region counts 1."""
        return layout(self, region).measure()

    def on_boundary(self, region: Region) -> bool:
        """Whether the region lies in the boundary in space, and is not empty."""
        return relations.on_boundary(self, region)

    def contains(self, region: Region, at: np.ndarray, slack: float = SLACK) -> np.ndarray:
        """Which points of shape (count, axes) lie in the region, to within `slack` times the size of each axis."""
        return membership.contains(self, region, np.asarray(at, float), self.frame.margin(slack))

    def normals(self, region: Region, at: np.ndarray, slack: float = SLACK) -> np.ndarray:
        """Outward on the boundary, up the axis on an inner slice, out of the shape on an interface, and else zero."""
        return membership.normals(self, region, np.asarray(at, float), self.frame.margin(slack))

    def overlap(self, first: Region, second: Region) -> bool:
        """Whether the regions have one dimension, and share a part of it."""
        return relations.overlap(self, first, second)

    def split(self, regions: Sequence[Region]) -> list[tuple[Region, tuple[int, ...]]]:
        """The boundary in disjoint parts, each with the indices of the regions that cover it, if any."""
        return relations.split(self, regions)

    def faces(self) -> tuple[Face, ...]:
        return faces.faces(self)

    def corners(self) -> tuple[Corner, ...]:
        """The corners of a shape in two dimensions. Other shapes have none."""
        return faces.corners(self)

    def sample(self, region: Region, count: int, rng: np.random.Generator, foci: Iterable[Focus] = ()) -> Points:
        """Exactly `count` evenly scattered points, half of them graded toward the foci; or all of a finite region."""
        return layout(self, region, (), foci := tuple(foci)).sample(count, rng, foci)

    def quadrature(self, region: Region, count: int, foci: Iterable[Focus] = ()) -> Points:
        """A fixed rule of about `count` points. A focus of width 0 marks a place where the integrand may break."""
        return layout(self, region, (), foci := tuple(foci)).quadrature(count, foci)

    def integrate(
        self,
        f: Integrand,
        region: Region,
        rtol: float = 1e-8,
        foci: Iterable[Focus] = (),
        limit: int = 500_000,
        boxes: Tiling | None = None,
    ) -> tuple[Any, Any]:
        """The integral of `f` and its estimated error, from at most `limit` values.

        `f` maps `Points` to an array of shape (count, ...). The aim is an error of `rtol` times the integral of `|f|`.
        On facets the error includes theirs, and the rule starts from `boxes` in which `f` is smooth, if there are any.
        """
        return layout(self, region, (), foci := tuple(foci)).integrate(f, rtol, foci, limit, boxes)


@functools.lru_cache(maxsize=256)
def _frame(domain: Domain) -> Frame:
    lower, upper = ((), ()) if domain.shape is None else hull(domain.shape)
    first, last = np.reshape(domain._intervals, (-1, 2)).T
    return Frame(np.append(lower, first).astype(float), np.append(upper, last).astype(float))


@functools.lru_cache(maxsize=256)
def _bounds(domain: Domain) -> Frame:
    """The smallest box around the domain. Cells have constant limits on their first axis, so each axis takes a turn."""
    if has_facets(domain):
        from pinnc.geometry.facets.features import extent  # slow to import

        return extent(replace(domain, symmetry=None))  # whose pole is known only from these bounds
    if domain.shape is None or not (operands(domain.shape) or len(list(leaves(domain.shape))) > 1):
        return domain.frame
    limits = []
    for axis in range(domain.space):
        turned = Domain(reordered(domain.shape, np.roll(range(domain.space), -axis).tolist()))
        cells = partition(turned, Whole()).cells
        ends = [float(sheet.height(cell.centre)) for cell in cells for sheet in cell.limits[0]]
        limits.append((min(ends), max(ends)))
    return domain.frame.common(domain.frame.narrowed(*np.transpose(limits)))


@functools.lru_cache(maxsize=256)
def _boundaries(domain: Domain) -> dict[str, Region]:
    def named(part: Shape, name: str) -> Shape | None:
        match part:
            case Mesh():
                return part.boundary(name) if name in part.boundaries else None
            case Extrusion(base, _):
                return (own := named(base, name)) and replace(part, base=own)
            case Mapped(inner, _, _):
                return (own := named(inner, name)) and replace(part, shape=own)  # type: ignore[arg-type]
        found = tuple(filter(None, (named(one, name) for one in operands(part))))
        return Union(found) if len(found) > 1 else next(iter(found), None)

    meshes = (one for one in (leaves(domain.shape) if domain.shape else ()) if isinstance(one, Mesh))
    names = dict.fromkeys(name for mesh in meshes for name in mesh.boundaries)
    return {name: Boundary(named(domain.shape, name), f'boundary("{name}")') for name in names if domain.shape}
