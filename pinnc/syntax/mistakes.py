"""Says what is wrong with a statement that does not parse, and how to write it."""

import difflib
import unicodedata
from dataclasses import replace
from itertools import pairwise, takewhile

from pinnc.diagnostics import PinncError, error
from pinnc.syntax.grammar import lalr, reserved_words, statement_words
from pinnc.syntax.tokens import CLOSERS, OPERATORS, VALUE_ENDS, Token, is_superscript, starts_statement
from pinnc.syntax.units import unit_after

MAX_BRACKETS = 50
SHOWN_LENGTH = 40  # of a token that a message quotes

DOUBLE_QUOTES = 'write straight double quotes, as in `"data.csv"`'
FORMS = {
    "domain": "`domain x in [0, 1], y in [0, 2]` or `domain (x, y) in SHAPE`",
    "time": "`time t in [0, 1]`",
    "coordinates": "`coordinates cylindrical(r)`, `coordinates spherical(r)` or `coordinates cartesian`",
    "experiment": '`experiment run from "data.csv"`, where `run` is a column',
    "periodic": "`periodic x`",
    "param": "`param nu = 0.01` or `param mu in [1, 3]`, one a line",
    "let": "`let f = EXPR` or `let g(z) = EXPR`, one a line",
    "shape": "`shape hole = disk((0, 0), 1)`",
    "region": "`region inlet = x = 0`",
    "field": "`field u, v[2], q(x)`",
    "control": "`control u` or `control u(t) in [lo, hi] on REGION`, one a line",
    "unknown": (
        "`unknown k = 0.5` or `unknown k = 0.5 in [0, inf]`, one a line, with a first guess; "
        "an `eigenvalue k[5]` needs none"
    ),
    "eigenvalue": "`eigenvalue lambda[5]` for the five lowest, or `eigenvalue lambda`, with no guess",
    "minimize": "`minimize int(EXPR)` or `minimize int(EXPR on REGION)`",
    "adjoint": "`adjoint w, q`",
    "observe": '`observe u, v from "data.csv"`, perhaps followed by `noise (0.1, 50)`',
    "guess": "`guess u = EXPR`",
    "exact": '`exact u = EXPR` or `exact u from "ref.csv"`',
    "report": "`report drag = EXPR`",
    "solver": "`solver {`, then one `key = value` a line, then `}`",
    "statement": "an equation as `LEFT = RIGHT`, perhaps followed by `on REGION`, then `where CONDITION`",
    "expression": "one expression, such as `2*pi*x`",
    "setting": "`KEY=VALUE`, such as `tol=1e-4`",
}
# What other languages call a statement.
SYNONYMS = {
    "const": "param",
    "constant": "param",
    "var": "field",
    "variable": "field",
    "function": "field",
    "def": "let",
    "define": "let",
    "min": "minimize",
    "cost": "minimize",
}
CHARACTERS = {
    "×∗⋅•∙": "write `*`",
    "÷∕⁄": "write `/`",
    "–—‐‑‒": "write `-`",
    "’′‘´`″": "write `'` for a derivative, and straight double quotes around a path",
    "“”„«»": DOUBLE_QUOTES,
    "∞": "write `inf`",
    "√": "write `sqrt(...)`",
    "∫": "write `int(...)`",
    "∑": "write `sum(EXPR, k, 1, 5)`",
    "∂": "write a derivative as `u_x` or `diff(EXPR, x)`",
    "∇∆": "write `grad(u)`, `div(v)` or `lap(u)`",
    "∈": "write `in`",
    "∪": "write `|` between shapes, and `or` between regions",
    "∩": "write `&` between shapes, and `and` between regions",
    "!≠~": "write `not` before a condition, and `A except B` for a region without a part",
    ";": "put each statement on its own line, with no `;`",
    "%": "write `mod(a, b)` for a remainder; a comment starts with `#`",
    "\\": "write names plainly, as in `sin(pi*x)`; to continue a line, end it with an operator or a comma",
    ".": "write names and operators without a dot, as in `sin(x)*y`",
    "_": "a name starts with a letter, and a number has no separators",
    "@": "write `dot(A, v)` for a product of matrices, and `at` before a region",
    "?": "write `if(CONDITION, a, b)`",
}
DIGRAPHS = {
    "==": "write `=`",
    ":=": "write `=`, as in `let f = EXPR`",
    "=<": "write `<=`",
    "=>": "write `>=`",
    "<>": "write `not` before a condition",
    "&&": "write `and`",
    "||": "write `or`, or `norm(v)` for a length",
    "//": "a comment starts with `#`, and a quotient has one `/`",
}


