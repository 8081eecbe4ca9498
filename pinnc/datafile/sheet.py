"""The cells of a data file, whatever its format, and the faults that name a place in it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from pinnc.diagnostics import PinncError, SourceSpan, error

MAX_BYTES = 200_000_000
BLOCK = 10_000  # cells
SHOWN_LENGTH = 40  # of a cell that a message quotes

# Blocks of text in which a line feed stands before each cell, and a carriage return for a line break within one.
# A string for each cell would take several times the memory.
Cells: TypeAlias = tuple[str, ...]


@dataclass(frozen=True)
class Origin:
    """A data file, and the place in a `.pinn` file that names it, if any."""

    path: str
    span: SourceSpan | None
    sheet: str = ""  # if the file has others
    is_unicode: bool = True

    def fault(self, message: str, hint: str, row: int | None = None, column: str | None = None) -> PinncError:
        place = [f"`{self.path}`"] if self.span else []
        place += [f"sheet {quoted(self.sheet)} (only the first is read)"] if self.sheet else []
        place += [f"row {row}"] if row else []
        place += [f"column {quoted(column)}"] if column else []
        return error(f"{', '.join(place)}: {message}" if place else message, self.span or self.path, hint)

    def too_large(self) -> PinncError:
        return self.fault(
            f"the data are larger than the limit of {MAX_BYTES // 10**6} MB", "keep fewer rows or columns"
        )


class Times(NamedTuple):
    """`seconds` since the earliest, with NaN for a gap. That is `earliest` seconds after 1970, or after 0:00."""

    seconds: np.ndarray
    earliest: float


class BadCell(Exception):
    """A fault in the cell at `index` of some column."""

    def __init__(self, index: int, message: str, hint: str) -> None:
        self.index, self.message, self.hint = index, message, hint


@dataclass(frozen=True, eq=False)
class Sheet:
    """The i-th entry of `columns[j]` stands under `header[j]`, on line `lines[i]`. An array has numbers or times."""

    header: tuple[str, ...]
    units: tuple[str, ...]  # from a row of units; empty where it has none
    header_line: int
    columns: tuple[Cells | np.ndarray, ...]
    lines: np.ndarray
    decimal_mark: str = "."  # where no number shows it
    # The columns that have been converted
    numbers: dict[int, np.ndarray] = field(default_factory=dict, init=False)
    times: dict[int, Times | None] = field(default_factory=dict, init=False)

    def texts(self, position: int) -> list[str]:
        column = self.columns[position]
        if isinstance(column, np.ndarray):
            texts = np.datetime_as_string(column, "auto") if column.dtype.kind == "M" else column.astype(str)
            return ["" if text in ("nan", "NaT") else text for text in texts.tolist()]
        return [cell.replace("\r", "\n") for cell in each(column)]


def block(cells: Iterable[str]) -> str:
    """One block of `Cells`."""
    cells = list(cells)
    text = "\n".join(["", *cells])
    return text if text.count("\n") == len(cells) else "".join("\n" + cell.replace("\n", "\r") for cell in cells)


def each(cells: Cells) -> Iterator[str]:
    for text in cells:
        yield from text.split("\n")[1:]


def quoted(text: str) -> str:
    return f"`{text}`" if len(text) <= SHOWN_LENGTH else f"`{text[:SHOWN_LENGTH]}...`"
