"""CSV text that a spreadsheet reads as numbers and words, never as formulas."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from pinnc.datafile.numbers import NOT_IN_NUMBER, NUMBER, PLAIN_NUMBER
from pinnc.diagnostics import printable
from pinnc.verdict import Progress

BLOCK = 65536  # rows that are turned into text at once
_FORMULA = re.compile(rf"(?m)^(?=[-+])(?!{NUMBER.pattern}$)")  # such as `+1+E2`, which has only the letters of numbers

Column = np.ndarray | Sequence[str]


def quoted(text: str) -> str:
    """A cell that keeps its commas and quotes."""
    text = printable(text)
    return '"{}"'.format(text.replace('"', '""')) if "," in text or '"' in text else text


def inert(text: str) -> str:
    """A cell for any text. An apostrophe goes before what a spreadsheet would run."""
    return quoted(f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text)


def echoed(cells: Sequence[str]) -> Sequence[str]:
    """Cells for a column of someone else's file. Its numbers get a decimal point, and its words are made inert."""
    text = "\n".join(cells)
    is_plain = not (NOT_IN_NUMBER.search(text) or any(mark in text for mark in "−,dD") or _FORMULA.search(text))
    if is_plain and text.count("\n") < len(cells):
        return cells
    return [cell.translate(PLAIN_NUMBER) if NUMBER.fullmatch(cell) else inert(cell) for cell in cells]


def csv_blocks(header: Sequence[str], columns: Sequence[Column]) -> Iterator[str]:
    """The text, in blocks of rows. Strings are cells already; numbers get full precision, and NaN an empty cell."""
    yield ",".join(header) + "\n"
    for start in range(0, len(columns[0]), BLOCK):
        rows = zip(*(_cells(column[start : start + BLOCK]) for column in columns), strict=True)
        yield "\n".join(map(",".join, rows)) + "\n"


def history_csv(history: Sequence[Progress]) -> str:
    """One row for each report of the trainer. A cell is empty where the report has no such number."""
    rows = [
        {f"loss {label}": loss for label, loss in row.losses.items()}
        | {"estimate": math.nan if row.estimate is None else row.estimate}
        | {f"error {name}": error for name, error in row.errors.items()}
        for row in history
    ]
    names = dict.fromkeys(["estimate", *(name for row in rows for name in row)])
    ordered = sorted(names, key=lambda name: ["loss", "estimate", "error"].index(name.split()[0]))
    columns: list[Column] = [
        [str(row.step) for row in history],
        [f"{row.seconds:.3f}" for row in history],
        [inert(row.stage) for row in history],
        *(np.array([row.get(name, math.nan) for row in rows], float) for name in ordered),
    ]
    return "".join(csv_blocks(["step", "seconds", "stage", *map(quoted, ordered)], columns))


def _cells(column: Column) -> Sequence[str]:
    if not isinstance(column, np.ndarray):
        return column
    cells = list(map(repr, column.tolist()))
    for row in np.flatnonzero(np.isnan(column)):
        cells[row] = ""
    return cells
