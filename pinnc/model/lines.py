"""A half line or a whole one, as the image of a fixed interval; and the form that a function takes along it.

The user's coordinate is `centre + length*z/(1 - z^2)`, where `z` reaches 1 or -1 at an infinite end. A function is
`base + (1 - z)^m*(1 + z)^n*rest`, and the `rest`, which is bounded, keeps its name on the fixed domain.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sympy
from sympy import Expr, Symbol

from pinnc.model.nodes import Over, differentiate

_Z = Symbol("z", real=True)


class End(NamedTuple):
    """Where a coordinate goes to `way*inf`."""

    coordinate: Symbol
    way: int

    def __str__(self) -> str:
        return f"{self.coordinate} = {'-' * (self.way < 0)}inf"


@dataclass(frozen=True)
class Line:
    """`z` is the fixed coordinate less `origin`. That is 1 for a radius that does not start at the axis."""

    ways: tuple[int, ...]  # in which it has no end
    origin: int = 0

    @property
    def interval(self) -> tuple[float, float]:
        return float(self.origin - (-1 in self.ways)), float(self.origin + (1 in self.ways))

    def bent(self, fixed: Any) -> Any:
        """The distance from the centre, in lengths. It takes symbols and arrays alike, as does its inverse."""
        return -(fixed - self.origin) / (fixed - self.origin - 1) / (fixed - self.origin + 1)

    def unbent(self, distance: Any, root: Any = sympy.sqrt) -> Any:
        return self.origin + 2 * distance / (1 + root(1 + 4 * distance**2))

    def slope(self, fixed: Expr) -> Expr:
        z = fixed - self.origin
        return (1 + z**2) / (z - 1) ** 2 / (z + 1) ** 2

    def weights(self, fixed: Expr, powers: Mapping[int, int], order: int = 0) -> list[Expr]:
        """A derivative of `weight*rest` along `bent` has these factors on the rest, its slope and so on."""
        below, above = (powers.get(way if way in self.ways else -way, 0) for way in (-1, 1))
        return [factor.xreplace({_Z: fixed - self.origin}) for factor in _weights(below, above, order)]


@functools.cache
def _weights(below: int, above: int, order: int) -> tuple[Expr, ...]:
    """In factors, so that the powers of the distance from an end cancel in the text, and not by rounding."""
    if not order:
        return (sympy.factor((1 + _Z) ** below * (1 - _Z) ** above),)
    lower, rate = _weights(below, above, order - 1), (1 - _Z**2) ** 2 / (1 + _Z**2)
    pairs = zip((*lower, sympy.S.Zero), (sympy.S.Zero, *lower), strict=True)
    return tuple(sympy.factor(rate * (own.diff(_Z) + before)) for own, before in pairs)


@dataclass(frozen=True)
class Form:
    """`base` is in the user's coordinates. Toward each end, what is left falls like the distance to minus a power."""

    base: Expr = sympy.S.Zero
    powers: Mapping[End, int] = field(default_factory=dict)

    def along(self, coordinate: Symbol) -> dict[int, int]:
        return {end.way: power for end, power in self.powers.items() if end.coordinate == coordinate}


class Far(Over):
    """The limit of the `integrand` at an infinite end, which is its `region`: `u(x = inf)`. The map removes it."""

    def _eval_derivative(self, symbol: Symbol) -> Expr:
        return sympy.S.Zero if symbol in self.variables else Far(differentiate(self.integrand, symbol), *self.args[1:])