def check_tokens(tokens: list[Token]) -> None:
    """Refuses stray characters, and brackets that do not pair or are nested too deeply."""
    opened: list[Token] = []
    for position, token in enumerate(tokens):
        if token.type == "STRAY":
            raise _stray(tokens, position)
        if token.text in CLOSERS:
            opened.append(token)
            if len(opened) > MAX_BRACKETS:
                hint = "give the inner parts names with `let`"
                raise error(f"more than {MAX_BRACKETS} brackets are nested", token.span, hint)
        elif token.text in CLOSERS.values():
            _check_pair(opened.pop() if opened else None, token)
    if opened:
        raise _unclosed(opened[-1])


def _check_pair(opener: Token | None, closer: Token) -> None:
    if opener is None:
        raise error(f"this `{closer.text}` closes nothing", closer.span, "remove it, or add its opening bracket")
    if CLOSERS[opener.text] == closer.text:
        return
    if opener.line != closer.line:
        raise _unclosed(opener)
    hint = f"write `{CLOSERS[opener.text]}` first; an interval is `[a, b]`, even with an open end"
    raise error(f"`{closer.text}` does not match the `{opener.text}` in column {opener.column}", closer.span, hint)


def _unclosed(opener: Token) -> PinncError:
    return error(f"this `{opener.text}` is never closed", opener.span, f"add the missing `{CLOSERS[opener.text]}`")


def _stray(tokens: list[Token], position: int) -> PinncError:
    token = tokens[position]
    letter, before = token.written[0], tokens[position - 1].text if position else ""
    span = replace(token.span, end_column=token.column + 1)
    if letter == '"':
        return error("this quote is never closed", span, 'end the text with `"` on the same line')
    is_remainder = letter == "%" and any(one.type in ("NAME", "NUMBER", "LPAR") for one in tokens[position + 1 :][:1])
    number = next((one for one in reversed(tokens[:position]) if one.type == "NUMBER"), None)
    unit = number and number.line == token.line and not is_remainder and unit_after(number.text, number.span)
    if unit and (within := unit.diagnostics[0].span) and token.column < within.end_column:
        return unit
    if any(a.type == "PRIMES" and b.text in ("from", "(", ",") for b, a in pairwise(tokens[:position])):
        return error("single quotes do not enclose text", span, DOUBLE_QUOTES)
    if is_superscript(letter):
        raised = unicodedata.normalize("NFKC", "".join(takewhile(is_superscript, token.written))).replace("−", "-")
        base = before if before[:1].isalnum() else "(...)"
        spelling = f"transpose({base})" if raised == "T" else f"{base}^{raised}"
        return error("a superscript is not read as a power", span, f"write `{_cut(spelling)}`")
    hint = next((hint for letters, hint in CHARACTERS.items() if letter in letters), "")
    plain = unicodedata.normalize("NFKC", letter)
    if unicodedata.decomposition(letter).startswith("<sub>"):
        hint = f"write `{_cut(before)}{plain}` for a name, or `{_cut(before)}[{plain}]` for a component"
    elif not hint and plain != letter:
        hint = f"write `{plain.replace('⁄', '/')}`"
    shown = f"`{letter}`" if letter.isprintable() else f"U+{ord(letter):04X}, which is invisible"
    return error(f"unexpected character {shown}", span, hint or "remove it; a comment starts with `#`")


