"""Hypothesis strategies for `.pinn` programs.

`programs` draws any tree that the grammar allows. `problems` draws text that declares what it uses, so that much of
it gets past the first checks of the model. `untidy` writes a text again as a careless typist would.
"""

import re
from functools import reduce

from hypothesis import strategies as st

from pinnc.functions import FUNCTIONS as TABLE
from pinnc.syntax import tree, unparse

FUNCTIONS = [
    "sin",
    "cos",
    "exp",
    "log",
    "sqrt",
    "abs",
    "tanh",
    "sign",
    "erf",
    "grad",
    "div",
    "lap",
    "norm",
    "dn",
    "int",
]
OTHER_FUNCTIONS = ["min", "max", "dot", "diff", "if", "sum", "clip", "delta", "disk", "box", "polygon", "inside"]
OTHER_FUNCTIONS += ["re", "im", "conj", "arg", "interface", "boundary", *TABLE]
OTHER_FUNCTIONS += ["cylinder", "ellipse", "extrude", "geometry", "translate", "scale", "rotate"]

SOFT_KEYWORDS = ["noise", "coordinates", "columns", "eigenvalue", "experiment"]
declared = st.sampled_from(
    ["u", "v", "x", "y", "t", "a", "f", "y_d", "ε", "lambda", "fieldx", "re", *SOFT_KEYWORDS]
).map(tree.Name)
names = declared | st.sampled_from(
    ["pi", "inf", "normal", "boundary", "u_x", "u_t", "u_xx", "v_xy", "i", "complex"]
).map(tree.Name)
numbers = st.sampled_from(["0", "1", "2", "3", "0.5", ".25", "10.", "1e-3", "2E+2", "1e400", "2i", "1e-3i", "0i"]).map(
    tree.Number
)
strings = st.sampled_from(["data.csv", "Load (kW)", "# − π", ""]).map(tree.String)


def several(items, at_least=1, at_most=3):
    return st.lists(items, min_size=at_least, max_size=at_most).map(tuple)


columns = st.builds(
    tree.Column, st.sampled_from(["t", "v[1]", "re(v[1])", "columns"]), st.sampled_from(["Zeit", "T (°C)"])
)
files = st.builds(tree.String, st.sampled_from(["data.csv", "# − π"]), several(columns, 0))


def optional(items):
    return st.none() | items


def chains(kind, operands, operators):
    def build(first, rest):
        return kind((first, *(operand for _, operand in rest)), tuple(operator for operator, _ in rest))

    return st.builds(build, operands, several(st.tuples(st.sampled_from(operators), operands), at_most=2))


def _compounds(inner):
    slices = st.builds(lambda name, value: tree.Compare((name, value), ("=",)), declared, inner)
    return st.one_of(
        chains(tree.Sum, inner, "+-|"),
        chains(tree.Product, inner, "*/&"),
        chains(tree.Compare, inner, ["=", "<", "<=", ">", ">="]),
        st.builds(tree.Power, inner, inner),
        st.builds(tree.Negate, inner),
        st.builds(tree.Call, st.sampled_from(FUNCTIONS + OTHER_FUNCTIONS).map(tree.Name), several(inner, 0)),
        st.builds(tree.Call, inner, several(slices, at_most=2)),
        st.builds(lambda file, others: tree.Call(tree.Name("table"), (file, *others)), files, several(inner, 0, 1)),
        st.builds(tree.Vector, several(inner, 2)),
        st.builds(tree.Interval, inner, inner),
        st.builds(tree.Index, inner, inner),
        st.builds(tree.Prime, inner.filter(lambda base: not isinstance(base, tree.Prime)), st.integers(1, 3)),
        st.builds(tree.Suffix, inner, st.sampled_from(["x", "xy", "t"])),
        st.builds(tree.Not, inner),
        *(st.builds(kind, several(inner, 2)) for kind in (tree.And, tree.Or, tree.Except)),
        st.builds(tree.Restricted, inner, inner, optional(inner)),
        st.builds(tree.Restricted, inner, st.none(), inner),
    )


