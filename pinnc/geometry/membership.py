"""Which points lie in a region, and its normals there.

A point on the outline of a primitive may be inside a composite shape, outside it or on its boundary. It is judged by
probes, one in each wedge between the surfaces that pass through it.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pinnc.geometry.body import Body
from pinnc.geometry.conditions import holds
from pinnc.geometry.mesh import Mesh
from pinnc.geometry.regions import Both, Boundary, Either, Except, Interface, Region, Slice, Where, Whole
from pinnc.geometry.shapes import Shape, candidates, dimension, inside, leaves
from pinnc.geometry.surfaces import Frame, axis_plane
from pinnc.geometry.walls import Freeform, Wall, outline

STEP = 0.25  # from a probe to each surface, in units of the margin
MOST_SURFACES = 6  # where more than these meet, only some of the wedges are probed


class _Probes(NamedTuple):
    """Probes around points that lie on equally many surfaces."""

    rows: np.ndarray  # (points,)
    at: np.ndarray  # (points, probes, axes)
    valid: np.ndarray  # (points, probes): surfaces that coincide have no wedge between them
    above: np.ndarray  # (points, probes, surfaces)
    gradients: np.ndarray  # (points, surfaces, axes)


def contains(domain: Body, region: Region, at: np.ndarray, margin: np.ndarray) -> np.ndarray:
    """Which points lie in the region, or within `margin` of it along each axis."""
    frame = domain.frame
    closed = frame.holds(at, margin)
    interior = closed.copy()
    if domain.shape is not None:
        some, every = surroundings(domain.shape, frame, at, margin)
        closed, interior = closed & some, closed & every
    return member(domain, region, at, margin, closed, interior)


def member(
    domain: Body, region: Region, at: np.ndarray, margin: np.ndarray, closed: np.ndarray, interior: np.ndarray
) -> np.ndarray:
    """The same, for points of which it is known whether they lie in the closed domain, and in its interior."""
    around = functools.cache(lambda shape, joined=None: surroundings(shape, domain.frame, at, margin, joined))

    def on_outline(shape: Shape, joined: Body | None = None) -> np.ndarray:
        if any(isinstance(leaf, Mesh) and not leaf.closed for leaf in leaves(shape)):  # a named part of a boundary
            walls = (wall for wall in outline(shape, domain.frame) if isinstance(wall, Freeform))
            return np.isin(np.arange(len(at)), [row for wall in walls for row in wall.touching(at, margin)[0]])
        some, every = around(shape, joined)
        return some & ~every

    def lies_in(region: Region) -> np.ndarray:
        match region:
            case Whole():
                return closed
            case Boundary(shape):
                wall = closed & ~interior
                if (domain.periodic or domain.pole) and domain.shape is not None:
                    wall &= on_outline(domain.shape, domain)
                return wall if shape in (None, domain.shape) else wall & on_outline(shape)
            case Interface(shape):
                return interior & on_outline(shape)
            case Slice(axis, value):
                return closed & (abs(at[:, axis] - value) <= margin[axis])
            case Both(parts):
                return np.all([lies_in(part) for part in parts], axis=0)
            case Either(parts):
                return np.any([lies_in(part) for part in parts], axis=0)
            case Except(kept, removed):
                return lies_in(kept) & ~lies_in(removed)
            case Where(within, condition):
                return lies_in(within) & holds(condition, at, margin, lambda shape: around(shape)[0])

    return lies_in(region)


def normals(domain: Body, region: Region, at: np.ndarray, margin: np.ndarray) -> np.ndarray:
    """The region's normal at points that lie in it. At a corner it is that of a face which the region names."""
    frame, normal = domain.frame, np.zeros((len(at), domain.space))
    if domain.shape is None:
        return normal
    walls = outline(domain.shape, frame)
    match region:
        case Boundary(shape):
            return _outward(domain.shape, [*(outline(shape, frame) if shape else ()), *walls], at, margin, domain)
        case Interface(shape):
            return _outward(shape, outline(shape, frame), at, margin, domain)
        case Slice(axis, value) if axis < domain.space:
            for probes in _probe([axis_plane(axis, value, frame), *walls], frame, at, margin):
                normal[probes.rows, axis] = _excess(domain.shape, probes, domain.space)[:, 0] < 0
            normal[:, axis] = np.where(normal[:, axis], -1.0, 1.0)
        case Except(within, _) | Where(within, _):
            return normals(domain, within, at, margin)
        case Either(parts):
            for part in reversed(parts):
                rows = contains(domain, part, at, margin)
                normal[rows] = normals(domain, part, at[rows], margin)
        case Both(parts):
            named = np.array([normals(domain, part, at, margin) for part in parts])
            given = named.any(axis=2)
            normal = named[given.argmax(axis=0), np.arange(len(at))]
            # Where two parts cross on the boundary, its normal prevails, whichever part comes first.
            rows = (given.sum(axis=0) > 1) & contains(domain, Boundary(), at, margin)
            normal[rows] = _outward(domain.shape, walls, at[rows], margin, domain, normal[rows])
    return normal