def explain(tokens: list[Token], position: int, accepts: set[str], start: str) -> PinncError:
    """The error for `tokens[position]`, or for the end, where the parser would have taken the terminals `accepts`."""
    subject = tokens[0].text if start == "statement" and starts_statement(tokens[0]) else start
    form = f"write {FORMS[subject]}"
    if [token.type for token in tokens[:position] if token.type in ("COLUMNS", "RPAR")][-1:] == ["COLUMNS"]:
        found = tokens[position]
        hint = 'write `columns (t = "Zeit", v[1] = "Ux")`: each name in the problem, then its title in the file'
        return error(f"unexpected `{_cut(found.written)}` in `columns`", found.span, hint)
    if subject == "statement" and (misspelt := _misspelt_keyword(tokens, position)):
        return misspelt
    if position == len(tokens) or tokens[position].type == "NEWLINE":
        return _unfinished(tokens[:position], accepts, subject, form)
    token = tokens[position]
    if known := _reserved(tokens, position, accepts, form) or _habit(tokens, position, accepts):
        return known
    if position and token.line > (last := tokens[position - 1]).line and last.type != "NEWLINE":
        form = f"line {last.line} runs on into this one: look there for an open bracket or a last operator"
    elif token.line > tokens[0].line and subject != "solver":
        form += f"; this statement starts on line {tokens[0].line}"
    return error(f"expected {_expected(accepts)}, but found `{_cut(token.written)}`", token.span, form)


def _misspelt_keyword(tokens: list[Token], position: int) -> PinncError | None:
    first, stop = tokens[0], tokens[position].text if position < len(tokens) else ""
    equation = any(token.text == "=" for token in tokens[:position])
    if first.type != "NAME" or equation or not (position == 1 or stop in ("in", "from")):
        return None
    word = _cut(first.text).casefold()
    close = [SYNONYMS[word]] if word in SYNONYMS else difflib.get_close_matches(word, statement_words(), 1, 0.7)
    if word.startswith("max"):
        hint = "minimize the negative: `minimize -int(...)`"
    elif close:
        hint = f"did you mean `{close[0]}`?"
    elif stop == "in":
        hint = "start the line with `domain`, `time`, `param` or `control`"
    else:
        return None
    return error(f"no statement starts with `{_cut(first.text)}`", first.span, hint)


def _unfinished(tokens: list[Token], accepts: set[str], subject: str, form: str) -> PinncError:
    last = tokens[-1]
    if subject == "statement" and "AT_MOST" in accepts and "$END" not in accepts:
        if tokens[0].text in ("+", "-"):
            form += "; to continue the line above, move this sign to its end"
        return error("this line has no `=`", replace(last.span, line=tokens[0].line, column=tokens[0].column), form)
    return error(f"expected {_expected(accepts)} after `{_cut(last.written)}`", last.span, form)


def _reserved(tokens: list[Token], position: int, accepts: set[str], form: str) -> PinncError | None:
    """A keyword where a name belongs."""
    token = tokens[position]
    if position == 1 and tokens[0].text in reserved_words() and token.text in (*OPERATORS, ":", "'"):
        token, hint = tokens[0], f"choose another name, or {form}"
    elif "NAME" in accepts and token.text in reserved_words() and (starts_statement(token) or "NUMBER" not in accepts):
        hint = f"choose another name, such as `{token.text}_1`"
    else:
        return None
    return error(f"`{token.text}` is a reserved word, and cannot be a name", token.span, hint)


