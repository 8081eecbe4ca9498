"""Directions of change that owe nothing to a network: Chebyshev polynomials, and waves along a periodic axis."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.polynomial import chebyshev

from pinnc.networks.approximation import Span
from pinnc.networks.jets import Basis


@dataclass(frozen=True)
class Factors:
    """The first `count` functions of one coordinate."""

    count: int
    lower: float
    length: float
    periodic: bool

    def derivatives(self, order: int, at: np.ndarray) -> np.ndarray:
        """(functions, points)"""
        unit, index = 2 * (at - self.lower) / self.length - 1, np.arange(self.count)[:, None]
        if self.periodic:
            rates = np.pi * ((index + 1) // 2)
            return (2 * rates / self.length) ** order * np.cos(rates * unit + (order + index % 2) * np.pi / 2)
        coefficients = chebyshev.chebder(np.eye(self.count), order, 2 / self.length)
        return (chebyshev.chebvander(unit, len(coefficients) - 1) @ coefficients).T


@dataclass(frozen=True, eq=False)
class Polynomials(Span):
    """Every product of one function from each axis. It serves to measure, and is never part of a solution."""

    factors: Mapping[int, Factors] = field(default_factory=dict)

    def rows(self, basis: Basis, points: np.ndarray, cotangents: np.ndarray) -> list[np.ndarray]:
        """As `kernels.rows`, for points of shape (axes, count)."""
        along = functools.cache(lambda axis, order: self.factors[axis].derivatives(order, points[axis]))
        total = np.zeros((self.size, points.shape[1]))
        for derivative, cotangent in zip(basis.components, cotangents, strict=True):
            for axes, factor in derivative:
                if cotangent.any() and set(axes) <= self.factors.keys():
                    product = factor * cotangent[None]
                    for axis in self.factors:
                        product = (product[:, None] * along(axis, axes.count(axis))).reshape(-1, len(cotangent))
                    total += product
        return [total]