def _nested(leaves, compounds, depth):
    return reduce(lambda inner, _: st.booleans().flatmap((leaves, compounds(inner)).__getitem__), range(depth), leaves)


expressions = _nested(names | numbers | strings, _compounds, 3)
clauses = optional(expressions)
functions = st.builds(tree.Function, declared, clauses, several(declared, 0))
laws = st.builds(tree.Law, declared, several(st.builds(tree.Extent, st.tuples(declared), expressions)))
keys = st.sampled_from(["tol", "time", "seed", "network", "optimizer", "epochs"]).map(tree.Name)
settings = st.builds(tree.Setting, keys, optional(declared), several(expressions))
DEFINITIONS = (tree.Time, tree.Param, tree.RangedParam, tree.Shape, tree.Region, tree.Guess, tree.Exact, tree.Report)
statements = st.one_of(
    st.builds(
        tree.Equation,
        optional(declared),
        expressions,
        st.sampled_from(["=", "<=", ">="]),
        expressions,
        clauses,
        clauses,
    ),
    *(st.builds(kind, declared, expressions) for kind in DEFINITIONS),
    *(st.builds(kind, several(declared)) for kind in (tree.Periodic, tree.Adjoint)),
    st.builds(tree.Domain, several(st.builds(tree.Extent, several(declared), expressions))),
    st.builds(tree.Let, declared, several(declared, 0), expressions),
    st.builds(tree.Field, several(functions | laws), clauses, st.booleans()),
    st.builds(tree.Control, functions, clauses | st.just(tree.COMPLEX), clauses, clauses),
    st.builds(tree.Unknown, declared, expressions, clauses | st.just(tree.COMPLEX), several(declared, 0, 2)),
    st.builds(tree.Eigenvalue, declared, clauses),
    st.builds(tree.Experiment, declared, files, st.none()),
    st.builds(tree.ParamFrom, several(declared), files),
    st.builds(tree.Minimize, expressions),
    st.builds(tree.Observe, several(declared | st.builds(tree.Call, declared, several(declared))), files, clauses),
    st.builds(
        tree.Coordinates,
        st.sampled_from(["cartesian", "cylindrical", "spherical"]).map(tree.Name),
        several(declared, 0, 2),
    ),
    st.builds(tree.ExactFrom, several(declared), files),
    st.builds(tree.Solver, several(settings, 0)),
)
programs = st.builds(tree.Program, several(statements, 0, 6))


SPECIAL = [f"bessel{kind}({order}, " for kind, order in zip("jyik", ["0", "1", "0.5", "2"], strict=True)]
SPECIAL += ["asinh(", "acosh(", "atanh(", "log10(", "floor(", "mod(3*x, 1 + "]


def _formulas(words):
    def compounds(inner):
        return st.one_of(
            st.builds("({} {} {})".format, inner, st.sampled_from("+-*/"), inner),
            st.builds(
                "{}({})".format,
                st.sampled_from(["sin", "exp", "tanh", "abs", "sqrt", "-", "re", "im", "conj", "arg"]),
                inner,
            ),
            st.builds("{}{})".format, st.sampled_from(SPECIAL), inner),
            st.builds("({})^{}".format, inner, st.sampled_from(["2", "3", "-1", "0.5"])),
            st.builds("diff({}, x)".format, inner),
            st.builds("max({}, {})".format, inner, inner),
            st.builds("if(x < 0.5, {}, {})".format, inner, inner),
            st.builds("sum(k*{}, k, 1, 3)".format, inner),
        )

    return _nested(st.sampled_from(words), compounds, 3)


FURTHER = [
    "report peak = max(abs({}))",
    "u <= abs({})",
    "field w\nmin(w, 1 - lap(w) + re({})) = 0\nw = 0 on boundary",
    "field k(s in [0, 2])\nk(re(u)) = re({})",
    "field w(t)\nw' = re(int({}, x)) + delta(t - 0.5)\nw = 0 at t = 0",
    "shape part = [0, 0.5]\nfield w on part\nlap(w) = re({})\nw = re(u) on boundary or interface(part, [0.5, 1])",
]


