"""Text to a tree with source spans, and back."""

from pinnc.syntax.grammar import reserved_words
from pinnc.syntax.layout import format_source
from pinnc.syntax.parser import parse, parse_expression, parse_setting
from pinnc.syntax.printer import unparse
from pinnc.syntax.source import read_source

__all__ = ["format_source", "parse", "parse_expression", "parse_setting", "read_source", "reserved_words", "unparse"]
