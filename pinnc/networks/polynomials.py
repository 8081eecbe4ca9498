"""Directions of change that owe nothing to a network: Chebyshev polynomials, and waves along a periodic axis."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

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


@dataclass(frozen=True, eq=False)
class Product(Polynomials):
    """The tangents of one product of a series from each axis, in their coefficients, which `anchor` holds in a row."""

    def split(self, vector: np.ndarray) -> list[np.ndarray]:
        return np.split(vector, np.cumsum([one.count for one in self.factors.values()])[:-1])

    def rows(self, basis: Basis, points: np.ndarray, cotangents: np.ndarray) -> list[np.ndarray]:
        orders, places = range(basis.order + 1), np.arange(len(self.factors))
        tables = [np.array([one.derivatives(k, points[axis]) for k in orders]) for axis, one in self.factors.items()]
        series = np.array([own @ table for own, table in zip(self.split(self.anchor), tables, strict=True)])
        felt, ones = np.zeros_like(series), np.ones((1, points.shape[1]))  # (axes, orders, points)
        for derivative, cotangent in zip(basis.components, cotangents, strict=True):
            for axes, factor in derivative:
                if cotangent.any() and set(axes) <= self.factors.keys():
                    taken = places, [axes.count(axis) for axis in self.factors]
                    before = np.cumprod(np.vstack([ones, series[taken][:-1]]), axis=0)
                    after = np.cumprod(np.vstack([ones, series[taken][:0:-1]]), axis=0)[::-1]
                    felt[taken] += factor * cotangent * before * after
        return [np.einsum("on,okn->kn", own, table) for own, table in zip(felt, tables, strict=True)]

    def toward(self, tangent: np.ndarray) -> "Product":
        """About the nearest product to a tangent, which is a multiple of this one plus a turn of each series."""
        pairs = list(zip(self.split(self.anchor), self.split(tangent), strict=True))
        multiple = self.anchor @ tangent  # since each series has norm 1
        turns = [change - own * (own @ change) for own, change in pairs]
        squares = multiple**2 + sum(turn @ turn for turn in turns)
        if not squares > 0:
            return self
        turned = (
            (own * np.copysign(np.sqrt(max(squares - turn @ turn, 0.0)), multiple) + turn) / np.sqrt(squares)
            for (own, _), turn in zip(pairs, turns, strict=True)
        )
        return replace(self, anchor=np.concatenate(list(turned)))
