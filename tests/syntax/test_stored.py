"""The file of a parser's tables never changes what is parsed."""

import pytest
from lark import Lark, Token, Transformer, UnexpectedToken

from pinnc.syntax.grammar import _Scanned
from pinnc.syntax.stored import stored_parser

LIST, PAIR = 'start: A+\nA: "a"', 'start: A A\nA: "a"'


class Counting(Transformer):
    start = staticmethod(len)


def counted(grammar, path):
    parser = stored_parser(grammar, ["start"], _Scanned, Counting(), path).parse_interactive(start="start")
    for _ in range(3):
        parser.feed_token(Token("A", "a"))
    return parser.feed_eof()


def test_stored_tables_are_not_made_again(tmp_path, monkeypatch):
    assert counted(LIST, tmp_path / "tables.json") == 3
    monkeypatch.delattr(Lark, "_build_parser")
    assert counted(LIST, tmp_path / "tables.json") == 3


def test_those_of_another_grammar_are_not_used(tmp_path):
    counted(LIST, tmp_path / "tables.json")
    with pytest.raises(UnexpectedToken):
        counted(PAIR, tmp_path / "tables.json")


def test_the_file_may_be_damaged_or_unwritable(tmp_path):
    counted(LIST, path := tmp_path / "tables.json")
    whole = path.read_bytes()
    for damaged in (b"", whole[:200], whole.replace(b'"A"', b'"B"', 1)):
        path.write_bytes(damaged)
        assert counted(LIST, path) == 3
    assert counted(LIST, path / "within a file" / "tables.json") == 3
