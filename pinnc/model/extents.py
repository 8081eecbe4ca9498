"""Finds the stretches that turn a shape or an interval with varying sizes into a fixed one."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy
from sympy import Expr, Symbol
from sympy.core.function import AppliedUndef

from pinnc.diagnostics import SourceSpan
from pinnc.formula import evaluate
from pinnc.geometry import Ball, Box, Difference, Polygon, Shape
from pinnc.geometry.shapes import primitives
from pinnc.model.chart import Chart, Stretch, cancelled
from pinnc.model.faults import Fault
from pinnc.model.formulas import from_formula, to_formula

TRIALS = 256
UNEVEN = (
    "the parts of this shape do not keep their proportions as its size changes",
    "write each length along an axis as a multiple of one size, as in `disk((0, 0), R) - disk((0, 0), R/2)`; "
    "for a ring with a fixed hole, use `domain r in [1, R]` with `coordinates cylindrical(r)`",
)
ADRIFT = (
    "this shape does not keep its place in the domain as the sizes change",
    "write its lengths as multiples of the domain's size, or its condition out in `if(CONDITION, a, b)`",
)


def varies(shape: Shape) -> bool:
    """Whether some of its lengths are SymPy expressions. No such shape leaves the model."""
    return any(isinstance(length, Expr) for part in primitives(shape) for point in _given(part) for length in point)


def _given(part: Box | Ball | Polygon) -> Sequence[Sequence[Any]]:
    if isinstance(part, Polygon):
        return part.vertices
    return (part.lower, part.upper) if isinstance(part, Box) else (part.centre, [part.radius])


def _corners(part: Box | Ball | Polygon) -> list[list[Expr]]:
    """For a ball, those of the box around it."""
    points = [list(map(_exact, point)) for point in _given(part)]
    return [[x + way * points[1][0] for x in points[0]] for way in (-1, 1)] if isinstance(part, Ball) else points


def _exact(length: Any) -> Expr:
    return length if isinstance(length, Expr) else from_formula(length, ())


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
    columns = zip(*(point for part in parts for point in _corners(part)), strict=True)
    marks = dict(zip(names, columns, strict=True))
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
            offset = _exact(shape.centre[names.index(x)]) if isinstance(shape, Ball) else ends[x][0]
        if (offset, scale) != (0, 1):
            found[x] = Stretch(offset, scale, span)
    return found


def _without_factor(width: Expr) -> Expr:
    """`L` for `2*L`."""
    factor, rest = width.as_coeff_Mul()
    return rest if factor > 0 else -rest


def fixed_shape(shape: Shape, names: Sequence[Symbol], chart: Chart | None, fault: tuple[str, str]) -> Shape:
    """The shape in the coordinates of the fixed domain. It must keep its place there, or else has the `fault`."""
    if chart is None and not varies(shape):
        return shape
    known = chart or Chart.plain()

    def number(value: Expr) -> float:
        if not value.is_number:
            raise Fault(*fault)
        return float(value)

    def point(lengths: Sequence[Any]) -> tuple[float, ...]:
        return tuple(number(known.fixed(x, _exact(length))) for x, length in zip(names, lengths, strict=True))

    def primitive(part: Shape) -> Shape:
        match part:
            case Box(lower, upper):
                return Box(point(lower), point(upper))
            case Ball(centre, radius):
                scales = set(map(known.scale, names))
                if len(scales) > 1:
                    raise Fault(*fault)
                return Ball(point(centre), number(cancelled(_exact(radius) / scales.pop())))
        assert isinstance(part, Polygon)
        return Polygon(tuple(map(point, part.vertices)))

    return _with_primitives(shape, primitive)


def _with_primitives(shape: Shape, changed: Callable[[Shape], Shape]) -> Shape:
    if isinstance(shape, Box | Ball | Polygon):
        return changed(shape)
    if isinstance(shape, Difference):
        return Difference(_with_primitives(shape.kept, changed), _with_primitives(shape.removed, changed))
    return type(shape)(tuple(_with_primitives(part, changed) for part in shape.parts))
