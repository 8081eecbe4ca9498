"""Finds the header among the first lines of a text, and how its cells are separated."""

import csv
import re
from typing import NamedTuple

from pinnc.datafile.numbers import NUMBER, is_gap
from pinnc.datafile.sheet import Origin
from pinnc.datafile.times import is_stamp, with_quoted_stamps
from pinnc.datafile.titles import name_and_unit, normalized

SAMPLE_LINES = 30
SEPARATORS = ",;\t|"
LABEL_ROWS = 2  # between the header and the numbers: units, and perhaps how each was measured

WORD = re.compile(r"[^\s,;|\"#%]+")
_QUOTED = re.compile(r'"[^"]*"')
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_SPACED = re.compile(r'(?:"[^"]*"|[^\s"])+')


class Layout(NamedTuple):
    """The index of the header, or of the first row if the columns are not `named`. A space is any run of blanks."""

    start: int
    separator: str
    named: bool


def find_layout(top: list[str], wanted: frozenset[str], origin: Origin, unnamed: bool, separator: str = "") -> Layout:
    bare = _find_bare_start(top, wanted) if unnamed else None
    start = _find_header(top, wanted, origin) if bare is None else bare
    sample = [uncommented(top[start]), *top[start + 1 : start + SAMPLE_LINES]]
    return Layout(start, separator or _find_separator(sample, origin, start + 1), bare is None)


def uncommented(line: str) -> str:
    """A header without the mark that NumPy, MATLAB and COMSOL put before it."""
    return line.lstrip(" ").lstrip("#%")


def spaced_titles(line: str, width: int) -> list[str]:
    """The titles of a header that has only blanks between them, and perhaps within them, over `width` numbers."""
    words = [word.strip('"') for word in _SPACED.findall(line)]
    wide = [title.strip('"') for title in re.split(r"\s*\t\s*|\s{2,}", line.strip())]
    return next((titles for titles in (_with_units(words), words, wide) if len(titles) == width), _with_units(words))


def has_spaced_stamps(header: str, sample: list[str]) -> bool:
    """Whether the rows are as wide as the header only with a date and its time as one cell."""
    widths = ((len(_SPACED.findall(line)), len(_SPACED.findall(with_quoted_stamps(line)))) for line in sample)
    return any(apart > joined == len(spaced_titles(header, joined)) for apart, joined in widths)


def _with_units(words: list[str]) -> list[str]:
    """Joins each name with what qualifies it, as in `T (K) @ t=0, p=1`."""
    titles: list[str] = []
    for word in words:
        last = titles[-1] if titles else ""
        if last and (word.startswith(("(", "[", "@")) or _is_open(last) or re.search("@( .*,)?$", last)):
            titles[-1] += " " + word
        else:
            titles.append(word)
    return titles


def rejoined(cells: list[str], separator: str, width: int) -> list[str]:
    """A header that is wider than the rows may have a separator within brackets, as in `u(x,t)`."""
    titles: list[str] = []
    for cell in cells:
        if titles and _is_open(titles[-1]):
            titles[-1] += separator + cell
        else:
            titles.append(cell)
    return titles if len(titles) == width else cells


def _is_open(title: str) -> bool:
    return title.count("(") + title.count("[") > title.count(")") + title.count("]")


def is_label_row(cells: list[str]) -> bool:
    """Whether a row has only words such as units, and nothing that may be a number with a blemish."""
    words = [cell for cell in map(str.strip, cells) if cell.startswith(("-", "–")) or not is_gap(cell)]
    blemished = r"^[-+−<>~≈=±(]*[.,]?\d(?!/|0\^|0?\s?[⁻^])|[\s:=]\d|^#"
    return bool(words) and not any(re.search(blemished, cell) or is_stamp(cell) for cell in words)


def label_rows(rows: list[list[str]]) -> int:
    """How many of the first rows under a header are no data. One that has words only above other words is data."""
    count = 0
    while count < min(LABEL_ROWS, len(rows) - 1) and is_label_row(rows[count]):
        count += 1
    if not count or is_label_row(rows[count]):  # a table of words
        return 0
    worded = {j for row in rows[count:] for j in _worded(row)}
    while count and (own := _worded(rows[count - 1])) and own <= worded:
        count -= 1
    return count


