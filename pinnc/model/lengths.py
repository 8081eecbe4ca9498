"""The centre and the length of the map of each line, from the places of the data and the balances of the equations."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import sympy
from sympy import Expr, Symbol
from sympy.core.function import AppliedUndef

from pinnc.geometry import Region, Slice, Where
from pinnc.geometry.conditions import comparisons
from pinnc.model.chart import Chart, Stretch
from pinnc.model.formulas import from_formula
from pinnc.model.nodes import Along, At, Clip, Delta, Maximum, Minimum, Over, unfold_fluxes, walk
from pinnc.model.problem import ScalarProblem
from pinnc.model.regions import is_interior, parts_of

SPAN = 3  # the map's length, in decay lengths: exp(-x) then falls to rounding over nine tenths of the fixed interval
REACH = 10  # times the length that is taken, up to which a longer one is still resolved
WEAK, FAINT = 1e-2, 1e-5  # the weights of what only settles a size that the equations leave free
MOST_DEGREE, MOST_MONOMIALS = 8, 64
Monomials: TypeAlias = dict[tuple[float, ...], float]  # the logarithm of a coefficient, by the powers of the sizes


def measured(stated: ScalarProblem, chart: Chart) -> Chart:
    """The chart with a centre and a length for each line. The regions of `stated` are those of the given one."""
    values = [_values(stated, chart, share) for share in (0.1, 1.0)]
    expressions = [unfold_fluxes(chart.closed_form(one.residual)) for one in stated.equations]
    data = [*expressions, *(chart.closed_form(guess.expression) for guess in stated.guesses.values())]
    centres, places, widths = {}, {}, {}
    for x, line in chart.lines.items():
        marks = [mark for own in values for one in data for mark in _marks(one, x, own)]
        marks += [mark for one in stated.equations for mark in _edges(stated, chart, x, one.region)]
        marks = marks or [mark for one in expressions for mark in _marks(one, x, values[1], anywhere=True)]
        if len(line.ways) == 2 and marks:
            low, high = min(mark.real for mark in marks), max(mark.real for mark in marks)
            centres[x] = _rounded((low + high) / 2, 12) if abs(low + high) > 1e-9 * (high - low) else sympy.S.Zero
        else:
            centres[x] = chart.stretches[x].offset
        offsets = [mark - float(centres[x]) for mark in marks]
        widths[x] = [abs(one) for one in offsets if abs(one) > 1e-10 * abs(float(centres[x]))]
        places[x] = max((way * one.real for one in offsets for way in line.ways), default=0.0)
    balance = _Balance(stated, chart, centres, _values(stated, chart, 0.5))
    stretches = dict(chart.stretches)
    for x, own in balance.lengths(expressions, widths).items():
        shortest, longest = min([*own, *widths[x]], default=1.0), max([*own, *widths[x]], default=1.0)
        length = max(SPAN * math.sqrt(shortest) * math.sqrt(longest), SPAN * longest / REACH, places[x])
        stretches[x] = Stretch(centres[x], _rounded(length, 2), stretches[x].span)
    return replace(chart, stretches=stretches)


def _rounded(number: float, digits: int) -> sympy.Rational:
    return sympy.Rational(f"{number:.{digits}g}")


def _values(stated: ScalarProblem, chart: Chart, share: float) -> dict[Expr, Expr]:
    """Each unknown's first guess, and each bounded coordinate at a share of its range."""
    found: dict[Expr, Expr] = {one.symbol: sympy.Float(one.guess) for one in stated.unknowns}
    domain = stated.domain
    for x, low, high in reversed(list(zip(stated.coordinates, domain.lower, domain.upper, strict=True))):
        if x not in chart.lines:
            found[x] = chart.position(x, sympy.Float(low + share * (high - low))).xreplace(found)
    return found


