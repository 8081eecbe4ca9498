"""The extreme values of what is drawn: where they are, and the marks that say so."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from pinnc.results.pictures.canvas import Picture, label
from pinnc.results.pictures.views import View
from pinnc.results.sections import Section

NOUGHT = 0.01  # of the larger extreme: the other is then just zero, as on a wall, and gets no mark
TIED = 1e-4  # of the range: of values so close to an extreme, that nearest the middle stands for it
ZOOMS = 4
STYLE: dict[str, Any] = {"edgecolors": "black", "linewidths": 0.9, "zorder": 6, "clip_on": False, "s": 70}


class Extreme(NamedTuple):
    """`way` is 1 for the largest value, and -1 for the least."""

    way: int
    value: float
    point: np.ndarray
    text: str

    @property
    def marker(self) -> str:
        return "^" if self.way > 0 else "v"

    @property
    def colour(self) -> str:
        return "#ff3b30" if self.way > 0 else "#7fdbff"


def extremes(
    view: View,
    section: Section,
    component: int,
    title: str,
    at: np.ndarray,
    values: np.ndarray,
    step: float,
    ways: Sequence[int] = (1, -1),
) -> list[Extreme]:
    """From values at points that are a share `step` of the section apart. The larger in size comes first.

    Component -1 is a vector's size. A constant has none, and nor has a phase.
    """
    at, values, domain = at[np.isfinite(values)], values[np.isfinite(values)], section.domain
    if view.is_phase or not len(values) or (spread := float(np.ptp(values))) <= 1e-12 * abs(values).max():
        return []
    size, found = domain.upper - domain.lower, []
    stencil = np.zeros((5 ** len(section.axes), domain.axes))
    stencil[:, section.axes] = list(itertools.product(np.linspace(-1, 1, 5), repeat=len(section.axes)))
    for way in ways:
        if way == component == -1 or abs((way * values).max()) < NOUGHT * abs(values).max():
            continue
        best = np.flatnonzero(way * values >= (way * values).max() - TIED * spread)
        plateau = np.ptp(at[best] / size, axis=0).max() > 8 * step
        row = best[np.argmin(np.linalg.norm((at[best] - domain.lower) / size - 0.5, axis=1))]
        row = row if plateau else np.argmax(way * values)
        point, value = at[row], float(values[row])
        for zoom in range(ZOOMS):
            near = np.clip(point + stencil * size * step / 3**zoom, domain.lower, domain.upper)
            own = view.values(section, near)
            own = np.nan_to_num(
                way * (np.linalg.norm(own, axis=1) if component == -1 else own[:, component]), nan=-np.inf
            )
            if own.max() > way * value + plateau * TIED * spread:
                point, value = near[own.argmax()], way * float(own.max())
        axes = view.quantity.axes if len(view.quantity.axes) <= 4 else section.axes
        place = ", ".join(f"{view.name(axis)} = {rounded(point[axis], size[axis], 3)}" for axis in axes)
        shown = " shown" * (len(section.axes) < len(view.free))  # other sections may have more extreme values
        number = rounded(value, min(spread, abs(value)), 4)
        text = f"{'max' if way > 0 else 'min'} {label(_own(view, title, point))}{shown} = {number} at {place}"
        found.append(Extreme(way, value, point, text))
    return sorted(found, key=lambda one: -abs(one.value))


def _own(view: View, title: str, point: np.ndarray) -> str:
    """Of the title of several fields, the part for the one that lives at a point."""
    owners = [one for one in (view.quantity, *view.beside) if view.beside and one.defined(point[None])[0]]
    return title.replace(view.text, owners[0].text) if len(owners) == 1 else title


def rounded(value: float, size: float, digits: int) -> str:
    """To the last of so many digits of a size."""
    places = digits - 1 - math.floor(math.log10(0.99 * size)) if 0 < size < math.inf else 0
    return f"{round(float(value), places) + 0.0:.12g}" if abs(value) < 1e6 else f"{value:.{digits}g}"


def mark(panel: Axes, extreme: Extreme, place: Sequence[float] | np.ndarray, hidden: bool = False) -> None:
    """One that is `hidden` behind a surface is hollow."""
    style: Any = {**STYLE, "edgecolors": extreme.colour, "linewidths": 1.4} if hidden else STYLE
    halo = [] if hidden else [withStroke(linewidth=2.6, foreground="white")]
    panel.scatter(
        *place, marker=extreme.marker, facecolors="none" if hidden else extreme.colour, path_effects=halo, **style
    )


def explain(picture: Picture, found: Sequence[Extreme]) -> None:
    """Below the panels, where the text hides nothing."""
    if found:
        style: Any = {"linestyle": "", "markeredgecolor": "black", "markersize": 8}
        keys = [Line2D([], [], marker=one.marker, color=one.colour, label=one.text, **style) for one in found]
        longest = 0.085 * max(len(one.text) for one in found) + 0.6
        columns = 2 if len(found) > 1 and picture.get_figwidth() > 2 * longest else 1
        picture.legend(handles=keys, loc="outside lower center", ncols=columns, fontsize=10.5, handletextpad=0.1)
        height = picture.get_figheight() + 0.1 + 0.22 * math.ceil(len(found) / columns)
        picture.set_size_inches(max(picture.get_figwidth(), longest), height)
