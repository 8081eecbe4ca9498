"""The streamlines of a flow, over its speed: in the plane, or in a section of a solid."""

import itertools
from typing import Any

import numpy as np

from pinnc.results.pictures import maps, marks
from pinnc.results.pictures.canvas import Picture, label, panels
from pinnc.results.pictures.views import View
from pinnc.results.sections import Section

NODES = 16_000  # of the grid in which the lines are followed
LINES = 30  # across a square picture, at most


def streamlines(view: View) -> Picture | None:
    """In a solid, of the part of the flow that lies in the plane; by default, the middle one that holds most of it."""
    axes = [axis for axis in view.free if axis < view.space]
    if view.quantity.components.shape != (view.space,) or len(axes) < 2:
        return None
    pairs = [view.asked] if len(view.asked) == 2 and {*view.asked} <= {*axes} else itertools.combinations(axes[:3], 2)
    sections = [view.section(pair) for pair in pairs]
    section = (
        max(sections, key=lambda one: np.nansum(_sampled(view, one, 900)[1] ** 2)) if sections[1:] else sections[0]
    )
    plane, (ticks, vectors) = maps.Plane(view, section), _sampled(view, section, NODES)
    picture, (panel,) = panels(1, size=(1.3 * plane.size[0] + 0.4, 1.25 * plane.size[1] - 0.2))
    scale, title = maps.colours([plane.values[:, -1]]), f"|{view.text}|"
    maps.paint(panel, plane, -1, scale)
    if np.nansum(abs(vectors)) > 0:
        density: Any = LINES / 30 * np.sqrt(plane.extent / plane.extent[::-1]) if plane.to_scale else LINES / 30
        style: Any = {"color": "white", "linewidth": 0.8, "arrowsize": 0.8, "minlength": 0.08, "maxlength": 8}
        across, up = np.ma.masked_invalid(vectors).T
        panel.streamplot(ticks[0], ticks[1], across, up, density, **style)
    maps.outline(panel, plane)
    words = f"streamlines of {view.text}" + " in the plane" * (view.space > 2)
    panel.set_title(label(" at ".join(filter(None, [words, view.caption(section)]))))
    maps.colour_bar(picture, scale, [panel], title)
    marks.explain(picture, maps.marked([panel], [plane], -1, title))
    return picture


def _sampled(view: View, section: Section, nodes: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Even ticks, and the components along them at each pair: (across, up, 2)."""
    axes = list(section.axes)
    size = (section.domain.upper - section.domain.lower)[axes]
    counts = np.sqrt(nodes * (size / size[::-1]).clip(1 / 8, 8)).astype(int)
    ticks = [section.even_ticks(axis, count) for axis, count in zip(axes, counts, strict=True)]
    return ticks, view.values(section, section.grid(ticks))[:, axes].reshape(*counts, 2)
