"""Colour maps of two coordinates, on the true shape, with arrows for a vector."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize
from matplotlib.tri import Triangulation

from pinnc.results.bodies import Body
from pinnc.results.meshes import Mesh, meshed, trimmed
from pinnc.results.pictures import marks
from pinnc.results.pictures.canvas import Picture, label, name_upright, panels
from pinnc.results.pictures.views import View
from pinnc.results.quantity import ROUNDING
from pinnc.results.sections import Section
from pinnc.results.uncertain import StandardError

TICKS = 141  # along each axis of a single map
CYCLIC = "twilight"
LEVELS = 40
ARROWS = 17  # along the longer side
LONGEST_SHAPE = 8  # a longer one is not drawn to scale


@dataclass(frozen=True, eq=False)
class Plane:
    """A quantity on a section with two axes."""

    view: View
    section: Section
    count: int = TICKS

    @property
    def axes(self) -> list[int]:
        """Across, then up. Time runs across, unless the user has chosen."""
        axes = list(self.section.axes)
        return axes[::-1] if axes[1] == self.view.time and not self.view.asked else axes

    @property
    def extent(self) -> np.ndarray:
        return (self.section.domain.upper - self.section.domain.lower)[self.axes]

    @property
    def to_scale(self) -> bool:
        return max(self.axes) < self.view.space and self.extent.max() <= LONGEST_SHAPE * self.extent.min()

    @property
    def has_arrows(self) -> bool:
        quantity, space = self.view.quantity, self.view.space
        return (
            quantity.components.shape == (space,) and max(self.axes) < space and not isinstance(quantity, StandardError)
        )

    @functools.cached_property
    def _shapes(self) -> list[tuple[Body | None, Mesh]]:
        return list(zip(self.section.bodies or [None], meshed(self.section, self.count), strict=True))

    @functools.cached_property
    def _meshes(self) -> list[tuple[Body | None, Mesh]]:
        return [(body, self._lived_in(body, mesh)) for body, mesh in self._shapes]

    @functools.cached_property
    def shape(self) -> Mesh:
        return Mesh.joined([mesh for _, mesh in self._shapes])

    @functools.cached_property
    def mesh(self) -> Mesh:
        """The part of the shape on which the quantity has values. It has no cells if that is only the outline."""
        return Mesh.joined([mesh for _, mesh in self._meshes])

    def _lived_in(self, body: Body | None, mesh: Mesh) -> Mesh:
        quantity, section = self.view.on(body), self.section
        if quantity.fills(body) or quantity.defined(mesh.probes).all():
            return mesh
        # A region allows for rounding, but a control drops to zero at the very edge of its patch.
        steps = 3 * ROUNDING * np.diag(section.domain.upper - section.domain.lower)[self.axes]

        def well_inside(at: np.ndarray) -> np.ndarray:
            near = (at + np.r_[steps, -steps][:, None]).reshape(-1, at.shape[1])
            clear = quantity.defined(near) | ~section.contains(near)
            return section.contains(at) & quantity.defined(at) & clear.reshape(4, -1).all(axis=0)

        return trimmed(mesh, section, well_inside)

    @functools.cached_property
    def values(self) -> np.ndarray:
        """The components at the mesh's points, or on each edge of the outline. A vector's size comes last."""
        view, parts = self.view, self._meshes if len(self.mesh.cells) else self._shapes
        plain = len(view.bodies) < 2 and view.quantity.fills(None)
        values = np.vstack([view.on(body).in_body(body, mesh.at if plain else mesh.probes) for body, mesh in parts])
        return with_size(values if len(self.mesh.cells) else values[self.shape.outline].mean(axis=1))

    def extremes(self, component: int, title: str, ways: Sequence[int] = (1, -1)) -> list[marks.Extreme]:
        at = self.mesh.at if len(self.mesh.cells) else self.shape.at[self.shape.outline].mean(axis=1)
        return marks.extremes(
            self.view, self.section, component, title, at, self.values[:, component], 1 / self.count, ways
        )

    @property
    def size(self) -> tuple[float, float]:
        """Of its panel, in inches."""
        ratio = self.extent[0] / self.extent[1] if self.to_scale else 1.4
        height = min(3.2, 6 / ratio)
        return max(height * ratio, 1.5) + 0.8, height + 0.8


def with_size(values: np.ndarray) -> np.ndarray:
    """The components and then their norm, with NaN for what is not finite."""
    values = np.where(np.isfinite(values), values, np.nan)
    return np.c_[values, np.linalg.norm(values, axis=1)]


def colours(values: Sequence[np.ndarray], is_phase: bool = False) -> ScalarMappable:
    """One scale for several panels. Values of both signs get one that is white at zero, and a phase a cyclic one."""
    if is_phase:
        return ScalarMappable(Normalize(-np.pi, np.pi), CYCLIC)
    finite = np.concatenate([part[np.isfinite(part)] for part in values])
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 1.0)
    if min(-low, high) > 0.1 * max(-low, high):
        return ScalarMappable(Normalize(min(low, -high), max(high, -low)), "RdBu_r")
    margin = 0.0 if high - low > 1e-12 * abs(high) else 1e-3 * abs(high) or 1.0
    return ScalarMappable(Normalize(low - margin, high + margin), "viridis")


def outline(panel: Axes, plane: Plane) -> None:
    """The edges of the bodies, which take the place of the panel's frame."""
    edges = plane.shape.at[plane.shape.outline][..., plane.axes]
    panel.add_collection(LineCollection(edges, colors="0.15", linewidths=0.9, capstyle="round", clip_on=False))
    frame(panel, plane, plane.section.domain.lower[plane.axes], plane.section.domain.upper[plane.axes])


