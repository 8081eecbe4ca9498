"""A cause of failure in the user's terms, and the words for equations, points and lists."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from pinnc.collocation.rows import Residual, Rows
from pinnc.diagnostics import PinncError
from pinnc.spec import System, Term

Result = TypeVar("Result")
Otherwise = TypeVar("Otherwise")


@dataclass(frozen=True)
class Finding:
    """The solve ends once `patience` judgements in a row have found the same `cause`."""

    cause: str
    message: str
    hint: str
    patience: float = 1


class Hopeless(Exception):
    """Ends a solve that more training cannot help."""


def attempted(test: Callable[[], Result], otherwise: Otherwise) -> Result | Otherwise:
    """A test of a failed solve meets numbers of any size. If it breaks down, the solution must not be lost with it."""
    try:
        return test()
    except PinncError:  # as when another process is lost
        raise
    except Exception as fault:
        logging.getLogger("pinnc").debug("a diagnosis broke down", exc_info=fault)
        return otherwise


def named(term: Term) -> str:
    return f"`{term.label}` (line {term.line})" if term.line else f"`{term.label}`"


def place(system: System, point: np.ndarray, axes: Iterable[int] | None = None, digits: int = 4) -> str:
    """Such as `x = 0.5, t = 1`."""
    chosen = range(len(point)) if axes is None else axes
    return ", ".join(f"{system.labels[axis]} = {point[axis] + 0.0:.{digits}g}" for axis in chosen)


def near(system: System, term: Term, point: np.ndarray, word: str = "near") -> str:
    return "" if term.region is None else f" {word} {place(system, point)}"


def worst_equation(rows: Rows, residual: Residual) -> str:
    pairs = zip(rows.blocks, rows.by_block(np.abs(residual.scaled)), strict=True)
    equations = [(block, scaled) for block, scaled in pairs if block.role in ("residual", "penalty")]
    if not equations:
        return ""
    block, scaled = max(equations, key=lambda pair: np.linalg.norm(pair[1]))
    return f"; {named(block.term)} holds worst{near(rows.task.system, block.term, block.points.at[np.argmax(scaled)])}"


def listed(words: Sequence[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def quoted(names: Iterable[str], conjunction: str = "and") -> str:
    return listed([f"`{name}`" for name in names], conjunction)
