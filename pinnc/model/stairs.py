"""Writes `floor` and `mod` of the coordinates as cases, one for each step in the domain.

Every later stage then meets their jumps as it meets those of `if`, and no pulse is too narrow to be found. A staircase
of the solution or of an unknown number has no known steps, and stays a switch that turns at each whole number.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import sympy
from sympy.core.function import AppliedUndef

from pinnc.geometry import Region
from pinnc.model.faults import Fault, Faults
from pinnc.model.functions import STAIRS, Listed, floor
from pinnc.model.limits import MAX_TERMS
from pinnc.model.nodes import Along, Over, differentiate, rebuilt, substitute, walk
from pinnc.model.problem import ScalarProblem, Stated
from pinnc.model.ranges import Range, range_of
from pinnc.model.scope import Scope

SLACK = 1e-12  # by which rounding may move the end of a range past a whole number
Ranges: TypeAlias = Mapping[sympy.Symbol, Range]


class _Step(NamedTuple):
    """Where some conditions hold, an expression has this `value`, and the symbols keep within these `ranges`."""

    conditions: tuple[sympy.Basic, ...]
    value: sympy.Basic
    ranges: Ranges


def with_steps(
    problem: ScalarProblem, scope: Scope, faults: Faults, is_interior: Callable[[Region | None], bool]
) -> ScalarProblem:
    """The problem with the steps of all that is trained or integrated."""

    def sides(statement: Any, *names: str, closed: bool = True) -> Any:
        with faults.gathered(statement.span):
            return replace(statement, **{name: stepped(scope, getattr(statement, name), closed) for name in names})
        return statement

    def number(stated: Stated) -> Any:
        return sides(stated, "expression")

    return replace(
        problem,
        functions=tuple(sides(one, "lower", "upper") for one in problem.functions),
        equations=tuple(sides(one, "lhs", "rhs", closed=not is_interior(one.region)) for one in problem.equations),
        minimize=problem.minimize and number(problem.minimize),
        bounds=tuple(map(number, problem.bounds)),
        limits=tuple(map(number, problem.limits)),
        reports={name: number(report) for name, report in problem.reports.items()},
    )


def stepped(scope: Scope, expression: Any, closed: bool = True) -> Any:
    """Unless the place is `closed`, a step that only touches the end of the domain is left out."""
    hidden = {name: value for name, value in scope.unfolded.items() if value.has(*STAIRS)}
    if not expression.has(*STAIRS, *hidden):
        return expression
    ranges = dict(zip(scope.frame.coordinates, scope.frame.bounds, strict=True))
    return Stairs(scope.closed_form, closed).cases(substitute(expression, hidden), ranges)


class Stairs:
    def __init__(self, closed_form: Callable[[sympy.Basic], sympy.Expr], closed: bool) -> None:
        self.closed_form, self.closed = closed_form, closed

    def cases(self, node: sympy.Basic, ranges: Ranges) -> Any:
        if not node.has(*STAIRS):
            return node
        if isinstance(node, Along):
            ends = [range_of(self.closed_form(end), ranges) for end in node.args[2:]]
            inner = {**ranges, node.variable: (min(ends[0][0], ends[1][0]), max(ends[0][1], ends[1][1]))}
            limits = (self.cases(end, ranges) for end in node.args[2:])
            return Along(self.cases(node.integrand, inner), node.variable, *limits)
        if not (isinstance(node, (sympy.Rel, *STAIRS)) and self._first(node, ranges)):
            return rebuilt(node, lambda part: self.cases(part, ranges))
        alike: dict[sympy.Basic, list[sympy.Basic]] = defaultdict(list)
        for count, step in enumerate(self._steps(_Step((), node, ranges))):
            if count >= MAX_TERMS:
                raise _too_many()
            alike[self.cases(step.value, step.ranges)].append(sympy.And(*step.conditions))
        if isinstance(node, sympy.Rel):
            return sympy.Or(*(sympy.And(truth, where) for truth, places in alike.items() for where in places))
        return sympy.Add(*(sympy.Piecewise((value, sympy.Or(*own)), (0, True)) for value, own in alike.items()))

    def _first(self, node: sympy.Basic, ranges: Ranges) -> Listed | None:
        """A staircase of the coordinates that holds no other."""
        stairs = (one for one in walk(node, closed=(Over, Along)) if isinstance(one, STAIRS))
        for one in stairs:
            level = self.closed_form(one.filled(one.entry.steps))
            known = level.free_symbols <= ranges.keys() and not level.has(AppliedUndef, Over, Along)
            if known and not any(part.has(*STAIRS) for part in one.args):
                return one
        return None

    def _steps(self, whole: _Step) -> Iterator[_Step]:
        if (stair := self._first(whole.value, whole.ranges)) is None:
            yield whole._replace(value=self._decided(whole.value))
            return
        quotient = stair.filled(stair.entry.steps)
        level = self.closed_form(quotient)
        lower, upper = range_of(level, whole.ranges)
        if not upper - lower <= MAX_TERMS:
            raise _too_many(math.isfinite(upper - lower))
        slack = SLACK * max(abs(lower), abs(upper), 1.0)
        first = math.floor(lower + slack)
        last = max(first, math.floor(upper + (slack if self.closed else -slack)))
        defined = stair.filled(stair.entry.defined) if stair.entry.defined else stair
        for step in range(first, last + 1):
            ends = [(sympy.Ge, step)] * (step > first) + [(sympy.Lt, step + 1)] * (step < last)
            conditions, ranges = _within(level, ends, whole.ranges)
            value = substitute(whole.value, {stair: defined.xreplace({floor(quotient): sympy.Integer(step)})})
            yield from self._steps(_Step((*whole.conditions, *conditions), value, ranges))

    def _decided(self, value: sympy.Basic) -> sympy.Basic:
        """A comparison of `param`s is true or false, so that the steps on which it holds make one material."""
        return truth if isinstance(value, sympy.Rel) and (truth := self.closed_form(value)).is_Atom else value


def _within(level: sympy.Expr, ends: list[tuple[Any, int]], ranges: Ranges) -> tuple[list[sympy.Basic], Ranges]:
    """The conditions that a level is between its ends, and the narrower ranges. A straight one bounds its symbol."""
    x, *others = level.free_symbols or [None]
    if not ends or others or not level.is_polynomial(x) or not (slope := differentiate(level, x)).is_number:
        return [relation(level, end) for relation, end in ends], ranges
    (lower, upper), conditions = ranges[x], []
    for relation, end in ends:
        place = (end - level.xreplace({x: sympy.S.Zero})) / slope
        conditions.append(relation(x, place) if slope > 0 else relation(place, x))
        above = (relation is sympy.Ge) == bool(slope > 0)
        lower, upper = (max(lower, float(place)), upper) if above else (lower, min(upper, float(place)))
    return conditions, {**ranges, x: (lower, upper)}


def _too_many(bounded: bool = True) -> Fault:
    if bounded:
        hint = "shorten the domain, or put the mean over a period in its place"
        return Fault(f"`floor` or `mod` takes more than {MAX_TERMS:,} steps here", hint)
    return Fault("the steps of `floor` or `mod` cannot be counted here", "bound its argument with `clip(z, lo, hi)`")
