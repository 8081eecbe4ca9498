"""The part of a shape that meets a condition, as the plainest shapes that it can be."""

import itertools

import numpy as np

from pinnc.formula import Formula, axes_of, evaluate
from pinnc.functions import FUNCTIONS
from pinnc.geometry.conditions import borders, terms_of
from pinnc.geometry.shapes import Ball, Box, Difference, Implicit, Intersection, Shape, Union, hull, inside
from pinnc.geometry.surfaces import Frame
from pinnc.geometry.transforms import extruded, mapped

PADDING = 0.0637  # of a shape's size, around what a condition cuts; no round number, so that grids miss special points
PROBES = 2**14  # points at which a root is tried
TINY = 1e-30  # whose logarithm stands for that of 0
MOST_FOLDS = 4  # of `abs`, `min` and `max` in one comparison, since each doubles its walls


def padded(shape: Shape) -> Box:
    lower, upper = hull(shape)
    room = PADDING * (upper - lower)
    return Box(tuple((lower - room + 0.0).tolist()), tuple((upper + room + 0.0).tolist()))


def cut(shape: Shape, condition: Formula) -> Shape | None:
    """The part of a shape that meets a condition on its coordinates. None if the condition never holds."""
    box = padded(shape)
    scattered = np.random.default_rng(0).uniform(*hull(shape), (PROBES, len(box.lower)))

    def meeting(condition: Formula) -> Shape | None:
        if not axes_of(condition):
            return box if evaluate(condition, (), {}) else None
        match condition:
            case ("inside", own, *_):
                return own
            case ("not", operand):
                removed = meeting(operand)
                return None if removed == box else Difference(box, removed) if removed else box
            case ("and" | "or" as operation, *operands):
                parts = tuple(filter(None, map(meeting, operands)))
                if not parts or (operation == "and" and len(parts) < len(operands)):
                    return None
                return Intersection(parts) if operation == "and" else Union(parts)
            case ("if", choice, met, unmet):
                return meeting(("or", ("and", choice, met), ("and", ("not", choice), unmet)))
        assert isinstance(condition, tuple)
        gap: Formula = ("add", condition[1], ("mul", -1.0, condition[2]))
        if unfolded := _unfolded(gap):
            return meeting(unfolded)
        if plainer := _slabs(Implicit(gap, box)) or _rounded(Implicit(gap, box), scattered):
            return plainer
        level, needs = _with_values(gap)
        failing = [need for need in needs if (Implicit(need, box).values(scattered) > 0).any()]
        walls = tuple(Implicit(formula, box) for formula in (level, *failing))
        return Intersection(walls) if failing else walls[0]

    found = meeting(condition)
    return shape if found == box else found and Intersection((shape, found))


def _unfolded(gap: Formula) -> Formula | None:
    """`gap < 0` without one `abs`, `min` or `max`. Its walls then have a sharp edge, and may lie however close."""
    terms = terms_of(gap)
    varying = [[factor for factor in term if isinstance(factor, tuple) and axes_of(factor)] for term in terms]
    folds = [place for place, own in enumerate(varying) if len(own) == 1 and own[0][0] in ("abs", "min", "max")]
    if not 0 < len(folds) <= MOST_FOLDS:
        return None
    (fold,), term = varying[folds[0]], terms.pop(folds[0])
    scale = float(evaluate(("mul", 1.0, *(factor for factor in term if factor != fold)), (), {}))
    branches = (fold[1], ("mul", -1.0, fold[1])) if fold[0] == "abs" else fold[1:]
    rest = [("mul", 1.0, *factors) for factors in terms]
    sides = (("less", ("add", ("mul", scale, branch), *rest), 0.0) for branch in branches)
    return ("and" if (scale > 0) == (fold[0] != "min") else "or", *sides)


def _slabs(region: Implicit) -> Shape | None:
    """The same region, if it lies between several planes across one axis."""
    if len(axes := axes_of(region.level)) > 1:
        return None
    (axis,), (lower, upper) = axes, hull(region)
    walls = borders(("less", region.level, 0.0), Frame(lower, upper))[0]
    levels = sorted({level for wall in walls for level in wall.levels if lower[axis] < level < upper[axis]})
    along, ends = np.arange(len(lower)) == axis, itertools.pairwise([lower[axis], *levels, upper[axis]])
    boxes = (
        Box(*(tuple(np.where(along, *pair).tolist()) for pair in zip(own, (lower, upper), strict=True))) for own in ends
    )
    kept = tuple(box for box in boxes if region.values(np.mean(hull(box), axis=0)) < 0)
    return None if len(levels) < 2 or not kept else Union(kept) if kept[1:] else kept[0]


