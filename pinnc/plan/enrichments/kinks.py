"""Where the solution is not smooth because the data are not: interfaces, switches and tables."""

import math
from collections.abc import Iterator

import numpy as np
import sympy
from sympy.functions.elementary.piecewise import ExprCondPair

from pinnc.formula import Formula, axes_of
from pinnc.geometry import Ball, Both, Domain, Either, Except, Focus, Interface, Region, Slice, Where, Whole
from pinnc.model.nodes import Clip, Inside, Maximum, Minimum, Table, switches, walk
from pinnc.plan.enrichments import Enrichment, add, is_rough, measured_from, mul, plane, power
from pinnc.plan.enrichments.layers import crossings
from pinnc.plan.operators import Operators, boundaries

MOST_KINKS = 12
MOST_CUTS = 128
MOST_KNOTS = 400


def _truncated(distance: Formula, order: int) -> Formula:
    """`d^(order - 1)*|d|`, whose derivative of that order is the first to jump."""
    return mul(power(distance, order - 1), ("abs", distance)) if order > 1 else ("abs", distance)


def interfaces(operators: Operators) -> Iterator[Enrichment]:
    """With `|distance|` as an input a network is continuous, and free to have other slopes on the two sides."""
    for index, region in enumerate(operators.interfaces):
        if operators.problem.has_impulses and isinstance(region, Slice) and region.axis == operators.domain.space:
            yield Enrichment("jumps at impulses", foci=(Focus(region, 0.0),) * (index < MOST_CUTS))
            continue
        distance = _distance(operators, region)
        size = np.abs(operators.at(distance, operators.sample(Whole(), 256))).max()
        feature = ("abs", mul(1 / size, distance))
        yield Enrichment("a kink at an interface", (feature,), foci=(Focus(region, 0.0),))


def _distance(operators: Operators, region: Region) -> Formula:
    """A smooth function that changes sign on an interface."""
    if isinstance(region, Slice):
        if region.axis in operators.domain.periodic:
            return from_seam(operators, region.axis, region.value)
        return measured_from(region.axis, region.value)
    assert isinstance(region, Interface)
    if isinstance(ball := region.shape, Ball):
        return add(-1.0, *(power(measured_from(axis, c, ball.radius), 2) for axis, c in enumerate(ball.centre)))
    return ("min", *(face.distance for face in Domain(region.shape).faces() if face.distance))


def from_seam(operators: Operators, axis: int, value: float) -> Formula:
    """The distance from a point of a periodic axis, up to its sign, and smooth at the far side."""
    radius = float(operators.lengths[axis]) / math.pi
    return mul(radius, ("sin", measured_from(axis, value, radius)))


def breaks_in(operators: Operators, expression: sympy.Expr) -> list[tuple[Formula, int]]:
    """The closed forms whose changes of sign make data jump (order 0) or bend (order 1)."""
    found = [(level, 0) for level in switches(expression) if not isinstance(level, Inside)]
    for node in walk(expression):
        if isinstance(node, sympy.Abs):
            found.append((node.args[0], 1))
        elif isinstance(node, Minimum | Maximum | Clip):
            found += [(node.args[0] - other, 1) for other in node.args[1:]]
    return [(operators.formula(level), order) for level, order in found if operators.is_known(level)]


def limits(part: Region | Formula) -> Iterator[Formula]:
    """The closed forms that change sign where a `where` begins or ceases to hold."""
    match part:
        case Where(first, second) | Except(first, second):
            yield from (*limits(first), *limits(second))
        case ("less" | "less_equal", low, high):
            yield add(high, mul(-1.0, low))
        case Both(parts) | Either(parts):
            yield from (level for inner in parts for level in limits(inner))
        case ("and" | "or" | "not", *operands):
            yield from (level for inner in operands for level in limits(inner))


