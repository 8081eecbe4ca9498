"""Reads columns of numbers from a data file, as people, spreadsheets, instruments and simulators save them.

Rows are numbered as the lines of the file, from 1. What could be read in two ways is refused.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pinnc.datafile import arrays, simulators, text, workbook
from pinnc.datafile.columns import DataFile
from pinnc.datafile.parts import Part
from pinnc.datafile.sheet import MAX_BYTES, Origin
from pinnc.diagnostics import SourceSpan
from pinnc.inputfile import InputFile

__all__ = ["SUFFIXES", "DataFile", "Part", "pack", "read_columns", "suffix"]

SUFFIXES = (".csv", ".npy", *workbook.SUFFIXES)


def read_columns(
    file: InputFile | str | Path,
    wanted: Iterable[str],
    span: SourceSpan | None = None,
    declared: Iterable[str] = (),
    unnamed: bool = False,
    titles: Mapping[str, str] | None = None,
    literal: bool = False,
) -> DataFile:
    """The table in a file. `wanted` has the names that may be asked for, which tell the header from a title.

    `declared` has the problem's names, none of which is ever taken for another in a different letter case.
    If the columns may be `unnamed`, a file that has no header gets the names `1`, `2` and so on.
    `titles` says which column some of the names have. For `literal`, see `DataFile`.
    """
    file = file if isinstance(file, InputFile) else InputFile(file)
    origin, wanted = Origin(file.path, span), frozenset(wanted)
    titles = {name: title for name, title in (titles or {}).items() if name in wanted}
    sought = frozenset(titles.get(name, name) for name in wanted)
    if (content := file.content(MAX_BYTES, span)) is None:
        raise origin.too_large()
    if content.startswith(arrays.MAGIC):
        sheet = file.once("arrays", lambda: arrays.unpacked(content, origin))
    elif content.startswith(workbook.MAGIC):
        first = file.once("workbook", lambda: workbook.first_sheet(content, origin))
        origin = replace(origin, sheet=first.name if first.has_others else "")
        sheet = text.read_sheet(file, first.csv, "utf-8", origin, sought, unnamed, separator=",")
    else:
        encoding = file.once("encoding", lambda: text.encoding_of(content, origin))
        origin = replace(origin, is_unicode=content.isascii() or encoding.lower().startswith("utf"))
        sheet = text.read_sheet(file, content, encoding, origin, sought, unnamed)
    if not literal:
        sheet = file.once((sheet, sought), lambda: simulators.stacked(sheet, sought))
    return DataFile(origin, sheet, wanted, frozenset(declared), titles, literal)


def pack(table: Any, name: str, span: SourceSpan | None = None) -> bytes:
    """The content of a data file with the columns of a DataFrame or a mapping of arrays."""
    return arrays.packed(table, Origin(name, span))


def suffix(name: str, content: bytes) -> str:
    """The suffix by which other programs would open a copy of a data file."""
    if content.startswith(arrays.MAGIC):
        return ".npy"
    own = Path(name).suffix.lower()
    return own if content.startswith(workbook.MAGIC) and own in workbook.SUFFIXES else ".csv"
