"""Finds a switch or a bell that the solution runs through between the nodes of a window, where no residual shows it."""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from pinnc import formula
from pinnc.collocation.slabs import Slab
from pinnc.collocation.window import Window
from pinnc.spec import Windows
from pinnc.train.windows.course import Course

SCAN = np.linspace(0.0, 1.0, 33)
ZOOMS = 8
STEEPEST = 4.0  # times the rise to the next sample, by which a dip may lie below the lowest one
FELT = 40.0  # a height above which a bell is lost in rounding, and a case does not hold


def passed_over(course: Course, slab: Slab, window: Window) -> float | None:
    """The first time at which a height is lowest, and clearly lower than at every node. The window should end there."""
    shares = [_dip(height, window.nodes.nodes) for height in _heights(course, slab, window)]
    found = [share for share in shares if share]
    return window.time + window.width * min(found) if found else None


def _heights(course: Course, slab: Slab, window: Window) -> Iterator[Callable[[np.ndarray], np.ndarray]]:
    """Each from shares of the window to its values, (shares, points)."""
    if not course.windows.heights:
        return
    space, nodes, jets = course.system.domain.space, window.nodes, np.concatenate([window.start, window.rises])
    for labels, at, values in slab.watched(jets, course.windows.heights.keys()):
        own = Window(nodes, window.time, window.end, *np.split(values[:, None], [len(window.start)]))

        def height(shares: np.ndarray, form: formula.Formula, own: Window = own, at: np.ndarray = at) -> np.ndarray:
            reads = own.jets_at(nodes.interpolating(shares), nodes.differentiating(shares))[:, :, 0]
            names = enumerate(course.system.functions)
            given = {
                Windows.read(name, order): one[:, index] for index, name in names for order, one in enumerate(reads)
            }
            places = [*at.T[:space], window.time + window.width * shares[:, None], *at.T[space:]]
            found = formula.evaluate(form, places, {**course.numbers, **given})
            return np.nan_to_num(np.broadcast_to(found, (len(shares), len(at))), nan=np.inf, posinf=np.inf)

        yield from (functools.partial(height, form=form) for label in labels for form in course.windows.heights[label])


def _dip(height: Callable[[np.ndarray], np.ndarray], nodes: np.ndarray) -> float | None:
    """By zooming in on the lowest of a scan, for as long as a dip beside it could be deep enough."""
    shares, (line, at_nodes) = SCAN, np.split(height(np.r_[SCAN, nodes]).min(axis=1), [len(SCAN)])
    deep = min(at_nodes.min() - 1, line[0] - 1, FELT)
    for _ in range(ZOOMS):
        ties = np.flatnonzero(line == line.min())
        best = ties[len(ties) // 2]
        beside = slice(max(best - 1, 0), best + 2)
        if line[best] < deep:
            return float(shares[best])
        if not line[best] - STEEPEST * (line[beside].max() - line[best]) < deep:
            break
        shares = np.linspace(shares[beside][0], shares[beside][-1], len(SCAN))
        line = height(shares).min(axis=1)
    return None