def switched_data(operators: Operators) -> Iterator[Enrichment]:
    """A source that jumps makes the highest derivative jump. The input is as smooth as that, so it hides no load."""
    domain, points = operators.domain, operators.sample(Whole(), 1024)
    seen = [np.sign(operators.at(_distance(operators, region), points)) for region in operators.interfaces]
    expressions = [op.expression for op in operators.all if op.interior or domain.space <= 1]
    breaks = [found for expression in expressions for found in breaks_in(operators, expression)]
    breaks += [(level, 0) for op in operators.interior if domain.axes == 1 for level in limits(op.region)]
    for level, order in breaks[:MOST_KINKS]:
        values, axes = operators.at(level, points), axes_of(level)
        signs = np.sign(values)
        if np.ptp(signs) < 2 or axes & set(domain.periodic) or any(abs(signs @ other) == len(signs) for other in seen):
            continue
        seen.append(signs)
        distance = mul(1 / np.abs(values).max(), level)
        places = [Slice(axis, at) for axis in axes if len(axes) == 1 for at in crossings(operators, level, axis, {})]
        marks = tuple(Focus(place, 0.0) for place in places[:20])
        smooth_levels = [distance]
        if is_rough(level):
            smooth_levels = [measured_from(one.axis, one.value, float(operators.lengths[one.axis])) for one in places]
        edges = [] if order else _edges(operators, expressions, points, values)
        for function in operators.problem.functions:
            smooth = operators.order(function.name, axes)
            if smooth or (order and min(axes) >= domain.axes - len(domain.ranges)):  # members bend with their data
                bent = [_edge_terms(*edge, smooth, float(operators.lengths[:2].max())) for edge in edges]
                plain = tuple(_truncated(one, smooth + order) for one in smooth_levels[:MOST_KINKS])
                features = tuple(terms[0] for terms in bent) or plain
                pieces = tuple(term for terms in bent for term in terms)
                yield Enrichment("kinks where the data switch", features, pieces, marks, only=function.name)


def _edges(
    operators: Operators, expressions: list[sympy.Expr], points: np.ndarray, level: np.ndarray
) -> list[tuple[complex, complex]]:
    """In the plane, the stretches of a straight line across which a case changes, if it does not all along the line."""
    domain, centred = operators.domain, points[:, :2] - points[0, :2]
    slope, misfit, *_ = np.linalg.lstsq(centred, level - level[0])
    if domain.space != 2 or misfit.sum() > 1e-20 * (level @ level):
        return []
    cases = [node.cond for expression in expressions for node in walk(expression) if isinstance(node, ExprCondPair)]
    conditions = [operators.formula(case) for case in cases if operators.is_known(case)]
    size, normal = float(np.hypot(*operators.lengths[:2])), complex(*slope) / np.hypot(*slope)
    foot = complex(*points[0, :2]) - normal * level[0] / np.hypot(*slope)

    def placed(z: np.ndarray) -> np.ndarray:
        return np.column_stack([z.real, z.imag, np.tile(points[0, 2:], (len(z), 1))])

    def changes(at: np.ndarray) -> np.ndarray:
        z = at[:, 0] + 1j * at[:, 1]
        sides = [placed(z + side * 1e-11 * size * normal) for side in (1, -1)]
        differs = [operators.at(case, sides[0]) != operators.at(case, sides[1]) for case in conditions]
        return np.any(differs, axis=0) & (abs(z - foot) < 1.4 * size)  # an edge without an end gets one, far outside

    line = placed(foot + 1j * normal * size * np.linspace(-1.5, 1.5, 3001))
    if not conditions or changes(line[domain.contains(Whole(), line)]).all():
        return []
    ends = [complex(*end[:2]) for end in boundaries(changes, line)]
    return list(zip(ends[::2], ends[1::2], strict=True))


def _edge_terms(first: complex, last: complex, order: int, size: float) -> list[Formula]:
    """Terms that bend across one edge only. The potential of the edge, `Re(a log a - b log b)`, stands in for |d|."""
    turn = abs(last - first) / (last - first) / size
    a, b = (plane(end, turn) for end in (first, last))
    potential = ("real", add(mul(a, ("log", a)), mul(-1.0, b, ("log", b))))
    along, across = ("real", a), ("imag", a)
    bent = mul(potential, power(across, order - 1)) if order > 1 else potential
    angle = mul(power(across, order + 1), ("imag", ("log", mul(a, power(b, -1)))))  # jumps by 2 pi across the edge
    return [bent, mul(bent, along), mul(bent, across), angle]


def table_knots(operators: Operators) -> Iterator[Enrichment]:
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
            yield Enrichment(
                f"spline pieces at {len(knots)} knots of a table", (), tuple(pieces), foci, only=function.name
            )
