"""What diffusion makes of a rough start: a kink or a jump in the data, a seam, or a clash with a wall."""

import math
from collections.abc import Iterator

import numpy as np

from pinnc.formula import Formula, axes_of
from pinnc.geometry import Focus, Slice
from pinnc.model.problem import Partial
from pinnc.plan.enrichments import Enrichment, add, measured_from, mul, power
from pinnc.plan.enrichments.kinks import MOST_KINKS, breaks_in, from_seam
from pinnc.plan.enrichments.layers import crossings
from pinnc.plan.operators import Operators


def _diffusivities(operators: Operators, axis: int, point: np.ndarray) -> dict[str, float]:
    """The a of each function that obeys `u_t = a*u_xx + ...`. It is negative for an adjoint, which runs backward."""
    found, state = {}, operators.prescribed(point)
    for operator in operators.interior:
        for read, rate in operator.coefficients.items():
            diffusion = operator.coefficients.get(Partial(read.function, (axis, axis)))
            time = operators.domain.space
            if read.axes == (time,) and diffusion is not None and operators.order(read.function, {time}) == 1:
                a, b = (operators.at(formula, point[None], state)[0] for formula in (diffusion, rate))
                if a and b:
                    found[read.function] = float(-a / b)
    return found


def _repeated_erfc(distance: Formula, width: Formula, count: int) -> list[Formula]:
    """`width^n i^n erfc(distance/width)` for n from 0: heat that starts as a multiple of `d^n` where d < 0."""
    z = mul(distance, power(width, -1))
    found = [mul(2 / math.sqrt(math.pi), power(width, -1), ("exp", mul(-1.0, z, z))), add(1.0, mul(-1.0, ("erf", z)))]
    for n in range(1, count):
        found.append(add(mul(-1 / n, distance, found[-1]), mul(1 / (2 * n), width, width, found[-2])))
    return found[1:]


def rough_starts(operators: Operators) -> Iterator[Enrichment]:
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
                width = power(add(1e-24, measured_from(time, instant, sign * duration)), 0.5)  # sqrt(4 a t), in units
                yield from _smoothed_breaks(operators, axis, point, unit, width, owners)
                if domain.space == 1 and axis not in domain.periodic:
                    yield from _wall_clashes(operators, point, unit, width, owners)


def _smoothed_breaks(
    operators: Operators, axis: int, point: np.ndarray, unit: float, width: Formula, owners: frozenset[str]
) -> Iterator[Enrichment]:
    domain, length = operators.domain, float(operators.lengths[axis])
    breaks: dict[float, int] = {}
    for operator in operators.holding_at(point):
        for level, order in breaks_in(operators, operator.expression):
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
        d = mul(1 / unit, from_seam(operators, axis, at) if periodic else measured_from(axis, at))
        step_down, ramp = _repeated_erfc(d, width, 2)
        if order:
            feature = mul(unit / max(unit, length / 4), add(d, ramp))  # |d|, smoothed
        else:
            feature = add(1.0, mul(-1.0, step_down))
            if periodic:  # the distance changes sign over a period, and so does this factor
                feature = mul(feature, ("cos", measured_from(axis, at, length / math.pi)))
        note = f"a {'kink' if order else 'jump'} in the start at {operators.problem.labels[axis]} = {at:.4g}"
        focus = Focus(Slice(axis, at), min(unit, length / 20) / 2)
        yield Enrichment(note, (feature,), foci=(focus,), owners=owners)


def _wall_clashes(
    operators: Operators, point: np.ndarray, unit: float, width: Formula, owners: frozenset[str]
) -> Iterator[Enrichment]:
    """Where a wall meets the first instant, the two conditions seldom agree in every derivative."""
    pieces, domain = [], operators.domain
    middle = (domain.lower + domain.upper) / 2
    for wall, sign in ((domain.lower[0], 1.0), (domain.upper[0], -1.0)):
        if not (operators.is_left_to_data(point) or operators.is_left_to_data(np.r_[wall, middle[1:]])):
            pieces += _repeated_erfc(measured_from(0, wall, sign * unit), width, 5)
    note = f"heat-kernel terms where the walls meet {operators.problem.time} = {point[1]:.4g}"
    if pieces:
        yield Enrichment(note, pieces=tuple(pieces), owners=owners)
