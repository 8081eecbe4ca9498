"""The text of a generated module, written one term at a time."""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Literal

import numpy as np
import sympy

from pinnc import spec
from pinnc.codegen import runtime
from pinnc.codegen.graph import Code, Input, call, code, inputs, statements
from pinnc.codegen.loading import Defined
from pinnc.codegen.names import Namespace
from pinnc.codegen.printer import NotComputable, literal
from pinnc.codegen.tables import WIDTH, array_text, table_text
from pinnc.codegen.translation import ReadCode, Translator
from pinnc.diagnostics import SourceSpan, error, printable
from pinnc.geometry import Both, Either, Except, Region, Slice, Where, Whole
from pinnc.model.inside import cut_integrals
from pinnc.model.nodes import Largest, Over, substitute
from pinnc.model.problem import ScalarProblem

NUDGE_SHARE = 1e-13  # of the largest coordinate: well above its rounding, and a bias that is hardly more
_ARGUMENTS = ("point", "normal", "numbers", "reads")
_RESERVED = """
    jax jnp np scipy term differentiate evaluate with_totals jitted residuals loss SOURCE COORDINATES FUNCTIONS NUMBERS
    NUDGE
    RESIDUALS OBJECTIVES SQUARED OBSERVATIONS INTEGRALS OUTPUTS COST REPORTS GUESSES EXACT CURVATURE SHAPES LARGEST
""".split()  # noqa: SIM905


