"""Whether only the past decides the future, and the times at which a window must end."""

import bisect
import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import sympy
from sympy.core.function import AppliedUndef

from pinnc import policy
from pinnc.formula import Formula, axes_of, parameters_of
from pinnc.geometry import Both, Boundary, Either, Except, Interface, Region, Slice, Where, Whole
from pinnc.geometry.instants import Moving, at_instant
from pinnc.geometry.regions import shapes_of
from pinnc.model.nodes import NUDGE, Along, At, Maximum, Minimum, Over, Table, walk
from pinnc.model.problem import Equation
from pinnc.plan.details import MOST_FOCI, Spot
from pinnc.plan.enrichments.kinks import breaks_in, limits
from pinnc.plan.heights import Data, heights
from pinnc.plan.operators import OPAQUE, Operators, boundaries
from pinnc.plan.pulses import straight
from pinnc.spec import Windows

MOST_KNOTS = (2000, 200)  # of a table in time, without space and with it; more make it a smooth curve
PULSE = 4  # half widths, from its middle to the stops before and after it
ELSEWHERE = "read elsewhere"
UNWATCHED = 1 / 48  # of the time, for a window: its nodes then see what is a few thousandths of it wide
SCAN = 2**17  # instants at which a switch is looked for


def windows(operators: Operators, spots: Sequence[Spot]) -> Windows | None:
    """None unless all conditions at an instant hold at one end of time, or are jumps, and nothing reads ahead.

    An optimality system has windows too, where patches in space and time together would be too large.
    """
    problem, domain = operators.problem, operators.domain
    if (
        domain.time is None
        or (problem.cost and domain.space < 2)
        or problem.objectives
        or problem.observations
        or problem.unknowns
    ):
        return None
    if (domain.space and domain.ranges) or any(one.region is None for one in problem.equations):
        return None
    times = {one.label: _instant(one.region, domain.space) for one in problem.equations}
    instants = {label: time for label, time in times.items() if time is not None}
    starts = {instants[one.label] for one in problem.equations if one.label in instants and not one.is_jump}
    in_space = [spot for spot in spots if spot.radii.keys() != {domain.space}]
    if (len(starts) != 1 and not problem.cost) or not starts <= set(domain.time) or len(in_space) > MOST_FOCI:
        return None
    orders = {one.name: _order(operators, one.name) for one in problem.functions}
    if not (any(orders.values()) and all(spot.boxed for spot in in_space)):
        return None
    if not all(_is_local(operators, one, times[one.label], orders) for one in problem.equations):
        return None
    lasting = [one for one in problem.equations if one.label not in instants]
    if not _are_gauges(operators, [one for one in lasting if _is_inner(operators, one)], lasting):
        return None
    stops = _distinct([*domain.time, *instants.values()], _marks(operators), domain.time)
    # A window that ends in the middle of a pulse cannot miss it.
    pulses = [(spot.middle[domain.space], spot.radii[domain.space]) for spot in spots if domain.space in spot.radii]
    unmarked = [(at, half) for at, half in pulses if not _lies_between(stops, at - 1.01 * half, at + 1.01 * half)]
    around = (float(at + side * half) for at, half in unmarked for side in (-PULSE, 0, PULSE))
    stops = _distinct(stops, around, domain.time)
    pins = tuple(one.label for one in lasting if _is_pin(operators, one))
    found = {one.label: _heights(operators, one) for one in lasting}
    watched = {label: kept for label, own in found.items() if (kept := tuple(filter(_is_followed, own)))}
    widest = 1.0 if all(_is_followed(height) for own in found.values() for height in own) else UNWATCHED
    if problem.cost and not _runs_two_ways(operators, instants, orders, stops):
        return None
    order = tuple(stops if stops[0] in starts else stops[::-1])
    return Windows(order, instants, pins, problem.has_impulses, watched, widest, bool(problem.cost))


