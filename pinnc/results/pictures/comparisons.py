"""The solution against what is known: measurements, and `exact`."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pinnc.model.problem import Measured, Stated
from pinnc.results.pictures import bands, maps
from pinnc.results.pictures.canvas import Picture, graph, label, legend, panels
from pinnc.results.pictures.curves import graded, traced
from pinnc.results.pictures.fields import field
from pinnc.results.pictures.views import View

MOST_SENSORS = 6  # data at more places are shown on a map
MOST_SHOWN = 5000  # rows; more would only cover each other


def thinned(measured: Measured) -> Measured:
    """A random share of very many rows. Every n-th one might all be of one sensor."""
    if len(measured.values) <= MOST_SHOWN:
        return measured
    rows = np.sort(np.random.default_rng(0).choice(len(measured.values), MOST_SHOWN, replace=False))
    noise = None if measured.noise is None else measured.noise[rows]
    return replace(measured, points=measured.points[rows], values=measured.values[rows], noise=noise)


def data(view: View, measured: Measured) -> Picture:
    """The data on the fit, where one or two coordinates can show that, and beside it what is left over."""
    fitted, axis = _model(view, measured), _gauged(view, measured)
    on_map = axis is None and len(view.free) == 2
    picture, (left, right) = panels(2)
    if on_map:
        plane = maps.Plane(view, view.section(view.free))
        scale = maps.colours([plane.values[:, 0], measured.values])
        maps.draw(left, plane, 0, scale)
        style: Any = {"edgecolors": "black", "linewidths": 0.7, "clip_on": False, "zorder": 3, "s": _area(measured)}
        left.scatter(*measured.points[:, plane.axes].T, color=scale.to_rgba(measured.values), **style)
        left.set_title("data on the fit")
        maps.colour_bar(picture, scale, [left], measured.label)
    else:
        on_fit(left, view, measured)
    misfit = measured.values - fitted
    right.axhline(0, color="0.5", linewidth=1)
    across = fitted if axis is None else measured.points[:, axis]
    right.errorbar(across, misfit, measured.noise, fmt="o", ms=0.8 * _area(measured) ** 0.5, elinewidth=0.8)
    right.margins(x=0.03)
    name = f"fitted {measured.label}" if axis is None else view.across(axis)
    graph(right, name, "data − fit", f"root mean square {np.sqrt(np.mean(misfit**2)):.2g}")
    return picture


def on_fit(panel: Axes, view: View, measured: Measured) -> None:
    """As a few series along one coordinate, or else against the fitted values."""
    if (axis := _gauged(view, measured)) is not None:
        _sensors(panel, view, measured, axis)
        return
    panel.axline((measured.values[0],) * 2, slope=1, color="0.5", linewidth=1)
    panel.scatter(_model(view, measured), measured.values, _area(measured), clip_on=False)
    graph(panel, f"fitted {measured.label}", f"measured {measured.label}")


def error(view: View, known: Stated | Measured, size: float | None) -> Picture | None:
    """`view` shows one scalar function, and `size` is its relative error."""
    quantity = view.quantity
    title = f"{quantity.text} − exact"
    if isinstance(known, Stated):
        difference = np.array(quantity.components.item() - known.expression, object)
        picture = field(replace(view, quantity=replace(quantity, text=title, components=difference)))
    else:
        picture = _scattered(View(quantity, {}), known, title)
    if picture and size is not None:
        picture.suptitle(f"relative L2 error {size:.1e}", fontsize=12)
    return picture


def _scattered(view: View, known: Measured, title: str) -> Picture:
    errors = _model(view, known) - known.values
    picture, (panel,) = panels(1)
    if len(view.free) < 2:
        panel.scatter(known.points[:, view.quantity.axes[0]], errors, _area(known), clip_on=False)
        graph(panel, view.across(view.quantity.axes[0]), title)
        return picture
    plane, scale = maps.Plane(view, view.section(view.free[:2])), maps.colours([errors, -errors])
    order = np.argsort(abs(errors))  # the largest on top
    across, up = known.points[order][:, plane.axes].T
    panel.scatter(across, up, _area(known), scale.to_rgba(errors[order]), clip_on=False)
    maps.outline(panel, plane)
    maps.colour_bar(picture, scale, [panel], title)
    return picture


def _model(view: View, measured: Measured) -> np.ndarray:
    return view.quantity.where_defined(measured.points)[:, 0]


def _area(measured: Measured) -> float:
    return float(np.clip(6000 / len(measured.values), 4, 36))


def _places(view: View, measured: Measured, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """The first row at each place that the other coordinates take, and each row's place."""
    others = np.isin(np.arange(measured.points.shape[1]), [other for other in view.free if other != axis])
    _, first, which = np.unique(measured.points * others, axis=0, return_index=True, return_inverse=True)
    return first, which.ravel()


def _gauged(view: View, measured: Measured) -> int | None:
    """The axis along which the data make a few series, if there is one."""
    counts = {axis: len(_places(view, measured, axis)[0]) for axis in view.free}
    return min((axis for axis in counts if counts[axis] <= MOST_SENSORS), key=counts.__getitem__, default=None)


def _sensors(panel: Axes, view: View, measured: Measured, axis: int) -> None:
    (first, which), errors = _places(view, measured, axis), bands.error_view(view)
    for index, (row, colour) in enumerate(zip(first, graded(len(first)), strict=True)):
        section, alone = replace(view.section([axis]), through=tuple(measured.points[row])), len(first) == 1
        name = "fit" if alone else label(view.caption(section))
        bands.shade(panel, errors, section, {0: panel.plot(*traced(view, section), color=colour, label=name)[0]})
        style: Any = {"color": "C1", "label": "data"} if alone else {"color": colour}
        points = measured.points[which == index, axis], measured.values[which == index]
        panel.scatter(*points, _area(measured), edgecolors="white", linewidths=0.5, zorder=3, clip_on=False, **style)
    graph(panel, view.across(axis), view.with_unit(measured.label), view.caption(section) if alone else "")
    legend(panel)
