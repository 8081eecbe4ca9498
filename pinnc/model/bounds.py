"""Pointwise bounds, brought to their plainest form: bounds on numbers, bounds of controls, or smooth limits."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import sympy

from pinnc.geometry import Both, Either, Region, Slice, Whole
from pinnc.model.nodes import Maximum, Minimum, differentiate, is_normal
from pinnc.model.problem import Equation, Function, Limit, ScalarProblem


def points_of(
    coordinates: Sequence[sympy.Symbol], region: Region, free: Collection[sympy.Symbol]
) -> list[dict[sympy.Symbol, sympy.Expr]] | None:
    """The places of a region that fixes all the `free` coordinates, or None if it leaves any open."""
    places = []
    for part in region.parts if isinstance(region, Either) else (region,):
        slices = part.parts if isinstance(part, Both) else (part,)
        place = {coordinates[one.axis]: sympy.Rational(str(one.value)) for one in slices if isinstance(one, Slice)}
        if len(place) < len(slices) or not place.keys() >= set(free):
            return None
        places.append(place)
    return places


def sides(excess: sympy.Expr) -> list[sympy.Expr]:
    """`abs(z) - c` is at most 0 if `z - c` and `-z - c` both are, and those have no kink."""
    for term in sympy.Add.make_args(excess):
        factor, rest = term.as_coeff_Mul()
        if factor > 0 and isinstance(rest, sympy.Abs):
            return [side for way in (1, -1) for side in sides(excess - term + way * factor * rest.args[0])]
    return [excess]


def folded(problem: ScalarProblem) -> ScalarProblem:
    """`u <= 1` on all of a control's region is a bound of that control, which then holds exactly."""
    taken = list(narrowings(problem))
    controls, gone = {one.name: one for _, one in taken}, {limit for limit, _ in taken}
    return replace(
        problem,
        functions=tuple(controls.get(one.name, one) for one in problem.functions),
        limits=tuple(one for one in problem.limits if one not in gone),
    )


def narrowings(problem: ScalarProblem) -> Iterator[tuple[Limit, Function]]:
    """Each limit that is such a bound, and its control with all the bounds so far."""
    functions = {one.name: one for one in problem.functions}
    for limit in problem.limits:
        reads = problem.reads(limit.expression)
        if len(reads) == 1 and (bounded := _within(problem, functions[reads[0].function], limit)):
            functions[bounded.name] = bounded
            yield limit, bounded


def _within(problem: ScalarProblem, control: Function, limit: Limit) -> Function | None:
    value = sympy.Dummy(real=True)
    excess = limit.expression.xreplace({control.applied: value})
    if control.role != "control" or limit.region not in (Whole(), control.region):
        return None
    if limit.expression.has(sympy.Derivative) or not (slope := differentiate(excess, value)).is_Number or not slope:
        return None
    end = -excess.xreplace({value: sympy.S.Zero}) / slope
    foreign = {*problem.coordinates, *(one.symbol for one in problem.unknowns)} - set(control.applied.args)
    if end.free_symbols & foreign or any(map(is_normal, end.free_symbols)) or problem.reads(end):
        return None
    if slope > 0:
        return replace(control, upper=Minimum(control.upper, end))
    return replace(control, lower=Maximum(control.lower, end))


def obstacles(problem: ScalarProblem, equation: Equation) -> tuple[sympy.Expr, list[tuple[int, sympy.Expr]]]:
    """The innermost argument of nested `min` and `max`, and each other one with 1 for a `min` and -1 for a `max`."""

    def order(part: sympy.Expr) -> int:
        return max((len(read.axes) for read in problem.reads(part)), default=-1)

    inner, found = equation.residual.as_coeff_Mul()[1], []
    while isinstance(inner, Minimum | Maximum) and inner.free_symbols & set(problem.coordinates):
        gap, operator = sorted(inner.args, key=order)
        if not 0 <= order(gap) < order(operator):
            break
        found.append((1 if isinstance(inner, Minimum) else -1, gap))
        inner = operator
    return inner, found