def _runs_two_ways(
    operators: Operators, instants: Mapping[str, float], orders: Mapping[str, int], stops: Sequence[float]
) -> bool:
    """Whether each rate is of the first order, with one condition at its own end, and no region changes with time."""
    problem, domain = operators.problem, operators.domain
    ends = {one.name: stops[-(one.role == "adjoint")] for one in problem.functions}
    started = []
    for equation in problem.equations:
        assert equation.region is not None
        if (instant := instants.get(equation.label)) is not None:
            own = [read for read in problem.reads(equation.residual) if ends[read.function] == instant]
            if len(own) != 1 or own[0].axes or equation.region != Slice(domain.space, instant):
                return False
            started.append(own[0].function)
        elif len({at_instant(domain, equation.region, sum(span) / 2) for span in itertools.pairwise(stops)}) > 1:
            return False
    whole = all(one.applied.args == problem.coordinates and one.region == Whole() for one in problem.functions)
    return whole and max(orders.values()) == 1 and sorted(started) == sorted(name for name in orders if orders[name])


def _instant(region: Region | None, axis: int) -> float | None:
    match region:
        case Slice(own, value) if own == axis:
            return value
        case Where(inner, _) | Except(inner, _):
            return _instant(inner, axis)
        case Both(parts):
            return next((time for part in parts if (time := _instant(part, axis)) is not None), None)
    return None


def _order(operators: Operators, function: str) -> int:
    lasting = (one for one in operators.all if _instant(one.region, operators.domain.space) is None)
    reads = (read for one in lasting for read in one.coefficients if read.function == function)
    return max((read.axes.count(operators.domain.space) for read in reads), default=0)


def _is_local(operators: Operators, equation: Equation, instant: float | None, orders: dict[str, int]) -> bool:
    """Whether a window can take all that it reads. With no space, that may be the past: the solve checks that it is."""
    problem, domain, region = operators.problem, operators.domain, equation.region
    expression, time = problem.written_out(equation.residual), problem.time
    nodes = list(walk(expression))
    places = [node.place for node in nodes if isinstance(node, At)]
    assert region is not None and domain.time is not None
    try:
        at_instant(domain, region, sum(domain.time) / 2 if instant is None else instant)
    except Moving:
        return False
    if any(isinstance(node, Over) for node in nodes):
        return False
    if instant is not None:
        stated = all(read.axes.count(domain.space) < (orders[read.function] or 1) for read in problem.reads(expression))
        beside = all(place.keys() == {time} and place[time].has(NUDGE) for place in places)
        return stated and beside and not expression.has(Along) and domain.dimension(region) == domain.space
    if domain.axes == 1:
        return True
    # At a free boundary the rate drops out of the equation. One factor cannot serve both sides as that moves.
    rates = (problem.reads(node) for node in nodes if isinstance(node, Minimum | Maximum))
    if domain.space and any(domain.space in read.axes for reads in rates for read in reads):
        return False
    timeless = all(time not in place and not any(value.has(time) for value in place.values()) for place in places)
    return timeless and not (expression.has(Along) or (places and domain.ranges))


def _is_pin(operators: Operators, equation: Equation) -> bool:
    """Such as `p(x = 0, y = 0) = 0`. A function of time alone is trained as a field, so its equation is none."""
    problem = operators.problem
    expression = problem.written_out(equation.residual)
    lumped = {one.name for one in problem.functions if not set(problem.space) & set(one.applied.args)}
    everywhere = lumped & {read.function for read in problem.reads(expression)}
    free = expression.free_symbols & set(problem.space)
    return bool(problem.space) and equation.region == Whole() and not (free or everywhere)


def _is_inner(operators: Operators, equation: Equation) -> bool:
    """Whether it is a condition that holds neither all over, nor on a wall, nor across an interface."""
    domain, region = operators.domain, equation.region
    assert region is not None
    if not domain.space or equation.is_jump or domain.dimension(region) == domain.axes:
        return _is_pin(operators, equation)
    walls = tuple(map(Interface, shapes_of(tuple(one.region for one in operators.problem.functions))))
    on_wall = domain.on_boundary(region) or domain.on_pole(region)
    on_wall = on_wall or bool(walls and not domain.overlap(Except(region, Either((Boundary(), *walls))), region))
    return not (domain.dimension(region) == domain.space and on_wall)


