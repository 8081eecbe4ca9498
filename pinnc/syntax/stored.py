"""Lark takes 0.3 s to make its tables, so they are kept like bytecode: as JSON, since its own cache is a pickle."""

import contextlib
import hashlib
import json
import os
from pathlib import Path
from typing import Any

import lark
from lark import Lark
from lark.grammar import Rule
from lark.lexer import Lexer, TerminalDef


def stored_parser(grammar: str, starts: list[str], lexer: type[Lexer], builder: object, path: Path) -> Lark:
    """An LALR parser that keeps all tokens. The file may be missing, stale or damaged, and need not be writable."""
    recipe = repr((grammar, starts, lark.__version__)).encode()
    try:
        digest, _, text = path.read_bytes().partition(b"\n")
    except OSError:
        digest = text = b""
    if digest != _digest(recipe, text):
        made = Lark(grammar, parser="lalr", lexer=lexer, start=starts, keep_all_tokens=True)
        text = json.dumps(made.memo_serialize([TerminalDef, Rule]), default=lambda _: None).encode()
        with contextlib.suppress(OSError):
            path.parent.mkdir(exist_ok=True)
            partial = path.with_suffix(f".{os.getpid()}")
            partial.write_bytes(_digest(recipe, text) + b"\n" + text)
            partial.replace(path)
    tables, memo = json.loads(text, object_hook=_numbered)
    tables["options"]["lexer"] = tables["parser"]["lexer_conf"]["lexer_type"] = lexer
    return Lark._load_from_dict(tables, memo, transformer=builder)  # as Lark's standalone parsers do


def _digest(recipe: bytes, text: bytes) -> bytes:
    return hashlib.sha256(recipe + text).hexdigest().encode()


def _numbered(entries: dict[str, Any]) -> dict[Any, Any]:
    """JSON makes text of every key."""
    return {int(key) if key.isdecimal() else key: value for key, value in entries.items()}
