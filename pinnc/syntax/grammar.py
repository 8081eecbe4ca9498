"""Loads `pinn.lark`, and reads the keywords and token patterns out of it."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

from lark import Lark, Token
from lark.lexer import Lexer

from pinnc.syntax.builder import Builder
from pinnc.syntax.stored import stored_parser

TEXT = files("pinnc").joinpath("grammar/pinn.lark").read_text(encoding="utf-8")
STARTS = ["statement", "expression", "setting"]


class _Scanned(Lexer):
    """Hands on tokens that are already scanned, so that Lark neither builds nor checks a lexer of its own."""

    def __init__(self, configuration: object) -> None:
        pass

    def lex(self, tokens: Any) -> Iterator[Token]:  # type: ignore[override]
        return iter(tokens)


@cache
def lalr() -> Lark:
    return stored_parser(TEXT, STARTS, _Scanned, Builder(), Path(cache_from_source(__file__)).with_suffix(".json"))


@cache
def keywords() -> dict[str, str]:
    """The terminal of each keyword."""
    return {t.pattern.value: t.name for t in lalr().terminals if t.pattern.value.isalpha()}


@cache
def reserved_words() -> frozenset[str]:
    """The words that a file cannot declare."""
    return frozenset(keywords()) - {"noise", "coordinates", "experiment", "eigenvalue", "columns"}


@cache
def statement_words() -> frozenset[str]:
    """The keywords that start a statement."""
    firsts = {rule.expansion[0].name for rule in lalr().rules if rule.origin.name == "statement"}
    return frozenset(word for word, terminal in keywords().items() if terminal in firsts)


@cache
def token_pattern() -> re.Pattern[str]:
    """One group for each terminal but the keywords, longest first, and `STRAY` for any other character."""
    terminals = sorted(lalr().terminals, key=lambda terminal: -terminal.pattern.max_width)
    groups = [f"(?P<{t.name}>{t.pattern.to_regexp()})" for t in terminals if t.pattern.value not in keywords()]
    return re.compile("|".join([*groups, "(?P<STRAY>.)"]))
