"""Splits the text of a data file into a header, units and columns, some thousands of rows at a time."""

import bisect
import csv
import io
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, islice

import numpy as np

from pinnc.datafile import header as headers
from pinnc.datafile.sheet import Origin, Sheet, block
from pinnc.datafile.simulators import plain_lines
from pinnc.datafile.times import with_quoted_stamps
from pinnc.datafile.titles import bare_unit, normalized
from pinnc.inputfile import InputFile

# A table has too few words to tell one code page from another, so the Western one stands for all of them.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
HEADER_LINES = 200  # the header is among this many lines at the top
LONGEST_LINE = 100_000  # characters of each that are searched for it; in all, ten times as many
BLOCK_CELLS = 2000  # few enough that the garbage collector seldom meets the rows


def read_sheet(
    file: InputFile,
    content: bytes,
    encoding: str,
    origin: Origin,
    wanted: frozenset[str],
    unnamed: bool,
    separator: str = "",
) -> Sheet:
    """The rows are split once, however many statements read the file."""

    def lines() -> Iterator[str]:
        text = io.TextIOWrapper(io.BytesIO(content), encoding, "backslashreplace")
        return plain_lines(list(islice(text, HEADER_LINES)), text, origin)

    def find() -> headers.Layout:
        top = [line[:LONGEST_LINE] for line in islice(lines(), HEADER_LINES)]
        top = top[: bisect.bisect(list(accumulate(map(len, top))), 10 * LONGEST_LINE)]
        return headers.find_layout(top, wanted, origin, unnamed, separator)

    layout = file.once((wanted, unnamed), find)
    return file.once(layout, lambda: _sheet(islice(lines(), layout.start, None), layout, origin))


def encoding_of(content: bytes, origin: Origin) -> str:
    import chardet  # slow to import

    if not (encoding := chardet.detect(content, max_bytes=len(content) + 1, include_encodings=ENCODINGS)["encoding"]):
        raise origin.fault("the file is neither text nor a workbook", "save it as `CSV UTF-8`, or as `.xlsx`")
    return encoding


class _Rows:
    """The rows of some lines, and the number of the line on which each starts."""

    def __init__(self, lines: Iterable[str], separator: str, skipped: int, origin: Origin) -> None:
        if separator == " ":
            lines = (line.strip().replace("\t", " ") for line in lines)
        self._reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        self._skipped, self._origin = skipped, origin

    def take(self, count: int) -> tuple[list[list[str]], np.ndarray]:
        rows, before = list[list[str]](), self._reader.line_num

        def starts() -> np.ndarray:
            return self._skipped + before + np.cumsum([1, *(1 + "".join(row).count("\n") for row in rows)])

        try:
            rows.extend(islice(self._reader, count))
        except csv.Error as fault:
            hint = "look for a quote that is not closed, or text right after a closing quote"
            raise self._origin.fault(f"cannot split the row into cells ({fault})", hint, starts()[-1]) from None
        if self._reader.line_num - before > len(rows):
            return rows, starts()[:-1]
        return rows, self._skipped + before + 1 + np.arange(len(rows))


def _sheet(lines: Iterator[str], layout: headers.Layout, origin: Origin) -> Sheet:
    first, separator = headers.uncommented(next(lines)), layout.separator
    if separator == " ":
        sample = list(islice(lines, headers.SAMPLE_LINES))
        lines = chain(sample, lines)
        if headers.has_spaced_stamps(first, sample):
            lines = map(with_quoted_stamps, lines)
    source = _Rows(chain([first], lines), separator, layout.start, origin)
    rows, numbers = source.take(headers.SAMPLE_LINES)
    body = [i for i, row in enumerate(rows) if not _is_blank(row) and (i or not layout.named)]
    labels = headers.label_rows([rows[i] for i in body])
    cells = len(rows[body[labels]]) if body else 0
    if not layout.named:
        titles = [str(j + 1) if cell.strip() or j < 2 else "" for j, cell in enumerate(rows[0])]
    elif separator == " ":
        titles = headers.spaced_titles(first, cells)
    else:
        titles = headers.rejoined(rows[0], separator, cells)
    width = len(titles)
    units = rows[body[0]] if labels and (separator != " " or len(rows[body[0]]) == width) else []
    start = body[labels] if body else len(rows)
    rows, numbers = rows[start:], numbers[start:]

    columns, kept_numbers = [list[str]() for _ in titles], []
    while True:
        blocks, numbers = _by_column(rows, numbers, width, separator, origin)
        for column, own in zip(columns, blocks, strict=True) if len(numbers) else ():
            column.append(own)
        kept_numbers.append(numbers)
        rows, numbers = source.take(max(BLOCK_CELLS // max(width, 1), 100))
        if not rows:
            break
    if not len(numbers := np.concatenate(kept_numbers)):
        raise origin.fault("there are no rows of data", "put the numbers under the row of column names")
    kept = [j for j, title in enumerate(titles) if title.strip() or any(text.strip("\n") for text in columns[j])]
    return Sheet(
        tuple(normalized(titles[j]) for j in kept),
        tuple(bare_unit(normalized(units[j])) if j < len(units) else "" for j in kept),
        layout.start + 1,
        tuple(tuple(columns[j]) for j in kept),
        numbers,
        "," if separator == ";" else ".",
    )


def _is_blank(row: list[str]) -> bool:
    """Also a comment, or the fence around a block of Markdown. `#N/A` and `#1` are cells."""
    text = "".join(row).strip()
    return not text or text == "```" or row[0][:2] in ("#", "# ", "% ")


def _by_column(
    rows: list[list[str]], numbers: np.ndarray, width: int, separator: str, origin: Origin
) -> tuple[list[str], np.ndarray]:
    """A block of cells for each column, and the numbers of the rows that are in them."""
    if rows and width and set(map(len, rows)) == {width}:
        cells = [block(map(str.strip, column)) for column in zip(*rows, strict=True)]
        if not any(mark in cells[0] + "\n" for mark in ("\n\n", "#", "%", "`")):
            return cells, numbers
    kept = [i for i, row in enumerate(rows) if not _is_blank(row)]
    for i in kept:
        # Between spaces an empty cell leaves no trace, so there is no telling which one is missing.
        if len(row := rows[i]) != width and ("".join(row[width:]).strip() or separator == " "):
            hint = "separate the cells with semicolons if the numbers have decimal commas"
            if separator != ",":
                hint = "give each column one name; with empty cells or spaces in names, separate by commas"
            raise origin.fault(f"the header has {width} columns, and this row {len(row)}", hint, numbers[i])
    padded = [(rows[i] + [""] * width)[:width] for i in kept]
    return [block(map(str.strip, column)) for column in zip(*padded, strict=True)], numbers[kept]