def _marks(expression: Expr, x: Symbol, values: Mapping[Expr, Expr], anywhere: bool = False) -> Iterator[complex]:
    """Where a function's argument is 0 or of size 1, and where a switch turns or the base of a power vanishes."""
    for node in walk(expression, closed=(AppliedUndef, sympy.Derivative, At)):
        if isinstance(node, sympy.Rel | Minimum | Maximum):
            yield from _roots(node.args[0] - node.args[1], x, values, (0,))
        elif isinstance(node, Delta):
            yield from _roots(node.coordinate - node.position, x, values, (0,))
        elif node.is_Pow or isinstance(node, sympy.Abs | sympy.sign | sympy.log) or (anywhere and node.is_Add):
            yield from _roots(node if node.is_Add else node.args[0], x, values, (0,))
            yield from _roots(node.exp, x, values, (0, 1, -1)) if node.is_Pow else ()
        elif node.is_Function and not isinstance(node, AppliedUndef | sympy.Piecewise | Clip):
            yield from (root for part in node.args for root in _roots(part, x, values, (0, 1, -1)))


def _roots(level: sympy.Basic, x: Symbol, values: Mapping[Expr, Expr], heights: Sequence[int]) -> Iterator[complex]:
    if not isinstance(level, Expr) or not level.has(x) or level.has(AppliedUndef):
        return
    level = level.replace(lambda node: isinstance(node, sympy.Abs), lambda node: node.args[0]).xreplace(values)
    level = level.xreplace(dict.fromkeys(level.free_symbols - {x}, sympy.S.Zero))
    powers = [node.exp for node in walk(level) if node.is_Pow and node.has(x)]
    if not level.is_polynomial(x) or math.prod(powers) > MOST_DEGREE**2 or level.has(sympy.nan, sympy.zoo):
        return
    polynomial = sympy.Poly(sympy.nsimplify(level.evalf(), rational=True), x)
    if not 0 < (degree := polynomial.degree()) <= MOST_DEGREE:
        return
    middle = -polynomial.nth(degree - 1) / (degree * polynomial.LC())  # about which a double root keeps its digits
    for height in heights:
        coefficients = [complex(one) for one in (polynomial.shift(middle) - height).all_coeffs()]
        yield from complex(middle) + np.roots(coefficients) if np.isfinite(coefficients).all() else ()


def _edges(stated: ScalarProblem, chart: Chart, x: Symbol, region: Region | None) -> Iterator[complex]:
    for part in parts_of(region):
        if isinstance(part, Slice) and stated.coordinates[part.axis] == x:
            position = chart.position(x, sympy.Rational(part.value))
            yield from [complex(position)] if position.is_finite else []
        for sides in comparisons(part.condition) if isinstance(part, Where) else ():
            left, right = (from_formula(side, stated.coordinates) for side in sides)
            for root in _roots(left - right, x, {}, (0,)):
                if not root.imag and abs(root.real - chart.lines[x].origin) < 1:
                    yield complex(chart.position(x, sympy.Rational(root.real)))


