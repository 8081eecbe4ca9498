"""A cause of failure in the user's terms, and the words for equations, points and lists."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pinnc.spec import System, Term


@dataclass(frozen=True)
class Finding:
    """The solve ends once `patience` judgements in a row have found the same `cause`."""

    cause: str
    message: str
    hint: str
    patience: float = 1


class Hopeless(Exception):
    """Ends a solve that more training cannot help."""


def named(term: Term) -> str:
    return f"`{term.label}` (line {term.line})" if term.line else f"`{term.label}`"


def place(system: System, point: np.ndarray, axes: Iterable[int] | None = None, digits: int = 4) -> str:
    """Such as `x = 0.5, t = 1`."""
    chosen = range(len(point)) if axes is None else axes
    return ", ".join(f"{system.coordinates[axis]} = {point[axis] + 0.0:.{digits}g}" for axis in chosen)


def near(system: System, term: Term, point: np.ndarray, word: str = "near") -> str:
    return "" if term.region is None else f" {word} {place(system, point)}"


def listed(words: Sequence[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def quoted(names: Iterable[str], conjunction: str = "and") -> str:
    return listed([f"`{name}`" for name in names], conjunction)
