import datetime
import io
import zipfile
from pathlib import Path

import openpyxl
import pytest

from pinnc.datafile import workbook
from pinnc.diagnostics import PinncError

ROWS = [["t", "T (K)"], [datetime.datetime(2026, 3, 28, 23, 59), 0.3], [datetime.date(2026, 3, 29), 1.234]]


def xlsx(*sheets, stray=None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for index, rows in enumerate(sheets):
        sheet = book.create_sheet(f"Page {index + 1}")
        for row in rows:
            sheet.append(row)
    if stray:
        book.worksheets[0][stray] = 1
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def ods():
    kinds = ["string", "string", "date", "float", "date", "float"]
    values = ["t", "T (K)", "2026-03-28T23:59:00", "0.3", "2026-03-29", "1.234"]
    names = {"string": "string-value", "date": "date-value", "float": "value"}
    cells = [
        f'<table:table-cell office:value-type="{kind}" office:{names[kind]}="{value}"></table:table-cell>'
        for kind, value in zip(kinds, values, strict=True)
    ]
    rows = "".join(f"<table:table-row>{cells[i]}{cells[i + 1]}</table:table-row>" for i in (0, 2, 4))
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<office:body><table:table table:name="a">{rows}</table:table></office:body>')
    return stream.getvalue()


@pytest.mark.parametrize(
    ("content", "first"),
    [(xlsx(ROWS, [["notes"]]), 0.3), (ods(), 0.3), (Path(__file__).with_name("log.xls").read_bytes(), 0.1 + 0.2)],
    ids=["xlsx", "ods", "xls"],
)
def test_the_first_sheet_is_read_with_its_dates_and_every_digit(read, content, first):
    data = read(content, ("t", "T"))
    assert (data.coordinate("t").tolist(), data.column("T").tolist(), data.unit("T")) == ([0, 60], [first, 1.234], "K")


def test_durations_gaps_and_numbers_as_text(read):
    rows = [["x", "u"], [datetime.timedelta(hours=25), "2.5"], [datetime.timedelta(seconds=0.5), "#N/A"]]
    data = read(xlsx(rows))
    assert (data.coordinate("x").tolist(), str(data.column("u", allow_empty=True))) == ([89999.5, 0], "[2.5 nan]")


FAULTS = {
    "row": (xlsx([[], [], [None, "x", "u"], [None, 1, "two\nlines"], [None, 1, 1]]), "row 4, column `u`: `two lines`"),
    "formula": (xlsx([["x", "u"], [1, "#DIV/0!"]]), "row 2, column `u`: `#DIV/0!` is not a number"),
    "later sheet": (xlsx([["notes"], ["none"]], ROWS), r"sheet `Page 1` \(only the first is read\)"),
    "empty": (xlsx([]), "the file is empty"),
    "cut short": (xlsx(ROWS)[:2000], "the workbook is damaged"),
    "stray cell": (xlsx(ROWS, stray="XFD1048576"), "larger than the limit"),
}


@pytest.mark.parametrize(("content", "message"), FAULTS.values(), ids=FAULTS)
def test_faults(read, content, message):
    with pytest.raises(PinncError, match=message):
        read(content).column("u")


def test_a_workbook_that_unpacks_past_the_limit_is_not_opened(read, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED", 1000)
    with pytest.raises(PinncError, match="larger than the limit"):
        read(xlsx(ROWS))
