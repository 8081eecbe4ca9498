"""Where the solution is not smooth because the data are not: interfaces, switches, tables and the start of time."""

import math
from collections.abc import Iterator

import numpy as np
import sympy

from pinnc.formula import Formula
from pinnc.geometry import Ball, Domain, Focus, Interface, Region, Slice, Whole
from pinnc.model.nodes import NUDGE, Clip, Maximum, Minimum, Table, switches, walk
from pinnc.model.problem import Read
from pinnc.plan.aids import Aid, add, axes_of, measured_from, mul, power
from pinnc.plan.layers import crossings
from pinnc.plan.operators import Operators

MOST_KINKS = 12
MOST_KNOTS = 400


def _truncated(distance: Formula, order: int) -> Formula:
    """`d^(order - 1)*|d|`, whose derivative of that order is the first to jump."""
    return mul(power(distance, order - 1), ("abs", distance)) if order > 1 else ("abs", distance)


def interfaces(operators: Operators) -> Iterator[Aid]:
    """With `|distance|` as an input a network is continuous, and free to have other slopes on the two sides."""
    for region in dict.fromkeys(op.region for op in operators.all if op.expression.has(NUDGE)):
        distance = _distance(operators, region)
        size = np.abs(operators.at(distance, operators.sample(Whole(), 256))).max()
        feature = ("abs", mul(1 / size, distance))
        yield Aid("a kink at an interface", (feature,), foci=(Focus(region, 0.0),))


def _distance(operators: Operators, region: Region) -> Formula:
    """A smooth function that changes sign on an interface."""
    if isinstance(region, Slice):
        if region.axis in operators.domain.periodic:
            return _from_seam(operators, region.axis, region.value)
        return measured_from(region.axis, region.value)
    assert isinstance(region, Interface)
    if isinstance(ball := region.shape, Ball):
        return add(-1.0, *(power(measured_from(axis, c, ball.radius), 2) for axis, c in enumerate(ball.centre)))
    return ("min", *(face.distance for face in Domain(region.shape).faces()))


def _from_seam(operators: Operators, axis: int, value: float) -> Formula:
    """The distance from a point of a periodic axis, up to its sign, and smooth at the far side."""
    radius = float(operators.lengths[axis]) / math.pi
    return mul(radius, ("sin", measured_from(axis, value, radius)))


def _breaks(operators: Operators, expression: sympy.Expr) -> list[tuple[Formula, int]]:
    """The closed forms whose changes of sign make data jump (order 0) or bend (order 1)."""
    found = [(level, 0) for level in switches(expression)]
    for node in walk(expression):
        if isinstance(node, sympy.Abs):
            found.append((node.args[0], 1))
        elif isinstance(node, Minimum | Maximum | Clip):
            found += [(node.args[0] - other, 1) for other in node.args[1:]]
    return [(operators.formula(level), order) for level, order in found if operators.is_known(level)]


def switched_data(operators: Operators) -> Iterator[Aid]:
    """A source that jumps makes the highest derivative jump. The input is as smooth as that, so it hides no load."""
    points, seen = operators.sample(Whole(), 1024), []
    seen += [
        np.sign(operators.at(_distance(operators, op.region), points))
        for op in operators.all
        if op.expression.has(NUDGE)
    ]
    expressions = [op.expression for op in operators.all if op.interior or operators.domain.space <= 1]
    for level, order in [found for expression in expressions for found in _breaks(operators, expression)][:MOST_KINKS]:
        values, axes = operators.at(level, points), axes_of(level)
        signs = np.sign(values)
        if np.ptp(signs) < 2 or any(abs(signs @ other) == len(signs) for other in seen):
            continue
        seen.append(signs)
        distance = mul(1 / np.abs(values).max(), level)
        foci = [
            Slice(axis, value)
            for axis in axes
            for value in crossings(operators, level, axis, {})[:20]
            if len(axes) == 1
        ]
        for function in operators.problem.functions:
            if (smooth := operators.order(function.name, axes)) and not axes & set(operators.domain.periodic):
                feature, marks = _truncated(distance, smooth + order), tuple(Focus(place, 0.0) for place in foci)
                yield Aid("kinks where the data switch", (feature,), foci=marks, only=function.name)


def table_knots(operators: Operators) -> Iterator[Aid]:
    """In an ordinary differential equation, each knot of a table gets the pieces of a spline."""
    tables = [node for op in operators.interior for node in walk(op.expression) if isinstance(node, Table)]
    if operators.domain.axes != 1 or not tables:
        return
    (lower,), (upper,) = operators.domain.lower, operators.domain.upper
    plain = [table.grid.knots[0] for table in tables if table.arguments == operators.problem.coordinates]
    knots = np.unique(np.concatenate([[], *plain]))
    knots = knots[(lower < knots) & (knots < upper)]
    if 0 < len(knots) <= MOST_KNOTS:
        spacing = (upper - lower) / (len(knots) + 1)
        for function in operators.problem.functions:
            order = operators.order(function.name, {0})
            pieces = []
            for knot in knots:
                d = measured_from(0, knot, spacing)
                fading = ("exp", mul(-0.05, d, d))  # keeps the pieces of order 1, and apart from one another
                pieces += [mul(_truncated(mul(0.3, d), order + extra), fading) for extra in (1, 2, 3)]
            foci = tuple(Focus(Slice(0, float(knot)), 0.0) for knot in knots)
            yield Aid(f"spline pieces at {len(knots)} knots of a table", (), tuple(pieces), foci, only=function.name)