def _habit(tokens: list[Token], position: int, accepts: set[str]) -> PinncError | None:
    """Notation from paper, or from another language."""
    token, last = tokens[position], tokens[max(position - 1, 0)]
    following = tokens[position + 1] if position + 1 < len(tokens) else token
    for left, right in ((last, token), (token, following)):
        touching = (left.line, left.end_column) == (right.line, right.column)
        if touching and (pair := left.text + right.text) in DIGRAPHS:
            return error(f"`{pair}` is not an operator", replace(right.span, column=left.column), DIGRAPHS[pair])
    multiplied = "TIMES" in accepts and last.type in VALUE_ENDS and last.line == token.line
    if multiplied and token.type in ("NAME", "NUMBER"):
        return _side_by_side(last, token)
    between_digits = last.type == following.type == "NUMBER" and following.column == token.end_column
    if token.text == "," and between_digits and "$END" in accepts:
        hint = f"write `{_cut(last.text)}.{_cut(following.text)}`, and no thousands separator"
        return error("a number has a decimal point, not a comma", token.span, hint)
    if token.type == "COLUMNS":
        hint = 'it follows the path of a data file, as in `table("lab.csv" columns (t = "Zeit"), "T")`'
    elif token.text == "|" and "NUMBER" in accepts:
        hint = "write `abs(x)`, or `norm(v)` for a vector"
    elif token.text in (",", "]") and {"RSQB", "COMMA"} & accepts and "NUMBER" not in accepts and "$END" not in accepts:
        hint = "square brackets hold an interval `[a, b]` or one index, as in `A[1][2]`; a vector is `(a, b, c)`"
    elif token.text == "{":
        hint = "write `u_xx`, `x^2` and round brackets; a brace follows only `solver`, on the same line"
    elif token.type == "PRIMES" and "STRING" in accepts:
        hint = DOUBLE_QUOTES
    elif token.type == "SUFFIX":
        hint = "a name starts with a letter, and a derivative has no space: `u_x`"
    elif token.text in ("<", ">") and "AT_MOST" in accepts:
        hint = f"a bound is written with `{token.text}=`"
    elif token.type == "WHERE" and tokens[0].text in ("shape", "domain") and "$END" in accepts:
        hint = "a shape that is cut stands in brackets, as in `(disk((0, 0), 1) where y > 0)`"
    elif token.text in ("in", ",") and "WHERE" in accepts and "$END" in accepts:
        hint = "a place is written `on x = 0 and t = 1` or `where 0 < x < 1`; the interior needs none"
    else:
        return None
    return error(f"unexpected `{_cut(token.written)}`", token.span, hint)


def _side_by_side(left: Token, right: Token) -> PinncError:
    """Two values with no operator between them."""
    if right.text in ("for", "if", "when"):
        hint = "write `on REGION` or `where CONDITION` for a place, and `if(CONDITION, a, b)` for cases"
        return error(f"unexpected `{right.text}`", right.span, hint)
    is_imaginary = right.text == "J" and left.end_column == right.column
    if left.type == "NUMBER" and not is_imaginary and (unit := unit_after(left.text, left.span)):
        return unit
    word = right.text.casefold()
    close = difflib.get_close_matches(_cut(word), ["where", "except", "onboundary"], 1, 0.75)
    if word in reserved_words() or close:
        spelling = close[0].replace("onb", "on b") if close else word
        return error(f"unexpected `{right.written}`", right.span, f"did you mean `{spelling}`?")
    if left.type == right.type == "NUMBER":
        return error("two numbers stand side by side", right.span, "put an operator or a comma between them")
    if left.type == "NUMBER" and right.text in ("i", "j", "I", "J") and not left.text.endswith("i"):
        hint = f"an imaginary number is written `{_cut(left.text)}i`, and a product `{_cut(left.text)}*{right.text}`"
        return error("there is no implicit multiplication", replace(right.span, column=left.column), hint)
    before = "(...)" if left.text == ")" else _cut(left.text)
    hint = f"write `{before}*{_cut(right.text)}`"
    if left.type == "NAME":
        hint += f", or `{before}({_cut(right.text)})` if `{before}` is a function"
    return error("there is no implicit multiplication", replace(right.span, column=left.column), hint)


def _expected(accepts: set[str]) -> str:
    """The acceptable terminals, in words."""
    if "NUMBER" in accepts:
        return "a value"
    words = {t.name: f"`{t.pattern.value}`" for t in lalr().terminals if t.pattern.type == "str"}
    words |= {"NAME": "a name", "STRING": "a path in double quotes", "TIMES": "an operator"}
    words |= dict.fromkeys(("NEWLINE", "$END"), "the end of the line")
    if "TIMES" in accepts:
        accepts = accepts & {"TIMES", "EQUAL", "COMMA", "RPAR", "RSQB", "IN", "ON", "WHERE", "NEWLINE", "$END"}
    *others, last = sorted({words[name] for name in accepts if name in words})
    return f"{', '.join(others)} or {last}" if others else last


def _cut(text: str) -> str:
    return text if len(text) <= SHOWN_LENGTH else text[:SHOWN_LENGTH] + "..."