class Module:
    """Each `term` adds a function to the text, and returns a record that names it."""

    def __init__(self, problem: ScalarProblem, fineness: int = 1) -> None:
        self.problem = problem
        self.numbers: list[spec.Number] = []
        self.integrals: dict[Over, spec.Term] = {}
        self._names = Namespace([*_ARGUMENTS, *_RESERVED, *runtime.FUNCTIONS])
        self._translator = Translator(problem, self._names, self._total, fineness)
        self._definitions: list[str] = []
        self._sites: dict[Code, Defined] = {}
        self._totals = itertools.count(1)
        self._where: SourceSpan | str = problem.source.name
        self._eliminated: dict[sympy.Expr, sympy.Expr] = {}
        for function, definition in problem.eliminated:
            self._eliminated[function.applied] = substitute(definition, self._eliminated)
        for symbol, value in problem.parameters.items():
            self._number(symbol, spec.Number(symbol.name, "param", float(value)))
        for unknown in problem.unknowns:
            bounds = (unknown.lower, unknown.upper)
            self._number(unknown.symbol, spec.Number(unknown.symbol.name, unknown.role, unknown.guess, *bounds))
        for law in problem.laws:
            names, first = spec.LawNumbers.of(law.name), len(self.numbers)
            values = law.lower, law.upper, law.level, 0.0
            self.numbers += (spec.Number(name, "param", value) for name, value in zip(names[:4], values, strict=True))
            for index, name in enumerate(names.weights):
                self.numbers.append(spec.Number(name, "weight", float(not index), least_size=0.3 / (1 + index)))
            self._translator.laws[law.symbol] = code(f"numbers[{first}:{len(self.numbers)}]")

    @property
    def has_inner_integrals(self) -> bool:
        return bool(self._translator.rules) or self._translator.has_gauss_rules

    @property
    def host(self) -> Mapping[str, Callable[[np.ndarray], np.ndarray]]:
        """What the module's `SHAPES` must be given."""
        return self._translator.shapes.host

    def term(
        self,
        kind: str,
        label: str,
        expression: sympy.Expr,
        region: Region | None,
        where: SourceSpan | str,
        note: str = "",
    ) -> spec.Term:
        """Writes the function of one expression, named after its `kind` and `label`. Errors are reported at `where`."""
        self._where = where
        try:
            body = self._translator.translate(
                cut_integrals(self.problem, substitute(sympy.S(expression), self._eliminated))
            )
        except NotComputable as fault:
            raise error(fault.args[0], where, fault.args[1]) from None
        except RecursionError:
            raise error("this nests too deeply", where, "simplify it, or make a part of it a field") from None
        name = self._names.of(object(), label if label.startswith(kind) else f"{kind} {label}")
        readings = [self._translator.readings[node] for place, node in inputs(body).items() if place[0] == "reads"]
        reads = tuple(
            spec.Read(read.function, read.derivative, self._site(read.site) if read.site else None) for read in readings
        )
        line = where.line if isinstance(where, SourceSpan) else 0
        remark = ", ".join(filter(None, [f"line {line}" if line else "", printable(note)]))
        self._definitions.append(
            _bracketed("@term(", [repr(label), *map(self._declared, readings)], ")")
            + f"\n{self._function(name, _ARGUMENTS, body if body.operands else call('jnp.asarray', body), remark)}"
        )
        return spec.Term(label, Defined(name), reads, region, self._kind(region), line)

    def text(self, system: spec.System) -> str:
        """The whole module, which ends with tables of the system's terms."""
        translator = self._translator
        definitions = [table_text(name, grid) for name, grid in translator.tables.items()]
        definitions += [
            f"{name} = (  # a quadrature, in rows: coordinates, normal, weights\n{array_text(rule.astype(float))}\n)"
            for name, rule in translator.rules.items()
        ]
        definitions += [
            f"{name} = {function}(\n{array_text(values.astype(float))}\n)"
            for name, (function, values) in translator.shapes.arrays.items()
        ]
        definitions += [f"{runtime.SHAPES}\nSHAPES = {dict.fromkeys(self.host)}"] if self.host else []
        for function, spelling, body in translator.abbreviations.values():
            arguments = [variable.template for variable in inputs(body).values()]
            definitions.append(self._function(function, arguments, body, spelling))
        definitions += self._definitions
        lines = (line for definition in definitions for line in definition.split("\n"))
        code_only = "\n".join("".join(line.partition(' decoded("')[:2]) for line in lines)  # megabytes may follow
        called = set(re.findall(r"(?<![\w.])(\w+)\(", code_only))
        helpers: list[str] = []
        for name, source in runtime.FUNCTIONS.items():
            if name in called:
                helpers.insert(0, source)
                called.update(re.findall(r"(\w+)\(", source))
        parts = [self._constants(system), runtime.TERM, *helpers, *definitions, self._tables(system), runtime.CLOSING]
        return f"{runtime.OPENING}\n\n" + "\n\n\n".join(parts) + "\n"

    def _number(self, symbol: sympy.Symbol, number: spec.Number) -> Code:
        self.numbers.append(number)
        return self._translator.declare(symbol, Input("numbers", len(self.numbers) - 1))

    def _total(self, node: Over) -> Code:
        if node not in self.integrals:
            word, kind = ("largest", "value for") if isinstance(node, Largest) else ("total", "integrand of")
            label = f"{word} {next(self._totals)}"
            self.integrals[node] = self.term(kind, label, node.integrand, node.region, self._where)
            self._number(sympy.Symbol(label), spec.Number(label, "total"))
        return self._translator.variables[sympy.Symbol(self.integrals[node].label)]

    def _site(self, site: Code) -> Defined:
        if site not in self._sites:
            name = self._names.of(site, f"site {len(self._sites) + 1}")
            self._definitions.append(self._function(name, _ARGUMENTS[:3], site))
            self._sites[site] = Defined(name)
        return self._sites[site]

    def _declared(self, reading: ReadCode) -> str:
        site = f", {self._site(reading.site)}" if reading.site else ""
        return f"({reading.function!r}, {reading.derivative!r}{site})"

    def _function(self, name: str, arguments: Iterable[str], body: Code, remark: str = "") -> str:
        """A definition. If it takes `point` and the rest, it first gives their entries names."""
        arguments, lines = list(arguments), []
        for argument in filter(arguments.__contains__, _ARGUMENTS):
            used = [(place, node.template) for (source, place), node in inputs(body).items() if source == argument]
            if argument != "reads":
                lines += [f"{variable} = {argument}[{place}]" for place, variable in used]
            elif used:
                lines.append(f"[{', '.join(variable for _, variable in used)}] = reads")
        heading = f"def {name}({', '.join(arguments)}):" + (f"  # {' '.join(remark.split())}" if remark else "")
        return "\n    ".join([heading, *lines, *statements(body, self._names)])

    def _kind(self, region: Region | None) -> Literal["interior", "boundary", "initial", "single"]:
        match region:
            case None:
                return "single"
            case Whole():
                return "interior"
            case Slice(axis) if self.problem.coordinates[axis] == self.problem.time:
                return "initial"
            case Where(part) | Except(part):
                return self._kind(part)
            case Both(parts):
                return max(map(self._kind, parts), key=["interior", "boundary", "initial"].index)
            case Either(parts):
                return max(map(self._kind, parts), key=["initial", "boundary", "interior"].index)
        return "boundary"

    def _constants(self, system: spec.System) -> str:
        domain = self.problem.domain
        size = max(abs(end) for ends in (domain.lower, domain.upper) for end in ends[: max(domain.space, 1)])
        numbers = (f"    {number.name!r}: {literal(number.value)},  # {number.role}\n" for number in system.numbers)
        return "\n".join(
            [
                f"SOURCE = {self.problem.source.name!r}",
                _bracketed("COORDINATES = [", map(repr, system.labels), "]"),
                _bracketed("FUNCTIONS = [", map(repr, system.functions), "]"),
                f"NUMBERS = {{\n{''.join(numbers)}}}",
                f"NUDGE = {literal(NUDGE_SHARE * size)}  # the two sides of an interface are read this far from it",
            ]
        )

    def _tables(self, system: spec.System) -> str:
        def labelled(terms: Iterable[spec.Term]) -> dict[str, spec.Term]:
            return {term.label: term for term in terms}

        tables: Mapping[str, Mapping[str, spec.Term]] = {
            "RESIDUALS": labelled(system.residuals),
            "OBJECTIVES": labelled(objective.term for objective in system.objectives),
            "OBSERVATIONS": labelled(samples.term for samples in system.observations),
            "INTEGRALS": labelled(integral.integrand for integral in system.integrals),
            "OUTPUTS": labelled(output.term for output in system.outputs.values()),
            "REPORTS": system.reports,
            "GUESSES": system.guesses,
            "EXACT": {name: known for name, known in system.exact.items() if isinstance(known, spec.Term)},
            "CURVATURE": labelled(system.curvature),
        }
        lines = [
            _bracketed(f"{title} = {{", (f"{key!r}: {term.compute}" for key, term in terms.items()), "}")
            for title, terms in tables.items()
        ]
        squared = (repr(objective.term.label) for objective in system.objectives if objective.squared)
        lines.append(_bracketed("LARGEST = [", (repr(one.total) for one in system.integrals if one.largest), "]"))
        cost = system.cost and system.cost.compute
        return "\n".join([*lines, _bracketed("SQUARED = [", squared, "]"), f"COST = {cost}"])


def _bracketed(opening: str, entries: Iterable[str], closing: str) -> str:
    """Entries on one line if they fit, or else one a line."""
    entries = list(entries)
    line = f"{opening}{', '.join(entries)}{closing}"
    return line if len(line) <= WIDTH else "\n".join([opening, *(f"    {entry}," for entry in entries), closing])
