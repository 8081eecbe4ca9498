"""The singular terms that a second-order elliptic equation has at the corners of a plane domain."""

import cmath
import math
from collections.abc import Iterator

import numpy as np

from pinnc.formula import Formula
from pinnc.geometry import Both, Corner, Focus, Slice, Whole
from pinnc.model.problem import Read
from pinnc.plan.aids import Aid, add, measured_from, mul, power, spelled
from pinnc.plan.operators import Operators

HIGHEST_EXPONENT = 4.2
MOST_CORNERS = 24


def corners(operators: Operators) -> Iterator[Aid]:
    domain = operators.domain
    if domain.space != 2 or not any(operators.order(f.name, {0, 1}) >= 2 for f in operators.problem.functions):
        return
    size = float(operators.lengths[:2].min())
    for corner in sorted(domain.corners(), key=lambda corner: -corner.angle)[:MOST_CORNERS]:
        tip = operators.sample(Whole(), 1)[0]
        tip[:2] = corner.point
        place = Both(tuple(Slice(axis, float(value)) for axis, value in enumerate(corner.point)))
        crowded = (Focus(place, size / 100),)
        if corner.angle > math.pi + 1e-6:
            yield Aid(f"more points at the inner corner {spelled(corner.point)}", foci=crowded)
        for function in operators.problem.functions:
            if (stretch := _to_laplacian(operators, function.name, tip)) is not None:
                terms = _singular_terms(operators, function.name, corner, tip, stretch, size)
                pieces = tuple(piece for _, piece in terms)
                # Where a term's strength varies with time or a parameter, the network must be able to multiply it.
                strong = tuple(piece for exponent, piece in terms if exponent < 1)
                features = strong if domain.axes > 2 else ()
                yield Aid("singular terms at corners", features, pieces, crowded if strong else (), only=function.name)


def _to_laplacian(operators: Operators, function: str, point: np.ndarray) -> np.ndarray | None:
    """The linear map under which the function's operator leads with a Laplacian, if it is elliptic and uncoupled."""
    for operator in operators.interior:
        leading = {read: formula for read, formula in operator.coefficients.items() if len(read.axes) >= 2}
        plane = [Read(function, axes) for axes in ((0, 0), (0, 1), (1, 1))]
        if leading and set(leading) <= set(plane):
            xx, xy, yy = (operators.at(leading.get(read, 0.0), point[None])[0] for read in plane)
            if 4 * xx * yy > xy**2:
                strengths, directions = np.linalg.eigh(np.array([[xx, xy / 2], [xy / 2, yy]]) / (xx + yy) * 2)
                return directions / np.sqrt(strengths) @ directions.T
    return None


def _singular_terms(
    operators: Operators, function: str, corner: Corner, tip: np.ndarray, stretch: np.ndarray, size: float
) -> list[tuple[float, Formula]]:
    """Harmonic terms `z^k`, or `z^k log z` for a whole k, whose exponents fit the angle and the two conditions."""
    edges = [np.array([math.cos(angle), math.sin(angle)]) for angle in (corner.start, corner.start + corner.angle)]
    near = [np.r_[tip[:2] + 1e-6 * size * edge, tip[2:]] for edge in edges]
    fixed = [_value_is_given(operators, function, point) for point in near]
    first, second = (cmath.phase(complex(*stretch @ edge)) for edge in edges)
    angle = (second - first) % (2 * math.pi) or 2 * math.pi
    logarithm = _logarithm(operators, tip, stretch, first, angle)
    shift = 0.5 if fixed[0] != fixed[1] else 0.0
    exponents = [k for n in range(1, 12) if (k := (n - shift) * math.pi / angle) < HIGHEST_EXPONENT]
    terms: list[tuple[float, Formula]] = []
    for k in exponents:
        term: Formula = ("exp", mul(k, logarithm))
        if abs(k - round(k)) < 1e-6:
            terms += [(k, (part, mul(term, logarithm))) for part in (("imag",) if all(fixed) else ("imag", "real"))]
        else:
            terms.append((k, ("imag" if fixed[0] else "real", term)))
    if all(fixed) and _values_clash(operators, function, near, tip, edges, size):
        terms.append((0.0, ("imag", logarithm)))
    return terms


def _value_is_given(operators: Operators, function: str, point: np.ndarray) -> bool:
    own = Read(function, ())
    for operator in operators.holding_at(point):
        if [read for read in operator.coefficients if read.function == function] == [own] and operator.order == 0:
            return True
    return False


def _values_clash(
    operators: Operators, function: str, near: list[np.ndarray], tip: np.ndarray, edges: list[np.ndarray], size: float
) -> bool:
    """Whether the values on the two edges meet in a jump."""
    far = [np.r_[tip[:2] + 1e-2 * size * edge, tip[2:]] for edge in edges]
    a, b, c, d = (operators.prescribed(point).get(f"{function} ()", 0.0) for point in (*near, *far))
    return abs(a - b) > 0.1 * max(abs(c - a), abs(d - b), 1e-9 * abs(a))


def _logarithm(operators: Operators, tip: np.ndarray, stretch: np.ndarray, first: float, angle: float) -> Formula:
    """`log z` about the corner, with angle 0 on the first edge, and a cut that stays outside the domain."""
    reach = float(np.linalg.norm(stretch @ operators.lengths[:2]))
    turn = cmath.exp(-1j * (first + angle / 2)) / reach  # puts the middle of the wedge on the positive real axis
    x, y = (measured_from(axis, tip[axis]) for axis in (0, 1))
    along_x, along_y = (turn * complex(*column) for column in stretch.T)
    z = ("complex", add(mul(along_x.real, x), mul(along_y.real, y)), add(mul(along_x.imag, x), mul(along_y.imag, y)))
    logarithm = add(("log", z), ("complex", 0.0, angle / 2))
    backward = -np.linalg.solve(stretch, [math.cos(first + angle / 2), math.sin(first + angle / 2)]) * reach
    steps = np.linspace(0.0, 1.0, 400)[1:]
    ray = np.tile(tip, (len(steps), 1))
    ray[:, :2] += steps[:, None] * backward
    if (inside := operators.domain.contains(Whole(), ray)).any():  # the cut must end before it comes back in
        end = float(steps[inside][0]) / 2
        logarithm = add(("log", mul(z, power(add(1.0, mul(1 / end, z)), -1))), ("complex", 0.0, angle / 2))
    return logarithm