def frame(panel: Axes, plane: Plane, lower: np.ndarray, upper: np.ndarray) -> None:
    panel.spines[:].set_visible(False)
    panel.locator_params(nbins=5)
    panel.set(xlim=(lower[0], upper[0]), ylim=(lower[1], upper[1]))
    panel.set(xlabel=plane.view.across(plane.axes[0]), aspect="equal" if plane.to_scale else "auto")
    name_upright(panel, plane.view.across(plane.axes[1]))


def paint(panel: Axes, plane: Plane, component: int, scale: ScalarMappable) -> None:
    values, mesh = plane.values[:, component], plane.mesh
    if not len(mesh.cells):
        known = np.isfinite(values)
        edges = plane.shape.at[plane.shape.outline[known]][..., plane.axes]
        style = {"linewidths": 7, "capstyle": "round", "clip_on": False, "zorder": 3}
        panel.add_collection(LineCollection(edges, colors=scale.to_rgba(values[known]), **style))  # type: ignore[arg-type]
    else:
        fill(panel, mesh.at[:, plane.axes], mesh.cells, values, scale)


def fill(panel: Axes, points: np.ndarray, cells: np.ndarray, values: np.ndarray, scale: ScalarMappable) -> None:
    known = np.isfinite(values)[cells].all(axis=1)
    if scale.cmap.name == CYCLIC:  # a cell in which the phase passes pi has the colour of pi, and not all the others
        wraps = known & (np.ptp(values[cells], axis=1) > np.pi)
        panel.add_collection(PolyCollection(points[cells[wraps]], color=scale.cmap(0.0), linewidths=0.3))
        known &= ~wraps
    if known.any():
        levels = np.linspace(*scale.get_clim(), LEVELS + 1)
        inner = np.clip(np.nan_to_num(values), *(levels[[0, -1]] + np.diff(levels[:2]) * [0.01, -0.01]))
        grid = Triangulation(points[:, 0], points[:, 1], cells[known])
        panel.tricontourf(grid, inner, levels, cmap=scale.cmap, norm=scale.norm)


def arrows(panel: Axes, plane: Plane, longest: float) -> None:
    """Each arrow is centred on its point, and the longest nearly reaches its neighbours."""
    section = plane.section
    counts = np.round(ARROWS * plane.extent / plane.extent.max()).astype(int) if plane.to_scale else [ARROWS] * 2
    ticks = [
        section.even_ticks(axis, 2 * max(count, 3) + 1)[1::2] for axis, count in zip(plane.axes, counts, strict=True)
    ]
    at = section.grid(ticks)
    vectors = plane.view.values(section, at)[:, plane.axes]
    known = np.isfinite(vectors).all(axis=1)
    if known.any() and longest > 0:
        style: Any = {"color": "white", "edgecolor": "0.2", "linewidth": 0.3, "pivot": "middle", "angles": "xy"}
        size: Any = {"scale": longest * counts[0] / 1.1, "scale_units": "width", "units": "inches", "width": 0.026}
        panel.quiver(*at[known][:, plane.axes].T, *vectors[known].T, **style, **size)


def draw(panel: Axes, plane: Plane, component: int, scale: ScalarMappable) -> None:
    """Component -1 is a vector's size, with arrows."""
    paint(panel, plane, component, scale)
    if component == -1:
        arrows(panel, plane, scale.get_clim()[1])
    outline(panel, plane)
    panel.set_title(label(plane.view.caption(plane.section)))


def shown(plane: Plane) -> dict[int, str]:
    """The title of each component that is drawn."""
    return ({-1: f"|{plane.view.text}|"} if plane.has_arrows else {}) | plane.view.shown


def colour_bar(picture: Picture, scale: ScalarMappable, beside: Sequence[Axes], title: str) -> None:
    bar = picture.colorbar(scale, ax=list(beside), pad=0.04 / len(beside), fraction=0.12 / len(beside))
    bar.outline.set_linewidth(0)
    name_upright(bar.ax, title)


def marked(row: Sequence[Axes], planes: Sequence[Plane], component: int, title: str) -> list[marks.Extreme]:
    """Marks the extremes of a row of panels, each in the panel that has it."""
    found = []
    for way in (1, -1):
        index = int(np.argmax([np.fmax.reduce(way * one.values[:, component], initial=-np.inf) for one in planes]))
        for one in planes[index].extremes(component, title, [way]):
            marks.mark(row[index], one, one.point[planes[index].axes])
            found.append(one)
    return found


def maps(view: View, sections: Sequence[Section]) -> Picture:
    """A panel for each component of one section; or a row of sections for each component, or for a vector's size."""
    planes = [Plane(view, section, TICKS if len(sections) == 1 else 81) for section in sections]
    titles, (width, height) = shown(planes[0]), planes[0].size
    if len(planes) == 1:
        picture, grid = panels(len(titles), 1 if width > 1.5 * height else 3, (width + 0.6, height))
    else:
        titles = {-1: titles[-1]} if -1 in titles else titles
        columns = len(planes) if len(titles) > 1 or len(planes) * width < 17 else len(planes) // 2
        picture, grid = panels(len(titles) * len(planes), columns, (0.85 * width, 0.85 * height))
    found = []
    for index, (component, title) in enumerate(titles.items()):
        row = grid[index * len(planes) : (index + 1) * len(planes)]
        scale = colours([plane.values[:, component] for plane in planes], view.is_phase)
        for panel, plane in zip(row, planes, strict=True):
            draw(panel, plane, component, scale)
        if component == -1 or (-1 not in titles and len(titles) <= 4):
            found += marked(row, planes, component, title)
        colour_bar(picture, scale, row, title if len(row) > 1 else "")
        if len(row) == 1:
            row[0].set_title(label(" at ".join(filter(None, [title, row[0].get_title()]))))
    marks.explain(picture, found)
    return picture