def _are_gauges(operators: Operators, inner: Sequence[Equation], lasting: Sequence[Equation]) -> bool:
    """Whether each fixes, at one point, the level of a function of its own that nothing else feels, as of a pressure.

    Any other may contradict the rest, and a window would meet it with a source too narrow for a residual to show.
    """
    problem, domain = operators.problem, operators.domain
    pinned = [problem.reads(problem.written_out(one.residual)) for one in inner]
    others = (problem.written_out(one.residual) for one in lasting if one not in inner) if inner else ()
    felt = {read.function for one in others for read in problem.reads(one) if set(read.axes) <= {domain.space}}
    names = [reads[0].function for reads in pinned if len(reads) == 1 and not reads[0].axes]
    points = all(one.region == Whole() or (one.region and domain.dimension(one.region) == 1) for one in inner)
    return points and len(set(names) - felt) == len(inner)


def _heights(operators: Operators, equation: Equation) -> tuple[Formula, ...]:
    """Of the switches and bells in what it reads. A window can follow functions and their rates, but nothing else."""
    problem, time = operators.problem, operators.domain.space
    expression, symbols = problem.written_out(equation.residual), {}
    for node in walk(expression, closed=OPAQUE):
        local = node.body if isinstance(node, At) and problem.time not in node.place else node
        reads = problem.reads(local) if isinstance(local, sympy.Derivative | AppliedUndef) else ()
        if reads and set(reads[0].axes) <= {time}:
            symbols[node] = sympy.Symbol(Windows.read(reads[0].function, len(reads[0].axes)), real=True)
        elif isinstance(node, OPAQUE):
            symbols[node] = sympy.Symbol(f"{ELSEWHERE} {len(symbols)}", real=True) if problem.reads(node) else node
    local, waiting = expression.xreplace(symbols), frozenset(one for one in symbols.values() if one.is_Symbol)
    if local.is_polynomial(*waiting) and not local.has(sympy.Piecewise):
        return ()
    data = Data(problem.coordinates, operators.numbers, np.zeros((1, operators.domain.axes)), waiting)
    names = {one.name for one in waiting}
    return tuple(height for height in heights(data, local) if names & parameters_of(height))


def _is_followed(height: Formula) -> bool:
    return not any(name.startswith(ELSEWHERE) for name in parameters_of(height))


def _marks(operators: Operators) -> Iterator[float]:
    """Switches and knots."""
    domain, axis = operators.domain, operators.domain.space
    levels = [level for one in operators.expressions for level, _ in breaks_in(operators, one)]
    levels += [level for one in operators.all for level in limits(one.region)]
    for level in dict.fromkeys(levels):
        if axes_of(level) == {axis}:
            yield from _roots(operators, level)
    for table in (node for one in operators.expressions for node in walk(one) if isinstance(node, Table)):
        for argument, knots in zip(table.arguments, table.grid.knots, strict=True):
            if argument == operators.problem.time and len(knots) <= MOST_KNOTS[domain.axes > 1]:
                yield from knots.tolist()


def _lies_between(stops: Sequence[float], first: float, last: float) -> bool:
    """Whether a pulse has stops of its own, at its two ends."""
    return bisect.bisect(stops, last) - bisect.bisect_left(stops, first) > 1


def _roots(operators: Operators, level: Formula) -> list[float]:
    domain, axis = operators.domain, operators.domain.space
    if line := straight(level, operators.numbers):
        return [float(-line[1] / slope) for slope in line[0].values() if slope]
    points = np.tile(domain.lower, (SCAN, 1))
    points[:, axis] = np.linspace(domain.lower[axis], domain.upper[axis], SCAN)
    return boundaries(lambda at: operators.at(level, at) > 0, points)[:, axis].tolist()


def _distinct(exact: Sequence[float], marks: Iterator[float], ends: tuple[float, float]) -> list[float]:
    """In rising order. A mark that rounding alone sets apart from another time is dropped."""
    times = sorted({*exact, *(mark for mark in marks if ends[0] < mark < ends[1])})
    kept = times[:1]
    for time in times[1:]:
        if time - kept[-1] > 4 * policy.SHORTEST * abs(time) or (time in exact and kept[-1] in exact):
            kept.append(time)
        elif time in exact:
            kept[-1] = time
    return kept
