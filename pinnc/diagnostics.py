"""The one record for a message about the user's input, and its one renderer."""

import difflib
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

SHOWN_WIDTH = 160  # a longer line is cut to a window around the caret


@dataclass(frozen=True)
class Source:
    """A text, and the name under which messages cite it."""

    name: str
    text: str = field(repr=False)


@dataclass(frozen=True)
class SourceSpan:
    """A stretch of a source. Lines and columns count from 1, and the end is exclusive."""

    source: Source
    line: int
    column: int
    end_line: int
    end_column: int


@dataclass(frozen=True)
class Diagnostic:
    """What is wrong, where, and what to do. Without a span, `place` names the file or flag at fault."""

    message: str
    span: SourceSpan | None = None
    hint: str = ""
    place: str = "pinnc"


class PinncError(Exception):
    """Bad input of any kind. `diagnostics` holds every fault that was found, and `str` renders them."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n".join(map(render, self.diagnostics))


def error(message: str, where: SourceSpan | str | None, hint: str = "") -> PinncError:
    """An exception with one diagnostic, at a span or at a named place such as a path or a flag."""
    if isinstance(where, str):
        return PinncError(Diagnostic(message, None, hint, where))
    return PinncError(Diagnostic(message, where, hint))


def suggest(name: str, known: Iterable[str]) -> str:
    """A hint that names the nearest spelling, or nothing."""
    spellings = {other.casefold(): other for other in sorted(known)}
    close = difflib.get_close_matches(name.casefold(), spellings, n=1, cutoff=0.5)
    return f"did you mean `{spellings[close[0]]}`?" if close else ""


def printable(text: str) -> str:
    """The text without control characters, which a terminal would obey."""
    return "".join(" " if c == "\t" else "?" if unicodedata.category(c) in ("Cc", "Cf", "Cs") else c for c in text)


def render(diagnostic: Diagnostic) -> str:
    span = diagnostic.span
    place = f"{span.source.name}:{span.line}:{span.column}" if span else diagnostic.place
    lines = [f"{place}: error: {diagnostic.message}"]
    if span:
        lines += _excerpt(span)
    if diagnostic.hint:
        lines.append(f"hint: {diagnostic.hint}")
    return "\n".join(map(printable, lines))


def _excerpt(span: SourceSpan) -> list[str]:
    line = "".join(span.source.text.split("\n")[span.line - 1 : span.line])
    start = span.column - 1
    end = span.end_column - 1 if span.end_line == span.line else len(line)
    first = max(0, start - SHOWN_WIDTH // 2) if len(line) > SHOWN_WIDTH else 0
    shown = line[first : first + SHOWN_WIDTH]
    carets = "^" * max(1, min(end, first + SHOWN_WIDTH) - start)
    return [f"    {shown}", f"    {' ' * (start - first)}{carets}"]
