"""Fixed rules for a region: products of Gauss panels that are graded toward the foci."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pinnc.geometry.body import Body
from pinnc.geometry.cells import Cell
from pinnc.geometry.cubes import MOST_GAUSS_AXES, CubeRule, gauss, product
from pinnc.geometry.grading import Pull, crowding, graded, stretched
from pinnc.geometry.points import Points, joined
from pinnc.geometry.regions import Focus, Region
from pinnc.geometry.sampling import sample

LAYER = 0.25  # the share of an axis that is graded toward an end
HIGHEST_ORDER = 24


class Stretch(NamedTuple):
    """A part of an axis of the cube, graded toward `start` if it has a scale. `demand` is its need for points."""

    start: float
    end: float
    scale: float | None
    demand: float

    def count(self, level: float) -> int:
        return max(round(level * self.demand), 2)

    def rule(self, level: float) -> CubeRule:
        count = self.count(level)
        panels = math.ceil(count / HIGHEST_ORDER)
        nodes, weights = gauss(round(count / panels))
        nodes, weights = (np.arange(panels)[:, None] + nodes).ravel() / panels, np.tile(weights, panels) / panels
        if self.scale is not None:
            nodes = stretched(nodes, self.scale)
            weights = weights / crowding(nodes, self.scale)
            weights /= weights.sum()
        return self.start + (self.end - self.start) * nodes, abs(self.end - self.start) * weights


def quadrature(domain: Body, region: Region, count: int, foci: tuple[Focus, ...]) -> Points:
    parts, pulls = graded(domain, region, foci)
    if not parts.exact or parts.rank > MOST_GAUSS_AXES:
        return sample(domain, region, count, np.random.default_rng(0), foci)
    layouts = [stretches(cell, own) for cell, own in zip(parts.cells, pulls, strict=True)]

    def total(level: float) -> int:
        return sum(math.prod(sum(part.count(level) for part in axis) for axis in layout) for layout in layouts)

    low, high = 1.0, 8.0 * count + 1
    for _ in range(24):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if total(middle) <= count else (low, middle)
    level = min(low, high, key=lambda level: abs(total(level) - count))
    rules = [product([_chained(axis, level) for axis in layout]) for layout in layouts]
    return joined([parts.points(index, *rule) for index, rule in enumerate(rules)])


def stretches(cell: Cell, pulls: list[Pull]) -> list[list[Stretch]]:
    """The parts of each axis of the cell's cube."""
    found = []
    for index, axis in enumerate(cell.axes):
        unit = np.full((2, len(cell.axes)), 0.5)
        unit[:, index] = 0, 1
        length = np.linalg.norm(np.diff(cell.place(unit)[0], axis=0) / cell.frame.size)
        demand = 1.0 if axis in cell.rims else max(math.sqrt(length), 0.3)
        layers, limits = [], [0.0, 1.0]
        for end in (0, 1):
            marks = (mark for pull in pulls for mark in zip(pull.axes, pull.ends, pull.scales, strict=True))
            scale = min((scale for own, side, scale in marks if (own, side) == (index, end)), default=1.0) / LAYER
            if scale < 1:
                limits[end] = abs(end - LAYER)
                layers.append(Stretch(end, limits[end], scale, 0.3 + 0.12 * math.log(1 / scale)))
        found.append([*layers, Stretch(limits[0], limits[1], None, demand * (limits[1] - limits[0]))])
    return found


def _chained(parts: list[Stretch], level: float) -> CubeRule:
    nodes, weights = map(np.concatenate, zip(*(part.rule(level) for part in parts), strict=True))
    order = np.argsort(nodes)
    return nodes[order], weights[order]
