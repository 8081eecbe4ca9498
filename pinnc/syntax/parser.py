"""Parses a file, an expression or a solver setting."""

from typing import Any

from lark import UnexpectedToken

from pinnc.diagnostics import Diagnostic, PinncError, Source, SourceSpan, error
from pinnc.syntax import tree
from pinnc.syntax.grammar import lalr
from pinnc.syntax.mistakes import check_tokens, explain
from pinnc.syntax.source import normalized
from pinnc.syntax.tokens import VALUE_ENDS, Token, scan, statements

MAX_ERRORS = 20
MAX_NODES = 100_000


def parse(source: Source) -> tree.Program:
    """The tree of a file. The `PinncError` for a bad one has the first fault of each bad statement."""
    source = normalized(source)
    parsed: list[tree.Statement] = []
    faults: list[Diagnostic] = []
    for tokens in statements(_tokens(source)):
        try:
            parsed.append(_parse(tokens, "statement"))
        except PinncError as fault:
            faults += fault.diagnostics
        if len(faults) >= MAX_ERRORS:
            break
    if faults:
        raise PinncError(*faults)
    return tree.Program(tuple(parsed), span=SourceSpan(source, 1, 1, 1, 1))


def parse_expression(source: Source) -> tree.Expression:
    """One expression, as `--set` and `pinnc eval` take it."""
    return _parse_fragment(source, "expression", "write an expression, such as `2*pi`")


def parse_setting(source: Source) -> tree.Setting:
    """One line of a `solver` block, as `--solver` takes it."""
    return _parse_fragment(source, "setting", "write `KEY=VALUE`, such as `tol=1e-4`")


def _parse_fragment(source: Source, start: str, hint: str) -> Any:
    source = normalized(source)
    tokens = [token for token in _tokens(source) if token.type != "NEWLINE"]
    if not tokens:
        raise error(f"the {start} is empty", SourceSpan(source, 1, 1, 1, 1), hint)
    return _parse(tokens, start)


def _tokens(source: Source) -> list[Token]:
    """The tokens that the grammar reads. A text is refused as soon as those that start a node pass the limit."""
    tokens: list[Token] = []
    nodes, sign = 0, False
    for token in scan(source):
        if token.type in ("SPACE", "COMMENT"):
            continue
        signed = sign and token.type == "NUMBER"  # a number and its sign count as one
        sign = token.text in ("+", "-") and not (tokens and tokens[-1].type in VALUE_ENDS)
        nodes += sign or (token.type in ("NAME", "NUMBER", "STRING", "NOT", "LPAR", "LSQB") and not signed)
        if nodes > MAX_NODES:
            hint = "write a series with `sum(EXPR, k, 1, n)`, and read data with `table`"
            raise error(f"the source has more than {MAX_NODES:,} nodes", token.span, hint)
        tokens.append(token)
    return tokens


def _parse(tokens: list[Token], start: str) -> Any:
    check_tokens(tokens)
    parser: Any = lalr().parse_interactive(start=start)
    for position, token in enumerate(tokens):
        try:
            parser.feed_token(token)
        except UnexpectedToken:
            # Once a fragment is whole, the parser lists nothing that may follow.
            raise explain(tokens, position, parser.accepts() or {"$END"}, start) from None
    try:
        return parser.feed_eof().value
    except UnexpectedToken:
        raise explain(tokens, len(tokens), parser.accepts(), start) from None
