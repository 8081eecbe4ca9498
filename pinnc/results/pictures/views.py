"""Which sections of a quantity are drawn, and what they are called."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import sympy

from pinnc.geometry import Domain, Union
from pinnc.geometry.regions import shapes_of
from pinnc.geometry.shapes import hull
from pinnc.results.bodies import Body, is_interface, shape_of
from pinnc.results.patchworks import tiling_of
from pinnc.results.pictures.canvas import label
from pinnc.results.quantity import Quantity
from pinnc.results.sections import Section, home
from pinnc.verdict import Deviations

MOST_COMPONENTS = 12  # that get a panel, or a line in a legend, each
INSTANTS_A_BOX, MOST_INSTANTS = 4, 600  # on a map, which has about that many pixels


@dataclass(frozen=True, eq=False)
class View:
    """A quantity, with the axes that the user has fixed, and those that are asked to span the picture.

    The quantities `beside` it stand in for it in other bodies. `cut` and `angles` are the user's, for a solid.
    """

    quantity: Quantity
    fixed: Mapping[int, float]
    asked: tuple[int, ...] = ()
    bodies: tuple[Body, ...] = ()
    beside: tuple[Quantity, ...] = ()
    cut: Mapping[int, float] = field(default_factory=dict)
    angles: tuple[float, float] | None = None
    deviations: Deviations | None = None  # of a fit, whose curves have bands
    known: tuple[float, float] = (-np.inf, np.inf)  # the part of a curve on which extremes are marked

    @property
    def text(self) -> str:
        return ", ".join(one.text for one in (self.quantity, *self.beside))

    @property
    def is_phase(self) -> bool:
        return not self.quantity.components.shape and isinstance(self.quantity.components.item(), sympy.atan2)

    def on(self, body: Body | None) -> Quantity:
        return next((one for one in self.beside if one.fills(body)), self.quantity)

    @functools.cached_property
    def homes(self) -> tuple[Body, ...]:
        """The bodies in which it may have values. An interface in a solid is seen on the smaller of its bodies."""
        found = tuple(body for body in self.bodies if self.on(body).fills(body) is not False) or self.bodies
        regions = tuple(self.quantity.regions)
        shapes = list(filter(None, map(shape_of, regions)))
        apart = not any(all(body.lies_in.get(shape, True) for shape in shapes) for body in self.bodies)
        if self.space == 3 and (apart or any(map(is_interface, regions))):
            sides = [body for body in found if any(map(body.lies_in.get, shapes_of(regions)))]
            return tuple(sorted(sides, key=lambda body: np.ptp(hull(body.shape), axis=0).prod())[:1]) or found
        return found

    @functools.cached_property
    def domain(self) -> Domain:
        """Of its `homes` alone, so that a small body fills its picture."""
        shapes = tuple(body.shape for body in self.homes)
        if len(shapes) == len(self.bodies):
            return self.quantity.covered
        return replace(self.quantity.covered, shape=Union(shapes) if shapes[1:] else shapes[0], periodic=())

    @property
    def is_solid(self) -> bool:
        """Whether it is seen on the surface of a solid."""
        return self.space == 3 and {0, 1, 2} <= {*self.free} and bool(self.bodies) and not self.asked

    @property
    def free(self) -> tuple[int, ...]:
        """The axes along which it varies: those that are asked for first."""
        constant = {*self.fixed, *self.quantity.slices}
        return tuple(axis for axis in dict.fromkeys(self.asked + self.quantity.axes) if self._varies(axis, constant))

    def _varies(self, axis: int, constant: set[int]) -> bool:
        return axis in self.quantity.axes and axis not in constant

    @property
    def space(self) -> int:
        return self.quantity.problem.domain.space

    @property
    def time(self) -> int | None:
        """The axis of time, if the quantity varies along it."""
        return self.space if self.quantity.problem.domain.time and self.space in self.free else None

    @property
    def first_parameter(self) -> int:
        domain = self.quantity.problem.domain
        return domain.axes - len(domain.ranges)

    @property
    def titles(self) -> list[str]:
        return list(map(", ".join, zip(*(one.titles for one in (self.quantity, *self.beside)), strict=True)))

    @property
    def shown(self) -> dict[int, str]:
        """The titles of the components that are drawn one by one: of a long vector, a few from end to end."""
        titles = self.titles
        count = len(titles) if len(titles) <= MOST_COMPONENTS else MOST_COMPONENTS // 2
        chosen = np.linspace(0, len(titles) - 1, count)
        return {index: titles[index] for index in np.round(chosen).astype(int).tolist()}

    def name(self, axis: int) -> str:
        problem = self.quantity.problem
        return label(problem.coordinates[axis].name if self.quantity.placement else problem.labels[axis])

    def across(self, axis: int) -> str:
        """The name of an axis, with the unit that a data file gave it."""
        return self.with_unit(self.name(axis))

    def with_unit(self, name: str) -> str:
        return label(f"{name} ({unit})") if (unit := self.quantity.problem.units.get(name)) else name

    @property
    def unplaced(self) -> "View":
        """On the fixed domain, where patches and layers keep their shape. Its axes are named as in `x/L`."""
        if not (placement := self.quantity.placement):
            return self
        domain = placement.problem.domain
        through = placement.fixed(np.array([home(placement.hull, self.fixed)]))[0].clip(domain.lower, domain.upper)
        return replace(self, quantity=self.quantity.unplaced, fixed={axis: through[axis] for axis in self.fixed})

    def section(self, axes: Sequence[int]) -> Section:
        quantity, domain = self.quantity, self.domain
        through = home(domain, {**self.fixed, **quantity.slices})
        bounded = not set(quantity.axes) >= set(range(domain.space))
        lacking = tuple(axis for axis in range(domain.axes) if axis not in quantity.axes)
        section = Section(domain, tuple(axes), through, tuple(quantity.foci), bounded, 0, quantity.placement, lacking)
        section = replace(section, bodies=() if bounded else self.homes)
        if self.time in axes and (tiling := tiling_of(quantity.trained)):
            levels = len(np.unique(tiling.lower[:, self.space]))
            return replace(section, instants=min(INSTANTS_A_BOX * levels, MOST_INSTANTS))
        return section

    def series(self, axes: Sequence[int], along: int, count: int) -> list[Section]:
        """One section at several values of another coordinate. Those in space keep clear of the walls."""
        section, margin = self.section(axes), int(along < self.space)
        values = section.even_ticks(along, count + 2 * margin)
        return [section.moved(along, value) for value in values[margin : margin + count]]

    def sections(self) -> list[Section]:
        """What shows most: a curve or a family of them, one map, snapshots, or three planes through the middle."""
        free = self.free
        if asked := [axis for axis in self.asked if axis in free]:
            return [self.section(asked)]
        if len(free) == 2 and free[0] < self.first_parameter <= free[1]:
            return self.series(free[:1], free[1], 5)
        if len(free) <= 2:
            return [self.section(free)]
        if free[2] < self.space:
            return [self.section(pair) for pair in itertools.combinations(free[:3], 2)]
        return self.series(free[:2], free[2], 4 if free[2] == self.time else 3)

    def caption(self, section: Section, axes: Sequence[int] | None = None) -> str:
        """The values of the coordinates that the section holds fixed."""
        constant = [axis for axis in (self.quantity.axes if axes is None else axes) if axis not in section.axes]
        size = section.domain.upper - section.domain.lower
        values = np.where(np.abs(section.through) < 1e-12 * size, 0.0, section.through)
        parts = [f"{self.name(axis)} = {values[axis]:.4g}" for axis in constant]
        return ", ".join(parts if len(parts) <= 3 else [*parts[:2], "…"])

    def values(self, section: Section, at: np.ndarray) -> np.ndarray:
        """The components at any points, as (count, components), with NaN where there is no finite value."""
        inside, values = section.contains(at), np.full((len(at), self.quantity.components.size), np.nan)
        for quantity in (self.quantity, *self.beside):
            values[inside] = quantity.where_defined(at[inside])
            inside &= np.isnan(values[:, 0])
        return np.where(np.isfinite(values), values, np.nan)
