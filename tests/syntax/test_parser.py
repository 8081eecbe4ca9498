import ast
import operator
from fractions import Fraction
from functools import reduce

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lark import Lark

from pinnc.diagnostics import PinncError, Source
from pinnc.syntax import grammar, parse, parse_expression, parse_setting, read_source, tree, unparse
from pinnc.syntax.tree import Name, Number
from tests.syntax.programs import problems, programs, untidy


def program(text):
    return parse(Source("test.pinn", text))


def expression(text):
    return parse_expression(Source("EXPR", text))


def test_the_grammar_has_no_conflict_and_no_overlapping_terminals():
    strict = Lark(grammar.TEXT, parser="lalr", lexer="basic", strict=True, start=grammar.STARTS)
    assert strict.parse("u_t = nu*u_xx on boundary", start="statement").data == "equation"


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("-x^2", "-(x^2)"),
        ("a^b^c", "a^(b^c)"),
        ("2^-x*y", "(2^(-x))*y"),
        ("u'^2", "(u')^2"),
        ("-v[1]_x(x = 0)", "-(((v[1])_x)(x = 0))"),
        ("A | B & C - D", "A | (B & C) - D"),
        ("a or b and not c < d", "a or (b and (not (c < d)))"),
        ("A except B or C where x < 1 or y < 1", "(A except (B or C)) where ((x < 1) or (y < 1))"),
        ("int(u + 1 at x = 0 and t = 1, y)", "int(((u + 1) on ((x = 0) and (t = 1))), y)"),
        ("−2·π\u00a0≤ x**2 ≥ 1e−3", "-2*pi <= x^2 >= 1e-3"),
        ("polygon(a, (1, 2,), )", "polygon(a, (1, 2))"),
        ("e\u0301", "\u00e9"),
    ],
)
def test_precedence_and_spellings(text, meaning):
    assert expression(text) == expression(meaning)


ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def value(node):
    """The value of a node of pinnc's tree or of Python's, whose precedence rules are the oracle."""
    match node:
        case Number(text) | ast.Constant(text):
            return Fraction(text)
        case tree.Negate(operand) | ast.UnaryOp(ast.USub(), operand):
            return -value(operand)
        case tree.Power(base, exponent) | ast.BinOp(base, ast.Pow(), exponent):
            return 3 * value(base) + value(exponent) ** 2  # neither associative nor large
        case ast.BinOp(left, sign, right):
            return ARITHMETIC[{ast.Add: "+", ast.Sub: "-", ast.Mult: "*"}[type(sign)]](value(left), value(right))
    steps = zip(node.operators, map(value, node.operands[1:]), strict=True)
    return reduce(lambda total, step: ARITHMETIC[step[0]](total, step[1]), steps, value(node.operands[0]))


@given(st.lists(st.tuples(st.sampled_from(["+", "-", "*", "**", "*-", "**-", "--"]), st.integers(2, 9)), max_size=7))
def test_arithmetic_groups_as_in_python(steps):
    text = "-2" + "".join(f"{sign}{number}" for sign, number in steps)
    assert value(expression(text)) == value(ast.parse(text, mode="eval").body)


@pytest.mark.parametrize("name", ["ε", "温度", "ताप", "x̂", "fieldx", "onboundary", "lambda", "noise", "a_1"])
def test_names(name):
    assert program(f"param {name} = 1").statements == (tree.Param(Name(name), Number("1")),)


def test_statements():
    u, t, zero, one = Name("u"), Name("t"), Number("0"), Number("1")
    start = tree.Compare((t, zero), ("=",))
    text = """
        control u[1](t) in [0, 1] on boundary where t = 0
        first: u <= 1 at t = 0
        observe u from "a#b.csv" noise noise  # a column
        solver {
          time = 1

          network u = t,
            t
        }
    """
    assert program(text).statements == (
        tree.Control(tree.Function(u, one, (t,)), tree.Interval(zero, one), Name("boundary"), start),
        tree.Equation(Name("first"), u, "<=", one, start, None),
        tree.Observe((u,), tree.String("a#b.csv"), Name("noise")),
        tree.Solver((tree.Setting(Name("time"), None, (one,)), tree.Setting(Name("network"), u, (t, t)))),
    )


def test_a_setting_stands_alone():
    assert parse_setting(Source("--solver", "time=5")) == tree.Setting(Name("time"), None, (Number("5"),))


def test_spans_cover_the_written_text():
    (equation,) = program("\n  u = (π + b)*sin(\n x)  # why").statements
    places = [(n.span.line, n.span.column, n.span.end_line, n.span.end_column) for n in tree.walk(equation)]
    assert places[:5] == [(2, 3, 3, 4), (2, 3, 2, 4), (2, 7, 3, 4), (2, 8, 2, 13), (2, 8, 2, 9)]


@given(programs)
def test_printing_then_parsing_gives_the_same_tree(original):
    assert program(unparse(original)) == original


@given(untidy(programs.map(unparse) | problems()))
def test_layout_and_spelling_leave_the_tree_alone(texts):
    tidy, messy, _ = texts
    assert program(messy) == program(tidy)


def test_printing_adds_no_needless_brackets():
    text = "-a*(b + c)^-2 - (d - e)/(-f)^2 + (u*v)_x + v[1]_x"
    assert unparse(expression(text)) == text


def test_the_deepest_tree_prints():
    text = "-" * (tree.MAX_DEPTH - 1) + "x"
    assert unparse(expression(text)) == text


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_file_may_have_a_byte_order_mark_and_any_line_ending(tmp_path, ending):
    path = tmp_path / "a.pinn"
    path.write_bytes(f"\ufefffield ε{ending}ε = 0{ending}".encode())
    assert read_source(path) == Source(str(path), "field ε\nε = 0\n")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("latim.pinn", "no file .*\n.*did you mean `latin.pinn`"),
        ("", "is a folder"),
        ("latin.pinn/a", "cannot read"),
        ("a\0", "not a valid path"),
        ("latin.pinn", "latin.pinn:2:6: error: the file is not UTF-8"),
        ("large.pinn", "limit of 1 MB"),
    ],
)
def test_unreadable_files(tmp_path, name, message):
    (tmp_path / "latin.pinn").write_bytes("field u\r\n# 20 °C".encode("latin-1"))
    (tmp_path / "large.pinn").write_bytes("é".encode() * 500_001)
    with pytest.raises(PinncError, match=message):
        read_source(tmp_path / name)
