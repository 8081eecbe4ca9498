"""Curves along one coordinate: alone, or a family of them in graded colours."""

from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.lines import Line2D

from pinnc.results.patchworks import tiling_of
from pinnc.results.pictures import bands, marks
from pinnc.results.pictures.canvas import Picture, graph, label, legend, panels
from pinnc.results.pictures.views import MOST_COMPONENTS, View
from pinnc.results.sections import Section

POINTS = 2001
POINTS_A_BOX = 4, 32  # at least and at most
MOST_VALUES = 400_000  # of all components along a curve, unless its boxes need more
INSET = 1e-9  # of a box, at each end, so that a jump between two is drawn upright


def graded(count: int) -> np.ndarray:
    return matplotlib.colormaps["viridis"](np.linspace(0, 0.85, count))


def traced(view: View, section: Section) -> tuple[np.ndarray, np.ndarray]:
    """The coordinate, and the components there. Boxes follow the solution's scales, so each gets points of its own."""
    [axis], quantity = section.axes, view.quantity
    ticks = section.ticks(axis, POINTS)
    if (tiling := tiling_of(quantity.trained)) and len(boxes := section.cut(tiling)):
        count = int(np.clip(MOST_VALUES // (len(boxes) * quantity.components.size), *POINTS_A_BOX))
        own = boxes.middle[:, [axis]] + boxes.half[:, [axis]] * np.linspace(INSET - 1, 1 - INSET, count)
        ticks = np.union1d(ticks, np.clip(section.placed(axis, own.ravel()), ticks[0], ticks[-1]))
    return ticks, view.values(section, section.grid([ticks]))


def line(panel: Axes, ticks: np.ndarray, values: np.ndarray, **style: object) -> Line2D:
    """A function that has values at only a few points, such as the ends of a rod, gets markers."""
    lonely = np.isfinite(values).sum() < 10
    return panel.plot(ticks, values, "o" if lonely else "-", clip_on=not lonely, **style)[0]  # type: ignore[arg-type]


def components(
    picture: Picture, panel: Axes, view: View, ticks: np.ndarray, values: np.ndarray, **placing: object
) -> list[Line2D]:
    """A curve for each component. A colour bar takes the place of the legend if there are many."""
    titles = view.titles
    if len(titles) <= MOST_COMPONENTS:
        lines = [line(panel, ticks, column, label=label(title)) for title, column in zip(titles, values.T, strict=True)]
        legend(panel, **placing)
        return lines
    colours = graded(len(titles))
    scale = ScalarMappable(Normalize(0.5, len(titles) + 0.5), ListedColormap(colours))
    bar = picture.colorbar(scale, ax=panel, ticks=[index + 1 for index in view.shown])
    bar.set_ticklabels(list(map(label, view.shown.values())))
    return [line(panel, ticks, column, color=c, linewidth=0.8) for c, column in zip(colours, values.T, strict=True)]


def curves(view: View, sections: Sequence[Section]) -> Picture:
    first, titles = sections[0], view.shown
    traces, across = [traced(view, section) for section in sections], view.across(first.axes[0])
    errors = bands.error_view(view)
    if len(sections) == 1:
        picture, (panel,) = panels(1)
        lines = components(picture, panel, view, *traces[0], ncols=1 + len(titles) // 9)
        bands.shade(panel, errors, first, dict(enumerate(lines)))
        if errors and len(lines) <= MOST_COMPONENTS:
            legend(panel, ncols=1 + len(titles) // 9)
        graph(panel, across, view.with_unit(view.text), view.caption(first))
        if len(titles) == 1:
            ticks, values = traces[0]
            known = np.where((view.known[0] <= ticks) & (ticks <= view.known[1]), values[:, 0], np.nan)
            found = marks.extremes(view, first, 0, view.text, first.grid([ticks]), known, 1 / POINTS)
            for one in found:
                marks.mark(panel, one, (one.point[first.axes[0]], one.value))
            marks.explain(picture, found)
        return picture
    varied = [axis for axis in view.free if first.through[axis] != sections[1].through[axis]]
    common = view.caption(first, [axis for axis in view.quantity.axes if axis not in varied])
    picture, grid = panels(len(titles), size=(6.0, 3.7))
    for panel, (index, title) in zip(grid, titles.items(), strict=True):
        for section, (ticks, values), colour in zip(sections, traces, graded(len(sections)), strict=True):
            curve = line(panel, ticks, values[:, index], color=colour, label=view.caption(section, varied))
            bands.shade(panel, errors, section, {index: curve})
        graph(panel, across, view.with_unit(title), common)
    legend(grid[-1], loc="center left", bbox_to_anchor=(1, 0.5))
    return picture
