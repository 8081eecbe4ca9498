"""Lowers a program to a `ScalarProblem`, statement by statement."""

import functools
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import sympy
from sympy.core.function import AppliedUndef

from pinnc.components import other_part, same_part, stem, whole_name
from pinnc.diagnostics import SourceSpan, error, suggest
from pinnc.geometry import Boundary, Interface, Region, Shape, Slice, Whole
from pinnc.model import (
    bodies,
    bounds,
    checks,
    data,
    eigenvalues,
    laws,
    outlines,
    pairs,
    regions,
    sampled_checks,
    shapes,
    spectra,
)
from pinnc.model.calculus import holds_function, holds_normal, holds_unknown
from pinnc.model.chart import Chart
from pinnc.model.definitions import DataFolder, Overrides, ScopeBuilder, functions, overridden
from pinnc.model.faults import Fault, Faults, quoted
from pinnc.model.fixing import on_fixed_domain
from pinnc.model.lines import Far
from pinnc.model.nodes import Along, At, Over, at, substitute, walk
from pinnc.model.pole import continued_to_pole
from pinnc.model.problem import Equation, Function, Limit, Measured, ScalarProblem, Stated, Unknown
from pinnc.model.reports import with_ranged_reports
from pinnc.model.scope import Law
from pinnc.model.settings import check_keys
from pinnc.model.stairs import with_steps
from pinnc.model.tensors import Tensor, component_names, each, tensor
from pinnc.model.unbounded import fitted_chart
from pinnc.syntax import tree, unparse

_LATE = tree.Guess | tree.Exact | tree.ExactFrom | tree.Report  # these may mention adjoints


def lower(
    program: tree.Program, folder: DataFolder, overrides: Overrides | None = None, solved: bool = False
) -> ScalarProblem:
    """The problem that a file states. Raises a `PinncError` with every fault that one pass can find.

    A program that was `solved` keeps the meaning that it was solved with, though it may be open to misreading.
    """
    program = overridden(program, overrides or {})
    statements = _Statements(program, folder, solved)
    if (change := statements.frame.change) and change.chart.lines:  # their map follows from the equations
        statements = _Statements(program, folder, solved, fitted_chart(statements.stated(), change, statements.faults))
    return statements.problem()


