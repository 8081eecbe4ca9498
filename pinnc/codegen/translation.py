"""From the expressions of a `ScalarProblem` to code: variables, reads, abbreviations, cases, tables and integrals."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import sympy
from sympy.core.function import AppliedUndef

from pinnc.codegen.combinations import Combination, merged
from pinnc.codegen.graph import Code, Input, call, code, inputs
from pinnc.codegen.names import Namespace
from pinnc.codegen.printer import NotComputable, operation
from pinnc.codegen.quadratures import MOST_PANELS, fixed_rule, kinks
from pinnc.codegen.shapes import Shapes
from pinnc.geometry import Except
from pinnc.model.functions import kinds
from pinnc.model.nodes import (
    NUDGE,
    Along,
    At,
    Delta,
    Flux,
    FromPotential,
    Grid,
    Inside,
    LawAt,
    Over,
    Table,
    differentiate,
    normal,
    walk,
)
from pinnc.model.problem import ScalarProblem
from pinnc.model.scattered import Scatter
from pinnc.spec import Derivative

GAUSS_NODES = 32
MOST_CALLS = 16  # a longer chain of abbreviations is written out, so that Python's stack stays short
MOST_NODES = GAUSS_NODES**3
# Nodes whose values and slopes are finite wherever their arguments are.
_TAME = (sympy.Atom, sympy.Add, sympy.Mul, *kinds(lambda entry: entry.tame))


class ReadCode(NamedTuple):
    """A read before its site is a function: the site is code for every axis, or nothing."""

    function: str
    derivative: Derivative
    site: Code | None


class Abbreviation(NamedTuple):
    """A `let`, or a derivative of one, as a function of the variables that it uses."""

    function: str
    spelling: str
    body: Code


@dataclass(frozen=True)
class _Scope:
    moved: tuple[tuple[sympy.Symbol, Code], ...] = ()  # the variables that an `At` or an `Along` has given values
    shape: tuple[int, ...] = ()  # of the enclosing inner quadratures, innermost first
    guard: Code | None = None  # the condition under which the enclosing branch is taken

    def moving(self, values: Mapping[sympy.Symbol, Code]) -> "_Scope":
        return replace(self, moved=tuple({**dict(self.moved), **values}.items()))

    def guarded(self, variable: Code) -> Code:
        return variable if self.guard is None else call("only", self.guard, variable)


_OUTERMOST = _Scope()


@dataclass
class Translator:
    """Translates the expressions of one module, and gathers the definitions that they share."""

    problem: ScalarProblem
    names: Namespace
    total: Callable[[Over], Code]  # the variable that holds an integral
    fineness: int = 1  # multiplies the nodes of inner integrals, along each variable
    has_gauss_rules: bool = False
    variables: dict[sympy.Symbol, Code] = field(default_factory=dict)
    readings: dict[Code, ReadCode] = field(default_factory=dict)
    _read_as: dict[str, Code] = field(default_factory=dict)  # the keys of `readings`, by name
    abbreviations: dict[sympy.Expr, Abbreviation] = field(default_factory=dict)
    tables: dict[str, Grid] = field(default_factory=dict)
    laws: dict[sympy.Symbol, Code] = field(default_factory=dict)  # the numbers of each
    rules: dict[str, np.ndarray] = field(default_factory=dict)
    depths: dict[sympy.Expr, int] = field(default_factory=dict)  # of the chain of abbreviations under each

    def __post_init__(self) -> None:
        self.shapes = Shapes(self.problem.domain, self.names)
        for axis, coordinate in enumerate(self.problem.coordinates):
            self.declare(coordinate, Input("point", axis))
        for axis in range(len(self.problem.space)):
            self.declare(normal(axis), Input("normal", axis))
        for name, value in self.problem.abbreviations.items():
            self.depths[name] = 1 + max(self.depths.get(node, 0) for node in walk(value))

    def declare(self, symbol: sympy.Symbol, source: Input) -> Code:
        self.variables[symbol] = code(self.names.of(symbol, symbol.name), input=source)
        return self.variables[symbol]

    def translate(self, expression: sympy.Expr, scope: _Scope = _OUTERMOST) -> Code:
        expression, combinations = merged(expression, self.problem.abbreviations)
        return _Expression(self, combinations).visit(expression, scope)

    def abbreviation(self, node: sympy.Expr) -> Abbreviation:
        if node not in self.abbreviations:
            name, along = _differentiated(node)
            spelling = _suffixed(name.name, along)
            body = self.translate(functools.reduce(differentiate, along, self.problem.abbreviations[name]))
            self.abbreviations[node] = Abbreviation(self.names.of(("let", node), f"let {spelling}"), spelling, body)
        return self.abbreviations[node]

    def membership(self, node: Inside) -> str:
        """The name of a function of the point in space."""
        if (key := Inside(node.args[0], *self.problem.space)) not in self.abbreviations:
            body = self.shapes.holds(node.shape, [self.variables[x] for x in self.problem.space])
            self.abbreviations[key] = Abbreviation(
                self.names.of(key, "inside"), "whether a shape holds the point", body
            )
        return self.abbreviations[key].function

    def reading(self, reading: ReadCode, spelling: str) -> Code:
        name = self.names.of(reading, spelling)
        if name not in self._read_as:
            self._read_as[name] = code(name, input=Input("reads", len(self.readings)))
        self.readings[self._read_as[name]] = reading
        return self._read_as[name]

    def table(self, grid: Grid) -> str:
        name = self.names.of((grid.path, grid.column, grid.coordinates, grid.digest), f"table {grid.column}")
        self.tables[name] = grid
        return name

    def rule(self, integral: Over) -> str:
        name = self.names.of(integral.args[1:], "rule")
        if name not in self.rules:
            if pole := self.problem.domain.pole:  # a rule knows only the shape, of whose outline the pole is a part
                integral = Over(integral.integrand, Except(integral.region, pole), integral.variables)
            self.rules[name] = fixed_rule(integral, self.problem.domain, self.fineness)
        return name


class _Expression:
    """The translation of one expression, in which some derivatives stand for combinations."""

    def __init__(self, shared: Translator, combinations: Mapping[sympy.Expr, Combination]) -> None:
        self.shared, self.problem, self.combinations = shared, shared.problem, combinations
        self.visit = functools.cache(self._translate)

    def _translate(self, node: sympy.Basic, scope: _Scope) -> Code:
        match node:
            case At():
                unguarded = replace(scope, guard=None)
                scope = scope.moving({name: self.visit(value, unguarded) for name, value in node.place.items()})
                return self._named(node.body, scope, self.combinations.get(node))
            case sympy.Symbol() | AppliedUndef() | sympy.Derivative():
                return self._named(node, scope, self.combinations.get(node))
            case sympy.Piecewise():
                return self._cases(node.args, scope)
            case Along():
                return self._along(node, scope)
            case Over():
                return self._over(node, scope)
            case Table():
                table, slopes = code(self.shared.table(node.grid)), code(repr(node.grid.slopes))
                function = "interpolate_scattered" if isinstance(node.grid, Scatter) else "interpolate"
                return call(function, table, slopes, *(self.visit(part, scope) for part in node.arguments))
            case LawAt():
                order, argument = code(str(node.order)), self.visit(node.argument, scope)
                name = self.shared.names.of(node.args[:2], f"{node.symbol}{' prime' * int(node.order)}")
                return call("law", self.shared.laws[node.symbol], order, argument, name=name)
            case FromPotential():
                return call("from_potential", code(self.shared.table(node.grid)), self.visit(node.potential, scope))
            case Inside():
                return call(self.shared.membership(node), *(self.visit(x, scope) for x in node.place))
            case Delta() | sympy.DiracDelta():
                raise NotComputable("a delta has no value at a point", "use `delta` only as a source in an equation")
        return operation(node, lambda part: self.visit(part, scope))

    def _named(self, node: sympy.Expr, scope: _Scope, combination: Combination | None) -> Code:
        name = _differentiated(node)[0]
        if moved := dict(scope.moved).get(node):
            return scope.guarded(moved)
        if node in self.shared.variables:
            return scope.guarded(self.shared.variables[node])
        if node == NUDGE:
            return code("NUDGE")
        if self.shared.depths.get(name, 0) > MOST_CALLS:
            return self.visit(self.problem.written_out(node), scope)
        if name in self.problem.abbreviations:
            return self._abbreviation(node, scope)
        if isinstance(name, AppliedUndef):
            return self._read(name, combination or ((node, sympy.S.One),), scope)
        if isinstance(name, Flux | Delta):
            raise NotComputable(
                "this differentiates across a jump", "smooth the jump, or state the interface conditions"
            )
        raise NotComputable(f"`{node}` has no value here", "")

    def _abbreviation(self, node: sympy.Expr, scope: _Scope) -> Code:
        function, spelling, body = self.shared.abbreviation(node)
        arguments = [
            self.visit(self.problem.coordinates[place], scope) if source == "point" else scope.guarded(variable)
            for (source, place), variable in inputs(body).items()
        ]
        return call(function, *arguments, name=self.shared.names.of(node, spelling))

    def _read(self, function: AppliedUndef, combination: Combination, scope: _Scope) -> Code:
        coordinates, moved = self.problem.coordinates, dict(scope.moved)
        parts = ((_differentiated(node)[1], weight) for node, weight in combination)
        derivative = tuple(sorted((tuple(sorted(map(coordinates.index, along))), float(w)) for along, w in parts))
        spelling = self._spelling(function.name, derivative)
        if not moved.keys() & set(function.args):
            return scope.guarded(self.shared.reading(ReadCode(function.name, derivative, None), spelling))
        # The axes that the function lacks get a fixed value, so that a single condition never looks at its point. It
        # is within the domain, since on patches a field of time alone has values only there.
        domain = self.problem.domain
        fixed = dict(zip(coordinates, np.clip(0.0, domain.lower, domain.upper).tolist(), strict=True))
        values = {**self.shared.variables, **moved}
        site = call(
            "place", *(values[name] if name in function.args else code(repr(fixed[name])) for name in coordinates)
        )
        if any(source == "reads" for source, _ in inputs(site)):
            raise NotComputable(
                f"the place where `{function.name}` is read depends on an unknown function",
                "write places and limits of integration with coordinates, parameters and unknown numbers",
            )
        flat = self.shared.reading(ReadCode(function.name, derivative, site), f"{spelling} there")
        return scope.guarded(code(f"{{}}.reshape{site.shape}", flat, shape=site.shape) if site.shape else flat)

    def _spelling(self, function: str, derivative: Derivative) -> str:
        if len(derivative) == 1:
            return _suffixed(function, [self.problem.coordinates[axis] for axis in derivative[0][0]])
        laplacian = tuple(((axis, axis), 1.0) for axis in range(len(self.problem.space)))
        return f"lap {function}" if derivative == laplacian else f"{function} combined"

    def _cases(self, cases: tuple[sympy.Tuple, ...], scope: _Scope) -> Code:
        if not cases:
            return code("np.nan")
        value, condition = cases[0]
        if condition == sympy.true:
            return self.visit(value, scope)
        met = self.visit(condition, replace(scope, guard=None))

        def branch(taken: Code, *values: sympy.Expr) -> _Scope:
            if all(map(self._is_tame, values)):
                return scope
            return replace(scope, guard=taken if scope.guard is None else call("jnp.logical_and", scope.guard, taken))

        otherwise = branch(call("jnp.logical_not", met), *(case[0] for case in cases[1:]))
        return call("jnp.where", met, self.visit(value, branch(met, value)), self._cases(cases[1:], otherwise))

    def _is_tame(self, value: sympy.Expr) -> bool:
        return all(
            (
                isinstance(node, (*_TAME, AppliedUndef, sympy.Derivative, sympy.Tuple))
                and node not in self.problem.abbreviations
            )
            or (isinstance(node, sympy.Pow) and node.exp.is_Integer and node.exp > 0)
            for node in walk(value)
        )

    def _over(self, node: Over, scope: _Scope) -> Code:
        """A number of its own; but a sum inside the term if it depends on time, on a range or on an outer variable."""
        problem = self.problem
        varying = node.free_symbols & {*problem.coordinates, *dict(scope.moved)}
        if not varying and len(node.variables) == len(problem.coordinates) - len(problem.domain.ranges):
            return scope.guarded(self.shared.total(node))
        rule = self.shared.rule(node)
        shape = self._nested(self.shared.rules[rule].shape[1], scope)
        bound = (*node.variables, *map(normal, range(len(problem.space))))
        *rows, weights = (
            call("spread", code(f"{rule}[{row}]"), code(repr(scope.shape)), shape=shape)
            for row in range(len(bound) + 1)
        )
        inner = replace(scope.moving(dict(zip(bound, rows, strict=True))), shape=shape)
        return call("integrate", weights, self.shared.translate(node.integrand, inner), shape=scope.shape)

    def _along(self, node: Along, scope: _Scope) -> Code:
        breaks = kinks(node, self.problem)
        if len(breaks) >= MOST_PANELS:
            raise NotComputable(
                f"this integral over one variable crosses more than {MOST_PANELS - 1} kinks",
                "give the integral a field of its own, whose derivative is the integrand",
            )
        count = self.shared.fineness * max(4, min(GAUSS_NODES, 4 * GAUSS_NODES // (len(breaks) + 1)))
        self.shared.has_gauss_rules = True
        shape = self._nested(count * (len(breaks) + 1), scope)
        edges = [self.visit(edge, replace(scope, guard=None)) for edge in (node.lower, *breaks, node.upper)]
        rule = call("gauss", code(str(count)), code(repr(scope.shape)), *edges, shape=shape)
        name = self.shared.names.of(("nodes", node.variable), f"{node.variable.name} nodes")
        inner = replace(scope.moving({node.variable: code("{}[0]", rule, name=name)}), shape=shape)
        weights = scope.guarded(code("{}[1]", rule))
        return call("integrate", weights, self.visit(node.integrand, inner), shape=scope.shape)

    def _nested(self, nodes: int, scope: _Scope) -> tuple[int, ...]:
        if nodes * math.prod(scope.shape) > MOST_NODES * self.shared.fineness**6:
            raise NotComputable("these integrals nest too deeply", "give an inner integral a field of its own")
        return (nodes, *scope.shape)


def _differentiated(node: sympy.Expr) -> tuple[sympy.Expr, tuple[sympy.Symbol, ...]]:
    return (node.expr, node.variables) if isinstance(node, sympy.Derivative) else (node, ())


def _suffixed(name: str, along: Sequence[sympy.Symbol]) -> str:
    return f"{name}_{''.join(coordinate.name for coordinate in along)}" if along else name
