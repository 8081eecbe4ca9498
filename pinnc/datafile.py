"""Reads columns of numbers from a data file, as people and spreadsheets save them.

Rows are numbered as the lines of the file, from 1. What could be read in two ways is refused.
"""

from __future__ import annotations

import csv
import io
import math
import re
import unicodedata
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pinnc.components import stem
from pinnc.diagnostics import PinncError, SourceSpan, error, suggest
from pinnc.inputfile import read_at_most

MAX_BYTES = 200_000_000
HEADER_LINES = 200  # the header is among this many lines at the top
SAMPLE_LINES = 30
SHOWN_LENGTH = 40  # of a cell that a message quotes
SHOWN_COLUMNS = 12
SEPARATORS = ",;\t|"

NUMBER = re.compile(r"[-+−]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eEdD][-+−]?[0-9]+)?")
WORD = re.compile(r"[^\s,;|\"#%]+")
NOT_IN_NUMBER = re.compile(r"[^-+−0-9.,eEdD\n]")
PLAIN_NUMBER = str.maketrans("−,dD", "-.ee")
# `1,234` and `1.234` may have a thousands separator; `0,234`, `1,23` and `1234,567` show the decimal mark.
THOUSANDS = r"[-+−]?[1-9][0-9]{0,2}%s[0-9]{3}$"
GROUPED = {mark: re.compile("(?m)^" + THOUSANDS % f"[{mark}]") for mark in ".,"}
DECIMAL = {mark: re.compile(f"(?m)^(?!{THOUSANDS % '[.,]'})(?=.*[{mark}]){NUMBER.pattern}$") for mark in ".,"}


@dataclass(frozen=True)
class Origin:
    """A data file, and the place in a `.pinn` file that names it, if any."""

    path: str
    span: SourceSpan | None

    def fault(self, message: str, hint: str, row: int | None = None, column: str | None = None) -> PinncError:
        place = [f"`{self.path}`"] if self.span else []
        place += [f"row {row}"] if row else []
        place += [f"column {_quoted(column)}"] if column else []
        return error(f"{', '.join(place)}: {message}" if place else message, self.span or self.path, hint)


@dataclass(frozen=True)
class DataFile:
    """`cells[j][i]` is the text under `header[j]` in the i-th row of data, which is on line `lines[i]`."""

    origin: Origin
    wanted: frozenset[str]
    separator: str
    header: tuple[str, ...]
    header_line: int
    cells: tuple[list[str], ...]
    lines: Sequence[int]
    declared: frozenset[str] = frozenset()  # the problem's names
    titles: Mapping[str, str] = field(default_factory=dict)  # of the columns of some names

    @property
    def rows(self) -> int:
        return len(self.lines)

    def has(self, name: str) -> bool:
        return name in self.titles or bool(self._fitting(name))

    def position(self, name: str) -> int:
        """Where the column is in `header`. Another letter case will do, unless that spells another name."""
        fitting = self._fitting(name)
        if not fitting:
            columns = ", ".join(map(_quoted, self.header[:SHOWN_COLUMNS])) + ", ..." * (
                len(self.header) > SHOWN_COLUMNS
            )
            guess = suggest(name, set(self.header) - self.wanted)
            if twin := next((other for other in self.header if self._is_twin(other, name)), None):
                guess = f"`{twin}` is another name in the problem"
            hint = f"the columns are {columns}" + (f"; {guess}" if guess else "")
            raise self.origin.fault(f"there is no column `{self.titles.get(name, name)}`", hint, self.header_line)
        if len(fitting) > 1:
            message = f"columns {fitting[0] + 1} and {fitting[1] + 1} both fit the name `{name}`"
            raise self.origin.fault(message, "rename one of them", self.header_line)
        found = self.header[fitting[0]]
        rivals = sorted(other for other in self.wanted - {name} if self._fitting(other) == fitting)
        if found != _name(self.titles.get(name, name)) and rivals:
            message = f"the name fits both `{name}` and `{rivals[0]}`"
            raise self.origin.fault(message, "write it in the same letter case as one", self.header_line, found)
        return fitting[0]

    def column(self, name: str, allow_empty: bool = False) -> NDArray[np.float64]:
        """The finite numbers of a column, and NaN for each empty cell where those are allowed."""
        position = self.position(name)
        cells = self.cells[position]
        text = "\n".join(cells)
        try:
            if NOT_IN_NUMBER.search(text):  # `float` alone would take `nan` and `1_0`
                raise ValueError
            plain = text.translate(PLAIN_NUMBER).split("\n")
            values = np.array([float(cell) if cell else math.nan for cell in plain])
            if len(values) != self.rows or np.isinf(values).any():
                raise ValueError
        except ValueError:
            raise self._not_a_number(position) from None
        self._check_decimal_mark(position, text)
        if not allow_empty and "" in cells:
            raise self._fault(position, cells.index(""), "the cell is empty", "fill it in, or remove the row")
        return values

    def labels(self, name: str) -> list[str]:
        """The text of each cell of a column, and an empty one for each gap."""
        return self.cells[self.position(name)]

    def _fitting(self, name: str) -> list[int]:
        name, taken = _name(self.titles.get(name, name)), set(map(_name, self.wanted))
        exact = [j for j, other in enumerate(self.header) if other == name]
        alike = (j for j, other in enumerate(self.header) if other.casefold() == name.casefold())
        return exact or [j for j in alike if self.header[j] not in taken and not self._is_twin(self.header[j], name)]

    def _is_twin(self, one: str, other: str) -> bool:
        """Whether these are two of the problem's names, or their components, that differ only in letter case."""
        stems = {stem(_name(name)) for name in (one, other)}
        return one.casefold() == other.casefold() and len(stems) == 2 and stems <= set(map(_name, self.declared))

    def _fault(self, position: int, index: int, message: str, hint: str) -> PinncError:
        return self.origin.fault(message, hint, self.lines[index], self.header[position])

    def _not_a_number(self, position: int) -> PinncError:
        index, cell = next((i, cell) for i, cell in enumerate(self.cells[position]) if cell and not _is_finite(cell))
        if NUMBER.fullmatch(cell):
            return self._fault(position, index, f"{_quoted(cell)} is too large", "use other units")
        if re.search("[0-9]", cell):
            hint = "write a plain number such as `1234.5`, with no unit and no thousands separator"
        else:
            hint = "remove a row of units or notes, and leave a cell empty where there is no measurement"
        return self._fault(position, index, f"{_quoted(cell)} is not a number", hint)

    def _check_decimal_mark(self, position: int, text: str) -> None:
        """Refuses `1,234` or `1.234` unless the column, the file or the separator shows that this is a fraction."""
        doubtful = {mark: match for mark in ".," if mark in text and (match := GROUPED[mark].search(text))}
        if not doubtful:
            return
        marks = _decimal_marks(text) or _decimal_marks("\n".join(chain.from_iterable(self.cells)))
        for mark, match in doubtful.items():
            if (marks or {"," if self.separator == ";" else "."}) != {mark}:
                whole = match[0].replace(mark, "")
                message = f"`{match[0]}` could be a fraction or the whole number {whole}"
                hint = f"write `{match[0]}0` or `{whole}`; use one decimal mark and no thousands separator"
                raise self._fault(position, text.count("\n", 0, match.start()), message, hint)


