"""The singular terms that an elliptic problem has at the corners of a plane domain."""

import cmath
import math
from collections.abc import Iterator

import numpy as np

from pinnc.formula import Formula, axes_of
from pinnc.geometry import Both, Corner, Focus, Slice, Whole
from pinnc.model.problem import Partial
from pinnc.plan.enrichments import Enrichment, add, measured_from, mul, plane, power, spelled
from pinnc.plan.enrichments.kinks import breaks_in
from pinnc.plan.operators import Operators, boundaries

HIGHEST_EXPONENT = 4.2
MOST_CORNERS = 24


def corners(operators: Operators) -> Iterator[Enrichment]:
    domain = operators.domain
    if domain.space != 2 or not any(operators.order(f.name, {0, 1}) >= 2 for f in operators.problem.functions):
        return
    size = float(operators.lengths[:2].min())
    found = [*domain.corners(), *_changes_along_walls(operators)]
    for corner in sorted(found, key=lambda corner: -corner.angle)[:MOST_CORNERS]:
        tip = operators.sample(Whole(), 1)[0]
        tip[:2] = corner.point
        place = Both(tuple(Slice(axis, float(value)) for axis, value in enumerate(corner.point)))
        crowded = (Focus(place, size / 100),)
        if corner.angle > math.pi + 1e-6:
            yield Enrichment(f"more points at the inner corner {spelled(corner.point)}", foci=crowded)
        for function in operators.problem.functions:
            if function.region != Whole() and not domain.contains(function.region, _beside(corner, tip, size)).all():
                continue
            if (stretch := _to_laplacian(operators, function.name, tip)) is not None:
                yield _known_singularity(operators, function.name, corner, tip, stretch, crowded)


def _beside(corner: Corner, tip: np.ndarray, size: float) -> np.ndarray:
    """Points close to a corner, in directions all over its wedge. A function on a part must live at all of them."""
    angles = corner.start + corner.angle * np.linspace(0.01, 0.99, 8)
    return tip + 1e-5 * size * np.pad(np.column_stack([np.cos(angles), np.sin(angles)]), [(0, 0), (0, len(tip) - 2)])


def _changes_along_walls(operators: Operators) -> Iterator[Corner]:
    """A point of a straight wall at which the condition changes, or its data switch, is a corner of angle pi."""
    domain = operators.domain
    levels = [level for op in operators.conditions for level, _ in breaks_in(operators, op.expression)]

    def kinds(points: np.ndarray) -> np.ndarray:
        holding = [domain.contains(op.region, points, 1e-13) for op in operators.conditions]
        return np.column_stack([np.ones(len(points)), *holding, *(operators.at(level, points) > 0 for level in levels)])

    for face in domain.faces():
        if face.normal is not None:
            along, points = np.array([-face.normal[1], face.normal[0]]), operators.sample(face.region, 200)
            points[:, 2:] = points[0, 2:]
            for point in boundaries(kinds, points[np.argsort(points[:, :2] @ along)]):
                if domain.contains(
                    face.region, point + 1e-6 * np.outer([-1, 1], np.r_[along, point[2:] * 0] * operators.lengths)
                ).all():
                    yield Corner(tuple(map(float, point[:2])), math.atan2(along[1], along[0]), math.pi)


