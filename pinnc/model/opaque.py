"""Plain records that ride inside SymPy expressions."""

import functools
import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from pinnc.syntax import tree


class Opaque(sympy.Atom):
    """A record carried as an argument of a node, and told from others by its `repr`."""

    __slots__ = ("key", "record")
    is_commutative = True

    def __new__(cls, record: Any) -> "Opaque":
        if isinstance(record, Opaque):
            return record
        atom = super().__new__(cls)
        atom.record, atom.key = record, repr(record)
        return atom

    def __getnewargs__(self) -> tuple[Any]:
        return (self.record,)

    def _hashable_content(self) -> tuple[str]:
        return (self.key,)

    def _sympystr(self, printer: Any) -> str:
        return self.key


@dataclass(frozen=True, eq=False, repr=False)
class Grid:
    """One column of a file: `values[i, j, ...]` stands at `knots[0][i]`, `knots[1][j]`, ..., and knots increase.

    It is linear along each axis between knots, and differentiated once along each axis in `slopes`.
    """

    path: str
    column: str
    coordinates: tuple[str, ...]  # the columns that the knots came from
    knots: tuple[np.ndarray, ...]
    values: np.ndarray
    slopes: tuple[int, ...] = ()
    titles: tuple[tree.Column, ...] = ()  # as `columns (...)` gave them

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(b"".join(array.tobytes() for array in (*self.knots, self.values))).hexdigest()[:16]

    def __repr__(self) -> str:
        return f"Grid{self.path, self.column, self.coordinates, self.slopes, self.digest}"
