"""Reads the text of a `.pinn` file."""

from pathlib import Path

from pinnc.diagnostics import Source, SourceSpan, error
from pinnc.inputfile import read_at_most

MAX_BYTES = 1_000_000


def read_source(path: str | Path) -> Source:
    """The file's text, with no byte-order mark and with `\\n` between lines."""
    name, content = str(path), read_at_most(path, MAX_BYTES + 1)
    _check_size(name, len(content))
    try:
        return normalized(Source(name, content.decode()))
    except UnicodeDecodeError as fault:
        lines = _plain(content[: fault.start].decode()).split("\n")
        line, column = len(lines), len(lines[-1]) + 1
        span = SourceSpan(Source(name, _plain(content.decode(errors="replace"))), line, column, line, column + 1)
        raise error("the file is not UTF-8 text", span, "save it as plain text with the encoding UTF-8") from None


def normalized(source: Source) -> Source:
    """The source as spans count it, if it is within the size limit."""
    _check_size(source.name, len(source.text.encode(errors="replace")))
    return Source(source.name, _plain(source.text))


def _plain(text: str) -> str:
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        hint = "keep data in a file of its own, and read it with `table` or `observe`"
        raise error("the source is larger than the limit of 1 MB", SourceSpan(Source(name, ""), 1, 1, 1, 1), hint)
