"""From SymPy to syntax trees, with terms and factors in a textbook's order."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence

import sympy
from sympy import Add, Expr
from sympy.core.function import AppliedUndef

from pinnc.components import whole_name
from pinnc.derive.algebra import shortest
from pinnc.derive.calculus import jet
from pinnc.derive.printing.declared import Declared
from pinnc.derive.printing.numerals import fraction
from pinnc.derive.printing.operators import NORMAL, OperatorFinder, PrintedOperator
from pinnc.derive.printing.regions import Regions, parsed
from pinnc.derive.printing.wholes import UNIT
from pinnc.derive.sites import indicator
from pinnc.derive.walls import bodies
from pinnc.diagnostics import SourceSpan, error
from pinnc.geometry import Where, Whole
from pinnc.model import nodes
from pinnc.model.bodies import shape_of
from pinnc.model.chart import Chart
from pinnc.model.formulas import RECIPROCALS
from pinnc.model.functions import NODES
from pinnc.model.inside import inside
from pinnc.model.problem import ScalarProblem
from pinnc.model.shapes import is_straight
from pinnc.syntax import tree, unparse

_FUNCTIONS = {
    **{kind: name for name, kind in NODES.items()},
    **{nodes.Clip: "clip", nodes.Minimum: "min", nodes.Maximum: "max"},
    **{sympy.Min: "min", sympy.Max: "max"},
}
_ORDERS = {"lap": 2, "grad": 1, "div": 1, "dn": 1}
ONE = tree.Number("1")


class Speller:
    """Spells the expressions of one problem. If `strict`, it refuses what would not read back as the same thing."""

    def __init__(self, problem: ScalarProblem, *, strict: bool) -> None:
        self.problem, self.strict = problem, strict
        self.declared = Declared(problem)
        self.operators = OperatorFinder(problem, self.declared)
        self.in_users_terms: Callable[[sympy.Basic], Expr] = problem.change(back=True) or sympy.S
        self.regions = Regions(problem.coordinates, self.spelled, problem.chart, problem.shape_names)
        self.where: SourceSpan | str = problem.source.name
        functions = (*problem.functions, *(control for control, _ in problem.eliminated))
        self._solved = {name for function in functions for name in (function.name, function.group)}
        self._solved |= {form.format(whole_name(one.name)) for one in functions for form in ("{}", "conj({})")}
        self._conditions = dict(self._stated_conditions())

    def expression(self, expression: Expr) -> tree.Expression:
        return self.spelled(self.operators.tidied(sympy.S(expression)))

    def vector(self, components: Sequence[Expr]) -> tree.Expression | None:
        """The components as one expression between vectors, if that is simple."""
        whole = self.operators.regrouped([self.operators.tidied(component) for component in components])
        return None if whole is None else self.spelled(whole)

    def spelled(self, node: sympy.Basic) -> tree.Expression:
        if node in self._conditions:
            return self._conditions[node]
        match node:
            case sympy.Symbol() | AppliedUndef():
                return self._name(node)
            case sympy.oo | sympy.pi:
                return self._built_in("pi" if node == sympy.pi else "inf")
            case sympy.S.NegativeInfinity:
                return tree.Negate(self.spelled(sympy.oo))
            case sympy.E:
                return self._call("exp", sympy.S.One)
            case sympy.Add():
                return self._sum(node)
            case sympy.Number() | sympy.Mul() | sympy.Pow():
                return self._product(*_signed(node))
            case sympy.Derivative():
                return self._derivative(*jet(node))
            case PrintedOperator() if node.name == "diff":
                return self._derivative(node.operands[0], node.operands[1:])
            case PrintedOperator():
                return self._call(node.name, *node.operands)
            case sympy.Piecewise():
                (value, condition), *others = node.args
                rest = others[0].expr if len(others) == 1 else sympy.Piecewise(*others)
                return self._call("if", condition, value, rest)
            case sympy.logic.boolalg.Boolean():
                return self._condition(node)
            case nodes.At():
                return self._elsewhere(self.expression(node.body), node.place)
            case nodes.Largest():
                return tree.Call(self._built_in("max"), (self._restricted(self.expression(node.integrand), node),))
            case nodes.Over() | nodes.Along():
                return self._integral(node)
            case nodes.Table():
                return self._table(node)
            case nodes.LawAt():
                law = tree.Name(node.symbol.name)
                return tree.Call(
                    tree.Prime(law, int(node.order)) if node.order else law, (self.expression(node.argument),)
                )
            case nodes.Delta():
                return self._call("delta", node.coordinate - node.position)
            case nodes.Flux():
                return self.spelled(node.body)
        for kind in type(node).__mro__:
            if kind in _FUNCTIONS:
                return self._call(_FUNCTIONS[kind], *node.args)
            if kind in RECIPROCALS:
                return tree.Product((ONE, self._call(RECIPROCALS[kind], *node.args)), ("/",))
        raise error(f"`{type(node).__name__}` cannot be written in the language", self.where)

    def refuse(self, message: str, hint: str) -> None:
        if self.strict:
            raise error(message, self.where, hint)

    def _stated_conditions(self) -> Iterator[tuple[sympy.Basic, tree.Expression]]:
        """The derivation turns a region such as `where inside(patch)` into inequalities. These are the user's words."""
        problem = self.problem
        regions = [control.region for control in (*problem.functions, *(pair[0] for pair in problem.eliminated))]
        regions += [integral.region for integral in problem.cost.expression.atoms(nodes.Over)] if problem.cost else []
        for region in regions:
            if isinstance(region, Where) and region.text and region.region == Whole():
                yield self.in_users_terms(indicator(problem, region).args[0].cond), parsed(region.text)
        for body in (body for body in bodies(problem) if body.text):
            yield self.in_users_terms(inside(shape_of(body), problem.space)), parsed(body.text)

    def _built_in(self, name: str) -> tree.Name:
        if name in self.declared.shadowed:
            self.refuse(f"the derived system needs the language's `{name}`, and this file redefines it", "rename yours")
        return tree.Name(name)

    def _call(self, name: str, *arguments: sympy.Basic) -> tree.Expression:
        return tree.Call(self._built_in(name), tuple(map(self.spelled, arguments)))

    def _name(self, leaf: Expr) -> tree.Expression:
        if leaf == nodes.NUDGE:
            self.refuse("a condition on an interface cannot be written in the language", "solve the original file")
            return tree.Name("nudge")
        if leaf == UNIT:
            return tree.Number(leaf.name)
        function, _, inner = leaf.name.removesuffix(")").rpartition("(")  # as in `re(v[1])`
        stem, *indices = re.split(r"\]?\[", inner.removesuffix("]"))
        name: tree.Expression = self._built_in(stem) if leaf == NORMAL or nodes.is_normal(leaf) else tree.Name(stem)
        for index in indices:
            name = tree.Index(name, tree.Number(index))
        return tree.Call(self._built_in(function), (name,)) if function else name

    def _derivative(self, body: Expr, along: Sequence[sympy.Symbol]) -> tree.Expression:
        base = self.spelled(body)
        if isinstance(body, AppliedUndef) and isinstance(base, tree.Call):  # `re(u_x)`
            return tree.Call(base.function, (self._differentiated(base.arguments[0], along),))
        return self._differentiated(base, along)

    def _differentiated(self, base: tree.Expression, along: Sequence[sympy.Symbol]) -> tree.Expression:
        problem = self.problem
        along = sorted(along, key=lambda x: problem.coordinates.index(x) if x in problem.coordinates else 0)
        names = tuple(x.name for x in along)
        if isinstance(base, tree.Name | tree.Index):
            if len(problem.coordinates) == 1 and len(along) <= 3 and set(along) == set(problem.coordinates):
                return tree.Prime(base, len(along))
            if self.declared.names.split(suffix := "".join(names)) == names and "_" not in suffix:
                return tree.Name(f"{base.text}_{suffix}") if isinstance(base, tree.Name) else tree.Suffix(base, suffix)
        for x, repeats in itertools.groupby(along):
            order = len(list(repeats))
            base = tree.Call(self._built_in("diff"), (base, self.spelled(x), *[tree.Number(str(order))] * (order > 1)))
        return base

    def _rank(self, node: Expr) -> tuple[int, int, int]:
        """Larger for a derivative in time, then for a higher one in space, then for what is solved for."""
        if node == UNIT:  # so that `1 + 2i` has its real part first
            return 0, 0, -1
        if isinstance(node, sympy.Symbol | AppliedUndef):
            return 0, 0, 3 if node.name in self._solved else 2 if node.args or node in self.problem.coordinates else 1
        is_slope = isinstance(node, PrintedOperator) and node.name == "diff"
        body, along = (node.operands[0], node.operands[1:]) if is_slope else jet(node)
        parts = [body] if along else [node.body] if isinstance(node, nodes.At) else node.args
        parts = [UNIT] if node.is_Mul and node.as_coeff_Mul()[1] == UNIT else parts
        time, space, solved = max(map(self._rank, parts), default=(0, 0, 0))
        if solved < 3 or isinstance(node, sympy.Function):
            return 0, 0, solved
        in_time = along.count(self.problem.time)
        return time + in_time, space + len(along) - in_time + _ORDERS.get(getattr(node, "name", ""), 0), solved

    def _sum(self, total: Add) -> tree.Expression:
        entries = []
        for term in total.args:
            coefficient, factors = _signed(term)
            order = [-part for part in self._rank(term)], bool(coefficient < 0)
            entries.append((*order, unparse(self._factors(sympy.S.One, factors)), coefficient, factors))
        entries.sort(key=lambda entry: entry[:3])
        if not any(entries[0][0][:2]):  # only a derivative is worth a leading minus
            entries.insert(0, entries.pop(next((i for i, entry in enumerate(entries) if not entry[1]), 0)))
        first, *others = (entry[3:] for entry in entries)
        operands = (self._product(*first), *(self._factors(abs(number), factors) for number, factors in others))
        return tree.Sum(operands, tuple("-" if number < 0 else "+" for number, _ in others))

    def _product(self, coefficient: sympy.Number, factors: Sequence[Expr]) -> tree.Expression:
        size = self._factors(abs(coefficient), factors)
        if coefficient >= 0:
            return size
        if isinstance(size, tree.Product):
            return tree.Product((tree.Negate(size.operands[0]), *size.operands[1:]), size.operators)
        return tree.Negate(size)

    def _factors(self, coefficient: sympy.Number, factors: Sequence[Expr]) -> tree.Expression:
        exact = coefficient if coefficient.is_Rational else sympy.Rational(repr(float(coefficient)))
        top, bottom = fraction(exact)
        top, factors = top + "i" * (UNIT in factors), [factor for factor in factors if factor != UNIT]
        above, below = ([] if part == "1" else [tree.Number(part)] for part in (top, bottom))
        sides: tuple[list[tree.Expression], list[tree.Expression]] = ([*above], [*below])
        for factor in sorted(factors, key=lambda factor: (self._rank(factor)[::-1], not factor.is_Atom)):
            base, exponent = factor.args if factor.is_Pow else (factor, sympy.S.One)
            inverted = bool(exponent.is_Number and exponent < 0)
            sides[inverted].append(self._power(base, -exponent if inverted else exponent))
        operands = sides[0] or [ONE]
        operators = ["*"] * (len(operands) - 1)
        if divisors := sides[1]:
            operands.append(
                tree.Product(tuple(divisors), ("*",) * (len(divisors) - 1)) if divisors[1:] else divisors[0]
            )
            operators.append("/")
        return tree.Product(tuple(operands), tuple(operators)) if operators else operands[0]

    def _power(self, base: Expr, exponent: Expr) -> tree.Expression:
        if exponent == sympy.S.Half:
            return self._call("sqrt", base)
        return self.spelled(base) if exponent == 1 else tree.Power(self.spelled(base), self.spelled(exponent))

    def _condition(self, condition: sympy.Basic) -> tree.Expression:
        match condition:
            case sympy.Rel():
                return tree.Compare(tuple(map(self.spelled, condition.args)), (condition.rel_op,))
            case nodes.Inside():
                test = tree.Call(self._built_in("inside"), (self.regions.shape(condition.shape),))
                if condition.place == tuple(map((self.problem.chart or Chart.plain()).fixed, self.problem.space)):
                    return test
                indicator = tree.Call(self._built_in("if"), (test, ONE, tree.Number("0")))
                there = self._elsewhere(indicator, dict(zip(self.problem.space, condition.place, strict=True)))
                return tree.Compare((there, tree.Number("0")), (">",))
            case sympy.Not():
                return tree.Not(self.spelled(*condition.args))
            case sympy.ITE():
                test, met, unmet = condition.args
                return self.spelled((test & met) | (~test & unmet))
            case sympy.And() | sympy.Or():
                parts = tuple(sorted(map(self.spelled, condition.args), key=unparse))
                return tree.And(parts) if isinstance(condition, sympy.And) else tree.Or(parts)
        return tree.Compare((tree.Number("0"), ONE), ("<" if condition == sympy.true else ">",))

    def _elsewhere(self, value: tree.Expression, place: dict[sympy.Symbol, Expr]) -> tree.Expression:
        moves = (tree.Compare((self.spelled(x), self.expression(to)), ("=",)) for x, to in place.items() if x != to)
        return tree.Call(value, arguments) if (arguments := tuple(moves)) else value

    def _integral(self, integral: nodes.Over | nodes.Along) -> tree.Expression:
        problem = self.problem
        if isinstance(integral, nodes.Along):
            whole = self._spans_its_axis(integral)
            body = self._integrand(integral.integrand, [integral.variable] if whole else [])
            rest = [integral.variable, *([] if whole else integral.args[2:])]
            return tree.Call(self._built_in("int"), (body, *map(self.spelled, rest)))
        body = self._restricted(self._integrand(integral.integrand, integral.variables), integral)
        if integral.variables == problem.over(sympy.S.One, Whole()).variables:
            return tree.Call(self._built_in("int"), (body,))
        self.refuse("an integral over this region at each instant cannot be written", "solve the original file")
        return tree.Call(tree.Name("int"), (body, *map(self.spelled, integral.variables)))

    def _restricted(self, body: tree.Expression, node: nodes.Over) -> tree.Expression:
        return body if node.region == Whole() else tree.Restricted(body, *self.regions.clauses(node.region))

    def _integrand(self, integrand: Expr, over: Sequence[sympy.Symbol]) -> tree.Expression:
        """Without the girth, which the language's `int` over these coordinates supplies."""
        girth = self.problem.girth_on(list(map(self.problem.coordinates.index, over)))
        return self.expression(integrand if girth == 1 else shortest(integrand / girth))

    def _spans_its_axis(self, integral: nodes.Along) -> bool:
        """Whether `int(EXPR, x)` means these limits."""
        problem, limits = self.problem, integral.args[2:]
        if problem.chart and integral.variable in problem.chart.stretches:
            limits = tuple(problem.chart.fixed(integral.variable, limit) for limit in limits)
        if integral.variable not in problem.coordinates or not all(limit.is_number for limit in limits):
            return False
        domain, axis = problem.domain, problem.coordinates.index(integral.variable)
        is_whole = tuple(map(float, limits)) == (domain.lower[axis], domain.upper[axis])
        return is_whole and (axis >= domain.space or is_straight(domain, axis))

    def _table(self, table: nodes.Table) -> tree.Expression:
        grid = table.grid
        coordinates = [sympy.Symbol(name, real=True) for name in grid.coordinates]
        place = dict(zip(coordinates, table.arguments, strict=True))
        named = {x: place.pop(x) for x in coordinates if x not in self.problem.coordinates}
        if any(coordinates[axis] in named for axis in grid.slopes):
            self.refuse("the slope of a table in one of its columns cannot be written", "solve the original file")
        values = (tree.Compare((tree.Name(x.name), self.expression(value)), ("=",)) for x, value in named.items())
        read: tree.Expression = tree.Call(
            self._built_in("table"), (tree.String(grid.path, grid.titles), tree.String(grid.column), *values)
        )
        read = functools.reduce(
            lambda inner, axis: tree.Call(self._built_in("diff"), (inner, self.spelled(coordinates[axis]))),
            grid.slopes,
            read,
        )
        return self._elsewhere(read, place)


def _signed(term: Expr) -> tuple[sympy.Number, list[Expr]]:
    """A term's number and its other factors. A sum that has only minus signs gives its sign to the number."""
    coefficient, rest = term.as_coeff_Mul()
    factors = [] if rest == 1 else list(sympy.Mul.make_args(rest))
    for index, factor in enumerate(factors):
        if factor.is_Add and all(part.as_coeff_Mul()[0] < 0 for part in factor.args):
            coefficient, factors[index] = -coefficient, -factor
    return coefficient, factors
