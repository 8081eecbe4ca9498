"""Cells as dates and times. A time with no zone is taken as written, whatever the zone of this computer."""

import datetime
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, islice

import numpy as np

from pinnc.datafile.numbers import is_gap
from pinnc.datafile.sheet import BLOCK, BadCell, Cells, Sheet, Times, block, each, quoted

DAY = 86400
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
ISO_HINT = "write dates as `2026-03-28 14:05:00`, with the year first"

_MONTH = f"(?:{'|'.join(MONTHS)})[a-z]*\\.?"
_DATE = (
    r"[0-9]{1,4}-[0-9]{1,2}-[0-9]{1,4}|[0-9]{1,4}/[0-9]{1,2}/[0-9]{1,4}"
    r"|[0-9]{1,2}\.[0-9]{1,2}\.(?:[0-9]{2}){1,2}|[0-9]{4}\.[0-9]{1,2}\.[0-9]{1,2}"
    rf"|[0-9]{{1,2}}\.?[- ]?{_MONTH}[- ]?(?:[0-9]{{2}}){{1,2}}|{_MONTH} [0-9]{{1,2}},? [0-9]{{4}}"
)
_CLOCK = r"[0-9]{1,6}:[0-5][0-9](?::[0-5][0-9])?(?:[.,][0-9]+)?"
_TAIL = r"(?: ?[ap]m)?(?: ?(?:z|utc|gmt))?(?: ?[-+][0-9]{2}(?::?[0-9]{2})?)?"
# A cell's date, its hours and minutes, its seconds, and what follows them. Each may be absent.
_PARTS = rf"({_DATE}|)(?:(?:(?<=\n)|(?<!\n)(?:t|,? +))(?={_CLOCK})([0-9]+:[0-9]+)(?::|(?![0-9]))([0-9.,]*)({_TAIL}))?"
_STAMP = re.compile(rf"(?im)\n{_PARTS}$")
_SPACED = re.compile(rf"(?i)(?<![^\s])(?:{_DATE})(?:,? +{_CLOCK}(?: [ap]m)?(?: utc)?)?(?![^\s])")


def with_quoted_stamps(line: str) -> str:
    """For a line whose cells have only blanks between them."""
    return _SPACED.sub(r'"\g<0>"', line)


def is_stamp(cell: str) -> bool:
    return bool(cell and _STAMP.fullmatch("\n" + cell))


def sheet_times(sheet: Sheet, position: int) -> Times | None:
    """None unless the first value of the column is a date or a time. The two may stand in neighbouring columns."""
    if column := _with_neighbour(sheet, position):
        return _from_text(column)
    if isinstance(own := sheet.columns[position], tuple):
        return _from_text(own) if is_stamp(_first(own)) else None
    if own.dtype.kind != "M" or np.isnat(own).all():
        return None
    first, second = np.nanmin(own), np.timedelta64(1, "s")
    return Times((own - first) / second, float((first - np.datetime64(0, "s")) / second))


def _first(column: Cells) -> str:
    return next((cell for cell in each(column) if not is_gap(cell)), "")


def _holds(sheet: Sheet, position: int) -> str:
    """`dates` or `clocks`, if the column has only those."""
    column = sheet.columns[position] if 0 <= position < len(sheet.columns) else ()
    if isinstance(column, np.ndarray):
        known = column[~np.isnat(column)] if column.dtype.kind == "M" else column[:0]
        return "dates" * bool(len(known) and (known == known.astype("datetime64[D]")).all())
    if not (parts := _STAMP.fullmatch("\n" + _first(column))) or bool(parts[1]) == bool(parts[2]):
        return ""
    return "clocks" if parts[2] else "dates" * (not any(":" in text for text in column))


def _with_neighbour(sheet: Sheet, position: int) -> Cells:
    """Dates with the times of day beside them, if this column has one of the two."""
    for dates in (position, position - 1, position + 1) if _holds(sheet, position) else ():
        clocks = next((j for j in (dates + 1, dates - 1) if _holds(sheet, j) == "clocks"), None)
        if clocks is not None and position in (dates, clocks) and _holds(sheet, dates) == "dates":
            cells = _stamps(sheet.texts(dates), sheet.texts(clocks))
            return tuple(block(islice(cells, BLOCK)) for _ in range(0, len(sheet.lines), BLOCK))
    return ()


def _stamps(dates: list[str], clocks: list[str]) -> Iterator[str]:
    """A date holds until the next. A single one is left out if its day and its month could be swapped."""
    first, *others = (date for date in dict.fromkeys(dates) if not is_gap(date))
    if not others and abs(_day(first, True) - _day(first, False)) > 0:
        return iter(clocks)
    held: Iterator[str] = accumulate(dates, lambda last, date: last if is_gap(date) else date)
    return ("" if is_gap(clock) else f"{date} {clock}" for date, clock in zip(held, clocks, strict=True))


class _Codes(dict[str, int]):
    """Numbers each text as it first comes, since few dates and minutes serve for many rows."""

    def __missing__(self, text: str) -> int:
        return self.setdefault(text, len(self))

    def of(self, texts: Iterable[str]) -> np.ndarray:
        return np.fromiter(map(self.__getitem__, texts), np.int32)


