"""The derived system as LaTeX, in the part of amsmath that notebooks typeset too."""

import itertools
import re
import unicodedata
from collections.abc import Iterable

from pinnc.derive.printing.declared import Declared
from pinnc.derive.printing.outline import outline
from pinnc.diagnostics import printable
from pinnc.model.names import named_argument
from pinnc.model.problem import ScalarProblem
from pinnc.syntax import tree
from pinnc.syntax.printer import LEVELS

_LOWER = """
    alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi omega
"""
_UPPER = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
_GREEK = {name: f"\\{name}" for name in f"{_LOWER} {_UPPER}".split()} | {"eps": r"\varepsilon"}
_LETTERS = {
    **{
        unicodedata.lookup(f"GREEK SMALL LETTER {name.replace('lambda', 'lamda')}"): f"\\{name}"
        for name in _LOWER.split()
    },
    **{
        unicodedata.lookup(f"GREEK CAPITAL LETTER {name.replace('Lambda', 'Lamda')}"): f"\\{name}"
        for name in _UPPER.split()
    },
    **{"ε": r"\varepsilon", "ϵ": r"\epsilon", "φ": r"\varphi", "ϕ": r"\phi", "µ": r"\mu"},
}
_CONSTANTS = {"inf": r"\infty", "normal": r"\mathbf{n}", "identity": r"\mathbf{I}", "boundary": r"\partial\Omega"}
# These are written in math mode, where LaTeX and MathJax read them alike.
_SPECIAL = {
    **{character: f"\\{character}" for character in "_%&#${}"},
    **{"\\": r"\backslash ", "^": r"\hat{\ }", "~": r"{\sim}", "<": "{<}", ">": "{>}", "|": "{|}", "`": ""},
    **{letter: f"{command} " for letter, command in _LETTERS.items()},
}
_PREFIXES = {
    "lap": r"\Delta ",
    "grad": r"\nabla ",
    "div": r"\nabla\cdot ",
    "curl": r"\nabla\times ",
    "dn": r"\partial_n ",
}
_FENCES = {"abs": (r"\left|", r"\right|"), "norm": (r"\left\|", r"\right\|"), "sqrt": (r"\sqrt{", "}")}
_FENCES |= {"jump": (r"\left[\!\left[", r"\right]\!\right]"), "conj": (r"\overline{", "}")}
_INFIXES = {"dot": r"\cdot", "inner": ":", "outer": r"\otimes", "cross": r"\times"}
_OPERATORS = {"<=": r"\le", ">=": r"\ge", "|": r"\cup", "&": r"\cap"}
_WORDS = {tree.And: "and", tree.Or: "or", tree.Except: "except"}


def as_latex(problem: ScalarProblem) -> str:
    """One `align*`, with each equation's label before it and its origin after it."""
    typesetter, rows = _Typesetter(problem), []
    for title, lines in outline(problem).items():
        rows.append(rf"& && \textbf{{{title}}}")
        for label, statement, origin in lines:
            rows.append(f"& {escaped(label)} && {typesetter.statement(statement, bool(label))} && {escaped(origin)}")
    return "\\begin{align*}\n" + " \\\\\n".join(rows) + "\n\\end{align*}\n"


def escaped(text: str, font: str = "text") -> str:
    """Any text, for math mode. No character of it can start a command, a comment or a group."""
    runs = itertools.groupby(printable(text), _SPECIAL.__contains__)
    return "".join(
        "".join(map(_SPECIAL.__getitem__, run)) if special else f"\\{font}{{{''.join(run)}}}" for special, run in runs
    )


def _word(word: str) -> str:
    if word in _GREEK or word in _LETTERS:
        return (_GREEK | _LETTERS)[word]
    if re.fullmatch("[A-Za-z]|[0-9]*", word):
        return word
    return escaped(word, "mathrm" if word.isascii() else "text")


def _bracketed(text: str) -> str:
    return rf"\left({text}\right)"