def read_columns(
    path: str | Path,
    wanted: Iterable[str],
    span: SourceSpan | None = None,
    declared: Iterable[str] = (),
    unnamed: bool = False,
    titles: Mapping[str, str] | None = None,
) -> DataFile:
    """The table in a file. `wanted` has the names that may be asked for, which tell the header from a title.

    `declared` has the problem's names, none of which is ever taken for another in a different letter case.
    If the columns may be `unnamed`, a file that has no header gets the names `1`, `2` and so on.
    """
    origin, wanted = Origin(str(path), span), frozenset(wanted)
    titles = titles or {}
    sought = frozenset(titles.get(name, name) for name in wanted)
    lines = _lines(origin)
    top = list(islice(lines, HEADER_LINES))
    bare = _find_bare_start(top, sought) if unnamed else None
    start = _find_header(top, sought, origin) if bare is None else bare
    top[start] = top[start].lstrip(" ").lstrip("#%")  # as NumPy and MATLAB write it
    separator = _find_separator(top[start : start + SAMPLE_LINES], origin, start + 1)
    rows = _split(chain(top[start:], lines), separator, start, origin)
    first = next(rows)
    header = tuple(map(_name, first[1]))
    if bare is not None:
        header, rows = tuple(str(j + 1) if cell or j < 2 else "" for j, cell in enumerate(header)), chain([first], rows)
    cells, numbers = _gather(rows, len(header), separator, origin)
    kept = [j for j, name in enumerate(header) if name or any(cells[j])]
    header, columns = tuple(header[j] for j in kept), tuple(cells[j] for j in kept)
    return DataFile(origin, wanted, separator, header, start + 1, columns, numbers, frozenset(declared), titles)


def _lines(origin: Origin) -> Iterator[str]:
    content = read_at_most(origin.path, MAX_BYTES + 1, origin.span)
    if len(content) > MAX_BYTES:
        raise origin.fault("the file is larger than the limit of 200 MB", "keep fewer rows or columns")
    try:
        content.decode()
        bad = content.find(0)
    except UnicodeDecodeError as fault:
        bad = fault.start
    if bad >= 0:
        raise origin.fault("the file is not UTF-8 text", "save it as `CSV UTF-8`", len(content[: bad + 1].splitlines()))
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig")


