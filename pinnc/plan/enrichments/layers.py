"""Thin layers: at walls and at the ends of time from the equations' fast modes, and inside from the data."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import sympy

from pinnc.formula import Formula, axes_of
from pinnc.geometry import Focus, Region, Slice, Whole
from pinnc.model.functions import TURNING
from pinnc.model.nodes import differentiate, walk
from pinnc.model.problem import Partial
from pinnc.plan.enrichments import Enrichment, add, is_rough, measured_from, mul, power
from pinnc.plan.enrichments.waves import slowest_modes
from pinnc.plan.modes import rates
from pinnc.plan.operators import Operators, boundaries
from pinnc.spec import Layer

THIN = 1 / 60  # of the domain; a network resolves a wider layer unaided
STRETCH = 0.3


@dataclass(frozen=True)
class Thin:
    """A layer. Its width goes with the `exponent`-th power of the small parameter, if there is one."""

    name: str
    region: Region | None
    distance: Formula  # signed, for a layer inside the domain
    width: float
    length: float  # of the domain, across the layer
    inside: bool = False
    owners: frozenset[str] | None = None
    exponent: float = 0.0

    def stretched(self, ratio: Formula) -> Formula:
        """The distance in widths, where `ratio` is the small parameter over its final value."""
        return mul(1 / self.width, self.distance, power(ratio, -self.exponent))

    def enrichment(self, ratio: Formula) -> Enrichment:
        """A bounded input with an algebraic tail, so that one input serves every distance from the layer."""
        s = mul(STRETCH, self.stretched(ratio))
        feature = mul(2 / math.pi, ("atan", s)) if self.inside else power(add(1.0, s), -1)
        whose = f" in {', '.join(sorted(self.owners))}" if self.owners else ""
        return Enrichment(f"a layer of width {self.width:.2g}{whose} {self.name}", (feature,), owners=self.owners)

    def layer(self, ratio: float) -> Layer | None:
        if self.region is None:
            return None
        return Layer(self.name, Focus(self.region, self.width * ratio**self.exponent), ("abs", self.stretched(ratio)))


def find_layers(operators: Operators, small: str | None) -> list[Thin]:
    found = _layers(operators, {}, THIN)
    if not found or small is None:
        return found
    halved = _layers(operators, {small: operators.numbers[small] / 2}, THIN)

    def exponent(layer: Thin) -> float:
        changes = [math.log2(layer.width / other.width) for other in halved if other.name == layer.name]
        return round(4 * min(changes, key=lambda change: abs(change - 0.5), default=0.0)) / 4

    return [replace(layer, exponent=exponent(layer)) for layer in found]


def small_parameter(operators: Operators, thin: float = THIN) -> str | None:
    """The parameter with which the thinnest layer shrinks fastest."""

    def thinnest(given: Mapping[str, float]) -> float:
        return min((layer.width / layer.length for layer in _layers(operators, given, thin)), default=math.inf)

    if math.isinf(now := thinnest({})):
        return None
    positive = [symbol.name for symbol, value in operators.problem.parameters.items() if value > 0]
    positive.sort(key=operators.numbers.__getitem__)
    gains = {name: round(now / thinnest({name: operators.numbers[name] / 2}), 1) for name in positive[:6]}
    best = max(gains, key=gains.__getitem__, default=None)
    return best if best is not None and gains[best] > 1.1 else None


def _layers(operators: Operators, given: Mapping[str, float], thin: float) -> list[Thin]:
    operators.rng = np.random.default_rng(0)  # widths are compared between calls
    found = [*_walls(operators, given, thin), *_ends_of_time(operators, given, thin)]
    inner = [*_steep_data(operators, given), *_turning_points(operators, given)]
    for layer in sorted(inner, key=lambda layer: layer.width):
        same = [other for other in found if other.name == layer.name and other.width > layer.width / 10]
        if layer.width < thin * layer.length and not same:
            found.append(layer)
    return found


def _clusters(modes: list[tuple[complex, frozenset[str]]], widest: float) -> Iterator[tuple[float, frozenset[str]]]:
    """The widths of the modes that decay within `widest`, those of like size taken together."""
    thin = [(-1 / s.real, owners) for s, owners in modes if -s.real > max(1 / widest, 0.2 * abs(s.imag))]
    while thin:
        least = min(width for width, _ in thin)
        widths, owners = zip(*(mode for mode in thin if mode[0] < 20 * least), strict=True)
        yield float(np.exp(np.log(widths).mean())), frozenset().union(*owners)
        thin = [mode for mode in thin if mode[0] >= 20 * least]


def _walls(operators: Operators, given: Mapping[str, float], thin: float) -> Iterator[Thin]:
    domain, space = operators.domain, operators.domain.space
    controls = frozenset(function.name for function in operators.problem.functions if function.role == "control")
    faces = [(index, face) for index, face in enumerate(domain.faces() if space else ()) if face.distance is not None]
    samples = [domain.sample(face.region, 3 if face.normal else 12, operators.rng) for _, face in faces]
    operators.locate(np.vstack([np.empty((0, domain.axes)), *(points.at for points in samples)]))
    for (index, face), points in zip(faces, samples, strict=True):
        assert face.distance is not None
        modes = []
        for point, normal in zip(points.at, points.normal, strict=True):
            inward = np.r_[-normal, np.zeros(domain.axes - space)]
            across = slowest_modes(operators)
            across -= inward * (inward @ across)
            modes += rates(operators, point, inward, across, {**operators.prescribed(point), **given})
        if operators.problem.objectives and controls:  # under a penalty, the control has the adjoint's layers
            modes += [(-s, controls) for s, _ in modes]
        length = float(np.linalg.norm(operators.lengths[:space] * points.normal[0]))
        name = f"at wall {index + 1}"
        if face.normal and np.count_nonzero(face.normal) == 1:
            axis = int(np.flatnonzero(face.normal)[0])
            name = _place(operators, axis, points.at[0, axis])
        for width, owners in _clusters(modes, thin * length):
            # The line of a wall may run on through a domain that is not convex.
            beyond = operators.at(face.distance, operators.sample(Whole(), 256)).min() < -1e-9 * length
            yield Thin(name, face.region, face.distance, width, length, beyond, owners)


def _ends_of_time(operators: Operators, given: Mapping[str, float], thin: float) -> Iterator[Thin]:
    domain, axis = operators.domain, operators.domain.space
    across = np.where(np.arange(domain.axes) < axis, slowest_modes(operators), 0.0)
    for instant, sign in zip(domain.time or (), (1.0, -1.0), strict=False):
        point = operators.sample(Slice(axis, instant), 1)[0]
        if operators.holding_at(point) or sign < 0:  # a mode that grows toward the end needs no condition there
            state, length = {**operators.prescribed(point), **given}, operators.lengths[axis]
            direction = sign * np.eye(domain.axes)[axis]
            modes = rates(operators, point, direction, across, state)
            # A nonlinear system may turn stiff only once it has moved: follow its first slopes until it does.
            for elapsed in length * np.geomspace(1e-10, thin, 14) if domain.axes == 1 and sign > 0 else ():
                later = rates(operators, point, direction, across, operators.drifted(point, state, elapsed))
                if any(-s.real * elapsed > 1 for s, _ in later):
                    modes = modes if any(-s.real * elapsed > 0.1 for s, _ in modes) else [*modes, *later]
                    break
            for width, owners in _clusters(modes, thin * length):
                name, distance = _place(operators, axis, instant), measured_from(axis, instant, sign)
                yield Thin(name, Slice(axis, instant), distance, width, length, False, owners)


def _place(operators: Operators, axis: int, value: float) -> str:
    return f"at {operators.problem.labels[axis]} = {value + 0.0:.6g}"


def crossings(operators: Operators, formula: Formula, axis: int, given: Mapping[str, float]) -> list[float]:
    """Where a formula of one coordinate changes sign, strictly inside the domain."""
    line = np.tile(operators.domain.lower, (1001, 1)).astype(float)
    line[:, axis] += operators.lengths[axis] * np.linspace(1e-7, 1 - 1e-7, 1001)
    high = boundaries(lambda points: operators.at(formula, points, given) > 0, line)
    rounded = np.round((high[:, axis] - line[0, axis]) / operators.lengths[axis] + 1e-7, 13)
    return list(map(float, operators.domain.lower[axis] + operators.lengths[axis] * rounded))


def _slope(operators: Operators, formula: Formula, axis: int, value: float, given: Mapping[str, float]) -> float:
    step, pair = 1e-9 * operators.lengths[axis], np.tile(operators.domain.lower, (2, 1)).astype(float)
    pair[:, axis] = value - step, value + step
    return float(np.diff(operators.at(formula, pair, given))[0] / (2 * step))


def _steep_data(operators: Operators, given: Mapping[str, float]) -> Iterator[Thin]:
    """A step or a peak such as `tanh(g)` is as wide as the length over which `g` changes by 1."""
    space = operators.problem.space
    for operator in operators.all:
        # Data at one instant move on, so only those that hold at all times place a layer.
        if not operator.interior and operators.domain.time is not None:
            continue
        for argument in filter(operators.is_known, _step_arguments(operator.expression)):
            level = operators.formula(argument)
            if len(axes := axes_of(level)) == 1:
                (axis,) = axes
                for value in crossings(operators, level, axis, given)[:4]:
                    width = 1 / max(abs(_slope(operators, level, axis, value, given)), 1e-300)
                    name, length = _place(operators, axis, value), operators.lengths[axis]
                    yield Thin(name, Slice(axis, value), measured_from(axis, value), width, length, True)
                continue
            points = operators.sample(Whole(), 256)
            if space and not is_rough(level) and np.ptp(np.sign(values := operators.at(level, points, given))) == 2:
                near = points[np.argsort(np.abs(values))[:16]]
                slopes = [operators.formula(differentiate(argument, x)) for x in space]
                slope, final = (
                    np.linalg.norm([operators.at(s, near, g).mean() for s in map(_absolute, slopes)])
                    for g in (given, {})
                )
                length = float(operators.lengths[: len(space)].max())
                fixed = operators.formula(argument.xreplace(operators.problem.parameters))
                yield Thin(f"where {argument} = 0", None, mul(1 / final, fixed), 1 / slope, length, True)


def _absolute(formula: Formula) -> Formula:
    return ("abs", formula)


def _step_arguments(expression: sympy.Expr) -> Iterator[sympy.Expr]:
    for node in walk(expression):
        if isinstance(node, TURNING):
            yield node.args[0]
        elif isinstance(node, sympy.exp):  # a Gaussian, exp(-g^2)
            for term in sympy.Add.make_args(node.args[0]):
                for factor in sympy.Mul.make_args(term):
                    if (
                        factor.is_Pow
                        and factor.exp == 2
                        and len(factor.base.free_symbols - (term / factor).free_symbols) > 0
                    ):
                        yield factor.base * sympy.sqrt(-term / factor)


def _turning_points(operators: Operators, given: Mapping[str, float]) -> Iterator[Thin]:
    """Where the flow b along an axis changes direction, diffusion a acts over the width `sqrt(a/|b'|)`."""
    for operator in operators.interior:
        for read, flow in operator.coefficients.items():
            diffusion = operator.coefficients.get(Partial(read.function, read.axes * 2))
            if len(read.axes) == 1 and diffusion is not None and axes_of(flow) == set(read.axes):
                (axis,) = read.axes
                for value in crossings(operators, flow, axis, given)[:4]:
                    strength = abs(operators.at(diffusion, operators.sample(Slice(axis, value), 1), given)[0])
                    if strength and (slope := abs(_slope(operators, flow, axis, value, given))):
                        name, width = _place(operators, axis, value), math.sqrt(strength / slope)
                        distance = measured_from(axis, value)
                        yield Thin(name, Slice(axis, value), distance, width, operators.lengths[axis], True)