@dataclass
class _Balance:
    """Each term is a sum of monomials in the sizes: a length for each line, and one for each function and unknown."""

    stated: ScalarProblem
    chart: Chart
    centres: Mapping[Symbol, Expr]
    values: Mapping[Expr, Expr]

    def __post_init__(self) -> None:
        self.functions = [one.applied for one in self.stated.functions]
        self.sizes = [*self.chart.lines, *self.functions, *(one.symbol for one in self.stated.unknowns)]
        first, last = (_values(self.stated, self.chart, share) for share in (0.0, 1.0))
        widths = {x: last[x] - first[x] for x in self.stated.coordinates if x in last}
        self.widths = {x: width / (1 if x == self.stated.time else sympy.pi) for x, width in widths.items()}

    def lengths(self, residuals: Sequence[Expr], widths: Mapping[Symbol, list[float]]) -> dict[Symbol, list[float]]:
        """The distances at which the largest term of an equation gives way to another."""
        rows, interior = [(np.eye(len(self.sizes)), np.zeros(len(self.sizes)), FAINT)], []
        for equation, residual in zip(self.stated.equations, residuals, strict=True):
            monomials = self._monomials(self._centred(residual))
            live = {powers: size for powers, size in monomials.items() if self._degree(powers)}
            starts = any(
                isinstance(one, Slice) and self.stated.coordinates[one.axis] == self.stated.time
                for one in parts_of(equation.region)
            )
            rows += [(*_spread(monomials), 1 / WEAK if starts else WEAK)] if monomials else []
            if is_interior(equation.region) and live:
                rows.append((*_spread(live), 1.0))
                interior.append(live)
        known = {x: np.log(own).mean() for x, own in widths.items() if own}
        known |= {one.symbol: math.log(abs(one.guess)) for one in self.stated.unknowns if one.guess}
        for size, value in known.items():
            rows.append((np.array([self._unit(size)]), np.array([value]), math.sqrt(WEAK)))
        matrix, target = (np.concatenate([row[index] * row[2] for row in rows]) for index in (0, 1))
        logarithms = np.linalg.lstsq(matrix, target)[0]
        return {
            x: [length for live in interior for length in _turns(live, logarithms, index)]
            for index, x in enumerate(self.chart.lines)
        }

    def _centred(self, residual: Expr) -> Expr:
        """With each line's coordinate measured from its centre, in closed forms."""
        kept = {node: node for node in walk(residual) if isinstance(node, AppliedUndef | sympy.Derivative | At | Over)}
        kept |= {node: node for node in residual.atoms(Along, Delta)}
        return residual.xreplace(kept | {x: x + centre for x, centre in self.centres.items()})

    def _unit(self, size: Expr | None = None) -> tuple[float, ...]:
        return tuple(float(one == size) for one in self.sizes)

    def _degree(self, powers: tuple[float, ...]) -> float:
        return sum(map(abs, powers[len(self.chart.lines) :][: len(self.functions)]))

    def _monomials(self, node: sympy.Basic) -> Monomials:
        if node in self.sizes:
            return {self._unit(node): 0.0}
        if isinstance(node, Expr) and not node.has(*self.sizes):
            value = node.xreplace(self.values).evalf()
            size = abs(value) if value.is_number and value.is_finite else sympy.S.One
            return {self._unit(): float(sympy.log(size))} if size else {}
        match node:
            case sympy.Derivative():
                return self._monomials(node.expr / sympy.Mul(*(self.widths.get(x, x) for x in node.variables)))
            case At() | Over() | Along() | sympy.Abs():
                return self._monomials(node.args[0])
            case sympy.Add() | Minimum() | Maximum() | Clip() | sympy.Piecewise():
                parts = (part[0] if isinstance(node, sympy.Piecewise) else part for part in node.args)
                return _largest([item for part in parts for item in self._monomials(part).items()])
            case sympy.Mul():
                product = {self._unit(): 0.0}
                for own in map(self._monomials, node.args):
                    product = _largest(
                        [(tuple(np.add(p, q)), a + b) for p, a in product.items() for q, b in own.items()]
                    )
                return product
            case sympy.Pow(base=base, exp=sympy.Number() as exponent):
                own = self._monomials(base)
                if exponent < 0 and own:  # far away, where the functions are small
                    leading = max(own, key=lambda powers: (-self._degree(powers), powers))
                    own = {leading: own[leading]}
                return {tuple(np.multiply(p, float(exponent))): a * float(exponent) for p, a in own.items()}
        if node.is_Function and len(node.args) == 1 and node.has(*self.functions):  # as near rest
            level = {} if node.func(sympy.S.Zero) == 0 else {self._unit(): 0.0}
            return _largest([*level.items(), *self._monomials(node.args[0]).items()])
        return {} if isinstance(node, Delta) else {self._unit(): 0.0}


def _largest(items: list[tuple[tuple[float, ...], float]]) -> Monomials:
    return dict(list(dict(sorted(items)).items())[:MOST_MONOMIALS])


def _spread(monomials: Monomials) -> tuple[np.ndarray, np.ndarray]:
    """Linear equations in the logarithms of the sizes, which say that the monomials are equal."""
    powers, sizes = np.array(list(monomials)), np.array(list(monomials.values()))
    return powers - powers.mean(axis=0), sizes.mean() - sizes


def _turns(monomials: Monomials, logarithms: np.ndarray, index: int) -> list[float]:
    """The shortest and the longest length at which another monomial takes the lead."""
    others = np.where(np.arange(len(logarithms)) == index, 0.0, logarithms)
    lines = sorted(dict(sorted((p[index], size + np.dot(p, others)) for p, size in monomials.items())).items())
    if len(lines) < 2:
        return []
    (least, first), (most, last) = lines[0], lines[-1]
    inner = min((first - size) / (power - least) for power, size in lines[1:])
    outer = max((size - last) / (most - power) for power, size in lines[:-1])
    return [math.exp(min(max(turn, -200.0), 200.0)) for turn in (inner, outer)]
