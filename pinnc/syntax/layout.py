"""The canonical layout of a file. It changes spacing and spelling, and keeps brackets, line breaks and comments."""

from itertools import groupby

from pinnc.diagnostics import Source
from pinnc.syntax.parser import parse
from pinnc.syntax.printer import SETTING_INDENT, TIGHT_OPERATORS
from pinnc.syntax.tokens import CLOSERS, Token, goes_on, scan, track

CONTINUATION_INDENT = "    "
VALUE_ENDS = ("NAME", "BOUNDARY", "NUMBER", "STRING", "SUFFIX", "PRIMES", "RPAR", "RSQB")


def format_source(source: Source) -> str:
    """The text in canonical layout. A file that does not parse raises `PinncError`."""
    source = parse(source).span.source
    tokens = (token for token in scan(source) if token.type not in ("SPACE", "NEWLINE"))
    lines: list[str] = []
    brackets: list[str] = []
    steps: list[int] = []  # for each open bracket, the indentation of the line that opened it, in continuations
    previous: Token | None = None
    last_number = 0
    for number, group in groupby(tokens, key=lambda token: token.line):
        if lines and number > last_number + 1:
            lines.append("")
        last_number, line = number, list(group)
        comment = line.pop().text.rstrip() if line[-1].type == "COMMENT" else ""
        first = line[0].text if line else ""
        if previous and not goes_on(previous, brackets):
            previous = None
        if brackets and (brackets[-1] != "{" or first == "}"):
            step = steps[-1] + (first not in CLOSERS.values())
        else:
            step = int(previous is not None)
        indent = SETTING_INDENT * ("{" in brackets and first != "}") + CONTINUATION_INDENT * step
        code = _spaced(line, previous)
        lines.append(indent + "  ".join(filter(None, (code, comment))))
        for previous in line:
            track(brackets, previous)
            steps = [*steps, step][: len(brackets)]
    return "".join(f"{line}\n" for line in lines)


def _spaced(line: list[Token], previous: Token | None) -> str:
    """One line of code; `previous` is the token before it in the same statement."""
    parts = []
    glued = True
    for token in line:
        after_value = previous is not None and previous.type in VALUE_ENDS
        attached = (
            token.text in (")", "]", ",", ":", *TIGHT_OPERATORS)
            or token.type in ("SUFFIX", "PRIMES")
            or (token.text in ("(", "[") and after_value)
        )
        parts.append(token.text if glued or attached else f" {token.text}")
        glued = token.text in ("(", "[", *TIGHT_OPERATORS) or (token.text in ("+", "-") and not after_value)
        previous = token
    return "".join(parts)
