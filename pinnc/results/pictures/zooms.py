"""Profiles across each thin layer: those that the plan foresaw, or else the steepest front in the solution."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinnc.geometry import Slice, Whole
from pinnc.model.nodes import differentiate
from pinnc.results.pictures.canvas import Picture, graph, label, legend, panels
from pinnc.results.pictures.curves import graded
from pinnc.results.pictures.views import View
from pinnc.spec import Layer

OFFSETS = np.linspace(-10, 10, 801)  # in widths
THIN = 1 / 60  # of the domain
FAINT = 0.05  # of the largest change across any layer: a smaller one belongs to another function


@dataclass(frozen=True, eq=False)
class Transect:
    """Lines through `points` along `directions`. They follow `axis`, if there is one, and else a wall's normal."""

    name: str
    width: float
    points: np.ndarray
    directions: np.ndarray
    axis: int | None


def layers(view: View, planned: Sequence[Layer]) -> Picture | None:
    crossings = [crossing for layer in planned for crossing in _planned(view, layer)] or list(_steepest(view))
    profiles = [_profiles(view, crossing) for crossing in crossings]
    changes = [np.fmax.reduce(np.fmax.reduce(one, 1) - np.fmin.reduce(one, 1), axis=None) for one in profiles]
    kept = [index for index, change in enumerate(changes) if change > FAINT * np.fmax.reduce(changes)]
    if not kept:
        return None
    picture, grid = panels(len(kept), 2 if len(kept) == 4 else 3, (4.6, 3.5))
    titles = view.shown
    for panel, index in zip(grid, kept, strict=True):
        crossing, axis = crossings[index], crossings[index].axis
        colours = iter(graded(len(crossing.points) * len(titles)))
        for point, values in zip(crossing.points, profiles[index], strict=True):
            place = view.caption(replace(view.section([] if axis is None else [axis]), through=tuple(point)))
            ticks = OFFSETS * crossing.width + (0.0 if axis is None else point[axis])
            for title, component in zip(titles.values(), values.T[list(titles)], strict=True):
                words = ", ".join(filter(None, [title if len(titles) > 1 else "", place]))
                panel.plot(ticks, component, color=next(colours), label=label(words))
        across = "distance from the wall" if axis is None else view.name(axis)
        graph(panel, across, view.quantity.text, f"{crossing.name}, width {crossing.width:.2g}")
        panel.locator_params("x", nbins=4)
        legend(panel)
    return picture


def _profiles(view: View, crossing: Transect) -> np.ndarray:
    """Values as (lines, points, components)."""
    section = view.section([])
    at = crossing.points[:, None] + crossing.width * OFFSETS[:, None] * crossing.directions[:, None]
    at = at.reshape(-1, section.domain.axes)
    margin = 1e-9 * (section.domain.upper - section.domain.lower)
    within = ((section.domain.lower - margin <= at) & (at <= section.domain.upper + margin)).all(axis=1)
    values = np.full((len(at), view.quantity.components.size), np.nan)
    values[within] = view.values(section, at[within])
    return values.reshape(len(crossing.points), len(OFFSETS), -1)


def _planned(view: View, layer: Layer) -> Iterator[Transect]:
    section, region, width = view.section([]), layer.focus.region, layer.focus.width
    if isinstance(region, Slice) and region.axis in view.free:
        others = [axis for axis in view.free if axis != region.axis]
        lines = view.series([region.axis], others[0], 3) if others else [section]
        points = np.array([line.moved(region.axis, region.value).through for line in lines])
        directions = np.eye(section.domain.axes)[[region.axis] * len(points)]
        yield Transect(f"layer {layer.name}", width, points, directions, region.axis)
    elif not isinstance(region, Slice) and set(view.free) >= set(range(view.space)):
        sample = view.quantity.covered.sample(region, 3, np.random.default_rng(0))
        points = np.tile(section.through, (len(sample.at), 1))
        directions = np.zeros_like(points)
        points[:, : view.space], directions[:, : view.space] = sample.at[:, : view.space], -sample.normal
        yield Transect(f"layer {layer.name}", width, points, directions, None)


def _steepest(view: View) -> Iterator[Transect]:
    """A step of half-height `a` and greatest slope `s` is as wide as `a/s`."""
    quantity, section = view.quantity, view.section([])
    axes = [axis for axis in view.free if axis < view.space][:3]
    if not axes or quantity.regions:
        return
    at = np.tile(section.through, (4096, 1))
    at[:, view.free] = section.domain.sample(Whole(), len(at), np.random.default_rng(0)).at[:, view.free]
    symbols = [quantity.problem.coordinates[axis] for axis in axes]
    slopes = np.array([[differentiate(part, x) for x in symbols] for part in quantity.components.flat], object)
    steepness = abs(replace(view, quantity=replace(quantity, components=slopes)).values(section, at))
    values, lengths = view.values(section, at), (section.domain.upper - section.domain.lower)[axes]
    steepness = np.nan_to_num(steepness).reshape(len(at), -1, len(axes)).max(axis=1) * lengths
    row, column = np.unravel_index(steepness.argmax(), steepness.shape)
    height = np.fmax.reduce(np.fmax.reduce(values) - np.fmin.reduce(values)) / 2
    if 0 < (share := height / steepness[row, column]) < THIN:
        place = view.caption(replace(view.section([axes[column]]), through=tuple(at[row])))
        name, direction = f"front at {place}" if place else "front", np.eye(section.domain.axes)[[axes[column]]]
        yield Transect(name, share * lengths[column], at[[row]], direction, axes[column])
