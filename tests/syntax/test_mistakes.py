import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pinnc.diagnostics import PinncError, Source
from pinnc.syntax import parse, parse_expression, parse_setting, reserved_words, unparse
from pinnc.syntax.parser import MAX_ERRORS


def faults(text, read=parse):
    with pytest.raises(PinncError) as caught:
        read(Source("test.pinn", text))
    return caught.value.diagnostics


# The text, with `§` where the caret belongs; part of the message; part of the hint.
MISTAKES = [
    ("u = §2x", "no implicit multiplication", "`2*x`"),
    ("u = §2π", "no implicit multiplication", "`2*pi`"),
    ("u = §2(x + 1)", "no implicit multiplication", "`2*(...)`"),
    ("u = §(1 + x)(1 - x)", "no implicit multiplication", "`(...)*(...)`"),
    ("param L = §100 mm", "unit such as `mm`", "`0.1`, which is that in SI"),
    ("param L = 1/§2 mm", "unit such as `mm`", "for one `mm`, write `0.001`"),
    ("param T0 = -§20 °C", "unit such as `°C`", "`-20 + 273.15`"),
    ("param M = §5kg", "unit such as `kg`", "write `5`; keep"),
    ("param T0 = §20 degC", "unit such as `degC`", "`20 + 273.15`"),
    ("u = §20 °C on boundary", "unit such as `°C`", "`20 + 273.15`"),
    ("param v = §36 km/h", "unit such as `km/h`", "`10`"),
    ("u_t + §3 m/s*u_x = 0", "unit such as `m/s`", "write `3`"),
    ("param p = §2e5 Pa", "unit such as `Pa`", "`2e5`"),
    ("param E = §210 kN/mm²", "unit such as `kN/mm²`", "`210000000000`"),
    ("param k = §4 W/(cm*K)", "unit such as `W/(cm*K)`", "`400`"),
    ("param rho = §7.8 g/cm^3", "unit such as `g/cm^3`", "`7800`"),
    ("domain (x, y) in disk((0, 0), §5 µm)", "unit such as `µm`", "`5e-06`"),
    ("time t in [0, §2 hours]", "unit such as `hours`", "`7200`"),
    ("shape a = rotate(b, §30°)", "unit such as `°`", "`30*pi/180`"),
    ("param share = §10%", "unit such as `%`", "`0.1`"),
    ("param a = §2 m", "unit such as `m`", "a product is `2*m`"),
    ("param m = 1\nu = §2 m", "no implicit multiplication", "`2*m`"),
    ("u = 7 §% 2", "`%`", "`mod(a, b)`"),
    ("u = t §% 1", "`%`", "`mod(a, b)`"),
    ("u = §sin x", "no implicit multiplication", "`sin(x)`"),
    ("u = x§²", "superscript", "`x^2`"),
    ("u = (1 + x)§⁻¹", "superscript", "`(...)^-1`"),
    ("u = A§ᵀ", "superscript", "`transpose(A)`"),
    ("u = x§₁", "`₁`", "`x[1]`"),
    ("u = §½", "`½`", "`1/2`"),
    ("u = a §× b", "`×`", "`*`"),
    ("u = §\u200b1", "U+200B", "remove"),
    ("u = np§.sin(x)", "`.`", "without a dot"),
    ("u §== 0", "`==`", "`=`"),
    ("let f §:= 0", "`:=`", "`=`"),
    ("u = §|x|", "`|`", "`abs(x)`"),
    ("u_§{xx} = 0", "`{`", "`u_xx`"),
    ("u §_x = 0", "`_x`", "no space"),
    ("u = [1,2§,3]", "`,`", "a vector is `(a, b, c)`"),
    ("param a = 0§,5", "decimal point", "`0.5`"),
    ("param a = 1 §000", "side by side", "operator"),
    ("param a = 1§, b = 2", "the end of the line", "one a line"),
    ("param §time = 1", "`time` is a reserved word", "another name"),
    ("field u, §boundary", "`boundary` is a reserved word", "another name"),
    ("u = 2*§shape", "`shape` is a reserved word", "another name"),
    ("§control: u = 0", "`control` is a reserved word", "another name"),
    ("§feild u", "no statement starts with `feild`", "`field`"),
    ("§domian (x, y) in hole", "no statement starts with `domian`", "`domain`"),
    ("§const a = 1", "no statement starts with `const`", "`param`"),
    ("§maximize int(u)", "no statement starts with `maximize`", "`minimize -int(...)`"),
    ("§x in [0, 1]", "no statement starts with `x`", "`domain`"),
    ("§beta u = 0", "no implicit multiplication", "`beta*u`"),
    ("u = 0 §onboundary", "`onboundary`", "`on boundary`"),
    ("u = 0 §in boundary", "`in`", "`on x = 0"),
    ("u = 0 at x = 0§, t = 1", "`,`", "and t = 1"),
    ("u = 0 §for x < 1", "`for`", "`where CONDITION`"),
    ("int(u) §< 1", "`<`", "`<=`"),
    ("u = §on boundary", "expected a value", "`LEFT = RIGHT`"),
    ("u = 1 §+", "expected a value after `+`", "`LEFT = RIGHT`"),
    ("u = 1 +\nu §= 0", "found `=`", "starts on line 1"),
    ("u = 1\n§+ x", "no `=`", "continue the line above"),
    ("unknown §k", "expected `(` or `=` after `k`", "first guess"),
    ("domain x §= [0, 1]", "expected `in`", "`domain x in [0, 1]"),
    ("u = 0\nu = sin§(pi*(x + 1)\nu = 1 at x = 1", "`(` is never closed", "`)`"),
    ("u = (1 + x\n§u = 1)", "found `u`", "line 1 runs on"),
    ("u = x§)", "closes nothing", "remove"),
    ("domain x in [0, 1§)", "does not match the `[` in column 13", "`[a, b]`"),
    ("solver §{\n  tol = 1\n", "`{` is never closed", "`}`"),
    ("solver {\n  network = mlp§(width = 8\n}", "`(` is never closed", "`)`"),
    ("solver {\n  §tol\n}", "expected `=`", "`key = value`"),
    ('exact u from §"a.csv', "quote is never closed", '`"`'),
    ("exact u from 'a§.csv'", "single quotes", "double quotes"),
    ("exact u from §'a'", "`'`", "double quotes"),
]


