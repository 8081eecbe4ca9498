"""Finds the stretches that turn a shape or an interval with varying sizes into a fixed one."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy
from sympy import Expr, Symbol
from sympy.core.function import AppliedUndef

from pinnc.diagnostics import SourceSpan
from pinnc.formula import evaluate
from pinnc.geometry import Ball, Box, Extrusion, Mapped, Polygon, Shape
from pinnc.geometry.shapes import hull, operands, primitives, with_primitives
from pinnc.geometry.transforms import extruded, mapped
from pinnc.model.chart import Chart, Stretch, cancelled
from pinnc.model.faults import Fault
from pinnc.model.formulas import to_formula
from pinnc.model.sized import exact, pairing, varies

TRIALS = 256
FEW_CORNERS = 2_000  # each is mapped exactly
UNEVEN = (
    "the parts of this shape do not keep their proportions as its size changes",
    "write each length along an axis as a multiple of one size, as in `disk((0, 0), R) - disk((0, 0), R/2)`; "
    "for a ring with a fixed hole, use `domain r in [1, R]` with `coordinates cylindrical(r)`",
)
ADRIFT = (
    "this shape does not keep its place in the domain as the sizes change",
    "write its lengths as multiples of the domain's size, or its condition out in `if(CONDITION, a, b)`",
)

BENT = (
    "along a coordinate with no end, only a box can mark out a region",
    "write its condition out, as in `if(inside(SHAPE), a, b)`",
)


def _marks(shape: Shape) -> list[list[Expr]]:
    """For each axis, where the parts begin and end along it, and where their corners are."""
    match shape:
        case Box(lower, upper):
            points: Sequence[Sequence[Any]] = (lower, upper)
        case Ball(centre, radius):
            points = [[exact(x) + way * exact(radius) for x in centre] for way in (-1, 1)]
        case Polygon(vertices) if varies(shape):
            points = vertices
        case Extrusion(base, box):
            return _marks(base) + _marks(box)
        case Mapped(own, matrix, shift) if varies(shape):
            return [
                [exact(shift[i]) + exact(matrix[i][j]) * mark for mark in _marks(own)[j]] for i, j in pairing(matrix)
            ]
        case _ if parts := operands(shape):
            return [list(itertools.chain(*columns)) for columns in zip(*map(_marks, parts), strict=True)]
        case _:
            points = [end.tolist() for end in hull(shape)]
    return [list(map(exact, column)) for column in zip(*points, strict=True)]


@dataclass(frozen=True)
class Trials:
    """Values that the sizes take: each unknown's first guess, with times and ranged parameters all over."""

    columns: Mapping[Symbol, np.ndarray]

    @staticmethod
    def of(guesses: Mapping[Symbol, float], ranges: Mapping[Symbol, tuple[float, float]]) -> "Trials":
        corners = np.array(list(itertools.islice(itertools.product((0.0, 1.0), repeat=len(ranges)), TRIALS)))
        shares = np.vstack([np.random.default_rng(0).random((TRIALS, len(ranges))), corners]).T
        ranged = {x: low + (high - low) * share for (x, (low, high)), share in zip(ranges.items(), shares, strict=True)}
        return Trials({**{x: np.full(shares.shape[1], guess) for x, guess in guesses.items()}, **ranged})

    def values(self, expression: Expr) -> np.ndarray:
        with np.errstate(all="ignore"):
            found = evaluate(to_formula(expression, list(self.columns)), list(self.columns.values()), {})
        return np.atleast_1d(found)

    def require_positive(self, size: Expr) -> None:
        if size.has(AppliedUndef) or (((values := self.values(size)) > 0).all() and np.isfinite(values).all()):
            return
        worst = int(np.argmin(np.where(np.isfinite(values), values, -np.inf)))
        where = ", ".join(f"{x} = {column[worst]:g}" for x, column in self.columns.items() if size.has(x))
        hint = "a size must be positive at its first guess, at every time and over the whole of a range"
        raise Fault(f"the domain has no positive size{f' at {where}' if where else ''}", hint)


