"""What the planner gives a network to meet one difficulty, and the algebra in which it is written."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pinnc.formula import Formula
from pinnc.functions import FUNCTIONS
from pinnc.geometry import Focus

_ROUGH = {"min", "max", "if", *(name for name, entry in FUNCTIONS.items() if entry.rough)}


@dataclass(frozen=True)
class Enrichment:
    """Extra inputs, closed-form pieces with trained coefficients, and places where points must crowd."""

    note: str
    features: tuple[Formula, ...] = ()
    pieces: tuple[Formula, ...] = ()
    foci: tuple[Focus, ...] = ()
    owners: frozenset[str] | None = None  # the functions that need it most; those coupled to them feel it weakly
    only: str | None = None  # the one function that it is for


def add(*terms: Formula) -> Formula:
    return ("add", *terms)


def mul(*factors: Formula) -> Formula:
    return ("mul", *factors)


def power(base: Formula, exponent: float) -> Formula:
    return ("pow", base, float(exponent))


def measured_from(axis: int, origin: float, unit: float = 1.0) -> Formula:
    """`(x - origin)/unit`."""
    return mul(1 / float(unit), add(("coordinate", axis), -float(origin)))


def plane(origin: complex, factor: complex, factor_of_y: complex | None = None) -> Formula:
    """`factor*(z - origin)` in the complex plane of the first two axes. With `factor_of_y`, any linear map."""
    x, y = measured_from(0, origin.real), measured_from(1, origin.imag)
    other = 1j * factor if factor_of_y is None else factor_of_y
    a, b = complex(factor), complex(other)
    return ("complex", add(mul(a.real, x), mul(b.real, y)), add(mul(a.imag, x), mul(b.imag, y)))


def spelled(point: Sequence[float] | np.ndarray) -> str:
    return f"({', '.join(f'{value + 0.0:.4g}' for value in point)})"


def is_rough(formula: Formula) -> bool:
    """Whether it may bend or jump. An input made of it could carry a load there, which no residual would see."""
    return isinstance(formula, tuple) and (formula[0] in _ROUGH or any(map(is_rough, formula[1:])))
