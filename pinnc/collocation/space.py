"""The directions in which an approximation may change: tangents of its networks, then its unknown numbers."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinnc.collocation.two_scale import first_weights, leverage
from pinnc.networks.approximation import Approximation, Fitted, Span, Tangent
from pinnc.networks.batch import Batch, Values
from pinnc.spec import Number

RANDOM_COLUMNS = 600


@dataclass(frozen=True, eq=False)
class Space:
    """Each unknown is one column, in units of its size."""

    spans: Sequence[Span]
    unknowns: Mapping[Number, float]

    @property
    def size(self) -> int:
        return sum(span.size for span in self.spans) + len(self.unknowns)

    def columns(self) -> Iterator[tuple[Span, slice]]:
        ends = itertools.accumulate(span.size for span in self.spans)
        return ((span, slice(end - span.size, end)) for span, end in zip(self.spans, ends, strict=True))

    def unknown_columns(self) -> dict[Number, int]:
        return dict(zip(self.unknowns, range(self.size - len(self.unknowns), self.size), strict=True))

    def leverages(self, approximation: Approximation) -> np.ndarray:
        """For each column, the size of what its weight multiplies, in units of which a step is damped."""
        sizes = np.ones(self.size)
        for span, columns in self.columns():
            own = leverage(approximation.functions[span.function].network, approximation.numbers)
            sizes[columns] = own if span.chosen is None else own[span.chosen]
        return sizes

    def moved(self, approximation: Approximation, step: np.ndarray) -> Approximation:
        """The step added to the weights, for a space that is anchored at them."""
        functions = dict(approximation.functions)
        for span, columns in self.columns():
            functions[span.function] = replace(
                functions[span.function], weights=span.anchor + span.direction(step[columns])
            )
        return Approximation(functions, self._numbers(approximation, step))

    def corrected(self, approximation: Approximation, step: np.ndarray) -> Approximation:
        """The step added to the functions, as tangents."""
        functions = dict(approximation.functions)
        for span, columns in self.columns():
            fitted = functions[span.function]
            earlier = sum(tangent.direction for tangent in fitted.tangents if tangent.anchor is span.anchor)
            others = [tangent for tangent in fitted.tangents if tangent.anchor is not span.anchor]
            tangent = Tangent(span.anchor, earlier + span.direction(step[columns]))
            functions[span.function] = replace(fitted, tangents=(*others, tangent))
        return Approximation(functions, self._numbers(approximation, step))

    def _numbers(self, approximation: Approximation, step: np.ndarray) -> dict[str, float]:
        numbers = dict(approximation.numbers)
        for unknown, column in self.unknown_columns().items():
            moved = numbers[unknown.name] + self.unknowns[unknown] * step[column]
            numbers[unknown.name] = float(np.clip(moved, unknown.lower, unknown.upper))
        return numbers

    def blocked(self, approximation: Approximation, step: np.ndarray) -> list[int]:
        """The columns of the unknowns that sit on a bound, and that the step would push past it."""
        return [
            column
            for unknown, column in self.unknown_columns().items()
            if approximation.numbers[unknown.name] == (unknown.lower if step[column] < 0 else unknown.upper)
        ]

    def gradients(self) -> dict[str, np.ndarray]:
        """The derivative of each unknown along the columns."""
        columns = self.unknown_columns().items()
        return {unknown.name: self.unknowns[unknown] * np.eye(1, self.size, column)[0] for unknown, column in columns}

    def jacobian(
        self,
        batch: Batch,
        approximation: Approximation,
        values: Values,
        factors: np.ndarray,
        gradients: Mapping[str, np.ndarray],
        out: np.ndarray | None = None,
    ) -> np.ndarray:
        """The derivative of `factors*values`, (columns, rows). `gradients` are those of the numbers."""
        out = np.empty((self.size, batch.size)) if out is None else out
        for span, columns in self.columns():
            batch.pullback(span, approximation.functions[span.function], values, factors).write(out[columns])
        out[self.size - len(self.unknowns) :] = 0.0
        varied = [index for index, name in enumerate(approximation.numbers) if name in gradients]
        for slopes, name in zip(values.in_some_numbers(varied), approximation.numbers, strict=True):
            if name in gradients:
                moving, rows = np.flatnonzero(gradients[name]), np.flatnonzero(slopes)
                out[np.ix_(moving, rows)] += np.outer(gradients[name][moving], slopes[rows] * factors[rows])
        return out


def span_at(
    name: str, fitted: Fitted, anchor: np.ndarray, most: int, rng: np.random.Generator, pieces: bool = True
) -> Span:
    """The tangents at an anchor. Of a network with more than `most` weights: its last layer, and others at random."""
    if len(anchor) <= most and pieces:
        return Span(name, anchor)
    last = fitted.layout.last
    linear = np.arange(last.start + (0 if pieces else fitted.layout.pieces), last.stop)
    others = rng.choice(last.start, np.clip(most - len(linear), 0, last.start), replace=False)
    return Span(name, anchor, np.r_[np.sort(others), linear])


def random_spans(approximation: Approximation, rng: np.random.Generator) -> list[Span]:
    """A few tangents of each network at random weights, which owe nothing to the solution so far."""
    spans = []
    for name, fitted in approximation.functions.items():
        anchor, last = first_weights(fitted.network, rng), fitted.layout.last
        anchor[last] = rng.normal(size=last.stop - last.start) / math.sqrt(fitted.network.width)
        spans.append(span_at(name, fitted, anchor, max(RANDOM_COLUMNS // len(approximation.functions), 100), rng))
    return spans
