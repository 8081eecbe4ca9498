"""A function's input features: its coordinates and enrichments, or a published map that the user names."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pinnc.diagnostics import error
from pinnc.formula import Formula, axes_of
from pinnc.geometry import Focus, Slice, Whole
from pinnc.geometry.ranges import is_logarithmic, scaled
from pinnc.model.problem import Function
from pinnc.plan.enrichments import Enrichment, add, measured_from, mul, power
from pinnc.plan.operators import Operators
from pinnc.spec import Choice

Features = list[tuple[Formula, float]]  # each feature, with the spread of its initial weights

RADIANS_PER_SPREAD = 4.0
WEAK = 0.3


def axes_of_function(operators: Operators, function: Function) -> list[int]:
    return [operators.problem.coordinates.index(argument) for argument in function.applied.args]


def enriched(
    operators: Operators, function: Function, enrichments: Sequence[Enrichment]
) -> tuple[Features, list[Formula]]:
    """The features and pieces that vary only along the function's own axes."""
    axes = set(axes_of_function(operators, function))
    features: Features = []
    pieces: list[Formula] = []
    for enrichment in enrichments:
        if enrichment.only in (None, function.name):
            spread = 1.0 if enrichment.owners is None or function.name in enrichment.owners else WEAK
            features += [(feature, spread) for feature in enrichment.features if axes_of(feature) <= axes]
            pieces += [piece for piece in enrichment.pieces if axes_of(piece) <= axes]
    return features, pieces


def coordinates(operators: Operators, function: Function, radians: np.ndarray) -> Features:
    """Each coordinate scaled to [-1, 1], or put on a circle if it is periodic."""
    inputs: Features = []
    for axis in axes_of_function(operators, function):
        half = operators.lengths[axis] / 2
        unit = measured_from(axis, operators.domain.lower[axis] + half, half)
        spread = float(radians[axis]) / RADIANS_PER_SPREAD
        if axis in operators.domain.periodic:
            inputs += [((wave, mul(math.pi, unit)), max(1.0, spread / math.pi)) for wave in ("sin", "cos")]
        else:
            inputs.append((unit, max(1.0, spread)))
    return inputs


def ranges(operators: Operators) -> Iterator[Enrichment]:
    """A range that spans decades is an input on a logarithmic scale too, and is sampled on that."""
    domain = operators.domain
    for axis, ends in enumerate(domain.ranges, domain.axes - len(domain.ranges)):
        if is_logarithmic(ends):
            near, name = min(ends, key=abs), operators.problem.coordinates[axis]
            yield Enrichment(
                f"`{name}` on a logarithmic scale", (scaled(axis, ends),), foci=(Focus(Slice(axis, near), abs(near)),)
            )


def fourier(plain: Features, choice: Choice, rng: np.random.Generator) -> Features:
    """Sines and cosines of random combinations of the scaled coordinates, with normal frequencies in half turns."""
    frequencies = math.pi * choice.arguments["scale"] * rng.normal(size=(choice.arguments["count"], len(plain)))
    phases = [add(*(mul(float(k), x) for k, (x, _) in zip(row, plain, strict=True))) for row in frequencies]
    return [((wave, phase), 1.0) for phase in phases for wave in ("sin", "cos")]


def two_scale(operators: Operators, function: Function, choice: Choice, small: str | None) -> Features:
    """The published map's further inputs: `eps^gamma*(x - center)` and `eps^gamma`."""
    if small is None:
        hint = "name the singular-perturbation `param` with `small = NAME`"
        raise error(f"`two_scale` features for `{function.name}` need a small parameter", function.span, hint)
    centre = choice.arguments["center"] or outflow_corner(operators, function)
    factor = power(("parameter", small), choice.arguments["gamma"])
    axes = [axis for axis in axes_of_function(operators, function) if axis < operators.domain.space]
    stretched = [
        mul(factor, measured_from(axis, centre[axis])) for axis in axes if axis not in operators.domain.periodic
    ]
    return [(feature, 0.0) for feature in (*stretched, factor)]  # `collocation.two_scale` gives them their weights


def two_scale_foci(operators: Operators, function: Function, choice: Choice, small: str | None) -> Iterator[Focus]:
    """A patch of the size `eps^-gamma` at the centre has the published map's inputs as its own."""
    assert small
    centre = choice.arguments["center"] or outflow_corner(operators, function)
    size = operators.numbers[small] ** -choice.arguments["gamma"]
    return (Focus(Slice(axis, float(centre[axis])), size) for axis in range(operators.domain.space))


def outflow_corner(operators: Operators, function: Function) -> list[float]:
    """The point of the bounding box toward which the function's own convection runs. A control's runs backward."""
    domain, points = operators.domain, operators.sample(Whole(), 64)
    flow = np.zeros(domain.space)
    for operator in operators.interior:
        for read, convection in operator.coefficients.items():
            diffusion = operator.coefficients.get(read._replace(axes=read.axes * 2))
            own = read.function == function.name or function.role == "control"
            if own and len(read.axes) == 1 and read.axes[0] < domain.space and diffusion is not None:
                flow[read.axes] -= np.mean(operators.at(convection, points) * np.sign(operators.at(diffusion, points)))
    side = np.sign(flow) * (-1 if function.role == "control" else 1)
    return list(domain.lower[: domain.space] + (1 + side) / 2 * operators.lengths[: domain.space])