def _worded(row: list[str]) -> set[int]:
    cells = map(str.strip, row)
    return {j for j, cell in enumerate(cells) if not (is_gap(cell) or NUMBER.fullmatch(cell) or is_stamp(cell))}


def _find_bare_start(top: list[str], wanted: frozenset[str]) -> int | None:
    """The index of the first line that starts with a number, unless the line above names its columns."""
    above, names = "#", list[str]()
    for i, line in enumerate(top):
        if not (words := WORD.findall(line)):
            continue
        if NUMBER.fullmatch(words[0]) and not line.startswith("#"):
            is_remark = above.startswith(("#", "%")) and not wanted.intersection(names)
            separator = next((mark for mark in ";\t|," if mark in line), None)
            titles = above.lstrip("#% ").split(separator) if separator else _cells(above)
            return i if is_remark or len(titles) != len(line.split(separator)) else None
        above, names = line, words
    return None


def _cells(line: str) -> list[str]:
    """Roughly, before the separator is known."""
    line = uncommented(line).strip()
    separator = next((mark for mark in ";\t|," if mark in _outside_brackets(line)), None)
    if separator is None:
        return _with_units([word.strip('"') for word in _SPACED.findall(line)])
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _outside_brackets(line: str) -> str:
    return re.sub(r"(?<=[0-9]), (?=\w+=)", " ", _BRACKETS.sub("", _QUOTED.sub("name", line)))


def _find_header(top: list[str], wanted: frozenset[str], origin: Origin) -> int:
    """The index of the line that names the columns: it has the most wanted names, above numbers or their units."""
    words = {i: found for i, line in enumerate(top) if (found := WORD.findall(line))}
    if not words:
        raise origin.fault("the file is empty", "it needs a row of column names, then rows of numbers")
    numbers = {i: sum(bool(NUMBER.fullmatch(word)) for word in found) for i, found in words.items()}
    end = next((i for i in words if numbers[i] == len(words[i]) > 1), len(top))
    order = [i for i in words if i <= end]
    cells = {i: _cells(top[i]) for i in order}
    sought = {normalized(name).casefold() for name in wanted}
    patterns = [re.compile(rf"(?<!\w){re.escape(name)}(?!\w)") for name in sought]

    def filled(i: int) -> int:
        return sum(map(bool, cells[i]))

    def lead(i: int) -> int | None:
        """How many rows of labels stand between a line and the numbers, if nothing else does."""
        for count, j in enumerate(order[order.index(i) + 1 :][: LABEL_ROWS + 1]):
            if numbers[j] and not is_label_row(cells[j]):
                return count
            if not is_label_row(cells[j]) or filled(j) > filled(i):
                break
        return None

    def merit(i: int) -> tuple[int, ...]:
        line = normalized(top[i]).casefold()
        named = sum(bool(pattern.search(line)) for pattern in patterns)
        titles = [normalized(cell).casefold() for cell in cells[i]]
        whole = len(sought & {*titles, *(name_and_unit(title)[0] for title in titles)})
        labels = lead(i)
        return named > 0, labels == 0 or (labels is not None and whole > 0), whole, named, -numbers[i], i

    candidates = [i for i in order if i < end and numbers[i] < len(words[i])]
    if not candidates:
        names = ", ".join(sorted(wanted))
        hint = "add a first row that names the columns" + (f": {names}" if names else "")
        raise origin.fault("the columns have no names", hint, next(iter(words)))
    return top.index(top[max(candidates, key=merit)])  # the first, if the header is repeated further down


def _find_separator(sample: list[str], origin: Origin, row: int) -> str:
    """One of `SEPARATORS` that is in the header, or a space."""
    header = _outside_brackets(sample[0])
    present = [separator for separator in SEPARATORS if separator in header]
    if len(present) > 1:
        import clevercsv  # slow to import

        text = "".join(line[:2000] for line in sample).replace("\0", "")  # it raises at a NUL
        dialect = clevercsv.Detector().detect(text, delimiters=present)
        if dialect is None or dialect.delimiter not in present:
            hint = "put quotes around the names that hold a comma or a semicolon"
            raise origin.fault("cannot tell what separates the columns", hint, row)
        return str(dialect.delimiter)
    if present == ["\t"] and ("\t\t" in header.strip() or not any("\t" in line for line in sample[1:])):
        return " "  # lined up with tabs
    return present[0] if present else " "
