"""How uncertain a fit is: a band about a curve, and a map of the standard error."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from pinnc.results.pictures.views import View
from pinnc.results.sections import Section
from pinnc.results.uncertain import StandardError

WIDTH = 1.959964  # standard errors to each side, that hold 95% of a Gaussian
MOST_POINTS = 1000  # of a band, which is smoother than its curve
ROOM = 1.0  # of the curves' range, by which a band may widen the panel to each side
NAME = "95% band"


def error_view(view: View) -> View | None:
    if not (deviations := view.deviations) or not deviations.count:
        return None
    own, *beside = (StandardError.of(one, deviations) for one in (view.quantity, *view.beside))
    return replace(view, quantity=own, beside=tuple(beside), deviations=None)


def shade(panel: Axes, errors: View | None, section: Section, curves: dict[int, Line2D]) -> None:
    """Puts a band behind the curve of each component."""
    if errors is None:
        return
    ticks = np.asarray(next(iter(curves.values())).get_xdata(), float)
    some = np.unique(np.linspace(0, len(ticks) - 1, MOST_POINTS).astype(int))
    halves = WIDTH * errors.values(section, section.grid([ticks[some]]))
    for component, curve in curves.items():
        values, half, colour = np.asarray(curve.get_ydata(), float)[some], halves[:, component], curve.get_color()
        name = "" if NAME in panel.get_legend_handles_labels()[1] else NAME
        if np.isfinite(values).sum() < 10 and (half > 0).any():
            panel.errorbar(ticks[some], values, half, fmt="none", ecolor=colour, label=name)
        elif (half > 0).any():
            band = {"color": colour, "alpha": 0.25, "linewidth": 0, "label": name}
            panel.fill_between(ticks[some], values - half, values + half, **band)  # type: ignore[arg-type]
    _keep_curves_visible(panel)


def _keep_curves_visible(panel: Axes) -> None:
    drawn = np.concatenate([np.asarray(line.get_ydata(), float) for line in panel.lines])
    low, high = np.fmin.reduce(drawn), np.fmax.reduce(drawn)
    if (room := ROOM * max(high - low, abs(high), abs(low))) > 0:
        panel.dataLim.intervaly = np.clip(panel.dataLim.intervaly, low - room, high + room)
        panel.autoscale_view()
