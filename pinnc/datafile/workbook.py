"""Workbooks. They are opened in a process of its own, since a small damaged one can ask for all of the memory."""

import io
import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

from pinnc.datafile.sheet import MAX_BYTES, Origin

MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # a ZIP archive, and the compound file of `.xls`
SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_CELLS = 20_000_000  # in the rectangle that holds a sheet's values
MAX_UNPACKED = 1_000_000_000  # bytes of XML, which those cells would take
MAX_MEMORY = 2_000_000_000
SECONDS = 120
CONVERTER = str(Path(__file__).with_name("converter.py"))


class FirstSheet(NamedTuple):
    """`csv` is in UTF-8, with a line for each row."""

    name: str
    has_others: bool
    csv: bytes


def first_sheet(content: bytes, origin: Origin) -> FirstSheet:
    hint = "delete stray cells far from the table, or save the sheet as CSV"
    too_large = origin.fault(f"the workbook is larger than the limit of {MAX_CELLS:,} cells or 1 GB unpacked", hint)
    if _unpacked_size(content) > MAX_UNPACKED:
        raise too_large
    command = [sys.executable, "-P", CONVERTER, *map(str, (MAX_CELLS, MAX_BYTES, MAX_MEMORY))]
    try:
        ended = subprocess.run(command, input=content, capture_output=True, timeout=SECONDS)
    except subprocess.TimeoutExpired:
        raise origin.fault(f"the workbook could not be read in {SECONDS} s", hint) from None
    if ended.returncode:  # Rust aborts where it gets no memory
        if re.search(b"(?i)memory|cell limit", ended.stderr):
            raise too_large
        cause = "".join(ended.stderr.decode(errors="replace").strip().splitlines()[-1:])[:100]
        hint = "remove any password, and save it again as `.xlsx` or as CSV"
        raise origin.fault(f"the workbook is damaged, or cannot be opened ({cause})", hint)
    about, _, csv = ended.stdout.partition(b"\n")
    name, has_others = json.loads(about)
    return FirstSheet(name, has_others, csv)


def _unpacked_size(content: bytes) -> int:
    try:
        return sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return len(content)
