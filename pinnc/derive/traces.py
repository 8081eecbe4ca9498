"""Derivatives on a part of the boundary, as independent traces and the derivatives of those along that part."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import sympy
from sympy import Add, Expr

from pinnc.derive.algebra import shortest, summed
from pinnc.model.nodes import differentiate


class Curved(Exception):
    """The curvature of a wall is needed, and is not known."""


class Trace(NamedTuple):
    """A function or number, differentiated `normal` times along the normal, then along `across`, then `along`.

    The axes `across` are those that the place holds at an end. The derivatives `along` are tangential, outermost first.
    """

    target: Expr
    normal: int = 0
    across: tuple[int, ...] = ()
    along: tuple[int, ...] = ()

    @property
    def base(self) -> "Trace":
        """The trace that can be varied independently of the others."""
        return self._replace(along=())

    @property
    def order(self) -> int:
        return self.normal + len(self.across)


Form: TypeAlias = dict[Trace, Expr]  # linear in the traces, with these coefficients


@dataclass(frozen=True)
class LocalFrame:
    """The directions on a place. Where a wall is flat or spherical, one number `bend` gives its curvature.

    With P = I - n n', the tangential derivative is D = P grad, and D n = bend*P. On any other wall `bend` is None,
    and what would need it raises `Curved`.
    """

    coordinates: tuple[sympy.Symbol, ...]
    ends: tuple[int, ...] = ()
    normal: tuple[Expr, ...] = ()  # empty off the wall, and numbers on a face that is square to an axis
    bend: Expr | None = sympy.S.Zero

    @property
    def curvature(self) -> Expr:
        if self.bend is None:
            raise Curved
        return self.bend

    def on_wall(self, axis: int) -> bool:
        return axis < len(self.normal)

    def derivative(self, expression: Expr, axis: int) -> Expr:
        """The tangential derivative."""
        if not self.on_wall(axis):
            return differentiate(expression, self.coordinates[axis])
        gradient = [differentiate(expression, x) for x in self.coordinates[: len(self.normal)]]
        if self.bend != 0 and expression.has(*self.normal):
            turning = (self.curvature * differentiate(expression, n) for n in self.normal)
            gradient = list(map(Add, gradient, turning))
        return Add(*(self._projector(axis, other) * rate for other, rate in enumerate(gradient)))

    def divergence(self, expression: Expr, axis: int) -> Expr:
        """The tangential divergence of `expression*e[axis]`, projected. Its integral is a term on the edges."""
        mean_curvature = (len(self.normal) - 1) * self.curvature
        return self.derivative(expression, axis) - mean_curvature * self.normal[axis] * expression

    def apply(self, trace: Trace, expression: Expr) -> Expr:
        """The trace's derivatives, taken of an expression."""
        for _ in range(trace.normal):
            expression = Add(
                *(n * differentiate(expression, x) for n, x in zip(self.normal, self.coordinates, strict=False))
            )
        return functools.reduce(self.derivative, reversed(trace.along), self._across(trace, expression))

    def _across(self, trace: Trace, expression: Expr) -> Expr:
        return functools.reduce(differentiate, (self.coordinates[axis] for axis in trace.across), expression)

    def form(self, terms: Mapping[tuple[Expr, tuple[int, ...]], Expr]) -> Form:
        """A sum of partial derivatives of targets, in traces."""
        parts = []
        for (target, axes), coefficient in terms.items():
            across = tuple(axis for axis in axes if axis in self.ends)
            plain = tuple(axis for axis in axes if axis not in self.ends and not self.on_wall(axis))
            for trace, factor in _split(self, 0, tuple(filter(self.on_wall, axes))).items():
                parts.append(
                    (Trace(target, trace.normal, across, self._ordered(plain + trace.along)), coefficient * factor)
                )
        return self.tidied(summed(parts))

    def differentiated(self, form: Form, axis: int) -> Form:
        """The tangential derivative of a form."""
        moved = [(trace._replace(along=self._ordered((axis, *trace.along))), factor) for trace, factor in form.items()]
        return summed([*moved, *((trace, self.derivative(factor, axis)) for trace, factor in form.items())])

    def tidied(self, form: Form) -> Form:
        return {trace: short for trace, factor in form.items() if (short := shortest(factor, self.normal)) != 0}

    def _ordered(self, along: tuple[int, ...]) -> tuple[int, ...]:
        """Time comes first. Derivatives along a curved wall do not commute, and keep their order."""
        return tuple(sorted(along, key=lambda axis: 1 if self.bend != 0 and self.on_wall(axis) else -axis))

    def _projector(self, row: int, column: int) -> Expr:
        return int(row == column) - self.normal[row] * self.normal[column]


@functools.lru_cache(maxsize=10_000)
def _split(frame: LocalFrame, j: int, axes: tuple[int, ...]) -> Form:
    """N^j applied to a partial derivative, where N^j is the j-th derivative along the normal.

    N^j d_i w = n_i N^(j+1) w + D_i N^j w - j*bend*(N^(j-1) d_i w - n_i N^j w).
    """
    if not axes:
        return {Trace(sympy.S.One, j): sympy.S.One}
    axis, n, rest = axes[0], frame.normal[axes[0]], _split(frame, j, axes[1:])
    parts = [(n, _split(frame, j + 1, axes[1:]))]
    parts += [(frame._projector(axis, other), frame.differentiated(rest, other)) for other in range(len(frame.normal))]
    if j and frame.bend != 0:
        parts += [(-j * frame.curvature, _split(frame, j - 1, axes)), (j * frame.curvature * n, rest)]
    return frame.tidied(summed((trace, weight * factor) for weight, form in parts for trace, factor in form.items()))
