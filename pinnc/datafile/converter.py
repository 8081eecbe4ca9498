"""A script that turns the workbook on its standard input into a line about its first sheet, and that sheet as CSV.

Its arguments are the limits on cells, on bytes of CSV and on bytes of memory. It imports nothing of pinnc.
"""

import contextlib
import csv
import datetime
import io
import json
import sys

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum


def _text(cell: object) -> str:
    match cell:
        case float():
            return repr(cell).removesuffix(".0")
        case CellError():
            return cell.value
        case datetime.timedelta():
            minutes, rest = divmod(abs(cell), datetime.timedelta(minutes=1))
            return f"{'-' * (cell.days < 0)}{minutes // 60}:{minutes % 60:02}:{rest.total_seconds():09.6f}"
    return " ".join(str(cell).split())


def main(max_cells: int, max_bytes: int, max_memory: int) -> None:
    with contextlib.suppress(ImportError, ValueError, OSError):  # not every system has this limit
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (max_memory, max_memory))
    book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    names = [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == shown]
    if not names:
        raise CalamineError("it shows no sheet of cells")
    sheet = book.get_sheet_by_name(names[0])
    if sheet.height * sheet.width > max_cells:
        raise MemoryError
    with io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8", errors="replace", newline="") as output:
        print(json.dumps([names[0], len(names) > 1]), file=output)
        writer, written = csv.writer(output, lineterminator="\n"), 0
        for row in sheet.iter_rows(preserve_errors=True) if sheet.height else ():
            written += writer.writerow(map(_text, row))
            if written > max_bytes:
                raise MemoryError


if __name__ == "__main__":
    try:
        main(*map(int, sys.argv[1:]))
    except CalamineError as fault:
        sys.exit(str(fault))
