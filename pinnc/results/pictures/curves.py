"""Curves along one coordinate: alone, or a family of them in graded colours."""

from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from pinnc.results.pictures.canvas import Picture, graph, label, legend, panels
from pinnc.results.pictures.views import View
from pinnc.results.sections import Section

POINTS = 2001


def graded(count: int) -> np.ndarray:
    return matplotlib.colormaps["viridis"](np.linspace(0, 0.85, count))


def traced(view: View, section: Section) -> tuple[np.ndarray, np.ndarray]:
    """The coordinate, and the components there."""
    ticks = section.ticks(section.axes[0], POINTS)
    return ticks, view.values(section, section.grid([ticks]))


def line(panel: Axes, ticks: np.ndarray, values: np.ndarray, **style: object) -> Line2D:
    """A function that has values at only a few points, such as the ends of a rod, gets markers."""
    lonely = np.isfinite(values).sum() < 10
    return panel.plot(ticks, values, "o" if lonely else "-", clip_on=not lonely, **style)[0]  # type: ignore[arg-type]


def curves(view: View, sections: Sequence[Section]) -> Picture:
    first, titles = sections[0], view.quantity.titles
    traces, across = [traced(view, section) for section in sections], view.name(first.axes[0])
    if len(sections) == 1:
        picture, (panel,) = panels(1)
        for title, values in zip(titles, traces[0][1].T, strict=True):
            line(panel, traces[0][0], values, label=label(title))
        graph(panel, across, view.quantity.text, view.caption(first))
        legend(panel, ncols=1 + len(titles) // 9)
        return picture
    varied = [axis for axis in view.free if first.through[axis] != sections[1].through[axis]]
    common = view.caption(first, [axis for axis in view.quantity.axes if axis not in varied])
    picture, grid = panels(len(titles), size=(6.0, 3.7))
    for index, (panel, title) in enumerate(zip(grid, titles, strict=True)):
        for section, (ticks, values), colour in zip(sections, traces, graded(len(sections)), strict=True):
            line(panel, ticks, values[:, index], color=colour, label=view.caption(section, varied))
        graph(panel, across, title, common)
    legend(grid[-1], loc="center left", bbox_to_anchor=(1, 0.5))
    return picture
