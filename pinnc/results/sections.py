"""Sections of the domain: some axes vary, and the others keep one value."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinnc.diagnostics import error, suggest
from pinnc.geometry import Domain, Focus, Shape, Slice, Union, Whole
from pinnc.geometry.body import SLACK
from pinnc.geometry.surfaces import Surface
from pinnc.geometry.tiling import Tiling
from pinnc.geometry.walls import outline
from pinnc.model.problem import ScalarProblem
from pinnc.results.bodies import Body
from pinnc.results.placement import Placement
from pinnc.results.quantity import Quantity
from pinnc.results.reach import HINT

GRADING = np.geomspace(0.125, 16, 15)  # distances from a focus, in its widths
MOST_CORNERS = 200  # along one axis, that get ticks


@dataclass(frozen=True)
class Section:
    """The points that differ from `through` only along `axes`. With `bounded`, only the bounding box limits them."""

    domain: Domain
    axes: tuple[int, ...]
    through: tuple[float, ...]
    foci: tuple[Focus, ...] = ()
    bounded: bool = False
    instants: int = 0  # the least number of `ticks` along time
    placement: Placement | None = None  # if sizes vary: `domain` is then its hull, and foci are on the fixed domain
    lacking: tuple[int, ...] = ()  # the axes that do not matter to what is drawn, and so need not be inside
    bodies: tuple[Body, ...] = ()
    within: Shape | None = None  # one of them, which alone counts as inside

    @property
    def is_in_space(self) -> bool:
        """Whether it spans a plane or more of a fixed shape that has facets."""
        space = self.domain.space
        spanned = sum(axis < space for axis in self.axes)
        return space in (2, 3) and spanned > 1 and not (self.bounded or self.placement)

    @property
    def solid(self) -> Shape:
        """A shape that has the walls of all the bodies."""
        assert self.domain.shape
        return Union((self.domain.shape, *(body.shape for body in self.bodies)))

    @property
    def has_all_corners(self) -> bool:
        """Whether its `ticks` have room for each wall that is square to an axis."""
        return all(len(_levels(self.domain, self.solid, axis)) <= MOST_CORNERS for axis in self.axes)

    def moved(self, axis: int, value: float) -> "Section":
        return replace(self, through=(*self.through[:axis], float(value), *self.through[axis + 1 :]))

    def even_ticks(self, axis: int, count: int) -> np.ndarray:
        return np.linspace(self.domain.lower[axis], self.domain.upper[axis], count)

    def ticks(self, axis: int, count: int, corners: bool = True) -> np.ndarray:
        """Even ticks, with more in each layer, and at the `corners` of the bodies."""
        even = self.even_ticks(axis, max(count, self.instants * (axis == self.domain.space)))
        fixed = self.placement.problem.domain if self.placement else self.domain
        marks, spacing = [np.empty(0)], (fixed.upper - fixed.lower)[axis] / (len(even) - 1)
        if corners and fixed.shape and axis < fixed.space:
            marks.append(_levels(fixed, fixed.shape if self.placement else self.solid, axis)[:MOST_CORNERS])
        for focus in self.foci:
            if isinstance(focus.region, Slice) and focus.region.axis == axis:
                steps = GRADING * focus.width
                steps = steps[steps < 3 * spacing]
                marks.append(focus.region.value + np.r_[-steps, 0, steps])
        marked, same = self.placed(axis, np.concatenate(marks)), 1e-8 * (even[-1] - even[0])
        ticks = np.sort(np.r_[even, marked[(even[0] + same < marked) & (marked < even[-1] - same)]])
        return ticks[np.diff(ticks, prepend=-np.inf) > same]

    def placed(self, axis: int, marks: np.ndarray) -> np.ndarray:
        """The user's coordinates of some of the fixed domain, on the line along an axis."""
        if not (self.placement and axis in self.placement.axes and len(marks)):
            return marks
        line = np.tile(self._fixed, (len(marks), 1))
        line[:, axis] = marks
        return self.placement.user(line)[:, axis]

    @property
    def _fixed(self) -> np.ndarray:
        through = np.array(self.through)
        return self.placement.fixed(through[None])[0] if self.placement else through

    def cut(self, tiling: Tiling) -> Tiling:
        """The boxes that it meets. Where it lies in a face, those above it, unless the face is the last."""
        through, last = self._fixed, tiling.upper.max(axis=0)
        met = (tiling.lower <= through) & ((through < tiling.upper) | (tiling.upper == last))
        return tiling.only(np.delete(met, self.axes, axis=1).all(axis=1))

    def grid(self, ticks: Sequence[np.ndarray]) -> np.ndarray:
        """Every combination of the ticks, the last axis fastest, as (count, all axes)."""
        at = np.tile(self.through, (math.prod(map(len, ticks)), 1))
        for axis, column in zip(self.axes, np.meshgrid(*ticks, indexing="ij", copy=False), strict=True):
            at[:, axis] = column.ravel()
        return at

    def contains(self, at: np.ndarray) -> np.ndarray:
        if self.placement and not self.bounded:
            return self.placement.contains(at, set(range(self.domain.axes)).difference(self.lacking), SLACK)
        domain = replace(self.domain, shape=self.within) if self.within else self.domain
        return np.ones(len(at), bool) if self.bounded else domain.contains(Whole(), at)


