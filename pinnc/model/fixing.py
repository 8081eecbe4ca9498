"""From a problem whose size varies to an ordinary one on the fixed domain of its chart."""

from collections.abc import Mapping
from dataclasses import replace

import sympy
from sympy import Expr, Symbol

from pinnc.diagnostics import SourceSpan
from pinnc.geometry import Region, Slice, Whole
from pinnc.geometry.regions import sliced_axes
from pinnc.model import sampled_checks
from pinnc.model.bounds import folded
from pinnc.model.calculus import holds_function, holds_unknown
from pinnc.model.chart import Chart
from pinnc.model.faults import Faults
from pinnc.model.mapping import Change
from pinnc.model.nodes import Abs, at, differentiate, normal, substitute, unfold_fluxes
from pinnc.model.problem import Equation, Function, Measured, ScalarProblem, Stated, Unknown
from pinnc.model.regions import is_interior
from pinnc.model.scope import Scope
from pinnc.model.shapes import rational
from pinnc.model.unbounded import as_rest, at_ends


def on_fixed_domain(stated: ScalarProblem, scope: Scope, faults: Faults) -> ScalarProblem:
    if scope.frame.change is None:
        return stated
    fixing = _Fixing(stated, scope.frame.change, scope, faults)
    problem = replace(
        stated,
        functions=tuple(map(fixing.function, stated.functions)),
        unknowns=tuple(map(fixing.unknown, stated.unknowns)),
        equations=tuple(part for one in stated.equations for part in fixing.equations(one)),
        minimize=stated.minimize and fixing.number(stated.minimize),
        bounds=tuple(map(fixing.number, stated.bounds)),
        observations=tuple(map(fixing.observed, stated.observations)),
        guesses=fixing.guesses(),
        exact={name: fixing.exact(known) for name, known in stated.exact.items()},
        reports={name: fixing.number(report) for name, report in stated.reports.items()},
        chart=scope.frame.chart,
    )
    faults.stop_if_any()
    # A limit that becomes a control's own bound has no multiplier, and so needs no weight.
    limits = {
        replace(one, expression=fixing.mapped(one.expression, one.region, one.span)): one for one in stated.limits
    }
    faults.stop_if_any()
    problem = folded(replace(problem, limits=tuple(limits)))
    weights = (weight(stated, fixing.change, one.expression, one.region) for one in problem.limits)
    return replace(
        problem,
        limits=tuple(
            replace(one, expression=w * one.expression) for one, w in zip(problem.limits, weights, strict=True)
        ),
        unmapped=replace(stated, limits=tuple(limits[one] for one in problem.limits)),
    )


def weight(problem: ScalarProblem, change: Change, expression: Expr, region: Region | None) -> Expr:
    """The user's measure for each unit of the fixed one, where an equation or a bound is paired with a multiplier.

    With this factor in it, the multiplier on the fixed domain is the user's. Those on the boundary have no names.
    """
    if region is None or problem.domain.on_boundary(region):
        return sympy.S.One
    axes = {axis for axis, x in enumerate(problem.coordinates) if x in expression.free_symbols}
    spanned = (problem.coordinates[axis] for axis in axes.difference(*sliced_axes(region)))
    return sympy.Mul(*map(change.scale, spanned)) * change(problem.girth_on(axes)) / problem.girth_on(axes)