def _from_text(column: Cells) -> Times:
    dates, clocks, tails = _Codes(), _Codes(), _Codes()
    blocks = []
    for text in column:
        if len(found := _STAMP.findall(text)) < text.count("\n"):
            text = "".join("\n" + cell * (not is_gap(cell)) for cell in each((text,)))
            if len(found := _STAMP.findall(text)) < text.count("\n"):
                raise _fault(column, next(i for i, c in enumerate(each(column)) if not (is_gap(c) or is_stamp(c))))
        own_dates, own_clocks, own_seconds, own_tails = zip(*found, strict=True)
        # In `12:30.5` the fraction is that of a second, so the clock has minutes and seconds.
        short = np.fromiter((cell[:1] in (".", ",") for cell in own_seconds), bool)
        seconds = np.array(f"0{' 0'.join(own_seconds)}".replace(",", ".").split(), float)
        blocks.append((dates.of(own_dates), clocks.of(own_clocks), tails.of(own_tails), seconds, short))
    date, clock, tail, seconds, short = map(np.concatenate, zip(*blocks, strict=True))

    dated = date != dates.get("", -1)
    present = dated | (clock != clocks.get("", -1))
    hours, minutes = np.array([[*map(int, (text or "0:0").split(":"))] for text in clocks])[clock].T
    afternoon, zone = np.array(list(map(_tail, tails)))[tail].T
    for has, what in ((dated, "a date"), (~np.isnan(zone), "a time zone")):
        for index in np.flatnonzero(present & (has != has[present.argmax()]))[:1]:
            raise _fault(column, index, f"and the first time differ: only one has {what}", "write all in one way")
    for index in np.flatnonzero((dated & (short | (hours > 24))) | (~np.isnan(afternoon) & (hours > 12)))[:1]:
        raise _fault(column, index)
    hours = np.where(np.isnan(afternoon), hours, hours % 12 + 12 * afternoon)
    whole = (hours * 60 + minutes) * np.where(short, 1, 60) - np.nan_to_num(zone)
    if dated.any():
        whole += DAY * _days(column, dates, date)[date]
    else:
        whole[present] = _past_midnight(column, whole[present], seconds[present], np.flatnonzero(present))
    whole[~present] = np.nan
    start = np.nanmin(whole)
    elapsed = whole - start + seconds  # small numbers, so that fractions of a second keep their digits
    first = np.nanmin(elapsed)
    return Times(elapsed - first, float(start + first))


def _fault(column: Cells, index: int, cause: str = "is not a date or a time", hint: str = ISO_HINT) -> BadCell:
    cell = next(cell for i, cell in enumerate(each(column)) if i == index)
    return BadCell(index, f"{quoted(cell)} {cause}", hint)


def _tail(text: str) -> tuple[float, float]:
    """1 for `pm` and 0 for `am`, and the seconds by which the zone is ahead of UTC. Each is NaN if it is not there."""
    text = text.lower()
    afternoon = 1 if "pm" in text else 0 if "am" in text else np.nan
    if ahead := re.search("([-+])([0-9]{2}):?([0-9]*)", text):
        return afternoon, int(ahead[1] + "60") * (int(ahead[2]) * 60 + int(ahead[3] or 0))
    return afternoon, 0 if re.search("z|utc|gmt", text) else np.nan


def _days(column: Cells, dates: Mapping[str, int], date: np.ndarray) -> np.ndarray:
    """The days since 1970 of each of the dates, which all have the day first or all the month."""
    readings = [np.array([_day(text, day_first) for text in dates]) for day_first in (True, False)]
    valid = [days for days in readings if not np.isnan(days).any()]
    if not valid:
        raise _fault(column, max(np.isnan(days)[date].argmax() for days in readings), "is not a date like those above")
    if (differ := valid[0] != valid[-1]).any():
        raise _fault(column, differ[date].argmax(), "could have the day or the month first, and no other row tells")
    return valid[0]


def _day(text: str, day_first: bool) -> float:
    if not text:
        return 0
    digits = re.findall("[0-9]+", text)
    if name := re.search("[a-z]{3}", text.lower()):
        day, month, year = digits[0], str(MONTHS.index(name[0]) + 1), digits[1]
    elif len(digits[0]) == 4:
        year, month, day = digits
    else:
        day, month, year = digits if day_first else (digits[1], digits[0], digits[2])
    try:
        read = datetime.datetime.strptime(f"{day} {month} {year}", "%d %m %y" if len(year) == 2 else "%d %m %Y")
    except ValueError:
        return np.nan
    return (read - datetime.datetime(1970, 1, 1)).days


def _past_midnight(column: Cells, whole: np.ndarray, seconds: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Times of day, which go on into the next if the rows are in order and span less than one."""
    steps = np.diff(whole + seconds)
    jumps = np.flatnonzero(abs(steps) > DAY / 2)
    if whole.max() >= DAY or not len(jumps) or (steps >= 0).all():
        return whole
    unwrapped = np.unwrap(whole, period=DAY)
    onward = np.diff(unwrapped + seconds)
    if np.ptp(unwrapped) < DAY and ((onward >= 0).all() or (onward <= 0).all()):
        return unwrapped
    cause = "could be on the same day as the row above, or on another"
    raise _fault(column, rows[jumps[0] + 1], cause, "give each time its date, in the same cell")