def surroundings(
    shape: Shape, frame: Frame, at: np.ndarray, margin: np.ndarray, joined: Body | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Whether the shape fills some of each point's surroundings, and whether it fills them all.

    The shape goes on beyond the periodic faces and the pole of a `joined` domain.
    """
    space = dimension(shape)
    some = inside(shape, at[:, :space])
    every = some.copy()
    for probes in _probe(outline(shape, frame), frame, at, margin):
        if joined and (pole := joined.pole):
            probes.at[..., pole.axis] = abs(probes.at[..., pole.axis])
        for axis in joined.periodic if joined else ():
            probes.at[..., axis] = frame.lower[axis] + (probes.at[..., axis] - frame.lower[axis]) % frame.size[axis]
        filled = inside(shape, probes.at[..., :space])
        some[probes.rows] = (filled & probes.valid).any(axis=1)
        every[probes.rows] = (filled | ~probes.valid).all(axis=1)
    return some, every


def _outward(
    shape: Shape,
    surfaces: Sequence[Wall],
    at: np.ndarray,
    margin: np.ndarray,
    domain: Body,
    preferred: np.ndarray | None = None,
) -> np.ndarray:
    """The normal out of the shape, of the first surface that bounds it or the one nearest a preferred direction."""
    normal = np.zeros((len(at), domain.space))
    for probes in _probe(surfaces, domain.frame, at, margin):
        gradients = probes.gradients[..., : domain.space]
        sides = np.sign(_excess(shape, probes, domain.space))
        choices = sides[..., None] * gradients / np.linalg.norm(gradients, axis=2, keepdims=True)
        merit = abs(sides)
        for axis in (axis for axis in domain.periodic if axis < domain.space):
            merit -= (abs(choices[..., axis]) == 1) / 2
        if pole := domain.pole:
            merit -= (choices[..., pole.axis] == -1) * (at[probes.rows, pole.axis, None] <= margin[pole.axis]) / 2
        if preferred is not None:
            merit += abs(np.einsum("psa,pa->ps", choices, preferred[probes.rows])) / 4
        normal[probes.rows] = choices[np.arange(len(choices)), merit.argmax(axis=1)]
    return normal + 0.0  # no negative zeros


def _excess(shape: Shape, probes: _Probes, space: int) -> np.ndarray:
    """How much more of the wedges the shape fills below each surface than above it."""
    filled = inside(shape, probes.at[..., :space])[..., None]
    below, above = (side & probes.valid[..., None] for side in (~probes.above, probes.above))
    below, above = ((filled & side).sum(axis=1) / np.maximum(side.sum(axis=1), 1) for side in (below, above))
    return below - above


def _probe(surfaces: Sequence[Wall], frame: Frame, at: np.ndarray, margin: np.ndarray) -> Iterator[_Probes]:
    boxes = [(one.extent.lower - margin, one.extent.upper + margin) for one in surfaces]
    index = np.arange(len(at))
    near = ((one, rows) for one, rows in zip(surfaces, candidates(boxes, at), strict=True) if len(index[rows]))
    touched = ((index[rows], *one.touching(at[rows], margin)) for one, rows in near)
    found = [(rows[own], values, gradients) for rows, own, values, gradients in touched if len(own)]
    if not found:
        return
    rows, values, gradients = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(rows, kind="stable")
    counts = np.bincount(rows)[rows[order]]
    for count in np.unique(counts):
        chosen = order[counts == count].reshape(-1, count)
        points = at[rows[chosen[:, 0]]]
        slopes = gradients[chosen] * margin
        lengths = np.linalg.norm(slopes, axis=2)
        units, offsets = slopes / lengths[..., None], (values[chosen] / lengths)[:, None]
        signs = _wedges(np.einsum("psa,pa->ps", units, ((frame.lower + frame.upper) / 2 - points) / margin))
        # The shortest move to the wanted side of each surface, damped where surfaces are parallel.
        gram = units @ units.mT + 1e-8 * np.eye(count)
        moves = np.linalg.solve(gram, (STEP * signs - offsets).mT).mT @ units
        heights = offsets + moves @ units.mT
        valid = (abs(heights) > STEP / 5).all(axis=2)
        yield _Probes(rows[chosen[:, 0]], points[:, None] + moves * margin, valid, heights > 0, gradients[chosen])


def _wedges(inward: np.ndarray) -> np.ndarray:
    """A side of each surface for each probe. `inward` is positive where the middle of the domain is above a surface."""
    points, count = inward.shape
    if count <= MOST_SURFACES:
        return np.array(list(itertools.product((-1.0, 1.0), repeat=count)))[None]
    mixed = np.random.default_rng(0).choice((-1.0, 1.0), (points, 2**MOST_SURFACES, count))
    middle = np.where(inward > 0, 1.0, -1.0)[:, None]
    return np.concatenate([middle, -middle, mixed], axis=1)
