"""The form of each function toward an infinite end: what it grows like, and how fast the rest must fall.

A stated limit of a derivative is built into the form. The rest is made to fall just as fast as the file's integrals
and limits need, since any error that is left at infinity would make them diverge.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import sympy
from sympy import Expr
from sympy.core.function import AppliedUndef

from pinnc.geometry import Region
from pinnc.model import bodies
from pinnc.model.asymptotics import BLUR, Unsettled
from pinnc.model.chart import Chart
from pinnc.model.faults import Fault
from pinnc.model.lines import End, Far, Form
from pinnc.model.mapping import Change
from pinnc.model.nodes import Along, At, Over, differentiate, substitute, unfold_fluxes, walk
from pinnc.model.problem import Equation, ScalarProblem
from pinnc.model.regions import is_interior

MOST_POWER = 8
DIGITS_TYPED = 1e-6  # by which a limit that is written as a decimal may miss the one that the equations have


@dataclass(frozen=True)
class _Limit:
    """The derivative of that order along the line tends to `value`."""

    order: int
    value: Expr


class Tails:
    """`powers` are those of each function's `Form`, at each end."""

    def __init__(self, stated: ScalarProblem, chart: Chart) -> None:
        self.stated, self.chart = stated, chart
        self.plain = Change(chart, stated.domain, stated.coordinates)
        self.ends = self.plain.ends
        self.conditions: list[tuple[End, Equation, Region]] = [
            (end, equation, part)
            for equation in stated.equations
            for part, end in self.ends.parts(equation.region)
            if part and end
        ]
        self.limits: dict[tuple[Expr, End], _Limit] = {}
        for end, equation, part in self.conditions:
            for function, limit in self._stated_limit(end, equation, part):
                if (known := self.limits.get((function, end))) is None or limit.order < known.order:
                    self.limits[function, end] = limit
        self.powers = {
            (one.applied, end): min(1 - known.order, 0) if (known := self.limits.get((one.applied, end))) else 0
            for one in stated.functions
            for end in chart.ends
            if end.coordinate in one.applied.args
        }
        for end in chart.ends:
            self._grow(end)
            self._tighten(end)
        for expression in self._demands():
            self._settle(expression)

    def _stated_limit(self, end: End, equation: Equation, part: Region) -> Iterator[tuple[Expr, _Limit]]:
        """From a condition on the whole of an end that is linear in one derivative along the line, and in no more."""
        stated, x = self.stated, end.coordinate
        residual = self.ends.facing(equation.residual, end)
        reads, axis = stated.reads(residual), stated.coordinates.index(x)
        if (
            len(reads) != 1
            or set(reads[0].axes) - {axis}
            or not bodies.lies_in(stated.domain, self.ends.face(end), part)
        ):
            return
        (function,) = (one.applied for one in stated.functions if one.name == reads[0].function)
        order, symbol = len(reads[0].axes), sympy.Dummy(real=True)
        local = residual.xreplace({sympy.diff(function, (x, order)): symbol})
        if stated.reads(local) or local.has(Over, Along) or (slope := differentiate(local, symbol)).has(symbol, x):
            return
        value = -local.xreplace({symbol: sympy.S.Zero}) / slope
        settled = self.ends.approach(end).limit(self.plain(value)) if value.has(x) else value
        if settled is not None and not self.plain.chart.stretches.keys() & settled.free_symbols:
            yield function, _Limit(order, settled)
        elif not (order and value.has(x)):
            yield function, _Limit(order, value)

    def charted(self, powers: dict[tuple[Expr, End], int]) -> Chart:
        forms = {}
        for function in dict.fromkeys(function for function, _ in powers):
            own = {end: power for (one, end), power in powers.items() if one == function}
            forms[function] = Form(self._base(function, own), own)
        return replace(self.chart, forms=forms)

    def _base(self, function: Expr, powers: dict[End, int]) -> Expr:
        """A value that the rest can take by itself is left to it."""
        limits = {end: limit for end in powers if (limit := self.limits.get((function, end)))}
        parts = {}
        for end, limit in limits.items():
            x, (centre, _, _) = end.coordinate, self.chart.stretches[end.coordinate]
            if limit.value != 0 and (limit.order or powers[end] or limit.value.has(x)):
                parts[end] = limit.value * (x - centre) ** limit.order / math.factorial(limit.order)
        if len(set(parts.values())) < 2 and (len(parts) in (0, len(limits))):
            return next(iter(parts.values()), sympy.S.Zero)
        if len({end.coordinate for end in limits}) > 1:
            message = f"`{function.name}` has limits along two lines, which differ"
            raise Fault(message, "subtract a closed form that has these limits, and solve for what is left")
        (x,) = {end.coordinate for end in parts}
        centre, length, _ = self.chart.stretches[x]
        return sympy.Add(*(part * (1 + end.way * sympy.tanh((x - centre) / length)) / 2 for end, part in parts.items()))

    def _change(self, powers: dict[tuple[Expr, End], int]) -> Change:
        return Change(self.charted(powers), self.stated.domain, self.stated.coordinates)

    def _grow(self, end: End) -> None:
        """Lets functions with no stated limit grow, where data would else outgrow all that they can do."""
        along = [one for one in self.stated.equations if self.ends.runs_to(one.region, end)]
        along += [equation for own, equation, _ in self.conditions if own == end]
        for equation in sorted(along, key=lambda one: not is_interior(one.region)):
            free = [key for key in self.powers if key[1] == end and equation.residual.has(key[0])]
            free = [key for key in free if key not in self.limits]
            for _ in range(MOST_POWER if free else 0):
                change = self._change(self.powers)
                try:
                    residual = change(change.ends.facing(equation.residual, end))
                except Fault:  # which is raised again at its line, if the final forms leave it
                    break
                approach = change.ends.approach(end)
                if not approach.order(residual) < approach.felt_order(residual) - BLUR:
                    break
                self.powers |= {key: self.powers[key] - 1 for key in free}

    def _residuals(self, change: Change, end: End) -> Iterator[tuple[Equation, Expr]]:
        """Of the equations that hold on the way to an end. A fault is raised again when they are mapped."""
        for equation in self.stated.equations:
            if self.ends.runs_to(equation.region, end) and end.coordinate in equation.residual.free_symbols:
                with contextlib.suppress(Fault):
                    yield equation, change(equation.residual)

    def _tighten(self, end: End) -> None:
        """Builds stated values in too, if the functions then reach them faster than 1/distance.

        They do if their highest derivative fades from each equation, and no data outlast them. Otherwise a sliver at
        the end could meet the limit, and leave the rest of the line a false one.
        """
        x, own = end.coordinate, {key: limit for key, limit in self.limits.items() if key[1] == end}
        keys = [key for key, limit in own.items() if not (limit.order or limit.value.has(x))]
        if not keys or len(self.chart.lines) > 1:
            return
        change = self._change(powers := self.powers | dict.fromkeys(keys, 1))
        approach, functions = change.ends.approach(end), [function for function, _ in keys]
        for _, residual in self._residuals(change, end):
            slopes = {one: one.variables.count(x) for one in residual.atoms(sympy.Derivative) if one.expr in functions}
            felt, highest = approach.felt_order(residual), max(slopes.values(), default=0)
            leads = (
                approach.felt_order(residual, one) - count for one, count in slopes.items() if count == highest > 0
            )
            if not approach.order(residual) > felt - BLUR or any(order < felt + BLUR for order in leads):
                return
        self.powers = powers

    def contradictions(self) -> Iterator[tuple[Equation, End]]:
        """Where no derivative along the line is left in an equation at its end, the limits themselves must meet it."""
        change, unknowns = self._change(self.powers), [one.symbol for one in self.stated.unknowns]
        for end in self.chart.ends:
            approach, known = change.ends.approach(end), dict[Expr, Expr]()
            for (function, own), limit in self.limits.items():
                if own == end and not limit.order and not self.powers[function, end]:
                    value = approach.limit(change(limit.value - change.chart.forms[function].base))
                    known |= {} if value is None else {function: value}
            levels = {one.applied: known.get(one.applied, sympy.S.Zero) for one in self.stated.functions}
            for equation, residual in self._residuals(change, end):
                factor = change.ends.evening(residual, equation.region)
                rest = substitute(unfold_fluxes(residual), levels)
                lead = approach.limit(factor * (unfold_fluxes(residual) - rest))
                if (
                    not lead
                    or lead.has(At, Over, Along)
                    or any(end.coordinate in one.variables for one in lead.atoms(sympy.Derivative))
                ):
                    continue
                if rest.has(*unknowns, *(law.symbol for law in self.stated.laws)):
                    continue
                if (left := approach.limit(factor * rest)) is None:
                    yield from [(equation, end)] if approach.order(factor * rest) < BLUR else []
                elif lead.atoms(AppliedUndef) <= known.keys():
                    doubled = substitute(lead, {function: 2 * value for function, value in known.items()})
                    yield from [(equation, end)] if approach.size(left) > DIGITS_TYPED * approach.size(doubled) else []

    def _demands(self) -> Iterator[Expr]:
        """Every integral and limit, the inner ones first."""
        stated = self.stated
        every = [one.residual for one in stated.equations]
        every += [one.expression for one in stated.reports.values()] + [one.expression for one in stated.observations]
        normed = [one for one in stated.functions if stated.spectrum and one.name in stated.spectrum.normed]
        every += [Over(stated.girth * one.applied**2, one.region, stated.space) for one in normed]
        yield from (node for node in reversed(list(walk(sympy.Tuple(*every)))) if isinstance(node, Over | Along))
        for end, equation, _ in self.conditions:
            yield Far(self.ends.facing(equation.residual, end), self.ends.face(end), [end.coordinate])

    def _unsettled(self, powers: dict[tuple[Expr, End], int], expression: Expr) -> Unsettled | None:
        try:
            self._change(powers)(expression)
        except Unsettled as fault:
            return fault
        except Fault:  # which is raised again at its line, when the problem is mapped
            pass
        return None

    def _settle(self, expression: Expr) -> None:
        """Raises the least powers that will do. Only if that fails is a function with no limit taken to vanish."""
        for _ in self.chart.ends:
            if (fault := self._unsettled(self.powers, expression)) is None:
                return
            read = [key for key in self.powers if key[1] == fault.end and fault.expression.has(key[0])]
            limits = {key: self.limits.get(key) for key in read}
            valued = [key for key, limit in limits.items() if limit and not limit.order]
            others = [key for key, limit in limits.items() if not limit or (limit.order and limit.value == 0)]
            if not (
                self._raised(valued, expression, fault.end) or self._raised(others + valued, expression, fault.end)
            ):
                return

    def _raised(self, keys: Sequence[tuple[Expr, End]], expression: Expr, end: End) -> bool:
        def serves(powers: dict[tuple[Expr, End], int]) -> bool:
            return (fault := self._unsettled(powers, expression)) is None or fault.end != end

        trials = (self.powers | {key: max(power, self.powers[key]) for key in keys} for power in range(1, MOST_POWER))
        if not keys or (powers := next(filter(serves, trials), None)) is None:
            return False
        for key in keys:
            while powers[key] > self.powers[key] and serves(lower := powers | {key: powers[key] - 1}):
                powers = lower
        self.powers = powers
        return True
