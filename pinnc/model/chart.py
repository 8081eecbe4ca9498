"""The map between a domain whose size varies and the fixed one on which it is solved.

Along each axis that varies, the user's coordinate is `offset + scale*fixed`, and the fixed coordinate keeps the
user's symbol. An offset or a scale may hold unknown numbers, ranged parameters and, in space, time and functions of it.
Along an axis with an infinite end they are numbers, and the fixed coordinate is first bent by a `Line`.
"""

import functools
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import sympy
from sympy import Expr, Symbol
from sympy.core.function import AppliedUndef

from pinnc.diagnostics import SourceSpan
from pinnc.model.lines import End, Form, Line
from pinnc.model.nodes import at, walk

MOST_NODES, MOST_POWER = 200, 8  # of what is put over one denominator, which takes exponential time


class Stretch(NamedTuple):
    offset: Expr
    scale: Expr  # positive
    span: SourceSpan

    @property
    def sizes(self) -> frozenset[Expr]:
        """The symbols and the functions that it holds."""
        whole = sympy.Tuple(self.offset, self.scale)
        return frozenset(whole.free_symbols | whole.atoms(AppliedUndef))


@dataclass(frozen=True, eq=False)
class Chart:
    """`stretches` are in the user's terms, time's first. `closed_form` writes out abbreviations and parameters."""

    stretches: Mapping[Symbol, Stretch]
    closed_form: Callable[[Expr], Expr]
    unknowns: frozenset[Symbol] = frozenset()  # the sizes that are unknown numbers
    lines: Mapping[Symbol, Line] = field(default_factory=dict)
    forms: Mapping[Expr, Form] = field(default_factory=dict)  # of the functions along those

    @staticmethod
    def plain() -> "Chart":
        """That of a domain of one size."""
        return Chart({}, lambda expression: expression)

    @functools.cached_property
    def sizes(self) -> frozenset[Expr]:
        return frozenset().union(*(stretch.sizes for stretch in self.stretches.values()))

    @property
    def ends(self) -> list[End]:
        """Those that are infinite."""
        return [End(x, way) for x, line in self.lines.items() for way in line.ways]

    def is_sought(self, coordinate: Symbol) -> bool:
        """Whether only the solution tells where the coordinate's ends are."""
        sizes = self.on_fixed_domain[coordinate].sizes if coordinate in self.stretches else ()
        return any(size in self.unknowns or size.is_Function for size in sizes)

    def fixed(self, coordinate: Symbol, position: Expr | None = None) -> Expr:
        """The fixed coordinate of a position, in the user's terms. By default, that of the point itself."""
        position = coordinate if position is None else position
        if (stretch := self.stretches.get(coordinate)) is None:
            return position
        if line := self.lines.get(coordinate):
            if position.is_infinite:
                return line.origin + sympy.sign(position)
            own = (x for x in position.free_symbols if position == self.position(coordinate, x))
            return next(own, None) or line.unbent((self.closed_form(position) - stretch.offset) / stretch.scale)
        return self.reduced((position - stretch.offset) / stretch.scale)

    def scale(self, coordinate: Symbol) -> Expr:
        """The user's length for each unit of the fixed coordinate. On a line it varies, and holds the latter."""
        scale = self.stretches[coordinate].scale if coordinate in self.stretches else sympy.S.One
        return scale * self.lines[coordinate].slope(coordinate) if coordinate in self.lines else scale

    def position(self, coordinate: Symbol, fixed: Expr | None = None) -> Expr:
        """The inverse of `fixed`."""
        fixed = coordinate if fixed is None else fixed
        if line := self.lines.get(coordinate):
            is_end = fixed.is_Number and abs(fixed - line.origin) >= 1
            fixed = (fixed - line.origin) * sympy.oo if is_end else line.bent(fixed)
        return stretch.offset + stretch.scale * fixed if (stretch := self.stretches.get(coordinate)) else fixed

    @functools.cached_property
    def on_fixed_domain(self) -> dict[Symbol, Stretch]:
        """The stretches in terms of the fixed coordinates."""
        moved: dict[Expr, Expr] = {one: one for one in self.sizes if isinstance(one, AppliedUndef)}
        found = {}
        for coordinate, (offset, scale, span) in self.stretches.items():
            found[coordinate] = Stretch(offset.xreplace(moved), scale.xreplace(moved), span)
            moved[coordinate] = found[coordinate].offset + found[coordinate].scale * coordinate
        return found

    def reduced(self, expression: Expr) -> Expr:
        """The expression in lowest terms, if a size then drops out of it or it is shorter."""
        closed = self.closed_form(expression)
        lowest = cancelled(closed)
        better = (self._count(lowest), sympy.count_ops(lowest)) < (self._count(closed), sympy.count_ops(closed))
        return lowest if better or lowest.is_number else expression

    def unscaled(self, level: Expr) -> tuple[Expr, Expr]:
        """A level on the fixed domain, as a positive factor and a rest that is free of sizes, if that can be done."""
        closed, scales = self.closed_form(level), dict.fromkeys(one.scale for one in self.on_fixed_domain.values())
        for count in range(4) if self._count(closed) else ():
            for factors in itertools.combinations_with_replacement(scales, count):
                if not self._count(rest := cancelled(closed / sympy.Mul(*factors))):
                    return sympy.Mul(*factors), rest
        return sympy.S.One, level

    def _count(self, expression: Expr) -> int:
        return len(self.sizes.intersection(walk(expression)))


def label(chart: Chart | None, coordinate: Symbol) -> str:
    """What a message calls a coordinate of the fixed domain: `x/L`."""
    if chart and coordinate in chart.lines:
        return f"mapped {coordinate}"
    return _text(chart.fixed(coordinate)) if chart else coordinate.name


def spelled(chart: Chart | None, coordinate: Symbol, fixed: float) -> str:
    """The position that has a fixed coordinate: `L/2`."""
    if chart is None or coordinate not in chart.stretches:
        return f"{fixed:g}"
    if coordinate in chart.lines:
        return f"{float(chart.position(coordinate, sympy.Rational(fixed))):g}"
    return _text(sympy.expand_mul(chart.position(coordinate, sympy.Rational(f"{fixed:g}"))))


def _text(expression: Expr) -> str:
    named = {function: Symbol(function.name) for function in expression.atoms(AppliedUndef)}
    return str(expression.xreplace(named)).replace("**", "^")


def cancelled(expression: Expr) -> Expr:
    """A quotient of polynomials in lowest terms. Whatever is no sum, product or small power counts as a symbol."""
    masks: dict[Expr, Symbol] = {}

    def masked(node: Expr, power: int) -> Expr:
        if node.is_Add or node.is_Mul:
            return node.func(*(masked(part, power) for part in node.args))
        if node.is_Pow and node.exp.is_Integer and abs(node.exp) * power <= MOST_POWER:
            return masked(node.base, power * abs(int(node.exp))) ** node.exp
        return node if node.is_Rational else masks.setdefault(node, sympy.Dummy())

    if len(list(itertools.islice(walk(expression), MOST_NODES))) == MOST_NODES:
        return expression
    plain = masked(expression, 1)
    if len(masks) > MOST_POWER:
        return expression
    return sympy.cancel(plain).xreplace({mask: node for node, mask in masks.items()})


def stretch_at(stretch: Stretch, place: Mapping[Symbol, Expr]) -> Stretch:
    return stretch._replace(offset=at(stretch.offset, place), scale=at(stretch.scale, place))
