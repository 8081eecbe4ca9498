"""Narrow data: bumps along one coordinate, and spots in several."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from .case import Axis, between, csv, decades, pick, rounded
from .quadrature import Rule, coarse, graded

# Each as text, and as a function of z = (v - c)/w.
PROFILES = {
    "switch": ("if({a} < {v} < {b}, 1, 0)", lambda z: 1.0 * (abs(z) < 1)),
    "gaussian": ("exp(-(({v} - {c})/{w})^2)", lambda z: np.exp(-(z**2))),
    "sech": ("sech(({v} - {c})/{w})", lambda z: 1 / np.cosh(np.minimum(abs(z), 700))),
    "lorentzian": ("(1/(1 + (({v} - {c})/{w})^2))", lambda z: 1 / (1 + z**2)),
    "tanh pair": (
        "(tanh(3*({v} - {a})/{w}) - tanh(3*({v} - {b})/{w}))/2",
        lambda z: (np.tanh(3 * (z + 1)) - np.tanh(3 * (z - 1))) / 2,
    ),
    "hat": ("max(0, 1 - abs({v} - {c})/{w})", lambda z: np.maximum(0, 1 - abs(z))),
    "table": ('table("spike.csv", "height")', lambda z: np.maximum(0, 1 - abs(z))),
}
TRAINS = {"switch train": "if(abs({}) < 1, 1, 0)", "gaussian train": "exp(-({})^2)"}


@dataclass(frozen=True)
class Bump:
    """It is about 1 high. `function`, `centres` and `width` are in shares of its axis."""

    text: str
    function: Callable
    centres: Sequence[float]
    width: float
    files: Mapping[str, str] = field(default_factory=dict)

    @property
    def rule(self) -> Rule:
        return graded(self.centres, self.width)

    @property
    def coarse(self) -> Rule:
        return coarse(self.centres, self.width)

    def load(self, rng, unit: float, *, base: bool = True) -> tuple[str, Callable]:
        """The bump with an area near 1, alone or on a level base. The text is `unit` times the function."""
        height = rounded(unit * between(rng, 0.5, 2) / self.rule.integral(self.function))
        level = rounded(unit * between(rng, 0.3, 2)) if base and rng.random() < 0.5 else 0
        text = f"({level} + {height}*{self.text})" if level else f"{height}*{self.text}"
        return text, lambda share: (level + height * self.function(share)) / unit


def bump(rng, axis: Axis, forms: Sequence[str] = (*PROFILES, *TRAINS)) -> Bump:
    form, width, centre = pick(rng, forms), rounded(decades(rng, -6, -1), 2), between(rng, 0.15, 0.8)
    if form in TRAINS:
        return _train(axis, form, int(rng.integers(2, 6)), centre, width)
    template, profile = PROFILES[form]
    a, c, b = (axis.at(centre + side * width) for side in (-1, 0, 1))
    text = template.format(v=axis.name, a=a, b=b, c=c, w=rounded(width * axis.length, 6))
    knots = {axis.name: [axis.low, a, c, b, axis.high], "height": [0, 0, 1, 0, 0]}
    files = {"spike.csv": csv(**knots)} if form == "table" else {}
    return Bump(text, lambda share: profile((share - centre) / width), [centre], width, files)


def _train(axis: Axis, form: str, count: int, phase: float, width: float) -> Bump:
    profile = PROFILES[form.split()[0]][1]
    text = TRAINS[form].format(f"sin(pi*({count}*{axis.name.upper()} - {phase}))/{width}")
    centres, half = (np.arange(count) + phase) / count, math.asin(width) / (math.pi * count)
    return Bump(text, lambda share: profile(np.sin(np.pi * (count * share - phase)) / width), centres, half)


@dataclass(frozen=True)
class Spot:
    """It is 1 high. `centre`, `width` and `mass` are in shares of the axes."""

    text: str
    form: str
    centre: Sequence[float]
    width: float
    mass: float


def spot(rng, axes: Sequence[Axis], forms: Sequence[str] = ("ball", "box", "gaussian"), least: float = -6) -> Spot:
    form, width, count = pick(rng, forms), rounded(decades(rng, least, -1.3), 2), len(axes)
    centre, radius = [between(rng, 0.3, 0.7) for _ in axes], rounded(width * axes[0].length, 6)
    placed = list(zip(axes, centre, strict=True))
    square = " + ".join(f"({axis.name} - {axis.at(share)})^2" for axis, share in placed)
    if form == "gaussian":
        text, mass = f"exp(-({square})/{radius}^2)", math.pi ** (count / 2)
    elif form == "ball":
        text, mass = f"if({square} < {radius}^2, 1, 0)", math.pi ** (count / 2) / math.gamma(count / 2 + 1)
        if axes[0].name == "x" and rng.random() < 0.6:  # a shape needs every coordinate, and a face lacks `x`
            text = f"if(inside(ball({tuple(axis.at(share) for axis, share in placed)}, {radius})), 1, 0)"
    else:
        sides = (f"{axis.at(share - width)} < {axis.name} < {axis.at(share + width)}" for axis, share in placed)
        text, mass = f"if({' and '.join(sides)}, 1, 0)", 2**count
    return Spot(text, form, centre, width, mass * width**count)
