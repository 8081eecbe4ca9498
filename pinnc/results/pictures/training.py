"""How the solve went: its convergence, and its last points with their cSA weights."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from pinnc.results import summaries
from pinnc.results.pictures import maps
from pinnc.results.pictures.canvas import Picture, graph, label, logarithmic, panels
from pinnc.results.pictures.views import View
from pinnc.verdict import Progress, Verdict

MOST_CURVES = 8


def convergence(history: Sequence[Progress], verdict: Verdict, tol: float) -> Picture | None:
    if not history:
        return None
    seconds = np.array([row.seconds for row in history])
    losses = _columns([row.losses for row in history])
    errors = _columns([{f"error of {name}": size for name, size in row.errors.items()} for row in history])
    estimates = _columns([{"estimate": row.estimate or 0.0} for row in history])
    judged = errors or len({row.estimate for row in history} - {None}) > 1  # one estimate makes no curve
    picture, grid = panels(2 if judged else 1, size=(4.8, 3.9))
    if verdict.converged:  # otherwise it gets a banner, as every picture does
        picture.suptitle(f"converged: {summaries.estimate(verdict)}", fontsize=12)
    _series(grid[0], seconds, losses, "loss")
    if judged:
        for name, values in estimates.items():
            known = np.isfinite(values)
            grid[1].plot(seconds[known], values[known], "o-", color="black", markersize=4, label=name, zorder=3)
        if tol > 0:
            grid[1].axhline(tol, color="0.4", linestyle="--", linewidth=1.2, label="tolerance")
        grid[1].update_datalim([(seconds[0], 1.0)], updatey=False)
        _series(grid[1], seconds, errors, "relative error")
    return picture


def _columns(rows: Sequence[Mapping[str, float]]) -> dict[str, np.ndarray]:
    """The series that a logarithmic axis can show, with NaN for gaps. Of many, those that end largest."""
    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        values = np.array([row.get(name, np.nan) for row in rows], float)
        if (known := (values > 0) & (values < 1e100)).any():
            columns[name] = np.where(known, values, np.nan)
    largest = sorted(columns, key=lambda name: -columns[name][np.isfinite(columns[name])][-1])[:MOST_CURVES]
    return {name: values for name, values in columns.items() if name in largest}


def _series(panel: Axes, seconds: np.ndarray, columns: Mapping[str, np.ndarray], title: str) -> None:
    for name, values in columns.items():
        known = np.isfinite(values)
        panel.plot(seconds[known], values[known], "o-", linewidth=1.6, markersize=2.5, label=label(name))
    logarithmic(panel, "y")
    panel.margins(x=0.03)
    graph(panel, "seconds", title)
    if panel.lines:
        panel.legend(loc="best")


def points(view: View, at: np.ndarray, weights: np.ndarray) -> Picture:
    """Points in more than two dimensions are projected."""
    if len(view.free) == 1:
        picture, (panel,) = panels(1)
        panel.scatter(at[:, view.free[0]], weights, 8, clip_on=False)
        panel.set_ylim(0, 1.05 * weights.max())
        graph(panel, view.name(view.free[0]), "cSA weight")
    else:
        plane, order = maps.Plane(view, view.section(view.free[:2])), np.argsort(weights)
        picture, (panel,) = panels(1, size=(plane.size[0] + 0.6, plane.size[1]))
        scale = ScalarMappable(Normalize(0, max(2.0, np.quantile(weights, 0.99))), "plasma_r")
        area = np.clip(15000 / len(at), 1, 12)
        across, up = at[order][:, plane.axes].T
        panel.scatter(across, up, area, scale.to_rgba(weights[order]), linewidths=0)
        maps.outline(panel, plane)
        maps.colour_bar(picture, scale, [panel], "cSA weight")
    panel.set_title(f"{len(at)} interior points")
    return picture