def _known_singularity(
    operators: Operators, name: str, corner: Corner, tip: np.ndarray, stretch: np.ndarray, crowded: tuple[Focus, ...]
) -> Enrichment:
    size, local = float(operators.lengths[:2].min()), _diffusion_length(operators, name, tip)
    terms = _singular_terms(operators, name, corner, tip, stretch, min(size, local)) if local > size / 100 else []
    x, y = (measured_from(axis, tip[axis], min(size, local)) for axis in (0, 1))
    if local < size / 2:  # beyond that length convection rules, and the terms would only have to be cancelled
        terms = [(k, mul(term, power(add(1.0, mul(x, x), mul(y, y)), -k / 2 - 2))) for k, term in terms]
    pieces = tuple(piece for _, piece in terms)
    if _has_lower_terms(operators):  # they bring in each singular term times a polynomial
        factors = [(1, x), (1, y), (2, mul(x, x)), (2, mul(x, y)), (2, mul(y, y))]
        pieces += tuple(mul(factor, term) for k, term in terms for degree, factor in factors if 0 < k < 4.1 - degree)
    # Where a term's strength varies with time or a parameter, the network must be able to multiply it.
    strong = tuple(piece for exponent, piece in terms if exponent < 1)
    features = strong if operators.domain.axes > 2 else ()
    return Enrichment("singular terms at corners", features, pieces, crowded if strong else (), only=name)


def _diffusion_length(operators: Operators, name: str, tip: np.ndarray) -> float:
    """The distance from a corner within which diffusion outweighs convection."""
    for operator in operators.interior:
        if Partial(name, (0, 0)) in operator.coefficients:
            xx, yy, x, y = (
                operators.at(operator.coefficients.get(Partial(name, axes), 0.0), tip[None])[0]
                for axes in ((0, 0), (1, 1), (0,), (1,))
            )
            return float(2 * abs(xx + yy) / math.hypot(x, y)) if x or y else math.inf
    return math.inf


def _has_lower_terms(operators: Operators) -> bool:
    """Whether there is convection or a leading coefficient that varies. Reaction acts only two orders later."""
    coefficients = [item for operator in operators.interior for item in operator.coefficients.items()]
    return any(read.axes in ((0,), (1,)) or (len(read.axes) == 2 and axes_of(value)) for read, value in coefficients)


def _to_laplacian(operators: Operators, function: str, point: np.ndarray) -> np.ndarray | None:
    """The linear map under which the function's operator leads with a Laplacian, if it is elliptic and uncoupled."""
    for operator in operators.interior:
        leading = {read: formula for read, formula in operator.coefficients.items() if len(read.axes) >= 2}
        second = [Partial(function, axes) for axes in ((0, 0), (0, 1), (1, 1))]
        others = [read for read in operator.coefficients if read.function != function and {0, 1} & set(read.axes)]
        if leading and set(leading) <= set(second) and not others:
            xx, xy, yy = (operators.at(leading.get(read, 0.0), point[None])[0] for read in second)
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
    if any(map(operators.is_left_to_data, near)):
        return []
    fixed = [_value_is_given(operators, function, point) for point in near]
    first, second = (cmath.phase(complex(*stretch @ edge)) for edge in edges)
    angle = (second - first) % (2 * math.pi) or 2 * math.pi
    logarithm = _logarithm(operators, tip, stretch, first, angle, size)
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
    own = Partial(function, ())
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


def _logarithm(
    operators: Operators, tip: np.ndarray, stretch: np.ndarray, first: float, angle: float, size: float
) -> Formula:
    """`log z` about the corner, with angle 0 on the first edge, and a cut that stays outside the domain."""
    diameter = float(np.linalg.norm(stretch @ operators.lengths[:2]))
    turn = cmath.exp(-1j * (first + angle / 2)) / size  # puts the middle of the wedge on the positive real axis
    z = plane(complex(*tip[:2]), *(turn * complex(*column) for column in stretch.T))
    logarithm = add(("log", z), ("complex", 0.0, angle / 2))
    backward = -np.linalg.solve(stretch, [math.cos(first + angle / 2), math.sin(first + angle / 2)]) * diameter
    steps = np.linspace(0.0, 1.0, 400)[1:]
    ray = np.tile(tip, (len(steps), 1))
    ray[:, :2] += steps[:, None] * backward
    if (inside := operators.domain.contains(Whole(), ray)).any():  # the cut must end before it comes back in
        end = float(steps[inside][0]) / 2 * diameter / size
        logarithm = add(("log", mul(z, power(add(1.0, mul(1 / end, z)), -1))), ("complex", 0.0, angle / 2))
    return logarithm
