"""Puts back what lowering took apart: `lap`, `div`, `dn`, `dot` and `grad`, and equations between vectors.

Each rewriting proposes an operator from one term, writes that operator out, and is taken only if all of its terms are
there. So the result always equals the input.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sympy
from sympy import Add, Expr, Mul
from sympy.core.function import AppliedUndef
from sympy.core.symbol import Str

from pinnc.derive.algebra import expanded
from pinnc.derive.calculus import conserving_derivative, jet
from pinnc.derive.printing.declared import Declared
from pinnc.model.nodes import At, Flux, differentiate, normal, walk
from pinnc.model.problem import ScalarProblem


class PrintedOperator(Expr):
    """A function of the language, such as `lap`. The name `diff` has a vector, and then coordinates."""

    is_commutative = True
    is_real = True
    is_number = False

    def __new__(cls, name: str | Str, *operands: Expr) -> "PrintedOperator":
        return super().__new__(cls, Str(str(name)), *operands)

    @property
    def name(self) -> str:
        return self.args[0].name

    @property
    def operands(self) -> tuple[Expr, ...]:
        return self.args[1:]


class Vector(NamedTuple):
    whole: Expr
    components: tuple[Expr, ...]


Proposal = tuple[Expr, Sequence[Expr]]  # an operator and its terms, the first of which divides the proposing term
NORMAL = sympy.Symbol("normal", real=True)


def _slope(node: Expr, along: Sequence[sympy.Symbol]) -> Expr:
    return functools.reduce(differentiate, along, node)


def _without(derivative: Expr, x: sympy.Symbol, count: int) -> Expr:
    """What a derivative is the `count`th derivative of, along one coordinate."""
    body, along = jet(derivative)
    return _slope(body, [*[x] * (along.count(x) - count), *(other for other in along if other != x)])


def _is_gradient(vector: Expr) -> bool:
    return isinstance(vector, PrintedOperator) and vector.name == "grad"


def _dot(first: Expr, second: Expr) -> Expr:
    """Of two vectors, with the normal or else a gradient last."""
    first, second = sorted((first, second), key=lambda vector: (vector == NORMAL, _is_gradient(vector), str(vector)))
    return (
        PrintedOperator("dn", *first.operands)
        if second == NORMAL and _is_gradient(first)
        else PrintedOperator("dot", first, second)
    )


class OperatorFinder:
    def __init__(self, problem: ScalarProblem, declared: Declared) -> None:
        self.space, self._problem, self._declared = problem.space, problem, declared
        functions = (*problem.functions, *(control for control, _ in problem.eliminated))
        named = [*problem.parameters, *problem.abbreviations, *(function.applied for function in functions)]
        self._components = {leaf.name: leaf for leaf in (*named, *map(normal, range(len(self.space))))}
        self._abbreviations, self._symmetry = problem.abbreviations, problem.domain.symmetry
        self.gathered = functools.cache(self._gathered)

    def tidied(self, expression: Expr) -> Expr:
        """With operators, and multiplied out if that shows more of them."""
        fluxes = (node for node in expression.atoms(sympy.Derivative) if isinstance(node.expr, Flux))
        expression = expression.xreplace({flux: _unscaled(flux) for flux in fluxes})
        forms = dict.fromkeys(map(self.gathered, (expression, expanded(expression))))
        return min(forms, key=_length)

    def regrouped(self, components: Sequence[Expr]) -> Expr | None:
        """One vector for tidied components, if each of their terms is a scalar times a component of a vector."""
        remaining, terms = [set(Add.make_args(component)) - {0} for component in components], []
        for term in Add.make_args(components[0]) if components[0] != 0 else ():
            for factor in Mul.make_args(term):
                scale = term / factor
                fitting = (
                    vector
                    for vector in self._vectors(factor)
                    if len(vector.components) == len(components)
                    if all(scale * part in terms for part, terms in zip(vector.components, remaining, strict=True))
                )
                if vector := next(fitting, None):
                    remaining = [rest - {scale * part} for part, rest in zip(vector.components, remaining, strict=True)]
                    terms.append(scale * vector.whole)
                    break
        return None if any(remaining) else Add(*terms)

    def _gathered(self, node: sympy.Basic) -> sympy.Basic:
        if isinstance(node, AppliedUndef | At) or not node.args:
            return node
        if isinstance(node, sympy.Derivative):
            if not isinstance(node.expr, Flux):
                return node
            return PrintedOperator("diff", self.gathered(node.expr.body), *node.variables)
        if isinstance(node, Add | Mul) and self.space:
            node = self._contracted(node)
        parts = tuple(map(self.gathered, node.args))
        return node if parts == node.args else node.func(*parts)

    def _contracted(self, total: Expr) -> Expr:
        terms = dict.fromkeys(Add.make_args(total))
        found = []
        for term in sorted(terms, key=_order, reverse=True):
            for operator, parts in self._proposals(term) if term in terms else ():
                if len(parts) < len(self.space) or not self._allowed(operator):
                    continue
                scale = term / parts[0]
                if all(part != 0 and scale * part in terms for part in parts) and len(set(parts)) == len(parts):
                    terms = {other: None for other in terms if other not in {scale * part for part in parts}}
                    found.append(scale * operator)
                    break
        return Add(*terms, *found) if found else total

    def _allowed(self, operator: Expr) -> bool:
        names = {node.name for node in walk(operator) if isinstance(node, PrintedOperator)}
        if len(self.space) == 1 and not names <= ({"dn", "lap"} if self._symmetry else {"dn"}):
            return False
        return self._declared.shadowed.isdisjoint(names)

    def _proposals(self, term: Expr) -> Iterator[Proposal]:
        """The larger operators come first, since they hold smaller ones."""
        factors = [base for factor in Mul.make_args(term) for base in _repeated(factor)]
        plain = [factor for factor in factors if not isinstance(jet(factor)[0], Flux)]
        if not self._symmetry:
            for body, along in map(jet, factors):
                if isinstance(body, Flux) and len(along) == 1 and along[0] in self.space:
                    yield from self._divergences(body.body, *along)
            for coefficient, derivative in itertools.product([sympy.S.One, *plain], plain):
                yield from self._compounds(coefficient, derivative)
        for first, second in itertools.combinations(plain, 2):
            for a, b in itertools.product(self._vectors(first), self._vectors(second)):
                if len(a.components) == len(b.components):
                    yield _dot(a.whole, b.whole), list(map(Mul, a.components, b.components))
        x = self.space[0]
        for inner in (_without(factor, x, 1) for factor in plain if x in jet(factor)[1]):
            for whole, components in self._vectors(inner):
                if len(components) == len(self.space):
                    operator = (
                        PrintedOperator("lap", *whole.operands)
                        if _is_gradient(whole)
                        else PrintedOperator("div", whole)
                    )
                    yield operator, [*map(differentiate, components, self.space), *self._hoop_terms(components)]

    def _hoop_terms(self, components: Sequence[Expr]) -> list[Expr]:
        """What a symmetry adds to the divergence of a vector."""
        if not (symmetry := self._symmetry):
            return []
        return [symmetry.hoops * components[symmetry.radial] / self.space[symmetry.radial]]

    def _compounds(self, coefficient: Expr, derivative: Expr) -> Iterator[Proposal]:
        """`lap(lap(u))`, `dn(lap(u))` and `div(k*grad(u))`."""
        space, x = self.space, self.space[0]
        order = jet(derivative)[1].count(x)
        if coefficient == 1 and order >= 4:
            u, pairs = _without(derivative, x, 4), itertools.combinations_with_replacement(space, 2)
            yield (
                PrintedOperator("lap", PrintedOperator("lap", u)),
                [(1 + (a != b)) * _slope(u, (a, a, b, b)) for a, b in pairs],
            )
        elif coefficient == normal(0) and order >= 3:
            u = _without(derivative, x, 3)
            parts = [normal(axis) * _slope(u, (a, b, b)) for axis, a in enumerate(space) for b in space]
            yield PrintedOperator("dn", PrintedOperator("lap", u)), parts
        elif isinstance(coefficient, AppliedUndef) and order >= 2:
            u = _without(derivative, x, 2)
            if drifts := [drift for a in space if (drift := differentiate(coefficient, a) * differentiate(u, a)) != 0]:
                parts = [coefficient * _slope(u, (a, a)) for a in space]
                yield PrintedOperator("div", coefficient * PrintedOperator("grad", u)), parts + drifts

    def _divergences(self, flux: Expr, x: sympy.Symbol) -> Iterator[Proposal]:
        """`div(k*grad(u))`, from a component of the flux that jumps along its own axis."""
        for factor in Mul.make_args(flux):
            if x in jet(factor)[1]:
                scale, inner = flux / factor, _without(factor, x, 1)
                axes = sorted(self.space, key=lambda other: other != x)
                parts = [conserving_derivative(self._problem, scale * differentiate(inner, a), a) for a in axes]
                yield PrintedOperator("div", scale * PrintedOperator("grad", inner)), parts

    def _vectors(self, first: Expr) -> Iterator[Vector]:
        """The vectors whose first component this is."""
        body, along = jet(first)
        if isinstance(body, sympy.Symbol | AppliedUndef):
            if named := self._named(body):
                whole = PrintedOperator("diff", named.whole, *along) if along else named.whole
                yield Vector(whole, tuple(_slope(part, along) for part in named.components))
            if self.space and self.space[0] in along:
                inner = _without(first, self.space[0], 1)
                yield Vector(PrintedOperator("grad", inner), tuple(differentiate(inner, x) for x in self.space))
        elif isinstance(first, PrintedOperator) and first.name in (("dn",) if self._symmetry else ("lap", "dn")):
            for inner in self._vectors(*first.operands):
                parts = tuple(PrintedOperator(first.name, part) for part in inner.components)
                yield Vector(PrintedOperator(first.name, inner.whole), parts)
        elif isinstance(first, PrintedOperator) and first.name == "dot":
            yield from self._matrix_products(*first.operands)
            yield from self._matrix_products(*reversed(first.operands))

    def _matrix_products(self, fixed: Expr, varied: Expr) -> Iterator[Vector]:
        """`dot(grad(v), b)` from its first row, and `dot(transpose(grad(v)), b)` from its first column."""
        if _is_gradient(varied):
            for vector in self._vectors(*varied.operands):
                rows = tuple(_dot(fixed, PrintedOperator("grad", part)) for part in vector.components)
                yield Vector(PrintedOperator("dot", PrintedOperator("grad", vector.whole), fixed), rows)
        elif isinstance(varied, PrintedOperator) and varied.name == "diff" and varied.operands[1:] == self.space[:1]:
            columns = tuple(_dot(fixed, PrintedOperator("diff", varied.operands[0], x)) for x in self.space)
            yield Vector(
                PrintedOperator(
                    "dot", PrintedOperator("transpose", PrintedOperator("grad", varied.operands[0])), fixed
                ),
                columns,
            )

    def _named(self, leaf: Expr) -> Vector | None:
        """`v` for `v[1]`."""
        if not leaf.name.endswith("[1]") or leaf.name not in self._components:
            return None
        name = leaf.name.removesuffix("[1]")
        names = (f"{name}[{index}]" for index in itertools.count(1))
        components = tuple(self._components[part] for part in itertools.takewhile(self._components.__contains__, names))
        # A component of a `let` that is a plain number has no name, so only its definition tells its size.
        if leaf in self._abbreviations and len(components) != self._declared.sizes.get(name, len(self.space)):
            return None
        return Vector(sympy.Symbol(name, real=True), components)


def _unscaled(derivative: sympy.Derivative) -> Expr:
    """The derivative of a flux, with the flux's number in front."""
    numbers, others = sympy.sift(Mul.make_args(derivative.expr.body), lambda factor: factor.is_number, binary=True)
    return Mul(*numbers) * sympy.Derivative(Flux(Mul(*others)), *derivative.variable_count)


def _order(term: Expr) -> int:
    return max(len(jet(factor)[1]) for factor in Mul.make_args(term))


def _repeated(factor: Expr) -> list[Expr]:
    return [factor.base] * 2 if factor.is_Pow and factor.exp == 2 else [factor]


@functools.lru_cache(maxsize=10_000)
def _length(expression: sympy.Basic) -> int:
    """How many names and numbers it takes to write."""
    if isinstance(expression, AppliedUndef | sympy.Derivative) or not expression.args:
        return int(expression != -1)
    return sum(map(_length, expression.args))
