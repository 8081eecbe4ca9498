"""The condition that a point lies in a shape, and the parts of a region in which such conditions are settled."""

import functools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import sympy

from pinnc.geometry import Ball, Boundary, Box, Difference, Domain, Region, Shape, Union, Where
from pinnc.geometry.shapes import hull, operands, primitives
from pinnc.geometry.transforms import within
from pinnc.model.nodes import NUDGE, Along, Inside, Largest, Over, rebuilt, substitute, walk
from pinnc.model.problem import ScalarProblem
from pinnc.model.shapes import rational

FEW_BALLS = 8  # the planner looks at each inequality, and at pairs of them
MOST_SHAPES = 64  # in one expression, for its region to be cut at them


def inside(shape: Shape, space: Sequence[sympy.Expr]) -> sympy.Basic:
    """The condition that a point lies in the closed shape: inequalities for boxes and a few balls, or else a node."""
    curved = [part for part in primitives(shape) if not isinstance(part, Box)]
    plain = all(isinstance(part, Ball) for part in curved) and (len(curved) <= FEW_BALLS or len(space) not in (2, 3))
    return _inequalities(shape, space) if plain else Inside(shape, *space)


def _inequalities(shape: Shape, space: Sequence[sympy.Expr]) -> sympy.Basic:
    match shape:
        case Box(lower, upper):
            above = (sympy.Ge(x, rational(end)) for x, end in zip(space, lower, strict=True))
            return sympy.And(*above, *(sympy.Le(x, rational(end)) for x, end in zip(space, upper, strict=True)))
        case Ball(centre, radius):
            distance = sympy.Add(*((x - rational(middle)) ** 2 for x, middle in zip(space, centre, strict=True)))
            return sympy.Le(distance, rational(radius) ** 2, evaluate=False)
        case Difference(kept, removed):
            return sympy.And(_inequalities(kept, space), sympy.Not(_inequalities(removed, space)))
    parts = (_inequalities(part, space) for part in operands(shape))
    return (sympy.Or if isinstance(shape, Union) else sympy.And)(*parts)


def may_meet(first: Shape, second: Shape) -> bool:
    """Whether the boxes around them touch."""
    (low, high), (lower, upper) = hull(first), hull(second)
    slack = 1e-6 * np.maximum(high - low, upper - lower)
    return bool((np.maximum(low, lower) <= np.minimum(high, upper) + slack).all())


def reaches_boundary(domain: Domain, shape: Shape) -> bool:
    """Periodic faces and the pole count too."""
    return not Domain(domain.shape).is_empty(Where(Boundary(), within(shape)))


def fills(domain: Domain, part: Region, region: Region) -> bool:
    """Whether a part of a region has its dimension."""
    return domain.dimension(part) == domain.dimension(region)


def on_the_spot(expression: sympy.Basic, space: Sequence[sympy.Symbol], values: Mapping) -> sympy.Basic:
    """The expression with values that hold at its own point of space, and so not under an integral over space."""
    integrals = expression.atoms(Over) | {one for one in expression.atoms(Along) if one.variable in space}
    return expression.xreplace({**{one: one for one in integrals}, **values})


def revealed(problem: ScalarProblem, expression: sympy.Basic, *kinds: type) -> sympy.Basic:
    """The expression in which no abbreviation hides a node of these kinds, or a part of one."""
    values = {node: problem.written_out(node) for node in walk(expression) if node in problem.abbreviations}
    parts = set(walk(sympy.Tuple(*expression.atoms(*kinds)))) if values else set()
    hidden = {name: value for name, value in values.items() if name in parts or value.has(*kinds)}
    return substitute(expression, hidden) if hidden else expression


def cases(problem: ScalarProblem, expression: sympy.Basic, region: Region) -> list[tuple[Region, sympy.Basic]]:
    """Disjoint parts of a region, each with the expression there, in which no shape is left to ask about."""
    domain, space = problem.domain, problem.space

    def asked(expression: sympy.Basic) -> list[Inside]:
        nodes = (node for node in walk(expression, closed=(Over, Along)) if isinstance(node, Inside))
        return [node for node in nodes if tuple(x.xreplace({NUDGE: sympy.S.Zero}) for x in node.place) == space]

    def part(met: tuple[Shape, ...], unmet: tuple[Shape, ...]) -> Region:
        near = tuple(shape for shape in unmet if all(may_meet(shape, other) for other in met))
        outside = [("not", within(Union(near) if near[1:] else near[0]))] if near else []
        return functools.reduce(Where, [*map(within, met), *outside], region)

    def parts(expression: sympy.Basic, met: tuple[Shape, ...], unmet: tuple[Shape, ...]) -> Iterator:
        while nodes := asked(expression):
            shape = nodes[0].shape
            same = [node for node in nodes if node.shape == shape]
            if all(may_meet(shape, other) for other in met) and fills(domain, part((*met, shape), unmet), region):
                yield from parts(on_the_spot(expression, space, dict.fromkeys(same, sympy.true)), (*met, shape), unmet)
                unmet = (*unmet, shape)
            expression = on_the_spot(expression, space, dict.fromkeys(same, sympy.false))
        if fills(domain, part(met, unmet), region):
            yield part(met, unmet), expression

    shown = revealed(problem, expression, Inside)
    if not 0 < len(asked(shown)) <= MOST_SHAPES:
        return [(region, expression)]
    found = list(parts(shown, (), ()))
    return found if found[1:] else [(region, found[0][1])]


def cut_integrals(problem: ScalarProblem, expression: sympy.Expr) -> sympy.Expr:
    """Each integral as a sum over its `cases`, so that no rule has to find a jump."""

    @functools.cache
    def visit(node: sympy.Basic) -> sympy.Basic:
        if not node.has(Over):
            return node
        node = rebuilt(node, visit)
        if not isinstance(node, Over) or isinstance(node, Largest):
            return node
        found = cases(problem, node.integrand, node.region)
        return sympy.Add(*(Over(integrand, region, node.variables) for region, integrand in found))

    return visit(expression)