class _Typesetter:
    def __init__(self, problem: ScalarProblem) -> None:
        self.declared = Declared(problem)
        self._everywhere = [tree.Name(name) for name in self.declared.names.of_kind("coordinate")]

    def statement(self, node: tree.Statement, labelled: bool) -> str:
        match node:
            case tree.Equation(_, left, relation, right, on, where):
                return self.math(tree.Compare((left, right), (relation,))) + self._place(on, where)
            case tree.Let(name, parameters, value) if parameters:
                return f"{self.math(name)}{_bracketed(self._listed(parameters))} = {self.math(value)}"
            case tree.Let() | tree.Param():
                return f"{self.math(node.name)} = {self.math(node.value)}"
            case tree.Experiment(name, path):
                return rf"\text{{for each }} {self.math(name)} \text{{ in }} {self.math(path)}"
            case tree.ParamFrom(names, path):
                return rf"{self._listed(names)} \text{{ from }} {self.math(path)}"
            case tree.Coordinates(system, radii):
                return escaped(f"{system.text} coordinates") + (_bracketed(self._listed(radii)) if radii else "")
            case tree.Minimize(cost):
                return ("" if labelled else r"\text{minimize}\quad ") + self.math(cost)
            case tree.Control(function, bounds, on, where):
                own = _bracketed(self._listed(function.coordinates)) if function.coordinates else ""
                values = r"\mathbb{C}" if bounds == tree.COMPLEX else bounds and self.math(bounds)
                within = rf" \in {values}" if bounds else ""
                return rf"\text{{control}}\quad {self.math(function.name)}{own}{within}{self._place(on, where)}"
            case tree.Field((tree.Law(name, (argument,)),)):
                return self.math(name) + _bracketed(rf"{self._listed(argument.names)} \in {self.math(argument.shape)}")
            case tree.Observe(names, path, noise):
                spread = rf"\text{{ with noise }} {self.math(noise)}" if noise else ""
                return rf"\text{{fit}}\quad {self._listed(names)} \text{{ to }} {self.math(path)}{spread}"
        raise TypeError(f"{type(node).__name__} is not part of an outline")

    def math(self, node: tree.Expression) -> str:
        match node:
            case tree.Number(text) if node.is_imaginary:
                return ("" if text == "1i" else self.math(tree.Number(text[:-1]))) + r"\mathrm{i}"
            case tree.Number(text):
                digits, _, exponent = text.lower().partition("e")
                return ("" if digits == "1" else rf"{digits}\cdot ") + f"10^{{{exponent}}}" if exponent else digits
            case tree.String(text):
                return escaped(text, "texttt")
            case tree.Name(text):
                return self._name(text)
            case tree.Vector(items):
                return _bracketed(self._listed(items))
            case tree.Interval(low, high):
                return rf"\left[{self._listed((low, high))}\right]"
            case tree.Index(base, index):
                return f"{{{self._operand(base)}}}_{{{self.math(index)}}}"
            case tree.Suffix(base, suffix):
                return rf"\partial_{{{self._suffix(suffix)}}} {self._operand(base)}"
            case tree.Prime(base, order):
                return f"{{{self._operand(base)}}}" + "'" * order
            case tree.Power(base, exponent):
                return f"{{{self._operand(base)}}}^{{{self.math(exponent)}}}"
            case tree.Negate(operand):
                return f"-{self._above(tree.Sum, operand)}"
            case tree.Not(operand):
                return rf"\text{{not }} {self._above(tree.And, operand)}"
            case tree.Product() if "&" not in node.operators:
                return self._product(node)
            case tree.Chain((first, *others), operators):
                signs = (_OPERATORS.get(operator, operator) for operator in operators)
                rest = (f" {sign} {self._above(type(node), other)}" for sign, other in zip(signs, others, strict=True))
                return self._above(type(node), first) + "".join(rest)
            case tree.And(operands) | tree.Or(operands) | tree.Except(operands):
                return rf" \text{{ {_WORDS[type(node)]} }} ".join(self._above(type(node), part) for part in operands)
            case tree.Restricted(body, on, where):
                return self.math(body) + self._place(on, where)
        assert isinstance(node, tree.Call)
        return self._call(node)

    def _listed(self, nodes: Iterable[tree.Expression]) -> str:
        return ", ".join(map(self.math, nodes))

    def _above(self, level: type, node: tree.Expression) -> str:
        return _bracketed(self.math(node)) if type(node) in LEVELS[: LEVELS.index(level) + 1] else self.math(node)

    def _is_open(self, node: tree.Expression) -> bool:
        """Whether it is typeset so that what follows it could be taken as part of it."""
        name = self.declared.names.built_in(node) if isinstance(node, tree.Call) else None
        return isinstance(node, tree.Suffix) or name in (*_PREFIXES, *_INFIXES, "int", "sum", "prod", "diff")

    def _operand(self, node: tree.Expression) -> str:
        """Of a power, an index, a prime or an operator."""
        is_scaled = isinstance(node, tree.Number) and ("e" in node.text.lower() or node.is_imaginary)
        return _bracketed(self.math(node)) if is_scaled or self._is_open(node) else self._above(tree.Power, node)

    def _place(self, on: tree.Expression | None, where: tree.Expression | None) -> str:
        clauses = (("on", on), ("where", where))
        return "".join(rf" \quad\text{{{word} }} {self.math(part)}" for word, part in clauses if part)

    def _suffix(self, suffix: str) -> str:
        return " ".join(map(self._name, self.declared.names.split(suffix) or ())) or _word(suffix)

    def _name(self, text: str) -> str:
        if text in _CONSTANTS and text not in self.declared.shadowed:
            return _CONSTANTS[text]
        stem, _, suffix = text.rpartition("_")
        if stem and suffix:
            base = self._name(stem)
            return f"{f'{{{base}}}' if '_' in base else base}_{{{self._suffix(suffix)}}}"
        letters = text.rstrip("0123456789")
        return _word(letters) + (f"_{{{text.removeprefix(letters)}}}" if letters != text else "")

    def _product(self, node: tree.Product) -> str:
        first, *others = node.operands
        if isinstance(first, tree.Negate):
            return f"-{self._product(tree.Product((first.operand, *others), node.operators))}"
        # `a/2*b` keeps its fraction in front, as it was written.
        factors = [first]
        text = ""
        for operator, operand in zip(node.operators, others, strict=True):
            if operator == "*":
                factors.append(operand)
            else:
                above = self.math(factors[0]) if len(factors) == 1 else self._adjacent(factors)
                text, factors = rf"{text}\frac{{{above if factors else 1}}}{{{self.math(operand)}}}", []
        return text + self._adjacent(factors, bool(text))

    def _adjacent(self, factors: list[tree.Expression], follows: bool = False) -> str:
        text = ""
        for index, factor in enumerate(factors):
            is_open = self._is_open(factor) and index < len(factors) - 1
            part = _bracketed(self.math(factor)) if is_open else self._above(tree.Negate, factor)
            text += ((r" \cdot " if re.match(r"\{?[\d.]", part) else r"\, ") if text or follows else "") + part
        return text

    def _call(self, node: tree.Call) -> str:
        name, arguments = self.declared.names.built_in(node), node.arguments
        if arguments and all(map(named_argument, arguments)):
            return rf"\left.{self._above(tree.Power, node.function)}\right|_{{{self._listed(arguments)}}}"
        match name, arguments:
            case str(), (body,) if name in _PREFIXES:
                nested = isinstance(body, tree.Call) and self.declared.names.built_in(body) in _PREFIXES
                return _PREFIXES[name] + (self.math(body) if nested else self._operand(body))
            case str(), (body,) if name in _FENCES:
                return self.math(body).join(_FENCES[name])
            case str(), (first, second) if name in _INFIXES:
                return f" {_INFIXES[name]} ".join(map(self._paired, (first, second)))
            case "transpose", (body,):
                return rf"{{{self._operand(body)}}}^{{\top}}"
            case "if", (condition, met, unmet):
                taken = rf"{self.math(met)} & \text{{if }} {self.math(condition)}"
                return rf"\begin{{cases}} {taken} \\ {self.math(unmet)} & \text{{otherwise}} \end{{cases}}"
            case "diff", (body, x, *order):
                power = "".join(f"^{{{self.math(count)}}}" for count in order)
                return rf"\partial_{{{self.math(x)}}}{power} {self._operand(body)}"
            case "sum" | "prod", (body, index, first, last):
                limits = f"_{{{self.math(index)} = {self.math(first)}}}^{{{self.math(last)}}}"
                return rf"\{name}{limits} {self._above(tree.Sum, body)}"
            case "int", (body, *rest):
                return self._integral(body, rest)
        known = name and name not in self.declared.names.declared and name.isascii() and name.isalnum()
        function = (
            (r"\delta" if name == "delta" else rf"\operatorname{{{name}}}") if known else self._operand(node.function)
        )
        return function + _bracketed(self._listed(arguments))

    def _paired(self, node: tree.Expression) -> str:
        is_prefixed = isinstance(node, tree.Call) and node.function == tree.Name("grad")
        return self.math(node) if is_prefixed else self._operand(node)

    def _integral(self, body: tree.Expression, rest: list[tree.Expression]) -> str:
        limits, variables = "", rest or self._everywhere
        if isinstance(body, tree.Restricted):
            limits = f"_{{{self._listed(filter(None, (body.region, body.condition)))}}}"
            variables, body = [tree.Name("S")] if body.region else variables, body.body
        elif len(rest) == 3:
            variables, limits = rest[:1], f"_{{{self.math(rest[1])}}}^{{{self.math(rest[2])}}}"
        measure = "".join(rf"\,\mathrm{{d}}{self.math(variable)}" for variable in variables)
        return rf"\int{limits} {self._above(tree.Sum, body)}{measure}"