def stretches(
    shape: Shape, names: Sequence[Symbol], trials: Trials, span: SourceSpan, radius: Symbol | None = None
) -> dict[Symbol, Stretch]:
    """For each coordinate along which a shape varies. Only a `radius` that starts at 0 does so on the fixed domain."""
    if not varies(shape):
        return {}
    parts = primitives(shape)
    marks = dict(zip(names, _marks(shape), strict=True))
    ordered = isinstance(shape, Box | Ball)
    if not ordered and any(mark.has(AppliedUndef) for column in marks.values() for mark in column):
        raise Fault("an end that moves with a field must be the end of one interval", "write `domain x in [0, s]`")
    ends = {x: own if ordered else sorted(own, key=lambda one: trials.values(one)[0]) for x, own in marks.items()}
    widths = {x: cancelled(own[-1] - own[0]) for x, own in ends.items()}
    for width in widths.values():
        trials.require_positive(width)
    scales = {x: sympy.S.One if width.is_number else _without_factor(width) for x, width in widths.items()}
    if any(isinstance(part, Ball) for part in parts):  # which must stay round
        scales = dict.fromkeys(names, scales[names[0]])
    found = {}
    for x, scale in scales.items():
        if all(cancelled(mark / scale).is_number for mark in marks[x]):
            offset = sympy.S.Zero
        elif x == radius:
            trials.require_positive(ends[x][0])
            offset = ends[x][0] - scale
        else:
            offset = exact(shape.centre[names.index(x)]) if isinstance(shape, Ball) else ends[x][0]
        if (offset, scale) != (0, 1):
            found[x] = Stretch(offset, scale, span)
    return found


def _without_factor(width: Expr) -> Expr:
    """`L` for `2*L`."""
    factor, rest = width.as_coeff_Mul()
    return rest if factor > 0 else -rest


def fixed_shape(shape: Shape, names: Sequence[Symbol], chart: Chart | None, fault: tuple[str, str]) -> Shape:
    """The shape in the coordinates of the fixed domain. It must keep its place there, or else has the `fault`."""
    if not varies(shape) and (chart is None or chart.stretches.keys().isdisjoint(names)):
        return shape
    known = chart or Chart.plain()

    def number(value: Expr) -> float:
        if not value.is_number:
            raise Fault(*fault)
        return float(value)

    def point(lengths: Sequence[Any]) -> tuple[float, ...]:
        return tuple(number(known.fixed(x, exact(length))) for x, length in zip(names, lengths, strict=True))

    def primitive(part: Shape) -> Shape:
        match part:
            case Box(lower, upper):
                return Box(point(lower), point(upper))
            case Extrusion(base, box) if not known.lines.keys().isdisjoint(names):
                plane, ends = fixed_shape(base, names[:2], chart, fault), fixed_shape(box, names[2:], chart, fault)
                assert isinstance(ends, Box)
                return extruded(plane, ends)
            case _ if not known.lines.keys().isdisjoint(names):
                raise Fault(*BENT)
            case Ball(centre, radius):
                scales = set(map(known.scale, names))
                if len(scales) > 1:
                    raise Fault(*fault)
                return Ball(point(centre), number(cancelled(exact(radius) / scales.pop())))
            case Polygon(vertices) if varies(part) or len(vertices) <= FEW_CORNERS:
                return Polygon(tuple(map(point, vertices)))
            case Extrusion(base, box) if varies(part):
                plane, ends = fixed_shape(base, names[:2], chart, fault), fixed_shape(box, names[2:], chart, fault)
                assert isinstance(ends, Box)
                return extruded(plane, ends)
        own, matrix, shift = (
            (part.shape, part.matrix, part.shift)
            if isinstance(part, Mapped) and varies(part)
            else (part, np.eye(len(names)).tolist(), [0.0] * len(names))
        )
        order = dict(pairing(matrix))
        if varies(own):
            own = fixed_shape(own, [names[i] for i in sorted(order, key=order.__getitem__)], chart, fault)
            return mapped(own, np.array(matrix), np.array(shift))
        factors = [
            [number(cancelled(exact(one) / known.scale(x))) for one in row]
            for x, row in zip(names, matrix, strict=True)
        ]
        return mapped(own, np.array(factors), np.array(point(shift)))

    return with_primitives(shape, primitive)