def _rounded(region: Implicit, scattered: np.ndarray) -> Shape | None:
    """The same region, if its wall is an ellipse, an ellipsoid or a cylinder that is not much larger than its box."""
    frame = Frame(*hull(region))
    surfaces, complete = borders(("less", region.level, 0.0), frame)
    if not complete or len(surfaces) != 1 or len(frame.lower) not in (2, 3):
        return None
    matrix = surfaces[0].matrix * (np.sign(np.trace(surfaces[0].matrix[:-1, :-1])) or 1.0)
    bends, directions = np.linalg.eigh(matrix[:-1, :-1])
    order = np.lexsort((abs(directions).argmax(axis=0), ~(curved := bends > 1e-12 * abs(bends).max())))
    bends, directions, rank = bends[order], directions[:, order], int(curved.sum())
    offsets = -(matrix[-1, :-1] @ directions[:, :rank]) / bends[:rank]
    squares = (offsets**2 @ bends[:rank] - matrix[-1, -1]) / bends[:rank]
    if rank < 2 or not 0 < squares.min() <= squares.max() < frame.size.max() ** 2:
        return None
    base: Shape = Ball((0.0,) * rank, 1.0)
    if rank < len(bends):
        base = extruded(base, Box((-(length := float(np.linalg.norm(frame.size))),), (length,)))
    axes = directions * np.append(np.sqrt(squares), np.ones(len(bends) - rank))
    centre = surfaces[0].origin + directions[:, :rank] @ offsets
    found = mapped(base, axes, centre)
    # A surface that was found by squaring may have more sheets, and one with a term along its axis is no cylinder.
    rays = np.random.default_rng(0).normal(size=(64, rank))
    rays = rays / np.linalg.norm(rays, axis=1, keepdims=True) @ axes[:, :rank].T
    places = centre + (scattered[:64] - centre) @ directions[:, rank:] @ directions[:, rank:].T
    at = np.vstack([places + 0.9999 * rays, places + 1.0001 * rays, scattered])
    agrees = (region.values(at) < 0) == inside(found, at)
    return found if agrees.all() else None if agrees.any() else Difference(region.box, found)


def _with_values(formula: Formula) -> tuple[Formula, list[Formula]]:
    """The formula with each root, logarithm and arc held at the end of its range; and what is positive beyond those.

    A grid cannot tell where a formula ceases to have a value, so that place must be a wall of its own.
    """
    if not isinstance(formula, tuple) or formula[0] == "inside" or not axes_of(formula):
        return formula, []
    operation, *operands = formula
    if operation == "coordinate":
        return formula, []
    held, inner = map(list, zip(*map(_with_values, operands), strict=True))
    needs = [] if operation == "if" else list(dict.fromkeys(itertools.chain(*inner)))
    is_root = operation == "pow" and isinstance(held[1], float) and not held[1].is_integer()
    lower, upper = (0.0, np.inf) if is_root else FUNCTIONS[operation].domain if operation in FUNCTIONS else (-np.inf, 0)
    last = 0 if is_root else -1
    if np.isfinite(lower) and not (lower == 0 and _never_negative(held[last])):
        needs += [("add", held[last], -upper)] if np.isfinite(upper) else []
        needs.append(("add", ("mul", -1.0, held[last]), lower) if lower else ("mul", -1.0, held[last]))
        ends = np.array([lower or (0.0 if is_root and held[1] > 0 else TINY), upper])
        ends *= 1 - 2**-53 * (operation == "atanh")  # which is infinite at its ends
        capped = ("min", held[last], float(ends[1])) if np.isfinite(upper) else held[last]
        held[last] = ("max", capped, float(ends[0]))
    return (operation, *held), needs


def _never_negative(formula: Formula) -> bool:
    match formula:
        case ("add" | "mul", *operands):
            return all(map(_never_negative, operands))
        case ("pow", _, float(exponent)):
            return exponent % 2 != 1
        case (operation, *_):
            return operation in ("abs", "exp")
    return isinstance(formula, float) and formula >= 0