def _diffusivities(operators: Operators, axis: int, point: np.ndarray) -> dict[str, float]:
    """The a of each function that obeys `u_t = a*u_xx + ...`. It is negative for an adjoint, which runs backward."""
    found, state = {}, operators.prescribed(point)
    for operator in operators.interior:
        for read, rate in operator.coefficients.items():
            diffusion = operator.coefficients.get(Read(read.function, (axis, axis)))
            time = operators.domain.space
            if read.axes == (time,) and diffusion is not None and operators.order(read.function, {time}) == 1:
                a, b = (operators.at(formula, point[None], state)[0] for formula in (diffusion, rate))
                if a and b:
                    found[read.function] = float(-a / b)
    return found


def _repeated_erfc(distance: Formula, reach: Formula, count: int) -> list[Formula]:
    """`reach^n i^n erfc(distance/reach)` for n from 0: the solutions of the heat equation that start from `d^n`, d < 0."""
    z = mul(distance, power(reach, -1))
    found = [mul(2 / math.sqrt(math.pi), power(reach, -1), ("exp", mul(-1.0, z, z))), add(1.0, mul(-1.0, ("erf", z)))]
    for n in range(1, count):
        found.append(add(mul(-1 / n, distance, found[-1]), mul(1 / (2 * n), reach, reach, found[-2])))
    return found[1:]


def rough_starts(operators: Operators) -> Iterator[Aid]:
    """Diffusion smooths what is rough at the first instant: a kink in the data, a seam, or a clash with a wall."""
    domain, time = operators.domain, operators.domain.space
    if domain.time is None:
        return
    duration = float(operators.lengths[time])
    for instant, sign in zip(domain.time, (1.0, -1.0), strict=True):
        point = operators.sample(Slice(time, instant), 1)[0]
        for axis in range(domain.space):
            diffusing = {name: a for name, a in _diffusivities(operators, axis, point).items() if a * sign > 0}
            for a in sorted({abs(a) for a in diffusing.values()}):
                owners = frozenset(name for name, own in diffusing.items() if abs(own) == a)
                unit = math.sqrt(4 * a * duration)
                reach = power(add(1e-24, measured_from(time, instant, sign * duration)), 0.5)  # sqrt(4 a t), in units
                yield from _smoothed_breaks(operators, axis, point, unit, reach, owners)
                if domain.space == 1 and axis not in domain.periodic:
                    yield from _wall_clashes(operators, point, unit, reach, owners)


def _smoothed_breaks(
    operators: Operators, axis: int, point: np.ndarray, unit: float, reach: Formula, owners: frozenset[str]
) -> Iterator[Aid]:
    domain, length = operators.domain, float(operators.lengths[axis])
    breaks: dict[float, int] = {}
    for operator in operators.holding_at(point):
        for level, order in _breaks(operators, operator.expression):
            if axes_of(level) == {axis}:
                breaks |= {at: min(order, breaks.get(at, 1)) for at in crossings(operators, level, axis, {})}
        if axis in domain.periodic:
            step, line = 1e-6 * length, np.tile(point, (68, 1))
            low, high = domain.lower[axis], domain.upper[axis]
            line[:, axis] = low, low + step, high - step, high, *np.linspace(low, high, 64)
            first, second, last_but_one, last, *values = operators.at(operator.residual, line)
            if abs(last - first) > 1e-3 * np.ptp(values):
                breaks[float(low)] = 0
            elif abs((last - last_but_one) - (second - first)) / step > 1e-2 * np.ptp(values) / length:
                breaks.setdefault(float(low), 1)
    for at, order in list(breaks.items())[:MOST_KINKS]:
        periodic = axis in domain.periodic
        d = mul(1 / unit, _from_seam(operators, axis, at) if periodic else measured_from(axis, at))
        step_down, ramp = _repeated_erfc(d, reach, 2)
        if order:
            feature = mul(unit / max(unit, length / 4), add(d, ramp))  # |d|, smoothed
        else:
            feature = add(1.0, mul(-1.0, step_down))
            if periodic:  # the distance changes sign over a period, and so does this factor
                feature = mul(feature, ("cos", measured_from(axis, at, length / math.pi)))
        note = f"a {'kink' if order else 'jump'} in the start at {operators.problem.coordinates[axis]} = {at:.4g}"
        focus = Focus(Slice(axis, at), min(unit, length / 20) / 2)
        yield Aid(note, (feature,), foci=(focus,), owners=owners)


def _wall_clashes(
    operators: Operators, point: np.ndarray, unit: float, reach: Formula, owners: frozenset[str]
) -> Iterator[Aid]:
    """Where a wall meets the first instant, the two conditions seldom agree in every derivative."""
    pieces = []
    for wall, sign in ((operators.domain.lower[0], 1.0), (operators.domain.upper[0], -1.0)):
        pieces += _repeated_erfc(measured_from(0, wall, sign * unit), reach, 5)
    note = f"heat-kernel terms where the walls meet {operators.problem.time} = {point[1]:.4g}"
    yield Aid(note, pieces=tuple(pieces), owners=owners)
