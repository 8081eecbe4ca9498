"""Where a bound is active: the slack of a pointwise bound, or a bounded control, with those places shaded."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import sympy
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Patch
from matplotlib.tri import Triangulation

from pinnc.model.bounds import obstacles
from pinnc.model.nodes import Minimum, unfold_fluxes
from pinnc.model.problem import ScalarProblem
from pinnc.results.pictures import maps
from pinnc.results.pictures.canvas import Picture, graph, label, panels
from pinnc.results.pictures.curves import line, traced
from pinnc.results.pictures.views import View

SHADE: dict[str, Any] = {"color": "tab:red", "alpha": 0.35, "linewidth": 0}
NEAR = 1e-4  # of the largest slack, within which a bound counts as met


class Bounded(NamedTuple):
    """`confined` is a function that has the bound's region."""

    name: str
    title: str
    shown: sympy.Expr
    slack: sympy.Expr
    confined: sympy.Expr = sympy.S.Zero


def bounded(problem: ScalarProblem) -> Iterator[Bounded]:
    functions = [
        *(one for one in problem.functions if not one.whole),
        *(function for function, _ in problem.eliminated),
    ]
    split = {one.whole for one in problem.functions}
    for control in (one for one in functions if not (one.lower.is_infinite and one.upper.is_infinite)):
        slack = Minimum(control.applied - control.lower, control.upper - control.applied)
        yield Bounded(f"{control.name} bounds", control.name, control.applied, slack)
    multipliers = [one.applied for one, _ in problem.eliminated if one.role == "adjoint" and one.name not in split]
    # A problem that was just solved is smoothed, and one from a run folder is as it was stated.
    slacks = [(one.span, -one.excess) for one in problem.smoothings if not one.control]
    slacks += [(one.span, -one.expression) for one in problem.limits]
    slacks += [(one.span, way * gap) for one in problem.equations for way, gap in obstacles(problem, one)[1]]
    for index, (span, slack) in enumerate(slacks):
        title, slack = f"slack on line {span.line}", unfold_fluxes(slack)
        yield Bounded(f"line {span.line} bound", title, slack, slack, *multipliers[index : index + 1])


def active(view: View, bound: Bounded) -> Picture | None:
    components = np.array([bound.shown, bound.slack, bound.confined], object)
    view = replace(view, quantity=replace(view.quantity, text=bound.title, components=components))
    if not view.free:
        return None
    sections = view.sections()
    if len(sections[0].axes) == 1:
        picture, (panel,) = panels(1)
        ticks, values = traced(view, sections[0])
        line(panel, ticks, values[:, 0])
        panel.fill_between(
            ticks, 0, 1, values[:, 1] <= _margin([values]), transform=panel.get_xaxis_transform(), **SHADE
        )
        graph(panel, view.name(sections[0].axes[0]), label(bound.title), view.caption(sections[0]))
    else:
        planes = [maps.Plane(view, section) for section in sections]
        picture, grid = panels(len(planes), size=(planes[0].size[0] + 0.6, planes[0].size[1]))
        scale, margin = maps.colours([one.values[:, 0] for one in planes]), _margin([one.values for one in planes])
        for panel, plane in zip(grid, planes, strict=True):
            maps.draw(panel, plane, 0, scale)
            _shade(panel, plane, plane.values[:, 1] <= margin)
        maps.colour_bar(picture, scale, grid, label(bound.title))
    picture.axes[0].legend(handles=[Patch(label="active", **SHADE)], loc="upper right")
    return picture


def _margin(values: list[np.ndarray]) -> float:
    """A penalty lets a bound be exceeded a little, and the networks' error is about as large."""
    slack = np.concatenate([own[:, 1] for own in values])
    slack = slack[np.isfinite(slack)]
    return max(-slack.min(initial=0.0), NEAR * slack.max(initial=0.0))


def _shade(panel: Axes, plane: maps.Plane, met: np.ndarray) -> None:
    mesh = plane.mesh
    if not len(mesh.cells):
        edges = plane.shape.at[plane.shape.outline[met]][..., plane.axes]
        panel.add_collection(LineCollection(edges, colors="tab:red", linewidths=3, clip_on=False, zorder=4))
    elif met.any():
        grid = Triangulation(mesh.at[:, plane.axes[0]], mesh.at[:, plane.axes[1]], mesh.cells)
        panel.tricontourf(grid, 1.0 * met, [0.5, 1.5], colors="tab:red", alpha=0.6)