class _Statements:
    """Gathers the parts of a `ScalarProblem`."""

    def __init__(self, program: tree.Program, folder: DataFolder, solved: bool, fitted: Chart | None = None) -> None:
        self.program, self.faults = program, Faults()
        self.definitions = ScopeBuilder(program, folder, self.faults, (program.span.source,) if solved else (), fitted)
        self.scope, self.lowering = self.definitions.scope, self.definitions.lowering
        self.frame = self.scope.frame
        self.functions: list[Function] = []
        self.unknowns: list[Unknown] = []
        self.laws: dict[str, Law] = {}
        self.equations: list[Equation] = []
        self.bounds: list[Stated] = []
        self.limits: list[Limit] = []
        self.observations: list[Measured] = []
        self.observed: list[sympy.Expr] = []  # also what only other experiments have measured
        self.minimize: Stated | None = None
        self.guesses: dict[str, Stated] = {}
        self.exact: dict[str, Stated | Measured] = {}
        self.reports: dict[str, Stated] = {}
        self.interior: list[tuple[Tensor, Region]] = []  # the residuals of each interior statement, and its region
        self.labels: set[str] = set()
        self.chosen_labels = {s.label.text for s in self.of_kind(tree.Equation) if s.label}
        self.unlabelled: Counter[str] = Counter()

    def of_kind(self, kind: Any) -> list[Any]:
        return [statement for statement in self.program.statements if isinstance(statement, kind)]

    def _shape_names(self) -> dict[Shape, str]:
        known = {name: self.scope.meanings.get(name) for name in self.scope.names.of_kind("shape")}
        return {} if self.frame.chart else {one: name for name, one in sorted(known.items()) if isinstance(one, Shape)}

    def stated(self) -> ScalarProblem:
        """In the user's coordinates."""
        if self.scope.spectrum:
            spectra.refuse_beside_modes(self.program, self.scope.spectrum, self.faults)
        self._lower(
            self.of_kind(tree.Field | tree.Control | tree.Unknown | tree.Equation | tree.Minimize | tree.Observe)
        )
        declared = frozenset(self.scope.names.declared)
        adjoint_names = self._name_adjoints()
        self._lower(self.of_kind(_LATE))
        check_keys(self.program, self.faults)
        self.faults.stop_if_any()
        problem = ScalarProblem(
            source=self.program.span.source,
            domain=self.frame.domain,
            coordinates=self.frame.coordinates,
            parameters=self.scope.parameters,
            abbreviations=self.scope.abbreviations,
            functions=tuple(self.functions),
            equations=tuple(self.equations),
            unknowns=tuple(self.unknowns),
            laws=tuple(self.laws.values()),
            minimize=self.minimize,
            bounds=tuple(self.bounds),
            limits=tuple(self.limits),
            adjoint_names=adjoint_names,
            observations=tuple(self.observations),
            guesses=self.guesses,
            exact=self.exact,
            reports=self.reports,
            files=tuple(self.scope.files),
            units={name: unit for name, unit in self.scope.units.items() if unit},
            periods=self.scope.periods,
            shape_names=self._shape_names(),
            geometries=outlines.contents(self.scope),
            names=declared,
        )
        return spectra.with_spectrum(problem, self.scope.spectrum, self.faults) if self.scope.spectrum else problem

    def problem(self) -> ScalarProblem:
        problem = self.stated()
        for limit, control in bounds.narrowings(problem):
            with self.faults.gathered(limit.span):
                sampled_checks.check_order(self.scope, control.lower, control.upper, control.region, limit.span)
        problem = on_fixed_domain(problem, self.scope, self.faults)
        problem = with_ranged_reports(with_steps(problem, self.scope, self.faults, regions.is_interior))
        with self.faults.gathered(self.program.statements[0].span):
            observed = [*self.observed, *(one.expression for one in problem.observations)]
            checks.check_problem(problem, self.faults, observed)
        if not (self.faults.found or self.scope.solved or self.scope.spectrum):
            spectra.refuse_bare_eigenvalue(problem, self.faults)
        self.faults.stop_if_any()
        return bounds.folded(problem)

    def _lower(self, statements: list[tree.Statement]) -> None:
        for statement in statements:
            reports = self.scope.names.of_kind("report")
            self.definitions.define(name.text for name in self._mentions(statement) if name.text in reports)
            with self.faults.gathered(statement.span):
                self.definitions.sizes.count(statement)
                match statement:
                    case tree.Field():
                        for function in statement.functions:
                            if isinstance(function, tree.Law) and statement.is_complex:
                                raise error("a law cannot be complex", function.span, "declare one for each part")
                            if isinstance(function, tree.Law):
                                self.laws[function.name.text] = self.lowering.meaning(function.name)
                            else:
                                self.functions += self._components(function.name, "field")
                    case tree.Control():
                        self._control(statement)
                    case tree.Unknown():
                        self._unknown(statement)
                    case tree.Equation(relation="="):
                        self._equation(statement)
                    case tree.Equation():
                        self._bound(statement)
                    case tree.Minimize():
                        self._minimize(statement)
                    case tree.Observe():
                        self._observe(statement)
                    case tree.Guess(name) | tree.Exact(name) if name.text in self.scope.names.of_kind("law"):
                        known = self.laws.get(name.text) or self.lowering.meaning(name)
                        self.laws[name.text] = laws.with_known(self.lowering, known, statement)
                    case tree.Guess():
                        self._known(statement, "guess", self.guesses)
                    case tree.Exact():
                        self._known(statement, "exact", self.exact)
                    case tree.ExactFrom():
                        self._exact_from(statement)
                    case tree.Report():
                        self._report(statement)

    def _components(self, name: tree.Name, role: Any) -> list[Function]:
        value, homes = pairs.parts(self.lowering.meaning(name).value), self.scope.bodies
        return [Function(f.name, name.text, f, role, name.span, homes.get(f, Whole())) for f in value.flat]

    def _control(self, node: tree.Control) -> None:
        components = self._components(node.function.name, "control")
        region = regions.acting(self.lowering, node.region, node.condition)
        lower, upper = -sympy.oo, sympy.oo
        if node.bounds and node.bounds != tree.COMPLEX:
            lower, upper = shapes.ordered_bounds(self.lowering, *shapes.ends(node.bounds))
            finite = tensor([end for end in (lower, upper) if end not in (sympy.oo, -sympy.oo)])
            self._closed_form(finite, "a bound", components[0].applied, region, node.bounds.span)
            sampled_checks.check_order(self.scope, lower, upper, region, node.bounds.span)
        self.functions += [replace(function, region=region, lower=lower, upper=upper) for function in components]

    def _closed_form(self, value: Tensor, what: str, function: sympy.Expr, region: Region, span: SourceSpan) -> None:
        """Checks a value that is given for a function: it is known beforehand, and has no further coordinates."""
        whole = sympy.Tuple(*value.flat)
        ends = [size for size in self.frame.chart.sizes if size.is_Function] if self.frame.chart else []
        beside = whole.xreplace({end: end.args[0] for end in ends if end != function})  # a guess may use a moving end
        if holds_function(self.scope, beside) if what == "`guess`" else holds_unknown(self.scope, whole):
            raise error(f"{what} cannot depend on what is unknown", span, "use only coordinates and `param`s")
        if further := [name for name in self.frame.free(whole) if name not in function.args]:
            hint = f"see the declaration of `{function.name}`"
            raise error(f"{what} depends on `{further[0]}`, and `{function.name}` does not", span, hint)
        self._check(value, region, span)

    def _check(self, value: Tensor, region: Region | None, span: SourceSpan) -> None:
        checks.no_delta(value)
        regions.check_normal(self.frame, value, region, span)
        sampled_checks.check_places(self.scope, value, region)

    def _unknown(self, node: tree.Unknown) -> None:
        if node.bounds == tree.COMPLEX:
            start = self.lowering.numbers(node.guess, tensor(pairs.as_pair(self.lowering.entry(node.guess)).args))
            symbols = self.lowering.entry(node.name).args
            self.unknowns += (Unknown(*part, node.name.span) for part in zip(symbols, start, strict=True))
            return
        first = self.lowering.scalar(node.guess, why=f"`{node.name.text}` is not declared `in complex`")
        guess, lower, upper = self.lowering.numbers(node.guess, tensor(first))[0], -np.inf, np.inf
        if node.bounds:
            ends = shapes.ends(node.bounds)
            lower, upper = (
                float(bound) if bound.is_infinite else self.lowering.number(end)
                for bound, end in zip(shapes.ordered_bounds(self.lowering, *ends), ends, strict=True)
            )
            if lower == upper:
                raise error("this interval is empty", node.bounds.span, "a number that is known is a `param`")
            if not lower <= guess <= upper:
                hint = f"start between {lower:g} and {upper:g}"
                raise error(f"the first guess, {guess:g}, is outside the bounds", node.guess.span, hint)
        symbol = self.lowering.scalar(node.name)
        self.unknowns.append(Unknown(symbol, guess, node.name.span, lower=lower, upper=upper))

    def _equation(self, node: tree.Equation) -> None:
        left, right = self.lowering.fitted([node.left, node.right], "the two sides")
        region: Region | None = regions.placed(self.lowering, node.region, node.condition)
        if node.region is None and node.condition is None:
            left, right, region = self._implied_region(left, right)
        region = region and bodies.confined(self.scope, sympy.Tuple(*left.flat, *right.flat), region)
        if region is not None and self.frame.domain.on_pole(region):
            if self.of_kind(tree.Minimize):
                raise Fault("under `minimize`, no condition can hold on the axis", "remove it: the axis needs none")
            left, right = (
                pairs.each_part(functools.partial(continued_to_pole, self.scope), side) for side in (left, right)
            )
        left, right = (
            pairs.each_part(lambda entry: bodies.on_its_body(self.scope, entry, region), side) for side in (left, right)
        )
        sides = pairs.parts(tensor([*left.flat, *right.flat]))
        checks.deltas_are_sources(sides, region)
        regions.check_normal(self.frame, sides, region, node.span)
        sampled_checks.check_places(self.scope, sides, region)
        parts = pairs.equated(self._label(node, region), left, right)
        equations = [Equation(name, lhs, rhs, region, node.span) for name, lhs, rhs in parts]
        self._check_parts(equations)
        if not equations or not all(holds_unknown(self.scope, equation.residual) for equation in equations):
            hint = "an equation needs a field, control or unknown that does not cancel; a constant is set by `param`"
            raise Fault("this equation says nothing about any unknown", hint)
        self.equations += equations
        if region is not None and regions.is_interior(region):
            self.interior.append((each(pairs.residual, left, right), region))

    def _check_parts(self, equations: list[Equation]) -> None:
        """A complex equation for real functions alone is two equations for each, which is seldom meant."""
        if not any(other_part(equation.label) for equation in equations):
            return
        whole = sympy.Tuple(*(equation.residual for equation in equations))
        leaves = (one for one in walk(whole) if isinstance(one, AppliedUndef | sympy.Symbol))
        sought = [one.name for one in leaves if holds_unknown(self.scope, one)]
        if len(sought) == 1 and not other_part(sought[0]):
            name = stem(sought[0])
            hint = f"declare `{name}` `in complex`, or take `re(...)` of both sides"
            raise Fault(f"this equation is complex, and `{name}` is real", hint)

    def _implied_region(self, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor, Region | None]:
        """Without a region an equation holds in the interior, or once; but `u(x = 0) = g` is `u = g at x = 0`."""
        whole = sympy.Tuple(*left.flat, *right.flat)
        kinds = (At, AppliedUndef, sympy.Derivative, Over, Along)
        reads = [n for n in walk(whole, closed=kinds) if isinstance(n, kinds) and holds_function(self.scope, n)]
        places = {tuple(read.place.items()) if isinstance(read, At) else () for read in reads}
        free = self.frame.free(whole)
        at_one_end = reads and all(isinstance(read, Far) and read.args[1:] == reads[0].args[1:] for read in reads)
        if at_one_end and reads[0].variables[0] not in free:
            here = tensor(list(whole.xreplace({read: read.integrand for read in reads}))).reshape(2, *left.shape)
            return here[0, ...], here[1, ...], reads[0].region
        if len(places) == 1 and len(place := places.pop()) == 1 and not holds_normal(whole):
            coordinate, value = place[0]
            number = self.scope.constants.number(self.frame.fixed(coordinate, value))
            if number is not None and coordinate not in free and coordinate in self.frame.space_time:
                text = "" if self.frame.stretched(coordinate) else f"{coordinate} = {number}"
                region = Slice(self.frame.coordinates.index(coordinate), number, text)
                if not self.frame.domain.is_empty(region):
                    here = tensor(list(substitute(whole, {read: read.body for read in reads}))).reshape(2, *left.shape)
                    return here[0, ...], here[1, ...], region
        return left, right, Whole() if free else None

    def _label(self, node: tree.Equation, region: Region | None) -> str:
        if node.label:
            if node.label.text in self.labels:
                raise error(f"the label `{node.label.text}` is used twice", node.label.span, "rename one of the two")
            self.labels.add(node.label.text)
            return node.label.text
        kind = self._kind(region)
        self.unlabelled[kind] += 1
        number = self.unlabelled[kind] + (kind in self.chosen_labels)
        return kind if number == 1 else f"{kind} {number}"

    def _kind(self, region: Region | None) -> str:
        if region is None or regions.is_interior(region):
            return "condition" if region is None else "interior"
        domain = self.frame.domain
        parts = [part for part in regions.parts_of(region) if isinstance(part, Slice | Boundary | Interface)]
        if domain.time and all(isinstance(part, Slice) and part.axis == domain.space for part in parts):
            instants = {part.value for part in parts if isinstance(part, Slice)}
            return "initial" if instants == {domain.time[0]} else "final" if instants == {domain.time[1]} else "instant"
        if domain.on_boundary(region):
            return "boundary"
        if any(isinstance(part, Interface) for part in parts):
            return "boundary" if domain.overlap(region, Boundary()) else "interface"
        return "slice"

    def _number(self, value: Tensor, what: str, span: SourceSpan, ranged: bool = False) -> Iterator[Stated]:
        """Checks that each component is one number, or if `ranged` one for each value of the ranged parameters."""
        if free := [x for x in self.frame.free(*value.flat) if not (ranged and x in self.frame.ranged)]:
            hint = f"integrate it with `int(...)`, or name a point as in `u({free[0]} = 0)`"
            if free[0] in self.frame.ranged:
                hint = f"`{free[0]}` is a range; give it a value too, as in `u({free[0]} = 1)`"
            raise error(f"{what} must be a number, and this depends on `{free[0]}`", span, hint)
        self._check(value, None, span)
        return (Stated(entry, span) for entry in value.flat)

    def _bound(self, node: tree.Equation) -> None:
        left, right = self.lowering.fitted([node.left, node.right], "the two sides")
        why = "a bound must be real"
        left, right = self.lowering.real(node.left, left, why), self.lowering.real(node.right, right, why)
        if not self.of_kind(tree.Minimize):
            hint = "write `=`; for an obstacle, `min(a, b) = 0`; or for an unknown, `unknown k = 1 in [0, inf]`"
            raise Fault("a bound needs a `minimize`", hint)
        excess = tensor(left - right if node.relation == "<=" else right - left)
        if not all(holds_unknown(self.scope, entry) for entry in excess.flat):
            raise Fault("this bound says nothing about any unknown", "bound a field, a control or an integral of one")
        region = regions.placed(self.lowering, node.region, node.condition)
        if not (free := self.frame.free(*excess.flat)):
            self.bounds += self._number(excess, "a bound", node.span)
            return
        region = bodies.confined(self.scope, sympy.Tuple(*excess.flat), region)
        self._check(excess, region, node.span)
        if (places := bounds.points_of(self.frame.coordinates, region, free)) is None:
            self.limits += (Limit(side, node.span, region) for entry in excess.flat for side in bounds.sides(entry))
            return
        for place in map(self.frame.positions, places):
            self.bounds += self._number(each(functools.partial(at, place=place), excess), "a bound", node.span)

    def _minimize(self, node: tree.Minimize) -> None:
        if (first := self.of_kind(tree.Minimize)[0]) is not node:
            raise Fault("there is a second `minimize`", f"add this cost to the one on line {first.span.line}")
        cost = self.lowering.scalar(node.cost, why="a cost must be real")
        (stated,) = self._number(tensor(cost), "the cost", node.cost.span)
        checks.no_point_value(self.scope, cost)
        self.minimize = replace(stated, span=node.span)

    def _observe(self, node: tree.Observe) -> None:
        noises: list[Any] = list(node.noise.items) if isinstance(node.noise, tree.Vector) else [node.noise]
        values = [self.lowering.value(name) for name in node.names]
        named: dict[str, sympy.Expr] = {}
        for name, value in zip(node.names, values, strict=True):
            self._check(value, bodies.confined(self.scope, sympy.Tuple(*value.flat), Whole()), name.span)
            if not holds_unknown(self.scope, sympy.Tuple(*value.flat)):
                raise error(f"{quoted(name)} holds nothing unknown", name.span, "observe a field, or a `let` of fields")
            title = unparse(name)  # the components of `re(v)` are `re(v[1])` and so on
            own = {same_part(title, part): one for part, one in pairs.named_parts(whole_name(title), value).items()}
            if (first := next(iter(own))) in named:
                raise error(f"`{first}` is named twice", name.span, "name each once")
            named |= {label: continued_to_pole(self.scope, entry) for label, entry in own.items()}
        if len(noises) == len(values):
            noises = [noise for noise, value in zip(noises, values, strict=True) for _ in pairs.parts(value)]
        if node.noise and len(noises) not in (1, len(named)):
            message = f"`noise` has {len(noises)} entries, for {len(named)} observed"
            raise error(message, node.noise.span, "give one for each name, or one for all")
        spreads = [self._noise(noise) for noise in noises] * (len(named) // len(noises))
        self.observed += named.values() if self.scope.experiment else ()
        self.observations += data.read_measured(self.scope, node.path, named, spreads)

    def _noise(self, node: tree.Expression | None) -> float | str | None:
        if node is None:
            return None
        constants = self.scope.names.of_kind("param", "let")
        if isinstance(node, tree.String) or (isinstance(node, tree.Name) and node.text not in constants):
            return node.text
        if (number := self.lowering.number(node)) <= 0:
            raise error("the noise must be positive", node.span, "give the standard deviation of a measurement")
        return number

    def _name_adjoints(self) -> tuple[str, ...]:
        """Lets later statements mention the adjoints, under the names that the derivation will give them."""
        chosen = [name for statement in self.of_kind(tree.Adjoint) for name in statement.names]
        count = len(self.interior)
        if self.faults.found:
            self.scope.lowered |= {name.text for name in chosen}
        elif chosen and self.minimize is None:
            self.faults.add("an `adjoint` needs a `minimize`", chosen[0].span, "add the cost, or remove this line")
        elif len(chosen) > count:
            message = f"there are {len(chosen)} adjoints for {count} interior equation{'s' * (count != 1)}"
            self.faults.add(message, chosen[count].span, "name one for each, in the order of the equations")
        names = [name.text for name in chosen]
        if self.minimize:
            suffixes = [""] if count == 1 else [str(number + 1) for number in range(count)]
            stem = "adj" if any(f"p{suffix}" in self.scope.names.declared for suffix in suffixes) else "p"
            defaults = [stem + suffix for suffix in suffixes[len(names) :]]
            for name, (residual, region) in zip(names + defaults, self.interior, strict=False):
                value = functions(name, residual, self.frame.free(*residual.flat))
                self.definitions.add_adjoint(name, value, region)
            if any(name.text in defaults for s in self.of_kind(_LATE) for name in self._mentions(s)):
                names += defaults
        return tuple(names)

    def _mentions(self, statement: tree.Statement) -> list[tree.Name]:
        return [name for part in tree.children(statement) for name in self.scope.names.mentions(part)]

    def _target(self, name: tree.Name) -> Tensor:
        known = self.scope.names.of_kind("field", "control", "adjoint")
        if name.text not in known:
            hint = "its declaration has its first guess" if name.text in self.scope.names.of_kind("unknown") else ""
            hint = "give a formula, or a `table`" if name.text in self.scope.names.of_kind("law") else hint
            hint = hint or suggest(name.text, known) or "name a field or a control"
            raise error(f"`{name.text}` is not an unknown function", name.span, hint)
        return self.lowering.value(name)

    def _store(self, known: dict[str, Any], word: str, name: str, value: Stated | Measured, span: SourceSpan) -> None:
        if name in known:
            raise error(f"`{name}` has a second `{word}`", span, f"line {known[name].span.line} has the first")
        known[name] = value

    def _known(self, node: tree.Guess | tree.Exact, word: str, known: dict[str, Any]) -> None:
        target = self._target(node.name)
        _, value = self.lowering.fitted([node.name, node.value], f"`{node.name.text}` and its value")
        if pairs.is_complex(target):
            value = each(pairs.as_pair, value)
        else:
            value = self.lowering.real(node.value, value, f"`{node.name.text}` is not declared `in complex`")
        target, value = pairs.parts(target), pairs.parts(value)
        region = next((function.region for function in self.functions if function.group == node.name.text), Whole())
        region = self.scope.bodies.get(target.flat[0], region)
        self._closed_form(value, f"`{word}`", target.flat[0], region, node.value.span)
        for function, entry in zip(target.flat, value.flat, strict=True):
            self._store(known, word, function.name, Stated(entry, node.span), node.name.span)

    def _exact_from(self, node: tree.ExactFrom) -> None:
        named = {function.name: function for name in node.names for function in pairs.parts(self._target(name))}
        for measured in data.read_measured(self.scope, node.path, named, [None] * len(named)):
            self._store(self.exact, "exact", measured.label, measured, node.span)

    def _report(self, node: tree.Report) -> None:
        value = eigenvalues.spread(self.scope, self.lowering.value(node.name))
        numbers = self._number(value, "a `report`", node.value.span, ranged=True)
        self.reports |= zip(component_names(node.name.text, value.shape), numbers, strict=True)