@pytest.mark.parametrize(("marked", "message", "hint"), MISTAKES, ids=[ascii(row[0]) for row in MISTAKES])
def test_place_cause_and_fix(marked, message, hint):
    (fault,) = faults(marked.replace("§", ""))
    before = marked.split("§")[0].split("\n")
    assert (fault.span.line, fault.span.column) == (len(before), len(before[-1]) + 1)
    assert message in fault.message
    assert hint in fault.hint


def test_each_bad_statement_is_reported_once():
    text = "feild u\nlet f = sin(x\nparam a = 1 +\nparam b = 2\nu = 2x + 3x\nu = 0 on boundary\nu == 1"
    assert [fault.span.line for fault in faults(text)] == [1, 2, 3, 5, 7]
    assert len(faults("u\n" * 100)) == MAX_ERRORS


@pytest.mark.parametrize(
    ("read", "text", "hint"),
    [(parse_expression, " ", "2*pi"), (parse_expression, "1 +", "2*pi"), (parse_setting, "tol", "KEY=VALUE")],
)
def test_bad_fragments(read, text, hint):
    assert hint in faults(text, read)[0].hint


LIMITS = {
    "brackets": ("(" * 51 + "x" + ")" * 51, "50 brackets"),
    "signs": ("-" * 5000 + "x", "levels deep"),
    "powers": ("a^" * 5000 + "a", "levels deep"),
    "negations": ("not " * 5000 + "a", "levels deep"),
    "indices": ("v" + "[1]" * 5000, "levels deep"),
    "terms": ("x+" * 100_000 + "x", "100,000 nodes"),
    "bytes": ("x #" + "é" * 500_000, "1 MB"),
}


@pytest.mark.parametrize(("text", "message"), LIMITS.values(), ids=LIMITS)
def test_input_past_a_limit_is_refused(text, message):
    assert message in faults(f"let f = {text}")[0].message


@pytest.mark.parametrize("text", ["1 + x*-f(" * 50 + "x" + ")^2" * 50, "x + " * 5000 + "x"], ids=["deep", "long"])
def test_input_within_the_limits_is_read(text):
    assert unparse(parse(Source("test.pinn", f"let f = {text}"))) == f"let f = {text}\n"


WORDS = [*sorted(reserved_words()), *"ux1=<+-*^|()[]{},:'\"²\n#", "2.5", "_x", '"a"', "noise"]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=2), max_size=8), st.sampled_from(["", " "]))
def test_any_text_parses_or_gets_a_place_and_a_hint(words, space):
    for read in (parse, parse_expression, parse_setting):
        try:
            node = read(Source("test.pinn", space.join(words)))
        except PinncError as caught:
            assert all(fault.span and fault.hint for fault in caught.diagnostics)
            assert str(caught).startswith("test.pinn:")
        else:
            assert read(Source("test.pinn", unparse(node))) == node


def test_a_list_is_not_one_expression():
    assert faults("u, v", parse_expression)[0].message == "expected the end of the line, but found `,`"
