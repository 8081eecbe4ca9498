"""Cuts a text into tokens, and the tokens into statements."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pinnc.diagnostics import Source, SourceSpan
from pinnc.syntax.grammar import keywords, reserved_words, statement_words, token_pattern

CLOSERS = {"(": ")", "[": "]", "{": "}"}
OPERATORS = frozenset(["+", "-", "*", "/", "^", "|", "&", "=", "<", "<=", ">", ">=", "and", "or", "not", "except"])
VALUE_ENDS = frozenset(["NAME", "BOUNDARY", "NUMBER", "STRING", "SUFFIX", "PRIMES", "RPAR", "RSQB"])
BRACKET = re.compile(r"(?:\s|#[^\n]*+)*+\(")
OPENERS = ("coordinates", "experiment", "eigenvalue")  # keywords only at the start of a line, and before a name
PLAIN_FORMS = {"·": "*", "**": "^", "≤": "<=", "≥": ">=", "π": "pi"}


@dataclass(slots=True)
class Token:
    """`type` is a terminal of the grammar, or `STRAY`. `text` is the plain form of what is `written`."""

    type: str
    text: str
    written: str
    source: Source
    line: int
    column: int

    @property
    def end_line(self) -> int:
        return self.line

    @property
    def end_column(self) -> int:
        return self.column + len(self.written)

    @property
    def span(self) -> SourceSpan:
        return SourceSpan(self.source, self.line, self.column, self.line, self.end_column)


def scan(source: Source) -> Iterator[Token]:
    """Every token, spaces and comments too, so that they spell the whole text."""
    line, column, previous = 1, 1, "NEWLINE"
    terminals, reserved = keywords(), reserved_words()
    depth, last = 0, previous  # within brackets, `last` passes over comments and line breaks
    for match in token_pattern().finditer(source.text):
        kind, word = str(match.lastgroup), match[0]
        for terminal, written in ((kind, word),) if word.isascii() else _cut_word(kind, word):
            text = written if terminal in ("STRING", "COMMENT") else _plain_form(written)
            opens = text in OPENERS and previous == "NEWLINE" and _name_follows(source.text, match.end())
            maps = text == "columns" and last in VALUE_ENDS and bool(BRACKET.match(source.text, match.end()))
            if text in reserved or opens or maps or (text == "noise" and previous in ("STRING", "RPAR")):
                terminal = terminals[text]
            yield Token(terminal, text, written, source, line, column)
            line, column = (line + 1, 1) if terminal == "NEWLINE" else (line, column + len(written))
            if terminal != "SPACE":
                previous = terminal
                depth = max(depth + (terminal == "LPAR") - (terminal == "RPAR"), 0)
                last = last if depth and terminal in ("NEWLINE", "COMMENT") else terminal


def _name_follows(text: str, position: int) -> bool:
    space = token_pattern().match(text, position)
    word = space and space.lastgroup == "SPACE" and token_pattern().match(text, space.end())
    return bool(word and word.lastgroup == "NAME" and word[0] not in reserved_words())


def starts_statement(token: Token) -> bool:
    return token.type != "NAME" and token.text in statement_words()


def _plain_form(written: str) -> str:
    text = PLAIN_FORMS.get(written, written)
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("−", "-")


def _cut_word(kind: str, word: str) -> list[tuple[str, str]]:
    """A word is a name as far as it is an identifier, and stray from there on."""
    if kind not in ("NAME", "SUFFIX"):
        return [(kind, word)]
    start = 1 if kind == "SUFFIX" else 0
    end = next((i for i, letter in enumerate(word) if not _fits_name(letter, first=i == start)), len(word))
    name, rest = (word[:end], word[end:]) if end > start else ("", word)
    return [(terminal, part) for terminal, part in ((kind, name), ("STRAY", rest)) if part]


def _fits_name(letter: str, first: bool) -> bool:
    return (letter if first else "a" + letter).isidentifier() and not is_superscript(letter)


def is_superscript(letter: str) -> bool:
    return unicodedata.decomposition(letter).startswith("<super>")


def goes_on(last: Token, brackets: list[str]) -> bool:
    """Whether a line that ends with this token, inside these brackets, is continued by the next."""
    return last.text in OPERATORS or last.text == "," or (bool(brackets) and brackets[-1] != "{")


def track(brackets: list[str], token: Token) -> None:
    """Brings the stack of open brackets past this token."""
    if token.text in CLOSERS:
        brackets.append(token.text)
    elif token.text in CLOSERS.values() and brackets:
        brackets.pop()


def statements(tokens: Iterable[Token]) -> Iterator[list[Token]]:
    """The tokens of each statement. A keyword at the start of a line ends an unfinished one, to contain the fault."""
    current: list[Token] = []
    brackets: list[str] = []
    for token in tokens:
        if current and _ends_before(token, current[-1], brackets):
            yield current
            current, brackets = [], []
        if token.type != "NEWLINE" or (current and not goes_on(current[-1], brackets)):
            current.append(token)
            track(brackets, token)
    if current:
        yield current


def _ends_before(token: Token, last: Token, brackets: list[str]) -> bool:
    if token.type == "NEWLINE":
        return not brackets and not goes_on(last, brackets)
    return token.line > last.line and starts_statement(token) and not (token.text == "time" and "{" in brackets)
