"""Matches the columns of a sheet with the names of a problem, and reads each as numbers, times or labels."""

import contextlib
import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pinnc.components import stem
from pinnc.datafile.numbers import is_gap, numbers
from pinnc.datafile.sheet import BadCell, Origin, Sheet, Times, each, quoted
from pinnc.datafile.times import sheet_times
from pinnc.datafile.titles import name_and_unit, normalized
from pinnc.diagnostics import suggest

SHOWN_COLUMNS = 12
SUMMARY_ROWS = 6  # a mean may have a deviation, a count and extremes under it
SUMMARY = re.compile(
    r"(?i)(grand |sub-?)?(totals?|sums?|means?|averages?|avg|median|std\.? ?dev|standard deviation|summe|gesamt"
    r"|mittelwert|somme|moyenne|suma|итого|合计|合計)( values?| of .*)?( ?\(.*\))?[.:]?"
)
NO_LABEL = frozenset(["NaN", "nan", "NA", "<NA>", "#N/A"])  # `Na` and `-` may well be labels


@dataclass(frozen=True)
class DataFile:
    """A sheet as one statement reads it. If `literal`, a title has no unit, and no row is a sum of the others."""

    origin: Origin
    sheet: Sheet
    wanted: frozenset[str]
    declared: frozenset[str]  # the problem's names
    titles: Mapping[str, str]  # of the columns of some names
    literal: bool = False

    @property
    def header(self) -> tuple[str, ...]:
        return self.sheet.header

    @property
    def header_line(self) -> int:
        return self.sheet.header_line

    @property
    def lines(self) -> np.ndarray:
        return self.sheet.lines

    @property
    def rows(self) -> int:
        return len(self.lines)

    def has(self, name: str) -> bool:
        """A name that was given a title counts, so that reading it reports a title that is missing."""
        return name in self.titles or bool(self._fitting(name))

    def position(self, name: str) -> int:
        """Where the column is in `header`. Another letter case will do, unless that spells another name."""
        fitting, title = self._fitting(name), self._title(name)
        if not fitting:
            raise self.origin.fault(f"there is no column `{title}`", self._missing(name), self.header_line)
        if len(fitting) > 1:
            message = f"columns {fitting[0] + 1} and {fitting[1] + 1} both fit the name `{title}`"
            raise self.origin.fault(message, "rename one of them", self.header_line)
        found = self.header[fitting[0]]
        rivals = sorted(other for other in self.wanted - {name} if self._fitting(other) == fitting)
        if title not in (found, self._names[fitting[0]]) and rivals:
            message = f"the name fits both `{name}` and `{rivals[0]}`"
            raise self.origin.fault(message, "write it in the same letter case as one", self.header_line, found)
        return fitting[0]

    def column(self, name: str, allow_empty: bool = False) -> NDArray[np.float64]:
        """The finite numbers of a column, and NaN for each gap where those are allowed."""
        with self._reading(name) as position:
            return _complete(numbers(self.sheet, position), allow_empty)

    def coordinate(self, name: str, allow_empty: bool = False) -> NDArray[np.float64]:
        """As `column`, but dates and times are seconds since the earliest."""
        with self._reading(name) as position:
            found = self.times(name)
            return _complete(found.seconds if found else numbers(self.sheet, position), allow_empty)

    def times(self, name: str) -> Times | None:
        """None unless the column has dates or times."""
        with self._reading(name) as position:
            if position not in self.sheet.times:
                self.sheet.times[position] = sheet_times(self.sheet, position)
            return self.sheet.times[position]

    def labels(self, name: str) -> list[str]:
        """The text of each cell of a column. An empty one may be part of a merged cell."""
        with self._reading(name) as position:
            cells = self.sheet.texts(position)
            plain = {cell: normalized(cell) for cell in set(cells)}
            for index in sorted(map(cells.index, NO_LABEL & plain.keys()))[:1]:
                raise BadCell(index, f"`{cells[index]}` could be a label or a gap", "write another label there")
        return [plain[cell] for cell in cells]

    def title(self, name: str) -> str:
        """As the file writes it."""
        return self.header[self.position(name)]

    def misread(self, *texts: str) -> str:
        """A hint, if the texts have letters that another code page than the Western one would show as others."""
        if self.origin.is_unicode or "".join(texts).isascii():
            return ""
        return "the file is not Unicode, and was read as Western text; for other letters, save it as `CSV UTF-8`"

    def unit(self, name: str) -> str:
        """As the file writes it, or empty."""
        position = self.position(name)
        unit = "s" if self.times(name) else self.sheet.units[position] or name_and_unit(self.header[position])[1]
        return "" if is_gap(unit) or unit == "1" else unit

    @contextlib.contextmanager
    def _reading(self, name: str) -> Iterator[int]:
        position = self.position(name)
        if self._summary:
            index, cell = self._summary
            hint = "remove it, or it would be read as one more measurement"
            raise self.origin.fault(f"the row named {quoted(cell)} sums up the others", hint, self.lines[index])
        try:
            yield position
        except BadCell as bad:
            raise self.origin.fault(bad.message, bad.hint, self.lines[bad.index], self.header[position]) from None

    @functools.cached_property
    def _summary(self) -> tuple[int, str] | None:
        """One of the last rows that is named like `Total`, in a column where no other row is."""
        for column in (column for column in self.sheet.columns if isinstance(column, tuple) and not self.literal):
            last = list(each(column[-2:]))[-SUMMARY_ROWS:]
            for index, cell in enumerate(last, self.rows - len(last)):
                if index and SUMMARY.fullmatch(cell) and sum(other == cell for other in each(column)) == 1:
                    return index, cell
        return None

    @functools.cached_property
    def _names(self) -> tuple[str, ...]:
        """The titles without their units."""
        return self.header if self.literal else tuple(name_and_unit(title)[0] for title in self.header)

    def _title(self, name: str) -> str:
        return normalized(self.titles.get(name, name))

    def _fitting(self, name: str) -> list[int]:
        """The columns that fit best: by their whole title, by their name, or by either in another letter case."""
        title, taken = self._title(name), set(map(self._title, self.wanted))
        given = set(map(self._title, self.titles)) if name in self.wanted and name not in self.titles else set()
        free = [j for j, whole in enumerate(self.header) if whole not in given and self._names[j] not in given]
        if exact := [j for j in free if self.header[j] == title]:
            return exact
        free = [j for j in free if self.header[j] not in taken]
        if bare := [j for j in free if self._names[j] == title]:
            return bare
        free = [j for j in free if self._names[j] not in taken and not self._is_twin(self._names[j], title)]
        alike = ([j for j in free if own[j].casefold() == title.casefold()] for own in (self.header, self._names))
        return next(filter(None, alike), [])

    def _is_twin(self, one: str, other: str) -> bool:
        """Whether these are two of the problem's names, or their components, that differ only in letter case."""
        stems = {stem(normalized(name)) for name in (one, other)}
        return one.casefold() == other.casefold() and len(stems) == 2 and stems <= set(map(normalized, self.declared))

    def _missing(self, name: str) -> str:
        """The hint for a column that is not there."""
        shown = ", ".join(map(quoted, self.header[:SHOWN_COLUMNS])) + ", ..." * (len(self.header) > SHOWN_COLUMNS)
        title, taken = self._title(name), set(map(self._title, self.wanted))
        free = [whole for whole, bare in zip(self.header, self._names, strict=True) if not taken & {whole, bare}]
        if twin := next((other for other in self._names if self._is_twin(other, title)), None):
            guess = f"`{twin}` is another name in the problem"
        elif self.misread(title):
            guess = self.misread(title)
        elif name not in self.titles and free and self.origin.span and stem(name) in self.declared:
            guess = suggest(title, free) or f'say which is which with `columns ({name} = "...")` after the path'
        else:
            guess = suggest(title, free)
        return f"the columns are {shown}" + (f"; {guess}" if guess else "")


def _complete(values: np.ndarray, allow_empty: bool) -> np.ndarray:
    for index in () if allow_empty else np.flatnonzero(np.isnan(values))[:1]:
        raise BadCell(index, "the cell has no value", "fill it in, or remove the row")
    return values
