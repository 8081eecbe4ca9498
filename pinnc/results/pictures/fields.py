"""The picture of a quantity itself, its snapshots in time, and its animation."""

import functools
from collections.abc import Sequence

import numpy as np

from pinnc.results.pictures import bands, maps
from pinnc.results.pictures.canvas import Picture, graph, label, panels
from pinnc.results.pictures.curves import components, curves, traced
from pinnc.results.pictures.views import View
from pinnc.results.sections import Section

SNAPSHOTS = 6
FRAMES = 41


def field(view: View) -> Picture | None:
    if view.is_solid:
        from pinnc.results.pictures.surfaces import surface  # slow to import

        return surface(view)
    return _drawn(view, view.sections()) if view.free else None


def uncertainty(view: View) -> Picture | None:
    """The standard error, where the field's own picture has no curve to put a band on."""
    errors = bands.error_view(view)
    return field(errors) if errors and view.free and (view.is_solid or len(view.sections()[0].axes) > 1) else None


def sections(view: View) -> Picture | None:
    return _drawn(view, view.sections()) if view.is_solid else None


def snapshots(view: View) -> Picture | None:
    sections = _in_time(view, SNAPSHOTS)
    return _drawn(view, sections) if sections else None


def animation(view: View) -> Picture | None:
    if not (sections := _in_time(view, FRAMES)):
        return None
    picture = (_moving_curves if len(sections[0].axes) == 1 else _moving_maps)(view, sections)
    picture.frames[0]()
    return picture


def _drawn(view: View, sections: Sequence[Section]) -> Picture:
    return (curves if len(sections[0].axes) == 1 else maps.maps)(view, sections)


def _in_time(view: View, count: int) -> list[Section]:
    axes = [axis for axis in view.free if axis in (view.asked or range(view.space)) and axis != view.time][:2]
    return view.series(axes, view.time, count) if axes and view.time is not None else []


def _moving_curves(view: View, sections: Sequence[Section]) -> Picture:
    picture, (panel,) = panels(1)
    ticks, values = zip(*(traced(view, section) for section in sections), strict=True)
    lines = components(picture, panel, view, ticks[0], values[0], loc="upper right")
    every = np.concatenate(values)
    panel.update_datalim([(ticks[0][0], bound.reduce(every, axis=None)) for bound in (np.fmin, np.fmax)])
    graph(panel, view.name(sections[0].axes[0]), view.quantity.text)

    def frame(index: int) -> None:
        panel.set_title(label(view.caption(sections[index])))
        for curve, component in zip(lines, values[index].T, strict=True):
            curve.set_data(ticks[index], component)

    picture.frames = [functools.partial(frame, index) for index in range(len(sections))]
    return picture


def _moving_maps(view: View, sections: Sequence[Section]) -> Picture:
    planes = [maps.Plane(view, section, 81) for section in sections]
    titles = maps.shown(planes[0])
    titles = {-1: titles[-1]} if -1 in titles else titles
    picture, grid = panels(len(titles), size=(planes[0].size[0] + 0.6, planes[0].size[1]))
    scales = [maps.colours([plane.values[:, component] for plane in planes], view.is_phase) for component in titles]
    for panel, scale, title in zip(grid, scales, titles.values(), strict=True):
        maps.colour_bar(picture, scale, [panel], title)

    def frame(plane: maps.Plane) -> None:
        for panel, scale, component in zip(grid, scales, titles, strict=True):
            for drawn in panel.collections:
                drawn.remove()
            maps.draw(panel, plane, component, scale)

    picture.frames = [functools.partial(frame, plane) for plane in planes]
    return picture