@st.composite
def problems(draw):
    """The text of a reaction-diffusion problem with random terms, and now and then any statement at all."""
    domains = ["x in [0, 1]", "x in [0, 1], y in [-1, 1]", "(x, y) in disk((0, 0), 1)"]
    domains += [f"{domains[0]}\ncoordinates spherical(x)", f"{domains[1]}\ncoordinates cylindrical(x)"]
    domains += ["x in [0, inf]", "x in [-inf, inf]", "x in [-inf, 1], y in [0, 1]"]
    domains += ["x in [0, inf]\ncoordinates spherical(x)"]
    domains += ["x in [0, L]\nunknown L = 1", "x in [0, L]\nparam L in [1, 2]", "(x, y) in ellipse((0, 0), 2, 1)"]
    has_modes = draw(st.sampled_from([False, False, True]))
    timed, controlled = (not has_modes and draw(st.booleans()) for _ in range(2))
    values = draw(st.sampled_from(["", "", " in complex"]))
    known = ["x", "a", "pi", "0", "1", "0.5", *["t"] * timed, *["1i", "(1 - 2i)"] * bool(values)]
    data, terms = _formulas(known), _formulas([*known, "u", "u_x", "f"])
    lines = [
        f"domain {draw(st.sampled_from(domains))}",
        "param a = 2",
        f"field u{values}",
        f"let f = {draw(data)}",
        f"{'u_t' * timed} - lap(u) + {draw(terms)} = f{' + c' * controlled}",
        f"{draw(st.sampled_from(['u', 'dn(u) + u']))} = {draw(data)} on boundary",
    ]
    if has_modes:
        lines[-2:] = [f"-lap(u) + f*{draw(st.sampled_from(['u', 'u', 'u_x']) | terms)} = lambda*u", "u = 0 on boundary"]
        lines += [f"eigenvalue lambda{draw(st.sampled_from(['', '[3]']))}", "report lowest = sqrt(lambda)"]
    else:
        lines += [line.format(draw(terms)) for line in draw(several(st.sampled_from(FURTHER), 0, 1))]
    if "inf" in lines[0]:
        end, far = draw(st.sampled_from(["inf", "-inf"])), draw(terms)
        limits = [f"u_x = 1 at x = {end}", f"({far})(x = {end}) = 0", f"report far = int({far})"]
        lines += draw(several(st.sampled_from([*limits, f"report far = int(u(x = s), s, 0, {end})"]), 0, 1))
    if timed:
        lines += ["time t in [0, 1]", f"u = {draw(data)} at t = 0"]
    if controlled:
        lines += [draw(st.sampled_from([f"control c{values}", "control c in [0, 1]"]))]
        lines += [f"minimize int(abs({draw(terms)})^2 + abs(c)^2)"]
    lines += map(unparse, draw(several(statements, 0, 1)))
    return "\n".join(draw(st.permutations(lines))) + "\n"


SPELLINGS = {"-": "−", "*": "·", "^": "**", "<=": "≤", ">=": "≥", "pi": "π", "on": "at"}
WORD = re.compile(r'"[^"]*"|[0-9.]+(?:[eE][-+]?[0-9]+)?i?|\w+|[<>]=|\n|\S')


@st.composite
def untidy(draw, texts):
    """A text, the same text with other spaces, spellings and line breaks, and the comments that were added."""
    text, random = draw(texts), draw(st.randoms(use_true_random=True))
    parts, comments, depth = [], [], 0
    for word in WORD.findall(text):
        depth += (word in ("(", "[")) - (word in (")", "]"))
        may_break = depth or word in ("\n", "+", "-", "*", "/", "^", ",", "=", "and", "or")
        if word != "\n":
            parts += [random.choice([word, SPELLINGS.get(word, word)]), random.choice([" ", "  ", "\t", "\u00a0"])]
        while word == "\n" or (may_break and random.random() < 0.2):
            if random.random() < 0.5:
                comments.append(f'#{len(comments)}  ( " − π #')
                parts.append(comments[-1] + " ")
            parts.append(random.choice(["\n", "\r\n", "\r", "\n\n\n   "]))
            word = ""
    return text, "".join(parts), comments
