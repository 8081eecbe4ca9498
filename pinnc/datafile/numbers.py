"""Cells as numbers: both decimal marks, Fortran's exponents, and the ways to write that there is none."""

import math
import re
from collections.abc import Iterable

import numpy as np

from pinnc.datafile.sheet import BadCell, Cells, Sheet, each, quoted

NUMBER = re.compile(r"[-+−]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eEdD][-+−]?[0-9]+)?")
NOT_IN_NUMBER = re.compile(r"[^-+−0-9.,eEdD\n]")
PLAIN_NUMBER = str.maketrans("−,dD", "-.ee")
# In lower case. Excel translates its `#N/A`, and C libraries print a sign with `nan`.
GAPS = frozenset(["", "nan", "-nan", "na", "n/a", "#n/a", "<na>", "#nv", "#n/d", "null", "nat", "-", "--", "–", "—"])

_WITHOUT_NUMBERS = str.maketrans("", "", "-+0123456789.eE\n")
# `1,234` and `1.234` may have a thousands separator; `0,234`, `1,23` and `1234,567` show the decimal mark.
_THOUSANDS = r"[-+−]?[1-9][0-9]{0,2}%s[0-9]{3}$"
_GROUPED = {mark: re.compile("(?m)\n" + _THOUSANDS % f"[{mark}]") for mark in ".,"}
_DECIMAL = {mark: re.compile(f"(?m)\n(?!{_THOUSANDS % '[.,]'})(?=.*[{mark}]){NUMBER.pattern}$") for mark in ".,"}


def is_gap(cell: str) -> bool:
    return cell.lower() in GAPS


def numbers(sheet: Sheet, position: int) -> np.ndarray:
    """The finite numbers of a column, and NaN for each gap. Each column is converted once, and may not be changed."""
    if position not in sheet.numbers:
        column = sheet.columns[position]
        values = _from_array(column) if isinstance(column, np.ndarray) else _from_text(sheet, column)
        values.flags.writeable = False
        sheet.numbers[position] = values
    return sheet.numbers[position]


def _from_array(column: np.ndarray) -> np.ndarray:
    if column.dtype.kind == "M" or column.dtype in ("timedelta64[Y]", "timedelta64[M]"):
        raise _not_a_number(0, str(column[0]))
    values = column / np.timedelta64(1, "s") if column.dtype.kind == "m" else column.astype(float)
    for index in np.flatnonzero(np.isinf(values))[:1]:
        raise _not_a_number(index, str(values[index]))
    return values


def _from_text(sheet: Sheet, cells: Cells) -> np.ndarray:
    try:
        values = np.concatenate([_converted(text) for text in cells])
    except ValueError:
        raise next(_not_a_number(i, cell) for i, cell in enumerate(each(cells)) if not _is_read(cell)) from None
    _check_decimal_mark(sheet, cells)
    return values


def _converted(text: str) -> np.ndarray:
    plain = text.translate(PLAIN_NUMBER)
    cells = plain.split("\n")[1:]
    if plain.translate(_WITHOUT_NUMBERS) or "" in cells or "-" in cells or "--" in cells:
        present = np.array([cell.lower() not in GAPS for cell in text.split("\n")[1:]])
        cells = [cell for cell, kept in zip(cells, present.tolist(), strict=True) if kept]
        if "".join(cells).translate(_WITHOUT_NUMBERS):  # `float` alone would take `inf` and `1_0`
            raise ValueError
        values = np.full(len(present), np.nan)
        values[present] = np.array(cells, float)
    else:
        values = np.array(cells, float)
    if np.isinf(values).any():
        raise ValueError
    return values


def _is_read(cell: str) -> bool:
    return is_gap(cell) or (bool(NUMBER.fullmatch(cell)) and math.isfinite(float(cell.translate(PLAIN_NUMBER))))


def _not_a_number(index: int, cell: str) -> BadCell:
    if NUMBER.fullmatch(cell):
        return BadCell(index, f"{quoted(cell)} is too large", "use other units")
    if cell.startswith("#"):
        hint = "mend the formula that gave this error, or leave the cell empty"
    elif re.search("[0-9]:[0-9]|[0-9]([-/.])[0-9]+\\1[0-9]", cell):
        hint = "dates and times are read only in the column of a coordinate, and then all its cells must be such"
    elif re.search(r"\d", cell):
        hint = "write a plain number such as `-1234.5`, with no unit and no thousands separator"
    else:
        hint = "remove a row of notes, and leave a cell empty where there is no measurement"
    return BadCell(index, f"{quoted(cell)} is not a number", hint)


def _check_decimal_mark(sheet: Sheet, cells: Cells) -> None:
    """Refuses `1,234` or `1.234` unless the column, the file or the separator shows that this is a fraction."""
    present = [mark for mark in ".," if any(mark in text for text in cells)]
    marks = _decimal_marks(cells)
    for mark in present if marks != set(present) or len(marks) > 1 else ():
        found = ((i, match) for i, text in enumerate(cells) if (match := _GROUPED[mark].search(text)))
        if not (first := next(found, None)):
            continue
        texts = (text for column in sheet.columns if isinstance(column, tuple) for text in column)
        if (marks or _decimal_marks(texts) or {sheet.decimal_mark}) != {mark}:
            before, match = first
            index = sum(text.count("\n") for text in cells[:before]) + cells[before].count("\n", 0, match.start())
            cell, whole = match[0][1:], match[0][1:].replace(mark, "")
            hint = f"write `{cell}0` or `{whole}`; use one decimal mark and no thousands separator"
            raise BadCell(index, f"`{cell}` could be a fraction or the whole number {whole}", hint)


def _decimal_marks(texts: Iterable[str]) -> set[str]:
    marks = set[str]()
    for text in texts:
        marks |= {mark for mark in {".", ","} - marks if mark in text and _DECIMAL[mark].search(text)}
    return marks
