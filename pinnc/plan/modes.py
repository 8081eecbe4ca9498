"""The exponential solutions of the equations with frozen coefficients: they tell of layers and of waves."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.polynomial import polynomial

from pinnc.plan.operators import Operators

MOST_COUPLED = 10  # in a larger system, each function is taken alone


def rates(
    operators: Operators, point: np.ndarray, direction: np.ndarray, across: np.ndarray, given: Mapping[str, float]
) -> list[tuple[complex, frozenset[str]]]:
    """Each rate s at which `exp((s*direction + i*across) · x)` solves the system, with the functions that own it.

    A function owns the rates that its own operator has even without the coupling.
    """
    functions, matrix = _symbol(operators, point, direction, across, given)
    if not functions:
        return []
    alone = {
        name: _roots(max(column, key=lambda entry: len(np.trim_zeros(entry, "b"))))
        for name, column in zip(functions, zip(*matrix, strict=True), strict=True)
    }
    coupled = len(matrix) == len(functions) <= MOST_COUPLED
    found = _roots(_determinant(matrix)) if coupled else np.concatenate(list(alone.values()))
    owners = [[name for name, own in alone.items() if (abs(own - rate) < 0.3 * abs(rate)).any()] for rate in found]
    return [(complex(rate), frozenset(names or functions)) for rate, names in zip(found, owners, strict=True)]


def _symbol(
    operators: Operators, point: np.ndarray, direction: np.ndarray, across: np.ndarray, given: Mapping[str, float]
) -> tuple[list[str], list[list[np.ndarray]]]:
    """The operators as a matrix of polynomials in s: one row an equation, one column a function."""
    holding = [op for op in operators.interior if operators.domain.contains(op.region, point[None])[0]]
    reads = [read for operator in holding for read in operator.coefficients]
    functions = sorted({read.function for read in reads})
    if len(functions) != len(holding):  # controls and coefficients that no equation of their own determines
        functions = sorted({read.function for read in reads if read.axes})
    matrix = []
    for operator in holding:
        row = {name: np.zeros(1, complex) for name in functions}
        for read, coefficient in operator.coefficients.items():
            if read.function in row:
                factors = [[1j * across[axis], direction[axis]] for axis in read.axes]
                entry = functools.reduce(polynomial.polymul, factors, operators.at(coefficient, point[None], given))
                row[read.function] = polynomial.polyadd(row[read.function], entry)
        matrix.append(list(row.values()))
    return functions, matrix


def _determinant(matrix: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
    """By cofactors, which keeps the degree exact where an eigenvalue solver would invent huge rates."""

    @functools.cache
    def minor(columns: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        total: np.ndarray = np.array([not columns], complex)
        bound: np.ndarray = abs(total)  # what the terms would sum to without cancelling
        for place, column in enumerate(columns):
            if (entry := matrix[-len(columns)][column]).any():
                rest, rest_bound = minor(columns[:place] + columns[place + 1 :])
                total = polynomial.polyadd(total, (-1) ** place * polynomial.polymul(entry, rest))
                bound = polynomial.polyadd(bound, polynomial.polymul(abs(entry), rest_bound))
        return total, bound

    total, bound = minor(tuple(range(len(matrix))))
    return np.where(abs(total) > 1e-12 * np.pad(bound, (0, len(total)))[: len(total)], total, 0)


def _roots(coefficients: np.ndarray) -> np.ndarray:
    return np.roots(coefficients[::-1]) if np.isfinite(coefficients).all() else np.zeros(0)