def _levels(domain: Domain, shape: Shape, axis: int) -> np.ndarray:
    """Of the walls that are square to an axis."""
    walls = (one for one in outline(shape, domain.frame) if isinstance(one, Surface) and one.axes == [axis])
    return np.unique([wall.level for wall in walls if wall.level is not None])


def home(domain: Domain, fixed: Mapping[int, float]) -> tuple[float, ...]:
    """Where a coordinate stands unless it is given: at the end of time, and else in the middle."""
    point = (domain.lower + domain.upper) / 2
    if domain.space > 3 and not domain.contains(Whole(), point[None])[0]:  # a plane through a hole may miss the rest
        inside = domain.sample(Whole(), 256, np.random.default_rng(0)).at[:, : domain.space]
        point[: domain.space] = inside[np.linalg.norm(inside - point[: domain.space], axis=1).argmin()]
    if domain.time:
        point[domain.space] = domain.time[1]
    return tuple(float(fixed.get(axis, value)) for axis, value in enumerate(point))


def axis_named(problem: ScalarProblem, name: str, place: str) -> int:
    names = [coordinate.name for coordinate in problem.coordinates]
    if name not in names:
        hint = suggest(str(name), names) or f"the coordinates are {', '.join(names)}"
        raise error(f"`{name}` is not a coordinate", place, hint)
    return names.index(name)


def fixed_axes(quantity: Quantity, at: Mapping[str, float] | None, option: str = "--at") -> dict[int, float]:
    """The user's values of coordinates, by axis."""
    fixed: dict[int, float] = {}
    problem, domain = quantity.problem, quantity.extent
    reach = None if quantity.placement else quantity.reach  # a hull ends where the solve did
    for name, value in (at or {}).items():
        axis = axis_named(problem, name, option)
        lower, upper = domain.lower[axis], domain.upper[axis]
        slack = 1e-6 * (upper - lower)
        if quantity.placement and (line := quantity.placement.lines.get(axis)):
            lower, upper = (way * np.inf if way in line.ways else end for way, end in ((-1, lower), (1, upper)))
        if not (isinstance(value, numbers.Real) and lower - slack <= value <= upper + slack):
            hint = f"give a number in [{lower:.8g}, {upper:.8g}]"
            raise error(f"{name} = {value} is not in the domain", option, hint)
        fixed[axis] = float(np.clip(float(value), lower, upper))
        if reach and axis == reach.axis:
            if not reach.covers(fixed[axis]):
                raise error(f"{name} = {value} is out of reach: {reach}", option, HINT)
            fixed[axis] = min(fixed[axis], reach.time) if reach.way > 0 else max(fixed[axis], reach.time)
    return fixed
