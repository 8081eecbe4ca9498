"""Where a condition on the coordinates changes, as surfaces; and where it holds, as a shape."""

import itertools

import numpy as np
import sympy
from sympy import Expr

from pinnc.derive.algebra import shortest
from pinnc.derive.calculus import CARRIERS
from pinnc.derive.sites import extent
from pinnc.formula import evaluate
from pinnc.geometry import Ball, Box, Difference, Interface, Intersection, Polygon, Shape, Slice, Union
from pinnc.geometry.cuts import cut, padded
from pinnc.geometry.shapes import hull, inside
from pinnc.model.formulas import to_formula
from pinnc.model.nodes import Inside, Table, differentiate, sign
from pinnc.model.problem import ScalarProblem


def is_spatial(problem: ScalarProblem, node: sympy.Basic) -> bool:
    """Whether a written-out value or condition varies in space, and with nothing else."""
    free = node.free_symbols - problem.parameters.keys()
    moved = any(one.place != problem.space for one in node.atoms(Inside))
    return set() < free <= set(problem.space) and not (moved or node.has(*CARRIERS, Table))


def shape_of(problem: ScalarProblem, condition: sympy.Basic) -> Shape | None:
    """The plainest shape that agrees in the domain with a spatial condition. None if that never holds."""
    assert problem.domain.shape
    around = padded(problem.domain.shape)

    def without(removed: Shape | None) -> Shape | None:
        return None if removed == around else Difference(around, removed) if removed else around

    def visit(node: sympy.Basic) -> Shape | None:
        match node:
            case Inside():
                return node.shape
            case sign():
                return visit(sympy.Gt(node.args[0], 0))
            case sympy.Not():
                return without(visit(node.args[0]))
            case sympy.Or():
                return _union(list(filter(None, map(visit, node.args))))
            case sympy.And():
                parts = list(map(visit, node.args))
                return None if None in parts else _common(list(filter(None, parts)), around)
            case sympy.ITE():
                test, met, unmet = node.args
                return visit((test & met) | (~test & unmet))
            case sympy.true | sympy.false:
                return around if node else None
        formula = to_formula(node, problem.coordinates)
        match zero_set(problem, node.lhs - node.rhs):
            case [Interface(shape)]:
                probe = np.average(hull(shape), axis=0)
                agrees = evaluate(formula, probe, {}) == inside(shape, probe[None])[0]
                return shape if agrees else without(shape)
            case [Slice(axis), *_] as found:
                low, high = hull(around)
                levels = (one.value for one in found if isinstance(one, Slice) and low[axis] < one.value < high[axis])
                along = np.arange(len(low)) == axis
                ends = itertools.pairwise([low[axis], *sorted(levels), high[axis]])
                slabs = (_box(np.where(along, first, low), np.where(along, last, high)) for first, last in ends)
                return _union([slab for slab in slabs if evaluate(formula, np.average(hull(slab), axis=0), {})])
        return cut(around, formula)

    return visit(condition.xreplace(problem.parameters))


def _box(lower: np.ndarray, upper: np.ndarray) -> Box:
    return Box(tuple(lower.tolist()), tuple(upper.tolist()))


def _union(parts: list[Shape]) -> Shape | None:
    return Union(tuple(parts)) if parts[1:] else next(iter(parts), None)


def _common(parts: list[Shape], around: Box) -> Shape | None:
    """With all boxes joined into one, and all that is left out taken away last."""
    removed = [part.removed for part in parts if isinstance(part, Difference) and part.kept == around]
    others = [part for part in parts if not (isinstance(part, Box) or getattr(part, "kept", None) == around)]
    lower, upper = hull(Intersection((around, *(part for part in parts if isinstance(part, Box)))))
    if (lower >= upper).any():
        return None
    kept = others if others and _box(lower, upper) == around else [_box(lower, upper), *others]
    whole = Intersection(tuple(kept)) if kept[1:] else kept[0]
    return Difference(whole, taken) if (taken := _union(removed)) else whole


def zero_set(problem: ScalarProblem, switch: Expr) -> list[Slice | Interface] | None:
    """The surfaces on which a switch changes sign, unless they are of another kind."""
    free = [x for x in problem.coordinates if x in switch.free_symbols]
    axes = list(map(problem.coordinates.index, free))
    constant, rest = switch.as_independent(*free, as_Add=True)
    scale, core = rest.as_independent(*free, as_Add=False)
    if isinstance(core, sympy.Abs) or (core.is_Pow and core.exp == sympy.S.Half):
        level, inner = -constant / scale, core.args[0]
        levels = [] if level.is_negative else [level**2] if core.is_Pow else list(dict.fromkeys([level, -level]))
        sets = [zero_set(problem, inner - value) for value in levels]
        return None if None in sets else [surface for zeros in sets for surface in zeros or ()]
    origin = dict.fromkeys(free, sympy.S.Zero)
    slopes = [differentiate(switch, x) for x in free]
    hessian = sympy.Matrix([[shortest(differentiate(slope, x)) for x in free] for slope in slopes])
    placed = len(axes) == 1 or (max(axes) < problem.domain.space and not problem.domain.periodic)
    if (
        placed
        and max(axes) < len(problem.coordinates) - len(problem.domain.ranges)
        and switch.is_polynomial(*free)
        and switch.free_symbols == set(free)
        and hessian[0].is_number
        and hessian == hessian[0] * sympy.eye(len(free))
    ):
        bend, value = float(hessian[0]), float(switch.xreplace(origin))
        slope = np.array([float(rate.xreplace(origin)) for rate in slopes])
        if bend == 0 and len(axes) == 1:
            return [Slice(axes[0], float(-switch.xreplace(origin) / slopes[0].xreplace(origin)))]
        if bend == 0 and problem.domain.space == 2:
            return [Interface(_half_plane(problem, slope, value))]
        if bend != 0 and len(axes) in (1, problem.domain.space):
            centre = -slope / bend
            if (square := centre @ centre - 2 * value / bend) <= 0:
                return []
            if len(axes) == 1:
                return [Slice(axes[0], float(centre[0] + way * np.sqrt(square))) for way in (-1, 1)]
            return [Interface(Ball(tuple(map(float, centre)), float(np.sqrt(square))))]
    return None


def _half_plane(problem: ScalarProblem, slope: np.ndarray, value: float) -> Polygon:
    """A square with one side on the line slope.x + value = 0, and the other three outside the domain."""
    lower, upper = np.transpose([extent(problem, axis) for axis in (0, 1)])
    middle, unit = (lower + upper) / 2, slope / np.linalg.norm(slope)
    foot = middle - unit * (slope @ middle + value) / np.linalg.norm(slope)
    radius = np.linalg.norm(upper - lower) + np.linalg.norm(foot - middle)
    corners = (
        foot + radius * (along * unit[::-1] * (-1, 1) - back * unit)
        for along, back in ((-1, 0), (1, 0), (1, 2), (-1, 2))
    )
    return Polygon(tuple((float(x), float(y)) for x, y in corners))