def _find_bare_start(top: list[str], wanted: frozenset[str]) -> int | None:
    """The index of the first line that starts with a number, unless the line above names its columns."""
    above, names = "#", list[str]()
    for i, line in enumerate(top):
        if not (words := WORD.findall(line)):
            continue
        if NUMBER.fullmatch(words[0]) and not line.startswith("#"):
            separator = next((mark for mark in ";\t|," if mark in line), None)
            is_remark = above.startswith(("#", "%")) and not wanted.intersection(names)
            return i if is_remark or len(above.lstrip("#% ").split(separator)) != len(line.split(separator)) else None
        above, names = line, words
    return None


def _find_header(top: list[str], wanted: frozenset[str], origin: Origin) -> int:
    """The index of the line that names the columns: the one with the most wanted names, just above numbers."""
    words = {i: found for i, line in enumerate(top) if (found := WORD.findall(line))}
    if not words:
        raise origin.fault("the file is empty", "it needs a row of column names, then rows of numbers")
    numbers = {i: sum(bool(NUMBER.fullmatch(word)) for word in found) for i, found in words.items()}
    end = next((i for i in words if numbers[i] == len(words[i]) > 1), len(top))
    below = dict(zip(words, list(numbers.values())[1:], strict=False))
    patterns = [re.compile(rf"(?<!\w){re.escape(_name(name))}(?!\w)", re.IGNORECASE) for name in wanted]

    def merit(i: int) -> tuple[int, ...]:
        line = _name(top[i])
        named = sum(bool(pattern.search(line)) for pattern in patterns)
        return named > 0, below.get(i, 0) > 0, named, -numbers[i], i

    candidates = [i for i in words if i < end and numbers[i] < len(words[i])]
    if not candidates:
        names = ", ".join(sorted(wanted))
        hint = "add a first row that names the columns" + (f": {names}" if names else "")
        raise origin.fault("the columns have no names", hint, next(iter(words)))
    return top.index(top[max(candidates, key=merit)])  # the first, if the header is repeated further down


def _find_separator(sample: list[str], origin: Origin, row: int) -> str:
    """One of `SEPARATORS` that is in the header, or a space for any run of spaces and tabs."""
    header = re.sub(r'"[^"]*"', "name", sample[0])
    present = [separator for separator in SEPARATORS if separator in header]
    if len(present) > 1:
        import clevercsv  # slow to import

        dialect = clevercsv.Detector().detect("".join(line[:2000] for line in sample), delimiters=present)
        if dialect is None or dialect.delimiter not in present:
            hint = "put quotes around the names that hold a comma or a semicolon"
            raise origin.fault("cannot tell what separates the columns", hint, row)
        return str(dialect.delimiter)
    lined_up = present == ["\t"] and "\t\t" in header.strip()
    return present[0] if present and not lined_up else " "


def _split(lines: Iterable[str], separator: str, skipped: int, origin: Origin) -> Iterator[tuple[int, list[str]]]:
    """The number and the cells of each row."""
    if separator == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = skipped + 1
    try:
        for row in reader:
            yield number, row
            number = skipped + reader.line_num + 1
    except csv.Error as fault:
        hint = "look for a quote that is not closed, or text right after a closing quote"
        raise origin.fault(f"cannot split the row into cells ({fault})", hint, number) from None


def _gather(
    rows: Iterable[tuple[int, list[str]]], width: int, separator: str, origin: Origin
) -> tuple[list[list[str]], Sequence[int]]:
    """The cells by column, and the number of each row, without empty rows and comments."""
    flat: list[str] = []
    numbers = array("q")
    for number, row in rows:
        text = "".join(row).strip()
        if not text or (text[0] == "#" and row[0][:2] in ("#", "# ")):  # `#N/A` and `#1` are cells
            continue
        if len(row) != width:
            # Between spaces an empty cell leaves no trace, so there is no telling which one is missing.
            if "".join(row[width:]).strip() or separator == " ":
                hint = "separate the cells with semicolons if the numbers have decimal commas"
                if separator != ",":
                    hint = "give each column one name; with empty cells or spaces in names, separate by commas"
                raise origin.fault(f"the header has {width} columns, and this row {len(row)}", hint, number)
            row = (row + [""] * width)[:width]
        flat += row
        numbers.append(number)
    if not numbers:
        raise origin.fault("there are no rows of data", "put the numbers under the row of column names")
    return [list(map(str.strip, flat[j::width])) for j in range(width)], numbers


def _name(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _quoted(text: str) -> str:
    return f"`{text}`" if len(text) <= SHOWN_LENGTH else f"`{text[:SHOWN_LENGTH]}...`"


def _is_finite(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) and math.isfinite(float(cell.translate(PLAIN_NUMBER)))


def _decimal_marks(text: str) -> set[str]:
    return {mark for mark in ".," if mark in text and DECIMAL[mark].search(text)}