class _Fixing:
    def __init__(self, stated: ScalarProblem, change: Change, scope: Scope, faults: Faults) -> None:
        self.stated, self.change, self.scope, self.faults = stated, change, scope, faults
        self.chart: Chart = change.chart
        self.sizes = [self.unknown(one) for one in stated.unknowns if one.symbol in self.chart.unknowns]

    def mapped(self, expression: Expr, region: Region | None, span: SourceSpan) -> Expr:
        with self.faults.gathered(span):
            expression = self.change(expression)
            sampled_checks.check_tables(self.scope, expression, region, self.sizes)
        return expression

    def function(self, function: Function) -> Function:
        own = function.applied.args
        for x in own:
            if x in self.chart.stretches and (t := self.stated.time) in self.chart.stretches[x].sizes and t not in own:
                message = f"`{function.group}` does not depend on `{t}`, and the range of `{x}` does"
                self.faults.add(message, function.span, f"declare it as a function of `{t}` too")
        lower, upper = (self.mapped(end, function.region, function.span) for end in (function.lower, function.upper))
        if holds_unknown(self.scope, sympy.Tuple(lower, upper)):
            message = f"the bounds of `{function.group}` vary along a coordinate whose size is unknown"
            hint = "bound a control between constants, and multiply it by what varies in the equations"
            self.faults.add(message, function.span, hint)
        return replace(function, lower=lower, upper=upper)

    def unknown(self, unknown: Unknown) -> Unknown:
        """With bounds that keep a size from changing its sign, if that size is linear in this unknown alone."""
        lower, upper = unknown.lower, unknown.upper
        for x, stretch in (item for item in self.chart.stretches.items() if item[0] not in self.chart.lines):
            symmetry, axis = self.stated.domain.symmetry, self.stated.coordinates.index(x)
            inner = self.chart.position(x, rational(self.stated.domain.lower[axis]))
            for size in (stretch.scale, *([inner] if symmetry and symmetry.radial == axis else [])):
                slope, rest = differentiate(size, unknown.symbol), size.xreplace({unknown.symbol: sympy.S.Zero})
                if slope.is_number and rest.is_number and slope != 0:
                    root = float(-rest / slope)
                    lower, upper = (max(lower, root), upper) if slope > 0 else (lower, min(upper, root))
        return replace(unknown, lower=lower, upper=upper)

    def equations(self, equation: Equation) -> list[Equation]:
        """One for its limit at each infinite end, and one for the rest of its region."""
        parts = []
        with self.faults.gathered(equation.span):
            parts = list(at_ends(equation, self.change, self.scope))
        return [part if is_mapped else self.equation(part) for part, is_mapped in parts]

    def equation(self, equation: Equation) -> Equation:
        factor = weight(self.stated, self.change, equation.residual, equation.region) if self.stated.minimize else 1
        lhs, rhs = (self.mapped(side, equation.region, equation.span) for side in (equation.lhs, equation.rhs))
        factor *= self.change.ends.evening(lhs - rhs, equation.region)
        region = equation.region
        if region is None and self.scope.frame.free(lhs, rhs):
            region = Whole()
        if isinstance(region, Slice) and self._moves_an_end(equation, region):
            place = {self.stated.space[0]: rational(region.value), normal(0): self._outward(region)}
            lhs, rhs, region = at(lhs, place), at(rhs, place), Whole()
        return replace(equation, lhs=times(factor, lhs), rhs=times(factor, rhs), region=region)

    def _moves_an_end(self, equation: Equation, region: Slice) -> bool:
        """Whether it is the first law for an end's speed. As an equation in time alone, windows can take it."""
        stated = self.stated

        def speeds(one: Equation) -> set[str]:
            return {read.function for read in stated.reads(one.residual) if read.axes and read.function in ends}

        ends = {size.name for size in self.chart.sizes if size.is_Function}
        if stated.minimize or not (own := speeds(equation)) or not stated.domain.on_boundary(region):
            return False
        laws = [one for one in stated.equations if speeds(one) & own]
        if any(one.region == Whole() and stated.space[0] not in one.residual.free_symbols for one in laws):
            return False
        on_ends = (one for one in laws if isinstance(one.region, Slice) and one.region.axis == region.axis)
        return equation.label == next(on_ends).label

    def _outward(self, end: Slice) -> int:
        return 1 if end.value == self.stated.domain.upper[0] else -1

    def number(self, stated: Stated) -> Stated:
        return replace(stated, expression=self.mapped(stated.expression, None, stated.span))

    def _sought(self, expression: Expr) -> list[Symbol]:
        return [x for x in self.scope.frame.free(expression) if self.chart.is_sought(x)]

    def observed(self, measured: Measured) -> Measured:
        """Along an axis of unknown size the points keep the user's coordinate, and the expression reads elsewhere."""
        expression = self.mapped(measured.expression, Whole(), measured.span)
        place = {x: self.chart.fixed(x) for x in self._sought(measured.expression)}
        if any(holds_function(self.scope, value) for value in place.values()):
            message = f"`{measured.label}` cannot be observed at fixed places while an end moves with a field"
            self.faults.add(message, measured.span, "observe the end itself, or a value at an end")
        # A size of space holds the user's time, which the points give only if that size is unknown too.
        known = {t: self.change.old(t) for t in self.chart.stretches if not self.chart.is_sought(t)}
        place = {
            x: (x - self.chart.stretches[x].offset.xreplace(known)) / self.chart.stretches[x].scale.xreplace(known)
            for x in place
        }
        return replace(measured, expression=at(expression, place))

    def exact(self, known: Stated | Measured) -> Stated | Measured:
        if isinstance(known, Stated):
            return replace(known, expression=self.mapped(known.expression, Whole(), known.span))
        if self._sought(known.expression):
            message = "`exact` cannot come from a file where the size of the domain is still to be found"
            self.faults.add(message, known.span, "give a formula, or compare with the file by `pinnc eval`")
        return known

    def guesses(self) -> dict[str, Stated]:
        """An end that moves starts where a condition puts it, or else at unit distance. Other guesses use that."""
        found = {name: self.number(guess) for name, guess in self.stated.guesses.items()}
        for one in self.stated.functions:
            if guess := found.get(one.name):
                found[one.name] = replace(guess, expression=as_rest(self.change, one.applied, guess.expression))
        ends = [one for one in self.stated.functions if one.applied in self.chart.sizes]
        starts = {end.applied: start for end in ends if (start := self._start(end.applied))}
        for end in ends:
            first = found.setdefault(end.name, starts.get(end.applied) or Stated(self._apart(end.applied), end.span))
            if first.expression.has(*(other.applied for other in ends)):
                message = "the `guess` for an end cannot depend on another"
                self.faults.add(message, first.span, "use only coordinates and `param`s")
        guessed = {end.applied: found[end.name] for end in ends}
        hint = "start a little later, with a small size from a similarity solution or an estimate"
        if self._has_size(starts, "the domain has no positive size at this instant", hint):
            self._has_size(guessed, "the domain has no positive size at this guess", "give each end a `guess`")
        values = {end: guess.expression for end, guess in guessed.items()}
        return {
            name: replace(g, expression=substitute(unfold_fluxes(g.expression), values)) for name, g in found.items()
        }

    def _has_size(self, ends: Mapping[Expr, Stated], message: str, hint: str) -> bool:
        numbers = {one.symbol: rational(one.guess) for one in self.stated.unknowns}
        for stretch in self.chart.on_fixed_domain.values() if ends else ():
            size = substitute(stretch.scale, {end: one.expression for end, one in ends.items()}).xreplace(numbers)
            if not sampled_checks.is_positive(self.scope, size):
                self.faults.add(message, next(iter(ends.values())).span, hint)
                return False
        return True

    def _start(self, end: Expr) -> Stated | None:
        """From a condition such as `s = 1 at t = 0`."""
        stated = self.stated
        for equation in stated.equations:
            if isinstance(region := equation.region, Slice) and region.axis == stated.domain.space:
                for left, right in ((equation.lhs, equation.rhs), (equation.rhs, equation.lhs)):
                    if left == end and not holds_function(self.scope, right) and not right.has(*stated.space):
                        return Stated(at(self.change(right), {end.args[0]: rational(region.value)}), equation.span)
        return None

    def _apart(self, end: Expr) -> Expr:
        (stretch,) = (one for one in self.chart.on_fixed_domain.values() if end in one.sizes)
        way = -1 if stretch.scale.diff(end).is_negative else 1
        others = dict.fromkeys((one for one in stretch.sizes if one.is_Function), sympy.S.Zero)
        return way * (1 + Abs(stretch.scale.xreplace(others)))


def times(factor: Expr, side: Expr) -> Expr:
    """The product, with the factor cancelled against each term's own."""
    return sympy.Add(*(factor * term for term in sympy.Add.make_args(side)))


def drifts(problem: ScalarProblem, function: Function) -> list[tuple[Symbol, Expr, Expr]]:
    """Each coordinate whose size is solved for, with the function's slope along it and its value, on the fixed domain.

    Where that value is off, so is the function at the user's point, by the slope times as much.
    """
    if (change := problem.change()) is None or not is_interior(function.region):
        return []
    sought = filter(change.chart.is_sought, function.applied.args)
    return [(x, change(differentiate(function.applied, x)), change(x)) for x in sought]
