"""Tensors in a body that is symmetric about an axis or a point.

A vector has a component for each coordinate of the domain, since the symmetry leaves it none in the hoop directions.
A matrix has entries there, so its indices run over the coordinates and then over the hoop directions.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import sympy

from pinnc.geometry import Domain
from pinnc.model import tensors
from pinnc.model.faults import Fault
from pinnc.model.tensors import Tensor, build, described, tensor

Differentiator = Callable[[sympy.Expr, sympy.Symbol], sympy.Expr]


def girth(domain: Domain, coordinates: Sequence[sympy.Symbol]) -> sympy.Expr:
    """The measure of all that a point of the domain stands for: a circle, a sphere, or without symmetry itself."""
    if domain.symmetry is None:
        return sympy.S.One
    hoops = domain.symmetry.hoops
    return 2 * hoops * sympy.pi * coordinates[domain.symmetry.radial] ** hoops


@dataclass(frozen=True)
class UnitVectors:
    """The unit vectors along the coordinates of `space`, then along the `hoops`. Those at index `radial` point out."""

    space: tuple[sympy.Symbol, ...]
    radial: int
    hoops: int

    @property
    def size(self) -> int:
        return len(self.space) + self.hoops

    @property
    def radius(self) -> sympy.Symbol:
        return self.space[self.radial]

    def grad(self, value: Tensor, partial: Differentiator) -> Tensor:
        whole = self._whole(value)
        return self._cut(build((*whole.shape, self.size), lambda *i: self._slope(whole, i[:-1], i[-1], partial)))

    def div(self, value: Tensor, partial: Differentiator) -> Tensor:
        if not value.ndim:
            raise Fault("`div` cannot take a scalar", self.vector_hint)
        whole, ways = self._whole(value), range(self.size)
        return self._cut(
            build(whole.shape[:-1], lambda *i: sympy.Add(*(self._slope(whole, (*i, k), k, partial) for k in ways)))
        )

    def curl(self, value: Tensor, partial: Differentiator) -> Tensor:
        """As in the plane, a scalar stands for the third component: along theta, with (r, theta, z) right-handed."""
        r, z = self.radial, 1 - self.radial
        if value.ndim:
            return tensor(partial(value[r], self.space[z]) - partial(value[z], self.radius))
        around = value.item()
        parts = {r: -partial(around, self.space[z]), z: partial(around, self.radius) + around / self.radius}
        return build((2,), parts.__getitem__)

    def dot(self, a: Tensor, b: Tensor) -> Tensor:
        if self._is_spatial(a) and self._is_spatial(b) and a.ndim and b.ndim:
            return self._cut(tensors.dot(self._whole(a), self._whole(b)))
        return tensors.dot(a, b)

    def outer(self, a: Tensor, b: Tensor) -> Tensor:
        if self._is_spatial(a) and self._is_spatial(b):
            return self._cut(tensors.outer(self._whole(a), self._whole(b)))
        return tensors.outer(a, b)

    def cross(self, a: Tensor, b: Tensor) -> Tensor:
        """Of two vectors in (r, z) it is the component along theta, as `curl` is."""
        return tensors.cross(b, a) if a.shape == b.shape == (2,) and self.radial == 0 else tensors.cross(a, b)

    @property
    def vector_hint(self) -> str:
        if len(self.space) > 1:
            return f"a vector has {len(self.space)} components"
        return f"a radial vector is no scalar: write `field u[1]`, its component `u[1]`, or `f*grad({self.radius})`"

    def _slope(self, whole: Tensor, index: tuple[int, ...], way: int, partial: Differentiator) -> sympy.Expr:
        """An entry's derivative. Along a hoop h only the basis changes: d e_r = e_h/r, and d e_h = -e_r/r."""
        if way < len(self.space):
            return partial(whole[index], self.space[way])
        turned = {way: (self.radial, 1), self.radial: (way, -1)}
        slots = ((slot, *turned[i]) for slot, i in enumerate(index) if i in turned)
        return sympy.Add(*(sign * whole[*index[:at], i, *index[at + 1 :]] / self.radius for at, i, sign in slots))

    def _is_spatial(self, value: Tensor) -> bool:
        return value.shape == (len(self.space),) if value.ndim == 1 else set(value.shape) <= {self.size}

    def _whole(self, value: Tensor) -> Tensor:
        """With an entry for every direction."""
        if not self._is_spatial(value):
            hint = (
                f"a vector has a component for each coordinate, and a matrix is {self.size} by {self.size}, "
                "with the hoop entries last; take anything else component by component"
            )
            raise Fault(f"{described(value.shape)} has no derivative in these coordinates", hint)
        return np.append(value, [sympy.S.Zero] * self.hoops) if value.ndim == 1 else value

    def _cut(self, whole: Tensor) -> Tensor:
        if whole.ndim != 1:
            return whole
        if any(entry != 0 for entry in whole[len(self.space) :]):
            hint = "in the hoop rows and columns of a matrix, only the diagonal may differ from 0"
            raise Fault("this vector would point around the axis, which is not supported", hint)
        return whole[: len(self.space)]
