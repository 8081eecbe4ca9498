"""A problem with its answers, and the random constants that go into it."""

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from .quadrature import Rule, even

TOLERANCES = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
MODEST = TOLERANCES[:3]  # for several coordinates, where a short solve reaches no more


def rounded(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")


def between(rng, low: float, high: float) -> float:
    return rounded(rng.uniform(low, high))


def decades(rng, low: float, high: float) -> float:
    """A number from 10^low to 10^high."""
    return rounded(10 ** rng.uniform(low, high))


def pick(rng, choices: Sequence):
    return choices[rng.integers(len(choices))]


@dataclass(frozen=True)
class Axis:
    """A coordinate. Its name in capitals is the share of the way along it, in which rules and answers are given."""

    name: str
    low: float
    length: float

    @property
    def high(self) -> float:
        return self.at(1)

    def at(self, share: float) -> float:
        """A short decimal, so that the text's exact fraction is the number meant."""
        return rounded(self.low + share * self.length, 13)

    def share(self, value):
        return (value - self.low) / self.length


def axes(rng, names: str, span: float = 3) -> list[Axis]:
    """Coordinates in units from 10^-span to 10^span, half of them with an offset. Space is a cube."""
    space, time = (rounded(decades(rng, -span, span), 2) for _ in range(2))
    lengths = [time if name == "t" else space for name in names]
    return [
        Axis(name, rounded(pick(rng, (0, 0, 0, -0.5, 1, 20)) * length, 4), length)
        for name, length in zip(names, lengths, strict=True)
    ]


def csv(**columns) -> str:
    rows = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
    return "\n".join([",".join(columns), *rows, ""])


@dataclass(frozen=True)
class Case:
    """Each of `fields` takes the ranged parameters and then the shares along the axes, as arrays that broadcast."""

    axes: Sequence[Axis]
    body: str
    tol: float
    fields: Mapping[str, Callable] = field(default_factory=dict)
    numbers: Mapping[str, float] = field(default_factory=dict)  # reports, unknowns and `cost`
    rules: Mapping[str, Rule] = field(default_factory=dict)  # by axis, where an even rule would not do
    members: Mapping[str, np.ndarray] = field(default_factory=dict)  # the values tried of each ranged parameter
    files: Mapping[str, str] = field(default_factory=dict)
    shape: str = ""  # of space, unless that is the box of the axes
    inside: Callable = lambda *shares: True
    cancels: bool = False  # the reports are differences of near equals, so a bound that holds them is right

    @property
    def text(self) -> str:
        spans = {axis.name: f"{axis.name} in [{axis.low}, {axis.high}]" for axis in self.axes}
        lines = [f"time {spans.pop('t')}"] if "t" in spans else []
        if spans:
            space = f"({', '.join(spans)}) in {self.shape}" if self.shape else ", ".join(spans.values())
            lines.insert(0, f"domain {space}")
        lines += [f"param {name} in [{values[0]}, {values[-1]}]" for name, values in self.members.items()]
        lines += [
            f"let {axis.name.upper()} = ({axis.name} - {axis.low})/{axis.length}"
            for axis in self.axes
            if axis.name.upper() in self.body
        ]
        text = "\n".join([*lines, textwrap.dedent(self.body).strip(), ""])
        return text.replace("- -", "+ ").replace("+ -", "- ")

    def field_error(self, name: str, evaluate: Callable) -> float:
        """The L2 error of the worst member, over its variation about its mean. `evaluate` takes coordinates by name.

        A member that is zero throughout is measured against the smallest of the others.
        """
        panels = 64 if len(self.axes) == 1 else 12
        rules = [self.rules.get(axis.name) or even(panels, 3) for axis in self.axes]
        grid = np.ix_(*self.members.values(), *(rule.nodes for rule in rules))
        ranged, shares = grid[: len(self.members)], grid[len(self.members) :]
        shape, count = np.broadcast_shapes(*map(np.shape, grid)), math.prod(map(len, self.members.values()))
        inside = np.broadcast_to(self.inside(*shares), shape)

        def by_member(values):
            return np.broadcast_to(values, shape)[inside].reshape(count, -1)

        weights = by_member(math.prod(np.ix_(*(rule.weights for rule in rules))))

        def mean(values):
            return np.average(values, axis=1, weights=weights, keepdims=True)

        places = {axis.name: axis.low + axis.length * share for axis, share in zip(self.axes, shares, strict=True)}
        places |= dict(zip(self.members, ranged, strict=True))
        found = evaluate(**{coordinate: by_member(values) for coordinate, values in places.items()})
        truth = by_member(self.fields[name](*grid))
        sizes = mean((truth - mean(truth)) ** 2)
        error = np.sqrt(np.max(mean((found - truth) ** 2) / np.maximum(sizes, sizes[sizes > 0].min())))
        return math.inf if np.isnan(error) else float(error)

    def number_error(self, name: str, value: float | None, bound: float | None = None) -> float:
        """The relative error of a number, or of the claim that it is zero within a bound."""
        truth = self.numbers[name]
        if value == truth or (bound is not None and self.cancels and abs(truth) <= bound):
            return 0.0
        return math.inf if value is None or truth == 0 else abs(value / truth - 1)
