"""The exponential solutions of the equations with frozen coefficients: they tell of layers and of waves."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.polynomial import polynomial

from pinnc.plan.operators import Operators

MOST_COUPLED = 10  # in a larger system, each function is taken alone
_NOTHING = np.zeros(1, complex)


def rates(
    operators: Operators, point: np.ndarray, direction: np.ndarray, across: np.ndarray, given: Mapping[str, float]
) -> list[tuple[complex, frozenset[str]]]:
    """Each rate s at which `exp((s*direction + i*across) · x)` solves the system, with the functions that own it.

    A function owns the rates that its own operator has even without the coupling.
    """
    functions, rows = _symbol(operators, point, direction, across, given)
    if not functions:
        return []
    highest = dict.fromkeys(functions, _NOTHING)
    for name, entry in (item for row in rows for item in row.items()):
        highest[name] = max(highest[name], entry, key=_length)
    alone = [_roots(tuple(entry.tolist())) for entry in highest.values()]
    names, own = np.repeat(functions, list(map(len, alone))), np.concatenate(alone)
    if len(rows) == len(functions) <= MOST_COUPLED:
        found = _roots(tuple(_determinant([[row.get(name, _NOTHING) for name in functions] for row in rows]).tolist()))
    else:
        found = own
    owners = functools.cache(lambda rate: frozenset(names[abs(own - rate) < 0.3 * abs(rate)].tolist() or functions))
    return [(complex(rate), owners(rate)) for rate in found.tolist()]


def _length(entry: np.ndarray) -> int:
    """Of a polynomial without its zeros at the top."""
    return max((power + 1 for power, coefficient in enumerate(entry.tolist()) if coefficient), default=0)


def _symbol(
    operators: Operators, point: np.ndarray, direction: np.ndarray, across: np.ndarray, given: Mapping[str, float]
) -> tuple[list[str], list[dict[str, np.ndarray]]]:
    """The operators as a sparse matrix of polynomials in s: one row an equation, one column a function."""
    holding = [operator for operator in operators.interior if operators.holds(operator, point)]
    reads = [read for operator in holding for read in operator.coefficients]
    functions = sorted({read.function for read in reads})
    if len(functions) != len(holding):  # controls and coefficients that no equation of their own determines
        functions = sorted({read.function for read in reads if read.axes})

    @functools.cache
    def power(axes: tuple[int, ...]) -> np.ndarray:
        factors = ([1j * across[axis], direction[axis]] for axis in axes)
        return functools.reduce(polynomial.polymul, factors, np.ones(1, complex))

    columns, rows = set(functions), [dict[str, np.ndarray]() for _ in holding]
    for operator, row in zip(holding, rows, strict=True):
        for (name, axes), coefficient in operator.coefficients.items():
            if name in columns:
                entry = operators.at(coefficient, point[None], given) * power(axes)
                row[name] = polynomial.polyadd(row[name], entry) if name in row else entry
    return functions, rows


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


@functools.lru_cache(maxsize=4096)
def _roots(coefficients: tuple[complex, ...]) -> np.ndarray:
    return np.roots(coefficients[::-1]) if np.isfinite(coefficients).all() else np.zeros(0)
