"""Conditions on the coordinates: where they hold, and the surfaces on which that can change."""

import functools
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from pinnc.formula import NUMPY, Formula, evaluate
from pinnc.geometry.bisection import bisected
from pinnc.geometry.shapes import Shape
from pinnc.geometry.surfaces import Frame, Surface, axis_plane

COMPARISONS = ("less", "less_equal")
MOST_BRANCHES = 64
SCAN = 8193  # points at which a function of one coordinate is searched for changes of sign


class _NotQuadratic(Exception):
    pass


def holds(condition: Formula, at: np.ndarray, margin: np.ndarray, within: Callable[[Shape], np.ndarray]) -> np.ndarray:
    """Which points meet the condition. The sides of a comparison are equal if a move by `margin` could make them so.

    `within` tells which of them lie in a closed shape.
    """
    match condition:
        case ("and" | "or" | "not" | "if" as operation, *operands):
            return NUMPY[operation](*(holds(operand, at, margin, within) for operand in operands))
        case ("inside", shape, *_):
            return within(shape)
        case ("less" | "less_equal" as operation, left, right):
            gap = _gap(left, right)
            value = _values(gap, at)
            moved = (_values(gap, at + np.diag(margin)[axis]) for axis in _axes(gap))
            with np.errstate(invalid="ignore"):
                play = np.nan_to_num(sum(abs(other - value) for other in moved), posinf=0.0)
            return value < -play if operation == "less" else value <= play
    return _values(condition, at).astype(bool)


@functools.lru_cache(maxsize=256)
def borders(condition: Formula, frame: Frame) -> tuple[tuple[Surface, ...], bool]:
    """Surfaces on which the condition may change, and whether it changes nowhere else but at its shapes."""
    origin = (frame.lower + frame.upper) / 2
    found: list[Surface] = []
    complete = True
    for left, right in dict.fromkeys(comparisons(condition)):
        gap = _gap(left, right)
        try:
            found += [Surface(origin, matrix, frame) for matrix in _branches(_without_root(gap), origin)]
        except _NotQuadratic:
            if len(axes := _axes(gap)) == 1:
                found += [axis_plane(axes[0], root, frame) for root in _sign_changes(gap, axes[0], frame)]
            else:
                complete = False
    return tuple(surface for surface in found if surface.axes), complete


def _gap(left: Formula, right: Formula) -> Formula:
    return ("add", left, ("mul", -1.0, right))


def _values(formula: Formula, at: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):  # a condition need not be defined outside its region
        return np.broadcast_to(evaluate(formula, at.T, {}), len(at))


def _nodes(formula: Formula) -> Iterator[tuple]:
    if isinstance(formula, tuple):
        yield formula
        for operand in formula[1:]:
            yield from _nodes(operand)


def _axes(formula: Formula) -> list[int]:
    return sorted({node[1] for node in _nodes(formula) if node[0] == "coordinate"})


def comparisons(formula: Formula) -> list[tuple[Formula, Formula]]:
    return [(node[1], node[2]) for node in _nodes(formula) if node[0] in COMPARISONS]


def spatial_comparisons(formula: Formula, space: int) -> list[Formula]:
    """Those that read coordinates of space and no others, each as a condition."""
    return [("less", *pair) for pair in comparisons(formula) if set() < set(_axes(_gap(*pair))) <= set(range(space))]


def shapes_in(condition: Formula) -> list[Shape]:
    """Those that it asks a point to be `inside`."""
    return [node[1] for node in _nodes(condition) if node[0] == "inside"]


def _without_root(gap: Formula) -> Formula:
    """Turns `c*sqrt(q) + rest` into `c^2*q - rest^2`, which has all its zeros: a distance is a quadric."""
    terms = terms_of(gap)
    for index, factors in enumerate(terms):
        for place, factor in enumerate(factors):
            if isinstance(factor, tuple) and factor[0] == "pow" and factor[2] == 0.5 and _axes(factor):
                scale = ("mul", 1.0, *factors[:place], *factors[place + 1 :])
                rest = ("add", 0.0, *(("mul", *term) for term in terms[:index] + terms[index + 1 :]))
                return _gap(("mul", ("pow", scale, 2.0), factor[1]), ("pow", rest, 2.0))
    return gap


def terms_of(formula: Formula) -> list[list[Formula]]:
    """The formula as a sum of products. Only a number is multiplied into a sum."""
    match formula:
        case ("add", *operands):
            return [term for operand in operands for term in terms_of(operand)]
        case ("mul", int() | float() as number, operand):
            return [[number, *term] for term in terms_of(operand)]
        case ("mul", *operands):
            return [list(operands)]
    return [[formula]]


def _branches(formula: Formula, origin: np.ndarray) -> list[np.ndarray]:
    """Matrices of quadratic polynomials, one of which equals the formula at each point."""
    matrix = np.zeros((len(origin) + 1,) * 2)
    if not isinstance(formula, tuple) or not _axes(formula):
        matrix[-1, -1] = _values(formula, origin[None])[0]
        if not np.isfinite(matrix[-1, -1]):
            raise _NotQuadratic
        return [matrix]
    match formula:
        case ("coordinate", axis):
            matrix[axis, -1] = matrix[-1, axis] = 0.5
            matrix[-1, -1] = origin[axis]
            return [matrix]
        case ("pow", base, 2):
            return [_product(branch, branch) for branch in _branches(base, origin)]
        case ("abs", operand):
            return [sign * branch for branch in _branches(operand, origin) for sign in (1, -1)]
        case ("min" | "max", *operands) | ("if", _, *operands):
            return [branch for operand in operands for branch in _branches(operand, origin)]
        case ("add" | "mul" as operation, *operands):
            choices = itertools.product(*(_branches(operand, origin) for operand in operands))
            combine = np.add if operation == "add" else _product
            found = [functools.reduce(combine, choice) for choice in itertools.islice(choices, MOST_BRANCHES + 1)]
            if len(found) <= MOST_BRANCHES:
                return found
    raise _NotQuadratic


def _product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    for constant, other in ((first, second), (second, first)):
        if not constant[:-1].any():
            return constant[-1, -1] * other
    if first[:-1, :-1].any() or second[:-1, :-1].any():
        raise _NotQuadratic
    product = np.outer(*(np.append(2 * matrix[-1, :-1], matrix[-1, -1]) for matrix in (first, second)))
    return (product + product.T) / 2


def _sign_changes(gap: Formula, axis: int, frame: Frame) -> np.ndarray:
    def negative(values: np.ndarray) -> np.ndarray:
        return _values(gap, np.broadcast_to(values[:, None], (len(values), axis + 1))) < 0

    grid = np.linspace(frame.lower[axis], frame.upper[axis], SCAN)
    changes = np.flatnonzero(np.diff(negative(grid)))
    lower, upper = grid[changes], grid[changes + 1]
    start = negative(lower)
    return bisected(lower, upper, lambda middle: negative(middle) == start)[1]
