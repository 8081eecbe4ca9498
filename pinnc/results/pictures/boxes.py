"""The boxes of a solution on patches, over its domain."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.tri import Triangulation

from pinnc.geometry.tiling import Tiling
from pinnc.results.pictures import maps
from pinnc.results.pictures.canvas import Picture, graph, label, panels
from pinnc.results.pictures.views import View
from pinnc.results.sections import Section

INSIDE, EDGE = "#dbe9f6", "#08519c"


def patches(view: View, tiling: Tiling) -> Picture | None:
    if not view.free:
        return None
    sections = view.sections() if view.asked or len(view.free) > 2 else [view.section(view.free)]
    flat = len(sections[0].axes) == 2
    size = maps.Plane(view, sections[0]).size if flat else (5.2, 3.7)
    picture, grid = panels(len(sections), 2 if len(sections) == 4 else 3, size)
    for panel, section in zip(grid, sections, strict=True):
        cut = section.cut(tiling)
        (_plan if flat else _widths)(panel, view, section, cut)
        count = f"{len(cut):,} of " * (len(cut) < len(tiling)) + f"{len(tiling):,} patch" + "es" * (len(tiling) > 1)
        panel.set_title(label(" at ".join(filter(None, [count, view.caption(section)]))))
    return picture


def _plan(panel: Axes, view: View, section: Section, boxes: Tiling) -> None:
    plane = maps.Plane(view, section)
    if len((mesh := plane.shape).cells):
        shape = Triangulation(mesh.at[:, plane.axes[0]], mesh.at[:, plane.axes[1]], mesh.cells)
        panel.tricontourf(shape, np.zeros(len(mesh.at)), [-1, 1], colors=[INSIDE])
    corners = np.where(
        [[0, 0], [1, 0], [1, 1], [0, 1]], boxes.upper[:, None, plane.axes], boxes.lower[:, None, plane.axes]
    )
    _outlines(panel, corners, "none")
    maps.outline(panel, plane)


def _outlines(panel: Axes, corners: np.ndarray, colour: str) -> None:
    width = float(np.clip(12 / np.sqrt(len(corners) + 1), 0.25, 0.8))
    panel.add_collection(PolyCollection(list(corners), facecolors=colour, edgecolors=EDGE, linewidths=width))


def _widths(panel: Axes, view: View, section: Section, boxes: Tiling) -> None:
    """Each box is a bar as high as it is wide."""
    [axis] = section.axes
    widths = 2 * boxes.half[:, axis]
    ends = np.where([0, 1, 1, 0], boxes.upper[:, [axis]], boxes.lower[:, [axis]])
    _outlines(panel, np.stack([ends, widths[:, None] * [0, 0, 1, 1]], axis=-1), INSIDE)
    panel.autoscale_view()
    panel.set_ylim(bottom=0)
    graph(panel, view.name(axis), "width")
