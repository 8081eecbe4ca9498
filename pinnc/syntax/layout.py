"""The canonical layout of a file. It changes spacing and spelling, and keeps brackets, line breaks and comments."""

from itertools import groupby
from typing import NamedTuple

from pinnc.diagnostics import Source
from pinnc.syntax.parser import parse
from pinnc.syntax.printer import SETTING_INDENT, TIGHT_OPERATORS
from pinnc.syntax.tokens import CLOSERS, VALUE_ENDS, Token, goes_on, scan, track

HANGING_INDENT = 4
MAX_ALIGNMENT = 60  # lines are not aligned with a bracket further right than this


class Margins(NamedTuple):
    """Where lines start inside a bracket, and where a line starts that closes it."""

    inside: int
    closing: int


def format_source(source: Source) -> str:
    """The text in canonical layout. A file that does not parse raises `PinncError`."""
    source = parse(source).span.source
    tokens = (token for token in scan(source) if token.type not in ("SPACE", "NEWLINE"))
    lines: list[str] = []
    brackets: list[str] = []
    margins = [Margins(0, 0)]
    previous: Token | None = None
    last_number = 0
    for number, group in groupby(tokens, key=lambda token: token.line):
        if lines and number > last_number + 1:
            lines.append("")
        last_number, code = number, list(group)
        comment = code.pop().text.rstrip() if code[-1].type == "COMMENT" else ""
        if previous and not goes_on(previous, brackets):
            previous = None
        if code and code[0].text in CLOSERS.values():
            indent = margins[-1].closing
        else:
            indent = margins[-1].inside + HANGING_INDENT * (previous is not None and brackets in ([], ["{"]))
        parts, width = [" " * indent], indent
        for token, text in zip(code, _spaced(code, previous), strict=True):
            parts.append(text)
            width += len(text)
            track(brackets, token)
            if token.text in CLOSERS:
                aligned = token is not code[-1] and width <= MAX_ALIGNMENT
                inside = len(SETTING_INDENT) if token.text == "{" else width if aligned else indent + HANGING_INDENT
                margins.append(Margins(inside, indent))
            del margins[len(brackets) + 1 :]
            previous = token
        lines.append("".join(parts) + ("  " if code and comment else "") + comment)
    return "".join(f"{line}\n" for line in lines)


def _spaced(code: list[Token], previous: Token | None) -> list[str]:
    """Each token of a line, with any space before it; `previous` is the token before them in the same statement."""
    texts = []
    glued = True
    for token in code:
        after_value = previous is not None and previous.type in VALUE_ENDS
        attached = (
            token.text in (")", "]", ",", ":", *TIGHT_OPERATORS)
            or token.type in ("SUFFIX", "PRIMES")
            or (token.text in ("(", "[") and after_value)
        )
        texts.append(token.text if glued or attached else f" {token.text}")
        glued = token.text in ("(", "[", *TIGHT_OPERATORS) or (token.text in ("+", "-") and not after_value)
        previous = token
    return texts
