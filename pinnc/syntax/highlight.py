"""A Pygments lexer for `.pinn` files, on the compiler's own scanner."""

from collections.abc import Iterator
from typing import Any, ClassVar

from pygments import token as style
from pygments.lexer import Lexer

from pinnc.diagnostics import Source
from pinnc.syntax.grammar import keywords
from pinnc.syntax.tokens import OPERATORS, Token, scan

CONSTANTS = ("pi", "inf", "normal", "identity", "boundary")
STYLES = {
    "COMMENT": style.Comment.Single,
    "NEWLINE": style.Whitespace,
    "NUMBER": style.Number,
    "PRIMES": style.Operator,
    "SPACE": style.Whitespace,
    "STRAY": style.Error,
    "STRING": style.String.Double,
    "SUFFIX": style.Name,
}


class PinnLexer(Lexer):
    name = "pinn"
    aliases: ClassVar = ["pinn"]
    filenames: ClassVar = ["*.pinn"]

    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, Any, str]]:
        offset, last = 0, ""
        for token in scan(Source(self.name, text)):
            end = offset + len(token.written)
            own = style.Keyword.Type if (last, token.text) == ("in", "complex") else None
            yield offset, own or _style(token, called=text.startswith("(", end)), token.written
            offset, last = end, last if token.type == "SPACE" else token.text


def _style(token: Token, called: bool) -> Any:
    if token.text in CONSTANTS:
        return style.Name.Builtin
    if token.type == "NAME":
        return style.Name.Function if called else style.Name
    if token.text in OPERATORS:
        return style.Operator.Word if token.text.isalpha() else style.Operator
    return style.Keyword if token.text in keywords() else STYLES.get(token.type, style.Punctuation)
