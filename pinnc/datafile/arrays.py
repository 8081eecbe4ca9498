"""Tables from Python, kept as one NumPy array of records in the `.npy` format, which loses no digit."""

import datetime
import io
import tokenize
from collections.abc import Iterator
from typing import Any

import numpy as np

from pinnc.datafile.sheet import BLOCK, MAX_BYTES, Cells, Origin, Sheet, block
from pinnc.datafile.titles import normalized

MAGIC = b"\x93NUMPY"
MAX_COLUMNS = 1000
MAX_HEADER = 1_000_000  # characters
KINDS = "iufMmSU"  # numbers, dates, durations and text
TABLE = 'give a DataFrame, or a mapping such as `{"t": times, "T": values}`'


def packed(table: Any, origin: Origin) -> bytes:
    """A DataFrame, a mapping of arrays or an array of records. An index that has a name is a column."""
    columns: dict[str, np.ndarray] = {}
    for title, values in _columns(table, origin):
        if title in columns:
            raise origin.fault("two columns have this name", "rename one of them", column=title)
        columns[title] = values
    if not 0 < len(columns) <= MAX_COLUMNS:
        raise origin.fault(f"a table has 1 to {MAX_COLUMNS:,} columns, and this one {len(columns):,}", TABLE)
    (first, rows), *others = ((title, len(values)) for title, values in columns.items())
    for title, count in others:
        if count != rows:
            hint = "make the columns equally long, with NaN where there is no measurement"
            raise origin.fault(f"there are {count:,} values, and {rows:,} in `{first}`", hint, column=title)
    if sum(values.nbytes for values in columns.values()) > MAX_BYTES:
        raise origin.too_large()
    # The format's plainest version takes only Latin-1 names.
    records = np.empty(rows, [(title.encode("unicode_escape").decode(), v.dtype) for title, v in columns.items()])
    for name, values in zip(records.dtype.names or (), columns.values(), strict=True):
        records[name] = values
    np.lib.format.write_array(stream := io.BytesIO(), records, version=(2, 0), allow_pickle=False)
    return stream.getvalue()


def _columns(table: Any, origin: Origin) -> Iterator[tuple[str, np.ndarray]]:
    if hasattr(table, "reset_index") and hasattr(table, "columns"):  # pandas
        levels = [name for name in table.index.names if name is not None and name not in table.columns]
        items = [*((name, table.index.get_level_values(name)) for name in levels), *table.items()]
    elif hasattr(table, "keys") and not hasattr(table, "dtype"):
        items = [(name, table[name]) for name in table]
    elif names := getattr(table, "column_names", None) or getattr(getattr(table, "dtype", None), "names", None):
        items = [(name, table[name]) for name in names]
    elif hasattr(table, "columns"):
        items = [(name, table[name]) for name in table.columns]
    else:
        raise origin.fault(f"a `{type(table).__name__}` is not a table", TABLE)
    for name, given in items:
        title = normalized(str(name))
        try:
            values = np.asarray(given)
        except ValueError:
            raise origin.fault("the entries differ in length", "give one value for each row", column=title) from None
        if values.ndim not in (1, 2) or values.dtype.kind in "cV":
            hint = "give one real value for each row, or for a vector an array with a column for each component"
            raise origin.fault(
                f"an array of shape {values.shape} and type {values.dtype} is no column", hint, None, title
            )
        if np.ma.is_masked(given):
            values = np.where(
                given.mask, *((np.nan, values) if values.dtype.kind in "iuf" else ("", values.astype(str)))
            )
        if values.ndim == 1 or values.shape[1] == 1:
            yield title, _stored(values.ravel(), origin)
        else:
            yield from (
                (f"{title}[{i + 1}]", _stored(part, origin)) for i, part in enumerate(values.T[: MAX_COLUMNS + 1])
            )


def _stored(values: np.ndarray, origin: Origin) -> np.ndarray:
    """Anything but numbers and times becomes its text, in UTF-8."""
    if values.dtype.kind in "iufMmS":
        return values.astype(float) if values.dtype == np.longdouble else values
    entries = values.tolist()
    if entries and all(isinstance(entry, datetime.timedelta) for entry in entries):
        return np.array(entries, "timedelta64[us]")
    texts = [b"" if _is_missing(entry) else str(entry).encode(errors="replace") for entry in entries]
    if max(map(len, texts), default=0) * len(texts) > MAX_BYTES:
        raise origin.too_large()
    return np.array(texts, bytes)


def _is_missing(entry: object) -> bool:
    return not isinstance(entry, str) and str(entry) in ("None", "nan", "<NA>", "NaT")


def unpacked(content: bytes, origin: Origin) -> Sheet:
    """Rows are counted from 1, and the header has no line."""
    try:
        stream = io.BytesIO(content)
        version = np.lib.format.read_magic(stream)
        read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
        (rows,), _, dtype = read_header(stream, max_header_size=MAX_HEADER)
        if not dtype.names or any(dtype[name].kind not in KINDS for name in dtype.names):
            raise ValueError
        records = np.frombuffer(content, dtype, rows, stream.tell())
        header = tuple(normalized(name.encode("latin-1").decode("unicode_escape")) for name in dtype.names)
    except (ValueError, OverflowError, SyntaxError, tokenize.TokenError):
        raise origin.fault("this is no NumPy array of records", "save an array with named fields, or CSV") from None
    if not len(records):
        raise origin.fault("there are no rows of data", "give each column its values")
    columns = tuple(_cells(records[name]) if dtype[name].kind in "SU" else records[name] for name in dtype.names)
    return Sheet(header, ("",) * len(header), 0, columns, np.arange(1, len(records) + 1))


def _cells(texts: np.ndarray) -> Cells:
    parts = (texts[start : start + BLOCK] for start in range(0, len(texts), BLOCK))
    decoded = (np.strings.decode(part, "utf-8", "replace") if texts.dtype.kind == "S" else part for part in parts)
    return tuple(block(map(str.strip, part.tolist())) for part in decoded)
